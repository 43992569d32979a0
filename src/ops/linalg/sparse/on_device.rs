//! Matrices from arrays that are on a device, and those arrays from a matrix.
//!
//! The entries stay there. The host plans the passes from the rows' starts, or for triplets from only
//! the long rows.

use ndarray::{Axis, Ix1, Ix2, s};

use super::SparseMatrix;
use super::entries::{Triplets, starts_of};
use super::indices::{Indices, Listed, RowStarts};
use super::input::{column_outside, expect_one_each, expect_size, expect_triplets, row_outside};
use super::pack::Source;
use super::plan::Plan;
use crate::device::Backend;
use crate::error::{Result, during};
use crate::{DeviceArray, Float, Integer, Storage, View};

type Vector<T> = DeviceArray<T, Ix1>;

/// The rows' starts, the column indices and the values.
type Csr<T> = (Vector<u32>, Vector<u32>, Vector<T>);

/// # From and to arrays on a device
///
/// These take indices of any integer type, and wait for the queue.
///
/// ```
/// use warpline::{Device, SparseMatrix};
///
/// let device = Device::best();
/// let (rows, columns) = (device.upload_slice(&[1, 0, 1])?, device.upload_slice(&[2, 2, 0])?);
/// let values = device.upload_slice(&[5.0, 6.0, 7.0])?;
/// let matrix = SparseMatrix::from_device_triplets((2, 3), &rows, &columns, &values)?;
/// let (row_starts, indices, values) = matrix.transpose()?.to_csr()?;
/// assert_eq!((row_starts.to_vec()?, indices.to_vec()?), (vec![0, 1, 1, 3], vec![1, 0, 1]));
/// assert_eq!(values.to_vec()?, [7.0, 6.0, 5.0]);
/// # Ok::<(), warpline::Error>(())
/// ```
impl<T: Float> SparseMatrix<T> {
    /// [`from_triplets`](Self::from_triplets), on the device of these arrays.
    pub fn from_device_triplets<I: Integer>(
        shape: (usize, usize),
        rows: &DeviceArray<I, Ix1, impl Storage>,
        columns: &DeviceArray<I, Ix1, impl Storage>,
        values: &DeviceArray<T, Ix1, impl Storage>,
    ) -> Result<Self> {
        during("sparse matrix", || {
            values.device().expect_same("the array of rows", rows.device())?;
            values.device().expect_same("the array of columns", columns.device())?;
            expect_triplets(shape, [rows.len(), columns.len(), values.len()])?;
            Self::of_triplets(shape, rows.view(), columns.view(), values.view())
        })
    }

    /// [`from_csr`](Self::from_csr), on the device of these arrays.
    pub fn from_device_csr(
        shape: (usize, usize),
        row_starts: &DeviceArray<impl Integer, Ix1, impl Storage>,
        indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
        values: &DeviceArray<T, Ix1, impl Storage>,
    ) -> Result<Self> {
        during("sparse matrix", || {
            values.device().expect_same("the array of row starts", row_starts.device())?;
            values.device().expect_same("the array of indices", indices.device())?;
            expect_size(shape, values.len())?;
            expect_one_each("indices", indices.len(), values.len())?;
            let starts = row_starts.cast::<i64>()?.to_vec()?;
            Indices::new(&starts).expect_row_starts(shape.0, values.len())?;
            let starts = RowStarts::Listed(Indices::new(&starts));
            if let Some((index, at)) = indices.outside(shape.1)? {
                return Err(column_outside(starts.row_of(at), index, shape.1));
            }
            Self::of_rows(shape, starts, &indices.cast()?, &values.try_clone()?)
        })
    }

    /// [`from_fixed_width`](Self::from_fixed_width), on the device of these arrays.
    pub fn from_device_fixed_width(
        columns: usize,
        indices: &DeviceArray<impl Integer, Ix2, impl Storage>,
        values: &DeviceArray<T, Ix2, impl Storage>,
    ) -> Result<Self> {
        during("sparse matrix", || {
            indices.expect("the array of indices", values.device(), values.shape())?;
            let ((rows, width), count) = (values.dim(), values.len());
            expect_size((rows, columns), count)?;
            if let Some((index, at)) = indices.outside(columns)? {
                return Err(column_outside(at / width, index, columns));
            }
            let (indices, values) =
                (indices.cast()?.into_shape(count)?, values.try_clone()?.into_shape(count)?);
            Self::of_rows((rows, columns), RowStarts::Every(width), &indices, &values)
        })
    }

    /// A new matrix, with rows and columns exchanged.
    pub fn transpose(&self) -> Result<Self> {
        during("transpose", || {
            let Triplets { rows, columns, values } = Triplets::of(&self.device, &self.plan)?;
            let turned = Triplets { rows: columns, columns: rows, values };
            Self::of_sorted((self.dim.1, self.dim.0), &turned.sorted_by_row(self.entries)?)
        })
    }

