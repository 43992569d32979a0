//! The elements that a mask selects, and their indices.

mod cpu;
mod cuda;

use ndarray::{Dimension, Ix1};

use crate::device::Backend;
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::{Device, DeviceArray, Element, Number, Storage, StorageMut};

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The elements where `mask`, which has this shape, is not zero, in row-major order: NumPy's
    /// `a[mask]`. It waits for the queue, to learn their count.
    pub fn masked_select(
        &self,
        mask: &DeviceArray<u8, D, impl Storage>,
    ) -> Result<DeviceArray<T, Ix1>> {
        during("masked_select", || {
            mask.expect("the mask", self.device(), self.shape())?;
            let out = self.device().unwritten(mask.count_nonzero()?)?;
            // SAFETY: the mask has been checked and counted, and the output is new.
            unsafe { select(self.device(), mask.layout(), Some(self.layout()), out.layout()) }?;
            Ok(out)
        })
    }

    /// [`masked_select`](Self::masked_select), into an array or view whose length is the mask's
    /// [`count_nonzero`](Self::count_nonzero).
    pub fn masked_select_into(
        &self,
        mask: &DeviceArray<u8, D, impl Storage>,
        out: &mut DeviceArray<T, Ix1, impl StorageMut>,
    ) -> Result<()> {
        during("masked_select", || {
            mask.expect("the mask", self.device(), self.shape())?;
            out.expect("the output", self.device(), &[mask.count_nonzero()?])?;
            // SAFETY: all three have been checked, and the output is borrowed exclusively.
            unsafe { select(self.device(), mask.layout(), Some(self.layout()), out.layout()) }
        })
    }
}

impl<T: Number, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The row-major indices of the elements that are not zero: NumPy's `flatnonzero`. It waits for
    /// the queue, to learn their count.
    ///
    /// ```
    /// let values = warpline::Device::best().upload_slice(&[0.0, 2.5, -0.0, f32::NAN])?;
    /// assert_eq!(values.nonzero()?.to_vec()?, [1, 3]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn nonzero(&self) -> Result<DeviceArray<u64, Ix1>> {
        during("nonzero", || {
            let out = self.device().unwritten::<u64, _>(self.count_nonzero()?)?;
            // SAFETY: the output is new, and has that length.
            unsafe { self.write_nonzero(out.layout()) }.map(|()| out)
        })
    }

    /// [`nonzero`](Self::nonzero), into an array or view whose length is
    /// [`count_nonzero`](Self::count_nonzero).
    pub fn nonzero_into(&self, out: &mut DeviceArray<u64, Ix1, impl StorageMut>) -> Result<()> {
        during("nonzero", || {
            out.expect("the output", self.device(), &[self.count_nonzero()?])?;
            // SAFETY: the output has been checked, and is borrowed exclusively.
            unsafe { self.write_nonzero(out.layout()) }
        })
    }

    /// # Safety
    /// As for [`select`], with this array's elements as the mask.
    unsafe fn write_nonzero(&self, out: &Layout) -> Result<()> {
        let mask = (size_of::<T>() > 1).then(|| self.not_equal(T::zeroed())).transpose()?;
        let mask = mask.as_ref().map_or(self.layout(), DeviceArray::layout);
        // SAFETY: the mask is of bytes, and the caller vouches for the output.
        unsafe { select(self.device(), mask, None, out) }
    }
}

/// Writes the selected values, or without any their indices as `u64`s.
///
/// # Safety
/// All are on `device`. The values have the mask's shape. `out` has one axis, with an element for each
/// byte of the mask that is not zero, and may be written.
unsafe fn select(
    device: &Device,
    mask: &Layout,
    values: Option<&Layout>,
    out: &Layout,
) -> Result<()> {
    // SAFETY: the caller's promise is the back end's.
    unsafe {
        match device.backend() {
            _ if out.len() == 0 => {}
            Backend::Cpu(_) => cpu::select(mask, values, out),
            Backend::Cuda(stream) => cuda::select(stream, mask, values, out)?,
        }
    }
    Ok(())
}
