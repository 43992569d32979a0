//! Gradients, twists, sparse products and box counts of stacks. Each frame equals that frame alone.

use ndarray::{Array, Array2, ArrayD, Axis, IxDyn, Slice, SliceInfoElem, s};
use proptest::prelude::*;
use warpline::{
    Banding, Border, BoxCount, Device, DeviceArray, ErrorKind, Float, Gradient, Pipeline, Real,
    Twist, TwistAxis,
};

use crate::gradient::{Pixel, forms};
use crate::images::{constant_of, inside};
use crate::support::*;
use crate::{box_count, sparse, twist};

cases![
    gradients_agree_with_the_definition<u8>,
    gradients_agree_with_the_definition<i16>,
    gradients_agree_with_the_definition<f64>,
    gradients_of_larger_frames<u8>,
    gradients_of_larger_frames<u16>,
    gradients_of_larger_frames<f32>,
    a_nan_stays_in_its_frame,
    gradients_stream_along_any_first_axis,
    poses_agree_with_the_definition<f32>,
    poses_agree_with_the_definition<f64>,
    many_poses_and_one_large_one_have_their_boxes,
    sparse_products_are_those_of_each_matrix,
    box_counts_are_those_of_each_mask,
    empty_stacks_give_empty_results,
    wrong_axes_and_counts_are_named,
];

/// How an array of any number of axes lies in memory.
#[derive(Clone, Copy, Debug)]
enum Storage {
    Packed,
    /// In longer rows, this many elements in.
    Cropped(usize),
    Reversed,
    /// Every second one along the first axis, last first.
    Stepped,
}

fn storages() -> impl Strategy<Value = Storage> {
    use Storage::*;
    prop_oneof![4 => Just(Packed), 2 => (1..6_usize).prop_map(Cropped), 1 => Just(Reversed), 1 => Just(Stepped)]
}

fn stored<T: Number>(
    device: &Device,
    values: &ArrayD<T>,
    storage: Storage,
) -> Result<DeviceArray<T, IxDyn>> {
    let (mut shape, last) = (values.shape().to_vec(), values.ndim() - 1);
    let mut part = vec![SliceInfoElem::from(..); shape.len()];
    match storage {
        Storage::Packed => {}
        Storage::Reversed => return Ok(device.upload(&values.t())?.reversed_axes()),
        Storage::Cropped(skip) => {
            part[last] = (skip..skip + shape[last]).into();
            shape[last] += 8;
        }
        Storage::Stepped => (part[0], shape[0]) = (Slice::new(0, None, -2).into(), 2 * shape[0]),
    }
    let mut array = device.upload(&random_bits(shape, 7))?.slice_move(&part[..])?;
    array.copy_from_host(values)?;
    Ok(array)
}

/// The gradient along one axis, straight from its definition.
fn difference(stack: &ArrayD<f64>, axis: usize, form: Option<Border>) -> ArrayD<f64> {
    let (length, border) = (stack.shape()[axis], form.unwrap_or(Border::Constant(0.0)));
    let plane = |at: isize| match inside(border, at, length) {
        Some(at) => stack.index_axis(Axis(axis), at).to_owned(),
        None => stack.index_axis(Axis(axis), 0).mapv(|_| constant_of(border)),
    };
    let planes = Vec::from_iter(match form {
        Some(_) => (0..length as isize).map(|at| (at + 1, at - 1)).collect::<Vec<_>>(),
        None => (0..length as isize + 2).map(|at| (at - 2, at)).collect(),
    });
    let planes = Vec::from_iter(planes.into_iter().map(|(a, b)| plane(a) - plane(b)));
    ndarray::stack(Axis(axis), &Vec::from_iter(planes.iter().map(|it| it.view()))).unwrap()
}

/// The least and the greatest along these axes, which stay.
fn ends(values: &ArrayD<f64>, axes: &[usize]) -> (ArrayD<f64>, ArrayD<f64>) {
    let end = |none: f64, pick: fn(f64, f64) -> f64| {
        axes.iter().fold(values.clone(), |all, &axis| {
            all.fold_axis(Axis(axis), none, |a, b| pick(*a, *b)).insert_axis(Axis(axis))
        })
    };
    (end(f64::INFINITY, f64::min), end(f64::NEG_INFINITY, f64::max))
}

