//! The median filter.

mod cpu;
mod cuda;
mod network;

use crate::device::Backend;
use crate::error::{Result, ensure};
use crate::layout::{self, Layout};
use crate::ops::image::windowed::{self, InBands, Needs};
use crate::ops::image::{Window, size_of_image};
use crate::{
    Border, Device, DeviceArray, ImageDim, Sample, Storage, StorageMut, View, ViewMut, Windowed,
};

const LARGEST: usize = 31;

/// Replaces each sample by the median of a square window around it, each channel on its own.
///
/// It is `scipy.ndimage.median_filter`, but the default [`Border`] is `Nearest`, as in OpenCV. NaN
/// sorts last. The window may be larger than the image. Every device gives the same values.
///
/// ```
/// use warpline::{Device, Median, ndarray::array};
///
/// let speckled = Device::best().upload(&array![[5_u8, 5, 6], [5, 255, 6], [4, 6, 6]])?;
/// let smooth = Median::new(3).run(&speckled)?;
/// assert_eq!(smooth.to_host()?, array![[5, 5, 6], [5, 6, 6], [5, 6, 6]]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Median {
    size: usize,
    border: Border,
}

impl Median {
    /// A window of `size`×`size` pixels, where `size` is odd and at most 31.
    pub fn new(size: usize) -> Self {
        Self { size, border: Border::default() }
    }

    /// What the window finds beyond the edges.
    ///
    /// ```
    /// use warpline::{Border, Device, Median};
    ///
    /// let ones = Device::best().full((2, 3), 1_u8)?;
    /// let inner = Median::new(3).border(Border::Constant(0.0)).run(&ones)?;
    /// assert_eq!(inner.to_vec()?, [0, 1, 0, 0, 1, 0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn border(self, border: Border) -> Self {
        Self { border, ..self }
    }

    /// The filtered image, of the same shape.
    ///
    /// # Errors
    /// If the size is even or above 31, the image does not have 1 to 4 channels, or its samples
    /// cannot hold the border's constant.
    pub fn run<T: Sample, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        windowed::run(self, &image.view())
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
        windowed::run_into(self, &image.view(), &mut output.view_mut())
    }
}

impl<T: Sample, D: ImageDim> Windowed<T, D> for Median {
    type Output = T;
}

impl<T: Sample, D: ImageDim> InBands<T, D, T> for Median {
    const NAME: &'static str = "median";

    fn needs(&self, image: D) -> Result<Needs<D>> {
        let size = self.size;
        ensure!(
            size % 2 == 1 && size <= LARGEST,
            InvalidArgument,
            "the size is {size}, but must be odd and at most {LARGEST}"
        );
        size_of_image(image.slice())?;
        self.border.checked_constant::<T>()?;
        let wraps = self.border == Border::Wrap;
        Ok(Needs { output: image, halo: (size / 2, size / 2), wraps, scratch_bytes: 0 })
    }

    unsafe fn run_rows(
        &self,
        image: &View<'_, T, D>,
        first: usize,
        output: &mut ViewMut<'_, T, D>,
    ) -> Result<()> {
        let ((device, source), target) = (image.erased(), output.layout());
        let radius = self.size as i64 / 2;
        let window =
            Window::new::<T>(source, target, (first as i64 - radius, -radius), self.border)?;
        // SAFETY: the image is borrowed, and the output exclusively. The caller vouches that they
        // agree in device, width and channels, and that the output's rows are some of the image's.
        unsafe {
            match device.backend() {
                _ if output.is_empty() => return Ok(()),
                _ if radius == 0 => {
                    let rows = source.narrowed(0, first, target.shape[0]);
                    return layout::copy(device, target, &rows);
                }
                Backend::Cpu(_) => cpu::run(&window, self.size, size_of::<T>()),
                Backend::Cuda(stream) => cuda::run(stream, &window, self.size, size_of::<T>())?,
            }
            if self.border == Border::Keep {
                copy_frame(device, source, first, target, radius as usize)?;
            }
        }
        Ok(())
    }
}

/// Copies the pixels that are within `radius` of an edge of `source` to `target`, which stands for
/// its rows from `first` on.
///
/// # Safety
/// As for [`layout::copy`] of those rows.
unsafe fn copy_frame(
    device: &Device,
    source: &Layout,
    first: usize,
    target: &Layout,
    radius: usize,
) -> Result<()> {
    let rows = source.narrowed(0, first, target.shape[0]);
    for (axis, offset) in [(0, first), (1, 0)] {
        let (whole, length) = (source.shape[axis], target.shape[axis]);
        for edge in [[0, radius], [whole.saturating_sub(radius), whole]] {
            let [start, end] = edge.map(|at| at.saturating_sub(offset).min(length));
            let [to, from] = [target, &rows].map(|it| it.narrowed(axis, start, end - start));
            // SAFETY: the caller vouches for the rows, of which these are the same part.
            unsafe { layout::copy(device, &to, &from) }?;
        }
    }
    Ok(())
}
