//! A solver: the sag of a loaded membrane, with its matrix assembled on the device.

use std::f64::consts::PI;

use warpline::ndarray::{Axis, Ix1};
use warpline::{
    ConjugateGradient, Device, DeviceArray, Expr, Result, SolveOutcome, SolveReport, SparseMatrix,
};

const SIDE: usize = 15;
const POINTS: usize = SIDE * SIDE;

/// The 5-point stencil. A neighbour beyond the rim keeps its place in the row, with no weight.
fn stiffness(device: &Device) -> Result<SparseMatrix<f64>> {
    let (shape, side) = ((SIDE, SIDE, 5), SIDE as i64);
    let down = device.upload_slice(&[0, -1, 1, 0, 0])?;
    let right = device.upload_slice(&[0, 0, 0, -1, 1])?;
    let weights = device.upload_slice(&[4.0, -1.0, -1.0, -1.0, -1.0])?;
    let y = Expr::index(device, shape, Axis(0)) + &down;
    let x = Expr::index(device, shape, Axis(1)) + &right;
    let is_inside = y.minimum(&x).greater_equal(0) & y.maximum(&x).less(side);
    let columns = is_inside.if_else(y * side + x, 0).eval()?.into_shape((POINTS, 5))?;
    let values = is_inside.if_else(&weights, 0.0).eval()?.into_shape((POINTS, 5))?;
    SparseMatrix::from_device_fixed_width(POINTS, &columns, &values)
}

/// A shape that the stencil only scales, and that scale.
fn mode(device: &Device, waves: [f64; 2]) -> Result<(DeviceArray<f64, Ix1>, f64)> {
    let steps = waves.map(|waves| waves * PI / (SIDE + 1) as f64);
    let [of_y, of_x] = [0, 1].map(|axis| {
        ((Expr::index(device, (SIDE, SIDE), Axis(axis)) + 1).cast::<f64>() * steps[axis]).sin()
    });
    let scale = steps.iter().map(|step| 2.0 - 2.0 * step.cos()).sum();
    Ok(((of_y * of_x).eval()?.into_shape(POINTS)?, scale))
}

#[test]
fn two_modes_take_two_steps() -> Result<()> {
    let device = Device::best();
    let (matrix, (low, of_low)) = (stiffness(&device)?, mode(&device, [1.0, 1.0])?);
    let (high, of_high) = mode(&device, [2.0, 5.0])?;
    let load = (of_low * low.lazy() + of_high * high.lazy()).eval()?;
    let (sag, report) = ConjugateGradient::new().tolerance(1e-10).solve(&matrix, &load)?;
    assert_eq!((report.outcome(), report.iterations()), (SolveOutcome::Converged, 2));
    assert!((sag.lazy() - &low - &high).abs().max()? < 1e-10);
    Ok(())
}

#[test]
fn a_solve_that_is_cut_short_goes_on_from_there() -> Result<()> {
    let device = Device::best();
    let (starts, columns, values) = stiffness(&device)?.transpose()?.to_csr()?;
    let matrix = SparseMatrix::from_device_csr((POINTS, POINTS), &starts, &columns, &values)?;
    let (load, diagonal) = (device.ones(POINTS)?, matrix.diagonal()?);
    let solver = ConjugateGradient::new().tolerance(1e-9).preconditioner(&diagonal);

    let (mut sag, early): (_, SolveReport) = solver.clone().limit(5).solve(&matrix, &load)?;
    assert_eq!(early.outcome(), SolveOutcome::LimitReached);
    let report = solver.solve_in_place(&matrix, &load, &mut sag)?;
    assert!(report.outcome() == SolveOutcome::Converged && report.residual() <= 1e-9, "{report:?}");
    assert!((matrix.matmul(&sag)?.lazy() - 1.0).abs().max()? < 1e-7);
    // The centre of a unit square under a unit load sinks by 0.0737.
    assert_eq!(sag.argmax()?, POINTS / 2);
    assert!((sag.max()? / ((SIDE + 1) as f64).powi(2) - 0.0737).abs() < 5e-4);
    Ok(())
}

/// What a solver keeps in a struct can cross threads.
const _: () = {
    const fn check<T: Send + Sync + Clone + std::fmt::Debug>() {}
    check::<(ConjugateGradient<'_, f64>, SolveReport, SolveOutcome)>();
};
