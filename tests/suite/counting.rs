//! bincount and histogram.

use ndarray::{Array1, Array2, s};
use proptest::prelude::*;
use warpline::{Device, ErrorKind, Integer};

use crate::patterns::{HUGE, Pattern, huge_bytes, patterns};
use crate::support::*;

cases! {
    bincounts<u8>, bincounts<i8>, bincounts<u16>, bincounts<i32>, bincounts<u64>,
    a_value_outside_the_bins_is_named,
    histograms<u8>, histograms<i8>, histograms<u16>, histograms<i64>, histograms<f32>, histograms<f64>,
    histograms_by_edges<u8>, histograms_by_edges<i32>, histograms_by_edges<f32>, histograms_by_edges<f64>,
    histograms_of_odd_ranges,
    bad_bins_are_errors,
    huge_counts,
}

/// Some have many copies in shared memory, some one, and some do not fit there.
fn bin_counts() -> impl Strategy<Value = usize> {
    prop_oneof![4 => 1..300_usize, 1 => 12_250..12_262_usize, 1 => Just(70_000)]
}

fn shapes() -> impl Strategy<Value = (usize, usize)> {
    prop_oneof![8 => (0..9_usize, 0..600_usize), 1 => Just((2, 35_001))]
}

fn bincounts<T: Number + Integer>(device: &Device) -> Result<()> {
    let inputs = (shapes(), bin_counts(), any::<bool>(), placements(), any::<u64>());
    property(inputs, |(shape, length, is_flat, placement, seed)| {
        let least = if is_flat { length - 1 } else { 0 };
        let host = uniform::<T, _>(shape, (least as f64, length as f64), seed);
        let mut want = Array1::<u64>::zeros(length);
        host.for_each(|value| want[value.to_f64() as usize] += 1);
        let values = Placed::new(device, &host, placement)?;
        assert_eq!(values.view().bincount(length)?.to_host()?, want);
        Ok(())
    })
}

fn a_value_outside_the_bins_is_named(device: &Device) -> Result<()> {
    let kind = ErrorKind::InvalidArgument;
    let mut out = device.full(600, 5)?;
    let mut stepped = out.slice_mut(s![..;2])?;
    let (signed, long) =
        (device.upload_slice(&[1_i8, -3, 2])?, device.upload_slice(&[0, 1_u64 << 32])?);
    assert_error(signed.bincount_into(&mut stepped), kind, &["bincount", "-3", "position 1"]);
    assert_error(long.bincount_into(&mut stepped), kind, &["4294967296", "300 bins"]);
    assert_error(device.full(999, 255_u8)?.bincount(255), kind, &["value 255"]);
    assert_error(device.zeros::<u16, _>(1)?.bincount(0), kind, &["value 0"]);
    assert_error(signed.bincount(usize::MAX), kind, &[&usize::MAX.to_string()]);
    assert!(device.zeros::<u16, _>(0)?.bincount(0)?.is_empty());
    assert_eq!(stepped.to_vec()?, [5; 300]);
    signed.abs()?.bincount_into(&mut stepped)?;
    assert_eq!(out.slice(s![..9])?.to_vec()?, [0, 5, 1, 5, 1, 5, 1, 5, 0]);
    Ok(())
}

/// NumPy's edges.
fn edges<T: Number<Mean: Number>>(bins: usize, (low, high): (f64, f64)) -> Vec<f64> {
    let all = (0..bins).map(|at| at as f64 * ((high - low) / bins as f64) + low).chain([high]);
    all.map(|edge| warpline::Real::to_f64(T::Mean::of(edge))).collect()
}

fn naive_histogram<T: Number>(host: &Array2<T>, edges: &[f64]) -> Vec<u64> {
    let (bins, values) = (edges.len() - 1, host.iter().map(|it| it.to_f64()));
    let mut counts = vec![0; bins];
    for value in values.filter(|it| (edges[0]..=edges[bins]).contains(it)) {
        counts[edges[..bins].partition_point(|&edge| edge <= value) - 1] += 1;
    }
    counts
}

/// Random values of the range, with every edge and its neighbours among them, and some of a pattern.
fn around_edges<T: Number>(
    shape: (usize, usize),
    edges: &[f64],
    others: Pattern,
    seed: u64,
) -> Array2<T> {
    let mut host = uniform::<T, _>(shape, (edges[0], edges[edges.len() - 1]), seed);
    let mut random = fastrand::Rng::with_seed(seed);
    host.zip_mut_with(&others.values(shape, seed), |value, &other| {
        let edge = edges[random.usize(..edges.len())];
        let single = [(edge as f32).next_down(), (edge as f32).next_up()].map(f64::from);
        let near = [edge, edge.next_down(), edge.next_up(), single[0], single[1]];
        let choice = random.usize(..8);
        *value = near.get(choice).map_or(if choice == 5 { other } else { *value }, |&it| T::of(it));
    });
    host
}

