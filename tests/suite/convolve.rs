use ndarray::{Array2, Array3, ArrayRef2, ArrayRef3, array, s};
use proptest::prelude::*;
use warpline::{Border, Convolvable, Convolve, ConvolveMode, Device, ErrorKind, Pipeline, Real};

use crate::images::*;
use crate::support::*;

cases![
    worked_example,
    agrees_with_the_definition<u8>,
    agrees_with_the_definition<u16>,
    agrees_with_the_definition<f32>,
    agrees_with_the_definition<f64>,
    the_largest_box_filter_keeps_the_tolerance,
    a_nan_reaches_only_its_windows,
    a_weight_of_zero_keeps_nan_and_infinity_out<f32>,
    a_weight_of_zero_keeps_nan_and_infinity_out<f64>,
    channels_may_lie_anywhere,
    empty_long_and_thin,
    shape_and_layout_change_no_bit<f32>,
    shape_and_layout_change_no_bit<f64>,
    borders_extend_the_image,
    streams_through_a_pipeline,
    bad_arguments_are_errors,
    huge_image_counts_its_last_pixel,
];

const MODES: [ConvolveMode; 3] = [ConvolveMode::Full, ConvolveMode::Same, ConvolveMode::Valid];

/// The result, and the sum of the magnitudes of each element's terms.
fn oracle<T: Number>(
    image: &ArrayRef3<T>,
    filter: &ArrayRef2<f64>,
    mode: ConvolveMode,
) -> [Array3<f64>; 2] {
    let ((height, width, channels), (rows, columns)) = (image.dim(), filter.dim());
    let mut full =
        [(); 2].map(|()| Array3::zeros((height + rows - 1, width + columns - 1, channels)));
    for ((y, x, channel), sample) in image.indexed_iter() {
        for ((down, right), weight) in filter.indexed_iter().filter(|(_, weight)| **weight != 0.0) {
            let (at, term) = ([y + down, x + right, channel], sample.to_f64() * weight);
            full[0][at] += term;
            full[1][at] += term.abs();
        }
    }
    let kept = |image: usize, filter: usize| match mode {
        ConvolveMode::Full => 0..image + filter - 1,
        ConvolveMode::Valid => filter - 1..image,
        _ => (filter - 1) / 2..(filter - 1) / 2 + image,
    };
    full.map(|full| full.slice_move(s![kept(height, rows), kept(width, columns), ..]))
}

fn check<T: Convolvable + Number>(
    device: &Device,
    image: &Array3<T>,
    (filter, mode): (&Array2<f64>, ConvolveMode),
    at: [Placement; 2],
) -> Result<()> {
    let (convolve, [want, scale]) = (Convolve::new(filter).mode(mode), oracle(image, filter, mode));
    let size = convolve.output_size((image.dim().0, image.dim().1))?;
    let got = placed_result(device, image, size, at, |a, b| convolve.run_into(a, b))?;
    assert_near(&got, &want, &scale);
    Ok(())
}

fn worked_example(device: &Device) -> Result<()> {
    let image = device.upload(&array![[1_u8, 2, 3], [4, 5, 6]])?;
    let full = array![[1, 12, 23, 30], [104, 1245, 2356, 3060], [400, 4500, 5600, 6000]];
    let parts = [s![.., ..], s![..2, ..3], s![1..2, 1..3]];
    for (mode, part) in MODES.into_iter().zip(parts) {
        let convolve = Convolve::new(&array![[1, 100], [10, 1000]].t()).mode(mode);
        assert_eq!(convolve.run(&image)?.to_host()?, full.slice(part).mapv(|it| it as f32));
    }
    Ok(())
}

fn agrees_with_the_definition<T: Convolvable + Number>(device: &Device) -> Result<()> {
    let side = || prop_oneof![3 => 1..7_usize, 1 => 7..21_usize];
    let filters = (side(), side(), prop::sample::select(&MODES));
    let inputs = (shapes(), filters, [placements(), placements()], any::<u64>());
    property(inputs, |(shape, (rows, columns, mode), at, seed)| {
        let size = match mode {
            ConvolveMode::Valid => (rows.min(shape.0), columns.min(shape.1)),
            _ => (rows, columns),
        };
        check(device, &photo::<T>(shape, seed), (&uniform(size, (-1.0, 1.0), seed), mode), at)
    })
}

