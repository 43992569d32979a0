//! Lines, images and volumes sampled where arrays of coordinates say.

use ndarray::{Dimension, Ix2};

use super::sampler::{Operands, Places, Sampling, sampling_options};
use crate::dtype::DType;
use crate::error::{Result, during, ensure};
use crate::layout::{Axes, Layout};
use crate::{Device, DeviceArray, Float, ImageDim, Real, Storage, StorageMut};

/// Samples an image at a row and a column that are given for each pixel of the result.
///
/// It is `scipy.ndimage.map_coordinates`, for each frame and channel alike. A coordinate that is not
/// finite gives the border's constant, or else zero. Integers round to the nearest level. Near a
/// tie, devices may differ by one.
///
/// ```
/// use warpline::{Device, Remap, ndarray::array};
///
/// let device = Device::best();
/// let image = device.upload(&array![[10_u8, 20], [30, 40]])?;
/// let rows = device.upload(&array![[0.5, 1.0, f32::NAN]])?;
/// let columns = device.upload(&array![[0.5, 0.0, 0.0]])?;
/// assert_eq!(Remap::new().run(&image, &rows, &columns)?.to_vec()?, [25, 30, 0]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Remap {
    sampling: Sampling,
}

/// The array of coordinates along each axis. All have one shape.
struct Maps {
    layouts: Axes<Layout>,
    dtype: DType,
}

impl Remap {
    /// Bilinear, with zeros beyond the image.
    pub fn new() -> Self {
        Self::default()
    }

    sampling_options!();

    /// An image with the shape of the maps, and the frames and channels of this one.
    ///
    /// # Errors
    /// If the maps differ in shape or are on another device, or the axes, the border, the type or the
    /// channels do not suit the options. An empty image can only be sampled with a constant border.
    pub fn run<T: Real, D: ImageDim, C: Float>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        rows: &DeviceArray<C, Ix2, impl Storage>,
        columns: &DeviceArray<C, Ix2, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        during("remap", || self.sample(image, &Maps::of_pair(image.device(), rows, columns)?))
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory once warm.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Real, D: ImageDim, C: Float>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        rows: &DeviceArray<C, Ix2, impl Storage>,
        columns: &DeviceArray<C, Ix2, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("remap", || {
            self.sample_into(image, &Maps::of_pair(image.device(), rows, columns)?, output)
        })
    }

    /// [`run`](Self::run) along one to three axes, with all the maps in one array, as SciPy has them.
    /// Its first axis has a map for each of those. A map may start with the axes of the frames, or
    /// with one for them all. Each frame then has its own places, as in optical flow.
    ///
    /// ```
    /// use warpline::{Device, Remap, ndarray::array};
    ///
    /// let device = Device::best();
    /// let (line, places) = (device.upload_slice(&[10_u8, 30])?, array![[0.25, 1.0, 0.5]]);
    /// assert_eq!(Remap::new().run_at(&line, &device.upload(&places)?)?.to_vec()?, [15, 30, 20]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `run`, or if the coordinates have no such shape.
    pub fn run_at<T: Real, D: Dimension, C: Float>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        coordinates: &DeviceArray<C, impl Dimension, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        during("remap", || self.sample(image, &Maps::of(image.device(), coordinates)?))
    }

    /// [`run_at`](Self::run_at), into an array or view of yours.
    ///
    /// # Errors
    /// As for `run_at`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_at_into<T: Real, D: Dimension, C: Float>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        coordinates: &DeviceArray<C, impl Dimension, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("remap", || self.sample_into(image, &Maps::of(image.device(), coordinates)?, output))
    }

    fn sample<T: Real, D: Dimension>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        maps: &Maps,
    ) -> Result<DeviceArray<T, D>> {
        let mut dim = image.raw_dim();
        self.plan(dim.slice_mut(), maps)?;
        let mut output = image.device().unwritten(dim)?;
        self.sample_into(image, maps, &mut output)?;
        Ok(output)
    }

    fn sample_into<T: Real, D: Dimension>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        maps: &Maps,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        let mut dim = image.raw_dim();
        let axes = self.plan(dim.slice_mut(), maps)?;
        let arrays = Operands::checked(image, output, dim.slice(), &axes)?;
        // SAFETY: the image and the maps are borrowed on one device, and the output exclusively.
        unsafe { self.sampling.run(arrays, Places::Maps(&maps.layouts, maps.dtype)) }
    }

    /// The axes of an input of this shape, which becomes that of the output.
    fn plan(&self, shape: &mut [usize], maps: &Maps) -> Result<Axes<usize>> {
        let axes = self.sampling.checked_axes(shape, maps.layouts.len())?;
        for (&axis, &length) in axes.iter().rev().zip(maps.layouts[0].shape.iter().rev()) {
            shape[axis] = length;
        }
        Ok(axes)
    }
}

impl Maps {
    fn of_pair<C: Float>(
        device: &Device,
        rows: &DeviceArray<C, Ix2, impl Storage>,
        columns: &DeviceArray<C, Ix2, impl Storage>,
    ) -> Result<Self> {
        device.expect_same("the map of rows", rows.device())?;
        columns.expect("the map of columns", device, rows.shape())?;
        let layouts = [rows.layout(), columns.layout()].into_iter().cloned().collect();
        Ok(Self { layouts, dtype: DType::of::<C>() })
    }

    fn of<C: Float>(
        device: &Device,
        coordinates: &DeviceArray<C, impl Dimension, impl Storage>,
    ) -> Result<Self> {
        device.expect_same("the array of coordinates", coordinates.device())?;
        let (all, shape) = (coordinates.layout(), coordinates.shape());
        ensure!(
            matches!(*shape, [count @ 1..=3, ref map @ ..] if map.len() >= count),
            ShapeMismatch,
            "the coordinates have shape {shape:?}, which is not 1 to 3 maps with at least as many axes"
        );
        let layouts = (0..shape[0]).map(|axis| all.narrowed(0, axis, 1).without_axis(0)).collect();
        Ok(Self { layouts, dtype: DType::of::<C>() })
    }
}
