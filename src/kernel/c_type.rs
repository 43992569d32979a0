//! The types that cross between Rust and C.

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;

use super::description::{Description, Form, Kind};
use crate::{Element, Float};

/// An element that has a counterpart in C.
///
/// | Rust | C |
/// |---|---|
/// | `i8` to `u64`, `isize`, `usize` | An integer of that size and sign; `char` or an enum of that size |
/// | `u8` in an array or a struct | Also `bool` |
/// | `u64` in an array or a struct | Also a pointer; see [`raw_address`](crate::DeviceArray::raw_address) |
/// | `f32`, `f64` | `float`, `double` |
/// | `Complex<f32>` | `warpline::Complex<float>`, which has `re`, `im` and arithmetic; `float2`; `pycuda::complex<float>` and its like |
/// | `[f32; 4]` | `float[4]`, `warpline::Array<float, 4>`, `float4` |
/// | A struct of [`c_struct!`](crate::c_struct) | A struct of that size, with those fields at those offsets |
/// | [`Opaque<T>`] | Any type of that size, such as `half` or `curandState` |
///
/// # Safety
/// Kernels are checked against what it says of the type, so implement it only with `c_struct!`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no counterpart in C",
    note = "define a struct inside `warpline::c_struct!`"
)]
pub unsafe trait CType: Element {
    #[doc(hidden)]
    fn description() -> Description;
}

macro_rules! scalars {
    ($($kind:ident: $($type:ident)*;)*) => {$($(
        // SAFETY: the description has this type's size and kind.
        unsafe impl CType for $type {
            fn description() -> Description {
                Description::new::<Self>(Form::Scalar { kind: Kind::$kind, name: stringify!($type) })
            }
        }
    )*)*};
}

scalars! {
    Signed: i8 i16 i32 i64 isize;
    Unsigned: u8 u16 u32 u64 usize;
    Float: f32 f64;
}

// SAFETY: `Complex` is `repr(C)`, with two parts of `T`.
unsafe impl<T: Float + CType> CType for Complex<T> {
    fn description() -> Description {
        Description::new::<Self>(Form::Complex(T::description().into()))
    }
}

// SAFETY: arrays have C's layout.
unsafe impl<T: CType, const N: usize> CType for [T; N] {
    fn description() -> Description {
        Description::new::<Self>(Form::Array(T::description().into(), N))
    }
}

/// The bits of a C type that Rust has no counterpart of. Only its size is checked.
///
/// ```no_run
/// use warpline::kernel::{In, Opaque, Out, Source};
///
/// type Half = Opaque<u16>;
/// type CurandState = Opaque<[u64; 6]>;
///
/// let code = "#include <cuda_fp16.h>
///     #include <curand_kernel.h>
///     __global__ void jitter(const half* x, curandState* states) {}";
/// Source::new(code).check::<(In<Half>, Out<CurandState>)>("jitter")?;
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Opaque<T>(pub T);

// SAFETY: it is transparent, and the description claims nothing but the size.
unsafe impl<T: CType> CType for Opaque<T> {
    fn description() -> Description {
        Description::new::<Self>(Form::Opaque(T::description().into()))
    }
}

/// Defines a struct that arrays can hold and kernels can take.
///
/// The struct becomes `#[repr(C)]`, `Clone`, `Copy`, `Pod` and [`CType`](crate::kernel::CType),
/// with no need for bytemuck among your dependencies. Either have
/// [`Source::declare`](crate::kernel::Source::declare) write its C declaration, or write your own:
/// a kernel that takes it is checked for its size and for each field's type and offset.
///
/// ```
/// warpline::c_struct! {
///     #[derive(Debug, PartialEq)]
///     pub struct Particle {
///         pub position: [f32; 3],
///         pub id: u32,
///     }
/// }
///
/// let one = Particle { position: [1.0, 2.0, 3.0], id: 7 };
/// assert_eq!(warpline::Device::best().upload_slice(&[one])?.to_vec()?, [one]);
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// For a struct that is `Pod` already, list all its fields:
/// `c_struct!(impl Particle { position, id });`
///
/// Padding must be spelled out as a field. C may leave out a field whose name starts with `_`.
///
/// ```compile_fail,E0080
/// warpline::c_struct! {
///     struct Gap { small: u8, large: u32 }
/// }
/// ```
///
/// That holds for whichever struct has the name:
///
/// ```compile_fail,E0080
/// #[derive(Clone, Copy)]
/// #[repr(C)]
/// struct Gap { small: u8, large: u32 }
///
/// warpline::c_struct! {
///     #[cfg(any())]
///     struct Gap { small: u32, large: u32 }
/// }
/// ```
#[macro_export]
macro_rules! c_struct {
    (impl $name:ident { $($field:ident),+ $(,)? }) => {
        // SAFETY: the compiler gives the size, and each field's type and offset.
        unsafe impl $crate::kernel::CType for $name {
            fn description() -> $crate::kernel::Description {
                let _lists_every_field = |$name { $($field: _),+ }: $name| ();
                let fields = ::std::vec![$($crate::kernel::Field::new(
                    ::core::stringify!($field),
                    ::core::mem::offset_of!($name, $field),
                    |value: $name| value.$field,
                )),+];
                $crate::kernel::Description::of_struct::<$name>(::core::stringify!($name), fields)
            }
        }
    };
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type),+
        }

        // An attribute can remove the struct above, so the fields are those that the name has.
        const _: () = ::core::assert!(
            ::core::mem::size_of::<$name>() == 0 $(+ $crate::kernel::Field::size(|value: $name| value.$field))+,
            "this struct has padding; fill each gap with a field such as `_gap: [u8; 3]`",
        );
        // SAFETY: `CType` makes every field `Pod`, and the assertion leaves no padding.
        unsafe impl $crate::bytemuck::Zeroable for $name {}
        // SAFETY: as for `Zeroable`.
        unsafe impl $crate::bytemuck::Pod for $name {}

        $crate::c_struct!(impl $name { $($field),+ });
    )+};
}
