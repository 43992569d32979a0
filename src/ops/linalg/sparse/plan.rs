//! Sorts a matrix's rows into passes by length, so that no thread is left with a long one.
//!
//! The longest rows are cut into pieces. Adding up the pieces' results is itself a sparse product,
//! with a matrix of ones, so it is one more level of the same passes. Nothing is summed with
//! atomics, and so the result is the same from run to run.

use std::ops::Range;

use ndarray::{Axis, Ix1, s};
use rayon::prelude::*;

use super::indices::RowStarts;
use super::pack::{Entries, Rows, Source};
use super::pass::{Job, Pass};
use super::{cpu, cuda};
use crate::device::Backend;
use crate::dtype::{DType, with_type};
use crate::layout::{Layout, Scratch};
use crate::{Device, DeviceArray, Result, host, stack};

/// The most entries that one thread sums alone.
const SHORT: usize = 16;

/// The most entries that one group of lanes sums.
const PIECE: usize = 256;

pub(super) struct Plan {
    pub element: DType,
    /// Writes every row of the output, and zeros for the long ones. Absent if all are long.
    short: Option<Pass>,
    levels: Vec<Level>,
}

/// The first level multiplies the dense side, and each later one the results of the pieces before.
struct Level {
    whole: Option<Pass>,
    pieces: Option<Pass>,
    /// The row of the output that each piece belongs to.
    owners: Option<DeviceArray<u32, Ix1>>,
}

/// A row of the output, and its entries. It is small, because mapping the memory for a list of them
/// takes longer than sorting it.
#[derive(Clone, Copy)]
struct LongRow {
    target: u32,
    first: u32,
    length: u32,
}

impl LongRow {
    fn new(target: u32, entries: Range<usize>) -> Self {
        Self { target, first: entries.start as u32, length: entries.len() as u32 }
    }

    fn entries(self) -> Range<usize> {
        self.first as usize..(self.first + self.length) as usize
    }
}

/// Entry `n` is a one in column `n`.
struct Ones(DType);

impl Entries for Ones {
    fn read(&self, range: Range<usize>, columns: &mut [u32], values: &mut [u8]) {
        columns.iter_mut().zip(range).for_each(|(column, entry)| *column = entry as u32);
        with_type!(self.0, |T: Float| bytemuck::cast_slice_mut::<_, T>(values).fill(1.0));
    }
}

impl Plan {
    pub fn new(
        device: &Device,
        (count, columns): (usize, usize),
        starts: RowStarts<'_>,
        entries: Source<'_>,
        element: DType,
    ) -> Result<Self> {
        starts.with_entries(|entries_of| {
            Self::of_rows(device, Rows { count, columns, entries_of, entries, element })
        })
    }

    /// For entries and row starts on a card. Only the long rows visit the host, so that rows which hold
    /// little or nothing cost no more than a few passes over their starts.
    pub fn on_card(
        starts: &DeviceArray<u32, Ix1>,
        columns: usize,
        entries: Source<'_>,
        element: DType,
    ) -> Result<Self> {
        let (device, firsts, lengths) =
            (starts.device(), starts.slice(s![..-1])?, starts.diff(Axis(0))?);
        let is_long = lengths.greater(SHORT as u32)?;
        let (targets, count) = (is_long.nonzero()?, lengths.len());
        let of_long =
            [targets.cast()?, firsts.take(Axis(0), &targets)?, lengths.take(Axis(0), &targets)?];
        let long = stack(Axis(1), &of_long)?.to_rows()?.into_iter();
        let long =
            Vec::from_iter(long.map(|[target, first, length]| LongRow { target, first, length }));
        // Each pass is given its own ranges of entries.
        let rows = Rows { count, columns, entries_of: &|_| 0..0, entries, element };
        let short =
            || Pass::of_short_rows_on_card(rows, firsts, is_long.if_else(0, &lengths)?.view());
        Self::with_long_rows(device, rows, (long.len() < count).then(short).transpose()?, long)
    }

    fn of_rows(device: &Device, rows: Rows<'_>) -> Result<Self> {
        let numbers = (0..rows.count).into_par_iter().with_min_len(1 << 15);
        let numbered = numbers.map(|row| LongRow::new(row as u32, (rows.entries_of)(row)));
        let long: Vec<LongRow> =
            host::parallel(|| numbered.filter(|row| row.length as usize > SHORT).collect());
        let if_short = |row| Some((rows.entries_of)(row)).filter(|entries| entries.len() <= SHORT);
        let short = Rows { entries_of: &|row| if_short(row).unwrap_or_default(), ..rows };
        let short = if long.is_empty() { rows } else { short };
        let short =
            (long.len() < rows.count).then(|| Pass::of_short_rows(device, short)).transpose()?;
        Self::with_long_rows(device, rows, short, long)
    }

