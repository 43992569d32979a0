//! The total of a variance on the CPU; `Moments` in cuda/compute/reducers.cuh.

use std::marker::PhantomData;

use super::cpu::{Terms, Total};
use super::reducers::{Finish, Reducer};
use super::{Goal, Second, Type};
use crate::{Number, host};

/// Sums that are kept side by side, so that they vectorise.
const LANES: usize = 16;

#[derive(Clone, Copy)]
#[repr(C)]
struct Moments {
    count: f64,
    mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

struct Spreading<T>(PhantomData<T>);

/// A GPU has it only for floats.
pub(super) fn variance<T: Number>() -> &'static Reducer {
    &const { Reducer::new::<Spreading<T>>("variance", Type::of::<T>(), Second::None) }
}

impl<T: Number> Terms for Spreading<T> {
    type Input = T;
    type Second = ();
    type Total = Moments;

    #[inline(always)]
    fn term(value: T, (): (), _: &Goal) -> Moments {
        // An infinity has no distance from itself, and so makes the variance NaN.
        let mean: f64 = value.converted();
        Moments { count: 1.0, mean, squares: mean * 0.0 }
    }

    /// A block is in the cache, so a second pass over it costs less than a division for each term.
    #[inline(always)]
    fn of_line(_: Moments, values: &[T], _: &[()], _: &Goal) -> Moments {
        let (count, origin) = (values.len() as f64, values[0].converted::<f64>());
        let offset = sum_of(values, |value| value - origin) / count;
        let squares = sum_of(values, |value| (value - origin - offset).powi(2));
        Moments { count, mean: origin + offset, squares }
    }
}

#[inline(always)]
fn sum_of<T: Number>(values: &[T], term: impl Fn(f64) -> f64) -> f64 {
    let ((groups, rest), mut lanes) = (values.as_chunks::<LANES>(), [0.0; LANES]);
    for group in groups {
        (0..LANES).for_each(|lane| lanes[lane] += term(group[lane].converted()));
    }
    lanes.into_iter().chain(rest.iter().map(|value| term(value.converted()))).sum()
}

impl Terms for Moments {
    type Input = Self;
    type Second = ();
    type Total = Self;

    #[inline(always)]
    fn term(total: Self, (): (), _: &Goal) -> Self {
        total
    }
}

impl Total for Moments {
    const NEUTRAL: Self = Self { count: 0.0, mean: 0.0, squares: 0.0 };

    /// By the formula of Chan, Golub and LeVeque.
    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let (count, distance) = (self.count + other.count, other.mean - self.mean);
        let moved = distance * (other.count / count.max(1.0));
        let squares = self.squares + other.squares + self.count * moved * distance;
        Self { count, mean: self.mean + moved, squares }
    }

    fn reducer() -> &'static Reducer {
        &const { Reducer::new::<Self>("variance", Type::MOMENTS, Second::None) }
    }

    unsafe fn finish(self, to: u64, goal: &Goal) {
        let variance = self.squares / goal.count as f64;
        let result = if goal.is(Finish::Deviation) { variance.sqrt() } else { variance };
        // SAFETY: the caller vouches for `to`, with each of these types.
        unsafe {
            match goal.value_size {
                _ if goal.is(Finish::Total) => *host::pointer_to(to) = self,
                4 => *host::pointer_to(to) = result as f32,
                _ => *host::pointer_to(to) = result,
            }
        }
    }
}
