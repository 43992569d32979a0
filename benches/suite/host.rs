//! Whole jobs, from host array to host array.

use anyhow::Result;
use ndarray::{Array2, ArrayRef2, s};
use warpline::{Gradient, Pipeline, Twist};

use crate::sparse::{self, Pattern, Workload};
use crate::support::{Bench, Clock, random};
use crate::{gradients, twist};

const STREAMING_LIMIT: usize = 256 << 20;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    reused_gradients(bench, "reused", (16_384, 16_384), usize::MAX)?;
    reused_gradients(bench, "reused_2160x3840", (2160, 3840), usize::MAX)?;
    reused_gradients(bench, "reused_512x512", (512, 512), usize::MAX)?;
    if bench.is_gpu() {
        reused_gradients(bench, "limited_16384x16384", (16_384, 16_384), STREAMING_LIMIT)?;
        reused_gradients(bench, "limited_50000x50000", (50_000, 50_000), STREAMING_LIMIT)?;
    }

    let shape = (16_384, 16_384);
    bench.measure(("host_gradients", "new"), 5 * shape.0 * shape.1, Clock::Wall, |device| {
        let (image, mut pipeline) = (image(shape), Pipeline::new([device.clone()]));
        let edges = pipeline.gradients(&Gradient::new(), &image)?;
        check_gradients(&image, edges.dx(), edges.dy())?;
        Ok(Box::new(move || Ok(pipeline.gradients(&Gradient::new(), &image).map(drop)?)))
    })?;
    bench.measure(("host_gradients", "ranges"), shape.0 * shape.1, Clock::Wall, |device| {
        let (mut image, mut pipeline) = (image(shape), Pipeline::new([device.clone()]));
        image.mapv_inplace(|value| value / 2);
        image[[0, 9000]] = 255;
        anyhow::ensure!(pipeline.gradient_ranges(&Gradient::new(), &image)?.dy()?.0 == -255);
        Ok(Box::new(move || Ok(pipeline.gradient_ranges(&Gradient::new(), &image).map(drop)?)))
    })?;

    bench.measure(("host_twist", "960002x4"), 32 * 960_002, Clock::Wall, |device| {
        let (rest, twist) = (twist::points(960_002, 4), Twist::new(twist::ANGLE));
        let mut pipeline = Pipeline::new([device.clone()]);
        let mut posed = pipeline.twist(&twist, &rest)?;
        twist::check(&rest, &posed)?;
        Ok(Box::new(move || Ok(pipeline.twist_into(&twist, &rest, &mut posed)?)))
    })?;

    bench.measure(("host_sparse", "reused"), 24 * sparse::ROWS, Clock::Wall, |device| {
        let work = Workload::new(Pattern::Random, 3000, 6);
        let (matrix, mut dense) = (work.matrix(device)?, device.upload(&work.dense)?);
        let mut product = matrix.matmul(&dense)?;
        let mut kept = product.to_host()?;
        work.check(&kept.slice(s![..;sparse::CHECKED_STEP, ..]))?;
        Ok(Box::new(move || {
            dense.copy_from_host(&work.dense)?;
            matrix.matmul_into(&dense, &mut product)?;
            Ok(product.copy_to_host(&mut kept)?)
        }))
    })
}

fn reused_gradients(
    bench: &mut Bench<'_>,
    case: &str,
    shape: (usize, usize),
    limit: usize,
) -> Result<()> {
    bench.measure(("host_gradients", case), 5 * shape.0 * shape.1, Clock::Wall, |device| {
        let (image, mut pipeline) =
            (image(shape), Pipeline::new([device.clone()]).memory_limit(limit));
        let (mut dx, mut dy) = pipeline.gradients(&Gradient::new(), &image)?.into_arrays();
        check_gradients(&image, &dx, &dy)?;
        Ok(Box::new(move || {
            Ok(pipeline.gradients_into(&Gradient::new(), &image, &mut dx, &mut dy).map(drop)?)
        }))
    })
}

fn image(shape: (usize, usize)) -> Array2<u8> {
    random(shape, |random| random.u8(..))
}

fn check_gradients(image: &Array2<u8>, dx: &ArrayRef2<i16>, dy: &ArrayRef2<i16>) -> Result<()> {
    let rows = s![..;gradients::CHECKED_STEP, ..];
    gradients::check(image, &dx.slice(rows), &dy.slice(rows))
}
