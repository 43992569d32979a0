//! Chooses how a card takes several steps of a stencil in a pass, by estimating the time of each way.
//!
//! More steps spare memory and launches, but widen the rim that neighbouring blocks both compute. A larger
//! block has less rim, but fewer blocks then share a multiprocessor and hide each other's loads.

use std::collections::BTreeSet;

use super::{Card, div_ceil};
use crate::compute::Family;
use crate::dtype::DType;
use crate::layout::Axes;
use crate::plan::partition::SCATTERED_LOAD;
use crate::plan::program::{Op, Program, Step};
use crate::plan::rewrite::combinations;
use crate::plan::stencil::Stencil;
use crate::plan::trace::VECTOR;

/// The shared memory that any card gives a block.
pub(super) const SHARED_BYTES: usize = 48 << 10;

/// The most instructions of a thread's step, which bounds the time to compile.
const LONGEST_STEP: f64 = 1100.0;

/// In cycles: a launch, a barrier, and the wait for a block's first loads.
const LAUNCH: f64 = 3000.0;
const BARRIER: f64 = 120.0;
const LATENCY: f64 = 1500.0;

/// The bytes that a multiprocessor gets in a cycle, from the L2 and from memory.
const FROM_CACHE: f64 = 26.0;
const FROM_MEMORY: f64 = 16.0;

/// A block's part of the grid. Each list goes along the loops.
#[derive(Clone, Debug)]
pub(super) struct Block {
    /// A thread's cells, and the block's threads.
    pub sides: Axes<i64>,
    pub lanes: Axes<i64>,
    /// The cells before those that it stores, and how many it stores.
    pub before: Axes<i64>,
    pub stored: Axes<i64>,
    pub depth: i64,
    /// How many blocks a multiprocessor should have the registers for.
    pub resident: i64,
}

/// What one cell's step takes, away from the borders.
struct Work {
    instructions: f64,
    /// The bytes of the state, of the arrays of its size that stay as they are, and of the values that
    /// follow from those alone.
    state: f64,
    fixed: f64,
    invariant: f64,
    /// The most bytes that a phase leaves for later ones.
    carried: f64,
}

/// What a thread gets from its neighbours in each step, in words.
struct Exchange {
    shuffled: f64,
    written: f64,
    read: f64,
}

impl Work {
    fn of(stencil: &Stencil, card: Card) -> Self {
        let (program, time) = (&stencil.on_grid(), stencil.lengths.len());
        let changes = |step: &Step| step.loops >> time == 1;
        let cost = |step: &Step| match step.op {
            Op::Apply { formula, .. } => {
                let is_double = matches!(formula.element, DType::F64 | DType::C64)
                    && formula.family != Family::IfElse;
                step.op.cost() as f64
                    * if is_double { card.double_cost as f64 } else { 1.0 }
                    * if formula.element.is_complex() { 3.0 } else { 1.0 }
            }
            // A gather mostly has two.
            Op::Subscript(_) => SCATTERED_LOAD / 2.0,
            _ => 0.0,
        };
        let read = program.steps.iter().filter(|it| changes(it)).flat_map(|it| it.op.inputs());
        let is_whole = |step: &&Step| {
            !changes(step) && 4 * program.count(step.loops) > program.count(!(1 << time))
        };
        let bytes = |steps: &mut dyn Iterator<Item = &Step>| {
            steps.filter(is_whole).map(|it| it.element.size() as f64).sum()
        };
        let carried = (0..stencil.phases[0]).map(|it| carried(program, &stencil.phases, it));
        Self {
            instructions: program.steps.iter().filter(|it| changes(it)).map(cost).sum::<f64>()
                + 1.0,
            state: stencil.cell_bytes() as f64,
            fixed: bytes(&mut program.steps.iter().filter(|it| matches!(it.op, Op::Load { .. }))),
            invariant: bytes(&mut BTreeSet::from_iter(read).into_iter().map(|id| &program[id])),
            carried: carried.max().unwrap_or(0) as f64,
        }
    }
}

/// The bytes of the values that are computed up to that phase, and are read after it.
fn carried(program: &Program, phases: &[usize], phase: usize) -> usize {
    let values = |is_done: bool| {
        let stores = program.stores.iter().zip(phases);
        stores.filter(move |it| (*it.1 <= phase) == is_done).map(|it| it.0.value)
    };
    let done = BTreeSet::from_iter(program.needed(values(true)));
    let later = program.needed_unless(values(false), |id| done.contains(&id));
    let read = later.flat_map(|id| match program[id].op {
        Op::Cell { field, .. } => [program.stores[field as usize].value][..].into(),
        ref op => op.inputs(),
    });
    let changes = |step: &Step| step.loops >> (program.loops.len() - 1) == 1 && step.op.cost() > 0;
    let held = BTreeSet::from_iter(read.chain(values(false)).filter(|id| done.contains(id)));
    let held = held.iter().map(|&id| &program[id]).filter(|step| changes(step));
    held.map(|step| step.element.size().max(4)).sum()
}

