//! How a solve ended.

use crate::error::{Result, error};

/// Stands in a grid for a cell that has no tile.
pub const NO_TILE: u16 = u16::MAX;

/// How a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[must_use = "a solve can end without a grid"]
pub enum Outcome {
    /// Every cell has a tile, and every rule holds.
    Solved,
    /// The search proved that there is no such grid, so no other seed will find one.
    Unsatisfiable,
    /// The [budget](super::Wfc::budget) ran out. Another seed or a larger budget may succeed.
    OutOfBudget,
}

/// How one seed's solve ended and what it took. It is the same on every device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a solve can end without a grid"]
pub struct Report {
    pub(super) outcome: Outcome,
    pub(super) backtracks: u64,
}

impl Report {
    /// For `count` solves that never backtracked.
    pub(super) fn repeated(outcome: Outcome, count: usize) -> Result<Vec<Self>> {
        let mut reports = Vec::new();
        reports.try_reserve_exact(count).map_err(|_| {
            error!(OutOfMemory, "there is no room for {count} reports; give fewer seeds at a time")
        })?;
        reports.resize(count, Self { outcome, backtracks: 0 });
        Ok(reports)
    }

    /// How it ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Whether the outcome is [`Outcome::Solved`].
    pub fn is_solved(&self) -> bool {
        self.outcome == Outcome::Solved
    }

    /// How much of the [budget](super::Wfc::budget) it spent.
    pub fn backtracks(&self) -> u64 {
        self.backtracks
    }
}

crate::driver::mirrored! {
    "ops/wfc/job.cuh" { NO_TILE }
}
