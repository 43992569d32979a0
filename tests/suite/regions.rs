use ndarray::{Array2, Array3, Axis, array, s};
use proptest::prelude::*;
use warpline::{Device, DeviceArray, ErrorKind, Real, Regions, Storage};

use crate::masks::*;
use crate::support::*;

cases![
    measurements_agree_with_a_list_of_each_region,
    one_giant_region_among_specks_repeats,
    each_frame_has_rows_of_its_own,
    every_type_is_measured,
    extreme_values_are_summed_right,
    any_layout_works,
    scratch_grows_with_the_regions,
    bad_arguments_are_errors,
];

const EDGES: [f64; 4] = [-20.0, 0.0, 3.0, 40.0];

/// Everything about one region, as numbers. A place has its three coordinates, last axis last.
fn listed(labels: &Array3<i32>, image: &Array3<f64>, label: i32) -> Vec<f64> {
    let members = labels.indexed_iter().filter(|it| *it.1 == label);
    let members =
        Vec::from_iter(members.map(|(at, _)| ([at.0, at.1, at.2].map(|it| it as f64), image[at])));
    let mut values = Vec::from_iter(members.iter().map(|it| it.1));
    values.sort_by(f64::total_cmp);
    let (area, sum) = (values.len() as f64, values.iter().sum::<f64>());
    let variance = values.iter().map(|it| (it - sum / area).powi(2)).sum::<f64>() / area;
    let ends = [values.first(), values.last()].map(|it| it.copied().unwrap_or(0.0));
    let middle = |at: usize| values.get(at / 2).copied().unwrap_or(f64::NAN);
    let median = (middle(values.len().wrapping_sub(1)) + middle(values.len())) / 2.0;
    let mut all = vec![area, sum, sum / area, variance, ends[0], ends[1], median];
    all.extend(EDGES.windows(2).map(|bin| {
        values
            .iter()
            .filter(|&&it| it >= bin[0] && (it < bin[1] || it == EDGES[3] && it == bin[1]))
            .count() as f64
    }));
    for axis in (0..3).rev() {
        let along = || members.iter().map(|it| it.0[axis]);
        let place = |end| members.iter().find(|it| it.1 == end).map_or(0.0, |it| it.0[axis]);
        let moment: f64 = members.iter().map(|it| it.0[axis] * it.1).sum();
        all.extend([
            along().reduce(f64::min).unwrap_or(0.0),
            along().fold(0.0, |end, at| (at + 1.0).max(end)),
        ]);
        all.extend([along().sum::<f64>() / area, moment / sum, place(ends[0]), place(ends[1])]);
    }
    all
}

fn numbers<T: Real, D: ndarray::Dimension>(
    array: DeviceArray<T, D, impl Storage>,
) -> Result<Array2<f64>> {
    let shape = (array.shape()[0], array.shape().get(1).copied().unwrap_or(1));
    Ok(Array2::from_shape_vec(shape, array.to_vec()?.into_iter().map(T::to_f64).collect())?)
}

/// A row for each region, in the order of [`listed`], with the places along the measured axes alone.
fn measured<T: Real, D: ndarray::Dimension>(
    regions: &Regions,
    labels: &DeviceArray<impl warpline::Integer, D, impl Storage>,
    image: &DeviceArray<T, D, impl Storage>,
) -> Result<Array2<f64>> {
    let (shapes, values) = regions.run_with(labels, image)?;
    let mut columns = vec![
        numbers(shapes.areas())?,
        numbers(values.sums())?,
        numbers(values.means())?,
        numbers(values.variances())?,
        numbers(values.minima())?,
        numbers(values.maxima())?,
        numbers(regions.medians(labels, image)?)?,
        numbers(regions.histograms(labels, image, &EDGES)?)?,
    ];
    let places = [
        numbers(shapes.starts())?,
        numbers(shapes.ends())?,
        numbers(shapes.centroids())?,
        numbers(values.centres_of_mass())?,
        numbers(values.minimum_positions())?,
        numbers(values.maximum_positions())?,
    ];
    for axis in (0..places[0].ncols()).rev() {
        columns.extend(places.iter().map(|it| it.slice(s![.., axis..=axis]).to_owned()));
    }
    Ok(ndarray::concatenate(Axis(1), &Vec::from_iter(columns.iter().map(|it| it.view())))?)
}

