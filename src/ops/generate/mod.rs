//! Arrays whose values depend only on their row-major index: ramps and random numbers.

mod ramps;
mod random;
mod recipes;

use bytemuck::{Pod, Zeroable};
use ndarray::Dimension;

pub use self::random::Random;
use self::recipes::Recipe;
use crate::device::Backend;
use crate::driver::embedded::GENERATE;
use crate::driver::{BLOCK, Grid, Stream};
use crate::layout::{Layout, Walk, with_kernel_walk};
use crate::{DeviceArray, Real, Result, StorageMut, host};

/// Counters for one thread at a time.
const PART: usize = 1 << 12;

/// `Job` in cuda/generate.cu.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Job {
    seed: u64,
    draw: u64,
    /// The bits of a `u64` or an `f64`, as is `step`.
    first: u64,
    step: u64,
    is_random: u32,
    is_packed: u32,
}

fn generate<T: Real>(
    out: &mut DeviceArray<T, impl Dimension, impl StorageMut>,
    recipe: Recipe<T>,
    job: Job,
) -> Result<()> {
    // SAFETY: the array is of `T`s on its device, and is borrowed exclusively.
    unsafe {
        match out.device().backend() {
            Backend::Cpu(_) => on_host(out.layout(), &recipe, &job),
            Backend::Cuda(stream) => on_card(stream, out.layout(), &recipe, job)?,
        }
    }
    Ok(())
}

/// # Safety
/// `out` is of `T`s in host memory, and may be written.
unsafe fn on_host<T: Real>(out: &Layout, recipe: &Recipe<T>, job: &Job) {
    let (walk, vector) = (Walk::by_element([out]), recipe.vector);
    host::for_parts(walk.len(), PART * vector, |part| {
        let mut values = vec![T::zeroed(); part.len().next_multiple_of(vector)];
        for (index, values) in values.chunks_mut(vector).enumerate() {
            (recipe.values)(job, (part.start / vector + index) as u64, values);
        }
        // SAFETY: the parts are disjoint, and there is a value for each position.
        unsafe { walk.scatter(part, host::address_of(values.as_ptr())) };
    });
}

/// # Safety
/// `out` is of `T`s that this queue may write.
unsafe fn on_card<T>(stream: &Stream, out: &Layout, recipe: &Recipe<T>, job: Job) -> Result<()> {
    let job =
        Job { is_packed: (out.is_contiguous() && out.start.is_multiple_of(16)).into(), ..job };
    let name = format!("{}_{}", recipe.family, size_of::<T>());
    let grid = Grid::of(out.len().div_ceil(BLOCK * recipe.vector));
    // SAFETY: the kernel writes only the walk's positions, by vectors only if they are aligned.
    unsafe {
        with_kernel_walk(stream, [out], [true], |walk| {
            stream.launch(&GENERATE, &name, grid, [walk, &job])
        })
    }
}
