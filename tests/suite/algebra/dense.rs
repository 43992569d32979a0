//! Solves and factorisations, by their residuals.

use ndarray::{Array2, ArrayD, Axis, IxDyn, array, s};
use warpline::{Device, DeviceArray, ErrorKind, Inexact};

use super::naive_product;
use crate::numbers::{Value, Wide, as_complex, c32, c64};
use crate::patterns::scratch_of;
use crate::support::*;

cases! {
    systems_are_solved<f32>, systems_are_solved<f64>, systems_are_solved<c32>,
    symmetric_matrices_are_factorised<f32>, symmetric_matrices_are_factorised<f64>,
    symmetric_matrices_are_factorised<c64>,
    rectangles_are_factorised<f32>, rectangles_are_factorised<c64>,
    known_results, scale_changes_no_factorisation, one_matrix_serves_a_stack_of_right_hand_sides,
    bad_matrices_are_named, small_stacks_take_no_scratch,
}

type Stack = ArrayD<c64>;

/// Makes and compares stacks of one type, which it holds as `c64`s.
#[derive(Clone, Copy)]
struct Oracle {
    rounded: fn(&Stack) -> Stack,
    tolerance: f64,
}

impl Oracle {
    fn of<T: Value>() -> Self {
        Self { rounded: |it| as_complex(&narrowed::<T>(it)), tolerance: tolerance::<T::Part>() }
    }

    fn random(self, shape: &[usize], seed: u64) -> Stack {
        let [re, im] = [seed, !seed].map(|seed| uniform::<f64, _>(shape, (-1.0, 1.0), seed));
        (self.rounded)(&(re.mapv(c64::from) + im.mapv(|it| it * c64::I)))
    }

    /// Reflections, which are orthogonal, around these singular values.
    fn with_values(
        self,
        [count, m, n]: [usize; 3],
        is_symmetric: bool,
        value: impl Fn(usize) -> f64,
    ) -> Stack {
        let reflection = |side: usize, seed| {
            let v = self.random(&[count, side, 1], seed);
            eye(side)
                - naive_product(&v, &adjoint(&v)) * c64::from(2.0) / naive_product(&adjoint(&v), &v)
        };
        let middle = ArrayD::from_shape_fn(&[1, m, n][..], |at| {
            if at[1] == at[2] { value(at[1]).into() } else { c64::ZERO }
        });
        let turned = naive_product(
            &naive_product(&reflection(m, 1), &middle),
            &reflection(n, 2 - u64::from(is_symmetric)),
        );
        (self.rounded)(&turned)
    }

    #[track_caller]
    fn assert_equal(self, what: &str, got: &Stack, want: &Stack, scale: f64) {
        let error = largest(&(got - want));
        assert!(
            error <= self.tolerance * scale,
            "{what}, of shape {:?}, is off by {error}",
            got.shape()
        );
    }

    #[track_caller]
    fn assert_orthonormal(self, what: &str, columns: &Stack) {
        self.assert_equal(
            what,
            &naive_product(&adjoint(columns), columns),
            &eye(columns.shape()[2]),
            1.0,
        );
    }
}

fn narrowed<T: Value>(host: &ArrayD<c64>) -> ArrayD<T> {
    host.mapv(|it| T::narrowed(Wide::Complex(it)))
}

fn eye(side: usize) -> Stack {
    Array2::eye(side).insert_axis(Axis(0)).into_dyn()
}

fn adjoint(stack: &Stack) -> Stack {
    stack.mapv(|it| it.conj()).permuted_axes(&[0, 2, 1][..])
}

