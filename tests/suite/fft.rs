//! Fourier transforms.

use std::f64::consts::TAU;

use ndarray::{Array, Axis, Dimension, Slice, s};
use num_complex::Complex;
use proptest::prelude::*;
use warpline::{Device, DeviceKind, Engine, ErrorKind, Fft, FftNorm, Float};

use crate::numbers::{Value, as_complex, assert_close, c64, values};
use crate::support::*;

cases![
    complex<f32>,
    complex<f64>,
    real<f32>,
    real<f64>,
    any_axes_of_many,
    norms_scale_as_numpys_do,
    any_half_spectrum_has_numpys_inverse,
    an_inverse_that_overwrites_needs_no_copy,
    impossible_imaginary_parts_are_ignored,
    long_batches_and_rows,
    empty_arrays,
    engines_can_be_asked_for_and_required,
    misfits_leave_the_output_alone,
    huge_batch_transforms_its_last_row,
];

fn naive<D: Dimension>(mut array: Array<c64, D>, axes: &[usize]) -> Array<c64, D> {
    for &axis in axes {
        let length = array.len_of(Axis(axis));
        let turns =
            Vec::from_iter((0..length).map(|at| c64::cis(-TAU * at as f64 / length as f64)));
        for mut line in array.lanes_mut(Axis(axis)) {
            let signal = line.to_vec();
            for (frequency, value) in line.iter_mut().enumerate() {
                *value = (0..length).map(|at| signal[at] * turns[at * frequency % length]).sum();
            }
        }
    }
    array
}

fn largest<D: Dimension>(array: &Array<c64, D>) -> f64 {
    array.fold(1.0, |most, value| value.norm().max(most))
}

fn along(axes: &[usize]) -> Fft {
    Fft::new().axes(axes.iter().copied().map(Axis))
}

/// Few shapes, because each is a plan, but more than are kept.
fn inputs() -> impl Strategy<Value = ((usize, usize), &'static [usize], Placement, Placement)> {
    let shapes = prop::sample::select(&[(1, 1), (5, 2), (3, 251), (2, 900), (64, 15)]);
    let axes = prop::sample::select(vec![&[0_usize][..], &[1], &[0, 1], &[1, 0]]);
    (shapes, axes, placements(), placements())
}

fn complex<T: Float + Value>(device: &Device) -> Result<()> {
    property(inputs(), |(shape, axes, p, q)| {
        let (host, fft) = (values::<Complex<T>, _>(shape, 1), along(axes));
        let (mut signal, mut spectrum) =
            (Placed::new(device, &host, p)?, Placed::output(device, shape, q)?);
        let (wide, want) = (as_complex(&host), naive(as_complex(&host), axes));
        fft.forward_into(&signal.view(), &mut spectrum.view_mut())?;
        assert_close(&spectrum.read()?, &want, largest(&want));
        assert_eq!(signal.read()?, host);
        assert_close(&fft.inverse(&spectrum.view())?.to_host()?, &wide, largest(&wide));
        fft.forward_in_place(&mut signal.view_mut())?;
        assert_close(&signal.read()?, &want, largest(&want));
        fft.inverse_in_place(&mut signal.view_mut())?;
        assert_close(&signal.read()?, &wide, largest(&wide));
        Ok(())
    })
}

fn real<T: Float + Value>(device: &Device) -> Result<()> {
    property(inputs(), |(shape, axes, p, q)| {
        let (host, fft, last) = (values::<T, _>(shape, 1), along(axes), Axis(axes[axes.len() - 1]));
        let (wide, mut want) = (as_complex(&host), naive(as_complex(&host), axes));
        want.slice_axis_inplace(last, Slice::from(..=host.len_of(last) / 2));
        let (signal, mut spectrum) =
            (Placed::new(device, &host, p)?, Placed::output(device, want.dim(), q)?);
        fft.forward_real_into(&signal.view(), &mut spectrum.view_mut())?;
        let before = spectrum.read()?;
        assert_close(&before, &want, largest(&want));
        let mut back = Placed::output(device, shape, p)?;
        fft.inverse_real_into(&spectrum.view(), &mut back.view_mut())?;
        assert_close(&back.read()?, &wide, largest(&wide));
        assert_eq!((signal.read()?, spectrum.read()?), (host, before));
        let mut back = Placed::output(device, shape, p)?;
        fft.inverse_real_overwriting(&mut spectrum.view_mut(), &mut back.view_mut())?;
        assert_close(&back.read()?, &wide, largest(&wide));
        spectrum.read()?;
        Ok(())
    })
}

