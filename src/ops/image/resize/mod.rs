//! Resizing, with a filter that widens as the image shrinks.

mod cpu;
mod cuda;
mod scale;

use self::scale::Scale;
use crate::device::Backend;
use crate::error::{Result, during, ensure};
use crate::ops::image::sampler::expect_alpha;
use crate::ops::image::{Image, resized, size_of_image};
use crate::{DeviceArray, ImageDim, Sample, Storage, StorageMut};

/// Rows of fewer pixels leave most threads or lanes idle.
const NARROWEST: i64 = 16;

/// The most source samples that an output may be made from along one axis.
const MOST_TAPS: u32 = 1 << 30;

/// How [`Resize`] finds a pixel. These are Pillow's filters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Resampling {
    /// A copy of the pixel under its centre, which suits labels and masks.
    Nearest,
    /// The mean of the pixels whose centres it covers.
    Box,
    /// A triangle of weights.
    #[default]
    Bilinear,
    /// The Catmull-Rom spline, which is sharper.
    Bicubic,
    /// Three lobes of a windowed sinc, which is the sharpest, and rings the most.
    Lanczos,
}

/// Gives an image other rows and columns.
///
/// It is Pillow's `resize` of a float image, which filters as it shrinks, so that fine detail does
/// not alias. Integers are rounded and clamped once, at the end. Near a tie, devices may differ by one.
///
/// ```
/// use warpline::{Device, Resampling, Resize, ndarray::array};
///
/// let image = Device::best().upload(&array![[10_u8, 20, 0, 0], [30, 40, 0, 8]])?;
/// let half = Resize::new((1, 2)).resampling(Resampling::Box).run(&image)?;
/// assert_eq!(half.to_vec()?, [25, 2]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Resize {
    size: (usize, usize),
    resampling: Resampling,
    weights_by_alpha: bool,
}

/// One validated call, for either back end.
struct Job {
    source: Image,
    target: Image,
    down: Scale,
    across: Scale,
    weights_by_alpha: bool,
}

impl Job {
    /// The factor on each result that undoes the weights' headroom.
    fn gain(&self) -> f32 {
        (self.down.headroom * self.across.headroom).recip() as f32
    }
}

impl Resize {
    /// To this many **rows and columns**. Pillow and OpenCV take the width first.
    pub fn new(size: (usize, usize)) -> Self {
        Self { size, resampling: Resampling::default(), weights_by_alpha: false }
    }

    /// How a pixel is found. The default is bilinear.
    pub fn resampling(self, resampling: Resampling) -> Self {
        Self { resampling, ..self }
    }

    /// Whether the last of 2 or 4 channels is alpha, by which the others are weighted, so that the
    /// colour of transparent pixels never bleeds into visible ones. By default it is not.
    pub fn weight_by_alpha(self, weights_by_alpha: bool) -> Self {
        Self { weights_by_alpha, ..self }
    }

    /// The resized image.
    ///
    /// # Errors
    /// If the size has a zero, or the image is empty, or does not have 1 to 4 channels, or has 1 or
    /// 3 where alpha is asked for.
    pub fn run<T: Sample, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        let mut output =
            during("resize", || image.device().unwritten(self.output_dim(image.raw_dim())?))?;
        self.run_into(image, &mut output)?;
        Ok(output)
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory once warm.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Sample, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("resize", || {
            let device = image.device();
            output.expect("the output", device, self.output_dim(image.raw_dim())?.slice())?;
            let job = self.job(
                Image::of(image.layout()),
                Image::of(output.layout()),
                size_of::<T>() == 4,
            )?;
            // SAFETY: the image is borrowed, and the output exclusively. They agree in device and
            // channels, and neither is empty.
            unsafe {
                match device.backend() {
                    Backend::Cpu(_) => cpu::run(&job, size_of::<T>()),
                    Backend::Cuda(stream) => cuda::run(stream, &job, T::NAME),
                }
            }
        })
    }

    fn output_dim<D: ImageDim>(&self, image: D) -> Result<D> {
        let ((rows, columns), (height, width)) = (self.size, size_of_image(image.slice())?);
        ensure!(
            rows > 0 && columns > 0,
            InvalidArgument,
            "the size is [{rows}, {columns}], but must have no zero"
        );
        ensure!(
            height > 0 && width > 0,
            Empty,
            "an image of [{height}, {width}] has no pixels to resize"
        );
        Ok(resized(image, self.size))
    }

    fn job(&self, source: Image, target: Image, is_float: bool) -> Result<Job> {
        expect_alpha(self.weights_by_alpha, &source)?;
        // Threads and lanes run along the rows, so those should be the long, dense axis.
        let larger = if source.height * source.width > target.height * target.width {
            source
        } else {
            target
        };
        let turns = match larger.height.min(larger.width) < NARROWEST {
            true => larger.height > larger.width,
            false => larger.is_column_major(),
        };
        let [source, target] = [source, target].map(|it| if turns { it.transposed() } else { it });
        let down = Scale::new(self.resampling, source.height, target.height, is_float);
        let across = Scale::new(self.resampling, source.width, target.width, is_float);
        ensure!(
            down.taps.max(across.taps) <= MOST_TAPS,
            Unsupported,
            "the size {:?} makes a pixel from over {MOST_TAPS} in a line; resize in two steps",
            self.size
        );
        let weights_by_alpha = self.weights_by_alpha && self.resampling != Resampling::Nearest;
        Ok(Job { source, target, down, across, weights_by_alpha })
    }
}
