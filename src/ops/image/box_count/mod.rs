//! Box counting, and the fractal dimension that follows from it.

mod cpu;
mod cuda;
mod pass;

use ndarray::{Axis, Ix2, IxDyn, SliceInfoElem};

use self::pass::{LEVELS, MOST_PASSES, Pass};
use super::stack::{NamedAxes, carried, images};
use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::{Device, DeviceArray, ImageDim, Real, Storage, host};

/// Counts the boxes of each size that hold an occupied pixel, reading the mask once.
///
/// A pixel is occupied if it is not zero; NaN is not zero. The sides are 1, 2, 4 and so on, up to
/// half the shorter side of the mask. The grid starts at the origin, and boxes that the edges cut
/// count too.
///
/// ```
/// use warpline::{BoxCount, Device, ndarray::Array2};
///
/// let sierpinski = Array2::from_shape_fn((256, 256), |(y, x)| u8::from(x & y == 0));
/// let boxes = BoxCount::new().run(&Device::best().upload(&sierpinski)?)?;
/// assert_eq!((&boxes.sides()[..3], &boxes.counts()[..3]), (&[1, 2, 4][..], &[6561, 2187, 729][..]));
/// assert!(boxes.dimension().is_some_and(|it| (it - 3_f64.log2()).abs() < 1e-12));
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BoxCount {
    axes: NamedAxes,
}

impl BoxCount {
    /// Counts every size of box.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the axes of the rows and the columns. Every frame and channel along the others is
    /// counted apart, by [`counts`](Self::counts) or [`run_each`](Self::run_each).
    pub fn axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: NamedAxes::new(axes) }
    }

    /// The counts, on the host. It waits for the queue.
    pub fn run<T: Real>(&self, mask: &DeviceArray<T, Ix2, impl Storage>) -> Result<BoxCounts> {
        during("box count", || self.count_to_host(mask.erased(), T::DTYPE))
    }

    /// The counts of each frame and channel of a stack, in row-major order. It waits for the queue.
    pub fn run_each<T: Real, D: ImageDim>(
        &self,
        masks: &DeviceArray<T, D, impl Storage>,
    ) -> Result<Vec<BoxCounts>> {
        let counts = self.counts(masks)?.to_host()?;
        let each = counts.lanes(Axis(counts.ndim() - 1)).into_iter();
        during("box count", || host::collected(each.len(), each.map(BoxCounts::new)))
    }

    /// The counts of a stack, left on the device. They have its other axes, and then one for the sides.
    ///
    /// ```
    /// use warpline::{BoxCount, Device, ndarray::Axis};
    ///
    /// let masks = Device::best().full((2, 8, 8), 1_u8)?;
    /// let counts = BoxCount::new().axes([Axis(1), Axis(2)]).counts(&masks)?;
    /// assert_eq!((counts.shape(), counts.to_vec()?), (&[2, 3][..], vec![64, 16, 4, 64, 16, 4]));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn counts<T: Real, D: ImageDim>(
        &self,
        masks: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<u64, IxDyn>> {
        during("box count", || self.count_on_device(masks.erased(), T::DTYPE))
    }

    fn count_to_host(
        &self,
        (device, mask): (&Device, &Layout),
        element: DType,
    ) -> Result<BoxCounts> {
        let (axes, mut counts) = (self.axes.of_image(&mask.shape)?, [0_u64; MOST_PASSES * LEVELS]);
        let (levels, bytes) = (levels_of(mask, axes), element.size());
        let first = Layout::row_major(host::address_of(counts.as_mut_ptr()), 8, &[]);
        for pass in first_passes(mask, element, axes, first) {
            // SAFETY: the mask is borrowed, and there are counts for all the passes of its one frame.
            unsafe {
                match device.backend() {
                    Backend::Cpu(_) => cpu::run(pass, bytes, levels.div_ceil(LEVELS)),
                    Backend::Cuda(it) => {
                        cuda::run_to_host(it, pass, bytes, levels.div_ceil(LEVELS))
                    }
                }
            }?;
        }
        Ok(BoxCounts::new(&counts[..levels]))
    }

    fn count_on_device(
        &self,
        (device, masks): (&Device, &Layout),
        element: DType,
    ) -> Result<DeviceArray<u64, IxDyn>> {
        let axes = self.axes.of_image(&masks.shape)?;
        let (levels, frames) = (levels_of(masks, axes), carried(&masks.shape, &axes));
        let passes = levels.div_ceil(LEVELS);
        let counts = device.zeros::<u64, _>([&frames[..], &[passes * LEVELS]].concat())?;
        for pass in first_passes(masks, element, axes, counts.layout().without_axis(frames.len())) {
            // SAFETY: the masks are borrowed, and each has new counts for all its passes.
            unsafe {
                match device.backend() {
                    Backend::Cpu(_) => cpu::run(pass, element.size(), passes),
                    Backend::Cuda(stream) => cuda::run(stream, pass, element.size(), passes),
                }
            }?;
        }
        let mut wanted = vec![SliceInfoElem::from(..); frames.len()];
        wanted.push((..levels).into());
        counts.slice_move(&wanted[..])
    }
}

/// How many sides of box fit.
fn levels_of(mask: &Layout, [rows, columns]: [usize; 2]) -> usize {
    mask.shape[rows].min(mask.shape[columns]).checked_ilog2().unwrap_or(0) as usize
}

/// None if no box fits. `counts` has the carried axes, with the first count of each mask.
fn first_passes(
    masks: &Layout,
    element: DType,
    axes: [usize; 2],
    counts: Layout,
) -> impl Iterator<Item = Pass> {
    let counts = counts.with_axis(axes[0].min(axes[1]), 1, 0).with_axis(axes[0].max(axes[1]), 1, 0);
    // A float's zero may have a sign.
    let sign = u64::from(element.is_float()) << (8 * element.size() - 1);
    let has_boxes = levels_of(masks, axes) > 0;
    let stacks = images([masks, &counts], &axes, None).take_while(move |_| has_boxes);
    stacks.map(move |[masks, counts]| Pass::new(masks, counts, !sign))
}

/// What [`BoxCount`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct BoxCounts {
    sides: Vec<usize>,
    counts: Vec<usize>,
}

impl BoxCounts {
    fn new<'a>(counts: impl IntoIterator<Item = &'a u64>) -> Self {
        let counts = Vec::from_iter(counts.into_iter().map(|&count| count as usize));
        Self { sides: (0..counts.len()).map(|level| 1 << level).collect(), counts }
    }

    /// The sides of the boxes, in pixels. There are none if the mask has under two rows or columns.
    pub fn sides(&self) -> &[usize] {
        &self.sides
    }

    /// For each side, the boxes that hold an occupied pixel.
    pub fn counts(&self) -> &[usize] {
        &self.counts
    }

    /// The least-squares slope of ln(count) against ln(1/side). There is none if no pixel is
    /// occupied, or with fewer than two sides.
    pub fn dimension(&self) -> Option<f64> {
        let levels = self.counts.len();
        let fewest = *self.counts.last().filter(|&&count| count > 0 && levels >= 2)? as f64;
        let (mut rise, mut run) = (0.0, 0.0);
        for (level, &count) in self.counts.iter().enumerate() {
            let from_mean = (levels - 1) as f64 / 2.0 - level as f64;
            rise += from_mean * (count as f64 / fewest).log2();
            run += from_mean * from_mean;
        }
        Some(rise / run)
    }
}
