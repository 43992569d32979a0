//! Which system of a stack has no result, and why.

use crate::driver::{Slot, Stream};
use crate::error::{Error, Result, error};

/// `Reason` in cuda/ops/linalg/failure.cuh.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    NotFinite,
    RightNotFinite,
    Singular,
    NotPositiveDefinite,
    NotConverged,
}

const REASONS: [Reason; 5] = [
    Reason::NotFinite,
    Reason::RightNotFinite,
    Reason::Singular,
    Reason::NotPositiveDefinite,
    Reason::NotConverged,
];

/// The least is the one to report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Failure {
    /// In row-major order.
    pub place: usize,
    pub reason: Reason,
}

/// A pivot is lost in rounding unless it exceeds this share of each term that cancelled in it, where
/// the system has that many rows and the arithmetic that epsilon.
pub(super) fn pivot_tolerance(rows: usize, epsilon: f64) -> f64 {
    32.0 * (rows as f64).sqrt() * epsilon
}

impl Failure {
    /// The first that kernels have reported to this slot. It waits for the queue.
    pub fn read(slot: &Slot, stream: &Stream) -> Result<Option<Self>> {
        let code = slot.read(stream)?[0];
        Ok((code != 0)
            .then(|| Self { place: (!code / 8) as usize, reason: REASONS[(!code % 8) as usize] }))
    }

    pub fn first(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        a.into_iter().chain(b).min()
    }

    pub fn is_of_input(self) -> bool {
        self.reason <= Reason::RightNotFinite
    }

    /// `noun` is what the stack of this shape holds.
    pub fn error(self, noun: &str, stack: &[usize]) -> Error {
        let index =
            |axis: usize| self.place / stack[axis + 1..].iter().product::<usize>() % stack[axis];
        let name = match stack.len() {
            0 => format!("the {noun}"),
            axes => format!("the {noun} at {:?}", Vec::from_iter((0..axes).map(index))),
        };
        let problem = match self.reason {
            Reason::NotFinite => "has an element that is not finite",
            Reason::RightNotFinite => "has a right-hand side that is not finite",
            Reason::Singular => "is singular",
            Reason::NotPositiveDefinite => "is not positive definite",
            Reason::NotConverged => "has a decomposition that did not converge",
        };
        match self.is_of_input() {
            true => error!(InvalidArgument, "{name} {problem}"),
            false => error!(Singular, "{name} {problem}"),
        }
    }
}

crate::driver::mirrored! {
    "ops/linalg/failure.cuh" {
        Reason::NotFinite as "NOT_FINITE", Reason::RightNotFinite as "RIGHT_NOT_FINITE", Reason::Singular as "SINGULAR",
    }
}
