use bytemuck::{NoUninit, Zeroable};

use super::Systems;
use crate::driver::embedded::TRIDIAGONAL;
use crate::driver::{Grid, Slot, Stream};
use crate::dtype::DType;
use crate::layout::Scratch;
use crate::ops::linalg::failure::{Failure, pivot_tolerance};
use crate::{Device, Result};

/// `THREADS` in cuda/ops/linalg/tridiagonal.cu.
const THREADS: usize = 64;

/// Of a block for each row of a thread, as a card with a watchdog counts them.
const CYCLES: usize = 4096;

/// `Level` in cuda/ops/linalg/tridiagonal.cu.
#[derive(Clone, Copy, NoUninit, Zeroable)]
#[repr(C)]
struct Level {
    byte_strides: [i64; 5],
    length: u64,
    chunks: u64,
    first_block: u64,
    array_bytes: u64,
    separators: u64,
    first_failure: u64,
    tolerance: f64,
    slack: f64,
    is_along: u32,
    is_first: u32,
}

/// `ROWS` in cuda/ops/linalg/tridiagonal.cu.
fn chunk_rows(element: DType) -> usize {
    if element.size() == 4 { 16 } else { 8 }
}

impl Systems {
    /// Runs a kernel whose threads each take that many rows of a line.
    ///
    /// # Safety
    /// As for [`Systems::solve`], and the level's scratch is what the kernel needs.
    unsafe fn launch(
        &self,
        stream: &Stream,
        kernel: &str,
        rows: usize,
        level: Level,
    ) -> Result<()> {
        let (walk, chunks) = (self.lines().for_kernel(stream)?, self.length().div_ceil(rows));
        let (name, length) = (format!("{kernel}_{}", self.element), self.length() as u64);
        stream
            .gpu
            .card
            .launches((walk.len() * chunks).div_ceil(THREADS), rows * CYCLES)
            .try_for_each(|blocks| {
                let (byte_strides, first_block) = (self.byte_strides(), blocks.start as u64);
                let level =
                    Level { byte_strides, length, chunks: chunks as u64, first_block, ..level };
                let grid = Grid { block: (THREADS, 1), ..Grid::of(blocks.len()) };
                // SAFETY: the caller vouches for the arrays and the scratch.
                unsafe { stream.launch(&TRIDIAGONAL, &name, grid, [&walk, &level]) }
            })
    }

    /// Solves these systems, in each of whose rows that many of the user's have been summed up.
    ///
    /// # Safety
    /// As for [`Systems::solve`].
    unsafe fn solve_level(
        &self,
        device: &Device,
        stream: &Stream,
        level: Level,
        merged: usize,
    ) -> Result<()> {
        let (rows, lines, wide) =
            (chunk_rows(self.element), self.lines().len(), self.element.as_double());
        let (chunks, covered) = (self.length().div_ceil(rows), merged * rows.min(self.length()));
        // The rounding of a singular system's pivot grows as the square of the rows that went into it.
        let tolerance = (8.0 * f64::EPSILON * (covered as f64).powi(2)).min(0.01);
        let mut level = Level { tolerance, ..level };
        // SAFETY: the caller vouches for the systems, and each thread has its six separators' terms.
        unsafe {
            let mut scratch = None;
            if chunks > 1 {
                let shape =
                    if level.is_along == 1 { [6, lines, chunks] } else { [6, chunks, lines] };
                let all = &scratch.insert(Scratch::new(device, wide.size(), &shape)?).layout;
                let all = if level.is_along == 1 { all.clone() } else { all.transposed() };
                level.separators = all.start;
                self.launch(stream, "reduce", rows, level)?;
                let arrays = [0, 1, 2, 3, 3].map(|at| all.narrowed(0, at, 1).without_axis(0));
                let next = Level { array_bytes: all.byte_stride(0) as u64, is_first: 0, ..level };
                Self { arrays, element: wide }.solve_level(device, stream, next, covered)?;
            }
            self.launch(stream, "substitute", rows, level)
        }
    }
}

/// Whether every system was fit for elimination without exchanges, and so has been solved.
///
/// # Safety
/// As for [`Systems::solve`], with arrays that are not empty.
pub(super) unsafe fn by_chunks(
    device: &Device,
    stream: &Stream,
    systems: &Systems,
) -> Result<bool> {
    let (slot, right) = (Slot::new(stream)?, &systems.arrays[3]);
    let gap = |axis: usize| {
        if right.shape[axis] > 1 { right.strides[axis].unsigned_abs() } else { usize::MAX }
    };
    let level = Level {
        first_failure: slot.address(),
        slack: 1.0 + 4.0 * systems.element.epsilon(),
        is_along: (0..systems.last_axis()).all(|axis| gap(axis) >= gap(systems.last_axis())).into(),
        is_first: 1,
        ..Level::zeroed()
    };
    // SAFETY: the caller's promise is the same.
    unsafe { systems.solve_level(device, stream, level, 1) }?;
    Ok(Failure::read(&slot, stream)?.is_none())
}

/// A thread takes a whole line, so few or long ones are faster on the host.
pub(super) fn suits_pivoting(systems: &Systems) -> bool {
    systems.length() <= 64 || (systems.lines().len() >= 64 && systems.length() <= 1 << 16)
}

/// # Safety
/// As for [`by_chunks`].
pub(super) unsafe fn by_pivoting(stream: &Stream, systems: &Systems) -> Result<Option<Failure>> {
    let (slot, bands) = (Slot::new(stream)?, stream.lease(2 * systems.arrays[4].bytes())?);
    let level = Level {
        separators: bands.address(),
        first_failure: slot.address(),
        tolerance: pivot_tolerance(systems.length(), f64::EPSILON),
        ..Level::zeroed()
    };
    // SAFETY: the caller vouches for the systems, and there is room for two bands.
    unsafe { systems.launch(stream, "pivot", systems.length(), level) }?;
    Failure::read(&slot, stream)
}

crate::driver::mirrored! {
    "ops/linalg/tridiagonal.cu" {
        Level {
            byte_strides, length, chunks, first_block, array_bytes, separators, first_failure,
            tolerance, slack, is_along, is_first,
        },
        THREADS,
    }
}
