//! The image operations.

use pyo3::prelude::*;
use warpline::ndarray::{Array2, IxDyn};
use warpline::{Border, Convolve, Filter, Median};

use crate::array::{Array, with_channels};
use crate::dtype::with_type;
use crate::error::{Result, invalid};
use crate::run::run;

/// One of SciPy's filter modes, and its constant.
type Mode = (String, f64);

pub fn border((name, constant): Mode) -> Result<Border> {
    Ok(match name.as_str() {
        "nearest" => Border::Nearest,
        "reflect" | "grid-mirror" => Border::Reflect,
        "mirror" => Border::Mirror,
        "wrap" | "grid-wrap" => Border::Wrap,
        "constant" | "grid-constant" => Border::Constant(constant),
        _ => return Err(invalid(format!("mode {name:?} is not one of SciPy's"))),
    })
}

/// Calls `run_into` of an operation from an image to an image.
macro_rules! run_into {
    ($family:tt, $operation:expr, $image:expr, $out:expr) => {
        with_type!($family, $image, |T| {
            let image = with_channels($image.view::<T, _>()?)?;
            let mut out = with_channels($out.output(&[$image])?)?;
            Ok($operation.run_into(&image, &mut out)?)
        })
    };
}

fn run_filter(py: Python<'_>, filter: Filter, input: &Array, out: &Array) -> Result<()> {
    run(py, &[input, out], || {
        with_type!(filterable, input, |T| {
            Ok(filter.run_into(&input.view::<T, IxDyn>()?, &mut out.output(&[input])?)?)
        })
    })
}

#[pyfunction]
pub fn gaussian(
    py: Python<'_>,
    input: &Array,
    out: &Array,
    sigmas: Vec<f64>,
    mode: Mode,
) -> Result<()> {
    run_filter(py, Filter::gaussian(sigmas).border(border(mode)?), input, out)
}

#[pyfunction]
pub fn filter(
    py: Python<'_>,
    input: &Array,
    out: &Array,
    kind: &str,
    sizes: Vec<usize>,
    mode: Mode,
) -> Result<()> {
    let filter = match kind {
        "uniform" => Filter::uniform(sizes),
        "minimum" => Filter::minimum(sizes),
        "maximum" => Filter::maximum(sizes),
        _ => return Err(invalid(format!("there is no {kind} filter"))),
    };
    run_filter(py, filter.border(border(mode)?), input, out)
}

#[pyfunction]
pub fn median(py: Python<'_>, image: &Array, out: &Array, size: usize, mode: Mode) -> Result<()> {
    let median = Median::new(size).border(border(mode)?);
    run(py, &[image, out], || run_into!(samples, median, image, out))
}

/// The weights are row-major, in rows of `width`.
#[pyfunction]
pub fn convolve(
    py: Python<'_>,
    image: &Array,
    out: &Array,
    weights: Vec<f64>,
    width: usize,
    mode: Mode,
) -> Result<()> {
    let shape = (weights.len() / width.max(1), width);
    let weights = Array2::from_shape_vec(shape, weights).map_err(invalid)?;
    let convolve = Convolve::new(&weights).border(border(mode)?);
    run(py, &[image, out], || run_into!(filterable, convolve, image, out))
}
