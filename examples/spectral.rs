//! The spectral transform of a plasma code, there and back: a real matrix across the rows of a
//! complex field, and a double-precision FFT along them.
//!
//! `cargo run --release --example spectral`

use std::f64::consts::PI;
use std::time::Instant;

use anyhow::{Result, ensure};
use warpline::ndarray::Array2;
use warpline::num_complex::Complex;
use warpline::{Device, Fft, Matmul, Random};

const ROUNDS: u32 = 10;

fn main() -> Result<()> {
    let device = Device::best();
    let (product, transform) = (Matmul::new().engine(&device)?, Fft::new().engine(&device)?);
    println!("{device}: products by {product}, FFTs by {transform}");
    round_trip(&device, 251, 4096)?;
    round_trip(&device, 89, 900)
}

/// An orthonormal basis of sines, so that its transpose is its inverse.
fn sine_basis(modes: usize) -> Array2<f64> {
    let period = (modes + 1) as f64;
    Array2::from_shape_fn((modes, modes), |(point, mode)| {
        (2.0 / period).sqrt() * (PI * ((point + 1) * (mode + 1)) as f64 / period).sin()
    })
}

fn round_trip(device: &Device, rows: usize, columns: usize) -> Result<()> {
    let (basis, fft) = (device.upload(&sine_basis(rows))?, Fft::new());
    let (mut modes, mut random) =
        (device.zeros::<Complex<f64>, _>((rows, columns))?, Random::new(1));
    random.normal_into(&mut modes.real_mut())?;
    random.normal_into(&mut modes.imag_mut())?;

    let (mut field, mut back) = (modes.try_clone()?, modes.try_clone()?);
    let mut there_and_back = || {
        basis.matmul_into(&modes, &mut field)?;
        fft.inverse_in_place(&mut field)?;
        fft.forward_in_place(&mut field)?;
        basis.t().matmul_into(&field, &mut back)?;
        device.synchronize()
    };
    // The first round makes the plans.
    there_and_back()?;
    let start = Instant::now();
    (0..ROUNDS).try_for_each(|_| there_and_back())?;
    let time = start.elapsed() / ROUNDS;

    let error = (&back - &modes)?.abs()?.max()?;
    println!("{rows} x {columns}: {time:.2?} for each round trip, with an error of {error:.1e}");
    ensure!(error < 1e-11, "the round trip changed the modes");
    Ok(())
}
