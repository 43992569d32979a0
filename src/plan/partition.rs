//! Chooses the items that get memory of their own. Every other is computed wherever it is read.

use super::graph::Kind;
use super::lower::{Lowering, Source};
use super::program::{Buffer, Op};
use super::rewrite::SHORT;
use super::trace::Trace;
use super::{Array, short};

/// The longest reduction that is written out, where its operand is far larger than the arrays that it
/// comes from. Its results are then too many to store, as the distances between two sets of points are.
const SHORT_AMONG_PAIRS: usize = 64;

/// About how many instructions take as long as a load at a computed index.
pub(super) const SCATTERED_LOAD: f64 = 16.0;

/// What storing an item costs, in instructions for one element.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    /// Of each byte that is written and read again.
    pub byte: f64,
    pub pass: f64,
}

pub(super) struct Partition {
    pub sources: Vec<Source>,
    /// Whether an item is a reduction that takes loops of its own.
    pub is_long: Vec<bool>,
    /// The outputs, the inputs and then the stored items.
    pub arrays: Vec<Array>,
}

/// What lowering an item alone has shown.
struct Measure {
    nodes: usize,
    instructions: usize,
    loads: usize,
    /// Of the arrays that it reads which are as large as itself.
    bytes: usize,
}

impl Partition {
    /// With only the inputs in memory.
    pub fn of_inputs(trace: &Trace<'_>, outputs: &[Array]) -> Self {
        let mut arrays = outputs.to_vec();
        let sources = trace.items.iter().map(|item| match item.node.kind {
            Kind::Array => {
                arrays.push(Array::new(item.node.element, item.node.layout()));
                Source::Array(item.array, item.node.layout().strides.clone())
            }
            _ => Source::Computed,
        });
        Self { sources: sources.collect(), is_long: vec![false; trace.items.len()], arrays }
    }

    /// For the embedded kernels, which take one node at a time.
    pub fn stepwise(trace: &Trace<'_>, outputs: &[Array]) -> Self {
        let mut partition = Self::of_inputs(trace, outputs);
        for input in (0..trace.items.len()).flat_map(|item| trace.inputs(item)) {
            if !matches!(
                trace.items[input].node.kind,
                Kind::View(_) | Kind::List | Kind::Indices(None)
            ) {
                partition.store(trace, input);
            }
        }
        partition
    }

    /// Stores long reductions, what would cost more to compute again, and enough to leave no item
    /// with more than `budget` nodes.
    pub fn fused(trace: &Trace<'_>, outputs: &[Array], costs: Costs, budget: usize) -> Self {
        let mut partition = Self::of_inputs(trace, outputs);
        partition.is_long = long_reductions(trace);
        let ([evaluations, gathered], outlives) =
            (evaluations(trace), outlive_reductions(trace, &partition.is_long));
        // Never too few, since shared nodes count each time.
        let mut sizes = vec![1_usize; trace.items.len()];
        for item in (0..trace.items.len()).filter(|&item| !trace.items[item].node.is_array()) {
            let node = trace.items[item].node;
            let inputs =
                trace.inputs(item).fold(1, |sum, input| sum + partition.size(&sizes, input));
            sizes[item] = inputs * if partition.is_long[item] { 1 } else { terms(trace, item) };
            if sizes[item] > budget && node.kind != Kind::List {
                sizes[item] = partition.shorten(trace, &sizes, item, budget);
            }
            let is_read_again = evaluations[item] > 1.0 || outlives[item];
            let repays = || {
                let Some(Measure { instructions, loads, bytes, .. }) =
                    partition.measure(trace, item, budget)
                else {
                    return true;
                };
                let again = (evaluations[item] - 1.0).max(0.0)
                    * instructions.saturating_sub(4) as f64
                    + gathered[item] * loads.saturating_sub(1) as f64 * SCATTERED_LOAD;
                let later = (instructions as f64).max(bytes as f64 * costs.byte / 2.0);
                // An output is written anyway.
                let byte = costs.byte / if trace.roots.contains(&item) { 2.0 } else { 1.0 };
                let storing = node.element.size() as f64 * byte + costs.pass / node.len() as f64;
                again + f64::from(outlives[item]) * later > storing
            };
            if partition.is_long[item] || (is_read_again && !is_movement(&node.kind) && repays()) {
                partition.store(trace, item);
            }
        }
        partition
    }