impl Exchange {
    fn of(stencil: &Stencil, sides: &[i64]) -> Self {
        let (mut shuffled, mut written, mut read) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let program = &stencil.program;
        let cells = Vec::from_iter(program.cells(program.stores.iter().map(|it| it.value)));
        for cell in combinations(sides) {
            for &(field, by) in &cells {
                let at = Axes::from_iter(cell.iter().zip(by).map(|(cell, by)| cell + by));
                let mut own =
                    Axes::from_iter(at.iter().zip(sides).map(|(at, side)| at.rem_euclid(*side)));
                shuffled.extend((own[0] != at[0]).then(|| (field, at.clone())));
                if own[1..] != at[1..] {
                    read.insert((
                        field,
                        Axes::from_iter([own[0]].into_iter().chain(at[1..].iter().copied())),
                    ));
                    written.insert((field, std::mem::take(&mut own)));
                }
            }
        }
        let words = |cells: BTreeSet<(usize, Axes<i64>)>| {
            cells.iter().map(|it| stencil.element(it.0).size().div_ceil(4) as f64).sum()
        };
        Self { shuffled: words(shuffled), written: words(written), read: words(read) }
    }
}

impl Stencil {
    /// Its step away from the borders.
    fn on_grid(&self) -> Program {
        let mut program = self.program.clone();
        let lengths = self.lengths.iter().map(|&length| length.max(64)).chain([2]);
        program.loops =
            lengths.map(|length| crate::plan::program::Loop::new(length, false)).collect();
        program.rebuilt(true)
    }
}

/// Every choice of one of each list's numbers.
fn choices(lists: &[Vec<i64>]) -> Vec<Axes<i64>> {
    let counts = Vec::from_iter(lists.iter().map(|list| list.len() as i64));
    combinations(&counts)
        .map(|places| places.iter().zip(lists).map(|(&at, list)| list[at as usize]).collect())
        .collect()
}

