//! Separable filters: Gaussian, box, minimum and maximum.

mod cpu;
mod cuda;
mod line;
mod pass;

use ndarray::Dimension;

use self::line::{LARGEST, Line, Operation};
use self::pass::Job;
use crate::compute::Rule;
use crate::error::{Result, ensure};
use crate::ops::image::checked_constant;
use crate::ops::image::windowed::{self, InBands, Needs};
use crate::{Border, Convolvable, DeviceArray, Storage, StorageMut, View, ViewMut, Windowed};

const MOST_AXES: usize = 4;

/// A Gaussian, box, minimum or maximum filter of an array of one to four axes.
///
/// It has a sigma or a size for each axis. A sigma of 0 or a size of 1 leaves an axis alone, so a
/// colour image or a stack of images needs nothing special. A window may be larger than the array.
/// The result has the array's shape and type: `u8`, `u16`, `f32` or `f64`.
///
/// These are SciPy's filters, but the default [`Border`] is `Nearest`, and integers are rounded to
/// the nearest level once, at the end. Near a tie, devices may differ by one.
///
/// ```
/// use warpline::{Device, Filter};
///
/// let photo = Device::best().full((480, 640, 3), 80_u8)?;
/// let blurred = Filter::gaussian([2.0, 2.0, 0.0]).run(&photo)?;
/// assert_eq!(blurred.min_max()?, (80, 80));
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Filter {
    windows: Windows,
    border: Border,
}

#[derive(Clone, Debug)]
enum Windows {
    Sigmas(Vec<f64>),
    Sizes(Operation, Vec<usize>),
}

impl Filter {
    /// `scipy.ndimage.gaussian_filter`, whose weights reach `int(4σ + 0.5)` to either side.
    pub fn gaussian(sigmas: impl AsRef<[f64]>) -> Self {
        Self { windows: Windows::Sigmas(sigmas.as_ref().into()), border: Border::default() }
    }

