//! Convolution with any filter.

mod cpu;
mod cuda;

use std::sync::Arc;

use ndarray::ArrayRef2;

use crate::device::Backend;
use crate::dtype::{DType, with_type};
use crate::error::{Result, during, ensure};
use crate::number::sealed::Number as _;
use crate::ops::image::windowed::{self, InBands, Needs};
use crate::ops::image::{Window, checked_constant, resized, size_of_image};
use crate::{
    Border, Device, DeviceArray, Float, ImageDim, Real, Storage, StorageMut, View, ViewMut,
    Windowed,
};

/// The longest side of a filter. Beyond it, a Fourier transform is the better way.
const LARGEST: usize = 63;

const ZEROS: Border = Border::Constant(0.0);

/// A sample that can be convolved or [filtered](crate::Filter): `u8`, `u16`, `f32` or `f64`. Sealed.
#[diagnostic::on_unimplemented(
    message = "filters take `u8`, `u16`, `f32` or `f64`, not `{Self}`",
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

convolvable!(u8 gives f32, u16 gives f32, f32 gives f32, f64 gives f64);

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

/// The convolution of an image with a filter of up to 63×63, each channel on its own.
///
/// It is `scipy.signal.convolve2d`, with zeros outside the image, but the default mode is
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
    size: (usize, usize),
    /// Row-major, and empty if the size is not allowed.
    weights: Arc<[f64]>,
    mode: ConvolveMode,
    border: Border,
}

/// A filter turned by half a turn, column after column.
struct Taps<T> {
    values: Vec<T>,
    height: usize,
    width: usize,
}

impl Convolve {
    /// A convolution with this filter, of any real type and layout. Its sides may be even.
    pub fn new<W: Real>(filter: &ArrayRef2<W>) -> Self {
        let size = filter.dim();
        let kept = if size.0.max(size.1) <= LARGEST { filter.len() } else { 0 };
        let weights = filter.iter().take(kept).map(|weight| weight.to_f64()).collect();
        Self { size, weights, mode: ConvolveMode::default(), border: ZEROS }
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
    /// If the filter is empty or above 63×63, or in mode `Valid` is larger than the image.
    pub fn output_size(&self, image_size: (usize, usize)) -> Result<(usize, usize)> {
        during("convolve", || self.size_for(image_size))
    }

    /// The convolved image.
    ///
    /// # Errors
    /// As for [`output_size`](Self::output_size), or if a weight is not finite in the result's
    /// type, the border does not suit, or the image does not have 1 to 4 channels.
    pub fn run<T: Convolvable, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T::Convolved, D>> {
        windowed::run(self, &image.view())
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Convolvable, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<T::Convolved, D, impl StorageMut>,
    ) -> Result<()> {
        windowed::run_into(self, &image.view(), &mut output.view_mut())
    }

    /// How far before an output its window starts, along a side of the filter.
    fn lead(&self, side: usize) -> usize {
        match self.mode {
            ConvolveMode::Full => side - 1,
            ConvolveMode::Same => side / 2,
            ConvolveMode::Valid => 0,
        }
    }

    fn size_for(&self, (height, width): (usize, usize)) -> Result<(usize, usize)> {
        let (rows, columns) = self.size;
        ensure!(
            !self.weights.is_empty(),
            InvalidArgument,
            "the filter has shape [{rows}, {columns}], but its sides must be from 1 to {LARGEST}"
        );
        let fits = (rows <= height && columns <= width) || height == 0 || width == 0;
        ensure!(
            fits || self.mode != ConvolveMode::Valid,
            ShapeMismatch,
            "in mode valid the filter, [{rows}, {columns}], must fit in the image, [{height}, {width}]"
        );
        let side = |image: usize, filter: usize| match self.mode {
            ConvolveMode::Full if image > 0 => image.saturating_add(filter - 1),
            ConvolveMode::Valid => image.saturating_sub(filter - 1),
            _ => image,
        };
        Ok((side(height, rows), side(width, columns)))
    }

    /// # Safety
    /// On this device the window's source is readable samples of this type, and its target is writable
    /// outputs that overlap nothing.
    unsafe fn apply(&self, device: &Device, window: &Window, sample: DType) -> Result<()> {
        // SAFETY: the caller's promise is the back end's.
        unsafe {
            with_type!(sample, |T: Convolvable| match device.backend() {
                _ if window.target.is_empty() => {}
                Backend::Cpu(_) => cpu::run::<T>(window, &self.taps()),
                Backend::Cuda(stream) => cuda::run::<T>(stream, window, &self.taps())?,
            })
        }
        Ok(())
    }

    fn taps<T: Float>(&self) -> Taps<T> {
        let (height, width) = self.size;
        let tap = |at: usize| self.weights[at % height * width + at / height].converted();
        Taps { values: (0..height * width).rev().map(tap).collect(), height, width }
    }
}

impl<T: Convolvable, D: ImageDim> Windowed<T, D> for Convolve {
    type Output = T::Convolved;
}

impl<T: Convolvable, D: ImageDim> InBands<T, D, T::Convolved> for Convolve {
    const NAME: &'static str = "convolve";

    fn needs(&self, image: D) -> Result<Needs<D>> {
        let size = self.size_for(size_of_image(image.slice())?)?;
        for (index, &weight) in self.weights.iter().enumerate() {
            let (row, column) = (index / self.size.1, index % self.size.1);
            ensure!(
                weight.converted::<T::Convolved>().to_f64().is_finite(),
                InvalidArgument,
                "the weight at [{row}, {column}] is {weight:?}, but must be a finite {}",
                T::Convolved::NAME
            );
        }
        let (border, mode, above) = (self.border, self.mode, self.lead(self.size.0));
        checked_constant::<T>(border)?;
        ensure!(
            border == ZEROS || mode == ConvolveMode::Same,
            InvalidArgument,
            "the border is {border:?}, which needs the mode Same, not {mode:?}"
        );
        // A border may mirror as many rows below as the window has above.
        let below = if border == ZEROS { self.size.0 - 1 - above } else { above };
        let wraps = border == Border::Wrap;
        Ok(Needs { output: resized(image, size), halo: (above, below), wraps, scratch_bytes: 0 })
    }

    unsafe fn run_rows(
        &self,
        image: &View<'_, T, D>,
        first: usize,
        output: &mut ViewMut<'_, T::Convolved, D>,
    ) -> Result<()> {
        let [above, before] = [self.size.0, self.size.1].map(|side| self.lead(side) as i64);
        let corner = (first as i64 - above, -before);
        let window = Window::new::<T>(image.layout(), output.layout(), corner, self.border)?;
        // SAFETY: the image is borrowed, and the output exclusively. The caller vouches that they
        // agree in device and channels.
        unsafe { self.apply(image.device(), &window, T::DTYPE) }
    }
}
