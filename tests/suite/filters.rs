use ndarray::{Array, Array1, Array2, ArrayD, ArrayRef, Axis, Dimension, IxDyn, array, s};
use proptest::prelude::*;
use warpline::{Border, Convolvable, Device, ErrorKind, Filter, Pipeline};

use crate::images::*;
use crate::support::*;

cases![
    worked_examples,
    images_agree_with_the_definition<u8>,
    images_agree_with_the_definition<u16>,
    images_agree_with_the_definition<f32>,
    images_agree_with_the_definition<f64>,
    any_axes_in_any_order<u8>,
    any_axes_in_any_order<f64>,
    short_inner_axes_in_several_passes<u8>,
    short_inner_axes_in_several_passes<u16>,
    short_inner_axes_in_several_passes<f32>,
    a_filter_along_the_channels_is_written,
    windows_of_every_length,
    aligned_bytes_in_windows_of_three,
    long_and_thin,
    a_nan_or_a_huge_value_reaches_only_its_windows,
    channels_may_lie_anywhere,
    images_need_no_scratch,
    streams_through_a_pipeline,
    bad_arguments_are_errors,
    huge_image_counts_its_last_pixel,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Gaussian,
    Uniform,
    Minimum,
    Maximum,
}

const KINDS: [Kind; 4] = [Kind::Gaussian, Kind::Uniform, Kind::Minimum, Kind::Maximum];

/// A sigma whose window is about that long.
fn sigma_for(size: usize) -> f64 {
    (size - 1) as f64 / 8.0
}

fn filter(kind: Kind, sizes: &[usize], border: Border) -> Filter {
    let filter = match kind {
        Kind::Gaussian => Filter::gaussian(Vec::from_iter(sizes.iter().copied().map(sigma_for))),
        Kind::Uniform => Filter::uniform(sizes),
        Kind::Minimum => Filter::minimum(sizes),
        Kind::Maximum => Filter::maximum(sizes),
    };
    filter.border(border)
}

fn oracle<T: Number, D: Dimension>(
    input: &ArrayRef<T, D>,
    kind: Kind,
    sizes: &[usize],
    border: Border,
) -> Array<f64, D> {
    let mut values = input.mapv(T::to_f64);
    for (axis, &size) in sizes.iter().enumerate().filter(|&(_, &size)| size > 1) {
        let sigma = sigma_for(size);
        let size = if kind == Kind::Gaussian { 2 * (4.0 * sigma + 0.5) as usize + 1 } else { size };
        let distances = -(size as isize / 2)..(size as isize + 1) / 2;
        let weight = |at: isize| {
            if kind == Kind::Gaussian { (-0.5 * (at as f64 / sigma).powi(2)).exp() } else { 1.0 }
        };
        let weights = Vec::from_iter(distances.clone().map(weight));
        let total: f64 = weights.iter().sum();
        for mut line in values.lanes_mut(Axis(axis)) {
            let sample =
                |at| inside(border, at, line.len()).map_or(constant_of(border), |at| line[at]);
            let extended = Vec::from_iter(
                (distances.start..line.len() as isize + distances.end - 1).map(sample),
            );
            for (result, window) in line.iter_mut().zip(extended.windows(size)) {
                *result = match kind {
                    _ if window.iter().any(|value| value.is_nan()) => f64::NAN,
                    Kind::Minimum => window.iter().copied().fold(f64::INFINITY, f64::min),
                    Kind::Maximum => window.iter().copied().fold(f64::NEG_INFINITY, f64::max),
                    _ => window.iter().zip(&weights).map(|(a, b)| a * b).sum::<f64>() / total,
                };
            }
        }
    }
    values
}

#[track_caller]
fn assert_filtered<T: Number, D: Dimension>(
    got: &ArrayRef<T, D>,
    input: &ArrayRef<T, D>,
    (kind, sizes, border): (Kind, &[usize], Border),
) {
    let is_exact = matches!(kind, Kind::Minimum | Kind::Maximum);
    assert_samples(
        got,
        &oracle(input, kind, sizes, border),
        if is_exact { 0.0 } else { photo_error::<T>() },
    );
}

fn check<T: Convolvable + Number, D: Dimension>(
    device: &Device,
    input: &ArrayRef<T, D>,
    (kind, sizes, border): (Kind, &[usize], Border),
) -> Result<()> {
    let got = filter(kind, sizes, border).run(&device.upload(input)?)?.to_host()?;
    assert_filtered(&got, input, (kind, sizes, border));
    Ok(())
}

