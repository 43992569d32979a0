//! The kinds of data that break sorts and counts, and the order that they should end in.

use std::cmp::Ordering;

use ndarray::Array2;
use proptest::prelude::*;
use warpline::{Device, DeviceArray, Real};

use crate::support::{Number, Result, random_bits, uniform};

#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    RandomBits,
    /// A few values, each many times.
    Ties,
    Sorted,
    Reversed,
    AllEqual,
    /// Mostly NaN, zeros and infinities, of both signs. Integers have their extremes.
    Special,
}

pub const PATTERNS: [Pattern; 6] = [
    Pattern::RandomBits,
    Pattern::Ties,
    Pattern::Sorted,
    Pattern::Reversed,
    Pattern::AllEqual,
    Pattern::Special,
];

pub fn patterns() -> impl Strategy<Value = Pattern> {
    proptest::sample::select(&PATTERNS[..])
}

impl Pattern {
    pub fn values<T: Number>(self, shape: (usize, usize), seed: u64) -> Array2<T> {
        let mut values = match self {
            Self::Ties => uniform::<i8, _>(shape, (-4.0, 5.0), seed).mapv(|it| T::of(it.into())),
            Self::AllEqual => Array2::from_elem(shape, T::of(7.0)),
            _ => random_bits::<T, _>(shape, seed),
        };
        let (all, mut random) = (values.as_slice_mut().unwrap(), fastrand::Rng::with_seed(seed));
        match self {
            Self::Sorted => all.sort_by(compare),
            Self::Reversed => all.sort_by(|a, b| compare(b, a)),
            Self::Special => all.iter_mut().for_each(|value| {
                let special = [f64::NAN, -f64::NAN, 0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY];
                *value = special.get(random.usize(..8)).map_or(*value, |&it| T::of(it));
            }),
            _ => {}
        }
        values
    }
}

/// NumPy's order.
pub fn compare<T: Real>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b).unwrap_or_else(|| a.to_f64().is_nan().cmp(&b.to_f64().is_nan()))
}

pub const HUGE: usize = (1 << 32) + 1000;

/// [`HUGE`] zeros, but for a 9 at index 5, and a 3 and a 9 as the last two.
pub fn huge_bytes(device: &Device) -> Result<DeviceArray<u8, ndarray::Ix1>> {
    let mut bytes = device.zeros(HUGE)?;
    for (index, value) in [(5, 9), (HUGE - 2, 3), (HUGE - 1, 9)] {
        bytes.slice_mut(ndarray::s![index])?.fill(value)?;
    }
    Ok(bytes)
}

/// The most memory that a call takes on top of what is in use.
pub fn scratch_of(device: &Device, call: impl FnOnce() -> warpline::Result<()>) -> Result<usize> {
    let before = device.memory_stats();
    assert_eq!(before.peak(), before.in_use(), "an earlier peak would hide this one");
    call()?;
    Ok(device.memory_stats().peak() - before.in_use())
}
