//! Sines and cosines of many angles, in a form that vectorises; the standard library's does not.

use std::f64::consts::FRAC_2_PI;

use crate::{Float, host};

/// Beyond this, quarter turns are no longer subtracted exactly.
const LARGEST_ANGLE: f64 = 1e6;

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

/// The sines and the cosines, within 1e-15 of the exact values, or 2e-7 as `f32`s.
pub(super) fn sin_cos<T: Float, const N: usize>(angles: &[f64; N]) -> [[T; N]; 2] {
    host::vectorised(
        #[inline(always)]
        || {
            let ([mut sines, mut cosines], mut quadrants) = ([[T::zeroed(); N]; 2], [0; N]);
            let mut has_large = false;
            // Only this loop needs `f64`, so twice as many `f32`s fit in the next one's vectors.
            for (at, &angle) in angles.iter().enumerate() {
                let rounded = angle * FRAC_2_PI + ROUNDER;
                let quarters = rounded - ROUNDER;
                let rest = angle - quarters * QUARTER_TURN[0] - quarters * QUARTER_TURN[1];
                (sines[at], quadrants[at]) = (T::nearest(rest), rounded.to_bits() as u32);
                has_large |= angle.abs() > LARGEST_ANGLE;
            }
            for at in 0..N {
                (sines[at], cosines[at]) = by_series(sines[at], quadrants[at]);
            }
            for (at, angle) in angles.iter().enumerate().take_while(|_| has_large) {
                if angle.abs() > LARGEST_ANGLE {
                    (sines[at], cosines[at]) = (T::nearest(angle.sin()), T::nearest(angle.cos()));
                }
            }
            [sines, cosines]
        },
    )
}

/// Of `rest` and that many quarter turns.
#[inline(always)]
fn by_series<T: Float>(rest: T, quadrant: u32) -> (T, T) {
    // Each byte of precision takes one more pair of terms.
    let (term, last) = (|power: usize| T::nearest(TERMS[power]), size_of::<T>());
    let [mut cos, mut sin] = [term(2 * last), term(2 * last + 1)];
    for pair in (0..last).rev() {
        cos = cos * (rest * rest) + term(2 * pair);
        sin = sin * (rest * rest) + term(2 * pair + 1);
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
        let angles: [f64; 4000] = std::array::from_fn(|_| draw());
        let [sines, cosines] = super::sin_cos::<f64, _>(&angles);
        for ((angle, sin), cos) in angles.iter().zip(sines).zip(cosines) {
            assert!(
                (sin - angle.sin()).abs() < 1e-15 && (cos - angle.cos()).abs() < 1e-15,
                "{angle}"
            );
        }
    }
}
