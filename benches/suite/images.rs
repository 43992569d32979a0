//! Median, rotation, convolution, box counting and Mandelbrot.

use anyhow::{Result, ensure};
use ndarray::{Array3, Axis, Ix3, s};
use warpline::{BoxCount, Convolve, DeviceArray, Mandelbrot, Median, Real, Rotate, Sample};

use crate::support::{Bench, Clock, random};

pub type Shape = (usize, usize, usize);

const DEGREES: f64 = 30.0;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let side = if bench.is_gpu() { 8192 } else { 4096 };
    let (grey, odd, rgb) = ((side, side, 1), (side - 3, side - 1, 1), (side, side, 3));
    let (bytes, floats) = (|random: &mut fastrand::Rng| random.u8(..), fastrand::Rng::f32);
    for size in [3, 5, 7, 15, 31] {
        median(bench, &format!("u8_{size}"), grey, size, bytes)?;
        median(bench, &format!("f32_{size}"), grey, size, floats)?;
    }
    for size in [3, 7, 15] {
        median(bench, &format!("u8_{size}_odd"), odd, size, bytes)?;
        median(bench, &format!("u8_{size}_rgb"), rgb, size, bytes)?;
    }
    rotate(bench, "rgba8", (side, side, 4), bytes)?;
    rotate(bench, "rgba8_odd", (odd.0, odd.1, 4), bytes)?;
    rotate(bench, "rgb8", rgb, bytes)?;
    for (suffix, shape) in [("", grey), ("_odd", odd), ("_rgb", rgb)] {
        rotate(bench, &format!("f32{suffix}"), shape, floats)?;
        convolve(bench, &format!("f32_5{suffix}"), shape, 5)?;
    }
    convolve(bench, "f32_31", grey, 31)?;
    stack(bench)?;
    box_count(bench, (2 * side, 2 * side))?;
    box_count(bench, (2 * side - 3, 2 * side - 1))?;
    mandelbrot(bench, side)
}

/// The samples that are checked: scattered over the middle of the image, in every channel.
pub fn probes<T: Real>(
    result: &DeviceArray<T, Ix3>,
) -> Result<impl Iterator<Item = ((usize, usize, usize), f64)> + use<T>> {
    let (first, step) = (result.dim().1 / 4, 97);
    let part = result.slice(s![first..3 * first;step, first..3 * first;step, ..])?.to_host()?;
    let index = move |at: usize| first + at * step as usize;
    let found = part.indexed_iter().map(|((y, x, c), it)| ((index(y), index(x), c), it.to_f64()));
    Ok(Vec::from_iter(found).into_iter())
}

/// The samples of the window around one, row by row.
pub fn window<T: Real>(image: &Array3<T>, (y, x, channel): Shape, size: usize) -> Vec<f64> {
    let around = |at: usize| at - size / 2..=at + size / 2;
    image.slice(s![around(y), around(x), channel]).iter().map(|it| it.to_f64()).collect()
}

pub fn bytes_moved<T>((height, width, channels): Shape) -> usize {
    2 * height * width * channels * size_of::<T>()
}

fn median<T: Sample>(
    bench: &mut Bench<'_>,
    case: &str,
    shape: Shape,
    size: usize,
    draw: impl Fn(&mut fastrand::Rng) -> T + Sync,
) -> Result<()> {
    bench.measure(("median", case), bytes_moved::<T>(shape), Clock::Device, |device| {
        let (host, median) = (random(shape, &draw), Median::new(size));
        let image = device.upload(&host)?;
        let mut smooth = median.run(&image)?;
        for (at, got) in probes(&smooth)? {
            let mut window = window(&host, at, size);
            window.sort_by(f64::total_cmp);
            ensure!(got == window[size * size / 2], "wrong median at {at:?}");
        }
        Ok(Box::new(move || Ok(median.run_into(&image, &mut smooth)?)))
    })
}

fn rotate<T: Sample>(
    bench: &mut Bench<'_>,
    case: &str,
    shape: Shape,
    draw: impl Fn(&mut fastrand::Rng) -> T + Sync,
) -> Result<()> {
    bench.measure(("rotate", case), bytes_moved::<T>(shape), Clock::Device, |device| {
        let (host, rotate) = (random(shape, &draw), Rotate::new(DEGREES));
        let image = device.upload(&host)?;
        let mut turned = rotate.run(&image)?;
        let [middle_y, middle_x] = [shape.0, shape.1].map(|side| (side - 1) as f64 / 2.0);
        let (sin, cos) = DEGREES.to_radians().sin_cos();
        let tolerance = if size_of::<T>() == 1 { 0.52 } else { 1e-5 };
        for (at, got) in probes(&turned)? {
            let (y, x) = (at.0 as f64 - middle_y, at.1 as f64 - middle_x);
            let (y, x) = (middle_y + x * sin + y * cos, middle_x + x * cos - y * sin);
            let near = window(&host, (y as usize, x as usize, at.2), 3);
            let along = |at: usize| near[at] + x.fract() * (near[at + 1] - near[at]);
            let want = along(4) + y.fract() * (along(7) - along(4));
            ensure!((got - want).abs() < tolerance, "wrong rotation at {at:?}");
        }
        Ok(Box::new(move || Ok(rotate.run_into(&image, &mut turned)?)))
    })
}

