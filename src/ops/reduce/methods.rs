//! The reductions as methods of arrays.

use ndarray::{Axis, Dimension, Ix0, Ix1, RemoveAxis};

use crate::error::{Result, during};
use crate::{DeviceArray, Number, Real, Storage, StorageMut};

type Pair<T> = (T, T);

/// The three forms that leave the result on the device.
macro_rules! device_forms {
    ($($name:ident($($other:ident)?) -> $out:ty = $job:ident $arguments:tt:
        $into:ident, $axis:ident, $axis_into:ident;)*) => {$(
        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
        /// into an array of no axes, which arithmetic takes as a scalar. It does not wait.
        pub fn $into(
            &self,
            $($other: &DeviceArray<T, D, impl Storage>,)?
            out: &mut DeviceArray<$out, Ix0, impl StorageMut>,
        ) -> Result<()> {
            self.$job $arguments.write_to(None, out)
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
        /// of each line along `axis`. It does not wait.
        pub fn $axis(
            &self,
            $($other: &DeviceArray<T, D, impl Storage>,)?
            axis: Axis,
        ) -> Result<DeviceArray<$out, D::Smaller>>
        where
            D: RemoveAxis,
        {
            self.$job $arguments.along(axis)
        }

        #[doc = concat!("[`", stringify!($axis), "`](Self::", stringify!($axis), "),")]
        /// into an array or view of yours.
        pub fn $axis_into(
            &self,
            $($other: &DeviceArray<T, D, impl Storage>,)?
            axis: Axis,
            out: &mut DeviceArray<$out, D::Smaller, impl StorageMut>,
        ) -> Result<()>
        where
            D: RemoveAxis,
        {
            self.$job $arguments.write_to(Some(axis), out)
        }
    )*};
}

/// # Reductions
///
/// A reduction of everything returns a host value, and so waits for the queue. Its `_into` form and
/// those along an axis leave the result on the device, where truth is a `u8` and an index a `u64`.
///
/// ```
/// use warpline::Device;
/// use warpline::ndarray::{Axis, array};
///
/// let scores = Device::best().upload(&array![[200_u8, 100, 200], [0, 30, 70]])?;
/// assert_eq!((scores.sum()?, scores.mean()?, scores.argmax()?), (600, 100.0, 0));
/// assert_eq!(scores.sum_axis(Axis(1))?.to_vec()?, [500, 100]);
/// assert_eq!(scores.cumsum_axis(Axis(1))?.to_vec()?, [200, 300, 500, 0, 30, 100]);
/// # Ok::<(), warpline::Error>(())
/// ```
impl<T: Number, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The sum, which is 0 for no elements. Integers widen to 64 bits, and then wrap. An `f32` sum
    /// is within 1e-6 of the sum of the magnitudes, unless a partial sum overflows.
    pub fn sum(&self) -> Result<T::Sum> {
        self.summing().value()
    }

    /// The mean, which for integers is an `f64`.
    ///
    /// # Errors
    /// If there are no elements.
    pub fn mean(&self) -> Result<T::Mean> {
        self.averaging().value()
    }

    /// The sum of the products with an array of the same shape, widened as by [`sum`](Self::sum).
    /// Neither is conjugated. For matrices see [`matmul`](Self::matmul).
    pub fn dot(&self, other: &DeviceArray<T, D, impl Storage>) -> Result<T::Sum> {
        self.multiplying(other).value()
    }

    /// Whether some element is not zero.
    pub fn any(&self) -> Result<bool> {
        Ok(self.finding_any().value()? != 0)
    }

    /// Whether no element is zero.
    pub fn all(&self) -> Result<bool> {
        Ok(self.finding_all().value()? != 0)
    }

    /// How many elements are not zero.
    pub fn count_nonzero(&self) -> Result<usize> {
        Ok(self.counting().value()? as usize)
    }

    device_forms! {
        sum() -> T::Sum = summing(): sum_into, sum_axis, sum_axis_into;
        mean() -> T::Mean = averaging(): mean_into, mean_axis, mean_axis_into;
        dot(other) -> T::Sum = multiplying(other): dot_into, dot_axis, dot_axis_into;
        any() -> u8 = finding_any(): any_into, any_axis, any_axis_into;
        all() -> u8 = finding_all(): all_into, all_axis, all_axis_into;
        count_nonzero() -> u64 = counting():
            count_nonzero_into, count_nonzero_axis, count_nonzero_axis_into;
    }

    /// The running [`sum`](Self::sum) of all the elements, in row-major order.
    pub fn cumsum(&self) -> Result<DeviceArray<T::Sum, Ix1>> {
        self.reshape(self.len())?.cumsum_axis(Axis(0))
    }

    /// [`cumsum`](Self::cumsum), into an array or view of yours.
    pub fn cumsum_into(&self, out: &mut DeviceArray<T::Sum, Ix1, impl StorageMut>) -> Result<()> {
        self.reshape(self.len())?.cumsum_axis_into(Axis(0), out)
    }

    /// The running sum of each line along `axis`.
    pub fn cumsum_axis(&self, axis: Axis) -> Result<DeviceArray<T::Sum, D>> {
        let mut out = during("cumsum", || self.device().unwritten(self.raw_dim()))?;
        self.cumsum_axis_into(axis, &mut out)?;
        Ok(out)
    }

    /// [`cumsum_axis`](Self::cumsum_axis), into an array or view of yours.
    pub fn cumsum_axis_into(
        &self,
        axis: Axis,
        out: &mut DeviceArray<T::Sum, D, impl StorageMut>,
    ) -> Result<()> {
        during("cumsum", || {
            out.expect("the output", self.device(), self.shape())?;
            self.scan_into(axis, out.layout())
        })
    }
}

/// # Reductions of real numbers
impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The row-major index of the least element. Ties go to the first, and a NaN wins.
    ///
    /// # Errors
    /// If there are no elements.
    pub fn argmin(&self) -> Result<usize> {
        Ok(self.seeking_index("argmin", true).value()? as usize)
    }

    /// The row-major index of the greatest element; see [`argmin`](Self::argmin).
    pub fn argmax(&self) -> Result<usize> {
        Ok(self.seeking_index("argmax", false).value()? as usize)
    }

    /// [`min_axis`](Self::min_axis) and [`max_axis`](Self::max_axis), in a pass each.
    pub fn min_max_axis(&self, axis: Axis) -> Result<Pair<DeviceArray<T, D::Smaller>>>
    where
        D: RemoveAxis,
    {
        Ok((self.min_axis(axis)?, self.max_axis(axis)?))
    }

    device_forms! {
        min() -> T = seeking_value("min", true): min_into, min_axis, min_axis_into;
        max() -> T = seeking_value("max", false): max_into, max_axis, max_axis_into;
        argmin() -> u64 = seeking_index("argmin", true): argmin_into, argmin_axis, argmin_axis_into;
        argmax() -> u64 = seeking_index("argmax", false): argmax_into, argmax_axis, argmax_axis_into;
    }
}
