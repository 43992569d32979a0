//! Resizes, rotations, warps, remaps and splines.

use pyo3::prelude::*;
use warpline::ndarray::{Array2, Axis, Ix1, Ix3, IxDyn};
use warpline::{
    DeviceArray, Element, Filter, Interpolation, Remap, Resampling, Resize, Rotate, Storage, Warp,
};

use crate::array::Array;
use crate::dtype::with_type;
use crate::error::{Result, invalid};
use crate::images::border;
use crate::run::run;

/// The axes, if they are not the first; the order; whether to prefilter; and SciPy's mode and constant.
type Sampling = (Option<Vec<usize>>, u8, bool, String, f64);

/// An operation with those options.
macro_rules! sampling {
    ($operation:expr, $sampling:expr) => {{
        let (axes, order, prefilter, mode, constant) = $sampling;
        let operation = $operation
            .interpolation(Interpolation::Spline(order))
            .prefilter(prefilter)
            .within_edges(!mode.starts_with("grid-"))
            .border(border((mode, constant))?);
        match axes {
            Some(axes) => operation.axes(axes.into_iter().map(Axis)),
            None => operation,
        }
    }};
}

/// Calls its `run_into`, with as many axes in both arrays.
macro_rules! run_into {
    ($operation:expr, $image:expr, $out:expr) => {{
        let (operation, ndim) = ($operation, $image.ndim().max($out.ndim()));
        with_type!(reals, $image, |T| {
            let image = with_ndim($image.view::<T, _>()?, 0, ndim)?;
            Ok(operation.run_into(&image, &mut with_ndim($out.output(&[$image])?, 0, ndim)?)?)
        })
    }};
}

/// With axes of one element in this place, until it has at least that many.
fn with_ndim<T: Element, S: Storage>(
    mut array: DeviceArray<T, IxDyn, S>,
    place: usize,
    ndim: usize,
) -> Result<DeviceArray<T, IxDyn, S>> {
    while array.ndim() < ndim {
        array = array.insert_axis(Axis(place))?;
    }
    Ok(array)
}

#[pyfunction]
pub fn resize(
    py: Python<'_>,
    image: &Array,
    out: &Array,
    size: (usize, usize),
    axes: Vec<usize>,
    resampling: &str,
) -> Result<()> {
    let resize = Resize::new(size).axes(axes.into_iter().map(Axis)).resampling(match resampling {
        "nearest" => Resampling::Nearest,
        "box" => Resampling::Box,
        "bilinear" => Resampling::Bilinear,
        "bicubic" => Resampling::Bicubic,
        "lanczos" => Resampling::Lanczos,
        _ => {
            let known = "nearest, box, bilinear, bicubic or lanczos";
            return Err(invalid(format!("resampling is {resampling:?}, but must be {known}")));
        }
    });
    run(py, &[image, out], || run_into!(resize, image, out))
}

#[pyfunction]
pub fn rotated_size(size: (usize, usize), degrees: f64, expand: bool) -> Result<(usize, usize)> {
    Ok(Rotate::new(degrees).expand(expand).output_size(size)?)
}

#[pyfunction]
pub fn rotate(
    py: Python<'_>,
    image: &Array,
    out: &Array,
    sampling: Sampling,
    degrees: f64,
    expand: bool,
) -> Result<()> {
    let rotate = sampling!(Rotate::new(degrees).expand(expand), sampling);
    run(py, &[image, out], || run_into!(rotate, image, out))
}

/// `each` is the angle or the matrix of each frame, in `float64`.
#[pyfunction]
pub fn warp_each(
    py: Python<'_>,
    image: &Array,
    out: &Array,
    sampling: Sampling,
    each: &Array,
    lengths: Vec<usize>,
) -> Result<()> {
    run(py, &[image, out, each], || {
        if each.ndim() == 1 {
            let angles = each.view::<f64, Ix1>()?;
            return run_into!(sampling!(Rotate::each_on_device(&angles), sampling), image, out);
        }
        let matrices = each.view::<f64, Ix3>()?;
        run_into!(sampling!(Warp::each_on_device(&matrices).shape(lengths), sampling), image, out)
    })
}

/// The matrix is row-major, with a row for each of the `lengths`.
#[pyfunction]
pub fn affine(
    py: Python<'_>,
    image: &Array,
    out: &Array,
    sampling: Sampling,
    matrix: Vec<f64>,
    lengths: Vec<usize>,
) -> Result<()> {
    let matrix = Array2::from_shape_vec((lengths.len(), lengths.len() + 1), matrix);
    let warp = sampling!(Warp::new(&matrix.map_err(invalid)?).shape(lengths), sampling);
    run(py, &[image, out], || run_into!(warp, image, out))
}

#[pyfunction]
pub fn shift(
    py: Python<'_>,
    image: &Array,
    out: &Array,
    sampling: Sampling,
    distances: Vec<f64>,
) -> Result<()> {
    let warp = sampling!(Warp::shift(distances), sampling);
    run(py, &[image, out], || run_into!(warp, image, out))
}

#[pyfunction]
pub fn zoom(
    py: Python<'_>,
    image: &Array,
    out: &Array,
    sampling: Sampling,
    lengths: Vec<usize>,
    grid_mode: bool,
) -> Result<()> {
    let warp =
        sampling!(if grid_mode { Warp::zoom_grid(lengths) } else { Warp::zoom(lengths) }, sampling);
    run(py, &[image, out], || run_into!(warp, image, out))
}

/// Unless axes are named, `out` has the shape of one map of `coordinates`, whatever that is.
#[pyfunction]
pub fn remap(
    py: Python<'_>,
    image: &Array,
    out: &Array,
    mut sampling: Sampling,
    coordinates: &Array,
) -> Result<()> {
    // Further axes of the maps become frames, all of the same image.
    let (ndim, frames) = (image.ndim(), out.ndim().saturating_sub(image.ndim()));
    let count = sampling.0.get_or_insert_with(|| (frames..frames + ndim).collect()).len();
    let remap = sampling!(Remap::new(), sampling);
    run(py, &[image, out, coordinates], || {
        with_type!(floats, coordinates, |C| with_type!(reals, image, |T| {
            let maps = with_ndim(coordinates.view::<C, _>()?, 1, count + 1)?;
            let mut out = with_ndim(out.output::<T, _>(&[image, coordinates])?, 0, ndim)?;
            let image = image.view::<T, IxDyn>()?;
            let stack = image.broadcast([&out.shape()[..frames], image.shape()].concat())?;
            Ok(remap.run_at_into(&stack, &maps, &mut out)?)
        }))
    })
}

/// There is an order for each axis, and both arrays have one type.
#[pyfunction]
pub fn spline(
    py: Python<'_>,
    input: &Array,
    out: &Array,
    orders: Vec<u8>,
    mode: String,
) -> Result<()> {
    let filter = Filter::spline(orders)?.border(border((mode, 0.0))?);
    run(py, &[input, out], || {
        with_type!(reals, input, |T| {
            Ok(filter.run_into(&input.view::<T, IxDyn>()?, &mut out.output(&[input])?)?)
        })
    })
}
