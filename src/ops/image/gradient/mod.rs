//! Dx and Dy of an image, with their ranges.

mod cpu;
mod cuda;
mod job;
mod results;

use std::ops::{Bound, RangeBounds};

use ndarray::Ix2;

pub(crate) use self::job::LAG;
use self::job::{Job, Span};
use self::results::Found;
pub use self::results::{GradientRanges, Gradients};
use crate::compute::Rule;
use crate::device::Backend;
use crate::dtype::{DType, with_type};
use crate::error::{Result, during, ensure, error};
use crate::layout::Plane;
use crate::{Border, Device, DeviceArray, Sample, Storage, StorageMut};

/// The horizontal and vertical gradients of an image and the range of each, in one pass.
///
/// Each is the full convolution of the H×W image M with `[-1, 0, 1]`, with zeros outside it:
///
/// - Dx is H×(W+2), and `Dx[y, x] = M[y, x-2] - M[y, x]`;
/// - Dy is (H+2)×W, and `Dy[y, x] = M[y-2, x] - M[y, x]`.
///
/// That is `scipy.signal.convolve2d(M, [[-1, 0, 1]])`, whose **sign is opposite to Sobel's**: it is
/// negative where the image grows brighter. `u8` gives `i16`, `u16` gives `i32` and `f32` gives
/// `f32`. Every device gives the same values. Of an H×W×C image, give it one channel at a time, with
/// `slice(s![.., .., channel])`. For two H×W results with the usual sign, see
/// [`same_size`](Self::same_size).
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
}

impl Default for Gradient {
    fn default() -> Self {
        Self::new()
    }
}

