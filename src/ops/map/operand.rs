//! What arithmetic takes: arrays, views and scalars.

use ndarray::{DimMax, Dimension, Ix0};

use crate::layout::{Layout, repeated};
use crate::{Device, DeviceArray, Element, Number, Result, Storage, host};

/// A scalar `T`, or an array or view of `T`s, by value or by reference. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `{T}` nor a device array of them",
    note = "element types must match; convert an array with `cast`"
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

/// An operand without its type.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Array(&'a Device, &'a Layout),
    Scalar(&'a [u8]),
}

impl<'a> Input<'a> {
    pub const NONE: Self = Self::Scalar(&[0]);

    pub fn of<T>(operand: &'a impl Operand<T>) -> Self {
        operand.as_input()
    }

    /// A scalar's layout is in host memory.
    pub(super) fn layout_like(&self, out: &Layout) -> Result<Layout> {
        match self {
            Self::Array(_, layout) => layout.broadcast(&out.shape),
            Self::Scalar(bytes) => Ok(Layout {
                element_size: bytes.len(),
                ..repeated(host::address_of(bytes.as_ptr()), out)
            }),
        }
    }
}

impl<T: Number> Operand<T> for T {
    type Dim = Ix0;
}

impl<T: Number> sealed::Operand<T> for T {
    fn as_input(&self) -> Input<'_> {
        Input::Scalar(bytemuck::bytes_of(self))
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
