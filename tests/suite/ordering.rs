//! sort, argsort, searchsorted and quantile.

use ndarray::{Array2, Axis, aview1, s};
use proptest::prelude::*;
use warpline::{Device, ErrorKind, Real, Side};

use crate::patterns::{HUGE, PATTERNS, Pattern, compare, huge_bytes, patterns, scratch_of};
use crate::support::*;

cases! {
    sorts<u8>, sorts<i8>, sorts<i16>, sorts<u32>, sorts<i64>, sorts<f32>, sorts<f64>,
    a_sort_needs_little_scratch,
    searches<i8>, searches<u16>, searches<i32>, searches<u64>, searches<f32>, searches<f64>,
    quantiles<i8>, quantiles<u16>, quantiles<i32>, quantiles<u64>, quantiles<f32>, quantiles<f64>,
    quantiles_of_lines<i8>, quantiles_of_lines<u16>, quantiles_of_lines<i64>, quantiles_of_lines<f32>,
    quantiles_of_lines<f64>, quantiles_of_frames_take_no_scratch, quantiles_of_a_long_line,
    bad_arguments_are_errors,
    huge_sort_and_quantile,
}

fn check_sort<T: Real>(
    device: &Device,
    host: &Array2<T>,
    axis: Axis,
    [from, to]: [Placement; 2],
) -> Result<()> {
    let (mut sorted, mut order) = (host.clone(), Array2::<u64>::zeros(host.dim()));
    for (mut line, mut order) in sorted.lanes_mut(axis).into_iter().zip(order.lanes_mut(axis)) {
        let mut pairs = Vec::from_iter(line.iter().copied().zip(0..));
        pairs.sort_by(|a, b| compare(&a.0, &b.0));
        pairs.into_iter().enumerate().for_each(|(at, pair)| (line[at], order[at]) = pair);
    }
    let mut input = Placed::new(device, host, from)?;
    let (mut out, mut indices) =
        (Placed::output(device, host.dim(), to)?, Placed::output(device, host.dim(), to)?);
    input.view().argsort_into(axis, &mut indices.view_mut())?;
    assert_same_bits(&indices.read()?, &order);
    input.view().sort_into(axis, &mut out.view_mut())?;
    assert_same_bits(&out.read()?, &sorted);
    input.view_mut().sort_in_place(axis)?;
    assert_same_bits(&input.read()?, &sorted);
    Ok(())
}

fn sorts<T: Number>(device: &Device) -> Result<()> {
    let shapes = prop_oneof![(0..40_usize, 0..40_usize), (1..4_usize, 1..700_usize)];
    let inputs = (shapes, 0..2_usize, patterns(), [placements(), placements()], any::<u64>());
    property(inputs, |(shape, axis, pattern, placements, seed)| {
        check_sort(device, &pattern.values::<T>(shape, seed), Axis(axis), placements)
    })?;
    // On a GPU, these lie around what a block sorts alone, a tile and a chunk.
    use Placement::{Cropped, Flipped, Plain, RowsIn, Transposed};
    let long = [
        ((1, 20_001), 1, [Plain, Plain]),
        ((2, 16_385), 1, [RowsIn(1), Plain]),
        ((2, 4352), 1, [Cropped(3), Flipped]),
        ((4353, 2), 0, [Plain, Plain]),
        ((8192, 1), 0, [Flipped, Transposed]),
        ((2, 5000), 1, [Plain, Cropped(1)]),
    ];
    for (pattern, (shape, axis, placements)) in PATTERNS.into_iter().zip(long) {
        check_sort(device, &pattern.values::<T>(shape, 1), Axis(axis), placements)?;
    }
    Ok(())
}

fn a_sort_needs_little_scratch(device: &Device) -> Result<()> {
    const COUNT: usize = 1 << 16;
    let host = random_bits::<f32, _>(COUNT, 1);
    let queue = device.new_stream()?;
    let mut keys = queue.upload(&host)?;
    assert!(scratch_of(&queue, || keys.sort_in_place(Axis(0)))? <= 4 * COUNT * 11 / 10);
    let (keys, mut order) = (device.upload(&host)?, device.zeros(COUNT)?);
    assert!(scratch_of(device, || keys.argsort_into(Axis(0), &mut order))? <= 12 * COUNT * 11 / 10);
    Ok(())
}

