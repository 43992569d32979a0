//! `warpline matmul`: a dense or sparse matrix times a dense matrix or vector.

use std::ops::AddAssign;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;
use warpline::ndarray::{Axis, CowArray, Ix2, IxDyn};
use warpline::num_complex::Complex;
use warpline::{DeviceArray, Element, Float, Inexact, SparseIndex, SparseMatrix, Times};

use super::single::{self, Job, Outcome};
use crate::console::Console;
use crate::formats::matrix::{Entries, MatrixFile, Rows};
use crate::formats::{Native, npy};
use crate::options::Options;
use crate::timings::Phase;

#[derive(Args)]
pub struct Arguments {
    /// A matrix: .npy, Matrix Market, or SciPy's .npz in CSR, CSC or COO
    a: PathBuf,

    /// A dense matrix or vector: .npy or Matrix Market
    b: PathBuf,

    /// Where to write the product, in single precision if A and B both are
    #[arg(short, value_name = "FILE.npy", value_parser = single::path_ending_in("npy"))]
    output: PathBuf,
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    single::run(&arguments.output, options, console, |job| arguments.multiply_files(job))
}

impl Arguments {
    fn multiply_files(&self, job: &mut Job<'_>) -> Result<Outcome> {
        let source_a = job.open(&self.a)?;
        let source_b = job.open(&self.b)?;
        let (note_a, note_b) = (job.notes.about(&self.a), job.notes.about(&self.b));
        let a = job.step(&self.a, Phase::Read, || MatrixFile::parse(&source_a, &note_a))?;
        let b = job.step(&self.b, Phase::Read, || MatrixFile::parse(&source_b, &note_b))?;

        let (sides, mut shape) = (a.shape(), b.shape());
        let [rows, columns] = sides[..] else {
            bail!("{}: A is a matrix, but the shape is {sides:?}", self.a.display());
        };
        let name = self.b.display();
        ensure!(
            !matches!(b, MatrixFile::Npz(_)),
            "{name}: B cannot be an .npz; save it as .npy or Matrix Market"
        );
        ensure!(
            matches!(shape.len(), 1 | 2),
            "{name}: B is a matrix or a vector, but the shape is {shape:?}"
        );
        // The library checks this too, but only once both are built, and without their names.
        ensure!(
            shape[0] == columns,
            "{} has the shape {:?} and {} has {shape:?}, but B needs a row for each column of A",
            self.a.display(),
            [rows, columns],
            self.b.display(),
        );
        shape[0] = rows;

        if a.is_single_precision() && b.is_single_precision() {
            self.multiply::<f32>(job, a, &b, &shape)?;
        } else {
            self.multiply::<f64>(job, a, &b, &shape)?;
        }
        let summary = format!("a product of shape {shape:?}");
        Ok(Outcome::new(summary, vec![("shape", shape.into())]))
    }

    fn multiply<T: Float + Native + AddAssign + npy::Element>(
        &self,
        job: &mut Job<'_>,
        a: MatrixFile<'_>,
        b: &MatrixFile<'_>,
        shape: &[usize],
    ) -> Result<()> {
        let sparse = match &a {
            MatrixFile::Market(market) if market.is_sparse() => {
                let name = self.a.display();
                ensure!(!a.is_complex(), "{name}: a sparse A cannot be complex; save it as dense");
                Some(self.build(job, market.shape, || market.entries::<T>())?)
            }
            MatrixFile::Npz(npz) if npz.has_narrow_indices() => {
                Some(self.build(job, npz.shape, || npz.entries::<T, i32>())?)
            }
            MatrixFile::Npz(npz) => Some(self.build(job, npz.shape, || npz.entries::<T, i64>())?),
            MatrixFile::Market(_) | MatrixFile::Npy(_) => None,
        };
        if let Some(sparse) = sparse {
            drop(a);
            ensure!(!b.is_complex(), "{} is complex, which needs a dense A", self.b.display());
            let dense = upload(job, &self.b, || b.to_native())?;
            return self.finish(job, shape, move || sparse.matmul(&dense));
        }
        if a.is_complex() {
            let a = upload(job, &self.a, || a.to_complex::<T>())?;
            self.multiply_dense::<T, _>(job, &a, b, shape)
        } else {
            let a = upload(job, &self.a, || a.to_native::<T>())?;
            self.multiply_dense::<T, _>(job, &a, b, shape)
        }
    }

    fn multiply_dense<T: Float + Native + AddAssign, A>(
        &self,
        job: &mut Job<'_>,
        a: &DeviceArray<A, Ix2>,
        b: &MatrixFile<'_>,
        shape: &[usize],
    ) -> Result<()>
    where
        A: Inexact + Times<T, Product: npy::Element> + Times<Complex<T>, Product: npy::Element>,
    {
        if b.is_complex() {
            let b = upload(job, &self.b, || b.to_complex::<T>())?;
            self.finish(job, shape, move || a.matmul(&b))
        } else {
            let b = upload(job, &self.b, || b.to_native::<T>())?;
            self.finish(job, shape, move || a.matmul(&b))
        }
    }

    fn finish<T: Element + npy::Element>(
        &self,
        job: &mut Job<'_>,
        shape: &[usize],
        multiply: impl FnOnce() -> warpline::Result<DeviceArray<T, Ix2>>,
    ) -> Result<()> {
        let product = job.step(&self.output, Phase::Run, || Ok(multiply()?))?;
        let values = job.step(&self.output, Phase::Download, move || Ok(product.to_vec()?))?;
        job.stage(|out| npy::write(out, shape, &values))
    }

    fn build<'a, T: Float, I: SparseIndex + 'a>(
        &self,
        job: &mut Job<'_>,
        shape: (usize, usize),
        read: impl FnOnce() -> Result<Entries<'a, T, I>>,
    ) -> Result<SparseMatrix<T>> {
        let device = job.device;
        let Entries { rows, columns, values } = job.step(&self.a, Phase::Read, read)?;
        job.step(&self.a, Phase::Upload, || {
            Ok(match rows {
                Rows::Starts(starts) => {
                    SparseMatrix::from_csr(device, shape, &starts, &columns, &values)?
                }
                Rows::Indices(rows) => {
                    SparseMatrix::from_triplets(device, shape, &rows, &columns, &values)?
                }
            })
        })
    }
}

fn upload<'a, T: Element>(
    job: &mut Job<'_>,
    file: &Path,
    read: impl FnOnce() -> Result<CowArray<'a, T, IxDyn>>,
) -> Result<DeviceArray<T, Ix2>> {
    let (device, host) = (job.device, job.step(file, Phase::Read, read)?);
    job.step(file, Phase::Upload, move || {
        // A vector has the same product, value for value, as a matrix of one column.
        let host = if host.ndim() == 1 { host.insert_axis(Axis(1)) } else { host };
        Ok(device.upload(&host.into_dimensionality::<Ix2>()?)?)
    })
}
