//! Where a shifted operand is read.

use crate::compute::Rule;

/// Element `i` of the result is element `i + distance` of the operand, by the rule of a border.
#[derive(Clone, Copy)]
pub(super) struct Shift {
    pub rule: Rule,
    /// Small enough that one fold brings any coordinate back within the length.
    pub distance: i64,
    pub length: i64,
}

/// Evenly spaced coordinates.
pub(super) struct Stretch {
    pub first: usize,
    /// -1, 0 or 1.
    pub step: isize,
    pub count: usize,
}

impl Shift {
    /// Moves the elements of an axis `by` places towards its end. The length is at least 1.
    #[inline]
    pub fn new(rule: Rule, by: isize, length: usize) -> Self {
        let (distance, length) = (-(by as i128), length as i64);
        let distance = match rule.period(length).map(i128::from) {
            _ if distance.abs() < length.into() => distance,
            Some(period) => (distance + period / 2).rem_euclid(period) - period / 2,
            None => distance.signum() * i128::from(length),
        };
        Self { rule, distance: distance as i64, length }
    }

    /// Where the elements from this one on are read: as many as stay evenly spaced. Also says whether
    /// they were within the length. A constant border gives the nearest.
    pub fn stretch_from(&self, element: usize) -> (Stretch, bool) {
        let (at, left) = (element as i64 + self.distance, self.length - element as i64);
        let is_inside = (0..self.length).contains(&at);
        let step = match self.rule {
            _ if is_inside => 1,
            Rule::Nearest | Rule::Constant => 0,
            Rule::Wrap => 1,
            Rule::Reflect | Rule::Mirror => -1,
        };
        let count = left.min(if is_inside {
            self.length - at
        } else if at < 0 {
            -at
        } else {
            left
        });
        let first = self.rule.resolve(at, self.length).unwrap_or(at.clamp(0, self.length - 1));
        (Stretch { first: first as usize, step, count: count as usize }, is_inside)
    }
}
