use anyhow::{Result, ensure};
use ndarray::{ArrayRef2, Axis, s};
use warpline::{Gradient, Real, Sample};

use crate::support::{Bench, Clock, random};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let large: &[_] =
        if bench.is_gpu() { &[(16_384, 16_384), (16_381, 16_383)] } else { &[(8192, 8192)] };
    for &shape in large.iter().chain(&[(2160, 3840)]) {
        measure(bench, "", shape, |random| random.u8(..))?;
        ranges(bench, shape)?;
    }
    if bench.is_gpu() {
        stack(bench, (128, 1080, 1920))?;
        stack(bench, (16_384, 128, 128))?;
    }
    measure(bench, "u16_", (8192, 8192), |random| random.u16(..))?;
    measure(bench, "f32_", (8192, 8192), fastrand::Rng::f32)
}

fn measure<T: Sample>(
    bench: &mut Bench<'_>,
    prefix: &str,
    (height, width): (usize, usize),
    draw: impl Fn(&mut fastrand::Rng) -> T + Sync,
) -> Result<()> {
    let bytes = height * width * (size_of::<T>() + 2 * size_of::<T::Difference>());
    bench.measure(
        ("gradients", &format!("{prefix}{height}x{width}")),
        bytes,
        Clock::Device,
        |device| {
            let host = random((height, width), &draw);
            let image = device.upload(&host)?;
            let edges = Gradient::new().run(&image)?;
            ensure!(
                edges.dx_range()? == edges.dx().min_max()?
                    && edges.dy_range()? == edges.dy().min_max()?
            );
            let (mut dx, mut dy) = edges.into_arrays();
            let rows = s![..;CHECKED_STEP, ..];
            check(&host, &dx.slice(rows)?.to_host()?, &dy.slice(rows)?.to_host()?)?;
            Ok(Box::new(move || {
                Ok(Gradient::new().run_into(&image, &mut dx, &mut dy).map(drop)?)
            }))
        },
    )
}

fn ranges(bench: &mut Bench<'_>, (height, width): (usize, usize)) -> Result<()> {
    let case = format!("{height}x{width}");
    bench.measure(("ranges", &case), height * width, Clock::Device, |device| {
        // No range reaches the limits of its type, so the search cannot stop early.
        let image = device.upload(&random((height, width), |random| random.u8(..200)))?;
        let (ranges, edges) = (Gradient::new().ranges(&image)?, Gradient::new().run(&image)?);
        ensure!(ranges.dx()? == edges.dx().min_max()? && ranges.dy()? == edges.dy().min_max()?);
        Ok(Box::new(move || Ok(Gradient::new().ranges(&image).map(drop)?)))
    })
}

/// Each frame's four extremes are left on the device.
fn stack(bench: &mut Bench<'_>, (frames, height, width): (usize, usize, usize)) -> Result<()> {
    let case = format!("gradients_{frames}x{height}x{width}");
    bench.measure(("stack", &case), 5 * frames * height * width, Clock::Device, |device| {
        let host = random((frames, height, width), |random| random.u8(..200));
        let (stack, gradient) = (device.upload(&host)?, Gradient::new().axes([Axis(1), Axis(2)]));
        let edges = gradient.run(&stack)?;
        let greatest = edges.dx().max_axis(Axis(2))?.max_axis(Axis(1))?;
        ensure!(edges.ranges().dx_of_each()?.1.to_vec()? == greatest.to_vec()?);
        let (mut dx, mut dy) = edges.into_arrays();
        let rows = s![-1, ..;CHECKED_STEP, ..];
        let (last_dx, last_dy) = (dx.slice(rows)?.to_host()?, dy.slice(rows)?.to_host()?);
        check(&host.slice(s![-1, .., ..]), &last_dx, &last_dy)?;
        Ok(Box::new(move || {
            let ranges = gradient.run_into(&stack, &mut dx, &mut dy)?;
            Ok(ranges.dx_of_each().and(ranges.dy_of_each()).map(drop)?)
        }))
    })
}

/// Every row this far apart is checked.
pub const CHECKED_STEP: usize = 61;

/// Compares every [`CHECKED_STEP`]th row of Dx and Dy with the definition.
pub fn check<T: Sample>(
    image: &ArrayRef2<T>,
    dx: &ArrayRef2<T::Difference>,
    dy: &ArrayRef2<T::Difference>,
) -> Result<()> {
    let pixel = |y: usize, x: usize| image.get((y, x)).map_or(0.0, |value| value.to_f64() as f32);
    for (got, (down, right)) in [(dx, (0, 2)), (dy, (2, 0))] {
        for ((row, x), value) in got.indexed_iter() {
            let y = row * CHECKED_STEP;
            let want = pixel(y.wrapping_sub(down), x.wrapping_sub(right)) - pixel(y, x);
            ensure!(value.to_f64() == f64::from(want), "wrong gradient at ({y}, {x})");
        }
    }
    Ok(())
}
