//! Copies into and out of arrays.

use ndarray::{Array, ArrayRef, Dimension};

use super::DeviceArray;
use super::storage::{Storage, StorageMut};
use crate::error::{Result, during, error};
use crate::layout::{self, Layout};
use crate::{Device, Element, host};

/// A host array that fails with an error where ndarray's own constructors would abort.
pub(crate) fn host_zeros<T: Element, D: Dimension>(dim: D) -> Result<Array<T, D>> {
    let values = host::mapped_zeroed_vec(Layout::new::<T>(dim.slice())?.len())?;
    Array::from_shape_vec(dim, values).map_err(|cause| error!(ShapeMismatch, "{cause}"))
}

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// A row-major copy on the host. It waits for the queue.
    pub fn to_host(&self) -> Result<Array<T, D>> {
        during("download", || {
            let mut values = host::mapped_room::<T>(self.len())?;
            let to = self.layout.packed_at(host::address_of(values.as_mut_ptr()));
            // SAFETY: the vector has room for the elements, and the download writes them all.
            unsafe {
                layout::download(&self.device, &to, &self.layout)?;
                values.set_len(self.len());
            }
            Array::from_shape_vec(self.raw_dim(), values)
                .map_err(|cause| error!(ShapeMismatch, "{cause}"))
        })
    }

    /// The elements in row-major order, on the host. It waits for the queue.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        Ok(self.to_host()?.into_raw_vec_and_offset().0)
    }

    /// Downloads into an ndarray of the same shape and any layout. It waits for the queue.
    ///
    /// ```
    /// use warpline::{Device, ndarray::aview_mut2};
    ///
    /// let mut points = [[0.0_f32; 3]; 2];
    /// Device::best().full((2, 3), 1.5)?.copy_to_host(&mut aview_mut2(&mut points))?;
    /// assert_eq!(points, [[1.5; 3]; 2]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn copy_to_host(&self, host: &mut ArrayRef<T, D>) -> Result<()> {
        during("download", || {
            let to = Layout::of_host_mut(host);
            to.expect_shape("the host array", self.shape())?;
            // SAFETY: the shapes agree, and `host` is borrowed exclusively.
            unsafe { layout::download(&self.device, &to, &self.layout) }
        })
    }

    /// Uploads from an ndarray of the same shape and any layout.
    pub fn copy_from_host(&mut self, host: &ArrayRef<T, D>) -> Result<()>
    where
        S: StorageMut,
    {
        during("upload", || {
            let from = Layout::of_host(host);
            from.expect_shape("the host array", self.shape())?;
            // SAFETY: the shapes agree, and `self` is borrowed exclusively.
            unsafe { layout::upload(&self.device, &self.layout, &from) }
        })
    }

    /// Copies from an array on the same device, which broadcasts: NumPy's `a[...] = source`.
    #[doc(alias = "copyto")]
    pub fn copy_from(&mut self, source: &DeviceArray<T, impl Dimension, impl Storage>) -> Result<()>
    where
        S: StorageMut,
    {
        during("copy", || {
            self.device.expect_same("the source", &source.device)?;
            let source = source.layout.broadcast(self.shape())?;
            // SAFETY: they agree in shape and device, and an exclusive borrow overlaps no other.
            unsafe { layout::copy(&self.device, &self.layout, &source) }
        })
    }

    /// [`copy_from`](Self::copy_from), under ndarray's name.
    pub fn assign(&mut self, source: &DeviceArray<T, impl Dimension, impl Storage>) -> Result<()>
    where
        S: StorageMut,
    {
        self.copy_from(source)
    }

    /// Sets every element.
    pub fn fill(&mut self, value: T) -> Result<()>
    where
        S: StorageMut,
    {
        // SAFETY: `self` is borrowed exclusively, and the value is one of its elements.
        during("fill", || unsafe {
            layout::fill(&self.device, &self.layout, bytemuck::bytes_of(&value))
        })
    }

    /// A row-major copy on the same device.
    #[doc(alias = "to_owned")]
    pub fn try_clone(&self) -> Result<DeviceArray<T, D>> {
        self.to_device(&self.device)
    }

    /// A row-major copy on any device. It follows the work already in both queues, and comes
    /// before their later work. Between two cards it goes through the host.
    pub fn to_device(&self, device: &Device) -> Result<DeviceArray<T, D>> {
        during("copy", || {
            let copy = device.unwritten(self.raw_dim())?;
            // SAFETY: the copy is new and has this shape, and each layout is of its device.
            unsafe { layout::copy_across((device, &copy.layout), (&self.device, &self.layout)) }?;
            Ok(copy)
        })
    }
}