/// It is NaN if any is.
fn largest(stack: &Stack) -> f64 {
    stack.iter().map(|it| it.norm()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// Transposed in memory.
fn put<T: Value>(device: &Device, host: &Stack) -> Result<DeviceArray<T, IxDyn>> {
    Ok(device.upload(&narrowed::<T>(host).t())?.reversed_axes())
}

fn get<T: warpline::Number>(array: &DeviceArray<T, IxDyn>) -> Result<Stack> {
    let parts = array.view_as::<T::Part>()?.cast::<f64>()?.to_vec()?;
    let numbers = parts
        .chunks(size_of::<T>() / size_of::<T::Part>())
        .map(|it| c64::new(it[0], *it.get(1).unwrap_or(&0.0)));
    Ok(ArrayD::from_shape_vec(array.shape(), numbers.collect())?)
}

fn systems_are_solved<T: Value + Inexact>(device: &Device) -> Result<()> {
    let oracle = Oracle::of::<T>();
    let sizes = (1..=9).map(|side| (3, side)).chain([(140, 3), (1, 20), (17, 10)]);
    for (count, n) in sizes {
        // The condition is 10⁴ for singles, and 10¹¹ for doubles.
        let graded = |at: usize| (oracle.tolerance * 10.0).powf(at as f64 / n as f64);
        let b = oracle.random(&[count, n, 2], 5);
        for a in
            [oracle.random(&[count, n, n], 3), oracle.with_values([count, n, n], false, graded)]
        {
            let on_device = put::<T>(device, &a)?;
            let (x, inverse) =
                (get(&on_device.solve(&put::<T>(device, &b)?)?)?, get(&on_device.inv()?)?);
            oracle.assert_equal("a solution's product", &naive_product(&a, &x), &b, largest(&x));
            oracle.assert_equal(
                "an inverse's product",
                &naive_product(&a, &inverse),
                &eye(n),
                largest(&inverse),
            );
        }
        // Two reflections leave the sign.
        let a = oracle.with_values([count, n, n], false, |at| if at == 0 { -3.0 } else { 1.5 });
        let want = -3.0 * 1.5_f64.powi(n as i32 - 1);
        oracle.assert_equal(
            "a determinant",
            &get(&put::<T>(device, &a)?.det()?)?,
            &ndarray::arr0(want.into()).into_dyn(),
            -want,
        );
    }
    Ok(())
}

fn symmetric_matrices_are_factorised<T: Value + Inexact>(device: &Device) -> Result<()> {
    let oracle = Oracle::of::<T>();
    for (count, n) in [(2, 1), (5, 2), (140, 3), (17, 5), (1, 20)] {
        let spectra: [&dyn Fn(usize) -> f64; 4] = [
            &|at| 1e-3_f64.powf(1.0 - at as f64 / n as f64),
            &|at| (1 + at / 2) as f64,
            &|at| at as f64 - 1.0,
            &|_| 0.0,
        ];
        for spectrum in spectra {
            let a = oracle.with_values([count, n, n], true, spectrum);
            let mut lower = a.clone();
            lower
                .indexed_iter_mut()
                .filter(|(at, _)| at[1] < at[2])
                .for_each(|(_, it)| *it = f64::NAN.into());
            let (lower, scale) = (put::<T>(device, &lower)?, n as f64);
            let (values, vectors) = lower.eigh()?;
            let (values, vectors) = (get(&values)?, get(&vectors)?);
            let want = ArrayD::from_shape_fn(&[n][..], |at| spectrum(at[0]).into());
            oracle.assert_equal("the eigenvalues", &values, &want, scale);
            oracle.assert_equal("the eigenvalues alone", &get(&lower.eigvalsh()?)?, &want, scale);
            oracle.assert_equal(
                "the eigenvectors' product",
                &naive_product(&a, &vectors),
                &(&vectors * &values.insert_axis(Axis(1))),
                scale,
            );
            oracle.assert_orthonormal("the eigenvectors", &vectors);
            if spectrum(0) <= 0.0 {
                assert_error(
                    lower.cholesky(),
                    ErrorKind::Singular,
                    &["cholesky", "at [0]", "not positive definite"],
                );
                continue;
            }
            let l = get(&lower.cholesky()?)?;
            assert!(l.indexed_iter().all(|(at, it)| at[1] >= at[2] || *it == c64::ZERO));
            oracle.assert_equal(
                "the Cholesky factors' product",
                &naive_product(&l, &adjoint(&l)),
                &a,
                scale,
            );
        }
    }
    Ok(())
}

fn rectangles_are_factorised<T: Value + Inexact>(device: &Device) -> Result<()> {
    let oracle = Oracle::of::<T>();
    for shape @ [count, m, n] in
        [[1, 1, 1], [17, 3, 3], [2, 7, 4], [2, 3, 8], [1, 36, 9], [1, 6, 35]]
    {
        let k = m.min(n);
        // The first is ill-conditioned, and the second has a repeated value and lacks rank.
        let spectra: [&dyn Fn(usize) -> f64; 2] =
            [&|at| 1e-2_f64.powf(at as f64 / k as f64), &|at| f64::from(at < 2)];
        for spectrum in spectra {
            let a = oracle.with_values(shape, false, spectrum);
            let on_device = put::<T>(device, &a)?;
            let ((q, r), (u, values, vh)) = (on_device.qr()?, on_device.svd()?);
            let (q, r, u, values, vh) = (get(&q)?, get(&r)?, get(&u)?, get(&values)?, get(&vh)?);
            assert!(
                r.shape() == [count, k, n]
                    && r.indexed_iter().all(|(at, it)| at[1] <= at[2] || *it == c64::ZERO)
            );
            oracle.assert_equal("Q R", &naive_product(&q, &r), &a, 1.0);
            let want = ArrayD::from_shape_fn(&[k][..], |at| spectrum(at[0]).into());
            oracle.assert_equal("the singular values", &values, &want, 1.0);
            oracle.assert_equal(
                "the singular values alone",
                &get(&on_device.svdvals()?)?,
                &want,
                1.0,
            );
            oracle.assert_equal(
                "U S Vᴴ",
                &naive_product(&(&u * &values.insert_axis(Axis(1))), &vh),
                &a,
                1.0,
            );
            [("Q", &q), ("U", &u), ("V", &adjoint(&vh))]
                .into_iter()
                .for_each(|(name, it)| oracle.assert_orthonormal(name, it));

            let b = oracle.random(&[1, m, 2], 7);
            let inverse = oracle.with_values(shape, false, |at| {
                if spectrum(at) > 0.0 { 1.0 / spectrum(at) } else { 0.0 }
            });
            let x = get(&on_device.lstsq(&put::<T>(device, &b)?)?)?;
            oracle.assert_equal(
                "the least squares",
                &x,
                &naive_product(&adjoint(&inverse), &b),
                largest(&inverse).powi(2) * 10.0,
            );
        }
    }
    Ok(())
}

fn known_results(device: &Device) -> Result<()> {
    let (a, b) = (
        device.upload(&array![[[0.0, 2.0], [1.0, 0.0]], [[1e-200, 0.0], [0.0, 1.0]]])?,
        device.upload(&array![4.0, 3.0])?,
    );
    assert_eq!(a.solve(&b)?.to_host()?, array![[3.0, 2.0], [4.0 * (1.0 / 1e-200), 3.0]]);
    assert_eq!(a.det()?.to_vec()?, [-2.0, 1e-200]);
    assert_eq!(a.index_axis(Axis(0), 0)?.solve(&device.ones::<f64, _>((3, 2, 70))?)?.sum()?, 315.0);
    let line = device
        .upload(&array![[0.0, 1.0], [1.0, 1.0], [2.0, 1.0]])?
        .lstsq(&device.upload(&array![1.0, 4.0, 5.0])?)?;
    assert_near(&line.to_host()?, &array![2.0, 4.0 / 3.0], &array![1.0, 1.0]);
    // A running product of this diagonal would overflow.
    for half in [2, 6] {
        let mut wide = device.eye::<f64>(2 * half)?;
        let ends = device.upload_slice(&[2_f64.powi(700), 2_f64.powi(-700)])?;
        wide.diagonal_mut()?.copy_from(&ends.repeat(Axis(0), half)?)?;
        assert_eq!(wide.det()?.to_vec()?, [1.0]);
    }
    for side in [2, 12] {
        // Single precision would lose the last pivot.
        let mut near = device.eye::<f32>(side)?;
        near.slice_mut(s![..2, ..2])?.copy_from_host(&array![[3.0, 1.0], [1.0, 1.0 / 3.0]])?;
        assert!(near.inv()?.max()? > 1e7);
        assert_eq!(device.ones::<f32, _>((side, side))?.det()?.to_vec()?, [0.0]);
    }
    // cuSOLVER takes another method for a matrix that is nearly diagonal.
    let mut spread = device.full((5, 5), 1e-4_f32)?;
    spread.diagonal_mut()?.copy_from(&device.arange(5.0, 0.0, -1.0)?)?;
    let (values, vectors) = spread.eigh()?;
    assert_near(&values.to_host()?, &array![1.0, 2.0, 3.0, 4.0, 5.0], &ndarray::Array1::ones(5));
    assert!((spread.matmul(&vectors)? - (&vectors * &values)?)?.norm()? < 1e-5);
    let (none, empty) = (device.zeros::<f64, _>((0, 3, 3))?, device.zeros::<f64, _>((2, 0, 0))?);
    assert_eq!(
        (none.inv()?.dim(), none.eigh()?.0.dim(), empty.det()?.to_vec()?),
        ((0, 3, 3), (0, 3), vec![1.0; 2])
    );
    assert_eq!(device.zeros::<f64, _>((0, 2))?.lstsq(&device.zeros(0)?)?.to_vec()?, [0.0; 2]);
    Ok(())
}

fn scale_changes_no_factorisation(device: &Device) -> Result<()> {
    // From this side on, faer divides and conquers.
    let n = 130;
    let band = |(i, j): (usize, usize)| [2e-20_f64, -1e-20, 0.0][i.abs_diff(j).min(2)];
    let a = device.upload(&Array2::from_shape_fn((n, n), band))?;
    let (values, vectors) = a.eigh()?;
    let residual = (a.matmul(&vectors)? - (&vectors * &values)?)?.norm()?;
    assert!(residual < 1e-32, "{residual}");

    // The second column differs from the first by less than faer's QR keeps.
    let element = |(i, j): (usize, usize)| 1.0 + (j * (i % 2)) as f64 * 1e-11;
    let tall = device.upload(&Array2::from_shape_fn((4000, 2), element))?;
    let x = tall.lstsq(&tall.index_axis(Axis(1), 1)?)?.to_vec()?;
    assert!(x[0].abs() < 0.05 && (x[1] - 1.0).abs() < 0.05, "{x:?}");
    Ok(())
}

fn one_matrix_serves_a_stack_of_right_hand_sides(device: &Device) -> Result<()> {
    let oracle = Oracle::of::<f64>();
    let (a, b) = (oracle.random(&[1, 1, 40, 40], 1), oracle.random(&[20, 5, 40, 2], 2));
    let (on_device, right, mut x) = (put::<f64>(device, &a)?, put::<f64>(device, &b)?, None);
    let taken = scratch_of(device, || on_device.solve(&right).map(|it| x = Some(it)))?;
    assert!(taken < 100 * 8 * a.len() / 2, "{taken}");
    let x = get(&x.unwrap())?;
    oracle.assert_equal("the product", &naive_product(&a, &x), &b, 10.0 * largest(&x));
    Ok(())
}

fn bad_matrices_are_named(device: &Device) -> Result<()> {
    use ErrorKind::*;
    // An exchange of rows moves what rounding leaves of its second pivot.
    let hidden = array![[49.0, 49.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 2.0]];
    assert_error(device.upload(&hidden)?.inv(), Singular, &["singular"]);
    for n in [3, 8, 12] {
        let mut a = device.eye::<f32>(n)?.broadcast((2, 3, n, n))?.try_clone()?;
        let mut b = device.ones::<f32, _>((2, 3, n, 1))?;
        // Rounding leaves this one's last pivot near zero, and not at it.
        a.slice_mut(s![1, 1.., ..3, ..3])?
            .copy_from(&device.arange(1.0, 10.0, 1.0)?.into_shape((3, 3))?)?;
        assert_error(a.solve(&b), Singular, &["solve", "at [1, 1]", "singular"]);
        assert_error(a.slice(s![1, 2, .., ..])?.inv(), Singular, &["inv: the matrix is singular"]);
        b.slice_mut(s![0, 2, 1, 0])?.fill(f32::NAN)?;
        assert_error(a.solve(&b), InvalidArgument, &["at [0, 2]", "right-hand side"]);
        assert_error(a.lstsq(&b), InvalidArgument, &["lstsq", "right-hand side"]);
        a.slice_mut(s![0, 1, 2, 1])?.fill(f32::INFINITY)?;
        let outcomes = [
            a.inv().map(drop),
            a.det().map(drop),
            a.cholesky().map(drop),
            a.qr().map(drop),
            a.eigh().map(drop),
            a.svd().map(drop),
        ];
        outcomes
            .into_iter()
            .for_each(|it| assert_error(it, InvalidArgument, &["at [0, 1]", "not finite"]));
    }
    let (a, line) = (device.ones::<f32, _>((2, 3))?, device.ones::<f32, _>(3)?);
    for outcome in
        [a.inv().map(drop), a.det().map(drop), a.eigh().map(drop), a.solve(&line).map(drop)]
    {
        assert_error(outcome, ShapeMismatch, &["[2, 3]", "not square"]);
    }
    assert_error(line.qr(), ShapeMismatch, &["qr", "[3]"]);
    assert_error(a.lstsq(&line), ShapeMismatch, &["[3]", "[2, 3]"]);
    assert_error(
        device.eye(3)?.solve(&line.to_device(&device.new_stream()?)?),
        DeviceMismatch,
        &["right-hand side"],
    );
    Ok(())
}

fn small_stacks_take_no_scratch(device: &Device) -> Result<()> {
    let (eye, mut kept) = (device.eye::<f64>(8)?, None);
    let stack = eye.broadcast((300, 8, 8))?;
    let taken = scratch_of(device, || stack.inv().map(|it| kept = Some(it)))?;
    // A queue keeps 32 KiB for its kernels' reports, and the pool rounds sizes up.
    assert!(taken <= 8 * stack.len() * 5 / 4 + (32 << 10), "{taken}");
    assert_eq!(kept.unwrap().sum()?, 2400.0);
    Ok(())
}
