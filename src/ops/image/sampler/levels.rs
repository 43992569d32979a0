//! From sums to samples, on the CPU; cuda/ops/image/samples.cuh does the same on a GPU.

use crate::dtype::DType;
use crate::ops::image::cpu::saturated;
use crate::{Float, Real};

/// In `f64`, alpha is scaled by this before it weights a colour, so that the product does not overflow.
pub(in crate::ops::image) const ALPHA_SCALE: f64 = 1.0 / (1_u128 << 64) as f64;

/// The nearest sample, also to a level that lies beyond an integer's range.
#[inline(always)]
pub(in crate::ops::image) fn rounded<T: Real>(level: impl Float) -> T {
    if size_of::<T>() >= 4 {
        return level.converted();
    }
    // Adding this leaves a float's nearest integer in the low bits, which is faster than `as`.
    const ROUNDER: f32 = (3 << 22) as f32;
    let [least, greatest] = DType::of::<T>().limits().map(|limit| limit as f32);
    T::of_u64((level.converted::<f32>().clamp(least, greatest) + ROUNDER).to_bits().into())
}

/// A weighted mean. Only rounding can take that of finite samples beyond the greatest number.
#[inline(always)]
pub(in crate::ops::image) fn mean_of<F: Float>(sum: F, weight: F) -> F {
    saturated(sum / weight, sum)
}
