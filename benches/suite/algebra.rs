//! Small and large algebra. `small_algebra`, `principal_components` and `large_algebra` in
//! benches/peers/programs.py define the jobs.

use anyhow::{Result, ensure};
use ndarray::{Axis, Dimension, IntoDimension, s};
use warpline::{Device, DeviceArray, Random};

use crate::support::{Bench, Clock};

const MILLION: usize = 1 << 20;

fn noise<Sh: IntoDimension>(
    device: &Device,
    shape: Sh,
    seed: u64,
) -> Result<DeviceArray<f32, Sh::Dim>> {
    Ok(Random::new(seed).uniform(device, shape)?)
}

fn expect_near<D: Dimension>(got: &DeviceArray<f32, D>, want: &DeviceArray<f32, D>) -> Result<()> {
    let error = (got.lazy() - want).norm_along(..).eval()?.sum()? / want.norm()?;
    ensure!(error < 1e-3, "the result is off by {error}");
    Ok(())
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.measure(("small", "matmul_4x4"), 128 * MILLION, Clock::InARow, |device| {
        let m = noise(device, (MILLION, 4, 4), 1)?;
        let terms = m.lazy().insert_axis(Axis(3)) * m.lazy().insert_axis(Axis(1));
        expect_near(&m.matmul(&m)?, &terms.sum_axis(Axis(2))?)?;
        Ok(Box::new(move || Ok(m.matmul(&m).map(drop)?)))
    })?;
    for (case, axis) in [("8192x8192", Axis(1)), ("8192x8192_down", Axis(0))] {
        bench.measure(("tridiagonal", case), 20 << 26, Clock::Wall, |device| {
            let band = |seed| noise(device, (8192, 8192), seed);
            let (lower, middle, upper, b) = (band(1)?, (band(2)? + 3.0)?, band(3)?, band(4)?);
            let x = b.solve_tridiagonal(axis, &lower, &middle, &upper)?;
            let [before, after] =
                [1, -1].map(|by| x.lazy().shift(axis, by, warpline::Border::Constant(0.0)));
            expect_near(&(before * &lower + x.lazy() * &middle + after * &upper).eval()?, &b)?;
            Ok(Box::new(move || {
                Ok(b.solve_tridiagonal(axis, &lower, &middle, &upper).map(drop)?)
            }))
        })?;
    }
    ranking(bench)?;
    #[cfg(feature = "linalg")]
    dense::run(bench)?;
    Ok(())
}

fn ranking(bench: &mut Bench<'_>) -> Result<()> {
    const LEN: usize = 1 << 26;
    for (case, length, k) in [("rows", 1024, 10), ("long", LEN / 64, 100)] {
        bench.measure(("top_k", case), 4 * LEN, Clock::Wall, |device| {
            let lines = noise(device, (LEN / length, length), 1)?;
            ensure!(
                lines
                    .top_k(k, Axis(1))?
                    .0
                    .equal(lines.sort(Axis(1))?.slice(s![.., length - k..;-1])?)?
                    .all()?
            );
            Ok(Box::new(move || Ok(lines.top_k(k, Axis(1)).map(drop)?)))
        })?;
    }
    bench.measure(("unique", "i32"), 4 * LEN, Clock::Wall, |device| {
        let labels = (noise(device, LEN, 1)? * 100_000.0)?.cast::<i32>()?;
        ensure!(labels.unique_counts()?.1.to_vec()? == labels.bincount(100_000)?.to_vec()?);
        Ok(Box::new(move || Ok(labels.unique_counts().map(drop)?)))
    })?;
    bench.measure(("unique", "f32"), 4 * LEN, Clock::Wall, |device| {
        let values = noise(device, LEN, 1)?;
        let (distinct, counts) = values.unique_counts()?;
        ensure!(distinct.diff(Axis(0))?.min()? > 0.0 && counts.sum()? == LEN as u64);
        Ok(Box::new(move || Ok(values.unique_counts().map(drop)?)))
    })?;
    bench.measure(("take_along_axis", "f32"), 16 * LEN, Clock::Wall, |device| {
        let lines = noise(device, (LEN / 1024, 1024), 1)?;
        let order = lines.argsort(Axis(1))?;
        ensure!(lines.take_along_axis(Axis(1), &order)?.equal(lines.sort(Axis(1))?)?.all()?);
        Ok(Box::new(move || Ok(lines.take_along_axis(Axis(1), &order).map(drop)?)))
    })
}

