//! Untyped shapes and strides, and the strided copy and fill of both back ends.

mod axes;
mod cpu;
mod cuda;
mod divisor;
mod join;
mod kernel_walk;
mod plane;
mod scratch;
mod slice;
mod transfer;
mod walk;

use ndarray::{ArrayRef, Dimension};
use smallvec::SmallVec;

pub(crate) use axes::{common_shape, dimension, merge_axes, put_in_memory_order};
pub(crate) use cpu::{copy_elements, copy_rows};
pub(crate) use divisor::Divisor;
pub(crate) use join::join;
pub(crate) use kernel_walk::KernelWalk;
pub(crate) use plane::Plane;
pub(crate) use scratch::Scratch;
pub(crate) use slice::are_apart;
pub(crate) use transfer::{copy_across, download, read_packed, upload, write_packed};
pub(crate) use walk::{Run, Walk};

use crate::device::{Backend, Device};
use crate::error::{Result, ensure};
use crate::host;
use crate::pool::ALIGNMENT;

pub(crate) type Axes<T> = SmallVec<[T; 4]>;

/// Where the elements of an array are, in host or device memory.
#[derive(Debug)]
pub(crate) struct Layout {
    /// The address of the element at index zero. It means nothing if the array is empty.
    pub start: u64,
    pub element_size: usize,
    pub shape: Axes<usize>,
    /// In elements.
    pub strides: Axes<isize>,
}

impl Clone for Layout {
    /// A `SmallVec`'s own clone goes element by element, which shows in the cost of a short call.
    #[inline]
    fn clone(&self) -> Self {
        let (shape, strides) = (Axes::from_slice(&self.shape), Axes::from_slice(&self.strides));
        Self { shape, strides, ..*self }
    }
}

impl Layout {
    /// A row-major layout at address zero.
    pub fn new<T>(shape: &[usize]) -> Result<Self> {
        let (name, element_size) = (std::any::type_name::<T>(), size_of::<T>());
        ensure!(
            element_size > 0 && align_of::<T>() <= ALIGNMENT,
            InvalidArgument,
            "{name} cannot be an element: it needs a size, and an alignment of at most {ALIGNMENT}"
        );
        // As in ndarray, the other axes of an empty array must fit too, or its strides would not.
        let lengths = shape.iter().map(|&length| length.max(1));
        let bytes = lengths.clone().try_fold(element_size, usize::checked_mul);
        ensure!(
            bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok()),
            OutOfMemory,
            "shape {shape:?} of {name} spans {:.3e} bytes, more than can be addressed",
            lengths.fold(element_size as f64, |bytes, length| bytes * length as f64)
        );
        Ok(Self::row_major(0, element_size, shape))
    }

    pub fn row_major(start: u64, element_size: usize, shape: &[usize]) -> Self {
        let mut strides = Axes::from_elem(1, shape.len());
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
        }
        Self { start, element_size, shape: shape.into(), strides }
    }

    /// The same shape, row-major at another address.
    pub fn packed_at(&self, start: u64) -> Self {
        Self::row_major(start, self.element_size, &self.shape)
    }

    /// A host array, to read.
    pub fn of_host<T, D: Dimension>(array: &ArrayRef<T, D>) -> Self {
        Self {
            start: host::address_of(array.as_ptr()),
            element_size: size_of::<T>(),
            shape: array.shape().into(),
            strides: array.strides().into(),
        }
    }

    /// A host array, to write.
    pub fn of_host_mut<T, D: Dimension>(array: &mut ArrayRef<T, D>) -> Self {
        let start = host::address_of(array.as_mut_ptr());
        Self { start, ..Self::of_host(array) }
    }

    /// # Safety
    /// It is contiguous and of `T`s in host memory, and nothing writes them meanwhile.
    pub unsafe fn host_slice<T>(&self) -> &[T] {
        match self.len() {
            0 => &[],
            // SAFETY: the caller vouches for the elements.
            length => unsafe { std::slice::from_raw_parts(host::pointer_to(self.start), length) },
        }
    }

    /// # Safety
    /// As for [`host_slice`](Self::host_slice). They may be written, and nothing else reads them.
    #[expect(clippy::mut_from_ref, reason = "a layout says where elements are, and owns none")]
    pub unsafe fn host_slice_mut<T>(&self) -> &mut [T] {
        match self.len() {
            0 => &mut [],
            // SAFETY: the caller vouches for the elements.
            count => unsafe { std::slice::from_raw_parts_mut(host::pointer_to(self.start), count) },
        }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.len() * self.element_size
    }

    /// Whether the elements are adjacent and in row-major order.
    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        let mut axes = self.shape.iter().zip(&self.strides).rev();
        self.len() == 0
            || axes.all(|(&length, &stride)| {
                let follows = length == 1 || stride == expected;
                expected *= length as isize;
                follows
            })
    }

    pub fn byte_stride(&self, axis: usize) -> isize {
        self.strides[axis].wrapping_mul(self.element_size as isize)
    }

    /// An array that takes no memory: its addresses are the row-major indices, or those along an axis.
    pub fn of_indices(shape: &[usize], axis: Option<usize>) -> Self {
        let mut layout = Self::row_major(0, 1, shape);
        if let Some(axis) = axis {
            layout.strides.fill(0);
            layout.strides[axis] = 1;
        }
        layout
    }

    fn advance(&mut self, axis: usize, steps: usize) {
        let bytes = self.strides[axis].wrapping_mul((steps * self.element_size) as isize);
        self.start = self.start.wrapping_add_signed(bytes as i64);
    }

    /// Fails unless the array called `name` has this shape.
    pub fn expect_shape(&self, name: impl std::fmt::Display, shape: &[usize]) -> Result<()> {
        let actual = &self.shape[..];
        ensure!(actual == shape, ShapeMismatch, "{name} has shape {actual:?}, but needs {shape:?}");
        Ok(())
    }
}

/// # Safety
/// Both have one shape and element size, lie in `device`'s memory and do not overlap, and `to` may
/// be written.
pub(crate) unsafe fn copy(device: &Device, to: &Layout, from: &Layout) -> Result<()> {
    // SAFETY: the caller's promise is the back end's.
    unsafe {
        match device.backend() {
            Backend::Cpu(_) => cpu::copy(to, from),
            Backend::Cuda(stream) => cuda::copy(stream, to, from)?,
        }
    }
    Ok(())
}

/// # Safety
/// `to` lies in `device`'s memory and may be written, and `value` is one element long.
pub(crate) unsafe fn fill(device: &Device, to: &Layout, value: &[u8]) -> Result<()> {
    let to = &to.in_memory_order();
    // SAFETY: the caller's promise is the back end's.
    unsafe {
        match device.backend() {
            Backend::Cpu(_) => cpu::fill(to, value),
            Backend::Cuda(stream) => cuda::fill(stream, to, value)?,
        }
    }
    Ok(())
}

/// One element at `address`, seen as an array of `like`'s shape.
pub(crate) fn repeated(address: u64, like: &Layout) -> Layout {
    Layout { start: address, strides: Axes::from_elem(0, like.shape.len()), ..like.clone() }
}
