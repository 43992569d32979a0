use std::slice;

use super::job::{ABSENT, Job, Metric, Stretch};
use crate::host;
use crate::ops::image::masks::bits::WORD;
use crate::ops::image::masks::volumes::with_size;

/// Elements for one thread at a time.
const PART: usize = 1 << 15;

/// Neighbouring lines whose stretches one thread goes along together.
const LINES: usize = 64;

/// # Safety
/// The job's mask is readable. Its outputs and scratch are writable, and overlap nothing.
pub(super) unsafe fn run(job: &Job) {
    let (along, lines) = job.stretch_counts();
    // SAFETY: the caller vouches for the job, and each step reads what those before it have written.
    unsafe {
        find_zeros(job);
        link_stretches(job);
        let stretches = slice::from_raw_parts(host::pointer_to(job.stretches), along * lines);
        for axis in [1, 2].into_iter().filter(|&axis| axis == 2 || job.shape()[1] > 1) {
            match job.metric {
                it if it == Metric::Euclidean as u32 => {
                    settle(job, stretches, axis, |a, b| a + b * b)
                }
                it if it == Metric::Taxicab as u32 => settle(job, stretches, axis, |a, b| a + b),
                _ => settle(job, stretches, axis, |a, b| if a > b { a } else { b }),
            }
        }
    }
}

/// # Safety
/// As for [`run`].
unsafe fn find_zeros(job: &Job) {
    let ([planes, rows, columns], (along, lines)) = (job.shape(), job.stretch_counts());
    let (mask, step) = (&job.mask.stack, job.mask.stack.frame_strides[1] as isize);
    host::for_parts(along * lines / columns, (PART / WORD).div_ceil(columns), |part| {
        for row in part {
            let (volume, plane) = (row / rows / along, row / rows % along * WORD);
            for column in 0..columns {
                let mut zeros = 0;
                // SAFETY: the caller vouches for the mask and the stretches, and each comes once.
                unsafe {
                    with_size!(job.mask.element_size, |T| {
                        let first = mask.at_in::<T>(volume, [plane, row % rows, column]);
                        for bit in 0..WORD.min(planes - plane) {
                            let value =
                                *first.offset(bit as isize * step) & job.mask.value_bits as T;
                            zeros |= u32::from(value == 0) << bit;
                        }
                    });
                    let stretch =
                        host::pointer_to::<Stretch>(job.stretches).add(row * columns + column);
                    (*stretch).zeros = zeros;
                }
            }
        }
    });
}

/// # Safety
/// As for [`run`], and the stretches have their zeros.
unsafe fn link_stretches(job: &Job) {
    let ([_, rows, columns], (along, lines)) = (job.shape(), job.stretch_counts());
    let area = rows * columns;
    host::for_parts(lines, LINES.max(PART / WORD / along), |part| {
        for line in part {
            let first = line / area * along * area + line % area;
            // SAFETY: the caller vouches for the stretches, and those of a line are this thread's.
            let at = |at| unsafe {
                &mut *host::pointer_to::<Stretch>(job.stretches).add(first + at * area)
            };
            let (mut before, mut after) = (0, u32::MAX);
            for index in 0..along {
                let Stretch { zeros, before: own, .. } = at(index);
                *own = before;
                before =
                    zeros.checked_ilog2().map_or(before, |bit| (index * WORD) as u32 + bit + 1);
            }
            for index in (0..along).rev() {
                let Stretch { zeros, after: own, .. } = at(index);
                *own = after;
                after = if *zeros == 0 {
                    after
                } else {
                    (index * WORD) as u32 + zeros.trailing_zeros()
                };
            }
        }
    });
}

impl Stretch {
    /// The nearest zero to an element of this stretch, or the earlier of two.
    #[inline(always)]
    fn nearest(self, at: u32) -> Option<u32> {
        let (lower, higher) = (self.zeros << (31 - at % 32), self.zeros >> (at % 32));
        let before = if lower == 0 { self.before } else { at + 1 - lower.leading_zeros() };
        let after = if higher == 0 { self.after } else { at + higher.trailing_zeros() };
        let zero = if before > 0 && at + 1 - before <= after - at { before - 1 } else { after };
        (zero != u32::MAX).then_some(zero)
    }
}

