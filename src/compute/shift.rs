//! Where a shifted operand is read; cuda/expr/shift.cuh has the card's side.

use super::Rule;

/// Element `i` of the result is element `i + distance` of the operand, by the rule of a border.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Shift {
    pub rule: Rule,
    /// Small enough that one fold brings any coordinate back within the length.
    pub distance: i64,
    pub length: i64,
}

/// Evenly spaced coordinates.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub first: i64,
    /// -1, 0 or 1.
    pub step: i64,
    pub count: usize,
}

impl Shift {
    /// Moves the elements of an axis `by` places towards its end. The length is at least 1.
    pub fn new(rule: Rule, by: isize, length: usize) -> Self {
        let (distance, whole) = (-(by as i128), length as i128);
        let within = |period: i128| (distance + period / 2).rem_euclid(period) - period / 2;
        let distance = match rule {
            Rule::Nearest | Rule::Constant => distance.clamp(-whole, whole),
            _ if distance.abs() < whole => distance,
            Rule::Wrap => distance % whole,
            Rule::Reflect => within(2 * whole),
            Rule::Mirror => within((2 * whole - 2).max(1)),
        };
        Self { rule, distance: distance as i64, length: length as i64 }
    }

    /// Where the first few of these coordinates are read: as many as stay evenly spaced. Also says
    /// whether they were within the length. A constant border gives the nearest.
    pub fn apply(&self, Stretch { first, step, count }: Stretch) -> (Stretch, bool) {
        let (at, last) = (first + self.distance, self.length - 1);
        let (lowest, highest) = match at {
            ..0 => (i64::MIN, -1),
            _ if at > last => (self.length, i64::MAX),
            _ => (0, last),
        };
        let room = match step {
            0 => u64::MAX,
            1.. => highest.abs_diff(at),
            _ => lowest.abs_diff(at),
        };
        let (edge, outwards) = if at < 0 { (0, -1) } else { (last, 1) };
        let (first, slope) = match self.rule {
            _ if lowest == 0 => (at, 1),
            Rule::Nearest | Rule::Constant => (edge, 0),
            Rule::Wrap => (at - outwards * self.length, 1),
            Rule::Reflect => (2 * edge + outwards - at, -1),
            Rule::Mirror => (2 * edge - at, -1),
        };
        let count = count.min(room.saturating_add(1) as usize);
        (Stretch { first, step: step * slope, count }, lowest == 0)
    }
}
