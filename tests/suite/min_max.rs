use ndarray::{IxDyn, s};
use proptest::prelude::*;
use warpline::{Device, ErrorKind};

use crate::support::*;

cases![
    agrees_with_a_loop<u8>,
    agrees_with_a_loop<u16>,
    agrees_with_a_loop<u32>,
    agrees_with_a_loop<u64>,
    agrees_with_a_loop<i8>,
    agrees_with_a_loop<i16>,
    agrees_with_a_loop<i32>,
    agrees_with_a_loop<i64>,
    agrees_with_a_loop<f32>,
    agrees_with_a_loop<f64>,
    finds_an_extreme_at_either_end_of_any_view<u8>,
    finds_an_extreme_at_either_end_of_any_view<i16>,
    finds_an_extreme_at_either_end_of_any_view<f64>,
    special_floats<f32>,
    special_floats<f64>,
    long_and_thin,
    many_axes,
    empty_arrays_are_errors,
];

fn agrees_with_a_loop<T: Number>(device: &Device) -> Result<()> {
    // The last two saturate most types, so that their own limits are met.
    let spans = prop::sample::select(&[
        (-100.0, 100.0),
        (-90.0, -3.0),
        (5.0, 3e4),
        (-1e9, 4e9),
        (1e30, 1e31),
        (-1e31, -1e30),
    ]);
    property(
        (1..30_usize, 1..900_usize, spans, placements(), any::<u64>()),
        |(rows, columns, span, at, seed)| {
            let host = uniform::<T, _>((rows, columns), span, seed);
            assert_eq!(Placed::new(device, &host, at)?.view().min_max().ok(), naive_range(&host));
            Ok(())
        },
    )
}

fn finds_an_extreme_at_either_end_of_any_view<T: Number>(device: &Device) -> Result<()> {
    for start in 0..16 {
        let end = start + [2, 17, 1021, 40_000][start % 4];
        let mut host = uniform::<T, _>(end + 1, (20.0, 90.0), 1);
        host.slice_mut(s![..start]).fill(T::of(0.0));
        (host[start], host[end - 1], host[end]) = (T::of(100.0), T::of(10.0), T::of(120.0));
        let array = device.upload(&host)?.slice_move(s![start..end])?;
        assert_eq!((array.min()?, array.max()?), (T::of(10.0), T::of(100.0)));
    }
    Ok(())
}

fn special_floats<T: Number>(device: &Device) -> Result<()> {
    let range = |values: &[f64]| -> Result<[f64; 2]> {
        let (least, greatest) = device.upload(&ndarray::aview1(values).mapv(T::of))?.min_max()?;
        Ok([least.to_f64(), greatest.to_f64()])
    };
    assert_eq!(range(&[f64::INFINITY; 10])?, [f64::INFINITY; 2]);
    assert_eq!(range(&[f64::NEG_INFINITY; 10])?, [f64::NEG_INFINITY; 2]);
    assert_eq!(range(&[0.0, -0.0, 0.0])?.map(f64::is_sign_negative), [true, false]);
    for (nan, at) in [(f64::NAN, 0), (-f64::NAN, 2500), (f64::NAN, 5002)] {
        let mut values = vec![f64::INFINITY; 5003];
        (values[1], values[at]) = (f64::NEG_INFINITY, nan);
        assert_eq!(range(&values)?.map(f64::is_nan), [true; 2]);
    }
    Ok(())
}

fn long_and_thin(device: &Device) -> Result<()> {
    for (shape, last) in [((2_100_000, 1), [2_099_999, 0]), ((1, 2_100_000), [0, 2_099_999])] {
        let mut host = uniform::<i32, _>(shape, (0.0, 1000.0), 1);
        host[last] = -5;
        assert_eq!(device.upload(&host)?.min_max().ok(), naive_range(&host));
    }
    Ok(())
}

fn many_axes(device: &Device) -> Result<()> {
    let host = random_bits::<i64, _>(IxDyn(&[3; 8]), 1);
    let part = [ndarray::SliceInfoElem::from(1..); 8];
    let array = device.upload(&host)?;
    assert_eq!(array.slice(&part[..])?.min_max().ok(), naive_range(host.slice(&part[..])));
    Ok(())
}

fn empty_arrays_are_errors(device: &Device) -> Result<()> {
    for shape in [&[0][..], &[0, 5], &[5, 0]] {
        let (array, shape) = (device.zeros::<f32, _>(shape)?, format!("{shape:?}"));
        assert_error(array.min(), ErrorKind::Empty, &["min:", &shape]);
        assert_error(array.max(), ErrorKind::Empty, &["max:", &shape]);
        assert_error(array.min_max(), ErrorKind::Empty, &["min_max:", &shape]);
    }
    Ok(())
}