fn the_largest_box_filter_keeps_the_tolerance(device: &Device) -> Result<()> {
    let (image, filter) =
        (Array3::from_elem((66, 70, 1), 201_u8), Array2::from_elem((63, 63), 0.1));
    check(device, &image, (&filter, ConvolveMode::Same), [Placement::Plain; 2])
}

fn a_nan_reaches_only_its_windows(device: &Device) -> Result<()> {
    let mut image = device.zeros::<f32, _>((40, 40))?;
    image.slice_mut(s![20, 20])?.fill(f32::NAN)?;
    let got = Convolve::new(&Array2::<f32>::ones((3, 11))).run(&image)?.to_host()?;
    for ((y, x), value) in got.indexed_iter() {
        assert_eq!(value.is_nan(), y.abs_diff(20) <= 1 && x.abs_diff(20) <= 5);
    }
    Ok(())
}

fn a_weight_of_zero_keeps_nan_and_infinity_out<T: Convolvable + Number>(
    device: &Device,
) -> Result<()> {
    let cross = array![[0.0, 1.0, 0.0], [1.0, 1.0, 1.0], [0.0, 1.0, -0.0]];
    let sparse = uniform::<f64, _>((11, 12), (-2.0, 1.0), 1).mapv(|weight| weight.max(0.0));
    for shape in [(40, 50, 1), (2, 300, 2), (300, 2, 1)] {
        let mut image = photo::<T>(shape, 1);
        image[[shape.0 / 2, shape.1 / 2, 0]] = T::of(f64::NAN);
        image[[0, 1, 0]] = T::of(f64::INFINITY);
        for filter in [&cross, &sparse, &Array2::zeros((2, 2))] {
            let got = Convolve::new(filter).run(&device.upload(&image)?)?.to_host()?;
            assert_samples(
                &got.mapv(Real::to_f64),
                &oracle(&image, filter, ConvolveMode::Same)[0],
                1e-2,
            );
        }
    }
    Ok(())
}

fn channels_may_lie_anywhere(device: &Device) -> Result<()> {
    let filter = uniform((3, 10), (-1.0, 1.0), 1);
    with_odd_channels(device, |host, image| {
        let [want, scale] = oracle(host, &filter, ConvolveMode::Same);
        assert_near(&Convolve::new(&filter).run(image)?.to_host()?, &want, &scale);
        Ok(())
    })
}

fn empty_long_and_thin(device: &Device) -> Result<()> {
    let filter = array![[1.0, 2.0], [3.0, 4.0]];
    for (mode, shape) in MODES.into_iter().flat_map(|mode| [(mode, (0, 5)), (mode, (5, 0))]) {
        assert!(Convolve::new(&filter).mode(mode).run(&device.zeros::<u8, _>(shape)?)?.is_empty());
    }
    for shape in [(2_100_000, 1, 1), (1, 2_100_000, 1)] {
        let filter = (&filter, ConvolveMode::Same);
        check(device, &photo::<u8>(shape, 1), filter, [Placement::Plain; 2])?;
    }
    Ok(())
}

/// The image among zeros, which is neither thin nor transposed, has the same windows.
fn shape_and_layout_change_no_bit<T: Convolvable + Number>(device: &Device) -> Result<()> {
    let (plain, turned) = (Placement::Plain, Placement::Transposed);
    let sizes = [(5, 5), (2, 11), (10, 3)].into_iter().cycle();
    for (shape, size) in THIN_SHAPES.into_iter().chain([(70, 270, 1)]).zip(sizes) {
        let (image, filter) = (photo::<T>(shape, 1), uniform(size, (-1.0, 1.0), 1));
        let (convolve, [want, scale]) =
            (Convolve::new(&filter), oracle(&image, &filter, ConvolveMode::Same));
        let mut among_zeros = device.zeros((shape.0.max(48), shape.1.max(48), shape.2))?;
        let part = s![..shape.0, ..shape.1, ..];
        among_zeros.slice_mut(part)?.copy_from_host(&image)?;
        let usual = convolve.run(&among_zeros)?.slice(part)?.to_host()?;
        assert_near(&usual, &want, &scale);
        for at in [[plain; 2], [turned, plain], [Placement::Stepped, turned]] {
            let size = (shape.0, shape.1);
            let got = placed_result(device, &image, size, at, |a, b| convolve.run_into(a, b))?;
            assert_same_bits(&got, &usual);
        }
    }
    Ok(())
}

