use std::f64::consts::FRAC_PI_2;

use ndarray::{Array1, Array2, ArrayRef2, array, s};
use warpline::{Device, ErrorKind, Float, Twist, TwistAxis};

use crate::support::*;

cases![
    worked_example,
    agrees_with_the_definition<f32>,
    agrees_with_the_definition<f64>,
    every_packed_form<f32>,
    every_packed_form<f64>,
    no_turn_keeps_the_bits<f32>,
    no_turn_keeps_the_bits<f64>,
    normals_stay_perpendicular_to_the_surface,
    normals_of_any_length,
    long_and_empty,
    bad_arguments_are_errors,
    allocates_nothing,
    huge_mesh_turns_its_last_point,
];

const AXES: [TwistAxis; 3] = [TwistAxis::X, TwistAxis::Y, TwistAxis::Z];

/// The points and the normals, straight from their definition. `rates` has one for each point.
pub fn oracle<T: Float>(
    points: &ArrayRef2<T>,
    normals: &ArrayRef2<T>,
    rates: &Array1<f64>,
    axis: usize,
) -> [Array2<f64>; 2] {
    let (p, n) = (points.mapv(T::to_f64), normals.mapv(T::to_f64));
    let (mut points, mut normals) = (p.clone(), n.clone());
    let (x, y, z) = ((axis + 2) % 3, axis, (axis + 1) % 3);
    for (row, rate) in rates.iter().enumerate() {
        let (sin, cos) = (rate * p[[row, y]]).sin_cos();
        for (to, from) in [(&mut points, &p), (&mut normals, &n)] {
            to[[row, x]] = from[[row, x]] * cos - from[[row, z]] * sin;
            to[[row, z]] = from[[row, x]] * sin + from[[row, z]] * cos;
        }
        normals[[row, y]] += rate * (p[[row, z]] * n[[row, x]] - p[[row, x]] * n[[row, z]]);
        let mut normal = normals.slice_mut(s![row, ..3]);
        normal /= normal.dot(&normal).sqrt();
    }
    [points, normals]
}

/// The turned columns are within the tolerance of each point's radius, and the rest are exact.
#[track_caller]
pub fn assert_points<T: Float>(got: &ArrayRef2<T>, want: &ArrayRef2<f64>, axis: usize) {
    assert_eq!(got.dim(), want.dim());
    for ((row, column), value) in got.indexed_iter() {
        let radius = want[[row, (axis + 1) % 3]].hypot(want[[row, (axis + 2) % 3]]);
        let allowed = if column == axis || column == 3 { 0.0 } else { tolerance::<T>() * radius };
        let want = want[[row, column]];
        assert!(
            (value.to_f64() - want).abs() <= allowed,
            "({row}, {column}) is {value}, not {want}"
        );
    }
}

/// Runs the forms with and without weights, with and without normals, apart and in place.
fn check<T: Float + Number>(
    device: &Device,
    count: usize,
    widths: [usize; 2],
    axis: usize,
    at: [Placement; 4],
) -> Result<()> {
    let host_points = uniform::<T, _>((count, widths[0]), (-4.0, 4.0), 1);
    let host_normals = uniform::<T, _>((count, widths[1]), (-1.0, 1.0), 2);
    let host_weights = uniform::<T, _>((count, 1), (-0.2, 0.2), 3);
    let mut points = Placed::new(device, &host_points, at[0])?;
    let mut normals = Placed::new(device, &host_normals, at[1])?;
    let mut new_points = Placed::output(device, host_points.dim(), at[2])?;
    let mut new_normals = Placed::output(device, host_normals.dim(), at[3])?;
    let twist = Twist::new(-6.25).envelope(0.8).axis(AXES[axis]);

    twist.run_into(&points.view(), &mut new_points.view_mut())?;
    let [want, _] = oracle(&host_points, &host_normals, &Array1::from_elem(count, -5.0), axis);
    assert_points(&new_points.read()?, &want, axis);

    let weights = Placed::new(device, &host_weights, at[1])?;
    let weights = weights.view().slice_move(s![.., 0])?;
    let twist = twist.weights(&weights)?;
    twist.run_with_normals_into(
        &points.view(),
        &normals.view(),
        &mut new_points.view_mut(),
        &mut new_normals.view_mut(),
    )?;
    twist.run_with_normals_in_place(&mut points.view_mut(), &mut normals.view_mut())?;
    let rates = host_weights.column(0).mapv(|weight| -5.0 * weight.to_f64());
    let [want_points, want_normals] = oracle(&host_points, &host_normals, &rates, axis);
    for (points, normals) in [(&points, &normals), (&new_points, &new_normals)] {
        assert_points(&points.read()?, &want_points, axis);
        assert_near(&normals.read()?, &want_normals, &Array2::ones(want_normals.dim()));
    }

    let mut alone = Placed::new(device, &host_points, at[0])?;
    twist.run_in_place(&mut alone.view_mut())?;
    assert_points(&alone.read()?, &want_points, axis);
    Ok(())
}

