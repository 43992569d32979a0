//! Sums, means, dot products, extremes, truth and running sums.

use ndarray::{Array2, Axis, s};
use proptest::prelude::*;
use warpline::{Device, ErrorKind, Real};

use crate::numbers::{Value, Wide, assert_value, awkward_values, c32, c64, values, widened};
use crate::support::*;

cases![
    sums<u8>,
    sums<u16>,
    sums<u32>,
    sums<u64>,
    sums<i8>,
    sums<i16>,
    sums<i32>,
    sums<i64>,
    sums<f32>,
    sums<f64>,
    sums<c32>,
    sums<c64>,
    extremes<u8>,
    extremes<u16>,
    extremes<u32>,
    extremes<u64>,
    extremes<i8>,
    extremes<i16>,
    extremes<i32>,
    extremes<i64>,
    extremes<f32>,
    extremes<f64>,
    long_sums_are_accurate_and_repeat,
    long_lines_take_several_passes,
    any_axis_of_many,
    empty_arrays,
    misfits_leave_the_output_alone,
    warm_calls_allocate_nothing,
];

fn shapes() -> impl Strategy<Value = (usize, usize)> {
    prop_oneof![
        6 => (1..40_usize, 1..40_usize),
        1 => (1..3_usize, 4000..20_000_usize),
        2 => (1100..1300_usize, 16..18_usize),
        1 => (1..40_usize, Just(32)),
    ]
}

/// All the elements as one line, or each line along an axis.
fn lines<T: Copy>(array: &Array2<T>, axis: Option<Axis>) -> Vec<Vec<T>> {
    match axis {
        None => vec![array.iter().copied().collect()],
        Some(axis) => array.lanes(axis).into_iter().map(|line| line.to_vec()).collect(),
    }
}

/// The sum up to each term, and that of the magnitudes.
fn running_sums(terms: impl Iterator<Item = Wide>) -> Vec<(Wide, f64)> {
    let add = |(sum, size): &mut (Wide, f64), term: Wide| {
        *sum = match (*sum, term) {
            (Wide::Integer(a), Wide::Integer(b)) => Wide::Integer(a.wrapping_add(b)),
            (a, b) => Wide::Complex(a.complex() + b.complex()),
        };
        *size += term.complex().norm();
        Some((*sum, *size))
    };
    terms.scan((Wide::Integer(0), 0.0), add).collect()
}

fn product((a, b): (&Wide, &Wide)) -> Wide {
    match (*a, *b) {
        (Wide::Integer(a), Wide::Integer(b)) => Wide::Integer(a.wrapping_mul(b)),
        (a, b) => Wide::Complex(a.complex() * b.complex()),
    }
}

fn sums<T: Value<Sum: Value, Mean: Value>>(device: &Device) -> Result<()> {
    let error = if size_of::<<T::Mean as warpline::Number>::Part>() == 4 { 1e-6 } else { 1e-12 };
    let axes = prop::option::weighted(0.7, (0..2_usize).prop_map(Axis));
    property(
        (shapes(), axes, placements(), placements(), any::<u64>()),
        |(shape, axis, p, q, seed)| {
            let hosts = [seed, !seed].map(|seed| values::<T, _>(shape, seed));
            let (a, b) = (Placed::new(device, &hosts[0], p)?, Placed::new(device, &hosts[1], q)?);
            let (a, b) = (a.view(), b.view());
            let (sums, means, dots, counts, running) = match axis {
                None => {
                    let truth = (a.count_nonzero()? as u64, a.any()?.into(), a.all()?.into());
                    (
                        vec![a.sum()?],
                        vec![a.mean()?],
                        vec![a.dot(&b)?],
                        vec![truth],
                        vec![a.cumsum()?.to_vec()?],
                    )
                }
                Some(axis) => {
                    let (any, all) = (a.any_axis(axis)?.to_vec()?, a.all_axis(axis)?.to_vec()?);
                    let counts = a.count_nonzero_axis(axis)?.to_vec()?.into_iter().enumerate();
                    let mut running = Placed::output(device, shape, q)?;
                    a.cumsum_axis_into(axis, &mut running.view_mut())?;
                    (
                        a.sum_axis(axis)?.to_vec()?,
                        a.mean_axis(axis)?.to_vec()?,
                        a.dot_axis(&b, axis)?.to_vec()?,
                        counts.map(|(at, count)| (count, any[at], all[at])).collect(),
                        lines(&running.read()?, Some(axis)),
                    )
                }
            };
            let [first, second] = hosts.map(|host| lines(&widened(&host), axis));
            assert_eq!(sums.len(), first.len());
            for (at, (line, other)) in first.iter().zip(&second).enumerate() {
                let (want, last) = (running_sums(line.iter().copied()), line.len() - 1);
                for (&got, &(want, size)) in running[at].iter().zip(&want) {
                    assert_value("cumsum", got, want, error * size);
                }
                let ((sum, size), count) = (want[last], line.len() as f64);
                assert_value("sum", sums[at], sum, error * size);
                assert_value(
                    "mean",
                    means[at],
                    Wide::Complex(sum.complex() / count),
                    error * size / count,
                );
                let (dot, size) = running_sums(line.iter().zip(other).map(product))[last];
                assert_value("dot", dots[at], dot, error * size);
                let nonzero = line.iter().filter(|value| !value.is_zero()).count();
                assert_eq!(
                    counts[at],
                    (nonzero as u64, u8::from(nonzero > 0), u8::from(nonzero > last))
                );
            }
            Ok(())
        },
    )
}

