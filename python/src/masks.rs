//! Labels, binary morphology and distances.

use pyo3::prelude::*;
use warpline::ndarray::{ArrayD, Axis, IxDyn, s};
use warpline::{DeviceArray, Distance, Element, Float, Label, Morphology, Storage, Structure};

use crate::array::Array;
use crate::dtype::with_type;
use crate::error::{Result, invalid};
use crate::run::run;

/// A structure's shape, its row-major entries and its origin.
type Entries = (Vec<usize>, Vec<u8>, Vec<isize>);

fn structure((shape, entries, origin): Entries) -> Result<Structure> {
    let entries = ArrayD::from_shape_vec(shape, entries).map_err(invalid)?;
    Ok(Structure::new(&entries.mapv(|entry| entry != 0)).origin(origin))
}

/// With a last axis of one element, so that even a single number has an axis to work along.
fn extended<T: Element, S: Storage>(
    array: DeviceArray<T, IxDyn, S>,
) -> Result<DeviceArray<T, IxDyn, S>> {
    let end = Axis(array.ndim());
    Ok(array.insert_axis(end)?)
}

/// Labels along the last axes, as many as the structure has. It gives the number of regions, and
/// numbers them through the whole array.
#[pyfunction]
pub fn label(py: Python<'_>, mask: &Array, out: &Array, entries: Entries) -> Result<usize> {
    let (end, rank) = (mask.ndim().max(1), entries.0.len());
    let first = end.saturating_sub(rank);
    let label = Label::new().structure(structure(entries)?).axes((first..end).map(Axis));
    run(py, &[mask, out], || {
        let mut labels = extended(out.output(&[mask])?)?;
        let counts = with_type!(reals, mask, |T| {
            let mask = extended(mask.view::<T, _>()?)?;
            if first == 0 {
                return Ok(label.run_into(&mask, &mut labels)?);
            }
            let mut counts = mask.device().zeros(&[&mask.shape()[..first], &[1]].concat()[..])?;
            label
                .run_with_counts_into(&mask, &mut labels, &mut counts)
                .map(|()| counts)
                .map_err(Into::into)
        })?;
        let (totals, mut shape) = (counts.cumsum()?, labels.shape().to_vec());
        shape[first..].fill(1);
        let before =
            (totals.cast::<u32>()?.into_shape(&shape[..])? - counts.into_shape(&shape[..])?)?;
        let offsets = (labels.minimum(1)? * before)?;
        labels.add_in_place(&offsets)?;
        Ok(if totals.is_empty() { 0 } else { totals.slice(s![-1..])?.to_vec()?[0] as usize })
    })
}

/// A binary operation, which can run many times. Its `axes` may name one more than an array has.
#[pyclass(frozen, module = "warpline._native")]
pub struct Binary(Morphology);

#[pymethods]
impl Binary {
    /// A hit-or-miss has two structures. With no `iterations` it goes on until nothing changes.
    #[new]
    fn new(
        kind: &str,
        structures: Vec<Entries>,
        axes: Vec<usize>,
        iterations: Option<usize>,
        border_value: bool,
    ) -> Result<Self> {
        let mut structures = structures.into_iter().map(structure);
        let mut next =
            || structures.next().unwrap_or_else(|| Err(invalid("a structure is missing")));
        let operation = match kind {
            "erosion" => Morphology::erosion().structure(next()?),
            "dilation" => Morphology::dilation().structure(next()?),
            "opening" => Morphology::opening().structure(next()?),
            "closing" => Morphology::closing().structure(next()?),
            "fill_holes" => Morphology::fill_holes().structure(next()?),
            "hit_or_miss" => Morphology::hit_or_miss(next()?, next()?),
            _ => return Err(invalid(format!("there is no binary {kind}"))),
        };
        let operation = operation.axes(axes.into_iter().map(Axis)).border_value(border_value);
        Ok(Self(match iterations {
            Some(count) => operation.iterations(count),
            None => operation.until_stable(),
        }))
    }

    fn run(&self, py: Python<'_>, mask: &Array, area: Option<&Array>, out: &Array) -> Result<()> {
        let inputs = [mask, area.unwrap_or(mask)];
        run(py, &[inputs[0], inputs[1], out], || {
            let mut out = extended(out.output(&inputs)?)?;
            let as_bytes = |area: &Array| {
                with_type!(reals, area, |T| extended(area.view::<T, IxDyn>()?.not_equal(0 as T)?))
            };
            let area = area.map(as_bytes).transpose()?;
            with_type!(reals, mask, |T| {
                let mask = extended(mask.view::<T, _>()?)?;
                match &area {
                    Some(area) => Ok(self.0.run_within_into(&mask, area, &mut out)?),
                    None => Ok(self.0.run_into(&mask, &mut out)?),
                }
            })
        })
    }
}

/// Distances of `int32` are -1 where there is no zero.
#[pyfunction]
pub fn distance(
    py: Python<'_>,
    mask: &Array,
    out: &Array,
    indices: Option<&Array>,
    metric: &str,
    sampling: Vec<f64>,
) -> Result<()> {
    let distance = match metric {
        "taxicab" => Distance::taxicab(),
        "chessboard" => Distance::chessboard(),
        _ => Distance::euclidean().sampling(sampling),
    };
    run(py, &[mask, out, indices.unwrap_or(out)], || {
        if out.dtype() == "float64" {
            return measure::<f64>(&distance, mask, &mut out.output(&[mask])?, indices);
        }
        let mut out = out.output::<i32, IxDyn>(&[mask])?;
        if out.shape().iter().sum::<usize>() < 1 << f32::MANTISSA_DIGITS {
            measure_whole::<f32>(&distance, mask, &mut out, indices)
        } else {
            measure_whole::<f64>(&distance, mask, &mut out, indices)
        }
    })
}

type Output<'a, T> = warpline::ViewMut<'a, T, IxDyn>;

fn measure<U: Float>(
    distance: &Distance,
    mask: &Array,
    out: &mut Output<'_, U>,
    indices: Option<&Array>,
) -> Result<()> {
    let mut indices = indices.map(|indices| indices.output::<i32, IxDyn>(&[mask])).transpose()?;
    with_type!(reals, mask, |T| {
        let mask = mask.view::<T, IxDyn>()?;
        let mask = mask.broadcast(out.raw_dim())?;
        match &mut indices {
            Some(indices) => Ok(distance.run_with_indices_into(&mask, out, indices)?),
            None => Ok(distance.run_into(&mask, out)?),
        }
    })
}

/// `U` holds each distance exactly.
fn measure_whole<U: Float>(
    distance: &Distance,
    mask: &Array,
    out: &mut Output<'_, i32>,
    indices: Option<&Array>,
) -> Result<()> {
    let mut floats = out.device().zeros::<U, _>(out.raw_dim())?;
    measure(distance, mask, &mut floats.view_mut(), indices)?;
    let whole = floats.lazy().cast::<i32>();
    Ok(whole.equal(i32::MAX).if_else(-1, &whole).eval_into(out)?)
}
