//! Convolution with any filter.

mod cuda;

use std::sync::Arc;

use ndarray::{ArrayRef, ArrayView3, ArrayViewD, Axis, Dimension, IxDyn};

use crate::device::Backend;
use crate::error::{Result, during, ensure};
use crate::layout::{Axes, Layout};
use crate::number::sealed::Number as _;
use crate::ops::image::checked_constant;
use crate::ops::image::spans::{self, Placement, Span};
use crate::ops::image::stack::NamedAxes;
use crate::ops::image::terms::{self, Fold, Term};
use crate::ops::image::window::{Arrangement, Preference, Typed, in_three_axes};
use crate::ops::image::windowed::{self, InBands, Needs};
use crate::{
    Border, Device, DeviceArray, Float, Real, Storage, StorageMut, View, ViewMut, Windowed, host,
};

/// The most weights in a filter. Long before it, a Fourier transform is the faster way.
const MOST_WEIGHTS: usize = 1 << 18;

const ZEROS: Border = Border::Constant(0.0);

/// A sample that can be convolved: `u8`, `u16`, `i16`, `f32` or `f64`. Sealed.
#[diagnostic::on_unimplemented(
    message = "a convolution takes `u8`, `u16`, `i16`, `f32` or `f64`, not `{Self}`",
    note = "convert the array with `cast`"
)]
pub trait Convolvable: Real {
    /// The type of a convolution's result: `f64` for `f64`, else `f32`.
    type Convolved: Float;
}

macro_rules! convolvable {
    ($($type:ident gives $output:ident),*) => {$(
        impl Convolvable for $type {
            type Convolved = $output;
        }
    )*};
}

convolvable!(u8 gives f32, u16 gives f32, i16 gives f32, f32 gives f32, f64 gives f64);

/// Which part of a convolution is kept, for an H×W image and an h×w filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConvolveMode {
    /// Wherever they overlap: (H+h-1)×(W+w-1).
    Full,
    /// The middle H×W of that.
    #[default]
    Same,
    /// Wherever the filter lies wholly inside the image: (H-h+1)×(W-w+1).
    Valid,
}

/// The convolution of a signal, an image or a volume with a filter, each channel and frame on its own.
///
/// It is `scipy.signal.convolve`, with zeros outside the image, but the default mode is
/// [`Same`](ConvolveMode::Same). The filter is turned by half a turn, which OpenCV's `filter2D` and
/// PyTorch's `conv2d` do not do. As in `scipy.ndimage`, a weight of zero keeps a NaN or an infinity out.
///
/// ```
/// use warpline::{Convolve, ConvolveMode, Device, ndarray::array};
///
/// let image = Device::best().upload(&array![[10_u8, 20, 40]])?;
/// let slope = Convolve::new(&array![[1, -1]]).mode(ConvolveMode::Full).run(&image)?;
/// assert_eq!(slope.to_host()?, array![[10.0, 10.0, 20.0, -40.0]]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Convolve {
    shape: Axes<usize>,
    weights: Weights,
    is_correlation: bool,
    mode: ConvolveMode,
    placement: Placement,
    border: Border,
}

/// In row-major order. There are none if the shape is not allowed.
#[derive(Clone, Debug)]
enum Weights {
    Host(Arc<[f64]>),
    Card(Arc<DeviceArray<f64, IxDyn>>),
}

impl Convolve {
    /// A convolution with this filter, of any real type and layout. Its sides may be even, and up to
    /// three may be longer than 1.
    pub fn new<W: Real, E: Dimension>(filter: &ArrayRef<W, E>) -> Self {
        let kept = if filter.len() <= MOST_WEIGHTS { filter.len() } else { 0 };
        let weights = filter.iter().take(kept).map(|weight| weight.to_f64()).collect();
        Self::of(filter.shape(), Weights::Host(weights))
    }

    /// The same with a copy of a filter that is on a device. Nothing waits for a card, so its weights
    /// are not checked to be finite.
    ///
    /// ```
    /// use warpline::{Convolve, Device};
    ///
    /// let device = Device::best();
    /// let (signal, filter) = (device.full(4, 8_u8)?, device.upload_slice(&[0.25_f32, 0.5, 0.25])?);
    /// assert_eq!(Convolve::on_device(&filter)?.run(&signal)?.to_vec()?, [6.0, 8.0, 8.0, 6.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the filter's shape is not allowed, or there is no room for the copy.
    pub fn on_device<W: Real, E: Dimension>(
        filter: &DeviceArray<W, E, impl Storage>,
    ) -> Result<Self> {
        during("convolve", || {
            spans::expect_window("the filter", filter.shape(), MOST_WEIGHTS)?;
            let mut copy = filter.device().unwritten(IxDyn(filter.shape()))?;
            filter.view().into_dyn().cast_into(&mut copy)?;
            let weights = match filter.device().backend() {
                Backend::Cpu(_) => Weights::Host(copy.to_vec()?.into()),
                Backend::Cuda(_) => Weights::Card(Arc::new(copy)),
            };
            Ok(Self::of(filter.shape(), weights))
        })
    }