    fn is_computed(&self, item: usize) -> bool {
        matches!(self.sources[item], Source::Computed)
    }

    fn size(&self, sizes: &[usize], item: usize) -> usize {
        if self.is_computed(item) { sizes[item] } else { 1 }
    }

    fn store(&mut self, trace: &Trace<'_>, item: usize) {
        if self.is_computed(item) {
            let array =
                Array::scratch(trace.items[item].node.element, trace.items[item].node.shape());
            self.sources[item] =
                Source::Array(self.arrays.len() as Buffer, array.layout.strides.clone());
            self.arrays.push(array);
        }
    }

    fn measure(&self, trace: &Trace<'_>, item: usize, budget: usize) -> Option<Measure> {
        let shape = trace.items[item].node.shape();
        let mut lowering = Lowering::new(trace, &self.sources, shape, budget);
        lowering.compute(item, &lowering.coordinates(shape, !0)?)?;
        let program = &lowering.builder.program;
        let mut read = Vec::from_iter(program.steps.iter().filter_map(|step| match step.op {
            Op::Load { buffer, .. } if program.count(step.loops) == program.count(!0) => {
                Some((buffer, step.element.size()))
            }
            _ => None,
        }));
        read.sort_unstable();
        read.dedup();
        let bytes = read.iter().map(|array| array.1).sum();
        let loads = program.steps.iter().filter(|it| matches!(it.op, Op::Load { .. })).count();
        Some(Measure { nodes: budget - lowering.left, instructions: program.cost(), loads, bytes })
    }

    /// Stores an item's largest inputs until it is within the budget, and gives its size then.
    fn shorten(&mut self, trace: &Trace<'_>, sizes: &[usize], item: usize, budget: usize) -> usize {
        let is_list = |it: &usize| trace.items[*it].node.kind == Kind::List;
        let indices = trace.inputs(item).any(|it| is_list(&it)).then(|| trace.indices(item));
        let inputs = Vec::from_iter(
            trace.inputs(item).filter(|it| !is_list(it)).chain(indices.into_iter().flatten()),
        );
        while !self.is_long[item] {
            if let Some(measure) = self.measure(trace, item, budget) {
                return measure.nodes;
            }
            // What a view reads is better stored than the view, which may be broadcast.
            let viewed = inputs.iter().filter_map(|&input| {
                let mut chain = std::iter::successors(Some(input), |&it| trace.inputs(it).next());
                chain.find(|&it| !self.is_computed(it) || !is_movement(&trace.items[it].node.kind))
            });
            let largest = |items: Vec<usize>| {
                items.into_iter().filter(|&it| self.is_computed(it)).max_by_key(|&it| sizes[it])
            };
            match largest(viewed.collect()).or_else(|| largest(inputs.clone())) {
                _ if terms(trace, item) > 1 => self.is_long[item] = true,
                Some(input) => self.store(trace, input),
                None => break,
            }
        }
        budget
    }
}

/// Whether it only says where its input is read.
pub(super) fn is_movement(kind: &Kind) -> bool {
    matches!(kind, Kind::View(_) | Kind::Reshape | Kind::Shift { .. } | Kind::List)
}

/// The terms of each of a reduction's results, and 1 for any other item.
fn terms(trace: &Trace<'_>, item: usize) -> usize {
    let (node, operand) = (trace.items[item].node, trace.inputs(item).next());
    match (&node.kind, operand) {
        (Kind::Reduce(_), Some(operand)) => trace.items[operand].node.len() / node.len(),
        _ => 1,
    }
}

