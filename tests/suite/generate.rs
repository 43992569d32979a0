//! Ramps and random numbers.

use warpline::{Device, ErrorKind, Float, Integer, Random};

use crate::numbers::{Value, as_complex, assert_close, c32};
use crate::support::*;

cases![
    ramps,
    bad_ramps_are_errors,
    the_first_draw_is_philox,
    floats<f32>,
    floats<f64>,
    integers<u8>,
    integers<i16>,
    integers<u32>,
    integers<i64>,
    integers<u64>,
    ranges_are_covered_evenly,
    huge_draw_reaches_its_last_element,
];

fn ramps(device: &Device) -> Result<()> {
    assert_eq!(device.ones::<c32, _>(2)?.to_vec()?, [c32::ONE; 2]);
    assert_eq!(device.arange(-128_i8, 127, 100)?.to_vec()?, [-128, -28, 72]);
    assert_eq!(device.arange(5_i16, -2, -3)?.to_vec()?, [5, 2, -1]);
    assert_eq!(device.arange(u64::MAX - 2, u64::MAX, 1)?.to_vec()?, [u64::MAX - 2, u64::MAX - 1]);
    assert_eq!((device.arange(3, 1, 1)?.len(), device.arange(3.0, 1.0, 1.0)?.len()), (0, 0));
    for (stop, step, count) in [(1.0_f32, 0.01, 100), (0.3, 0.1, 3), (10.0, 0.02, 500)] {
        assert_eq!(device.arange(0.0, stop, step)?.len(), count);
    }
    let want = Vec::from_iter((0..70_000).map(|step| 0.3 + f64::from(step) * 0.1));
    assert_eq!(device.arange(0.3, 7000.25, 0.1)?.to_vec()?, want);
    assert_eq!(device.linspace(1.0_f32, 0.0, 5)?.to_vec()?, [1.0, 0.75, 0.5, 0.25, 0.0]);
    assert_eq!(device.linspace(0.0, 0.9, 50)?.max()?, 0.9);
    assert_eq!(
        (device.linspace(2.0, 3.0, 1)?.to_vec()?, device.linspace(2.0, 3.0, 0)?.len()),
        (vec![2.0], 0)
    );
    Ok(())
}

fn bad_ramps_are_errors(device: &Device) -> Result<()> {
    assert_error(device.arange(0, 5, 0), ErrorKind::InvalidArgument, &["arange", "step"]);
    assert_error(device.arange(0.0, 5.0, f64::NAN), ErrorKind::InvalidArgument, &["step", "NaN"]);
    assert_error(device.arange(0.0, 1e300, 1.0), ErrorKind::OutOfMemory, &["bytes"]);
    assert_error(
        device.linspace(0.0, f32::INFINITY, 3),
        ErrorKind::InvalidArgument,
        &["stop", "inf"],
    );
    Ok(())
}

fn the_first_draw_is_philox(device: &Device) -> Result<()> {
    let published = [0x6627_e8d5_u32, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
    let want = published.map(|word| (word >> 8) as f32 / 16_777_216.0);
    assert_eq!(Random::new(0).uniform::<f32, _>(device, 4)?.to_vec()?, want);
    assert_eq!(
        Random::new(0).integers::<u64, _>(device, 1, ..)?.to_vec()?,
        [0x9b00_dbd8_bc57_ac4c]
    );
    Ok(())
}

fn floats<T: Float + Value>(device: &Device) -> Result<()> {
    property(
        (0..30_usize, 0..700_usize, placements(), 0..u64::MAX),
        |(rows, columns, placement, seed)| {
            let (mut random, mut on_cpu, shape) =
                (Random::new(seed), Random::new(seed), (rows, columns));
            let mut out = Placed::<T>::output(device, shape, placement)?;
            random.uniform_into(&mut out.view_mut())?;
            assert_same_bits(&out.read()?, &on_cpu.uniform(&Device::cpu(), shape)?.to_host()?);
            random.normal_into(&mut out.view_mut())?;
            let want = on_cpu.normal::<T, _>(&Device::cpu(), shape)?.to_host()?;
            assert_close(&out.read()?, &as_complex(&want), 1.0);
            Ok(())
        },
    )?;
    let mut random = Random::new(1);
    let (flat, bell) =
        (random.uniform::<T, _>(device, 400_000)?, random.normal::<T, _>(device, 400_000)?);
    let (again, is_near) = (random.uniform(device, 400_000)?, |sum: T, mean: f64| {
        (sum.to_f64() / 4e5 - mean).abs() < 0.01
    });
    assert!(flat.min()?.to_f64() >= 0.0 && flat.max()?.to_f64() < 1.0);
    assert!(
        is_near(flat.sum()?, 0.5)
            && is_near(flat.dot(&flat)?, 1.0 / 3.0)
            && is_near(flat.dot(&again)?, 0.25)
    );
    assert!(is_near(bell.sum()?, 0.0) && is_near(bell.dot(&bell)?, 1.0));
    assert!(is_near(bell.abs()?.sum()?, (2.0 / std::f64::consts::PI).sqrt()));
    Ok(())
}

fn integers<T: Integer>(device: &Device) -> Result<()> {
    property((placements(), 0..u64::MAX), |(placement, seed)| {
        let ends = random_bits::<T, _>(2, seed);
        let range = ends[0].min(ends[1])..=ends[0].max(ends[1]);
        let mut out = Placed::<T>::output(device, (7, 45), placement)?;
        Random::new(seed).integers_into(range.clone(), &mut out.view_mut())?;
        let want = Random::new(seed).integers(&Device::cpu(), (7, 45), range.clone())?.to_host()?;
        assert_eq!(out.read()?, want);
        assert!(want.iter().all(|value| range.contains(value)));
        Ok(())
    })
}

fn ranges_are_covered_evenly(device: &Device) -> Result<()> {
    let mut random = Random::new(3);
    let dice = random.integers(device, 60_000, -3_i8..3)?;
    for face in -3..3 {
        assert!(dice.equal(face)?.sum()?.abs_diff(10_000) < 400);
    }
    assert_eq!(random.integers::<i8, _>(device, 10_000, ..)?.min_max()?, (-128, 127));
    assert_error(
        random.integers(device, 1, 4..4),
        ErrorKind::InvalidArgument,
        &["integers", "empty"],
    );
    Ok(())
}

fn huge_draw_reaches_its_last_element(device: &Device) -> Result<()> {
    let draws = Random::new(1).uniform::<f32, _>(device, (1 << 32) + 5)?;
    let [head, tail] =
        [ndarray::s![..5], ndarray::s![-5..]].map(|part| draws.slice(part)?.to_vec());
    // A counter that wrapped would repeat the first values.
    let (head, tail) = (head?, tail?);
    assert!(tail.iter().all(|value| *value > 0.0 && *value < 1.0 && !head.contains(value)));
    Ok(())
}
