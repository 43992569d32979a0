//! The grid of a kernel that works in the tiles of cuda/ops/image/image.cuh.

use bytemuck::{Pod, Zeroable};

use super::Image;
use crate::driver::{BLOCK, Grid};

/// Spans are a multiple of this many samples, so that those of floats end with a memory sector.
const SPAN_STEP: usize = 8;

/// `Tiling` in cuda/ops/image/image.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::ops) struct Tiling {
    across: u32,
    span: u32,
}

impl Tiling {
    /// Tiles of that many rows, for windows that many pixels wide.
    pub fn new(target: &Image, rows: usize, window_width: usize) -> (Self, Grid) {
        let halo = (window_width - 1) * target.channels as usize;
        let span = (BLOCK - halo) / SPAN_STEP * SPAN_STEP;
        let across = target.samples_per_row().div_ceil(span);
        let grid = Grid::of(across * (target.height as usize).div_ceil(rows));
        // A count that does not fit is refused with the grid.
        (Self { across: across as u32, span: span as u32 }, grid)
    }
}
