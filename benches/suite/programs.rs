//! Programs with reductions, gathers and many outputs, and simulations in the user's own loop.
//! benches/peers/programs.py defines each, and has its Python.

use std::f32::consts::PI;

use anyhow::Result;
use ndarray::{Array, Array1, Axis, Ix1, Ix2, Ix3, s};
use warpline::num_complex::Complex;
use warpline::{Border, Device, DeviceArray, Expr, Fft, Fused, eval_all};

use crate::steps::{self, Field, Lazy, expect_near, noise, probes};
use crate::support::{Bench, Clock};

type Volume = DeviceArray<f32, Ix3>;

/// One evaluation for each step, from one set of arrays into the other.
macro_rules! by_step {
    ($now:ident, $next:ident, $count:expr, |$lazy:ident| $step:expr) => {
        (0..$count).try_for_each(|_| {
            let $lazy = $now.each_ref().map(Field::lazy);
            $step
                .iter()
                .zip(&mut $next)
                .fold(Fused::new(), |all, (new, out)| all.store(new, out))
                .run()?;
            std::mem::swap(&mut $now, &mut $next);
            anyhow::Ok(())
        })
    };
}

fn back_projection(
    rows: &Field,
    [sin, cos]: &[Volume; 2],
    x: &DeviceArray<f32, Ix1>,
) -> warpline::Result<Volume> {
    let t =
        (sin.lazy() * x.lazy().insert_axis(Axis(1)) + cos.lazy() * x + 512.5).clamp(0.0, 1025.0);
    let (view, i) = (Expr::index(rows.device(), sin.dim(), Axis(0)).cast::<i32>(), t.cast::<i32>());
    let [left, right] =
        [i.clone(), i + 1].map(|i| rows.lazy().at([view.clone(), i], Border::Nearest));
    (&left + (&t - t.floor()) * (right - &left)).sum_along(Axis(0)).eval()
}

fn normalise_rows(x: &Field) -> warpline::Result<Field> {
    let centred = x.lazy() - x.lazy().mean_along(Axis(1));
    (&centred / ((&centred * &centred).mean_along(Axis(1)) + 1e-5).sqrt()).eval()
}

fn deconvolve(
    estimate: &mut Volume,
    volume: &Volume,
    otf: &DeviceArray<Complex<f32>, Ix3>,
    steps: usize,
) -> warpline::Result<()> {
    let (fft, width) = (Fft::new().axes([0, 1, 2].map(Axis)), volume.dim().2);
    for _ in 0..steps {
        let mut spectrum = fft.forward_real(estimate)?;
        spectrum.update(|it| it * otf)?;
        let mut ratio = fft.inverse_real(&spectrum, width)?;
        ratio.update(|blurred| volume.lazy() / (blurred + 1e-12))?;
        let mut spectrum = fft.forward_real(&ratio)?;
        spectrum.update(|it| it * otf.lazy().conj())?;
        let correction = fft.inverse_real(&spectrum, width)?;
        estimate.update(|it| it * &correction)?;
    }
    Ok(())
}

fn simulations(bench: &mut Bench<'_>) -> Result<()> {
    for side in [256, 4096] {
        bench.measure(
            ("by_step", &format!("gray_scott_{side}")),
            16 * side * side,
            Clock::Wall,
            |device| {
                let ((hosts, mut now), (_, mut next)) =
                    (noise::<_, 2>(device, (side, side))?, noise::<_, 2>(device, (side, side))?);
                by_step!(now, next, 1, |fields| steps::gray_scott(fields))?;
                steps::check_gray_scott(&hosts, &now[1].to_host()?)?;
                now.iter_mut().try_for_each(|field| field.mul_in_place(0.25))?;
                Ok(Box::new(move || by_step!(now, next, 1000, |fields| steps::gray_scott(fields))))
            },
        )?;
    }

    bench.measure(("by_step", "optical_flow"), 0, Clock::Wall, |device| {
        let (hosts, [u, v, fixed @ ..]) = noise::<_, 5>(device, (1080, 1920))?;
        let (mut next, mut now) = ([u.try_clone()?, v.try_clone()?], [u, v]);
        by_step!(now, next, 1, |flow| steps::optical_flow(flow, &fixed))?;
        steps::check_optical_flow(&hosts, &now[0].to_host()?)?;
        Ok(Box::new(move || by_step!(now, next, 200, |flow| steps::optical_flow(flow, &fixed))))
    })?;

    // The small grid leaves only the host's time.
    for (case, shape) in
        [("lattice_boltzmann", (1024, 4096)), ("lattice_boltzmann_small", (32, 32))]
    {
        bench.measure(("by_step", case), 0, Clock::Wall, |device| {
            let ((hosts, mut now, solid), (_, mut next)) =
                (steps::channel(device, shape)?, noise::<_, 9>(device, shape)?);
            by_step!(now, next, 1, |fields| steps::lattice_boltzmann(fields, &solid))?;
            steps::check_lattice_boltzmann(&hosts, &now)?;
            Ok(Box::new(move || {
                by_step!(now, next, 100, |fields| steps::lattice_boltzmann(fields, &solid))
            }))
        })?;
    }

    bench.measure(("jobs", "n_body"), 0, Clock::Wall, |device| {
        const BODIES: usize = 16_384;
        let (([places], [place]), ([masses], [mass])) =
            (noise(device, (3, BODIES))?, noise(device, BODIES)?);
        let (start, mass) = ([place, device.zeros((3, BODIES))?], (mass / BODIES as f32)?);
        let pull = |other: usize| {
            let d = (&places.column(other) - &places.column(7)).mapv(f64::from);
            d[1] * f64::from(masses[other]) / BODIES as f64 / (d.dot(&d) + 1e-3).powf(1.5)
        };
        let [_, speed] = eval_all(steps::n_body(start.each_ref().map(Field::lazy), &mass))?;
        expect_near(100.0 * speed.to_host()?[[1, 7]], (0..BODIES).map(pull).sum(), 1e-5)?;
        let step =
            move |now: &[Field; 2]| eval_all(steps::n_body(now.each_ref().map(Field::lazy), &mass));
        Ok(Box::new(move || Ok((1..10).try_fold(step(&start)?, |now, _| step(&now)).map(drop)?)))
    })
}