fn histograms<T: Number<Mean: Number>>(device: &Device) -> Result<()> {
    let ranges = prop_oneof![Just((0.0, 256.0)), Just((0.0, 1.0)), (-99.0..99.0, 0.001..200.0)];
    let inputs = (shapes(), bin_counts(), ranges, patterns(), placements(), any::<u64>());
    property(inputs, |(shape, bins, (low, span), pattern, placement, seed)| {
        let edges = edges::<T>(bins, (low, low + span));
        let host = around_edges::<T>(shape, &edges, pattern, seed);
        let got =
            Placed::new(device, &host, placement)?.view().histogram(bins, (low, low + span))?;
        assert!(got.to_vec()? == naive_histogram(&host, &edges));
        Ok(())
    })
}

/// Edges stray from equal bins by nothing, by roundings, by parts of a bin, and by many bins.
fn histograms_by_edges<T: Number<Mean: Number>>(device: &Device) -> Result<()> {
    let strays = prop::sample::select(&[0.0, 1e-5, 0.2, 3.0, 500.0][..]);
    let range = (-99.0..99.0, 0.001..200.0);
    let inputs = (shapes(), bin_counts(), range, strays, patterns(), placements(), any::<u64>());
    property(inputs, |(shape, bins, (low, span), stray, pattern, placement, seed)| {
        let mut random = fastrand::Rng::with_seed(seed);
        let edge = |at| low + (at as f64 + stray * random.f64()) * span / bins as f64;
        let mut given = Vec::from_iter((0..=bins).map(edge));
        if stray > 1.0 {
            given[random.usize(..=bins)] = given[random.usize(..=bins)];
        }
        given.sort_by(f64::total_cmp);
        let edges = Vec::from_iter(given.iter().map(|&it| warpline::Real::to_f64(T::Mean::of(it))));
        let host = around_edges::<T>(shape, &edges, pattern, seed);
        let got = Placed::new(device, &host, placement)?.view().histogram_by_edges(&given)?;
        assert!(got.to_vec()? == naive_histogram(&host, &edges));
        Ok(())
    })
}

fn histograms_of_odd_ranges(device: &Device) -> Result<()> {
    for range in [(-3e38, 3e38), (0.0, 1e-42), (1e6, 1e6 + 1.0), (-1e-30, 1e30), (1.0, 1.0 + 1e-12)]
    {
        let edges = edges::<f32>(100, range);
        let host = around_edges::<f32>((1, 2000), &edges, Pattern::Special, 1);
        let mut out = device.full(100, 5)?;
        device.upload(&host)?.histogram_into(range, &mut out)?;
        assert_eq!(out.to_vec()?, naive_histogram(&host, &edges), "{range:?}");
        let by_edges = device.upload(&host)?.histogram_by_edges(&edges)?;
        assert_eq!(by_edges.to_vec()?, out.to_vec()?, "{range:?}");
    }
    assert_eq!(device.full(3, 7_u8)?.histogram_by_edges(&[7.0; 3])?.to_vec()?, [0, 3]);
    assert_eq!(device.full(3, 7_u8)?.histogram(2, (7.0, 7.0))?.to_vec()?, [0, 3]);
    Ok(())
}

fn bad_bins_are_errors(device: &Device) -> Result<()> {
    let (values, mut out) = (device.zeros::<f32, _>(4)?, device.full(3, 5)?);
    for (range, word) in [
        ((0.0, f64::INFINITY), "inf"),
        ((f64::NAN, 1.0), "NaN"),
        ((0.0, 1e300), "1e300"),
        ((2.0, 1.0), "backwards"),
    ] {
        let outcome = values.histogram_into(range, &mut out);
        assert_error(outcome, ErrorKind::InvalidArgument, &["histogram", word]);
    }
    assert_eq!(out.to_vec()?, [5; 3]);
    for (edges, word) in [
        (&[1.0][..], "not 1"),
        (&[0.0, 2.0, 1.0, 3.0], "position 1"),
        (&[0.0, f64::NAN, 1.0], "NaN"),
        (&[f64::NEG_INFINITY, 0.0], "inf"),
        (&[0.0, 1.0, 1e300], "1e300"),
    ] {
        assert_error(
            values.histogram_by_edges(edges),
            ErrorKind::InvalidArgument,
            &["histogram", word],
        );
    }
    assert_error(values.histogram(0, (0.0, 1.0)), ErrorKind::InvalidArgument, &["not 0"]);
    assert_error(values.histogram(usize::MAX, (0.0, 1.0)), ErrorKind::InvalidArgument, &["limit"]);
    Ok(())
}

fn huge_counts(device: &Device) -> Result<()> {
    let (bytes, zeros) = (huge_bytes(device)?, HUGE as u64 - 3);
    assert_eq!(bytes.bincount(10)?.to_vec()?, [zeros, 0, 0, 1, 0, 0, 0, 0, 0, 2]);
    assert_eq!(bytes.histogram(3, (0.0, 9.0))?.to_vec()?, [zeros, 1, 2]);
    Ok(())
}
