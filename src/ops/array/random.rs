//! Random numbers.

use std::ops::{Bound, RangeBounds};

use ndarray::{Dimension, IntoDimension};

use crate::compute::{Formula, random};
use crate::error::{Result, during, ensure};
use crate::{Device, DeviceArray, Expr, Float, Integer, Real, StorageMut};

/// Fills arrays with random numbers, by Philox4x32-10.
///
/// A value depends only on the seed, on how many arrays were drawn before, and on its row-major
/// index. So a seed gives the same integers and uniforms on every device and for any strides, and
/// normals within 1e-5 or 1e-12. They are not fit for secrets.
///
/// ```
/// use warpline::{Device, Random};
///
/// let (device, mut random) = (Device::best(), Random::new(7));
/// let dice = random.integers(&device, 1000, 1..=6)?;
/// assert_eq!(dice.min_max()?, (1, 6));
/// let mut heights = random.normal(&device, 100_000)?;
/// heights.mul_add_in_place(10.0_f32, 170.0)?;
/// assert!((heights.mean()? - 170.0).abs() < 0.2);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Random {
    seed: u64,
    draws: u64,
}

impl Random {
    /// A generator that has drawn nothing.
    pub fn new(seed: u64) -> Self {
        Self { seed, draws: 0 }
    }

    /// Multiples of 2⁻²⁴ or 2⁻⁵³, from 0 up to but without 1.
    pub fn uniform<T: Float, Sh: IntoDimension>(
        &mut self,
        device: &Device,
        shape: Sh,
    ) -> Result<DeviceArray<T, Sh::Dim>> {
        let mut out = during("uniform", || device.unwritten(shape))?;
        self.uniform_into(&mut out).map(|()| out)
    }

    /// [`uniform`](Self::uniform), into an array or view of yours.
    pub fn uniform_into<T: Float>(
        &mut self,
        out: &mut DeviceArray<T, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        during("uniform", || self.draw(random::uniform(T::DTYPE), None, out))
    }

    /// Normally distributed, with mean 0 and standard deviation 1.
    pub fn normal<T: Float, Sh: IntoDimension>(
        &mut self,
        device: &Device,
        shape: Sh,
    ) -> Result<DeviceArray<T, Sh::Dim>> {
        let mut out = during("normal", || device.unwritten(shape))?;
        self.normal_into(&mut out).map(|()| out)
    }

    /// [`normal`](Self::normal), into an array or view of yours.
    pub fn normal_into<T: Float>(
        &mut self,
        out: &mut DeviceArray<T, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        during("normal", || self.draw(random::normal(T::DTYPE), None, out))
    }

    /// Each integer of `range` with the same chance.
    ///
    /// # Errors
    /// If the range is empty.
    pub fn integers<T: Integer, Sh: IntoDimension>(
        &mut self,
        device: &Device,
        shape: Sh,
        range: impl RangeBounds<T>,
    ) -> Result<DeviceArray<T, Sh::Dim>> {
        let mut out = during("integers", || device.unwritten(shape))?;
        self.integers_into(range, &mut out).map(|()| out)
    }

    /// [`integers`](Self::integers), into an array or view of yours.
    pub fn integers_into<T: Integer>(
        &mut self,
        range: impl RangeBounds<T>,
        out: &mut DeviceArray<T, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        during("integers", || {
            self.draw(random::integers(T::DTYPE), Some(first_and_span(range)?), out)
        })
    }

    /// What [`uniform`](Self::uniform) would give, as an expression that takes no memory. It counts
    /// as a draw, and has the same values however often it is evaluated.
    ///
    /// ```
    /// let (device, mut random) = (warpline::Device::best(), warpline::Random::new(7));
    /// let [x, y] = [(); 2].map(|()| random.lazy_uniform::<f32, _>(&device, 100_000));
    /// let pi = 4.0 * x.hypot(y).less(1.0).mean()?;
    /// assert!((pi - 3.14).abs() < 0.02);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn lazy_uniform<T: Float, Sh: IntoDimension>(
        &mut self,
        device: &Device,
        shape: Sh,
    ) -> Expr<'static, T, Sh::Dim> {
        Expr::generated(
            random::uniform(T::DTYPE),
            device,
            shape.into_dimension().slice(),
            &[self.next_key()],
        )
    }

    /// Likewise for [`normal`](Self::normal).
    pub fn lazy_normal<T: Float, Sh: IntoDimension>(
        &mut self,
        device: &Device,
        shape: Sh,
    ) -> Expr<'static, T, Sh::Dim> {
        Expr::generated(
            random::normal(T::DTYPE),
            device,
            shape.into_dimension().slice(),
            &[self.next_key()],
        )
    }

    /// Likewise for [`integers`](Self::integers). An empty range is an error at evaluation.
    pub fn lazy_integers<T: Integer, Sh: IntoDimension>(
        &mut self,
        device: &Device,
        shape: Sh,
        range: impl RangeBounds<T>,
    ) -> Expr<'static, T, Sh::Dim> {
        let (formula, shape) = (random::integers(T::DTYPE), shape.into_dimension());
        match during("integers", || first_and_span(range)) {
            Ok(range) => Expr::generated(formula, device, shape.slice(), &[self.next_key(), range]),
            Err(error) => Expr::of(formula, [Err(error)]),
        }
    }

    fn next_key(&mut self) -> [u64; 2] {
        self.draws += 1;
        [self.seed, self.draws - 1]
    }

    fn draw<T: Real>(
        &mut self,
        formula: &'static Formula,
        range: Option<[u64; 2]>,
        out: &mut DeviceArray<T, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        formula
            .generate(&Vec::from_iter([[self.seed, self.draws]].into_iter().chain(range)), out)?;
        self.draws += 1;
        Ok(())
    }
}

/// The least integer of a range, and how many it has, where 0 stands for 2⁶⁴.
fn first_and_span<T: Integer>(range: impl RangeBounds<T>) -> Result<[u64; 2]> {
    let included = |bound: Bound<&T>, limit, inwards: i128| match bound {
        Bound::Included(&value) => value.into(),
        Bound::Excluded(&value) => value.into() + inwards,
        Bound::Unbounded => T::from_key(limit).into(),
    };
    let least = included(range.start_bound(), T::LEAST_KEY, 1);
    let greatest = included(range.end_bound(), T::GREATEST_KEY, -1);
    ensure!(least <= greatest, InvalidArgument, "the range {least}..={greatest} is empty");
    Ok([least as u64, (greatest - least + 1) as u64])
}
