//! Resizing, with a filter that widens as the image shrinks.

mod cpu;
mod cuda;
mod scale;
mod sums;

use ndarray::Axis;

use self::scale::Scale;
use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, during, ensure};
use crate::ops::image::Image;
use crate::ops::image::sampler::{Operands, channel_axis, stored_as};
use crate::ops::image::stack::{NamedAxes, images};
use crate::{Border, DeviceArray, ImageDim, Interpolation, Real, Storage, StorageMut, Warp};

/// Rows of fewer pixels leave most lanes idle, on the CPU and on a GPU.
const NARROWEST: [i64; 2] = [12, 4];

/// A longer sum in `f32` could stray by half a level of a `u16`, so it is made in `f64`.
const LONGEST_IN_F32: u32 = 128;

/// The most source samples that an output may be made from along one axis.
const MOST_TAPS: u32 = 1 << 30;

/// How [`Resize`] finds a pixel. These are Pillow's filters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Resampling {
    /// A copy of the pixel under its centre, which suits labels and masks, and takes every real type.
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

/// Gives an image, or each of a stack, other rows and columns.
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
    axes: NamedAxes,
    resampling: Resampling,
    weights_by_alpha: bool,
}

/// One validated call, for either back end.
struct Job {
    source: Image,
    target: Image,
    down: Scale,
    across: Scale,
    dtype: DType,
    /// The float in which samples are weighted and summed.
    cell: DType,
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
        let (axes, resampling) = Default::default();
        Self { size, axes, resampling, weights_by_alpha: false }
    }

    /// The axes of the rows and of the columns. The others, such as frames and channels, are carried
    /// along. By default the array is H×W or H×W×C.
    pub fn axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: NamedAxes::new(axes), ..self }
    }

    /// How a pixel is found. The default is bilinear.
    pub fn resampling(self, resampling: Resampling) -> Self {
        Self { resampling, ..self }
    }

    /// As [`Rotate::weight_by_alpha`](crate::Rotate::weight_by_alpha).
    pub fn weight_by_alpha(self, weights_by_alpha: bool) -> Self {
        Self { weights_by_alpha, ..self }
    }

    /// The resized image.
    ///
    /// # Errors
    /// If the size has a zero, the image has no pixels, or the axes, the type or the channels do not
    /// suit the options.
    pub fn run<T: Real, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        let mut output =
            during("resize", || image.device().unwritten(self.output_dim(image.raw_dim())?.0))?;
        self.run_into(image, &mut output)?;
        Ok(output)
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory once warm.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Real, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("resize", || {
            let (dim, axes) = self.output_dim(image.raw_dim())?;
            let channels = channel_axis(image.layout(), &axes, self.weights_by_alpha)?;
            let dtype = DType::of::<T>();
            // These would not survive a weight of 1 in `f32`.
            if self.resampling == Resampling::Nearest && dtype.size() >= 4 && dtype != DType::F32 {
                let zoom = Warp::zoom_grid([self.size.0, self.size.1]).axes(axes.map(Axis));
                let zoom = zoom.interpolation(Interpolation::Nearest).border(Border::Nearest);
                output.expect("the output", image.device(), dim.slice())?;
                return zoom.run_into(image, output);
            }
            let arrays = Operands::checked(image, output, dim.slice(), &axes)?;
            // SAFETY: the image is borrowed, and the output exclusively.
            unsafe { self.resize(arrays, channels) }
        })
    }

    /// # Safety
    /// On their device the source is readable, and the target is writable and overlaps nothing.
    unsafe fn resize(&self, arrays: Operands<'_>, channels: Option<usize>) -> Result<()> {
        let Operands { device, dtype, source, target, axes } = arrays;
        let dtype = stored_as(dtype, self.resampling != Resampling::Nearest)?;
        let narrowest = NARROWEST[usize::from(matches!(device.backend(), Backend::Cuda(_)))];
        for [source, target] in images([source, target], axes, channels) {
            let job = self.job([source, target], dtype, narrowest)?;
            // SAFETY: the caller vouches for the images, and those that are left are not empty.
            unsafe {
                match device.backend() {
                    Backend::Cpu(_) => cpu::run(&job)?,
                    Backend::Cuda(stream) => cuda::run(stream, &job)?,
                }
            }
        }
        Ok(())
    }

    fn output_dim<D: ImageDim>(&self, mut dim: D) -> Result<(D, [usize; 2])> {
        let axes = self.axes.of_image(dim.slice())?;
        let ((rows, columns), [height, width]) = (self.size, axes.map(|axis| dim[axis]));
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
        (dim[axes[0]], dim[axes[1]]) = self.size;
        Ok((dim, axes))
    }

    fn job(&self, [source, target]: [Image; 2], dtype: DType, narrowest: i64) -> Result<Job> {
        // Threads and lanes run along the rows, so those should be the long, dense axis.
        let larger = if source.height * source.width > target.height * target.width {
            source
        } else {
            target
        };
        let turns = match larger.height.min(larger.width) < narrowest {
            true => larger.height > larger.width,
            false => larger.is_column_major(),
        };
        let [source, target] = [source, target].map(|it| if turns { it.transposed() } else { it });
        let down = Scale::new(self.resampling, source.height, target.height, dtype);
        let across = Scale::new(self.resampling, source.width, target.width, dtype);
        let taps = down.taps.max(across.taps);
        ensure!(
            taps <= MOST_TAPS,
            Unsupported,
            "the size {:?} makes a pixel from over {MOST_TAPS} in a line; resize in two steps",
            self.size
        );
        let weights_by_alpha = self.weights_by_alpha && self.resampling != Resampling::Nearest;
        // The product of a colour and an alpha could overflow an `f32`.
        let is_double = dtype == DType::F64 || (dtype == DType::F32 && weights_by_alpha);
        let (cell, [down, across]) = match is_double || taps > LONGEST_IN_F32 {
            true => (DType::F64, [down, across].map(Scale::in_f64)),
            false => (DType::F32, [down, across]),
        };
        Ok(Job { source, target, down, across, dtype, cell, weights_by_alpha })
    }
}
