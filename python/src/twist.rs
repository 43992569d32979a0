//! The twist deformer.

use pyo3::prelude::*;
use warpline::ndarray::IxDyn;
use warpline::{Float, Twist, TwistAxis, TwistWeights};

use crate::array::Array;
use crate::dtype::with_type;
use crate::error::{Result, invalid};
use crate::run::run;

/// One angle, or an array of one for each pose.
#[derive(FromPyObject)]
pub enum Angle<'py> {
    Each(Bound<'py, Array>),
    One(f64),
}

/// What is read besides the weights, and what is written.
struct Operands<'a> {
    points: &'a Array,
    angles: Option<&'a Array>,
    out: &'a Array,
    bounds: Option<&'a Array>,
}

#[pyfunction]
pub fn twist(
    py: Python<'_>,
    points: &Array,
    outputs: (Bound<'_, Array>, Option<Bound<'_, Array>>),
    weights: Option<&Array>,
    angle: Angle<'_>,
    envelope: f64,
    axis: &str,
) -> Result<()> {
    let (angle, angles) = match &angle {
        Angle::Each(angles) => (0.0, Some(angles.get())),
        Angle::One(angle) => (*angle, None),
    };
    let twist = Twist::new(angle).envelope(envelope).axis(match axis {
        "x" => TwistAxis::X,
        "y" => TwistAxis::Y,
        "z" => TwistAxis::Z,
        _ => return Err(invalid(format!("axis is {axis:?}, but must be x, y or z"))),
    });
    let (out, bounds) = (outputs.0.get(), outputs.1.as_ref().map(Bound::get));
    let operands = Operands { points, angles, out, bounds };
    let arrays = [points, out].into_iter().chain(weights).chain(angles).chain(bounds);
    run(py, &Vec::from_iter(arrays), || {
        with_type!(floats, points, |T| match weights {
            Some(array) => operands.apply::<T>(twist.weights(&array.view::<T, _>()?)?, weights),
            None => operands.apply::<T>(twist, None),
        })
    })
}

impl Operands<'_> {
    fn apply<T: Float>(
        &self,
        twist: Twist<impl TwistWeights<T>>,
        weights: Option<&Array>,
    ) -> Result<()> {
        let Self { points, angles, out, bounds } = *self;
        let mut inputs = Vec::from_iter(weights.into_iter().chain(angles));
        if out.is_same_as(points) && bounds.is_none() {
            return Ok(twist.run_in_place(&mut out.output(&inputs)?)?);
        }
        inputs.push(points);
        let (rest, angles) = (points.view()?, angles.map(Array::view::<T, _>).transpose()?);
        let found = match (&angles, bounds) {
            (None, None) => return Ok(twist.run_into(&rest, &mut out.output(&inputs)?)?),
            (Some(angles), None) => {
                return Ok(twist.angles(angles)?.run_into(&rest, &mut out.output(&inputs)?)?);
            }
            (None, _) => twist.run_with_bounds_into(&rest, &mut out.output(&inputs)?)?.into_dyn(),
            (Some(angles), _) => {
                let poses = twist.angles(angles)?;
                poses.run_with_bounds_into(&rest, &mut out.output(&inputs)?)?.into_dyn()
            }
        };
        bounds.map_or(Ok(()), |it| Ok(it.output::<T, IxDyn>(&inputs)?.copy_from(&found)?))
    }
}
