//! What arithmetic takes: arrays, views and scalars.

use ndarray::{DimMax, Dimension, Ix0};

use crate::compute::Input;
use crate::dtype::Scalar;
use crate::{DeviceArray, Element, Number, Storage};

/// A scalar `T`, or an array or view of `T`s, by value or by reference. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `{T}` nor a device array of them",
    note = "if it is a `Result`, as `&a * &b` is, it lacks a `?`",
    note = "element types must match; convert an array with `cast`, or multiply complex by real with `scale`",
    note = "to combine an array with an expression, start with `array.lazy()`"
)]
pub trait Operand<T>: sealed::Operand<T> {
    /// Its dimension; `Ix0` for a scalar.
    type Dim: Dimension;
}

/// The dimension of a result, where shapes of dimensions `A` and `B` broadcast together.
pub type Broadcast<A, B> = <A as DimMax<B>>::Output;

mod sealed {
    pub(crate) trait Operand<T> {
        fn as_input(&self) -> super::Input<'_>;
    }
}

impl<'a> Input<'a> {
    pub(crate) fn of<T>(operand: &'a impl Operand<T>) -> Self {
        operand.as_input()
    }
}

impl<T: Number> Operand<T> for T {
    type Dim = Ix0;
}

impl<T: Number> sealed::Operand<T> for T {
    fn as_input(&self) -> Input<'_> {
        Input::Scalar(Scalar::new(*self))
    }
}

macro_rules! arrays {
    ($($array:ty),*) => {$(
        impl<T: Element, D: Dimension, S: Storage> Operand<T> for $array {
            type Dim = D;
        }

        impl<T: Element, D: Dimension, S: Storage> sealed::Operand<T> for $array {
            fn as_input(&self) -> Input<'_> {
                Input::Array(self.device(), self.layout())
            }
        }
    )*};
}

arrays!(DeviceArray<T, D, S>, &DeviceArray<T, D, S>);