    fn of(shape: &[usize], weights: Weights) -> Self {
        let (mode, placement) = Default::default();
        Self { shape: shape.into(), weights, is_correlation: false, mode, placement, border: ZEROS }
    }

    /// The axis of the array that each axis of the filter lies along. Every other is carried along, as
    /// frames or channels. The default is the first ones, and one more may follow for channels.
    ///
    /// ```
    /// use warpline::{Convolve, Device, ndarray::{Array2, Axis}};
    ///
    /// let frames = Device::best().full((100, 8, 8), 1_i16)?;
    /// let sums = Convolve::new(&Array2::<f32>::ones((3, 3))).axes([Axis(1), Axis(2)]).run(&frames)?;
    /// assert_eq!(sums.min_max()?, (4.0, 9.0));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn axes(mut self, axes: impl IntoIterator<Item = Axis>) -> Self {
        self.placement.axes = NamedAxes::new(axes);
        self
    }

    /// Whether the filter is left unturned, as by `scipy.ndimage.correlate`, OpenCV and PyTorch.
    pub fn correlation(self, is_correlation: bool) -> Self {
        Self { is_correlation, ..self }
    }

    /// In mode `Same`, how much earlier the window starts along each axis of the filter, as in
    /// `scipy.ndimage.correlate`. It must still hold its own sample.
    pub fn origins(mut self, origins: impl AsRef<[isize]>) -> Self {
        self.placement.origins = Some(origins.as_ref().into());
        self
    }

    /// Which part of the result is kept.
    pub fn mode(self, mode: ConvolveMode) -> Self {
        Self { mode, ..self }
    }

    /// What the filter finds beyond the edges in mode `Same`: any [`Border`] but `Keep`. The default
    /// is zeros. That makes it `scipy.ndimage.convolve`, with an `origin` of -1 along an even side.
    ///
    /// ```
    /// use warpline::{Border, Convolve, Device, ndarray::array};
    ///
    /// let image = Device::best().upload(&array![[10_u8, 20, 40]])?;
    /// let slope = Convolve::new(&array![[1, 0, -1]]).border(Border::Nearest).run(&image)?;
    /// assert_eq!(slope.to_vec()?, [10.0, 30.0, 20.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn border(self, border: Border) -> Self {
        Self { border, ..self }
    }

    /// The rows and columns of the result, for an image of that many. An empty side stays empty.
    ///
    /// # Errors
    /// If the filter is empty, has over 2¹⁸ weights or has not two axes, or in mode `Valid` is larger
    /// than the image.
    pub fn output_size(&self, (rows, columns): (usize, usize)) -> Result<(usize, usize)> {
        during("convolve", || {
            let sides = self.sides_for(&[rows, columns])?;
            Ok((sides[0], sides[1]))
        })
    }

    /// The convolved array.
    ///
    /// # Errors
    /// If the filter's shape is not allowed, a weight is not finite in the result's type, or the
    /// axes, origins, mode or border do not suit the array.
    pub fn run<T: Convolvable, D: Dimension>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T::Convolved, D>> {
        self.expect_filter_on(image.device())?;
        windowed::run(self, &image.view())
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Convolvable, D: Dimension>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<T::Convolved, D, impl StorageMut>,
    ) -> Result<()> {
        self.expect_filter_on(image.device())?;
        windowed::run_into(self, &image.view(), &mut output.view_mut())
    }

    fn expect_filter_on(&self, device: &Device) -> Result<()> {
        let Weights::Card(weights) = &self.weights else { return Ok(()) };
        during("convolve", || device.expect_same("the filter", weights.device()))
    }

    /// The lengths of the result along the filter's axes, from those of the input.
    fn sides_for(&self, image: &[usize]) -> Result<Axes<usize>> {
        let filter = &self.shape[..];
        spans::expect_window("the filter", filter, MOST_WEIGHTS)?;
        ensure!(
            filter.len() == image.len(),
            ShapeMismatch,
            "the filter, {filter:?}, has not two axes"
        );
        let fits = filter.iter().zip(image).all(|(filter, image)| filter <= image);
        ensure!(
            fits || image.contains(&0) || self.mode != ConvolveMode::Valid,
            ShapeMismatch,
            "in mode valid the filter, {filter:?}, must fit in the image, {image:?}"
        );
        let side = |(&image, &filter): (&usize, &usize)| match self.mode {
            ConvolveMode::Full if image > 0 => image.saturating_add(filter - 1),
            ConvolveMode::Valid => image.saturating_sub(filter - 1),
            _ => image,
        };
        Ok(image.iter().zip(filter).map(side).collect())
    }

    fn spans(&self, shape: &[usize]) -> Result<Axes<Span>> {
        spans::expect_window("the filter", &self.shape, MOST_WEIGHTS)?;
        let (mut spans, mode) = (self.placement.spans(shape, &self.shape)?, self.mode);
        if mode != ConvolveMode::Same {
            let border = self.border;
            ensure!(
                border == ZEROS,
                InvalidArgument,
                "the border is {border:?}, which needs the mode Same, not {mode:?}"
            );
            let origins = &self.placement.origins;
            ensure!(origins.is_none(), InvalidArgument, "origins need the mode Same, not {mode:?}");
            for span in &mut spans {
                span.offset = if mode == ConvolveMode::Full { 1 - span.size as i64 } else { 0 };
            }
        }
        Ok(spans)
    }

    /// # Safety
    /// As for [`InBands::run_rows`], on this device.
    unsafe fn apply(
        &self,
        device: &Device,
        source: Typed<'_>,
        first: usize,
        target: Typed<'_>,
    ) -> Result<()> {
        if target.0.len() == 0 {
            return Ok(());
        }
        let mut spans = self.spans(&source.0.shape)?;
        spans.retain(|span| span.size > 1);
        let rows: Layout = spans::from_row(first, [source.0, target.0], &mut spans);
        let arrays = [(&rows, source.1), target];
        let arrangement = Arrangement::new(arrays, &spans, self.border, Preference::of(device));

        let (values, filter): (Arc<[f64]>, _) = match &self.weights {
            Weights::Host(weights) => (weights.clone(), 0),
            Weights::Card(weights) if weights.device() == device => {
                ((0..weights.len()).map(|at| at as f64).collect(), weights.raw_address())
            }
            // A pipeline works on queues of its own.
            Weights::Card(weights) => (weights.to_vec()?.into(), 0),
        };
        let values =
            ArrayViewD::from_shape(&self.shape[..], &values).expect("there is one for each");
        let mut values = in_three_axes(values);
        if !self.is_correlation {
            (0..3).for_each(|axis| values.invert_axis(Axis(axis)));
        }
        let taps = Taps { values, places: arrangement.places, filter };
        // SAFETY: the caller vouches for the arrays, and the taps fill the windows.
        arrangement.windows().try_for_each(|window| unsafe {
            match device.backend() {
                Backend::Cpu(_) => terms::cpu::run(&window, Fold::Sum { filter }, &taps.terms()?),
                Backend::Cuda(stream) => cuda::run(stream, &window, source.1, taps),
            }
        })
    }
}

