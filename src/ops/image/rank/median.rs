//! The median filter.

use ndarray::{Axis, IxDyn, aview0};

use super::{Job, Wanted};
use crate::error::{Result, ensure};
use crate::layout::{self, Axes, Layout};
use crate::ops::image::spans::{self, Span};
use crate::ops::image::stack::NamedAxes;
use crate::ops::image::windowed::{self, InBands, Needs};
use crate::{
    Border, Device, DeviceArray, ImageDim, Real, Storage, StorageMut, View, ViewMut, Windowed,
};

const LARGEST: usize = 31;

/// Replaces each sample by the median of a square window around it, each channel and frame on
/// its own. [`Rank`](crate::Rank) takes any other window.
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
    axes: NamedAxes,
    border: Border,
}

impl Median {
    /// A window of `size`×`size` pixels, where `size` is odd and at most 31.
    pub fn new(size: usize) -> Self {
        Self { size, axes: NamedAxes::default(), border: Border::default() }
    }

    /// The axes of the rows and of the columns. Every other is carried along, as frames or channels.
    /// The default is H×W or H×W×C.
    ///
    /// ```
    /// use warpline::{Device, Median, ndarray::Axis};
    ///
    /// let video = Device::best().full((25, 48, 64, 3), 80_u8)?;
    /// let smooth = Median::new(3).axes([Axis(1), Axis(2)]).run(&video)?;
    /// assert_eq!(smooth.min_max()?, (80, 80));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: NamedAxes::new(axes), ..self }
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
    /// If the size is even or above 31, the axes do not suit the array, or its samples
    /// cannot hold the border's constant.
    pub fn run<T: Real, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        windowed::run(self, &image.view())
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Real, D: ImageDim>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        windowed::run_into(self, &image.view(), &mut output.view_mut())
    }

    fn spans(&self, shape: &[usize]) -> Result<[Span; 2]> {
        let size = self.size;
        ensure!(
            size % 2 == 1 && size <= LARGEST,
            InvalidArgument,
            "the size is {size}, but must be odd and at most {LARGEST}"
        );
        Ok(self.axes.of_image(shape)?.map(|axis| Span { axis, offset: -(size as i64 / 2), size }))
    }
}

impl<T: Real, D: ImageDim> Windowed<T, D> for Median {
    type Output = T;
}

impl<T: Real, D: ImageDim> InBands<T, D, T> for Median {
    const NAME: &'static str = "median";

    fn needs(&self, image: D) -> Result<Needs<D>> {
        let spans = self.spans(image.slice())?.map(|span| (span, self.border));
        self.border.checked_constant::<T>()?;
        Ok(spans::needs(image, spans, 0))
    }

    unsafe fn run_rows(
        &self,
        image: &View<'_, T, D>,
        first: usize,
        output: &mut ViewMut<'_, T, D>,
    ) -> Result<()> {
        let ((device, source), target) = (image.erased(), output.layout());
        let (spans, count, set) =
            (self.spans(image.shape())?, self.size * self.size, aview0(&true));
        let job = Job {
            mask: set.broadcast(IxDyn(&[self.size; 2])).expect("one element fills any shape"),
            count,
            wanted: Wanted::Nth(count / 2),
            heights: None,
            spans: Axes::from_slice(&spans),
            border: self.border,
        };
        // SAFETY: the image is borrowed, and the output exclusively. The caller vouches that the
        // output has the shape of some of the image's rows.
        unsafe {
            job.run(device, (source, T::DTYPE), first, target)?;
            if self.border == Border::Keep {
                copy_edges(device, source, first, target, spans)?;
            }
        }
        Ok(())
    }
}

/// Copies the pixels whose windows do not fit in `source` to `target`, which stands for
/// its rows from `first` on.
///
/// # Safety
/// As for [`layout::copy`] of those rows.
unsafe fn copy_edges(
    device: &Device,
    source: &Layout,
    first: usize,
    target: &Layout,
    spans: [Span; 2],
) -> Result<()> {
    let rows = source.narrowed(0, first, target.shape[0]);
    for Span { axis, size, .. } in spans {
        let (radius, offset) = (size / 2, if axis == 0 { first } else { 0 });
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
