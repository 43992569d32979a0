//! Sparse × dense products.

use pyo3::prelude::*;
use warpline::ndarray::IxDyn;
use warpline::{Device, Float, SparseMatrix};

use crate::array::Array;
use crate::dtype::with_type;
use crate::error::Result;
use crate::loans;
use crate::run::run;

/// A matrix that has been prepared on one device.
#[pyclass(frozen, module = "warpline._native")]
pub struct Sparse {
    matrix: Box<dyn Multiply>,
    card: Option<Device>,
}

impl Drop for Sparse {
    /// Its memory goes to the pool, from which the sweeper frees it.
    fn drop(&mut self) {
        self.card.iter().for_each(loans::watch);
    }
}

#[pymethods]
impl Sparse {
    #[new]
    fn new(
        py: Python<'_>,
        shape: (usize, usize),
        row_starts: &Array,
        indices: &Array,
        values: &Array,
    ) -> Result<Self> {
        let card = values.ordinal().map(|_| values.device.clone());
        run(py, &[row_starts, indices, values], || {
            with_type!(floats, values, |T| with_type!(["int32" i32, "int64" i64], indices, |I| {
                let (row_starts, indices) = (row_starts.view::<I, _>()?, indices.view::<I, _>()?);
                let values = values.view::<T, _>()?;
                let matrix = SparseMatrix::from_device_csr(shape, &row_starts, &indices, &values)?;
                Ok(Self { matrix: Box::new(matrix), card })
            }))
        })
    }

    fn multiply(&self, py: Python<'_>, dense: &Array, out: &Array) -> Result<()> {
        run(py, &[dense, out], || self.matrix.multiply(dense, out))
    }
}

trait Multiply: Send + Sync {
    fn multiply(&self, dense: &Array, out: &Array) -> Result<()>;
}

impl<T: Float> Multiply for SparseMatrix<T> {
    fn multiply(&self, dense: &Array, out: &Array) -> Result<()> {
        Ok(self.matmul_into::<IxDyn>(&dense.view()?, &mut out.output(&[dense])?)?)
    }
}
