use std::f64::consts::PI;

use ndarray::{Array2, Array3, ArrayRef3, Axis, array, s};
use proptest::prelude::*;
use warpline::{Device, ErrorKind, Resampling, Resize, Sample};

use crate::images::*;
use crate::support::*;

cases![
    worked_examples,
    agrees_with_the_definition<u8>,
    agrees_with_the_definition<u16>,
    agrees_with_the_definition<i16>,
    agrees_with_the_definition<f32>,
    agrees_with_the_definition<f64>,
    a_large_alpha_does_not_overflow<f32>,
    a_large_alpha_does_not_overflow<f64>,
    strong_changes_over_several_tiles,
    hidden_colour_never_bleeds,
    a_nan_reaches_only_its_windows,
    channels_may_lie_anywhere,
    bad_arguments_are_errors,
    huge_image_counts_its_last_pixel,
];

const METHODS: [Resampling; 5] = [
    Resampling::Nearest,
    Resampling::Box,
    Resampling::Bilinear,
    Resampling::Bicubic,
    Resampling::Lanczos,
];

/// The weight of each source sample, in a row for each output.
fn weights(method: Resampling, from: usize, to: usize) -> Array2<f64> {
    let step = from as f64 / to as f64;
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let all = Array2::from_shape_fn((to, from), |(output, at)| {
        let (centre, at) = ((output as f64 + 0.5) * step, at as f64);
        let signed = (at - centre + 0.5) * (1.0 / step.max(1.0));
        let (x, reach) = (signed.abs(), 0.5 * step.max(1.0));
        // Pillow asks both whether a sample is in a box's window and whether it has weight there.
        let is_in_box =
            ((centre - reach + 0.5).floor()..(centre + reach + 0.5).floor()).contains(&at);
        match method {
            Resampling::Nearest if centre.floor() == at => 1.0,
            Resampling::Box if is_in_box && signed > -0.5 && signed <= 0.5 => 1.0,
            Resampling::Bilinear if x < 1.0 => 1.0 - x,
            Resampling::Bicubic if x < 1.0 => 1.5 * x.powi(3) - 2.5 * x * x + 1.0,
            Resampling::Bicubic if x < 2.0 => -0.5 * x.powi(3) + 2.5 * x * x - 4.0 * x + 2.0,
            Resampling::Lanczos if x < 3.0 => sinc(x) * sinc(x / 3.0),
            _ => 0.0,
        }
    });
    &all / &all.sum_axis(Axis(1)).insert_axis(Axis(1))
}

fn oracle<T: Number>(
    image: &ArrayRef3<T>,
    (rows, columns): (usize, usize),
    method: Resampling,
) -> Array3<f64> {
    let (height, width, channels) = image.dim();
    let (down, across) = (weights(method, height, rows), weights(method, width, columns));
    let mut result = Array3::zeros((rows, columns, channels));
    for channel in 0..channels {
        let plane = image.slice(s![.., .., channel]).mapv(T::to_f64);
        result.slice_mut(s![.., .., channel]).assign(&down.dot(&plane).dot(&across.t()));
    }
    result
}

fn check<T: Sample + Number>(
    device: &Device,
    image: &Array3<T>,
    (size, method): ((usize, usize), Resampling),
    at: [Placement; 2],
) -> Result<()> {
    let resize = Resize::new(size).resampling(method);
    let got = placed_result(device, image, size, at, |a, b| resize.run_into(a, b))?;
    let error = if method == Resampling::Nearest { 0.0 } else { photo_error::<T>() };
    assert_samples(&got, &oracle(image, size, method), error);
    Ok(())
}

/// The results are Pillow's.
fn worked_examples(device: &Device) -> Result<()> {
    let line = device.upload(&array![[1.0_f32, 2.0, 8.0, 4.0, 16.0]])?;
    let shrunk = [[2.0, 4.0], [3.667, 10.0], [3.136, 8.636], [2.71, 9.158], [2.418, 9.367]];
    let grown = [
        [1.0, 2.0, 2.0, 8.0, 4.0, 4.0, 16.0],
        [1.0, 2.0, 2.0, 8.0, 4.0, 4.0, 16.0],
        [1.0, 1.571, 3.714, 8.0, 5.143, 9.143, 16.0],
        [0.942, 1.161, 3.641, 8.0, 4.268, 9.019, 16.699],
        [1.071, 0.791, 4.089, 8.0, 3.704, 9.023, 17.064],
    ];
    for ((method, shrunk), grown) in METHODS.into_iter().zip(shrunk).zip(grown) {
        for want in [&shrunk[..], &grown[..]] {
            let got = Resize::new((1, want.len())).resampling(method).run(&line)?.to_host()?;
            assert_samples(&got.row(0), &ndarray::aview1(want), 1e-3);
        }
    }
    Ok(())
}

fn agrees_with_the_definition<T: Sample + Number>(device: &Device) -> Result<()> {
    let side = || prop_oneof![1..8_usize, 8..90_usize];
    let resizes = ((side(), side()), prop::sample::select(&METHODS));
    let inputs = (shapes(), resizes, [placements(), placements()], any::<u64>());
    property(inputs, |(shape, resize, at, seed)| {
        check(device, &photo::<T>(shape, seed), resize, at)
    })
}