fn long_reductions(trace: &Trace<'_>) -> Vec<bool> {
    let mut largest_array = vec![0; trace.items.len()];
    let is_long = |item: usize| {
        let (node, terms) = (trace.items[item].node, terms(trace, item));
        // A join starts from a fill of its whole shape, which is never in memory.
        let own = if node.kind == Kind::Fill { 1 } else { node.len() };
        largest_array[item] =
            trace.inputs(item).map(|input| largest_array[input]).max().unwrap_or(own);
        let Kind::Reduce(it) = &node.kind else { return false };
        let is_of_pairs = node.len() * terms / 4 > largest_array[item];
        !short::can_write_out(&it.0)
            || terms > if is_of_pairs { SHORT_AMONG_PAIRS } else { SHORT as usize }
    };
    (0..trace.items.len()).map(is_long).collect()
}

/// How often each item's elements would be computed, if those that read it were computed once, and
/// how many of those times are for gathers.
pub(super) fn evaluations(trace: &Trace<'_>) -> [Vec<f64>; 2] {
    // Readers at their own coordinates share one evaluation, and each of the others has its own.
    let [mut in_place, mut moved, mut gathered] =
        [(); 3].map(|()| vec![0.0_f64; trace.items.len()]);
    trace.roots.iter().for_each(|&root| in_place[root] = 1.0);
    for item in (0..trace.items.len()).rev() {
        let node = trace.items[item].node;
        let own = if is_movement(&node.kind) { in_place[item] + moved[item] } else { 1.0 };
        for (position, input) in trace.inputs(item).enumerate() {
            let times = match node.len() as f64 / trace.items[input].node.len() as f64 {
                // A short loop is unrolled, and then a broadcast along it costs nothing.
                times
                    if times > 1.0
                        && times <= SHORT as f64
                        && !matches!(node.kind, Kind::Gather(_)) =>
                {
                    1.0
                }
                times => times,
            };
            match node.kind {
                Kind::View(_) | Kind::Reshape | Kind::Shift { .. } | Kind::Gather(_)
                    if position == 0 =>
                {
                    let is_gather = matches!(node.kind, Kind::Gather(_));
                    moved[input] += own * times;
                    gathered[input] += times * if is_gather { own } else { gathered[item] };
                }
                Kind::With(_) if position == 1 => moved[input] += 1.0,
                _ => in_place[input] = in_place[input].max(times.max(1.0)),
            }
        }
    }
    [in_place.iter().zip(moved).map(|(in_place, moved)| in_place + moved).collect(), gathered]
}

/// Whether each item is read both before and after some long reduction, and so perhaps by two passes.
fn outlive_reductions(trace: &Trace<'_>, is_long: &[bool]) -> Vec<bool> {
    let (mut ended, mut readers) = (vec![0_u32; is_long.len()], vec![[u32::MAX, 0]; is_long.len()]);
    for item in 0..is_long.len() {
        let before = trace.inputs(item).map(|input| ended[input]).max().unwrap_or(0);
        ended[item] = before + u32::from(is_long[item]);
        for input in trace.inputs(item) {
            readers[input] = [readers[input][0].min(before), readers[input][1].max(before)];
        }
    }
    // An output can be written by the pass of the last reduction that it needs, and so before any other.
    let mut is_reduced = vec![false; is_long.len()];
    for item in (0..is_long.len()).rev() {
        let is_read = is_reduced[item] || is_long[item];
        trace.inputs(item).for_each(|input| is_reduced[input] |= is_read);
    }
    for &root in trace.roots.iter().filter(|&&root| is_reduced[root] && ended[root] > 0) {
        readers[root][0] = ended[root] - 1;
    }
    readers.into_iter().map(|[first, last]| first < last).collect()
}
