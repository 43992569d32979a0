//! One solve, step by step.

use std::fmt;

use ndarray::{Array, Dimension, IntoDimension};

use super::cell_at;
use super::problem::Problem;
use super::report::Report;
use super::search::Search;
use super::tables::{count, members, only_member};
use crate::array::host_zeros;
use crate::error::{Result, during};

/// One solve on the CPU, from [`Wfc::start`](super::Wfc::start), to watch as it goes.
///
/// ```
/// use warpline::wfc::{TileSet, Wfc};
///
/// let tiles = TileSet::from_edges(&[[0, 0], [0, 1], [1, 0]])?;
/// let mut solver = Wfc::new(&tiles, 4).fix(0, 1).start(7)?;
/// assert_eq!(solver.candidates(2)?, [0, 1]);
/// assert_eq!(solver.counts()?.to_vec(), [1, 1, 2, 3]);
/// let report = loop {
///     match solver.step()? {
///         Some(report) => break report,
///         None => println!("{}", solver.grid()?),
///     }
/// };
/// assert!(report.is_solved());
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct Solver<D> {
    problem: Problem,
    search: Search,
    shape: D,
    /// A search cannot go on after its end or an error.
    last_step: Result<Option<Report>>,
}

impl<D: Dimension> Solver<D> {
    pub(super) fn new(problem: Problem, shape: D, seed: u64) -> Result<Self> {
        let mut search = Search::new(&problem)?;
        search.begin(problem.tables.sizes, &problem, seed);
        Ok(Self { problem, search, shape, last_step: Ok(None) })
    }

    /// Observes one cell and propagates, backtracking until every cell has a tile left.
    ///
    /// Once there is nothing more to do, this and every later call give the report.
    ///
    /// # Errors
    /// If memory is short.
    pub fn step(&mut self) -> Result<Option<Report>> {
        if let Ok(None) = self.last_step {
            let sizes = self.problem.tables.sizes;
            self.last_step = during("wfc", || self.search.step(sizes, &self.problem));
        }
        self.last_step.clone()
    }

    /// The tiles still possible in one cell, in order.
    ///
    /// # Errors
    /// If the grid has no such cell.
    pub fn candidates(&self, index: impl IntoDimension<Dim = D>) -> Result<Vec<usize>> {
        let cell = during("wfc", || cell_at(index.into_dimension().slice(), self.shape.slice()))?;
        Ok(members(self.search.wave.set(self.problem.tables.sizes, cell)).collect())
    }

    /// How many tiles are still possible in each cell.
    pub fn counts(&self) -> Result<Array<u16, D>> {
        self.map_sets(|set| count(set) as u16)
    }

    /// The grid so far, with [`NO_TILE`](super::NO_TILE) in the undecided cells.
    pub fn grid(&self) -> Result<Array<u16, D>> {
        self.map_sets(only_member)
    }

    fn map_sets(&self, value: impl Fn(&[u64]) -> u16) -> Result<Array<u16, D>> {
        let mut array = during("wfc", || host_zeros(self.shape.clone()))?;
        let sets = self.search.wave.sets.chunks_exact(self.problem.tables.sizes.words);
        array.iter_mut().zip(sets).for_each(|(cell, set)| *cell = value(set));
        Ok(array)
    }
}

impl<D: fmt::Debug> fmt::Debug for Solver<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Solver").field("shape", &self.shape).finish_non_exhaustive()
    }
}
