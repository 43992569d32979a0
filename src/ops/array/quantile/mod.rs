//! Quantiles of whole arrays and of their lines. A few are selected, and many are read from a sort.

mod cpu;
pub(super) mod cuda;

use ndarray::{Axis, Dimension, Ix1, IxDyn, RemoveAxis};

use super::sort::{Writes, sort};
use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, during, ensure};
use crate::layout::{Axes, Layout, Scratch, dimension};
use crate::{Device, DeviceArray, Real, Storage, StorageMut};

/// The most quantiles of a long line that are selected. A sort takes as long as selecting that many.
const MOST_SELECTED: usize = 8;

/// # Quantiles
///
/// A quantile is the value that the share `q` of the elements lies below, by NumPy's linear rule. A NaN
/// among them gives NaN. Up to eight of a line are found in a few reads of it, and more from a sorted
/// copy. The forms that give arrays do not wait for the queue.
///
/// ```
/// use warpline::ndarray::{Axis, array};
///
/// let times = warpline::Device::best().upload(&array![[40_u16, 10], [30, 20]])?;
/// assert_eq!((times.median()?, times.quantiles(&[0.0, 0.75])?), (25.0, vec![10.0, 32.5]));
/// assert_eq!(times.quantile_axis(0.1, Axis(1))?.to_vec()?, [13.0, 21.0]);
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// # Errors
/// If a `q` is outside 0 to 1, or there are no elements to take it of.
impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// A quantile of all the elements.
    #[doc(alias = "percentile")]
    pub fn quantile(&self, q: f64) -> Result<T::Mean> {
        Ok(self.quantiles(&[q])?[0])
    }

    /// Several quantiles of all the elements.
    pub fn quantiles(&self, qs: &[f64]) -> Result<Vec<T::Mean>> {
        let found = self.quantiles_as::<Ix1>(qs, (0..self.ndim()).map(Axis), true, false)?;
        during("quantile", || found.to_vec())
    }

    /// A quantile of each line along `axis`.
    pub fn quantile_axis(&self, q: f64, axis: Axis) -> Result<DeviceArray<T::Mean, D::Smaller>>
    where
        D: RemoveAxis,
    {
        self.quantiles_as(&[q], [axis], false, false)
    }

    /// A quantile over several axes at once, such as that of each frame of a stack. Unless strides can
    /// make one axis of them, it copies the array first.
    pub fn quantile_axes(
        &self,
        q: f64,
        axes: impl IntoIterator<Item = Axis>,
    ) -> Result<DeviceArray<T::Mean, IxDyn>> {
        self.quantiles_as(&[q], axes, false, false)
    }

    /// [`quantile_axes`](Self::quantile_axes) for each `q`, along a new first axis.
    pub fn quantiles_axes(
        &self,
        qs: &[f64],
        axes: impl IntoIterator<Item = Axis>,
    ) -> Result<DeviceArray<T::Mean, IxDyn>> {
        self.quantiles_as(qs, axes, true, false)
    }

    /// [`quantiles_axes`](Self::quantiles_axes), into an array or view of yours.
    pub fn quantiles_axes_into(
        &self,
        qs: &[f64],
        axes: impl IntoIterator<Item = Axis>,
        out: &mut DeviceArray<T::Mean, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        during("quantile", || {
            let flags = self.layout().flag_axes(axes)?;
            out.expect("the output", self.device(), &result_shape(self.layout(), &flags, qs)?)?;
            // SAFETY: the output has been checked, and is borrowed exclusively.
            unsafe { quantiles(self.erased(), T::DTYPE, &flags, (qs, false), out.layout()) }
        })
    }

    /// [`quantiles_axes`](Self::quantiles_axes) of the elements that are not NaN. Where all are, it
    /// gives NaN.
    #[doc(alias = "nanquantile", alias = "nanpercentile")]
    pub fn nanquantiles_axes(
        &self,
        qs: &[f64],
        axes: impl IntoIterator<Item = Axis>,
    ) -> Result<DeviceArray<T::Mean, IxDyn>> {
        self.quantiles_as(qs, axes, true, true)
    }

    /// The [`quantile`](Self::quantile) of one half.
    pub fn median(&self) -> Result<T::Mean> {
        self.quantile(0.5)
    }

    /// The median of each line along `axis`.
    pub fn median_axis(&self, axis: Axis) -> Result<DeviceArray<T::Mean, D::Smaller>>
    where
        D: RemoveAxis,
    {
        self.quantile_axis(0.5, axis)
    }

    /// The median over several axes at once.
    pub fn median_axes(
        &self,
        axes: impl IntoIterator<Item = Axis>,
    ) -> Result<DeviceArray<T::Mean, IxDyn>> {
        self.quantile_axes(0.5, axes)
    }

    /// The median of the elements that are not NaN.
    pub fn nanmedian(&self) -> Result<T::Mean> {
        Ok(self.nanquantiles_axes(&[0.5], (0..self.ndim()).map(Axis))?.to_vec()?[0])
    }

    /// [`nanmedian`](Self::nanmedian) of each line along `axis`.
    pub fn nanmedian_axis(&self, axis: Axis) -> Result<DeviceArray<T::Mean, D::Smaller>>
    where
        D: RemoveAxis,
    {
        self.quantiles_as(&[0.5], [axis], false, true)
    }

    fn quantiles_as<E: Dimension>(
        &self,
        qs: &[f64],
        axes: impl IntoIterator<Item = Axis>,
        has_axis_of_qs: bool,
        skips_nan: bool,
    ) -> Result<DeviceArray<T::Mean, E>> {
        during("quantile", || {
            let flags = self.layout().flag_axes(axes)?;
            let shape = result_shape(self.layout(), &flags, qs)?;
            let out =
                self.device().unwritten(dimension::<E>(&shape[usize::from(!has_axis_of_qs)..]))?;
            let all = Layout::row_major(out.layout().start, size_of::<T::Mean>(), &shape);
            // SAFETY: the output is new, and has as many elements as that shape.
            unsafe { quantiles(self.erased(), T::DTYPE, &flags, (qs, skips_nan), &all) }?;
            Ok(out)
        })
    }
}