#[track_caller]
fn assert_rows(got: &Array2<f64>, want: impl IntoIterator<Item = Vec<f64>>) {
    let want = Vec::from_iter(want);
    assert_eq!(got.nrows(), want.len());
    for (row, (got, want)) in got.rows().into_iter().zip(want).enumerate() {
        let agrees = |(&a, &b): (&f64, &f64)| {
            a == b || (a - b).abs() <= 1e-11 * b.abs().max(1.0) || a.is_nan() && b.is_nan()
        };
        assert!(got.iter().zip(&want).all(agrees), "region {row} is {got}, not {want:?}");
    }
}

/// Squares of this side, whose labels run from -1 to below `end`.
fn patches(shape: (usize, usize, usize), side: usize, end: usize, seed: u64) -> Array3<i32> {
    let coarse = uniform::<i32, _>(shape, (0.0, end as f64 + 1.0), seed);
    Array3::from_shape_fn(shape, |(z, y, x)| coarse[[z, y / side, x / side]] - 1)
}

fn measurements_agree_with_a_list_of_each_region(device: &Device) -> Result<()> {
    let shapes =
        prop_oneof![(1..3_usize, 1..25_usize, 1..45_usize), (Just(1), 1..3_usize, 250..600_usize)];
    property(
        (shapes, 1..9_usize, 1..20_usize, -1..2_i32, any::<u64>()),
        |(shape, side, count, first, seed)| {
            let (labels, image) = (
                patches(shape, side, count + 2, seed),
                uniform::<u8, _>(shape, (0.0, 45.0), !seed),
            );
            let regions = Regions::new(count).first(first.into());
            let got = measured(&regions, &device.upload(&labels)?, &device.upload(&image)?)?;
            assert_rows(
                &got,
                (first..).take(count).map(|label| listed(&labels, &image.mapv(f64::from), label)),
            );
            Ok(())
        },
    )
}

fn one_giant_region_among_specks_repeats(device: &Device) -> Result<()> {
    let (shape, regions) = ((1, 290, 260), Regions::new(300));
    let labels = uniform::<i32, _>(shape, (-2700.0, 300.0), 1).mapv(|it| it.max(1));
    let image = uniform::<f32, _>(shape, (-1.0, 3.0), 2);
    let (on_device, values) = (device.upload(&labels)?, device.upload(&image)?);
    let sums = || regions.run_with(&on_device, &values)?.1.sums().to_host();
    let (got, mut want) = (sums()?, [0.0; 300]);
    labels
        .iter()
        .zip(&image)
        .for_each(|(&label, &value)| want[label as usize - 1] += f64::from(value));
    assert_rows(&got.clone().insert_axis(Axis(1)), want.map(|sum| vec![sum]));
    assert_same_bits(&sums()?, &got);
    Ok(())
}

fn each_frame_has_rows_of_its_own(device: &Device) -> Result<()> {
    for (shape, axes) in stacks() {
        let stack = Stack::new(shape, axes);
        let labels = (stack.noise(0.3, 1) + stack.noise(0.1, 2)).mapv(i32::from);
        let image = uniform::<u8, _>(shape, (1.0, 45.0), 3);
        let got = measured(
            &Regions::new(2).axes(stack.axes()),
            &device.upload(&labels)?,
            &device.upload(&image)?,
        )?;
        let frames = stack.frames(&labels).into_iter().zip(stack.frames(&image.mapv(f64::from)));
        assert_rows(
            &got,
            frames.flat_map(|(labels, image)| [1, 2].map(|it| listed(&labels, &image, it))),
        );
    }
    Ok(())
}

fn every_type_is_measured(device: &Device) -> Result<()> {
    fn check<L: Number + warpline::Integer, T: Number>(device: &Device) -> Result<()> {
        let (shape, regions) = ((2, 5, 9), Regions::new(3));
        let (labels, image) = (patches(shape, 2, 5, 1), uniform::<T, _>(shape, (-30.0, 100.0), 2));
        let got = measured(
            &regions,
            &device.upload(&labels.mapv(|it| L::of(it.into())))?,
            &device.upload(&image)?,
        )?;
        assert_rows(&got, (1..4).map(|label| listed(&labels, &image.mapv(T::to_f64), label)));
        Ok(())
    }
    check::<u8, f64>(device)?;
    check::<i16, f32>(device)?;
    check::<u64, i16>(device)?;
    check::<i8, i64>(device)
}

