use ndarray::{Array3, Axis, array, s};
use proptest::prelude::*;
use warpline::{Device, Distance, ErrorKind, Morphology, Regions};

use crate::masks::*;
use crate::support::*;

cases![
    distances_and_indices_agree_with_a_search,
    few_zeros_reach_along_long_axes,
    each_frame_is_alone,
    any_layout_works,
    a_mask_with_no_zero_is_infinitely_far,
    scratch_is_less_than_the_output,
    bad_arguments_are_errors,
    huge_image_is_measured_to_its_last_pixel,
];

/// From the distances along the axes.
type Metric = fn([f64; 3]) -> f64;

fn metrics() -> [(Distance, Metric); 3] {
    [
        (Distance::euclidean(), |[z, y, x]| (z * z + y * y + x * x).sqrt()),
        (Distance::taxicab(), |[z, y, x]| z + y + x),
        (Distance::chessboard(), |[z, y, x]| z.max(y).max(x)),
    ]
}

type Index = (usize, usize, usize);

fn between(a: Index, b: Index, metric: Metric, [z, y, x]: [f64; 3]) -> f64 {
    metric([
        a.0.abs_diff(b.0) as f64 * z,
        a.1.abs_diff(b.1) as f64 * y,
        a.2.abs_diff(b.2) as f64 * x,
    ])
}

fn search(mask: &Array3<u8>, metric: Metric, spacings: [f64; 3]) -> Array3<f64> {
    let zeros = Vec::from_iter(mask.indexed_iter().filter(|it| *it.1 == 0).map(|it| it.0));
    Array3::from_shape_fn(mask.dim(), |at| match mask[at] {
        0 => 0.0,
        _ => zeros
            .iter()
            .map(|&zero| between(at, zero, metric, spacings))
            .fold(f64::INFINITY, f64::min),
    })
}

#[track_caller]
fn assert_close(got: f64, want: f64, tolerance: f64) {
    assert!(
        got == want || (got - want).abs() <= tolerance * want.min(f64::MAX),
        "{got} is not {want}"
    );
}

fn check(device: &Device, mask: &Array3<u8>, kind: usize, spacings: [f64; 3]) -> Result<()> {
    let ((distance, metric), (depth, height, width)) = (metrics()[kind].clone(), mask.dim());
    let (mut got, mut indices) =
        (device.zeros::<f64, _>(mask.dim())?, device.zeros((3, depth, height, width))?);
    distance.sampling(spacings).run_with_indices_into(
        &device.upload(mask)?,
        &mut got,
        &mut indices,
    )?;
    let (got, indices) = (got.to_host()?, indices.to_host()?);
    for (at @ (z, y, x), &want) in search(mask, metric, spacings).indexed_iter() {
        assert_close(got[at], want, 1e-14);
        let zero = [0, 1, 2].map(|axis| indices[[axis, z, y, x]] as usize).into();
        if want.is_finite() {
            assert_eq!(mask[zero], 0);
            assert_close(between(at, zero, metric, spacings), want, 1e-14);
        }
    }
    Ok(())
}

fn distances_and_indices_agree_with_a_search(device: &Device) -> Result<()> {
    let shapes =
        prop_oneof![(Just(1), 1..45_usize, 1..45_usize), (1..12_usize, 1..12_usize, 1..12_usize)];
    let spacings = prop::sample::select(vec![[1.0; 3], [1.0; 3], [0.3; 3], [2.5, 0.7, 1.1]]);
    let inputs =
        (shapes, prop::sample::select(vec![0.1, 0.95, 0.995]), 0..3_usize, spacings, any::<u64>());
    property(inputs, |(shape, density, kind, spacings, seed)| {
        check(device, &noise(shape, density, seed), kind, spacings)
    })
}

/// The long lines do not fit a block's shared memory, and the longest must be the first axis.
fn few_zeros_reach_along_long_axes(device: &Device) -> Result<()> {
    let shapes =
        [(1, 1100, 3), (1, 9, 700), (3, 300, 5), (1, 2, 8200), (1, 2, 5000), (1, 2, 65_537)];
    for (case, shape) in shapes.into_iter().enumerate() {
        let (mut mask, mut random) = (Array3::ones(shape), fastrand::Rng::with_seed(case as u64));
        for _ in 0..3 {
            mask[[shape.0, shape.1, shape.2].map(|length| random.usize(..length))] = 0;
        }
        check(device, &mask, case % 4 % 3, [1.0, if case == 4 { 90.0 } else { 1.0 }, 1.0])?;
    }
    Ok(())
}

