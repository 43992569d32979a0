//! What a solve returns.

use ndarray::Dimension;

use super::report::Report;
use crate::DeviceArray;

/// The result of [`Wfc::run`](super::Wfc::run).
#[derive(Debug)]
#[must_use]
pub struct Solution<D> {
    grid: Option<DeviceArray<u16, D>>,
    report: Report,
}

impl<D: Dimension> Solution<D> {
    pub(super) fn new(grid: DeviceArray<u16, D>, report: Report) -> Self {
        Self { grid: report.is_solved().then_some(grid), report }
    }

    /// How it ended.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The tile of each cell, if it was solved.
    pub fn grid(&self) -> Option<&DeviceArray<u16, D>> {
        self.grid.as_ref()
    }

    /// The [`grid`](Self::grid), to keep.
    pub fn into_grid(self) -> Option<DeviceArray<u16, D>> {
        self.grid
    }
}

/// The results of [`Wfc::run_many`](super::Wfc::run_many), in the order of its seeds.
#[derive(Debug)]
#[must_use]
pub struct Solutions<D> {
    grids: DeviceArray<u16, D>,
    reports: Vec<Report>,
}

impl<D: Dimension> Solutions<D> {
    pub(super) fn new(grids: DeviceArray<u16, D>, reports: Vec<Report>) -> Self {
        Self { grids, reports }
    }

    /// How each ended.
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }

    /// The grids, along a leading axis. One that was not solved is all [`NO_TILE`](super::NO_TILE).
    pub fn grids(&self) -> &DeviceArray<u16, D> {
        &self.grids
    }

    /// The [`grids`](Self::grids), to keep or to reuse in
    /// [`Wfc::run_many_into`](super::Wfc::run_many_into).
    pub fn into_grids(self) -> DeviceArray<u16, D> {
        self.grids
    }
}
