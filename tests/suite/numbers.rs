//! Every `Number` as one wide type, in which the oracles of array maths compute.

use ndarray::{Array, ArrayRef, Dimension, IntoDimension};
use num_complex::Complex;

use crate::support::tolerance;

#[expect(non_camel_case_types, reason = "it names cases, beside f32")]
pub type c32 = Complex<f32>;
#[expect(non_camel_case_types, reason = "it names cases, beside f64")]
pub type c64 = Complex<f64>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wide {
    Integer(i128),
    Float(f64),
    Complex(c64),
}

impl Wide {
    pub fn complex(self) -> c64 {
        match self {
            Self::Integer(n) => (n as f64).into(),
            Self::Float(x) => x.into(),
            Self::Complex(z) => z,
        }
    }

    pub fn is_zero(self) -> bool {
        self.complex() == c64::ZERO
    }
}

pub trait Value: warpline::Number {
    fn widened(self) -> Wide;

    /// As `as` converts it.
    fn narrowed(wide: Wide) -> Self;
}

macro_rules! reals {
    ($kind:ident: $($type:ty)*) => {$(
        impl Value for $type {
            fn widened(self) -> Wide {
                Wide::$kind(self.into())
            }

            fn narrowed(wide: Wide) -> Self {
                match wide {
                    Wide::Integer(n) => n as Self,
                    other => other.complex().re as Self,
                }
            }
        }
    )*};
}
reals!(Integer: u8 u16 u32 u64 i8 i16 i32 i64);
reals!(Float: f32 f64);

impl<T: Value + warpline::Float> Value for Complex<T> {
    fn widened(self) -> Wide {
        Wide::Complex(c64::new(self.re.to_f64(), self.im.to_f64()))
    }

    fn narrowed(wide: Wide) -> Self {
        Self::new(T::narrowed(wide), T::narrowed(Wide::Float(wide.complex().im)))
    }
}

/// Integers of the whole range, and other numbers with parts from -4 to 4. Many are small and
/// whole, so that zeros and ties are common.
pub fn values<T: Value, Sh: IntoDimension>(shape: Sh, seed: u64) -> Array<T, Sh::Dim> {
    let mut random = fastrand::Rng::with_seed(seed);
    Array::from_shape_simple_fn(shape.into_dimension(), || {
        T::narrowed(match (random.u8(..8), T::zeroed().widened()) {
            (0..3, _) => Wide::Integer(random.i128(-2..4)),
            (3, Wide::Integer(_)) => {
                Wide::Integer((1 << (8 * size_of::<T>() - 1)) - random.i128(0..2))
            }
            (_, Wide::Integer(_)) => Wide::Integer(random.i128(..)),
            _ => Wide::Complex(c64::new(random.f64() - 0.5, random.f64() - 0.5) * 8.0),
        })
    })
}

/// [`values`], among which real floats are sometimes NaN, infinite or a negative zero.
pub fn awkward_values<T: Value, Sh: IntoDimension>(shape: Sh, seed: u64) -> Array<T, Sh::Dim> {
    let mut random = fastrand::Rng::with_seed(!seed);
    let odd = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, -0.0, 2_f64.powi(100)];
    values::<T, _>(shape, seed).mapv(|value| {
        match (value.widened(), odd.get(random.usize(..100))) {
            (Wide::Float(_), Some(&odd)) => T::narrowed(Wide::Float(odd)),
            _ => value,
        }
    })
}

pub fn widened<T: Value, D: Dimension>(array: &ArrayRef<T, D>) -> Array<Wide, D> {
    array.mapv(T::widened)
}

pub fn as_complex<T: Value, D: Dimension>(array: &ArrayRef<T, D>) -> Array<c64, D> {
    array.mapv(|value| value.widened().complex())
}

/// Integers agree once wrapped. Other results agree once rounded, or within `error`.
#[track_caller]
pub fn assert_value<T: Value>(what: &str, got: T, want: Wide, error: f64) {
    let (got, rounded) = (got.widened(), T::narrowed(want).widened());
    let is_right = match got {
        Wide::Integer(_) => false,
        _ if !rounded.complex().is_finite() => {
            !got.complex().is_finite() && error > 0.0
                || got.complex().is_nan() && rounded.complex().is_nan()
        }
        _ => (got.complex() - want.complex()).norm() <= error,
    };
    assert!(got == rounded || is_right, "{what} gave {got:?}, not {want:?}");
}

/// Each is within the type's tolerance times `scale`.
#[track_caller]
pub fn assert_close<T: Value, D: Dimension>(
    got: &ArrayRef<T, D>,
    want: &ArrayRef<c64, D>,
    scale: f64,
) {
    assert_eq!(got.shape(), want.shape());
    for (index, (&got, &want)) in as_complex(got).iter().zip(want.iter()).enumerate() {
        let is_close = (got - want).norm() <= tolerance::<T::Part>() * scale;
        assert!(is_close, "element {index} is {got}, not {want}");
    }
}
