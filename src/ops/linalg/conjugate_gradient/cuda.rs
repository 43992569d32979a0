use bytemuck::{NoUninit, Pod, Zeroable};

use super::{End, Iteration};
use crate::driver::embedded::CONJUGATE_GRADIENT;
use crate::driver::{BLOCK, Grid, Stream};
use crate::{DeviceArray, Float, Result};

/// `LOADS` and `MOST_BLOCKS` in cuda/ops/linalg/conjugate_gradient.cu.
const LOADS: usize = 4;
const MOST_BLOCKS: usize = 1024;

/// For each multiprocessor. A block ends with a slow fence, so a second round of them would cost.
const RESIDENT_BLOCKS: usize = 4;

/// The least and the most steps between two waits. Those after the last that counts are wasted, so
/// they are a quarter of the steps so far.
const STEPS_AT_ONCE: (usize, usize) = (8, 128);

/// `Stop` in cuda/ops/linalg/conjugate_gradient.cu.
enum Stop {
    Running,
    SmallEnough,
}

/// `State` in cuda/ops/linalg/conjugate_gradient.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct State {
    rz: f64,
    goal: f64,
    alpha: f64,
    beta: f64,
    steps: u64,
    stop: u32,
    finished_blocks: u32,
}

/// `Job` in cuda/ops/linalg/conjugate_gradient.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Job {
    vectors: [u64; 4],
    weights: u64,
    state: u64,
    of_block: u64,
    length: u64,
}

pub(super) fn iterate<T: Float>(
    stream: &Stream,
    it: &mut Iteration<'_, T>,
    [rz, goal]: [f64; 2],
    limit: usize,
) -> Result<(End, usize)> {
    let device = it.matrix.device();
    let (state, of_block) = (
        device.upload_slice(&[State { rz, goal, ..State::zeroed() }])?,
        device.unwritten::<[f64; 2], _>(MOST_BLOCKS)?,
    );
    let job = Job {
        vectors: [&it.x, &it.r, &it.p, &it.q].map(DeviceArray::raw_address),
        weights: it.weights.as_ref().map_or(0, DeviceArray::raw_address),
        state: state.raw_address(),
        of_block: of_block.raw_address(),
        length: it.x.len() as u64,
    };
    let most = (RESIDENT_BLOCKS * stream.gpu.card.multiprocessors).min(MOST_BLOCKS);
    let grid = Grid::of(it.x.len().div_ceil(LOADS * BLOCK).min(most));
    let names = ["length", "residual", "step"].map(|kernel| format!("{kernel}_{}", T::NAME));
    let mut done = 0;
    while done < limit {
        for _ in 0..(done / 4).clamp(STEPS_AT_ONCE.0, STEPS_AT_ONCE.1).min(limit - done) {
            it.matrix.matmul_into(&it.p, &mut it.q)?;
            for name in &names {
                // SAFETY: the vectors are contiguous on this queue, and are borrowed exclusively.
                // Each kernel waits.
                unsafe { stream.launch_early(&CONJUGATE_GRADIENT, name, grid, [&job]) }?;
            }
        }
        let State { steps, stop, .. } = state.to_vec()?[0];
        done = steps as usize;
        match stop {
            _ if stop == Stop::Running as u32 => {}
            _ if stop == Stop::SmallEnough as u32 => return Ok((End::SmallEnough, done)),
            _ => return Ok((End::NotPositive, done)),
        }
    }
    Ok((End::Limit, done))
}

crate::driver::mirrored! {
    "ops/linalg/conjugate_gradient.cu" {
        State { rz, goal, alpha, beta, steps, stop, finished_blocks },
        Job as "Job<f32>" { vectors as "x..q", weights, state, of_block, length },
        MOST_BLOCKS, Stop::Running as "RUNNING", Stop::SmallEnough as "SMALL_ENOUGH", LOADS,
    }
}
