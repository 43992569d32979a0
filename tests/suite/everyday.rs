//! Parts of arrays, indices for each element, `top_k`, `unique`, and the reductions made of others.

use ndarray::{Array1, Array2, Axis, array, s};
use warpline::{Device, ErrorKind};

use crate::numbers::c32;
use crate::patterns::{PATTERNS, Pattern, compare};
use crate::support::*;

cases! {
    parts_are_views, indices_along_an_axis, masks_assign,
    top_k<i8>, top_k<f32>, top_k<f64>, unique<i16>, unique<u64>, unique<f32>,
    products_and_norms, nan_is_skipped, weights_are_summed,
    extremes_by_index<i8>, extremes_by_index<u64>, extremes_by_index<f32>,
    many_sums_of_any_size<f32>, many_sums_of_any_size<f64>, skewed_counts, the_cpu_sorts_beyond_its_cache,
}

fn parts_are_views(device: &Device) -> Result<()> {
    let mut grid = device.arange(0, 12, 1)?.into_shape((3, 4))?;
    assert_eq!(
        (grid.diagonal()?.to_vec()?, grid.flip(Axis(1))?.diagonal()?.to_vec()?),
        (vec![0, 5, 10], vec![3, 6, 9])
    );
    assert_eq!(grid.index_axis(Axis(1), 2)?.to_vec()?, [2, 6, 10]);
    assert_eq!(
        grid.slice(s![..2, ..2])?.t().repeat(Axis(1), 2)?.to_host()?,
        array![[0, 0, 4, 4], [1, 1, 5, 5]]
    );
    assert_eq!(
        (grid.repeat(Axis(0), 0)?.dim(), grid.split_at(Axis(0), 3)?.1.dim()),
        ((0, 4), (0, 4))
    );
    let (mut left, right) = grid.split_at_mut(Axis(1), 3)?;
    left.copy_from(&right)?;
    let [mut even, third] = grid.multi_slice_mut([s![.., ..;2], s![.., 1..;-4]])?;
    even.add_in_place(&third)?;
    grid.index_axis_mut(Axis(0), 1)?.copy_from(&device.full((), -1)?)?;
    assert_eq!(format!("{grid:2}"), "[[ 6,  3,  6,  3],\n [-1, -1, -1, -1],\n [22, 11, 22, 11]]");
    assert_eq!(device.eye::<c32>(2)?.real().to_vec()?, [1.0, 0.0, 0.0, 1.0]);
    assert_error(
        grid.multi_slice_mut([s![.., ..;3], s![1.., 1..;2]]),
        ErrorKind::InvalidArgument,
        &["0 and 1 overlap"],
    );
    assert_error(grid.split_at(Axis(0), 4), ErrorKind::InvalidArgument, &["split_at", "4"]);
    assert_error(grid.index_axis(Axis(1), 4), ErrorKind::InvalidArgument, &["index_axis", "4"]);
    assert_error(grid.repeat(Axis(0), usize::MAX), ErrorKind::OutOfMemory, &["repeat"]);
    assert_error(device.zeros::<i32, _>(3)?.diagonal(), ErrorKind::ShapeMismatch, &["[3]"]);
    Ok(())
}

fn indices_along_an_axis(device: &Device) -> Result<()> {
    use Placement::*;
    for (axis, placement, lines) in
        [(0, Plain, 9), (1, Cropped(2), 7), (0, Transposed, 1), (1, Flipped, 1)]
    {
        let (mut host, length) = (random_bits::<[u8; 3], _>((7, 9), 1), [7, 9][axis]);
        let indices = uniform::<i16, _>([(12, lines), (lines, 12)][axis], (0.0, length as f64), 2);
        let each = indices.broadcast([(12, 9), (7, 12)][axis]).unwrap();
        let place = |(row, column): (usize, usize)| {
            [(each[[row, column]] as usize, column), (row, each[[row, column]] as usize)][axis]
        };
        let (mut array, indices) =
            (Placed::new(device, &host, placement)?, device.upload(&indices)?);
        assert_eq!(
            array.view().take_along_axis(Axis(axis), &indices)?.to_host()?,
            Array2::from_shape_fn(each.dim(), |at| host[place(at)])
        );
        let values = random_bits::<[u8; 3], _>(each.dim(), 3);
        array.view_mut().put_along_axis(Axis(axis), &indices, &device.upload(&values)?)?;
        values.indexed_iter().for_each(|(at, &value)| host[place(at)] = value);
        assert_eq!(array.read()?, host);
    }
    let mut long = device.zeros::<u8, _>((1, 300))?;
    for bad in [-1, 300] {
        let (indices, word) =
            (device.upload(&array![[0_i16], [bad]])?, format!("index {bad}, at position 1"));
        assert_error(
            long.take_along_axis(Axis(1), &indices),
            ErrorKind::InvalidArgument,
            &["take_along_axis", &word],
        );
        assert_error(
            long.put_along_axis(Axis(1), &indices.t(), &device.ones(())?),
            ErrorKind::InvalidArgument,
            &[&word],
        );
    }
    assert_error(
        long.take_along_axis(Axis(1), &device.full((1, 1), -1_i8)?),
        ErrorKind::InvalidArgument,
        &["index -1"],
    );
    assert_error(
        long.take_along_axis(Axis(0), &device.zeros::<i16, _>((1, 2))?),
        ErrorKind::ShapeMismatch,
        &["[1, 2]"],
    );
    assert_error(
        long.slice(s![.., ..0])?.take_along_axis(Axis(1), &device.zeros::<i16, _>((1, 1))?),
        ErrorKind::InvalidArgument,
        &["length 0"],
    );
    assert_eq!(long.sum()?, 0);
    Ok(())
}

