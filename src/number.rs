//! The types that arithmetic works on, and the CPU's arithmetic of each.

use std::fmt::Debug;

use num_complex::Complex;

use crate::dtype::DType;
use crate::{Element, Float, Real};

/// The 8- to 64-bit integers, `f32`, `f64`, `Complex<f32>` and `Complex<f64>`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an 8- to 64-bit integer, `f32`, `f64` or a `Complex` of those two"
)]
pub trait Number: Element + PartialEq + Debug + sealed::Number {
    /// The type of a complex number's parts; for a real number, its own.
    type Part: Real;
    /// The type of a sum: `i64` or `u64` for an integer, else its own.
    type Sum: Number;
    /// The type of a mean: `f64` for an integer, else its own.
    type Mean: Inexact;
}

/// The 8- to 64-bit integers. Sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an 8- to 64-bit integer")]
pub trait Integer: Real + Ord + Into<i128> {}

/// `f32`, `f64` and their complex types. Sealed.
#[diagnostic::on_unimplemented(
    message = "this takes `f32`, `f64` or a `Complex` of them, not `{Self}`",
    note = "convert the array with `cast`"
)]
pub trait Inexact: Number<Sum = Self, Mean = Self> {}

/// A number that can be [cast](crate::DeviceArray::cast) to `U`: any but complex to real. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cast to `{U}`",
    note = "take `real`, `imag` or `abs` of a complex array"
)]
pub trait CastTo<U>: Number + sealed::CastTo<U> {}

impl<T: Real, U: Number> sealed::CastTo<U> for T {}
impl<T: Real, U: Number> CastTo<U> for T {}
impl<T: Float, U: Float> sealed::CastTo<Complex<U>> for Complex<T> {}
impl<T: Float, U: Float> CastTo<Complex<U>> for Complex<T> {}

pub(crate) mod sealed {
    use num_complex::Complex;

    use crate::dtype::DType;

    pub(crate) trait CastTo<U> {}

    /// Integers wrap, and their division by zero gives 0.
    pub(crate) trait Number: Copy {
        const DTYPE: DType;
        const ONE: Self;
        /// The type's name in kernels' names.
        const NAME: &'static str = Self::DTYPE.name();
        const IS_COMPLEX: bool = Self::DTYPE.is_complex();

        /// The 64-bit type that sums are gathered in.
        type Wide: super::Number;

        fn plus(self, other: Self) -> Self;
        fn reduced_by(self, other: Self) -> Self;
        fn times(self, other: Self) -> Self;
        fn over(self, other: Self) -> Self;
        fn to_the(self, exponent: Self) -> Self;
        fn negated(self) -> Self;

        #[inline(always)]
        fn times_plus(self, factor: Self, term: Self) -> Self {
            self.times(factor).plus(term)
        }

        #[inline(always)]
        fn conjugated(self) -> Self {
            self
        }

        /// As `as` does. A real `U` takes the real part.
        fn converted<U: Number>(self) -> U;
        fn magnitude_as<U: Number>(self) -> U;

        fn of_i64(value: i64) -> Self;
        fn of_u64(value: u64) -> Self;
        fn of_complex(value: Complex<f64>) -> Self;
    }
}

macro_rules! conversions {
    () => {
        #[inline(always)]
        fn of_i64(value: i64) -> Self {
            value as Self
        }

        #[inline(always)]
        fn of_u64(value: u64) -> Self {
            value as Self
        }

        #[inline(always)]
        fn of_complex(value: Complex<f64>) -> Self {
            value.re as Self
        }
    };
}

macro_rules! binary {
    ($($name:ident($a:ident, $b:ident) = $value:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $b: Self) -> Self {
            let $a = self;
            $value
        }
    )*};
}

macro_rules! integers {
    ($wide:ident by $of_wide:ident: $($type:ident $dtype:ident),*) => {$(
        impl Integer for $type {}

        impl Number for $type {
            type Part = Self;
            type Sum = $wide;
            type Mean = f64;
        }

        impl sealed::Number for $type {
            const DTYPE: DType = DType::$dtype;
            const ONE: Self = 1;
            type Wide = $wide;

            binary! {
                plus(a, b) = a.wrapping_add(b);
                reduced_by(a, b) = a.wrapping_sub(b);
                times(a, b) = a.wrapping_mul(b);
                over(a, b) = if b == 0 { 0 } else { a.wrapping_div(b) };
                to_the(a, b) = wrapping_power(a.into(), b.into()) as Self;
            }

            #[inline(always)]
            fn negated(self) -> Self {
                self.wrapping_neg()
            }

            #[inline(always)]
            fn converted<U: sealed::Number>(self) -> U {
                U::$of_wide(self.into())
            }

            #[inline(always)]
            fn magnitude_as<U: sealed::Number>(self) -> U {
                U::of_u64(self.abs_diff(0).into())
            }

            conversions!();
        }
    )*};
}

