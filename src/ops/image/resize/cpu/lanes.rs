//! Resampling with a row or a frame in each lane of a vector.

use std::array;

use crate::{Float, host};

pub(super) const LANES: usize = 16;

/// Adds each weight times its sample, of those that are `step` apart from the first. The last sample
/// is the zeros for taps without weight.
#[inline(always)]
pub(super) fn add_window<Cell: Float>(
    mut sums: [Cell; LANES],
    weights: &[Cell],
    samples: &[[Cell; LANES]],
    (first, step): (usize, usize),
) -> [Cell; LANES] {
    let zeros = samples.len() - 1;
    for (tap, &weight) in weights.iter().enumerate() {
        let cells = samples[if weight == Cell::zeroed() { zeros } else { first + tap * step }];
        sums = array::from_fn(|lane| sums[lane] + weight * cells[lane]);
    }
    sums
}

/// Gives each lane one of the rows, which are as long as `lanes`.
#[inline(always)]
pub(super) fn interleave<Cell: Float>(rows: &[Cell], lanes: &mut [[Cell; LANES]]) {
    let length = lanes.len();
    let rows: [&[Cell]; LANES] = array::from_fn(|lane| &rows[lane * length..][..length]);
    let (squares, rest) = lanes.as_chunks_mut::<4>();
    for (at, square) in (0..).step_by(4).zip(squares) {
        for lane in (0..LANES).step_by(4) {
            let turned = host::transposed(array::from_fn(|row| four(rows[lane + row], at)));
            (0..4).for_each(|cell| square[cell][lane..][..4].copy_from_slice(&turned[cell]));
        }
    }
    for (at, lanes) in (length / 4 * 4..).zip(rest) {
        *lanes = array::from_fn(|lane| rows[lane][at]);
    }
}

/// The inverse of [`interleave`].
#[inline(always)]
pub(super) fn separate<Cell: Float>(lanes: &[[Cell; LANES]], rows: &mut [Cell]) {
    let (length, (squares, rest)) = (lanes.len(), lanes.as_chunks::<4>());
    for (lane, rows) in (0..LANES).step_by(4).zip(rows.chunks_exact_mut(4 * length)) {
        for (at, square) in (0..).step_by(4).zip(squares) {
            let turned = host::transposed(array::from_fn(|cell| four(&square[cell], lane)));
            (0..4).for_each(|row| rows[row * length + at..][..4].copy_from_slice(&turned[row]));
        }
        for (at, lanes) in (length / 4 * 4..).zip(rest) {
            (0..4).for_each(|row| rows[row * length + at] = lanes[lane + row]);
        }
    }
}

#[inline(always)]
fn four<Cell: Copy>(cells: &[Cell], first: usize) -> [Cell; 4] {
    cells[first..][..4].as_chunks().0[0]
}