fn masks_assign(device: &Device) -> Result<()> {
    for placement in [Placement::Plain, Placement::Transposed] {
        let (mut grid, mask) = (
            Placed::new(device, &array![[1, 2, 3], [4, 5, 6]], placement)?,
            device.upload(&array![[0, 1, 0], [255, 0, 1]])?,
        );
        grid.view_mut().masked_assign(&mask, &device.upload_slice(&[7, 8, 9])?)?;
        assert_error(
            grid.view_mut().masked_assign(&mask, &device.zeros(2)?),
            ErrorKind::ShapeMismatch,
            &["[2]", "[3]"],
        );
        assert_eq!(grid.read()?, array![[1, 7, 3], [8, 5, 9]]);
        grid.view_mut().masked_fill(&mask.slice(s![0, ..])?, 0)?;
        assert_eq!(grid.read()?, array![[1, 0, 3], [8, 0, 9]]);
    }
    Ok(())
}

fn top_k<T: Number>(device: &Device) -> Result<()> {
    use Placement::*;
    // On a GPU the last three are selected, listed and sorted, or sorted whole.
    let cases = [
        ((5, 40), 1, 40, Plain),
        ((9, 3), 0, 0, Plain),
        ((300, 2), 0, 7, Flipped),
        ((2, 4400), 1, 30, Cropped(1)),
        ((4400, 1), 0, 1500, Stepped),
        ((1, 4400), 1, 4000, Plain),
    ];
    for (turn, (shape, axis, k, placement)) in cases.into_iter().enumerate() {
        let host = [Pattern::RandomBits, Pattern::Ties, Pattern::Special]
            [(turn + size_of::<T>()) % 3]
            .values::<T>(shape, 1);
        let (values, axis) = (Placed::new(device, &host, placement)?, Axis(axis));
        for (is_top, (chosen, indices)) in
            [(true, values.view().top_k(k, axis)?), (false, values.view().bottom_k(k, axis)?)]
        {
            let (chosen, indices) = (chosen.to_host()?, indices.to_host()?);
            for ((line, chosen), indices) in
                host.lanes(axis).into_iter().zip(chosen.lanes(axis)).zip(indices.lanes(axis))
            {
                let (floats, mut order) = (line.to_vec(), Vec::from_iter(0..line.len()));
                order.sort_by(|&a, &b| {
                    if is_top {
                        compare(&floats[b], &floats[a])
                    } else {
                        compare(&floats[a], &floats[b])
                    }
                });
                assert!(
                    indices.iter().map(|&it| it as usize).eq(order[..k].iter().copied()),
                    "{shape:?}: {indices}"
                );
                assert_same_bits(&chosen, &line.select(Axis(0), &order[..k]));
            }
        }
    }
    assert_error(
        device.zeros::<T, _>(3)?.top_k(4, Axis(0)),
        ErrorKind::InvalidArgument,
        &["top_k", "4", "3"],
    );
    Ok(())
}

fn unique<T: Number>(device: &Device) -> Result<()> {
    for (pattern, shape) in
        PATTERNS.into_iter().zip([(3, 50), (4, 60), (0, 2), (1, 1), (2, 9), (5, 20)])
    {
        let host = pattern.values::<T>(shape, 1);
        let mut want = Vec::from_iter(host.iter().copied());
        want.sort_by(compare);
        want.dedup_by(|a, b| compare(a, b).is_eq());
        let inverse =
            host.map(|value| want.partition_point(|it| compare(it, value).is_lt()) as u64);
        let counts = Vec::from_iter(
            (0..want.len() as u64).map(|at| inverse.iter().filter(|&&it| it == at).count() as u64),
        );
        let values = device.upload(&host.t())?.reversed_axes();
        assert_same_bits(&values.unique()?.to_host()?, &Array1::from(want));
        assert_eq!(
            (values.unique_counts()?.1.to_vec()?, values.unique_inverse()?.1.to_host()?),
            (counts, inverse)
        );
    }
    Ok(())
}

