//! The twist deformer.

mod cpu;
mod cuda;
mod job;
mod poses;
mod sin_cos;

use ndarray::{Ix1, Ix2};

use self::job::Job;
pub use self::poses::Poses;
use crate::device::Backend;
use crate::dtype::{DType, with_type};
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, Plane};
use crate::{Device, DeviceArray, Float, Storage, StorageMut, View};

/// The axis that a [`Twist`] turns about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TwistAxis {
    /// The formulas' x, y and z are a point's z, x and y.
    X,
    /// The formulas as written.
    #[default]
    Y,
    /// The formulas' x, y and z are a point's y, z and x.
    Z,
}

/// The weights that a [`Twist`] holds: `()` for none, or a view of one per point. Sealed.
#[diagnostic::on_unimplemented(message = "the weights must be of the points' type, `{T}`")]
pub trait TwistWeights<T>: sealed::Weights<T> {}

impl<T: Float> TwistWeights<T> for () {}
impl<T: Float> TwistWeights<T> for View<'_, T, Ix1> {}

mod sealed {
    use super::{Float, Ix1, View};

    pub(crate) trait Weights<T> {
        fn per_point(&self) -> Option<View<'_, T, Ix1>>;
    }

    impl<T: Float> Weights<T> for () {
        fn per_point(&self) -> Option<View<'_, T, Ix1>> {
            None
        }
    }

    impl<T: Float> Weights<T> for View<'_, T, Ix1> {
        fn per_point(&self) -> Option<View<'_, T, Ix1>> {
            Some(self.view())
        }
    }
}

/// Turns each point of a mesh about an axis, in proportion to its height along that axis.
///
/// With `t = angle · envelope · weight · y`, a point becomes
/// `(x cos t - z sin t, y, x sin t + z cos t)`. That is a turn by `-t` about +Y, as in Maya's
/// yTwist; **Blender's twist goes the other way**. Where `t` is zero the point keeps its bits.
///
/// Points are N×3 or N×4, in `f32` or `f64`; a fourth column passes through. In `f32` the error is
/// within 1e-5 of the distance from the axis, for `|t|` up to 20.
///
/// An animation keeps the rest pose on the device and changes only the angle:
///
/// ```
/// use warpline::{Device, Twist};
///
/// let rest = Device::best().upload_rows(&[[1.0_f32, 1.0, 0.0], [1.0, 0.0, 0.0]])?;
/// let mut posed = rest.try_clone()?;
/// for angle in [0.5, 1.0, std::f64::consts::FRAC_PI_2] {
///     Twist::new(angle).run_into(&rest, &mut posed)?;
/// }
/// let points: Vec<[f32; 3]> = posed.to_rows()?;
/// assert!(points[0][0].abs() < 1e-6 && (points[0][2] - 1.0).abs() < 1e-6);
/// assert_eq!(points[1], [1.0, 0.0, 0.0]);
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// # Errors
/// Every form fails, with nothing written, if the angle or envelope is not finite, or if an operand
/// has the wrong shape or device.
#[derive(Clone, Debug)]
#[must_use]
pub struct Twist<W = ()> {
    angle: f64,
    envelope: f64,
    axis: TwistAxis,
    weights: W,
}

impl Twist {
    /// A twist about Y by `angle` radians for each unit of height.
    pub fn new(angle: f64) -> Self {
        Self { angle, envelope: 1.0, axis: TwistAxis::Y, weights: () }
    }

    /// Scales each point's turn by its own weight.
    ///
    /// This reads the weights once and waits for the queue. For an animation keep the result, and
    /// change its [`angle`](Self::angle).
    ///
    /// ```
    /// use warpline::{Device, Twist};
    ///
    /// let device = Device::best();
    /// let (points, weights) = (device.full((2, 3), 1.0)?, device.upload_slice(&[0.0, 1.0])?);
    /// let painted = Twist::new(0.0).weights(&weights)?;
    /// let posed = painted.clone().angle(0.3).run(&points)?.to_host()?;
    /// assert!(posed[[0, 0]] == 1.0 && posed[[1, 0]] < 1.0);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a weight is NaN or infinite.
    pub fn weights<T: Float>(
        self,
        weights: &DeviceArray<T, Ix1, impl Storage>,
    ) -> Result<Twist<View<'_, T, Ix1>>> {
        during("twist", || {
            finite_magnitude("a weight", &weights.view())?;
            let Self { angle, envelope, axis, .. } = self;
            Ok(Twist { angle, envelope, axis, weights: weights.view() })
        })
    }
}

