//! The host's indices, of any of their types.

use std::ops::Range;

use rayon::prelude::*;

use super::input::row_outside;
use super::pack::Entries;
use crate::dtype::{DType, with_type};
use crate::error::{Result, ensure, error};
use crate::{Element, Integer, host};

#[derive(Clone, Copy)]
pub(super) struct Indices<'a> {
    bytes: &'a [u8],
    element: DType,
}

/// Evaluates `$body` with the indices as a slice of their own type.
macro_rules! with_slice {
    ($indices:expr, |$slice:ident| $body:expr) => {
        with_type!($indices.element, |I: SparseIndex| {
            let $slice: &[I] = bytemuck::cast_slice($indices.bytes);
            $body
        })
    };
}

/// A negative index becomes one that is beyond every matrix.
#[inline(always)]
fn position(index: impl TryInto<usize>) -> usize {
    index.try_into().unwrap_or(usize::MAX)
}

impl<'a> Indices<'a> {
    /// From integers of 32 or 64 bits.
    pub fn new<I: Integer>(indices: &'a [I]) -> Self {
        Self { bytes: bytemuck::cast_slice(indices), element: I::DTYPE }
    }

    fn at(self, place: usize) -> i128 {
        with_slice!(self, |all| all[place].into())
    }

    /// The first index that is not below `length`, and its place.
    pub fn first_outside(self, length: usize) -> Option<(i128, usize)> {
        let place =
            with_slice!(self, |all| first_failing(all.len(), |at| position(all[at]) < length))?;
        Some((self.at(place), place))
    }

    pub fn expect_row_starts(self, rows: usize, entries: usize) -> Result<()> {
        let count = self.bytes.len() / self.element.size();
        ensure!(
            count == rows + 1,
            ShapeMismatch,
            "{rows} rows need {} row starts, not {count}",
            rows + 1
        );
        let misfit = with_slice!(self, |starts| first_failing(rows, |row| {
            (position(starts[row])..=entries).contains(&position(starts[row + 1]))
        }));
        if let Some(row) = misfit {
            let (start, end) = (self.at(row), self.at(row + 1));
            return Err(error!(
                InvalidArgument,
                "row {row} runs from entry {start} to {end}, which is not a range within 0..{entries}"
            ));
        }
        let (first, last) = (self.at(0), self.at(rows));
        ensure!(
            first == 0 && last == entries as i128,
            InvalidArgument,
            "the row starts run from {first} to {last}, but must run from 0 to {entries}"
        );
        Ok(())
    }

    /// A stable counting sort: where each of that many rows starts, and the entries in order of row.
    pub fn sort_by_row(self, count: usize) -> Result<(Vec<u32>, Vec<u32>)> {
        if let Some((row, entry)) = self.first_outside(count) {
            return Err(row_outside(entry, row, count));
        }
        let mut starts = host::zeroed_vec::<u32>(count + 1)?;
        let mut order = host::zeroed_vec::<u32>(self.bytes.len() / self.element.size())?;
        with_slice!(self, |rows| {
            rows.iter().for_each(|&row| starts[position(row)] += 1);
            (0..count).for_each(|row| starts[row + 1] += starts[row]);
            // Each row now has its end, and filling it from the back leaves it with its start.
            for (entry, &row) in rows.iter().enumerate().rev() {
                starts[position(row)] -= 1;
                order[starts[position(row)] as usize] = entry as u32;
            }
        });
        Ok((starts, order))
    }
}

/// Where each row's entries start, and where the last row's end.
#[derive(Clone, Copy)]
pub(super) enum RowStarts<'a> {
    Every(usize),
    /// These have been validated.
    Listed(Indices<'a>),
}

/// Gives the range of a row's entries.
pub(super) type EntriesOf<'a> = &'a (dyn Fn(usize) -> Range<usize> + Sync);

impl RowStarts<'_> {
    pub fn with_entries<R>(self, work: impl FnOnce(EntriesOf<'_>) -> R) -> R {
        match self {
            Self::Every(width) => work(&|row| row * width..(row + 1) * width),
            Self::Listed(starts) => with_slice!(starts, |starts| {
                work(&|row| position(starts[row])..position(starts[row + 1]))
            }),
        }
    }

    /// The row that holds this entry.
    pub fn row_of(self, entry: usize) -> usize {
        match self {
            Self::Every(width) => entry / width,
            Self::Listed(starts) => {
                with_slice!(starts, |starts| starts.partition_point(|&it| position(it) <= entry)
                    - 1)
            }
        }
    }
}

/// Validated columns, and the bytes of as many values.
pub(super) struct Listed<'a>(pub Indices<'a>, pub &'a [u8]);

impl Entries for Listed<'_> {
    fn read(&self, range: Range<usize>, columns: &mut [u32], values: &mut [u8]) {
        let size = values.len() / range.len();
        values.copy_from_slice(&self.1[range.start * size..range.end * size]);
        with_slice!(self.0, |all| {
            columns.iter_mut().zip(&all[range]).for_each(|(to, &from)| *to = position(from) as u32)
        });
    }
}

/// The least number below `count` that fails a test.
fn first_failing(count: usize, passes: impl Fn(usize) -> bool + Sync) -> Option<usize> {
    let of_part = |mut part: Range<usize>| {
        // A loop that never stops early vectorises.
        let all_pass = part.clone().fold(true, |all, at| all & passes(at));
        if all_pass { None } else { part.find(|&at| !passes(at)) }
    };
    // Rayon is then compiled once for every test.
    let of_part: &(dyn Fn(Range<usize>) -> Option<usize> + Sync) = &of_part;
    least_found(count, of_part)
}

fn least_found(
    count: usize,
    find: &(dyn Fn(Range<usize>) -> Option<usize> + Sync),
) -> Option<usize> {
    host::map_parts(count, 1 << 16, find, Option::or)
}

/// The elements at these places. They have one or two words each.
pub(super) fn gathered<T: Element>(from: &[T], order: &[u32]) -> Result<Vec<T>> {
    let mut to = host::zeroed_vec::<T>(order.len())?;
    gather_words(bytemuck::cast_slice(from), order, bytemuck::cast_slice_mut(&mut to));
    Ok(to)
}

fn gather_words(from: &[u32], order: &[u32], to: &mut [u32]) {
    fn gather<const N: usize>(from: &[u32], order: &[u32], to: &mut [u32]) {
        let (from, to) = (from.as_chunks::<N>().0, to.as_chunks_mut::<N>().0);
        let places = to.par_iter_mut().zip(order).with_min_len(1 << 16);
        host::parallel(|| places.for_each(|(to, &at)| *to = from[at as usize]));
    }
    if to.len() == order.len() {
        gather::<1>(from, order, to)
    } else {
        gather::<2>(from, order, to)
    }
}
