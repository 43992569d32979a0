//! The variance and the standard deviation, as methods of arrays and of expressions.

use ndarray::{Axis, Dimension, Ix0, IxDyn, RemoveAxis};

use super::reducible::Reducible;
use crate::compute::Reduction;
use crate::dtype::DType;
use crate::error::{Result, during};
use crate::{Along, DeviceArray, Expr, Real, Storage, StorageMut};

// The reducer takes only floats.
impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    fn floats(&self) -> Expr<'_, T::Mean, D> {
        self.lazy().floats()
    }
}

impl<'a, T: Real, D: Dimension> Expr<'a, T, D> {
    fn floats(&self) -> Expr<'a, T::Mean, D> {
        self.cast()
    }
}

/// The forms that arrays and expressions share.
macro_rules! forms {
    ($(#[$doc:meta])* $name:ident, $into:ident, $on_device:ident, $axis:ident, $axis_into:ident) => {
        $(#[$doc])*
        pub fn $name(&self, ddof: usize) -> Result<T::Mean> {
            self.floats().value(Reduction::$name(DType::of::<T::Mean>(), ddof))
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
        /// into an array of no axes. It does not wait.
        pub fn $into(
            &self,
            ddof: usize,
            out: &mut DeviceArray<T::Mean, Ix0, impl StorageMut>,
        ) -> Result<()> {
            self.floats().write_to(Reduction::$name(DType::of::<T::Mean>(), ddof), None, out)
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
        /// as a new array of no axes. It does not wait.
        pub fn $on_device(&self, ddof: usize) -> Result<DeviceArray<T::Mean, Ix0>> {
            self.floats().new_array(Reduction::$name(DType::of::<T::Mean>(), ddof), None)
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
        /// of each line along `axis`. It does not wait.
        pub fn $axis(&self, axis: Axis, ddof: usize) -> Result<DeviceArray<T::Mean, D::Smaller>>
        where
            D: RemoveAxis,
        {
            self.floats().new_array(Reduction::$name(DType::of::<T::Mean>(), ddof), Some(axis))
        }

        #[doc = concat!("[`", stringify!($axis), "`](Self::", stringify!($axis), "),")]
        /// into an array or view of yours.
        pub fn $axis_into(
            &self,
            axis: Axis,
            ddof: usize,
            out: &mut DeviceArray<T::Mean, D::Smaller, impl StorageMut>,
        ) -> Result<()>
        where
            D: RemoveAxis,
        {
            self.floats().write_to(Reduction::$name(DType::of::<T::Mean>(), ddof), Some(axis), out)
        }
    };
}

macro_rules! spreads {
    ($($(#[$doc:meta])* $name:ident, $($form:ident),*; $axes:ident, $axes_into:ident, $along:ident;)*) => {$(
        impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
            forms!($(#[$doc])* $name, $($form),*);

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
            /// over several axes at once; see [`sum_axes`](Self::sum_axes).
            pub fn $axes(
                &self,
                axes: impl IntoIterator<Item = Axis>,
                ddof: usize,
            ) -> Result<DeviceArray<T::Mean, IxDyn>> {
                let (lines, axis) = during(stringify!($name), || self.with_axes_merged(axes))?;
                lines.floats().new_array(Reduction::$name(DType::of::<T::Mean>(), ddof), Some(axis))
            }

            #[doc = concat!("[`", stringify!($axes), "`](Self::", stringify!($axes), "),")]
            /// into an array or view of yours.
            pub fn $axes_into(
                &self,
                axes: impl IntoIterator<Item = Axis>,
                ddof: usize,
                out: &mut DeviceArray<T::Mean, impl Dimension, impl StorageMut>,
            ) -> Result<()> {
                let (lines, axis) = during(stringify!($name), || self.with_axes_merged(axes))?;
                lines.floats().write_to(Reduction::$name(DType::of::<T::Mean>(), ddof), Some(axis), out)
            }
        }

        impl<'a, T: Real, D: Dimension> Expr<'a, T, D> {
            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
            /// as part of the expression; see [`sum_along`](Self::sum_along).
            pub fn $along(&self, axes: impl Along, ddof: usize) -> Expr<'a, T::Mean, D> {
                self.floats().along(Reduction::$name(DType::of::<T::Mean>(), ddof), axes)
            }

            forms!(
                #[doc = concat!("As [`DeviceArray::", stringify!($name), "`].")]
                $name, $($form),*
            );
        }
    )*};
}

spreads! {
    /// The variance: the sum of the squared distances from the mean, over the count less `ddof`. That
    /// is 0 for a whole population, and 1 for a sample. For integers it is an `f64`.
    ///
    /// It takes one pass, and a large mean does not spoil it.
    ///
    /// ```
    /// let readings = warpline::Device::best().upload_slice(&[1e6_f32, 1e6 + 2.0, 1e6 + 4.0])?;
    /// assert_eq!((readings.var(1)?, readings.std(1)?), (4.0, 2.0));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless there are more elements than `ddof`.
    var, var_into, var_on_device, var_axis, var_axis_into; var_axes, var_axes_into, var_along;
    /// The standard deviation, which is the square root of [`var`](Self::var).
    std, std_into, std_on_device, std_axis, std_axis_into; std_axes, std_axes_into, std_along;
}
