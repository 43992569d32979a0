//! `warpline matmul`: a sparse matrix times a dense matrix or vector.

use std::ops::AddAssign;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use warpline::ndarray::{Axis, Ix2};
use warpline::{Float, SparseIndex, SparseMatrix};

use super::single::{self, Job, Outcome};
use crate::console::Console;
use crate::formats::matrix::{DenseFile, Entries, Rows, SparseFile};
use crate::formats::{Format, Native, Source, npy};
use crate::options::Options;
use crate::outputs::Staged;
use crate::timings::Phase;

#[derive(Args)]
pub struct Arguments {
    /// A sparse matrix: coordinate Matrix Market, or SciPy's .npz in CSR, CSC or COO
    a: PathBuf,

    /// A dense matrix or vector: .npy or Matrix Market
    b: PathBuf,

    /// Where to write the product: float32 if A and B both are, else float64
    #[arg(short, value_name = "FILE.npy", value_parser = output_parser())]
    output: PathBuf,
}

fn output_parser() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match Format::from_extension(&path) {
        Some(Format::Npy) => Ok(path),
        _ => Err("the name must end in .npy"),
    })
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    single::run(&arguments.output, options, console, |job| arguments.multiply_files(job))
}

impl Arguments {
    fn multiply_files(&self, job: &mut Job<'_>) -> Result<Outcome> {
        let source_a = job.step(&self.a, Phase::Read, || Source::open(&self.a))?;
        let source_b = job.step(&self.b, Phase::Read, || Source::open(&self.b))?;
        let a = job.step(&self.a, Phase::Read, || SparseFile::parse(&source_a))?;
        let b = job.step(&self.b, Phase::Read, || DenseFile::parse(&source_b))?;

        // The library checks this too, but only once both are built, and without their names.
        let ((rows, columns), mut shape) = (a.shape(), b.shape());
        ensure!(
            shape[0] == columns,
            "{} has the shape {:?} and {} has {shape:?}, but B needs a row for each column of A",
            self.a.display(),
            [rows, columns],
            self.b.display(),
        );
        shape[0] = rows;

        let file = if a.is_single_precision() && b.is_single_precision() {
            self.multiply::<f32>(job, a, &b, &shape)?
        } else {
            self.multiply::<f64>(job, a, &b, &shape)?
        };
        let summary = format!("a product of shape {shape:?}");
        Ok(Outcome { file, summary, field: ("shape", shape.into()) })
    }

    fn multiply<T: Float + Native + AddAssign + npy::Element>(
        &self,
        job: &mut Job<'_>,
        a: SparseFile<'_>,
        b: &DenseFile<'_>,
        product_shape: &[usize],
    ) -> Result<Staged> {
        let (device, shape) = (job.device, a.shape());
        let sparse: SparseMatrix<T> = match a {
            SparseFile::Market(market) => self.build(job, shape, || market.entries())?,
            SparseFile::Npz(npz) if npz.has_narrow_indices() => {
                self.build(job, shape, || npz.entries::<T, i32>())?
            }
            SparseFile::Npz(npz) => self.build(job, shape, || npz.entries::<T, i64>())?,
        };
        let host = job.step(&self.b, Phase::Read, || {
            let host = b.to_native::<T>()?;
            // A vector has the same product, value for value, as a matrix of one column.
            let host = if host.ndim() == 1 { host.insert_axis(Axis(1)) } else { host };
            Ok(host.into_dimensionality::<Ix2>()?)
        })?;
        let dense = job.step(&self.b, Phase::Upload, move || Ok(device.upload(&host)?))?;
        let product = job.step(&self.output, Phase::Run, move || Ok(sparse.matmul(&dense)?))?;
        let values = job.step(&self.output, Phase::Download, move || Ok(product.to_vec()?))?;
        job.stage(|out| npy::write(out, product_shape, &values))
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
