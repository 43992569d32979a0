use ndarray::{Array2, Array3, ArrayRef3, array, s};
use proptest::prelude::*;
use warpline::{Border, Device, ErrorKind, Gradient, Median, Pipeline, Rotate};

use crate::gradient::{self, Pixel};
use crate::images::*;
use crate::support::*;

cases![
    worked_example,
    borders_are_those_of_scipy,
    agrees_with_sorting<u8>,
    agrees_with_sorting<u16>,
    agrees_with_sorting<f32>,
    every_size<u8>,
    every_size<u16>,
    every_size<f32>,
    nan_sorts_last,
    channels_may_lie_anywhere,
    empty_long_and_thin,
    thin_and_transposed_images,
    streams_through_a_pipeline,
    chains_on_the_device,
    bad_arguments_are_errors,
    huge_image_counts_its_last_pixel,
];

fn oracle<T: Pixel>(image: &ArrayRef3<T>, size: usize, border: Border) -> Array3<T> {
    let ((height, width, _), radius) = (image.dim(), size as isize / 2);
    Array3::from_shape_fn(image.dim(), |(y, x, channel)| {
        let mut window = Vec::new();
        for row in (-radius..=radius).map(|down| inside(border, y as isize + down, height)) {
            for column in (-radius..=radius).map(|right| inside(border, x as isize + right, width))
            {
                window.push(match (row.zip(column), border) {
                    (Some((row, column)), _) => image[[row, column, channel]],
                    (None, Border::Constant(value)) => T::of(value),
                    (None, _) => return image[[y, x, channel]],
                });
            }
        }
        let key = |sample: &T| if sample.to_f64().is_nan() { f64::NAN } else { sample.to_f64() };
        *window.select_nth_unstable_by(size * size / 2, |a, b| key(a).total_cmp(&key(b))).1
    })
}

fn check<T: Pixel>(
    device: &Device,
    image: &Array3<T>,
    (size, border): (usize, Border),
    at: [Placement; 2],
) -> Result<()> {
    let (median, (height, width, _)) = (Median::new(size).border(border), image.dim());
    let got = placed_result(device, image, (height, width), at, |a, b| median.run_into(a, b))?;
    assert_same_bits(&got, &oracle(image, size, border));
    Ok(())
}

fn worked_example(device: &Device) -> Result<()> {
    let image = device.upload(&array![[0_u8, 0, 1], [0, 0, 1], [1, 1, 1]])?;
    assert_eq!(Median::new(3).run(&image)?.to_host()?, array![[0, 0, 1], [0, 1, 1], [1, 1, 1]]);
    Ok(())
}

/// Holds the oracle's borders, too, against `scipy.ndimage.median_filter`.
fn borders_are_those_of_scipy(device: &Device) -> Result<()> {
    let image = device.upload(&array![[90_u8, 10, 50, 30], [20, 80, 60, 40], [70, 15, 85, 5]])?;
    let top_rows = [
        [70, 50, 30, 30],
        [60, 50, 40, 40],
        [60, 40, 60, 50],
        [60, 40, 50, 40],
        [77, 77, 77, 77],
        [90, 10, 50, 30],
    ];
    for (border, top_row) in BORDERS.into_iter().zip(top_rows) {
        let smooth = Median::new(5).border(border).run(&image)?;
        assert_eq!(smooth.slice(s![0, ..])?.to_vec()?, top_row, "{border:?}");
    }
    Ok(())
}

fn agrees_with_sorting<T: Pixel>(device: &Device) -> Result<()> {
    let filters = ((0..6_usize).prop_map(|radius| 2 * radius + 1), prop::sample::select(&BORDERS));
    let inputs = (shapes(), filters, [placements(), placements()], any::<u64>());
    property(inputs, |(shape, filter, at, seed)| {
        check(device, &photo::<T>(shape, seed), filter, at)
    })
}

fn every_size<T: Pixel>(device: &Device) -> Result<()> {
    for (size, border) in (1..=31).step_by(2).zip(BORDERS.into_iter().cycle()) {
        let shape = if size < 9 { (75, 1021, 1) } else { (35, 37, 1) };
        let mut image = photo::<T>(shape, size as u64);
        // Ties, as in a flat part of a photo.
        image.slice_mut(s![..20, ..20, ..]).mapv_inplace(|it| T::of((it.to_f64() % 3.0).round()));
        check(device, &image, (size, border), [Placement::Cropped(size % 15 + 1); 2])?;
    }
    Ok(())
}

fn nan_sorts_last(device: &Device) -> Result<()> {
    let odd = [f32::NEG_INFINITY, -0.0, 0.0, 1e-42, f32::INFINITY, f32::NAN, -f32::NAN, -f32::NAN];
    let host = random_bits::<u8, _>((20, 20, 1), 1).mapv(|bits| odd[usize::from(bits) % odd.len()]);
    let one_nan = |image: Array3<f32>| image.mapv(|it| if it.is_nan() { f32::NAN } else { it });
    for (size, border) in [(3, Border::Constant(f64::NAN)), (5, Border::Wrap), (9, Border::Mirror)]
    {
        let got = Median::new(size).border(border).run(&device.upload(&host)?)?.to_host()?;
        assert_same_bits(&one_nan(got), &one_nan(oracle(&host, size, border)));
    }
    Ok(())
}