/// The first NaN, or else the first element that no other `beats`.
fn naive_place<T: Real>(line: &[T], beats: fn(&T, &T) -> bool) -> usize {
    let best =
        (0..line.len()).fold(0, |best, at| if beats(&line[at], &line[best]) { at } else { best });
    line.iter().position(|value| value.to_f64().is_nan()).unwrap_or(best)
}

fn extremes<T: Value + Real>(device: &Device) -> Result<()> {
    property(
        (shapes(), 0..2_usize, placements(), any::<u64>()),
        |(shape, axis, placement, seed)| {
            let host: Array2<T> =
                if seed % 2 == 0 { values(shape, seed) } else { awkward_values(shape, seed) };
            let (placed, axis) = (Placed::new(device, &host, placement)?, Axis(axis));
            let (a, all) = (placed.view(), &lines(&host, None)[0]);
            assert_eq!(
                (a.argmin()?, a.argmax()?),
                (naive_place(all, T::lt), naive_place(all, T::gt))
            );
            let mut greatest = device.zeros(())?;
            a.max_into(&mut greatest)?;
            assert_value("max", greatest.to_vec()?[0], all[naive_place(all, T::gt)].widened(), 0.0);
            let (least, greatest) = a.min_max_axis(axis)?;
            for (places, found, beats) in [
                (a.argmin_axis(axis)?, least, T::lt as fn(&T, &T) -> bool),
                (a.argmax_axis(axis)?, greatest, T::gt),
            ] {
                let (places, found) = (places.to_vec()?, found.to_vec()?);
                for (at, line) in lines(&host, Some(axis)).iter().enumerate() {
                    assert_eq!(places[at] as usize, naive_place(line, beats));
                    assert_value("an extreme", found[at], line[places[at] as usize].widened(), 0.0);
                }
            }
            Ok(())
        },
    )
}

fn long_sums_are_accurate_and_repeat(device: &Device) -> Result<()> {
    let mut ones = device.ones::<f32, _>(20_000_000)?;
    assert_eq!((ones.mean()?, ones.dot(&ones)?, ones.cumsum()?.max()?), (1.0, 2e7, 2e7));
    warpline::Random::new(1).normal_into(&mut ones)?;
    assert_eq!(ones.sum()?.to_bits(), ones.sum()?.to_bits());
    assert_eq!(device.full(3, i64::MAX)?.mean()?, i64::MAX as f64);
    assert_eq!(
        device.full((2, 5), f32::INFINITY)?.min_axis(Axis(1))?.to_vec()?,
        [f32::INFINITY; 2]
    );
    Ok(())
}