/// The results are SciPy's.
fn worked_examples(device: &Device) -> Result<()> {
    let line = device.upload_slice(&[1.0, 2.0, 8.0, 4.0, 16.0])?;
    let run = |filter: Filter| filter.border(Border::Reflect).run(&line)?.to_host();
    assert_eq!(run(Filter::uniform([4]))?, array![1.5, 3.0, 3.75, 7.5, 11.0]);
    assert_eq!(run(Filter::minimum([2]))?, array![1.0, 1.0, 2.0, 4.0, 4.0]);
    assert_eq!(run(Filter::maximum([2]))?, array![1.0, 2.0, 8.0, 8.0, 16.0]);
    assert_samples(
        &run(Filter::gaussian([1.0]))?,
        &array![1.7206280, 3.3285710, 5.6373702, 8.3982927, 11.9151381],
        1e-7,
    );
    let slope = run(Filter::gaussian([1.0]).derivatives([1]).radii([2]))?;
    assert_samples(&slope, &array![0.8980656, 2.0363415, 2.1230632, 3.4792939, 2.4945066], 1e-7);
    assert_eq!(run(Filter::gaussian([0.0]))?, line.to_host()?);
    assert_eq!(Filter::uniform([3, 3]).run(&device.zeros::<u8, _>((0, 5))?)?.dim(), (0, 5));
    Ok(())
}

fn images_agree_with_the_definition<T: Convolvable + Number>(device: &Device) -> Result<()> {
    let size = || prop_oneof![3 => 1..10_usize, 2 => 10..67_usize];
    let filters = (prop::sample::select(&KINDS), size(), size(), extending_borders());
    let inputs = (shapes(), filters, [placements(), placements()], any::<u64>());
    property(inputs, |(shape, (kind, rows, columns, border), at, seed)| {
        let (image, sizes) = (photo::<T>(shape, seed), [rows, columns, 1]);
        let filter = filter(kind, &sizes, border);
        let got =
            placed_result(device, &image, (shape.0, shape.1), at, |a, b| filter.run_into(a, b))?;
        assert_filtered(&got, &image, (kind, &sizes, border));
        Ok(())
    })
}

fn any_axes_in_any_order<T: Convolvable + Number>(device: &Device) -> Result<()> {
    let size = prop_oneof![3 => Just(1), 3 => 2..8_usize, 1 => 8..90_usize];
    let axes = prop::collection::vec((1..9_usize, size, any::<[u8; 2]>()), 1..=4);
    property((axes, prop::sample::select(&KINDS), extending_borders()), |(axes, kind, border)| {
        let (shape, sizes): (Vec<_>, Vec<_>) = axes.iter().map(|axis| (axis.0, axis.1)).unzip();
        let input: ArrayD<T> = uniform(IxDyn(&shape), (0.0, 256.0), 1);
        let laid_out = |side: usize| {
            let mut order = Vec::from_iter(0..axes.len());
            order.sort_by_key(|&axis| axes[axis].2[side]);
            let mut back = order.clone();
            back.sort_by_key(|&place| order[place]);
            device.upload(&input.view().permuted_axes(order))?.permuted_axes(back)
        };
        let mut output = laid_out(1)?;
        filter(kind, &sizes, border).run_into(&laid_out(0)?, &mut output)?;
        assert_filtered(&output.to_host()?, &input, (kind, &sizes, border));
        Ok(())
    })
}

/// A pass between samples and scratch chooses its kernel by the array's size and its densest axes.
fn short_inner_axes_in_several_passes<T: Convolvable + Number>(device: &Device) -> Result<()> {
    let shape = prop_oneof![
        3 => (1..4_usize, 1..30_usize, 1..40_usize, 1..7_usize),
        1 => (1..3_usize, 80..110_usize, 200..300_usize, 2..5_usize),
    ];
    let size = || prop_oneof![2 => Just(1), 4 => 2..10_usize, 1 => 60..72_usize];
    let sizes = [size(), size(), size(), size()];
    let inputs = (shape, sizes, prop::sample::select(&KINDS), extending_borders());
    property(inputs, |(shape, sizes, kind, border)| {
        check(device, &uniform::<T, _>(shape, (0.0, 256.0), 1), (kind, &sizes, border))
    })
}

fn a_filter_along_the_channels_is_written(device: &Device) -> Result<()> {
    let image = device.full((100, 300, 3), 100_u8)?;
    assert_eq!(Filter::gaussian([0.0, 2.0, 1.0]).run(&image)?.min_max()?, (100, 100));
    Ok(())
}