fn each_frame_is_alone(device: &Device) -> Result<()> {
    for (shape, axes) in stacks() {
        let (stack, mut spacings) = (Stack::new(shape, axes), [1.0; 3]);
        spacings[2] = 2.0;
        // The axes are named last first.
        let distance = Distance::euclidean().axes(stack.axes().into_iter().rev());
        let distance = distance.sampling(spacings.into_iter().rev().take(axes.len()));
        let mask = stack.noise(0.95, 1);
        let (got, indices) = distance.run_with_indices(&device.upload(&mask)?)?;
        let columns = stack.frames(&indices.to_host()?.index_axis_move(Axis(0), 0));
        for ((mask, got), columns) in
            stack.frames(&mask).iter().zip(stack.frames(&got.to_host()?)).zip(columns)
        {
            for (at, &want) in search(mask, metrics()[0].1, spacings).indexed_iter() {
                assert_close(got[at].into(), want, 1e-6);
                assert!(2.0 * (columns[at] - at.2 as i32).abs() as f64 <= want);
            }
        }
    }
    Ok(())
}

fn any_layout_works(device: &Device) -> Result<()> {
    property((1..20_usize, 1..20_usize, [placements(), placements()]), |(height, width, at)| {
        let mask = noise((1, height, width), 0.9, 2);
        let floats =
            Placed::new(device, &mask.index_axis(Axis(0), 0).mapv(|it| -f64::from(it)), at[0])?;
        let mut out = Placed::<f32>::output(device, (height, width), at[1])?;
        Distance::euclidean().run_into(&floats.view(), &mut out.view_mut())?;
        let want = search(&mask, metrics()[0].1, [1.0; 3]);
        out.read()?.iter().zip(want).for_each(|(&got, want)| assert_close(got.into(), want, 1e-6));
        Ok(())
    })
}

fn a_mask_with_no_zero_is_infinitely_far(device: &Device) -> Result<()> {
    let (distances, indices) =
        Distance::chessboard().run_with_indices(&device.full((2, 3, 4), 7_i16)?)?;
    assert_eq!((distances.min()?, indices.min_max()?), (f32::INFINITY, (-1, -1)));
    assert_eq!(Distance::euclidean().run(&device.zeros::<u8, _>((0, 3))?)?.dim(), (0, 3));
    // Among equals it is the first along the last axis, as in SciPy.
    let (_, indices) =
        Distance::euclidean().run_with_indices(&device.upload(&array![[1, 0], [0, 1]])?)?;
    assert_eq!(indices.to_host()?, array![[[1, 0], [1, 1]], [[0, 1], [0, 0]]]);
    Ok(())
}

fn scratch_is_less_than_the_output(device: &Device) -> Result<()> {
    let mask = device.upload(&noise((20, 30, 30), 0.5, 1))?;
    let mut out = device.zeros::<f32, _>(mask.dim())?;
    let before = device.memory_stats().in_use();
    Distance::euclidean().run_into(&mask, &mut out)?;
    assert!(device.memory_stats().peak() - before <= 4 * out.len());
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let mask = device.zeros::<u8, _>((4, 5))?;
    for sampling in [&[1.0][..], &[1.0, 0.0], &[f64::NAN, 1.0]] {
        let outcome = Distance::euclidean().sampling(sampling.to_vec()).run(&mask);
        assert_error(outcome, ErrorKind::InvalidArgument, &[&format!("{sampling:?}")]);
    }
    let (mut out, mut indices) = (device.zeros::<f32, _>((4, 5))?, device.zeros((3, 4, 5))?);
    let outcome = Distance::taxicab().run_with_indices_into(&mask, &mut out, &mut indices);
    assert_error(outcome, ErrorKind::ShapeMismatch, &["indices", "[2, 4, 5]"]);
    assert_eq!(Distance::taxicab().run(&mask.slice(s![0, ..])?)?.to_vec()?, [0.0; 5]);
    Ok(())
}

fn huge_image_is_measured_to_its_last_pixel(device: &Device) -> Result<()> {
    const SIDE: usize = 46_341;
    let mut mask = device.full((SIDE, SIDE), 1_u8)?;
    mask.slice_mut(s![-1, -1..])?.fill(0)?;
    let mask = Morphology::erosion().border_value(true).run(&mask)?;
    let distances = Distance::euclidean().run(&mask)?;
    let (shapes, values) = Regions::new(2).first(0).run_with(&mask, &distances)?;
    assert_eq!(shapes.areas().to_vec()?, [3, (SIDE * SIDE - 3) as u64]);
    assert_eq!(values.maximum_positions().to_vec()?, [46_339, 46_340, 0, 0]);
    assert_close(values.maxima().to_vec()?[1].into(), 46_339_f64.hypot(46_340.0), 1e-6);
    Ok(())
}
