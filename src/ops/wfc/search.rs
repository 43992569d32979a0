//! One solve on the CPU. cuda/ops/wfc/wfc.cu takes the same turns, with the same constants.
//!
//! The order of propagation differs between devices, and with it the cell that a contradiction
//! shows in. So every turn here depends only on fixed points, on counts and on Philox.

use super::problem::Problem;
use super::ranking::Ranking;
use super::report::{Outcome, Report};
use super::tables::{Sizes, count};
use super::wave::{Removal, Wave};
use crate::compute::philox::philox;
use crate::{Result, host};

/// The exhaustive search gives way to repairs at this many choices: in a large grid, the last
/// choice is seldom the one at fault.
pub(super) const DEPTH: usize = 256;

/// It also does so after this many backtracks, doubled for each restart. So given the budget, it
/// gets to the end in a small grid.
const PATIENCE: u64 = 16;

/// The least radius of a repair.
const RADIUS: usize = 3;

/// Philox's draws: one for the order of tied cells, and one for the tiles.
const TIES: u64 = 0;
const TILES: u64 = 1;

#[derive(Clone, Copy)]
struct Choice {
    cell: usize,
    tile: usize,
    /// The length of the trail before it.
    mark: usize,
}

#[derive(Default)]
struct Counts {
    draws: u64,
    backtracks: u64,
    /// Backtracks since the last restart.
    tries: u64,
    restarts: u32,
}

pub(super) struct Search {
    pub wave: Wave,
    ranking: Ranking,
    /// Whether the trail leads back to the start, so that to run out of choices is a proof.
    is_exhaustive: bool,
    /// Kept only while the search is exhaustive.
    choices: Vec<Choice>,
    /// For each district.
    repairs: Vec<u32>,
    seed: u64,
    random: [u64; 2],
    counts: Counts,
}

impl Search {
    /// Room for solves of this problem, each of which opens with [`begin`](Self::begin).
    pub fn new(problem: &Problem) -> Result<Self> {
        let cells = problem.lattice.cells();
        Ok(Self {
            wave: Wave::new(cells, problem.tables.sizes)?,
            ranking: Ranking::new(cells)?,
            is_exhaustive: true,
            choices: Vec::with_capacity(DEPTH),
            repairs: host::zeroed_vec(problem.lattice.districts())?,
            seed: 0,
            random: [0; 2],
            counts: Counts::default(),
        })
    }

    #[inline(always)]
    pub fn begin(&mut self, sizes: Sizes, problem: &Problem, seed: u64) {
        (self.seed, self.counts) = (seed, Counts::default());
        self.repairs.fill(0);
        self.ranking.reset(philox(seed, TIES, 0)[0]);
        self.restart(sizes, problem);
    }

    #[inline(always)]
    fn restart(&mut self, sizes: Sizes, problem: &Problem) {
        (self.is_exhaustive, self.counts.tries) = (true, 0);
        self.choices.clear();
        self.wave.forget_trail();
        self.wave.sets.copy_from_slice(&problem.start);
        for cell in 0..problem.lattice.cells() {
            rank(&mut self.ranking, sizes, problem, &self.wave.sets, cell as u32);
        }
    }

    /// Observes a cell, and goes on to the next fixed point at which no cell is empty.
    #[inline(always)]
    pub fn step(&mut self, sizes: Sizes, problem: &Problem) -> Result<Option<Report>> {
        if problem.is_refuted {
            return Ok(self.end(Outcome::Unsatisfiable));
        }
        let Some(mut choice) = self.observe(sizes, problem) else {
            return Ok(self.end(Outcome::Solved));
        };
        self.wave.decide(sizes, choice.cell, choice.tile, true)?;
        while !self.wave.propagate(sizes, &problem.tables, &problem.neighbours, choice.mark)? {
            self.wave.undo(sizes, choice.mark);
            if let Some(outcome) = self.backtrack(sizes, problem, &mut choice)? {
                return Ok(self.end(outcome));
            }
        }
        let changed = &self.wave.trail()[choice.mark..];
        rank_all(&mut self.ranking, sizes, problem, &self.wave.sets, changed);
        self.ranking.tighten(choice.cell);
        Ok(None)
    }

