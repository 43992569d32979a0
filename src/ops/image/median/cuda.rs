use crate::Result;
use crate::driver::embedded::MEDIAN;
use crate::driver::{BLOCK, Grid, Stream};
use crate::ops::image::Window;
use crate::ops::image::cuda::Tiling;

/// Target rows of a block; `ROWS` in cuda/ops/image/median.cu.
const ROWS: usize = 24;

/// A larger window's network would not fit in registers.
const LARGEST_NETWORK: usize = 7;

/// Pixels across a block that goes by bits: one for each lane.
const COLUMNS: usize = 32;

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run(
    stream: &Stream,
    window: &Window,
    size: usize,
    bytes: usize,
) -> Result<()> {
    let cycles = if size <= LARGEST_NETWORK { 16 * size * size } else { 64 * bytes * (size + 8) };
    let narrowest = if size <= LARGEST_NETWORK { Tiling::narrowest(size) } else { COLUMNS / 2 };
    let window = window.along_rows(narrowest);
    // SAFETY: the caller vouches for the window, and so for its pieces.
    let launch = |piece| unsafe { launch(stream, &piece, size, bytes) };
    window.pieces(&stream.gpu.card, bytes, cycles).try_for_each(launch)
}

/// # Safety
/// As for [`run`].
unsafe fn launch(stream: &Stream, window: &Window, size: usize, bytes: usize) -> Result<()> {
    let target = &window.target;
    if size <= LARGEST_NETWORK {
        let (name, (tiling, grid)) = (
            format!("by_network_{size}"),
            Tiling::new(window, (ROWS, ROWS + size - 1), (size, size)),
        );
        // SAFETY: the caller vouches for the window, and the tiling suits this kernel.
        return unsafe { stream.launch(&MEDIAN, &name, grid, [window, &tiling, &(bytes as u32)]) };
    }
    let across = (target.width as usize).div_ceil(COLUMNS);
    let tiles = across * (target.height as usize).div_ceil(ROWS);
    // A warp with no row would only keep other blocks off the multiprocessor.
    let block = (BLOCK.min(COLUMNS * target.height as usize), 1);
    let grid = Grid { block, ..Grid::of(tiles * target.channels as usize) };
    let name = format!("by_bits_{bytes}");
    // SAFETY: the caller vouches for the window, and the grid has a block for each tile's channel.
    unsafe { stream.launch(&MEDIAN, &name, grid, [window, &(across as u32), &(size as u32)]) }
}

crate::driver::mirrored! {
    "ops/image/median.cu" { ROWS }
}
