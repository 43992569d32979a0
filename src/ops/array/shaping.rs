//! Arrays that are made of copies of parts of another.

use ndarray::{Axis, Dimension, IntoDimension, Ix1, SliceArg, s};

use crate::compute::{Input, formulas};
use crate::error::{Result, during, ensure};
use crate::layout::{self, Axes, Layout, Scratch, are_apart, dimension};
use crate::number::sealed::Number as _;
use crate::{Border, Device, DeviceArray, Element, Float, Number, Storage, StorageMut};

/// # Shaping
impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The elements moved `by` places towards the end of an axis. Those that leave come back at its
    /// start.
    ///
    /// ```
    /// use warpline::{Device, ndarray::Axis};
    ///
    /// let row = Device::best().upload_slice(&[1, 2, 3])?;
    /// assert_eq!(row.roll(Axis(0), 1)?.to_vec()?, [3, 1, 2]);
    /// assert_eq!(row.tile(2)?.to_vec()?, [1, 2, 3, 1, 2, 3]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn roll(&self, axis: Axis, by: isize) -> Result<DeviceArray<T, D>> {
        let mut out = during("roll", || self.device().unwritten(self.raw_dim()))?;
        self.roll_into(axis, by, &mut out).map(|()| out)
    }

    /// [`roll`](Self::roll), into an array or view of this shape.
    pub fn roll_into(
        &self,
        axis: Axis,
        by: isize,
        out: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("roll", || self.rolled([axis], |_| by, out))
    }

    /// A spectrum with its zero frequency moved to the middle of these axes.
    ///
    /// ```
    /// use warpline::{Device, ndarray::Axis};
    ///
    /// let frequencies = Device::best().fftfreq(5, 0.1)?;
    /// assert_eq!(frequencies.to_vec()?, [0.0, 2.0, 4.0, -4.0, -2.0]);
    /// assert_eq!(frequencies.fftshift([Axis(0)])?.to_vec()?, [-4.0, -2.0, 0.0, 2.0, 4.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn fftshift(&self, axes: impl IntoIterator<Item = Axis>) -> Result<DeviceArray<T, D>> {
        let mut out = during("fftshift", || self.device().unwritten(self.raw_dim()))?;
        self.fftshift_into(axes, &mut out).map(|()| out)
    }

    /// [`fftshift`](Self::fftshift), into an array or view of this shape.
    pub fn fftshift_into(
        &self,
        axes: impl IntoIterator<Item = Axis>,
        out: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("fftshift", || self.rolled(axes, |length| length / 2, out))
    }

    /// Undoes [`fftshift`](Self::fftshift), from which it differs for an odd length.
    pub fn ifftshift(&self, axes: impl IntoIterator<Item = Axis>) -> Result<DeviceArray<T, D>> {
        let mut out = during("ifftshift", || self.device().unwritten(self.raw_dim()))?;
        self.ifftshift_into(axes, &mut out).map(|()| out)
    }

    /// [`ifftshift`](Self::ifftshift), into an array or view of this shape.
    pub fn ifftshift_into(
        &self,
        axes: impl IntoIterator<Item = Axis>,
        out: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("ifftshift", || self.rolled(axes, |length| -(length / 2), out))
    }

    /// `by` gives the distance for an axis of some length.
    fn rolled(
        &self,
        axes: impl IntoIterator<Item = Axis>,
        by: impl Fn(isize) -> isize,
        out: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        out.expect("the output", self.device(), self.shape())?;
        let mut distances = Axes::from_elem(0, self.ndim());
        for axis in axes {
            let axis = self.layout().expect_axis(axis)?;
            let length = self.shape()[axis].max(1);
            let distance = by(length as isize).rem_euclid(length as isize) as usize;
            distances[axis] = (distances[axis] + distance) % length;
        }
        // SAFETY: the output has been checked, and is borrowed exclusively.
        unsafe { copy_rolled(self.device(), out.layout(), self.layout(), &distances) }
    }

    /// The whole array, repeated so many times along each axis.
    pub fn tile(&self, repeats: impl IntoDimension<Dim = D>) -> Result<DeviceArray<T, D>> {
        let repeats = repeats.into_dimension();
        let mut out = during("tile", || self.device().unwritten(self.tiled_shape(&repeats)?))?;
        self.tile_into(repeats, &mut out).map(|()| out)
    }

    /// [`tile`](Self::tile), into an array or view of yours.
    pub fn tile_into(
        &self,
        repeats: impl IntoDimension<Dim = D>,
        out: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("tile", || {
            let repeats = repeats.into_dimension();
            out.expect("the output", self.device(), self.tiled_shape(&repeats)?.slice())?;
            if out.is_empty() {
                return Ok(());
            }
            let (mut to, mut from) = (out.layout().clone(), self.layout().clone());
            for (axis, &length) in self.shape().iter().enumerate().rev() {
                let stride = to.strides[axis].wrapping_mul(length as isize);
                to = to.narrowed(axis, 0, length).with_axis(axis, repeats[axis], stride);
                from = from.with_axis(axis, repeats[axis], 0);
            }
            // SAFETY: these are the same elements in one shape, and `out` is borrowed exclusively.
            unsafe { layout::copy(self.device(), &to, &from) }
        })
    }

    /// Each element so many times in a row along `axis`.
    ///
    /// ```
    /// let row = warpline::Device::best().upload_slice(&[1, 2])?;
    /// assert_eq!(row.repeat(warpline::ndarray::Axis(0), 2)?.to_vec()?, [1, 1, 2, 2]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    #[doc(alias = "repeat_interleave")]
    pub fn repeat(&self, axis: Axis, times: usize) -> Result<DeviceArray<T, D>> {
        during("repeat", || {
            let (axis, mut shape) = (self.layout().expect_axis(axis)?, self.raw_dim());
            shape[axis] = shape[axis].saturating_mul(times);
            let (out, from) = (
                self.device().unwritten(shape)?,
                self.layout().clone().with_axis(axis + 1, times, 0),
            );
            if !out.is_empty() {
                // SAFETY: the output is new and row-major, and has as many elements.
                unsafe { layout::copy(self.device(), &from.packed_at(out.layout().start), &from) }?;
            }
            Ok(out)
        })
    }

    fn tiled_shape(&self, repeats: &D) -> Result<D> {
        self.grown_shape("repeats", repeats.slice(), |length, &times| length.saturating_mul(times))
    }

    fn grown_shape<Size>(
        &self,
        name: &str,
        sizes: &[Size],
        grown: fn(usize, &Size) -> usize,
    ) -> Result<D> {
        let (shape, count) = (self.shape(), sizes.len());
        ensure!(
            count == shape.len(),
            InvalidArgument,
            "there are {count} {name}, but shape {shape:?} needs one for each axis"
        );
        Ok(dimension(&Axes::from_iter(shape.iter().zip(sizes).map(|(&it, size)| grown(it, size)))))
    }

    /// Copies one part of the array to another of the same shape, each chosen with ndarray's `s![]`.
    /// They may overlap.
    ///
    /// ```
    /// use warpline::{Device, ndarray::s};
    ///
    /// let mut row = Device::best().upload_slice(&[1, 2, 3, 4])?;
    /// row.copy_within(s![..3], s![1..])?;
    /// assert_eq!(row.to_vec()?, [1, 1, 2, 3]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn copy_within(&mut self, from: impl SliceArg<D>, to: impl SliceArg<D>) -> Result<()>
    where
        S: StorageMut,
    {
        during("copy_within", || {
            let are_apart = are_apart(self.shape(), [from.as_ref(), to.as_ref()]);
            let (from, to) =
                (self.layout().slice(from.as_ref())?, self.layout().slice(to.as_ref())?);
            to.expect_shape("the destination", &from.shape)?;
            if to.len() == 0 {
                return Ok(());
            }
            // SAFETY: both are parts of this array, which is borrowed exclusively, and the source is
            // set aside unless they lie apart.
            unsafe {
                let source = Scratch::for_input(self.device(), &from, are_apart)?;
                layout::copy(self.device(), &to, &source.layout)
            }
        })
    }
}

