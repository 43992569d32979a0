//! What each element-by-element operation computes on the CPU. cuda/compute/formulas.cuh has the
//! card's, under the same names.

use super::cpu::{Block, for_block};
use super::maths::{double, single};
use super::{Family, Formula, Scalar, Type};
use crate::{Float, Inexact, Integer, Number, Real, complex};

/// Each entry gives a formula's bound, its result, its embedded kernel, and a closure of three
/// operands.
macro_rules! formulas {
    ($($name:ident<$bound:ident> -> $out:ty, in $family:expr => $closure:expr;)*) => {$(
        pub(crate) fn $name<T: $bound>() -> &'static Formula {
            use Family::*;
            &const {
                let on_host = |block| {
                    let formula = $closure;
                    // SAFETY: a formula is given blocks of its own types.
                    unsafe { for_block(block, formula) }
                };
                Formula::new(stringify!($name), $family, [Type::of::<T>(), Type::of::<$out>()], on_host)
            }
        }
    )*};
}

formulas! {
    add<Number> -> T, in Arithmetic => |a: T, b, ()| a.plus(b);
    sub<Number> -> T, in Arithmetic => |a: T, b, ()| a.reduced_by(b);
    mul<Number> -> T, in Arithmetic => |a: T, b, ()| a.times(b);
    div<Number> -> T, in Functions => |a: T, b, ()| a.over(b);
    pow<Number> -> T, in Functions => |a: T, b, ()| a.to_the(b);
    neg<Number> -> T, in Arithmetic => |a: T, (), ()| a.negated();
    abs<Number> -> T::Part, in if T::IS_COMPLEX { Functions } else { Arithmetic } => |a: T, (), ()| a.magnitude_as::<T::Part>();
    conj<Number> -> T, in Arithmetic => |a: T, (), ()| a.conjugated();
    mul_add<Number> -> T, in Arithmetic => |a: T, b, c| a.times_plus(b, c);
    minimum<Real> -> T, in Arithmetic => |a: T, b, ()| lesser(a, b);
    maximum<Real> -> T, in Arithmetic => |a: T, b, ()| larger(a, b);
    clamp<Real> -> T, in Arithmetic => |a: T, b, c| lesser(larger(a, b), c);
    sign<Real> -> T, in Arithmetic => |a: T, (), ()| sign_of(a);
    fmod<Real> -> T, in Functions => |a: T, b, ()| a.remainder_by(b);

    bitwise_and<Integer> -> T, in Arithmetic => |a: T, b: T, ()| T::of_u64(bits(a) & bits(b));
    bitwise_or<Integer> -> T, in Arithmetic => |a: T, b: T, ()| T::of_u64(bits(a) | bits(b));
    bitwise_xor<Integer> -> T, in Arithmetic => |a: T, b: T, ()| T::of_u64(bits(a) ^ bits(b));
    bitwise_not<Integer> -> T, in Arithmetic => |a: T, (), ()| T::of_u64(!bits(a));
    left_shift<Integer> -> T, in Arithmetic => |a: T, b: T, ()| T::of_u64(bits(a) << shift_count(b));
    right_shift<Integer> -> T, in Arithmetic => |a: T, b: T, ()| shifted_right(a, shift_count(b));

    if_else<Number> -> T, in IfElse => |mask: u8, a: T, b: T| if mask != 0 { a } else { b };
    equal<Number> -> u8, in Masks => |a: T, b: T, ()| u8::from(a == b);
    not_equal<Number> -> u8, in Masks => |a: T, b: T, ()| u8::from(a != b);
    less<Real> -> u8, in Masks => |a: T, b: T, ()| u8::from(a < b);
    less_equal<Real> -> u8, in Masks => |a: T, b: T, ()| u8::from(a <= b);
    greater<Real> -> u8, in Masks => |a: T, b: T, ()| u8::from(a > b);
    greater_equal<Real> -> u8, in Masks => |a: T, b: T, ()| u8::from(a >= b);
    logical_and<Number> -> u8, in Masks => |a: T, b: T, ()| u8::from((a != T::zeroed()) & (b != T::zeroed()));
    logical_or<Number> -> u8, in Masks => |a: T, b: T, ()| u8::from((a != T::zeroed()) | (b != T::zeroed()));
    logical_not<Number> -> u8, in Masks => |a: T, (), ()| u8::from(a == T::zeroed());
    is_nan<Inexact> -> u8, in Masks => |a: T, (), ()| u8::from(has_nan(a));
    is_finite<Inexact> -> u8, in Masks => |a: T, (), ()| u8::from(a.reduced_by(a) == T::zeroed());

    nan_to_num<Float> -> T, in Arithmetic => real::<T>(single::nan_to_num, double::nan_to_num);
    atan2<Float> -> T, in Functions => |a: T, b: T, ()| T::nearest(a.to_f64().atan2(b.to_f64()));
    hypot<Float> -> T, in Functions => |a: T, b: T, ()| hypotenuse(a, b);
    floor<Float> -> T, in Functions => real::<T>(f32::floor, f64::floor);
    ceil<Float> -> T, in Functions => real::<T>(f32::ceil, f64::ceil);
    round<Float> -> T, in Functions => real::<T>(f32::round, f64::round);
    round_ties_even<Float> -> T, in Functions => real::<T>(f32::round_ties_even, f64::round_ties_even);
    exp2<Float> -> T, in Functions => real::<T>(f32::exp2, f64::exp2);
    exp_m1<Float> -> T, in Functions => real::<T>(f32::exp_m1, f64::exp_m1);
    log2<Float> -> T, in Functions => real::<T>(f32::log2, f64::log2);
    ln_1p<Float> -> T, in Functions => real::<T>(f32::ln_1p, f64::ln_1p);
    log10<Inexact> -> T, in Functions => inexact::<T>(f32::log10, f64::log10, complex::log10);
    sqrt<Inexact> -> T, in Functions => inexact::<T>(f32::sqrt, f64::sqrt, complex::sqrt);
    tan<Inexact> -> T, in Functions => inexact::<T>(f32::tan, f64::tan, complex::tan);
    asin<Inexact> -> T, in Functions => inexact::<T>(f32::asin, f64::asin, complex::asin);
    acos<Inexact> -> T, in Functions => inexact::<T>(f32::acos, f64::acos, complex::acos);
    atan<Inexact> -> T, in Functions => inexact::<T>(f32::atan, f64::atan, complex::atan);
    sinh<Inexact> -> T, in Functions => inexact::<T>(f32::sinh, f64::sinh, complex::sinh);
    cosh<Inexact> -> T, in Functions => inexact::<T>(f32::cosh, f64::cosh, complex::cosh);
    tanh<Inexact> -> T, in Functions => inexact::<T>(f32::tanh, f64::tanh, complex::tanh);
}

