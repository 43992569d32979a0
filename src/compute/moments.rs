//! The total of a variance on the CPU; `Moments` in cuda/compute/reducers.cuh.

use std::marker::PhantomData;
use std::ops::Range;

use super::Goal;
use super::cpu::{Terms, Total};
use super::reducers::{Finish, Merge, Reducer};
use crate::dtype::DType;
use crate::{Number, host};

/// Sums that are kept side by side, so that they vectorise.
const LANES: usize = 16;

#[derive(Clone, Copy)]
#[repr(C)]
struct Moments {
    count: f64,
    mean: f64,
    /// The sum of the squared distances from the mean. Where that is out of range, it is replaced by
    /// minus the standard deviation.
    squares: f64,
}

/// Sums of squares in this range have neither overflowed nor lost digits.
const SOUND: Range<f64> = 1e-270..1e270;

impl Moments {
    fn deviation(self) -> f64 {
        if self.squares < 0.0 { -self.squares } else { (self.squares / self.count).sqrt() }
    }

    #[cold]
    fn merge_deviations(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let (count, half) = (self.count + other.count, other.mean / 2.0 - self.mean / 2.0);
        let (first, second) = (self.count / count, other.count / count);
        let within = (self.deviation() * first.sqrt()).hypot(other.deviation() * second.sqrt());
        let deviation = within.hypot(half * (4.0 * first * second).sqrt());
        // `hypot` would let an infinity hide a NaN.
        let squares = 0.0 * self.squares + 0.0 * other.squares - deviation;
        Self { count, mean: self.mean + half * second + half * second, squares }
    }
}

struct Spreading<T>(PhantomData<T>);

/// A GPU has it only for floats.
pub(super) fn variance<T: Number>() -> &'static Reducer {
    &const { Reducer::new::<Spreading<T>>(Merge::Variance, T::DTYPE) }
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
    fn of_line(_: Moments, values: &[T], _: &[()], goal: &Goal) -> Moments {
        let (count, origin) = (values.len() as f64, values[0].converted::<f64>());
        let offset = sum_of(values, |value| value - origin) / count;
        let squares = sum_of(values, |value| (value - origin - offset).powi(2));
        if T::DTYPE == DType::F64
            && !SOUND.contains(&squares)
            && values.iter().any(|&it| it != values[0])
        {
            return values
                .iter()
                .map(|&it| Self::term(it, (), goal))
                .fold(Total::NEUTRAL, Total::merge);
        }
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
        let is_tiny = squares < SOUND.start && distance != 0.0;
        if is_tiny
            || self.squares.min(other.squares) < 0.0
            || squares.max(distance.abs()) > SOUND.end
        {
            return self.merge_deviations(other);
        }
        Self { count, mean: self.mean + moved, squares }
    }

    fn reducer() -> &'static Reducer {
        &const { Reducer::for_totals::<Self>(Merge::Variance, DType::F64) }
    }

    unsafe fn finish(self, to: u64, goal: &Goal) {
        let count = goal.count as f64;
        let result = match (self.squares < 0.0, goal.is(Finish::Deviation)) {
            (false, false) => self.squares.abs() / count,
            (false, true) => (self.squares.abs() / count).sqrt(),
            (true, false) => self.squares * (self.count / count) * self.squares,
            (true, true) => -self.squares * (self.count / count).sqrt(),
        };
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

crate::driver::mirrored! {
    "compute/reducers.cuh" { Moments as "reducer::Moments" { count, mean, squares } }
}
