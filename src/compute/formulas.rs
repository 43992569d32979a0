//! The table of formulas: each one's methods, its embedded kernel, and what it computes on the CPU.
//! cuda/compute/formula_table.cuh has the card's functions, under the same names.
//!
//! Each row becomes a function from a [`DType`] to its [`Formula`]. That is not one enum, so that a
//! program links the CPU loops of only the formulas that it uses.

use super::Family::*;
use super::Formula;
use super::cpu::{Block, for_block};
use super::maths::{double, single};
use super::scalars::*;
use crate::dtype::{DType, Scalar, with_type};
use crate::number::sealed::Number as _;
use crate::{Float, Inexact, Integer, Number, Real, complex};

/// Gives each group of rows to the macro `$then`. A row has a formula's method, the names of any
/// other forms, its family, and its loop on the CPU.
macro_rules! formula_table {
    ($then:ident) => {
        $then! {
            /// # Functions of numbers
            impl<T: Number>;
            /// The magnitude. That of the least signed integer wraps to itself.
            abs() -> T::Part, abs_into; if T::IS_COMPLEX { Parts } else { Arithmetic }
                => each!(|a: T, (), ()| a.magnitude_as::<T::Part>());
            /// The complex conjugate. A real number is its own.
            conj() -> T, conj_into, conj_in_place; Arithmetic => each!(|a: T, (), ()| a.conjugated());
            /// The power. For integers, a negative exponent gives 0 unless the base is 1 or -1.
            pow(exponent) -> T, pow_into, pow_in_place; Functions => each!(|a: T, b, ()| a.to_the(b));
            /// `self * factor + term`, with one rounding for `f32` and `f64`.
            mul_add(factor, term) -> T, mul_add_into, mul_add_in_place; Arithmetic
                => each!(|a: T, b, c| a.times_plus(b, c));
            /// 1 where `self == other`, else 0.
            equal(other) -> u8, equal_into; Masks => each!(|a: T, b: T, ()| u8::from(a == b));
            /// 1 where `self != other`, else 0. NaN differs from itself.
            not_equal(other) -> u8, not_equal_into; Masks => each!(|a: T, b: T, ()| u8::from(a != b));
            /// 1 where neither is zero, else 0.
            logical_and(other) -> u8, logical_and_into; Masks
                => each!(|a: T, b: T, ()| u8::from((a != T::zeroed()) & (b != T::zeroed())));
            /// 0 where both are zero, else 1.
            logical_or(other) -> u8, logical_or_into; Masks
                => each!(|a: T, b: T, ()| u8::from((a != T::zeroed()) | (b != T::zeroed())));
            /// 1 where it is zero, else 0.
            logical_not() -> u8, logical_not_into; Masks => each!(|a: T, (), ()| u8::from(a == T::zeroed()));
        }

        $then! {
            /// # Functions of real numbers
            impl<T: Real>;
            /// -1, 0 or 1, or NaN for NaN.
            sign() -> T, sign_into, sign_in_place; Arithmetic => each!(|a: T, (), ()| sign_of(a));
            /// The lesser of each pair, or NaN if either is.
            minimum(other) -> T, minimum_into, minimum_in_place; Arithmetic => each!(|a: T, b, ()| lesser(a, b));
            /// The greater of each pair, or NaN if either is.
            maximum(other) -> T, maximum_into, maximum_in_place; Arithmetic => each!(|a: T, b, ()| larger(a, b));
            /// The `maximum` with `low`, and then the `minimum` with `high`.
            #[doc(alias = "clip")]
            clamp(low, high) -> T, clamp_into, clamp_in_place; Arithmetic
                => each!(|a: T, b, c| lesser(larger(a, b), c));
            /// The remainder with the sign of `self`, as `%` gives it. For integers, that by 0 is 0.
            fmod(divisor) -> T, fmod_into, fmod_in_place; Functions => each!(|a: T, b, ()| a.remainder_by(b));
            /// The remainder with the sign of the divisor, as NumPy's `%` gives it. For integers, that
            /// by 0 is 0.
            #[doc(alias = "mod")]
            remainder(divisor) -> T; Functions => each!(|a: T, b, ()| floored_division(a, b).1);
            /// The quotient, rounded down: NumPy's `//`. For integers, that by 0 is 0.
            floor_divide(divisor) -> T; Functions => each!(|a: T, b, ()| floored_division(a, b).0);
            /// 1 where `self < other`, else 0.
            less(other) -> u8, less_into; Masks => each!(|a: T, b: T, ()| u8::from(a < b));
            /// 1 where `self <= other`, else 0.
            less_equal(other) -> u8, less_equal_into; Masks => each!(|a: T, b: T, ()| u8::from(a <= b));
            /// 1 where `self > other`, else 0.
            greater(other) -> u8, greater_into; Masks => each!(|a: T, b: T, ()| u8::from(a > b));
            /// 1 where `self >= other`, else 0.
            greater_equal(other) -> u8, greater_equal_into; Masks => each!(|a: T, b: T, ()| u8::from(a >= b));
        }

        $then! {
            /// # Functions of floats
            impl<T: Float>;
            /// Rounds down.
            floor() -> T, floor_into, floor_in_place; Functions => real!(floor);
            /// Rounds up.
            ceil() -> T, ceil_into, ceil_in_place; Functions => real!(ceil);
            /// Rounds towards zero.
            trunc() -> T; Functions => real!(trunc);
            /// Rounds halves away from zero, as Rust does.
            round() -> T, round_into, round_in_place; Functions => real!(round);
            /// Rounds halves to even, as NumPy's `round` does.
            #[doc(alias = "rint")]
            round_ties_even() -> T, round_ties_even_into, round_ties_even_in_place; Functions
                => real!(round_ties_even);
            /// The magnitude of `self`, with the sign of `other`.
            copysign(other) -> T; Arithmetic
                => each!(|a: T, b: T, ()| T::nearest(a.to_f64().copysign(b.to_f64())));
            /// The angle of the point (`x`, `self`), from -π to π.
            #[doc(alias = "arctan2")]
            atan2(x) -> T, atan2_into, atan2_in_place; Functions
                => each!(|a: T, b: T, ()| T::nearest(a.to_f64().atan2(b.to_f64())));
            /// The distance of the point (`self`, `other`) from the origin, with no overflow on the way.
            hypot(other) -> T, hypot_into, hypot_in_place; Functions => each!(|a: T, b: T, ()| hypotenuse(a, b));
            /// 1 over the square root. On a GPU it costs far less than a root and a division.
            rsqrt() -> T; Functions
                => each!(by_precision::<T>(|a| a.sqrt().recip(), |a| a.sqrt().recip(), |z| z));
            /// 2 to the power of each element.
            exp2() -> T, exp2_into, exp2_in_place; Functions => real!(exp2);
            /// `exp` less 1, which stays accurate near zero.
            #[doc(alias = "expm1")]
            exp_m1() -> T, exp_m1_into, exp_m1_in_place; Functions => real!(exp_m1);
            /// The logarithm to base 2.
            log2() -> T, log2_into, log2_in_place; Functions => real!(log2);
            /// The natural logarithm of 1 more, which stays accurate near zero.
            #[doc(alias = "log1p")]
            ln_1p() -> T, ln_1p_into, ln_1p_in_place; Functions => real!(ln_1p);
            /// The inverse hyperbolic sine.
            #[doc(alias = "arcsinh")]
            asinh() -> T; Functions => each!(|a: T, (), ()| T::nearest(inverse_sinh(a.to_f64())));
            /// The inverse hyperbolic cosine.
            #[doc(alias = "arccosh")]
            acosh() -> T; Functions => each!(|a: T, (), ()| T::nearest(inverse_cosh(a.to_f64())));
            /// The inverse hyperbolic tangent.
            #[doc(alias = "arctanh")]
            atanh() -> T; Functions => each!(|a: T, (), ()| T::nearest(inverse_tanh(a.to_f64())));
            /// The error function.
            erf() -> T, erf_into, erf_in_place; Functions => vectorised!(erf);
            /// 1 less the error function, which stays accurate where that is near 1. It is within 6 ulp.
            erfc() -> T, erfc_into, erfc_in_place; Functions => vectorised!(erfc);
            /// 0 for NaN, and the largest finite value of its sign for an infinity.
            nan_to_num() -> T, nan_to_num_into, nan_to_num_in_place; Arithmetic
                => each!(by_precision::<T>(single::nan_to_num, double::nan_to_num, |z| z));
        }

        $then! {
            /// # Functions of floats and complex numbers
            ///
            /// Real results are within 4 ulp. Complex ones take the principal value, and are within 1e-5 or
            /// 1e-12 of its magnitude. Angles are in radians.
            impl<T: Inexact>;
            /// e to the power of each element.
            exp() -> T, exp_into, exp_in_place; Functions => vectorised!(exp, complex::exp);
            /// The natural logarithm.
            #[doc(alias = "log")]
            ln() -> T, ln_into, ln_in_place; Functions => vectorised!(ln, complex::ln);
            /// The logarithm to base 10.
            log10() -> T, log10_into, log10_in_place; Functions => inexact!(log10);
            /// The square root.
            sqrt() -> T, sqrt_into, sqrt_in_place; Functions => inexact!(sqrt);
            /// The sine.
            sin() -> T, sin_into, sin_in_place; Functions => vectorised!(sin, complex::sin);
            /// The cosine.
            cos() -> T, cos_into, cos_in_place; Functions => vectorised!(cos, complex::cos);
            /// The tangent.
            tan() -> T, tan_into, tan_in_place; Functions => inexact!(tan);
            /// The inverse sine.
            asin() -> T, asin_into, asin_in_place; Functions => inexact!(asin);
            /// The inverse cosine.
            acos() -> T, acos_into, acos_in_place; Functions => inexact!(acos);
            /// The inverse tangent.
            atan() -> T, atan_into, atan_in_place; Functions => inexact!(atan);
            /// The hyperbolic sine.
            sinh() -> T, sinh_into, sinh_in_place; Functions => inexact!(sinh);
            /// The hyperbolic cosine.
            cosh() -> T, cosh_into, cosh_in_place; Functions => inexact!(cosh);
            /// The hyperbolic tangent.
            tanh() -> T, tanh_into, tanh_in_place; Functions => inexact!(tanh);
            /// The angle from the positive real axis, from -π to π.
            #[doc(alias = "angle")]
            arg() -> T::Part; if T::IS_COMPLEX { Parts } else { Functions }
                => each!(|a: T, (), ()| of_parts(a, |[re, im]| im.to_f64().atan2(re.to_f64()).converted()));
            /// The square of the magnitude, which takes no root.
            norm_sqr() -> T::Part; if T::IS_COMPLEX { Parts } else { Arithmetic }
                => each!(|a: T, (), ()| of_parts(a, |[re, im]| re.times(re).plus(im.times(im))));
            /// 1 where it is NaN, or a part of it is, else 0.
            is_nan() -> u8, is_nan_into; Masks => each!(|a: T, (), ()| u8::from(has_nan(a)));
            /// 0 where it is NaN or infinite, or a part of it is, else 1.
            is_finite() -> u8, is_finite_into; Masks
                => each!(|a: T, (), ()| u8::from(a.reduced_by(a) == T::zeroed()));
            /// 1 where it is infinite, or a part of it is, else 0.
            #[doc(alias = "isinf")]
            is_infinite() -> u8; Masks
                => each!(|a: T, (), ()| u8::from(a.converted::<Complex>().re.is_infinite() | a.converted::<Complex>().im.is_infinite()));
        }
    };
}

