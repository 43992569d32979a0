//! Connected regions of a mask.

mod cpu;
mod cuda;
mod job;

use ndarray::Dimension;

use self::job::Job;
use crate::device::Backend;
use crate::error::{Result, during, ensure};
use crate::{DeviceArray, Real, Storage, StorageMut};

const MOST_AXES: usize = 3;

/// Which elements touch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Connectivity {
    /// Those that share a face: 4 neighbours in an image, and 6 in a volume.
    #[default]
    Face,
    /// Also those that share an edge or a corner: 8 neighbours in an image, and 26 in a volume.
    Full,
}

/// Numbers the connected regions of a mask of up to three axes, in which an element that is not
/// zero is occupied.
///
/// It is `scipy.ndimage.label`. Regions count from 1 in the order of their first elements, on every
/// device, and the rest is 0.
///
/// ```
/// use warpline::{Connectivity, Device, Label, ndarray::array};
///
/// let mask = Device::best().upload(&array![[1_u8, 0, 1], [1, 0, 1], [0, 1, 0]])?;
/// let (labels, count) = Label::new().run(&mask)?;
/// assert_eq!((labels.to_host()?, count), (array![[1, 0, 2], [1, 0, 2], [0, 3, 0]], 3));
/// assert_eq!(Label::new().connectivity(Connectivity::Full).run(&mask)?.1, 1);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Label {
    connectivity: Connectivity,
}

impl Label {
    /// Regions whose elements share faces.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which elements touch.
    pub fn connectivity(self, connectivity: Connectivity) -> Self {
        Self { connectivity }
    }

    /// The number of each element's region, and the count of regions. It waits for that count.
    ///
    /// # Errors
    /// If the mask does not have one to three axes, or has over about 2³² elements.
    pub fn run<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
    ) -> Result<(DeviceArray<u32, D>, usize)> {
        let mut labels = during("label", || mask.device().unwritten(mask.raw_dim()))?;
        let count = self.run_into(mask, &mut labels)?;
        Ok((labels, count))
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory once warm.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
        labels: &mut DeviceArray<u32, D, impl StorageMut>,
    ) -> Result<usize> {
        during("label", || {
            let (device, shape) = (mask.device(), mask.shape());
            ensure!(
                (1..=MOST_AXES).contains(&shape.len()),
                ShapeMismatch,
                "the mask has shape {shape:?}, but must have 1 to {MOST_AXES} axes"
            );
            labels.expect("the output", device, shape)?;
            if mask.is_empty() {
                return Ok(0);
            }
            let joins_diagonals = self.connectivity == Connectivity::Full;
            let (job, _scratch) =
                Job::new::<T>(device, mask.layout(), labels.layout(), joins_diagonals)?;
            // SAFETY: the mask is borrowed, and the labels exclusively. They agree in device and
            // shape, and the scratch lasts until the work is queued.
            unsafe {
                match device.backend() {
                    Backend::Cpu(_) => Ok(cpu::run(&job)),
                    Backend::Cuda(stream) => cuda::run(device, stream, &job),
                }
            }
        })
    }
}
