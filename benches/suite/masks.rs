//! Labels of a stack, and the whole job `cells`. benches/peers/programs.py defines both.

use anyhow::{Result, ensure};
use ndarray::{Axis, Ix2, s};
use warpline::{
    Border, Device, DeviceArray, Distance, Filter, Label, Morphology, RegionShapes, RegionValues,
    Regions,
};

use crate::support::{Bench, Clock, random};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.measure(("stack", "label"), 5 * 1000 * 256 * 256, Clock::Device, |device| {
        let masks =
            device.upload(&random((1000, 256, 256), |random| u8::from(random.f32() > 0.7)))?;
        let label = Label::new().axes([Axis(1), Axis(2)]);
        let (mut labels, mut counts) = label.run_with_counts(&masks)?;
        for frame in [0, 617, 999] {
            let alone = Device::cpu().upload(&masks.slice(s![frame, .., ..])?.to_host()?)?;
            let (want, count) = Label::new().run(&alone)?;
            ensure!(
                labels.slice(s![frame, .., ..])?.to_host()? == want.to_host()?,
                "frame {frame} differs"
            );
            ensure!(counts.to_vec()?[frame] as usize == count, "frame {frame} has {count} regions");
        }
        Ok(Box::new(move || Ok(label.run_with_counts_into(&masks, &mut labels, &mut counts)?)))
    })?;
    bench.measure(("jobs", "cells"), 12 * 4096 * 4096, Clock::InARow, |device| {
        let image = device.upload(&random((4096, 4096), fastrand::Rng::f32))?;
        let mut distances = device.zeros(image.dim())?;
        let (shapes, values) = cells(&image, &mut distances)?;
        let (areas, inside) = (shapes.areas().to_vec()?, distances.greater(0.0)?.sum()?);
        ensure!(
            areas.len() > 1000 && areas[1..].iter().sum::<u64>() == inside,
            "the areas are wrong"
        );
        ensure!(areas[0] + inside == image.len() as u64, "the background is wrong");
        ensure!(values.maxima().max()? == image.max()?, "the peaks are wrong");
        Ok(Box::new(move || Ok(cells(&image, &mut distances).map(drop)?)))
    })
}

/// As the peer does, it measures the background too, and gives distances of `f64`.
fn cells(
    image: &DeviceArray<f32, Ix2>,
    distances: &mut DeviceArray<f64, Ix2>,
) -> warpline::Result<(RegionShapes, RegionValues<f32>)> {
    let bright = Filter::gaussian([4.0; 2]).border(Border::Reflect).run(image)?.greater(0.52)?;
    let mask = Morphology::fill_holes().run(&Morphology::opening().run(&bright)?)?;
    let (labels, count) = Label::new().run(&mask)?;
    Distance::euclidean().run_into(&mask, distances)?;
    Regions::new(count + 1).first(0).run_with(&labels, image)
}
