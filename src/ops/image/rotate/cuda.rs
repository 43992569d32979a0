use bytemuck::{Pod, Zeroable};

use super::job::{Job, fixed};
use crate::driver::Stream;
use crate::driver::embedded::ROTATE;
use crate::ops::image::cuda::Blocks;
use crate::{Result, Sample};

/// The side of a tile and the threads of a block; `SIDE` and `THREADS` in cuda/ops/image/rotate.cu.
const SIDE: usize = 32;
const THREADS: usize = 128;

/// Of a multiprocessor, in a tile that meets an edge.
const CYCLES_PER_THREAD: usize = 2048;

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
    let across = (target.width as usize).div_ceil(SIDE);
    let plan = Plan {
        least_offsets: job.least_offsets(SIDE),
        step: [-sin, cos].map(fixed),
        across: across as u32,
        source_is_packed: job.source.has_aligned_pixels::<T>().into(),
        target_is_packed: target.has_aligned_pixels::<T>().into(),
    };
    let count = across * (target.height as usize).div_ceil(SIDE);
    let blocks = Blocks { count, threads: THREADS, cycles_per_thread: CYCLES_PER_THREAD };
    let name = format!("rotate_{}_{}", target.channels, T::NAME);
    // SAFETY: the caller vouches for the job, and the plan and the blocks follow from it.
    unsafe { blocks.launch(stream, &ROTATE, &name, &[job, &plan]) }
}

crate::driver::mirrored! {
    "ops/image/rotate.cu" {
        Plan {
            least_offsets as "least_x..least_y", step as "step_x..step_y", across, source_is_packed,
            target_is_packed,
        },
        SIDE, THREADS,
    }
}
