//! Distances to the nearest zero.

mod cpu;
mod cuda;
mod job;

use ndarray::{Axis, Dimension};

use self::job::{Job, Metric};
use super::bits::Source;
use super::volumes::VolumeAxes;
use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, during, ensure};
use crate::layout::Layout;
use crate::ops::image::stack::NamedAxes;
use crate::{Device, DeviceArray, Float, Real, Storage, StorageMut};

/// The exact distance from each element of a mask of up to three axes to the nearest that is zero.
///
/// It is `scipy.ndimage.distance_transform_edt`, or `distance_transform_cdt`. In a mask with no zero,
/// every distance is infinite. Its time hardly depends on the distances.
///
/// ```
/// use warpline::{Device, Distance, ndarray::array};
///
/// let mask = Device::best().upload(&array![[0_u8, 1], [1, 1]])?;
/// let distances = Distance::euclidean().sampling([3.0, 4.0]).run(&mask)?;
/// assert_eq!(distances.to_host()?, array![[0.0, 4.0], [3.0, 5.0]]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Distance {
    metric: Metric,
    sampling: Option<Vec<f64>>,
    axes: NamedAxes,
}

impl Distance {
    fn of(metric: Metric) -> Self {
        Self { metric, sampling: None, axes: NamedAxes::default() }
    }

    /// Along a straight line.
    #[doc(alias = "distance_transform_edt")]
    pub fn euclidean() -> Self {
        Self::of(Metric::Euclidean)
    }

    /// The sum of the distances along the axes.
    #[doc(alias = "distance_transform_cdt")]
    pub fn taxicab() -> Self {
        Self::of(Metric::Taxicab)
    }

    /// The greatest of the distances along the axes.
    pub fn chessboard() -> Self {
        Self::of(Metric::Chessboard)
    }

    /// The distance between neighbouring elements, along each axis that it works on. The default is 1.
    pub fn sampling(self, spacings: impl IntoIterator<Item = f64>) -> Self {
        Self { sampling: Some(spacings.into_iter().collect()), ..self }
    }

    /// Works along these one to three axes, and on each frame of the others alone.
    pub fn axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: NamedAxes::new(axes), ..self }
    }

    /// The distances.
    ///
    /// # Errors
    /// If the axes are not one to three of the mask's, or the sampling is not a positive number for
    /// each. One of them may have up to 2³¹ - 1 elements, and the others 65,536.
    pub fn run<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<f32, D>> {
        let mut out = during("distance", || mask.device().unwritten(mask.raw_dim()))?;
        self.run_into(mask, &mut out).map(|()| out)
    }

    /// [`run`](Self::run), into your array or view of `f32` or `f64`. It allocates no device memory
    /// once warm.
    pub fn run_into<T: Real, U: Float, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
        out: &mut DeviceArray<U, D, impl StorageMut>,
    ) -> Result<()> {
        during("distance", || {
            out.expect("the output", mask.device(), mask.shape())?;
            // SAFETY: the mask is borrowed, and the output exclusively. It has been checked.
            unsafe { self.measure(mask.erased(), T::DTYPE, out.layout(), None) }
        })
    }

    /// The distances, and the index of each element's nearest zero, or -1. The indices have a new first
    /// axis, with an entry for each axis that it works on. Every device picks the same among equals, unless
    /// the spacings differ.
    #[expect(clippy::type_complexity, reason = "it is a pair of arrays")]
    pub fn run_with_indices<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
    ) -> Result<(DeviceArray<f32, D>, DeviceArray<i32, D::Larger>)> {
        let (mut out, mut indices) = during("distance", || {
            let mut dim = mask.raw_dim().insert_axis(Axis(0));
            dim[0] = VolumeAxes::new(&self.axes, mask.shape())?.named.len();
            Ok((mask.device().unwritten(mask.raw_dim())?, mask.device().unwritten(dim)?))
        })?;
        self.run_with_indices_into(mask, &mut out, &mut indices).map(|()| (out, indices))
    }

    /// [`run_with_indices`](Self::run_with_indices), into arrays or views of yours.
    pub fn run_with_indices_into<T: Real, U: Float, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
        out: &mut DeviceArray<U, D, impl StorageMut>,
        indices: &mut DeviceArray<i32, D::Larger, impl StorageMut>,
    ) -> Result<()> {
        during("distance", || {
            let (device, shape) = (mask.device(), mask.shape());
            let rank = VolumeAxes::new(&self.axes, shape)?.named.len();
            out.expect("the output", device, shape)?;
            indices.expect("the array of indices", device, &[&[rank], shape].concat())?;
            // SAFETY: the mask is borrowed, and the outputs exclusively. They have been checked.
            unsafe { self.measure(mask.erased(), T::DTYPE, out.layout(), Some(indices.layout())) }
        })
    }

    /// # Safety
    /// The mask is readable on the device. The outputs fit it, are writable there and overlap nothing.
    unsafe fn measure(
        &self,
        (device, mask): (&Device, &Layout),
        element: DType,
        out: &Layout,
        indices: Option<&Layout>,
    ) -> Result<()> {
        let axes = VolumeAxes::new(&self.axes, &mask.shape)?;
        let rank = axes.named.len();
        let sampling = self.sampling.as_deref().unwrap_or(&[1.0; 3][..rank]);
        ensure!(
            sampling.len() == rank && sampling.iter().all(|it| (1e-100..=1e100).contains(it)),
            InvalidArgument,
            "the sampling is {sampling:?}, but needs {rank} spacings from 1e-100 to 1e100"
        );
        if mask.len() == 0 {
            return Ok(());
        }
        let axes = job::in_order_of_passes(axes, &mask.shape)?;
        let component = indices.map_or_else(|| out.clone(), |it| it.without_axis(0));
        for [mask, distances, component] in axes.stacks([mask, out, &component]) {
            let job = Job::new(
                Source::new(mask, element),
                self.metric,
                axes.spread(|at| sampling[at], sampling[0]),
            );
            let mut job = Job { distances, distance_size: out.element_size as u32, ..job };
            if let Some(indices) = indices {
                job.indices = component;
                job.components =
                    axes.spread(|at| at as i64 * indices.strides[0] as i64, job::ABSENT);
            }
            let _scratch = job.lease(device)?;
            // SAFETY: the caller vouches for the arrays, and the scratch lasts until the work is queued.
            unsafe {
                match device.backend() {
                    Backend::Cpu(_) => cpu::run(&job),
                    Backend::Cuda(stream) => cuda::run(stream, &job)?,
                }
            }
        }
        Ok(())
    }
}
