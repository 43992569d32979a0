//! Simulations by `iterate`. benches/peers/programs.py and fields.py define them, and have their Python.

use anyhow::{Result, ensure};
use ndarray::{Axis, Dimension, Ix1, Ix2, Ix3, s};
use warpline::{Border, Device, DeviceArray, Expr, Number, Random, iterate, update_all};

use crate::steps::{self, Lazy, laplacian, noise};
use crate::support::{Bench, Call, Clock};

/// The call that takes `$steps` steps from the same start, once a few have equalled the plain loop's.
macro_rules! checked {
    ($start:expr, $steps:expr, $step:expr) => {{
        let start = $start;
        let [mut state, mut plain] =
            [(); 2].map(|()| start.each_ref().map(|it| it.try_clone().expect("there is room")));
        iterate(state.each_mut(), 7, $step)?;
        (0..7).try_for_each(|_| update_all(plain.each_mut(), $step))?;
        state.iter().zip(&plain).try_for_each(|(got, want)| expect_equal(got, want))?;
        let call: Call<'static> = Box::new(move || {
            state.iter_mut().zip(&start).try_for_each(|(now, start)| now.copy_from(start))?;
            Ok(iterate(state.each_mut(), $steps, $step)?)
        });
        Ok(call)
    }};
}

fn expect_equal<T: Number, D: Dimension>(
    got: &DeviceArray<T, D>,
    want: &DeviceArray<T, D>,
) -> Result<()> {
    ensure!(got.to_host()? == want.to_host()?, "the loop differs from its steps one by one");
    Ok(())
}

fn denoise<'a>([py, px]: [Lazy<'a>; 2], image: &'a steps::Field) -> [Lazy<'a>; 2] {
    let before = |p: &Lazy<'a>, axis| p.shift(Axis(axis), 1, Border::Constant(0.0));
    let out = image.lazy() - &py - &px + before(&py, 0) + before(&px, 1);
    let [gy, gx] = [0, 1].map(|axis| out.shift(Axis(axis), -1, Border::Nearest) - &out);
    let norm = 1.0 + (&gy * &gy + &gx * &gx).sqrt() * 2.5;
    [(py - 0.25 * gy) / &norm, (px - 0.25 * gx) / norm]
}

fn burgers([u]: [Lazy<'_, Ix1>; 1]) -> [Lazy<'_, Ix1>; 1] {
    let [left, right] = [1, -1].map(|by| u.shift(Axis(0), by, Border::Wrap));
    [0.5 * (&left + &right) - 0.1 * (&right * &right - &left * &left)]
}

#[expect(clippy::reversed_empty_ranges, reason = "a slice counts those from the end")]
fn maxwell([ez, hx, hy]: [Lazy<'_>; 3]) -> [Lazy<'_>; 3] {
    let hx = hx - 0.5 * (ez.slice(s![.., 1..]) - ez.slice(s![.., ..-1]));
    let hy = hy + 0.5 * (ez.slice(s![1.., ..]) - ez.slice(s![..-1, ..]));
    let curl = hy.slice(s![1.., 1..-1])
        - hy.slice(s![..-1, 1..-1])
        - (hx.slice(s![1..-1, 1..]) - hx.slice(s![1..-1, ..-1]));
    [ez.with(s![1..-1, 1..-1], ez.slice(s![1..-1, 1..-1]) + 0.5 * curl), hx, hy]
}

fn seismic<'a>([now, before]: [Lazy<'a>; 2], speed: &'a steps::Field) -> [Lazy<'a>; 2] {
    let mut curvature = -205.0 / 36.0 * &now;
    for (by, weight) in (1..).zip([8.0_f32 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0]) {
        let moved = |axis, by| now.shift(Axis(axis), by, Border::Wrap);
        curvature =
            curvature + weight * (moved(0, by) + moved(0, -by) + moved(1, by) + moved(1, -by));
    }
    [2.0 * &now - before + 0.1 * speed.lazy() * curvature, now]
}

fn life([alive]: [Expr<'_, u8, Ix2>; 1]) -> [Expr<'_, u8, Ix2>; 1] {
    let rows =
        &alive + alive.shift(Axis(0), 1, Border::Wrap) + alive.shift(Axis(0), -1, Border::Wrap);
    let near = &rows + rows.shift(Axis(1), 1, Border::Wrap) + rows.shift(Axis(1), -1, Border::Wrap)
        - &alive;
    [(near | alive).equal(3)]
}

fn jacobi<'a>(
    [p]: [Expr<'a, f64, Ix2>; 1],
    source: &'a DeviceArray<f64, Ix2>,
) -> [Expr<'a, f64, Ix2>; 1] {
    let moved = |axis, by| p.shift(Axis(axis), by, Border::Wrap);
    let p = (0.25 * (moved(0, 1) + moved(0, -1) + moved(1, 1) + moved(1, -1) - source))
        .with(s![0, ..], 0.0);
    [p.with(s![.., -1], p.slice(s![.., -2]))]
}

fn runge_kutta<'a>([u]: [Lazy<'a>; 1]) -> [Lazy<'a>; 1] {
    let rate = |u: Lazy<'a>| laplacian(&u, 2) + &u - &u * &u * &u;
    let a = rate(u.clone());
    let b = rate(&u + 0.05 * &a);
    let c = rate(&u + 0.05 * &b);
    let d = rate(&u + 0.1 * &c);
    [u + 0.1 / 6.0 * (a + 2.0 * (b + c) + d)]
}

