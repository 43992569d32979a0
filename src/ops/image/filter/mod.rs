//! Separable filters: Gaussian, box, minimum, maximum, and any weights along each axis.

mod cpu;
mod cuda;
pub(crate) mod line;
mod lines;
pub(crate) mod pass;
mod windows;

use std::marker::PhantomData;

use ndarray::{Axis, Dimension};

use self::line::Operation;
use self::windows::Windows;
use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::Axes;
use crate::ops::image::checked_constant;
use crate::ops::image::spans::{self, Placement, Span};
use crate::ops::image::stack::NamedAxes;
use crate::ops::image::window::Typed;
use crate::ops::image::windowed::{self, InBands, Needs};
use crate::{Border, Device, DeviceArray, Real, Storage, StorageMut, View, ViewMut, Windowed};

/// A filter that goes along one axis after another: a Gaussian, box, minimum or maximum, or any weights.
///
/// It has a sigma, a size or weights for each axis. A sigma of 0 or a size of 1 leaves an axis alone,
/// so a colour image or a stack of images needs nothing special. A window may be larger than the
/// array. The result has the array's shape and type, which is any real one. Sums of 32- and 64-bit
/// integers go through `f64`.
///
/// These are SciPy's filters, but the default [`Border`] is `Nearest`, and integers are rounded to
/// the nearest level and clamped once, at the end. Near a tie, devices may differ by one.
///
/// ```
/// use warpline::{Device, Filter};
///
/// let photo = Device::best().full((480, 640, 3), 80_u8)?;
/// let blurred = Filter::gaussian([2.0, 2.0, 0.0]).run(&photo)?;
/// assert_eq!(blurred.min_max()?, (80, 80));
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Filter {
    windows: Windows,
    /// Only for a Gaussian.
    derivatives: Option<Axes<usize>>,
    radii: Option<Axes<usize>>,
    placement: Placement,
    /// One for all axes, or one for each.
    borders: Axes<Border>,
}

impl Filter {
    /// `scipy.ndimage.gaussian_filter`, whose weights reach `int(4σ + 0.5)` to either side.
    pub fn gaussian(sigmas: impl AsRef<[f64]>) -> Self {
        Self::of(Windows::Sigmas(sigmas.as_ref().into()))
    }

    /// `scipy.ndimage.correlate1d` along each axis in turn. `[1.0]` leaves an axis alone. Unlike in a
    /// [`Convolve`](crate::Convolve), a weight of zero lets a NaN in.
    ///
    /// ```
    /// use warpline::{Device, Filter, ndarray::array};
    ///
    /// let ramp = Device::best().upload(&array![[9_u8, 6, 3], [9, 6, 3]])?;
    /// let sobel = Filter::separable([[1.0, 2.0, 1.0], [-1.0, 0.0, 1.0]]);
    /// assert_eq!(sobel.run_as::<i16, _, _>(&ramp)?.to_vec()?, [-12, -24, -12, -12, -24, -12]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    #[doc(alias("correlate1d", "sobel", "prewitt"))]
    pub fn separable(weights: impl IntoIterator<Item: AsRef<[f64]>>) -> Self {
        Self::of(Windows::Weights(weights.into_iter().map(|it| it.as_ref().into()).collect()))
    }

