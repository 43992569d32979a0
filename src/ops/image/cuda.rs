//! The grid of a kernel that works in the tiles of cuda/ops/image/tile.cuh.

use bytemuck::{Pod, Zeroable};

use super::Window;
use crate::driver::{BLOCK, Grid};

/// Spans are a multiple of this many samples, so that those of floats end with a memory sector.
const SPAN_STEP: usize = 8;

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
