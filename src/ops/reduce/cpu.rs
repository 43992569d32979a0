//! Both kinds of pass add rows of terms to a row of totals, which vectorises.

use std::ops::Range;

use super::pass::{Pass, Steps};
use super::reducers::{Terms, Total};
use crate::layout::Run;
use crate::number::sealed::Number as _;
use crate::{Number, host};

/// Totals that are kept side by side: of the lanes of one line, or of neighbouring lines.
const LANES: usize = 32;
const LINES: usize = 512;

/// Elements for one thread at a time.
const PART: usize = 1 << 16;

/// The length of a chunk, which bounds the terms of any one total.
pub(super) fn chunk(is_across: bool) -> usize {
    if is_across { 1024 } else { 1024 * LANES }
}

/// Calls `work` with a chunk's number and positions, and up to [`LINES`] evenly spaced lines.
fn for_chunks(pass: &Pass, work: &(dyn Fn(usize, Range<usize>, Run<3>) + Sync)) {
    let (length, chunk) = (pass.steps.length as usize, pass.steps.chunk as usize);
    let (lines, elements) = (pass.lines.len(), chunk.min(length).max(1));
    let together = if pass.is_across { LINES } else { (PART / elements).clamp(1, LINES) };
    let groups = lines.div_ceil(together);
    let tasks_in_part = PART.div_ceil(elements * together.min(lines));
    host::for_parts(groups * pass.steps.chunks as usize, tasks_in_part, |tasks| {
        for (index, first) in tasks.map(|task| (task / groups, task % groups * together)) {
            for run in pass.lines.runs(first..lines.min(first + together)) {
                work(index, index * chunk..length.min((index + 1) * chunk), run);
            }
        }
    });
}

#[inline(always)]
fn offset(address: u64, count: usize, byte_stride: i64) -> u64 {
    address.wrapping_add_signed((count as i64).wrapping_mul(byte_stride))
}

/// Where a position of a line is in the first two arrays.
#[inline(always)]
fn element(run: &Run<3>, line: usize, position: usize, steps: &Steps) -> [u64; 2] {
    [0, 1].map(|array| {
        let start = offset(run.starts[array], line, run.byte_strides[array] as i64);
        offset(start, position, steps.byte_strides[array])
    })
}

fn place_of_total(run: &Run<3>, line: usize, chunk: usize, steps: &Steps) -> u64 {
    offset(offset(run.starts[2], line, run.byte_strides[2] as i64), chunk, steps.chunk_byte_stride)
}

/// # Safety
/// The pass is of host arrays that have the types of `R`, and may write its totals.
pub(super) unsafe fn reduce<R: Terms>(pass: &Pass) {
    let steps = &pass.steps;
    for_chunks(pass, &|chunk, positions, run| {
        let mut totals = [R::Total::NEUTRAL; LINES];
        let totals = &mut totals[..run.length];
        let at = |line, position| element(&run, line, position, steps);
        // SAFETY: every address is of an element of the run's lines, or of one of their totals.
        unsafe {
            if pass.is_across || positions.len() < LANES {
                let apart = [0, 1].map(|array| run.byte_strides[array] as i64);
                let rows = (positions.len(), steps.byte_strides);
                add_rows::<R>(totals, at(0, positions.start), apart, rows, steps);
            } else {
                for (line, total) in totals.iter_mut().enumerate() {
                    let (mut lanes, apart) = ([R::Total::NEUTRAL; LANES], steps.byte_strides);
                    let (rows, rest) = (positions.len() / LANES, positions.len() % LANES);
                    let rows = (rows, apart.map(|stride| stride.wrapping_mul(LANES as i64)));
                    add_rows::<R>(&mut lanes, at(line, positions.start), apart, rows, steps);
                    let last = at(line, positions.end - rest);
                    add_rows::<R>(&mut lanes[..rest], last, apart, (1, [0; 2]), steps);
                    *total = lanes.into_iter().fold(*total, Total::merge);
                }
            }
            for (line, total) in totals.iter().enumerate() {
                total.finish(place_of_total(&run, line, chunk, steps), steps);
            }
        }
    });
}

/// # Safety
/// From `first`, each of `rows` has an input of `R` for each total, `apart` bytes from the next.
unsafe fn add_rows<R: Terms>(
    totals: &mut [R::Total],
    first: [u64; 2],
    apart: [i64; 2],
    (rows, row_strides): (usize, [i64; 2]),
    steps: &Steps,
) {
    let (size, steps) = (size_of::<R::Input>() as i64, *steps);
    host::vectorised(
        #[inline(always)]
        || {
            for row in 0..rows {
                let [a, b] = [0, 1].map(|array| offset(first[array], row, row_strides[array]));
                let (from_a, from_b) = (host::pointer_to::<R::Input>(a), host::pointer_to(b));
                // SAFETY: the caller vouches for each input, and only a pair's second is read.
                unsafe {
                    if apart[0] == size && (!R::IS_PAIR || apart[1] == size) {
                        for (index, total) in totals.iter_mut().enumerate() {
                            let other = if R::IS_PAIR { from_b } else { from_a };
                            let pair = [*from_a.add(index), *other.add(index)];
                            *total = total.merge(R::term(pair, offset(b, index, apart[1]), &steps));
                        }
                    } else {
                        for (index, total) in totals.iter_mut().enumerate() {
                            let (a, b) = (offset(a, index, apart[0]), offset(b, index, apart[1]));
                            let pair = [a, if R::IS_PAIR { b } else { a }];
                            let pair = pair.map(|address| *host::pointer_to(address));
                            *total = total.merge(R::term(pair, b, &steps));
                        }
                    }
                }
            }
        },
    );
}

/// # Safety
/// The pass is of host arrays of `T`s, of their sums, which it may write, and of running totals.
pub(super) unsafe fn scan<T: Number>(pass: &Pass) {
    let steps = &pass.steps;
    for_chunks(pass, &|chunk, positions, run| {
        let mut totals = [<T::Wide as Total>::NEUTRAL; LINES];
        // SAFETY: every address is of an element of the run's lines, or of one of their totals.
        let add = |total: &mut T::Wide, line, position| unsafe {
            let [from, to] = element(&run, line, position, steps);
            *total = total.plus((*host::pointer_to::<T>(from)).converted());
            *host::pointer_to::<T::Sum>(to) = total.converted();
        };
        let lines = totals[..run.length].iter_mut().enumerate();
        for (line, total) in lines.filter(|_| chunk > 0) {
            // SAFETY: as above.
            *total = unsafe { *host::pointer_to(place_of_total(&run, line, chunk - 1, steps)) };
        }
        if pass.is_across {
            for position in positions {
                (0..run.length).for_each(|line| add(&mut totals[line], line, position));
            }
        } else {
            for (line, mut total) in totals.into_iter().take(run.length).enumerate() {
                positions.clone().for_each(|position| add(&mut total, line, position));
            }
        }
    });
}
