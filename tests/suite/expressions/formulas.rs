//! Every formula gives an expression what it gives an array.

use ndarray::Ix1;
use warpline::{Device, DeviceArray, Expr, Fused};

use crate::numbers::{Value, Wide, assert_value, awkward_values, c32};
use crate::support::*;

cases![of_floats, of_integers, of_complex_numbers];

type Both<'a, T> = (&'a str, Expr<'a, T, Ix1>, DeviceArray<T, Ix1>);

/// Evaluates them eight to a pass.
fn compare<T: Value>(all: &[Both<'_, T>], tolerance: f64) -> Result<()> {
    for some in all.chunks(8) {
        let mut outs: Vec<_> =
            some.iter().map(|it| it.2.device().zeros(it.2.len())).collect::<Result<_, _>>()?;
        some.iter()
            .zip(&mut outs)
            .fold(Fused::new(), |pass, (it, out)| pass.store(&it.1, out))
            .run()?;
        for ((name, _, want), got) in some.iter().zip(outs) {
            for (got, want) in
                got.to_vec()?.into_iter().zip(want.to_vec()?.into_iter().map(T::widened))
            {
                let size = match want {
                    Wide::Complex(z) => z.norm(),
                    Wide::Float(x) if x.is_finite() => x.abs(),
                    _ => 0.0,
                };
                assert_value(name, got, want, tolerance * size);
            }
        }
    }
    Ok(())
}

/// Applies the same calls to `$x` as an array and as an expression, and casts the results to `$T`.
macro_rules! both {
    ($x:ident as $T:ty: $($name:ident($($operand:expr),*))*) => {
        vec![$((stringify!($name), $x.lazy().$name($($operand),*).cast::<$T>(), $x.$name($($operand),*)?.cast::<$T>()?)),*]
    };
}

fn of_floats(device: &Device) -> Result<()> {
    let [x, y] = [1, 2].map(|seed| device.upload(&awkward_values::<f32, _>(501, seed)).unwrap());
    let mut all = both!(x as f32:
        abs() conj() pow(&y) mul_add(&y, 0.3) sign() minimum(&y) maximum(0.5) clamp(-1.0, &y) fmod(&y)
        equal(&y) not_equal(&y) less(&y) less_equal(0.0) greater(&y) greater_equal(0.0)
        logical_and(&y) logical_or(&y) logical_not() is_nan() is_finite() nan_to_num()
        floor() ceil() round() round_ties_even() atan2(&y) hypot(&y) exp2() exp_m1() log2() ln_1p()
        erf() erfc() exp() ln() log10() sqrt() sin() cos() tan() asin() acos() atan() sinh() cosh() tanh()
    );
    all.push(("operators", -(1.5 - x.lazy() * &y) / &x, ((-(1.5 - (&x * &y)?)?)? / &x)?));
    all.push(("cast", x.lazy().cast::<u8>().cast::<f64>().cast(), x.cast::<u8>()?.cast()?));
    // NVRTC's functions may differ in their last bits from those of the nvcc that built the kernels.
    compare(&all, 1e-6)
}

fn of_integers(device: &Device) -> Result<()> {
    let [x, y] = [1, 2].map(|seed| device.upload(&awkward_values::<i16, _>(501, seed)).unwrap());
    let mut all = both!(x as i16: abs() pow(&y) mul_add(&y, 3) sign() minimum(&y) clamp(-9, &y) fmod(&y) less(&y));
    let (a, b) = (x.lazy(), y.lazy());
    all.extend([
        ("and", &a & &b, (&x & &y)?),
        ("or", &a | 5, (&x | 5)?),
        ("xor", &a ^ &b, (&x ^ &y)?),
        ("not", !&a, (!&x)?),
        ("shl", &a << &b, (&x << &y)?),
        ("shr", &a >> &b, (&x >> &y)?),
        ("div", &a / &b, (&x / &y)?),
        ("saturating_cast", a.saturating_cast::<u8>().cast(), x.saturating_cast::<u8>()?.cast()?),
    ]);
    compare(&all, 0.0)
}

fn of_complex_numbers(device: &Device) -> Result<()> {
    let [x, y] =
        [1, 2].map(|seed| device.upload(&crate::numbers::values::<c32, _>(501, seed)).unwrap());
    let mut all =
        both!(x as c32: abs() conj() pow(c32::ONE * 2.0) equal(&y) is_finite() exp() sqrt() sin());
    all.push(("operators", x.lazy() * &y / c32::I, ((&x * &y)? / c32::I)?));
    compare(&all, 1e-5)
}