pub(crate) use formula_table;

/// The loop of a closure of three operands.
macro_rules! each {
    ($closure:expr) => {
        |block| {
            let formula = $closure;
            // SAFETY: a formula is given blocks of its own types.
            unsafe { for_block(block, formula) }
        }
    };
}

pub(super) use each;

/// The loop of the standard library's method of that name.
macro_rules! real {
    ($name:ident) => {
        each!(by_precision::<T>(f32::$name, f64::$name, |z| z))
    };
}

/// Likewise, and of the function of that name in [`complex`].
macro_rules! inexact {
    ($name:ident) => {
        each!(by_precision::<T>(f32::$name, f64::$name, complex::$name))
    };
}

/// The loop of that name in [`super::maths`], or else that of a complex function.
macro_rules! vectorised {
    ($name:ident $(, $complex:path)?) => {
        match size_of::<T>() {
            $(_ if T::IS_COMPLEX => each!(|z: T, (), ()| T::of_complex($complex(z.converted()))),)?
            4 => single::$name,
            _ => double::$name,
        }
    };
}

macro_rules! formulas {
    (
        $(#[$heading:meta])*
        impl<T: $bound:ident>;
        $($(#[$doc:meta])* $name:ident $operands:tt -> $out:ty $(, $form:ident)*; $family:expr => $on_host:expr;)*
    ) => {$(
        #[inline(never)]
        pub(crate) fn $name(element: $crate::dtype::DType) -> &'static Formula {
            fn of<T: $bound>() -> &'static Formula {
                &const {
                    let on_host: unsafe fn(Block) = $on_host;
                    Formula::new(stringify!($name), $family, [T::DTYPE, <$out>::DTYPE], on_host)
                }
            }
            with_type!(element, |T: $bound| of::<T>())
        }
    )*};
}

pub(super) use formulas;

formula_table!(formulas);

// These are operators, or have signatures of their own.
formulas! {
    impl<T: Number>;
    add(other) -> T; Arithmetic => each!(|a: T, b, ()| a.plus(b));
    sub(other) -> T; Arithmetic => each!(|a: T, b, ()| a.reduced_by(b));
    mul(other) -> T; Arithmetic => each!(|a: T, b, ()| a.times(b));
    div(other) -> T; Functions => each!(|a: T, b, ()| a.over(b));
    neg() -> T; Arithmetic => each!(|a: T, (), ()| a.negated());
    if_else(a, b) -> T; IfElse => each!(|mask: u8, a: T, b: T| if mask != 0 { a } else { b });
    // SAFETY: whoever applies it has computed the address of a `T` that may be read.
    fetch() -> T; Fetch => |block| unsafe { for_block(block, |at: u64, (), ()| *crate::host::pointer_to::<T>(at)) };
}

formulas! {
    impl<T: Integer>;
    bitwise_and(other) -> T; Arithmetic => each!(|a: T, b: T, ()| T::of_u64(bits(a) & bits(b)));
    bitwise_or(other) -> T; Arithmetic => each!(|a: T, b: T, ()| T::of_u64(bits(a) | bits(b)));
    bitwise_xor(other) -> T; Arithmetic => each!(|a: T, b: T, ()| T::of_u64(bits(a) ^ bits(b)));
    bitwise_not() -> T; Arithmetic => each!(|a: T, (), ()| T::of_u64(!bits(a)));
    left_shift(count) -> T; Arithmetic => each!(|a: T, b: T, ()| T::of_u64(bits(a) << shift_count(b)));
    right_shift(count) -> T; Arithmetic => each!(|a: T, b: T, ()| shifted_right(a, shift_count(b)));
}

// The extremes of two as the reductions choose them, with -0.0 below 0.0.
formulas! {
    impl<T: Real>;
    least(other) -> T; Arithmetic
        => each!(|a: T, b: T, ()| T::nan_among([a, b]).unwrap_or(T::from_key(a.key().min(b.key()))));
    greatest(other) -> T; Arithmetic
        => each!(|a: T, b: T, ()| T::nan_among([a, b]).unwrap_or(T::from_key(a.key().max(b.key()))));
}

// Only complex numbers take these.
formulas! {
    impl<T: Inexact>;
    real() -> T::Part; Parts => each!(|z: T, (), ()| of_parts(z, |[re, _]| re));
    imag() -> T::Part; Parts => each!(|z: T, (), ()| of_parts(z, |[_, im]| im));
    scale(factor) -> T; Scale => each!(|z: T, factor: T::Part, ()| {
        let scaled = |at: usize| of_parts(z, |parts| parts[at].times(factor)).to_f64();
        T::of_complex(Complex::new(scaled(0), scaled(1)))
    });
}

#[inline(never)]
pub(crate) fn cast(from: DType, to: DType) -> &'static Formula {
    fn of<T: Number, U: Number>() -> &'static Formula {
        &const {
            Formula::new(
                "cast",
                Cast,
                [T::DTYPE, U::DTYPE],
                each!(|a: T, (), ()| a.converted::<U>()),
            )
        }
    }
    match from.is_complex() {
        true => with_type!(from, |T: Complex| with_type!(to, |U: Complex| of::<T, U>())),
        false => with_type!(from, |T: Real| with_type!(to, |U: Number| of::<T, U>())),
    }
}

/// The formula, and its other two inputs: the limits of the target, as far as the source reaches.
#[inline(never)]
pub(crate) fn saturating_cast(from: DType, to: DType) -> (&'static Formula, [Scalar; 2]) {
    fn of<T: Real, U: Integer>() -> (&'static Formula, [Scalar; 2]) {
        let formula = &const {
            let on_host = each!(|a: T, low, high| match a.whole() {
                Some(_) => lesser(larger(a, low), high).converted::<U>(),
                None =>
                    by_precision::<T>(f32::round_ties_even, f64::round_ties_even, |z| z)(a, (), ())
                        .converted(),
            });
            Formula::new("saturating_cast", Cast, [T::DTYPE, U::DTYPE], on_host)
        };
        let [least, greatest] =
            [T::LEAST_KEY, T::GREATEST_KEY].map(|key| T::from_key(key).whole().unwrap_or(0));
        let limit = |key| T::of_u64(U::from_key(key).into().clamp(least, greatest) as u64);
        (formula, [U::LEAST_KEY, U::GREATEST_KEY].map(|key| Scalar::new(limit(key))))
    }
    with_type!(from, |T: Real| with_type!(to, |U: Integer| of::<T, U>()))
}
