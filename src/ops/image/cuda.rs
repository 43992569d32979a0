//! The grids of the image kernels.

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use super::Window;
use crate::Result;
use crate::driver::embedded::Embedded;
use crate::driver::{Argument, BLOCK, Grid, Stream, WARP};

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
    across: u32,
    span: u32,
    strips: u32,
    strip_width: u32,
    segments: u32,
    /// The rows that are loaded for a segment. An image that is not flat has one segment.
    segment_rows: u32,
    segment_pixels: u32,
    is_flat: u32,
    loads_by_columns: u32,
}

impl Tiling {
    /// Below this width, windows that many pixels wide are better served transposed, since strips
    /// would be mostly halo.
    pub fn narrowest(window_width: usize) -> usize {
        window_width.max(4)
    }

    /// Tiles that compute `rows` rows and have room for `room`, for windows of this many pixels.
    pub fn new(
        Window { source, target, .. }: &Window,
        (rows, room): (usize, usize),
        (window_height, window_width): (usize, usize),
    ) -> (Self, Grid) {
        let (height, channels) = (target.height as usize, target.channels as usize);
        let (samples, halo) = (target.samples_per_row(), (window_width - 1) * channels);
        let is_flat = height <= rows / 4;
        let segment_rows = if is_flat { height } else { rows } + window_height - 1;
        let segments = if is_flat { room / segment_rows } else { 1 };
        let strips = if height <= rows { 1 } else { (BLOCK / (samples + halo)).max(1) };
        // Every segment starts with a pixel's first channel.
        let step = SPAN_STEP * if is_flat { channels } else { 1 };
        let span = if strips > 1 { samples } else { (BLOCK - halo) / step * step };
        let across = samples.div_ceil(span * segments);
        let tiling = Self {
            // A count that does not fit is refused with the grid.
            across: across as u32,
            span: span as u32,
            strips: strips as u32,
            strip_width: (span + halo) as u32,
            segments: segments as u32,
            segment_rows: segment_rows as u32,
            segment_pixels: (span / channels) as u32,
            is_flat: is_flat.into(),
            loads_by_columns: (!is_flat && strips == 1 && source.is_column_major()).into(),
        };
        (tiling, Grid::of(across * height.div_ceil(rows * strips)))
    }
}

crate::driver::mirrored! {
    "ops/image/tile.cuh" {
        Tiling {
            across, span, strips, strip_width, segments, segment_rows, segment_pixels, is_flat,
            loads_by_columns,
        },
    }
}
