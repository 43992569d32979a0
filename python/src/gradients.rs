//! Gradients and box counts, of an image or of each in a stack.

use pyo3::prelude::*;
use warpline::ndarray::{Axis, IxDyn, SliceInfoElem};
use warpline::{BoxCount, Gradient, GradientRanges, Real};

use crate::array::Array;
use crate::dtype::with_type;
use crate::error::Result;
use crate::run::run;

/// Gives the range of each result, unless `ends` takes those of every frame: for each result, the
/// least and then the greatest.
#[pyfunction]
#[pyo3(signature = (image, axes, ends, dx, dy, dz=None))]
pub fn gradients(
    py: Python<'_>,
    image: &Array,
    axes: Vec<usize>,
    ends: Option<&Array>,
    dx: &Array,
    dy: &Array,
    dz: Option<&Array>,
) -> Result<Vec<(f64, f64)>> {
    let (count, gradient) = (axes.len(), Gradient::new().axes(axes.into_iter().map(Axis)));
    let arrays = Vec::from_iter([image, dx, dy].into_iter().chain(dz).chain(ends));
    run(py, &arrays, || {
        with_type!(samples, image, |T| {
            let (input, mut across, mut down) =
                (image.view::<T, IxDyn>()?, dx.output(&[image])?, dy.output(&[image, dx])?);
            let ranges = match dz {
                Some(dz) => {
                    let mut deep = dz.output(&[image, dx, dy])?;
                    gradient.run_volume_into(&input, &mut across, &mut down, &mut deep)?
                }
                None => gradient.run_into(&input, &mut across, &mut down)?,
            };
            match ends {
                Some(ends) => write_ends(&ranges, count, ends).and(Ok(Vec::new())),
                None => whole_ranges(&ranges, count),
            }
        })
    })
}

fn whole_ranges<T: Real>(
    ranges: &GradientRanges<T, IxDyn>,
    count: usize,
) -> Result<Vec<(f64, f64)>> {
    let getters = [GradientRanges::dx, GradientRanges::dy, GradientRanges::dz];
    let wide = |(low, high): (T, T)| (low.to_f64(), high.to_f64());
    getters[..count].iter().map(|range| Ok(wide(range(ranges)?))).collect()
}

fn write_ends<T: Real>(
    ranges: &GradientRanges<T, IxDyn>,
    count: usize,
    ends: &Array,
) -> Result<()> {
    let getters =
        [GradientRanges::dx_of_each, GradientRanges::dy_of_each, GradientRanges::dz_of_each];
    let mut ends = ends.output::<T, IxDyn>(&[])?;
    let mut part = vec![SliceInfoElem::from(..); ends.ndim()];
    for (result, of_each) in getters[..count].iter().enumerate() {
        for (end, values) in <[_; 2]>::from(of_each(ranges)?).into_iter().enumerate() {
            part[0] = (2 * result + end).into();
            let mut to = ends.slice_mut(&part[..])?;
            to.copy_from(&values.into_shape(to.raw_dim())?)?;
        }
    }
    Ok(())
}

#[pyfunction]
pub fn box_counts(py: Python<'_>, masks: &Array, axes: Vec<usize>, out: &Array) -> Result<()> {
    let counter = BoxCount::new().axes(axes.into_iter().map(Axis));
    run(py, &[masks, out], || {
        let counts = with_type!(reals, masks, |T| Ok(counter.counts(&masks.view::<T, IxDyn>()?)?))?;
        Ok(out.output::<u64, IxDyn>(&[masks])?.copy_from(&counts)?)
    })
}
