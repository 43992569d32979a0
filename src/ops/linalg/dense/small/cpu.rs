//! The methods of cuda/ops/linalg/dense/small_matrices.cu, all in `f64`.

use std::array::from_fn;

use super::{SWEEPS, Small};
use crate::dtype::DType;
use crate::host;
use crate::ops::linalg::dense::cpu::product_of;
use crate::ops::linalg::dense::job::Task;
use crate::ops::linalg::failure::{Failure, Reason};

/// Matrices for one thread at a time.
const PART: usize = 1 << 11;

/// # Safety
/// As for [`super::run`].
pub(super) unsafe fn run(small: &Small) -> Option<Failure> {
    let method = match (small.job.task, small.padded) {
        (Task::Eigh, 2) => diagonalise::<2>,
        (Task::Eigh, _) => diagonalise::<3>,
        (_, 2) => eliminate::<2>,
        (_, 3) => eliminate::<3>,
        (_, 4) => eliminate::<4>,
        (_, 6) => eliminate::<6>,
        _ => eliminate::<8>,
    };
    let tolerance = small.tolerance(small.job.element.epsilon());
    let work = |part: std::ops::Range<usize>| {
        small.walk.positions(part.clone()).zip(part).find_map(|(starts, place)| {
            // SAFETY: the caller vouches for the arrays, and this place is this thread's.
            let outcome = unsafe { method(small, starts, place, tolerance) };
            outcome.err().map(|reason| Failure { place, reason })
        })
    };
    host::map_parts(small.walk.len(), PART, work, Failure::first)
}

impl Small<'_> {
    /// # Safety
    /// The matrix has that element.
    #[inline(always)]
    unsafe fn read(
        &self,
        start: u64,
        [down, across]: [isize; 2],
        row: usize,
        column: usize,
    ) -> f64 {
        let address =
            start.wrapping_add_signed((row as isize * down + column as isize * across) as i64);
        // SAFETY: the caller vouches for it.
        unsafe {
            match self.job.element {
                DType::F32 => f64::from(*host::pointer_to::<f32>(address)),
                _ => *host::pointer_to(address),
            }
        }
    }

    /// # Safety
    /// That result has the element, and it is this thread's.
    #[inline(always)]
    unsafe fn write(&self, out: usize, index: usize, value: f64) {
        let start = self.job.outs[out].start;
        // SAFETY: the caller vouches for it.
        unsafe {
            match self.job.element {
                DType::F32 => *host::pointer_to::<f32>(start).add(index) = value as f32,
                _ => *host::pointer_to::<f64>(start).add(index) = value,
            }
        }
    }
}

fn expect_finite(values: &[f64], reason: Reason) -> Result<(), Reason> {
    if values.iter().fold(true, |all, it| all & it.is_finite()) { Ok(()) } else { Err(reason) }
}

