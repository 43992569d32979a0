use bytemuck::{Pod, Zeroable};

use super::job::{Job, fixed};
use crate::driver::embedded::ROTATE;
use crate::driver::{Grid, Stream};
use crate::ops::image::Image;
use crate::{Result, Sample};

/// The side of a tile and the threads of a block; `SIDE` and `THREADS` in cuda/ops/image/rotate.cu.
const SIDE: usize = 32;
const THREADS: usize = 128;

/// `Plan` in cuda/ops/image/rotate.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Plan {
    least_offsets: [f64; 2],
    /// From one target row to the next, in x and y.
    step: [i32; 2],
    across: u32,
    source_is_packed: u16,
    target_is_packed: u16,
}

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run<T: Sample>(stream: &Stream, job: &Job) -> Result<()> {
    let Job { target, cos, sin, .. } = *job;
    let pixel_bytes = target.channels as usize * size_of::<T>();
    let is_packed = |image: &Image| {
        let offsets = image.start | (image.row_stride.unsigned_abs() * size_of::<T>() as u64);
        image.has_packed_rows() && offsets.trailing_zeros() >= pixel_bytes.trailing_zeros()
    };
    let across = (target.width as usize).div_ceil(SIDE);
    let plan = Plan {
        least_offsets: job.least_offsets(SIDE),
        step: [-sin, cos].map(fixed),
        across: across as u32,
        source_is_packed: is_packed(&job.source).into(),
        target_is_packed: is_packed(&target).into(),
    };
    let grid = Grid {
        blocks: across * (target.height as usize).div_ceil(SIDE),
        block: (THREADS, 1),
        shared_memory: 0,
    };
    let name = format!("rotate_{}_{}", target.channels, T::NAME);
    // SAFETY: the caller vouches for the job, and the plan and the grid follow from it.
    unsafe { stream.launch(&ROTATE, &name, grid, [job, &plan]) }
}
