//! The gradients of an image, a stack or a volume, with their ranges.

mod columns;
mod cpu;
mod cuda;
mod job;
mod plan;
mod results;

use std::ops::{Bound, RangeBounds};

use ndarray::{Axis, Dimension};

use self::job::LAG;
pub(crate) use self::plan::Plan;
pub use self::results::{GradientRanges, Gradients};
use super::stack::NamedAxes;
use crate::compute::Rule;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, during, ensure};
use crate::layout::{Axes, Layout, dimension};
use crate::{Border, Device, DeviceArray, ImageDim, Sample, Storage, StorageMut};

/// What [`Gradient::run`] gives.
type OnDevice<T, D> = Gradients<T, DeviceArray<T, D>, D>;

/// The horizontal and vertical gradients of an image and the range of each, in one pass.
///
/// Each is the full convolution of the H×W image M with `[-1, 0, 1]`, with zeros outside it:
///
/// - Dx is H×(W+2), and `Dx[y, x] = M[y, x-2] - M[y, x]`;
/// - Dy is (H+2)×W, and `Dy[y, x] = M[y-2, x] - M[y, x]`.
///
/// That is `scipy.signal.convolve2d(M, [[-1, 0, 1]])`, whose **sign is opposite to Sobel's**: it is
/// negative where the image grows brighter. `u8` gives `i16`, `u16` and `i16` give `i32`, and a
/// float gives its own type. Every device gives the same values. Each channel of an H×W×C image has
/// its own gradients. For stacks and volumes see [`axes`](Self::axes), and for H×W results with the
/// usual sign, [`same_size`](Self::same_size).
///
/// ```
/// use warpline::{Device, Gradient, ndarray::array};
///
/// let image = Device::best().upload(&array![[10_u8, 20, 40]])?;
/// let edges = Gradient::new().run(&image)?;
/// assert_eq!(edges.dx().to_host()?, array![[-10, -20, -30, 20, 40]]);
/// assert_eq!(edges.dx_range()?, (-30, 40));
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Gradient {
    rows: (Bound<usize>, Bound<usize>),
    /// Of the same-size form.
    border: Option<Border>,
    axes: NamedAxes,
}

impl Default for Gradient {
    fn default() -> Self {
        Self::new()
    }
}

impl Gradient {
    /// The gradients of the whole image.
    pub fn new() -> Self {
        Self {
            rows: (Bound::Unbounded, Bound::Unbounded),
            border: None,
            axes: NamedAxes::default(),
        }
    }