fn worked_example(device: &Device) -> Result<()> {
    let points = device.upload_rows(&[[1.0, 1.0, 0.0, 7.0]])?;
    let [[x, y, z, w]] = Twist::new(FRAC_PI_2).run(&points)?.to_rows::<4>()?[..] else {
        panic!("not one row")
    };
    assert!(f64::abs(x) < 1e-15);
    assert_eq!([y, z, w], [1.0, 1.0, 7.0]);
    assert_error(points.to_rows::<3>(), ErrorKind::ShapeMismatch, &["[1, 4]", "[1, 3]"]);
    Ok(())
}

fn agrees_with_the_definition<T: Float + Number>(device: &Device) -> Result<()> {
    let at = [placements(), placements(), placements(), placements()];
    property((1..700_usize, [3..5_usize, 3..5], 0..3_usize, at), |(count, widths, axis, at)| {
        check::<T>(device, count, widths, axis, at)
    })
}

fn every_packed_form<T: Float + Number>(device: &Device) -> Result<()> {
    for (count, axis) in [(1021, 0), (512, 1), (1537, 2)] {
        for widths in [[3, 3], [4, 4]] {
            check::<T>(device, count, widths, axis, [Placement::Plain; 4])?;
            check::<T>(device, count, widths, axis, [Placement::RowsIn(1); 4])?;
        }
    }
    Ok(())
}

fn no_turn_keeps_the_bits<T: Float + Number>(device: &Device) -> Result<()> {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let odd =
        array![[-0.0, 1.0, -2.0, nan], [1e-42, inf, -0.0, 1.0], [inf, nan, 1.0, 1.0]].mapv(T::of);
    let level = array![[-0.0, 0.0, inf, 1.0], [1e-42, -0.0, -0.0, 1.0]].mapv(T::of);
    for width in [3, 4] {
        let (odd, level) = (odd.slice(s![.., ..width]), level.slice(s![.., ..width]));
        let (points, zeros) = (device.upload(&odd)?, device.zeros(3)?);
        assert_same_bits(&Twist::new(0.0).run(&points)?.to_host()?, &odd);
        assert_same_bits(&Twist::new(1.0).envelope(0.0).run(&points)?.to_host()?, &odd);
        assert_same_bits(&Twist::new(1.0).weights(&zeros)?.run(&points)?.to_host()?, &odd);
        assert_same_bits(&Twist::new(1.0).run(&device.upload(&level)?)?.to_host()?, &level);
    }
    Ok(())
}

fn normals_stay_perpendicular_to_the_surface(device: &Device) -> Result<()> {
    let (point, normal) = (array![0.7, -0.4, 1.3], array![2.0, 3.0, 6.0] / 7.0);
    let along = array![[0.0, 0.0, 0.0], [3.0, -2.0, 0.0], [0.0, 2.0, -1.0]] * 1e-7 + &point;
    for axis in AXES {
        let normals = device.upload(&normal.broadcast((3, 3)).unwrap())?;
        let (points, normals) =
            Twist::new(0.9).axis(axis).run_with_normals(&device.upload(&along)?, &normals)?;
        let (points, normals): (Array2<f64>, _) = (points.to_host()?, normals.to_host()?);
        for neighbour in [1, 2] {
            let tangent = (&points.row(neighbour) - &points.row(0)) / 1e-7;
            assert!(tangent.dot(&normals.row(0)).abs() < 1e-5);
        }
    }
    Ok(())
}

