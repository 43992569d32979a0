//! Whole programs that count and solve. benches/peers/jobs.py defines each, and has its Python.

use anyhow::{Result, ensure};
use ndarray::{Array1, Array2, Axis, Ix1, Ix2, NewAxis, s};
use warpline::{Border, ConjugateGradient, Device, DeviceArray, Fused, SparseMatrix};

use crate::support::{Bench, Clock, random};

type Table = DeviceArray<f32, Ix2>;
type Vector = DeviceArray<f64, Ix1>;

const CENTRES: usize = 16;

/// The centres, as columns.
fn k_means(points: &Table, rounds: usize) -> warpline::Result<Table> {
    // A row for each coordinate, and a row of ones whose sums count the members.
    let rows = points.t().pad(&[(0, 1), (0, 0)], Border::Constant(1.0))?;
    let mut centres = rows.slice(s![..3, ..CENTRES])?.try_clone()?;
    let mut sums = points.device().zeros((4, CENTRES))?;
    for _ in 0..rounds {
        let apart = |axis: usize| -> warpline::Result<_> {
            Ok(rows.slice(s![axis, ..])?.into_lazy() - centres.slice(s![axis, .., NewAxis])?)
        };
        let (x, y, z) = (apart(0)?, apart(1)?, apart(2)?);
        let nearest = (&x * &x + &y * &y + &z * &z).argmin_axis(Axis(0))?;
        sums.scatter_add(Axis(1), &nearest, &rows)?;
        sums.slice(s![..3, ..])?.div_into(sums.slice(s![3, ..])?, &mut centres)?;
        sums.fill(0.0)?;
    }
    Ok(centres)
}

fn one_round(points: &Array2<f32>) -> Array2<f64> {
    let (mut sums, mut members) = (Array2::zeros((3, CENTRES)), Array1::<f64>::zeros(CENTRES));
    for point in points.rows() {
        let distance = |&centre: &usize| {
            (0..3).map(|at| (point[at] - points[[centre, at]]).powi(2)).sum::<f32>()
        };
        let nearest = (0..CENTRES).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0);
        (0..3).for_each(|at| sums[[at, nearest]] += f64::from(point[at]));
        members[nearest] += 1.0;
    }
    sums / members
}

#[derive(Default)]
struct Triplets {
    rows: Vec<i32>,
    columns: Vec<i32>,
    values: Vec<f64>,
}

impl Triplets {
    fn laplacian(side: i32) -> Self {
        let mut all = Self::default();
        for (y, x) in (0..side * side).map(|point| (point / side, point % side)) {
            for (to_y, to_x) in [(y - 1, x), (y, x - 1), (y, x), (y, x + 1), (y + 1, x)] {
                if to_y.min(to_x) >= 0 && to_y.max(to_x) < side {
                    all.rows.push(y * side + x);
                    all.columns.push(to_y * side + to_x);
                    all.values.push(if (to_y, to_x) == (y, x) { 4.0 } else { -1.0 });
                }
            }
        }
        all
    }

    fn on(&self, device: &Device, shape: (usize, usize)) -> warpline::Result<SparseMatrix<f64>> {
        SparseMatrix::from_triplets(device, shape, &self.rows, &self.columns, &self.values)
    }

    /// The product with a vector on the host, or that of the transpose, which has so many rows.
    fn times(&self, vector: &Array1<f64>, is_transposed: bool, rows: usize) -> Array1<f64> {
        let mut product = Array1::zeros(rows);
        for ((&row, &column), value) in self.rows.iter().zip(&self.columns).zip(&self.values) {
            let (to, from) = if is_transposed { (column, row) } else { (row, column) };
            product[to as usize] += value * vector[from as usize];
        }
        product
    }
}

fn norm(vector: &Array1<f64>) -> f64 {
    vector.dot(vector).sqrt()
}

/// By conjugate gradient on the normal equations.
fn least_squares(triplets: &Triplets, unknowns: usize, b: &Vector) -> warpline::Result<Vector> {
    let a = triplets.on(b.device(), (b.len(), unknowns))?;
    let at = a.transpose()?;
    let (mut x, mut r, mut p) = (b.device().zeros(unknowns)?, b.try_clone()?, at.matmul(b)?);
    let (mut next_x, mut next_p) = (x.try_clone()?, p.try_clone()?);
    let mut ss = p.dot_on_device(&p)?;
    for _ in 0..50 {
        let q = a.matmul(&p)?;
        let alpha = (&ss / q.dot_on_device(&q)?)?;
        r.update(|r| r - q.lazy() * &alpha)?;
        let s = at.matmul(&r)?;
        let next_ss = s.dot_on_device(&s)?;
        let (new_x, new_p) = (p.lazy() * &alpha + &x, p.lazy() * &next_ss / &ss + &s);
        Fused::new().store(&new_x, &mut next_x).store(&new_p, &mut next_p).run()?;
        (x, next_x, p, next_p, ss) = (next_x, x, next_p, p, next_ss);
    }
    Ok(x)
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if !bench.is_gpu() {
        return Ok(());
    }
    bench.measure(("jobs", "k_means"), 0, Clock::Wall, |device| {
        let host = random((1_000_000, 3), fastrand::Rng::f32);
        let points = device.upload(&host)?;
        let errors = k_means(&points, 1)?.to_host()?.mapv(f64::from) - one_round(&host);
        ensure!(errors.iter().all(|error| error.abs() < 1e-4), "the centres are off by {errors}");
        Ok(Box::new(move || Ok(k_means(&points, 20).map(drop)?)))
    })?;

    bench.measure(("jobs", "poisson"), 0, Clock::Wall, |device| {
        const POINTS: usize = 1_000_000;
        let (triplets, host) = (Triplets::laplacian(1000), random(POINTS, fastrand::Rng::f64));
        let (a, b) = (triplets.on(device, (POINTS, POINTS))?, device.upload(&host)?);
        let solver = ConjugateGradient::new().tolerance(0.0).limit(500);
        let (x, report) = solver.solve(&a, &b)?;
        let x = x.to_host()?;
        let residual = &host - triplets.times(&x, false, POINTS);
        // Each iterate is orthogonal to its residual.
        ensure!(report.iterations() == 500 && x.dot(&residual).abs() < 1e-6 * x.dot(&host));
        ensure!((norm(&residual) / norm(&host) / report.residual() - 1.0).abs() < 1e-6);
        Ok(Box::new(move || Ok(solver.solve(&a, &b).map(drop)?)))
    })?;

    bench.measure(("jobs", "least_squares"), 0, Clock::Wall, |device| {
        let ((m, n), mut draws) = ((2_000_000, 500_000), fastrand::Rng::with_seed(1));
        let mut rows = Vec::from_iter((0..4 * m as i32).map(|entry| entry / 4));
        draws.shuffle(&mut rows);
        let columns = rows.iter().map(|_| draws.i32(0..n as i32)).collect();
        let values = rows.iter().map(|_| draws.f64() - 0.5).collect();
        let (triplets, host) = (Triplets { rows, columns, values }, random(m, fastrand::Rng::f64));
        let b = device.upload(&host)?;
        let residual =
            &host - triplets.times(&least_squares(&triplets, n, &b)?.to_host()?, false, m);
        let slope = |of| norm(&triplets.times(of, true, n));
        ensure!(slope(&residual) < 1e-2 * slope(&host), "the gradient is {}", slope(&residual));
        Ok(Box::new(move || Ok(least_squares(&triplets, n, &b).map(drop)?)))
    })
}
