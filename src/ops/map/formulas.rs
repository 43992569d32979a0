//! Each formula: its kernel, and what it computes on the CPU.

use super::cpu::{Block, for_block};
use super::cuda::vector_length;
use crate::driver::embedded::{ARITHMETIC, CAST, COMPLEX_MATHS, Embedded, FUNCTIONS, MASKS};
use crate::{Float, Inexact, Number, Real, complex};

pub(crate) struct Formula {
    pub(super) name: &'static str,
    pub(super) kernel: Kernel,
    pub(super) on_host: unsafe fn(Block),
}

/// The kernel `<family>_<element>`, and the case of its switch.
pub(super) struct Kernel {
    pub module: &'static Embedded,
    pub family: &'static str,
    pub element: &'static str,
    pub vector: usize,
    pub code: u32,
}

/// `Code` in cuda/map.cuh.
#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Code {
    Add, Sub, Mul, Div, Neg, Abs, Conj, Minimum, Maximum, MulAdd, Clamp, IfElse,
    Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, And, Or,
    Pow, Fmod, Atan2, Floor, Ceil, Round, RoundTiesEven,
    Exp, Ln, Log10, Sqrt, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh,
}

impl Code {
    fn kernel<T: Number>(self) -> Kernel {
        let is_long = self >= Self::Pow || self == Self::Div || self == Self::Abs && T::IS_COMPLEX;
        let (module, family, element) = match self {
            _ if is_long && T::IS_COMPLEX => (&COMPLEX_MATHS, "function", T::NAME),
            _ if is_long => (&FUNCTIONS, "function", T::NAME),
            _ if self >= Self::Equal => (&MASKS, "compare", T::NAME),
            Self::IfElse if T::IS_COMPLEX => (&MASKS, "if_else", T::NAME),
            Self::IfElse => (&MASKS, "if_else", TARGETS[size_of::<T>().ilog2() as usize]),
            _ => (&ARITHMETIC, "arithmetic", T::NAME),
        };
        Kernel { module, family, element, vector: vector_length::<T>(), code: self as u32 }
    }
}

/// `FOR_NUMBERS` in cuda/numbers.cuh.
const TARGETS: [&str; 12] =
    ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f32", "f64", "c32", "c64"];

/// `V` in cuda/cast.cu.
const CAST_VECTOR: usize = 4;

pub(crate) fn cast<T: Number, U: Number>() -> Formula {
    let code = TARGETS.iter().take_while(|&&name| name != U::NAME).count() as u32;
    Formula {
        name: "cast",
        kernel: Kernel {
            module: &CAST,
            family: "cast",
            element: T::NAME,
            vector: CAST_VECTOR,
            code,
        },
        // SAFETY: `Formula::apply` passes blocks of the formula's types.
        on_host: |block| unsafe { for_block(block, |a: T, (), ()| a.converted::<U>()) },
    }
}

macro_rules! formulas {
    ($($name:ident<$bound:ident> is $code:ident: $closure:expr;)*) => {$(
        pub(crate) fn $name<T: $bound>() -> Formula {
            Formula {
                name: stringify!($name),
                kernel: Code::$code.kernel::<T>(),
                on_host: |block| {
                    let formula = $closure;
                    // SAFETY: `Formula::apply` passes blocks of the formula's types.
                    unsafe { for_block(block, formula) }
                },
            }
        }
    )*};
}

