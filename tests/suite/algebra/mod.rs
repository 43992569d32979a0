//! Stacks of products, and tridiagonal systems. `dense` has what needs the feature `linalg`.

#[cfg(feature = "linalg")]
pub mod dense;

use ndarray::{Array1, Array2, ArrayD, Axis, IxDyn, array, s};
use warpline::{Device, Engine, ErrorKind, Inexact, Matmul};

use crate::numbers::{Value, Wide, as_complex, assert_close, c32, c64, values};
use crate::patterns::scratch_of;
use crate::support::*;

#[cfg(not(feature = "linalg"))]
pub mod dense {
    pub const CASES: &[crate::support::Case] = &[];
}

cases! {
    stacks_multiply<f32>, stacks_multiply<c64>, vectors_and_mixed_stacks_multiply,
    tridiagonal_lines<f32>, tridiagonal_lines<f64>, tridiagonal_lines<c32>,
    tridiagonal_bands_broadcast, bad_tridiagonal_systems_are_named,
}

/// NumPy's `@` of stacks that have as many axes.
pub fn naive_product(a: &ArrayD<c64>, b: &ArrayD<c64>) -> ArrayD<c64> {
    let last = a.ndim() - 1;
    let mut shape =
        Vec::from_iter(a.shape().iter().zip(b.shape()).map(|(&a, &b)| if a == 1 { b } else { a }));
    (shape[last - 1], shape[last]) = (a.shape()[last - 1], b.shape()[last]);
    let matrices = |it: &ArrayD<c64>| {
        let all = [&shape[..last - 1], &it.shape()[last - 1..]].concat();
        Vec::from_iter(it.broadcast(all).unwrap().iter().copied())
    };
    let ([m, k, n], a, b) =
        ([shape[last - 1], a.shape()[last], shape[last]], matrices(a), matrices(b));
    let element = |at: usize| {
        (0..k).map(|term| a[at / n * k + term] * b[(at / (m * n) * k + term) * n + at % n]).sum()
    };
    ArrayD::from_shape_vec(&shape[..], (0..shape.iter().product()).map(element).collect()).unwrap()
}

fn stacks_multiply<T: Value + Inexact>(device: &Device) -> Result<()> {
    let shapes: [[&[usize]; 2]; 9] = [
        [&[70, 4, 4], &[70, 4, 4]],
        [&[5, 3, 3], &[5, 3, 1]],
        [&[2, 1, 7, 5], &[1, 3, 5, 6]],
        [&[2, 1, 3, 20], &[1, 3, 20, 18]],
        [&[3, 5, 20], &[1, 20, 4]],
        [&[3, 2, 40], &[3, 40, 1]],
        [&[1, 17, 2], &[3, 2, 19]],
        [&[0, 2, 3], &[1, 3, 2]],
        [&[2, 2, 0], &[2, 0, 3]],
    ];
    for [left, right] in shapes {
        let (a, b) = (values::<T, _>(left, 1), values::<T, _>(right, 2));
        let (want, last) = (naive_product(&as_complex(&a), &as_complex(&b)), left.len() - 1);
        let (a, plain) = (device.upload(&a)?, device.upload(&b)?);
        let turned = device.upload(&b.t())?.reversed_axes();
        let engines = [
            Matmul::new(),
            Matmul::new().require(Engine::BuiltIn),
            Matmul::new().require(Engine::Cublas),
        ];
        for product in engines.iter().filter(|it| it.engine(device).is_ok()) {
            assert_close(&product.run(&a, &plain)?.to_host()?, &want, 16.0 * left[last] as f64);
            let mut out = device.zeros(want.raw_dim())?;
            product.run_into(
                &a.flip(Axis(0))?,
                &turned.flip(Axis(0))?,
                &mut out.view_mut().flipped(Axis(0))?,
            )?;
            assert_close(&out.to_host()?, &want, 16.0 * left[last] as f64);
        }
    }
    Ok(())
}

fn vectors_and_mixed_stacks_multiply(device: &Device) -> Result<()> {
    let (stack, v) = (
        device.arange(0.0_f32, 12.0, 1.0)?.into_shape((2, 2, 3))?,
        device.upload(&array![1.0_f32, 10.0])?,
    );
    assert_eq!(v.matmul(&stack)?.to_host()?, array![[30.0, 41.0, 52.0], [96.0, 107.0, 118.0]]);
    assert_eq!(v.matmul(&stack.index_axis(Axis(0), 0)?)?.to_vec()?, [30.0, 41.0, 52.0]);
    assert_eq!(
        stack.slice(s![.., .., ..2])?.matmul(&v)?.to_host()?,
        array![[10.0, 43.0], [76.0, 109.0]]
    );
    assert_eq!(v.matmul(&v)?.to_host()?.into_scalar(), 101.0);
    let i = device.full((2, 1, 2), c32::I)?;
    assert_eq!(i.matmul(&stack)?.imag().to_vec()?, [3.0, 5.0, 7.0, 15.0, 17.0, 19.0]);
    assert_error(stack.matmul(&stack), ErrorKind::ShapeMismatch, &["matmul", "[2, 2, 3]"]);
    assert_error(
        stack.matmul(&device.ones::<f32, _>((3, 3, 1))?),
        ErrorKind::ShapeMismatch,
        &["[2]", "[3]"],
    );
    assert_error(device.ones::<f32, _>(IxDyn(&[]))?.matmul(&v), ErrorKind::ShapeMismatch, &["[]"]);
    Ok(())
}