fn products_and_norms(device: &Device) -> Result<()> {
    let host = uniform::<i8, _>((3, 700), (-2.0, 3.0), 1).mapv(|it| 2 * it + 1);
    let (odd, product) = (device.upload(&host)?, |all: i64, &it: &i8| all.wrapping_mul(it.into()));
    assert_eq!(odd.prod()?, host.iter().fold(1, product));
    assert_eq!(
        odd.prod_axis(Axis(0))?.to_host()?,
        host.fold_axis(Axis(0), 1, |&all, it| product(all, it))
    );
    assert_eq!(odd.slice(s![..0, ..2])?.prod_axis(Axis(0))?.to_vec()?, [1, 1]);
    // No order of these keeps within the range of singles.
    let swings = device.upload_slice(&[2_f32.powi(100), 2_f32.powi(-100)])?.repeat(Axis(0), 9)?;
    assert_eq!(
        (swings.prod()?, device.full(22, c32::I)?.prod()?, device.full(1, c32::I)?.prod()?),
        (1.0, -c32::ONE, c32::I)
    );
    for size in [1.0, 2_f64.powi(1000), 2_f64.powi(-1000), 0.0] {
        assert_eq!(device.full((2, 100), -size)?.norm_axis(Axis(1))?.to_vec()?, [10.0 * size; 2]);
    }
    assert_eq!(
        device.full(100, c32::new(3.0, 4.0) * 2_f32.powi(100))?.norm()?,
        50.0 * 2_f32.powi(100)
    );
    assert!(device.upload_slice(&[1.0, f64::NAN])?.norm()?.is_nan());
    Ok(())
}

fn nan_is_skipped(device: &Device) -> Result<()> {
    const NAN: f32 = f32::NAN;
    let (values, across) =
        (device.upload(&array![[1.0, NAN, 7.0, 4.0], [NAN; 4], [NAN, -2.0, NAN, NAN]])?, Axis(1));
    let results = [
        (values.nansum_axis(across)?, [12.0, 0.0, -2.0]),
        (values.nanprod_axis(across)?, [28.0, 1.0, -2.0]),
        (values.nanmean_axis(across)?, [4.0, NAN, -2.0]),
        (values.nanmin_axis(across)?, [1.0, NAN, -2.0]),
        (values.nanmax_axis(across)?, [7.0, NAN, -2.0]),
        (values.nanvar_axis(across, 0)?, [6.0, NAN, 0.0]),
        (values.nanstd_axis(across, 1)?, [3.0, NAN, NAN]),
        (values.nanmedian_axis(across)?, [4.0, NAN, -2.0]),
    ];
    for (got, want) in results {
        let is_right =
            |(got, want): (&f32, f32)| (got - want).abs() < 1e-5 || (got.is_nan() && want.is_nan());
        assert!(got.to_vec()?.iter().zip(want).all(is_right), "{got} is not {want:?}");
    }
    assert_eq!((values.nanargmin()?, values.nanargmax()?, values.nanmedian()?), (9, 2, 2.5));
    assert_error(values.nansum_axis(Axis(2)), ErrorKind::InvalidArgument, &["nansum", "axis 2"]);
    Ok(())
}

fn weights_are_summed(device: &Device) -> Result<()> {
    let values = device.upload(&array![[0.0, 0.1, 0.3, 0.7], [1.0, 1.1, -0.1, f32::NAN]])?;
    let (ones, weights) =
        (device.ones::<u64, _>((2, 4))?, device.arange(1.0, 9.0, 1.0)?.into_shape((2, 4))?);
    assert_eq!(
        values.histogram_weighted(10, (0.0, 1.0), &ones)?.to_vec()?,
        values.histogram(10, (0.0, 1.0))?.to_vec()?
    );
    assert_eq!(values.histogram_weighted(2, (0.0, 1.0), &weights)?.to_vec()?, [6.0, 9.0]);
    let levels = device.upload(&array![[3_u8, 0, 3, 1], [0, 3, 0, 0]])?;
    assert_eq!(levels.histogram_weighted(2, (0.0, 3.0), &weights)?.to_vec()?, [26.0, 10.0]);
    assert_eq!(levels.bincount_weighted(5, &weights)?.to_vec()?, [22.0, 4.0, 0.0, 10.0, 0.0]);
    assert_error(
        levels.bincount_weighted(3, &weights),
        ErrorKind::InvalidArgument,
        &["bincount", "index 3"],
    );
    assert_error(
        levels.bincount_weighted(5, &weights.t()),
        ErrorKind::ShapeMismatch,
        &["weights", "[4, 2]"],
    );
    Ok(())
}

