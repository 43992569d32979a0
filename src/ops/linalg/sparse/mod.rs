//! Sparse × dense products.

mod cpu;
mod cuda;
mod entries;
mod indices;
mod input;
mod on_device;
mod pack;
mod pass;
mod plan;

use std::fmt;
use std::marker::PhantomData;

use ndarray::Dimension;

use self::indices::RowStarts;
pub use self::input::SparseIndex;
use self::pack::Source;
use self::plan::Plan;
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, Scratch};
use crate::{Device, DeviceArray, Float, Storage, StorageMut};

/// A sparse matrix of `f32` or `f64`, prepared once on a device and multiplied many times.
///
/// Its indices are validated when it is built. Repeated columns in a row add up, and rows may be
/// unsorted or empty. A stored zero counts as an entry, so times infinity it gives NaN. Rows,
/// columns and entries are each limited to 2³¹ - 1.
///
/// The layout is its own choice, and takes at most twice the memory of CSR. Products are the same
/// from run to run on one device.
///
/// ```
/// use warpline::{Device, SparseMatrix, ndarray::array};
///
/// let device = Device::best();
/// let (indices, weights) = (array![[0, 2], [1, 2]], array![[0.5_f32, 0.5], [1.0, 0.0]]);
/// let mixing = SparseMatrix::from_fixed_width(&device, 3, &indices, &weights)?;
/// let colours = device.upload(&array![[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])?;
/// assert_eq!(mixing.matmul(&colours)?.to_host()?, array![[1.0, 0.5], [0.0, 1.0]]);
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct SparseMatrix<T> {
    device: Device,
    dim: (usize, usize),
    entries: usize,
    plan: Plan,
    element: PhantomData<T>,
}

impl<T: Float> SparseMatrix<T> {
    fn new(
        device: &Device,
        dim: (usize, usize),
        starts: RowStarts<'_>,
        source: Source<'_>,
        entries: usize,
    ) -> Result<Self> {
        Ok(Self::of_plan(device, dim, entries, Plan::new(device, dim, starts, source, T::DTYPE)?))
    }

    fn of_plan(device: &Device, dim: (usize, usize), entries: usize, plan: Plan) -> Self {
        Self { device: device.clone(), dim, entries, plan, element: PhantomData }
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Its rows and columns.
    pub fn dim(&self) -> (usize, usize) {
        self.dim
    }

    /// The number of entries that it was built from, repeats and zeros included.
    pub fn nnz(&self) -> usize {
        self.entries
    }

    /// This N×Q matrix times a vector of Q, a dense Q×L matrix, or each of a B×Q×L stack of them.
    ///
    /// # Errors
    /// If `dense` is on another device, or has none of those shapes.
    pub fn matmul<D: Dimension>(
        &self,
        dense: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        let mut product = during("matmul", || self.device.unwritten(self.product_dim(dense)?))?;
        self.matmul_into(dense, &mut product)?;
        Ok(product)
    }

    /// [`matmul`](Self::matmul), into an array or view of yours. Once warm it allocates no device
    /// memory.
    ///
    /// # Errors
    /// As for `matmul`, or if `product` has the wrong shape or device. It is then not written.
    pub fn matmul_into<D: Dimension>(
        &self,
        dense: &DeviceArray<T, D, impl Storage>,
        product: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("matmul", || {
            product.expect("the output", &self.device, self.product_dim(dense)?.slice())?;
            if product.is_empty() {
                return Ok(());
            }
            let [dense, product] = [dense.layout(), product.layout()].map(as_stack);
            // Each row is gathered many times, so scattered rows are worth packing first.
            let is_packed = dense.shape[2] == 1 || dense.strides[2] == 1;
            // SAFETY: shapes and devices are checked, and the product is borrowed exclusively.
            unsafe {
                let dense = Scratch::for_input(&self.device, &dense, is_packed)?;
                self.plan.multiply(&self.device, &dense.layout, &product)
            }
        })
    }

    fn product_dim<D: Dimension>(&self, dense: &DeviceArray<T, D, impl Storage>) -> Result<D> {
        self.device.expect_same("the dense side", dense.device())?;
        let ((rows, columns), shape) = (self.dim, dense.shape());
        ensure!(
            (1..=3).contains(&shape.len()),
            ShapeMismatch,
            "the dense side has shape {shape:?}, but needs one to three axes"
        );
        let axis = shape.len().saturating_sub(2);
        ensure!(
            shape[axis] == columns,
            ShapeMismatch,
            "the sparse matrix has shape [{rows}, {columns}], so the dense side needs {columns} \
             rows, not shape {shape:?}"
        );
        let mut dim = dense.raw_dim();
        dim[axis] = rows;
        Ok(dim)
    }
}

/// A vector is one matrix of one column.
fn as_stack(array: &Layout) -> Layout {
    match array.shape.len() {
        1 => array.clone().with_axis(0, 1, 0).with_axis(2, 1, 1),
        2 => array.clone().with_axis(0, 1, 0),
        _ => array.clone(),
    }
}

impl<T> fmt::Debug for SparseMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SparseMatrix")
            .field("dim", &self.dim)
            .field("nnz", &self.entries)
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}