formulas! {
    add<Number> is Add: |a: T, b, ()| a.plus(b);
    sub<Number> is Sub: |a: T, b, ()| a.reduced_by(b);
    mul<Number> is Mul: |a: T, b, ()| a.times(b);
    div<Number> is Div: |a: T, b, ()| a.over(b);
    pow<Number> is Pow: |a: T, b, ()| a.to_the(b);
    neg<Number> is Neg: |a: T, (), ()| a.negated();
    abs<Number> is Abs: |a: T, (), ()| a.magnitude_as::<T::Part>();
    conj<Number> is Conj: |a: T, (), ()| a.conjugated();
    mul_add<Number> is MulAdd: |a: T, b, c| a.times_plus(b, c);
    minimum<Real> is Minimum: |a: T, b, ()| lesser(a, b);
    maximum<Real> is Maximum: |a: T, b, ()| larger(a, b);
    clamp<Real> is Clamp: |a: T, b, c| lesser(larger(a, b), c);
    fmod<Real> is Fmod: |a: T, b, ()| a.remainder_by(b);

    if_else<Number> is IfElse: |mask: u8, a: T, b: T| if mask != 0 { a } else { b };
    equal<Number> is Equal: |a: T, b: T, ()| u8::from(a == b);
    not_equal<Number> is NotEqual: |a: T, b: T, ()| u8::from(a != b);
    less<Real> is Less: |a: T, b: T, ()| u8::from(a < b);
    less_equal<Real> is LessEqual: |a: T, b: T, ()| u8::from(a <= b);
    greater<Real> is Greater: |a: T, b: T, ()| u8::from(a > b);
    greater_equal<Real> is GreaterEqual: |a: T, b: T, ()| u8::from(a >= b);
    logical_and<Number> is And: |a: T, b: T, ()| u8::from((a != T::zeroed()) & (b != T::zeroed()));
    logical_or<Number> is Or: |a: T, b: T, ()| u8::from((a != T::zeroed()) | (b != T::zeroed()));
    // A kernel's missing operand is zero.
    logical_not<Number> is Equal: |a: T, (), ()| u8::from(a == T::zeroed());

    atan2<Float> is Atan2: |a: T, b: T, ()| T::nearest(a.to_f64().atan2(b.to_f64()));
    floor<Float> is Floor: real::<T>(f32::floor, f64::floor);
    ceil<Float> is Ceil: real::<T>(f32::ceil, f64::ceil);
    round<Float> is Round: real::<T>(f32::round, f64::round);
    round_ties_even<Float> is RoundTiesEven: real::<T>(f32::round_ties_even, f64::round_ties_even);
    exp<Inexact> is Exp: inexact::<T>(f32::exp, f64::exp, complex::exp);
    ln<Inexact> is Ln: inexact::<T>(f32::ln, f64::ln, complex::ln);
    log10<Inexact> is Log10: inexact::<T>(f32::log10, f64::log10, complex::log10);
    sqrt<Inexact> is Sqrt: inexact::<T>(f32::sqrt, f64::sqrt, complex::sqrt);
    sin<Inexact> is Sin: inexact::<T>(f32::sin, f64::sin, complex::sin);
    cos<Inexact> is Cos: inexact::<T>(f32::cos, f64::cos, complex::cos);
    tan<Inexact> is Tan: inexact::<T>(f32::tan, f64::tan, complex::tan);
    asin<Inexact> is Asin: inexact::<T>(f32::asin, f64::asin, complex::asin);
    acos<Inexact> is Acos: inexact::<T>(f32::acos, f64::acos, complex::acos);
    atan<Inexact> is Atan: inexact::<T>(f32::atan, f64::atan, complex::atan);
    sinh<Inexact> is Sinh: inexact::<T>(f32::sinh, f64::sinh, complex::sinh);
    cosh<Inexact> is Cosh: inexact::<T>(f32::cosh, f64::cosh, complex::cosh);
    tanh<Inexact> is Tanh: inexact::<T>(f32::tanh, f64::tanh, complex::tanh);
}

#[inline(always)]
fn is_nan<T: Real>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

#[inline(always)]
fn lesser<T: Real>(a: T, b: T) -> T {
    if a < b || is_nan(a) { a } else { b }
}

#[inline(always)]
fn larger<T: Real>(a: T, b: T) -> T {
    if a > b || is_nan(a) { a } else { b }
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