fn channels_may_lie_anywhere(device: &Device) -> Result<()> {
    with_odd_channels(device, |host, image| {
        for size in [3, 9] {
            let want = oracle(host, size, Border::Nearest);
            assert_same_bits(&Median::new(size).run(image)?.to_host()?, &want);
        }
        Ok(())
    })
}

fn empty_long_and_thin(device: &Device) -> Result<()> {
    for shape in [(0, 5), (5, 0)] {
        assert_eq!(Median::new(3).run(&device.zeros::<u8, _>(shape)?)?.dim(), shape);
    }
    // Beside its own copies, a line's median is that of the line.
    let line = random_bits::<u8, _>(2_100_000, 1);
    let column = device.upload(&line)?.into_shape((line.len(), 1))?;
    for image in [column.view(), column.t()] {
        let got = Median::new(3).run(&image)?.to_vec()?;
        for (got, window) in got[1..].iter().zip(line.to_vec().windows(3)).rev().step_by(997) {
            assert_eq!(*got, *window.to_vec().select_nth_unstable(1).1);
        }
    }
    Ok(())
}

fn thin_and_transposed_images(device: &Device) -> Result<()> {
    let (plain, turned) = (Placement::Plain, Placement::Transposed);
    let mut filters = [3, 5, 7, 9].into_iter().cycle().zip(BORDERS[..5].iter().copied().cycle());
    for shape in THIN_SHAPES.into_iter().chain([(70, 270, 1)]) {
        for at in [[plain; 2], [turned, plain], [Placement::Stepped, turned]] {
            check(device, &photo::<u16>(shape, 1), filters.next().unwrap(), at)?;
        }
    }
    Ok(())
}

fn streams_through_a_pipeline(device: &Device) -> Result<()> {
    for (index, border) in BORDERS.into_iter().enumerate() {
        for (shape, size) in [((90, 300, 2), 7), ((40, 150, 3), 11), ((2, 9, 1), 9), ((0, 4, 1), 3)]
        {
            let (image, median) = (photo::<u16>(shape, 1), Median::new(size).border(border));
            let devices = [device.clone(), Device::cpu()].into_iter().take(1 + index % 2);
            let got = Pipeline::new(devices).memory_limit(100 << 10).apply(&median, &image)?;
            assert_same_bits(&got, &median.run(&device.upload(&image)?)?.to_host()?);
        }
    }
    let (image, mut wrong) = (Array2::<u8>::ones((4, 5)), Array2::zeros((5, 4)));
    let outcome = Pipeline::new([device.clone()]).apply_into(&Median::new(3), &image, &mut wrong);
    assert_error(outcome, ErrorKind::ShapeMismatch, &["median", "[5, 4]", "[4, 5]"]);
    Ok(())
}

fn chains_on_the_device(device: &Device) -> Result<()> {
    let host = photo::<u8>((40, 60, 1), 1);
    let image = device.upload(&host.slice(s![.., .., 0]))?;
    let turned = Rotate::new(90.0).expand(true).run(&Median::new(5).run(&image)?)?;
    let edges = Gradient::new().run(&turned)?;
    let smooth = oracle(&host, 5, Border::Nearest);
    let [want, _] = gradient::oracle(&smooth.slice(s![.., ..;-1, 0]).t());
    assert_eq!(edges.dx().to_host()?, want);

    let mut output = image.try_clone()?;
    assert_warm_runs_allocate_nothing(device, || Median::new(9).run_into(&image, &mut output))
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (image, mut output) = (device.zeros::<u8, _>((3, 4))?, device.full((3, 4), 9_u8)?);
    for size in [0, 4, 33, usize::MAX] {
        let outcome = Median::new(size).run_into(&image, &mut output);
        assert_error(outcome, ErrorKind::InvalidArgument, &["median", &size.to_string(), "odd"]);
    }
    for constant in [-1.0, 0.5, 256.0, f64::NAN] {
        let median = Median::new(3).border(Border::Constant(constant));
        assert_error(median.run_into(&image, &mut output), ErrorKind::InvalidArgument, &["u8"]);
    }
    let median = Median::new(3);
    let outcome = median.run_into(&image.t(), &mut output);
    assert_error(outcome, ErrorKind::ShapeMismatch, &["[3, 4]", "[4, 3]"]);
    let elsewhere = device.new_stream()?.zeros((3, 4))?;
    assert_error(median.run_into(&elsewhere, &mut output), ErrorKind::DeviceMismatch, &[]);
    assert_eq!(output.to_vec()?, [9; 12]);
    let outcome = median.run(&device.zeros::<u8, _>((3, 4, 5, 6))?);
    assert_error(outcome, ErrorKind::ShapeMismatch, &["[3, 4, 5, 6]", "`axes`"]);
    Ok(())
}

fn huge_image_counts_its_last_pixel(device: &Device) -> Result<()> {
    let mut image = device.full((65_600, 65_500), 1_u8)?;
    image.slice_mut(s![-2.., -2..])?.fill(200)?;
    let corner = Median::new(3).run(&image)?.slice(s![-2.., -2..])?.to_host()?;
    assert_eq!(corner, array![[1, 200], [200, 200]]);
    let mut row = image.into_shape((1, 65_600 * 65_500))?;
    row.slice_mut(s![.., -3..-1])?.fill(7)?;
    assert_eq!(Median::new(3).run(&row)?.slice(s![0, -4..])?.to_vec()?, [1, 7, 7, 200]);
    Ok(())
}
