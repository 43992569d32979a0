//! Many poses of one mesh, and the box around a twisted mesh.

use std::marker::PhantomData;

use ndarray::{Dimension, Ix1, Ix2, Ix3};

use super::{Operand, Twist, TwistWeights, finite_magnitude, job, run};
use crate::compute::ranges::{Ends, Ranges};
use crate::error::{Result, during, ensure};
use crate::{Device, DeviceArray, Float, Storage, StorageMut, View};

/// A [`Twist`] with an angle for each of P poses, from [`Twist::angles`]. It makes P×N×3 or P×N×4
/// points in one launch, and each pose is what the twist gives with that angle.
///
/// ```
/// use warpline::{Device, Twist};
///
/// let device = Device::best();
/// let rest = device.upload_rows(&[[1.0_f32, 0.0, 0.0], [1.0, 1.0, 0.0]])?;
/// let angles = device.upload_slice(&[0.0, 0.5, 1.0])?;
/// let (poses, boxes) = Twist::new(0.0).angles(&angles)?.run_with_bounds(&rest)?;
/// assert_eq!((poses.dim(), boxes.dim()), ((3, 2, 3), (3, 2, 3)));
/// assert_eq!(boxes.to_vec()?[..6], [1.0, 0.0, 0.0, 1.0, 1.0, 0.0]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Poses<'a, T: Float, W = ()> {
    /// Its angle is the greatest of the magnitudes, so that its checks hold for all.
    twist: Twist<W>,
    angles: View<'a, T, Ix1>,
}

impl<W> Twist<W> {
    /// Replaces the angle by one for each pose. This reads them once and waits for the queue.
    ///
    /// # Errors
    /// If an angle is NaN or infinite.
    pub fn angles<T: Float>(
        self,
        angles: &DeviceArray<T, Ix1, impl Storage>,
    ) -> Result<Poses<'_, T, W>> {
        let greatest = during("twist", || finite_magnitude("an angle", &angles.view()))?;
        Ok(Poses { twist: self.angle(greatest), angles: angles.view() })
    }

    /// The twisted points, and from the same pass the box around them: its least corner and then its
    /// greatest, as 2×3 values on the device. A NaN makes both of its coordinate's ends NaN.
    ///
    /// # Errors
    /// As for [`run`](Self::run), or if there are no points.
    pub fn run_with_bounds<T: Float>(
        &self,
        points: &DeviceArray<T, Ix2, impl Storage>,
    ) -> Result<(DeviceArray<T, Ix2>, DeviceArray<T, Ix2>)>
    where
        W: TwistWeights<T>,
    {
        let mut twisted = during("twist", || points.device().unwritten(points.dim()))?;
        let bounds = self.run_with_bounds_into(points, &mut twisted)?;
        Ok((twisted, bounds))
    }

    /// [`run_with_bounds`](Self::run_with_bounds), with the points into an array or view of yours.
    pub fn run_with_bounds_into<T: Float>(
        &self,
        points: &DeviceArray<T, Ix2, impl Storage>,
        twisted: &mut DeviceArray<T, Ix2, impl StorageMut>,
    ) -> Result<DeviceArray<T, Ix2>>
    where
        W: TwistWeights<T>,
    {
        during("twist", || {
            let job = self.job(&Operand::apart(points, twisted, "the output")?, None)?;
            let one = job::Poses { count: 1, ..Default::default() };
            // SAFETY: the operands have been checked, and the output is borrowed exclusively.
            unsafe { run_with_bounds(points.device(), &job, one, Ix2(2, 3)) }
        })
    }
}