fn any_axes_of_many(device: &Device) -> Result<()> {
    let host = values::<c64, _>((3, 4, 2, 5, 6), 1);
    let signal = device.upload(&host)?;
    for axes in [&[2][..], &[3, 1], &[2, 3, 4], &[4, 0, 3, 1, 2]] {
        let want = naive(host.clone(), axes);
        for fft in [along(axes), along(axes).require(Engine::Cpu)] {
            assert_close(&fft.forward(&signal)?.to_host()?, &want, largest(&want));
        }
    }
    Ok(())
}

fn norms_scale_as_numpys_do(device: &Device) -> Result<()> {
    let host = values::<f64, _>((5, 6), 1);
    let (wide, signal) = (as_complex(&host), device.upload(&host)?);
    for (norm, power) in [(FftNorm::Backward, 0.0), (FftNorm::Ortho, 0.5), (FftNorm::Forward, 1.0)]
    {
        for (axes, count) in [(&[1][..], 6.0_f64), (&[0, 1], 30.0)] {
            let (fft, want) =
                (along(axes).norm(norm), naive(wide.clone(), axes) / count.powf(power));
            let (whole, half) = (fft.forward(&device.upload(&wide)?)?, fft.forward_real(&signal)?);
            assert_close(&whole.to_host()?, &want, largest(&want));
            assert_close(&half.to_host()?, &want.slice(s![.., ..4]).to_owned(), largest(&want));
            assert_close(&fft.inverse(&whole)?.to_host()?, &wide, largest(&wide));
            assert_close(&fft.inverse_real(&half, 6)?.to_host()?, &wide, largest(&wide));
        }
    }
    Ok(())
}

/// NumPy inverts along the other axes first, and then ignores the impossible parts of each line.
fn any_half_spectrum_has_numpys_inverse(device: &Device) -> Result<()> {
    for (axes, length) in [(&[1, 2, 3][..], 8), (&[2, 3], 9), (&[0, 1, 2, 3], 8), (&[3, 0, 2], 7)] {
        let (host, (&real, others)) =
            (values::<c64, _>((2, 3, 4, 5), 1), axes.split_last().unwrap());
        let count: usize = others.iter().map(|&axis| host.shape()[axis]).product();
        let lines = naive(host.mapv(|it| it.conj()), others).mapv(|it| it.conj() / count as f64);
        let on_cpu =
            Fft::new().axis(Axis(real)).inverse_real(&Device::cpu().upload(&lines)?, length)?;
        let (want, spectrum) = (as_complex(&on_cpu.to_host()?), device.upload(&host)?);
        let signal = along(axes).inverse_real(&spectrum, length)?;
        assert_close(&signal.to_host()?, &want, largest(&want));
        assert_eq!(spectrum.to_host()?, host);

        let mut again = naive(want, axes);
        again.slice_axis_inplace(Axis(real), Slice::from(..=length / 2));
        assert_close(&along(axes).forward_real(&signal)?.to_host()?, &again, largest(&again));
    }
    Ok(())
}

fn an_inverse_that_overwrites_needs_no_copy(device: &Device) -> Result<()> {
    let host = values::<f64, _>((2048, 64), 1);
    let (wide, signal) = (as_complex(&host), device.upload(&host)?);
    for axes in [&[1][..], &[0, 1]] {
        let (mut spectrum, mut back) =
            (along(axes).forward_real(&signal)?, device.zeros(host.dim())?);
        device.trim();
        along(axes).inverse_real_overwriting(&mut spectrum, &mut back)?;
        // The CPU packs any axis but the last, and cuFFT may ask for a work area.
        let is_in_place = axes.len() == 1 && along(axes).engine(device)? == Engine::Cpu;
        assert!(!is_in_place || device.memory_stats().cached() < 16 * spectrum.len());
        assert_close(&back.to_host()?, &wide, largest(&wide));
    }
    Ok(())
}

