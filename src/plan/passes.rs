//! Puts the stored items and the outputs in order, and joins those that one pass can compute.

use std::collections::BTreeSet;

use super::graph::Kind;
use super::lower::{Coordinates, Lowering, Source};
use super::partition::Partition;
use super::program::{Buffer, Id, Index, Op, Program, Store};
use super::stepwise::Call;
use super::trace::Trace;
use crate::layout::Axes;

/// How many of the results that could come next are tried.
const WINDOW: usize = 64;

/// The most stored items that one pass starts on without finishing with another.
const MOST_UNREAD: usize = 12;

pub(super) struct Pass {
    pub work: Work,
    pub shape: Axes<usize>,
    pub reads: Vec<Buffer>,
    pub writes: Vec<Buffer>,
}

pub(super) enum Work {
    Program(Program),
    Call(Call),
}

impl Pass {
    fn of_program(program: Program, shape: &[usize]) -> Self {
        let loads = program.steps.iter().filter_map(|step| match step.op {
            Op::Load { buffer, .. } => Some(buffer),
            _ => None,
        });
        let reads = Vec::from_iter(BTreeSet::from_iter(loads));
        let writes = program.stores.iter().map(|store| store.buffer).collect();
        Self { work: Work::Program(program), shape: shape.into(), reads, writes }
    }

    pub fn of_call(call: Call) -> Self {
        let (reads, writes) = (call.reads().map(|it| it.buffer).collect(), vec![call.out.buffer]);
        Self { shape: call.shape().into(), work: Work::Call(call), reads, writes }
    }
}

/// Something to write: a stored item, or an output.
struct Unit {
    item: usize,
    buffer: Buffer,
    is_output: bool,
    /// The stored items that it reads, and the units that read it.
    needs: Vec<usize>,
    users: Vec<usize>,
    /// How many of each of those are still to come.
    waiting: usize,
    unread: usize,
}

pub(super) struct Scheduler<'a> {
    trace: &'a Trace<'a>,
    partition: &'a Partition,
    sources: Vec<Source>,
    units: Vec<Unit>,
    ready: BTreeSet<usize>,
}

impl<'a> Scheduler<'a> {
    /// Each root goes to the buffer of its place.
    pub fn new(trace: &'a Trace<'a>, partition: &'a Partition, destinations: &[Buffer]) -> Self {
        let stored =
            partition.sources.iter().enumerate().filter_map(|(item, source)| match source {
                Source::Array(buffer, _) if !trace.items[item].node.is_array() => {
                    Some((item, false, *buffer))
                }
                _ => None,
            });
        let roots =
            trace.roots.iter().zip(destinations).map(|(&item, &buffer)| (item, true, buffer));
        let mut all = Vec::from_iter(stored.chain(roots));
        all.sort_unstable();

        let (mut sources, mut units) = (partition.sources.clone(), Vec::<Unit>::new());
        let (mut unit_of, mut reached_by) =
            (vec![None; sources.len()], vec![usize::MAX; sources.len()]);
        for (number, (item, is_output, buffer)) in all.into_iter().enumerate() {
            let (mut needs, mut unseen) = (Vec::new(), vec![item]);
            while let Some(next) = unseen.pop() {
                match unit_of[next] {
                    _ if std::mem::replace(&mut reached_by[next], number) == number => {}
                    Some(unit) => needs.push(unit),
                    None => unseen.extend(trace.inputs(next)),
                }
            }
            for &need in &needs {
                let need: &mut Unit = &mut units[need];
                need.users.push(number);
                need.unread += 1;
            }
            if !is_output {
                (unit_of[item], sources[item]) = (Some(number), Source::Pending);
            }
            units.push(Unit {
                item,
                buffer,
                is_output,
                waiting: needs.len(),
                needs,
                users: Vec::new(),
                unread: 0,
            });
        }
        let ready = (0..units.len()).filter(|&unit| units[unit].waiting == 0).collect();
        Self { trace, partition, sources, units, ready }
    }

    /// Whether a unit needs no more memory than it frees.
    fn is_free(&self, unit: usize) -> bool {
        let bytes =
            |unit: usize| self.partition.arrays[self.units[unit].buffer as usize].layout.bytes();
        let last_read = self.units[unit].needs.iter().filter(|&&need| self.units[need].unread == 1);
        self.units[unit].is_output
            || last_read.map(|&need| bytes(need)).sum::<usize>() >= bytes(unit)
    }

    /// One that is free, or else the one that reads the oldest scratch. So no chain of results runs far
    /// ahead of another that reads it.
    fn next(&self) -> Option<usize> {
        let first = *self.ready.first()?;
        let newest_need = |unit: &usize| self.units[*unit].needs.iter().max();
        let readers =
            self.ready.iter().copied().take(WINDOW).filter(|it| newest_need(it).is_some());
        let oldest = || newest_need(&first).and(readers.clone().min_by_key(newest_need));
        let chosen = readers.clone().find(|&unit| self.is_free(unit)).or_else(oldest);
        Some(self.smaller_than(chosen.unwrap_or(first)))
    }

    /// A far smaller reduction if one is ready, and else the unit itself. What waits for the small one
    /// can then share the large pass, and needs none of its own.
    fn smaller_than(&self, unit: usize) -> usize {
        let work = |unit: usize| self.domain(unit).iter().product::<usize>();
        let is_smaller = |&other: &usize| {
            self.partition.is_long[self.units[other].item] && work(other) <= work(unit) / 16
        };
        self.ready.iter().copied().take(WINDOW).find(is_smaller).unwrap_or(unit)
    }

