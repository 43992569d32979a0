use super::job::Job;
use crate::Result;
use crate::driver::embedded::MANDELBROT;
use crate::driver::{Grid, Stream};

/// The rows and columns of a block; `TILE_HEIGHT` and `TILE_WIDTH` in cuda/mandelbrot.cu.
const TILE: (usize, usize) = (32, 32);

/// # Safety
/// The job's counts are writable on this queue.
pub(super) unsafe fn run(stream: &Stream, job: &Job) -> Result<()> {
    let across = (job.width as usize).div_ceil(TILE.1);
    let grid = Grid::of(across * (job.height as usize).div_ceil(TILE.0));
    // SAFETY: the caller vouches for the job, and the grid has a block for each tile.
    unsafe { stream.launch(&MANDELBROT, "mandelbrot", grid, [job, &(across as u32)]) }
}