fn ramp(
    device: &Device,
    count: usize,
    value: impl Fn(f32) -> f32,
) -> Result<(Array1<f32>, DeviceArray<f32, Ix1>)> {
    let host = Array::from_shape_fn(count, |at| value(at as f32));
    Ok((host.clone(), device.upload(&host)?))
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.measure(("jobs", "normalise_rows"), 8 << 27, Clock::InARow, |device| {
        let ([host], [x]) = noise::<Ix2, 1>(device, (65_536, 2048))?;
        let got = normalise_rows(&x)?.to_host()?;
        for at in probes(host.dim()) {
            let row = host.row(at.0).mapv(f64::from);
            expect_near(
                got[at],
                (row[at.1] - row.sum() / 2048.0) / (row.var(0.0) + 1e-5).sqrt(),
                1e-5,
            )?;
        }
        Ok(Box::new(move || Ok(normalise_rows(&x).map(drop)?)))
    })?;

    bench.measure(("jobs", "back_projection"), 0, Clock::Wall, |device| {
        let (_, [views]) = noise(device, (720, 1024))?;
        let (rows, (xs, x)) = (
            views.pad(&[(0, 0), (1, 2)], Border::Constant(0.0))?,
            ramp(device, 1024, |at| at - 511.5)?,
        );
        let ((sines, sin), (cosines, cos)) = (
            ramp(device, 720, |at| (at * PI / 720.0).sin())?,
            ramp(device, 720, |at| (at * PI / 720.0).cos())?,
        );
        let angles = [sin.into_shape((720, 1, 1))?, cos.into_shape((720, 1, 1))?];
        let (host, got) = (rows.to_host()?, back_projection(&rows, &angles, &x)?.to_host()?);
        for (y, x) in probes((1024, 1024)) {
            let seen = |view: usize| {
                let t = (sines[view] * xs[y] + cosines[view] * xs[x] + 512.5).clamp(0.0, 1025.0);
                f64::from(
                    host[[view, t as usize]] * (1.0 - t.fract())
                        + host[[view, t as usize + 1]] * t.fract(),
                )
            };
            expect_near(got[[0, y, x]], (0..720).map(seen).sum(), 1e-5)?;
        }
        Ok(Box::new(move || Ok(back_projection(&rows, &angles, &x).map(drop)?)))
    })?;

    if !bench.is_gpu() {
        return Ok(());
    }
    bench.measure(("jobs", "deconvolve"), 0, Clock::Wall, |device| {
        let (_, [noise]) = noise::<Ix3, 1>(device, (128, 512, 512))?;
        let (volume, psf): (_, Lazy<'_, Ix3>) = ((&noise + 0.5)?, noise.lazy().pow(64.0));
        let otf = Fft::new()
            .axes([0, 1, 2].map(Axis))
            .forward_real(&(&psf / psf.sum_along(..)).eval()?)?;
        let mut estimate = device.full(volume.dim(), 0.5)?;
        deconvolve(&mut estimate, &volume, &otf, 1)?;
        // A step keeps the light of the volume, and so wide a blur spreads it evenly.
        expect_near(estimate.mean()?, volume.mean()?.into(), 1e-4)?;
        expect_near(estimate.slice(s![3, 4, 5])?.sum()?, 1.0, 1e-2)?;
        Ok(Box::new(move || Ok(deconvolve(&mut estimate, &volume, &otf, 20)?)))
    })?;
    simulations(bench)
}
