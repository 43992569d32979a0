//! The least and greatest value of a gradient.

use std::cmp;

use serde_json::{Value, json};
use warpline::Real;

use crate::formats::Scalar;

#[derive(Clone, Copy)]
pub struct Range {
    pub min: f64,
    pub max: f64,
}

/// Those of Dx and of Dy.
pub type Ranges = [Range; 2];

impl Range {
    /// That of no values at all.
    pub const EMPTY: Self = Self { min: f64::INFINITY, max: -f64::INFINITY };

    pub fn of<D: Real>((min, max): (D, D)) -> Self {
        Self { min: min.to_f64(), max: max.to_f64() }
    }

    /// The range of two parts together, by the library's rules: NaN wins, and -0 is below 0.
    pub fn union(self, other: Self) -> Self {
        [self, other].into_iter().find(|it| it.min.is_nan()).unwrap_or_else(|| Self {
            min: cmp::min_by(self.min, other.min, f64::total_cmp),
            max: cmp::max_by(self.max, other.max, f64::total_cmp),
        })
    }

    /// The range of values of this type, for people.
    pub fn text(self, scalar: Scalar) -> String {
        let Self { min, max } = self;
        match scalar {
            _ if min > max => "has no data".into(),
            Scalar::F32 => format!("{:?} to {:?}", min as f32, max as f32),
            Scalar::F64 => format!("{min:?} to {max:?}"),
            _ => format!("{} to {}", min as i64, max as i64),
        }
    }

    pub fn json(self, scalar: Scalar) -> Value {
        let value = |end: f64| match scalar {
            _ if !end.is_finite() => Value::Null,
            Scalar::F32 => (end as f32).into(),
            Scalar::F64 => end.into(),
            _ => (end as i64).into(),
        };
        json!({ "min": value(self.min), "max": value(self.max) })
    }
}

pub fn union(first: Ranges, second: Ranges) -> Ranges {
    [0, 1].map(|direction| first[direction].union(second[direction]))
}
