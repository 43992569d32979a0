use bytemuck::{Pod, Zeroable};

use super::job::Job;
use crate::Result;
use crate::driver::embedded::MANDELBROT;
use crate::driver::{BLOCK, Grid, Slot, Stream};

/// The rows and columns of a block; `TILE_HEIGHT` and `TILE_WIDTH` in cuda/ops/mandelbrot.cu.
const TILE_HEIGHT: usize = 32;
const TILE_WIDTH: usize = 32;

/// Of an update's nine operations in `f64`, as a card with a watchdog counts them.
const UPDATE_CYCLES: usize = 9 * 16;

/// `Stage` in cuda/ops/mandelbrot.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stage {
    first_pixel: u64,
    pixels: u64,
    orbits: u64,
    is_unfinished: u64,
    updates_done: u32,
    updates_due: u32,
}

/// # Safety
/// The job's counts are writable on this queue.
pub(super) unsafe fn run(stream: &Stream, job: &Job) -> Result<()> {
    let (card, pixels) = (&stream.gpu.card, (job.height * job.width) as usize);
    let updates = card.items_per_launch(UPDATE_CYCLES);
    // Fewer pixels than this leave the card idle, and so finish no sooner.
    let resident = card.multiprocessors * card.threads_per_multiprocessor;
    if pixels.max(resident).saturating_mul(job.limit as usize) > updates {
        // SAFETY: the caller's promise is the same.
        return unsafe { in_stages(stream, job, resident, (updates / resident).max(1)) };
    }
    let across = (job.width as usize).div_ceil(TILE_WIDTH);
    let grid = Grid::of(across * (job.height as usize).div_ceil(TILE_HEIGHT));
    // SAFETY: the caller vouches for the job, and the grid has a block for each tile.
    unsafe { stream.launch(&MANDELBROT, "mandelbrot", grid, [job, &(across as u32)]) }
}

/// Even one pixel can outlast a watchdog, so each launch takes a group of them some updates further.
///
/// # Safety
/// As for [`run`].
unsafe fn in_stages(stream: &Stream, job: &Job, group: usize, updates: usize) -> Result<()> {
    let (orbits, all) = (stream.lease(group * size_of::<[f64; 2]>())?, job.height * job.width);
    for first_pixel in (0..all).step_by(group) {
        let pixels = (all - first_pixel).min(group as u64);
        let grid = Grid::of((pixels as usize).div_ceil(BLOCK));
        for done in (0..job.limit).step_by(updates) {
            let (due, flag) = (job.limit.min(done + updates as u64), Slot::new(stream)?);
            let stage = Stage {
                first_pixel,
                pixels,
                orbits: orbits.address(),
                is_unfinished: flag.address(),
                updates_done: done as u32,
                updates_due: due as u32,
            };
            // SAFETY: the caller vouches for the job, and there is an orbit for each pixel.
            unsafe { stream.launch(&MANDELBROT, "mandelbrot_stage", grid, [job, &stage]) }?;
            if due == job.limit || flag.read(stream)?[0] == 0 {
                break;
            }
        }
    }
    Ok(())
}

crate::driver::mirrored! {
    "ops/mandelbrot.cu" {
        Stage { first_pixel, pixels, orbits, is_unfinished, updates_done, updates_due },
        TILE_WIDTH, TILE_HEIGHT,
    }
}