/// The low 64 bits of the power. A negative exponent divides 1 by the power, as integers do.
fn wrapping_power(base: i128, exponent: i128) -> u64 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    by_squaring(base as u64, exponent as u64)
}

fn by_squaring<T: sealed::Number>(mut base: T, mut exponent: u64) -> T {
    let mut power = T::of_u64(1);
    while exponent > 0 {
        if exponent % 2 == 1 {
            power = power.times(base);
        }
        (base, exponent) = (base.times(base), exponent / 2);
    }
    power
}

macro_rules! floats {
    ($($type:ident $dtype:ident),*) => {$(
        impl Inexact for $type {}

        impl Number for $type {
            type Part = Self;
            type Sum = Self;
            type Mean = Self;
        }

        impl sealed::Number for $type {
            const DTYPE: DType = DType::$dtype;
            const ONE: Self = 1.0;
            type Wide = f64;

            binary! {
                plus(a, b) = a + b;
                reduced_by(a, b) = a - b;
                times(a, b) = a * b;
                over(a, b) = a / b;
                to_the(a, b) = if b == 2.0 { a * a } else { a.powf(b) };
            }

            #[inline(always)]
            fn negated(self) -> Self {
                -self
            }

            #[inline(always)]
            fn times_plus(self, factor: Self, term: Self) -> Self {
                self.mul_add(factor, term)
            }

            #[inline(always)]
            fn converted<U: sealed::Number>(self) -> U {
                U::of_complex(f64::from(self).into())
            }

            #[inline(always)]
            fn magnitude_as<U: sealed::Number>(self) -> U {
                self.abs().converted()
            }

            conversions!();
        }
    )*};
}

integers!(u64 by of_u64: u8 U8, u16 U16, u32 U32, u64 U64);
integers!(i64 by of_i64: i8 I8, i16 I16, i32 I32, i64 I64);
floats!(f32 F32, f64 F64);

impl<T: Float> Inexact for Complex<T> {}

impl<T: Float> Number for Complex<T> {
    type Part = T;
    type Sum = Self;
    type Mean = Self;
}

impl<T: Float> sealed::Number for Complex<T> {
    const DTYPE: DType = if size_of::<T>() == 4 { DType::C32 } else { DType::C64 };
    const ONE: Self = Self::new(T::ONE, bytemuck::zeroed());
    type Wide = Complex<f64>;

    binary! {
        plus(a, b) = Self::new(a.re + b.re, a.im + b.im);
        reduced_by(a, b) = Self::new(a.re.reduced_by(b.re), a.im.reduced_by(b.im));
        times(a, b) = Self::new((a.re * b.re).reduced_by(a.im * b.im), a.re * b.im + a.im * b.re);
        over(a, b) = Self::of_complex(crate::complex::quotient(a.converted(), b.converted()));
        to_the(a, b) = Self::of_complex(complex_power(a.converted(), b.converted()));
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self::new(self.re.negated(), self.im.negated())
    }

    #[inline(always)]
    fn conjugated(self) -> Self {
        Self::new(self.re, self.im.negated())
    }

    #[inline(always)]
    fn converted<U: sealed::Number>(self) -> U {
        U::of_complex(Complex::new(self.re.to_f64(), self.im.to_f64()))
    }

    #[inline(always)]
    fn magnitude_as<U: sealed::Number>(self) -> U {
        self.re.to_f64().hypot(self.im.to_f64()).converted()
    }

    #[inline(always)]
    fn of_i64(value: i64) -> Self {
        Self::new(T::of_i64(value), T::zeroed())
    }

    #[inline(always)]
    fn of_u64(value: u64) -> Self {
        Self::new(T::of_u64(value), T::zeroed())
    }

    #[inline(always)]
    fn of_complex(value: Complex<f64>) -> Self {
        Self::new(T::nearest(value.re), T::nearest(value.im))
    }
}

/// Small whole exponents multiply, so that i² is exactly -1.
fn complex_power(base: Complex<f64>, exponent: Complex<f64>) -> Complex<f64> {
    use crate::complex::{exp, ln, quotient};
    if exponent.im == 0.0 && exponent.re.fract() == 0.0 && exponent.re.abs() <= 100.0 {
        let power = by_squaring(base, exponent.re.abs() as u64);
        return if exponent.re < 0.0 { quotient(Complex::ONE, power) } else { power };
    }
    if base == Complex::ZERO && exponent.re > 0.0 { base } else { exp(exponent * ln(base)) }
}
