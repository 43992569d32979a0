//! Sines and cosines of many angles, in a form that vectorises; the standard library's does not.

use std::f64::consts::FRAC_2_PI;

use crate::host;

/// Beyond this, quarter turns are no longer subtracted exactly.
pub(super) const LARGEST_ANGLE: f64 = 1e6;

/// A quarter turn in two parts. The first has 33 bits, so its multiples are exact.
const QUARTER_TURN: [f64; 2] = [1.570_796_326_734_125_6, 6.077_100_506_506_192e-11];

/// Adding this rounds to a whole number, which then stands in the lowest bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

/// Taylor's coefficients: of the cosine at even powers, and of the sine at odd ones.
const TERMS: [f64; 18] = {
    let (mut terms, mut power) = ([1.0; 18], 2);
    while power < terms.len() {
        terms[power] = -terms[power - 2] / (power * (power - 1)) as f64;
        power += 1;
    }
    terms
};

/// Within 1e-15 of the exact values, or 2e-10 where they are for `f32`s.
pub(super) fn sin_cos<T>(angles: &[f64], sines: &mut [f64], cosines: &mut [f64]) {
    host::vectorised(
        #[inline(always)]
        || {
            for ((&angle, sin), cos) in angles.iter().zip(&mut *sines).zip(&mut *cosines) {
                (*sin, *cos) = by_series::<T>(angle);
            }
        },
    );
    for (index, angle) in angles.iter().enumerate().filter(|(_, angle)| angle.abs() > LARGEST_ANGLE)
    {
        (sines[index], cosines[index]) = angle.sin_cos();
    }
}

#[inline(always)]
pub(super) fn by_series<T>(angle: f64) -> (f64, f64) {
    let rounded = angle * FRAC_2_PI + ROUNDER;
    let (quarters, quadrant) = (rounded - ROUNDER, rounded.to_bits());
    let rest = angle - quarters * QUARTER_TURN[0] - quarters * QUARTER_TURN[1];
    let last = if size_of::<T>() == 4 { 5 } else { 8 };
    let [mut cos, mut sin] = [TERMS[2 * last], TERMS[2 * last + 1]];
    for pair in (0..last).rev() {
        cos = cos * (rest * rest) + TERMS[2 * pair];
        sin = sin * (rest * rest) + TERMS[2 * pair + 1];
    }
    let (sin, cos) = if quadrant & 1 == 0 { (sin * rest, cos) } else { (cos, -sin * rest) };
    if quadrant & 2 == 0 { (sin, cos) } else { (-sin, -cos) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = || (random.f64() - 0.5) * 10_f64.powi(random.i32(-3..12));
        let angles: Vec<f64> = (0..20_000).map(|_| draw()).collect();
        let (mut sines, mut cosines) = (angles.clone(), angles.clone());
        super::sin_cos::<f64>(&angles, &mut sines, &mut cosines);
        for ((angle, sin), cos) in angles.iter().zip(sines).zip(cosines) {
            assert!(
                (sin - angle.sin()).abs() < 1e-15 && (cos - angle.cos()).abs() < 1e-15,
                "{angle}"
            );
        }
    }
}