fn widened<T: Real>(array: &DeviceArray<T, IxDyn>) -> Result<ArrayD<f64>> {
    Ok(array.to_host()?.mapv(T::to_f64))
}

fn gradient_of(axes: &[usize], form: Option<Border>) -> Gradient {
    let gradient = Gradient::new().axes(axes.iter().copied().map(Axis));
    form.into_iter().fold(gradient, Gradient::same_size)
}

/// Whole numbers, whose differences are exact in every type.
fn frames<T: Number>(shape: &[usize]) -> ArrayD<T> {
    let (least, greatest) = (T::of(-32_768.0).to_f64(), T::of(65_535.0).to_f64());
    uniform::<f64, _>(shape, (least, greatest + 1.0), 1).mapv(|value| T::of(value.floor()))
}

fn check_gradients<T: Pixel>(
    device: &Device,
    (shape, axes): (&[usize], &[usize]),
    form: Option<Border>,
    [input, output]: [Storage; 2],
) -> Result<()> {
    let host = frames::<T>(shape);
    let (stack, gradient) = (stored(device, &host, input)?, gradient_of(axes, form));
    let exact = host.mapv(T::to_f64);
    let wanted = Vec::from_iter(axes.iter().rev().map(|&axis| difference(&exact, axis, form)));
    let room = |want: &ArrayD<f64>| stored(device, &random_bits(want.shape(), 2), output);
    let mut outputs = wanted.iter().map(room).collect::<Result<Vec<_>>>()?;
    let with_outputs = match &mut outputs[..] {
        [dx, dy] => gradient.run_into(&stack, dx, dy)?,
        [dx, dy, dz] => gradient.run_volume_into(&stack, dx, dy, dz)?,
        _ => unreachable!(),
    };
    let alone = gradient.ranges(&stack)?;
    for (result, want) in wanted.iter().enumerate() {
        assert_eq!(&widened(&outputs[result])?, want);
        let (want_ends, want_range) = (ends(want, axes), naive_range(want));
        for ranges in [&with_outputs, &alone] {
            let ((least, greatest), (low, high)) = match result {
                0 => (ranges.dx_of_each()?, ranges.dx()?),
                1 => (ranges.dy_of_each()?, ranges.dy()?),
                _ => (ranges.dz_of_each()?, ranges.dz()?),
            };
            assert_eq!((widened(&least)?, widened(&greatest)?), want_ends);
            assert_eq!(Some((low.to_f64(), high.to_f64())), want_range);
        }
    }
    Ok(())
}

/// Shapes of three or four axes, and two or three of those in any order.
fn stacks() -> impl Strategy<Value = (Vec<usize>, Vec<usize>)> {
    let shapes = prop_oneof![
        (1..6_usize, 1..9_usize, 1..60_usize).prop_map(|(a, b, c)| vec![a, b, c]),
        (1..8_usize, 1..40_usize, 1..6_usize).prop_map(|(a, b, c)| vec![a, b, c]),
        (1..4_usize, 1..5_usize, 1..14_usize, 1..5_usize).prop_map(|(a, b, c, d)| vec![a, b, c, d]),
    ];
    let usual = prop::sample::select(vec![vec![1, 2], vec![0, 1], vec![0, 1, 2]]);
    let any = prop::sample::subsequence(vec![0, 1, 2], 2..=3).prop_shuffle();
    (shapes, prop_oneof![3 => usual, 1 => any])
}

fn gradients_agree_with_the_definition<T: Pixel>(device: &Device) -> Result<()> {
    property((stacks(), forms(), [storages(), storages()]), |((shape, axes), form, storages)| {
        check_gradients::<T>(device, (&shape, &axes), form, storages)
    })
}

