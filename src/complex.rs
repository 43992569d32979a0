//! Functions of a complex number, by the formulas of cuda/compute/complex_functions.cuh.
//!
//! Those of num-complex overflow early and cancel near zero. These follow Kahan's "Branch cuts for
//! complex elementary functions", and the sign of a zero chooses the side of a cut, as in C.

use std::f64::consts::{FRAC_PI_2, LN_10};

type Complex = num_complex::Complex<f64>;

/// Beyond this, the real part of tanh is ±1 to the last bit.
const TANH_IS_FLAT: f64 = 20.0;

/// Beyond this, a square may overflow.
const HUGE: f64 = 1e150;

/// Smith's method, which does not overflow where the quotient is finite.
pub(crate) fn quotient(mut a: Complex, mut b: Complex) -> Complex {
    if b == Complex::ZERO {
        return a / 0.0;
    }
    if b.re.abs() < b.im.abs() {
        (a, b) = (over_i(a), over_i(b));
    }
    let ratio = b.im / b.re;
    Complex::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
}

fn times_i(z: Complex) -> Complex {
    Complex::new(-z.im, z.re)
}

fn over_i(z: Complex) -> Complex {
    Complex::new(z.im, -z.re)
}

/// A product in which a zero `factor` wins over an infinite `scale`.
fn scaled(scale: f64, factor: f64) -> f64 {
    if factor == 0.0 { factor * scale.signum() } else { scale * factor }
}

pub(crate) fn exp(z: Complex) -> Complex {
    let (scale, (sin, cos)) = (z.re.exp(), z.im.sin_cos());
    Complex::new(scale * cos, scaled(scale, sin))
}

pub(crate) fn ln(z: Complex) -> Complex {
    let (radius, x, y) = (z.norm(), z.re.abs().max(z.im.abs()), z.re.abs().min(z.im.abs()));
    let near_one = || ((x - 1.0) * (x + 1.0) + y * y).ln_1p() / 2.0;
    Complex::new(if radius > 0.75 && radius < 2.0 { near_one() } else { radius.ln() }, z.arg())
}

pub(crate) fn log10(z: Complex) -> Complex {
    ln(z) / LN_10
}

pub(crate) fn sqrt(z: Complex) -> Complex {
    if z == Complex::ZERO || z.im.is_infinite() {
        return Complex::new(z.im.abs(), z.im);
    }
    let large = (z.re.abs() / 2.0 + (z / 2.0).norm()).sqrt();
    let small = z.im.abs() / (2.0 * large);
    let (re, im) = if z.re < 0.0 { (small, large) } else { (large, small) };
    Complex::new(re, im.copysign(z.im))
}

pub(crate) fn sinh(z: Complex) -> Complex {
    let (sin, cos) = z.im.sin_cos();
    Complex::new(z.re.sinh() * cos, scaled(z.re.cosh(), sin))
}

pub(crate) fn cosh(z: Complex) -> Complex {
    let (sin, cos) = z.im.sin_cos();
    Complex::new(z.re.cosh() * cos, scaled(z.re.sinh(), sin))
}

pub(crate) fn tanh(z: Complex) -> Complex {
    let (sin, cos) = z.im.sin_cos();
    if z.re.abs() > TANH_IS_FLAT {
        return Complex::new(z.re.signum(), 4.0 * sin * cos * (-2.0 * z.re.abs()).exp());
    }
    let sinh = z.re.sinh();
    Complex::new(sinh * z.re.cosh(), sin * cos) / (sinh * sinh + cos * cos)
}

pub(crate) fn sin(z: Complex) -> Complex {
    over_i(sinh(times_i(z)))
}

pub(crate) fn cos(z: Complex) -> Complex {
    cosh(times_i(z))
}

pub(crate) fn tan(z: Complex) -> Complex {
    over_i(tanh(times_i(z)))
}

/// The square roots of 1 - z and 1 + z.
fn roots(z: Complex) -> (Complex, Complex) {
    (sqrt(Complex::new(1.0 - z.re, -z.im)), sqrt(Complex::new(1.0 + z.re, z.im)))
}

pub(crate) fn asin(z: Complex) -> Complex {
    let (a, b) = roots(z);
    Complex::new(z.re.atan2(a.re * b.re - a.im * b.im), (a.re * b.im - a.im * b.re).asinh())
}

pub(crate) fn acos(z: Complex) -> Complex {
    let (a, b) = roots(z);
    Complex::new(2.0 * a.re.atan2(b.re), (b.re * a.im - b.im * a.re).asinh())
}

pub(crate) fn atan(z: Complex) -> Complex {
    let (x, y) = (z.re, z.im.abs());
    if z.norm() > HUGE {
        return Complex::new(FRAC_PI_2.copysign(x), 0.0_f64.copysign(z.im));
    }
    let re = (2.0 * x).atan2((1.0 - y) * (1.0 + y) - x * x) / 2.0;
    let im = (4.0 * y / ((1.0 - y) * (1.0 - y) + x * x)).ln_1p() / 4.0;
    Complex::new(re, im.copysign(z.im))
}
