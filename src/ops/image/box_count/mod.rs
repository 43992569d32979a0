//! Box counting, and the fractal dimension that follows from it.

mod cpu;
mod cuda;
mod pass;

use ndarray::Ix2;

use self::pass::{LEVELS, Pass};
use crate::device::Backend;
use crate::error::{Result, during};
use crate::{DeviceArray, Real, Storage};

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
    _options: (),
}

impl BoxCount {
    /// Counts every size of box.
    pub fn new() -> Self {
        Self::default()
    }

    /// The counts, on the host. It waits for the queue.
    pub fn run<T: Real>(&self, mask: &DeviceArray<T, Ix2, impl Storage>) -> Result<BoxCounts> {
        during("box count", || {
            let (height, width) = mask.dim();
            let levels = height.min(width).checked_ilog2().unwrap_or(0) as usize;
            let passes = levels.div_ceil(LEVELS);
            let pass = Pass::over::<T>(mask.layout());
            // SAFETY: the mask is borrowed, and is not empty if there is any pass.
            let counts = unsafe {
                match mask.device().backend() {
                    _ if passes == 0 => Vec::new(),
                    Backend::Cpu(_) => cpu::run(pass, size_of::<T>(), passes)?,
                    Backend::Cuda(stream) => cuda::run(stream, pass, size_of::<T>(), passes)?,
                }
            };
            let counts = counts[..levels].iter().map(|&count| count as usize).collect();
            Ok(BoxCounts { sides: (0..levels).map(|level| 1 << level).collect(), counts })
        })
    }
}

/// What [`BoxCount`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct BoxCounts {
    sides: Vec<usize>,
    counts: Vec<usize>,
}

impl BoxCounts {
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
