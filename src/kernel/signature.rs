//! A kernel's parameters as Rust types, and the arguments that fit them.

use std::marker::PhantomData;

use ndarray::Dimension;
use smallvec::{SmallVec, smallvec};

use super::CType;
use super::description::{Access, Description, Form, Kind};
use super::host::HostArray;
use crate::layout::Layout;
use crate::{Device, DeviceArray, Storage, StorageMut};

/// A call with more than this many keeps its lists on the heap.
pub(super) const INLINE_PARAMETERS: usize = 16;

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

/// A tuple of up to 64 [`Parameter`]s, such as `(Out<f32>, In<f32>, u32)`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of up to 64 parameters",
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

pub(super) type Operands<'a> = SmallVec<[Passed<'a>; INLINE_PARAMETERS]>;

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
    P10 A10 10 P11 A11 11 P12 A12 12 P13 A13 13 P14 A14 14 P15 A15 15 P16 A16 16 P17 A17 17
    P18 A18 18 P19 A19 19 P20 A20 20 P21 A21 21 P22 A22 22 P23 A23 23 P24 A24 24 P25 A25 25
    P26 A26 26 P27 A27 27 P28 A28 28 P29 A29 29 P30 A30 30 P31 A31 31 P32 A32 32 P33 A33 33
    P34 A34 34 P35 A35 35 P36 A36 36 P37 A37 37 P38 A38 38 P39 A39 39 P40 A40 40 P41 A41 41
    P42 A42 42 P43 A43 43 P44 A44 44 P45 A45 45 P46 A46 46 P47 A47 47 P48 A48 48 P49 A49 49
    P50 A50 50 P51 A51 51 P52 A52 52 P53 A53 53 P54 A54 54 P55 A55 55 P56 A56 56 P57 A57 57
    P58 A58 58 P59 A59 59 P60 A60 60 P61 A61 61 P62 A62 62 P63 A63 63);
