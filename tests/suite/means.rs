//! What every weighted mean of an image must do, at the ends of its type and over long windows.

use ndarray::{Array2, Array3, Ix3, s};
use warpline::{
    Border, Convolvable, Device, DeviceArray, Filter, Remap, Resampling, Resize, Rotate, Warp,
};

use crate::images::*;
use crate::support::*;

cases![
    filters_keep_ones_and_the_greatest_numbers<f32>,
    filters_keep_ones_and_the_greatest_numbers<f64>,
    a_box_of_any_size_keeps_whole_numbers,
    a_box_over_no_data_is_its_mean,
    resizes_keep_ones_and_the_greatest_numbers,
    warps_keep_ones_and_the_greatest_numbers,
    a_long_resize_does_not_drift,
    a_long_filter_does_not_drift,
];

type Image<T> = DeviceArray<T, Ix3>;

/// `mean` gets an image whose colours are all alike, and their value. Ones must stay exactly 1, and
/// the greatest numbers finite. With alpha, the last channel varies and is not checked.
fn check<T: Number>(
    device: &Device,
    (shape, has_alpha): (Shape, bool),
    what: &dyn std::fmt::Debug,
    mean: impl Fn(&Image<T>, f64) -> warpline::Result<Image<T>>,
) -> Result<()> {
    let greatest = if size_of::<T>() == 4 { f32::MAX.into() } else { f64::MAX };
    let colours = s![.., .., ..shape.2 - usize::from(has_alpha)];
    for (value, error) in [(1.0, 0.0), (greatest, tolerance::<T>()), (-greatest, tolerance::<T>())]
    {
        let mut image = uniform::<T, _>(shape, (0.5, 1.0), 1);
        image.slice_mut(colours).fill(T::of(value));
        for got in mean(&device.upload(&image)?, value)?.to_host()?.slice(colours) {
            let is_right = (got.to_f64() / value - 1.0).abs() <= error;
            assert!(is_right, "{what:?} of {shape:?} times {value:e} gave {:e}", got.to_f64());
        }
    }
    Ok(())
}

fn filters_keep_ones_and_the_greatest_numbers<T: Convolvable + Number>(
    device: &Device,
) -> Result<()> {
    let sigmas = [0.13, 0.3, 0.7, 1.0, 1.3, 2.0, 3.1, 5.0, 8.0, 11.0, 40.0];
    let gaussians = sigmas.map(|sigma| Filter::gaussian([sigma, 0.8 * sigma, 0.0]));
    let boxes = [2, 3, 7, 11, 41, 47, 70, 110].map(|size| Filter::uniform([size, size, 1]));
    let others = [Filter::gaussian([1.0, 1.5, 0.6]), Filter::uniform([3, 5, 7])];
    let filters = gaussians.iter().chain(&boxes).chain(&others);
    let shapes = [(36, 40, 1), (3, 150, 2)];
    for (filter, shape) in filters.flat_map(|filter| shapes.map(|shape| (filter, shape))) {
        check::<T>(device, (shape, false), filter, |image, value| {
            let border = if shape.2 == 1 { Border::Constant(value) } else { Border::Reflect };
            filter.clone().border(border).run(image)
        })?;
    }
    Ok(())
}

fn a_box_of_any_size_keeps_whole_numbers(device: &Device) -> Result<()> {
    let line = device.full(150, 255_f32)?;
    for size in 1..=130 {
        assert_eq!(Filter::uniform([size]).run(&line)?.to_vec()?, [255.0; 150], "{size}");
    }
    Ok(())
}

fn a_box_over_no_data_is_its_mean(device: &Device) -> Result<()> {
    let line = device.upload_slice(&[0.0, f32::MIN, f32::MIN, 0.0, f32::MAX, f32::INFINITY])?;
    let half = f32::MAX / 2.0;
    let want = [0.0, -half, f32::MIN, -half, half, f32::INFINITY];
    assert_eq!(Filter::uniform([2]).run(&line)?.to_vec()?, want);
    Ok(())
}

