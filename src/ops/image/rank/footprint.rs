//! A footprint in the forms that the back ends take.

use ndarray::{ArrayView3, Axis, s};

use crate::ops::image::terms::{Fold, Term};
use crate::{Result, host};

/// A term stands for at most 2 to this power of samples, so that one always fits a brick.
const HIGHEST_LEVEL: u32 = 5;

/// Merging every pair of a brick's cells costs about as much as this many terms.
const TERMS_PER_LEVEL: usize = 4;

/// Its mask is indexed across, down and deep, and has `count` samples set.
#[derive(Clone, Copy)]
pub(super) struct Footprint<'a> {
    pub mask: ArrayView3<'a, bool>,
    pub count: usize,
}

/// Neighbouring samples along one axis.
pub(super) struct Stretch {
    start: [usize; 3],
    pub length: usize,
}

impl Stretch {
    /// The place that is this far along it.
    pub fn place(&self, axis: usize, distance: usize) -> [usize; 3] {
        let mut place = self.start;
        place[axis] += distance;
        place
    }
}

impl Footprint<'_> {
    pub fn sides(&self) -> [usize; 3] {
        self.mask.dim().into()
    }

    pub fn is_box(&self) -> bool {
        self.count == self.mask.len()
    }

    pub fn places(&self) -> impl Iterator<Item = [usize; 3]> {
        self.mask.indexed_iter().filter(|(_, is_set)| **is_set).map(|(place, _)| place.into())
    }

    /// The first axis of those along which it is longest.
    pub fn longest_axis(&self) -> usize {
        (0..3).rev().max_by_key(|&axis| self.sides()[axis]).unwrap_or(0)
    }

    /// All its samples, in as few stretches as there can be along this axis.
    pub fn stretches(&self, axis: usize) -> Result<Vec<Stretch>> {
        let is_set = |mut place: [usize; 3], distance: isize| {
            place[axis] = place[axis].wrapping_add_signed(distance);
            self.mask.get(place) == Some(&true)
        };
        let starts = || self.places().filter(|&place| !is_set(place, -1));
        let stretch = |start: [usize; 3]| {
            let length = (0..).take_while(|&distance| is_set(start, distance)).count();
            Stretch { start, length }
        };
        host::collected(starts().count(), starts().map(stretch))
    }

    /// Terms that cover it, where a sample may count twice. Two that overlap cover a long stretch.
    pub fn least_terms(&self) -> Result<(Fold, Vec<Term>)> {
        let axis = self.longest_axis();
        let stretches = self.stretches(axis)?;
        let terms = |highest: u32| {
            stretches.iter().flat_map(move |stretch| {
                let (length, level) = (stretch.length, stretch.length.ilog2().min(highest));
                let starts =
                    (0..length).step_by(1 << level).map(move |at| at.min(length - (1 << level)));
                starts.map(move |at| Term {
                    place: stretch.place(axis, at),
                    level: level as u8,
                    value: 0.0,
                })
            })
        };
        let cost = |&highest: &u32| terms(highest).count() + TERMS_PER_LEVEL * highest as usize;
        let highest = (0..=HIGHEST_LEVEL).min_by_key(cost).unwrap_or(0);
        let mut terms = host::collected(terms(highest).count(), terms(highest))?;
        terms.sort_unstable_by_key(|term| term.level);
        Ok((Fold::Least { axis }, terms))
    }

    /// Boxes that cover it and may overlap, if `most` are enough. Each has a start and an end along each axis.
    pub fn boxes(&self, most: usize) -> Option<Vec<[[usize; 2]; 3]>> {
        let part = |[x, y, z]: [[usize; 2]; 3]| s![x[0]..x[1], y[0]..y[1], z[0]..z[1]];
        if self.is_box() {
            return Some(vec![self.sides().map(|side| [0, side])]);
        }
        let (mut left, mut boxes) = (self.mask.to_owned(), Vec::new());
        for place in self.places() {
            if !left[place] {
                continue;
            }
            let mut ends = place.map(|at| [at, at + 1]);
            for axis in 0..3 {
                let known = ends;
                let is_full = |&at: &usize| {
                    let mut layer = known;
                    layer[axis] = [at, at + 1];
                    self.mask.slice(part(layer)).iter().all(|&is_set| is_set)
                };
                ends[axis][0] -= (0..place[axis]).rev().take_while(is_full).count();
                ends[axis][1] +=
                    (place[axis] + 1..self.mask.len_of(Axis(axis))).take_while(is_full).count();
            }
            left.slice_mut(part(ends)).fill(false);
            boxes.push(ends);
            if boxes.len() > most {
                return None;
            }
        }
        Some(boxes)
    }
}