    /// The mean of a box: `scipy.ndimage.uniform_filter`. A window of an even size has one sample
    /// more before its centre than after it. A huge value or a NaN affects only its own windows.
    ///
    /// ```
    /// use warpline::{Device, Filter};
    ///
    /// let signal = Device::best().upload_slice(&[0_u8, 0, 90, 0, 30])?;
    /// assert_eq!(Filter::uniform([3]).run(&signal)?.to_vec()?, [0, 30, 30, 40, 20]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn uniform(sizes: impl AsRef<[usize]>) -> Self {
        Self::of_sizes(Operation::Mean, sizes.as_ref())
    }

    /// The least value in a box, or erosion: `scipy.ndimage.minimum_filter`. A NaN wins.
    ///
    /// ```
    /// use warpline::{Device, Filter};
    ///
    /// // An opening removes what is narrower than its window.
    /// let mask = Device::best().upload_slice(&[0_u8, 1, 0, 1, 1, 1, 0])?;
    /// let opened = Filter::maximum([3]).run(&Filter::minimum([3]).run(&mask)?)?;
    /// assert_eq!(opened.to_vec()?, [0, 0, 0, 1, 1, 1, 0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn minimum(sizes: impl AsRef<[usize]>) -> Self {
        Self::of_sizes(Operation::Least, sizes.as_ref())
    }

    /// The greatest value in a box, or dilation: `scipy.ndimage.maximum_filter`. A NaN wins.
    pub fn maximum(sizes: impl AsRef<[usize]>) -> Self {
        Self::of_sizes(Operation::Greatest, sizes.as_ref())
    }

    fn of_sizes(operation: Operation, sizes: &[usize]) -> Self {
        Self::of(Windows::Sizes(operation, sizes.into()))
    }

    fn of(windows: Windows) -> Self {
        let (derivatives, radii, placement) = Default::default();
        Self {
            windows,
            derivatives,
            radii,
            placement,
            borders: Axes::from_elem(Border::default(), 1),
        }
    }

    /// The axes that the sigmas, sizes or weights are for, and so the other options. The default is all.
    ///
    /// ```
    /// use warpline::{Device, Filter, ndarray::Axis};
    ///
    /// let video = Device::best().full((25, 48, 64, 3), 80_u8)?;
    /// let blurred = Filter::gaussian([2.0, 2.0]).axes([Axis(1), Axis(2)]).run(&video)?;
    /// assert_eq!(blurred.min_max()?, (80, 80));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn axes(mut self, axes: impl IntoIterator<Item = Axis>) -> Self {
        self.placement.axes = NamedAxes::new(axes);
        self
    }

    /// For a Gaussian, which of its derivatives to take along each axis: SciPy's `order`.
    pub fn derivatives(self, orders: impl AsRef<[usize]>) -> Self {
        Self { derivatives: Some(orders.as_ref().into()), ..self }
    }

    /// For a Gaussian, how far its weights reach to either side along each axis.
    #[doc(alias = "truncate")]
    pub fn radii(self, radii: impl AsRef<[usize]>) -> Self {
        Self { radii: Some(radii.as_ref().into()), ..self }
    }

    /// How much earlier the window starts along each axis, as SciPy's `origin`. It must still hold its
    /// own sample.
    pub fn origins(mut self, origins: impl AsRef<[isize]>) -> Self {
        self.placement.origins = Some(origins.as_ref().into());
        self
    }

    /// What a window finds beyond the edges: any [`Border`] but `Keep`.
    pub fn border(self, border: Border) -> Self {
        self.borders([border])
    }

    /// The same for each axis. Each finds its own constant, whatever the axes before it have done.
    pub fn borders(self, borders: impl AsRef<[Border]>) -> Self {
        Self { borders: borders.as_ref().into(), ..self }
    }

    /// The filtered array.
    ///
    /// # Errors
    /// If a list has not one entry for each axis, a sigma is negative, a sigma or a weight is not finite,
    /// a window has no samples or over 2²⁴ along an axis, or an axis, origin or border does not suit.
    pub fn run<T: Real, D: Dimension>(
        &self,
        input: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        self.run_as(input)
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory once warm.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Real, D: Dimension>(
        &self,
        input: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        self.run_as_into(input, output)
    }

    /// [`run`](Self::run), with a result of another type. Only the result is rounded to it.
    ///
    /// # Errors
    /// As for `run`.
    pub fn run_as<U: Real, T: Real, D: Dimension>(
        &self,
        input: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<U, D>> {
        windowed::run(&Giving(self, PhantomData), &input.view())
    }

    /// [`run_as`](Self::run_as), into an array or view of yours.
    ///
    /// # Errors
    /// As for [`run_into`](Self::run_into).
    pub fn run_as_into<U: Real, T: Real, D: Dimension>(
        &self,
        input: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<U, D, impl StorageMut>,
    ) -> Result<()> {
        windowed::run_into(&Giving(self, PhantomData), &input.view(), &mut output.view_mut())
    }

    /// Each window and its border, having checked all but the borders' constants.
    fn spans(&self, shape: &[usize], types: [DType; 2]) -> Result<Axes<(Span, Border)>> {
        let count =
            self.placement.axes.checked(shape, 0..=shape.len())?.map_or(shape.len(), |it| it.len());
        let sizes = self.checked_sizes(count, pass::cell_type(self.operation(), types))?;
        let borders = &self.borders[..];
        ensure!(
            borders.len() == 1 || borders.len() == count,
            ShapeMismatch,
            "the borders are {borders:?}, but the filter needs one or {count}"
        );
        Ok(self
            .placement
            .spans(shape, &sizes)?
            .into_iter()
            .zip(borders.iter().copied().cycle())
            .collect())
    }

    /// # Safety
    /// As for [`InBands::run_rows`], on this device.
    unsafe fn apply(
        &self,
        device: &Device,
        [source, target]: [Typed<'_>; 2],
        first: usize,
    ) -> Result<()> {
        if target.0.len() == 0 {
            return Ok(());
        }
        let is_on_gpu = matches!(device.backend(), Backend::Cuda(_));
        let spans = self.spans(&source.0.shape, [source.1, target.1])?;
        let lines = spans.into_iter().enumerate().map(|(at, (span, border))| {
            self.line(
                at,
                span,
                border,
                [source.0, target.0].map(|it| it.shape[span.axis]),
                is_on_gpu,
            )
        });
        // SAFETY: the caller's promise is the same, and the arrays are not empty.
        unsafe { pass::run(device, lines.collect::<Result<_>>()?, [source, target], first) }
    }
}

/// A filter whose result has the type `U`.
struct Giving<'a, U>(&'a Filter, PhantomData<U>);

impl<T: Real, U: Real, D: Dimension> Windowed<T, D> for Giving<'_, U> {
    type Output = U;
}