impl<T: Number, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The array with more elements before and after it: a pair of numbers for each axis.
    ///
    /// ```
    /// use warpline::{Border, Device};
    ///
    /// let row = Device::best().upload_slice(&[1, 2, 3])?;
    /// assert_eq!(row.pad(&[(2, 1)], Border::Mirror)?.to_vec()?, [3, 2, 1, 2, 3, 2]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the border is `Keep`, `T` cannot hold its constant, or it would extend an empty axis.
    pub fn pad(&self, widths: &[(usize, usize)], border: Border) -> Result<DeviceArray<T, D>> {
        let mut out = during("pad", || self.device().unwritten(self.padded_shape(widths)?))?;
        self.pad_into(widths, border, &mut out).map(|()| out)
    }

    /// [`pad`](Self::pad), into an array or view of yours.
    pub fn pad_into(
        &self,
        widths: &[(usize, usize)],
        border: Border,
        out: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("pad", || {
            let (device, shape) = (self.device(), self.shape());
            out.expect("the output", device, self.padded_shape(widths)?.slice())?;
            ensure!(
                border != Border::Keep,
                InvalidArgument,
                "the border is Keep, which only a window can have"
            );
            let constant: T = border.checked_constant::<T::Part>()?.converted();
            ensure!(
                !self.is_empty() || out.is_empty() || matches!(border, Border::Constant(_)),
                Empty,
                "shape {shape:?} has no elements to make the border {border:?} from"
            );
            if self.is_empty() {
                return out.fill(constant);
            }
            // Its axes from `first` on are only as long as the array's.
            let inner = |first: usize| {
                (first..shape.len())
                    .fold(out.layout().clone(), |it, at| it.narrowed(at, widths[at].0, shape[at]))
            };
            // SAFETY: these are parts of the output, which is borrowed exclusively. Each step extends
            // what those before it have written.
            unsafe {
                layout::copy(device, &inner(0), self.layout())?;
                for (axis, &(before, after)) in widths.iter().enumerate() {
                    let (whole, length) = (inner(axis + 1), shape[axis]);
                    let mut backwards = whole.narrowed(axis, 0, before + length);
                    backwards.flip(axis);
                    for side in [backwards, whole.narrowed(axis, before, length + after)] {
                        extend(device, &side, axis, length, border, bytemuck::bytes_of(&constant))?;
                    }
                }
            }
            Ok(())
        })
    }

    fn padded_shape(&self, widths: &[(usize, usize)]) -> Result<D> {
        self.grown_shape("pairs of widths", widths, |length, &(before, after)| {
            length.saturating_add(before).saturating_add(after)
        })
    }

    /// Each element along `axis` less the one before it. That axis becomes shorter by one.
    ///
    /// ```
    /// use warpline::{Device, ndarray::Axis};
    ///
    /// assert_eq!(Device::best().upload_slice(&[1, 4, 9])?.diff(Axis(0))?.to_vec()?, [3, 5]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn diff(&self, axis: Axis) -> Result<DeviceArray<T, D>> {
        during("diff", || {
            let pair = self.neighbours(axis)?;
            let inputs = pair.each_ref().map(|it| Input::Array(self.device(), it));
            formulas::sub(T::DTYPE).new_array(self.device(), &inputs)
        })
    }

    /// [`diff`](Self::diff), into an array or view of yours.
    pub fn diff_into(
        &self,
        axis: Axis,
        out: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("diff", || {
            let pair = self.neighbours(axis)?;
            out.expect("the output", self.device(), &pair[0].shape)?;
            let inputs = pair.each_ref().map(|it| Input::Array(self.device(), it));
            formulas::sub(T::DTYPE).write_to(self.device(), &inputs, out)
        })
    }

    /// All but the first along an axis, and all but the last.
    fn neighbours(&self, axis: Axis) -> Result<[Layout; 2]> {
        let axis = self.layout().expect_axis(axis)?;
        Ok([1, 0].map(|at| self.layout().narrowed(axis, at, self.shape()[axis].saturating_sub(1))))
    }
}