/// The oracle is the valid convolution of the image with its border written out.
fn borders_extend_the_image(device: &Device) -> Result<()> {
    let inputs = (shapes(), (1..12_usize, 1..12_usize), extending_borders(), any::<u64>());
    property(inputs, |((height, width, channels), (rows, columns), border, seed)| {
        let (image, filter) = (
            photo::<u8>((height, width, channels), seed),
            uniform((rows, columns), (-1.0, 1.0), seed),
        );
        let extended = Array3::from_shape_fn(
            (height + rows - 1, width + columns - 1, channels),
            |(y, x, channel)| {
                let within = |at, size: usize, length| {
                    inside(border, at as isize - size as isize / 2, length)
                };
                let at = within(y, rows, height).zip(within(x, columns, width));
                at.map_or(constant_of(border) as u8, |(y, x)| image[[y, x, channel]])
            },
        );
        let [want, scale] = oracle(&extended, &filter, ConvolveMode::Valid);
        let convolve = Convolve::new(&filter).border(border);
        let got = convolve.run(&device.upload(&image)?)?.to_host()?;
        assert_near(&got, &want, &scale);
        let limit = (40 << 10) + 6 * (rows + 8) * width * channels + 2048;
        assert_same_bits(
            &Pipeline::new([device.clone()]).memory_limit(limit).apply(&convolve, &image)?,
            &got,
        );
        Ok(())
    })?;
    let (image, convolve) = (device.zeros::<u8, _>((3, 3))?, Convolve::new(&array![[1]]));
    let full = convolve.clone().mode(ConvolveMode::Full).border(Border::Wrap).run(&image);
    assert_error(full, ErrorKind::InvalidArgument, &["convolve", "Wrap", "Full"]);
    assert_error(convolve.border(Border::Keep).run(&image), ErrorKind::InvalidArgument, &["Keep"]);
    Ok(())
}

fn streams_through_a_pipeline(device: &Device) -> Result<()> {
    let image = photo::<u8>((90, 200, 2), 1);
    for (mode, rows) in MODES.into_iter().flat_map(|mode| [1, 4, 13].map(|rows| (mode, rows))) {
        let convolve = Convolve::new(&uniform::<f32, _>((rows, 3), (-1.0, 1.0), 1)).mode(mode);
        let mut pipeline = Pipeline::new([device.clone()]).memory_limit(80 << 10);
        let whole = convolve.run(&device.upload(&image)?)?.to_host()?;
        assert_same_bits(&pipeline.apply(&convolve, &image)?, &whole);
    }
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (image, mut output) = (device.zeros::<u8, _>((3, 4))?, device.full((3, 4), 9.0)?);
    let mut run = |convolve: Convolve| convolve.run_into(&image, &mut output);
    for shape in [(0, 3), (513, 512), (1, 1 << 40)] {
        let outcome = run(Convolve::new(&array![[1_u8]].broadcast(shape).unwrap()));
        assert_error(outcome, ErrorKind::InvalidArgument, &["convolve", "1 to 262144"]);
    }
    for weight in [f64::NAN, f64::INFINITY, 1e300] {
        let outcome = run(Convolve::new(&array![[1.0, 2.0], [weight, 3.0]]));
        assert_error(outcome, ErrorKind::InvalidArgument, &["weight at [1, 0]"]);
    }
    let tall = Convolve::new(&Array2::<f32>::ones((4, 1)));
    let outcome = run(tall.clone().mode(ConvolveMode::Valid));
    assert_error(outcome, ErrorKind::ShapeMismatch, &["[4, 1]", "[3, 4]"]);
    let outcome = run(tall.clone().mode(ConvolveMode::Full));
    assert_error(outcome, ErrorKind::ShapeMismatch, &["[3, 4]", "[6, 4]"]);
    let elsewhere = device.new_stream()?.zeros::<u8, _>((3, 4))?;
    assert_error(tall.run_into(&elsewhere, &mut output), ErrorKind::DeviceMismatch, &[]);
    assert_eq!(output.to_vec()?, [9.0; 12]);
    assert_warm_runs_allocate_nothing(device, || tall.run_into(&image, &mut output))
}

fn huge_image_counts_its_last_pixel(device: &Device) -> Result<()> {
    let mut image = device.full((46_341, 46_341), 1_u8)?;
    image.slice_mut(s![-1, -1])?.fill(200)?;
    let sums = Convolve::new(&array![[1, 1]]).mode(ConvolveMode::Full).run(&image)?;
    assert_eq!(sums.slice(s![-1, -3..])?.to_vec()?, [2.0, 201.0, 200.0]);
    Ok(())
}