fn impossible_imaginary_parts_are_ignored(device: &Device) -> Result<()> {
    let spectrum = device.upload_slice(&[c64::new(4.0, 9.0), c64::ZERO, c64::new(8.0, -7.0)])?;
    assert_eq!(Fft::new().inverse_real(&spectrum, 4)?.to_vec()?, [3.0, -1.0, 3.0, -1.0]);
    Ok(())
}

fn long_batches_and_rows(device: &Device) -> Result<()> {
    let ones = device.ones::<f32, _>((1_050_000, 2))?;
    assert_eq!(
        Fft::new().forward_real(&ones)?.sum_axis(Axis(0))?.to_vec()?,
        [2.1e6, 0.0].map(Complex::from)
    );
    let spectrum = Fft::new().forward_real(&ones.reshape(2_100_000)?)?.abs()?;
    assert!((spectrum.max()? - 2.1e6).abs() < 21.0 && spectrum.slice(s![1..])?.max()? < 21.0);
    Ok(())
}

fn empty_arrays(device: &Device) -> Result<()> {
    for (shape, half) in [((0, 5), (0, 3)), ((5, 0), (5, 0))] {
        assert_eq!(Fft::new().inverse(&device.zeros::<c64, _>(shape)?)?.dim(), shape);
        let spectrum = Fft::new().forward_real(&device.zeros::<f32, _>(shape)?)?;
        assert_eq!(
            (spectrum.dim(), Fft::new().inverse_real(&spectrum, shape.1)?.dim()),
            (half, shape)
        );
    }
    Ok(())
}

fn engines_can_be_asked_for_and_required(device: &Device) -> Result<()> {
    let by_cufft = Fft::new().require(Engine::Cufft).forward(&device.ones::<c64, _>(2)?);
    match (device.info().kind(), Fft::new().engine(device)?) {
        (DeviceKind::Cpu, Engine::Cpu) => {
            assert_error(by_cufft, ErrorKind::Unsupported, &["cuFFT", "cpu"])
        }
        (DeviceKind::Cuda, Engine::Cpu) => {
            assert_error(by_cufft, ErrorKind::MissingLibrary, &["cuFFT"])
        }
        (DeviceKind::Cuda, Engine::Cufft) => {
            assert_eq!(by_cufft?.to_vec()?, [2.0, 0.0].map(c64::from))
        }
        other => panic!("{other:?}"),
    }
    Ok(())
}

fn misfits_leave_the_output_alone(device: &Device) -> Result<()> {
    let (z, mut out) = (device.ones::<c64, _>((2, 3))?, device.ones::<c64, _>((3, 2))?);
    assert_error(along(&[2]).forward(&z), ErrorKind::InvalidArgument, &["fft", "axis 2"]);
    assert_error(along(&[1, 1]).forward_in_place(&mut out), ErrorKind::InvalidArgument, &["twice"]);
    assert_error(along(&[]).inverse(&z), ErrorKind::InvalidArgument, &["empty"]);
    assert_error(Fft::new().forward(&z.slice(s![0, 0])?), ErrorKind::InvalidArgument, &["axis 0"]);
    assert_error(
        Fft::new().forward_into(&z, &mut out),
        ErrorKind::ShapeMismatch,
        &["[3, 2]", "[2, 3]"],
    );
    assert_error(
        Fft::new().inverse_real(&z, 6),
        ErrorKind::ShapeMismatch,
        &["[2, 6]", "[2, 3]", "[2, 4]"],
    );
    let elsewhere = z.t().to_device(&device.new_stream()?)?;
    assert_error(
        Fft::new().forward_into(&elsewhere, &mut out),
        ErrorKind::DeviceMismatch,
        &["stream"],
    );
    assert_eq!(out.to_vec()?, [c64::ONE; 6]);
    Ok(())
}

fn huge_batch_transforms_its_last_row(device: &Device) -> Result<()> {
    let mut rows = device.zeros::<Complex<f32>, _>((524_289, 4096))?;
    rows.slice_mut(s![-1, 0])?.fill(Complex::new(3.0, 0.0))?;
    Fft::new().forward_in_place(&mut rows)?;
    assert_eq!(rows.slice(s![-2.., -1])?.real().to_vec()?, [0.0, 3.0]);
    Ok(())
}