impl<T: Float, W: TwistWeights<T>> Poses<'_, T, W> {
    /// The points of every pose.
    pub fn run(&self, points: &DeviceArray<T, Ix2, impl Storage>) -> Result<DeviceArray<T, Ix3>> {
        let mut poses = self.room_for(points)?;
        self.run_into(points, &mut poses)?;
        Ok(poses)
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory.
    pub fn run_into(
        &self,
        points: &DeviceArray<T, Ix2, impl Storage>,
        poses: &mut DeviceArray<T, Ix3, impl StorageMut>,
    ) -> Result<()> {
        during("twist", || {
            let (job, all) = self.job(self.operand(points, poses)?, None)?;
            // SAFETY: the operands have been checked, and the output is borrowed exclusively.
            unsafe { run(points.device(), &job, Some(all), T::DTYPE) }
        })
    }

    /// The points and the normals of every pose, as [`Twist::run_with_normals`] gives them.
    pub fn run_with_normals(
        &self,
        points: &DeviceArray<T, Ix2, impl Storage>,
        normals: &DeviceArray<T, Ix2, impl Storage>,
    ) -> Result<(DeviceArray<T, Ix3>, DeviceArray<T, Ix3>)> {
        let (mut new_points, mut new_normals) = (self.room_for(points)?, self.room_for(normals)?);
        during("twist", || {
            let normals = self.operand(normals, &mut new_normals)?;
            let (job, all) = self.job(self.operand(points, &mut new_points)?, Some(normals))?;
            // SAFETY: the operands have been checked, and the outputs are new.
            unsafe { run(points.device(), &job, Some(all), T::DTYPE) }
        })?;
        Ok((new_points, new_normals))
    }

    /// The points of every pose and its box, as [`Twist::run_with_bounds`] gives it: P×2×3 in all.
    pub fn run_with_bounds(
        &self,
        points: &DeviceArray<T, Ix2, impl Storage>,
    ) -> Result<(DeviceArray<T, Ix3>, DeviceArray<T, Ix3>)> {
        let mut poses = self.room_for(points)?;
        let bounds = self.run_with_bounds_into(points, &mut poses)?;
        Ok((poses, bounds))
    }

    /// [`run_with_bounds`](Self::run_with_bounds), with the points into an array or view of yours.
    pub fn run_with_bounds_into(
        &self,
        points: &DeviceArray<T, Ix2, impl Storage>,
        poses: &mut DeviceArray<T, Ix3, impl StorageMut>,
    ) -> Result<DeviceArray<T, Ix3>> {
        during("twist", || {
            let (job, all) = self.job(self.operand(points, poses)?, None)?;
            // SAFETY: the operands have been checked, and the output is borrowed exclusively.
            unsafe { run_with_bounds(points.device(), &job, all, Ix3(self.angles.len(), 2, 3)) }
        })
    }

    fn room_for(&self, mesh: &DeviceArray<T, Ix2, impl Storage>) -> Result<DeviceArray<T, Ix3>> {
        let (count, width) = mesh.dim();
        during("twist", || mesh.device().unwritten((self.angles.len(), count, width)))
    }

    /// With the first pose as its output, and the stride to the next.
    fn operand<'a>(
        &self,
        from: &'a DeviceArray<T, Ix2, impl Storage>,
        to: &'a mut DeviceArray<T, Ix3, impl StorageMut>,
    ) -> Result<(Operand<'a, T>, i64)> {
        let ((count, width), angles, poses) = (from.dim(), self.angles.len(), to.dim().0);
        ensure!(angles == poses, ShapeMismatch, "there are {angles} angles for {poses} poses");
        to.expect("the output", from.device(), &[poses, count, width])?;
        let ((device, from), first) = (from.erased(), to.layout().without_axis(0).plane());
        Ok((Operand { device, from, to: first, element: PhantomData }, to.strides()[0] as i64))
    }

    fn job(
        &self,
        (points, point_stride): (Operand<'_, T>, i64),
        normals: Option<(Operand<'_, T>, i64)>,
    ) -> Result<(job::Job, job::Poses)> {
        points.device.expect_same("the array of angles", self.angles.device())?;
        let (normals, normal_stride) = normals.unzip();
        let job = self.twist.job(&points, normals.as_ref())?;
        let poses = job::Poses {
            angles: self.angles.layout().plane(),
            count: self.angles.len() as u64,
            point_stride,
            normal_stride: normal_stride.unwrap_or(0),
            ranges: 0,
        };
        Ok((job::Job { rate: self.twist.envelope, ..job }, poses))
    }
}

/// # Safety
/// As for [`run`]. `shape` has six elements for each pose.
unsafe fn run_with_bounds<T: Float, D: Dimension>(
    device: &Device,
    job: &job::Job,
    poses: job::Poses,
    shape: D,
) -> Result<DeviceArray<T, D>> {
    ensure!(job.count > 0, Empty, "there are no points, so no box around them");
    let bounds = device.unwritten::<T, D>(shape)?;
    let (ranges, least) = (Ranges::new(device, bounds.len() / 2)?, bounds.layout().start);
    let greatest = least.wrapping_add(3 * size_of::<T>() as u64);
    let count = 3 * poses.count;
    // SAFETY: the caller vouches for the job, and the ranges and the boxes are new and of its poses.
    unsafe {
        run(device, job, Some(job::Poses { ranges: ranges.layout.start, ..poses }), T::DTYPE)?;
        let ends = Ends { first: 0, step: 1, count, least, greatest, group: 3, pitch: 6 };
        ranges.write_ends(T::DTYPE, ends)?;
    }
    Ok(bounds)
}
