//! The twist deformer.

use pyo3::prelude::*;
use warpline::{Float, Twist, TwistAxis, TwistWeights};

use crate::array::Array;
use crate::dtype::with_type;
use crate::error::{Result, invalid};
use crate::run::run;

#[pyfunction]
pub fn twist(
    py: Python<'_>,
    points: &Array,
    out: &Array,
    weights: Option<&Array>,
    angle: f64,
    envelope: f64,
    axis: &str,
) -> Result<()> {
    let twist = Twist::new(angle).envelope(envelope).axis(match axis {
        "x" => TwistAxis::X,
        "y" => TwistAxis::Y,
        "z" => TwistAxis::Z,
        _ => return Err(invalid(format!("axis is {axis:?}, but must be x, y or z"))),
    });
    let arrays = Vec::from_iter([points, out].into_iter().chain(weights));
    run(py, &arrays, || {
        with_type!(floats, points, |T| match weights {
            Some(array) =>
                apply::<T>(twist.weights(&array.view::<T, _>()?)?, points, out, &[array]),
            None => apply::<T>(twist, points, out, &[]),
        })
    })
}

fn apply<T: Float>(
    twist: Twist<impl TwistWeights<T>>,
    points: &Array,
    out: &Array,
    weights: &[&Array],
) -> Result<()> {
    if out.is_same_as(points) {
        return Ok(twist.run_in_place(&mut out.output(weights)?)?);
    }
    Ok(twist.run_into(&points.view()?, &mut out.output(&[weights, &[points]].concat())?)?)
}
