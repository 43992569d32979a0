//! Whole programs, as a user writes them. benches/peers/jobs.py defines each, and has its Python.

use std::f32::consts::FRAC_1_SQRT_2;

use anyhow::{Result, ensure};
use ndarray::{Array3, Axis, Ix1, Ix2, Ix3, s};
use warpline::{Border, Device, DeviceArray, Filter, Label, Random, Resampling, Resize, Warp};

use crate::support::{Bench, Clock, random};

type Vector = DeviceArray<f32, Ix1>;
type Field = DeviceArray<f32, Ix2>;

fn magnitude(image: &DeviceArray<u8, Ix2>) -> warpline::Result<Field> {
    let moved = |axis, by| image.lazy().shift(Axis(axis), by, Border::Constant(0.0)).cast::<f32>();
    let [dy, dx] = [0, 1].map(|axis| moved(axis, 1) - moved(axis, -1));
    (&dx * &dx + &dy * &dy).sqrt().eval()
}

fn black_scholes([spot, strike, time]: &[Vector; 3]) -> warpline::Result<Vector> {
    let spread = 0.2 * time.lazy().sqrt();
    let d = ((spot.lazy() / strike).ln() + 0.07 * time.lazy()) / &spread;
    let [high, low] = [d.clone(), d - spread].map(|d| 0.5 * (-FRAC_1_SQRT_2 * d).erfc());
    (high * spot - (-0.05 * time.lazy()).exp() * strike * low).eval()
}

fn monte_carlo(device: &Device, random: &mut Random) -> warpline::Result<f32> {
    let z = random.lazy_normal::<f32, _>(device, 1 << 26);
    (100.0 * (0.03_f32 + 0.2 * z).exp() - 100.0).maximum(0.0).mean()
}

/// The count of regions, and the preview.
fn edges(frame: &DeviceArray<u8, Ix3>) -> warpline::Result<(usize, Array3<u8>)> {
    let channel = |at| frame.slice(s![.., .., at]).map(|it| it.into_lazy().cast::<f32>());
    let grey = (0.299 * channel(0)? + 0.587 * channel(1)? + 0.114 * channel(2)?).eval()?;
    let blurred = Filter::gaussian([1.4; 2]).border(Border::Reflect).run(&grey)?;
    let moved = |axis, by| blurred.lazy().shift(Axis(axis), by, Border::Reflect);
    let size = (moved(0, 1) - moved(0, -1)).hypot(moved(1, 1) - moved(1, -1)).eval()?;
    let (_, count) = Label::new().run(&size.greater(size.quantile(0.9)?)?)?;
    Ok((count, Resize::new((540, 960)).resampling(Resampling::Box).run(frame)?.to_host()?))
}

/// Smooth shapes in four levels of each colour, with a little noise.
fn frame(device: &Device, random: &mut Random) -> warpline::Result<DeviceArray<u8, Ix3>> {
    let zoom =
        Warp::affine([[89.0 / 2159.0, 0.0, 0.0], [0.0, 159.0 / 3839.0, 0.0]]).size((2160, 3840));
    let smooth = zoom.run(&random.uniform::<f32, _>(device, (90, 160, 3))?)?;
    let noise = random.lazy_uniform::<f32, _>(device, smooth.dim());
    ((4.0 * smooth.lazy()).floor() * 64.0 + 24.0 * noise).cast().eval()
}

/// The price of a call in `f64`.
fn price(spot: f64, strike: f64, time: f64) -> f64 {
    let (spread, normal) = (0.2 * time.sqrt(), |d: f64| 0.5 * libm::erfc(-d / 2_f64.sqrt()));
    let d = ((spot / strike).ln() + 0.07 * time) / spread;
    spot * normal(d) - strike * (-0.05 * time).exp() * normal(d - spread)
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.measure(("jobs", "magnitude"), 5 * 8192 * 8192, Clock::InARow, |device| {
        let host = random((8192, 8192), |random| random.u8(..));
        let image = device.upload(&host)?;
        let at = |y: usize, x: usize| host.get((y, x)).copied().map_or(0.0, f32::from);
        for ((y, x), &got) in magnitude(&image)?.to_host()?.indexed_iter() {
            let (dx, dy) =
                (at(y, x.wrapping_sub(1)) - at(y, x + 1), at(y.wrapping_sub(1), x) - at(y + 1, x));
            ensure!(got == (dx * dx + dy * dy).sqrt(), "the magnitude at {y}, {x} is {got}");
        }
        Ok(Box::new(move || Ok(magnitude(&image).map(drop)?)))
    })?;

    bench.measure(("jobs", "black_scholes"), 16 << 24, Clock::InARow, |device| {
        let draws = random((3, 1 << 24), fastrand::Rng::f32);
        let hosts = [(0, 50.0, 100.0), (1, 50.0, 100.0), (2, 0.1, 2.0)]
            .map(|(row, least, span)| &draws.row(row) * span + least);
        let inputs =
            [device.upload(&hosts[0])?, device.upload(&hosts[1])?, device.upload(&hosts[2])?];
        for (index, got) in black_scholes(&inputs)?.to_vec()?.into_iter().enumerate().step_by(101) {
            let [spot, strike, time] = hosts.each_ref().map(|host| f64::from(host[index]));
            ensure!((f64::from(got) - price(spot, strike, time)).abs() < 1e-5 * (spot + strike));
        }
        Ok(Box::new(move || Ok(black_scholes(&inputs).map(drop)?)))
    })?;

    bench.measure(("jobs", "edges"), 0, Clock::Wall, |device| {
        let mut random = Random::new(0);
        let frames = (0..8).map(|_| frame(device, &mut random)).collect::<Result<Vec<_>, _>>()?;
        let (host, (count, preview)) = (frames[0].to_host()?, edges(&frames[0])?);
        // Rounding moves a few pixels across the threshold.
        let on_cpu = edges(&Device::cpu().upload(&host)?)?.0;
        ensure!(
            count > 1000 && count.abs_diff(on_cpu) < count / 100,
            "{count} regions, not {on_cpu}"
        );
        for (&got, block) in preview.iter().zip(host.exact_chunks((4, 4, 1))) {
            let sum = block.fold(0, |sum, &sample| sum + u32::from(sample));
            ensure!(
                sum.abs_diff(16 * u32::from(got)) <= 8,
                "the preview has {got} for a sum of {sum}"
            );
        }
        Ok(Box::new(move || Ok(frames.iter().try_for_each(|frame| edges(frame).map(drop))?)))
    })?;

    if !bench.is_gpu() {
        return Ok(());
    }
    bench.measure(("jobs", "monte_carlo"), 0, Clock::Wall, |device| {
        let (device, mut random) = (device.clone(), Random::new(0));
        let (got, want) =
            (monte_carlo(&device, &mut random)?, price(100.0, 100.0, 1.0) * 0.05_f64.exp());
        ensure!((f64::from(got) - want).abs() < 0.01, "the mean payoff is {got}, not {want}");
        Ok(Box::new(move || Ok(monte_carlo(&device, &mut random).map(drop)?)))
    })
}
