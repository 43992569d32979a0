//! scatter_add.

use ndarray::{Array1, Axis, array};
use num_complex::Complex;
use proptest::prelude::*;
use warpline::{Device, ErrorKind, Integer};

use crate::support::*;

cases! {
    sums<u8>, sums<i16>, sums<i32>, sums<u64>, sums<f32>, sums<f64>,
    floats_repeat_bit_for_bit,
    many_equal_terms_stay_accurate,
    small_sums_keep_their_digits_beside_large_ones,
    values_broadcast_and_may_be_complex,
    a_bad_index_leaves_the_target_alone,
}

/// Small whole numbers, whose sums are exact in any order. Integers wrap.
fn sums<T: Number>(device: &Device) -> Result<()> {
    let lengths = prop_oneof![1..40_usize, 40..1500_usize, Just(7000), Just(70_000)];
    let sizes = prop_oneof![6 => (0..100_usize, 0..4_usize), 2 => (1..70_usize, Just(20)), 1 => Just((5000, 2))];
    let inputs =
        (lengths, sizes, 0..2_usize, 0..3_usize, [placements(), placements()], any::<u64>());
    property(inputs, |(length, (count, columns), axis, spread, placements, seed)| {
        let (length, axis) = (if columns > 1 { length.min(7000) } else { length }, Axis(axis));
        let shape = |along| if axis.0 == 0 { (along, columns) } else { (columns, along) };
        let least = [0, length.saturating_sub(3), length - 1][spread];
        let indices = uniform::<u32, _>(count, (least as f64, length as f64), seed);
        let mut want = uniform::<u8, _>(shape(length), (0.0, 9.0), seed).mapv(u64::from);
        let terms = uniform::<u8, _>(shape(count), (0.0, 5.0), !seed).mapv(u64::from);
        let of = |it: u64| T::of(if size_of::<T>() == 1 { it % 256 } else { it } as f64);
        let mut target = Placed::new(device, &want.mapv(of), placements[0])?;
        let values = Placed::new(device, &terms.mapv(of), placements[1])?;
        target.view_mut().scatter_add(axis, &device.upload(&indices)?, &values.view())?;
        for (&index, terms) in indices.iter().zip(terms.axis_iter(axis)) {
            want.index_axis_mut(axis, index as usize).zip_mut_with(&terms, |sum, it| *sum += it);
        }
        assert_same_bits(&target.read()?, &want.mapv(of));
        Ok(())
    })
}

fn floats_repeat_bit_for_bit(device: &Device) -> Result<()> {
    for length in [1000, 5000] {
        let indices =
            uniform::<f64, _>(40_000, (0.0, 1.0), 1).mapv(|it| (it.powi(4) * 900.0) as i64);
        let terms = uniform::<f32, _>(40_000, (0.0, 1.0), 2);
        let mut want = Array1::<f64>::zeros(length);
        indices.iter().zip(&terms).for_each(|(&at, &term)| want[at as usize] += f64::from(term));
        let (indices, terms) = (device.upload(&indices)?, device.upload(&terms)?);
        let run = || {
            let mut sums = device.full(length, -0.0)?;
            sums.scatter_add(Axis(0), &indices, &terms).and_then(|()| sums.to_host())
        };
        let first = run()?;
        assert_near(&first, &want, &want);
        assert_same_bits(&run()?, &first);
        assert!(first[999].is_sign_negative(), "an element that no index names has changed");
    }
    Ok(())
}

fn many_equal_terms_stay_accurate(device: &Device) -> Result<()> {
    let (mut sums, indices) = (device.zeros::<f32, _>(1000)?, device.full(300_000, 7_u8)?);
    sums.slice_mut(ndarray::s![8])?.fill(f32::INFINITY)?;
    sums.scatter_add(Axis(0), &indices, &device.full((), 0.1)?)?;
    sums.scatter_add(Axis(0), &device.full(2, 8_u8)?, &device.full((), 0.1)?)?;
    let sums = sums.to_vec()?;
    assert!((sums[7] - 30_000.0).abs() < 0.3 && sums[8] == f32::INFINITY, "{:?}", &sums[7..9]);
    Ok(())
}

/// The magnitudes lie on both sides of the widest range that one fixed point holds.
fn small_sums_keep_their_digits_beside_large_ones(device: &Device) -> Result<()> {
    let indices = device.upload(&Array1::from_iter((0..4000_u32).map(|at| at % 2000)))?;
    let digits = uniform::<f32, _>(2000, (1.0, 2.0), 1);
    for apart in [0, 40, 75, 76, 77, 78, 110] {
        let sized = |at: usize| digits[at] * (-(((at % 2) * apart) as f32)).exp2();
        let terms = Array1::from_iter((0..4000).map(|at| sized(at % 2000)));
        let mut sums = device.zeros::<f32, _>(2000)?;
        sums.scatter_add(Axis(0), &indices, &device.upload(&terms)?)?;
        assert_same_bits(&sums.to_host()?, &Array1::from_shape_fn(2000, |at| 2.0 * sized(at)));
    }
    Ok(())
}

fn values_broadcast_and_may_be_complex(device: &Device) -> Result<()> {
    let (mut target, i) = (device.zeros((2, 3))?, Complex::new(1.0_f32, 2.0));
    let indices = device.upload_slice(&[2_u8, 2, 0])?;
    target.scatter_add(Axis(1), &indices.flip(Axis(0))?, &device.upload(&array![[i], [-i]])?)?;
    assert_eq!(target.to_host()?, array![[i, 0.0 * i, 2.0 * i], [-i, 0.0 * i, -2.0 * i]]);
    Ok(())
}

fn a_bad_index_leaves_the_target_alone(device: &Device) -> Result<()> {
    fn check<I: Integer>(device: &Device, length: usize, indices: [I; 3]) -> Result<()> {
        let mut target = device.full(length, 5.0_f32)?;
        let outcome =
            target.scatter_add(Axis(0), &device.upload_slice(&indices)?, &device.ones(())?);
        assert_error(
            outcome,
            ErrorKind::InvalidArgument,
            &[&format!("index {}, at position 1", indices[1])],
        );
        assert!(target.to_vec()?.iter().all(|&it| it == 5.0));
        Ok(())
    }
    for length in [0, 300, 9000] {
        check(device, length, [0, -1_i8, 1])?;
        check(device, length, [0, 1_u64 << 32, 1])?;
        check(device, length, [0, length.max(1) as u16, 0])?;
    }
    let (mut target, indices) = (device.zeros::<f32, _>((4, 2))?, device.zeros::<u8, _>(3)?);
    let values = device.ones((2, 2))?;
    assert_error(
        target.scatter_add(Axis(0), &indices, &values),
        ErrorKind::ShapeMismatch,
        &["[3, 2]"],
    );
    assert_error(
        target.scatter_add(Axis(2), &indices, &values),
        ErrorKind::InvalidArgument,
        &["axis 2"],
    );
    Ok(())
}