impl<W> Twist<W> {
    /// Replaces the angle, in radians for each unit of height.
    pub fn angle(self, angle: f64) -> Self {
        Self { angle, ..self }
    }

    /// Scales the whole effect; 1 by default.
    pub fn envelope(self, envelope: f64) -> Self {
        Self { envelope, ..self }
    }

    /// The axis to turn about; Y by default.
    pub fn axis(self, axis: TwistAxis) -> Self {
        Self { axis, ..self }
    }

    /// The twisted points.
    pub fn run<T: Float>(
        &self,
        points: &DeviceArray<T, Ix2, impl Storage>,
    ) -> Result<DeviceArray<T, Ix2>>
    where
        W: TwistWeights<T>,
    {
        let mut twisted = during("twist", || points.device().unwritten(points.dim()))?;
        self.run_into(points, &mut twisted)?;
        Ok(twisted)
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory.
    pub fn run_into<T: Float>(
        &self,
        points: &DeviceArray<T, Ix2, impl Storage>,
        twisted: &mut DeviceArray<T, Ix2, impl StorageMut>,
    ) -> Result<()>
    where
        W: TwistWeights<T>,
    {
        during("twist", || self.apply(Operand::apart(points, twisted, "the output")?, None))
    }

    /// Replaces the points by their twisted selves.
    pub fn run_in_place<T: Float>(
        &self,
        points: &mut DeviceArray<T, Ix2, impl StorageMut>,
    ) -> Result<()>
    where
        W: TwistWeights<T>,
    {
        during("twist", || self.apply(Operand::in_place(points), None))
    }

    /// The twisted points and their normals, one for each point.
    ///
    /// A normal turns as its point does, tilts with the shear of the surface, and is normalised:
    /// its y gains `angle · envelope · weight · (z·nx - x·nz)`. A zero normal stays zero.
    ///
    /// ```
    /// use warpline::{Device, Twist};
    ///
    /// let device = Device::best();
    /// let points = device.upload_rows(&[[0.0_f64, 0.0, 1.0]])?;
    /// let normals = device.upload_rows(&[[1.0, 0.0, 0.0]])?;
    /// let (_, normals) = Twist::new(0.75).run_with_normals(&points, &normals)?;
    /// assert!((normals.to_host()?[[0, 1]] - 0.6).abs() < 1e-12);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn run_with_normals<T: Float>(
        &self,
        points: &DeviceArray<T, Ix2, impl Storage>,
        normals: &DeviceArray<T, Ix2, impl Storage>,
    ) -> Result<(DeviceArray<T, Ix2>, DeviceArray<T, Ix2>)>
    where
        W: TwistWeights<T>,
    {
        let mut new_points = during("twist", || points.device().unwritten(points.dim()))?;
        let mut new_normals = during("twist", || normals.device().unwritten(normals.dim()))?;
        self.run_with_normals_into(points, normals, &mut new_points, &mut new_normals)?;
        Ok((new_points, new_normals))
    }

    /// [`run_with_normals`](Self::run_with_normals), into arrays or views of yours.
    pub fn run_with_normals_into<T: Float>(
        &self,
        points: &DeviceArray<T, Ix2, impl Storage>,
        normals: &DeviceArray<T, Ix2, impl Storage>,
        new_points: &mut DeviceArray<T, Ix2, impl StorageMut>,
        new_normals: &mut DeviceArray<T, Ix2, impl StorageMut>,
    ) -> Result<()>
    where
        W: TwistWeights<T>,
    {
        during("twist", || {
            let points = Operand::apart(points, new_points, "the points' output")?;
            self.apply(points, Some(Operand::apart(normals, new_normals, "the normals' output")?))
        })
    }

    /// [`run_with_normals`](Self::run_with_normals), replacing both.
    pub fn run_with_normals_in_place<T: Float>(
        &self,
        points: &mut DeviceArray<T, Ix2, impl StorageMut>,
        normals: &mut DeviceArray<T, Ix2, impl StorageMut>,
    ) -> Result<()>
    where
        W: TwistWeights<T>,
    {
        during("twist", || self.apply(Operand::in_place(points), Some(Operand::in_place(normals))))
    }

    fn apply<T: Float>(&self, points: Operand<'_, T>, normals: Option<Operand<'_, T>>) -> Result<()>
    where
        W: TwistWeights<T>,
    {
        let job = self.job(&points, normals.as_ref())?;
        // SAFETY: every operand has been checked, and is borrowed as its use needs.
        unsafe { run(points.device, &job, None, T::DTYPE) }
    }