/// # Safety
/// These are the starts of that place's matrices, and its results are this thread's.
unsafe fn eliminate<const N: usize>(
    small: &Small,
    starts: [u64; 2],
    place: usize,
    tolerance: f64,
) -> Result<(), Reason> {
    let (side, unit) = (small.side, |is_one: bool| f64::from(u8::from(is_one)));
    let element = |i: usize, j: usize| {
        if i.max(j) < side {
            // SAFETY: the element is within the matrix.
            unsafe { small.read(starts[0], small.a_strides, i, j) }
        } else {
            unit(i == j)
        }
    };
    let mut a: [[f64; N]; N] = from_fn(|i| from_fn(|j| element(i, j)));
    expect_finite(a.as_flattened(), Reason::NotFinite)?;
    let (mut order, mut pivots) = (from_fn::<_, N, _>(|i| i), [0.0; N]);
    for k in 0..N {
        // What is no more than the rounding of its own terms is zero.
        for i in k..N {
            if (0..k).any(|j| a[i][k].abs() <= tolerance * (a[i][j] * a[j][k]).abs()) {
                a[i][k] = 0.0;
            }
        }
        let largest =
            (k + 1..N).fold(k, |best, i| if a[i][k].abs() > a[best][k].abs() { i } else { best });
        a.swap(k, largest);
        order.swap(k, largest);
        let pivot = a[k][k];
        pivots[k] = if largest == k { pivot } else { -pivot };
        a[k][k] = if pivot == 0.0 { 0.0 } else { 1.0 / pivot };
        for i in k + 1..N {
            a[i][k] *= a[k][k];
            (k + 1..N).for_each(|j| a[i][j] -= a[i][k] * a[k][j]);
        }
    }
    if small.columns == 0 {
        // SAFETY: the caller vouches for the determinant.
        unsafe { small.write(0, place, product_of(pivots.into_iter().map(Into::into)).re) };
        return Ok(());
    }
    for column in 0..small.columns {
        let mut x = order.map(|row| match small.job.b {
            // SAFETY: the element is within the right-hand side.
            Some(_) if row < side => unsafe { small.read(starts[1], small.b_strides, row, column) },
            Some(_) => 0.0,
            None => unit(row == column),
        });
        expect_finite(&x, Reason::RightNotFinite)?;
        for i in 0..N {
            x[i] = (0..i).fold(x[i], |rest, j| rest - a[i][j] * x[j]);
        }
        for i in (0..N).rev() {
            x[i] = (i + 1..N).fold(x[i], |rest, j| rest - a[i][j] * x[j]) * a[i][i];
        }
        // SAFETY: the caller vouches for the solution.
        (0..side).for_each(|i| unsafe {
            small.write(0, (place * side + i) * small.columns + column, x[i])
        });
    }
    if pivots.iter().all(|it| it.abs() > 0.0) { Ok(()) } else { Err(Reason::Singular) }
}

/// # Safety
/// As for [`eliminate`], with a side of `N`.
unsafe fn diagonalise<const N: usize>(
    small: &Small,
    starts: [u64; 2],
    place: usize,
    tolerance: f64,
) -> Result<(), Reason> {
    let mut a: [[f64; N]; N] = from_fn(|i| {
        // SAFETY: the element is within the matrix.
        from_fn(|j| unsafe { small.read(starts[0], small.a_strides, i.max(j), i.min(j)) })
    });
    expect_finite(a.as_flattened(), Reason::NotFinite)?;
    let mut v: [[f64; N]; N] = from_fn(|i| from_fn(|j| f64::from(u8::from(i == j))));
    for _ in 0..SWEEPS {
        let mut has_turned = false;
        for (p, q) in [(0, 1), (0, 2), (1, 2)] {
            if q >= N || a[p][q].abs() <= tolerance * a[p][p].abs().max(a[q][q].abs()) {
                continue;
            }
            let cot = (a[q][q] / 2.0 - a[p][p] / 2.0) / a[p][q];
            let tan = 1.0_f64.copysign(cot) / (cot.abs() + (cot * cot + 1.0).sqrt());
            let cos = 1.0 / (tan * tan + 1.0).sqrt();
            let turned =
                |row: [f64; N]| (cos * (row[p] - tan * row[q]), cos * (tan * row[p] + row[q]));
            (a[p][p], a[q][q]) = (a[p][p] - tan * a[p][q], a[q][q] + tan * a[p][q]);
            (a[p][q], a[q][p], has_turned) = (0.0, 0.0, true);
            for r in 0..N {
                (v[r][p], v[r][q]) = turned(v[r]);
                if r != p && r != q {
                    (a[r][p], a[r][q]) = turned(a[r]);
                    (a[p][r], a[q][r]) = (a[r][p], a[r][q]);
                }
            }
        }
        if !has_turned {
            break;
        }
    }
    let mut order: [usize; N] = from_fn(|i| i);
    order.sort_by(|&p, &q| a[p][p].total_cmp(&a[q][q]));
    for (column, &from) in order.iter().enumerate() {
        // SAFETY: the caller vouches for the results.
        unsafe {
            small.write(0, place * N + column, a[from][from]);
            if small.job.outs.len() > 1 {
                (0..N).for_each(|row| small.write(1, (place * N + row) * N + column, v[row][from]));
            }
        }
    }
    Ok(())
}
