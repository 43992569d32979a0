//! What the longer formulas compute for one element, on the CPU.

use std::f64::consts::LN_2;

use crate::number::sealed::Number as _;
use crate::{Float, Integer, Number, Real};

#[inline(always)]
pub fn bits<T: Integer>(value: T) -> u64 {
    value.converted()
}

#[inline(always)]
pub fn shift_count<T: Integer>(count: T) -> u64 {
    bits(count) % (8 * size_of::<T>() as u64)
}

#[inline(always)]
pub fn shifted_right<T: Integer>(value: T, count: u64) -> T {
    match const { T::DTYPE.is_unsigned() } {
        true => T::of_u64(bits(value) >> count),
        false => T::of_i64(value.converted::<i64>() >> count),
    }
}

#[inline(always)]
pub fn sign_of<T: Real>(value: T) -> T {
    let zero = T::zeroed();
    if has_nan(value) {
        value
    } else {
        T::of_i64(i64::from(value > zero) - i64::from(value < zero))
    }
}

#[inline(always)]
pub fn hypotenuse<T: Float>(a: T, b: T) -> T {
    let (a, b) = (a.to_f64(), b.to_f64());
    // The squares of `f32`s cannot overflow an `f64`, and this vectorises.
    T::nearest(match size_of::<T>() {
        4 if a.is_infinite() || b.is_infinite() => f64::INFINITY,
        4 => (a * a + b * b).sqrt(),
        _ => a.hypot(b),
    })
}

#[inline(always)]
#[expect(clippy::eq_op, reason = "only a NaN differs from itself")]
pub fn has_nan<T: Number>(value: T) -> bool {
    value != value
}

#[inline(always)]
pub fn lesser<T: Real>(a: T, b: T) -> T {
    if a < b || has_nan(a) { a } else { b }
}

#[inline(always)]
pub fn larger<T: Real>(a: T, b: T) -> T {
    if a > b || has_nan(a) { a } else { b }
}

pub type Complex = num_complex::Complex<f64>;

/// Applies whichever of the three functions suits `T`.
#[inline(always)]
pub fn by_precision<T: Number>(
    single: impl Fn(f32) -> f32,
    double: impl Fn(f64) -> f64,
    complex: impl Fn(Complex) -> Complex,
) -> impl Fn(T, (), ()) -> T {
    move |value, (), ()| match size_of::<T>() {
        _ if T::IS_COMPLEX => complex(value.converted()).converted(),
        4 => single(value.converted()).converted(),
        _ => double(value.converted()).converted(),
    }
}

/// A function of the real and the imaginary part.
#[inline(always)]
pub fn of_parts<T: Number>(value: T, function: impl Fn([T::Part; 2]) -> T::Part) -> T::Part {
    let Complex { re, im } = value.converted();
    function([re.converted(), im.converted()])
}

/// The quotient rounded down, and the remainder that goes with it, as Python defines them.
#[inline(always)]
pub fn floored_division<T: Real>(a: T, b: T) -> (T, T) {
    let (zero, rest) = (T::zeroed(), a.remainder_by(b));
    let is_past = rest != zero && (rest < zero) != (b < zero);
    let remainder = if is_past { rest.plus(b) } else { rest };
    let quotient = a.reduced_by(rest).over(b).reduced_by(T::of_u64(is_past.into()));
    if T::DTYPE.is_integer() {
        return (quotient, remainder);
    }
    let signed = |value: f64, like: T| value.copysign(like.to_f64()).converted();
    // The quotient is whole but for its rounding.
    let whole = signed((quotient.to_f64() - 0.5).ceil().abs(), a.over(b));
    let is_exact = quotient.to_f64().abs() >= 1.0 / f64::EPSILON;
    let quotient = if is_exact { quotient } else { whole };
    (if b == zero { a.over(b) } else { quotient }, signed(remainder.to_f64(), b))
}

// The standard library's three lose digits near their zeros, or overflow before their results do.

/// From here on, adding 1 to a square changes nothing.
const LARGE: f64 = 1e9;

pub fn inverse_sinh(x: f64) -> f64 {
    let a = x.abs();
    if a > LARGE { a.ln() + LN_2 } else { (a + a * a / (1.0 + a.hypot(1.0))).ln_1p() }.copysign(x)
}

pub fn inverse_cosh(x: f64) -> f64 {
    match x - 1.0 {
        ..0.0 => f64::NAN,
        LARGE.. => x.ln() + LN_2,
        above => (above + (above * (x + 1.0)).sqrt()).ln_1p(),
    }
}

pub fn inverse_tanh(x: f64) -> f64 {
    (0.5 * (2.0 * x.abs() / (1.0 - x.abs())).ln_1p()).copysign(x)
}