/// These take each of a GPU's kernels, and cut frames into parts.
fn gradients_of_larger_frames<T: Pixel>(device: &Device) -> Result<()> {
    use Storage::*;
    let (full, wrapped) = (None, Some(Border::Wrap));
    let cases: [(&[usize], &[usize], _, _); 6] = [
        (&[2, 33, 800], &[1, 2], wrapped, [Cropped(1), Packed]),
        (&[2, 130, 128], &[1, 2], full, [Packed, Packed]),
        (&[2, 130, 131], &[2, 1], full, [Packed, Cropped(2)]),
        (&[70, 101, 3], &[0, 1], full, [Packed, Packed]),
        (&[3, 5, 300], &[0, 1], wrapped, [Packed, Packed]),
        (&[300, 2, 3], &[1, 2], full, [Packed, Packed]),
    ];
    cases.into_iter().try_for_each(|(shape, axes, form, storages)| {
        check_gradients::<T>(device, (shape, axes), form, storages)
    })
}

fn a_nan_stays_in_its_frame(device: &Device) -> Result<()> {
    let mut host = Array::from_elem((3, 4, 40), 1.0_f32);
    host[[1, 2, 20]] = f32::NAN;
    let ranges = gradient_of(&[1, 2], None).ranges(&device.upload(&host)?)?;
    let (least, greatest) = ranges.dy_of_each()?;
    let found = format!("{:?} {:?}", least.to_vec()?, greatest.to_vec()?);
    assert_eq!(found, "[-1.0, NaN, -1.0] [1.0, NaN, 1.0]");
    Ok(())
}

fn gradients_stream_along_any_first_axis(device: &Device) -> Result<()> {
    let host = frames::<u8>(&[23, 9, 30]);
    for axes in [&[1, 2][..], &[0, 1], &[2, 0], &[0, 1, 2], &[1, 0, 2]] {
        for form in [None, Some(Border::Wrap)] {
            let mut pipeline = Pipeline::new([device.clone()]).memory_limit(64 << 10);
            let edges = pipeline.gradients(&gradient_of(axes, form), &host)?;
            let got = [edges.dx(), edges.dy()].into_iter().chain(edges.dz());
            assert_eq!(got.clone().count(), axes.len());
            let want = |axis| difference(&host.mapv(f64::from), axis, form);
            for (got, &axis) in got.zip(axes.iter().rev()) {
                assert_eq!(got.mapv(f64::from), want(axis));
            }
            let (least, greatest) = edges.ranges().dx_of_each()?;
            let want = ends(&want(axes[axes.len() - 1]), axes);
            assert_eq!((widened(&least)?, widened(&greatest)?), want);
        }
    }
    Ok(())
}

/// The least and the greatest corner of each pose.
fn boxes_of<T: Float>(poses: &Array<T, ndarray::Ix3>) -> ArrayD<f64> {
    let (least, greatest) = ends(&poses.slice(s![.., .., ..3]).mapv(T::to_f64).into_dyn(), &[1]);
    ndarray::concatenate![Axis(1), least, greatest]
}

