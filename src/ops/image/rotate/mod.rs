//! Rotation of an image about its centre.

mod cpu;
mod cuda;
mod job;

use self::job::Job;
use crate::compute::level;
use crate::device::Backend;
use crate::error::{Result, during, ensure};
use crate::ops::image::sampler::Sampler;
use crate::ops::image::{Image, resized, size_of_image};
use crate::{DeviceArray, ImageDim, Interpolation, Sample, Storage, StorageMut};

/// Turns an image anticlockwise about its centre, blending its edges into a fill value.
///
/// It is `scipy.ndimage.rotate` with `reshape=False, order=1, mode='grid-constant'`. Integers are
/// within one level of the exact result, and so may differ by one between devices. A multiple of
/// 90° copies pixels exactly, unless it is a quarter turn without [`expand`](Self::expand) and the
/// sides differ by an odd number.
///
/// ```
/// use warpline::{Device, Rotate, ndarray::array};
///
/// let image = Device::best().upload(&array![[1_u8, 2, 3], [4, 5, 6]])?;
/// let upright = Rotate::new(90.0).expand(true).run(&image)?;
/// assert_eq!(upright.to_host()?, array![[3, 6], [2, 5], [1, 4]]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Rotate {
    degrees: f64,
    interpolation: Interpolation,
    expands: bool,
    fill: f64,
    weights_by_alpha: bool,
}

impl Rotate {
    /// A turn by this many **degrees**.
    pub fn new(degrees: f64) -> Self {
        let interpolation = Interpolation::default();
        Self { degrees, interpolation, expands: false, fill: 0.0, weights_by_alpha: false }
    }

    /// How values between pixels are found.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self { interpolation, ..self }
    }

    /// Whether the result grows to hold all of the image, as with SciPy's `reshape=True`. By
    /// default it keeps the image's size, and loses the corners.
    pub fn expand(self, expands: bool) -> Self {
        Self { expands, ..self }
    }

    /// The value of every channel outside the image, which the sample type must hold. The default
    /// is zero.
    pub fn fill(self, fill: f64) -> Self {
        Self { fill, ..self }
    }

    /// Whether the last of 2 or 4 channels is alpha, by which the others are weighted, so that the
    /// colour of transparent pixels never bleeds into visible ones. By default it is not.
    ///
    /// ```
    /// use warpline::{Device, Rotate, ndarray::array};
    ///
    /// // Grey and alpha: a visible 200 beside a hidden 0.
    /// let image = Device::best().upload(&array![[[200_u8, 255], [0, 0]]])?;
    /// let turned = Rotate::new(90.0).weight_by_alpha(true).run(&image)?;
    /// assert_eq!(turned.to_vec()?, [200, 64, 200, 64]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn weight_by_alpha(self, weights_by_alpha: bool) -> Self {
        Self { weights_by_alpha, ..self }
    }

    /// The rows and columns of the result, for an image of that many. An empty image keeps its own.
    ///
    /// # Errors
    /// If the angle is not finite.
    pub fn output_size(&self, image_size: (usize, usize)) -> Result<(usize, usize)> {
        during("rotate", || self.size_for(image_size))
    }

    /// The turned image.
    ///
    /// # Errors
    /// If the angle is not finite, or the samples cannot hold the fill, or the image does not have
    /// 1 to 4 channels, or has 1 or 3 where alpha is asked for.
    pub fn run<T: Sample, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        let mut output =
            during("rotate", || image.device().unwritten(self.output_dim(image.raw_dim())?))?;
        self.run_into(image, &mut output)?;
        Ok(output)
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Sample, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("rotate", || {
            let device = image.device();
            output.expect("the output", device, self.output_dim(image.raw_dim())?.slice())?;
            let job = self.job::<T>(Image::of(image.layout()), Image::of(output.layout()))?;
            // SAFETY: the image is borrowed, and the output exclusively. They agree in device and
            // channels.
            unsafe {
                match device.backend() {
                    _ if output.is_empty() => {}
                    Backend::Cpu(_) => cpu::run(&job, size_of::<T>()),
                    Backend::Cuda(stream) => cuda::run::<T>(stream, &job)?,
                }
            }
            Ok(())
        })
    }

    fn output_dim<D: ImageDim>(&self, image: D) -> Result<D> {
        let size = self.size_for(size_of_image(image.slice())?)?;
        Ok(resized(image, size))
    }

    fn size_for(&self, (height, width): (usize, usize)) -> Result<(usize, usize)> {
        let (sin, cos) = self.sin_cos()?;
        let side = |along: usize, across: usize| {
            (cos.abs() * along as f64 + sin.abs() * across as f64 + 0.5) as usize
        };
        let grows = self.expands && height > 0 && width > 0;
        Ok(if grows { (side(height, width), side(width, height)) } else { (height, width) })
    }

    /// Exact for every multiple of 90°.
    fn sin_cos(&self) -> Result<(f64, f64)> {
        let degrees = self.degrees;
        ensure!(degrees.is_finite(), InvalidArgument, "the angle is {degrees} degrees");
        let quarters = (degrees % 360.0 / 90.0).round();
        let (sin, cos) = (degrees % 360.0 - 90.0 * quarters).to_radians().sin_cos();
        Ok([(sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin)][(quarters + 4.0) as usize % 4])
    }

    fn job<T: Sample>(&self, source: Image, target: Image) -> Result<Job> {
        let (sin, cos) = self.sin_cos()?;
        let centre = |length: i64| (length - 1) as f64 / 2.0;
        let (x, y) = (centre(target.width), centre(target.height));
        let x0 = centre(source.width) - x * cos + y * sin;
        let y0 = centre(source.height) - x * sin - y * cos;
        // A weight of zero would still let a neighbour's NaN in.
        let meets_pixels = sin * cos == 0.0 && x0.fract() == 0.0 && y0.fract() == 0.0;
        let is_nearest = meets_pixels || self.interpolation == Interpolation::Nearest;
        let half = if is_nearest { 0.5 } else { 0.0 };
        let fill = level::<T>("the fill", self.fill)?;
        let sampler = Sampler::new(&source, fill, is_nearest, self.weights_by_alpha)?;
        Ok(Job { source, target, x0: x0 + half, y0: y0 + half, cos, sin, sampler })
    }
}
