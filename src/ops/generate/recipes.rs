//! The values of each counter, by the formulas of cuda/generate.cu.

use super::Job;
use crate::ops::philox::philox;
use crate::{Float, Real};

pub(super) struct Recipe<T> {
    /// The start of its kernels' names.
    pub family: &'static str,
    /// How many values a counter gives.
    pub vector: usize,
    pub values: fn(&Job, u64, &mut [T]),
}

/// A ramp, or for a random job one of `step` values from `first` on, where 0 stands for 2⁶⁴.
/// Scaling 128 random bits leaves a bias of under 2⁻⁶⁴, and needs no second draw.
pub(super) fn integers<T: Real>() -> Recipe<T> {
    let values = |job: &Job, counter: u64, values: &mut [T]| {
        let offset = if job.is_random == 0 {
            counter.wrapping_mul(job.step)
        } else {
            let ([low, high], span) = (philox(job.seed, job.draw, counter), u128::from(job.step));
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
    let bits = philox(job.seed, job.draw, counter);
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