fn strong_changes_over_several_tiles(device: &Device) -> Result<()> {
    let changes = [
        ((40, 150, 1), (130, 300)),
        ((100, 400, 3), (37, 146)),
        ((70, 1100, 1), (18, 280)),
        ((90, 500, 3), (2, 1)),
        ((17, 700, 2), (70, 30)),
        ((1, 1, 4), (70, 70)),
        ((600, 16, 1), (230, 6)),
        ((2400, 5, 1), (1, 1)),
        ((3, 9000, 1), (5, 2)),
        ((9, 7, 37), (4, 11)),
        ((2, 40, 260), (1, 3)),
    ];
    for ((shape, size), method) in
        changes.into_iter().flat_map(|it| METHODS.map(|method| (it, method)))
    {
        check(device, &photo::<u8>(shape, 1), (size, method), [Placement::Plain; 2])?;
    }
    Ok(())
}

fn hidden_colour_never_bleeds(device: &Device) -> Result<()> {
    for (channels, size, method) in [
        (2, (50, 150), Resampling::Bilinear),
        (4, (7, 9), Resampling::Box),
        (4, (25, 70), Resampling::Bilinear),
        (4, (3, 2), Resampling::Bilinear),
    ] {
        let mut image = photo::<u8>((30, 80, channels), 1);
        image.slice_mut(s![..12, ..30, -1]).fill(0);
        let exact = image.mapv(f64::from);
        let alpha = oracle(&exact.slice(s![.., .., -1..]), size, method);
        let weighted = oracle(&(&exact * &exact.slice(s![.., .., -1..])), size, method);
        let mut want =
            (weighted / &alpha).mapv(|colour| if colour.is_nan() { 0.0 } else { colour });
        want.slice_mut(s![.., .., -1..]).assign(&alpha);
        let resize = Resize::new(size).resampling(method).weight_by_alpha(true);
        assert_samples(&resize.run(&device.upload(&image)?)?.to_host()?, &want, 1e-2);
    }
    Ok(())
}

fn a_large_alpha_does_not_overflow<T: Sample + Number>(device: &Device) -> Result<()> {
    let colour = if size_of::<T>() == 4 { 1e38 } else { 1e308 };
    let mut image = uniform::<T, _>((40, 70, 2), (2.0, 65_535.0), 1);
    image.slice_mut(s![.., .., 0]).fill(T::of(colour));
    for size in [(50, 75), (9, 11), (1, 2)] {
        let resize = Resize::new(size).weight_by_alpha(true);
        for got in resize.run(&device.upload(&image)?)?.to_host()?.slice(s![.., .., 0]) {
            assert!((got.to_f64() / colour - 1.0).abs() < tolerance::<T>(), "{got} in {size:?}");
        }
    }
    Ok(())
}

fn a_nan_reaches_only_its_windows(device: &Device) -> Result<()> {
    let mut image = Array2::<f32>::ones((21, 30));
    image[[10, 13]] = f32::NAN;
    for (size, method) in
        [(21, 30), (63, 90), (7, 10)].into_iter().flat_map(|it| METHODS.map(|method| (it, method)))
    {
        let got = Resize::new(size).resampling(method).run(&device.upload(&image)?)?.to_host()?;
        let (down, across) = (weights(method, 21, size.0), weights(method, 30, size.1));
        for ((y, x), value) in got.indexed_iter() {
            // A weight at a root of the filter may or may not round to zero.
            let weight = (down[[y, 10]] * across[[x, 13]]).abs();
            let is_far = (y as f64 * 21.0 / size.0 as f64 - 10.0).abs() > 10.0 || size == (21, 30);
            assert!(
                if weight > 1e-9 { value.is_nan() } else { !(is_far && value.is_nan()) },
                "{value} at {y}, {x}"
            );
        }
    }
    Ok(())
}

fn channels_may_lie_anywhere(device: &Device) -> Result<()> {
    with_odd_channels(device, |host, view| {
        for size in [(80, 100), (9, 20)] {
            let want = oracle(host, size, Resampling::Bilinear);
            assert_samples(&Resize::new(size).run(view)?.to_host()?, &want, photo_error::<u8>());
        }
        Ok(())
    })
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (image, mut output) = (device.zeros::<u8, _>((4, 5, 3))?, device.full((2, 2, 3), 7)?);
    for (resize, kind, word) in [
        (Resize::new((0, 2)), ErrorKind::InvalidArgument, "[0, 2]"),
        (Resize::new((2, 3)), ErrorKind::ShapeMismatch, "[2, 3, 3]"),
        (Resize::new((2, 2)).weight_by_alpha(true), ErrorKind::ShapeMismatch, "has 3"),
    ] {
        assert_error(resize.run_into(&image, &mut output), kind, &["resize", word]);
    }
    assert_eq!(output.min_max()?, (7, 7));
    let resize = Resize::new((2, 2));
    assert_error(resize.run(&device.zeros::<u8, _>((0, 5))?), ErrorKind::Empty, &["[0, 5]"]);
    assert_error(Resize::new((usize::MAX, 2)).run(&image), ErrorKind::OutOfMemory, &["resize"]);
    assert_warm_runs_allocate_nothing(device, || resize.run_into(&image, &mut output))
}

fn huge_image_counts_its_last_pixel(device: &Device) -> Result<()> {
    let mut small = device.zeros::<u8, _>((8193, 8193))?;
    small.slice_mut(s![-1, -1..])?.fill(200)?;
    let large = Resize::new((65_544, 65_544)).resampling(Resampling::Nearest).run(&small)?;
    assert_eq!(large.slice(s![-8.., -8..])?.min_max()?, (200, 200));
    let back = Resize::new(small.dim()).resampling(Resampling::Box).run(&large)?;
    assert_eq!(back.to_host()?, small.to_host()?);
    Ok(())
}
