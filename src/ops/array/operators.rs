//! The operators of arrays and of expressions, and of references to either.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use ndarray::{DimMax, Dimension};
use num_complex::Complex;

use super::{Broadcast, Operand};
use crate::compute::{Input, formulas};
use crate::dtype::DType;
use crate::expr::Argument;
use crate::{DeviceArray, Expr, Integer, Number, Real, Result, Storage, Term};

macro_rules! binary {
    ($bound:ident: $($trait:ident $method:ident $formula:ident),*) => {$(
        binary!(@ $bound $trait $method $formula: DeviceArray<T, D, S>, Expr<'a, T, D>);
        binary!(@ $bound $trait $method $formula: &DeviceArray<T, D, S>, &Expr<'a, T, D>);
    )*};
    (@ $bound:ident $trait:ident $method:ident $formula:ident: $array:ty, $expr:ty) => {
        impl<T: $bound, D, S: Storage, B: Operand<T>> $trait<B> for $array
        where
            D: Dimension + DimMax<B::Dim>,
        {
            type Output = Result<DeviceArray<T, Broadcast<D, B::Dim>>>;

            fn $method(self, other: B) -> Self::Output {
                let inputs = [Input::of(&self), Input::of(&other)];
                formulas::$formula(T::DTYPE).new_array(self.device(), &inputs)
            }
        }

        impl<'a, T: $bound, D, B: Term<'a, T>> $trait<B> for $expr
        where
            D: Dimension + DimMax<B::Dim>,
        {
            type Output = Expr<'a, T, Broadcast<D, B::Dim>>;

            fn $method(self, other: B) -> Self::Output {
                Expr::of(formulas::$formula(T::DTYPE), [Argument::of::<T>(self), Argument::of(other)])
            }
        }
    };
}

binary!(Number: Add add add, Sub sub sub, Mul mul mul, Div div div);
binary!(Real: Rem rem fmod);
binary!(Integer: BitAnd bitand bitwise_and, BitOr bitor bitwise_or, BitXor bitxor bitwise_xor);
binary!(Integer: Shl shl left_shift, Shr shr right_shift);

macro_rules! scalar_on_the_left {
    ($($type:ty),*) => {$(
        scalar_on_the_left!(@ $type: Add add, Sub sub, Mul mul, Div div);
    )*};
    (@ $type:ty: $($trait:ident $method:ident),*) => {$(
        scalar_on_the_left!(@@ $type: $trait $method DeviceArray<$type, D, S>, Expr<'a, $type, D>);
        scalar_on_the_left!(@@ $type: $trait $method &DeviceArray<$type, D, S>, &Expr<'a, $type, D>);
    )*};
    (@@ $type:ty: $trait:ident $method:ident $array:ty, $expr:ty) => {
        impl<D: Dimension, S: Storage> $trait<$array> for $type {
            type Output = Result<DeviceArray<$type, D>>;

            fn $method(self, array: $array) -> Self::Output {
                let inputs = [Input::of(&self), Input::of(&array)];
                formulas::$method(DType::of::<$type>()).new_array(array.device(), &inputs)
            }
        }

        impl<'a, D: Dimension> $trait<$expr> for $type {
            type Output = Expr<'a, $type, D>;

            fn $method(self, expr: $expr) -> Self::Output {
                Expr::of(formulas::$method(DType::of::<$type>()), [Argument::of::<$type>(self), Argument::of::<$type>(expr)])
            }
        }
    };
}

scalar_on_the_left!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64, Complex<f32>, Complex<f64>);

macro_rules! unary {
    ($bound:ident: $trait:ident $method:ident $formula:ident) => {
        unary!(@ $bound $trait $method $formula: DeviceArray<T, D, S>, Expr<'a, T, D>);
        unary!(@ $bound $trait $method $formula: &DeviceArray<T, D, S>, &Expr<'a, T, D>);
    };
    (@ $bound:ident $trait:ident $method:ident $formula:ident: $array:ty, $expr:ty) => {
        impl<T: $bound, D: Dimension, S: Storage> $trait for $array {
            type Output = Result<DeviceArray<T, D>>;

            fn $method(self) -> Self::Output {
                formulas::$formula(T::DTYPE).new_array(self.device(), &[Input::of(&self)])
            }
        }

        impl<'a, T: $bound, D: Dimension> $trait for $expr {
            type Output = Expr<'a, T, D>;

            fn $method(self) -> Self::Output {
                Expr::of(formulas::$formula(T::DTYPE), [Argument::of::<T>(self)])
            }
        }
    };
}

unary!(Number: Neg neg neg);
unary!(Integer: Not not bitwise_not);
