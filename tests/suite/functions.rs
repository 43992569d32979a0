//! The maths functions.

use ndarray::{Array1, Ix1};
use warpline::{Device, DeviceArray, Float, Inexact};

use crate::numbers::{Value, Wide, assert_value, awkward_values, c32, c64, values};
use crate::support::*;

cases![
    real_functions_are_within_4_ulp<f32>,
    real_functions_are_within_4_ulp<f64>,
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

fn real_functions_are_within_4_ulp<T: Float + Value>(device: &Device) -> Result<()> {
    let mut host = awkward_values::<T, _>(3001, 1);
    for (index, value) in host.iter_mut().take(400).enumerate() {
        let odd = if index < 20 { index as f64 - 9.5 } else { (-1.1_f64).powi(index as i32 - 200) };
        *value = T::narrowed(Wide::Float(odd));
    }
    let x = device.upload(&host)?;
    let check = |name: &str, got: Vec<T>, oracle: &dyn Fn(usize, f64) -> f64, ulps: f64| {
        let ulp = if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
        for (index, got) in got.into_iter().enumerate() {
            let want = oracle(index, host[index].to_f64());
            let is_finite = T::narrowed(Wide::Float(want)).to_f64().is_finite();
            let error = if is_finite {
                ulps * ulp * want.abs().max(f32::MIN_POSITIVE.into()).log2().floor().exp2()
            } else {
                0.0
            };
            assert_value(&format!("{name}({})", host[index]), got, Wide::Float(want), error);
        }
    };
    for (name, method, oracle, _) in functions::<T>() {
        check(name, method(&x)?.to_vec()?, &|_, x| oracle(x), 4.0);
    }
    check("floor", x.floor()?.to_vec()?, &|_, x| x.floor(), 0.0);
    check("ceil", x.ceil()?.to_vec()?, &|_, x| x.ceil(), 0.0);
    check("round", x.round()?.to_vec()?, &|_, x| x.round(), 0.0);
    check("even", x.round_ties_even()?.to_vec()?, &|_, x| x.round_ties_even(), 0.0);
    let other = awkward_values::<T, _>(3001, 2);
    let y = device.upload(&other)?;
    check("atan2", x.atan2(&y)?.to_vec()?, &|at, x| x.atan2(other[at].to_f64()), 4.0);
    check("pow", x.pow(&y)?.to_vec()?, &|at, x| x.powf(other[at].to_f64()), 4.0);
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
