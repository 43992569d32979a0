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
            // SAFETY: the mask has been checked, and the output is new and has the count.
            unsafe {
                let selection = Selection::new(self.device(), mask.layout())?;
                let out = self.device().unwritten(selection.count())?;
                selection.write(Some(self.layout()), out.layout()).map(|()| out)
            }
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
            // SAFETY: each array is checked before its use, and the output is borrowed exclusively.
            unsafe {
                let selection = Selection::new(self.device(), mask.layout())?;
                out.expect("the output", self.device(), &[selection.count()])?;
                selection.write(Some(self.layout()), out.layout())
            }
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
        self.with_nonzero(|selection| {
            let out = self.device().unwritten::<u64, _>(selection.count())?;
            // SAFETY: the output is new, and has that length.
            unsafe { selection.write(None, out.layout()) }.map(|()| out)
        })
    }

    /// [`nonzero`](Self::nonzero), into an array or view whose length is
    /// [`count_nonzero`](Self::count_nonzero).
    pub fn nonzero_into(&self, out: &mut DeviceArray<u64, Ix1, impl StorageMut>) -> Result<()> {
        self.with_nonzero(|selection| {
            out.expect("the output", self.device(), &[selection.count()])?;
            // SAFETY: the output has been checked, and is borrowed exclusively.
            unsafe { selection.write(None, out.layout()) }
        })
    }

    fn with_nonzero<R>(&self, write: impl FnOnce(Selection<'_>) -> Result<R>) -> Result<R> {
        during("nonzero", || {
            let mask = (size_of::<T>() > 1).then(|| self.not_equal(T::zeroed())).transpose()?;
            let mask = mask.as_ref().map_or(self.layout(), DeviceArray::layout);
            // SAFETY: the mask is of bytes, and is borrowed or our own.
            write(unsafe { Selection::new(self.device(), mask) }?)
        })
    }
}

/// A mask that has been counted. The counts of its parts then place them in the output.
enum Selection<'a> {
    Cpu(cpu::Selection<'a>),
    Cuda(Box<cuda::Selection<'a>>),
}

impl<'a> Selection<'a> {
    /// It waits for the queue.
    ///
    /// # Safety
    /// The mask is of bytes on `device`, and does not change while this lives.
    unsafe fn new(device: &'a Device, mask: &'a Layout) -> Result<Self> {
        // SAFETY: the caller's promise is the back end's.
        unsafe {
            match device.backend() {
                Backend::Cpu(_) => Ok(Self::Cpu(cpu::Selection::new(mask))),
                Backend::Cuda(stream) => {
                    Ok(Self::Cuda(Box::new(cuda::Selection::new(device, stream, mask)?)))
                }
            }
        }
    }

    fn count(&self) -> usize {
        match self {
            Self::Cpu(selection) => selection.count,
            Self::Cuda(selection) => selection.count,
        }
    }

    /// Writes the selected values, or without any their indices as `u64`s.
    ///
    /// # Safety
    /// Both are on the mask's device, and the values have its shape. `out` has one axis, of the
    /// [`count`](Self::count), and may be written.
    unsafe fn write(&self, values: Option<&Layout>, out: &Layout) -> Result<()> {
        // SAFETY: the caller's promise is the back end's.
        unsafe {
            match self {
                _ if out.len() == 0 => {}
                Self::Cpu(selection) => selection.write(values, out),
                Self::Cuda(selection) => selection.write(values, out)?,
            }
        }
        Ok(())
    }
}
