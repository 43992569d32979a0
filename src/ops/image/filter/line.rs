//! What a filter does along one axis.

use std::ops::Range;

use crate::compute::Rule;
use crate::ops::image::spans::Span;
use crate::{Border, Result, host};

/// The most samples in a window along one axis. Each weight is worked out on the host.
pub(super) const LARGEST: usize = 1 << 24;

/// A window of up to this size is quick by any method, also with a weight for each sample.
pub(super) const SHORT: usize = 65;

/// A GPU goes through all of a mean's window while that is at most this many times its line.
const MOST_COPIES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    /// With any weights.
    Sum,
    /// With positive weights whose sum is one. It cannot overflow, and ones give exactly 1.
    Weighted,
    Mean,
    Least,
    Greatest,
}

impl Operation {
    pub fn is_sum(self) -> bool {
        !matches!(self, Self::Least | Self::Greatest)
    }
}

/// A window along one axis. A long one is cut to leave out the samples that it would meet again.
pub(crate) struct Line {
    pub(super) span: Span,
    pub(super) border: Border,
    pub(super) operation: Operation,
    /// For a weighted sum, one for each sample.
    pub(super) weights: Vec<f64>,
    /// For a mean that has been cut: some places from the start of the line's first window, and how
    /// many more times every window holds their samples.
    pub(super) repeats: Vec<(Range<usize>, usize)>,
    /// The samples of the window before it was cut.
    pub(super) count: usize,
}

impl Line {
    /// The least or the greatest, with these lengths for the source and for the target.
    pub fn cut(
        operation: Operation,
        whole: Span,
        border: Border,
        [length, outputs]: [usize; 2],
    ) -> Self {
        let (rule, length, size) = (Rule::of(border), length as i64, whole.size as i64);
        let (offset, size) = match rule.period(length) {
            Some(period) if size > period => (-(period / 2), period),
            Some(_) => (whole.offset, size),
            None => {
                // Beyond these distances, every output finds the same value.
                let edge = i64::from(rule == Rule::Nearest);
                let within = |distance: i64| {
                    distance.clamp(edge - length.max(outputs as i64), length - edge)
                };
                (within(whole.offset), within(whole.offset + size - 1) - within(whole.offset) + 1)
            }
        };
        let span = Span { offset, size: size as usize, ..whole };
        Self {
            span,
            border,
            operation,
            weights: Vec::new(),
            repeats: Vec::new(),
            count: whole.size,
        }
    }

    /// A sum with a weight for each place in the window. That of a sample which is cut off goes to
    /// one that always has the same value.
    pub fn weighted(
        operation: Operation,
        whole: Span,
        border: Border,
        lengths: [usize; 2],
        weight: &dyn Fn(usize) -> f64,
    ) -> Result<Self> {
        let line = Self::cut(operation, whole, border, lengths);
        let (size, period) = (line.span.size as i64, Rule::of(border).period(lengths[0] as i64));
        let mut weights = host::zeroed_vec::<f64>(line.span.size)?;
        for at in 0..whole.size {
            let place = whole.offset + at as i64 - line.span.offset;
            let kept = period.map_or(place.clamp(0, size - 1), |period| place.rem_euclid(period));
            weights[kept as usize] += weight(at);
        }
        Ok(Self { weights, ..line })
    }

    /// A mean, which counts the samples that its window meets more than once.
    pub(super) fn mean(
        whole: Span,
        border: Border,
        lengths: [usize; 2],
        is_on_gpu: bool,
    ) -> Result<Self> {
        let (cut, [length, outputs]) =
            (Self::cut(Operation::Mean, whole, border, lengths), lengths);
        let is_short = 2 * length < SHORT;
        if whole.size <= 2 * length + 1
            || (is_on_gpu && !is_short && whole.size <= MOST_COPIES * length)
        {
            return Ok(if length == 1 && cut.span.size == 1 {
                cut
            } else {
                Self { span: whole, ..cut }
            });
        }
        if is_short || is_on_gpu {
            return Self::weighted(Operation::Weighted, whole, border, lengths, &|_| {
                1.0 / whole.size as f64
            });
        }
        let Some(period) = Rule::of(border).period(length as i64) else {
            let (before, last) = ((cut.span.offset - whole.offset) as usize, cut.span.size - 1);
            let repeats =
                vec![(0..1, before), (last..last + 1, whole.size - before - cut.span.size)];
            return Ok(Self { repeats, ..cut });
        };
        // The windows of the line must still hold a whole period between them.
        let period = period as usize;
        let periods = (whole.size - (period + 1).saturating_sub(outputs).max(2)) / period;
        let span = Span { size: whole.size - periods * period, ..whole };
        Ok(Self { span, repeats: vec![(0..period, periods)], ..cut })
    }

    /// Whether it would leave a line as it is.
    pub(super) fn is_alone(&self) -> bool {
        self.span.is_alone() && (self.operation != Operation::Sum || self.weights == [1.0])
    }
}
