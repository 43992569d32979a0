//! The samples along one axis that each of a run of places lies among, found in vectors.

use crate::compute::Rule;
use crate::host;
use crate::ops::image::sampler::FARTHEST;
use crate::ops::image::sampler::job::{Edge, Job};

/// Places that go through the loops together.
pub(super) const RUN: usize = 64;

pub(super) struct Taps<const N: usize> {
    /// Under a zoom, or in small frames, most runs have the places of the one before.
    places: [f64; RUN],
    /// These lie within the source, whatever the place.
    pub offsets: [[i64; RUN]; N],
    weights: [[f64; RUN]; N],
    /// What the border's constant adds, in place of the samples that do not exist.
    beyond: [f64; RUN],
    /// Whether the result is the constant alone.
    pub is_filled: [bool; RUN],
}

impl<const N: usize> Taps<N> {
    pub const UNSET: Self = Self {
        places: [f64::NAN; RUN],
        offsets: [[0; RUN]; N],
        weights: [[0.0; RUN]; N],
        beyond: [-0.0; RUN],
        is_filled: [false; RUN],
    };

    /// For an axis of this length and stride, which must be the same in every call.
    #[inline(never)]
    pub fn find(&mut self, job: &Job, places: &mut [f64; RUN], axis: (i64, i64)) {
        host::vectorised(
            #[inline(always)]
            || self.find_in_vectors(job, places, axis),
        );
    }

    #[inline(always)]
    fn find_in_vectors(
        &mut self,
        job: &Job,
        places: &mut [f64; RUN],
        (length, stride): (i64, i64),
    ) {
        if (0..RUN).fold(true, |all, x| all & (places[x] == self.places[x])) {
            return;
        }
        self.places = *places;
        let last = (length - 1) as f64;
        if job.edge == Edge::Wrapped {
            for place in
                places.iter_mut().filter(|it| it.is_finite() && (**it < 0.0 || **it > last))
            {
                *place =
                    if length == 1 { 0.0 } else { *place % last + last * f64::from(*place < 0.0) };
            }
        }

        let order = if N <= 2 { N - 1 } else { job.order as usize };
        let (half, shift) = ([0.5, 0.0][order % 2], (job.pad - order as i64 / 2) as f64);
        let [least, most] =
            if job.edge == Edge::Filled { [0.0, last] } else { [f64::MIN, f64::MAX] };
        let has_constant = job.rule == Rule::Constant;
        let (firsts, mut fractions) = (places, [0.0; RUN]);
        for x in 0..RUN {
            let is_found = (firsts[x] >= least) & (firsts[x] <= most);
            let place = if is_found { firsts[x].clamp(-FARTHEST, FARTHEST) + half } else { 0.0 };
            (firsts[x], fractions[x]) = (place.floor() + shift, place - place.floor());
            let is_beyond = (firsts[x] <= -(N as f64)) | (firsts[x] > last);
            self.is_filled[x] = !is_found | (has_constant & is_beyond);
        }
        self.weigh(order, &fractions);

        let mut outside = [0.0; RUN];
        for k in 0..N {
            for x in 0..RUN {
                let at = firsts[x] + k as f64;
                let index = if at < 0.0 {
                    0.0
                } else if at > last {
                    last
                } else {
                    at
                };
                self.offsets[k][x] = whole(index * stride as f64);
                let lost = if has_constant & (at != index) { self.weights[k][x] } else { 0.0 };
                (outside[x], self.weights[k][x]) = (outside[x] + lost, self.weights[k][x] - lost);
            }
        }
        for (beyond, outside) in self.beyond.iter_mut().zip(outside) {
            *beyond = if outside == 0.0 { -0.0 } else { outside * job.constant };
        }
        if job.rule.period(length).is_some() {
            for x in (0..RUN).filter(|&x| firsts[x] < 0.0 || firsts[x] + (N - 1) as f64 > last) {
                for (offsets, at) in self.offsets.iter_mut().zip(whole(firsts[x])..) {
                    offsets[x] = job.rule.resolve(at, length).unwrap_or(0) * stride;
                }
            }
        }
    }

    /// The B-spline of an order is that of the order before, smeared over one more sample.
    #[inline(always)]
    fn weigh(&mut self, order: usize, fractions: &[f64; RUN]) {
        let weights = &mut self.weights;
        weights[0] = [1.0; RUN];
        for degree in 1..=order {
            let share = 1.0 / degree as f64;
            for (x, fraction) in fractions.iter().enumerate() {
                weights[degree][x] = share * fraction * weights[degree - 1][x];
            }
            for k in (1..degree).rev() {
                let (rising, falling) = ((degree - k) as f64, (k + 1) as f64);
                for (x, fraction) in fractions.iter().enumerate() {
                    let before = (rising + fraction) * weights[k - 1][x];
                    weights[k][x] = share * (before + (falling - fraction) * weights[k][x]);
                }
            }
            for (weight, fraction) in weights[0].iter_mut().zip(fractions) {
                *weight *= share * (1.0 - fraction);
            }
        }
    }

    /// The weighted sum for place `x`, with `gain` as a factor on the constant. In a linear blend, a
    /// sample without weight is left out, since even so it would let a NaN in.
    #[inline(always)]
    pub fn sum(&self, x: usize, gain: f64, term: impl Fn(i64) -> f64) -> f64 {
        let mut sum = self.beyond[x] * gain;
        for k in 0..N {
            let weight = self.weights[k][x];
            let term = term(self.offsets[k][x]);
            // Clearing the bits takes no branch, which the edges of small frames would defeat.
            let kept = if N > 2 || weight != 0.0 { u64::MAX } else { 1 << 63 };
            sum += weight * f64::from_bits(term.to_bits() & kept);
        }
        sum
    }
}

/// The nearest whole number, under 2⁵¹. Adding leaves it in the low bits, which unlike `as` can be vectorised.
#[inline(always)]
pub(super) fn whole(number: f64) -> i64 {
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    (number + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed()
}