fn convolve(bench: &mut Bench<'_>, case: &str, shape: Shape, size: usize) -> Result<()> {
    bench.measure(("convolve", case), bytes_moved::<f32>(shape), Clock::Device, |device| {
        let host = random(shape, fastrand::Rng::f32);
        let filter = random((size, size), fastrand::Rng::f64);
        let (image, convolve) = (device.upload(&host)?, Convolve::new(&filter));
        let mut sums = convolve.run(&image)?;
        for (at, got) in probes(&sums)? {
            let terms = window(&host, at, size).into_iter().rev().zip(&filter);
            let want: f64 = terms.map(|(sample, weight)| sample * weight).sum();
            ensure!((got - want).abs() < 1e-5 * want, "wrong convolution at {at:?}");
        }
        Ok(Box::new(move || Ok(convolve.run_into(&image, &mut sums)?)))
    })
}

/// 1,000 images of 256², each on its own.
fn stack(bench: &mut Bench<'_>) -> Result<()> {
    let (shape, axes) = ((1000, 256, 256), [Axis(1), Axis(2)]);
    let (host, filter) = (|| random(shape, fastrand::Rng::f32), random((5, 5), fastrand::Rng::f32));
    // The windows along the top of the last frame, with no sample of its neighbour.
    let check = |result: &DeviceArray<f32, Ix3>, size: usize, want: &dyn Fn(Vec<f32>) -> f32| {
        let (host, top) = (host(), result.slice(s![-1, 0, size / 2..])?.to_vec()?);
        let windows = host.slice(s![-1, ..=size / 2, ..]);
        for (got, window) in top.into_iter().zip(windows.windows((size / 2 + 1, size))) {
            ensure!(
                (got - want(window.iter().copied().collect())).abs() < 1e-4,
                "wrong edge of a frame"
            );
        }
        Ok(())
    };
    bench.measure(("stack", "median"), bytes_moved::<f32>(shape), Clock::Device, |device| {
        let (frames, median) = (device.upload(&host())?, Median::new(3).axes(axes));
        let mut smooth = median.run(&frames)?;
        check(&smooth, 3, &|mut window| {
            window.extend_from_within(..3);
            *window.select_nth_unstable_by(4, f32::total_cmp).1
        })?;
        Ok(Box::new(move || Ok(median.run_into(&frames, &mut smooth)?)))
    })?;
    bench.measure(("stack", "convolve"), bytes_moved::<f32>(shape), Clock::Device, |device| {
        let (frames, convolve) = (device.upload(&host())?, Convolve::new(&filter).axes(axes));
        let mut sums = convolve.run(&frames)?;
        check(&sums, 5, &|window| window.iter().rev().zip(&filter).map(|(a, b)| a * b).sum())?;
        Ok(Box::new(move || Ok(convolve.run_into(&frames, &mut sums)?)))
    })
}

fn box_count(bench: &mut Bench<'_>, (height, width): (usize, usize)) -> Result<()> {
    let case = format!("{height}x{width}");
    bench.measure(("box_count", &case), height * width, Clock::Device, |device| {
        let host = random((height, width), |random| u8::from(random.u8(..) > 250));
        let mask = device.upload(&host)?;
        let boxes = BoxCount::new().run(&mask)?;
        ensure!(boxes.counts()[0] == host.fold(0, |sum, &pixel| sum + usize::from(pixel)));
        ensure!(boxes.counts()[7] == height.div_ceil(128) * width.div_ceil(128));
        Ok(Box::new(move || Ok(BoxCount::new().run(&mask).map(drop)?)))
    })
}

fn mandelbrot(bench: &mut Bench<'_>, side: usize) -> Result<()> {
    const LIMIT: u32 = 1000;
    bench.measure(
        ("mandelbrot", &format!("{side}x{side}")),
        4 * side * side,
        Clock::Device,
        |device| {
            let view = Mandelbrot::new().limit(LIMIT);
            let mut counts = view.run(device, (side, side))?;
            let inside = counts.to_vec()?.into_iter().filter(|&count| count == LIMIT).count();
            // The area of the set is 1.5066, and a little more survives this limit.
            let area = 9.0 * inside as f64 / (side * side) as f64;
            ensure!((1.506..1.515).contains(&area), "the set has the area {area}");
            Ok(Box::new(move || Ok(view.run_into(&mut counts)?)))
        },
    )
}
