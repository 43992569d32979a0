//! Elements chosen by indices.

mod cpu;
mod cuda;

use ndarray::{Axis, Dimension, Ix1};

use crate::device::Backend;
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, Walk, dimension, repeated};
use crate::{Device, DeviceArray, Element, Integer, Storage, StorageMut};

/// An index that moves nothing; `SKIP` in cuda/ops/array/index.cu.
const SKIP: u64 = u64::MAX;

type Indices = DeviceArray<u64, Ix1>;

/// # Indexing
///
/// ```
/// use warpline::{Device, ndarray::Axis};
///
/// let device = Device::best();
/// let (mut values, indices) = (device.arange(10, 15, 1)?, device.upload_slice(&[4, 0])?);
/// assert_eq!(values.take(Axis(0), &indices)?.to_vec()?, [14, 10]);
/// values.put(Axis(0), &indices, &device.upload_slice(&[-1, -2])?)?;
/// assert_eq!(values.masked_select(&values.less(12)?)?.to_vec()?, [-2, 11, -1]);
/// # Ok::<(), warpline::Error>(())
/// ```
impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The elements, rows or planes at these indices along `axis`. It waits for the queue, to
    /// check the indices.
    ///
    /// # Errors
    /// If an index is negative or beyond the axis.
    pub fn take(
        &self,
        axis: Axis,
        indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        let mut out =
            during("take", || self.device().unwritten(self.with_length(axis, indices.len())?))?;
        self.take_into(axis, indices, &mut out)?;
        Ok(out)
    }

    /// [`take`](Self::take), into an array or view of yours.
    pub fn take_into(
        &self,
        axis: Axis,
        indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
        out: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("take", || {
            out.expect(
                "the output",
                self.device(),
                self.with_length(axis, indices.len())?.slice(),
            )?;
            let indices = self.checked(axis.0, indices)?;
            let job = Move::along(axis.0, out.layout(), self.layout(), &indices, false);
            // SAFETY: the indices are within the axis, and `out` is borrowed exclusively.
            unsafe { job.run(self.device()) }
        })
    }

    /// Writes `values`, which broadcast, to where [`take`](Self::take) would read. Of repeated
    /// indices the last wins, on every device. It waits for the queue, to check the indices.
    ///
    /// # Errors
    /// If an index is negative or beyond the axis. Nothing is written then.
    pub fn put(
        &mut self,
        axis: Axis,
        indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
        values: &DeviceArray<T, impl Dimension, impl Storage>,
    ) -> Result<()>
    where
        S: StorageMut,
    {
        during("put", || {
            self.device().expect_same("the values", values.device())?;
            let values = values.broadcast(self.with_length(axis, indices.len())?)?;
            let indices = self.checked(axis.0, indices)?;
            let indices = match self.device().backend() {
                Backend::Cpu(_) => cpu::last_of_each(indices)?,
                Backend::Cuda(stream) => cuda::last_of_each(stream, &indices)?,
            };
            let job = Move::along(axis.0, values.layout(), self.layout(), &indices, true);
            // SAFETY: the indices are within the axis and differ, and `self` is borrowed exclusively.
            unsafe { job.run(self.device()) }
        })
    }

    fn with_length(&self, axis: Axis, length: usize) -> Result<D> {
        let mut dim: D = dimension(self.shape());
        dim[self.layout().expect_axis(axis)?] = length;
        Ok(dim)
    }

    fn checked(
        &self,
        axis: usize,
        indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
    ) -> Result<Indices> {
        self.device().expect_same("the array of indices", indices.device())?;
        if !indices.is_empty() {
            let ((least, greatest), length) = (indices.min_max()?, self.shape()[axis]);
            let is_negative = least.into() < 0;
            ensure!(
                !is_negative && greatest.into() < length as i128,
                InvalidArgument,
                "the index {}, at position {}, is outside axis {axis} of length {length}",
                if is_negative { least } else { greatest },
                if is_negative { indices.argmin()? } else { indices.argmax()? }
            );
        }
        indices.cast()
    }
}

/// Moves each element of a plain array from or to its index along a line of another.
struct Move {
    /// In one shape: the plain array, the start of each element's line, and its index.
    arrays: [Layout; 3],
    /// Along a line.
    byte_stride: isize,
    puts: bool,
}

impl Move {
    fn along(axis: usize, plain: &Layout, indexed: &Layout, indices: &Indices, puts: bool) -> Self {
        let mut lines = Layout { shape: plain.shape.clone(), ..indexed.clone() };
        let mut each = repeated(indices.raw_address(), plain);
        (lines.strides[axis], each.strides[axis], each.element_size) = (0, 1, size_of::<u64>());
        let byte_stride = indexed.strides[axis].wrapping_mul(indexed.element_size as isize);
        Self { arrays: [plain.clone(), lines, each], byte_stride, puts }
    }

    /// # Safety
    /// The arrays are on `device`. Each index is [`SKIP`] or within its line, and the elements that
    /// are written may be, and all differ.
    unsafe fn run(self, device: &Device) -> Result<()> {
        let [plain, lines, indices] = self.arrays;
        let sizes = plain.element_size | plain.start as usize | lines.start as usize | 16;
        let parts = plain.element_size >> sizes.trailing_zeros();
        let indices = indices.with_axis(plain.shape.len(), parts, 0);
        let walk = Walk::by_element([&plain.in_parts(parts), &lines.in_parts(parts), &indices]);
        // SAFETY: the walk has the same elements, in aligned units.
        unsafe {
            match device.backend() {
                Backend::Cpu(_) => cpu::run(&walk, self.byte_stride, self.puts),
                Backend::Cuda(stream) => cuda::run(stream, &walk, self.byte_stride, self.puts)?,
            }
        }
        Ok(())
    }
}
