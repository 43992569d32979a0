//! Elements chosen by indices.

mod along;
mod cpu;
mod cuda;

use ndarray::{Axis, Dimension, Ix1};

pub(super) use self::along::take_along;
use crate::device::Backend;
use crate::driver::{Slot, Stream};
use crate::error::{Result, during, error};
use crate::layout::{Layout, Scratch, Walk, dimension, repeated};
use crate::{Device, DeviceArray, Element, Integer, Storage, StorageMut};

#[derive(Clone, Copy, PartialEq)]
enum Moving {
    Take,
    Put,
    /// By indices that all differ.
    PutDistinct,
}

/// Indices go this many at a time, in order, which bounds the scratch and keeps it in a card's L2.
const CHUNK: usize = 1 << 22;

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
            self.check(axis.0, indices)?;
            // SAFETY: the indices are within the axis, and `out` is borrowed exclusively.
            unsafe { move_along(axis.0, out.layout(), self.layout(), indices, Moving::Take) }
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
            self.check(axis.0, indices)?;
            // SAFETY: the indices are within the axis, and `self` is borrowed exclusively.
            unsafe { move_along(axis.0, values.layout(), self.layout(), indices, Moving::Put) }
        })
    }

    fn with_length(&self, axis: Axis, length: usize) -> Result<D> {
        let mut dim: D = dimension(self.shape());
        dim[self.layout().expect_axis(axis)?] = length;
        Ok(dim)
    }

    pub(super) fn check(
        &self,
        axis: usize,
        indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
    ) -> Result<()> {
        self.device().expect_same("the array of indices", indices.device())?;
        expect_within(axis, self.shape()[axis], indices)
    }
}

fn expect_within(
    axis: usize,
    length: usize,
    indices: &DeviceArray<impl Integer, impl Dimension, impl Storage>,
) -> Result<()> {
    indices.outside(length)?.map_or(Ok(()), |(index, position)| {
        Err(error!(
            InvalidArgument,
            "the index {index}, at position {position}, is outside axis {axis} of length {length}"
        ))
    })
}

impl<T: Integer, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// An element that is not in `0..length`, if there is one, with its row-major position.
    pub(crate) fn outside(&self, length: usize) -> Result<Option<(T, usize)>> {
        if self.is_empty() {
            return Ok(None);
        }
        Ok(match self.min_max()? {
            (least, _) if least.into() < 0 => Some((least, self.argmin()?)),
            (_, greatest) if greatest.into() >= length as i128 => Some((greatest, self.argmax()?)),
            _ => None,
        })
    }
}

/// Takes or puts the elements of `plain`, from or to their indices along an axis of `indexed`.
///
/// # Safety
/// All are on the indices' device, which are within the axis. What is written may be.
unsafe fn move_along(
    axis: usize,
    plain: &Layout,
    indexed: &Layout,
    indices: &DeviceArray<impl Integer, Ix1, impl Storage>,
    moving: Moving,
) -> Result<()> {
    let (puts, may_repeat) = (moving != Moving::Take, moving == Moving::Put);
    let (device, count) = (indices.device(), indices.len());
    let is_on_card = matches!(device.backend(), Backend::Cuda(_));
    let is_read_in_place = is_on_card && !may_repeat;
    let step = if is_read_in_place { count.max(1) } else { CHUNK };
    (0..count).step_by(step).try_for_each(|first| {
        let chunk = indices.slice(ndarray::s![first..count.min(first + step)])?;
        let plain = plain.narrowed(axis, first, chunk.len());
        let job = |indices: &Layout| Move::along(axis, &plain, indexed, indices, puts);
        // SAFETY: the caller vouches for all. Each back end lets only the last of equal indices put.
        unsafe {
            if is_on_card {
                let fits = is_read_in_place || chunk.layout().is_contiguous();
                let chunk = Scratch::for_input(device, chunk.layout(), fits)?;
                let repeats = if may_repeat { chunk.layout.len() } else { 0 };
                return Move { repeats, ..job(&chunk.layout) }.run(device);
            }
            let chunk =
                if may_repeat { cpu::last_of_each(chunk.cast()?)? } else { chunk.cast()? };
            job(chunk.layout()).run(device)
        }
    })
}

/// Moves each element of a plain array from or to its index along a line of another.
struct Move {
    /// In one shape: the plain array, the start of each element's line, and its index.
    arrays: [Layout; 3],
    /// Along a line.
    byte_stride: isize,
    puts: bool,
    /// How many adjacent indices a card must first search for repeats.
    repeats: usize,
}

impl Move {
    fn along(axis: usize, plain: &Layout, indexed: &Layout, indices: &Layout, puts: bool) -> Self {
        let mut lines = Layout { shape: plain.shape.clone(), ..indexed.clone() };
        let mut each =
            Layout { element_size: indices.element_size, ..repeated(indices.start, plain) };
        (lines.strides[axis], each.strides[axis]) = (0, indices.strides[0]);
        let byte_stride = indexed.strides[axis].wrapping_mul(indexed.element_size as isize);
        Self { arrays: [plain.clone(), lines, each], byte_stride, puts, repeats: 0 }
    }

    /// # Safety
    /// The arrays are on `device`. Each index is within its line or one that the CPU skips, and the elements that
    /// are written may be, and all differ but for `repeats`. The CPU's indices are `u64`s.
    unsafe fn run(self, device: &Device) -> Result<()> {
        // SAFETY: the walk has the same elements.
        unsafe {
            match device.backend() {
                Backend::Cpu(_) => cpu::run(&self.walk(), self.byte_stride, self.puts),
                Backend::Cuda(stream) => cuda::run(stream, &self.walk(), &self, None)?,
            }
        }
        Ok(())
    }

    /// Whether every index was below `length`. It waits for the queue.
    ///
    /// # Safety
    /// As for `run`, except that the lines are that long, and the indices may be any.
    unsafe fn run_checked(self, stream: &Stream, length: u64) -> Result<bool> {
        let flag = Slot::new(stream)?;
        // SAFETY: the walk has the same elements, and the kernel follows no other index.
        unsafe { cuda::run(stream, &self.walk(), &self, Some((length, flag.address()))) }?;
        Ok(flag.read(stream)?[0] == 0)
    }

    /// Over the elements, in aligned units.
    fn walk(&self) -> Walk<3> {
        let [plain, lines, indices] = &self.arrays;
        let sizes = plain.element_size | plain.start as usize | lines.start as usize | 16;
        let parts = plain.element_size >> sizes.trailing_zeros();
        let indices = indices.clone().with_axis(plain.shape.len(), parts, 0);
        Walk::by_element([&plain.in_parts(parts), &lines.in_parts(parts), &indices])
    }
}