// For an image with three axes, rustc quotes the method's first line. So the cure stands in a comment
// there, which rustfmt would move. A bound with a message would break callers' inference of `Ix2`.
impl Gradient {
    /// The gradients of the whole image.
    pub fn new() -> Self {
        Self { rows: (Bound::Unbounded, Bound::Unbounded), border: None }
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
    /// those below H. The [`same_size`](Self::same_size) form has the rows `0..H`.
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

    /// Computes Dx, Dy and their ranges, all of which stay on the device until they are read.
    ///
    /// The image has two axes. Of a colour image, pass one channel: `image.slice(s![.., .., 0])?`.
    ///
    /// # Errors
    /// If the image is empty, or the [`rows`](Self::rows) are empty or outside the result, or the
    /// border is `Keep` or a constant that no pixel can hold.
    #[rustfmt::skip]
    pub fn run<T: Sample>( // Of a colour image, pass one channel: `image.slice(s![.., .., 0])?`
        &self,
        image: &DeviceArray<T, Ix2, impl Storage>,
    ) -> Result<Gradients<T::Difference>> {
        during("gradient", || {
            let (job, device) = (self.job(image)?, image.device());
            let [dx, dy] = self.output_shapes(image.dim())?.map(|shape| device.unwritten(shape));
            let (dx, dy) = (dx?, dy?);
            let job = Job { dx: dx.layout().plane(), dy: dy.layout().plane(), ..job };
            // SAFETY: the image is borrowed, and the outputs are new and of the job's shapes.
            let ranges = unsafe { dispatch::<T>(device, &job) }?;
            Ok(Gradients::new(dx, dy, ranges))
        })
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
    #[rustfmt::skip]
    pub fn run_into<T: Sample>( // Of a colour image, pass one channel: `image.slice(s![.., .., 0])?`
        &self,
        image: &DeviceArray<T, Ix2, impl Storage>,
        dx: &mut DeviceArray<T::Difference, Ix2, impl StorageMut>,
        dy: &mut DeviceArray<T::Difference, Ix2, impl StorageMut>,
    ) -> Result<GradientRanges<T::Difference>> {
        during("gradient", || {
            let (job, device) = (self.job(image)?, image.device());
            let [dx_shape, dy_shape] = self.output_shapes(image.dim())?;
            dx.expect("dx", device, &dx_shape)?;
            dy.expect("dy", device, &dy_shape)?;
            let job = Job { dx: dx.layout().plane(), dy: dy.layout().plane(), ..job };
            // SAFETY: the image is borrowed, and the outputs exclusively, with the job's shapes.
            unsafe { dispatch::<T>(device, &job) }
        })
    }

    /// The ranges alone, with no Dx or Dy written.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    #[rustfmt::skip]
    pub fn ranges<T: Sample>( // Of a colour image, pass one channel: `image.slice(s![.., .., 0])?`
        &self,
        image: &DeviceArray<T, Ix2, impl Storage>,
    ) -> Result<GradientRanges<T::Difference>> {
        // SAFETY: the image is borrowed, and the job has no outputs.
        during("gradient", || unsafe { dispatch::<T>(image.device(), &self.job(image)?) })
    }

    fn job<T: Sample>(&self, image: &DeviceArray<T, Ix2, impl Storage>) -> Result<Job> {
        let (height, width) = image.dim();
        let rows = self.result_rows((height, width))?;
        let border = self.checked_border::<T>()?;
        let (rule, fill) = (Rule::of(border), border.checked_constant::<T>()?);
        Ok(Job {
            image: image.layout().plane(),
            dx: Plane::default(),
            dy: Plane::default(),
            y: Span::new(rows, height, rule),
            x: Span::new(0..width + self.growth(), width, rule),
            fill: std::array::from_fn(|at| bytemuck::bytes_of(&fill)[at % size_of::<T>()]),
            is_centred: self.border.is_some().into(),
        })
    }

    pub(crate) fn checked_border<T: Sample>(&self) -> Result<Border> {
        let border = self.border.unwrap_or(Border::Constant(0.0));
        ensure!(
            border != Border::Keep,
            InvalidArgument,
            "the border cannot be Keep, since a pixel is no gradient"
        );
        border.checked_constant::<T>().and(Ok(border))
    }

    /// By how much a result is longer than the image, along its own axis.
    fn growth(&self) -> usize {
        if self.border.is_some() { 0 } else { LAG }
    }

    /// The rows of the image above and below a row of the result that it comes from.
    pub(crate) fn halo(&self) -> (usize, usize) {
        if self.border.is_some() { (1, 1) } else { (LAG, 0) }
    }

    /// The rows of Dy to compute, for an image of this size.
    pub(crate) fn result_rows(
        &self,
        (height, width): (usize, usize),
    ) -> Result<std::ops::Range<usize>> {
        ensure!(
            height > 0 && width > 0,
            Empty,
            "the image is empty, with shape [{height}, {width}]"
        );
        let all = height + self.growth();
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
        (start < end && end <= all).then_some(start..end).ok_or_else(|| {
            error!(InvalidArgument, "rows {start}..{end} must be some of the result's 0..{all}")
        })
    }

    /// The shapes of Dx and Dy, for an image of this size.
    pub(crate) fn output_shapes(&self, (height, width): (usize, usize)) -> Result<[[usize; 2]; 2]> {
        let rows = self.result_rows((height, width))?;
        Ok([
            [rows.end.min(height).saturating_sub(rows.start), width + self.growth()],
            [rows.len(), width],
        ])
    }
}

/// # Safety
/// The job's image is readable `T`s on `device`, and its outputs are absent or writable there.
unsafe fn dispatch<T: Sample>(device: &Device, job: &Job) -> Result<GradientRanges<T::Difference>> {
    // SAFETY: the caller's promise is the same.
    let (found, is_transposed) = unsafe { run(device, job, T::DTYPE) }?;
    Ok(GradientRanges::new(found, is_transposed))
}

/// Also says whether Dy's range comes first.
///
/// # Safety
/// As for [`dispatch`], with pixels of this type.
unsafe fn run(device: &Device, job: &Job, pixel: DType) -> Result<(Found, bool)> {
    let is_transposed = match device.backend() {
        Backend::Cpu(_) => cpu::goes_down_columns(job),
        Backend::Cuda(_) => job.is_column_major(),
    };
    let job = &if is_transposed { job.transposed() } else { *job };
    // SAFETY: the caller's promise is the back end's, whichever axis is called x.
    let found = unsafe {
        with_type!(pixel, |T: Sample| match device.backend() {
            Backend::Cpu(_) => Found::on_host(cpu::run::<T>(job)),
            Backend::Cuda(stream) => cuda::run::<T>(stream, job)?,
        })
    };
    Ok((found, is_transposed))
}
