//! The filters, and the arithmetic that joins their results.

use pyo3::prelude::*;
use warpline::ndarray::{ArrayD, Axis, IxDyn};
use warpline::{Border, Convolve, Filter, Rank};

use crate::array::Array;
use crate::dtype::with_type;
use crate::error::{Result, invalid};
use crate::images::border;
use crate::run::run;

/// Where a window lies: its axes, an origin for each, one mode or one for each, and the constant.
#[derive(FromPyObject)]
pub struct Place(Vec<usize>, Vec<isize>, Vec<String>, f64);

impl Place {
    fn axes(&self) -> impl Iterator<Item = Axis> {
        self.0.iter().copied().map(Axis)
    }

    fn borders(&self) -> Result<Vec<Border>> {
        self.2.iter().map(|name| border((name.clone(), self.3))).collect()
    }

    fn border(&self) -> Result<Border> {
        self.borders()?.pop().ok_or_else(|| invalid("there is no mode"))
    }
}

/// `out` has the input's type, or is `float32`.
fn run_filter(
    py: Python<'_>,
    filter: Filter,
    input: &Array,
    out: &Array,
    place: &Place,
) -> Result<()> {
    let filter = filter.axes(place.axes()).origins(&place.1).borders(place.borders()?);
    run(py, &[input, out], || {
        with_type!(reals, input, |T| {
            let from = input.view::<T, IxDyn>()?;
            Ok(match out.dtype() {
                "float32" => filter.run_as_into(&from, &mut out.output::<f32, _>(&[input])?),
                _ => filter.run_into(&from, &mut out.output(&[input])?),
            }?)
        })
    })
}

/// `bells` has the sigmas, the derivatives and the radii.
#[pyfunction]
pub fn gaussian(
    py: Python<'_>,
    input: &Array,
    out: &Array,
    bells: (Vec<f64>, Vec<usize>, Vec<usize>),
    place: Place,
) -> Result<()> {
    let filter = Filter::gaussian(bells.0).derivatives(bells.1).radii(bells.2);
    run_filter(py, filter, input, out, &place)
}

#[pyfunction]
pub fn box_filter(
    py: Python<'_>,
    input: &Array,
    out: &Array,
    kind: &str,
    sizes: Vec<usize>,
    place: Place,
) -> Result<()> {
    let filter = match kind {
        "uniform" => Filter::uniform(sizes),
        "minimum" => Filter::minimum(sizes),
        "maximum" => Filter::maximum(sizes),
        _ => return Err(invalid(format!("there is no {kind} filter"))),
    };
    run_filter(py, filter, input, out, &place)
}

#[pyfunction]
pub fn separable(
    py: Python<'_>,
    input: &Array,
    out: &Array,
    weights: Vec<Vec<f64>>,
    place: Place,
) -> Result<()> {
    run_filter(py, Filter::separable(weights), input, out, &place)
}

/// The weights are on the host or on the input's card. If they are `turned`, it is a convolution.
#[pyfunction]
pub fn correlate(
    py: Python<'_>,
    input: &Array,
    out: &Array,
    weights: &Array,
    turned: bool,
    place: Place,
) -> Result<()> {
    run(py, &[input, out, weights], || {
        let convolve =
            with_type!(reals, weights, |W| Ok(Convolve::on_device(&weights.view::<W, IxDyn>()?)?))?;
        let convolve = convolve
            .correlation(!turned)
            .axes(place.axes())
            .origins(&place.1)
            .border(place.border()?);
        with_type!(["uint8" u8, "uint16" u16, "int16" i16, "float32" f32, "float64" f64], input, |T| {
            Ok(convolve.run_into(&input.view::<T, IxDyn>()?, &mut out.output(&[input])?)?)
        })
    })
}

/// `window` has the footprint's shape, its row-major bytes, and perhaps a height for each. Without a
/// rank it is the maximum.
#[pyfunction]
pub fn rank(
    py: Python<'_>,
    input: &Array,
    out: &Array,
    window: (Vec<usize>, Vec<u8>, Option<Vec<f64>>),
    rank: Option<usize>,
    place: Place,
) -> Result<()> {
    let (shape, bytes, heights) = window;
    let footprint = ArrayD::from_shape_vec(&shape[..], bytes).map_err(invalid)?.mapv(|it| it != 0);
    let mut filter = rank.map_or_else(|| Rank::maximum(&footprint), |it| Rank::nth(it, &footprint));
    if let Some(heights) = heights {
        filter = filter.heights(&ArrayD::from_shape_vec(shape, heights).map_err(invalid)?);
    }
    let filter = filter.axes(place.axes()).origins(&place.1).border(place.border()?);
    run(py, &[input, out], || {
        with_type!(reals, input, |T| {
            Ok(filter.run_into(&input.view::<T, IxDyn>()?, &mut out.output(&[input])?)?)
        })
    })
}

/// NumPy's function of this name, on arrays of one type. The difference of two `bool`s is their `xor`.
#[pyfunction]
pub fn combine(py: Python<'_>, name: &str, a: &Array, b: &Array, out: &Array) -> Result<()> {
    macro_rules! by {
        ($family:tt, $method:ident) => {
            with_type!($family, a, |T| {
                let mut to = out.output::<T, IxDyn>(&[a, b])?;
                Ok(a.view::<T, IxDyn>()?.$method(&b.view::<T, IxDyn>()?, &mut to)?)
            })
        };
    }
    run(py, &[a, b, out], || match name {
        "subtract" if a.dtype() == "bool" => by!(["bool" u8], bitwise_xor_into),
        "subtract" => by!(reals, sub_into),
        "add" => by!(floats, add_into),
        "hypot" => by!(floats, hypot_into),
        _ => Err(invalid(format!("there is no function {name}"))),
    })
}
