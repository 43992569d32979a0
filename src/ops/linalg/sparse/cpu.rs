//! Each row is summed a few columns at a time, in registers.

use std::ops::Range;

use super::pass::Job;
use crate::{Float, host};

/// Multiplications and stores for one thread at a time.
const PART: usize = 1 << 17;

/// Rows whose entries stay in cache while each group of columns is summed.
const ROWS_AT_ONCE: usize = 64;

/// A dense row of nearly this many values is gathered as one vector, from a padded copy.
const LANES: usize = 8;

/// That copy pays where each of its rows is gathered for this many pairs.
const REUSE: usize = 16;

#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct PaddedRow<T>([T; LANES]);

/// # Safety
/// The job is a pass of `T`s in host memory, with the planes that it was built for.
pub(super) unsafe fn run<T: Float>(job: &Job, pairs: usize) {
    let width = job.width as usize;
    let work_per_frame = (2 * pairs + job.rows as usize) * width;
    host::for_parts(job.frames as usize, PART.div_ceil(work_per_frame), |frames| {
        for frame in frames {
            // SAFETY: the caller vouches for all the frames, and each has an output of its own.
            unsafe { run_frame::<T>(&job.part::<T>(frame..frame + 1, 0..width), pairs) };
        }
    });
}

/// # Safety
/// As for [`run`], with one frame.
unsafe fn run_frame<T: Float>(job: &Job, pairs: usize) {
    let (rows, width) = (job.rows as usize, job.width as usize);
    let work_per_row = (2 * pairs / rows + 1) * width;
    let mut run_rows =
        if job.has_narrow_indices() { run_rows::<T, u16> } else { run_rows::<T, u32> };
    let (mut job, mut padded) = (*job, Vec::new());
    let is_reused = job.has_narrow_indices() && pairs > REUSE * job.dense_rows as usize;
    if is_reused && (5..=LANES).contains(&width) {
        padded.resize(job.dense_rows as usize + 1, PaddedRow([T::zeroed(); LANES]));
        for (row, to) in padded[..job.dense_rows as usize].iter_mut().enumerate() {
            // SAFETY: the dense side has this row, of that many adjacent values.
            unsafe { job.dense.at::<T>(row, 0).copy_to(to.0.as_mut_ptr(), width) };
        }
        job.dense.start = host::address_of(padded.as_ptr());
        run_rows =
            [padded_rows::<T, 5>, padded_rows::<T, 6>, padded_rows::<T, 7>, padded_rows::<T, 8>]
                [width - 5];
    }
    host::for_parts(rows, PART.div_ceil(work_per_row), |part| {
        for first in part.clone().step_by(ROWS_AT_ONCE) {
            // SAFETY: the caller vouches for the job, and no two rows have one target.
            unsafe { run_rows(&job, first..part.end.min(first + ROWS_AT_ONCE)) };
        }
    });
}

/// # Safety
/// As for [`run`], with `I` the type of its indices, and no other thread writes these rows.
unsafe fn run_rows<T: Float, I: Copy + Into<u32>>(job: &Job, rows: Range<usize>) {
    let mut column = 0;
    while column < job.width as usize {
        let sum_columns = match job.width as usize - column {
            1 => sum_columns::<T, I, 1, 1, false>,
            2 => sum_columns::<T, I, 2, 2, false>,
            3 => sum_columns::<T, I, 3, 3, false>,
            4 | 5 => sum_columns::<T, I, 4, 4, false>,
            6 | 7 => sum_columns::<T, I, 6, 6, false>,
            8..32 => sum_columns::<T, I, 8, 8, false>,
            _ => sum_columns::<T, I, 32, 32, false>,
        };
        // SAFETY: the caller vouches for the rest, and that many columns are left.
        column += unsafe { sum_columns(*job, rows.clone(), column) };
    }
}

/// # Safety
/// As for [`run_rows`], of `N` columns. The dense side is padded rows, and then one of zeros.
unsafe fn padded_rows<T: Float, const N: usize>(job: &Job, rows: Range<usize>) {
    // SAFETY: the caller vouches for all.
    unsafe { sum_columns::<T, u16, N, LANES, true>(*job, rows, 0) };
}

/// Sums `SUMS` columns, and stores and returns `N` of them. The job comes by value, so that the compiler knows that no store changes it.
///
/// # Safety
/// As for [`run_rows`], and there are `N` columns from `column` on.
unsafe fn sum_columns<
    T: Float,
    I: Copy + Into<u32>,
    const N: usize,
    const SUMS: usize,
    const IS_PADDED: bool,
>(
    job: Job,
    rows: Range<usize>,
    column: usize,
) -> usize {
    let (values, indices) =
        (host::pointer_to::<[T; 2]>(job.values), host::pointer_to::<[I; 2]>(job.indices));
    let [starts, targets] = [job.starts, job.targets].map(host::pointer_to::<u32>);
    host::vectorised(
        #[inline(always)]
        // SAFETY: places follow the pass's layout, and an index below `dense_rows` is a dense row.
        move || unsafe {
            for row in rows {
                let (first, step, pairs) = match starts.is_null() {
                    true => (row, job.rows as usize, job.pairs),
                    false => {
                        (*starts.add(row) as usize, 1, *starts.add(row + 1) - *starts.add(row))
                    }
                };
                let mut sums = [T::zeroed(); SUMS];
                for at in (0..pairs as usize).map(|pair| first + pair * step) {
                    for half in 0..2 {
                        let (index, value) =
                            ((*indices.add(at))[half].into(), (*values.add(at))[half]);
                        if IS_PADDED || index < job.dense_rows {
                            let gathered = match IS_PADDED {
                                true => host::pointer_to::<T>(job.dense.start)
                                    .add(index as usize * LANES),
                                false => job.dense.at::<T>(index as usize, column),
                            };
                            for (offset, sum) in sums.iter_mut().enumerate() {
                                *sum = *sum + value * *gathered.add(offset);
                            }
                        }
                    }
                }
                let target = if targets.is_null() { row } else { *targets.add(row) as usize };
                if job.out.column_stride == 1 {
                    job.out.at::<T>(target, column).copy_from_nonoverlapping(sums.as_ptr(), N);
                } else {
                    for (offset, sum) in sums.into_iter().take(N).enumerate() {
                        *job.out.at(target, column + offset) = sum;
                    }
                }
            }
        },
    );
    N
}
