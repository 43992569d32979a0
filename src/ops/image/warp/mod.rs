//! Images sampled where a matrix or a pair of maps says.

mod cpu;
mod cuda;
mod job;
mod remap;

use self::job::{Mapping, Sampling};
pub use self::remap::Remap;
use crate::error::{Result, during, ensure};
use crate::ops::image::{Image, resized, size_of_image};
use crate::{Border, DeviceArray, ImageDim, Interpolation, Sample, Storage, StorageMut};

/// An affine or perspective warp of an image.
///
/// The matrix takes a pixel of the **output**, as (row, column, 1), to its place in the input, as
/// in `scipy.ndimage.affine_transform`. OpenCV's matrices go the other way, with the column first.
/// Integers round to the nearest level. Near a tie, devices may differ by one.
///
/// ```
/// use warpline::{Device, Warp, ndarray::array};
///
/// let image = Device::best().upload(&array![[10_u8, 20, 40]])?;
/// let moved = Warp::affine([[1.0, 0.0, 0.0], [0.0, 1.0, 0.5]]).run(&image)?;
/// assert_eq!(moved.to_vec()?, [15, 30, 20]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Warp {
    matrix: [[f64; 3]; 3],
    size: Option<(usize, usize)>,
    sampling: Sampling,
}

impl Warp {
    const AFFINE_ROW: [f64; 3] = [0.0, 0.0, 1.0];

    /// The matrix's rows give the input's row and column.
    pub fn affine([row, column]: [[f64; 3]; 2]) -> Self {
        Self::perspective([row, column, Self::AFFINE_ROW])
    }

    /// The matrix's first two rows give the input's row and column, once they are divided by what
    /// the third gives. Where that is zero, the result is the border's constant, or else zero.
    pub fn perspective(matrix: [[f64; 3]; 3]) -> Self {
        Self { matrix, size: None, sampling: Sampling::default() }
    }

    /// The rows and columns of the result. By default they are the image's.
    pub fn size(self, size: (usize, usize)) -> Self {
        Self { size: Some(size), ..self }
    }

    /// How values between pixels are found. The default is bilinear.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self { sampling: Sampling { interpolation, ..self.sampling }, ..self }
    }

    /// What lies beyond the image: any [`Border`] but `Keep`. The default is `Constant(0.0)`.
    /// `Constant` and `Wrap` are SciPy's `grid-constant` and `grid-wrap`.
    pub fn border(self, border: Border) -> Self {
        Self { sampling: Sampling { border, ..self.sampling }, ..self }
    }

    /// As [`Rotate::weight_by_alpha`](crate::Rotate::weight_by_alpha).
    pub fn weight_by_alpha(self, weights_by_alpha: bool) -> Self {
        Self { sampling: Sampling { weights_by_alpha, ..self.sampling }, ..self }
    }

    /// The warped image.
    ///
    /// # Errors
    /// If the matrix is not finite, the size has a zero, the border does not suit, or the image does
    /// not have 1 to 4 channels, or has 1 or 3 where alpha is asked for. An empty image can only be
    /// given a size with a constant border.
    pub fn run<T: Sample, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        let mut output =
            during("warp", || image.device().unwritten(self.output_dim(image.raw_dim())?))?;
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
        during("warp", || {
            output.expect(
                "the output",
                image.device(),
                self.output_dim(image.raw_dim())?.slice(),
            )?;
            let mapping = if self.matrix[2] == Self::AFFINE_ROW {
                Mapping::Affine
            } else {
                Mapping::Perspective
            };
            let mut job = self.sampling.job::<T>(
                Image::of(image.layout()),
                Image::of(output.layout()),
                mapping,
            )?;
            job.matrix = self.matrix;
            // SAFETY: the image is borrowed, and the output exclusively. They agree in device and
            // channels.
            unsafe { job.run::<T>(image.device()) }
        })
    }

    fn output_dim<D: ImageDim>(&self, image: D) -> Result<D> {
        for (index, entry) in self.matrix.as_flattened().iter().enumerate() {
            let (row, column) = (index / 3, index % 3);
            ensure!(
                entry.is_finite(),
                InvalidArgument,
                "the matrix has {entry} at [{row}, {column}], but must be finite"
            );
        }
        let own_size = size_of_image(image.slice())?;
        let Some((rows, columns)) = self.size else { return Ok(resized(image, own_size)) };
        ensure!(
            rows > 0 && columns > 0,
            InvalidArgument,
            "the size is [{rows}, {columns}], but must have no zero"
        );
        Ok(resized(image, (rows, columns)))
    }
}
