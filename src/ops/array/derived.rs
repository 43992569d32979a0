//! Reductions that are expressions of others: the product, the norm, and those that skip NaN.

use ndarray::{Axis, Dimension, RemoveAxis};

use crate::compute::{Reduction, formulas};
use crate::dtype::DType;
use crate::error::{Result, during};
use crate::expr::Argument;
use crate::{Along, DeviceArray, Expr, Float, Inexact, Number, Storage};

/// Squares of doubles that are scaled by this, or by its inverse, fit where the plain ones do not.
const SCALE: f64 = f64::from_bits((1023 + 600) << 52);

/// Each entry gives a reduction's forms and its result, and how an expression makes it.
macro_rules! derived {
    ($(
        $(#[$doc:meta])*
        $name:ident<$bound:ident>($($ddof:ident)?) -> $out:ty, $axis:ident, $along:ident = |$x:ident, $axes:ident| $body:expr;
    )*) => {$(
        impl<T: $bound, D: Dimension, S: Storage> DeviceArray<T, D, S> {
            $(#[$doc])*
            pub fn $name(&self $(, $ddof: usize)?) -> Result<$out> {
                during(stringify!($name), || Ok(self.lazy().$along(.. $(, $ddof)?).eval()?.to_vec()?[0]))
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
            /// of each line along `axis`. It does not wait.
            pub fn $axis(&self, axis: Axis $(, $ddof: usize)?) -> Result<DeviceArray<$out, D::Smaller>>
            where
                D: RemoveAxis,
            {
                during(stringify!($name), || self.lazy().$along(axis $(, $ddof)?).index_axis(axis, 0).eval())
            }
        }

        impl<'a, T: $bound, D: Dimension> Expr<'a, T, D> {
            #[doc = concat!("[`DeviceArray::", stringify!($name), "`]")]
            /// as part of the expression; see [`sum_along`](Self::sum_along).
            pub fn $along(&self, $axes: impl Along + Copy $(, $ddof: usize)?) -> Expr<'a, $out, D> {
                let $x = self;
                $body
            }
        }
    )*};
}

derived! {
    /// The product, which is 1 for no elements. It is gathered in 64 bits, in which integers wrap.
    ///
    /// ```
    /// let values = warpline::Device::best().upload_slice(&[3.0_f32, -4.0])?;
    /// assert_eq!((values.prod()?, values.norm()?, values.sqrt()?.nanmax()?), (-12.0, 5.0, 3_f32.sqrt()));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    prod<Number>() -> T::Sum, prod_axis, prod_along = |x, axes| {
        let product = Reduction::product(DType::of::<T::Wide>());
        x.converted::<T::Wide>().along::<T::Wide>(product, axes).converted()
    };
    /// The square root of the sum of the squared magnitudes: a vector's length, or a matrix's Frobenius
    /// norm. No square overflows or underflows on the way.
    norm<Inexact>() -> T::Part, norm_axis, norm_along = |x, axes| {
        let size = x.abs().cast::<f64>();
        let scaled = |by: f64| (&size * by).powi(2).sum_along(axes).sqrt() / by;
        let plain = size.powi(2).sum_along(axes).sqrt();
        match size_of::<T::Part>() {
            4 => plain.cast(),
            _ => plain.is_infinite().if_else(scaled(1.0 / SCALE), plain.less(1e-130).if_else(scaled(SCALE), &plain)).cast(),
        }
    };
    /// The sum of the elements that are not NaN.
    nansum<Float>() -> T, nansum_axis, nansum_along = |x, axes| x.or_else(0.0).sum_along(axes);
    /// The product of the elements that are not NaN.
    nanprod<Float>() -> T, nanprod_axis, nanprod_along = |x, axes| x.or_else(1.0).prod_along(axes);
    /// The mean of the elements that are not NaN. Where all are, it is NaN, as are the others of this kind.
    nanmean<Float>() -> T, nanmean_axis, nanmean_along = |x, axes| {
        (x.or_else(0.0).cast::<f64>().mean_along(axes) / x.equal(x).cast::<f64>().mean_along(axes)).cast()
    };
    /// The least element that is not NaN.
    nanmin<Float>() -> T, nanmin_axis, nanmin_along = |x, axes| x.unless_all_nan(x.or_else(f64::INFINITY).min_along(axes), axes);
    /// The greatest element that is not NaN.
    nanmax<Float>() -> T, nanmax_axis, nanmax_along = |x, axes| x.unless_all_nan(x.or_else(f64::NEG_INFINITY).max_along(axes), axes);
    /// The row-major index of the least element, where a NaN counts as infinity.
    nanargmin<Float>() -> u64, nanargmin_axis, nanargmin_along = |x, axes| x.or_else(f64::INFINITY).argmin_along(axes);
    /// The row-major index of the greatest element, where a NaN counts as minus infinity.
    nanargmax<Float>() -> u64, nanargmax_axis, nanargmax_along = |x, axes| x.or_else(f64::NEG_INFINITY).argmax_along(axes);
    /// The variance of the elements that are not NaN. It is NaN unless they are more than `ddof`.
    nanvar<Float>(ddof) -> T, nanvar_axis, nanvar_along = |x, axes| {
        let (filled, ratio) = x.filled_with_mean(axes, ddof);
        filled.var_along(axes, 0) * ratio
    };
    /// The square root of [`nanvar`](Self::nanvar).
    nanstd<Float>(ddof) -> T, nanstd_axis, nanstd_along = |x, axes| {
        let (filled, ratio) = x.filled_with_mean(axes, ddof);
        filled.std_along(axes, 0) * ratio.sqrt()
    };
}

impl<'a, T: Number, D: Dimension> Expr<'a, T, D> {
    /// A cast between two types that are both complex, or neither.
    fn converted<U: Number>(&self) -> Expr<'a, U, D> {
        Expr::of(formulas::cast(T::DTYPE, U::DTYPE), [Argument::of::<T>(self)])
    }
}

impl<'a, T: Float, D: Dimension> Expr<'a, T, D> {
    /// With this in place of NaN.
    fn or_else(&self, neutral: f64) -> Self {
        self.is_nan().if_else(T::nearest(neutral), self)
    }

    fn unless_all_nan(&self, extreme: Self, axes: impl Along) -> Self {
        self.is_nan().all_along(axes).if_else(T::nearest(f64::NAN), extreme)
    }

    /// With the mean in place of NaN, and the factor that the variance of that lacks.
    fn filled_with_mean(&self, axes: impl Along + Copy, ddof: usize) -> (Self, Self) {
        let [numbers, others] =
            [self.equal(self), self.is_nan()].map(|it| it.count_nonzero_along(axes).cast::<f64>());
        let ratio = numbers
            .greater(ddof as f64)
            .if_else((&numbers + others) / (&numbers - ddof as f64), f64::NAN);
        (self.is_nan().if_else(self.nanmean_along(axes), self), ratio.cast())
    }
}
