use std::sync::Mutex;

use rayon::prelude::*;

use super::problem::{Problem, specialised};
use super::report::{NO_TILE, Outcome, Report};
use super::search::Search;
use super::tables::{Sizes, only_member};
use crate::pool::lock;
use crate::{Result, host};

/// A thread takes about this many cells' worth of seeds at a time.
const PART: usize = 1 << 12;

/// # Safety
/// `grids` starts a grid for each seed in host memory, which nothing else uses. It is not empty.
pub(super) unsafe fn run(problem: &Problem, seeds: &[u64], grids: u64) -> Result<Vec<Report>> {
    let cells = problem.lattice.cells();
    // SAFETY: the caller vouches for it, and an array's memory is always initialised.
    let grids =
        unsafe { std::slice::from_raw_parts_mut(host::pointer_to(grids), seeds.len() * cells) };
    let mut reports = Report::repeated(Outcome::OutOfBudget, seeds.len())?;

    let part = PART.div_ceil(cells);
    let parts =
        seeds.chunks(part).zip(grids.chunks_mut(part * cells)).zip(reports.chunks_mut(part));
    let workers = parts.len().min(host::thread_count());
    // Solves differ widely in length, so each worker takes the next part when it is free.
    let parts = Mutex::new(parts);
    let next_part = || lock(&parts).next();
    let work = |_| {
        let mut search = Search::new(problem)?;
        while let Some(((seeds, grids), reports)) = next_part() {
            for ((&seed, grid), report) in seeds.iter().zip(grids.chunks_mut(cells)).zip(reports) {
                *report =
                    specialised!(problem, |sizes| solve(sizes, problem, &mut search, seed, grid))?;
            }
        }
        Result::<()>::Ok(())
    };
    host::parallel(|| (0..workers).into_par_iter().try_for_each(work))?;
    Ok(reports)
}

#[inline(always)]
fn solve(
    sizes: Sizes,
    problem: &Problem,
    search: &mut Search,
    seed: u64,
    grid: &mut [u16],
) -> Result<Report> {
    search.begin(sizes, problem, seed);
    let report = loop {
        if let Some(report) = search.step(sizes, problem)? {
            break report;
        }
    };
    for (tile, set) in grid.iter_mut().zip(search.wave.sets.chunks_exact(sizes.words)) {
        *tile = if report.is_solved() { only_member(set) } else { NO_TILE };
    }
    Ok(report)
}
