//! Separable filters, resizing, remapping and labelling.

use anyhow::{Result, ensure};
use ndarray::{Array2, Ix2, s};
use warpline::{
    Border, Convolvable, Device, DeviceArray, Filter, Label, Remap, Resampling, Resize, Sample,
    Warp,
};

use crate::images::{Shape, bytes_moved, probes, window};
use crate::support::{Bench, Clock, random};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (side, small) = if bench.is_gpu() { (8192, 3000) } else { (4096, 1500) };
    let (grey, odd, rgb) = ((side, side, 1), (side - 3, side - 1, 1), (side, side, 3));
    let (bytes, floats) = (|random: &mut fastrand::Rng| random.u8(..), fastrand::Rng::f32);
    for sigma in [1, 2, 8] {
        gaussian(bench, &format!("f32_{sigma}"), grey, sigma, floats)?;
    }
    gaussian(bench, "f32_2_odd", odd, 2, floats)?;
    gaussian(bench, "u8_2", grey, 2, bytes)?;
    gaussian(bench, "u8_2_rgb", rgb, 2, bytes)?;
    let mean = |window: &[f64]| window.iter().sum::<f64>() / window.len() as f64;
    filter(bench, ("box", "f32_31"), grey, (Filter::uniform([31, 31, 1]), 31), floats, mean)?;
    let least = |window: &[f64]| window.iter().copied().fold(f64::INFINITY, f64::min);
    for (case, shape, size) in
        [("u8_3", grey, 3), ("u8_3_odd", odd, 3), ("u8_31", grey, 31), ("u8_255", grey, 255)]
    {
        filter(
            bench,
            ("minimum", case),
            shape,
            (Filter::minimum([size, size, 1]), size),
            bytes,
            least,
        )?;
    }

    resize(bench, "down", grey, (small, Resampling::Bilinear), floats)?;
    resize(bench, "down_rgb8", rgb, (small, Resampling::Box), bytes)?;
    resize(bench, "down_lanczos", grey, (side / 8, Resampling::Lanczos), floats)?;
    resize(bench, "up_bilinear", (side / 2, side / 2, 1), (side, Resampling::Bilinear), floats)?;
    resize(bench, "up_bicubic", (side / 2, side / 2, 1), (side, Resampling::Bicubic), floats)?;
    remap(bench, side)?;
    label(bench, "blobs", side, 4.0)?;
    label(bench, "noise", side, 0.0)
}

fn tolerance<T>() -> f64 {
    if size_of::<T>() == 1 { 0.51 } else { 1e-5 }
}

fn gaussian<T: Convolvable>(
    bench: &mut Bench<'_>,
    case: &str,
    shape: Shape,
    sigma: usize,
    draw: impl Fn(&mut fastrand::Rng) -> T + Sync,
) -> Result<()> {
    let (size, sigma) = (8 * sigma + 1, sigma as f64);
    let bell = |at: usize| (-0.5 * (at as f64 / sigma - 4.0).powi(2)).exp();
    let weights = Array2::from_shape_fn((size, size), |(y, x)| bell(y) * bell(x));
    let blurred = |window: &[f64]| {
        window.iter().zip(&weights).map(|(a, b)| a * b).sum::<f64>() / weights.sum()
    };
    filter(
        bench,
        ("gaussian", case),
        shape,
        (Filter::gaussian([sigma, sigma, 0.0]), size),
        draw,
        blurred,
    )
}

/// `want` gives the result for the samples of a window of that size.
fn filter<T: Convolvable>(
    bench: &mut Bench<'_>,
    id: (&str, &str),
    shape: Shape,
    (filter, size): (Filter, usize),
    draw: impl Fn(&mut fastrand::Rng) -> T + Sync,
    want: impl Fn(&[f64]) -> f64,
) -> Result<()> {
    bench.measure(id, bytes_moved::<T>(shape), Clock::Device, |device| {
        let (host, filter) = (random(shape, &draw), filter.clone().border(Border::Reflect));
        let image = device.upload(&host)?;
        let mut filtered = filter.run(&image)?;
        for (at, got) in probes(&filtered)?.step_by(size) {
            ensure!(
                (got - want(&window(&host, at, size))).abs() < tolerance::<T>(),
                "wrong result at {at:?}"
            );
        }
        Ok(Box::new(move || Ok(filter.run_into(&image, &mut filtered)?)))
    })
}