impl Device {
    /// The frequency of each element of the [`Fft`](crate::Fft) of `count` samples that are `spacing`
    /// apart; see [`fftshift`](DeviceArray::fftshift).
    ///
    /// # Errors
    /// If the spacing is zero or not finite.
    pub fn fftfreq<T: Float>(&self, count: usize, spacing: T) -> Result<DeviceArray<T, Ix1>> {
        during("fftfreq", || {
            ensure!(
                spacing.to_f64().is_finite() && spacing != T::zeroed(),
                InvalidArgument,
                "the spacing is {spacing}, but must be finite and not zero"
            );
            let mut steps = self.arange(0.0, count as f64, 1.0)?;
            steps.slice_mut(s![count.div_ceil(2)..])?.sub_in_place(count as f64)?;
            steps.mul_in_place(1.0 / (count as f64 * spacing.to_f64()))?;
            steps.cast()
        })
    }
}

/// Two copies for each axis that has a distance, which is below its length.
///
/// # Safety
/// As for [`layout::copy`].
unsafe fn copy_rolled(
    device: &Device,
    to: &Layout,
    from: &Layout,
    distances: &[usize],
) -> Result<()> {
    // SAFETY: the caller vouches for the arrays, and these are matching parts of them.
    unsafe {
        let Some(axis) = distances.iter().rposition(|&distance| distance > 0) else {
            return layout::copy(device, to, from);
        };
        let (by, rest) = (distances[axis], to.shape[axis] - distances[axis]);
        [(0, rest, by), (by, 0, rest)].into_iter().try_for_each(|(at, source, count)| {
            let (to, from) = (to.narrowed(axis, at, count), from.narrowed(axis, source, count));
            copy_rolled(device, &to, &from, &distances[..axis])
        })
    }
}

/// Fills an axis from its first `length` elements. A border that repeats doubles in each step.
///
/// # Safety
/// The array may be written on `device`. The length is at least 1, and the constant is an element.
unsafe fn extend(
    device: &Device,
    array: &Layout,
    axis: usize,
    length: usize,
    border: Border,
    constant: &[u8],
) -> Result<()> {
    let mut done = length;
    while done < array.shape[axis] {
        // Where the source starts, which way it runs, and how far it can.
        let (first, step, most) = match border {
            Border::Wrap => (0, 1, done),
            Border::Reflect => (done - 1, -1, done),
            Border::Mirror if length > 1 => (done - 2, -1, done - 1),
            _ => (done - 1, 0, usize::MAX),
        };
        let count = most.min(array.shape[axis] - done);
        let (to, mut from) =
            (array.narrowed(axis, done, count), array.narrowed(axis, first, count));
        from.strides[axis] = from.strides[axis].wrapping_mul(step);
        // SAFETY: the source lies within what is done, and the destination after it.
        unsafe {
            match border {
                Border::Constant(_) => layout::fill(device, &to, constant)?,
                _ => layout::copy(device, &to, &from)?,
            }
        }
        done += count;
    }
    Ok(())
}
