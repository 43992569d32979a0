//! Dense matrix products.

use ndarray::{Array2, Axis, s};
use proptest::prelude::*;
use warpline::{Device, DeviceKind, Engine, ErrorKind, Inexact, Matmul, Times};

use crate::numbers::{Value, as_complex, assert_close, c32, c64, values};
use crate::support::*;

cases![
    agrees<f32>,
    agrees<f64>,
    agrees<c32>,
    agrees<c64>,
    real_and_complex_mix,
    single_precision_is_not_cut_short,
    long_sides,
    tall_products_have_each_term_once,
    engines_can_be_asked_for_and_required,
    misfits_leave_the_output_alone,
    huge_product_has_its_last_element,
];

/// The usual product, and on a GPU also the built-in one.
fn products(device: &Device) -> Vec<Matmul> {
    let all = [Matmul::new(), Matmul::new().require(Engine::BuiltIn)];
    all.into_iter().filter(|product| product.engine(device).is_ok()).collect()
}

fn check<T: Value + Times<U, Product: Value>, U: Value + Inexact>(device: &Device) -> Result<()> {
    let side =
        || prop_oneof![4 => 0..20_usize, 1 => Just(1), 1 => 60..70_usize, 1 => 127..140_usize];
    property(
        ([side(), side(), side()], placements(), placements(), placements()),
        |([m, k, n], p, q, r)| {
            let (a, b) = (values::<T, _>((m, k), 1), values::<U, _>((k, n), 2));
            let (wide_a, wide_b) = (as_complex(&a), as_complex(&b));
            let term = |row, column, at| wide_a[[row, at]] * wide_b[[at, column]];
            let want = Array2::from_shape_fn((m, n), |(row, column)| {
                (0..k).map(|at| term(row, column, at)).sum()
            });
            let (a, b) = (Placed::new(device, &a, p)?, Placed::new(device, &b, q)?);
            for product in products(device) {
                let mut out = Placed::output(device, (m, n), r)?;
                product.run_into(&a.view(), &b.view(), &mut out.view_mut())?;
                assert_close(&out.read()?, &want, k as f64);
                if n > 0 {
                    let column = product.run(&a.view(), &b.view().slice(s![.., 0])?)?;
                    assert_close(&column.to_host()?, &want.column(0), k as f64);
                }
            }
            Ok(())
        },
    )
}

fn agrees<T: Value + Inexact>(device: &Device) -> Result<()> {
    check::<T, T>(device)
}

fn real_and_complex_mix(device: &Device) -> Result<()> {
    check::<f64, c64>(device)?;
    check::<c32, f32>(device)
}

fn single_precision_is_not_cut_short(device: &Device) -> Result<()> {
    let (a, identity) =
        (device.full((256, 256), 1024.5_f32)?, device.upload(&Array2::<f32>::eye(256))?);
    for product in products(device) {
        assert_eq!(product.run(&a, &identity)?.min_max()?, (1024.5, 1024.5));
    }
    Ok(())
}

fn long_sides(device: &Device) -> Result<()> {
    let tall = device.arange(0.0, 4_200_000.0, 1.0)?.fmod(5.0)?.into_shape((2_100_000, 2))?;
    let ones = device.ones::<f64, _>((2, 2))?;
    for product in products(device) {
        let rows = product.run(&tall, &ones)?;
        assert!(rows.t().equal(tall.sum_axis(Axis(1))?)?.all()?);
        assert_eq!(product.run(&ones, &tall.t())?.sum()?, 2.0 * tall.sum()?);
        let part = tall.slice(s![..20_000, ..])?;
        assert_eq!(
            product.run(&part.t(), &part)?.to_vec()?,
            [120_000.0, 80_000.0, 80_000.0, 120_000.0]
        );
    }
    Ok(())
}

/// Small whole numbers make every order of summing exact.
fn tall_products_have_each_term_once(device: &Device) -> Result<()> {
    let placements = [Placement::Cropped(3), Placement::Transposed, Placement::RowsIn(1)];
    for (seed, [m, k, n]) in
        [[3, 65_539, 3], [8, 20_011, 4], [2, 18_433, 21]].into_iter().enumerate()
    {
        let whole = |shape| uniform::<f32, _>(shape, (-4.0, 4.0), seed as u64).round();
        let (a, b) = (whole((m, k)), whole((k, n)));
        let want = a.dot(&b);
        let place = |it, turn: usize| Placed::new(device, it, placements[(seed + turn) % 3]);
        let (a, b) = (place(&a, 0)?, place(&b, 1)?);
        for product in products(device) {
            let mut out = Placed::output(device, (m, n), placements[seed])?;
            product.run_into(&a.view(), &b.view(), &mut out.view_mut())?;
            assert_eq!(out.read()?, want);
            let turned = (b.view().cast::<c32>()? * c32::I)?;
            assert_eq!(
                product.run(&a.view().cast::<c32>()?, &turned)?.to_host()?,
                want.mapv(|it| it * c32::I)
            );
        }
    }
    Ok(())
}

fn engines_can_be_asked_for_and_required(device: &Device) -> Result<()> {
    let (a, mut out) = (device.ones::<f32, _>((2, 2))?, device.zeros((2, 2))?);
    let engine = Matmul::new().run_into(&a, &a, &mut out)?;
    assert_eq!(Matmul::new().engine(device)?, engine);
    let by_cublas = Matmul::new().require(Engine::Cublas).run(&a, &a);
    match (device.info().kind(), engine) {
        (DeviceKind::Cpu, Engine::Cpu) => {
            assert_error(by_cublas, ErrorKind::Unsupported, &["cuBLAS", "cpu"])
        }
        (DeviceKind::Cuda, Engine::BuiltIn) => {
            assert_error(by_cublas, ErrorKind::MissingLibrary, &["cuBLAS"])
        }
        (DeviceKind::Cuda, Engine::Cublas) => assert_eq!(by_cublas?.to_vec()?, [2.0; 4]),
        other => panic!("{other:?}"),
    }
    Ok(())
}

fn misfits_leave_the_output_alone(device: &Device) -> Result<()> {
    let (a, mut out) = (device.ones::<f64, _>((2, 3))?, device.full((2, 2), 7.0)?);
    assert_error(a.matmul(&a), ErrorKind::ShapeMismatch, &["matmul", "[2, 3]"]);
    assert_error(a.t().matmul_into(&a, &mut out), ErrorKind::ShapeMismatch, &["[2, 2]", "[3, 3]"]);
    let elsewhere = a.t().to_device(&device.new_stream()?)?;
    assert_error(a.matmul_into(&elsewhere, &mut out), ErrorKind::DeviceMismatch, &["stream"]);
    assert_eq!(out.to_vec()?, [7.0; 4]);
    Ok(())
}

fn huge_product_has_its_last_element(device: &Device) -> Result<()> {
    let mut column = device.full((46_341, 1), 1.0_f32)?;
    column.slice_mut(s![-1, ..])?.fill(3.0)?;
    for product in products(device) {
        let outer = product.run(&column, &column.t())?;
        assert_eq!(outer.slice(s![-2.., -2..])?.to_vec()?, [1.0, 3.0, 3.0, 9.0]);
    }
    Ok(())
}
