//! Formulas of an element's row-major index: ramps and random numbers. cuda/compute/random.cuh has
//! the card's, under the same names.

use super::Family::Generate;
use super::Formula;
use super::cpu::{Block, for_block};
use super::formulas::{each, formulas};
use super::philox::philox;
use crate::dtype::with_type;
use crate::{Float, Integer, Real};

/// An input of the type `Pair`.
type Pair = [u64; 2];

formulas! {
    impl<T: Real>;
    // From a first value and a step, which for floats are the bits of `f64`s.
    ramp(line) -> T; Generate => each!(|index: u64, [first, step]: Pair, ()| match T::zeroed().whole() {
        Some(_) => T::of_u64(first.wrapping_add(index.wrapping_mul(step))),
        None => T::of_complex((f64::from_bits(first) + index as f64 * f64::from_bits(step)).into()),
    });
}

formulas! {
    impl<T: Integer>;
    // From a seed and a draw, and a first value and how many there are, where 0 stands for 2⁶⁴.
    integers(key, range) -> T; Generate => each!(|index: u64, key: Pair, [first, span]: Pair| {
        T::of_u64(first.wrapping_add(below(span, philox(key[0], key[1], index))))
    });
}

formulas! {
    impl<T: Float>;
    uniform(key) -> T; Generate => each!(floats::<T>(|pair| pair));
    // By the Box-Muller transform of each pair of uniforms.
    normal(key) -> T; Generate => each!(floats::<T>(|[a, b]| {
        let (radius, (sin, cos)) = ((-2.0 * (1.0 - a).ln()).sqrt(), (std::f64::consts::TAU * b).sin_cos());
        [radius * cos, radius * sin]
    }));
}

/// Scaling 128 random bits leaves a bias of under 2⁻⁶⁴, and needs no second draw.
fn below(span: u64, [low, high]: Pair) -> u64 {
    let wide = u128::from(span);
    if span == 0 {
        high
    } else {
        ((u128::from(high) * wide + ((u128::from(low) * wide) >> 64)) >> 64) as u64
    }
}

/// A counter gives 16 bytes of floats, which are kept for the neighbours that share it.
fn floats<T: Float>(transform: impl Fn([f64; 2]) -> [f64; 2]) -> impl FnMut(u64, Pair, ()) -> T {
    let (sharing, mut last, mut values) = (16 / size_of::<T>() as u64, None, [[0.0; 2]; 2]);
    move |index, [seed, draw], ()| {
        if last.replace(index / sharing) != Some(index / sharing) {
            let bits = philox(seed, draw, index / sharing);
            let single = |word: u32| f64::from(word >> 8) / f64::from(1 << 24);
            values = match size_of::<T>() {
                4 => bits.map(|word| transform([word as u32, (word >> 32) as u32].map(single))),
                _ => [transform(bits.map(|word| (word >> 11) as f64 / (1_u64 << 53) as f64)); 2],
            };
        }
        T::nearest(values.as_flattened()[(index % sharing) as usize])
    }
}