/// Finds the winners along this axis. Those of the last go on to the outputs. `extended` gives a cost
/// with a further way, at right angles.
///
/// # Safety
/// As for [`run`], and the earlier axes are done.
unsafe fn settle(
    job: &Job,
    stretches: &[Stretch],
    axis: usize,
    extended: impl Fn(f64, f64) -> f64 + Sync + Copy,
) {
    let (shape @ [planes, rows, columns], along) = (job.shape(), job.stretch_counts().0);
    let (length, across, spacings) = (shape[axis], shape[3 - axis], job.spacings);
    let lines = job.mask.stack.volume_count() * planes * across;
    let settle_line = {
        #[inline(always)]
        |line: usize, costs: &mut [f64], winners: &mut [u16]| {
            let (volume, plane, other) =
                (line / across / planes, line / across % planes, line % across);
            let stretches = &stretches[(volume * along + plane / WORD) * rows * columns..];
            let of_rows =
                host::pointer_to::<u16>(job.winners).wrapping_add(line / across * rows * columns);
            // The nearest zero that the earlier axes have found for an element of the line.
            let zero_of = {
                #[inline(always)]
                |at: usize| {
                    let (row, column) = match axis {
                        1 => (at, other),
                        _ if rows == 1 => (0, at),
                        // SAFETY: the caller vouches for the winners.
                        _ => (usize::from(unsafe { *of_rows.add(other * columns + at) }), at),
                    };
                    Some([
                        stretches[row * columns + column].nearest(plane as u32)?,
                        row as u32,
                        column as u32,
                    ])
                }
            };
            for (at, cost) in costs.iter_mut().enumerate() {
                *cost = zero_of(at).map_or(f64::INFINITY, |[z, y, _]| {
                    let down = y.abs_diff(if axis == 1 { at } else { other } as u32);
                    let deep = f64::from(z.abs_diff(plane as u32)) * spacings[0];
                    extended(extended(0.0, deep), f64::from(down) * spacings[1])
                });
            }
            let cost_from = |at: usize, to: usize| {
                extended(costs[to], f64::from((at as i32 - to as i32).abs()) * spacings[axis])
            };
            find_winners(winners, costs, cost_from);
            for (at, &winner) in winners.iter().enumerate() {
                // SAFETY: the caller vouches for the winners and the outputs, and each line comes once.
                unsafe {
                    if axis == 1 {
                        *of_rows.add(at * columns + other) = winner;
                        continue;
                    }
                    write_distance(job, volume, [plane, other, at], cost_from(at, winner.into()));
                    if job.indices.start != 0 {
                        write_index(job, volume, [plane, other, at], zero_of(winner.into()));
                    }
                }
            }
        }
    };
    host::for_parts(lines, PART.div_ceil(length), |part| {
        let (mut costs, mut winners) = (vec![0.0; length], vec![0; length]);
        host::vectorised(
            #[inline(always)]
            || {
                for line in part {
                    settle_line(line, &mut costs, &mut winners);
                }
            },
        );
    });
}

#[inline(always)]
fn find_winners(winners: &mut [u16], costs: &[f64], cost_from: impl Fn(usize, usize) -> f64) {
    let length = winners.len();
    for gap in (0..=length.ilog2()).rev().map(|round| 1 << round) {
        for at in (gap - 1..length).step_by(2 * gap) {
            let mut winner = at;
            if costs[at] != 0.0 {
                winner = at.checked_sub(gap).map_or(0, |left| winners[left].into());
                let last = winners.get(at + gap).map_or(length - 1, |&right| right.into());
                let mut least = cost_from(at, winner);
                for other in winner + 1..last + 1 {
                    let cost = cost_from(at, other);
                    (least, winner) = if cost < least { (cost, other) } else { (least, winner) };
                }
            }
            winners[at] = winner as u16;
        }
    }
}

/// # Safety
/// That distance is writable.
#[inline(always)]
unsafe fn write_distance(job: &Job, volume: usize, place: [usize; 3], cost: f64) {
    let distance =
        job.scale * if job.metric == Metric::Euclidean as u32 { cost.sqrt() } else { cost };
    // SAFETY: the caller vouches for it, and it has this size.
    unsafe {
        match job.distance_size {
            4 => *job.distances.at_in(volume, place) = distance as f32,
            _ => *job.distances.at_in(volume, place) = distance,
        }
    }
}

/// # Safety
/// The components of that index are writable.
#[inline(always)]
unsafe fn write_index(job: &Job, volume: usize, place: [usize; 3], zero: Option<[u32; 3]>) {
    let first = job.indices.at_in::<u32>(volume, place);
    for (offset, at) in job.components.into_iter().zip(zero.unwrap_or([u32::MAX; 3])) {
        if offset != ABSENT {
            // SAFETY: the caller vouches for it.
            unsafe { *first.offset(offset as isize) = at };
        }
    }
}