/// An axis for the `qs`, and those that are not flagged. It also checks the arguments.
fn result_shape(values: &Layout, flags: &[bool], qs: &[f64]) -> Result<Axes<usize>> {
    for q in qs {
        ensure!((0.0..=1.0).contains(q), InvalidArgument, "q is {q:?}, outside 0 to 1");
    }
    let shape = &values.shape[..];
    let axes = || shape.iter().copied().zip(flags.iter().copied());
    ensure!(!axes().any(|it| it == (0, true)), Empty, "shape {shape:?} has no elements");
    Ok([qs.len()].into_iter().chain(axes().filter(|it| !it.1).map(|it| it.0)).collect())
}

/// # Safety
/// The values are of this type on the device. The output is there too, has the [`result_shape`] and the
/// type of their mean, and may be written.
unsafe fn quantiles(
    (device, values): (&Device, &Layout),
    element: DType,
    flags: &[bool],
    (qs, skips_nan): (&[f64], bool),
    out: &Layout,
) -> Result<()> {
    if out.len() == 0 {
        return Ok(());
    }
    // SAFETY: the caller vouches for both.
    unsafe {
        let lines = as_lines(device, values, flags)?;
        let (values, out) = (lines.layout.clone(), out.with_axis_last(0));
        Lines { values, element, out, qs, skips_nan }.run(device)
    }
}

/// The flagged axes as one last axis, in any order. That takes a copy unless strides can give it.
///
/// # Safety
/// The values are readable on `device`.
unsafe fn as_lines(device: &Device, values: &Layout, flags: &[bool]) -> Result<Scratch> {
    let (mut merged, kept): (Vec<_>, Vec<_>) = (0..flags.len()).partition(|&axis| flags[axis]);
    let mut values = values.clone();
    merged.iter().for_each(|&axis| {
        if values.strides[axis] < 0 {
            values.flip(axis);
        }
    });
    merged.sort_by_key(|&axis| -values.strides[axis]);
    let values = values.permuted(&[&kept[..], &merged].concat());
    let (others, line) = values.shape.split_at(kept.len());
    let shape = [others, &[line.iter().product()]].concat();
    // SAFETY: the caller vouches for the values.
    let mut lines =
        unsafe { Scratch::for_input(device, &values, values.reshaped(&shape).is_some()) }?;
    lines.layout = lines.layout.reshaped(&shape).expect("a copy is contiguous");
    Ok(lines)
}

/// The quantiles of each line along the last axis.
struct Lines<'a> {
    values: Layout,
    element: DType,
    /// Its last axis has a result for each q.
    out: Layout,
    qs: &'a [f64],
    skips_nan: bool,
}

impl Lines<'_> {
    fn length(&self) -> usize {
        self.values.shape[self.values.shape.len() - 1]
    }

    /// Where `q` lies among a line's sorted numbers, unless the quantile is NaN.
    fn place(&self, q: f64, numbers: usize) -> Option<f64> {
        (numbers > 0 && (self.skips_nan || numbers == self.length()))
            .then(|| q * (numbers - 1) as f64)
    }

    fn sorts(&self) -> bool {
        self.qs.len() > MOST_SELECTED
    }

    /// # Safety
    /// The values are readable on `device`.
    unsafe fn sorted(&self, device: &Device) -> Result<Scratch> {
        let sorted = Scratch::for_output(device, &self.values, false)?;
        let (arrays, last) = ([&self.values, &sorted.layout], Axis(self.values.shape.len() - 1));
        // SAFETY: the caller vouches for the values, and the scratch is new and has their shape.
        unsafe { sort(device, self.element, arrays, last, Writes::Values) }.map(|()| sorted)
    }

    /// # Safety
    /// Both arrays are on `device` and not empty, and the output may be written.
    unsafe fn run(&self, device: &Device) -> Result<()> {
        // SAFETY: the caller's promise is the back end's.
        unsafe {
            match device.backend() {
                Backend::Cpu(_) => cpu::run(device, self),
                Backend::Cuda(stream) => cuda::run(device, stream, self),
            }
        }
    }
}
