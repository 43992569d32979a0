//! A kernel's parameters as Rust types, and the arguments that fit them.

use std::marker::PhantomData;

use ndarray::Dimension;
use smallvec::{SmallVec, smallvec};

use super::CType;
use super::description::{Access, Description, Form, Kind};
use super::host::HostArray;
use crate::layout::Layout;
use crate::{Device, DeviceArray, Storage, StorageMut};

pub(super) const MOST_PARAMETERS: usize = 16;

/// In a signature, an array that is only read: `const T*`. Pass `&array`.
///
/// A snippet sees one element of it.
#[derive(Debug)]
pub struct In<T>(PhantomData<T>);

/// In a signature, an array that may be read and written: `T*`. Pass `&mut array`.
///
/// A snippet sees one element of it.
#[derive(Debug)]
pub struct Out<T>(PhantomData<T>);

/// In a signature, an array that is only read, although C does not say so: `T*`. Pass `&array`.
///
/// By launching, you vouch that the kernel does not write there. The array can then be shared, or
/// passed twice.
#[derive(Debug)]
pub struct ReadOnly<T>(PhantomData<T>);

/// A null pointer, as the argument for an [`In`], an [`Out`] or a [`ReadOnly`]. Those also take an
/// `Option`, whose `None` is null.
#[derive(Clone, Copy, Debug)]
pub struct Null;

/// In a snippet's signature, a contiguous array of any shape that is read at any index, such as a
/// table. Pass `&array`.
///
/// The snippet reads `table[k]` for `k` below `table.size`.
#[derive(Debug)]
pub struct Whole<T>(PhantomData<T>);

/// A member of a [`Signature`]: [`In`], [`Out`], [`ReadOnly`], [`Whole`], a
/// [`Texture`](super::Texture), or by value a [`CType`] or `bool`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's parameter",
    note = "write `In<T>` or `Out<T>` for an array, and define a struct inside `warpline::c_struct!`"
)]
pub trait Parameter: sealed::Parameter {}

/// A tuple of up to 16 [`Parameter`]s, such as `(Out<f32>, In<f32>, u32)`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of up to 16 parameters",
    note = "a tuple of one needs its comma: `(Out<f32>,)`"
)]
pub trait Signature: sealed::Signature {}

/// What can be passed for the parameter `P`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for `{P}`",
    note = "`In<T>`, `ReadOnly<T>` and `Whole<T>` take `&array`, and `Out<T>` takes `&mut array`",
    note = "pass a host array with `host_in`, `host_out` or `host_in_out`"
)]
pub trait Arg<P>: sealed::Arg<P> {}

/// A tuple with an [`Arg`] for each parameter of the signature `P`. Sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` does not have an argument for each of `{P}`")]
pub trait Args<P>: sealed::Args<P> {}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Passed<'a> {
    Value(&'a [u8]),
    Array(&'a Layout, &'a Device),
    Host(&'a HostArray),
    Null,
    Texture(&'a [u8], &'a Device),
}

pub(super) type Operands<'a> = SmallVec<[Passed<'a>; MOST_PARAMETERS]>;

pub(super) mod sealed {
    use super::{Description, Operands, Passed};

    pub(crate) trait Parameter: 'static {
        fn parameter() -> Description;
    }

    pub(crate) trait Signature: 'static {
        fn parameters() -> Vec<Description>;
    }

    pub(crate) trait Arg<P> {
        fn operand(&self) -> Passed<'_>;
    }

    pub(crate) trait Args<P> {
        fn operands(&self) -> Operands<'_>;
    }
}

impl<T: CType> Parameter for T {}

impl<T: CType> sealed::Parameter for T {
    fn parameter() -> Description {
        T::description()
    }
}

impl<T: CType> Arg<T> for T {}

impl<T: CType> sealed::Arg<T> for T {
    fn operand(&self) -> Passed<'_> {
        Passed::Value(bytemuck::bytes_of(self))
    }
}

impl Parameter for bool {}

impl sealed::Parameter for bool {
    fn parameter() -> Description {
        Description::new::<Self>(Form::Scalar { kind: Kind::Bool, name: "bool" })
    }
}

impl Arg<bool> for bool {}

impl sealed::Arg<bool> for bool {
    fn operand(&self) -> Passed<'_> {
        Passed::Value(bytemuck::bytes_of(self))
    }
}

macro_rules! arrays {
    ($($access:ident takes $array:ty where $storage:ident;)*) => {$(
        impl<T: CType> Parameter for $access<T> {}

        impl<T: CType> sealed::Parameter for $access<T> {
            fn parameter() -> Description {
                Description::new::<u64>(Form::Pointer(Access::$access, T::description().into()))
            }
        }

        impl<T: CType, D: Dimension, S: $storage> Arg<$access<T>> for $array {}

        impl<T: CType, D: Dimension, S: $storage> sealed::Arg<$access<T>> for $array {
            fn operand(&self) -> Passed<'_> {
                Passed::Array(self.layout(), self.device())
            }
        }
    )*};
}

arrays! {
    In takes &DeviceArray<T, D, S> where Storage;
    Out takes &mut DeviceArray<T, D, S> where StorageMut;
    ReadOnly takes &DeviceArray<T, D, S> where Storage;
    Whole takes &DeviceArray<T, D, S> where Storage;
}

macro_rules! nullable {
    ($($access:ident)*) => {$(
        impl<T: CType> Arg<$access<T>> for Null {}

        impl<T: CType> sealed::Arg<$access<T>> for Null {
            fn operand(&self) -> Passed<'_> {
                Passed::Null
            }
        }

        impl<T: CType, A: Arg<$access<T>>> Arg<$access<T>> for Option<A> {}

        impl<T: CType, A: Arg<$access<T>>> sealed::Arg<$access<T>> for Option<A> {
            fn operand(&self) -> Passed<'_> {
                self.as_ref().map_or(Passed::Null, A::operand)
            }
        }
    )*};
}

nullable!(In Out ReadOnly);

macro_rules! tuple {
    ($($P:ident $A:ident $index:tt)*) => {
        impl<$($P: Parameter),*> Signature for ($($P,)*) {}

        impl<$($P: Parameter),*> sealed::Signature for ($($P,)*) {
            fn parameters() -> Vec<Description> {
                vec![$($P::parameter()),*]
            }
        }

        impl<$($P, $A: Arg<$P>),*> Args<($($P,)*)> for ($($A,)*) {}

        impl<$($P, $A: Arg<$P>),*> sealed::Args<($($P,)*)> for ($($A,)*) {
            fn operands(&self) -> Operands<'_> {
                smallvec![$(self.$index.operand()),*]
            }
        }
    };
}

macro_rules! tuples {
    ([$($done:tt)*]) => { tuple!($($done)*); };
    ([$($done:tt)*] $P:ident $A:ident $index:tt $($rest:tt)*) => {
        tuple!($($done)*);
        tuples!([$($done)* $P $A $index] $($rest)*);
    };
}

tuples!([] P0 A0 0 P1 A1 1 P2 A2 2 P3 A3 3 P4 A4 4 P5 A5 5 P6 A6 6 P7 A7 7 P8 A8 8 P9 A9 9
    P10 A10 10 P11 A11 11 P12 A12 12 P13 A13 13 P14 A14 14 P15 A15 15);