fn resizes_keep_ones_and_the_greatest_numbers(device: &Device) -> Result<()> {
    let changes =
        [((13, 17), (31, 40)), ((40, 50), (27, 23)), ((70, 90), (7, 11)), ((140, 300), (1, 2))];
    let methods = [Resampling::Box, Resampling::Bilinear, Resampling::Bicubic, Resampling::Lanczos];
    for (((height, width), size), method) in
        changes.into_iter().flat_map(|change| methods.map(|method| (change, method)))
    {
        for (channels, has_alpha) in [(1, false), (2, true)] {
            let resize = Resize::new(size).resampling(method).weight_by_alpha(has_alpha);
            let case = ((height, width, channels), has_alpha);
            check::<f32>(device, case, &resize, |image, _| resize.run(image))?;
        }
    }
    Ok(())
}

fn warps_keep_ones_and_the_greatest_numbers(device: &Device) -> Result<()> {
    let [rows, columns] = [1, 2].map(|seed| uniform::<f32, _>((40, 70), (-3.0, 60.0), seed));
    let (rows, columns) = (device.upload(&rows)?, device.upload(&columns)?);
    for (channels, has_alpha) in [(1, false), (3, false), (2, true), (4, true)] {
        let case = ((90, 100, channels), has_alpha);
        let warp = Warp::affine([[0.87, 0.31, 0.001], [-0.29, 0.93, 7.3]]);
        let warp = warp.border(Border::Mirror).weight_by_alpha(has_alpha);
        check::<f32>(device, case, &warp, |image, _| warp.run(image))?;
        let remap = Remap::new().border(Border::Wrap).weight_by_alpha(has_alpha);
        check::<f32>(device, case, &remap, |image, _| remap.run(image, &rows, &columns))?;
        let rotate = Rotate::new(31.0).weight_by_alpha(has_alpha);
        check::<f32>(device, case, &rotate, |image, _| {
            rotate.run(image)?.slice_move(s![25..65, 30..70, ..])
        })?;
    }
    Ok(())
}

fn a_long_resize_does_not_drift(device: &Device) -> Result<()> {
    let shapes = [(1, 100_000), (100_000, 1), (3000, 16), (128, 128), (500, 500)];
    for (shape, method) in shapes
        .into_iter()
        .flat_map(|shape| [Resampling::Box, Resampling::Bilinear].map(|method| (shape, method)))
    {
        let pixel = Resize::new((1, 1)).resampling(method).run(&device.full(shape, 65_001_u16)?)?;
        assert_eq!(pixel.to_vec()?, [65_001], "{shape:?}, {method:?}");
    }

    // Each sample keeps its own share, on either side of where the CPU starts a new chunk.
    let mut row = Array3::<f32>::zeros((2, 9000, 2));
    (row[[0, 2047, 0]], row[[1, 2048, 1]], row[[1, 8999, 0]]) = (6e3, 12e3, 18e3);
    let thirds = Resize::new((1, 3)).resampling(Resampling::Box).run(&device.upload(&row)?)?;
    let want = ndarray::array![[[1.0, 2.0], [0.0, 0.0], [3.0, 0.0]]];
    assert_samples(&thirds.to_host()?, &want, 1e-5);
    Ok(())
}

fn a_long_filter_does_not_drift(device: &Device) -> Result<()> {
    let flat = Array2::from_elem((3, 1500), 65_001_u16);
    for filter in [
        Filter::uniform([1, 256]),
        Filter::uniform([500, 500]),
        Filter::uniform([1, 100_000]),
        Filter::gaussian([0.0, 300.0]),
    ] {
        let got = filter.clone().border(Border::Wrap).run(&device.upload(&flat)?)?;
        assert_eq!(got.min_max()?, (65_001, 65_001), "{filter:?}");
    }
    Ok(())
}