fn long_lines_take_several_passes(device: &Device) -> Result<()> {
    for shape in [(2_100_000, 1), (1, 2_100_000), (70_001, 33), (9001, 64), (3, 300_001)] {
        let host = uniform::<i32, _>(shape, (-900.0, 900.0), 1);
        let (a, wide) = (device.upload(&host)?, host.mapv(i64::from));
        assert_eq!(
            a.t().argmax()?,
            naive_place(&Vec::from_iter(host.t().iter().copied()), i32::gt)
        );
        for axis in [Axis(0), Axis(1)] {
            assert_eq!(a.sum_axis(axis)?.to_host()?, wide.sum_axis(axis));
            let mut running = wide.clone();
            running.accumulate_axis_inplace(axis, |before, value| *value += before);
            assert!(a.cumsum_axis(axis)?.to_host()? == running);
        }
    }
    Ok(())
}

fn any_axis_of_many(device: &Device) -> Result<()> {
    let host = uniform::<i64, _>(vec![2, 3, 2, 2, 40, 2, 3, 2], (0.0, 1e9), 1);
    let order = vec![6, 0, 3, 7, 1, 5, 2, 4];
    let a = device.upload(&host)?.permuted_axes(order.clone())?;
    let host = host.permuted_axes(order);
    assert_eq!(a.argmin()?, naive_place(&Vec::from_iter(host.iter().copied()), i64::lt));
    for axis in (0..8).map(Axis) {
        assert_eq!(a.sum_axis(axis)?.to_host()?, host.sum_axis(axis));
    }
    assert_eq!(a.sum_axis(Axis(0))?.broadcast(host.raw_dim())?.sum()?, 3 * host.sum());
    Ok(())
}

fn empty_arrays(device: &Device) -> Result<()> {
    let a = device.zeros::<f32, _>((0, 5))?;
    assert_eq!((a.sum()?, a.dot(&a)?, a.any()?, a.all()?), (0.0, 0.0, false, true));
    assert_eq!(
        (a.sum_axis(Axis(0))?.to_vec()?, a.all_axis(Axis(0))?.to_vec()?),
        (vec![0.0; 5], vec![1; 5])
    );
    assert_eq!(
        (a.max_axis(Axis(1))?.dim(), a.cumsum()?.dim(), a.cumsum_axis(Axis(1))?.dim()),
        (0, 0, (0, 5))
    );
    assert_error(a.mean(), ErrorKind::Empty, &["mean", "[0, 5]"]);
    assert_error(a.argmax(), ErrorKind::Empty, &["argmax", "[0, 5]"]);
    assert_error(a.min_axis(Axis(0)), ErrorKind::Empty, &["min", "axis 0"]);
    Ok(())
}

fn misfits_leave_the_output_alone(device: &Device) -> Result<()> {
    let (a, mut out) = (device.ones::<f64, _>((2, 3))?, device.full(2, 7.0)?);
    assert_error(a.sum_axis(Axis(2)), ErrorKind::InvalidArgument, &["[2, 3]", "axis 2"]);
    assert_error(a.cumsum_axis(Axis(2)), ErrorKind::InvalidArgument, &["cumsum", "axis 2"]);
    assert_error(a.sum_axis_into(Axis(0), &mut out), ErrorKind::ShapeMismatch, &["[2]", "[3]"]);
    assert_error(a.cumsum_into(&mut out), ErrorKind::ShapeMismatch, &["[2]", "[6]"]);
    assert_error(a.dot(&a.t()), ErrorKind::ShapeMismatch, &["[3, 2]", "[2, 3]"]);
    let elsewhere = a.to_device(&device.new_stream()?)?;
    assert_error(
        a.dot_axis_into(&elsewhere, Axis(1), &mut out),
        ErrorKind::DeviceMismatch,
        &["stream"],
    );
    assert_eq!(out.to_vec()?, [7.0; 2]);
    Ok(())
}

fn warm_calls_allocate_nothing(device: &Device) -> Result<()> {
    let (a, mut out) = (device.ones::<f32, _>((5000, 40))?, device.zeros(80)?);
    let mut call = || a.sum_axis_into(Axis(0), &mut out.slice_mut(s![..;-2])?);
    call()?;
    let before = device.memory_stats().allocations();
    call()?;
    assert_eq!(device.memory_stats().allocations(), before);
    assert_eq!(out.to_vec()?, [0.0, 5000.0].repeat(40));
    Ok(())
}
