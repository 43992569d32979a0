//! The kernel that takes several steps of a stencil in one pass over memory.
//!
//! A block loads a part of the grid with a rim around it, and each thread keeps a tile of that in its
//! registers. In each step it gets the cells beside its tile from its neighbours: along a row by
//! shuffles, and across rows through shared memory. The outermost cells get nonsense, which each step
//! carries further in, but never as far as the cells that the block stores. Where a step applies a
//! stencil to another's result, that result is exchanged in the same way, in a phase of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::arguments::Late;
use super::depth::{Block, SHARED_BYTES};
use super::emit::{Scope, Source, put};
use super::{MOST_UNROLLED, Shape};
use crate::dtype::Scalar;
use crate::layout::Axes;
use crate::plan::builder::Builder;
use crate::plan::program::{Id, Index, Loop, Op, Program, Step, Store};
use crate::plan::rewrite::{Body, combinations};
use crate::plan::stencil::{Field, Stencil};
use crate::plan::trace::VECTOR;

/// The most that a thread loads ahead of its steps.
const AHEAD_BYTES: usize = 128;

/// A field or a stage, and a place relative to the first cell of a thread's tile.
type Cell = (usize, Axes<i64>);

/// For the first cell of each run that goes through shared memory, its pointer there and its length.
type Slots = BTreeMap<Cell, (String, i64)>;

struct Writer<'a> {
    stencil: &'a Stencil,
    block: &'a Block,
    threads: i64,
    /// A thread's own cells of the fields and of the stages, in the order of their stores.
    own: Vec<Cell>,
    staged: Vec<Cell>,
}

/// There is none if it would take too much shared memory.
pub(super) fn shape<'a>(stencil: &'a Stencil, block: &Block) -> Option<(Program, Shape<'a>)> {
    let [own, staged] = [0..stencil.fields.len(), stencil.stages()].map(|fields| {
        let of_cell = |cell: Axes<i64>| fields.clone().map(move |field| (field, cell.clone()));
        combinations(&block.sides).flat_map(of_cell).collect()
    });
    let writer = Writer { stencil, block, threads: block.lanes.iter().product(), own, staged };
    let (whole, axes, blocks) = (writer.unrolled(), stencil.lengths.len(), block.count(stencil));
    let each_step = |program: &Program| {
        program
            .steps
            .iter()
            .filter(|it| it.loops >> (2 * axes) == 1)
            .map(|it| it.op.cost())
            .sum::<usize>()
    };
    // A small grid has few blocks that are not at a border.
    let interior =
        whole.interior().filter(|it| blocks >= 64 && 10 * each_step(it) < 9 * each_step(&whole));

    let mut source = Source::new(&stencil.arrays, &whole, blocks);
    let (mut before, mut within) = (1, Vec::new());
    for (at, count) in block.counts(stencil).enumerate() {
        let (lane, unit) = (format!("i{}", axes + at), writer.unit(at));
        let (lanes, apart) = (block.lanes[at], block.sides[at] / unit);
        put!(
            source,
            "const I first{at} = take_digit(block, {}) * {};",
            source.arguments.divisor(count),
            block.stored[at] / unit
        );
        put!(
            source,
            "const I {lane} = threadIdx.x / {before} % {lanes}, i{at} = first{at} + {lane} * {apart};"
        );
        if let Some(range) = interior.as_ref().map(|it| &it.loops[at].range) {
            let [first, count] =
                [range.start, (range.end - range.start - (lanes - 1) * apart).max(0)]
                    .map(|it| source.arguments.index(it));
            within.push(format!("inside(first{at} - {first}, {count})"));
        }
        before *= lanes;
    }
    if let Some(interior) = &interior {
        put!(source, "if ({}) {{", within.join(" & "));
        writer.write(&mut source, interior)?;
        put!(source, "return;\n}}");
    }
    writer.write(&mut source, &whole)?;
    // Only what follows from a cell changes with the thread's place in the block.
    let is_gather = |it: &Step| matches!(it.op, Op::Subscript(_)) && it.loops >> axes & 1 == 1;
    // The registers that the block was chosen for do not count those of gathers, or of loads that go ahead.
    let is_open = whole.steps.iter().any(is_gather) || writer.series(&whole).1 > 1;
    let (threads, resident) = (writer.threads, if is_open { 0 } else { block.resident });
    Some((
        whole,
        Shape {
            source,
            blocks,
            threads,
            resident,
            elements: block.depth,
            totals_bytes: 0,
            counters: 0,
        },
    ))
}

