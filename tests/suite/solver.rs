//! Conjugate gradient.

use ndarray::{Array1, Array2, s};
use proptest::prelude::*;
use warpline::SolveOutcome::*;
use warpline::{ConjugateGradient, Device, ErrorKind, Float, SparseMatrix};

use crate::support::*;

cases! {
    solves<f32>, solves<f64>,
    a_long_system_repeats_bit_for_bit,
    a_preconditioner_and_a_guess_save_steps,
    the_scale_does_not_matter,
    failures_are_outcomes,
    bad_arguments_are_errors,
}

fn sparse<T: Float + Number>(device: &Device, dense: &Array2<f64>) -> Result<SparseMatrix<T>> {
    let entries = dense.indexed_iter().filter(|entry| *entry.1 != 0.0);
    let ((rows, columns), values): ((Vec<_>, Vec<_>), Vec<_>) =
        entries.map(|(at, &it)| (at, T::of(it))).unzip();
    Ok(SparseMatrix::from_triplets(device, dense.dim(), &rows, &columns, &values)?)
}

/// Symmetric with a dominant diagonal, in whole numbers.
fn positive_definite(size: usize, seed: u64) -> Array2<f64> {
    let half = uniform::<i8, _>((size, size), (-1.3, 1.3), seed).mapv(f64::from);
    let others = &half + &half.t();
    Array2::from_diag(&(others.abs().sum_axis(ndarray::Axis(0)) + 1.0)) + others
}

fn residual<T: Float>(a: &Array2<f64>, x: &Array1<T>, b: &Array1<T>) -> f64 {
    let (x, b) = (x.mapv(T::to_f64), b.mapv(T::to_f64));
    ((&b - a.dot(&x)).powi(2).sum() / b.powi(2).sum()).sqrt()
}

fn solves<T: Float + Number>(device: &Device) -> Result<()> {
    property(
        (1..50_usize, any::<bool>(), placements(), any::<u64>()),
        |(size, is_weighted, placement, seed)| {
            let (dense, host) =
                (positive_definite(size, seed), uniform::<T, _>((size, 1), (-1.0, 1.0), seed));
            let (a, b) = (sparse::<T>(device, &dense)?, Placed::new(device, &host, placement)?);
            let mut x = Placed::new(device, &uniform((size, 1), (-0.1, 0.1), !seed), placement)?;
            let (diagonal, solver) =
                (a.diagonal()?, ConjugateGradient::new().tolerance(tolerance::<T>()));
            let solver = if is_weighted { solver.preconditioner(&diagonal) } else { solver };
            let (b, mut guess) =
                (b.view().slice_move(s![.., 0])?, x.view_mut().slice_move(s![.., 0])?);
            let report = solver.solve_in_place(&a, &b, &mut guess)?;
            assert!(
                report.outcome() == Converged && report.iterations() <= size + 10,
                "{report:?}"
            );
            let left =
                residual(&dense, &x.read()?.column(0).to_owned(), &host.column(0).to_owned());
            assert!(
                report.residual() <= tolerance::<T>()
                    && (left - report.residual()).abs() < tolerance::<T>() / 10.0
            );
            Ok(())
        },
    )
}

fn a_long_system_repeats_bit_for_bit(device: &Device) -> Result<()> {
    let size = 5000_usize;
    let indices = Array2::from_shape_fn((size, 3), |(row, at)| (row + size + at - 1) % size);
    let values = Array2::from_shape_fn((size, 3), |(_, at)| [-1.0, 2.5, -1.0][at]);
    let (a, want) = (
        SparseMatrix::from_fixed_width(device, size, &indices, &values)?,
        uniform::<f64, _>(size, (1.0, 2.0), 1),
    );
    let (b, solver) =
        (a.matmul(&device.upload(&want)?)?, ConjugateGradient::new().tolerance(1e-14));
    let ((first, report), (second, again)) = (solver.solve(&a, &b)?, solver.solve(&a, &b)?);
    // The condition number is 9, so each step halves the error.
    assert!(
        report == again && report.outcome() == Converged && report.iterations() <= 50,
        "{report:?}"
    );
    assert_near(&first.to_host()?, &want, &want);
    assert_same_bits(&second.to_host()?, &first.to_host()?);
    Ok(())
}

