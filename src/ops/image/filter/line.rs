//! What a filter does along one axis.

use crate::compute::Rule;
use crate::{Result, host};

/// The most samples in a window along one axis. Each weight is worked out on the host.
pub(super) const LARGEST: usize = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operation {
    Weighted,
    Mean,
    Least,
    Greatest,
}

/// A window that reaches beyond its line by at most one copy of that line. A longer one would only
/// meet the same samples again.
pub(super) struct Line {
    /// The samples before the output's own.
    pub before: usize,
    pub size: usize,
    /// For a weighted sum, one for each sample. None is zero, so a NaN reaches only its own windows.
    pub weights: Vec<f64>,
}

impl Line {
    /// A window of this size on a line of this length, without the samples that it would meet again.
    pub fn cut(size: usize, length: usize, rule: Rule) -> Self {
        let is_shorter = rule == Rule::Mirror || (length == 1 && rule != Rule::Constant);
        let [before, after] =
            [size / 2, (size - 1) / 2].map(|reach| reach.min(length - usize::from(is_shorter)));
        Self { before, size: before + 1 + after, weights: Vec::new() }
    }

    /// The same with a weight at each distance, scaled to a sum of one. The weight of a sample that
    /// is cut off goes to one within the window that always has the same value.
    pub fn weighted(
        size: usize,
        length: usize,
        rule: Rule,
        weight: impl Fn(f64) -> f64,
    ) -> Result<Self> {
        let line = Self::cut(size, length, rule);
        if line.size == 1 {
            return Ok(line);
        }
        let (before, last, length) = (line.before as i64, line.size as i64 - 1, length as i64);
        let mut weights = host::zeroed_vec::<f64>(line.size)?;
        for distance in (0..size as i64).map(|at| at - size as i64 / 2) {
            let at = distance + before;
            let kept = match rule {
                _ if (0..=last).contains(&at) => at,
                Rule::Nearest | Rule::Constant => at.clamp(0, last),
                Rule::Reflect => at.rem_euclid(2 * length),
                Rule::Mirror => at.rem_euclid(2 * length - 2),
                Rule::Wrap => at.rem_euclid(length),
            };
            weights[kept as usize] += weight(distance as f64);
        }
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        Ok(Self { weights, ..line })
    }
}
