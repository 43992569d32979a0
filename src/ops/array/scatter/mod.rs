//! Sums and extremes by index.

mod atomic;
mod cpu;
mod cuda;

use ndarray::{Axis, Dimension, Ix1};

use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::{DeviceArray, Integer, Number, Real, Storage, StorageMut};

/// A target and its values, which are real, and differ in shape only along their first axis. The other
/// axes are called the columns.
struct Job {
    target: Layout,
    values: Layout,
    element: DType,
    merge: Merge,
}

/// `How` in cuda/ops/array/scatter.cuh.
#[derive(Clone, Copy, PartialEq)]
enum Merge {
    Add,
    Least,
    Greatest,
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
        during("scatter_add", || self.scatter(axis, indices, values, Merge::Add))
    }

    /// As [`scatter_add`](Self::scatter_add), but each element becomes the least of itself and its
    /// values: NumPy's `minimum.at`. A NaN wins.
    pub fn scatter_min(
        &mut self,
        axis: Axis,
        indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
        values: &DeviceArray<T, impl Dimension, impl Storage>,
    ) -> Result<()>
    where
        T: Real,
    {
        during("scatter_min", || self.scatter(axis, indices, values, Merge::Least))
    }

    /// As [`scatter_min`](Self::scatter_min), with the greatest.
    pub fn scatter_max(
        &mut self,
        axis: Axis,
        indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
        values: &DeviceArray<T, impl Dimension, impl Storage>,
    ) -> Result<()>
    where
        T: Real,
    {
        during("scatter_max", || self.scatter(axis, indices, values, Merge::Greatest))
    }

    fn scatter(
        &mut self,
        axis: Axis,
        indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
        values: &DeviceArray<T, impl Dimension, impl Storage>,
        merge: Merge,
    ) -> Result<()> {
        let (device, axis) = (self.device(), self.layout().expect_axis(axis)?);
        device.expect_same("the array of indices", indices.device())?;
        device.expect_same("the array of values", values.device())?;
        let mut shape = self.raw_dim();
        shape[axis] = indices.len();
        let [target, values] = [self.layout(), values.broadcast(shape)?.layout()].map(|it| {
            let parts = it.in_parts(size_of::<T>() / size_of::<T::Part>());
            parts.without_axis(axis).with_axis(0, parts.shape[axis], parts.strides[axis])
        });
        let job = Job { target, values, element: DType::of::<T::Part>(), merge };
        let is_empty = indices.is_empty() || self.is_empty();
        // SAFETY: the arrays have been checked, and the target is borrowed exclusively. No index
        // is followed before all are known to be within the axis.
        unsafe {
            if let Backend::Cuda(stream) = device.backend()
                && !is_empty
                && cuda::suits_bins(&job)
                && cuda::by_bins(stream, &job, indices.view())?
            {
                return Ok(());
            }
            self.check(axis, indices)?;
            match device.backend() {
                _ if is_empty => {}
                Backend::Cpu(_) => cpu::run(&job, indices.layout())?,
                Backend::Cuda(stream) if atomic::suits(&job) => {
                    atomic::run(stream, &job, indices.layout())?
                }
                Backend::Cuda(stream) => cuda::by_runs(stream, &job, indices.view())?,
            }
        }
        Ok(())
    }
}
