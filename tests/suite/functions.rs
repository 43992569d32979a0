//! The maths functions.

use ndarray::{Array1, Ix1};
use warpline::{Device, DeviceArray, Float, Inexact, Integer};

use crate::numbers::{Value, Wide, assert_value, awkward_values, c32, c64, values};
use crate::support::*;

cases![
    real_functions_are_within_4_ulp<f32>,
    real_functions_are_within_4_ulp<f64>,
    functions_hold_over_their_whole_range<f32>,
    functions_hold_over_their_whole_range<f64>,
    floored_division_follows_python<i8>,
    floored_division_follows_python<u32>,
    floored_division_follows_python<i64>,
    floored_division_of_floats,
    parts_of_complex_numbers,
    whole_powers,
    bits_follow_rust<u8>,
    bits_follow_rust<i16>,
    bits_follow_rust<u32>,
    bits_follow_rust<i64>,
    saturating_casts_round_and_clamp,
    scaled_add_is_in_place,
    complex_functions<c32>,
    complex_functions<c64>,
    complex_functions_keep_their_range,
];

type Method<T> = fn(&DeviceArray<T, Ix1>) -> warpline::Result<DeviceArray<T, Ix1>>;
type Function<T> = (&'static str, Method<T>, fn(f64) -> f64, fn(c64) -> c64);

fn functions<T: Inexact>() -> Vec<Function<T>> {
    macro_rules! list {
        ($($name:ident)*) => { vec![$((stringify!($name), DeviceArray::$name, f64::$name, c64::$name)),*] };
    }
    list!(exp ln log10 sqrt sin cos tan asin acos atan sinh cosh tanh)
}

/// The oracle takes an element's index and its value.
#[track_caller]
fn assert_ulps<T: Float + Value>(
    name: &str,
    inputs: &Array1<T>,
    got: Vec<T>,
    oracle: &dyn Fn(usize, f64) -> f64,
    ulps: f64,
) {
    let (ulp, least) = match size_of::<T>() {
        4 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        _ => (f64::EPSILON, f64::MIN_POSITIVE),
    };
    for (index, got) in got.into_iter().enumerate() {
        let want = oracle(index, inputs[index].to_f64());
        let is_finite = T::narrowed(Wide::Float(want)).to_f64().is_finite();
        let error =
            if is_finite { ulps * ulp * want.abs().max(least).log2().floor().exp2() } else { 0.0 };
        assert_value(
            &format!("{name}({:e})", inputs[index].to_f64()),
            got,
            Wide::Float(want),
            error,
        );
    }
}

fn real_functions_are_within_4_ulp<T: Float + Value>(device: &Device) -> Result<()> {
    let mut host = awkward_values::<T, _>(3001, 1);
    for (index, value) in host.iter_mut().take(400).enumerate() {
        let odd = if index < 20 { index as f64 - 9.5 } else { (-1.1_f64).powi(index as i32 - 200) };
        *value = T::narrowed(Wide::Float(odd));
    }
    let x = device.upload(&host)?;
    let check = |name, got, oracle: &dyn Fn(usize, f64) -> f64, ulps| {
        assert_ulps(name, &host, got, oracle, ulps)
    };
    for (name, method, oracle, _) in functions::<T>() {
        check(name, method(&x)?.to_vec()?, &|_, x| oracle(x), 4.0);
    }
    check("floor", x.floor()?.to_vec()?, &|_, x| x.floor(), 0.0);
    check("ceil", x.ceil()?.to_vec()?, &|_, x| x.ceil(), 0.0);
    check("round", x.round()?.to_vec()?, &|_, x| x.round(), 0.0);
    check("even", x.round_ties_even()?.to_vec()?, &|_, x| x.round_ties_even(), 0.0);
    check("trunc", x.trunc()?.to_vec()?, &|_, x| x.trunc(), 0.0);
    check("norm_sqr", x.norm_sqr()?.to_vec()?, &|_, x| x * x, 0.5);
    check("arg", x.arg()?.to_vec()?, &|_, x| 0_f64.atan2(x), 1.0);
    assert_eq!(x.is_infinite()?.to_host()?, host.mapv(|x| u8::from(x.to_f64().is_infinite())));
    let other = awkward_values::<T, _>(3001, 2);
    let y = device.upload(&other)?;
    check("atan2", x.atan2(&y)?.to_vec()?, &|at, x| x.atan2(other[at].to_f64()), 4.0);
    check("pow", x.pow(&y)?.to_vec()?, &|at, x| x.powf(other[at].to_f64()), 4.0);
    check("copysign", x.copysign(&y)?.to_vec()?, &|at, x| x.copysign(other[at].to_f64()), 0.0);
    check("hypot", x.hypot(&y)?.to_vec()?, &|at, x| x.hypot(other[at].to_f64()), 4.0);
    check("sign", x.sign()?.to_vec()?, &|_, x| if x == 0.0 { 0.0 } else { x.signum() }, 0.0);
    let largest = if size_of::<T>() == 4 { f32::MAX.into() } else { f64::MAX };
    let tamed = |_, x: f64| if x.is_nan() { 0.0 } else { x.clamp(-largest, largest) };
    check("nan_to_num", x.nan_to_num()?.to_vec()?, &tamed, 0.0);
    assert_eq!(x.is_nan()?.to_host()?, host.mapv(|x| u8::from(x.to_f64().is_nan())));
    assert_eq!(x.is_finite()?.to_host()?, host.mapv(|x| u8::from(x.to_f64().is_finite())));
    Ok(())
}

/// From the subnormals to overflow, and beside the zeros of the sine and the cosine.
fn functions_hold_over_their_whole_range<T: Float + Value + Number>(device: &Device) -> Result<()> {
    let powers = uniform::<f64, _>(2000, (-1080.0, 1030.0), 1);
    let scaled = |power: f64| (power / if size_of::<T>() == 4 { 7.0 } else { 1.0 }).exp2();
    let mut inputs =
        Vec::from_iter(powers.iter().flat_map(|&power| [scaled(power), -scaled(power)]));
    inputs.extend(
        [1.5, 6.0, 30.0, 110.0, 760.0]
            .into_iter()
            .flat_map(|end| uniform::<f64, _>(2000, (-end, end), 2)),
    );
    inputs.extend((0..2000).map(|k| f64::from(k * k / 50) * std::f64::consts::FRAC_PI_2));
    inputs.extend([f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 0.0, -0.0, 1.0]);
    let host = Array1::from_iter(inputs.into_iter().map(T::of));
    let x = device.upload(&host)?;
    type Oracle = fn(f64) -> f64;
    let all: [(_, Method<T>, Oracle, _); 14] = [
        ("rsqrt", DeviceArray::rsqrt, |x| x.sqrt().recip(), 4.0),
        ("asinh", DeviceArray::asinh, libm::asinh, 4.0),
        ("acosh", DeviceArray::acosh, |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }, 4.0),
        ("atanh", DeviceArray::atanh, libm::atanh, 4.0),
        ("exp", DeviceArray::exp, f64::exp, 4.0),
        ("ln", DeviceArray::ln, f64::ln, 4.0),
        ("sin", DeviceArray::sin, f64::sin, 4.0),
        ("cos", DeviceArray::cos, f64::cos, 4.0),
        ("erf", DeviceArray::erf, libm::erf, 4.0),
        ("erfc", DeviceArray::erfc, libm::erfc, 6.0),
        ("exp2", DeviceArray::exp2, f64::exp2, 4.0),
        ("exp_m1", DeviceArray::exp_m1, f64::exp_m1, 4.0),
        ("log2", DeviceArray::log2, f64::log2, 4.0),
        ("ln_1p", DeviceArray::ln_1p, f64::ln_1p, 4.0),
    ];
    for (name, method, oracle, ulps) in all {
        assert_ulps(name, &host, method(&x)?.to_vec()?, &|_, x| oracle(x), ulps);
    }
    Ok(())
}

