//! The variance, reductions over several axes, and long running sums.

use ndarray::{Array1, Array2, ArrayD, Axis, arr0};
use proptest::prelude::*;
use warpline::{Device, ErrorKind, Real};

use crate::patterns::HUGE;
use crate::support::*;

cases! {
    variances<f32>, variances<f64>, variances<u8>,
    a_variance_is_stable,
    results_that_fit_are_right<f32>, results_that_fit_are_right<f64>,
    a_variance_needs_enough_elements,
    several_axes_at_once,
    a_new_scalar_stays_on_the_device,
    long_lines_are_summed_in_one_pass,
    huge_variance,
}

fn naive_variance<'a, T: Real>(values: impl IntoIterator<Item = &'a T>, ddof: usize) -> f64 {
    let values = Array1::from_iter(values.into_iter().map(|it| it.to_f64()));
    let values = &values - values[0];
    (&values - values.mean().unwrap()).powi(2).sum() / (values.len() - ddof) as f64
}

fn variances<T: Number<Mean: Real>>(device: &Device) -> Result<()> {
    let long = prop_oneof![Just((2, 40_001)), Just((2100, 20))];
    let shapes = prop_oneof![10 => (2..40_usize, 2..70_usize), 1 => long];
    // An integer's is an expression, which compiles a kernel for each kind of layout.
    let is_plain = T::of(0.5).to_f64() == 0.0;
    let inputs = (shapes, 0..2_usize, 0..2_usize, placements(), any::<u64>());
    property(inputs, |(shape, axis, ddof, placement, seed)| {
        let (host, axis) = (uniform::<T, _>(shape, (-50.0, 200.0), seed), Axis(axis));
        let values =
            Placed::new(device, &host, if is_plain { Placement::Plain } else { placement })?;
        let want = arr0(naive_variance(&host, ddof));
        assert_near(&arr0(values.view().var(ddof)?), &want, &want);
        let want = host.map_axis(axis, |line| naive_variance(line, ddof).sqrt());
        assert_near(&values.view().std_axis(axis, ddof)?.to_host()?, &want, &want);
        Ok(())
    })
}

/// Scaling by a power of two is exact, so the oracle works on small numbers.
fn results_that_fit_are_right<T: Number + warpline::Float>(device: &Device) -> Result<()> {
    let (top, bottom) = if size_of::<T>() == 4 { (127, -120) } else { (1023, -1000) };
    let shapes = [(2, 2), (3, 7), (40, 64), (2, 40_001), (2100, 20)];
    for (shape, exponent) in shapes
        .into_iter()
        .flat_map(|it| [top, top / 2 + 1, bottom / 2 - 20, bottom].map(|by| (it, by)))
    {
        let small = uniform::<f64, _>(shape, (-0.5, 1.9), 1).mapv(|it| f64::from(it as f32));
        let scale = 2_f64.powi(exponent);
        let x = device.upload(&small.mapv(|it| T::of(it * scale)))?;
        let check = |got: Vec<T>, want: Vec<f64>| {
            for (got, want) in got.into_iter().zip(want) {
                let error = (got.to_f64() / scale - want).abs();
                assert!(
                    error < 10.0 * tolerance::<T>(),
                    "{got:?} for {want} of {shape:?} by 2^{exponent}"
                );
            }
        };
        check(vec![x.mean()?, x.std(0)?], vec![small.mean().unwrap(), small.std(0.0)]);
        check(
            vec![x.lazy().conj().mean()?, x.lazy().conj().std(0)?],
            vec![small.mean().unwrap(), small.std(0.0)],
        );
        for axis in [Axis(0), Axis(1)] {
            let (means, deviations) = (small.mean_axis(axis).unwrap(), small.std_axis(axis, 1.0));
            check(x.mean_axis(axis)?.to_vec()?, means.to_vec());
            check(x.std_axis(axis, 1)?.to_vec()?, deviations.to_vec());
        }
    }
    // Only the partial sums overflow.
    let large = 1.5 * 2_f64.powi(top);
    for half in [2, 64, 20_000] {
        let terms = (0..=2 * half).map(|at| T::of(if at <= half { large } else { -large }));
        let x = device.upload_slice(&Vec::from_iter(terms))?;
        let got = [x.sum()?, x.dot(&device.ones(x.len())?)?, x.lazy().conj().sum()?];
        assert_eq!(got, [T::of(large); 3]);
    }
    Ok(())
}

fn a_variance_is_stable(device: &Device) -> Result<()> {
    let host = uniform::<f32, _>(200_000, (1e6, 1e6 + 1.0), 1);
    let (values, want) = (device.upload(&host)?, arr0(naive_variance(&host, 0)));
    assert!((want[()] - 1.0 / 12.0).abs() < 0.002);
    assert_near(&values.var_on_device(0)?.to_host()?, &want, &want);
    assert_near(&arr0((values.lazy() * 2.0).var(0)? / 4.0), &want, &want);

    let mut host = uniform::<f64, _>(200_000, (0.0, 1.0), 2);
    host[0] = 1e9;
    let want = arr0(naive_variance(host.iter().rev(), 0));
    assert_near(&arr0(device.upload(&host)?.var(0)?), &want, &want);

    // Long lines, whose chunks' totals are then strided.
    let host = uniform::<f64, _>((3, 70_000), (0.0, 1.0), 3);
    let want = host.map_axis(Axis(1), |line| naive_variance(line, 0));
    assert_near(&device.upload(&host)?.var_axis(Axis(1), 0)?.to_host()?, &want, &want);

    assert_eq!(device.full(5000, 0.1_f64)?.var(0)?, 0.0);
    for values in [&[f32::INFINITY][..], &[1.0, f32::INFINITY], &[1.0, f32::NAN, 2.0]] {
        assert!(device.upload_slice(values)?.var(0)?.is_nan(), "{values:?}");
    }
    Ok(())
}