fn poses_agree_with_the_definition<T: Float + Number>(device: &Device) -> Result<()> {
    let sizes = (1..12_usize, prop_oneof![1..9_usize, 9..140_usize], 3..=4_usize);
    property((sizes, 0..3_usize, placements(), storages()), |(sizes, axis, at, storage)| {
        let (count, mesh) = (sizes.0, (sizes.1, sizes.2));
        let (points, normals) = (uniform::<T, _>(mesh, (-4., 4.), 1), uniform(mesh, (-1., 1.), 2));
        let (angles, weights) = (uniform(count, (-5., 5.), 3), uniform(mesh.0, (0., 1.), 4));
        let (rest, rest_normals) = (Placed::new(device, &points, at)?, device.upload(&normals)?);
        let (all_angles, all_weights) = (device.upload(&angles)?, device.upload(&weights)?);
        let twist = Twist::new(0.0).axis([TwistAxis::X, TwistAxis::Y, TwistAxis::Z][axis]);
        let poses = twist.envelope(0.5).weights(&all_weights)?.angles(&all_angles)?;

        let room = stored(device, &random_bits(&[count, mesh.0, mesh.1][..], 5), storage)?;
        let mut posed = room.into_dimensionality()?;
        let boxes = poses.run_with_bounds_into(&rest.view(), &mut posed)?;
        let (again, turned) = poses.run_with_normals(&rest.view(), &rest_normals)?;
        let (posed, turned) = (posed.to_host()?, turned.to_host()?);
        assert_same_bits(&again.to_host()?, &posed);
        assert_eq!(widened(&boxes.into_dyn())?, boxes_of(&posed));
        for (pose, angle) in angles.iter().map(|angle: &T| angle.to_f64()).enumerate() {
            let rates = weights.mapv(|weight: T| 0.5 * angle * weight.to_f64());
            let [want, want_normals] = twist::oracle(&points, &normals, &rates, axis);
            twist::assert_points(&posed.index_axis(Axis(0), pose), &want, axis);
            assert_near(&turned.index_axis(Axis(0), pose), &want_normals, &Array2::ones(mesh));
        }
        Ok(())
    })
}

/// On a K80 these have warps take several poses, and several tiles.
fn many_poses_and_one_large_one_have_their_boxes(device: &Device) -> Result<()> {
    let mesh = device.upload(&uniform::<f64, _>((220_000, 3), (-4.0, 4.0), 1))?;
    let (posed, bounds) = Twist::new(0.3).run_with_bounds(&mesh)?;
    assert!((&posed - &Twist::new(0.3).run(&mesh)?)?.abs()?.max()? < 1e-14);
    let want = [posed.min_axis(Axis(0))?.to_vec()?, posed.max_axis(Axis(0))?.to_vec()?];
    assert_eq!(bounds.to_vec()?, want.concat());

    let (few, angles) = (mesh.slice(s![..33, ..])?.to_host()?, uniform(3401, (-1.0, 1.0), 2));
    let (rest, all_angles) = (device.upload(&few)?, device.upload(&angles)?);
    let (posed, boxes) = Twist::new(0.0).angles(&all_angles)?.run_with_bounds(&rest)?;
    assert_eq!(boxes.slice(s![.., 1, ..])?.to_vec()?, posed.max_axis(Axis(1))?.to_vec()?);

    let mut streamed = Array::zeros(posed.dim());
    let mut pipeline = Pipeline::new([device.clone()]).memory_limit(1 << 20);
    pipeline.run_into(&Banding::new(), &angles, &mut streamed, |band| {
        Twist::new(0.0).angles(band.input())?.run(&band.device().upload(&few)?)
    })?;
    assert_same_bits(&streamed, &posed.to_host()?);
    Ok(())
}

fn sparse_products_are_those_of_each_matrix(device: &Device) -> Result<()> {
    let sizes = (1..40_usize, 1..60_usize, 1..50_usize, 1..10_usize);
    property((sizes, any::<bool>(), [storages(), storages()]), |(sizes, has_long_rows, at)| {
        let (frames, rows, columns, width) = sizes;
        let lengths = [sparse::Lengths::All(5), sparse::Lengths::PowerLaw][has_long_rows as usize];
        let csr = sparse::Csr::<f32>::random((rows, columns), lengths);
        let host = uniform::<f32, _>((frames, columns, width), (-1.0, 1.0), 1);
        let mut product = stored(device, &random_bits(&[frames, rows, width][..], 2), at[1])?;
        let dense = stored(device, &host.clone().into_dyn(), at[0])?;
        csr.on(device)?.matmul_into(&dense, &mut product)?;
        let product = product.to_host()?.into_dimensionality::<ndarray::Ix3>()?;
        for frame in [0, frames / 2, frames - 1] {
            let [want, scale] = csr.times(&host.index_axis(Axis(0), frame));
            assert_near(&product.index_axis(Axis(0), frame), &want, &scale);
        }
        Ok(())
    })
}