fn searches<T: Number>(device: &Device) -> Result<()> {
    let inputs = (0..200_usize, (0..9_usize, 0..40_usize), patterns(), placements(), any::<u64>());
    property(inputs, |(length, shape, pattern, placement, seed)| {
        let mut sorted = pattern.values::<T>((1, length), seed);
        sorted.as_slice_mut().unwrap().sort_by(compare);
        let host = pattern.values::<T>(shape, seed);
        let (line, values) =
            (Placed::new(device, &sorted, placement)?, Placed::new(device, &host, placement)?);
        let line = line.view().slice_move(s![0, ..])?;
        let before =
            host.map(|it| sorted.iter().filter(|at| compare(*at, it).is_lt()).count() as u64);
        assert_eq!(line.searchsorted(&values.view(), Side::Left)?.to_host()?, before);
        let mut out = Placed::output(device, shape, placement)?;
        line.searchsorted_into(&values.view(), Side::Right, &mut out.view_mut())?;
        let up_to =
            host.map(|it| sorted.iter().filter(|at| compare(*at, it).is_le()).count() as u64);
        assert_eq!(out.read()?, up_to);
        Ok(())
    })
}

/// `got` has a result for each q, of these values.
fn check_quantiles(got: &[f64], mut sorted: Vec<f64>, qs: &[f64], tolerance: f64) {
    sorted.sort_by(compare);
    assert_eq!(got.len(), qs.len());
    for (&got, q) in got.iter().zip(qs) {
        if sorted.last().is_none_or(|it| it.is_nan()) {
            assert!(got.is_nan(), "at {q}, {got} is not NaN");
            continue;
        }
        let place = q * (sorted.len() - 1) as f64;
        let (low, high) = (sorted[place as usize], sorted[place.ceil() as usize]);
        if low == high {
            assert_eq!(got, low, "at {q}");
        } else {
            let want = low * (1.0 - place.fract()) + high * place.fract();
            let is_near = (got - want).abs() <= tolerance * low.abs().max(high.abs());
            assert!(
                got == want || (got.is_nan() && want.is_nan()) || is_near,
                "{got} is not {want}"
            );
        }
    }
}

fn floats<'a, T: Real>(values: impl IntoIterator<Item = &'a T>) -> Vec<f64> {
    values.into_iter().map(|it| it.to_f64()).collect()
}

fn quantiles<T: Number<Mean: Real>>(device: &Device) -> Result<()> {
    let qs =
        proptest::collection::vec(prop_oneof![1 => Just(0.0), 1 => Just(1.0), 4 => 0.0..1.0], 1..6);
    let inputs = ((1..9_usize, 1..600_usize), patterns(), placements(), qs, any::<u64>());
    property(inputs, |(shape, pattern, placement, qs, seed)| {
        let mut host = pattern.values::<T>(shape, seed);
        if seed % 4 > 0 {
            host.mapv_inplace(|it| if it.to_f64().is_nan() { T::of(1.0) } else { it });
        }
        let values = Placed::new(device, &host, placement)?;
        let got = floats(&values.view().quantiles(&qs)?);
        check_quantiles(&got, floats(&host), &qs, tolerance::<T::Mean>());
        Ok(())
    })
}

fn quantiles_of_lines<T: Number<Mean: Real>>(device: &Device) -> Result<()> {
    use Placement::{Cropped, Flipped, Plain, Stepped};
    let many = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.77, 0.999, 1.0];
    // On a GPU: a block's sort, a block for each line or group of lines, several blocks, and a sort.
    let cases: [(_, _, _, &[f64]); 7] = [
        ((3, 70), 0, Plain, &[0.5, 0.9]),
        ((5, 100), 1, Flipped, &many),
        ((2, 4401), 1, Cropped(1), &[0.37, 1.0]),
        ((4400, 3), 0, Plain, &[0.5]),
        ((1, 33_000), 1, Flipped, &[0.0, 0.99]),
        ((8300, 3), 0, Stepped, &[0.6]),
        ((4400, 2), 0, Plain, &many),
    ];
    for (turn, (shape, axis, placement, qs)) in cases.into_iter().enumerate() {
        let pattern =
            [Pattern::RandomBits, Pattern::Special, Pattern::Ties][(turn + size_of::<T>()) % 3];
        let mut host = pattern.values::<T>(shape, turn as u64);
        let first = host.index_axis_mut(Axis(1 - axis), 0);
        first.into_iter().filter(|it| it.to_f64().is_nan()).for_each(|it| *it = T::of(1.0));
        let values = Placed::new(device, &host, placement)?;
        let mut out = Placed::output(device, (qs.len(), host.len_of(Axis(1 - axis))), placement)?;
        values.view().quantiles_axes_into(qs, [Axis(axis)], &mut out.view_mut())?;
        let (all, numbers) =
            (out.read()?, values.view().nanquantiles_axes(qs, [Axis(axis)])?.to_host()?);
        for (at, line) in host.lanes(Axis(axis)).into_iter().enumerate() {
            let (mut line, error) = (floats(line), tolerance::<T::Mean>());
            check_quantiles(&floats(all.column(at)), line.clone(), qs, error);
            line.retain(|it| !it.is_nan());
            check_quantiles(&floats(numbers.index_axis(Axis(1), at)), line, qs, error);
        }
    }
    Ok(())
}