impl Writer<'_> {
    /// The cells that a counter's step stands for. Every tile starts at a multiple of it.
    fn unit(&self, along: usize) -> i64 {
        let (side, stored) = (self.block.sides[along], self.block.stored[along]);
        (1..=side).rev().find(|it| side % it == 0 && stored % it == 0).unwrap_or(1)
    }

    /// The program of one thread. Its loops give its tile's place in the grid, its place in the block, and
    /// the time. Its stores are its cells' next values, their stages, their first values, the results and the records.
    fn unrolled(&self) -> Program {
        let (Self { stencil, block, .. }, axes) = (self, self.stencil.lengths.len());
        let places = block.counts(stencil).enumerate().map(|(at, count)| {
            ((count - 1) * block.stored[at] + (block.lanes[at] - 1) * block.sides[at])
                / self.unit(at)
                + 1
        });
        // Only the place in the grid is to be narrowed, so the others pass for small parts of longer loops.
        let others = block.lanes.iter().chain([&block.depth]).map(|&length| Loop {
            length: 4 * length,
            range: 0..length,
            is_reduced: false,
        });
        let mut builder =
            Builder::new(places.map(|length| Loop::new(length, false)).chain(others).collect());
        let place = |cell: &[i64]| {
            Vec::from_iter(
                (0..axes)
                    .map(|at| Index::of(at as Id) * self.unit(at) + (cell[at] - block.before[at])),
            )
        };
        let is_stored = |builder: &mut Builder, field: &Field, cell: &[i64]| {
            let (at, mut guard) = (place(cell), builder.constant(Scalar::new(1_u8)));
            for along in 0..axes {
                let in_block = Index::of((axes + along) as Id) * block.sides[along]
                    + (cell[along] - block.before[along]);
                for mask in [
                    builder.inside(in_block, block.stored[along]),
                    builder.inside(at[along].clone(), field.lengths[along]),
                ] {
                    guard = builder.both(guard, mask);
                }
            }
            Some(guard)
        };
        let (mut records, mut stages) = (Vec::new(), Vec::new());
        for cell in combinations(&block.sides) {
            let counters = place(&cell).into_iter().chain([Index::of(2 * axes as Id)]).collect();
            let body = Body::new(&stencil.program, counters, None).at_cell(cell.clone());
            stencil.program.copy_into(&mut builder, &mut [body]);
            let stores = &mut builder.program.stores;
            stages.extend(stores.split_off(stores.len() - stencil.stages().len()));
            let own = stores.split_off(stores.len() - stencil.records.len());
            for (store, field) in own.into_iter().zip(&stencil.records) {
                records.push(Store { guard: is_stored(&mut builder, field, &cell), ..store });
            }
        }
        builder.program.stores.extend(stages);
        for (field, cell) in &self.own {
            let value = stencil.load(&mut builder, *field, &place(cell));
            builder.program.stores.push(Store::of_value(value));
        }
        for (number, cell) in &self.own {
            let (field, old) =
                (&stencil.fields[*number], Op::Cell { field: *number as u32, at: cell.clone() });
            let (guard, value) =
                (is_stored(&mut builder, field, cell), builder.push(old, field.element));
            let index = field.index(&place(cell));
            builder.program.stores.push(Store { buffer: field.new, index, value, guard });
        }
        builder.program.stores.extend(records);
        builder.program.rebuilt(false)
    }

    /// Whether cells that one step leaves alone stay so for good, and the step is long enough to hide
    /// a test for that. Rays that have landed and roots that have converged then cost nothing more.
    fn may_rest(&self) -> bool {
        let Stencil { program, reach, fields, records, .. } = self.stencil;
        let reads_time = !records.is_empty()
            || program.steps.iter().any(|it| it.op.inputs().contains(&(reach.len() as Id)));
        reach.iter().all(|it| *it == [0; 2]) && !reads_time && program.cost() >= 12 * fields.len()
    }

    /// The thread that has a cell, as a number to add along each loop, and the cell's place in its tile.
    fn owner(&self, at: &[i64]) -> (Axes<i64>, Axes<i64>) {
        at.iter()
            .zip(&self.block.sides)
            .map(|(at, &side)| (at.div_euclid(side), at.rem_euclid(side)))
            .unzip()
    }

    /// The first of the neighbours in a row that go through shared memory together, and their number.
    fn run_of(&self, (field, own): &Cell) -> (Cell, i64) {
        let (side, mut first) = (self.block.sides[0], own.clone());
        let count = (VECTOR as i64 / self.stencil.element(*field).size() as i64)
            .min(1 << side.trailing_zeros());
        first[0] -= first[0] % count;
        ((*field, first), count)
    }

    /// The loads that each step makes anew from a series in time, and for how many steps a thread makes them
    /// at once. Otherwise a short step would spend most of its time waiting for them.
    fn series(&self, program: &Program) -> (Vec<Id>, usize) {
        let axes = self.stencil.lengths.len();
        // Only what follows from a cell changes with the thread's place in the block.
        let is_series = |id: &Id| {
            let Step { op, loops, .. } = &program[*id];
            matches!(op, Op::Load { .. })
                && loops >> axes == 1 << axes
                && loops.trailing_zeros() < axes as u32
        };
        let series = Vec::from_iter((0..program.steps.len() as Id).filter(is_series));
        let bytes: usize = series.iter().map(|&id| program[id].element.size()).sum();
        let steps = AHEAD_BYTES.checked_div(bytes).unwrap_or(1).min(MOST_UNROLLED / program.cost());
        let is_alone = self.stencil.reach.iter().all(|it| *it == [0; 2]);
        (
            series,
            if is_alone {
                1 << steps.clamp(1, (AHEAD_BYTES / 4).min(self.block.depth as usize)).ilog2()
            } else {
                1
            },
        )
    }

    /// Starts the loop over the steps. Gives what its body can see and, if it is a loop within a loop, the
    /// condition that a step counts.
    fn open_steps<'p>(
        &self,
        source: &mut Source<'_>,
        program: &Program,
        scope: &Scope<'p>,
    ) -> (Scope<'p>, Option<&'static str>) {
        let (time, steps) = (program.loops.len() - 1, source.arguments.late("i64", Late::Steps));
        let ((series, ahead), mut inner) = (self.series(program), scope.clone());
        if ahead == 1 {
            put!(
                source,
                "#pragma unroll 1\nfor (I i{time} = 0; i{time} < I({steps}); ++i{time}) {{"
            );
            return (inner, None);
        }
        put!(source, "#pragma unroll 1\nfor (I done = 0; done < I({steps}); done += {ahead}) {{");
        series.iter().for_each(|&id| put!(source, "{} ahead{id}[{ahead}];", program[id].element));
        let each = format!(
            "#pragma unroll\nfor (int k = 0; k < {ahead}; ++k) {{\nconst I i{time} = min(done + k, I({steps}) - 1);"
        );
        let mut loading = scope.clone();
        put!(source, "{each}");
        loading.compute(source, series.iter().copied());
        series.iter().for_each(|&id| put!(source, "ahead{id}[k] = {};", loading.name(id)));
        // With a branch for the steps that are too many, the compiler would move each load down to its step.
        put!(source, "}}\n{each}\nconst bool counts = done + k < I({steps});");
        series.iter().for_each(|&id| inner.define(source, id, &format!("ahead{id}[k]")));
        (inner, Some("counts"))
    }

    fn write(&self, source: &mut Source<'_>, program: &Program) -> Option<()> {
        let (time, element) = (program.loops.len() - 1, |field: usize| self.stencil.element(field));
        let (next, rest) = program.stores.split_at(self.own.len());
        let (stages, rest) = rest.split_at(self.staged.len());
        let ((first, rest), mut scope) = (rest.split_at(self.own.len()), Scope::new(program));
        let is_result = |it: &Store| self.stencil.fields.iter().any(|field| field.new == it.buffer);
        let (results, records) = rest.split_at(rest.partition_point(is_result));
        let mut names = BTreeMap::<Cell, String>::new();
        scope.compute(source, first.iter().map(|store| store.value));
        for (number, (cell, store)) in self.own.iter().zip(first).enumerate() {
            put!(source, "{} cell{number} = {};", element(cell.0), scope.name(store.value));
            names.insert(cell.clone(), format!("cell{number}"));
        }
        let needed =
            scope.missing(next.iter().chain(stages).chain(records).flat_map(Store::inputs));
        scope.compute(source, needed.iter().copied().filter(|&id| program[id].loops >> time == 0));

        let cell_of = |id: Id| {
            if let Op::Cell { field, at } = &program[id].op {
                Some((*field as usize, at.clone()))
            } else {
                None
            }
        };
        let across_rows = needed.iter().filter_map(|&id| cell_of(id)).filter_map(|(field, at)| {
            let (thread, own) = self.owner(&at);
            thread[1..].iter().any(|&it| it != 0).then(|| self.run_of(&(field, own)))
        });
        let (mut slots, mut bytes) = (BTreeMap::new(), 0);
        for (cell, count) in BTreeSet::from_iter(across_rows) {
            slots.insert(
                cell.clone(),
                (format!("((Pack<{}, {count}>*)(shared + {bytes}))", element(cell.0)), count),
            );
            bytes += element(cell.0).size() * (count * self.threads) as usize;
        }
        if bytes > SHARED_BYTES {
            return None;
        }
        source.shared_bytes = source.shared_bytes.max(bytes);
        let (mut inner, counts) = self.open_steps(source, program, &scope);
        let (phases, mut known) = (&self.stencil.phases, names.clone());
        let mut unshared = Vec::from_iter(slots.keys());
        for phase in 0..=phases[0] {
            let ready = Vec::from_iter(unshared.extract_if(.., |it| known.contains_key(it)));
            self.share(source, &ready, &slots, &known);
            let staged = self.staged.iter().zip(stages).filter(|it| phases[it.0.0] == phase);
            let last = next.iter().chain(records).filter(|_| phase == phases[0]);
            for (own, store) in staged.map(|it| (Some(it.0), it.1)).chain(last.map(|it| (None, it)))
            {
                for id in inner.missing([store.value]) {
                    if let Some(cell) = cell_of(id) {
                        let name = self.fetch(source, cell, &slots, &mut known);
                        inner.define(source, id, &name);
                    }
                }
                inner.compute(source, [store.value]);
                known.extend(own.map(|cell| (cell.clone(), inner.name(store.value).to_owned())));
            }
        }
        inner.store(source, records.iter(), counts);
        let changes =
            self.own.iter().zip(next).map(|(cell, it)| (&names[cell], inner.name(it.value)));
        if self.may_rest() {
            let tests = changes.clone().map(|(old, new)| format!("same_bits({old}, {new})"));
            put!(source, "if ({}) break;", Vec::from_iter(tests).join(" & "));
        }
        for (old, new) in changes {
            match counts {
                Some(counts) => put!(source, "{old} = {counts} ? {new} : {old};"),
                None => put!(source, "{old} = {new};"),
            }
        }
        let barrier = if slots.is_empty() { "" } else { "__syncthreads();" };
        put!(source, "{barrier}\n}}{}", counts.map_or("", |_| "}"));

        for id in scope.missing(results.iter().map(|store| store.value)) {
            cell_of(id).into_iter().for_each(|cell| scope.define(source, id, &names[&cell]));
        }
        scope.store(source, results.iter(), None);
        Some(())
    }

    /// Writes these runs of a thread's cells where the other rows of threads will read them.
    fn share(
        &self,
        source: &mut Source<'_>,
        runs: &[&Cell],
        slots: &Slots,
        known: &BTreeMap<Cell, String>,
    ) {
        for &run in runs {
            let (slot, count) = &slots[run];
            let names = (0..*count).map(|by| {
                let mut cell = run.clone();
                cell.1[0] += by;
                &known[&cell][..]
            });
            let names = Vec::from_iter(names).join(", ");
            put!(source, "store({slot} + threadIdx.x, {{{{{names}}}}});");
        }
        if !runs.is_empty() {
            put!(source, "__syncthreads();");
        }
    }

    /// The name of a cell's value. A diagonal neighbour comes by a shuffle from the thread that has read
    /// it from shared memory.
    fn fetch(
        &self,
        source: &mut Source<'_>,
        cell: Cell,
        slots: &Slots,
        known: &mut BTreeMap<Cell, String>,
    ) -> String {
        if let Some(name) = known.get(&cell) {
            return name.clone();
        }
        let ((thread, own), (field, mut at)) = (self.owner(&cell.1), cell.clone());
        if thread[0] != 0 {
            at[0] = own[0];
            let value = self.fetch(source, (field, at), slots, known);
            known.insert(
                cell.clone(),
                source.variable(
                    "auto",
                    &format!("of_lane({value}, threadIdx.x + {})", thread[0].rem_euclid(32)),
                ),
            );
        } else {
            let (first, count) = self.run_of(&(field, own));
            let apart = thread
                .iter()
                .zip(&self.block.lanes)
                .rev()
                .fold(0, |apart, (by, lanes)| apart * lanes + by);
            let run = format!(
                "load({} + (threadIdx.x + {}) % {})",
                slots[&first].0,
                apart.rem_euclid(self.threads),
                self.threads
            );
            let run = source.variable("auto", &run);
            for by in 0..count {
                at[0] = first.1[0] + by;
                known.insert((field, at.clone()), format!("{run}.part[{by}]"));
            }
        }
        known[&cell].clone()
    }
}
