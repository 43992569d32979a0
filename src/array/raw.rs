//! Raw handles, by which other CUDA code shares our arrays and we share theirs.

use std::ffi::c_void;
use std::marker::PhantomData;

use ndarray::{Dimension, IntoDimension};

use super::storage::{Mut, Ref, Storage};
use super::{DeviceArray, View, ViewMut};
use crate::device::Backend;
use crate::error::{Result, during, ensure};
use crate::layout::Layout;
use crate::{Device, Element};

impl Device {
    /// A GPU's `CUcontext`: its primary context, which cudarc and the CUDA runtime use too. It is
    /// valid for the life of the process. Calls on a GPU leave it current on their thread.
    pub fn raw_context(&self) -> Option<*mut c_void> {
        match self.backend() {
            Backend::Cpu(_) => None,
            Backend::Cuda(stream) => Some(stream.gpu.raw_context()),
        }
    }

    /// A GPU queue's `CUstream`, valid while this device or one of its arrays lives. Work that you
    /// put there is in order with ours. It does not wait for the default stream.
    pub fn raw_stream(&self) -> Option<*mut c_void> {
        match self.backend() {
            Backend::Cpu(_) => None,
            Backend::Cuda(stream) => Some(stream.raw()),
        }
    }

    /// A read-only, row-major view of memory that other code owns.
    ///
    /// ```
    /// let device = warpline::Device::best();
    /// let theirs = device.upload_slice(&[1, 2, 3, 4])?;
    /// // SAFETY: `theirs` has four `i32`s, and outlives the view unchanged.
    /// let ours = unsafe { device.view_raw::<i32, _>(theirs.raw_address(), (2, 2)) }?;
    /// assert_eq!(ours.t().to_vec()?, [1, 3, 2, 4]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the address is null, or not aligned for `T`.
    ///
    /// # Safety
    /// `address` starts that many initialised elements in this processor's memory. They stay there
    /// unchanged during `'a`, and until the work that was enqueued on the view has finished.
    pub unsafe fn view_raw<'a, T: Element, Sh: IntoDimension>(
        &self,
        address: u64,
        shape: Sh,
    ) -> Result<View<'a, T, Sh::Dim>> {
        during("view_raw", || self.at_address(address, shape.into_dimension(), Ref(PhantomData)))
    }

    /// A writable [`view_raw`](Self::view_raw).
    ///
    /// # Safety
    /// As for `view_raw`, and nothing else reads the elements meanwhile.
    pub unsafe fn view_raw_mut<'a, T: Element, Sh: IntoDimension>(
        &self,
        address: u64,
        shape: Sh,
    ) -> Result<ViewMut<'a, T, Sh::Dim>> {
        during("view_raw_mut", || {
            self.at_address(address, shape.into_dimension(), Mut(PhantomData))
        })
    }

    fn at_address<T, D: Dimension, S>(
        &self,
        start: u64,
        dim: D,
        storage: S,
    ) -> Result<DeviceArray<T, D, S>> {
        let (layout, alignment) =
            (Layout { start, ..Layout::new::<T>(dim.slice())? }, align_of::<T>());
        ensure!(
            layout.len() == 0 || (start != 0 && start.is_multiple_of(alignment as u64)),
            InvalidArgument,
            "the address {start:#x} is null, or not a multiple of {alignment}"
        );
        Ok(DeviceArray { layout, device: self.clone(), storage, marker: PhantomData })
    }
}

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The address of its first element: a `CUdeviceptr` on a GPU, and an exposed pointer on the
    /// CPU. The others follow by [`strides`](Self::strides).
    ///
    /// Use it on the [`raw_stream`](Device::raw_stream), or finish your work before the array is
    /// next used or dropped. Write through it only while you could borrow the array mutably.
    pub fn raw_address(&self) -> u64 {
        self.layout.start
    }
}
