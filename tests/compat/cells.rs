//! An image pipeline: straightens a scanned slide, finds its cells and measures them.

use warpline::ndarray::{Array3, Axis, Ix2, Ix3, s};
use warpline::{
    Border, Connectivity, Device, DeviceArray, Expr, Filter, Gradient, Interpolation, Label,
    Pipeline, Remap, Resampling, Resize, Result, Side, Storage, Warp,
};

const SIZE: (usize, usize) = (48, 64);
/// The row, the column and the radius of each, on the slide.
const CELLS: [[f64; 3]; 3] = [[12.0, 14.0, 6.0], [20.0, 44.0, 9.0], [36.0, 20.0, 4.0]];
const SHEAR: f64 = 0.125;

/// Sheared, at twice the slide's resolution, and with specks of dust.
fn scan() -> Array3<u8> {
    Array3::from_shape_fn((2 * SIZE.0, 2 * SIZE.1, 3), |(row, column, channel)| {
        let y = (row as f64 - 0.5) / 2.0;
        let x = (column as f64 - 0.5) / 2.0 - SHEAR * y;
        let is_cell = CELLS.iter().any(|cell| (y - cell[0]).hypot(x - cell[1]) < cell[2]);
        let is_dust = row % 17 == 3 && column % 19 == 5;
        if is_cell || is_dust { [220, 200, 180][channel] } else { 20 }
    })
}

fn straight_grey(scan: &DeviceArray<u8, Ix3, impl Storage>) -> Result<DeviceArray<u8, Ix2>> {
    let small = Resize::new(SIZE).resampling(Resampling::Box).run(scan)?;
    let shear = Warp::affine([[1.0, 0.0, 0.0], [SHEAR, 1.0, 0.0]]).border(Border::Nearest);
    shear.run(&small)?.lazy().cast::<f32>().mean_axis(Axis(2))?.saturating_cast()
}

#[test]
fn cells_are_counted_and_measured() -> Result<()> {
    let device = Device::best();
    let grey = Filter::gaussian([0.7, 0.7]).run(&straight_grey(&device.upload(&scan())?)?)?;
    let levels = grey.quantiles(&[0.5, 0.99])?;
    assert_eq!(levels, [20.0, 200.0]);
    let mask = grey.greater(((levels[0] + levels[1]) / 2.0) as u8)?;
    let mask = Filter::maximum([3, 3]).run(&Filter::minimum([3, 3]).run(&mask)?)?;
    let (labels, count) = Label::new().connectivity(Connectivity::Full).run(&mask)?;
    assert_eq!(count, CELLS.len());

    let areas = labels.bincount(count + 1)?;
    let labels = labels.into_shape(SIZE.0 * SIZE.1)?;
    for axis in [0, 1] {
        let places = Expr::index(&device, SIZE, Axis(axis)).cast::<f64>().eval()?;
        let mut sums = device.zeros::<f64, _>(count + 1)?;
        sums.scatter_add(Axis(0), &labels, &places.reshape(labels.len())?)?;
        let centres = (sums.lazy() / areas.lazy().cast::<f64>()).eval()?.to_vec()?;
        for (centre, cell) in centres[1..].iter().zip(CELLS) {
            assert!((centre - cell[axis]).abs() < 0.3, "{centre} for {cell:?}");
        }
    }

    let areas = areas.slice(s![1..])?;
    assert_eq!(areas.argsort(Axis(0))?.to_vec()?, [2, 0, 1]);
    assert_eq!(areas.histogram(3, (0.0, 270.0))?.to_vec()?, [1, 1, 1]);
    let classes = device.upload_slice(&[80, 200])?;
    assert_eq!(classes.searchsorted(&areas.sort(Axis(0))?, Side::Left)?.to_vec()?, [0, 1, 2]);
    assert_eq!(labels.nonzero()?.len() as u64, areas.sum()?);
    Ok(())
}

#[test]
fn an_unrolled_cell_has_its_edge_at_its_radius() -> Result<()> {
    let device = Device::best();
    let grey = straight_grey(&device.upload(&scan())?)?;
    let [row, column, radius] = CELLS[1];
    let [turn, reach] = [0, 1].map(|axis| Expr::index(&device, (16, 14), Axis(axis)).cast::<f64>());
    let angle = turn * (std::f64::consts::TAU / 16.0);
    let rows = (row + &reach * angle.sin()).eval()?;
    let columns = (column + &reach * angle.cos()).eval()?;
    let unrolled =
        Remap::new().interpolation(Interpolation::Bilinear).run(&grey, &rows, &columns)?;
    let slopes = Gradient::new().same_size(Border::Nearest).run(&unrolled)?;
    assert_eq!(slopes.dx().argmin_axis(Axis(1))?.to_vec()?, [radius as u64; 16]);
    Ok(())
}

#[test]
fn a_scan_is_blurred_in_bands() -> Result<()> {
    let (device, blur) = (Device::best(), Filter::uniform([5, 5, 1]).border(Border::Reflect));
    let whole = blur.run(&device.upload(&scan())?)?.to_host()?;
    assert_eq!(whole.slice(s![40, 93, ..]).to_vec(), [220, 200, 180]);
    assert_eq!(Pipeline::new([device]).memory_limit(256 << 10).apply(&blur, &scan())?, whole);
    Ok(())
}