/// Each row's residual is small beside the largest terms of its line.
fn check_lines([lower, diagonal, upper, right, x]: [Array2<c64>; 5], axis: Axis, tolerance: f64) {
    let bands = [&lower, &diagonal, &upper, &right, &x];
    for line in 0..x.len_of(Axis(1 - axis.0)) {
        let [lower, diagonal, upper, right, x] =
            bands.map(|it| it.index_axis(Axis(1 - axis.0), line).to_vec());
        let scale = 20.0 * x.iter().fold(0.0, |most, it| it.norm().max(most));
        for row in 0..x.len() {
            let before = if row > 0 { lower[row] * x[row - 1] } else { c64::ZERO };
            let after = x.get(row + 1).map_or(c64::ZERO, |next| upper[row] * next);
            let residual = (before + diagonal[row] * x[row] + after - right[row]).norm();
            assert!(residual <= tolerance * scale, "row {row} of line {line} is off by {residual}");
        }
    }
}

fn tridiagonal_lines<T: Value + Inexact>(device: &Device) -> Result<()> {
    use Placement::*;
    let cases = [
        ((3, 1), 1, Plain),
        ((5, 8), 1, Flipped),
        ((2, 300), 1, Cropped(1)),
        ((33, 70), 0, Plain),
        ((3, 17), 1, Transposed),
        ((130, 2), 0, Stepped),
        ((0, 4), 0, Plain),
    ];
    for ((shape, axis, placement), is_dominant) in
        cases.into_iter().flat_map(|it| [(it, true), (it, false)])
    {
        let axis = Axis(axis);
        let mut hosts = [1, 2, 3, 4].map(|seed| {
            let parts = [seed, !seed].map(|seed| uniform::<f64, _>(shape, (-1.0, 1.0), seed));
            let offset = if seed == 2 && is_dominant { 4.5 } else { 0.0 };
            Array2::from_shape_fn(shape, |at| {
                T::narrowed(Wide::Complex(c64::new(parts[0][at] + offset, parts[1][at])))
            })
        });
        if let Some(last) = hosts[0].len_of(axis).checked_sub(1) {
            for (band, row) in [(0, 0), (2, last)] {
                hosts[band].index_axis_mut(axis, row).fill(T::narrowed(Wide::Float(f64::NAN)));
            }
        }
        let placed = hosts
            .iter()
            .map(|it| Placed::new(device, it, placement))
            .collect::<Result<Vec<_>>>()?;
        let x = placed[3].view().solve_tridiagonal(
            axis,
            &placed[0].view(),
            &placed[1].view(),
            &placed[2].view(),
        )?;
        let [a, b, c, d] = hosts.map(|it| as_complex(&it));
        check_lines([a, b, c, d, as_complex(&x.to_host()?)], axis, tolerance::<T::Part>() / 20.0);
    }
    Ok(())
}

/// Poisson's equation, whose diagonal only just dominates, has a parabola for its solution.
fn tridiagonal_bands_broadcast(device: &Device) -> Result<()> {
    const N: usize = 700;
    let (side, middle, loads) =
        (device.full((), -1.0_f32)?, device.full(N, 2.0)?, device.full((N, 3), 2.0)?);
    let mut x = None;
    let scratch = scratch_of(device, || {
        loads.solve_tridiagonal(Axis(0), &side, &middle, &side).map(|it| x = Some(it))
    })?;
    // The result itself is in use afterwards, and a queue keeps 32 KiB for its kernels' reports.
    assert!(scratch <= 3 * 4 * loads.len() + (32 << 10), "{scratch}");
    let want = Array1::from_shape_fn(N, |at| ((at + 1) * (N - at)) as f64);
    assert_near(&x.unwrap().to_host()?.column(2), &want, &want);
    Ok(())
}

fn bad_tridiagonal_systems_are_named(device: &Device) -> Result<()> {
    for length in [2, 40, 200] {
        let (side, ones) = (device.full((), -0.1_f64)?, device.ones((2, 3, length))?);
        let mut middle = device.full((2, 3, length), 0.2)?;
        let solve = |middle: &warpline::DeviceArray<f64, _>,
                     right: &warpline::DeviceArray<f64, _>| {
            right.solve_tridiagonal(Axis(2), &side, middle, &side)
        };
        // With both ends free, any constant can be added to a solution.
        middle.slice_mut(s![1, 1.., ..;length as isize - 1])?.fill(0.1)?;
        assert_error(
            solve(&middle, &ones),
            ErrorKind::Singular,
            &["solve_tridiagonal", "at [1, 1]", "singular"],
        );
        middle.slice_mut(s![0, 2, -1])?.fill(f64::INFINITY)?;
        assert_error(
            solve(&middle, &ones),
            ErrorKind::InvalidArgument,
            &["at [0, 2]", "element that is not finite"],
        );
        assert_error(
            solve(&(&ones * 3.0)?, &middle),
            ErrorKind::InvalidArgument,
            &["at [0, 2]", "right-hand side"],
        );
        assert_error(
            ones.solve_tridiagonal(Axis(1), &side, &device.ones(5)?, &side),
            ErrorKind::ShapeMismatch,
            &["the diagonal"],
        );
    }
    // Rounding leaves a little where this one's second pivot is zero, and an exchange moves that on.
    let [lower, middle, upper] =
        [[0.0, 1.0, 1.0], [49.0, 1.0, 2.0], [49.0, 0.0, 0.0]].map(|it| device.upload_slice(&it));
    let outcome = device.ones::<f64, _>(3)?.solve_tridiagonal(Axis(0), &lower?, &middle?, &upper?);
    assert_error(outcome, ErrorKind::Singular, &["singular"]);
    let (zero, one) = (device.zeros::<f32, _>(())?, device.ones(())?);
    assert_eq!(
        device
            .upload_slice(&[3.0, 4.0])?
            .solve_tridiagonal(Axis(0), &one, &zero, &one)?
            .to_vec()?,
        [4.0, 3.0]
    );
    Ok(())
}