/// These have their real forms in [`super::maths`]. Those that take complex numbers name a function.
macro_rules! vectorised {
    ($($name:ident<$bound:ident> $($complex:path)?;)*) => {$(
        pub(crate) fn $name<T: $bound>() -> &'static Formula {
            &const {
                let on_host: unsafe fn(Block) = match size_of::<T>() {
                    // SAFETY: a formula is given blocks of its own types.
                    $(_ if T::IS_COMPLEX => |block| unsafe {
                        for_block(block, |z: T, (), ()| T::of_complex($complex(z.converted())))
                    },)?
                    4 => single::$name,
                    _ => double::$name,
                };
                Formula::new(stringify!($name), Family::Functions, [Type::of::<T>(); 2], on_host)
            }
        }
    )*};
}

vectorised! {
    exp<Inexact> complex::exp;
    ln<Inexact> complex::ln;
    sin<Inexact> complex::sin;
    cos<Inexact> complex::cos;
    erf<Float>;
    erfc<Float>;
}

pub(crate) fn cast<T: Number, U: Number>() -> &'static Formula {
    &const {
        // SAFETY: a formula is given blocks of its own types.
        let on_host = |block| unsafe { for_block(block, |a: T, (), ()| a.converted::<U>()) };
        Formula::new("cast", Family::Cast, [Type::of::<T>(), Type::of::<U>()], on_host)
    }
}

/// The formula, and its other two inputs: the limits of `U`, as far as a `T` can reach them.
pub(crate) fn saturating_cast<T: Real, U: Integer>() -> (&'static Formula, [Scalar; 2]) {
    let formula = &const {
        let on_host = |block| {
            let round = real::<T>(f32::round_ties_even, f64::round_ties_even);
            let saturated = |a: T, low, high| match a.whole() {
                Some(_) => lesser(larger(a, low), high).converted::<U>(),
                None => round(a, (), ()).converted(),
            };
            // SAFETY: a formula is given blocks of its own types.
            unsafe { for_block(block, saturated) }
        };
        Formula::new("saturating_cast", Family::Cast, [Type::of::<T>(), Type::of::<U>()], on_host)
    };
    let [least, greatest] =
        [T::LEAST_KEY, T::GREATEST_KEY].map(|key| T::from_key(key).whole().unwrap_or(0));
    let limit = |key| T::of_u64(U::from_key(key).into().clamp(least, greatest) as u64);
    (formula, [U::LEAST_KEY, U::GREATEST_KEY].map(|key| Scalar::new(limit(key))))
}

#[inline(always)]
fn bits<T: Integer>(value: T) -> u64 {
    value.converted()
}

#[inline(always)]
fn shift_count<T: Integer>(count: T) -> u64 {
    bits(count) % (8 * size_of::<T>() as u64)
}

#[inline(always)]
fn shifted_right<T: Integer>(value: T, count: u64) -> T {
    match const { Type::of::<T>().is_unsigned() } {
        true => T::of_u64(bits(value) >> count),
        false => T::of_i64(value.converted::<i64>() >> count),
    }
}

#[inline(always)]
fn sign_of<T: Real>(value: T) -> T {
    let zero = T::zeroed();
    if has_nan(value) {
        value
    } else {
        T::of_i64(i64::from(value > zero) - i64::from(value < zero))
    }
}

#[inline(always)]
fn hypotenuse<T: Float>(a: T, b: T) -> T {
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
fn has_nan<T: Number>(value: T) -> bool {
    value != value
}

#[inline(always)]
fn lesser<T: Real>(a: T, b: T) -> T {
    if a < b || has_nan(a) { a } else { b }
}

#[inline(always)]
fn larger<T: Real>(a: T, b: T) -> T {
    if a > b || has_nan(a) { a } else { b }
}

type Complex = num_complex::Complex<f64>;

#[inline(always)]
fn real<T: Number>(
    single: impl Fn(f32) -> f32,
    double: impl Fn(f64) -> f64,
) -> impl Fn(T, (), ()) -> T {
    inexact(single, double, |z| z)
}

/// Applies whichever of the three functions suits `T`.
#[inline(always)]
fn inexact<T: Number>(
    single: impl Fn(f32) -> f32,
    double: impl Fn(f64) -> f64,
    complex: impl Fn(Complex) -> Complex,
) -> impl Fn(T, (), ()) -> T {
    use crate::number::sealed::Number;
    move |value, (), ()| match size_of::<T>() {
        _ if T::IS_COMPLEX => complex(value.converted()).converted(),
        4 => single(value.converted()).converted(),
        _ => double(value.converted()).converted(),
    }
}
