//! The formulas as methods of arrays, each in its three forms, and as methods of expressions.

use ndarray::{DimMax, Dimension};
use num_complex::Complex;

use super::{Broadcast, Operand};
use crate::compute::{Input, formulas};
use crate::dtype::DType;
use crate::expr::Argument;
use crate::{
    CastTo, DeviceArray, Expr, Float, Inexact, Integer, Number, Real, Result, Storage, StorageMut,
    Term,
};

/// Makes the methods of a group of rows in the table of formulas. The bound goes on
/// each method, because rustc shows a trait's own message there and not for the bound of an `impl`.
macro_rules! methods {
    (
        $(#[$heading:meta])*
        impl<T: $bound:ident>;
        $($(#[$doc:meta])* $name:ident $operands:tt -> $out:ty $(, $into:ident $(, $in_place:ident)?)?; $family:expr => $on_host:expr;)*
    ) => {
        $(#[$heading])*
        impl<T: Number, D: Dimension, S: Storage> DeviceArray<T, D, S> {$(
            methods!(@new $(#[$doc])* $name $operands $out, $bound);
            $(
                methods!(@into $name $operands $out, $into, $bound);
                $(methods!(@in_place $name $operands $in_place, $bound);)?
            )?
        )*}

        impl<'a, T: Number, D: Dimension> Expr<'a, T, D> {$(
            methods!(@lazy $(#[$doc])* $name $operands $out, $bound);
        )*}
    };
    (@lazy $(#[$doc:meta])* $name:ident () $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name(&self) -> Expr<'a, $out, D> where T: $bound {
            Expr::of(formulas::$name(T::DTYPE), [Argument::of::<T>(self)])
        }
    };
    (@lazy $(#[$doc:meta])* $name:ident ($b:ident) $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name<B: Term<'a, T>>(&self, $b: B) -> Expr<'a, $out, Broadcast<D, B::Dim>>
        where
            T: $bound,
            D: DimMax<B::Dim>,
        {
            Expr::of(formulas::$name(T::DTYPE), [Argument::of::<T>(self), Argument::of($b)])
        }
    };
    (@lazy $(#[$doc:meta])* $name:ident ($b:ident, $c:ident) $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name<B: Term<'a, T>, C: Term<'a, T>>(&self, $b: B, $c: C) -> Expr<'a, $out, OfThree<D, B::Dim, C::Dim>>
        where
            T: $bound,
            D: DimMax<B::Dim, Output: DimMax<C::Dim>>,
        {
            Expr::of(formulas::$name(T::DTYPE), [Argument::of::<T>(self), Argument::of($b), Argument::of($c)])
        }
    };
    (@new $(#[$doc:meta])* $name:ident () $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name(&self) -> Result<DeviceArray<$out, D>> where T: $bound {
            formulas::$name(T::DTYPE).new_array(self.device(), &[Input::of(self)])
        }
    };
    (@new $(#[$doc:meta])* $name:ident ($b:ident) $out:ty, $bound:ident) => {
        $(#[$doc])*
        pub fn $name<B: Operand<T>>(&self, $b: B) -> Result<DeviceArray<$out, Broadcast<D, B::Dim>>>
        where
            T: $bound,
            D: DimMax<B::Dim>,
        {
            formulas::$name(T::DTYPE).new_array(self.device(), &[Input::of(self), Input::of(&$b)])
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
            formulas::$name(T::DTYPE).new_array(self.device(), &inputs)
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
            formulas::$name(T::DTYPE).write_to(self.device(), &inputs, out)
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
            formulas::$name(T::DTYPE).update(self.device(), self.layout(), &inputs)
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
        formulas::mul_add(T::DTYPE).update(self.device(), self.layout(), &inputs)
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
        formulas::cast(T::DTYPE, U::DTYPE).new_array(self.device(), &[Input::of(self)])
    }

    /// [`cast`](Self::cast), into an array or view of this shape.
    pub fn cast_into<U: Number>(&self, out: &mut DeviceArray<U, D, impl StorageMut>) -> Result<()>
    where
        T: CastTo<U>,
    {
        formulas::cast(T::DTYPE, U::DTYPE).write_to(self.device(), &[Input::of(self)], out)
    }
}

formulas::formula_table!(methods);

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
        let (formula, [low, high]) = formulas::saturating_cast(T::DTYPE, U::DTYPE);
        formula
            .new_array(self.device(), &[Input::of(self), Input::Scalar(low), Input::Scalar(high)])
    }

    /// [`saturating_cast`](Self::saturating_cast), into an array or view of this shape.
    pub fn saturating_cast_into<U: Integer>(
        &self,
        out: &mut DeviceArray<U, D, impl StorageMut>,
    ) -> Result<()> {
        let (formula, [low, high]) = formulas::saturating_cast(T::DTYPE, U::DTYPE);
        formula.write_to(
            self.device(),
            &[Input::of(self), Input::Scalar(low), Input::Scalar(high)],
            out,
        )
    }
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
        formulas::if_else(T::DTYPE).new_array(self.device(), &inputs)
    }

    /// [`if_else`](Self::if_else), into an array or view of the result's shape.
    pub fn if_else_into<T: Number>(
        &self,
        a: impl Operand<T>,
        b: impl Operand<T>,
        out: &mut DeviceArray<T, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        let inputs = [Input::of(self), Input::of(&a), Input::of(&b)];
        formulas::if_else(T::DTYPE).write_to(self.device(), &inputs, out)
    }
}

impl<'a, T: Number, D: Dimension> Expr<'a, T, D> {
    /// As [`DeviceArray::cast`].
    pub fn cast<U: Number>(&self) -> Expr<'a, U, D>
    where
        T: CastTo<U>,
    {
        Expr::of(formulas::cast(T::DTYPE, U::DTYPE), [Argument::of::<T>(self)])
    }

    /// As [`DeviceArray::saturating_cast`].
    pub fn saturating_cast<U: Integer>(&self) -> Expr<'a, U, D>
    where
        T: Real,
    {
        let (formula, limits) = formulas::saturating_cast(T::DTYPE, U::DTYPE);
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
            formulas::if_else(T::DTYPE),
            [Argument::of::<u8>(self), Argument::of(a), Argument::of(b)],
        )
    }
}

/// # Real times complex
impl<T: Float, D: Dimension, S: Storage> DeviceArray<Complex<T>, D, S> {
    /// The products with real numbers, which broadcast. Each part is multiplied by itself, so an
    /// infinity in one leaves the other as it should be.
    #[expect(clippy::type_complexity, reason = "the result has the most axes of two")]
    pub fn scale<B: Operand<T>>(
        &self,
        factor: B,
    ) -> Result<DeviceArray<Complex<T>, Broadcast<D, B::Dim>>>
    where
        D: DimMax<B::Dim>,
    {
        let formula = formulas::scale(DType::of::<Complex<T>>());
        formula.new_array(self.device(), &[Input::of(self), Input::of(&factor)])
    }
}

impl<'a, T: Float, D: Dimension> Expr<'a, Complex<T>, D> {
    /// As [`DeviceArray::scale`].
    pub fn scale<B: Term<'a, T>>(&self, factor: B) -> Expr<'a, Complex<T>, Broadcast<D, B::Dim>>
    where
        D: DimMax<B::Dim>,
    {
        let operands = [Argument::of::<Complex<T>>(self), Argument::of(factor)];
        Expr::of(formulas::scale(DType::of::<Complex<T>>()), operands)
    }

    /// The real parts.
    pub fn real(&self) -> Expr<'a, T, D> {
        Expr::of(formulas::real(DType::of::<Complex<T>>()), [Argument::of::<Complex<T>>(self)])
    }

    /// The imaginary parts.
    pub fn imag(&self) -> Expr<'a, T, D> {
        Expr::of(formulas::imag(DType::of::<Complex<T>>()), [Argument::of::<Complex<T>>(self)])
    }
}

impl<T: Inexact, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// A whole power, by repeated squaring, which is far faster than [`pow`](Self::pow). Its error
    /// grows with the exponent, as that of Rust's `powi` does.
    pub fn powi(&self, exponent: i32) -> Result<DeviceArray<T, D>> {
        self.lazy().powi(exponent).eval()
    }
}

impl<T: Inexact, D: Dimension> Expr<'_, T, D> {
    /// As [`DeviceArray::powi`]. The exponent is compiled into the kernel.
    pub fn powi(&self, exponent: i32) -> Self {
        let (one, own) = (|| Argument::of::<T>(T::of_u64(1)), Argument::of::<T>);
        let times = |a: Self, b: Self| Self::of(formulas::mul(T::DTYPE), [own(a), own(b)]);
        let Some(highest) = exponent.unsigned_abs().checked_ilog2() else {
            return Self::of(
                formulas::pow(T::DTYPE),
                [own(self.clone()), Argument::of::<T>(T::zeroed())],
            );
        };
        let power = (0..highest).rev().fold(self.clone(), |power, bit| {
            let square = times(power.clone(), power);
            if exponent.unsigned_abs() >> bit & 1 == 1 {
                times(square, self.clone())
            } else {
                square
            }
        });
        if exponent < 0 { Self::of(formulas::div(T::DTYPE), [one(), own(power)]) } else { power }
    }
}