fn a_variance_needs_enough_elements(device: &Device) -> Result<()> {
    let (values, mut out) = (device.ones::<f32, _>((3, 2))?, device.full(3, 5.0)?);
    assert_error(values.var(6), ErrorKind::InvalidArgument, &["var", "ddof is 6"]);
    assert_error(values.std_axis_into(Axis(1), 2, &mut out), ErrorKind::InvalidArgument, &["std"]);
    assert_error(values.var_axis_into(Axis(0), 0, &mut out), ErrorKind::ShapeMismatch, &["[2]"]);
    assert_error(device.zeros::<u8, _>(0)?.var(0), ErrorKind::Empty, &["[0]"]);
    assert_eq!(out.to_vec()?, [5.0; 3]);
    Ok(())
}

fn several_axes_at_once(device: &Device) -> Result<()> {
    let axes = proptest::sample::subsequence(vec![0, 1, 2, 3], 0..=4).prop_shuffle();
    property(([1..5_usize, 1..5, 1..5, 1..9], axes, any::<u64>()), |(shape, axes, seed)| {
        let host = uniform::<i8, _>(shape, (-99.0, 99.0), seed).mapv(f64::from).into_dyn();
        let kept = Vec::from_iter((0..4).filter(|axis| !axes.contains(axis)));
        let naive = |reduce: fn(&[f64]) -> f64| {
            ArrayD::from_shape_fn(Vec::from_iter(kept.iter().map(|&at| shape[at])), |index| {
                let mut part = host.view();
                (0..kept.len()).for_each(|at| part.collapse_axis(Axis(kept[at]), index[at]));
                reduce(&Vec::from_iter(part.iter().copied()))
            })
        };
        let (values, axes) = (device.upload(&host)?, || axes.iter().copied().map(Axis));
        assert_eq!(values.sum_axes(axes())?.to_host()?, naive(|it| it.iter().sum()));
        let first_least = |it: &[f64]| (0..it.len()).min_by_key(|&at| it[at] as i8).unwrap() as f64;
        let mut places = values.argmax_axes(axes())?;
        values.argmin_axes_into(axes(), &mut places)?;
        assert_eq!(places.to_host()?.mapv(|it| it as f64), naive(first_least));
        let want = naive(|it| naive_variance(it, 0));
        assert_near(&values.var_axes(axes(), 0)?.to_host()?, &want, &want);
        Ok(())
    })?;
    let values = device.zeros::<f32, _>((2, 0, 3))?;
    assert_eq!(values.sum_axes([Axis(1), Axis(2)])?.to_vec()?, [0.0; 2]);
    assert_error(values.max_axes([Axis(1), Axis(2)]), ErrorKind::Empty, &["max"]);
    assert_error(
        values.sum_axes([Axis(2), Axis(2)]),
        ErrorKind::InvalidArgument,
        &["2 is named twice"],
    );
    assert_error(values.std_axes([Axis(3)], 0), ErrorKind::InvalidArgument, &["std", "axis 3"]);
    Ok(())
}

fn a_new_scalar_stays_on_the_device(device: &Device) -> Result<()> {
    let values = device.upload_slice(&[1.0_f32, 3.0])?;
    assert_eq!((&values / values.sum_on_device()?)?.to_vec()?, [0.25, 0.75]);
    assert_eq!(values.dot_on_device(&values)?.to_vec()?, [10.0]);
    assert_eq!(values.lazy().argmax_on_device()?.to_vec()?, [1]);
    Ok(())
}

/// The longest has more than 32² chunks on a GPU, so the look-back's tree has three levels.
fn long_lines_are_summed_in_one_pass(device: &Device) -> Result<()> {
    for (shape, placement) in
        [((3, 140_001), Placement::Cropped(1)), ((1, 1060 << 12), Placement::Plain)]
    {
        let host = random_bits::<u64, _>(shape, 1);
        let mut want: Array2<u64> = host.clone();
        want.accumulate_axis_inplace(Axis(1), |before, it| *it = it.wrapping_add(*before));
        assert!(
            Placed::new(device, &host, placement)?.view().cumsum_axis(Axis(1))?.to_host()? == want
        );
    }
    let host = uniform::<f32, _>(600_000, (0.0, 1.0), 2);
    let (values, mut want) = (device.upload(&host)?, host.mapv(f64::from));
    want.accumulate_axis_inplace(Axis(0), |before, it| *it += before);
    let first = values.cumsum()?.to_host()?;
    assert_near(&first, &want, &(&want / 10.0));
    assert_same_bits(&values.cumsum()?.to_host()?, &first);
    Ok(())
}

fn huge_variance(device: &Device) -> Result<()> {
    let pair = device.upload(&ndarray::array![[0.0_f32], [9.0]])?;
    let got = arr0(pair.broadcast((2, HUGE / 2))?.var(0)?);
    assert_near(&got, &arr0(20.25), &arr0(20.25));
    Ok(())
}