    /// The mean of a box: `scipy.ndimage.uniform_filter`. A window of an even size has one sample
    /// more before its centre than after it. A huge value or a NaN affects only its own windows.
    ///
    /// ```
    /// use warpline::{Device, Filter};
    ///
    /// let signal = Device::best().upload_slice(&[0_u8, 0, 90, 0, 30])?;
    /// assert_eq!(Filter::uniform([3]).run(&signal)?.to_vec()?, [0, 30, 30, 40, 20]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn uniform(sizes: impl AsRef<[usize]>) -> Self {
        Self::of_sizes(Operation::Mean, sizes.as_ref())
    }

    /// The least value in a box, or erosion: `scipy.ndimage.minimum_filter`. A NaN wins.
    ///
    /// ```
    /// use warpline::{Device, Filter};
    ///
    /// // An opening removes what is narrower than its window.
    /// let mask = Device::best().upload_slice(&[0_u8, 1, 0, 1, 1, 1, 0])?;
    /// let opened = Filter::maximum([3]).run(&Filter::minimum([3]).run(&mask)?)?;
    /// assert_eq!(opened.to_vec()?, [0, 0, 0, 1, 1, 1, 0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn minimum(sizes: impl AsRef<[usize]>) -> Self {
        Self::of_sizes(Operation::Least, sizes.as_ref())
    }

    /// The greatest value in a box, or dilation: `scipy.ndimage.maximum_filter`. A NaN wins.
    pub fn maximum(sizes: impl AsRef<[usize]>) -> Self {
        Self::of_sizes(Operation::Greatest, sizes.as_ref())
    }

    fn of_sizes(operation: Operation, sizes: &[usize]) -> Self {
        Self { windows: Windows::Sizes(operation, sizes.into()), border: Border::default() }
    }

    /// What a window finds beyond the edges: any [`Border`] but `Keep`.
    pub fn border(self, border: Border) -> Self {
        Self { border, ..self }
    }

    /// The filtered array.
    ///
    /// # Errors
    /// If there is not one sigma or size for each of one to four axes, a sigma is negative or not
    /// finite, a size is zero, a window has over 2²⁴ samples along an axis, or the border does not suit.
    pub fn run<T: Convolvable, D: Dimension>(
        &self,
        input: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        windowed::run(self, &input.view())
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory once warm.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Convolvable, D: Dimension>(
        &self,
        input: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        windowed::run_into(self, &input.view(), &mut output.view_mut())
    }

    /// The size of the window along each of that many axes.
    fn checked_sizes(&self, axes: usize) -> Result<Vec<usize>> {
        ensure!(
            (1..=MOST_AXES).contains(&axes),
            ShapeMismatch,
            "the array has {axes} axes, but must have 1 to {MOST_AXES}"
        );
        match &self.windows {
            Windows::Sigmas(sigmas) => {
                ensure!(
                    sigmas.len() == axes,
                    ShapeMismatch,
                    "the sigmas are {sigmas:?}, but the array needs {axes}; 0 leaves an axis alone"
                );
                let most = (LARGEST / 8 - 1) as f64;
                ensure!(
                    sigmas.iter().all(|sigma| (0.0..=most).contains(sigma)),
                    InvalidArgument,
                    "the sigmas are {sigmas:?}, but each must be from 0 to {most}"
                );
                Ok(sigmas.iter().map(|sigma| 2 * (4.0 * sigma + 0.5) as usize + 1).collect())
            }
            Windows::Sizes(_, sizes) => {
                ensure!(
                    sizes.len() == axes,
                    ShapeMismatch,
                    "the sizes are {sizes:?}, but the array needs {axes}; 1 leaves an axis alone"
                );
                ensure!(
                    sizes.iter().all(|size| (1..=LARGEST).contains(size)),
                    InvalidArgument,
                    "the sizes are {sizes:?}, but each must be from 1 to {LARGEST}"
                );
                Ok(sizes.clone())
            }
        }
    }

    /// What is done along each axis of an array that is not empty.
    fn lines(&self, shape: &[usize]) -> Result<(Operation, Vec<Line>)> {
        let (sizes, rule) = (self.checked_sizes(shape.len())?, Rule::of(self.border));
        let axes = || sizes.iter().copied().zip(shape.iter().copied());
        Ok(match self.windows {
            Windows::Sigmas(ref sigmas) => {
                let lines = axes().zip(sigmas).map(|((size, length), sigma)| {
                    Line::weighted(size, length, rule, |at| (-0.5 * (at / sigma).powi(2)).exp())
                });
                (Operation::Weighted, lines.collect::<Result<_>>()?)
            }
            Windows::Sizes(operation, _) => {
                let lines =
                    Vec::from_iter(axes().map(|(size, length)| Line::cut(size, length, rule)));
                let is_cut = lines.iter().zip(&sizes).any(|(line, &size)| line.size < size);
                // A mean counts the samples that its window meets more than once.
                if operation == Operation::Mean && is_cut {
                    let lines =
                        axes().map(|(size, length)| Line::weighted(size, length, rule, |_| 1.0));
                    return Ok((Operation::Weighted, lines.collect::<Result<_>>()?));
                }
                (operation, lines)
            }
        })
    }
}

impl<T: Convolvable, D: Dimension> Windowed<T, D> for Filter {
    type Output = T;
}

impl<T: Convolvable, D: Dimension> InBands<T, D, T> for Filter {
    const NAME: &'static str = "filter";

    fn needs(&self, input: D) -> Result<Needs<D>> {
        let sizes = self.checked_sizes(input.ndim())?;
        checked_constant::<T>(self.border)?;
        let passes = sizes.iter().filter(|&&size| size > 1).count();
        Ok(Needs {
            output: input,
            halo: (sizes[0] / 2, sizes[0] / 2),
            wraps: self.border == Border::Wrap,
            scratch_bytes: passes.saturating_sub(1).min(2) * size_of::<T::Convolved>(),
        })
    }

    unsafe fn run_rows(
        &self,
        input: &View<'_, T, D>,
        first: usize,
        output: &mut ViewMut<'_, T, D>,
    ) -> Result<()> {
        if output.is_empty() {
            return Ok(());
        }
        let (operation, lines) = self.lines(input.shape())?;
        let (rule, constant) =
            (Rule::of(self.border), checked_constant::<T>(self.border)?.to_f64());
        let job = Job { operation, lines, first, rule, constant };
        // SAFETY: the input is borrowed, and the output exclusively. The caller vouches for its shape.
        unsafe { job.run(input.device(), input.layout(), output.layout()) }
    }
}