/// On either side of each length at which a kernel changes its method, on several tiles.
fn windows_of_every_length(device: &Device) -> Result<()> {
    let mut borders = BORDERS[..5].iter().copied().cycle();
    for (index, size) in
        [2, 7, 8, 9, 15, 16, 17, 23, 24, 25, 33, 65, 66, 129, 130].into_iter().enumerate()
    {
        let channels = 1 + index % 4;
        let image = photo::<f32>((34 + size / 2, 280 / channels, channels), 1);
        for kind in [Kind::Gaussian, KINDS[1 + index % 3]] {
            check(device, &image, (kind, &[size, size, 1], borders.next().unwrap()))?;
        }
    }
    for kind in KINDS {
        check(
            device,
            &photo::<u16>((1, 700, 1), 1),
            (kind, &[1, 1001, 1], borders.next().unwrap()),
        )?;
        check(device, &photo::<u8>((5, 4, 3), 1), (kind, &[2001, 30, 9], borders.next().unwrap()))?;
    }
    let ramp = device.upload_slice(&[0.0_f32, 1.0, 2.0])?;
    let flat = Filter::gaussian([1e5]).border(Border::Wrap).run(&ramp)?.to_host()?;
    assert_samples(&flat, &Array1::ones(3), 1e-6);
    Ok(())
}

fn aligned_bytes_in_windows_of_three(device: &Device) -> Result<()> {
    let shapes = [(1, 16, 16), (3, 21, 48), (1, 2, 4112), (2, 1, 32)];
    for (shape, border) in
        shapes.into_iter().flat_map(|shape| BORDERS[..5].iter().map(move |&it| (shape, it)))
    {
        for kind in [Kind::Minimum, Kind::Maximum] {
            check(device, &photo::<u8>(shape, 1), (kind, &[1, 3, 3], border))?;
        }
    }
    let (image, case) =
        (uniform::<u8, _>((70, 512), (0.0, 256.0), 1), (Kind::Minimum, &[3, 3][..], Border::Wrap));
    let mut pipeline = Pipeline::new([device.clone()]).memory_limit(80 << 10);
    assert_filtered(&pipeline.apply(&filter(case.0, case.1, case.2), &image)?, &image, case);
    Ok(())
}

fn long_and_thin(device: &Device) -> Result<()> {
    let shapes = [(1, 66_001, 1), (22_003, 3, 1), (22_003, 1, 3), (3, 11_001, 2), (7400, 3, 3)];
    for ((shape, kind), border) in shapes.into_iter().zip(KINDS.into_iter().cycle()).zip(BORDERS) {
        check(device, &photo::<u8>(shape, 1), (kind, &[5, 4, 1], border))?;
    }
    Ok(())
}

fn a_nan_or_a_huge_value_reaches_only_its_windows(device: &Device) -> Result<()> {
    let mut image: Array2<f32> = uniform((60, 100), (0.0, 1.0), 1);
    (image[[5, 7]], image[[50, 90]], image[[55, 3]]) = (f32::NAN, 1e30, f32::INFINITY);
    for (kind, size) in KINDS.into_iter().flat_map(|kind| [3, 12, 31, 70].map(|size| (kind, size)))
    {
        let got = filter(kind, &[size, size], Border::Reflect).run(&device.upload(&image)?)?;
        let (got, want) = (got.to_host()?, oracle(&image, kind, &[size, size], Border::Reflect));
        let scale = want.mapv(|value| if value.is_finite() { value.max(1.0) } else { 1.0 });
        assert_samples(&(got.mapv(f64::from) / &scale), &(want / &scale), 1e-5);
    }
    Ok(())
}

fn channels_may_lie_anywhere(device: &Device) -> Result<()> {
    with_odd_channels(device, |host, view| {
        let case = (Kind::Gaussian, &[5, 9, 1][..], Border::Mirror);
        assert_filtered(&filter(case.0, case.1, case.2).run(view)?.to_host()?, host, case);
        Ok(())
    })
}

fn images_need_no_scratch(device: &Device) -> Result<()> {
    let image = device.upload(&photo::<u8>((100, 220, 3), 1))?;
    let (mut output, before) = (image.try_clone()?, device.memory_stats().allocations());
    Filter::gaussian([8.0, 8.0, 0.0]).run_into(&image, &mut output)?;
    Filter::minimum([65, 3, 1]).run_into(&image, &mut output)?;
    assert_eq!(device.memory_stats().allocations(), before);

    let volume = device.upload(&photo::<u8>((9, 10, 11), 1))?;
    let mut output = volume.try_clone()?;
    assert_warm_runs_allocate_nothing(device, || {
        Filter::gaussian([1.0; 3]).run_into(&volume, &mut output)
    })
}

