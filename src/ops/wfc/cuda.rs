use bytemuck::{Pod, Zeroable};

use super::lattice::Lattice;
use super::problem::Problem;
use super::ranking::level_starts;
use super::report::{Outcome, Report};
use super::search::DEPTH;
use super::tables::Sizes;
use crate::driver::embedded::WFC;
use crate::driver::{Grid, Stream, WARP};
use crate::error::{Result, ensure};
use crate::pool::{ALIGNMENT, Lease};
use crate::{Device, ErrorKind, host};

/// Solves in a block, a warp each; `SOLVES` in cuda/ops/wfc/wfc.cu.
const SOLVES: usize = 4;

/// Passes that a warp makes in one launch, over sets of one word. It makes fewer over longer ones.
const FUEL: usize = 1 << 13;

/// The solves in flight take at most this part of the card's memory, unless one alone needs more.
const MEMORY_SHARE: usize = 4;

/// `Job` in cuda/ops/wfc/job.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    supports: u64,
    weights: u64,
    steps: u64,
    borders: u64,
    start: u64,
    seeds: u64,
    grids: u64,
    parts: Parts<u64>,
    budget: u64,
    lattice: Lattice,
    cells: u32,
    tiles: u32,
    words: u32,
    sides: u32,
    key_count: u32,
    trail_length: u32,
    districts: u32,
    depth: u32,
    solves: u32,
    fuel: u32,
    exits: u64,
}

/// A value for each array that a solve has: its state, the repairs in each district, the keys, the
/// sets, the choices, and the trail's places and tiles.
type Parts<T> = [T; 7];

/// `State` in cuda/ops/wfc/job.cuh, as far as the host reads it. All zeros is a solve not yet begun.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct State {
    backtracks: u64,
    phase: u32,
    rest: [u32; 14],
    padding: u32,
}

/// The first of the three phases in which a solve ends.
const FIRST_END: u32 = 7;

impl State {
    fn report(&self) -> Option<Report> {
        let ends = [Outcome::Solved, Outcome::Unsatisfiable, Outcome::OutOfBudget];
        let outcome = *ends.get(self.phase.checked_sub(FIRST_END)? as usize)?;
        Some(Report { outcome, backtracks: self.backtracks })
    }
}

/// # Safety
/// `grids` starts a grid for each seed, which this queue may write. It is not empty.
pub(super) unsafe fn run(
    device: &Device,
    stream: &Stream,
    problem: &Problem,
    seeds: &[u64],
    grids: u64,
) -> Result<Vec<Report>> {
    let (tables, cells) = (&problem.tables, problem.lattice.cells());
    let Sizes { words, sides, .. } = tables.sizes;
    // An entry rules out at least one tile, but for one visit to each cell.
    let trail_length = cells as u64 * (tables.tiles as u64 + 1);
    ensure!(
        trail_length < 1 << 31,
        Unsupported,
        "{cells} cells of {} tiles would take {} bytes to backtrack in; solve it on the CPU",
        tables.tiles,
        12 * trail_length
    );
    let supports = device.upload_slice(&tables.supports)?;
    let weights = device.upload_slice(&tables.weights)?;
    let steps = device.upload_slice(problem.neighbours.steps.as_flattened())?;
    let borders = device.upload_slice(&problem.neighbours.borders)?;
    let start = device.upload_slice(&problem.start)?;
    let all_seeds = device.upload_slice(seeds)?;
    let mut job = Job {
        supports: supports.layout().start,
        weights: weights.layout().start,
        steps: steps.layout().start,
        borders: borders.layout().start,
        start: start.layout().start,
        seeds: all_seeds.layout().start,
        grids,
        parts: Parts::default(),
        budget: problem.budget,
        lattice: problem.lattice,
        cells: cells as u32,
        tiles: tables.tiles as u32,
        words: words as u32,
        sides: sides as u32,
        key_count: level_starts(cells).pop().unwrap_or_default() as u32,
        trail_length: trail_length as u32,
        districts: problem.lattice.districts() as u32,
        depth: DEPTH.min(cells) as u32,
        exits: problem.exits.into(),
        solves: 0,
        fuel: (FUEL / words / (words * sides).div_ceil(WARP)) as u32,
    };

    let (room, _lease) = job.lease_room(stream, seeds.len())?;
    let mut reports = Report::repeated(Outcome::OutOfBudget, seeds.len())?;
    for reports in reports.chunks_mut(room) {
        job.solves = reports.len() as u32;
        // SAFETY: there is room for this many solves, the uploads are alive, and the caller vouches
        // for the grids, of which these are the next.
        unsafe { job.finish(stream, reports) }?;
        job.seeds += (reports.len() * size_of::<u64>()) as u64;
        job.grids += (reports.len() * cells * size_of::<u16>()) as u64;
    }
    Ok(reports)
}

