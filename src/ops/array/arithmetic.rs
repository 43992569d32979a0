//! The formulas as methods of arrays, each in its three forms, and as methods of expressions.

use ndarray::{DimMax, Dimension};

use super::{Broadcast, Operand};
use crate::compute::{Input, formulas};
use crate::expr::Argument;
use crate::{
    CastTo, DeviceArray, Expr, Float, Inexact, Integer, Number, Real, Result, Storage, StorageMut,
    Term,
};

/// Each entry gives the operands, the result's element, and the names of its forms. The bound goes on
/// each method, because rustc shows a trait's own message there and not for the bound of an `impl`.
macro_rules! methods {
    (
        $(#[$heading:meta])*
        impl<T: $bound:ident>;
        $($(#[$doc:meta])* $name:ident $operands:tt -> $out:ty, $into:ident $(, $in_place:ident)?;)*
    ) => {
        $(#[$heading])*
        impl<T: Number, D: Dimension, S: Storage> DeviceArray<T, D, S> {$(
            methods!(@new $(#[$doc])* $name $operands $out, $bound);
            methods!(@into $name $operands $out, $into, $bound);
            $(methods!(@in_place $name $operands $in_place, $bound);)?
        )*}

        impl<'a, T: Number, D: Dimension> Expr<'a, T, D> {$(
            methods!(@lazy $(#[$doc])* $name $operands $out, $bound);
        )*}
    };
    (@lazy $(#[$doc:meta])* $name:ident () $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name(&self) -> Expr<'a, $out, D> where T: $bound {
            Expr::of(formulas::$name::<T>(), [Argument::of::<T>(self)])
        }
    };
    (@lazy $(#[$doc:meta])* $name:ident ($b:ident) $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name<B: Term<'a, T>>(&self, $b: B) -> Expr<'a, $out, Broadcast<D, B::Dim>>
        where
            T: $bound,
            D: DimMax<B::Dim>,
        {
            Expr::of(formulas::$name::<T>(), [Argument::of::<T>(self), Argument::of($b)])
        }
    };
    (@lazy $(#[$doc:meta])* $name:ident ($b:ident, $c:ident) $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name<B: Term<'a, T>, C: Term<'a, T>>(&self, $b: B, $c: C) -> Expr<'a, $out, OfThree<D, B::Dim, C::Dim>>
        where
            T: $bound,
            D: DimMax<B::Dim, Output: DimMax<C::Dim>>,
        {
            Expr::of(formulas::$name::<T>(), [Argument::of::<T>(self), Argument::of($b), Argument::of($c)])
        }
    };
    (@new $(#[$doc:meta])* $name:ident () $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name(&self) -> Result<DeviceArray<$out, D>> where T: $bound {
            formulas::$name::<T>().new_array(self.device(), &[Input::of(self)])
        }
    };
    (@new $(#[$doc:meta])* $name:ident ($b:ident) $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name<B: Operand<T>>(&self, $b: B) -> Result<DeviceArray<$out, Broadcast<D, B::Dim>>>
        where
            T: $bound,
            D: DimMax<B::Dim>,
        {
            formulas::$name::<T>().new_array(self.device(), &[Input::of(self), Input::of(&$b)])
        }
    };
    (@new $(#[$doc:meta])* $name:ident ($b:ident, $c:ident) $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name<B: Operand<T>, C: Operand<T>>(
            &self,
            $b: B,
            $c: C,
        ) -> Result<DeviceArray<$out, OfThree<D, B::Dim, C::Dim>>>
        where
            T: $bound,
            D: DimMax<B::Dim, Output: DimMax<C::Dim>>,
        {
            let inputs = [Input::of(self), Input::of(&$b), Input::of(&$c)];
            formulas::$name::<T>().new_array(self.device(), &inputs)
        }
    };
    (@into $name:ident ($($operand:ident),*) $out:ty, $into:ident $(, $bound:ident)?) => {
        #[doc = concat!("`", stringify!($name), "`, into an array or view of the result's shape.")]
        pub fn $into(
            &self,
            $($operand: impl Operand<T>,)*
            out: &mut DeviceArray<$out, impl Dimension, impl StorageMut>,
        ) -> Result<()> $(where T: $bound)? {
            let inputs = [Input::of(self) $(, Input::of(&$operand))*];
            formulas::$name::<T>().write_to(self.device(), &inputs, out)
        }
    };
    (@in_place $name:ident ($($operand:ident),*) $in_place:ident $(, $bound:ident)?) => {
        #[doc = concat!("`", stringify!($name), "`, with the result replacing this array's elements.")]
        pub fn $in_place(&mut self $(, $operand: impl Operand<T>)*) -> Result<()>
        where
            $(T: $bound,)?
            S: StorageMut,
        {
            let inputs = [Input::of(&*self) $(, Input::of(&$operand))*];
            formulas::$name::<T>().update(self.device(), self.layout(), &inputs)
        }
    };
}

type OfThree<A, B, C> = Broadcast<Broadcast<A, B>, C>;

/// # Arithmetic
///
/// `+`, `-`, `*` and `/` take arrays, views and scalars on either side, and return a [`Result`].
/// Shapes broadcast as in NumPy, and a strided or broadcast operand is read where it is. Element
/// types must match. Integers wrap, and their division by zero gives 0.
///
/// ```
/// use warpline::{Device, ndarray::array};
///
/// let device = Device::best();
/// let (grid, row) = (device.upload(&array![[1_i32, 2], [3, 4]])?, device.upload(&array![10, 20])?);
/// let mut total = (2 * (&grid + &row)?)?;
/// total.sub_in_place(grid.t())?;
/// assert_eq!(total.to_host()?, array![[21, 41], [24, 44]]);
/// assert_eq!(total.greater(30)?.if_else(&row, 0)?.to_host()?, array![[0, 20], [0, 20]]);
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// # Errors
/// If shapes do not broadcast, an output has another shape, or the arrays are on different devices.
/// Nothing is written then.
impl<T: Number, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    methods!(@into add (other) T, add_into);
    methods!(@into sub (other) T, sub_into);
    methods!(@into mul (other) T, mul_into);
    methods!(@into div (other) T, div_into);
    methods!(@into neg () T, neg_into);
    methods!(@in_place add (other) add_in_place);
    methods!(@in_place sub (other) sub_in_place);
    methods!(@in_place mul (other) mul_in_place);
    methods!(@in_place div (other) div_in_place);
    methods!(@in_place neg () neg_in_place);

    /// Adds `factor * other` to this array, as ndarray's method of this name does.
    pub fn scaled_add(&mut self, factor: T, other: impl Operand<T>) -> Result<()>
    where
        S: StorageMut,
    {
        let inputs = [Input::of(&other), Input::of(&factor), Input::of(&*self)];
        formulas::mul_add::<T>().update(self.device(), self.layout(), &inputs)
    }

    /// Converts each element as Rust's `as` does: between integers it wraps, and from a float to an
    /// integer it rounds towards zero and saturates, with 0 for NaN.
    ///
    /// ```
    /// let levels = warpline::Device::best().upload_slice(&[-3.0, 7.9, 300.0])?;
    /// assert_eq!(levels.cast::<u8>()?.to_vec()?, [0, 7, 255]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn cast<U: Number>(&self) -> Result<DeviceArray<U, D>>
    where
        T: CastTo<U>,
    {
        formulas::cast::<T, U>().new_array(self.device(), &[Input::of(self)])
    }

    /// [`cast`](Self::cast), into an array or view of this shape.
    pub fn cast_into<U: Number>(&self, out: &mut DeviceArray<U, D, impl StorageMut>) -> Result<()>
    where
        T: CastTo<U>,
    {
        formulas::cast::<T, U>().write_to(self.device(), &[Input::of(self)], out)
    }
}

methods! {
    /// # Functions of numbers
    impl<T: Number>;
    /// The magnitude. That of the least signed integer wraps to itself.
    abs() -> T::Part, abs_into;
    /// The complex conjugate. A real number is its own.
    conj() -> T, conj_into, conj_in_place;
    /// The power. For integers, a negative exponent gives 0 unless the base is 1 or -1.
    pow(exponent) -> T, pow_into, pow_in_place;
    /// `self * factor + term`, with one rounding for `f32` and `f64`.
    mul_add(factor, term) -> T, mul_add_into, mul_add_in_place;
    /// 1 where `self == other`, else 0.
    equal(other) -> u8, equal_into;
    /// 1 where `self != other`, else 0. NaN differs from itself.
    not_equal(other) -> u8, not_equal_into;
    /// 1 where neither is zero, else 0.
    logical_and(other) -> u8, logical_and_into;
    /// 0 where both are zero, else 1.
    logical_or(other) -> u8, logical_or_into;
    /// 1 where it is zero, else 0.
    logical_not() -> u8, logical_not_into;
}

/// # Arithmetic of real numbers
impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    methods!(@in_place abs () abs_in_place);

    /// Converts to the nearest integer that `U` can hold, as pixels need it: halves go to even, and
    /// NaN gives 0.
    ///
    /// ```
    /// let levels = warpline::Device::best().upload_slice(&[-3.0, 7.9, 300.0])?;
    /// assert_eq!(levels.saturating_cast::<u8>()?.to_vec()?, [0, 8, 255]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn saturating_cast<U: Integer>(&self) -> Result<DeviceArray<U, D>> {
        let (formula, [low, high]) = formulas::saturating_cast::<T, U>();
        formula
            .new_array(self.device(), &[Input::of(self), Input::Scalar(low), Input::Scalar(high)])
    }

    /// [`saturating_cast`](Self::saturating_cast), into an array or view of this shape.
    pub fn saturating_cast_into<U: Integer>(
        &self,
        out: &mut DeviceArray<U, D, impl StorageMut>,
    ) -> Result<()> {
        let (formula, [low, high]) = formulas::saturating_cast::<T, U>();
        formula.write_to(
            self.device(),
            &[Input::of(self), Input::Scalar(low), Input::Scalar(high)],
            out,
        )
    }
}

methods! {
    /// # Functions of real numbers
    impl<T: Real>;
    /// -1, 0 or 1, or NaN for NaN.
    sign() -> T, sign_into, sign_in_place;
    /// The lesser of each pair, or NaN if either is.
    minimum(other) -> T, minimum_into, minimum_in_place;
    /// The greater of each pair, or NaN if either is.
    maximum(other) -> T, maximum_into, maximum_in_place;
    /// The `maximum` with `low`, and then the `minimum` with `high`.
    clamp(low, high) -> T, clamp_into, clamp_in_place;
    /// The remainder with the sign of `self`, as `%` gives it. For integers, that by 0 is 0.
    fmod(divisor) -> T, fmod_into, fmod_in_place;
    /// 1 where `self < other`, else 0.
    less(other) -> u8, less_into;
    /// 1 where `self <= other`, else 0.
    less_equal(other) -> u8, less_equal_into;
    /// 1 where `self > other`, else 0.
    greater(other) -> u8, greater_into;
    /// 1 where `self >= other`, else 0.
    greater_equal(other) -> u8, greater_equal_into;
}

/// # Bits of integers
///
/// `&`, `|`, `^`, `!`, `<<` and `>>` take arrays, views and a scalar on the right, and return a
/// [`Result`]. The count of a shift wraps at the type's width, as in `wrapping_shl`.
impl<T: Integer, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    methods!(@into bitwise_and (other) T, bitwise_and_into);
    methods!(@in_place bitwise_and (other) bitwise_and_in_place);
    methods!(@into bitwise_or (other) T, bitwise_or_into);
    methods!(@in_place bitwise_or (other) bitwise_or_in_place);
    methods!(@into bitwise_xor (other) T, bitwise_xor_into);
    methods!(@in_place bitwise_xor (other) bitwise_xor_in_place);
    methods!(@into bitwise_not () T, bitwise_not_into);
    methods!(@in_place bitwise_not () bitwise_not_in_place);
    methods!(@into left_shift (count) T, left_shift_into);
    methods!(@in_place left_shift (count) left_shift_in_place);
    methods!(@into right_shift (count) T, right_shift_into);
    methods!(@in_place right_shift (count) right_shift_in_place);
}

methods! {
    /// # Functions of floats
    impl<T: Float>;
    /// Rounds down.
    floor() -> T, floor_into, floor_in_place;
    /// Rounds up.
    ceil() -> T, ceil_into, ceil_in_place;
    /// Rounds halves away from zero, as Rust does.
    round() -> T, round_into, round_in_place;
    /// Rounds halves to even, as NumPy's `round` does.
    round_ties_even() -> T, round_ties_even_into, round_ties_even_in_place;
    /// The angle of the point (`x`, `self`), from -π to π.
    atan2(x) -> T, atan2_into, atan2_in_place;
    /// The distance of the point (`self`, `other`) from the origin, with no overflow on the way.
    hypot(other) -> T, hypot_into, hypot_in_place;
    /// 2 to the power of each element.
    exp2() -> T, exp2_into, exp2_in_place;
    /// `exp` less 1, which stays accurate near zero.
    exp_m1() -> T, exp_m1_into, exp_m1_in_place;
    /// The logarithm to base 2.
    log2() -> T, log2_into, log2_in_place;
    /// The natural logarithm of 1 more, which stays accurate near zero.
    ln_1p() -> T, ln_1p_into, ln_1p_in_place;
    /// The error function.
    erf() -> T, erf_into, erf_in_place;
    /// 1 less the error function, which stays accurate where that is near 1. It is within 6 ulp.
    erfc() -> T, erfc_into, erfc_in_place;
    /// 0 for NaN, and the largest finite value of its sign for an infinity.
    nan_to_num() -> T, nan_to_num_into, nan_to_num_in_place;
}

methods! {
    /// # Functions of floats and complex numbers
    ///
    /// Real results are within 4 ulp. Complex ones take the principal value, and are within 1e-5 or
    /// 1e-12 of its magnitude. Angles are in radians.
    impl<T: Inexact>;
    /// e to the power of each element.
    exp() -> T, exp_into, exp_in_place;
    /// The natural logarithm.
    ln() -> T, ln_into, ln_in_place;
    /// The logarithm to base 10.
    log10() -> T, log10_into, log10_in_place;
    /// The square root.
    sqrt() -> T, sqrt_into, sqrt_in_place;
    /// The sine.
    sin() -> T, sin_into, sin_in_place;
    /// The cosine.
    cos() -> T, cos_into, cos_in_place;
    /// The tangent.
    tan() -> T, tan_into, tan_in_place;
    /// The inverse sine.
    asin() -> T, asin_into, asin_in_place;
    /// The inverse cosine.
    acos() -> T, acos_into, acos_in_place;
    /// The inverse tangent.
    atan() -> T, atan_into, atan_in_place;
    /// The hyperbolic sine.
    sinh() -> T, sinh_into, sinh_in_place;
    /// The hyperbolic cosine.
    cosh() -> T, cosh_into, cosh_in_place;
    /// The hyperbolic tangent.
    tanh() -> T, tanh_into, tanh_in_place;
    /// 1 where it is NaN, or a part of it is, else 0.
    is_nan() -> u8, is_nan_into;
    /// 0 where it is NaN or infinite, or a part of it is, else 1.
    is_finite() -> u8, is_finite_into;
}

/// # Masks
impl<D: Dimension, S: Storage> DeviceArray<u8, D, S> {
    /// `a` where this mask is not zero, and `b` elsewhere: NumPy's `where`. All three broadcast.
    #[expect(clippy::type_complexity, reason = "the result has the most axes of three")]
    pub fn if_else<T: Number, A: Operand<T>, B: Operand<T>>(
        &self,
        a: A,
        b: B,
    ) -> Result<DeviceArray<T, OfThree<D, A::Dim, B::Dim>>>
    where
        D: DimMax<A::Dim, Output: DimMax<B::Dim>>,
    {
        let inputs = [Input::of(self), Input::of(&a), Input::of(&b)];
        formulas::if_else::<T>().new_array(self.device(), &inputs)
    }

    /// [`if_else`](Self::if_else), into an array or view of the result's shape.
    pub fn if_else_into<T: Number>(
        &self,
        a: impl Operand<T>,
        b: impl Operand<T>,
        out: &mut DeviceArray<T, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        let inputs = [Input::of(self), Input::of(&a), Input::of(&b)];
        formulas::if_else::<T>().write_to(self.device(), &inputs, out)
    }
}

impl<'a, T: Number, D: Dimension> Expr<'a, T, D> {
    /// As [`DeviceArray::cast`].
    pub fn cast<U: Number>(&self) -> Expr<'a, U, D>
    where
        T: CastTo<U>,
    {
        Expr::of(formulas::cast::<T, U>(), [Argument::of::<T>(self)])
    }

    /// As [`DeviceArray::saturating_cast`].
    pub fn saturating_cast<U: Integer>(&self) -> Expr<'a, U, D>
    where
        T: Real,
    {
        let (formula, limits) = formulas::saturating_cast::<T, U>();
        let [low, high] = limits.map(|limit| Ok(Argument::Scalar(limit)));
        Expr::of(formula, [Argument::of::<T>(self), low, high])
    }
}

impl<'a, D: Dimension> Expr<'a, u8, D> {
    /// `a` where this mask is not zero, and `b` elsewhere. Both are computed for every element.
    pub fn if_else<T: Number, A: Term<'a, T>, B: Term<'a, T>>(
        &self,
        a: A,
        b: B,
    ) -> Expr<'a, T, OfThree<D, A::Dim, B::Dim>>
    where
        D: DimMax<A::Dim, Output: DimMax<B::Dim>>,
    {
        Expr::of(
            formulas::if_else::<T>(),
            [Argument::of::<u8>(self), Argument::of(a), Argument::of(b)],
        )
    }
}