impl Block {
    /// The fastest, unless that is slower than the step's own `passes` are.
    pub fn choose(stencil: &Stencil, card: Card, passes: &[&Program]) -> Option<Self> {
        let (work, axes, multiprocessors) =
            (Work::of(stencil, card), stencil.lengths.len(), card.multiprocessors as f64);
        let powers = |at: usize, most: i64| {
            Vec::from_iter((0..11).map(|it| 1 << it).filter(|&it| {
                it <= most
                    && it
                        < 2 * (stencil.lengths[at]
                            + 4 * (stencil.reach[at][0] + stencil.reach[at][1]))
                            .max(if at == 0 { 32 } else { 1 })
            }))
        };
        let sides = (0..axes).map(|at| match stencil.reach[at] {
            _ if at == 0 && stencil.lengths[0] <= 4 && stencil.reach[0] == [0; 2] => {
                vec![stencil.lengths[0]]
            }
            [0, 0] => powers(at, if at == 0 { 4 } else { 1 }),
            _ => powers(at, if axes == 1 { 32 } else { 8 }),
        });
        let mut all_lanes = choices(&Vec::from_iter((0..axes).map(|at| powers(at, 1024))));
        // Neighbours along a row are exchanged by shuffles, so a row of threads lies within a warp.
        all_lanes.retain(|it| {
            (32..=1024).contains(&it.iter().product::<i64>())
                && (it[0] <= 32 || stencil.reach[0] == [0; 2])
        });

        let cells = stencil.lengths.iter().product::<i64>() as f64;
        let is_cached = cells * (2.0 * work.state + work.fixed) < card.cache as f64 / 2.0;
        let streaming = cells * (2.0 * work.state + work.fixed)
            / multiprocessors
            / if is_cached { FROM_CACHE } else { FROM_MEMORY };
        // A pass may compute a stage again for each cell that reads it, and a small grid waits for one thread's work.
        let time_of = |pass: &&Program| {
            let formulas = pass.steps.iter().filter(|it| matches!(it.op, Op::Apply { .. }));
            let again = if stencil.stages().is_empty() { 0 } else { formulas.count() } as f64;
            let computing = cells * work.instructions.max(again) * 1.2 / multiprocessors / 128.0;
            LAUNCH + streaming.max(computing).max(4.0 * again)
        };
        let alone: f64 = passes.iter().map(time_of).sum();
        let (mut best, mut least, phases) = (None, 0.9 * alone, 1.0 + stencil.phases[0] as f64);
        for sides in choices(&Vec::from_iter(sides)) {
            let own = sides.iter().product::<i64>() as f64;
            if own > 64.0 || (own > 1.0 && own * work.instructions > LONGEST_STEP) {
                continue;
            }
            let Exchange { shuffled, written, read } = Exchange::of(stencil, &sides);
            let words = (work.state / 4.0).max(stencil.fields.len() as f64);
            let registers = 24.0
                + own * (1.15 * words + (work.invariant + work.carried) / 4.0)
                + (shuffled + read).min(own * words) / 3.0;
            let issued = own * (work.instructions + words / 2.0)
                + shuffled
                + (written + read) / sides[0].min(4) as f64
                + 10.0;
            for lanes in &all_lanes {
                let threads = lanes.iter().product::<i64>() as f64;
                let shared = (4.0 * written * threads).max(1.0);
                let resident = (65536.0 / (threads * registers))
                    .min(2048.0 / threads)
                    .min(2.0 * SHARED_BYTES as f64 / shared)
                    .min(16.0)
                    .floor();
                if registers > 240.0 || resident < 1.0 || shared > SHARED_BYTES as f64 {
                    continue;
                }
                // Fewer than 16 warps leave a multiprocessor's schedulers idle at times.
                let rate = 3.4 * (resident * threads / 512.0).min(1.0).sqrt();
                let step = threads / 32.0 * (issued / rate).max(shuffled + written + read);
                // With stages, even one step in a pass spares passes.
                let depths = [1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 256];
                for depth in depths.into_iter().skip(usize::from(stencil.stages().is_empty())) {
                    let Some(block) = Self::new(stencil, &sides, lanes, depth, resident as i64)
                    else {
                        break;
                    };
                    let depth = block.depth;
                    let blocks = (block.count(stencil) as f64 / multiprocessors).ceil();
                    let (waves, stored) =
                        ((blocks / resident).ceil(), block.stored.iter().product::<i64>() as f64);
                    let computing = depth as f64
                        * (blocks * step).max(
                            waves
                                * (1.6 * issued
                                    + if written > 0.0 { phases * BARRIER } else { 0.0 }),
                        );
                    // A row that is not aligned takes one more sector, and a thread's row of several vectors is
                    // moved in parts of sectors.
                    let row =
                        (sides[0] * lanes[0]) as f64 * work.state / stencil.fields.len() as f64;
                    let waste = (1.0 + 32.0 / row)
                        * (row / lanes[0] as f64 / VECTOR as f64).max(1.0).sqrt();
                    let moving = (blocks
                        * waste
                        * (own * threads * (work.state + work.fixed) + stored * work.state)
                        / FROM_CACHE)
                        .max(streaming)
                        + waves * LATENCY;
                    let hidden =
                        if resident.min(blocks) >= 2.0 { 0.6 * computing.min(moving) } else { 0.0 };
                    let time = (LAUNCH + computing + moving - hidden) / depth as f64;
                    if time < least {
                        (best, least) = (Some(block), time);
                    }
                }
            }
        }
        best
    }

    /// There is none if it would be all rim.
    fn new(
        stencil: &Stencil,
        sides: &[i64],
        lanes: &[i64],
        depth: i64,
        resident: i64,
    ) -> Option<Self> {
        let (mut before, mut stored) = (Axes::new(), Axes::new());
        let depth = depth.min(stencil.most_steps);
        for (at, reach) in stencil.reach.iter().enumerate() {
            // Rims of whole vectors keep a row's stores whole. Halves of them take a third longer.
            let unit = if at == 0 { sides[0].min(4) } else { 1 };
            let [first, last] = reach.map(|it| div_ceil(depth * it, unit) * unit);
            before.push(first);
            stored.push(Some(sides[at] * lanes[at] - first - last).filter(|&it| it > 0)?);
        }
        Some(Self { sides: sides.into(), lanes: lanes.into(), before, stored, depth, resident })
    }

    /// How many cover the grid along each loop.
    pub fn counts(&self, stencil: &Stencil) -> impl Iterator<Item = i64> {
        stencil.lengths.iter().zip(&self.stored).map(|(&length, &stored)| div_ceil(length, stored))
    }

    pub fn count(&self, stencil: &Stencil) -> i64 {
        self.counts(stencil).product()
    }
}