fn extremes_by_index<T: Number>(device: &Device) -> Result<()> {
    // On a GPU the last two are sorted, for their few values and their wide rows.
    for (length, count, columns) in [(30, 200, 2), (4100, 1100, 1), (500, 70, 1), (4, 70, 70)] {
        let (indices, terms) = (
            uniform::<u16, _>(count, (0.0, length as f64), 1),
            Pattern::RandomBits.values::<T>((count, columns), 2),
        );
        for is_max in [false, true] {
            let mut want = Pattern::Special.values::<T>((length, columns), 3);
            let (mut target, on_device) =
                (device.upload(&want)?, (device.upload(&indices)?, device.upload(&terms)?));
            match is_max {
                true => target.scatter_max(Axis(0), &on_device.0, &on_device.1)?,
                false => target.scatter_min(Axis(0), &on_device.0, &on_device.1)?,
            }
            for ((row, column), &term) in terms.indexed_iter() {
                let old = &mut want[[indices[row] as usize, column]];
                if term.to_f64().is_nan() || if is_max { term > *old } else { term < *old } {
                    *old = term;
                }
            }
            assert!(
                target.to_vec()?.iter().zip(&want).all(|(got, want)| compare(got, want).is_eq()),
                "{length}"
            );
        }
    }
    Ok(())
}

/// Each sum keeps its digits beside far larger ones, and one index takes most of the values.
fn many_sums_of_any_size<T: Number>(device: &Device) -> Result<()> {
    const SUMS: usize = 9000;
    let mut indices = uniform::<u32, _>(5000, (0.0, SUMS as f64), 1)
        .mapv(|it| if it % 3 == 0 { it.max(9) } else { 4000 });
    let mut terms = Array1::from_shape_fn(5000, |at| {
        (at as f64).sin() * 2_f64.powi(indices[at] as i32 % 200 - 100)
    });
    let (most, infinity) =
        (if size_of::<T>() == 4 { f32::MAX.into() } else { f64::MAX }, f64::INFINITY);
    let special = [
        (0, infinity),
        (0, 1.0),
        (1, -infinity),
        (2, infinity),
        (2, -infinity),
        (3, f64::NAN),
        (4, most),
        (4, -most / 2.0),
    ];
    special.into_iter().enumerate().for_each(|(at, it)| (indices[at], terms[at]) = it);
    let (terms, mut sums) = (terms.mapv(T::of), device.zeros(SUMS)?);
    sums.scatter_add(Axis(0), &device.upload(&indices)?, &device.upload(&terms)?)?;
    let (mut want, mut scale, sums) = (Array1::zeros(SUMS), Array1::zeros(SUMS), sums.to_host()?);
    for (&index, term) in indices.iter().zip(terms.iter().map(|it| it.to_f64())) {
        want[index as usize] += term;
        scale[index as usize] += term.abs() / 2.0;
    }
    assert_near(&sums.slice(s![4..]), &want.slice(s![4..]), &scale.slice(s![4..]));
    assert_eq!(format!("{}", sums.slice(s![..4])), "[inf, -inf, NaN, NaN]");
    Ok(())
}

/// The frequent bin comes only once a block's places are taken.
fn skewed_counts(device: &Device) -> Result<()> {
    let host = Array1::from_shape_fn(8000, |at| {
        if at > 4500 && at % 10 > 0 { 19_999 } else { at as u32 * 3 % 20_000 }
    });
    let mut want = vec![0; 20_000];
    host.iter().for_each(|&it| want[it as usize] += 1);
    assert_eq!(device.upload(&host)?.bincount(20_000)?.to_vec()?, want);
    Ok(())
}

fn the_cpu_sorts_beyond_its_cache(device: &Device) -> Result<()> {
    // A few values lie far from the rest, which then fill one bucket and are dealt again.
    let count = if device.info().ordinal().is_some() { 5000 } else { 52_000 };
    let host = Array1::from_shape_fn(count, |at| {
        if at % 5000 == 7 { -1e300 } else { 1.0 + (at * 7919 % 20_011) as f64 * 1e-9 }
    });
    let values = device.upload(&host)?;
    let (order, sorted) = (values.argsort(Axis(0))?.to_vec()?, values.sort(Axis(0))?.to_vec()?);
    let pairs = Vec::from_iter(order.iter().map(|&at| (host[at as usize], at)));
    assert!(pairs.is_sorted_by(|a, b| a < b) && pairs.iter().map(|it| it.0).eq(sorted));
    Ok(())
}
