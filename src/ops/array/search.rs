//! Where values belong in a sorted array.

use bytemuck::NoUninit;
use ndarray::{Dimension, Ix1};

use super::keys::{kernel_type, key_of};
use crate::device::Backend;
use crate::driver::embedded::SEARCH;
use crate::driver::{BLOCK, Grid, Stream};
use crate::dtype::{DType, with_type};
use crate::error::{Result, during};
use crate::layout::{Layout, Walk};
use crate::{Device, DeviceArray, Real, Storage, StorageMut, host};

/// Values for one of the CPU's threads at a time.
const PART: usize = 1 << 12;

/// Of a block for each step of its searches, as a card with a watchdog counts them.
const STEP_CYCLES: usize = 4 * BLOCK;

/// Where [`searchsorted`](DeviceArray::searchsorted) puts a value among its equals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// Before them.
    #[default]
    Left,
    /// After them.
    Right,
}

/// `Sorted` in cuda/ops/array/search.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Sorted {
    start: u64,
    length: u64,
    byte_stride: i64,
    flip: u64,
    seeks_right: u64,
    first_block: u64,
}

impl<T: Real, S: Storage> DeviceArray<T, Ix1, S> {
    /// For each value, the index at which it could be inserted to keep this array in the order of
    /// [`sort`](Self::sort). If the array is not in that order, it is some index up to the length.
    ///
    /// ```
    /// use warpline::{Device, Side};
    ///
    /// let device = Device::best();
    /// let (limits, ages) = (device.upload_slice(&[13, 18, 65])?, device.upload_slice(&[70, 18])?);
    /// assert_eq!(limits.searchsorted(&ages, Side::Left)?.to_vec()?, [3, 1]);
    /// assert_eq!(limits.searchsorted(&ages, Side::Right)?.to_vec()?, [3, 2]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn searchsorted<D: Dimension>(
        &self,
        values: &DeviceArray<T, D, impl Storage>,
        side: Side,
    ) -> Result<DeviceArray<u64, D>> {
        let mut out = during("searchsorted", || self.device().unwritten(values.raw_dim()))?;
        self.searchsorted_into(values, side, &mut out).map(|()| out)
    }

    /// [`searchsorted`](Self::searchsorted), into an array or view of the values' shape.
    pub fn searchsorted_into<D: Dimension>(
        &self,
        values: &DeviceArray<T, D, impl Storage>,
        side: Side,
        out: &mut DeviceArray<u64, D, impl StorageMut>,
    ) -> Result<()> {
        during("searchsorted", || {
            self.device().expect_same("the array of values", values.device())?;
            out.expect("the output", self.device(), values.shape())?;
            // SAFETY: the arrays have been checked, and the output is borrowed exclusively.
            unsafe { search(self.erased(), T::DTYPE, [values.layout(), out.layout()], side) }
        })
    }
}

/// # Safety
/// The sorted line and the values are of such elements. The output has the values' shape, and is of
/// `u64`s that may be written. All are on `device`.
unsafe fn search(
    (device, sorted): (&Device, &Layout),
    element: DType,
    [values, out]: [&Layout; 2],
    side: Side,
) -> Result<()> {
    let walk = Walk::by_element([values, out]);
    // SAFETY: the caller's promise is the back end's.
    unsafe {
        match device.backend() {
            Backend::Cpu(_) => with_type!(element, |T: Real| on_host::<T>(sorted, &walk, side)),
            Backend::Cuda(stream) => on_card(stream, element, sorted, &walk, side)?,
        }
    }
    Ok(())
}

/// # Safety
/// The sorted line and the walk's first array are of `T`s. Its second is of `u64`s that may be written.
unsafe fn on_host<T: Real>(sorted: &Layout, walk: &Walk<2>, side: Side) {
    let at = |start: u64, byte_stride: isize, index: usize| {
        host::pointer_to::<T>(start).wrapping_byte_offset(index as isize * byte_stride)
    };
    let (length, byte_stride) = (sorted.shape[0], sorted.byte_stride(0));
    host::for_parts(walk.len(), PART, |part| {
        for run in walk.runs(part) {
            for index in 0..run.length {
                let [value, place] =
                    [0, 1].map(|it| at(run.starts[it], run.byte_strides[it], index));
                // SAFETY: the caller vouches for the arrays, and the search stays within the line.
                unsafe {
                    let (key, mut low, mut high) = (key_of(*value), 0, length);
                    while low < high {
                        let middle = low.midpoint(high);
                        let found = key_of(*at(sorted.start, byte_stride, middle));
                        let is_before = found < key || (side == Side::Right && found == key);
                        (low, high) = if is_before { (middle + 1, high) } else { (low, middle) };
                    }
                    *place.cast() = low as u64;
                }
            }
        }
    });
}

/// # Safety
/// As for [`on_host`], on this queue.
unsafe fn on_card(
    stream: &Stream,
    element: DType,
    sorted: &Layout,
    walk: &Walk<2>,
    side: Side,
) -> Result<()> {
    let ((element, flip), walk) = (kernel_type(element), walk.for_kernel(stream)?);
    let (name, steps) = (format!("search_{element}"), 1 + sorted.len().max(1).ilog2() as usize);
    stream.gpu.card.launches(walk.grid().blocks, steps * STEP_CYCLES).try_for_each(|blocks| {
        let sorted = Sorted {
            start: sorted.start,
            length: sorted.len() as u64,
            byte_stride: sorted.byte_stride(0) as i64,
            flip,
            seeks_right: (side == Side::Right).into(),
            first_block: blocks.start as u64,
        };
        // SAFETY: the caller vouches for the arrays.
        unsafe { stream.launch(&SEARCH, &name, Grid::of(blocks.len()), [&walk, &sorted]) }
    })
}

crate::driver::mirrored! {
    "ops/array/search.cu" { Sorted { start, length, byte_stride, flip, seeks_right, first_block } }
}
