//! Rotation of an image about its centre.

use std::marker::PhantomData;

use ndarray::{Ix1, aview1};

use super::sampler::{Mapping, Operands, PerFrame, Places, Sampling, sampling_options, sin_cos};
use crate::compute::level;
use crate::error::{Result, during, ensure};
use crate::{Border, DeviceArray, Float, ImageDim, Real, Storage, StorageMut, View};

/// Turns an image, or each of a stack, anticlockwise about its centre, blending its edges into a fill.
///
/// It is `scipy.ndimage.rotate` with `reshape=False, order=1, mode='grid-constant'`. Integers are
/// within one level of the exact result, and so may differ by one between devices. A multiple of
/// 90° copies pixels exactly, unless it is a quarter turn without [`expand`](Self::expand) and the
/// sides differ by an odd number. `A` is the device array of angles, if it borrows one.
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
pub struct Rotate<A = ()> {
    degrees: f64,
    per_frame: Option<PerFrame>,
    expands: bool,
    sampling: Sampling,
    borrowed: PhantomData<A>,
}

impl Rotate {
    /// A turn by this many **degrees**.
    pub fn new(degrees: f64) -> Self {
        Self::by(degrees, None)
    }

    /// A turn of each frame by its own angle. Frames count in row-major order.
    ///
    /// ```
    /// use warpline::ndarray::{Axis, array};
    /// use warpline::{Device, Rotate};
    ///
    /// let stack = Device::best().upload(&array![[[1_u8, 2], [3, 4]], [[5, 6], [7, 8]]])?;
    /// let turned = Rotate::each([90.0, 180.0]).axes([Axis(1), Axis(2)]).run(&stack)?;
    /// assert_eq!(turned.to_vec()?, [2, 4, 1, 3, 8, 7, 6, 5]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn each(degrees: impl AsRef<[f64]>) -> Self {
        Self::by(0.0, Some(PerFrame::of_host(&aview1(degrees.as_ref()))))
    }

    /// [`each`](Self::each), with angles that stay on the device. One that is not finite makes its
    /// frame the fill.
    pub fn each_on_device<F: Float>(
        degrees: &DeviceArray<F, Ix1, impl Storage>,
    ) -> Rotate<View<'_, F, Ix1>> {
        Rotate::by(0.0, Some(PerFrame::of_device(degrees)))
    }
}

impl<A> Rotate<A> {
    fn by(degrees: f64, per_frame: Option<PerFrame>) -> Self {
        let sampling = Sampling::default();
        Self { degrees, per_frame, expands: false, sampling, borrowed: PhantomData }
    }

    /// Whether the result grows to hold all of the image, as with SciPy's `reshape=True`. By
    /// default it keeps the image's size, and loses the corners.
    pub fn expand(self, expands: bool) -> Self {
        Self { expands, ..self }
    }

    /// The value of every channel outside the image, which the sample type must hold. The default
    /// is zero. It is a [`border`](Self::border) of that constant.
    pub fn fill(self, fill: f64) -> Self {
        self.border(Border::Constant(fill))
    }

    sampling_options!();

    /// The rows and columns of the result, for an image of that many. An empty image keeps its own.
    ///
    /// # Errors
    /// If the angle is not finite, or frames with their own angles are to expand.
    pub fn output_size(&self, image_size: (usize, usize)) -> Result<(usize, usize)> {
        during("rotate", || self.size_for(image_size))
    }

    /// The turned image.
    ///
    /// # Errors
    /// If an angle on the host is not finite, there is not one for each frame, or the axes, the fill,
    /// the type or the channels do not suit the options.
    pub fn run<T: Real, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        let mut output =
            during("rotate", || image.device().unwritten(self.output_dim(image.raw_dim())?.0))?;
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
        during("rotate", || {
            let (dim, axes) = self.output_dim(image.raw_dim())?;
            let arrays = Operands::checked(image, output, dim.slice(), &axes)?;
            if let Border::Constant(fill) = self.sampling.border {
                level::<T>("the fill", fill)?;
            }
            let places = match &self.per_frame {
                Some(angles) => Places::PerFrame(Mapping::Turn, angles),
                None => Places::Turn(self.degrees),
            };
            // SAFETY: the image and the angles are borrowed, and the output exclusively.
            unsafe { self.sampling.run(arrays, places) }
        })
    }

    fn output_dim<D: ImageDim>(&self, mut dim: D) -> Result<(D, [usize; 2])> {
        let [rows, columns] = self.sampling.axes.of_image(dim.slice())?;
        (dim[rows], dim[columns]) = self.size_for((dim[rows], dim[columns]))?;
        Ok((dim, [rows, columns]))
    }

    fn size_for(&self, (height, width): (usize, usize)) -> Result<(usize, usize)> {
        let degrees = self.degrees;
        ensure!(degrees.is_finite(), InvalidArgument, "the angle is {degrees} degrees");
        ensure!(
            !self.expands || self.per_frame.is_none(),
            InvalidArgument,
            "frames with their own angles cannot expand, since their sizes would differ"
        );
        if !self.expands || height == 0 || width == 0 {
            return Ok((height, width));
        }
        let (sin, cos) = sin_cos(degrees);
        let side = |along: usize, across: usize| {
            (cos.abs() * along as f64 + sin.abs() * across as f64 + 0.5) as usize
        };
        Ok((side(height, width), side(width, height)))
    }
}