    /// Checks that all the operands are on one device, with a row for each point.
    fn job<T: Float>(
        &self,
        points: &Operand<'_, T>,
        normals: Option<&Operand<'_, T>>,
    ) -> Result<Job>
    where
        W: TwistWeights<T>,
    {
        let (device, count) = (points.device, points.from.shape[0]);
        let mut job = Job {
            points: points.from.plane(),
            new_points: points.to,
            count: count as u64,
            width: checked_width("the points", &points.from.shape)?,
            axis: self.axis as u64,
            rate: self.rate::<T>()?,
            ..Job::default()
        };
        if let Some(Operand { device: its_device, from, to, .. }) = normals {
            job.normal_width = checked_width("the normals", &from.shape)?;
            device.expect_same("the array of normals", its_device)?;
            from.expect_shape("the array of normals", &[count, from.shape[1]])?;
            (job.normals, job.new_normals) = (from.plane(), *to);
        }
        if let Some(weights) = self.weights.per_point() {
            weights.expect("the array of weights", device, &[count])?;
            job.weights = weights.layout().plane();
        }
        Ok(job)
    }

    /// The angle times the envelope, if `T` can hold it.
    pub(crate) fn rate<T: Float>(&self) -> Result<f64> {
        expect_finite("the angle", self.angle)?;
        expect_finite("the envelope", self.envelope)?;
        let rate = self.angle * self.envelope;
        ensure!(
            T::nearest(rate).to_f64().is_finite(),
            InvalidArgument,
            "the angle times the envelope, {:e} × {:e}, is too large for {}",
            self.angle,
            self.envelope,
            T::NAME
        );
        Ok(rate)
    }
}

/// An input, and an output of its shape and device that may be written while this lives.
struct Operand<'a, T> {
    device: &'a Device,
    from: &'a Layout,
    to: Plane,
    element: std::marker::PhantomData<T>,
}

impl<'a, T: Float> Operand<'a, T> {
    fn apart(
        from: &'a DeviceArray<T, Ix2, impl Storage>,
        to: &'a mut DeviceArray<T, Ix2, impl StorageMut>,
        name: &str,
    ) -> Result<Self> {
        to.expect(name, from.device(), from.shape())?;
        Ok(Self { from: from.layout(), ..Self::in_place(to) })
    }

    fn in_place(array: &'a mut DeviceArray<T, Ix2, impl StorageMut>) -> Self {
        let (device, layout) = (array.device(), array.layout());
        Self { device, from: layout, to: layout.plane(), element: std::marker::PhantomData }
    }
}

/// # Safety
/// The job's planes have this type and its shapes on this device, and its outputs may be written.
/// The same holds for each of the poses, if there are any.
unsafe fn run(device: &Device, job: &Job, poses: Option<job::Poses>, element: DType) -> Result<()> {
    if job.count == 0 {
        return Ok(());
    }
    let one = job::Poses { count: 1, ..Default::default() };
    // SAFETY: the caller's promise is the back end's.
    unsafe {
        with_type!(element, |T: Float| match (device.backend(), poses) {
            (Backend::Cpu(_), _) => cpu::run::<T>(job, &poses.unwrap_or(one)),
            (Backend::Cuda(stream), None) => cuda::run::<T>(stream, job)?,
            (Backend::Cuda(stream), Some(poses)) => cuda::run_poses::<T>(stream, job, &poses)?,
        })
    }
    Ok(())
}

/// The greatest magnitude among values that must be finite. It waits for the queue.
fn finite_magnitude<T: Float>(name: &str, values: &View<'_, T, Ix1>) -> Result<f64> {
    if values.is_empty() {
        return Ok(0.0);
    }
    let [least, greatest] = <[T; 2]>::from(values.min_max()?).map(T::to_f64);
    expect_finite(name, least)?;
    expect_finite(name, greatest)?;
    Ok(greatest.max(-least))
}

fn expect_finite(name: &str, value: f64) -> Result<()> {
    ensure!(value.is_finite(), InvalidArgument, "{name} is {value}, but must be finite");
    Ok(())
}

pub(crate) fn checked_width(name: &str, shape: &[usize]) -> Result<u32> {
    ensure!(
        matches!(shape, [_, 3 | 4]),
        ShapeMismatch,
        "{name} have shape {shape:?}, but need 3 or 4 columns"
    );
    Ok(shape[1] as u32)
}
