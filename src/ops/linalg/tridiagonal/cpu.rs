//! Elimination with partial pivoting, in double precision. A thread takes a few lines side by side,
//! which hides the latency of its divisions and uses whole cache lines along any axis.

use std::ops::{Mul, Sub};
use std::sync::Mutex;

use num_complex::Complex;

use super::Systems;
use crate::dtype::DType;
use crate::ops::linalg::failure::{Failure, Reason, pivot_tolerance};
use crate::pool::lock;
use crate::{Inexact, Result, host};

/// The lines that go side by side, where they are neighbours in memory and where they are not.
const LANES: [usize; 2] = [32, 4];

/// Elements for one thread at a time.
const PART: usize = 1 << 16;

trait Double: Inexact + Sub<Output = Self> + Mul<Output = Self> {
    fn size(self) -> f64;
}

impl Double for f64 {
    fn size(self) -> f64 {
        self.abs()
    }
}

impl Double for Complex<f64> {
    fn size(self) -> f64 {
        self.l1_norm()
    }
}

/// # Safety
/// As for [`Systems::solve`], in host memory.
pub(super) unsafe fn solve(systems: &Systems) -> Result<Option<Failure>> {
    let solve_part = match systems.element {
        DType::F32 => solve_part::<f32, f64>,
        DType::F64 => solve_part::<f64, f64>,
        DType::C32 => solve_part::<Complex<f32>, Complex<f64>>,
        _ => solve_part::<Complex<f64>, Complex<f64>>,
    };
    let (lines, first) = (systems.lines(), Mutex::new(None));
    let is_along = systems.arrays[3].strides[systems.last_axis()].abs() == 1;
    let lanes = LANES[usize::from(is_along)].min(lines.len().div_ceil(host::thread_count()));
    host::try_for_parts(
        lines.len(),
        PART.div_ceil(systems.length()).next_multiple_of(lanes),
        &|part| {
            let starts = Vec::from_iter(lines.positions(part.clone()));
            // SAFETY: the caller vouches for the systems, and these lines are this thread's.
            let failure = unsafe { solve_part(systems, &starts, lanes) }?;
            let mut first = lock(&first);
            *first = Failure::first(
                *first,
                failure.map(|it| Failure { place: part.start + it.place, ..it }),
            );
            Ok(())
        },
    )?;
    Ok(*lock(&first))
}

/// # Safety
/// These are the starts of lines of `T`s, whose solutions are this thread's.
unsafe fn solve_part<T: Inexact, W: Double>(
    systems: &Systems,
    starts: &[[u64; 5]],
    lanes: usize,
) -> Result<Option<Failure>> {
    let (length, strides, zero) = (systems.length(), systems.byte_strides(), W::zeroed());
    let tolerance = pivot_tolerance(length, f64::EPSILON);
    let at = |line: &[u64; 5], array: usize, row: usize| {
        host::pointer_to::<T>(line[array].wrapping_add_signed(row as i64 * strides[array]))
    };
    let read =
        |line: &[u64; 5], array: usize, row: usize| match row + usize::from(array == 2) < length {
            // SAFETY: the row is within the line.
            true => unsafe { *at(line, array, row) }.converted(),
            false => zero,
        };
    // The two upper bands of the result, over its diagonal.
    let mut kept = host::zeroed_vec::<[T; 2]>(lanes.min(starts.len()) * length)?;
    for (first, lines) in (0..).step_by(lanes).zip(starts.chunks(lanes)) {
        // For each line, what is left of the rows so far from the pivot's column on, the size of the term
        // that cancelled in that, and a bit for each reason to fail.
        let mut states = [([zero; 4], 0.0, 0); LANES[0]];
        let unfit = |row: [W; 4]| {
            let is_finite = row.map(|it| it.size().is_finite());
            u8::from(!(is_finite[0] & is_finite[1] & is_finite[2])) | u8::from(!is_finite[3]) << 1
        };
        for (state, line) in states.iter_mut().zip(lines) {
            state.0 = [read(line, 1, 0), read(line, 2, 0), zero, read(line, 3, 0)];
            state.2 = unfit(state.0);
        }
        for (row, kept) in kept.chunks_mut(lines.len()).take(length).enumerate() {
            for (((left, cancelled, reasons), line), kept) in states.iter_mut().zip(lines).zip(kept)
            {
                let next = [0, 1, 2, 3].map(|array| read(line, array, row + 1));
                // What is no more than the rounding of its own term is zero.
                if left[0].size() <= tolerance * *cancelled {
                    left[0] = zero;
                }
                let swaps = next[0].size() > left[0].size();
                let (top, other) = if swaps { (next, *left) } else { (*left, next) };
                let is_regular = top[0].size() > 0.0;
                *reasons |= unfit(next) | u8::from(!is_regular) << 2;
                let scale = W::of_u64(1).over(top[0]);
                let top = top.map(|it| it * scale);
                *kept = [top[1].converted(), top[2].converted()];
                // SAFETY: the caller vouches for the solution.
                unsafe { *at(line, 4, row) = top[3].converted() };
                let rest = |k: usize| other[k] - other[0] * top[k];
                (*left, *cancelled) =
                    ([rest(1), rest(2), zero, rest(3)], (other[0] * top[1]).size());
            }
        }
        if let Some((lane, state)) = states.iter().enumerate().find(|it| it.1.2 != 0) {
            let reason = [Reason::NotFinite, Reason::RightNotFinite, Reason::Singular]
                [state.2.trailing_zeros() as usize];
            return Ok(Some(Failure { place: first + lane, reason }));
        }
        let mut later = [[zero; 2]; LANES[0]];
        for (row, kept) in kept.chunks(lines.len()).take(length).enumerate().rev() {
            for ((x, line), kept) in later.iter_mut().zip(lines).zip(kept) {
                let value = read(line, 4, row)
                    - kept[0].converted::<W>() * x[0]
                    - kept[1].converted::<W>() * x[1];
                *x = [value, x[0]];
                // SAFETY: as above.
                unsafe { *at(line, 4, row) = value.converted() };
            }
        }
    }
    Ok(None)
}
