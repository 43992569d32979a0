//! `+`, `-`, `*`, `/` and negation, for arrays and references to them.

use std::ops::{Add, Div, Mul, Neg, Sub};

use ndarray::{DimMax, Dimension};
use num_complex::Complex;

use super::{Broadcast, Input, Operand, formulas};
use crate::{DeviceArray, Number, Result, Storage};

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        operators!(@array $trait $method for DeviceArray<T, D, S>, &DeviceArray<T, D, S>);
        operators!(@scalars $trait $method for u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);
        operators!(@scalars $trait $method for Complex<f32>, Complex<f64>);
    )*};
    (@array $trait:ident $method:ident for $($array:ty),*) => {$(
        impl<T: Number, D, S: Storage, B: Operand<T>> $trait<B> for $array
        where
            D: Dimension + DimMax<B::Dim>,
        {
            type Output = Result<DeviceArray<T, Broadcast<D, B::Dim>>>;

            fn $method(self, other: B) -> Self::Output {
                let inputs = [Input::of(&self), Input::of(&other)];
                formulas::$method::<T>().new_array(self.device(), &inputs)
            }
        }
    )*};
    (@scalars $trait:ident $method:ident for $($type:ty),*) => {$(
        operators!(@scalar $trait $method $type: DeviceArray<$type, D, S>, &DeviceArray<$type, D, S>);
    )*};
    (@scalar $trait:ident $method:ident $type:ty: $($array:ty),*) => {$(
        impl<D: Dimension, S: Storage> $trait<$array> for $type {
            type Output = Result<DeviceArray<$type, D>>;

            fn $method(self, array: $array) -> Self::Output {
                let inputs = [Input::of(&self), Input::of(&array)];
                formulas::$method::<$type>().new_array(array.device(), &inputs)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<T: Number, D: Dimension, S: Storage> Neg for &DeviceArray<T, D, S> {
    type Output = Result<DeviceArray<T, D>>;

    fn neg(self) -> Self::Output {
        formulas::neg::<T>().new_array(self.device(), &[Input::of(self)])
    }
}

impl<T: Number, D: Dimension, S: Storage> Neg for DeviceArray<T, D, S> {
    type Output = Result<DeviceArray<T, D>>;

    fn neg(self) -> Self::Output {
        -&self
    }
}