impl Job {
    fn kernel(&self) -> &'static str {
        if self.words == 1 { "one_word" } else { "many_words" }
    }

    fn grid(solves: usize) -> Grid {
        Grid { blocks: solves.div_ceil(SOLVES), block: (WARP, SOLVES), shared_memory: 0 }
    }

    /// For one solve.
    fn part_bytes(&self) -> Parts<usize> {
        [
            (1, size_of::<State>()),
            (self.districts, 4),
            (self.key_count, 8),
            (self.cells * self.words, 8),
            (self.depth, 12),
            (self.trail_length, 4),
            (self.trail_length, 8),
        ]
        .map(|(count, size)| count as usize * size)
    }

    /// Places the parts for as many of the solves as should run at once, and says how many. They
    /// are never more than the card keeps resident, or a launch would last for several turns.
    fn lease_room(&mut self, stream: &Stream, solves: usize) -> Result<(usize, Lease)> {
        let resident = SOLVES * stream.resident_blocks(&WFC, self.kernel(), Self::grid(1))?;
        let fitting =
            stream.gpu.card.memory / MEMORY_SHARE / self.part_bytes().iter().sum::<usize>();
        let mut room = solves.div_ceil(solves.div_ceil(resident.min(fitting).max(1)));
        loop {
            let sizes = self.part_bytes().map(|bytes| (room * bytes).next_multiple_of(ALIGNMENT));
            match stream.lease(sizes.iter().sum()) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && room > 1 => room /= 2,
                Err(error) => return Err(error),
                Ok(lease) => {
                    let mut next = lease.address();
                    for (part, size) in self.parts.iter_mut().zip(sizes) {
                        *part = next;
                        next += size as u64;
                    }
                    return Ok((room, lease));
                }
            }
        }
    }

    /// Begins its solves, and launches until all have ended.
    ///
    /// # Safety
    /// Its addresses are of this queue, with room for `solves`, the length of `reports`.
    unsafe fn finish(&self, stream: &Stream, reports: &mut [Report]) -> Result<()> {
        let [states_at, _, keys_at, sets_at, ..] = self.parts;
        // SAFETY: the states and the repairs lie before the keys, and those before the sets.
        unsafe {
            stream.set(states_at, 0, (keys_at - states_at) as usize)?;
            stream.set(keys_at, u8::MAX, (sets_at - keys_at) as usize)?;
        }
        let mut states = host::zeroed_vec::<State>(reports.len())?;
        while states.iter().any(|state| state.report().is_none()) {
            // SAFETY: the caller vouches for the job, and a solve keeps to its own parts.
            unsafe {
                stream.launch(&WFC, self.kernel(), Self::grid(states.len()), [self])?;
                stream.read(bytemuck::cast_slice_mut(&mut states), states_at)?;
            }
        }
        for (report, ended) in reports.iter_mut().zip(states.iter().filter_map(State::report)) {
            *report = ended;
        }
        Ok(())
    }
}

crate::driver::mirrored! {
    "ops/wfc/job.cuh" {
        Job {
            supports, weights, steps, borders, start, seeds, grids, parts as "states..trail_tiles",
            budget, lattice, cells, tiles, words, sides, key_count, trail_length, districts, depth,
            solves, fuel, exits,
        },
        State { backtracks, phase, rest as "cursor..outcome", padding as "" },
        FIRST_END as "SOLVED",
    }
    "ops/wfc/wfc.cu" { SOLVES }
}