    /// Its row starts, column indices and values, as [`from_device_csr`](Self::from_device_csr) takes
    /// them. The columns of each row rise. Repeats and stored zeros are all there.
    pub fn to_csr(&self) -> Result<Csr<T>> {
        during("to_csr", || {
            let all = Triplets::of(&self.device, &self.plan)?;
            let by_column = all.in_order_of(&all.columns, self.entries)?;
            drop(all);
            let Triplets { rows, columns, values } = by_column.sorted_by_row(self.entries)?;
            Ok((row_starts(&rows, self.dim.0)?, columns, values))
        })
    }

    /// The elements whose row is their column.
    pub fn diagonal(&self) -> Result<DeviceArray<T, Ix1>> {
        during("diagonal", || {
            let Triplets { rows, columns, values } = Triplets::of(&self.device, &self.plan)?;
            let (is_own, length) = (rows.equal(&columns)?, self.dim.0.min(self.dim.1));
            // In a tall matrix, some padding lies on the diagonal, just beyond its end.
            let mut sums = self.device.zeros::<T, _>(length + 1)?;
            sums.scatter_add(
                Axis(0),
                &rows.masked_select(&is_own)?,
                &values.masked_select(&is_own)?,
            )?;
            sums.slice_move(s![..length])
        })
    }

    /// The arrays are on one device and have one length, and the sizes are within the limits.
    pub(super) fn of_triplets<I: Integer>(
        shape: (usize, usize),
        rows: View<'_, I, Ix1>,
        columns: View<'_, I, Ix1>,
        values: View<'_, T, Ix1>,
    ) -> Result<Self> {
        if let Some((row, at)) = rows.outside(shape.0)? {
            return Err(row_outside(at, row, shape.0));
        }
        if let Some((index, at)) = columns.outside(shape.1)? {
            let row = rows.slice(s![at])?.to_vec()?[0];
            return Err(column_outside(row.into() as usize, index, shape.1));
        }
        let (rows, columns, values) = (rows.cast()?, columns.cast()?, values.try_clone()?);
        let count = values.len();
        Self::of_sorted(shape, &Triplets { rows, columns, values }.sorted_by_row(count)?)
    }

    /// The triplets are within the shape, and in order of row.
    fn of_sorted(shape: (usize, usize), triplets: &Triplets<T>) -> Result<Self> {
        let (starts, Triplets { columns, values, .. }) =
            (row_starts(&triplets.rows, shape.0)?, triplets);
        if let Backend::Cuda(_) = values.device().backend() {
            let plan = Plan::on_card(
                &starts,
                shape.1,
                Source::Card(columns.layout(), values.layout()),
                T::DTYPE,
            )?;
            return Ok(Self::of_plan(values.device(), shape, values.len(), plan));
        }
        // SAFETY: the array is new, contiguous and in host memory.
        let starts = unsafe { starts.layout().host_slice::<u32>() };
        Self::of_rows(shape, RowStarts::Listed(Indices::new(starts)), columns, values)
    }

    /// The rows and the indices have been checked, and the arrays are contiguous.
    pub(super) fn of_rows(
        shape: (usize, usize),
        starts: RowStarts<'_>,
        indices: &Vector<u32>,
        values: &Vector<T>,
    ) -> Result<Self> {
        let device = values.device();
        let on_host;
        let entries = match device.backend() {
            Backend::Cuda(_) => Source::Card(indices.layout(), values.layout()),
            Backend::Cpu(_) => {
                // SAFETY: both are contiguous in host memory, and are borrowed.
                let (indices, values) = unsafe {
                    (indices.layout().host_slice::<u32>(), values.layout().host_slice::<T>())
                };
                on_host = Listed(Indices::new(indices), bytemuck::cast_slice(values));
                Source::Host(&on_host)
            }
        };
        Self::new(device, shape, starts, entries, values.len())
    }
}

impl<T: Float> Triplets<T> {
    /// The first so many, in a stable order of these keys.
    fn in_order_of(&self, keys: &Vector<u32>, count: usize) -> Result<Self> {
        let order = keys.argsort(Axis(0))?.slice_move(s![..count])?;
        Ok(Self {
            rows: self.rows.take(Axis(0), &order)?,
            columns: self.columns.take(Axis(0), &order)?,
            values: self.values.take(Axis(0), &order)?,
        })
    }

    fn sorted_by_row(self, count: usize) -> Result<Self> {
        self.in_order_of(&self.rows, count)
    }
}

/// Where each of so many rows starts, and where the last ends, once the entries are in order of row.
fn row_starts(rows: &Vector<u32>, count: usize) -> Result<Vector<u32>> {
    starts_of(&rows.bincount(count)?)
}
