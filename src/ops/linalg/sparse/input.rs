//! The forms that a sparse matrix is built from, and their validation.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use ndarray::{ArrayRef2, Ix1, aview1, s};
use rayon::prelude::*;

use super::SparseMatrix;
use super::pack::{Entries, Rows, Source};
use crate::error::{Error, Result, during, ensure, error};
use crate::{Device, DeviceArray, DeviceKind, Element, ErrorKind, Float, host};

/// Rows, columns and entries are each counted in 31 bits.
const MOST: usize = i32::MAX as usize;

/// A GPU sorts and lays out more entries than this itself.
const FEW_ENTRIES: usize = 1 << 17;

/// An index into a sparse matrix: `i32`, `i64`, `u32` or `usize`. Sealed.
#[diagnostic::on_unimplemented(
    message = "sparse indices are `i32`, `i64`, `u32` or `usize`, not `{Self}`"
)]
pub trait SparseIndex: Element + Display + sealed::Index {}

mod sealed {
    pub(crate) trait Index: Copy + TryInto<usize> {
        /// The type of its size and sign that arrays have.
        type Integer: crate::Integer;

        /// A negative index becomes one that is beyond every matrix.
        fn position(self) -> usize {
            self.try_into().unwrap_or(usize::MAX)
        }
    }
}

macro_rules! indices {
    ($($type:ty: $integer:ty),*) => {$(
        impl sealed::Index for $type {
            type Integer = $integer;
        }

        impl SparseIndex for $type {}
    )*};
}
indices!(i32: i32, i64: i64, u32: u32);
#[cfg(target_pointer_width = "64")]
indices!(usize: u64);
#[cfg(target_pointer_width = "32")]
indices!(usize: u32);

impl<T: Float> SparseMatrix<T> {
    /// A matrix with `columns` columns, from the K values of each row and their K column indices.
    ///
    /// # Errors
    /// If the two shapes differ, or an index is not in `0..columns`; the message names its row.
    pub fn from_fixed_width<I: SparseIndex>(
        device: &Device,
        columns: usize,
        indices: &ArrayRef2<I>,
        values: &ArrayRef2<T>,
    ) -> Result<Self> {
        during("sparse matrix", || {
            let (shape, other) = (indices.shape(), values.shape());
            ensure!(
                shape == other,
                ShapeMismatch,
                "the indices have shape {shape:?}, but the values {other:?}"
            );
            let (rows, width) = indices.dim();
            expect_size((rows, columns), values.len())?;
            let (indices, values) = (row_major(indices)?, row_major(values)?);
            Self::from_rows(device, (rows, columns), |row| row * width, &indices, &values)
        })
    }

    /// A matrix of `shape` in compressed sparse rows, as SciPy's `indptr`, `indices` and `data`:
    /// row `r` has the entries `row_starts[r]..row_starts[r + 1]`.
    ///
    /// ```
    /// use warpline::{Device, SparseMatrix};
    ///
    /// let error = SparseMatrix::from_csr(&Device::best(), (2, 3), &[0, 1, 2], &[2, 3], &[1.0, 1.0]);
    /// assert!(error.unwrap_err().to_string().contains("row 1 has column index 3"));
    /// ```
    ///
    /// # Errors
    /// If `row_starts` does not rise from 0 to the number of entries with one step for each row, or
    /// an index is not a column; the message names its row.
    pub fn from_csr<S: SparseIndex, I: SparseIndex>(
        device: &Device,
        shape: (usize, usize),
        row_starts: &[S],
        indices: &[I],
        values: &[T],
    ) -> Result<Self> {
        during("sparse matrix", || {
            expect_size(shape, values.len())?;
            expect_one_each("indices", indices.len(), values.len())?;
            expect_row_starts(row_starts, shape.0, values.len())?;
            Self::from_rows(device, shape, |row| row_starts[row].position(), indices, values)
        })
    }

    /// A matrix of `shape` from the row, column and value of each entry, in any order.
    ///
    /// # Errors
    /// If the three differ in length, or an index lies outside the shape.
    pub fn from_triplets<I: SparseIndex>(
        device: &Device,
        shape: (usize, usize),
        rows: &[I],
        columns: &[I],
        values: &[T],
    ) -> Result<Self> {
        during("sparse matrix", || {
            expect_triplets(shape, [rows.len(), columns.len(), values.len()])?;
            let upload = |it| device.upload_slice::<I::Integer>(bytemuck::cast_slice(it));
            let built = on_card(device, values, |values| {
                Self::of_triplets(
                    shape,
                    upload(rows)?.view(),
                    upload(columns)?.view(),
                    values.view(),
                )
            });
            if let Some(outcome) = built {
                return outcome;
            }
            let (starts, order) = sort_by_row(rows, shape.0)?;
            let (columns, values) = (gathered(columns, &order)?, gathered(values, &order)?);
            Self::from_rows(device, shape, |row| starts[row] as usize, &columns, &values)
        })
    }

    fn from_rows<I: SparseIndex>(
        device: &Device,
        (count, columns): (usize, usize),
        start_of: impl Fn(usize) -> usize + Sync,
        indices: &[I],
        values: &[T],
    ) -> Result<Self> {
        if let Some(at) = first_failing(indices.len(), |at| indices[at].position() < columns) {
            let (row, index) = (first_failing(count, |row| start_of(row + 1) <= at), indices[at]);
            return Err(column_outside(row.unwrap_or_default(), index, columns));
        }
        let built = on_card(device, values, |values| {
            // A valid index is its low word.
            let words = aview1::<u32>(bytemuck::cast_slice(indices));
            let indices = device.upload(&words.slice(s![..;size_of::<I>() / 4]))?;
            Self::of_rows((count, columns), &start_of, &indices, values)
        });
        built.unwrap_or_else(|| {
            let entries_of = &|row| start_of(row)..start_of(row + 1);
            let entries = Source::Host(&(indices, values));
            Self::new(device, Rows { count, columns, entries_of, entries }, values.len())
        })
    }
}

