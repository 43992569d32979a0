use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayRef2, s};
use warpline::Twist;

use crate::support::{Bench, Clock, random};

pub const ANGLE: f64 = 0.7;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let large: &[_] = if bench.is_gpu() { &[(64_000_000, 4), (64_000_000, 3)] } else { &[] };
    for &(count, width) in large.iter().chain(&[(960_002, 4)]) {
        bench.measure(
            ("twist", &format!("{count}x{width}")),
            8 * count * width,
            Clock::Device,
            |device| {
                let host = points(count, width);
                let rest = device.upload(&host)?;
                let mut posed = Twist::new(ANGLE).run(&rest)?;
                let rows = s![..;-997, ..];
                check(&host.slice(rows), &posed.slice(rows)?.to_host()?)?;
                Ok(Box::new(move || Ok(Twist::new(ANGLE).run_into(&rest, &mut posed)?)))
            },
        )?;
    }
    if bench.is_gpu() { poses(bench, 2000, 30_000) } else { Ok(()) }
}

fn poses(bench: &mut Bench<'_>, poses: usize, count: usize) -> Result<()> {
    bench.measure(("stack", "twist"), 12 * poses * count, Clock::InARow, |device| {
        let (host, mut angles) = (points(count, 3), random(poses, fastrand::Rng::f32));
        angles[poses - 1] = ANGLE as f32;
        let (rest, angles) = (device.upload(&host)?, device.upload(&angles)?);
        let mut posed = Twist::new(0.0).angles(&angles)?.run(&rest)?;
        check(&host, &posed.slice(s![-1, .., ..])?.to_host()?)?;
        Ok(Box::new(move || Ok(Twist::new(0.0).angles(&angles)?.run_into(&rest, &mut posed)?)))
    })
}

pub fn points(count: usize, width: usize) -> Array2<f32> {
    random((count, width), |random| 6.0 * random.f32() - 3.0)
}

pub fn check(rest: &ArrayRef2<f32>, posed: &ArrayRef2<f32>) -> Result<()> {
    for (p, got) in rest.rows().into_iter().zip(posed.rows()) {
        let (sin, cos) = (ANGLE as f32 * p[1]).sin_cos();
        let want = [p[0] * cos - p[2] * sin, p[1], p[0] * sin + p[2] * cos];
        ensure!(
            want.iter().zip(got).all(|(want, got)| (want - got).abs() < 1e-5),
            "{p} became {got}"
        );
    }
    Ok(())
}
