//! Finds the patches of a picture that are darker than their surroundings, as stained nuclei are, and
//! measures each. It draws them with their boxes and centroids, brighter the deeper they go.
//!
//! `cargo run --release --features cli --example cells -- [PHOTO.png [PICTURE.ppm]]`

#[expect(dead_code, reason = "this example takes no numbers")]
mod support;

use anyhow::{Context, Result};
use support::{choose_device, timed};
use warpline::ndarray::{Array2, Array3, Axis, Ix2, s};
use warpline::{
    Border, DeviceArray, Distance, Filter, Label, Morphology, Random, RegionShapes, Regions,
};

/// A cell has at most this share of the brightness around it.
const DARKNESS: f32 = 0.8;

/// The cells that are listed, largest first.
const LISTED: usize = 5;

fn segment(grey: &DeviceArray<f32, Ix2>) -> warpline::Result<DeviceArray<u8, Ix2>> {
    let blurred = Filter::gaussian([1.5; 2]).border(Border::Reflect).run(grey)?;
    let around = Filter::uniform([61; 2]).border(Border::Reflect).run(grey)?;
    let dark = blurred.lazy().less(DARKNESS * around.lazy()).eval()?;
    Morphology::fill_holes().run(&Morphology::opening().iterations(2).run(&dark)?)
}

/// The picture, dimmed, under a colour for each cell.
fn painted(
    grey: &DeviceArray<f32, Ix2>,
    labels: &DeviceArray<u32, Ix2>,
    depths: &DeviceArray<f32, Ix2>,
    shapes: &RegionShapes,
) -> warpline::Result<Array3<u8>> {
    let ((height, width), count) = (grey.dim(), shapes.areas().len());
    let palette = Random::new(1).uniform::<f32, _>(grey.device(), (count + 1, 3))?;
    let colours = palette.take(Axis(0), &labels.reshape(labels.len())?)?;
    let colours = colours.into_shape((height, width, 3))?;
    let depth = depths.view().insert_axis(Axis(2))?.into_lazy();
    let dimmed = 0.9 * grey.view().insert_axis(Axis(2))?.into_lazy();
    let tinted = 200.0 * colours.lazy() + 8.0 * &depth;
    let mut picture =
        depth.greater(0.0).if_else(tinted, dimmed).saturating_cast().eval()?.to_host()?;

    let [starts, ends] = [shapes.starts().to_host()?, shapes.ends().to_host()?];
    let centroids = shapes.centroids().to_host()?;
    for cell in 0..count {
        let [top, left] = [0, 1].map(|axis| starts[[cell, axis]] as usize);
        let [bottom, right] = [0, 1].map(|axis| ends[[cell, axis]] as usize - 1);
        let [y, x] = [0, 1].map(|axis| centroids[[cell, axis]].round() as usize);
        for (row, column) in [(top, left), (bottom, right)] {
            picture.slice_mut(s![row, left..=right, ..]).fill(220);
            picture.slice_mut(s![top..=bottom, column, ..]).fill(220);
        }
        picture.slice_mut(s![y..(y + 2).min(height), x..(x + 2).min(width), ..]).fill(0);
    }
    Ok(picture)
}

fn main() -> Result<()> {
    let mut paths = std::env::args_os().skip(1);
    let photo = match paths.next() {
        Some(path) => image::open(&path).with_context(|| format!("cannot read {path:?}"))?,
        None => image::load_from_memory(include_bytes!("data/chelsea.png"))?,
    };
    let (width, height) = (photo.width() as usize, photo.height() as usize);
    let device = choose_device();
    let grey = Array2::from_shape_vec((height, width), photo.into_luma8().into_raw())?;
    let grey = device.upload(&grey)?.cast::<f32>()?;

    let ((labels, depths, (shapes, values)), took) = timed(&device, || {
        let mask = segment(&grey)?;
        let (labels, count) = Label::new().run(&mask)?;
        let measured = Regions::new(count).run_with(&labels, &grey)?;
        Ok((labels, Distance::euclidean().run(&mask)?, measured))
    })?;
    let (areas, means) = (shapes.areas().to_vec()?, values.means().to_vec()?);
    println!("{} cells in {width}x{height} pixels, in {took:.3?}", areas.len());
    let (centroids, mut cells) = (shapes.centroids().to_host()?, Vec::from_iter(0..areas.len()));
    cells.sort_by_key(|&cell| std::cmp::Reverse(areas[cell]));
    for &cell in cells.iter().take(LISTED) {
        let (area, centroid, mean) = (areas[cell], centroids.row(cell), means[cell]);
        println!("{area:7} pixels around {centroid:.1}, of mean brightness {mean:.1}");
    }

    if let Some(path) = paths.next() {
        let pixels = painted(&grey, &labels, &depths, &shapes)?;
        let file = Vec::from_iter(format!("P6 {width} {height} 255\n").bytes().chain(pixels));
        std::fs::write(&path, file).with_context(|| format!("cannot write {path:?}"))?;
    }
    Ok(())
}
