//! Element types and scalars as values, for code that is not generic.

use std::fmt;

use crate::Number;
use crate::number::sealed::Number as _;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::NoUninit)]
#[repr(u32)]
pub(crate) enum DType {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    C32,
    C64,
    /// Two `u64`s, such as the key of a random draw. No array has this type.
    Pair,
}

impl DType {
    pub const fn of<T: Number>() -> Self {
        T::DTYPE
    }

    /// As kernels spell it.
    pub const fn name(self) -> &'static str {
        ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f32", "f64", "c32", "c64", "pair"]
            [self as usize]
    }

    pub const fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 | Self::C32 => 8,
            Self::C64 | Self::Pair => 16,
        }
    }

    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    pub const fn is_integer(self) -> bool {
        self.without_sign().is_unsigned()
    }

    /// For a signed integer, the unsigned one of its width.
    pub const fn without_sign(self) -> Self {
        match self {
            Self::I8 => Self::U8,
            Self::I16 => Self::U16,
            Self::I32 => Self::U32,
            Self::I64 => Self::U64,
            other => other,
        }
    }

    /// Likewise for a float, where only the bits matter.
    pub const fn as_bits(self) -> Self {
        match self {
            Self::F32 => Self::U32,
            Self::F64 => Self::U64,
            other => other.without_sign(),
        }
    }

    /// For a complex type, that of its parts.
    pub const fn part(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            other => other,
        }
    }

    /// `f64`, or its complex type for a complex one.
    pub const fn as_double(self) -> Self {
        if self.is_complex() { Self::C64 } else { Self::F64 }
    }

    /// The gap above 1 in a float or a complex type.
    pub const fn epsilon(self) -> f64 {
        if matches!(self.part(), Self::F32) { f32::EPSILON as f64 } else { f64::EPSILON }
    }

    /// The least and the greatest integer that it holds, as far as an `i64` does too.
    pub const fn limits(self) -> [i64; 2] {
        let unused = 64 - 8 * self.size() as u32;
        match self.is_unsigned() {
            true => [0, i64::MAX >> unused.saturating_sub(1)],
            false => [i64::MIN >> unused, i64::MAX >> unused],
        }
    }

    /// The elements that an embedded kernel takes at once.
    pub fn vector(self) -> usize {
        vector_of(self.size())
    }
}

/// [`DType::vector`], for values of that many bytes; `VECTOR_OF` in cuda/numbers.cuh.
pub(crate) fn vector_of(size: usize) -> usize {
    (16 / size).clamp(1, 8)
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Evaluates `$body` with `$T` standing for the type that a [`DType`] names, which is within the
/// bound. In a function that is not generic, this has every instance compiled in this crate, with
/// its optimisation, and not in the user's.
macro_rules! with_type {
    ($dtype:expr, |$T:ident: Integer| $body:expr) => {
        with_type!(@ $dtype, $T, $body, U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64)
    };
    ($dtype:expr, |$T:ident: Float| $body:expr) => {
        with_type!(@ $dtype, $T, $body, F32 f32, F64 f64)
    };
    ($dtype:expr, |$T:ident: Sample| $body:expr) => {
        with_type!(@ $dtype, $T, $body, U8 u8, U16 u16, I16 i16, F32 f32, F64 f64)
    };
    ($dtype:expr, |$T:ident: SparseIndex| $body:expr) => {
        with_type!(@ $dtype, $T, $body, U32 u32, U64 u64, I32 i32, I64 i64)
    };
    ($dtype:expr, |$T:ident: Wide| $body:expr) => {
        with_type!(@ $dtype, $T, $body, U64 u64, I64 i64, F64 f64, C64 num_complex::Complex<f64>)
    };
    ($dtype:expr, |$T:ident: Complex| $body:expr) => {
        with_type!(@ $dtype, $T, $body, C32 num_complex::Complex<f32>, C64 num_complex::Complex<f64>)
    };
    ($dtype:expr, |$T:ident: Real| $body:expr) => {
        match $dtype {
            dtype if dtype.is_float() => with_type!(dtype, |$T: Float| $body),
            dtype => with_type!(dtype, |$T: Integer| $body),
        }
    };
    ($dtype:expr, |$T:ident: Inexact| $body:expr) => {
        match $dtype {
            dtype if dtype.is_float() => with_type!(dtype, |$T: Float| $body),
            dtype => with_type!(dtype, |$T: Complex| $body),
        }
    };
    ($dtype:expr, |$T:ident: Number| $body:expr) => {
        match $dtype {
            dtype if dtype.is_complex() => with_type!(dtype, |$T: Complex| $body),
            dtype => with_type!(dtype, |$T: Real| $body),
        }
    };
    (@ $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::dtype::DType::$variant => {
                type $T = $type;
                $body
            })*
            other => unreachable!("the typed caller's bound excludes {other}"),
        }
    };
}

pub(crate) use with_type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scalar {
    /// The value, and then zeros.
    pub bytes: [u8; 16],
    pub element: DType,
}

impl Scalar {
    #[inline]
    pub fn new<T: Number>(value: T) -> Self {
        let mut bytes = [0; 16];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self { bytes, element: T::DTYPE }
    }

    /// As `as` converts it.
    pub fn of_f64(element: DType, value: f64) -> Self {
        with_type!(element, |T: Number| Self::new(T::of_complex(value.into())))
    }

    pub fn pair(words: [u64; 2]) -> Self {
        Self { bytes: bytemuck::cast(words), element: DType::Pair }
    }

    pub fn words(self) -> [u64; 2] {
        bytemuck::cast(self.bytes)
    }
}