#[cfg(feature = "linalg")]
mod dense {
    use ndarray::Ix2;

    use super::*;

    type Matrix = DeviceArray<f32, Ix2>;

    /// Each gives what it has computed in a form that should equal the matrix, if asked to.
    type Factorise = fn(&Matrix, bool) -> warpline::Result<Option<Matrix>>;

    const LARGE: [(&str, usize, Factorise); 5] = [
        ("solve_4096", 4096, |a, checks| {
            let x = a.solve(&a.slice(s![.., ..16])?)?;
            checks
                .then(|| {
                    warpline::concatenate(Axis(1), &[a.matmul(&x)?.view(), a.slice(s![.., 16..])?])
                })
                .transpose()
        }),
        ("cholesky_4096", 4096, |a, checks| {
            a.cholesky().and_then(|l| checks.then(|| l.matmul(&l.t())).transpose())
        }),
        ("qr_4096", 4096, |a, checks| {
            a.qr().and_then(|(q, r)| checks.then(|| q.matmul(&r)).transpose())
        }),
        ("eigh_2048", 2048, |a, checks| {
            a.eigh().and_then(|(w, v)| checks.then(|| (&v * &w)?.matmul(&v.t())).transpose())
        }),
        ("svd_1024", 1024, |a, checks| {
            a.svd().and_then(|(u, w, vh)| checks.then(|| (&u * &w)?.matmul(&vh)).transpose())
        }),
    ];

    pub fn run(bench: &mut Bench<'_>) -> Result<()> {
        let positive = |device: &Device| {
            let a = noise(device, (MILLION, 3, 3), 1)?;
            anyhow::Ok((a.matmul(&a.view().permuted_axes((0, 2, 1))?)? + device.eye::<f32>(3)?)?)
        };
        bench.measure(("small", "solve_3x3"), 60 * MILLION, Clock::Wall, |device| {
            let (a, b) = (positive(device)?, noise(device, (MILLION, 3, 1), 2)?);
            expect_near(&a.matmul(&a.solve(&b)?)?, &b)?;
            Ok(Box::new(move || Ok(a.solve(&b).map(drop)?)))
        })?;
        bench.measure(("small", "eigh_3x3"), 84 * MILLION, Clock::Wall, |device| {
            let a = positive(device)?;
            let (values, vectors) = a.eigh()?;
            expect_near(&a.matmul(&vectors)?, &(&vectors * values.insert_axis(Axis(1))?)?)?;
            Ok(Box::new(move || Ok(a.eigh().map(drop)?)))
        })?;
        bench.measure(("jobs", "principal_components"), 512_000_000, Clock::Wall, |device| {
            let x = (noise(device, (1_000_000, 128), 1)? * device.linspace(1.0_f32, 3.0, 128)?)?;
            let job = move || {
                let centred = (&x - x.mean_axis(Axis(0))?)?;
                let (values, vectors) = (centred.t().matmul(&centred)? / 999_999.0)?.eigh()?;
                anyhow::Ok((centred.matmul(&vectors.slice(s![.., -8..])?)?, values))
            };
            let (projected, values) = job()?;
            expect_near(&projected.var_axis(Axis(0), 1)?, &values.slice_move(s![-8..])?)?;
            Ok(Box::new(move || job().map(drop)))
        })?;
        for (case, side, factorise) in LARGE {
            bench.measure(("large", case), 4 * side * side, Clock::Wall, |device| {
                let a = (noise(device, (side, side), 1)? - 0.5)?;
                let a = (a.matmul(&a.t())? + device.eye::<f32>(side)?)?;
                factorise(&a, true)?.map_or(Ok(()), |again| expect_near(&again, &a))?;
                Ok(Box::new(move || Ok(factorise(&a, false).map(drop)?)))
            })?;
        }
        Ok(())
    }
}