fn resize<T: Sample>(
    bench: &mut Bench<'_>,
    case: &str,
    shape: Shape,
    (side, resampling): (usize, Resampling),
    draw: impl Fn(&mut fastrand::Rng) -> T + Sync,
) -> Result<()> {
    let bytes = (bytes_moved::<T>(shape) + bytes_moved::<T>((side, side, shape.2))) / 2;
    let step = shape.0 as f64 / side as f64;
    let sinc = |x: f64| {
        if x == 0.0 { 1.0 } else { (x * std::f64::consts::PI).sin() / x / std::f64::consts::PI }
    };
    let weight = |output: usize, source: usize| {
        let signed = (source as f64 - (output as f64 + 0.5) * step + 0.5) / step.max(1.0);
        match (resampling, signed.abs()) {
            (Resampling::Box, _) if signed > -0.5 && signed <= 0.5 => 1.0,
            (Resampling::Bilinear, x @ ..1.0) => 1.0 - x,
            (Resampling::Bicubic, x @ ..1.0) => (1.5 * x - 2.5) * x * x + 1.0,
            (Resampling::Bicubic, x @ ..2.0) => ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0,
            (Resampling::Lanczos, x @ ..3.0) => sinc(x) * sinc(x / 3.0),
            _ => 0.0,
        }
    };
    bench.measure(("resize", case), bytes, Clock::Device, |device| {
        let (host, resize) =
            (random(shape, &draw), Resize::new((side, side)).resampling(resampling));
        let image = device.upload(&host)?;
        let mut resized = resize.run(&image)?;
        for ((y, x, channel), got) in probes(&resized)? {
            let [down, across] = [y, x].map(|at| {
                let centre = (at as f64 * step) as usize;
                Vec::from_iter(
                    (centre - 32..centre + 32).map(|source| (source, weight(at, source))),
                )
            });
            let terms = down
                .iter()
                .flat_map(|&(y, a)| across.iter().map(move |&(x, b)| ([y, x, channel], a * b)));
            let (sum, total) = terms.fold((0.0, 0.0), |(sum, total), (at, weight)| {
                (sum + weight * host[at].to_f64(), total + weight)
            });
            ensure!((got - sum / total).abs() < tolerance::<T>(), "wrong resize at {y}, {x}");
        }
        Ok(Box::new(move || Ok(resize.run_into(&image, &mut resized)?)))
    })
}

/// A turn of about 30° around the centre, by maps and by its matrix.
fn remap(bench: &mut Bench<'_>, side: usize) -> Result<()> {
    let middle = (side - 1) as f64 / 2.0;
    let matrix = [[0.87, 0.5], [-0.5, 0.87]].map(|[a, b]| [a, b, middle * (1.0 - a - b)]);
    let place = |axis: usize, y: usize, x: usize| {
        matrix[axis][0] * y as f64 + matrix[axis][1] * x as f64 + matrix[axis][2]
    };
    let host = || random((side, side, 1), fastrand::Rng::f32);
    let check = |turned: &_, place: &dyn Fn(usize, usize, usize) -> f64| {
        let host = host();
        for (at, got) in probes::<f32>(turned)? {
            let (y, x) = (place(0, at.0, at.1), place(1, at.0, at.1));
            let near = window(&host, (y as usize, x as usize, 0), 3);
            let along = |at: usize| near[at] + x.fract() * (near[at + 1] - near[at]);
            ensure!(
                (got - along(4) - y.fract() * (along(7) - along(4))).abs() < 1e-5,
                "wrong sample at {at:?}"
            );
        }
        Ok(())
    };
    bench.measure(("remap", "f32"), 16 * side * side, Clock::Device, |device| {
        let map = |axis| {
            device.upload(&Array2::from_shape_fn((side, side), |(y, x)| place(axis, y, x) as f32))
        };
        let (image, rows, columns) = (device.upload(&host())?, map(0)?, map(1)?);
        let mut turned = Remap::new().run(&image, &rows, &columns)?;
        check(&turned, &|axis, y, x| f64::from(place(axis, y, x) as f32))?;
        Ok(Box::new(move || Ok(Remap::new().run_into(&image, &rows, &columns, &mut turned)?)))
    })?;
    bench.measure(("warp", "f32"), 8 * side * side, Clock::Device, |device| {
        let (image, warp) = (device.upload(&host())?, Warp::affine(matrix));
        let mut turned = warp.run(&image)?;
        check(&turned, &place)?;
        Ok(Box::new(move || Ok(warp.run_into(&image, &mut turned)?)))
    })
}

/// The mask is the upper half of noise that has been blurred by this sigma.
fn label(bench: &mut Bench<'_>, case: &str, side: usize, sigma: f64) -> Result<()> {
    bench.measure(("label", case), 5 * side * side, Clock::Device, |device| {
        let noise = device.upload(&random((side, side), fastrand::Rng::f32))?;
        let mask =
            Filter::gaussian([sigma; 2]).border(Border::Reflect).run(&noise)?.greater(0.5)?;
        let (mut labels, count) = Label::new().run(&mask)?;
        check_labels(&mask, &labels, count)?;
        Ok(Box::new(move || Ok(Label::new().run_into(&mask, &mut labels).map(drop)?)))
    })
}

/// Neighbours share a label, new labels come in order, and both back ends count the same regions.
fn check_labels(
    mask: &DeviceArray<u8, Ix2>,
    labels: &DeviceArray<u32, Ix2>,
    count: usize,
) -> Result<()> {
    let (mask, labels, mut seen) = (mask.to_host()?, labels.to_host()?, 0);
    for (&label, &occupied) in labels.iter().zip(&mask) {
        ensure!((label > 0) == (occupied > 0) && label <= seen + 1, "label {label} follows {seen}");
        seen = seen.max(label);
    }
    for (a, b) in [(s![1.., ..], s![..-1, ..]), (s![.., 1..], s![.., ..-1])] {
        let is_joined = |(a, b): (&u32, &u32)| a == b || a.min(b) == &0;
        ensure!(labels.slice(a).iter().zip(labels.slice(b)).all(is_joined), "a region is split");
    }
    let on_cpu = Label::new().run(&Device::cpu().upload(&mask)?)?.1;
    ensure!(count == seen as usize && count == on_cpu, "{count} regions, not {on_cpu}");
    Ok(())
}
