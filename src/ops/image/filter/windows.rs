//! The sizes and the weights of a filter's windows.

use std::fmt::Debug;

use super::Filter;
use super::line::{LARGEST, Line, Operation};
use crate::Border;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::Axes;
use crate::ops::image::spans::Span;

/// As in SciPy, a sigma up to this leaves an axis alone.
const LEAST_SIGMA: f64 = 1e-15;

/// Even with the least sigma, the weights of this derivative are finite.
const HIGHEST_DERIVATIVE: usize = 16;

#[derive(Clone, Debug)]
pub(super) enum Windows {
    Sigmas(Axes<f64>),
    Sizes(Operation, Axes<usize>),
    Weights(Vec<Vec<f64>>),
}

/// Fails unless there are `count` of these values, and `is_allowed` holds for each, as `rule` says.
fn expect_each<T: Debug>(
    name: &str,
    values: &[T],
    count: usize,
    is_allowed: impl Fn(&T) -> bool,
    rule: (&str, usize),
) -> Result<()> {
    ensure!(
        values.len() == count,
        ShapeMismatch,
        "the {name} are {values:?}, but there must be {count}, one for each axis"
    );
    ensure!(
        values.iter().all(is_allowed),
        InvalidArgument,
        "the {name} are {values:?}, but each must be {} {}",
        rule.0,
        rule.1
    );
    Ok(())
}

impl Filter {
    pub(super) fn operation(&self) -> Operation {
        match self.windows {
            Windows::Sigmas(_) if self.derivatives.iter().flatten().all(|&it| it == 0) => {
                Operation::Weighted
            }
            Windows::Sizes(operation, _) => operation,
            _ => Operation::Sum,
        }
    }

    /// The size of the window along each of that many axes, for work in this type.
    pub(super) fn checked_sizes(&self, count: usize, cell: DType) -> Result<Axes<usize>> {
        ensure!(
            matches!(self.windows, Windows::Sigmas(_))
                || (self.derivatives.is_none() && self.radii.is_none()),
            InvalidArgument,
            "only a Gaussian takes derivatives or radii"
        );
        let sizes = match &self.windows {
            Windows::Sigmas(sigmas) => return self.gaussian_sizes(sigmas, count),
            Windows::Sizes(_, sizes) => sizes.clone(),
            Windows::Weights(lists) => {
                let most = if cell == DType::F32 { f32::MAX.into() } else { f64::MAX };
                for weight in lists.iter().flatten() {
                    ensure!(
                        (-most..=most).contains(weight),
                        InvalidArgument,
                        "a weight is {weight:?}, but must be a finite {cell}"
                    );
                }
                lists.iter().map(Vec::len).collect()
            }
        };
        expect_each(
            "sizes",
            &sizes,
            count,
            |size| (1..=LARGEST).contains(size),
            ("from 1 to", LARGEST),
        )?;
        Ok(sizes)
    }

    fn gaussian_sizes(&self, sigmas: &[f64], count: usize) -> Result<Axes<usize>> {
        let (widest, farthest) = (LARGEST / 8 - 1, LARGEST / 2 - 1);
        let is_allowed = |sigma: &f64| (0.0..=widest as f64).contains(sigma);
        expect_each("sigmas", sigmas, count, is_allowed, ("from 0 to", widest))?;
        for (name, values, most) in [
            ("derivatives", &self.derivatives, HIGHEST_DERIVATIVE),
            ("radii", &self.radii, farthest),
        ] {
            values.iter().try_for_each(|values| {
                expect_each(name, values, count, |&it| it <= most, ("at most", most))
            })?;
        }
        let size = |(at, &sigma): (usize, &f64)| match &self.radii {
            Some(radii) if sigma > LEAST_SIGMA => 2 * radii[at] + 1,
            _ => 2 * (4.0 * sigma + 0.5) as usize + 1,
        };
        Ok(sigmas.iter().enumerate().map(size).collect())
    }

    /// What it does along its axis with this number, on which the arrays have these lengths.
    pub(super) fn line(
        &self,
        at: usize,
        span: Span,
        border: Border,
        lengths: [usize; 2],
        is_on_gpu: bool,
    ) -> Result<Line> {
        let weighted = |weight: &dyn Fn(usize) -> f64| {
            Line::weighted(self.operation(), span, border, lengths, weight)
        };
        match &self.windows {
            Windows::Sizes(Operation::Mean, _) => Line::mean(span, border, lengths, is_on_gpu),
            Windows::Sizes(operation, _) => Ok(Line::cut(*operation, span, border, lengths)),
            Windows::Weights(lists) => weighted(&|place| lists[at][place]),
            Windows::Sigmas(sigmas) if sigmas[at] <= LEAST_SIGMA => weighted(&|_| 1.0),
            Windows::Sigmas(sigmas) => {
                let (sigma, order) =
                    (sigmas[at], self.derivatives.as_ref().map_or(0, |orders| orders[at]));
                let distance = |place: usize| (place as f64 - (span.size / 2) as f64) / sigma;
                let bell = |place| (-0.5 * distance(place).powi(2)).exp();
                let total = (0..span.size).map(bell).sum::<f64>() * sigma.powi(order as i32);
                weighted(&|place| hermite(order, distance(place)) * bell(place) / total)
            }
        }
    }
}

/// The probabilists' Hermite polynomial. Times a bell, it is the mirror image of the bell's derivative.
fn hermite(order: usize, x: f64) -> f64 {
    (0..order).fold((1.0, 0.0), |(own, last), n| (x * own - n as f64 * last, own)).0
}
