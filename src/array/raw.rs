//! Raw handles, by which other CUDA code shares our arrays and we share theirs.

use std::ffi::c_void;
use std::marker::PhantomData;

use ndarray::{Dimension, IntoDimension};

use super::storage::{Mut, Ref, Storage};
use super::{DeviceArray, View, ViewMut};
use crate::device::Backend;
use crate::driver::{Event, Stream};
use crate::error::{Result, during, ensure, error};
use crate::layout::{Axes, Layout};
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

    /// [`view_raw`](Self::view_raw) with a step along each axis, in elements. A step may be negative
    /// or zero. `address` is that of the element at index zero.
    ///
    /// ```
    /// let device = warpline::Device::best();
    /// let theirs = device.upload_slice(&[1_u8, 2, 3, 4, 5])?;
    /// // SAFETY: these are every other element of `theirs`, which outlives the view unchanged.
    /// let ours = unsafe { device.view_raw_strided::<u8, _>(theirs.raw_address() + 4, 3, &[-2]) }?;
    /// assert_eq!(ours.to_vec()?, [5, 3, 1]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `view_raw`, or if there is not one stride for each axis, or they span more than can be
    /// addressed.
    ///
    /// # Safety
    /// As for `view_raw`, of every element that the strides reach. All lie in one allocation.
    pub unsafe fn view_raw_strided<'a, T: Element, Sh: IntoDimension>(
        &self,
        address: u64,
        shape: Sh,
        strides: &[isize],
    ) -> Result<View<'a, T, Sh::Dim>> {
        during("view_raw_strided", || {
            self.at_address(address, shape.into_dimension(), Ref(PhantomData))?
                .with_strides(strides)
        })
    }

    /// A writable [`view_raw_strided`](Self::view_raw_strided).
    ///
    /// # Errors
    /// Also unless each stride steps over all the smaller ones, so that no two indices share an
    /// element. Any slice or transpose of a packed array passes.
    ///
    /// # Safety
    /// As for `view_raw_strided`, and nothing else reads the elements meanwhile.
    pub unsafe fn view_raw_strided_mut<'a, T: Element, Sh: IntoDimension>(
        &self,
        address: u64,
        shape: Sh,
        strides: &[isize],
    ) -> Result<ViewMut<'a, T, Sh::Dim>> {
        during("view_raw_strided_mut", || {
            let packed = self.at_address(address, shape.into_dimension(), Mut(PhantomData))?;
            let view = packed.with_strides(strides)?;
            ensure!(
                !may_repeat_elements(&view.layout),
                InvalidArgument,
                "shape {:?} with strides {strides:?} may repeat an element, so cannot be written",
                view.shape()
            );
            Ok(view)
        })
    }

    /// Holds back this queue's later work until the work now in another library's `CUstream` is done.
    /// It does not block the caller.
    ///
    /// # Errors
    /// On the CPU, or if the stream is being captured in a CUDA graph.
    ///
    /// # Safety
    /// `stream` is a live stream of the [`raw_context`](Self::raw_context), or a default stream's handle.
    pub unsafe fn wait_for_raw_stream(&self, stream: *mut c_void) -> Result<()> {
        during("wait_for_raw_stream", || {
            let ours = self.cuda_stream()?;
            // SAFETY: the caller vouches for theirs.
            unsafe { Event::order(ours, stream, ours.raw()) }
        })
    }

    /// The reverse of [`wait_for_raw_stream`](Self::wait_for_raw_stream): holds back that stream's
    /// later work until the work now in this queue is done.
    ///
    /// # Errors
    /// As for `wait_for_raw_stream`.
    ///
    /// # Safety
    /// As for `wait_for_raw_stream`.
    pub unsafe fn hold_raw_stream(&self, stream: *mut c_void) -> Result<()> {
        during("hold_raw_stream", || {
            let ours = self.cuda_stream()?;
            // SAFETY: the caller vouches for theirs.
            unsafe { Event::order(ours, ours.raw(), stream) }
        })
    }

    fn cuda_stream(&self) -> Result<&Stream> {
        match self.backend() {
            Backend::Cpu(_) => Err(error!(Unsupported, "the CPU has no streams; use Device::cuda")),
            Backend::Cuda(stream) => Ok(stream),
        }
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

    /// This packed array with other strides. Those of axes that are never stepped along are ignored.
    fn with_strides(mut self, strides: &[isize]) -> Result<Self> {
        let shape = &self.layout.shape;
        ensure!(
            strides.len() == shape.len(),
            ShapeMismatch,
            "shape {shape:?} needs a stride for each axis, not {strides:?}"
        );
        if self.is_empty() {
            return Ok(self);
        }
        let mut span = 1_usize;
        for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
            span =
                span.saturating_add(strides[axis].unsigned_abs().saturating_mul(shape[axis] - 1));
            self.layout.strides[axis] = strides[axis];
        }
        ensure!(
            isize::try_from(span.saturating_mul(size_of::<T>())).is_ok(),
            InvalidArgument,
            "shape {shape:?} with strides {strides:?} spans more than can be addressed"
        );
        Ok(self)
    }
}

impl<T, D> DeviceArray<T, D> {
    /// Has its memory go back to the driver when it is dropped, and not to the pool. The driver's
    /// free waits for every library's work, so use this before you lend the array to code whose
    /// streams you do not know.
    pub fn free_on_drop(&self) {
        self.storage.lease.bypass_cache();
    }
}

fn may_repeat_elements(layout: &Layout) -> bool {
    let steps = layout.strides.iter().map(|stride| stride.unsigned_abs());
    let mut axes = Axes::from_iter(steps.zip(&layout.shape).filter(|(_, length)| **length > 1));
    axes.sort_unstable();
    let span =
        |span, (step, length): (usize, &usize)| (step > span).then(|| span + step * (length - 1));
    axes.into_iter().try_fold(0, span).is_none()
}
