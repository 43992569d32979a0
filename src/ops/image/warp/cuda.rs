use bytemuck::{Pod, Zeroable};

use super::job::Job;
use crate::driver::embedded::WARP;
use crate::driver::{BLOCK, Stream};
use crate::ops::image::cuda::Blocks;
use crate::{Result, Sample};

/// `TILE_WIDTH` and `TILE_HEIGHT` in cuda/ops/image/warp.cu.
const TILE_WIDTH: usize = 32;
const TILE_HEIGHT: usize = 128;

/// Of a multiprocessor, for a pixel whose place is found in `f64` and whose loads are scattered.
const CYCLES_PER_PIXEL: usize = 1024;

/// `Plan` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Plan {
    across: u64,
    source_is_compact: u32,
    target_is_packed: u32,
}

/// # Safety
/// As for [`Job::run`], on this queue.
pub(super) unsafe fn run<T: Sample>(stream: &Stream, job: &Job) -> Result<()> {
    let Job { source, target, .. } = job;
    let extent = source.height * source.row_stride.abs().max(1) + source.width * source.channels;
    let is_compact =
        !source.is_empty() && source.has_aligned_pixels::<T>() && i32::try_from(extent).is_ok();
    let across = (target.width as usize).div_ceil(TILE_WIDTH);
    let plan = Plan {
        across: across as u64,
        source_is_compact: is_compact.into(),
        target_is_packed: target.has_aligned_pixels::<T>().into(),
    };
    let blocks = Blocks::new(
        across * (target.height as usize).div_ceil(TILE_HEIGHT),
        TILE_WIDTH * TILE_HEIGHT / BLOCK * CYCLES_PER_PIXEL,
    );
    let name = format!("warp_{}_{}", target.channels, T::NAME);
    // SAFETY: the caller vouches for the job, and the plan and the blocks follow from it.
    unsafe { blocks.launch(stream, &WARP, &name, &[job, &plan]) }
}

crate::driver::mirrored! {
    "ops/image/warp.cu" {
        Plan { across, source_is_compact, target_is_packed },
        TILE_WIDTH, TILE_HEIGHT,
    }
}
