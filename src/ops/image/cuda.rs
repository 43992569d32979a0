//! The grids of the image kernels.

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use super::Window;
use super::window::{ACROSS, DOWN};
use crate::Result;
use crate::driver::embedded::Embedded;
use crate::driver::{Argument, BLOCK, Grid, Stream, WARP};
use crate::layout::Divisor;

/// Spans are a multiple of this many samples, so that those of floats end with a memory sector.
const SPAN_STEP: usize = 8;

/// What a thread's number is multiplied by, and then shifted right by 16, to divide it by the channels.
pub(super) fn reciprocal(channels: usize) -> u32 {
    (1_u32 << 16).div_ceil(channels as u32)
}

/// Blocks that may run in any order.
#[derive(Clone, Copy)]
pub(in crate::ops) struct Blocks {
    pub count: usize,
    pub threads: usize,
    /// As [`Card::items_per_launch`](crate::driver::Card::items_per_launch) counts them.
    pub cycles_per_thread: usize,
}

impl Blocks {
    /// Of [`BLOCK`] threads each.
    pub fn new(count: usize, cycles_per_thread: usize) -> Self {
        Self { count, threads: BLOCK, cycles_per_thread }
    }

    /// Enqueues them in as many launches as a watchdog demands. After these arguments the kernel
    /// takes the number of its launch's first block.
    ///
    /// # Safety
    /// As for [`Stream::launch`], with all the blocks.
    pub unsafe fn launch(
        self,
        stream: &Stream,
        module: &Embedded,
        name: &str,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let cycles = self.cycles_per_thread * self.threads.div_ceil(WARP);
        for blocks in stream.gpu.card.launches(self.count, cycles) {
            let grid = Grid { block: (self.threads, 1), ..Grid::of(blocks.len()) };
            let first = blocks.start as u64;
            let bytes =
                arguments.iter().map(|&it| Argument::bytes(it)).chain([bytemuck::bytes_of(&first)]);
            // SAFETY: the caller vouches for all the blocks, of which these are some.
            unsafe {
                stream.launch_with_bytes(module, name, grid, &SmallVec::<[_; 8]>::from_iter(bytes))
            }?;
        }
        Ok(())
    }
}

/// `Tiling` in cuda/ops/image/tile.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::ops) struct Tiling {
    /// The columns of samples from one strip to the next.
    strip_width: Divisor,
    frames: Divisor,
    channels: Divisor,
    span: u32,
    segments: u32,
    /// The rows that are loaded for a segment. An image that is not flat has one segment.
    segment_rows: u32,
    segment_pixels: u32,
    is_flat: u32,
    loads_by_columns: u32,
    /// Whether the columns of all strips are too many to be numbered in 32-bit arithmetic.
    is_long: u32,
    padding: u32,
}

impl Tiling {
    /// Tiles that compute `rows` rows and have room for `room`, and their count. The windows are at
    /// most 9×9, with at most 8 channels.
    pub fn new(
        Window { source, target, sizes, .. }: &Window,
        rows: usize,
        room: usize,
    ) -> (Self, usize) {
        let (height, channels) = (target.height as usize, target.channels as usize);
        let (samples, halo) = (target.samples_per_row(), (sizes[ACROSS] as usize - 1) * channels);
        let is_flat = height <= rows / 4 && samples >= 2 * BLOCK;
        let segment_rows = height.min(rows) + sizes[DOWN] as usize - 1;
        let segments = if is_flat { room / segment_rows } else { 1 };
        // Every segment starts with a pixel's first channel.
        let step = SPAN_STEP * if is_flat { channels } else { 1 };
        let span = (BLOCK - halo) / step * step;
        let strip_width = (samples + halo).next_multiple_of(match samples {
            _ if is_flat => span * segments,
            ..64 => 1,
            _ => SPAN_STEP,
        });
        let side_by_side = strip_width * target.frame_count();
        let columns = side_by_side * height.div_ceil(rows);
        let tiling = Self {
            strip_width: Divisor::new(strip_width),
            frames: Divisor::new(target.frame_count()),
            channels: Divisor::new(channels),
            span: span as u32,
            segments: segments as u32,
            segment_rows: segment_rows as u32,
            segment_pixels: (span / channels) as u32,
            is_flat: is_flat.into(),
            loads_by_columns: (!is_flat && side_by_side >= BLOCK && source.is_column_major())
                .into(),
            is_long: (columns >= 1 << 30).into(),
            padding: 0,
        };
        (tiling, columns.div_ceil(span * segments))
    }
}

crate::driver::mirrored! {
    "ops/image/tile.cuh" {
        Tiling {
            strip_width, frames, channels, span, segments, segment_rows, segment_pixels, is_flat,
            loads_by_columns, is_long, padding,
        },
    }
}