fn floored_division_follows_python<T: Integer + Value>(device: &Device) -> Result<()> {
    let [a, b] = [1, 2].map(|seed| awkward_values::<T, _>(1001, seed));
    let (x, y) = (device.upload(&a)?, device.upload(&b)?);
    let got = [x.floor_divide(&y)?.to_vec()?, x.remainder(&y)?.to_vec()?, (&x % &y)?.to_vec()?];
    for (at, (&a, &b)) in a.iter().zip(&b).enumerate() {
        let (a, b): (i128, i128) = (a.into(), b.into());
        let floor = || (a * b.signum()).div_euclid(b.abs());
        let want = if b == 0 { [0; 3] } else { [floor(), a - floor() * b, a % b] };
        assert_eq!(got.each_ref().map(|it| it[at]), want.map(|it| T::narrowed(Wide::Integer(it))));
    }
    Ok(())
}

fn floored_division_of_floats(device: &Device) -> Result<()> {
    const INFINITY: f64 = f64::INFINITY;
    // Each has a dividend, a divisor, and what NumPy's `//` and `%` give.
    let rows = [
        [7.5, 2.0, 3.0, 1.5],
        [-7.5, 2.0, -4.0, 0.5],
        [7.5, -2.0, -4.0, -0.5],
        [1.0, 0.1, 9.0, 0.09999999999999995],
        [4.0, -2.0, -2.0, -0.0],
        [-0.0, 3.0, -0.0, 0.0],
        [-1.0, INFINITY, -1.0, INFINITY],
        [1e300, 2.0, 5e299, 0.0],
    ];
    let column = |at: usize| Array1::from_iter(rows.map(|row| row[at]));
    let (x, y) = (device.upload(&column(0))?, device.upload(&column(1))?);
    assert_same_bits(&x.floor_divide(&y)?.to_host()?, &column(2));
    assert_same_bits(&x.remainder(&y)?.to_host()?, &column(3));
    assert_eq!(x.floor_divide(0.0)?.to_vec()?[..2], [INFINITY, -INFINITY]);
    assert!(x.remainder(0.0)?.is_nan()?.all()?);
    Ok(())
}

