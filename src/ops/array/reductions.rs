//! The reductions as methods of arrays, of expressions and of [`Fused`].

use ndarray::{Axis, Dimension, Ix0, Ix1, IxDyn, RemoveAxis};

use super::reducible::Reducible;
use crate::compute::{Reduction, cumsum};
use crate::error::{Result, during};
use crate::{Along, DeviceArray, Expr, Fused, Number, Real, Storage, StorageMut};

type Pair<T> = (T, T);

/// The forms that leave the result on the device.
macro_rules! device_forms {
    ($($name:ident($($other:ident)?) -> $out:ty: $into:ident, $on_device:ident, $axis:ident, $axis_into:ident;)*) => {$(
        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
        /// into an array of no axes, which arithmetic takes as a scalar. It does not wait.
        pub fn $into(
            &self,
            $($other: &DeviceArray<T, D, impl Storage>,)?
            out: &mut DeviceArray<$out, Ix0, impl StorageMut>,
        ) -> Result<()> {
            device_forms!(@of self $($other)?).write_to(Reduction::$name(T::DTYPE), None, out)
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
        /// as a new array of no axes. It does not wait.
        pub fn $on_device(
            &self,
            $($other: &DeviceArray<T, D, impl Storage>,)?
        ) -> Result<DeviceArray<$out, Ix0>> {
            device_forms!(@of self $($other)?).new_array(Reduction::$name(T::DTYPE), None)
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
            device_forms!(@of self $($other)?).new_array(Reduction::$name(T::DTYPE), Some(axis))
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
            device_forms!(@of self $($other)?).write_to(Reduction::$name(T::DTYPE), Some(axis), out)
        }
    )*};
    (@of $own:ident) => { $own.input() };
    (@of $own:ident $other:ident) => { $own.inputs($other) };
}

/// Each entry gives a reduction's bound, its result on the host and on the device, how the one
/// follows from the other, and the names of its forms.
macro_rules! reductions {
    ($(
        $(#[$doc:meta])*
        $name:ident<$bound:ident> -> $value:ty, |$it:ident: $out:ty| $to_value:expr,
            $into:ident, $on_device:ident, $axis:ident, $axis_into:ident,
            $axes:ident, $axes_into:ident, $along:ident;
    )*) => {$(
        impl<T: $bound, D: Dimension, S: Storage> DeviceArray<T, D, S> {
            reductions!(@host $(#[$doc])* $name -> $value, |$it: $out| $to_value);
            device_forms!($name() -> $out: $into, $on_device, $axis, $axis_into;);

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
            /// over several axes at once, which count as one in row-major order. Unless their strides
            /// allow that, it copies the array first. It does not wait.
            pub fn $axes(&self, axes: impl IntoIterator<Item = Axis>) -> Result<DeviceArray<$out, IxDyn>> {
                let (lines, axis) = during(stringify!($name), || self.with_axes_merged(axes))?;
                lines.$axis(axis)
            }

            #[doc = concat!("[`", stringify!($axes), "`](Self::", stringify!($axes), "),")]
            /// into an array or view of yours.
            pub fn $axes_into(
                &self,
                axes: impl IntoIterator<Item = Axis>,
                out: &mut DeviceArray<$out, impl Dimension, impl StorageMut>,
            ) -> Result<()> {
                let (lines, axis) = during(stringify!($name), || self.with_axes_merged(axes))?;
                lines.input().write_to(Reduction::$name(T::DTYPE), Some(axis), out)
            }
        }

        impl<'a, T: $bound, D: Dimension> Expr<'a, T, D> {
            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
            /// along some axes, as part of the expression. They stay with a length of 1, so that the
            /// result broadcasts against this one. Several axes count as one, in row-major order.
            pub fn $along(&self, axes: impl Along) -> Expr<'a, $out, D> {
                self.along(Reduction::$name(T::DTYPE), axes)
            }

            reductions!(@host $(#[$doc])* $name -> $value, |$it: $out| $to_value);
            device_forms!($name() -> $out: $into, $on_device, $axis, $axis_into;);
        }

        impl<'a> Fused<'a> {
            #[doc = concat!("Adds the [`", stringify!($name), "`](Expr::", stringify!($name), ")")]
            /// of an expression, into an array of no axes.
            pub fn $name<T: $bound>(self, values: &Expr<'a, T, impl Dimension>, out: &'a mut DeviceArray<$out, Ix0, impl StorageMut>) -> Self {
                self.reducing(Reduction::$name(T::DTYPE), values, out)
            }
        }
    )*};
    (@host $(#[$doc:meta])* $name:ident -> $value:ty, |$it:ident: $out:ty| $to_value:expr) => {
        $(#[$doc])*
        pub fn $name(&self) -> Result<$value> {
            let $it: $out = self.input().value(Reduction::$name(T::DTYPE))?;
            Ok($to_value)
        }
    };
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
    /// The sum of the products with an array of the same shape, widened as by [`sum`](Self::sum).
    /// Neither is conjugated. For matrices see [`matmul`](Self::matmul).
    pub fn dot(&self, other: &DeviceArray<T, D, impl Storage>) -> Result<T::Sum> {
        self.inputs(other).value(Reduction::dot(T::DTYPE))
    }

    device_forms!(dot(other) -> T::Sum: dot_into, dot_on_device, dot_axis, dot_axis_into;);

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
            let axis = self.layout().expect_axis(axis)?;
            // SAFETY: the output is of sums, agrees in shape and device, and is borrowed exclusively.
            unsafe { cumsum(self.device(), T::DTYPE, [self.layout(), out.layout()], axis) }
        })
    }
}

reductions! {
    /// The sum, which is 0 for no elements. Integers widen to 64 bits, and then wrap. An `f32` sum
    /// is within 1e-6 of the sum of the magnitudes, and no sum overflows on the way.
    sum<Number> -> T::Sum, |sum: T::Sum| sum,
        sum_into, sum_on_device, sum_axis, sum_axis_into, sum_axes, sum_axes_into, sum_along;
    /// The mean, which for integers is an `f64`.
    ///
    /// # Errors
    /// If there are no elements.
    mean<Number> -> T::Mean, |mean: T::Mean| mean,
        mean_into, mean_on_device, mean_axis, mean_axis_into, mean_axes, mean_axes_into, mean_along;
    /// Whether some element is not zero.
    any<Number> -> bool, |truth: u8| truth != 0,
        any_into, any_on_device, any_axis, any_axis_into, any_axes, any_axes_into, any_along;
    /// Whether no element is zero.
    all<Number> -> bool, |truth: u8| truth != 0,
        all_into, all_on_device, all_axis, all_axis_into, all_axes, all_axes_into, all_along;
    /// How many elements are not zero.
    count_nonzero<Number> -> usize, |count: u64| count as usize,
        count_nonzero_into, count_nonzero_on_device, count_nonzero_axis, count_nonzero_axis_into,
        count_nonzero_axes, count_nonzero_axes_into, count_nonzero_along;
    /// The least element; see [`min_max`](Self::min_max).
    min<Real> -> T, |least: T| least,
        min_into, min_on_device, min_axis, min_axis_into, min_axes, min_axes_into, min_along;
    /// The greatest element; see [`min_max`](Self::min_max).
    max<Real> -> T, |greatest: T| greatest,
        max_into, max_on_device, max_axis, max_axis_into, max_axes, max_axes_into, max_along;
    /// The row-major index of the least element. Ties go to the first, and a NaN wins.
    ///
    /// # Errors
    /// If there are no elements.
    argmin<Real> -> usize, |index: u64| index as usize,
        argmin_into, argmin_on_device, argmin_axis, argmin_axis_into, argmin_axes, argmin_axes_into, argmin_along;
    /// The row-major index of the greatest element; see [`argmin`](Self::argmin).
    argmax<Real> -> usize, |index: u64| index as usize,
        argmax_into, argmax_on_device, argmax_axis, argmax_axis_into, argmax_axes, argmax_axes_into, argmax_along;
}

impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The least and the greatest element, from one pass on the device. It waits for the queue.
    ///
    /// A NaN anywhere makes both NaN, and -0.0 is less than 0.0. Every device gives the same
    /// result.
    ///
    /// ```
    /// let values = warpline::Device::best().upload_slice(&[3, -7, 12, 0])?;
    /// assert_eq!(values.min_max()?, (-7, 12));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the array is empty.
    pub fn min_max(&self) -> Result<(T, T)> {
        self.input().value::<[T; 2]>(Reduction::min_max(T::DTYPE)).map(Into::into)
    }

    /// [`min_axis`](Self::min_axis) and [`max_axis`](Self::max_axis), in a pass each.
    pub fn min_max_axis(&self, axis: Axis) -> Result<Pair<DeviceArray<T, D::Smaller>>>
    where
        D: RemoveAxis,
    {
        Ok((self.min_axis(axis)?, self.max_axis(axis)?))
    }
}

impl<T: Real, D: Dimension> Expr<'_, T, D> {
    /// As [`DeviceArray::min_max`].
    pub fn min_max(&self) -> Result<(T, T)> {
        self.value::<[T; 2]>(Reduction::min_max(T::DTYPE)).map(Into::into)
    }
}
