//! Copies, ranges, sorting and counting.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use warpline::ndarray::{Axis, IxDyn};
use warpline::{Element, View};

use crate::array::Array;
use crate::dtype::with_type;
use crate::error::Result;
use crate::run::run;

/// Between arrays of one type, on any devices.
#[pyfunction]
pub fn copy(py: Python<'_>, source: &Array, out: &Array) -> Result<()> {
    run(py, &[source, out], || {
        with_type!(numbers, source, |T| {
            let (from, mut to) = (source.view::<T, IxDyn>()?, out.output::<T, IxDyn>(&[source])?);
            match source.device == out.device {
                true => Ok(to.copy_from(&from)?),
                false => Ok(to.copy_from(&from.to_device(&out.device)?)?),
            }
        })
    })
}

/// Between real types. An integer is the nearest that its type holds, and a `bool` is 0 or 1.
#[pyfunction]
pub fn convert(py: Python<'_>, source: &Array, out: &Array) -> Result<()> {
    run(py, &[source, out], || {
        with_type!(reals, source, |T| {
            let from = source.view::<T, IxDyn>()?;
            match out.dtype() {
                "float32" | "float64" => with_type!(floats, out, |U| {
                    Ok(from.cast_into::<U>(&mut out.output(&[source])?)?)
                }),
                "bool" => {
                    Ok(from.greater_into(0.5 as T, &mut out.output::<u8, IxDyn>(&[source])?)?)
                }
                _ => with_type!(integers, out, |U| {
                    Ok(from.saturating_cast_into::<U>(&mut out.output(&[source])?)?)
                }),
            }
        })
    })
}

#[pyfunction]
pub fn min_max(py: Python<'_>, array: &Array) -> Result<Py<PyAny>> {
    with_type!(reals, array, |T| {
        Ok(run(py, &[array], || Ok(array.view::<T, IxDyn>()?.min_max()?))?.into_py_any(py)?)
    })
}

/// Gives `work` the array and the axis, or with no axis, the array as one line.
fn along<T: Element>(
    array: &Array,
    axis: Option<usize>,
    work: impl FnOnce(View<'_, T, IxDyn>, Axis) -> Result<()>,
) -> Result<()> {
    let array = array.view()?;
    match axis {
        Some(axis) => work(array, Axis(axis)),
        None => work(array.reshape(IxDyn(&[array.len()]))?.view(), Axis(0)),
    }
}

#[pyfunction]
pub fn sort(py: Python<'_>, array: &Array, out: &Array, axis: Option<usize>) -> Result<()> {
    run(py, &[array, out], || {
        with_type!(reals, array, |T| along::<T>(array, axis, |lines, axis| {
            Ok(lines.sort_into(axis, &mut out.output(&[array])?)?)
        }))
    })
}

#[pyfunction]
pub fn argsort(py: Python<'_>, array: &Array, out: &Array, axis: Option<usize>) -> Result<()> {
    run(py, &[array, out], || {
        with_type!(reals, array, |T| along::<T>(array, axis, |lines, axis| {
            Ok(lines.argsort_into(axis, &mut out.output(&[array])?)?)
        }))
    })
}

/// The output is contiguous, and has the elements of an axis for the `qs` and of those not named.
#[pyfunction]
pub fn quantiles(
    py: Python<'_>,
    array: &Array,
    out: &Array,
    qs: Vec<f64>,
    axes: Vec<usize>,
) -> Result<()> {
    run(py, &[array, out], || {
        with_type!(reals, array, |T| {
            let values = array.view::<T, IxDyn>()?;
            let others =
                (0..values.ndim()).filter(|at| !axes.contains(at)).map(|at| values.shape()[at]);
            let shape = Vec::from_iter([qs.len()].into_iter().chain(others));
            let mut out = out.output::<_, IxDyn>(&[array])?.into_shape(shape)?;
            Ok(values.quantiles_axes_into(&qs, axes.iter().copied().map(Axis), &mut out)?)
        })
    })
}

#[pyfunction]
pub fn bincount(py: Python<'_>, array: &Array, out: &Array) -> Result<()> {
    run(py, &[array, out], || {
        with_type!(integers, array, |T| {
            Ok(array.view::<T, IxDyn>()?.bincount_into(&mut out.output(&[array])?)?)
        })
    })
}

/// The edges are the bytes of `f64`s.
#[pyfunction]
pub fn histogram(py: Python<'_>, array: &Array, out: &Array, edges: &[u8]) -> Result<()> {
    let edges = Vec::from_iter(edges.as_chunks().0.iter().map(|&it| f64::from_ne_bytes(it)));
    run(py, &[array, out], || {
        with_type!(reals, array, |T| {
            let counts = array.view::<T, IxDyn>()?.histogram_by_edges(&edges)?;
            Ok(out.output::<_, IxDyn>(&[array])?.copy_from(&counts)?)
        })
    })
}
