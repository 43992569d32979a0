//! The least and greatest element.

mod cpu;
mod cuda;

use ndarray::Dimension;

use crate::device::Backend;
use crate::error::{Result, during, error};
use crate::{DeviceArray, Real, Storage};

impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The least and the greatest element, from one pass on the device. It waits for the queue.
    ///
    /// A NaN anywhere makes both NaN, and -0.0 is less than 0.0. Every device gives the same
    /// result.
    ///
    /// ```
    /// let values = warpline::Device::best().upload_slice(&[3, -7, 12, 0])?;
    /// assert_eq!(values.min_max()?, (-7, 12));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the array is empty.
    pub fn min_max(&self) -> Result<(T, T)> {
        during("min_max", || self.range())
    }

    /// The least element; see [`min_max`](Self::min_max).
    pub fn min(&self) -> Result<T> {
        during("min", || Ok(self.range()?.0))
    }

    /// The greatest element; see [`min_max`](Self::min_max).
    pub fn max(&self) -> Result<T> {
        during("max", || Ok(self.range()?.1))
    }

    fn range(&self) -> Result<(T, T)> {
        let layout = self.layout().in_memory_order();
        // SAFETY: the layout covers this array's elements, which are borrowed.
        let found = unsafe {
            match self.device().backend() {
                Backend::Cpu(_) => cpu::extremes(&layout),
                Backend::Cuda(stream) => cuda::extremes(stream, &layout)?,
            }
        };
        let shape = self.shape();
        found.range().ok_or_else(|| error!(Empty, "shape {shape:?} has no elements to compare"))
    }
}