    /// Names the axes of y and x, or of z, y and x for a volume, which then has Dz too. Every frame
    /// and channel along the other axes has its own gradients and [ranges](GradientRanges::dx_of_each).
    ///
    /// ```
    /// use warpline::{Device, Gradient, ndarray::Axis};
    ///
    /// let scan = Device::best().full((40, 64, 48), -1000_i16)?;
    /// let edges = Gradient::new().axes([Axis(0), Axis(1), Axis(2)]).run(&scan)?;
    /// assert_eq!(edges.dz().map(|dz| dz.dim()), Some((42, 64, 48)));
    /// assert_eq!(edges.ranges().dz()?, (-1000, 1000));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: NamedAxes::new(axes), ..self }
    }

    /// Gives Dx and Dy the image's own shape and the usual sign: `Dx[y, x] = M[y, x+1] - M[y, x-1]`
    /// and `Dy[y, x] = M[y+1, x] - M[y-1, x]`. `border` is any but [`Border::Keep`].
    ///
    /// ```
    /// use warpline::{Border, Device, Gradient, ndarray::array};
    ///
    /// let image = Device::best().upload(&array![[10_u8, 13, 20], [14, 17, 20]])?;
    /// let edges = Gradient::new().same_size(Border::Nearest).run(&image)?;
    /// assert_eq!(edges.dx().to_host()?, array![[3, 10, 7], [3, 6, 3]]);
    ///
    /// let [dx, dy] = [edges.dx(), edges.dy()].map(|it| it.lazy().cast::<f32>());
    /// let magnitude = dx.hypot(&dy).eval()?;
    /// let angle = dy.atan2(&dx).eval()?;
    /// assert_eq!((magnitude.to_host()?[[0, 0]].round(), angle.to_host()?[[0, 2]]), (5.0, 0.0));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn same_size(self, border: Border) -> Self {
        Self { border: Some(border), ..self }
    }

    /// Limits the outputs and ranges to these rows of the result, out of `0..H+2`. Dx has only
    /// those below H. The [`same_size`](Self::same_size) form has the rows `0..H`. Those of a
    /// volume lie along z.
    ///
    /// Use it on a band of a larger image, so that the band's seams are not taken for borders:
    /// give the band the two rows above it, and ask for the rows from 2 to its height.
    ///
    /// ```
    /// use warpline::{Device, Gradient, ndarray::array};
    ///
    /// let band = Device::best().upload(&array![[200_u8], [201], [203], [206]])?;
    /// assert_eq!(Gradient::new().rows(2..4).ranges(&band)?.dy()?, (-5, -3));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn rows(mut self, rows: impl RangeBounds<usize>) -> Self {
        self.rows = (rows.start_bound().cloned(), rows.end_bound().cloned());
        self
    }

    /// Computes the gradients and their ranges, all of which stay on the device until they are read.
    ///
    /// # Errors
    /// If the image is empty, or an axis is absent or named twice, or the [`rows`](Self::rows) are
    /// empty or outside the result, or the border is `Keep` or a constant that no pixel can hold.
    pub fn run<T: Sample, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<OnDevice<T::Difference, D>> {
        during("gradient", || run(self.plan::<T>(image.shape())?, image))
    }

    /// [`run`](Self::run), into arrays or views of yours. Once warm it allocates no device memory.
    ///
    /// ```
    /// use warpline::{Device, Gradient};
    ///
    /// let device = Device::best();
    /// let (mut dx, mut dy) = (device.zeros((480, 642))?, device.zeros((482, 640))?);
    /// for level in [1_u8, 2, 3] {
    ///     let frame = device.full((480, 640), level)?;
    ///     let ranges = Gradient::new().run_into(&frame, &mut dx, &mut dy)?;
    ///     assert_eq!(ranges.dx()?.1, i16::from(level));
    /// }
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `run`, or if an output has the wrong shape or device. Neither is then written.
    pub fn run_into<T: Sample, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        dx: &mut DeviceArray<T::Difference, D, impl StorageMut>,
        dy: &mut DeviceArray<T::Difference, D, impl StorageMut>,
    ) -> Result<GradientRanges<T::Difference, D>> {
        // SAFETY: the outputs are differences, and are borrowed exclusively.
        unsafe { self.write(image, &[dx.erased(), dy.erased()]) }
    }

    /// [`run_into`](Self::run_into), for three [`axes`](Self::axes).
    pub fn run_volume_into<T: Sample, D: ImageDim>(
        &self,
        volume: &DeviceArray<T, D, impl Storage>,
        dx: &mut DeviceArray<T::Difference, D, impl StorageMut>,
        dy: &mut DeviceArray<T::Difference, D, impl StorageMut>,
        dz: &mut DeviceArray<T::Difference, D, impl StorageMut>,
    ) -> Result<GradientRanges<T::Difference, D>> {
        // SAFETY: the outputs are differences, and are borrowed exclusively.
        unsafe { self.write(volume, &[dx.erased(), dy.erased(), dz.erased()]) }
    }

    /// The ranges alone, with no gradient written.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn ranges<T: Sample, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<GradientRanges<T::Difference, D>> {
        // SAFETY: there are no outputs.
        unsafe { self.write(image, &[]) }
    }

    /// # Safety
    /// The outputs hold differences, and may be written.
    unsafe fn write<T: Sample, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        outputs: &[(&Device, &Layout)],
    ) -> Result<GradientRanges<T::Difference, D>> {
        during("gradient", || {
            let (plan, device) = (self.plan::<T>(image.shape())?, image.device());
            let layouts = Axes::from_iter(outputs.iter().map(|output| output.1));
            for (name, (its_device, _)) in OUTPUTS.into_iter().zip(outputs) {
                device.expect_same(name, its_device)?;
            }
            expect_outputs(&plan, &layouts)?;
            // SAFETY: the image is borrowed, and the outputs have just been checked against the plan.
            let found = unsafe { plan.run(device, image.layout(), &layouts) }?;
            Ok(GradientRanges::new(found, plan))
        })
    }

    /// Checks all its options against an array of this shape.
    pub(crate) fn plan<T: Sample>(&self, shape: &[usize]) -> Result<Plan> {
        let border = self.border.unwrap_or(Border::Constant(0.0));
        ensure!(
            border != Border::Keep,
            InvalidArgument,
            "the border cannot be Keep, since a pixel is no gradient"
        );
        let fill = Scalar::new(border.checked_constant::<T>()?);
        self.plan_with(shape, Rule::of(border), fill, DType::of::<T::Difference>())
    }

    fn plan_with(
        &self,
        shape: &[usize],
        rule: Rule,
        fill: Scalar,
        difference: DType,
    ) -> Result<Plan> {
        let mut axes = match self.axes.checked(shape, 2..=3)? {
            Some(axes) => axes,
            None => self.axes.of_image(shape)?[..].into(),
        };
        let has_pixels = axes.iter().all(|&axis| shape[axis] > 0);
        ensure!(has_pixels, Empty, "the image is empty, with shape {shape:?}");
        let is_centred = self.border.is_some();
        let growth = |axis| if is_centred || !axes.contains(&axis) { 0 } else { LAG };
        let mut positions = Axes::from_iter((0..shape.len()).map(|it| 0..shape[it] + growth(it)));

        let all = positions[axes[0]].end;
        let start = match self.rows.0 {
            Bound::Included(row) => row,
            Bound::Excluded(row) => row.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match self.rows.1 {
            Bound::Included(row) => row.saturating_add(1),
            Bound::Excluded(row) => row,
            Bound::Unbounded => all,
        };
        ensure!(
            start < end && end <= all,
            InvalidArgument,
            "rows {start}..{end} must be some of the result's 0..{all}"
        );
        positions[axes[0]] = start..end;
        axes.reverse();
        Ok(Plan { shape: shape.into(), axes, positions, rule, fill, difference, is_centred })
    }
}

