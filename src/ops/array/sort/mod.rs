//! The stable sort, of values or of their indices.

mod cpu;
pub(super) mod cuda;
mod radix;

use ndarray::{Axis, Dimension};

use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, during};
use crate::layout::{self, Layout, Scratch};
use crate::{Device, DeviceArray, Real, Storage, StorageMut};

/// What a sort writes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writes {
    Values,
    /// As `u64`s, within each line.
    Indices,
}

/// # Sorting
///
/// The sort is stable, and the same on every device. As in NumPy, NaN of either sign comes last, and
/// -0 equals 0. None of these waits for the queue.
///
/// ```
/// use warpline::Device;
/// use warpline::ndarray::{Axis, array};
///
/// let scores = Device::best().upload(&array![[7, 2, 7, -1], [0, 9, 4, 4]])?;
/// assert_eq!(scores.sort(Axis(1))?.to_host()?, array![[-1, 2, 7, 7], [0, 4, 4, 9]]);
/// assert_eq!(scores.argsort(Axis(1))?.to_host()?, array![[3, 1, 0, 2], [0, 2, 3, 1]]);
/// # Ok::<(), warpline::Error>(())
/// ```
impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// A copy in which each line along `axis` rises: `np.sort(a)`. **This array stays as it is**;
    /// NumPy's `a.sort()` is [`sort_in_place`](Self::sort_in_place).
    pub fn sort(&self, axis: Axis) -> Result<DeviceArray<T, D>> {
        let mut out = during("sort", || self.device().unwritten(self.raw_dim()))?;
        self.sort_into(axis, &mut out).map(|()| out)
    }

    /// [`sort`](Self::sort), into an array or view of this shape.
    pub fn sort_into(
        &self,
        axis: Axis,
        out: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("sort", || {
            out.expect("the output", self.device(), self.shape())?;
            // SAFETY: the output has been checked, and is borrowed exclusively.
            unsafe {
                sort(self.device(), T::DTYPE, [self.layout(), out.layout()], axis, Writes::Values)
            }
        })
    }

    /// [`sort`](Self::sort), in place.
    pub fn sort_in_place(&mut self, axis: Axis) -> Result<()>
    where
        S: StorageMut,
    {
        // SAFETY: the array is borrowed exclusively.
        during("sort", || unsafe {
            sort(self.device(), T::DTYPE, [self.layout(); 2], axis, Writes::Values)
        })
    }

    /// The indices along `axis` that would sort each line.
    pub fn argsort(&self, axis: Axis) -> Result<DeviceArray<u64, D>> {
        let mut out = during("argsort", || self.device().unwritten(self.raw_dim()))?;
        self.argsort_into(axis, &mut out).map(|()| out)
    }

    /// [`argsort`](Self::argsort), into an array or view of this shape.
    pub fn argsort_into(
        &self,
        axis: Axis,
        out: &mut DeviceArray<u64, D, impl StorageMut>,
    ) -> Result<()> {
        during("argsort", || {
            out.expect("the output", self.device(), self.shape())?;
            let arrays = [self.layout(), out.layout()];
            // SAFETY: the output has been checked, and is borrowed exclusively.
            unsafe { sort(self.device(), T::DTYPE, arrays, axis, Writes::Indices) }
        })
    }
}

/// # Safety
/// The input of such elements and the output have one shape, and are on `device`. The output has the type that
/// is written and may be written. It is the input, for values, or does not overlap it.
pub(super) unsafe fn sort(
    device: &Device,
    element: DType,
    arrays: [&Layout; 2],
    axis: Axis,
    writes: Writes,
) -> Result<()> {
    let axis = arrays[0].expect_axis(axis)?;
    let (length, [input, out]) = (arrays[0].shape[axis], arrays.map(|it| it.with_axis_last(axis)));
    // SAFETY: the caller vouches for the arrays, and each scratch has their shape.
    unsafe {
        match device.backend() {
            _ if input.len() == 0 => return Ok(()),
            Backend::Cuda(stream) if length <= cuda::SHORT => {
                return cuda::merge_sort(stream, element, [&input, &out], writes.into());
            }
            _ => {}
        }
        let packed = Scratch::for_output(device, &out, out.is_contiguous())?;
        // Values can be packed where they will be sorted.
        let keys = if writes == Writes::Values && !input.is_contiguous() {
            layout::copy(device, &packed.layout, &input)?;
            Scratch::for_output(device, &packed.layout, true)?
        } else {
            Scratch::for_input(device, &input, input.is_contiguous())?
        };
        let arrays = [&keys.layout, &packed.layout];
        match device.backend() {
            Backend::Cpu(_) => cpu::sort(device, element, arrays, writes)?,
            Backend::Cuda(it) => cuda::radix_sort(device, it, element, arrays, writes)?,
        }
        packed.deliver(device, &out)
    }
}
