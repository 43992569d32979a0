//! masked_select and nonzero.

use std::fmt::Debug;

use ndarray::{Array2, s};
use num_complex::Complex;
use proptest::prelude::*;
use warpline::{Device, Element, ErrorKind};

use crate::patterns::{HUGE, Pattern, huge_bytes, scratch_of};
use crate::support::*;

type Rgb = [u8; 3];
type Pair = [u64; 2];

cases! {
    selects<u8>, selects<u16>, selects<f32>, selects<f64>, selects<Rgb>, selects<Pair>,
    many_tiles_need_little_scratch,
    nonzero_takes_any_number,
    a_wrong_output_is_left_alone,
    huge_selection,
}

fn mask_of(shape: (usize, usize), density: f64, seed: u64) -> Array2<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || u8::from(random.f64() < density) << random.u8(..8))
}

fn chosen<T: Copy>(values: impl IntoIterator<Item = T>, mask: &Array2<u8>) -> Array2<T> {
    let kept = values.into_iter().zip(mask).filter(|it| *it.1 != 0).map(|it| it.0);
    ndarray::Array1::from_iter(kept).insert_axis(ndarray::Axis(0))
}

fn selects<T: Element + Debug>(device: &Device) -> Result<()> {
    let shapes = prop_oneof![8 => (0..9_usize, 0..200_usize), 1 => (2..4_usize, 4090..4100_usize)];
    let densities = prop_oneof![Just(0.0), Just(0.01), Just(0.5), Just(1.0)];
    let inputs = (shapes, densities, [placements(), placements(), placements()], any::<u64>());
    property(inputs, |(shape, density, [of_values, of_mask, of_out], seed)| {
        let (host, host_mask) = (random_bits::<T, _>(shape, seed), mask_of(shape, density, seed));
        let (values, mask) =
            (Placed::new(device, &host, of_values)?, Placed::new(device, &host_mask, of_mask)?);
        let want = chosen(host, &host_mask);
        let mut out = Placed::output(device, want.dim(), of_out)?;
        values
            .view()
            .masked_select_into(&mask.view(), &mut out.view_mut().slice_move(s![0, ..])?)?;
        assert_same_bits(&out.read()?, &want);
        assert_eq!(mask.view().nonzero()?.to_host()?, chosen(0.., &host_mask).row(0));
        Ok(())
    })
}

fn many_tiles_need_little_scratch(device: &Device) -> Result<()> {
    let shape = (1, 70 * 8192 + 5);
    let (host, host_mask) = (random_bits::<u32, _>(shape, 1), mask_of(shape, 0.5, 2));
    let (values, mask, want) =
        (device.upload(&host)?, device.upload(&host_mask)?, chosen(host, &host_mask));
    let mut out = device.zeros(want.len())?;
    assert!(scratch_of(device, || values.masked_select_into(&mask, &mut out))? < shape.1 / 7);
    assert!(
        out.to_host()? == want.row(0) && values.masked_select(&mask)?.to_host()? == want.row(0)
    );
    Ok(())
}

fn nonzero_takes_any_number(device: &Device) -> Result<()> {
    let host = Pattern::Special.values::<f32>((7, 90), 1);
    let want = chosen(0.., &host.t().mapv(|it| u8::from(it != 0.0)));
    let mut out = device.zeros(want.len())?;
    device.upload(&host)?.t().nonzero_into(&mut out)?;
    assert_eq!(out.to_host()?, want.row(0));
    let complex = device.upload_slice(&[Complex::ZERO, Complex::new(0.0, 1.0)])?;
    assert_eq!(complex.nonzero()?.to_vec()?, [1]);
    assert_eq!(device.full((), -128_i8)?.nonzero()?.to_vec()?, [0]);
    Ok(())
}

fn a_wrong_output_is_left_alone(device: &Device) -> Result<()> {
    let (mask, mut out) = (device.upload_slice(&[1_u8, 0, 1])?, device.full(3, 5_u64)?);
    assert_error(mask.nonzero_into(&mut out), ErrorKind::ShapeMismatch, &["nonzero", "[3]", "[2]"]);
    assert_eq!(out.to_vec()?, [5; 3]);
    Ok(())
}

fn huge_selection(device: &Device) -> Result<()> {
    let bytes = huge_bytes(device)?;
    assert_eq!(bytes.nonzero()?.to_vec()?, [5, HUGE as u64 - 2, HUGE as u64 - 1]);
    let most = bytes.masked_select(&bytes.not_equal(3)?)?;
    assert_eq!((most.len(), most.slice(s![-2..])?.to_vec()?), (HUGE - 1, vec![0, 9]));
    Ok(())
}
