//! Measurements by label. They are few beside the elements, and come back to the host as bytes.

use std::num::NonZero;
use std::ptr::null_mut;

use pyo3::ffi::PySlice_New;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};
use warpline::bytemuck::cast_slice;
use warpline::ndarray::{Dimension, Ix1, IxDyn};
use warpline::{DeviceArray, Element, Integer, Real, RegionShapes, Regions, Side, Storage, View};

use crate::array::Array;
use crate::dtype::with_type;
use crate::error::{Result, invalid};
use crate::run::run;

/// Which labels make regions.
#[derive(FromPyObject)]
pub enum Chosen<'py> {
    /// The first of some whole labels that are not negative, and their count.
    Range(i64, usize),
    /// Any, in rising order and of the labels' type, and their count.
    Listed(Bound<'py, Array>, usize),
}

struct Request<'a> {
    regions: Regions,
    image: Option<&'a Array>,
    /// The arrays are broadcast to the first, and then measured as the second.
    shapes: [Vec<usize>; 2],
    wanted: Vec<String>,
    edges: Vec<f64>,
}

/// With no `labels` all the elements are one region, and with none `chosen` those above zero are.
#[pyfunction]
pub fn measure(
    py: Python<'_>,
    image: Option<&Array>,
    labels: Option<&Array>,
    chosen: Option<Chosen<'_>>,
    shapes: [Vec<usize>; 2],
    wanted: Vec<String>,
    edges: Vec<f64>,
) -> Result<Vec<Vec<u8>>> {
    let (regions, listed) = match &chosen {
        None => (Regions::new(1), None),
        Some(Chosen::Range(first, count)) => (Regions::new(*count).first(*first), None),
        Some(Chosen::Listed(listed, count)) => (Regions::new(*count), Some(listed.get())),
    };
    let (request, is_range) = (Request { regions, image, shapes, wanted, edges }, chosen.is_some());
    let arrays = Vec::from_iter([image, labels, listed].into_iter().flatten());
    let device = &arrays.first().ok_or_else(|| invalid("there is nothing to measure"))?.device;
    run(py, &arrays, || match (labels, listed) {
        (None, _) => request.by(device.full(IxDyn(&[]), 1_u8)?.view()),
        (Some(labels), Some(listed)) => {
            let places = with_type!(reals, labels, |T| places_in::<T>(listed, labels))?;
            request.by(places.view())
        }
        (Some(labels), None) if is_range => with_type!([
            "bool" u8, "uint8" u8, "uint16" u16, "uint32" u32, "uint64" u64,
            "int8" u8, "int16" u16, "int32" u32, "int64" u64
        ], labels, |L| request.by(labels.view::<L, _>()?)),
        (Some(labels), None) => {
            let above =
                with_type!(reals, labels, |T| Ok(labels.view::<T, IxDyn>()?.greater(0 as T)?))?;
            request.by(above.view())
        }
    })
}

/// The slices of each region that has elements, from rows of `i64`s. In Python they would take
/// several times as long as measuring does.
#[pyfunction]
pub fn slices<'py>(
    py: Python<'py>,
    starts: &[u8],
    ends: &[u8],
    axes: NonZero<usize>,
) -> PyResult<Vec<Option<Bound<'py, PyTuple>>>> {
    let slice = |(start, end): (&[u8; 8], &[u8; 8])| {
        let [start, end] = [start, end].map(|it| PyInt::new(py, i64::from_ne_bytes(*it)));
        // SAFETY: both objects are alive, and the result is a new reference or an error. A null
        // step is SciPy's `None`, which `PySlice::new` cannot give.
        unsafe {
            Bound::from_owned_ptr_or_err(py, PySlice_New(start.as_ptr(), end.as_ptr(), null_mut()))
        }
    };
    let [starts, ends] = [starts, ends].map(|it| it.as_chunks().0.chunks_exact(axes.get()));
    let of_region = |(starts, ends): (&[_], &[_])| {
        let slices = || starts.iter().zip(ends).map(slice).collect::<PyResult<Vec<_>>>();
        (ends[0] != [0; 8]).then(|| PyTuple::new(py, slices()?)).transpose()
    };
    starts.zip(ends).map(of_region).collect()
}

/// The place of each label among those listed, counting from 1, or else 0.
fn places_in<T: Real>(listed: &Array, labels: &Array) -> Result<DeviceArray<u64, IxDyn>> {
    let (listed, labels) = (listed.view::<T, Ix1>()?, labels.view::<T, IxDyn>()?);
    let after = listed.searchsorted(&labels, Side::Right)?;
    let is_listed = (&after - listed.searchsorted(&labels, Side::Left)?)?;
    Ok((after * is_listed)?)
}

fn bytes<T: Element>(array: DeviceArray<T, impl Dimension, impl Storage>) -> Result<Vec<u8>> {
    Ok(cast_slice(&array.to_vec()?).to_vec())
}

fn of_shapes(shapes: &RegionShapes, name: &str) -> Result<Vec<u8>> {
    match name {
        "areas" => bytes(shapes.areas()),
        "starts" => bytes(shapes.starts()),
        "ends" => bytes(shapes.ends()),
        _ => Err(invalid(format!("regions have no {name}"))),
    }
}

impl Request<'_> {
    fn by<L: Integer>(&self, labels: View<'_, L, IxDyn>) -> Result<Vec<Vec<u8>>> {
        let labels = labels.broadcast(&self.shapes[0][..])?;
        let labels = labels.reshape(&self.shapes[1][..])?;
        match self.image {
            Some(image) => with_type!(reals, image, |T| self.with::<L, T>(labels.view(), image)),
            None => {
                let shapes = self.regions.run(&labels)?;
                self.wanted.iter().map(|name| of_shapes(&shapes, name)).collect()
            }
        }
    }

    fn with<L: Integer, T: Real>(
        &self,
        labels: View<'_, L, IxDyn>,
        image: &Array,
    ) -> Result<Vec<Vec<u8>>> {
        let image = image.view::<T, IxDyn>()?;
        let image = image.broadcast(&self.shapes[0][..])?;
        let image = image.reshape(&self.shapes[1][..])?;
        let (mut results, (shapes, values)) = (Vec::new(), self.regions.run_with(&labels, &image)?);
        for name in &self.wanted {
            results.push(match name.as_str() {
                "sums" => bytes(values.sums()),
                "means" => bytes(values.means()),
                "variances" => bytes(values.variances()),
                "minima" => bytes(values.minima()),
                "maxima" => bytes(values.maxima()),
                "minimum_positions" => bytes(values.minimum_positions()),
                "maximum_positions" => bytes(values.maximum_positions()),
                "centres" => bytes(values.centres_of_mass()),
                "medians" => bytes(self.regions.medians(&labels, &image)?),
                "histograms" => bytes(self.regions.histograms(&labels, &image, &self.edges)?),
                name => of_shapes(&shapes, name),
            }?);
        }
        Ok(results)
    }
}
