//! The values of each counter, by the formulas of cuda/generate.cu.

use super::Job;
use crate::{Float, Real};

pub(super) struct Recipe<T> {
    /// The start of its kernels' names.
    pub family: &'static str,
    /// How many values a counter gives.
    pub vector: usize,
    pub values: fn(&Job, u64, &mut [T]),
}

/// Philox4x32-10, of Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
fn philox(job: &Job, counter: u64) -> [u64; 2] {
    let halves = |word: u64| [word as u32, (word >> 32) as u32];
    let ([mut a, mut b], [mut c, mut d], mut key) =
        (halves(counter), halves(job.draw), halves(job.seed));
    for _ in 0..10 {
        let (left, right) =
            (halves(u64::from(a) * 0xd251_1f53), halves(u64::from(c) * 0xcd9e_8d57));
        [a, b, c, d] = [right[1] ^ b ^ key[0], right[0], left[1] ^ d ^ key[1], left[0]];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    [u64::from(b) << 32 | u64::from(a), u64::from(d) << 32 | u64::from(c)]
}

/// A ramp, or for a random job one of `step` values from `first` on, where 0 stands for 2⁶⁴.
/// Scaling 128 random bits leaves a bias of under 2⁻⁶⁴, and needs no second draw.
pub(super) fn integers<T: Real>() -> Recipe<T> {
    let values = |job: &Job, counter: u64, values: &mut [T]| {
        let offset = if job.is_random == 0 {
            counter.wrapping_mul(job.step)
        } else {
            let ([low, high], span) = (philox(job, counter), u128::from(job.step));
            let scaled = (u128::from(high) * span + ((u128::from(low) * span) >> 64)) >> 64;
            if span == 0 { high } else { scaled as u64 }
        };
        values[0] = T::of_u64(job.first.wrapping_add(offset));
    };
    Recipe { family: "integers", vector: 1, values }
}

pub(super) fn ramp<T: Real>() -> Recipe<T> {
    let values = |job: &Job, counter: u64, values: &mut [T]| {
        let value = f64::from_bits(job.first) + counter as f64 * f64::from_bits(job.step);
        values[0] = T::of_complex(value.into());
    };
    Recipe { family: "ramp", vector: 1, values }
}

pub(super) fn uniform<T: Float>() -> Recipe<T> {
    Recipe { family: "uniform", vector: 16 / size_of::<T>(), values: uniforms }
}

fn uniforms<T: Float>(job: &Job, counter: u64, values: &mut [T]) {
    let bits = philox(job, counter);
    for (index, value) in values.iter_mut().enumerate() {
        *value = T::nearest(match size_of::<T>() {
            4 => f64::from((bits[index / 2] >> (index % 2 * 32)) as u32 >> 8) / f64::from(1 << 24),
            _ => (bits[index] >> 11) as f64 / (1_u64 << 53) as f64,
        });
    }
}

/// The Box-Muller transform of each pair of uniforms.
pub(super) fn normal<T: Float>() -> Recipe<T> {
    let values = |job: &Job, counter: u64, values: &mut [T]| {
        uniforms(job, counter, values);
        for pair in values.as_chunks_mut::<2>().0 {
            let radius = (-2.0 * (1.0 - pair[0].to_f64()).ln()).sqrt();
            let (sin, cos) = (std::f64::consts::TAU * pair[1].to_f64()).sin_cos();
            *pair = [radius * cos, radius * sin].map(T::nearest);
        }
    };
    Recipe { family: "normal", values, ..uniform() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_gives_its_published_answers() {
        let answer = |counter, draw, seed| philox(&Job { seed, draw, ..Job::default() }, counter);
        assert_eq!(answer(0, 0, 0), [0xe169_c58d_6627_e8d5, 0x9b00_dbd8_bc57_ac4c]);
        assert_eq!(answer(!0, !0, !0), [0x41c8_3b0e_408f_276d, 0x6d54_51fd_a20b_c7c6]);
        assert_eq!(
            answer(0x85a3_08d3_243f_6a88, 0x0370_7344_1319_8a2e, 0x299f_31d0_a409_3822),
            [0x94fd_cceb_d16c_fe09, 0x2412_6ea1_5001_e420]
        );
    }
}
