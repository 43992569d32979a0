//! The greatest or the least few of each line.

mod cpu;
mod cuda;

use ndarray::{Axis, Dimension};

use super::index::take_along;
use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, during, ensure};
use crate::layout::Layout;
use crate::{DeviceArray, Real, Storage};

/// Values, and their indices.
type Chosen<T, D> = (DeviceArray<T, D>, DeviceArray<u64, D>);

/// The indices of the first of each line along the last axis, in a stable sort that rises or falls.
struct Job {
    values: Layout,
    element: DType,
    /// Its last axis has as many as are wanted.
    indices: Layout,
    seeks_least: bool,
}

impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The `k` greatest of each line along `axis`, greatest first, and their indices. Of equal elements
    /// the earlier comes first, and NaN is the greatest. It does not wait.
    ///
    /// ```
    /// use warpline::{Device, ndarray::Axis};
    ///
    /// let (best, places) = Device::best().upload_slice(&[4, 9, 1, 9, 7])?.top_k(3, Axis(0))?;
    /// assert_eq!((best.to_vec()?, places.to_vec()?), (vec![9, 9, 7], vec![1, 3, 4]));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the axis is shorter than `k`.
    #[doc(alias = "topk", alias = "argpartition", alias = "partition")]
    pub fn top_k(&self, k: usize, axis: Axis) -> Result<Chosen<T, D>> {
        during("top_k", || self.first_sorted(k, axis, false))
    }

    /// As [`top_k`](Self::top_k), of the least, least first.
    pub fn bottom_k(&self, k: usize, axis: Axis) -> Result<Chosen<T, D>> {
        during("bottom_k", || self.first_sorted(k, axis, true))
    }

    fn first_sorted(&self, k: usize, axis: Axis, seeks_least: bool) -> Result<Chosen<T, D>> {
        let (device, axis, mut shape) =
            (self.device(), self.layout().expect_axis(axis)?, self.raw_dim());
        let length = std::mem::replace(&mut shape[axis], k);
        ensure!(k <= length, InvalidArgument, "k is {k}, but axis {axis} has length {length}");
        let (chosen, indices) = (device.unwritten(shape.clone())?, device.unwritten(shape)?);
        if !indices.is_empty() {
            let [values, places] =
                [self.layout(), indices.layout()].map(|it| it.with_axis_last(axis));
            let job = Job { values, element: T::DTYPE, indices: places, seeks_least };
            // SAFETY: the results are new, and the indices that are found lie within their lines.
            unsafe {
                match device.backend() {
                    Backend::Cpu(_) => cpu::run(&job)?,
                    Backend::Cuda(stream) => cuda::run(device, stream, &job)?,
                }
                take_along(device, axis, [chosen.layout(), self.layout(), indices.layout()])?;
            }
        }
        Ok((chosen, indices))
    }
}

impl Job {
    fn last_axis(&self) -> usize {
        self.values.shape.len() - 1
    }

    fn length(&self) -> usize {
        self.values.shape[self.last_axis()]
    }

    fn k(&self) -> usize {
        self.indices.shape[self.last_axis()]
    }
}
