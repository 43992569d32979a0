//! The forms that a sparse matrix is built from, and their validation.

use std::borrow::Cow;
use std::fmt::Display;

use ndarray::{ArrayRef2, Ix1, aview1, s};

use super::SparseMatrix;
use super::indices::{Indices, Listed, RowStarts, gathered};
use super::pack::Source;
use crate::error::{Error, Result, during, ensure, error};
use crate::{Device, DeviceArray, DeviceKind, Element, ErrorKind, Float};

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
    pub(crate) trait Index: Copy {
        /// The type of its size and sign that arrays have.
        type Integer: crate::Integer;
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
            Self::from_rows(device, (rows, columns), RowStarts::Every(width), &indices, &values)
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
            let starts = erased(row_starts);
            starts.expect_row_starts(shape.0, values.len())?;
            Self::from_rows(device, shape, RowStarts::Listed(starts), indices, values)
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
            let (starts, order) = erased(rows).sort_by_row(shape.0)?;
            let (columns, values) = (gathered(columns, &order)?, gathered(values, &order)?);
            Self::from_rows(device, shape, RowStarts::Listed(erased(&starts)), &columns, &values)
        })
    }

    fn from_rows<I: SparseIndex>(
        device: &Device,
        (count, columns): (usize, usize),
        starts: RowStarts<'_>,
        indices: &[I],
        values: &[T],
    ) -> Result<Self> {
        if let Some((index, at)) = erased(indices).first_outside(columns) {
            return Err(column_outside(starts.row_of(at), index, columns));
        }
        let built = on_card(device, values, |values| {
            // A valid index is its low word.
            let words = aview1::<u32>(bytemuck::cast_slice(indices));
            let indices = device.upload(&words.slice(s![..;size_of::<I>() / 4]))?;
            Self::of_rows((count, columns), starts, &indices, values)
        });
        built.unwrap_or_else(|| {
            let entries = Listed(erased(indices), bytemuck::cast_slice(values));
            Self::new(device, (count, columns), starts, Source::Host(&entries), values.len())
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

fn erased<I: SparseIndex>(indices: &[I]) -> Indices<'_> {
    Indices::new::<I::Integer>(bytemuck::cast_slice(indices))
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
