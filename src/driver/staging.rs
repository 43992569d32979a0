//! Moves ordinary host memory at the speed of the bus, through a ring of pinned buffers.
//!
//! The driver copies such memory through buffers of its own, on one thread. Here several threads
//! each take a chunk: they copy between it and a buffer while the card moves the other buffers.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use rayon::prelude::*;

use super::event::Event;
use super::pinned::PinnedBlock;
use super::stream::Stream;
use crate::Result;
use crate::pool::lock;

const MIB: usize = 1 << 20;

fn knob(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}
static BUFFER_: std::sync::LazyLock<usize> =
    std::sync::LazyLock::new(|| knob("K_BUFFER", 2048) << 10);
static THREADS_: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| knob("K_THREADS", 16));

/// The bytes of a buffer, and of most chunks.
const BUFFER: usize = 2 * MIB;

/// The most that one card's ring pins, and that all cards' rings do together.
const MOST_FOR_ONE: usize = 64 * MIB;
const MOST_FOR_ALL: usize = 256 * MIB;

/// More threads than this only wait for the bus.
const THREADS: usize = 16;

/// Below this, waking other threads costs more than it saves.
const SMALLEST_TRANSFER: usize = 2 * MIB;

/// Pinning a byte costs as much as copying it several times, so a card's first transfers go
/// directly, up to this many bytes in all.
const BYTES_BEFORE_PINNING: usize = 64 * MIB;

/// Copies between some bytes of a transfer and the host memory at an address.
pub(crate) type CopyChunk<'a> = &'a (dyn Fn(Range<usize>, u64) + Sync);

/// One card's buffers. They are pinned as they are needed, and kept.
pub(super) struct Ring {
    capacity: usize,
    bytes_seen: AtomicUsize,
    stock: Mutex<Stock>,
    returned: Condvar,
}

#[derive(Default)]
struct Stock {
    /// Oldest first, each with the upload that may still be reading it.
    idle: VecDeque<(PinnedBlock, Option<Event>)>,
    pinned: usize,
}

impl Ring {
    pub fn new(cards: usize) -> Self {
        Self {
            capacity: MOST_FOR_ONE.min(MOST_FOR_ALL / cards) / *BUFFER_,
            bytes_seen: AtomicUsize::new(0),
            stock: Mutex::default(),
            returned: Condvar::new(),
        }
    }

    fn pays_for(&self, bytes: usize) -> bool {
        bytes >= SMALLEST_TRANSFER
            && self.capacity > 0
            && self.bytes_seen.fetch_add(bytes, Relaxed).saturating_add(bytes)
                > BYTES_BEFORE_PINNING
    }

    /// A thread holds one buffer at a time and waits for no other thread meanwhile, so this ends.
    fn take(&self, stream: &Stream) -> Result<(PinnedBlock, Option<Event>)> {
        let mut stock = lock(&self.stock);
        loop {
            let is_busy = |upload: &Event| matches!(upload.is_done(), Ok(false));
            let oldest_is_free =
                stock.idle.front().is_some_and(|(_, upload)| !upload.as_ref().is_some_and(is_busy));
            if !oldest_is_free && stock.pinned < self.capacity {
                match PinnedBlock::new(stream.gpu, *BUFFER_) {
                    Ok(block) => {
                        stock.pinned += 1;
                        return Ok((block, None));
                    }
                    Err(error) if stock.pinned == 0 => return Err(error),
                    Err(error) => log::debug!("{error}; staging through fewer buffers"),
                }
            }
            match stock.idle.pop_front() {
                Some(buffer) => return Ok(buffer),
                None => stock = self.returned.wait(stock).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    /// Lends a free buffer's address to `work`, which returns the upload that it left running.
    fn lend(&self, stream: &Stream, work: impl FnOnce(u64) -> Result<Option<Event>>) -> Result<()> {
        let (block, upload) = self.take(stream)?;
        let outcome = upload
            .map_or(Ok(()), |upload| upload.synchronize())
            .and_then(|()| work(block.address()));
        let (upload, outcome) = match outcome {
            Ok(upload) => (upload, Ok(())),
            // Its copy may have been enqueued all the same.
            Err(error) => (None, stream.synchronize().and(Err(error))),
        };
        lock(&self.stock).idle.push_back((block, upload));
        self.returned.notify_one();
        outcome
    }
}

impl Stream {
    /// Whether a transfer of this size should be staged. Ask once for each.
    pub fn should_stage(&self, bytes: usize) -> bool {
        self.gpu.ring.pays_for(bytes)
    }

    /// Uploads the bytes that `pack` puts into each buffer, and returns once it has packed all.
    ///
    /// # Safety
    /// `to` starts `bytes` writable bytes on this queue.
    pub unsafe fn write_staged(&self, to: u64, bytes: usize, pack: CopyChunk<'_>) -> Result<()> {
        self.for_chunks(bytes, |chunk, buffer| {
            pack(chunk.clone(), buffer);
            // SAFETY: the chunk lies within `to`, and the event guards the buffer until it is read.
            unsafe { self.start_write(to + chunk.start as u64, buffer, chunk.len()) }?;
            Event::record(self).map(Some)
        })
    }

    /// Downloads, and has `unpack` empty each buffer. It waits for the queue.
    ///
    /// # Safety
    /// `from` starts `bytes` readable bytes on this queue.
    pub unsafe fn read_staged(&self, from: u64, bytes: usize, unpack: CopyChunk<'_>) -> Result<()> {
        // One thread waits for the work before, where otherwise all would.
        self.synchronize()?;
        self.for_chunks(bytes, |chunk, buffer| {
            // SAFETY: the chunk lies within `from`, and the buffer is held until it is written.
            unsafe { self.start_read(buffer, from + chunk.start as u64, chunk.len()) }?;
            Event::record(self)?.synchronize()?;
            unpack(chunk, buffer);
            Ok(None)
        })
    }

    /// Chunks start on multiples of 4 KiB.
    fn for_chunks(
        &self,
        bytes: usize,
        work: impl Fn(Range<usize>, u64) -> Result<Option<Event>> + Sync,
    ) -> Result<()> {
        let threads = rayon::current_num_threads().min(*THREADS_);
        // Shorter chunks let a short transfer overlap its copies too.
        let length = (bytes / (knob("K_SPLIT", 2) * threads))
            .next_multiple_of(4096)
            .clamp(MIB / 4, *BUFFER_);
        let next = AtomicUsize::new(0);
        (0..threads.min(bytes.div_ceil(length))).into_par_iter().try_for_each(|_| {
            let starts = std::iter::repeat_with(|| next.fetch_add(length, Relaxed));
            starts.take_while(|&start| start < bytes).try_for_each(|start| {
                self.gpu.ring.lend(self, |buffer| work(start..bytes.min(start + length), buffer))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_cards_pins_at_most_256_mib() {
        assert!((1..200).all(|cards| cards * Ring::new(cards).capacity * BUFFER <= 256 * MIB));
        assert!(Ring::new(16).capacity >= 4);
    }

    #[test]
    fn a_small_job_never_pins() {
        let ring = Ring::new(1);
        assert!((0..1000).all(|_| !ring.pays_for(MIB)));
        assert!((0..3).all(|_| !ring.pays_for(20 * MIB)));
        assert!(ring.pays_for(20 * MIB) && !ring.pays_for(MIB));
        assert!(Ring::new(1).pays_for(1024 * MIB));
    }
}
