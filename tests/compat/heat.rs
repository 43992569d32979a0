//! Two simulations of diffusion, as expressions: heat on a torus, and random walkers.

use std::f64::consts::TAU;

use warpline::ndarray::{Axis, Ix2, s};
use warpline::{Border, Device, DeviceArray, Expr, Fft, Fused, Random, Result, Term};

const SIDE: usize = 32;
const RATE: f64 = 0.2;

fn laplacian<'a>(field: &Expr<'a, f64, Ix2>) -> Expr<'a, f64, Ix2> {
    let moves = [(0, 1), (0, -1), (1, 1), (1, -1)];
    moves
        .iter()
        .fold(-4.0 * field, |sum, &(axis, by)| sum + field.shift(Axis(axis), by, Border::Wrap))
}

fn distance<'a>(a: &'a DeviceArray<f64, Ix2>, b: impl Term<'a, f64, Dim = Ix2>) -> Result<f64> {
    (a.lazy() - b).abs().max()
}

#[test]
fn a_ripple_of_heat_fades_at_its_known_rate() -> Result<()> {
    let device = Device::best();
    let wave = 3.0 * TAU / SIDE as f64;
    let ripple = (wave * Expr::index(&device, (SIDE, SIDE), Axis(1)).cast::<f64>()).cos();
    let (mut now, mut next) = ((&ripple + 5.0).eval()?, device.zeros((SIDE, SIDE))?);
    let (mut total, mut fastest) = (device.zeros(())?, device.zeros(())?);
    for _ in 0..20 {
        let change = RATE * laplacian(&now.lazy());
        let after = &change + &now;
        Fused::new()
            .store(&after, &mut next)
            .sum(&after, &mut total)
            .max(&change.abs(), &mut fastest)
            .run()?;
        std::mem::swap(&mut now, &mut next);
    }

    let loss = 2.0 * RATE * (1.0 - wave.cos());
    let height = (1.0 - loss).powi(20);
    assert!(distance(&now, height * &ripple + 5.0)? < 1e-12);
    assert!((total.to_vec()?[0] - 5.0 * now.len() as f64).abs() < 1e-9);
    assert!((fastest.to_vec()?[0] - loss * (1.0 - loss).powi(19)).abs() < 1e-12);
    assert!((now.var(0)? - height * height / 2.0).abs() < 1e-12);

    let wider = now.pad(&[(0, 0), (0, 1)], Border::Wrap)?;
    assert!(distance(&wider.diff(Axis(1))?, now.roll(Axis(1), -1)?.lazy() - &now)? < 1e-15);
    let spectrum = Fft::new().forward_real(&(now.slice(s![0, ..])? - 5.0)?)?;
    assert_eq!(device.fftfreq(SIDE, 1.0 / 32.0)?.to_vec()?[spectrum.abs()?.argmax()?], 3.0);
    Ok(())
}

#[test]
fn walkers_spread_as_the_root_of_time() -> Result<()> {
    let (device, mut random) = (Device::best(), Random::new(7));
    let mut places = device.zeros::<f32, _>(4000)?;
    for _ in 0..16 {
        places.update(|place| place + 0.5 * random.lazy_normal::<f32, _>(&device, 4000))?;
    }
    assert!((places.std(1)? - 2.0).abs() < 0.1);

    // The normal law turns the places into uniform numbers.
    let shares = (0.5 * (-places.lazy() / 8.0_f32.sqrt()).erfc()).eval()?;
    let counts = shares.histogram(4, (0.0, 1.0))?.to_vec()?;
    assert!(counts.iter().all(|count| count.abs_diff(1000) < 120), "{counts:?}");
    let growth = shares.lazy().exp_m1().ln_1p();
    assert!((growth - &shares).abs().max()? < 1e-6);
    Ok(())
}