const OUTPUTS: [&str; 3] = ["dx", "dy", "dz"];

/// Checks that there is no output, or one of each result's shape.
pub(crate) fn expect_outputs(plan: &Plan, outputs: &[&Layout]) -> Result<()> {
    let (count, given) = (plan.axes.len(), outputs.len());
    ensure!(
        given == 0 || given == count,
        InvalidArgument,
        "{count} axes give {count} gradients, but there are {given} outputs"
    );
    (0..given).try_for_each(|at| outputs[at].expect_shape(OUTPUTS[at], &plan.shape_of(at)))
}

/// The results of a plan that was made for this image, as new arrays.
pub(crate) fn run<T: Sample, D: Dimension>(
    plan: Plan,
    image: &DeviceArray<T, D, impl Storage>,
) -> Result<OnDevice<T::Difference, D>> {
    let new = |result| image.device().unwritten(dimension::<D>(&plan.shape_of(result)));
    let arrays: Vec<DeviceArray<_, D>> = (0..plan.axes.len()).map(new).collect::<Result<_>>()?;
    let outputs = Axes::from_iter(arrays.iter().map(DeviceArray::layout));
    // SAFETY: the image is borrowed, and the outputs are new and of the plan's shapes.
    let found = unsafe { plan.run(image.device(), image.layout(), &outputs) }?;
    drop(outputs);
    Ok(Gradients::new(arrays, GradientRanges::new(found, plan)))
}