fn box_counts_are_those_of_each_mask(device: &Device) -> Result<()> {
    let sizes = (1..9_usize, prop_oneof![1..10_usize, 30..70_usize], 1..70_usize);
    property((sizes, 0..3_usize, storages()), |((frames, height, width), carried, storage)| {
        let mut shape = vec![height, width];
        shape.insert(carried, frames);
        let host = uniform::<u8, _>(shape, (0.0, 1.03), 1);
        let counter = BoxCount::new().axes((0..3).filter(|&axis| axis != carried).map(Axis));
        let found = counter.run_each(&stored(device, &host, storage)?)?;
        assert_eq!(found.len(), frames);
        for (boxes, mask) in found.iter().zip(host.axis_iter(Axis(carried))) {
            let want = box_count::oracle(&mask.into_dimensionality()?);
            assert_eq!((boxes.sides().to_vec(), boxes.counts().to_vec()), want);
        }
        Ok(())
    })
}

fn empty_stacks_give_empty_results(device: &Device) -> Result<()> {
    for (shape, axes) in [((0, 4, 5), [1, 2]), ((4, 5, 0), [0, 1])] {
        let (none, gradient) = (device.zeros::<u8, _>(shape)?, gradient_of(&axes, None));
        let edges = gradient.run(&none)?;
        assert!(edges.dx().is_empty() && edges.ranges().dx_of_each()?.0.is_empty());
        assert_error(edges.dx_range(), ErrorKind::Empty, &["no frames"]);
        let streamed = Pipeline::new([device.clone()]).gradients(&gradient, &none.to_host()?)?;
        assert_eq!(streamed.dy().dim(), edges.dy().dim());
        assert_eq!(BoxCount::new().axes(axes.map(Axis)).counts(&none)?.shape(), [0, 2]);
    }
    let (mesh, angles) = (device.zeros::<f32, _>((5, 3))?, device.zeros::<f32, _>(0)?);
    let (posed, boxes) = Twist::new(0.0).angles(&angles)?.run_with_bounds(&mesh)?;
    assert_eq!((posed.dim(), boxes.dim()), ((0, 5, 3), (0, 2, 3)));
    let no_points = mesh.slice(s![..0, ..])?;
    assert_error(Twist::new(1.0).run_with_bounds(&no_points), ErrorKind::Empty, &["no points"]);
    Ok(())
}

fn wrong_axes_and_counts_are_named(device: &Device) -> Result<()> {
    let stack = device.zeros::<u8, _>((2, 3, 4, 5))?;
    let wrong: [(&[usize], &str); 3] =
        [(&[1, 1], "axis 1 is named twice"), (&[1, 4], "no axis 4"), (&[2], "[2]")];
    for (axes, words) in wrong {
        assert_error(gradient_of(axes, None).run(&stack), ErrorKind::InvalidArgument, &[words]);
        let counter = BoxCount::new().axes(axes.iter().copied().map(Axis));
        assert_error(counter.counts(&stack), ErrorKind::InvalidArgument, &[words]);
    }
    assert_error(Gradient::new().run(&stack), ErrorKind::ShapeMismatch, &["`axes`"]);
    let (mut dx, mut dy) = gradient_of(&[1, 2], None).run(&stack)?.into_arrays();
    let outcome = gradient_of(&[0, 1, 2], None).run_into(&stack, &mut dx, &mut dy);
    assert_error(outcome, ErrorKind::InvalidArgument, &["3 gradients", "2 outputs"]);

    let (mesh, mut posed) = (device.zeros((5, 3))?, device.full((3, 5, 3), 1.0_f32)?);
    let angles = device.upload_slice(&[0.5, 1.0, f32::NAN])?;
    assert_error(Twist::new(0.0).angles(&angles), ErrorKind::InvalidArgument, &["angle", "NaN"]);
    let two = angles.slice(s![..2])?;
    let outcome = Twist::new(0.0).angles(&two)?.run_into(&mesh, &mut posed);
    assert_error(outcome, ErrorKind::ShapeMismatch, &["2 angles for 3 poses"]);
    assert_eq!(posed.min_max()?, (1.0, 1.0));
    Ok(())
}
