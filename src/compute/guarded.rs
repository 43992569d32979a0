//! Sums of doubles on the CPU, which survive an overflow on the way; `Guarded` in
//! cuda/compute/reducers.cuh.

use std::marker::PhantomData;

use num_complex::Complex;

use super::Goal;
use super::cpu::{Terms, Total};
use super::reducers::{Finish, Merge, Reducer};
use crate::number::sealed::Number as _;
use crate::{Number, host};

/// No count of finite terms overflows once they are divided by this.
const HEADROOM: f64 = u64::MAX as f64;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Guarded<W> {
    plain: W,
    /// The sum over [`HEADROOM`], which stands in where the plain one is not finite.
    scaled: W,
}

impl<W: Number> Guarded<W> {
    #[inline(always)]
    fn of(plain: W) -> Self {
        Self { plain, scaled: plain.converted::<Complex<f64>>().scale(1.0 / HEADROOM).converted() }
    }
}

/// The terms of `R`, guarded.
pub(super) struct Guarding<R>(PhantomData<R>);

impl<R: Terms<Total: Number>> Terms for Guarding<R> {
    type Input = R::Input;
    type Second = R::Second;
    type Total = Guarded<R::Total>;

    #[inline(always)]
    fn term(input: R::Input, second: R::Second, goal: &Goal) -> Self::Total {
        Guarded::of(R::term(input, second, goal))
    }

    #[inline(always)]
    fn of_line(
        _: Self::Total,
        inputs: &[R::Input],
        seconds: &[R::Second],
        goal: &Goal,
    ) -> Self::Total {
        let plain = R::of_line(Total::NEUTRAL, inputs, seconds, goal);
        if plain.reduced_by(plain) == Total::NEUTRAL {
            return Guarded::of(plain);
        }
        let terms =
            inputs.iter().zip(seconds).map(|(&input, &second)| Self::term(input, second, goal));
        terms.fold(Total::NEUTRAL, Total::merge)
    }
}

impl<W: Number> Terms for Guarded<W> {
    type Input = Self;
    type Second = ();
    type Total = Self;

    #[inline(always)]
    fn term(total: Self, (): (), _: &Goal) -> Self {
        total
    }
}

impl<W: Number> Total for Guarded<W> {
    const NEUTRAL: Self = Self { plain: W::NEUTRAL, scaled: W::NEUTRAL };

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self { plain: self.plain.plus(other.plain), scaled: self.scaled.plus(other.scaled) }
    }

    fn reducer() -> &'static Reducer {
        &const { Reducer::for_totals::<Self>(Merge::Sum, W::DTYPE) }
    }

    unsafe fn finish(self, to: u64, goal: &Goal) {
        let ([plain, scaled], count) =
            ([self.plain, self.scaled].map(W::converted::<Complex<f64>>), goal.count as f64);
        let divided = |plain: f64, scaled: f64| {
            if plain.is_finite() { plain / count } else { scaled / count * HEADROOM }
        };
        // SAFETY: the caller vouches for `to`, with each of these types.
        unsafe {
            if goal.is(Finish::Total) {
                return *host::pointer_to(to) = self;
            }
            let result = Complex::new(divided(plain.re, scaled.re), divided(plain.im, scaled.im));
            result.converted::<W>().finish(to, &Goal { count: 1, ..*goal });
        }
    }
}

crate::driver::mirrored! {
    "compute/reducers.cuh" { Guarded<f64> as "reducer::Guarded<f64>" { plain, scaled } }
}
