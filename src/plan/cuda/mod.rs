//! The kernel of a pass. [`map`] shares out one that has no long reduction among threads, and
//! [`reduce`] one that has. [`stencil`] takes several steps of a loop.
//!
//! Addresses, scalars, lengths and strides are arguments, so one kernel serves many plans.

mod arguments;
mod depth;
mod emit;
mod map;
mod reduce;
mod stencil;

use std::sync::{Arc, OnceLock};

pub(super) use self::arguments::Launch;
use self::arguments::{Arguments, Late, MOST_BYTES};
use self::emit::{Source, put};
use super::Array;
use super::partition::Costs;
use super::program::{Op, Program};
use super::stencil::Stencil;
use super::trace::VECTOR;
use crate::Result;
use crate::compute::Family;
use crate::driver::{Generated, Graph, Grid, Stream};

const NAME: &str = "expression";

/// A card does about seven instructions in the time of a byte, and hides as many again behind it.
pub(super) const COSTS: Costs = Costs { byte: 28.0, pass: 1e7 };

/// The most instructions that a thread's unrolled body may have, which bounds the time to compile.
const MOST_UNROLLED: usize = 1400;

/// What a plan knows of a GPU.
#[derive(Clone, Copy, Hash)]
pub(super) struct Card {
    ordinal: usize,
    multiprocessors: i64,
    has_watchdog: bool,
    /// The bytes of its L2.
    cache: usize,
    /// How many instructions on singles take as long as one on doubles.
    double_cost: u32,
}

impl Card {
    pub fn of(stream: &Stream) -> Self {
        let card = &stream.gpu.card;
        let has_watchdog = card.items_per_launch(1) != usize::MAX;
        // Only the cards that are made for servers have many units for doubles.
        let double_cost =
            if matches!(card.capability.arch(), 37 | 60 | 70 | 80 | 90 | 100) { 2 } else { 32 };
        let (ordinal, multiprocessors, cache) =
            (card.ordinal, card.multiprocessors as i64, card.cache);
        Self { ordinal, multiprocessors, has_watchdog, cache, double_cost }
    }

    /// The threads that keep it busy.
    fn threads(self) -> i64 {
        1024 * self.multiprocessors
    }
}

/// A kernel's body, and how it is launched.
struct Shape<'a> {
    source: Source<'a>,
    blocks: i64,
    threads: i64,
    /// How many blocks a multiprocessor should have the registers for, or 0 for the compiler to choose.
    resident: i64,
    /// The elements that a thread takes in all.
    elements: i64,
    totals_bytes: usize,
    counters: usize,
}

pub(super) struct Kernel {
    pub text: String,
    arguments: Arguments,
    blocks: usize,
    threads: usize,
    /// Of one block, as a card with a watchdog counts them.
    cycles: usize,
    pub totals_bytes: usize,
    pub counters: usize,
    compiled: OnceLock<Arc<Generated>>,
}

impl Kernel {
    /// There is none if it would have too many arguments.
    pub fn new(program: &Program, arrays: &[Array], card: Card) -> Option<Self> {
        let within = |program: &Program, budget| {
            let shape = match program.reduced() {
                0 => map::shape(program, arrays, card, budget),
                _ => reduce::shape(program, arrays, card, budget),
            };
            (shape.source.arguments.size() <= MOST_BYTES).then(|| Self::of(program, shape))
        };
        within(&program.clone().with_short_loops_unrolled(), MOST_UNROLLED)
            .or_else(|| within(program, 0))
    }

    /// With the most steps that it takes. There is none if the step's own `passes` are as fast.
    pub fn of_stencil(stencil: &Stencil, card: Card, passes: &[&Program]) -> Option<(Self, usize)> {
        let block = depth::Block::choose(stencil, card, passes)?;
        let (program, shape) = stencil::shape(stencil, &block)?;
        (shape.source.arguments.size() <= MOST_BYTES)
            .then(|| (Self::of(&program, shape), block.depth as usize))
    }

    fn of(program: &Program, shape: Shape<'_>) -> Self {
        let Shape { source, blocks, threads, resident, elements, totals_bytes, counters } = shape;
        let formulas = || {
            program.steps.iter().filter_map(|step| {
                if let Op::Apply { formula, .. } = step.op { Some(formula) } else { None }
            })
        };
        let headers = [
            ("compute/formulas", true),
            ("compute/random", formulas().any(|formula| formula.family == Family::Generate)),
            ("plan/indices", true),
            ("plan/totals", program.reduced() != 0),
        ];
        let headers = String::from_iter(
            headers.iter().filter(|it| it.1).map(|it| format!("#include \"{}.cuh\"\n", it.0)),
        );
        let Source { arguments, text: mut body, shared_bytes, .. } = source;
        if shared_bytes > 0 {
            body.insert_str(0, &format!("__shared__ __align__(16) u8 shared[{shared_bytes}];\n"));
        }
        let (index, fields) = (if arguments.is_wide { "i64" } else { "i32" }, &arguments.fields);
        let bounds =
            if resident == 0 { format!("{threads}") } else { format!("{threads}, {resident}") };
        let text = format!(
            "{headers}using I = {index};\nstruct alignas(16) Arguments {{\n{fields}}};\nKERNEL({bounds}) {NAME}(Arguments a) {{\n{body}}}\n"
        );
        let cycles =
            formulas().map(|formula| formula.cycles()).sum::<usize>() + 16 * program.steps.len();
        let (blocks, threads) = (blocks as usize, threads as usize);
        let cycles = cycles.saturating_mul(elements as usize * threads / 32).min(usize::MAX / 64);
        Self {
            text,
            arguments,
            blocks,
            threads,
            cycles,
            totals_bytes,
            counters,
            compiled: OnceLock::new(),
        }
    }