    fn with_long_rows(
        device: &Device,
        rows: Rows<'_>,
        short: Option<Pass>,
        mut long: Vec<LongRow>,
    ) -> Result<Self> {
        let ones = Ones(rows.element);
        let (mut levels, mut source) = (Vec::new(), rows);
        while !long.is_empty() {
            let level;
            (level, long) = Level::new(device, source, long)?;
            let columns = level.pieces.as_ref().map_or(0, Pass::rows);
            source = Rows { columns, entries: Source::Host(&ones), ..source };
            levels.push(level);
        }
        Ok(Self { element: rows.element, short, levels })
    }

    /// The passes that hold the matrix's own entries, each with its rows as targets, and their pairs.
    pub fn own_passes(&self) -> Vec<(Job, usize)> {
        let own = |pass: &Pass| (pass.job(), pass.pairs());
        let mut passes = Vec::from_iter(self.short.iter().map(own));
        if let Some(Level { whole, pieces, owners }) = self.levels.first() {
            passes.extend(whole.iter().map(own));
            for ((job, pairs), owners) in pieces.iter().map(own).zip(owners) {
                passes.push((Job { targets: owners.raw_address(), ..job }, pairs));
            }
        }
        passes
    }

    /// # Safety
    /// Both are stacks of as many matrices, of the plan's type and on its `device`. Those of `dense`
    /// have the matrix's columns as rows, and adjacent columns. Those of `out` have its rows and as many
    /// columns, and may be written.
    pub unsafe fn multiply(&self, device: &Device, dense: &Layout, out: &Layout) -> Result<()> {
        let run = |pass: &Pass, dense, out| {
            let job = pass.job().between(dense, out);
            // SAFETY: each pass gets the planes that it was built for, and its indices are valid.
            unsafe {
                with_type!(self.element, |T: Float| match device.backend() {
                    Backend::Cpu(_) => cpu::run::<T>(&job, pass.pairs()),
                    Backend::Cuda(stream) => cuda::run::<T>(stream, &job, pass.pairs())?,
                })
            }
            Ok(())
        };
        let (mut dense, frames, width) = (dense, out.shape[0], out.shape[2]);
        // All scratch is taken first, so that running out leaves the output untouched.
        let all_pieces = self.levels.iter().filter_map(|level| level.pieces.as_ref());
        let scratch: Vec<Scratch> = all_pieces
            .map(|pieces| {
                Scratch::new(device, self.element.size(), &[frames, pieces.rows(), width])
            })
            .collect::<Result<_>>()?;

        self.short.iter().try_for_each(|short| run(short, dense, out))?;
        for (depth, level) in self.levels.iter().enumerate() {
            level.whole.iter().try_for_each(|whole| run(whole, dense, out))?;
            if let Some(pieces) = &level.pieces {
                let results = &scratch[depth].layout;
                run(pieces, dense, results)?;
                dense = results;
            }
        }
        Ok(())
    }
}

impl Level {
    /// Also returns the rows that it cut up, each with the numbers of its pieces as entries.
    fn new(
        device: &Device,
        source: Rows<'_>,
        mut rows: Vec<LongRow>,
    ) -> Result<(Self, Vec<LongRow>)> {
        // Groups in one warp finish together when their rows are alike. The longest come first.
        let rank = |row: &LongRow| u64::from(!row.length) << 32 | u64::from(row.target);
        host::parallel(|| rows.par_sort_unstable_by_key(rank));
        let (cut, whole) = rows.split_at(rows.partition_point(|row| row.length as usize > PIECE));

        let (mut pieces, mut next) = (Vec::new(), Vec::new());
        for row in cut {
            let (first, entries) = (pieces.len(), row.entries());
            let piece = |at| LongRow::new(row.target, at..entries.end.min(at + PIECE));
            pieces.extend(entries.clone().step_by(PIECE).map(piece));
            next.push(LongRow::new(row.target, first..pieces.len()));
        }
        let targets = |rows: &[LongRow]| Vec::from_iter(rows.iter().map(|row| row.target));
        let pass = |own: &[LongRow], targets| {
            let rows = Rows { count: own.len(), entries_of: &|row| own[row].entries(), ..source };
            (rows.count > 0).then(|| Pass::of_long_rows(device, rows, targets)).transpose()
        };
        let owners = (!cut.is_empty()).then(|| device.upload_slice(&targets(&pieces)));
        let level = Self {
            whole: pass(whole, Some(&targets(whole)))?,
            pieces: pass(&pieces, None)?,
            owners: owners.transpose()?,
        };
        Ok((level, next))
    }
}

crate::driver::mirrored! {
    "ops/linalg/sparse_banks.cu" { SHORT }
}