fn parts_of_complex_numbers(device: &Device) -> Result<()> {
    let (mut host, factors) = (values::<c32, _>((7, 33), 1), values::<f32, _>(33, 2));
    host[[0, 0]] = c32::new(f32::INFINITY, 1.0);
    let (z, real) = (device.upload(&host)?, device.upload(&factors)?);
    assert_eq!(z.scale(&real)?.to_host()?, &host * &factors);
    assert_eq!(z.lazy().scale(2.0).imag().eval()?.to_host()?, host.mapv(|z| 2.0 * z.im));
    assert_eq!(z.lazy().real().eval()?.to_host()?, host.mapv(|z| z.re));
    assert_eq!(z.norm_sqr()?.to_host()?, host.mapv(|z| z.norm_sqr()));
    assert_eq!(z.is_infinite()?.to_host()?, host.mapv(|z| u8::from(z.is_infinite())));
    assert!((z.arg()?.to_host()? - host.mapv(c32::arg)).iter().all(|error| error.abs() < 1e-6));
    Ok(())
}

fn whole_powers(device: &Device) -> Result<()> {
    let x = device.upload_slice(&[-2.0_f32, 0.5, 0.0, -1.0])?;
    for exponent in [0, 1, 2, 5, -3, i32::MIN] {
        let want = Vec::from_iter(x.to_vec()?.into_iter().map(|it| it.powi(exponent)));
        assert_eq!(x.powi(exponent)?.to_vec()?, want, "to the {exponent}");
    }
    Ok(())
}

fn bits_follow_rust<T: Integer + Value>(device: &Device) -> Result<()> {
    let [a, b] = [1, 2].map(|seed| awkward_values::<T, _>(1001, seed));
    let (x, y, width) = (device.upload(&a)?, device.upload(&b)?, 8 * size_of::<T>() as i128);
    let check = |got: DeviceArray<T, Ix1>, oracle: &dyn Fn(i128, i128) -> i128| -> Result<()> {
        let want =
            a.iter().zip(&b).map(|(&a, &b)| T::narrowed(Wide::Integer(oracle(a.into(), b.into()))));
        assert_eq!(got.to_vec()?, Vec::from_iter(want));
        Ok(())
    };
    check((&x & &y)?, &|a, b| a & b)?;
    check((&x | &y)?, &|a, b| a | b)?;
    check((&x ^ &y)?, &|a, b| a ^ b)?;
    check((!&x)?, &|a, _| !a)?;
    check((&x << &y)?, &|a, b| a << b.rem_euclid(width))?;
    check((&x >> &y)?, &|a, b| a >> b.rem_euclid(width))?;
    check(x.sign()?, &|a, _| a.signum())
}