/// The weights by which a window's samples are multiplied.
#[derive(Clone, Copy)]
struct Taps<'a> {
    /// Along the filter's own long axes.
    values: ArrayView3<'a, f64>,
    /// Which axis of the window each of those is: 0 across, 1 down or 2 deep.
    places: [usize; 3],
    /// As in [`Fold::Sum`].
    filter: u64,
}

impl Taps<'_> {
    /// Numbers for the filter's axes, for the window's.
    fn turned(&self, numbers: [usize; 3]) -> [usize; 3] {
        let mut turned = [0; 3];
        self.places.into_iter().zip(numbers).for_each(|(place, number)| turned[place] = number);
        turned
    }

    /// They go column by column through the filter, so that a sum rounds alike in every layout.
    fn terms(&self) -> Result<Vec<Term>> {
        let term = |((plane, column, row), &value)| Term {
            place: self.turned([row, column, plane]),
            level: 0,
            value,
        };
        host::collected(self.values.len(), self.values.t().indexed_iter().map(term))
    }
}

impl<T: Convolvable, D: Dimension> Windowed<T, D> for Convolve {
    type Output = T::Convolved;
}

impl<T: Convolvable, D: Dimension> InBands<T, D, T::Convolved> for Convolve {
    const NAME: &'static str = "convolve";

    fn needs(&self, mut shape: D) -> Result<Needs<D>> {
        checked_constant::<T>(self.border)?;
        let spans = self.spans(shape.slice())?;
        let sides = self.sides_for(&Axes::from_iter(spans.iter().map(|span| shape[span.axis])))?;
        spans.iter().zip(sides).for_each(|(span, side)| shape[span.axis] = side);
        let weights = if let Weights::Host(weights) = &self.weights { &weights[..] } else { &[] };
        for (index, &weight) in weights.iter().enumerate() {
            ensure!(
                weight.converted::<T::Convolved>().to_f64().is_finite(),
                InvalidArgument,
                "the weight at {:?} is {weight:?}, but must be a finite {}",
                ndarray::indices(&self.shape[..])
                    .into_iter()
                    .nth(index)
                    .unwrap_or_default()
                    .slice(),
                T::Convolved::NAME
            );
        }
        Ok(spans::needs(shape, spans.into_iter().map(|span| (span, self.border)), 0))
    }

    unsafe fn run_rows(
        &self,
        image: &View<'_, T, D>,
        first: usize,
        output: &mut ViewMut<'_, T::Convolved, D>,
    ) -> Result<()> {
        let (source, target) = ((image.layout(), T::DTYPE), (output.layout(), T::Convolved::DTYPE));
        // SAFETY: the image is borrowed, and the output exclusively. The caller vouches for its shape.
        unsafe { self.apply(image.device(), source, first, target) }
    }
}
