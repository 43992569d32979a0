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
    many_quantiles_at_once,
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

fn check_quantiles<T: Real>(got: &[T::Mean], host: &Array2<T>, qs: &[f64])
where
    T::Mean: Real,
{
    let mut sorted = Vec::from_iter(host.iter().map(|it| it.to_f64()));
    sorted.sort_by(compare);
    assert_eq!(got.len(), qs.len());
    for (got, q) in got.iter().map(|it| it.to_f64()).zip(qs) {
        let place = q * (sorted.len() - 1) as f64;
        let (low, high) = (sorted[place as usize], sorted[place.ceil() as usize]);
        if sorted[sorted.len() - 1].is_nan() {
            assert!(got.is_nan(), "at {q}, {got} is not NaN");
        } else if low == high {
            assert_eq!(got, low, "at {q}");
        } else {
            let want = low * (1.0 - place.fract()) + high * place.fract();
            let error = tolerance::<T::Mean>() * low.abs().max(high.abs());
            assert!(
                got.total_cmp(&want).is_eq() || (got - want).abs() <= error,
                "{got} is not {want}"
            );
        }
    }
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
        check_quantiles(&values.view().quantiles(&qs)?, &host, &qs);
        Ok(())
    })
}

fn many_quantiles_at_once(device: &Device) -> Result<()> {
    let host = uniform::<f32, _>((1, 70_000), (-1.0, 1.0), 1);
    let (values, qs) =
        (device.upload(&host)?, Vec::from_iter((0..=300).map(|it| f64::from(it) / 300.0)));
    check_quantiles(&values.quantiles(&qs)?, &host, &qs);
    check_quantiles(&[values.quantile(0.9)?], &host, &[0.9]);
    assert!(values.quantiles(&[])?.is_empty());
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
