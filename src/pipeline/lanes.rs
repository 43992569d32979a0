//! A pipeline's streams, their shares of memory, and the loop that feeds them bands.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::Pipeline;
use super::progress::Reporter;
use crate::device::Backend;
use crate::error::{Bytes, Result, error};
use crate::pool::lock;
use crate::{Device, Error, host};

/// One each for upload, compute and download.
const GPU_LANES: usize = 3;

/// A band's memory where the limit allows it. Larger bands overlap less, and gain nothing.
const BAND_BYTES: usize = 128 << 20;

/// A smaller band is not worth another lane.
const SMALLEST_SHARE: usize = 8 << 20;

/// Kept back in each lane for the rounding of blocks and for operations' fixed scratch.
const FIXED_RESERVE: usize = 40 << 10;

/// The device memory of a band.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub bytes_per_row: usize,
    pub halo: usize,
}

impl Need {
    /// The pool may serve a block with one that is an eighth larger.
    fn lane_bytes_for(self, rows: usize) -> usize {
        let bytes = self.bytes_per_row.max(1).saturating_mul(rows.saturating_add(self.halo));
        bytes.div_ceil(8).saturating_mul(9).saturating_add(FIXED_RESERVE)
    }

    /// The height at which so many rows give each lane a band, as far as that pays.
    pub fn rows_to_share(self, rows: usize, lanes: usize) -> usize {
        let least = self.rows_within(SMALLEST_SHARE).max(self.halo.saturating_mul(4));
        rows.div_ceil(lanes).max(least)
    }

    fn rows_within(self, lane_bytes: usize) -> usize {
        let usable = lane_bytes.saturating_sub(FIXED_RESERVE) / 9 * 8;
        (usable / self.bytes_per_row.max(1)).saturating_sub(self.halo)
    }
}

/// The streams of one device. Each takes a band from upload to download before the next.
pub(super) struct Lanes {
    device: Device,
    streams: Vec<Device>,
    in_use: usize,
    free_at_first: usize,
}

impl Lanes {
    pub fn new(device: &Device) -> Result<Self> {
        let count = match device.backend() {
            Backend::Cpu(_) => 1,
            Backend::Cuda(_) => GPU_LANES,
        };
        let streams = (0..count).map(|_| device.new_stream()).collect::<Result<_>>()?;
        Ok(Self {
            device: device.clone(),
            streams,
            in_use: 0,
            free_at_first: device.free_memory()?,
        })
    }

    pub fn in_use(&self) -> usize {
        self.in_use
    }

    /// Shares out the memory, and returns the most rows that a band should have.
    pub fn prepare(&mut self, limit: Option<usize>, need: Need) -> Result<usize> {
        let limit = limit.into_iter().chain(self.device.memory_limit()).min();
        let (room, least) =
            (limit.unwrap_or(usize::MAX).min(self.free_at_first), need.lane_bytes_for(1));
        self.in_use = self.streams.len().min(room / least);
        let share = room.checked_div(self.in_use).ok_or_else(|| {
            let cure = if limit == Some(room) { "raise the memory limit" } else { "free some" };
            let (device, least, room) = (&self.device, Bytes(least), Bytes(room));
            error!(
                OutOfMemory,
                "a band of one row needs {least} on {device}, which has {room}; {cure}"
            )
        })?;
        for (index, stream) in self.streams.iter().enumerate() {
            stream.set_memory_limit(
                limit.map(|limit| if index < self.in_use { limit / self.in_use } else { 0 }),
            );
        }
        // A band that is mostly halo would be mostly waste.
        let preferred = need.rows_within(BAND_BYTES).max(need.halo.saturating_mul(4)).max(1);
        Ok(need.rows_within(share).min(preferred))
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Pipeline {
    /// Calls `work` with each band of the last plan and its part, and collects the results in
    /// order. Of several errors it returns that of the first band.
    pub(super) fn execute<P: Send, R: Send, E: From<Error> + Send>(
        &self,
        bands: &[Range<usize>],
        parts: Vec<P>,
        work: impl Fn(&Device, Range<usize>, P) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        let waiting = Mutex::new(Some(parts.into_iter().enumerate()));
        let take = || lock(&waiting).as_mut()?.next();
        let finished = Mutex::new(Vec::new());
        let reporter = self.on_progress.as_deref().map(|it| Reporter::new(it, bands.len()));

        let feed = |stream| {
            // A lane leaves once no band is waiting, or on an error or a panic, which so stop all.
            let _stop = OnDrop(|| *lock(&waiting) = None);
            while let Some((index, part)) = take() {
                // Waiting here is what lets a faster device take more bands.
                let outcome = work(stream, bands[index].clone(), part)
                    .and_then(|value| Ok(Device::synchronize(stream).map(|()| value)?));
                let has_failed = outcome.is_err();
                lock(&finished).push((index, outcome));
                if has_failed {
                    break;
                }
                reporter.iter().for_each(|reporter| reporter.band_done(stream));
            }
        };
        // Every device gets its first lane before any gets its second.
        let of_rank = |rank| {
            self.lanes.iter().filter_map(move |lanes| lanes.streams[..lanes.in_use].get(rank))
        };
        let streams: Vec<_> = (0..GPU_LANES).flat_map(of_rank).take(bands.len()).collect();
        // Lanes are tasks of the caller's pool. On threads of their own, they could wait for its
        // workers while those wait for them.
        host::parallel(|| streams.into_par_iter().with_max_len(1).for_each(feed));

        let mut finished = std::mem::take(&mut *lock(&finished));
        finished.sort_by_key(|&(index, _)| index);
        finished.into_iter().map(|(_, outcome)| outcome).collect()
    }
}
