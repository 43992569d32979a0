use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayRef2, s};
use warpline::{Device, SparseMatrix};

use crate::support::{Bench, Clock, random};

pub const ROWS: usize = 6_000_000;

/// Every row this far apart is checked.
pub const CHECKED_STEP: usize = 997;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// Six entries in each row, anywhere.
    Random,
    /// Six entries, of which the next row keeps four or five, as in a photo.
    Coherent,
    /// 1 to 3,000 entries, by a Pareto law of index 1.2; 4.6 on average.
    PowerLaw,
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let cases = [
        ("6000000x6", Pattern::Random, 3000, 6),
        ("l1", Pattern::Random, 3000, 1),
        ("l4", Pattern::Random, 3000, 4),
        ("l7", Pattern::Random, 3000, 7),
        ("l10", Pattern::Random, 3000, 10),
        ("l64", Pattern::Random, 3000, 64),
        ("q100000", Pattern::Random, 100_000, 6),
        ("coherent", Pattern::Coherent, 3000, 6),
        ("power_law", Pattern::PowerLaw, 3000, 6),
        ("power_law_l1", Pattern::PowerLaw, 3000, 1),
    ];
    let count = if bench.is_gpu() { cases.len() } else { 1 };
    for &(case, pattern, columns, width) in &cases[..count] {
        bench.measure(
            ("sparse", case),
            matrix_bytes(pattern, columns) + ROWS * 4 * width,
            Clock::Device,
            |device| {
                let work = Workload::new(pattern, columns, width);
                let (matrix, dense) = (work.matrix(device)?, device.upload(&work.dense)?);
                let mut product = matrix.matmul(&dense)?;
                work.check(&product.slice(s![..;CHECKED_STEP, ..])?.to_host()?)?;
                Ok(Box::new(move || Ok(matrix.matmul_into(&dense, &mut product)?)))
            },
        )?;
    }
    if bench.is_gpu() { build(bench) } else { Ok(()) }
}

/// As the matrix lies on the device: an index has 16 bits where it fits, and only rows of different
/// lengths have starts.
fn matrix_bytes(pattern: Pattern, columns: usize) -> usize {
    let entry = if columns <= u16::MAX.into() { 6 } else { 8 };
    match pattern {
        Pattern::PowerLaw => ROWS * 46 / 10 * entry + ROWS * 4,
        _ => ROWS * 6 * entry,
    }
}

/// From CSR on the host.
fn build(bench: &mut Bench<'_>) -> Result<()> {
    let csr_bytes = ROWS * (6 * 8 + size_of::<usize>());
    bench.measure(("sparse_build", "6000000x6"), csr_bytes, Clock::Wall, |device| {
        let (work, device) = (Workload::new(Pattern::Random, 3000, 6), device.clone());
        let product = work.matrix(&device)?.matmul(&device.upload(&work.dense)?)?;
        work.check(&product.slice(s![..;CHECKED_STEP, ..])?.to_host()?)?;
        Ok(Box::new(move || Ok(work.matrix(&device).map(drop)?)))
    })
}

pub struct Workload {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f32>,
    pub dense: Array2<f32>,
}

impl Workload {
    pub fn new(pattern: Pattern, columns: usize, width: usize) -> Self {
        let mut starts = vec![0];
        let lengths = random(ROWS, |random| match pattern {
            Pattern::PowerLaw => (1.0 - random.f32()).powf(-1.0 / 1.2).min(3000.0) as usize,
            _ => 6,
        });
        lengths.iter().for_each(|length| starts.push(starts[starts.len() - 1] + length));
        // Drawing one number more keeps these apart from the values, which have the same seeds.
        let mut indices =
            random(starts[ROWS], |random| (random.bool(), random.u32(..columns as u32)).1).to_vec();
        if pattern == Pattern::Coherent {
            indices = (0..6 * ROWS).map(|at| indices[(at / 6 + at % 6) / 4 * 6 + at % 6]).collect();
        }
        let values = random(starts[ROWS], fastrand::Rng::f32).to_vec();
        Self { starts, indices, values, dense: random((columns, width), fastrand::Rng::f32) }
    }

    pub fn matrix(&self, device: &Device) -> warpline::Result<SparseMatrix<f32>> {
        SparseMatrix::from_csr(
            device,
            (ROWS, self.dense.nrows()),
            &self.starts,
            &self.indices,
            &self.values,
        )
    }

    /// Compares every [`CHECKED_STEP`]th row of the product with a plain sum.
    pub fn check(&self, rows: &ArrayRef2<f32>) -> Result<()> {
        for ((index, column), &got) in rows.indexed_iter() {
            let row = index * CHECKED_STEP;
            let term = |at: usize| {
                f64::from(self.values[at] * self.dense[[self.indices[at] as usize, column]])
            };
            let want: f64 = (self.starts[row]..self.starts[row + 1]).map(term).sum();
            ensure!(
                (f64::from(got) - want).abs() <= 1e-5 * want,
                "row {row} has {got}, not {want}"
            );
        }
        Ok(())
    }
}
