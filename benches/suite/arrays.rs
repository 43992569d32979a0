//! Array maths.

use anyhow::{Result, ensure};
use ndarray::{Array2, Axis, s};
use num_complex::Complex;
use warpline::{Engine, Fft, Matmul};

use crate::support::{Bench, Clock, GIB, expect_sum, random};

const LEN: usize = GIB / 4;
const SIDE: usize = 16_384;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    whole_arrays(bench)?;
    along_axes(bench)?;
    small_calls(bench)?;
    matmul(bench)?;
    fft(bench)
}

fn whole_arrays(bench: &mut Bench<'_>) -> Result<()> {
    bench.measure(("add", "f32"), 3 * GIB, Clock::Device, |device| {
        let (x, y) = (random(LEN, fastrand::Rng::f32), random(LEN, |random| -random.f32() / 3.0));
        let (on_x, on_y) = (device.upload(&x)?, device.upload(&y)?);
        let mut z = (&on_x + &on_y)?;
        ensure!(z.to_host()? == x + y);
        Ok(Box::new(move || Ok(on_x.add_into(&on_y, &mut z)?)))
    })?;
    bench.measure(("sum", "f32"), GIB, Clock::Device, |device| {
        let host = random(LEN, fastrand::Rng::f32);
        let (array, mut total) = (device.upload(&host)?, device.zeros(())?);
        expect_sum(array.sum()?, &host)?;
        Ok(Box::new(move || Ok(array.sum_into(&mut total)?)))
    })?;
    bench.measure(("argmax", "f32"), GIB, Clock::Device, |device| {
        let mut host = random(LEN, fastrand::Rng::f32);
        host[LEN / 3] = 2.0;
        let array = device.upload(&host)?;
        ensure!(array.argmax()? == LEN / 3);
        Ok(Box::new(move || Ok(array.argmax().map(drop)?)))
    })
}

fn along_axes(bench: &mut Bench<'_>) -> Result<()> {
    let square = || random((SIDE, SIDE), fastrand::Rng::f32);
    bench.measure(("copy", "transposed"), 2 * GIB, Clock::Device, |device| {
        let host = square();
        let array = device.upload(&host)?;
        let mut turned = array.t().try_clone()?;
        ensure!(turned.slice(s![..;997, ..])?.to_host()? == host.slice(s![.., ..;997]).t());
        Ok(Box::new(move || Ok(turned.copy_from(&array.t())?)))
    })?;
    for (case, shape) in [("broadcast_row", (1, SIDE)), ("broadcast_column", (SIDE, 1))] {
        bench.measure(("add", case), 2 * GIB, Clock::Device, |device| {
            let (x, y) = (square(), random(shape, fastrand::Rng::f32));
            let (on_x, on_y) = (device.upload(&x)?, device.upload(&y)?);
            let mut z = (&on_x + &on_y)?;
            ensure!(z.to_host()? == x + y);
            Ok(Box::new(move || Ok(on_x.add_into(&on_y, &mut z)?)))
        })?;
    }
    for (case, axis) in [("axis_0", Axis(0)), ("axis_1", Axis(1))] {
        bench.measure(("sum", case), GIB, Clock::Device, |device| {
            let host = square();
            let array = device.upload(&host)?;
            let mut sums = array.sum_axis(axis)?;
            for (sum, line) in sums.to_vec()?.into_iter().zip(host.lanes(axis)).step_by(997) {
                expect_sum(sum, line)?;
            }
            Ok(Box::new(move || Ok(array.sum_axis_into(axis, &mut sums)?)))
        })?;
    }
    Ok(())
}

fn small_calls(bench: &mut Bench<'_>) -> Result<()> {
    let host = random(1024, fastrand::Rng::f32);
    bench.measure(("small_calls", "add"), 1000 * 3 * 4096, Clock::Wall, |device| {
        let a = device.upload(&host)?;
        ensure!((&a + &a)?.to_host()? == &host + &host);
        Ok(Box::new(move || Ok((0..1000).try_for_each(|_| (&a + &a).map(drop))?)))
    })?;
    bench.measure(("small_calls", "max_to_host"), 1000 * 4096, Clock::Wall, |device| {
        let a = device.upload(&host)?;
        ensure!(a.max()? == host.fold(0.0, |most, &value| value.max(most)));
        Ok(Box::new(move || Ok((0..1000).try_for_each(|_| a.max().map(drop))?)))
    })
}

fn matmul(bench: &mut Bench<'_>) -> Result<()> {
    let cases: &[_] = match bench.is_gpu() {
        true => &[("cublas", Engine::Cublas, 8192), ("built_in", Engine::BuiltIn, 8192)],
        false => &[("2048", Engine::Cpu, 2048)],
    };
    for &(case, engine, side) in cases {
        let product = Matmul::new().require(engine);
        if let Err(reason) = product.engine(&bench.device) {
            eprintln!("{case} is skipped: {reason}");
            continue;
        }
        bench.measure(("matmul", case), 12 * side * side, Clock::Device, |device| {
            let a: Array2<f32> = random((side, side), |random| random.f32() - 0.5);
            let b = random((side, side), |random| (random.bool(), random.f32() - 0.5).1);
            let (on_a, on_b) = (device.upload(&a)?, device.upload(&b)?);
            let (mut c, product) = (product.run(&on_a, &on_b)?, product.clone());
            let want = a.slice(s![..;997, ..]).mapv(f64::from).dot(&b.mapv(f64::from));
            let error = c.slice(s![..;997, ..])?.to_host()?.mapv(f64::from) - want;
            ensure!(error.iter().all(|error| error.abs() < 1e-5 * side as f64 / 16.0));
            Ok(Box::new(move || Ok(product.run_into(&on_a, &on_b, &mut c).map(drop)?)))
        })?;
    }
    Ok(())
}

fn fft(bench: &mut Bench<'_>) -> Result<()> {
    let side = 4096;
    bench.measure(("fft", "4096x4096"), 32 * side * side, Clock::Device, |device| {
        let host = random((side, side), |random| Complex::new(random.f64(), random.f64()));
        let signal = device.upload(&host)?;
        let mut spectrum = Fft::new().forward(&signal)?;
        let turn = |at| Complex::cis(-std::f64::consts::TAU * (5 * at) as f64 / side as f64);
        let want: Complex<f64> = (0..side).map(|at| host[[side - 1, at]] * turn(at)).sum();
        ensure!((spectrum.slice(s![-1, 5])?.sum()? - want).norm() < 1e-12 * side as f64);
        Ok(Box::new(move || Ok(Fft::new().forward_into(&signal, &mut spectrum)?)))
    })
}