    pub fn compiled(&self, stream: &Stream) -> Result<&Generated> {
        if let Some(kernel) = self.compiled.get() {
            return Ok(kernel);
        }
        let kernel = stream.gpu.generated(NAME, &self.text)?;
        Ok(self.compiled.get_or_init(|| kernel))
    }

    /// Enqueues it, or else adds it to a graph.
    ///
    /// # Safety
    /// As for [`Plan::enqueue`](super::Plan::enqueue), with the addresses of its scratch too, and room for
    /// its totals and counters.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        mut graph: Option<&mut Graph>,
        mut launch: Launch<'_>,
        is_backwards: bool,
    ) -> Result<()> {
        let function = self.compiled(stream)?.function;
        for blocks in stream.gpu.card.launches(self.blocks, self.cycles) {
            (launch.first_block, launch.block_step) =
                if is_backwards { (self.blocks - 1 - blocks.start, -1) } else { (blocks.start, 1) };
            let grid = Grid { blocks: blocks.len(), block: (self.threads, 1), shared_memory: 0 };
            let (geometry, bytes) = (grid.try_into()?, self.arguments.bytes(&launch));
            // SAFETY: the kernel was written for these arguments, and is unloaded only after a wait.
            unsafe {
                match &mut graph {
                    Some(graph) => graph.push(function, &geometry, &[&bytes])?,
                    None => stream.enqueue(function, NAME, &geometry, &[&bytes])?,
                }
            }
        }
        Ok(())
    }
}

impl<'a> Source<'a> {
    /// It starts by defining `block`. No index exceeds `threads`, but for those of the programs.
    fn new(arrays: &'a [Array], program: &Program, threads: i64) -> Self {
        let reach = |index: &super::program::Index| {
            let is_raw = matches!(index.terms[..], [(step, 1)] if matches!(program[step].op, Op::Subscript(_)));
            let terms = index.terms.iter().map(|&(step, factor)| {
                program[step]
                    .bounds
                    .map(i64::saturating_abs)
                    .into_iter()
                    .max()
                    .unwrap_or(0)
                    .max(1)
                    .saturating_mul(factor.abs())
            });
            if is_raw { 0 } else { terms.fold(index.offset.abs(), i64::saturating_add) }
        };
        let indices = program
            .steps
            .iter()
            .filter_map(|step| step.op.index())
            .chain(program.stores.iter().map(|store| &store.index));
        let lengths = program.steps.iter().filter_map(|step| match step.op {
            Op::Fold { length, .. } | Op::Inside { length, .. } => Some(2 * length),
            _ => None,
        });
        // The margin is for the positions that a loop steps past its end.
        let is_wide = indices
            .map(reach)
            .chain(lengths)
            .chain([threads])
            .any(|it| it >= i64::from(i32::MAX) - (1 << 20));
        let mut source = Self {
            arrays,
            arguments: Arguments::new(is_wide),
            text: String::new(),
            variables: 0,
            shared_bytes: 0,
        };
        let [first, step] =
            [Late::FirstBlock, Late::BlockStep].map(|late| source.arguments.late("i64", late));
        put!(source, "I block = I({first}) + I(blockIdx.x) * I({step});");
        source
    }

    /// Defines the counters of these loops as the digits of a variable, which it uses up.
    fn counters(&mut self, place: &str, loops: impl ExactSizeIterator<Item = (usize, i64)>) {
        let count = loops.len();
        for (number, (at, length)) in loops.enumerate() {
            match number + 1 == count {
                true => put!(self, "const I i{at} = {place};"),
                false => put!(
                    self,
                    "const I i{at} = take_digit({place}, {});",
                    self.arguments.divisor(length)
                ),
            }
        }
    }
}

/// How many neighbours along a loop make whole vectors of the widest elements that lie along it, if
/// those are aligned in every row. With `stores`, only they need be.
fn vector_along(program: &Program, arrays: &[Array], along: usize, stores: bool) -> Option<i64> {
    let is_dense = |it: &super::program::Access<'_>| {
        (1..=super::rewrite::SHORT).contains(&program.stride(it.index, along).abs())
    };
    let dense = Vec::from_iter(program.accesses().filter(is_dense));
    let widest = dense.iter().map(|access| access.size).max()?;
    let count_for = |it: &super::program::Access<'_>| {
        (VECTOR as i64)
            >> (program.stride(it.index, along) * it.size as i64).trailing_zeros().min(4)
    };
    let count = dense.iter().filter(|access| access.size == widest).map(count_for).max()?;
    let is_aligned = |access: &&super::program::Access<'_>| {
        let (size, step) = (access.size as i64, program.stride(access.index, along).abs());
        let others = access.index.terms.iter().filter(|term| program[term.0].loops != 1 << along);
        let start = arrays[access.buffer as usize].layout.start as i64
            + (access.index.offset - access.index.offset.rem_euclid(step)) * size;
        let alignment = 1
            << others
                .fold(start | VECTOR as i64, |bits, term| bits | (term.1 * size))
                .trailing_zeros();
        alignment >= (count * size).min(VECTOR as i64)
    };
    let mut chosen = dense.iter().filter(|access| access.is_store == stores).peekable();
    (chosen.peek().is_some()
        && if stores { chosen.all(|it| is_aligned(&it)) } else { chosen.any(|it| is_aligned(&it)) })
    .then_some(count)
}

fn div_ceil(count: i64, by: i64) -> i64 {
    (count + by - 1) / by
}

fn power_of_two_above(count: i64) -> i64 {
    (count.max(1) as u64).next_power_of_two() as i64
}