impl<T: Real, U: Real, D: Dimension> InBands<T, D, U> for Giving<'_, U> {
    const NAME: &'static str = "filter";

    fn needs(&self, input: D) -> Result<Needs<D>> {
        let types = [T::DTYPE, U::DTYPE];
        let spans = self.0.spans(input.slice(), types)?;
        self.0.borders.iter().try_for_each(|&border| checked_constant::<T>(border).map(drop))?;
        let cell = pass::cell_type(self.0.operation(), types);
        let passes = spans.iter().filter(|(span, _)| span.size > 1).count();
        let conversions = types.iter().filter(|&&it| it != cell && cell.size() == 8).count();
        // A GPU keeps the totals of a long window's chunks.
        let chunks = spans.iter().any(|(span, _)| span.size > line::SHORT);
        let arrays = passes.saturating_sub(1).min(2) + conversions + usize::from(chunks);
        Ok(spans::needs(input, spans, arrays * cell.size()))
    }

    unsafe fn run_rows(
        &self,
        input: &View<'_, T, D>,
        first: usize,
        output: &mut ViewMut<'_, U, D>,
    ) -> Result<()> {
        // SAFETY: the input is borrowed, and the output exclusively. The caller vouches for its shape.
        unsafe {
            self.0.apply(
                input.device(),
                [(input.layout(), T::DTYPE), (output.layout(), U::DTYPE)],
                first,
            )
        }
    }
}

impl<T: Real, D: Dimension> Windowed<T, D> for Filter {
    type Output = T;
}

impl<T: Real, D: Dimension> InBands<T, D, T> for Filter {
    const NAME: &'static str = "filter";

    fn needs(&self, input: D) -> Result<Needs<D>> {
        InBands::<T, D, T>::needs(&Giving(self, PhantomData), input)
    }

    unsafe fn run_rows(
        &self,
        input: &View<'_, T, D>,
        first: usize,
        output: &mut ViewMut<'_, T, D>,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { Giving(self, PhantomData).run_rows(input, first, output) }
    }
}