fn saturating_casts_round_and_clamp(device: &Device) -> Result<()> {
    let floats =
        device.upload_slice(&[-0.6, 0.5, 1.5, 2.5, 254.6, 1e30, f32::NAN, f32::NEG_INFINITY])?;
    assert_eq!(floats.saturating_cast::<u8>()?.to_vec()?, [0, 0, 2, 2, 255, 255, 0, 0]);
    assert_eq!(
        floats.saturating_cast::<i64>()?.to_vec()?,
        [-1, 0, 2, 2, 255, i64::MAX, 0, i64::MIN]
    );
    let signed = device.upload_slice(&[i32::MIN, -129, 7, 300, i32::MAX])?;
    assert_eq!(signed.saturating_cast::<i8>()?.to_vec()?, [-128, -128, 7, 127, 127]);
    assert_eq!(signed.saturating_cast::<u64>()?.to_vec()?, [0, 0, 7, 300, i32::MAX as u64]);
    assert_eq!(
        device.upload_slice(&[0, u64::MAX])?.saturating_cast::<i64>()?.to_vec()?,
        [0, i64::MAX]
    );
    Ok(())
}

fn scaled_add_is_in_place(device: &Device) -> Result<()> {
    let mut grid = device.upload(&ndarray::array![[1.0, 2.0], [3.0, 4.0]])?;
    grid.scaled_add(0.5, &device.upload_slice(&[10.0, 20.0])?)?;
    let misfit = grid.scaled_add(1.0, &device.zeros::<f64, _>((3, 2, 2))?);
    assert_error(misfit, warpline::ErrorKind::ShapeMismatch, &["[3, 2, 2]"]);
    assert_eq!(grid.to_vec()?, [6.0, 12.0, 8.0, 14.0]);
    Ok(())
}

fn complex_functions<T: Inexact + Value>(device: &Device) -> Result<()> {
    // The oracle has its own idea of the side of a cut.
    let is_off_axis = |z: &T| z.widened().complex().im != 0.0;
    let host = Array1::from_iter(values::<T, _>(1000, 1).into_iter().filter(is_off_axis));
    let z = device.upload(&host)?;
    for (name, method, _, oracle) in functions::<T>() {
        for (got, z) in method(&z)?.to_vec()?.into_iter().zip(&host) {
            let want = oracle(z.widened().complex());
            assert_value(name, got, Wide::Complex(want), tolerance::<T::Part>() * want.norm());
        }
    }
    Ok(())
}

fn complex_functions_keep_their_range(device: &Device) -> Result<()> {
    use std::f64::consts::{FRAC_PI_2, PI};
    let (tiny, acosh_2) = (c64::new(1e-20, -2e-20), 2_f64.acosh());
    let cases: [(Method<c64>, _, _); 11] = [
        (DeviceArray::sqrt, c64::new(-4.0, 0.0), c64::new(0.0, 2.0)),
        (DeviceArray::sqrt, c64::new(-4.0, -0.0), c64::new(0.0, -2.0)),
        (DeviceArray::sqrt, c64::ZERO, c64::ZERO),
        (DeviceArray::ln, c64::new(-1.0, -0.0), c64::new(0.0, -PI)),
        (DeviceArray::ln, c64::new(1.0, 1e-9), c64::new(5e-19, 1e-9)),
        (DeviceArray::tanh, c64::new(-900.0, 1.0), -c64::ONE),
        (DeviceArray::asin, tiny, tiny),
        (DeviceArray::asin, c64::new(2.0, 0.0), c64::new(FRAC_PI_2, acosh_2)),
        (DeviceArray::acos, c64::new(2.0, 0.0), c64::new(0.0, -acosh_2)),
        (DeviceArray::atan, tiny, tiny),
        (DeviceArray::atan, c64::new(-1e200, 1e200), (-FRAC_PI_2).into()),
    ];
    for (method, z, want) in cases {
        let got = method(&device.full(1, z)?)?.to_vec()?[0];
        assert_value(&z.to_string(), got, Wide::Complex(want), 1e-14 * want.norm());
    }
    Ok(())
}