fn streams_through_a_pipeline(device: &Device) -> Result<()> {
    let cases = [
        ((60, 80, 2), [8, 3, 1]),
        ((40, 12, 9), [5, 3, 3]),
        ((30, 99, 1), [1, 4, 1]),
        ((3, 90, 1), [20, 2, 1]),
    ];
    for (index, border) in BORDERS[..5].iter().copied().enumerate() {
        for ((shape, sizes), kind) in cases.into_iter().zip(KINDS.into_iter().cycle().skip(index)) {
            let image = photo::<u16>(shape, 1);
            let devices = [device.clone(), Device::cpu()].into_iter().take(1 + index % 2);
            let mut pipeline = Pipeline::new(devices).memory_limit(60 << 10);
            let got = pipeline.apply(&filter(kind, &sizes, border), &image)?;
            assert_filtered(&got, &image, (kind, &sizes, border));
        }
    }
    let (line, mut wrong) = (Array1::<u8>::ones(4), Array1::zeros(5));
    let outcome =
        Pipeline::new([device.clone()]).apply_into(&Filter::uniform([3]), &line, &mut wrong);
    assert_error(outcome, ErrorKind::ShapeMismatch, &["filter", "[5]", "[4]"]);
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (image, mut output) = (device.zeros::<u8, _>((4, 5))?, device.full((4, 5), 7)?);
    let (invalid, mismatch) = (ErrorKind::InvalidArgument, ErrorKind::ShapeMismatch);
    for (filter, kind, word) in [
        (Filter::gaussian([1.0, -1.0]), invalid, "-1.0"),
        (Filter::gaussian([f64::INFINITY, 1.0]), invalid, "inf"),
        (Filter::gaussian([f64::NAN, 1.0]), invalid, "NaN"),
        (Filter::gaussian([1e300, 1.0]), invalid, "1e300"),
        (Filter::gaussian([1.0]), mismatch, "[1.0]"),
        (Filter::uniform([3, 0]), invalid, "[3, 0]"),
        (Filter::minimum([usize::MAX, 1]), invalid, "18446744073709551615"),
        (Filter::maximum([3, 3, 3]), mismatch, "[3, 3, 3]"),
        (Filter::gaussian([1.0; 2]).derivatives([0, 99]), invalid, "[0, 99]"),
        (Filter::gaussian([1.0; 2]).radii([3]), mismatch, "[3]"),
        (Filter::uniform([3, 3]).radii([1, 1]), invalid, "Gaussian"),
        (Filter::uniform([3, 4]).origins([0, 2]), invalid, "[0, 2]"),
        (Filter::uniform([3, 3]).axes([Axis(1); 2]), invalid, "twice"),
        (Filter::uniform([3]).axes([Axis(2)]), invalid, "axis 2"),
        (Filter::uniform([3, 3]).borders([Border::Wrap; 3]), mismatch, "Wrap"),
        (Filter::separable([[1.0], [1e300]]), invalid, "1e300"),
        (Filter::separable([&[1.0][..], &[]]), invalid, "[1, 0]"),
        (Filter::uniform([3, 3]).border(Border::Keep), invalid, "Keep"),
        (Filter::uniform([3, 3]).border(Border::Constant(-1.0)), invalid, "-1.0"),
    ] {
        assert_error(filter.run_into(&image, &mut output), kind, &["filter", word]);
    }
    let wrong = Filter::uniform([3, 3]).run_into(&image, &mut output.slice_mut(s![1.., ..])?);
    assert_error(wrong, mismatch, &["[3, 5]", "[4, 5]"]);
    assert_eq!(output.min_max()?, (7, 7));
    Ok(())
}

fn huge_image_counts_its_last_pixel(device: &Device) -> Result<()> {
    let mut image = device.zeros::<u8, _>((65_537, 65_537))?;
    image.slice_mut(s![-1, -1..])?.fill(1)?;
    for (sizes, count) in [([3, 3], 4), ([5, 1], 3)] {
        let grown = Filter::maximum(sizes).run(&image)?;
        assert_eq!((grown.sum()?, grown.slice(s![-3.., -3..])?.sum()?), (count, count));
    }
    Ok(())
}
