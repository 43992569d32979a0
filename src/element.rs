//! The types that arrays hold and that operations accept.

use std::fmt::Display;
use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::Pod;

use crate::{Inexact, Number};

/// What an array can hold: any [`Pod`] type, your own `#[repr(C)]` structs included.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored on a device",
    note = "derive `bytemuck::Pod` and `bytemuck::Zeroable` for a `#[repr(C)]` struct; store `bool` as `u8`"
)]
pub trait Element: Pod + Send + Sync {}

impl<T: Pod + Send + Sync> Element for T {}

/// The 8- to 64-bit integers, `f32` and `f64`. Sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an 8- to 64-bit integer, `f32` or `f64`")]
pub trait Real: Number<Part = Self> + PartialOrd + Display + sealed::Real {
    /// The nearest `f64`.
    fn to_f64(self) -> f64;
}

/// `f32` or `f64`. Sealed.
#[diagnostic::on_unimplemented(
    message = "this takes `f32` or `f64`, not `{Self}`",
    note = "convert the array with `cast`"
)]
pub trait Float:
    Real
    + Inexact
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + sealed::Float
{
}

/// The value of one channel of a pixel: `u8`, `u16`, `i16`, `f32` or `f64`. Sealed.
#[diagnostic::on_unimplemented(
    message = "images hold `u8`, `u16`, `i16`, `f32` or `f64`, not `{Self}`",
    note = "convert the array with `cast`"
)]
pub trait Sample: Real + sealed::Sample<Self::Difference> {
    /// Holds the difference of any two samples: `i16` for `u8`, `i32` for the other integers, and
    /// a float's own type.
    type Difference: Real;
}

pub(crate) mod sealed {
    pub(crate) trait Real: Copy {
        /// An integer that sorts as the value does. Floats follow IEEE 754's total order.
        type Key: Ord + Copy + Send + Sync;
        const LEAST_KEY: Self::Key;
        const GREATEST_KEY: Self::Key;

        fn key(self) -> Self::Key;
        fn from_key(key: Self::Key) -> Self;

        /// The key whose distance from the least key stands in the top bits of `rank`.
        fn key_of_rank(rank: u64) -> Self::Key;

        /// The inverse of `key_of_rank`, for this value's key.
        fn rank(self) -> u64;

        /// The value, if this is a type of integers.
        fn whole(self) -> Option<i128>;

        /// As `%` gives it, with 0 where that would panic.
        fn remainder_by(self, divisor: Self) -> Self;

        /// NaN, if either value is one.
        fn nan_among(values: [Self; 2]) -> Option<Self>;
    }

    pub(crate) trait Float {
        fn nearest(value: f64) -> Self;
    }

    pub(crate) trait Sample<Difference> {
        fn minus(self, other: Self) -> Difference;
    }
}

macro_rules! real {
    ($type:ident, $key:ident, { $($own:item)* }) => {
        impl Real for $type {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }

        impl sealed::Real for $type {
            type Key = $key;
            const LEAST_KEY: $key = $key::MIN;
            const GREATEST_KEY: $key = $key::MAX;

            fn key_of_rank(rank: u64) -> $key {
                (rank >> (64 - $key::BITS)) as $key ^ $key::MIN
            }

            #[inline(always)]
            fn rank(self) -> u64 {
                ((self.key() ^ $key::MIN) as u64) << (64 - $key::BITS)
            }

            $($own)*
        }
    };
}

macro_rules! integers {
    ($($type:ident)*) => {$(
        real!($type, $type, {
            #[inline(always)]
            fn key(self) -> Self {
                self
            }

            fn from_key(key: Self) -> Self {
                key
            }

            #[inline(always)]
            fn nan_among(_: [Self; 2]) -> Option<Self> {
                None
            }

            fn whole(self) -> Option<i128> {
                Some(self.into())
            }

            #[inline(always)]
            fn remainder_by(self, divisor: Self) -> Self {
                self.checked_rem(divisor).unwrap_or(0)
            }
        });
    )*};
}

macro_rules! floats {
    ($($type:ident by $key:ident),*) => {$(
        impl Float for $type {}

        impl sealed::Float for $type {
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as Self
            }
        }

        real!($type, $key, {
            // Inverting the magnitude of negative numbers makes them sort; doing so again undoes it.
            #[inline(always)]
            fn key(self) -> $key {
                let bits = self.to_bits().cast_signed();
                bits ^ (bits >> ($key::BITS - 1) & $key::MAX)
            }

            #[inline(always)]
            fn from_key(key: $key) -> Self {
                Self::from_bits(Self::from_bits(key.cast_unsigned()).key().cast_unsigned())
            }

            #[inline(always)]
            fn nan_among(values: [Self; 2]) -> Option<Self> {
                values.iter().any(|value| value.is_nan()).then_some(Self::NAN)
            }

            fn whole(self) -> Option<i128> {
                None
            }

            #[inline(always)]
            fn remainder_by(self, divisor: Self) -> Self {
                self % divisor
            }
        });
    )*};
}

macro_rules! samples {
    ($($type:ident gives $difference:ident),*) => {$(
        impl Sample for $type {
            type Difference = $difference;
        }

        impl sealed::Sample<$difference> for $type {
            #[inline(always)]
            fn minus(self, other: Self) -> $difference {
                $difference::from(self) - $difference::from(other)
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 i8 i16 i32 i64);
floats!(f32 by i32, f64 by i64);
samples!(u8 gives i16, u16 gives i32, i16 gives i32, f32 gives f32, f64 gives f64);