    #[inline(always)]
    fn observe(&mut self, sizes: Sizes, problem: &Problem) -> Option<Choice> {
        let (cell, weight) = self.ranking.least()?;
        let target = (u64::from(self.draw()) * u64::from(weight)) >> 32;
        let tile = problem.tables.tile_at(sizes, self.wave.set(sizes, cell), target as u32);
        self.is_exhaustive &= self.choices.len() < DEPTH;
        if !self.is_exhaustive {
            self.wave.forget_trail();
        }
        let choice = Choice { cell, tile, mark: self.wave.trail().len() };
        if self.is_exhaustive {
            self.choices.push(choice);
        }
        Some(choice)
    }

    #[inline(always)]
    fn draw(&mut self) -> u32 {
        let (counter, part) = (self.counts.draws / 4, self.counts.draws as usize % 4);
        if part == 0 {
            self.random = philox(self.seed, TILES, counter);
        }
        self.counts.draws += 1;
        (self.random[part / 2] >> (part % 2 * 32)) as u32
    }

    /// Ends the search, or else changes the wave after `failed` and says there where and from what
    /// mark.
    fn backtrack(
        &mut self,
        sizes: Sizes,
        problem: &Problem,
        failed: &mut Choice,
    ) -> Result<Option<Outcome>> {
        let counts = &mut self.counts;
        if self.is_exhaustive && self.choices.is_empty() {
            return Ok(Some(Outcome::Unsatisfiable));
        }
        if counts.backtracks == problem.budget {
            return Ok(Some(Outcome::OutOfBudget));
        }
        counts.backtracks += 1;
        counts.tries += 1;
        self.is_exhaustive &= counts.tries <= PATIENCE << counts.restarts.min(32);
        match self.choices.pop() {
            Some(last) if self.is_exhaustive => {
                let (sets, undone) = self.wave.undo(sizes, last.mark);
                rank_all(&mut self.ranking, sizes, problem, sets, undone);
                self.wave.decide(sizes, last.cell, last.tile, false)?;
                *failed = last;
            }
            _ => {
                self.repair(sizes, problem, failed.cell)?;
                failed.mark = 0;
            }
        }
        Ok(None)
    }

    /// Gives a patch around a dead end all its tiles back.
    ///
    /// Some faults, such as a line that enters a hole and cannot leave, can be moved but not mended.
    /// So the patch leans towards an open border, and the fault drifts out of the grid.
    fn repair(&mut self, sizes: Sizes, problem: &Problem, cell: usize) -> Result<()> {
        let lattice = &problem.lattice;
        let repairs = &mut self.repairs[lattice.district_of(cell)];
        *repairs = repairs.wrapping_add(1);
        // Each rung is twice as rare as the last. Large patches must be rare, because filling one
        // in again can leave more faults than it mends.
        let rung = repairs.trailing_zeros() as usize;
        let radius = RADIUS + rung * rung / if lattice.lengths[2] > 1 { 6 } else { 3 };
        let centre = lattice.outwards(cell, radius, problem.exits);
        if lattice.is_covered(centre, radius) {
            self.counts.restarts = self.counts.restarts.saturating_add(1);
            self.restart(sizes, problem);
            return Ok(());
        }
        self.wave.forget_trail();
        for cell in lattice.around(centre, radius) {
            let words = cell * sizes.words..(cell + 1) * sizes.words;
            self.wave.sets[words.clone()].copy_from_slice(&problem.start[words]);
        }
        lattice.around(centre, radius + 1).try_for_each(|cell| self.wave.visit(cell))
    }

    fn end(&self, outcome: Outcome) -> Option<Report> {
        Some(Report { outcome, backtracks: self.counts.backtracks })
    }
}

#[inline(always)]
fn rank(ranking: &mut Ranking, sizes: Sizes, problem: &Problem, sets: &[u64], cell: u32) {
    let set = &sets[cell as usize * sizes.words..][..sizes.words];
    ranking.update(cell, problem.tables.weight(sizes, set), count(set) <= 1);
}

#[inline(always)]
fn rank_all(
    ranking: &mut Ranking,
    sizes: Sizes,
    problem: &Problem,
    sets: &[u64],
    changed: &[Removal],
) {
    for removal in changed {
        rank(ranking, sizes, problem, sets, removal.cell);
    }
}

crate::driver::mirrored! {
    "ops/wfc/wfc.cu" { PATIENCE, RADIUS, TIES, TILES }
}
