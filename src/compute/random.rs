//! Formulas of an element's row-major index: ramps and random numbers. cuda/compute/random.cuh has
//! the card's, under the same names.

use std::cell::Cell;
use std::ops::{Bound, RangeBounds};

use super::Family::Generate;
use super::Formula;
use super::cpu::{Block, for_block};
use super::formulas::{each, formulas};
use super::philox::philox;
use crate::dtype::with_type;
use crate::error::{Result, ensure};
use crate::{Float, Integer, Real};

/// Fills arrays with random numbers, by Philox4x32-10.
///
/// A value depends only on the seed, on how many arrays were drawn before, and on its row-major
/// index. So a seed gives the same integers and uniforms on every device and for any strides, and
/// normals within 1e-5 or 1e-12. They are not fit for secrets.
///
/// ```
/// use warpline::{Device, Random};
///
/// let (device, mut random) = (Device::best(), Random::new(7));
/// let dice = random.integers(&device, 1000, 1..=6)?;
/// assert_eq!(dice.min_max()?, (1, 6));
/// let mut heights = random.normal(&device, 100_000)?;
/// heights.mul_add_in_place(10.0_f32, 170.0)?;
/// assert!((heights.mean()? - 170.0).abs() < 0.2);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Random {
    seed: u64,
    draws: u64,
}

impl Random {
    /// A generator that has drawn nothing.
    pub fn new(seed: u64) -> Self {
        Self { seed, draws: 0 }
    }

    /// The seed, and the number of one more draw.
    pub(crate) fn next_key(&mut self) -> Pair {
        let key = [self.seed, self.draws];
        self.skip(1);
        key
    }

    /// Likewise, for an expression.
    pub(crate) fn lazy_key(&mut self) -> Pair {
        LAZY_DRAWS.set(LAZY_DRAWS.get() + 1);
        self.next_key()
    }

    /// How many of those this thread has taken, from any generator.
    pub(crate) fn lazy_draws() -> u64 {
        LAZY_DRAWS.get()
    }

    pub(crate) fn skip(&mut self, draws: u64) {
        self.draws = self.draws.wrapping_add(draws);
    }
}

thread_local! {
    static LAZY_DRAWS: Cell<u64> = const { Cell::new(0) };
}

/// The least integer of a range, and how many it has, where 0 stands for 2⁶⁴.
pub(crate) fn first_and_span<T: Integer>(range: impl RangeBounds<T>) -> Result<[u64; 2]> {
    let included = |bound: Bound<&T>, limit, inwards: i128| match bound {
        Bound::Included(&value) => value.into(),
        Bound::Excluded(&value) => value.into() + inwards,
        Bound::Unbounded => T::from_key(limit).into(),
    };
    let least = included(range.start_bound(), T::LEAST_KEY, 1);
    let greatest = included(range.end_bound(), T::GREATEST_KEY, -1);
    ensure!(least <= greatest, InvalidArgument, "the range {least}..={greatest} is empty");
    Ok([least as u64, (greatest - least + 1) as u64])
}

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
