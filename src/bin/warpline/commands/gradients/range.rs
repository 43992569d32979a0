//! The least and greatest value of a gradient.

use std::cmp;

use serde_json::{Value, json};
use warpline::Real;

/// A range in both forms of the report.
pub struct Range {
    pub text: String,
    pub json: Value,
}

impl Range {
    pub fn new<D: Real + Into<Value>>((min, max): (D, D)) -> Self {
        Self {
            text: format!("{min:?} to {max:?}"),
            // A float that is not finite converts to null.
            json: json!({ "min": min.into(), "max": max.into() }),
        }
    }
}

/// The range of two parts together, by the library's rules: NaN wins, and -0 is below 0.
pub fn union<D: Real>(first: (D, D), second: (D, D)) -> (D, D) {
    let order = |a: &D, b: &D| a.to_f64().total_cmp(&b.to_f64());
    [first, second].into_iter().find(|(min, _)| min.to_f64().is_nan()).unwrap_or_else(|| {
        (cmp::min_by(first.0, second.0, order), cmp::max_by(first.1, second.1, order))
    })
}
