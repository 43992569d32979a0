use ndarray::Ix2;

use super::job::{Mapping, Sampling};
use crate::error::{Result, during};
use crate::ops::image::{Image, resized, size_of_image};
use crate::{Border, DeviceArray, Float, ImageDim, Interpolation, Sample, Storage, StorageMut};

/// Samples an image at a row and a column that are given for each pixel of the result.
///
/// It is `scipy.ndimage.map_coordinates`, for each channel alike. A coordinate that is not finite
/// gives the border's constant, or else zero. Integers round to the nearest level. Near a tie,
/// devices may differ by one.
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

impl Remap {
    /// Bilinear, with zeros beyond the image.
    pub fn new() -> Self {
        Self::default()
    }

    /// How values between pixels are found.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self { sampling: Sampling { interpolation, ..self.sampling } }
    }

    /// As [`Warp::border`](crate::Warp::border).
    pub fn border(self, border: Border) -> Self {
        Self { sampling: Sampling { border, ..self.sampling } }
    }

    /// As [`Rotate::weight_by_alpha`](crate::Rotate::weight_by_alpha).
    pub fn weight_by_alpha(self, weights_by_alpha: bool) -> Self {
        Self { sampling: Sampling { weights_by_alpha, ..self.sampling } }
    }

    /// An image with the shape of the maps and the channels of this one.
    ///
    /// # Errors
    /// If the maps differ in shape or are on another device, the border does not suit, or the image
    /// does not have 1 to 4 channels, or has 1 or 3 where alpha is asked for. An empty image can
    /// only be sampled with a constant border.
    pub fn run<T: Sample, D: ImageDim, C: Float>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        rows: &DeviceArray<C, Ix2, impl Storage>,
        columns: &DeviceArray<C, Ix2, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        let mut output = during("remap", || {
            size_of_image(image.shape())?;
            image.device().unwritten(resized(image.raw_dim(), rows.dim()))
        })?;
        self.run_into(image, rows, columns, &mut output)?;
        Ok(output)
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Sample, D: ImageDim, C: Float>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        rows: &DeviceArray<C, Ix2, impl Storage>,
        columns: &DeviceArray<C, Ix2, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("remap", || {
            let device = image.device();
            size_of_image(image.shape())?;
            device.expect_same("the map of rows", rows.device())?;
            columns.expect("the map of columns", device, rows.shape())?;
            output.expect("the output", device, resized(image.raw_dim(), rows.dim()).slice())?;
            let mapping = if size_of::<C>() == 4 { Mapping::MapsF32 } else { Mapping::MapsF64 };
            let mut job = self.sampling.job::<T>(
                Image::of(image.layout()),
                Image::of(output.layout()),
                mapping,
            )?;
            job.maps = [rows.layout().plane(), columns.layout().plane()];
            // SAFETY: the image and the maps are borrowed, and the output exclusively. They agree
            // in device, and the output has the maps' shape and the image's channels.
            unsafe { job.run::<T>(device) }
        })
    }
}
