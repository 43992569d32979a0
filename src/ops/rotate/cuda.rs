use bytemuck::{Pod, Zeroable};

use super::job::{Job, fixed};
use crate::driver::embedded::ROTATE;
use crate::driver::{Grid, Stream};
use crate::ops::image::Image;
use crate::{Result, Sample};

/// The side of a tile, the side of the square that holds it at any angle, and the threads of a
/// block; all three are in cuda/rotate.cu.
const SIDE: usize = 32;
const SQUARE: usize = 48;
const THREADS: usize = 128;

/// Keeps rounding from taking a position outside its square.
const MARGIN: f64 = 1.0 / 1024.0;

/// `Plan` in cuda/rotate.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Plan {
    /// How far the source of a tile reaches before that of its first pixel, in x and y.
    least: [f64; 2],
    /// From one target row to the next, in x and y.
    step: [i32; 2],
    across: u32,
    /// Words in a row of the square.
    pitch: u32,
    source_is_packed: u32,
    target_is_packed: u32,
}

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run<T: Sample>(stream: &Stream, job: &Job) -> Result<()> {
    let Job { target, cos, sin, .. } = *job;
    let pixel_bytes = target.channels as usize * size_of::<T>();
    let words = pixel_bytes.div_ceil(4);
    // A pitch next to a multiple of 32 lets each step along a slanted row reach another bank. The
    // widest pixels have no room for that on every card.
    let pitch = match words {
        4 => SQUARE + 1,
        _ if cos * sin < 0.0 => 63,
        _ => 65,
    };
    let least = |a: f64, b: f64| (SIDE - 1) as f64 * (a.min(0.0) + b.min(0.0)) - MARGIN;
    let is_packed = |image: &Image| {
        let offsets = image.start | (image.row_stride.unsigned_abs() * size_of::<T>() as u64);
        image.has_packed_rows() && offsets.trailing_zeros() >= pixel_bytes.trailing_zeros()
    };
    let across = (target.width as usize).div_ceil(SIDE);
    let plan = Plan {
        least: [least(cos, -sin), least(sin, cos)],
        step: [-sin, cos].map(fixed),
        across: across as u32,
        pitch: pitch as u32,
        source_is_packed: is_packed(&job.source).into(),
        target_is_packed: is_packed(&target).into(),
    };
    let grid = Grid {
        blocks: across * (target.height as usize).div_ceil(SIDE),
        block: (THREADS, 1),
        shared_memory: 4 * words * SQUARE * pitch,
    };
    let name = format!("rotate_{}_{}", target.channels, T::NAME);
    // SAFETY: the caller vouches for the job, and the plan and the grid follow from it.
    unsafe { stream.launch(&ROTATE, &name, grid, [job, &plan]) }
}