fn extreme_values_are_summed_right(device: &Device) -> Result<()> {
    let (inf, nan, max) = (f64::INFINITY, f64::NAN, f64::MAX);
    // The values, and then their sum, mean, variance, least, greatest and median.
    let regions = [
        ([max, max], [inf, max, 0.0, max, max, max]),
        ([5e-324, 1.5e-323], [2e-323, 1e-323, 0.0, 5e-324, 1.5e-323, 1e-323]),
        ([1e15, 1e15 + 1.0], [2e15 + 1.0, 1e15 + 0.5, 0.25, 1e15, 1e15 + 1.0, 1e15 + 0.5]),
        ([-inf, 1.0], [-inf, -inf, nan, -inf, 1.0, -inf]),
        ([-nan, 1.0], [nan, nan, nan, 1.0, nan, nan]),
        ([-0.0, 0.0], [0.0; 6]),
    ];
    let image = device.upload(&Array2::from(regions.map(|it| it.0).to_vec()))?;
    let labels = device.upload(&Array2::from_shape_fn(image.dim(), |(row, _)| row as i32 + 1))?;
    let got = measured(&Regions::new(regions.len()), &labels, &image)?;
    for (got, (_, want)) in got.rows().into_iter().zip(regions) {
        assert_eq!(format!("{:?}", got.slice(s![1..7]).to_vec()), format!("{want:?}"));
    }
    Ok(())
}

fn any_layout_works(device: &Device) -> Result<()> {
    let (labels, image) =
        (patches((1, 19, 37), 3, 6, 1), uniform::<u8, _>((1, 19, 37), (0.0, 45.0), 2));
    for at in
        [[Placement::Transposed, Placement::Stepped], [Placement::Flipped, Placement::Cropped(3)]]
    {
        let placed = Placed::new(device, &labels.index_axis(Axis(0), 0), at[0])?;
        let values = Placed::new(device, &image.index_axis(Axis(0), 0), at[1])?;
        let got = measured(&Regions::new(5), &placed.view(), &values.view())?;
        assert_rows(&got, (1..6).map(|label| listed(&labels, &image.mapv(f64::from), label)));
    }
    // The columns of a place follow the axes as they are named.
    let corner = device.upload(&array![[0, 0, 1]])?;
    let shapes = Regions::new(1).axes([Axis(1), Axis(0)]).run(&corner)?;
    assert_eq!(shapes.ends().to_host()?, array![[3, 1]]);
    Ok(())
}

fn scratch_grows_with_the_regions(device: &Device) -> Result<()> {
    let peak_for = |rows: usize| -> Result<usize> {
        let ones = device.full((), 1_u8)?;
        let labels = ones.broadcast((rows, 64))?;
        assert_eq!(
            Regions::new(2).run_with(&labels, &labels)?.1.sums().to_vec()?,
            [64.0 * rows as f64, 0.0]
        );
        assert_eq!(Regions::new(1).medians(&labels, &labels)?.to_vec()?, [1.0]);
        Ok(device.memory_stats().peak())
    };
    assert_eq!(peak_for(1)?, peak_for(400)?);
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    use ErrorKind::*;
    let labels = device.zeros::<u8, _>((4, 5))?;
    assert_error(
        Regions::new(1).run_with(&labels, &labels.t()),
        ShapeMismatch,
        &["image", "[5, 4]"],
    );
    assert_error(Regions::new(usize::MAX).run(&labels), Unsupported, &["regions"]);
    assert_error(
        Regions::new(1).histograms(&labels, &labels, &[2.0, 1.0]),
        InvalidArgument,
        &["edges"],
    );
    let empty = labels.slice(s![..0, ..])?;
    assert_eq!(measured(&Regions::new(0), &labels, &labels)?.nrows(), 0);
    assert_rows(
        &measured(&Regions::new(1), &empty, &empty)?,
        [listed(&Array3::zeros((0, 0, 0)), &Array3::zeros((0, 0, 0)), 1)],
    );
    Ok(())
}