/// Builds a large matrix from its values on a card. It gives nothing where the host must do the work:
/// the card may have room for the matrix, though not for a second copy of its entries.
fn on_card<T: Float>(
    device: &Device,
    values: &[T],
    build: impl FnOnce(&DeviceArray<T, Ix1>) -> Result<SparseMatrix<T>>,
) -> Option<Result<SparseMatrix<T>>> {
    let pays = device.info().kind() == DeviceKind::Cuda && values.len() > FEW_ENTRIES;
    let built = pays.then(|| build(&device.upload_slice(values)?));
    built.filter(|it| !it.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory))
}

impl<I: SparseIndex, T: Float> Entries<T> for (&[I], &[T]) {
    fn read(&self, range: Range<usize>, columns: &mut [u32], values: &mut [T]) {
        let indices = &self.0[range.clone()];
        columns.iter_mut().zip(indices).for_each(|(to, from)| *to = from.position() as u32);
        values.copy_from_slice(&self.1[range]);
    }
}

/// The least number below `count` that fails a test.
fn first_failing(count: usize, passes: impl Fn(usize) -> bool + Sync) -> Option<usize> {
    let of_part = |mut part: Range<usize>| {
        // A loop that never stops early vectorises.
        let all_pass = part.clone().fold(true, |all, at| all & passes(at));
        if all_pass { None } else { part.find(|&at| !passes(at)) }
    };
    host::map_parts(count, 1 << 16, of_part, Option::or)
}

fn gathered<T: Element>(from: &[T], order: &[u32]) -> Result<Vec<T>> {
    let mut to = host::zeroed_vec(order.len())?;
    let places = to.par_iter_mut().zip(order).with_min_len(1 << 16);
    host::parallel(|| places.for_each(|(to, &at)| *to = from[at as usize]));
    Ok(to)
}

fn row_major<T: Element>(array: &ArrayRef2<T>) -> Result<Cow<'_, [T]>> {
    match array.as_slice() {
        Some(slice) => Ok(slice.into()),
        None => Ok(Device::cpu().upload(array)?.to_vec()?.into()),
    }
}

pub(super) fn row_outside(entry: usize, row: impl Display, count: usize) -> Error {
    error!(InvalidArgument, "entry {entry} has row index {row}, outside 0..{count}")
}

pub(super) fn column_outside(row: usize, index: impl Display, columns: usize) -> Error {
    error!(InvalidArgument, "row {row} has column index {index}, outside 0..{columns}")
}

pub(super) fn expect_triplets(
    shape: (usize, usize),
    [rows, columns, values]: [usize; 3],
) -> Result<()> {
    expect_size(shape, values)?;
    expect_one_each("row indices", rows, values)?;
    expect_one_each("column indices", columns, values)
}

pub(super) fn expect_size((rows, columns): (usize, usize), entries: usize) -> Result<()> {
    ensure!(
        rows.max(columns).max(entries) <= MOST,
        Unsupported,
        "shape [{rows}, {columns}] with {entries} entries is too large; the limit for each is {MOST}"
    );
    Ok(())
}

pub(super) fn expect_one_each(name: &str, count: usize, values: usize) -> Result<()> {
    ensure!(count == values, ShapeMismatch, "there are {count} {name} for {values} values");
    Ok(())
}

pub(super) fn expect_row_starts(
    starts: &[impl SparseIndex],
    rows: usize,
    entries: usize,
) -> Result<()> {
    let count = starts.len();
    ensure!(
        count == rows + 1,
        ShapeMismatch,
        "{rows} rows need {} row starts, not {count}",
        rows + 1
    );
    let is_range =
        |row: usize| (starts[row].position()..=entries).contains(&starts[row + 1].position());
    if let Some(row) = first_failing(rows, is_range) {
        let (start, end) = (starts[row], starts[row + 1]);
        return Err(error!(
            InvalidArgument,
            "row {row} runs from entry {start} to {end}, which is not a range within 0..{entries}"
        ));
    }
    let (first, last) = (starts[0], starts[rows]);
    ensure!(
        first.position() == 0 && last.position() == entries,
        InvalidArgument,
        "the row starts run from {first} to {last}, but must run from 0 to {entries}"
    );
    Ok(())
}

/// A stable counting sort: where each row starts, and the entries in order of row.
fn sort_by_row(rows: &[impl SparseIndex], count: usize) -> Result<(Vec<u32>, Vec<u32>)> {
    let mut starts = host::zeroed_vec::<u32>(count + 1)?;
    for (entry, row) in rows.iter().enumerate() {
        let outside = || row_outside(entry, row, count);
        *starts[..count].get_mut(row.position()).ok_or_else(outside)? += 1;
    }
    for row in 0..count {
        starts[row + 1] += starts[row];
    }
    // Each row now has its end, and filling it from the back leaves it with its start.
    let mut order = host::zeroed_vec::<u32>(rows.len())?;
    for (entry, row) in rows.iter().enumerate().rev() {
        starts[row.position()] -= 1;
        order[starts[row.position()] as usize] = entry as u32;
    }
    Ok((starts, order))
}