    /// Counts a unit as done.
    fn take(&mut self, unit: usize) {
        self.ready.remove(&unit);
        for need in std::mem::take(&mut self.units[unit].needs) {
            self.units[need].unread -= 1;
        }
        for user in std::mem::take(&mut self.units[unit].users) {
            self.units[user].waiting -= 1;
            self.ready.extend((self.units[user].waiting == 0).then_some(user));
        }
    }

    fn source_in(&self, buffer: Buffer) -> Source {
        Source::Array(buffer, self.partition.arrays[buffer as usize].layout.strides.clone())
    }

    /// A call of the embedded kernels for each unit.
    pub fn calls(mut self) -> Vec<Pass> {
        let mut passes = Vec::new();
        while let Some(unit) = self.next() {
            let Unit { item, buffer, is_output, .. } = self.units[unit];
            passes.push(Pass::of_call(Call::new(
                self.trace,
                &self.sources,
                &self.partition.arrays,
                item,
                buffer,
            )));
            if !is_output {
                self.sources[item] = self.source_in(buffer);
            }
            self.take(unit);
        }
        passes
    }

    /// Programs of at most `budget` nodes, unless one unit alone has more. `can_sweep_again` says
    /// whether a program may go over its lines once more, after they have been reduced.
    pub fn programs(
        mut self,
        budget: usize,
        can_sweep_again: impl Fn(&Program) -> bool,
    ) -> Option<Vec<Pass>> {
        let mut passes = Vec::new();
        while let Some(first) = self.next() {
            // The lowering reads these while the units are taken.
            let sources = std::mem::take(&mut self.sources);
            let shape = self.domain(first);
            let mut lowering = Lowering::new(self.trace, &sources, shape, budget);
            let mut members = vec![(first, self.lower(&mut lowering, first, &can_sweep_again)?)];
            self.take(first);
            let (mut from, mut refused) = (0, 0);
            while let Some(&unit) = self.ready.range(from..).next().filter(|_| refused < WINDOW) {
                from = unit + 1;
                let unread = members.iter().filter(|it| self.units[it.0].unread > 0).count();
                let is_chained = self.units[unit]
                    .needs
                    .iter()
                    .any(|need| members.iter().any(|it| it.0 == *need));
                let has_room = self.is_free(unit)
                    || self.partition.is_long[self.units[unit].item]
                    || (unread < MOST_UNREAD
                        && (!is_chained || lowering.builder.program.reduced() != 0));
                match has_room.then(|| self.lower(&mut lowering, unit, &can_sweep_again)).flatten()
                {
                    Some(value) => {
                        members.push((unit, value));
                        self.take(unit);
                    }
                    None => refused += 1,
                }
            }
            let mut program = lowering.builder.program;
            self.sources = sources;
            for (unit, (value, at)) in &members {
                let Unit { item, buffer, is_output, unread, .. } = self.units[*unit];
                let mut outputs =
                    members.iter().map(|it| &self.units[it.0]).filter(|it| it.is_output);
                // Later passes can read an output as well as they can scratch.
                let twin = (unread > 0)
                    .then(|| outputs.find(|it| it.item == item))
                    .flatten()
                    .map(|it| it.buffer);
                if !is_output {
                    self.sources[item] = self.source_in(twin.unwrap_or(buffer));
                }
                if is_output || (unread > 0 && twin.is_none()) {
                    let index = Index::of_element(
                        at,
                        &self.partition.arrays[buffer as usize].layout.strides,
                    );
                    program.stores.push(Store { buffer, index, value: *value, guard: None });
                }
            }
            passes.push(Pass::of_program(program.merged(), shape));
        }
        Some(passes)
    }

    /// The shape that a unit's loops go through.
    fn domain(&self, unit: usize) -> &'a [usize] {
        let Unit { item, is_output, .. } = self.units[unit];
        let operand =
            self.trace.inputs(item).next().filter(|_| self.partition.is_long[item] && !is_output);
        self.trace.items[operand.unwrap_or(item)].node.shape()
    }

    /// A unit's values and their coordinates, if it can be part of this program.
    fn lower(
        &self,
        lowering: &mut Lowering<'_>,
        unit: usize,
        can_sweep_again: impl Fn(&Program) -> bool,
    ) -> Option<(Id, Coordinates)> {
        let Unit { item, is_output, .. } = self.units[unit];
        let (node, reduced) = (self.trace.items[item].node, lowering.builder.program.reduced());
        let (value, at, sweeps) = match &node.kind {
            Kind::Reduce(it) if self.partition.is_long[item] && !is_output => {
                let (value, at) = lowering.long_reduction(item, it.0, &it.1)?;
                (value, at, lowering.builder.program[value].stage)
            }
            _ => {
                let along_lines = lowering.coordinates(node.shape(), !0);
                let at =
                    along_lines.clone().or_else(|| lowering.coordinates(node.shape(), !reduced))?;
                let value = if is_output {
                    lowering.value(item, &at)
                } else {
                    lowering.compute(item, &at)
                }?;
                (value, at, along_lines.map_or(0, |_| lowering.builder.program[value].stage + 1))
            }
        };
        if sweeps > 1 && !can_sweep_again(&lowering.builder.program) {
            lowering.forget(item, at);
            return None;
        }
        Some((value, at))
    }
}