fn quantiles_of_frames_take_no_scratch(device: &Device) -> Result<()> {
    let host = uniform::<f32, _>((3, 70, 80), (0.0, 1.0), 1);
    let (frames, mut out) = (device.upload(&host)?, device.zeros((1, 3))?);
    let within = [Axis(2), Axis(1)];
    assert!(scratch_of(device, || frames.quantiles_axes_into(&[0.99], within, &mut out))? <= 1024);
    let (medians, rows) =
        (frames.median_axes(within)?.to_vec()?, frames.median_axes([Axis(0), Axis(2)])?);
    for ((frame, high), median) in host.outer_iter().zip(out.to_vec()?).zip(medians) {
        check_quantiles(&floats(&[high, median]), floats(frame), &[0.99, 0.5], 1e-6);
    }
    check_quantiles(
        &floats(&rows.to_vec()?[5..6]),
        floats(host.slice(s![.., 5, ..])),
        &[0.5],
        1e-6,
    );
    assert_eq!(frames.slice(s![..0, .., ..])?.median_axis(Axis(1))?.dim(), (0, 80));
    assert_error(
        frames.slice(s![..0, .., ..])?.median_axis(Axis(0)),
        ErrorKind::Empty,
        &["[0, 70, 80]"],
    );
    assert_error(frames.median_axes([Axis(1); 2]), ErrorKind::InvalidArgument, &["axis 1"]);
    assert_error(frames.quantile_axis(0.5, Axis(3)), ErrorKind::InvalidArgument, &["axis 3"]);
    Ok(())
}

/// The CPU counts such a line in bins, and counts the crowded bin of the zeros again.
fn quantiles_of_a_long_line(device: &Device) -> Result<()> {
    let length = if device.info().ordinal().is_some() { 40_000 } else { 263_000 };
    let host = ndarray::Array1::from_shape_fn(length, |at| {
        (at * 7919 % length).saturating_sub(9000) as f32
    });
    let (values, qs) =
        (device.upload(&host)?, Vec::from_iter((0..=300).map(|it| f64::from(it) / 300.0)));
    let sorted = Vec::from_iter((0..length).map(|at| at.saturating_sub(9000) as f64));
    for qs in [&qs[..], &[0.9, 0.01, 9000.5 / (length - 1) as f64, 1.0], &[]] {
        check_quantiles(&floats(&values.quantiles(qs)?), sorted.clone(), qs, 1e-6);
    }
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let values = device.upload(&Pattern::Ties.values::<f32>((2, 3), 1))?;
    let (mut out, mut order) = (device.full((3, 2), 5.0)?, device.full((3, 2), 5)?);
    assert_error(values.sort(Axis(2)), ErrorKind::InvalidArgument, &["sort", "axis 2"]);
    assert_error(values.sort_into(Axis(0), &mut out), ErrorKind::ShapeMismatch, &["[3, 2]"]);
    assert_error(values.argsort_into(Axis(0), &mut order), ErrorKind::ShapeMismatch, &["argsort"]);
    let line = device.upload(&aview1(&[1.0]))?;
    assert_error(
        line.searchsorted_into(&values, Side::Left, &mut order),
        ErrorKind::ShapeMismatch,
        &[],
    );
    let elsewhere = values.to_device(&device.new_stream()?)?;
    assert_error(line.searchsorted(&elsewhere, Side::Left), ErrorKind::DeviceMismatch, &["values"]);
    assert_eq!((out.to_vec()?, order.to_vec()?), (vec![5.0; 6], vec![5; 6]));
    for (q, word) in [(1.5, "1.5"), (-0.1, "-0.1"), (f64::NAN, "NaN")] {
        assert_error(values.quantiles(&[0.5, q]), ErrorKind::InvalidArgument, &["quantile", word]);
    }
    assert_error(device.zeros::<u8, _>((0, 3))?.quantile(0.5), ErrorKind::Empty, &["[0, 3]"]);
    Ok(())
}

fn huge_sort_and_quantile(device: &Device) -> Result<()> {
    let bytes = huge_bytes(device)?;
    assert_eq!(bytes.quantiles(&[0.5, 1.0])?, [0.0, 9.0]);
    let sorted = bytes.sort(Axis(0))?;
    assert_eq!((sorted.slice(s![-4..])?.to_vec()?, sorted.sum()?), (vec![0, 3, 9, 9], 21));
    let places = sorted.searchsorted(&device.upload_slice(&[9])?, Side::Left)?;
    assert_eq!(places.to_vec()?, [HUGE as u64 - 2]);
    Ok(())
}
