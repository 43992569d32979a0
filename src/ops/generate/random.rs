//! Random numbers.

use std::ops::{Bound, RangeBounds};

use ndarray::{Dimension, IntoDimension};

use super::recipes::{self, Recipe};
use super::{Job, generate};
use crate::error::{Result, during, ensure};
use crate::{Device, DeviceArray, Float, Integer, Real, StorageMut};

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
        during("uniform", || self.draw(out, recipes::uniform(), Job::default()))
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
        during("normal", || self.draw(out, recipes::normal(), Job::default()))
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
        let included = |bound: Bound<&T>, limit, inwards: i128| match bound {
            Bound::Included(&value) => value.into(),
            Bound::Excluded(&value) => value.into() + inwards,
            Bound::Unbounded => T::from_key(limit).into(),
        };
        let least = included(range.start_bound(), T::LEAST_KEY, 1);
        let greatest = included(range.end_bound(), T::GREATEST_KEY, -1);
        during("integers", || {
            ensure!(least <= greatest, InvalidArgument, "the range {least}..={greatest} is empty");
            let (first, step) = (least as u64, (greatest - least + 1) as u64);
            self.draw(out, recipes::integers(), Job { first, step, ..Job::default() })
        })
    }

    fn draw<T: Real>(
        &mut self,
        out: &mut DeviceArray<T, impl Dimension, impl StorageMut>,
        recipe: Recipe<T>,
        job: Job,
    ) -> Result<()> {
        generate(out, recipe, Job { seed: self.seed, draw: self.draws, is_random: 1, ..job })?;
        self.draws += 1;
        Ok(())
    }
}
