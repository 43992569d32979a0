//! Sums by index.

mod cpu;
mod cuda;

use ndarray::{Axis, Dimension, Ix1};

use crate::compute::Type;
use crate::device::Backend;
use crate::error::{Result, during, error};
use crate::layout::Layout;
use crate::{DeviceArray, Integer, Number, Storage, StorageMut};

/// A target and its values, which are real, and differ in shape only along their first axis. The other
/// axes are called the columns.
struct Job {
    target: Layout,
    values: Layout,
    element: Type,
}

impl<T: Number, D: Dimension, S: StorageMut> DeviceArray<T, D, S> {
    /// Adds `values`, which broadcast, to where [`take`](Self::take) would read: NumPy's `add.at`.
    /// Repeated indices all count. It waits for the queue, to check the indices.
    ///
    /// The same arrays give the same bits in every run on one device.
    ///
    /// ```
    /// use warpline::{Device, ndarray::Axis};
    ///
    /// let device = Device::best();
    /// let (shops, sales) = (device.upload_slice(&[2, 0, 2])?, device.upload_slice(&[1.5, 4.0, 2.0])?);
    /// let mut totals = device.zeros(3)?;
    /// totals.scatter_add(Axis(0), &shops, &sales)?;
    /// assert_eq!(totals.to_vec()?, [4.0, 0.0, 3.5]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an index is negative or beyond the axis. Nothing is written then.
    pub fn scatter_add(
        &mut self,
        axis: Axis,
        indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
        values: &DeviceArray<T, impl Dimension, impl Storage>,
    ) -> Result<()> {
        during("scatter_add", || {
            let (device, axis) = (self.device(), self.layout().expect_axis(axis)?);
            device.expect_same("the array of indices", indices.device())?;
            device.expect_same("the array of values", values.device())?;
            let (length, mut shape) = (self.shape()[axis], self.raw_dim());
            shape[axis] = indices.len();
            let [target, values] = [self.layout(), values.broadcast(shape)?.layout()].map(|it| {
                let parts = it.in_parts(size_of::<T>() / size_of::<T::Part>());
                parts.without_axis(axis).with_axis(0, parts.shape[axis], parts.strides[axis])
            });
            let job = Job { target, values, element: Type::of::<T::Part>().without_sign() };
            let are_within = || {
                let (least, greatest) = indices.min_max()?;
                Ok(least.into() >= 0 && greatest.into() < length as i128)
            };
            // SAFETY: the arrays have been checked, and the target is borrowed exclusively. No index
            // is followed before all are known to be within the axis.
            let is_done = unsafe {
                match device.backend() {
                    _ if indices.is_empty() => true,
                    _ if self.is_empty() => are_within()?,
                    Backend::Cuda(stream) if cuda::suits_bins(&job) => {
                        cuda::by_bins(stream, &job, indices.view())?
                    }
                    _ if !are_within()? => false,
                    Backend::Cuda(stream) => {
                        cuda::by_runs(stream, &job, indices.view()).map(|()| true)?
                    }
                    Backend::Cpu(_) => {
                        cpu::add::<T::Part, _>(&job, indices.view());
                        true
                    }
                }
            };
            if is_done {
                return Ok(());
            }
            let (index, position) = indices.furthest_outside()?;
            Err(error!(
                InvalidArgument,
                "the index {index}, at position {position}, is outside axis {axis} of length {length}"
            ))
        })
    }
}