fn normals_of_any_length(device: &Device) -> Result<()> {
    let normals = device.upload_rows(&[[0.0_f32; 3], [0.0, 1e-30, 0.0], [0.0, -1e30, 0.0]])?;
    let (_, normals) = Twist::new(0.5).run_with_normals(&device.full((3, 3), 1.0)?, &normals)?;
    assert_eq!(normals.to_rows()?, [[0.0; 3], [0.0, 1.0, 0.0], [0.0, -1.0, 0.0]]);
    Ok(())
}

fn long_and_empty(device: &Device) -> Result<()> {
    check::<f32>(device, 0, [3, 3], 1, [Placement::Plain; 4])?;
    let mut points = device.full((2_100_000, 3), 1.0_f32)?;
    Twist::new(FRAC_PI_2).run_in_place(&mut points)?;
    let (least, greatest) = points.slice(s![.., 0])?.min_max()?;
    assert!(least == greatest && (least + 1.0).abs() < 1e-6);
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (mut points, other) = (device.full((5, 3), 1.0_f32)?, device.new_stream()?);
    let (invalid, shape, apart) =
        (ErrorKind::InvalidArgument, ErrorKind::ShapeMismatch, ErrorKind::DeviceMismatch);
    let twist = Twist::new(1.0);
    assert_error(
        Twist::new(f64::NAN).run_in_place(&mut points),
        invalid,
        &["twist", "angle", "NaN"],
    );
    assert_error(Twist::new(1e300).run_in_place(&mut points), invalid, &["angle"]);
    assert_error(twist.clone().envelope(f64::INFINITY).run(&points), invalid, &["envelope", "inf"]);
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        assert_error(
            twist.clone().weights(&device.upload_slice(&[1.0, bad])?),
            invalid,
            &["weight"],
        );
    }

    assert_error(twist.run(&points.t()), shape, &["[3, 5]", "3 or 4"]);
    assert_error(twist.run_into(&device.zeros((5, 4))?, &mut points), shape, &["[5, 3]", "[5, 4]"]);
    assert_error(twist.run_into(&other.zeros((5, 3))?, &mut points), apart, &["stream"]);
    for (mut normals, kind) in [
        (device.zeros((4, 3))?, shape),
        (device.zeros((5, 2))?, shape),
        (other.zeros((5, 3))?, apart),
    ] {
        assert_error(
            twist.run_with_normals_in_place(&mut points, &mut normals),
            kind,
            &["normals"],
        );
    }
    for (weights, kind) in [(device.zeros(4)?, shape), (other.zeros(5)?, apart)] {
        assert_error(
            twist.clone().weights(&weights)?.run_in_place(&mut points),
            kind,
            &["weights"],
        );
    }
    assert_eq!(points.to_vec()?, [1.0; 15]);
    Ok(())
}

fn allocates_nothing(device: &Device) -> Result<()> {
    let (rest, mut posed) = (device.full((4, 900), 1.0_f32)?, device.zeros((900, 4))?);
    Twist::new(1.0).run_into(&rest.t(), &mut posed)?;
    assert_eq!(device.memory_stats().allocations(), 2);
    Ok(())
}

fn huge_mesh_turns_its_last_point(device: &Device) -> Result<()> {
    let mut points = device.full(((1 << 32) / 3 + 2, 3), 1.0_f32)?;
    Twist::new(FRAC_PI_2).run_in_place(&mut points)?;
    for [x, y, z] in points.slice(s![-2.., ..])?.to_rows()? {
        assert!((x + 1.0).abs() < 1e-6 && y == 1.0 && (z - 1.0).abs() < 1e-6);
    }
    Ok(())
}