fn tracers<'a>(place: [Lazy<'a, Ix1>; 2], flow: &'a [steps::Field; 2]) -> [Lazy<'a, Ix1>; 2] {
    [0, 1].map(|axis| &place[axis] + steps::bilinear(&flow[axis], place.each_ref()))
}

/// Three kernels, none of which can join another.
fn power_method<'a>([x]: [Lazy<'a>; 1], matrix: &'a steps::Field) -> [Lazy<'a>; 1] {
    let y = (matrix.lazy() * x).sum_along(Axis(1));
    let z = (matrix.lazy() * y).sum_along(Axis(0));
    [&z / z.abs().max_along(..)]
}

fn zeros<const N: usize>(device: &Device, shape: (usize, usize)) -> [steps::Field; N] {
    std::array::from_fn(|_| device.zeros(shape).expect("there is room"))
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let steps = if bench.is_gpu() { 1000 } else { 100 };
    for side in [256, 4096] {
        bench.measure(
            ("jobs", &format!("gray_scott_{side}")),
            16 * side * side,
            Clock::Wall,
            |device| {
                let (_, [u, v]) = noise::<Ix2, 2>(device, (side, side))?;
                checked!([(u / 4.0)?, (v / 4.0)?], steps, steps::gray_scott)
            },
        )?;
    }
    if !bench.is_gpu() {
        return Ok(());
    }
    let mut measure = |id, prepare: &dyn Fn(&Device) -> Result<Call<'static>>| {
        bench.measure(id, 0, Clock::Wall, prepare)
    };
    measure(("jobs", "heat"), &|device| {
        checked!(noise::<Ix3, 1>(device, (512, 512, 512))?.1, 120, |[u]| [
            &u + 0.1 * laplacian(&u, 3)
        ])
    })?;
    measure(("jobs", "optical_flow"), &|device| {
        let (_, fixed) = noise(device, (1080, 1920))?;
        checked!(zeros(device, (1080, 1920)), 200, |flow| steps::optical_flow(flow, &fixed))
    })?;
    measure(("jobs", "denoise"), &|device| {
        let (_, [image]) = noise(device, (4096, 4096))?;
        checked!(zeros(device, (4096, 4096)), 100, |dual| denoise(dual, &image))
    })?;
    measure(("jobs", "lattice_boltzmann"), &|device| {
        let (_, fields, solid) = steps::channel(device, (1024, 4096))?;
        checked!(fields, 100, |fields| steps::lattice_boltzmann(fields, &solid))
    })?;

    measure(("fields", "burgers"), &|device| checked!(noise(device, 1 << 24)?.1, 1000, burgers))?;
    measure(("fields", "maxwell"), &|device| {
        let mut random = Random::new(1);
        let mut field = |shape: (usize, usize)| random.uniform(device, shape);
        checked!([field((3001, 3001))?, field((3001, 3000))?, field((3000, 3001))?], 500, maxwell)
    })?;
    measure(("fields", "seismic"), &|device| {
        let (_, [now, before, speed]) = noise(device, (4096, 4096))?;
        checked!([now, before], 200, |waves| seismic(waves, &speed))
    })?;
    measure(("fields", "life"), &|device| {
        checked!([Random::new(1).integers(device, (100, 100), 0..2)?], 2000, life)
    })?;
    measure(("fields", "jacobi"), &|device| {
        let [start, source] = [1, 2].map(|seed| Random::new(seed).uniform(device, (2048, 2048)));
        let source = source?;
        checked!([start?], 400, |p| jacobi(p, &source))
    })?;
    measure(("fields", "runge_kutta"), &|device| {
        checked!(noise(device, (4096, 4096))?.1, 100, runge_kutta)
    })?;
    measure(("fields", "tracers"), &|device| {
        let ((_, [y, x]), (_, flow)) = (noise(device, 1 << 22)?, noise(device, (1024, 1024))?);
        checked!([(y * 1024.0)?, (x * 1024.0)?], 100, |place| tracers(place, &flow))
    })?;
    measure(("small_calls", "loop_of_3000"), &|device| {
        let (_, [matrix]) = noise(device, (64, 64))?;
        checked!([device.ones((1, 64))?], 1000, |x| power_method(x, &matrix))
    })
}