fn a_preconditioner_and_a_guess_save_steps(device: &Device) -> Result<()> {
    let scales = Array2::from_diag(&Array1::geomspace(1.0, 100.0, 40).unwrap());
    let a = sparse::<f64>(device, &scales.dot(&positive_definite(40, 1)).dot(&scales))?;
    let (b, diagonal, plain) = (device.ones(40)?, a.diagonal()?, ConjugateGradient::new());
    let (mut x, weighted) = plain.clone().preconditioner(&diagonal).solve(&a, &b)?;
    assert!(
        weighted.outcome() == Converged
            && 3 * weighted.iterations() < plain.solve(&a, &b)?.1.iterations()
    );
    assert_eq!(plain.solve_in_place(&a, &b, &mut x)?.iterations(), 0);

    let zero = plain.solve_in_place(&a, &device.zeros(40)?, &mut x)?;
    assert_eq!((zero.outcome(), zero.residual(), x.to_vec()?), (Converged, 0.0, vec![0.0; 40]));
    let nothing = sparse::<f64>(device, &Array2::zeros((0, 0)))?;
    assert_eq!(plain.solve(&nothing, &device.zeros(0)?)?.1.outcome(), Converged);
    Ok(())
}

fn the_scale_does_not_matter(device: &Device) -> Result<()> {
    let dense = positive_definite(20, 1);
    for scale in [1e-30, 1e30] {
        let b = uniform::<f32, _>(20, (-scale, scale), 1);
        let (x, report) =
            ConjugateGradient::new().solve(&sparse(device, &dense)?, &device.upload(&b)?)?;
        assert!(report.outcome() == Converged && residual(&dense, &x.to_host()?, &b) < 1.1e-5);
    }
    Ok(())
}

fn failures_are_outcomes(device: &Device) -> Result<()> {
    let (mut dense, host) = (positive_definite(30, 1), uniform::<f32, _>(30, (-1.0, 1.0), 1));
    let (a, b, solver) =
        (sparse::<f32>(device, &dense)?, device.upload(&host)?, ConjugateGradient::new());
    for limit in [0, 3] {
        let (x, report) = solver.clone().limit(limit).solve(&a, &b)?;
        assert_eq!((report.outcome(), report.iterations()), (LimitReached, limit));
        assert!((residual(&dense, &x.to_host()?, &host) - report.residual()).abs() < 1e-6);
    }
    let (_, report) = solver.clone().tolerance(1e-12).solve(&a, &b)?;
    assert!(report.outcome() == Stalled && (1e-9..1e-6).contains(&report.residual()), "{report:?}");

    for element in [-50.0, f64::NAN] {
        dense[[7, 7]] = element;
        let (x, report) = solver.solve(&sparse(device, &dense)?, &b)?;
        assert!(report.outcome() == NotPositiveDefinite && x.is_finite()?.all()?, "{report:?}");
    }
    let zero = sparse(device, &Array2::zeros((30, 30)))?;
    assert_eq!(solver.solve(&zero, &b)?.1.outcome(), NotPositiveDefinite);
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (a, wide) = (sparse(device, &Array2::eye(2))?, sparse(device, &Array2::ones((2, 3)))?);
    let (b, mut x, new) = (device.ones::<f64, _>(2)?, device.full(2, 5.0)?, ConjugateGradient::new);
    let (infinite, negative) =
        (device.upload_slice(&[1.0, f64::INFINITY])?, device.upload_slice(&[1.0, -2.0])?);
    let (invalid, mismatch) = (ErrorKind::InvalidArgument, ErrorKind::ShapeMismatch);
    assert_error(new().solve_in_place(&wide, &b, &mut x), mismatch, &["[2, 3]", "not square"]);
    assert_error(new().solve(&a, &device.ones(3)?), mismatch, &["right-hand side", "[3]"]);
    assert_error(new().solve(&a, &device.new_stream()?.ones(2)?), ErrorKind::DeviceMismatch, &[]);
    assert_error(new().solve_in_place(&a, &infinite, &mut x), invalid, &["right-hand side", "inf"]);
    assert_error(new().solve_in_place(&a, &b, &mut infinite.try_clone()?), invalid, &["guess"]);
    assert_error(new().preconditioner(&negative).solve_in_place(&a, &b, &mut x), invalid, &["-2"]);
    assert_error(new().tolerance(f64::NAN).solve_in_place(&a, &b, &mut x), invalid, &["NaN"]);
    assert_error(new().tolerance(f64::INFINITY).solve_in_place(&a, &b, &mut x), invalid, &["inf"]);
    assert_eq!(x.to_vec()?, [5.0; 2]);
    Ok(())
}
