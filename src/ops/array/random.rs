//! Arrays and expressions of random numbers.

use std::ops::RangeBounds;

use ndarray::{Dimension, IntoDimension};

use crate::compute::Formula;
use crate::compute::random::{self, Random, first_and_span};
use crate::error::{Result, during};
use crate::{Device, DeviceArray, Expr, Float, Integer, Real, StorageMut};

impl Random {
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
            &[self.lazy_key()],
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
            &[self.lazy_key()],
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
            Ok(range) => Expr::generated(formula, device, shape.slice(), &[self.lazy_key(), range]),
            Err(error) => Expr::of(formula, [Err(error)]),
        }
    }

    fn draw<T: Real>(
        &mut self,
        formula: &'static Formula,
        range: Option<[u64; 2]>,
        out: &mut DeviceArray<T, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        formula
            .generate(&Vec::from_iter([self.clone().next_key()].into_iter().chain(range)), out)?;
        self.skip(1);
        Ok(())
    }
}
