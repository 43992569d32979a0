//! Poisson's equation on the unit square, with zero at the edges, by conjugate gradient. The matrix
//! is built on the device, and only a few numbers come back.
//!
//! `cargo run --release --example poisson [SIDE]`

mod support;

use anyhow::{Result, ensure};
use support::{argument, choose_device, timed};
use warpline::ndarray::{Axis, Ix1};
use warpline::{ConjugateGradient, Device, DeviceArray, Expr, SolveOutcome, SparseMatrix};

/// The 5-point stencil of the negative Laplacian, on a grid whose points are 1 apart.
fn stencil(device: &Device, side: usize) -> warpline::Result<SparseMatrix<f64>> {
    let (down, right) =
        (device.upload_slice(&[0, -1, 1, 0, 0])?, device.upload_slice(&[0, 0, 0, -1, 1])?);
    let weights = device.upload_slice(&[4.0, -1.0, -1.0, -1.0, -1.0])?;
    let (shape, side) = ((side, side, 5), side as i64);
    let [y, x] = [0, 1].map(|axis| Expr::index(device, shape, Axis(axis)));
    let (to_y, to_x) = (&y + &down, &x + &right);
    let is_inside =
        to_y.minimum(&to_x).greater_equal(0).logical_and(to_y.maximum(&to_x).less(side)).eval()?;
    let rows = (y * side + x).eval()?.masked_select(&is_inside)?;
    let columns = (to_y * side + to_x).eval()?.masked_select(&is_inside)?;
    let values = weights.broadcast(shape)?.masked_select(&is_inside)?;
    let points = shape.0 * shape.1;
    SparseMatrix::from_device_triplets((points, points), &rows, &columns, &values)
}

/// The solution x(1 - x) y(1 - y), for which the stencil is exact, and the source that gives it.
fn problem(device: &Device, side: usize) -> warpline::Result<[DeviceArray<f64, Ix1>; 2]> {
    let spacing = 1.0 / (side + 1) as f64;
    let [of_y, of_x] = [0, 1].map(|axis| {
        let at = (Expr::index(device, (side, side), Axis(axis)).cast::<f64>() + 1.0) * spacing;
        &at * (1.0 - &at)
    });
    let (solution, source) = (&of_y * &of_x, 2.0 * spacing * spacing * (&of_y + &of_x));
    Ok([solution.eval()?.into_shape(side * side)?, source.eval()?.into_shape(side * side)?])
}

fn main() -> Result<()> {
    let side = argument(1, "SIDE", 128)?;
    ensure!(side > 0, "SIDE must be at least 1");
    let device = choose_device();
    let (matrix, [exact, source]) = (stencil(&device, side)?, problem(&device, side)?);
    println!("{} unknowns, {} entries", matrix.dim().0, matrix.nnz());

    let solver = ConjugateGradient::new().tolerance(1e-8);
    let compiled_before = device.compile_time();
    let ((solution, report), took) = timed(&device, || solver.solve(&matrix, &source))?;
    let took = took.saturating_sub(device.compile_time() - compiled_before);
    let (iterations, residual) = (report.iterations(), report.residual());
    println!("{iterations} iterations in {took:.3?} leave a residual of {residual:.1e}");
    ensure!(report.outcome() == SolveOutcome::Converged, "it ended as {:?}", report.outcome());

    let errors = (solution.lazy() - &exact).abs().eval()?;
    let (median, greatest) = (errors.quantile(0.5)?, errors.max()?);
    println!("the median error is {median:.1e}, and the greatest {greatest:.1e}");
    ensure!(greatest < 1e-7, "that is more than the tolerance explains");
    Ok(())
}
