//! Finds a photo's strongest edges, joins them into regions, and paints each region its own colour.
//! The photo goes to the device once, and only two numbers and the picture come back.
//!
//! `cargo run --release --features cli --example edges -- [PHOTO.jpg [PICTURE.ppm]]`

#[expect(dead_code, reason = "this example takes no numbers")]
mod support;

use anyhow::{Context, Result};
use support::{choose_device, timed};
use warpline::ndarray::{Array3, Axis, Ix2, Ix3, s};
use warpline::{Border, DeviceArray, Filter, Label, Random};

/// The share of the pixels that are not on an edge.
const FLAT_SHARE: f64 = 0.9;

fn regions(photo: &DeviceArray<u8, Ix3>) -> warpline::Result<(DeviceArray<u32, Ix2>, usize)> {
    let channel = |at| photo.slice(s![.., .., at]).map(|it| it.into_lazy().cast::<f32>());
    let grey = (0.299 * channel(0)? + 0.587 * channel(1)? + 0.114 * channel(2)?).eval()?;
    let blurred = Filter::gaussian([1.4; 2]).border(Border::Reflect).run(&grey)?;
    let moved = |axis, by| blurred.lazy().shift(Axis(axis), by, Border::Reflect);
    let steepness = (moved(0, 1) - moved(0, -1)).hypot(moved(1, 1) - moved(1, -1)).eval()?;
    Label::new().run(&steepness.greater(steepness.quantile(FLAT_SHARE)?)?)
}

/// The photo, dimmed, under a bright random colour for each region.
fn painted(
    photo: &DeviceArray<u8, Ix3>,
    labels: &DeviceArray<u32, Ix2>,
    count: usize,
) -> warpline::Result<DeviceArray<u8, Ix3>> {
    let palette = Random::new(1).uniform::<f32, _>(photo.device(), (count + 1, 3))?;
    let colours = palette.take(Axis(0), &labels.reshape(labels.len())?)?.into_shape(photo.dim())?;
    let is_edge = labels.view().insert_axis(Axis(2))?.into_lazy().greater(0);
    let dimmed = 0.4 * photo.lazy().cast::<f32>();
    is_edge.if_else(70.0 + 185.0 * colours.lazy(), dimmed).saturating_cast().eval()
}

fn main() -> Result<()> {
    let mut paths = std::env::args_os().skip(1);
    let photo = match paths.next() {
        Some(path) => image::open(&path).with_context(|| format!("cannot read {path:?}"))?,
        None => image::load_from_memory(include_bytes!("data/rocket.jpg"))?,
    };
    let (width, height) = (photo.width() as usize, photo.height() as usize);
    let device = choose_device();
    let photo = device
        .upload(&Array3::from_shape_vec((height, width, 3), photo.into_rgb8().into_raw())?)?;

    // The first run also loads the kernels.
    regions(&photo)?;
    let ((labels, count), took) = timed(&device, || regions(&photo))?;
    println!("{count} regions of edges in {width}×{height} pixels, in {took:.3?}");

    if let Some(path) = paths.next() {
        let pixels = painted(&photo, &labels, count)?.to_vec()?;
        let file = [format!("P6 {width} {height} 255\n").into_bytes(), pixels].concat();
        std::fs::write(&path, file).with_context(|| format!("cannot write {path:?}"))?;
    }
    Ok(())
}
