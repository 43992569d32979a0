//! New arrays.

use std::marker::PhantomData;

use ndarray::{ArrayRef, Dimension, IntoDimension, Ix1};

use super::DeviceArray;
use super::storage::Owned;
use crate::error::{Result, during};
use crate::layout::{self, Layout};
use crate::{Device, Element};

impl Device {
    /// A row-major copy of any ndarray or ndarray view, whatever its layout.
    ///
    /// ```
    /// use warpline::{Device, ndarray::array};
    ///
    /// let host = array![[1.0, 2.0], [3.0, 4.0]];
    /// assert_eq!(Device::best().upload(&host.t())?.to_vec()?, [1.0, 3.0, 2.0, 4.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn upload<T: Element, D: Dimension>(
        &self,
        host: &ArrayRef<T, D>,
    ) -> Result<DeviceArray<T, D>> {
        during("upload", || {
            let array = self.unwritten(host.raw_dim())?;
            // SAFETY: the new array has the shape of `host`, which is borrowed.
            unsafe { layout::upload(self, &array.layout, &Layout::of_host(host)) }?;
            Ok(array)
        })
    }

    /// A copy of a slice, as an array of one axis.
    pub fn upload_slice<T: Element>(&self, host: &[T]) -> Result<DeviceArray<T, Ix1>> {
        // ndarray panics on a huge slice of zero-sized elements, which this refuses.
        during("upload", || Layout::new::<T>(&[host.len()]))?;
        self.upload(&ndarray::aview1(host))
    }

    /// An array whose bytes are all zero.
    ///
    /// ```
    /// let image = warpline::Device::best().zeros::<u8, _>((480, 640))?;
    /// assert_eq!(image.dim(), (480, 640));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If it does not fit in memory; the message gives its size.
    pub fn zeros<T: Element, Sh: IntoDimension>(
        &self,
        shape: Sh,
    ) -> Result<DeviceArray<T, Sh::Dim>> {
        during("zeros", || self.filled(shape.into_dimension(), &T::zeroed()))
    }

    /// An array with `value` in every element.
    pub fn full<T: Element, Sh: IntoDimension>(
        &self,
        shape: Sh,
        value: T,
    ) -> Result<DeviceArray<T, Sh::Dim>> {
        during("full", || self.filled(shape.into_dimension(), &value))
    }

    fn filled<T: Element, D: Dimension>(&self, dim: D, value: &T) -> Result<DeviceArray<T, D>> {
        let array = self.unwritten(dim)?;
        // SAFETY: the array is new, and the value is one of its elements.
        unsafe { layout::fill(self, &array.layout, bytemuck::bytes_of(value)) }?;
        Ok(array)
    }

    /// An array that holds whatever its memory last did. Write all of it before a user sees it.
    pub(crate) fn unwritten<T: Element, Sh: IntoDimension>(
        &self,
        shape: Sh,
    ) -> Result<DeviceArray<T, Sh::Dim>> {
        let layout = Layout::new::<T>(shape.into_dimension().slice())?;
        let lease = self.lease(layout.bytes())?;
        Ok(DeviceArray {
            layout: Layout { start: lease.address(), ..layout },
            device: self.clone(),
            storage: Owned { lease },
            marker: PhantomData,
        })
    }
}
