use bytemuck::NoUninit;

use super::Small;
use crate::Result;
use crate::driver::embedded::SMALL_MATRICES;
use crate::driver::{Grid, Slot, Stream, WARP};
use crate::dtype::DType;
use crate::ops::linalg::dense::job::Task;
use crate::ops::linalg::failure::Failure;

/// `THREADS` in cuda/ops/linalg/dense/small_matrices.cu.
const THREADS: usize = 128;

/// Of a warp for each element of its matrices and results, as a card with a watchdog counts them.
const CYCLES: usize = 2048;

/// `Small` in cuda/ops/linalg/dense/small_matrices.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Arguments {
    a_strides: [i64; 2],
    b_strides: [i64; 2],
    outs: [u64; 2],
    first_failure: u64,
    first_block: u64,
    columns: u64,
    tolerance: f64,
    side: u32,
    is_single: u16,
    has_b: u16,
}

/// # Safety
/// As for [`super::run`].
pub(super) unsafe fn run(stream: &Stream, small: &Small) -> Result<Option<Failure>> {
    let (job, slot, walk) = (small.job, Slot::new(stream)?, small.walk.for_kernel(stream)?);
    let name = match job.task {
        Task::Eigh => format!("diagonalise_{}_{}", job.element, small.side),
        _ => format!("eliminate_{}", small.padded),
    };
    let cycles = THREADS / WARP * CYCLES * small.padded * (small.padded + small.columns);
    for blocks in stream.gpu.card.launches(walk.len().div_ceil(THREADS), cycles) {
        let arguments = Arguments {
            a_strides: small.a_strides.map(|it| it as i64),
            b_strides: small.b_strides.map(|it| it as i64),
            outs: [0, 1].map(|at| job.outs.get(at).map_or(0, |it| it.start)),
            first_failure: slot.address(),
            first_block: blocks.start as u64,
            columns: small.columns as u64,
            tolerance: small.tolerance(job.element.epsilon()),
            side: small.side as u32,
            is_single: (job.element == DType::F32).into(),
            has_b: job.b.is_some().into(),
        };
        let grid = Grid { block: (THREADS, 1), ..Grid::of(blocks.len()) };
        // SAFETY: the caller vouches for the arrays, and the kernel has room for this side.
        unsafe { stream.launch(&SMALL_MATRICES, &name, grid, [&walk, &arguments]) }?;
    }
    Failure::read(&slot, stream)
}

crate::driver::mirrored! {
    "ops/linalg/dense/small_matrices.cu" {
        Arguments as "Small" {
            a_strides, b_strides, outs, first_failure, first_block, columns, tolerance, side,
            is_single, has_b,
        },
        THREADS, super::SWEEPS as "SWEEPS",
    }
}
