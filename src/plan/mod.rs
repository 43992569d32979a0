//! The planner, from a graph of nodes to passes over memory, and from those to commands.
//!
//! | Task | Module |
//! |---|---|
//! | List the nodes, merge equal ones, and look the plan up | [`trace`] |
//! | Choose which nodes are stored | [`partition`] |
//! | Order those, and join them into passes | [`passes`] |
//! | Give each pass a [`program`] | [`lower`], [`rewrite`] |
//! | Make that a kernel, or ready it for the interpreter | [`cuda`], [`cpu`] |
//!
//! Without NVRTC every node is stored, and is a call of the embedded kernels; see [`stepwise`].
//! A loop [repeats](repeat) a plan, or takes several steps in a pass if the step is a [`stencil`].

mod builder;
mod cpu;
mod cuda;
mod evaluate;
mod explain;
mod graph;
mod lower;
mod partition;
mod passes;
mod program;
mod repeat;
mod rewrite;
mod run;
mod shift;
mod short;
mod stencil;
mod stepwise;
mod symbols;
mod trace;

use std::collections::BTreeSet;

pub(crate) use self::evaluate::{Evaluation, Target, choose_engine};
pub use self::explain::Explanation;
use self::graph::Kind;
pub(crate) use self::graph::{Argument, Node};
use self::partition::Partition;
use self::passes::{Pass, Scheduler, Work};
use self::program::{Buffer, Op, Program};
pub(crate) use self::repeat::Repetition;
use self::run::Workspace;
use self::stepwise::Call;
use self::trace::{Overlap, Trace, VECTOR};
use crate::dtype::DType;
use crate::layout::Layout;

/// The most nodes that one stored item is computed from, which bounds the time to compile. The later
/// ones are for the rare plan whose kernels would have too many arguments.
const BUDGETS: [usize; 4] = [512, 128, 32, 1];

/// An array as a plan knows it. Its layout starts at its address's remainder of [`VECTOR`].
#[derive(Clone)]
struct Array {
    element: DType,
    layout: Layout,
}

impl Array {
    fn new(element: DType, layout: &Layout) -> Self {
        Self { element, layout: Layout { start: layout.start % VECTOR, ..layout.clone() } }
    }

    fn scratch(element: DType, shape: &[usize]) -> Self {
        Self { element, layout: Layout::row_major(0, element.size(), shape) }
    }
}

/// What a plan is made for.
#[derive(Clone, Copy, Hash)]
enum Machine {
    Cpu,
    Nvrtc(cuda::Card),
    BuiltIn,
}

enum Command {
    Interpret(cpu::Interpreter),
    Launch(cuda::Kernel),
    /// That of the pass itself.
    Call,
}

/// How to compute some outputs from any inputs and scalars that give one key.
struct Plan {
    /// The outputs, the inputs, and then scratch.
    arrays: Vec<Array>,
    outputs: usize,
    passes: Vec<(Pass, Command)>,
    /// The bytes of each block of scratch. Arrays that are not needed at once share one.
    blocks: Vec<usize>,
    /// The block of each scratch array, if it is used.
    block_of: Vec<Option<usize>>,
    /// The bytes that a pass needs for totals of its own.
    totals: usize,
    /// The most counters that a pass needs, for the blocks that share those totals.
    counters: usize,
    kept: repeat::Kept,
}

impl Plan {
    fn new(trace: &Trace<'_>, outputs: &[Array], machine: Machine) -> Self {
        let mut plans =
            BUDGETS.into_iter().filter_map(|budget| Self::within(budget, trace, outputs, machine));
        plans
            .next()
            .or_else(|| Self::within(0, trace, outputs, Machine::BuiltIn))
            .expect("calls have no budget")
    }

    fn within(
        budget: usize,
        trace: &Trace<'_>,
        outputs: &[Array],
        machine: Machine,
    ) -> Option<Self> {
        let (arrays, passes) = schedule(budget, trace, outputs, machine)?;
        let (blocks, block_of) = share_scratch(&arrays, trace.addresses.len(), &passes);
        let (mut commands, mut totals, mut counters) = (Vec::new(), 0, 0);
        for pass in &passes {
            commands.push(match (&pass.work, machine) {
                (Work::Program(program), Machine::Nvrtc(card)) => {
                    let kernel = cuda::Kernel::new(program, &arrays, card)?;
                    (totals, counters) =
                        (kernel.totals_bytes.max(totals), kernel.counters.max(counters));
                    Command::Launch(kernel)
                }
                (Work::Program(program), _) => Command::Interpret(cpu::Interpreter::new(
                    program,
                    arrays.len(),
                    &trace.overlaps,
                )),
                (Work::Call(_), _) => Command::Call,
            });
        }
        let (passes, kept) = (passes.into_iter().zip(commands).collect(), Default::default());
        Some(Self {
            arrays,
            outputs: outputs.len(),
            passes,
            blocks,
            block_of,
            totals,
            counters,
            kept,
        })
    }
}

/// The arrays and the passes. An output that would spoil an input goes to scratch first, and is copied
/// at the end.
fn schedule(
    budget: usize,
    trace: &Trace<'_>,
    outputs: &[Array],
    machine: Machine,
) -> Option<(Vec<Array>, Vec<Pass>)> {
    let mut partition = match machine {
        Machine::Cpu => Partition::fused(trace, outputs, cpu::COSTS, budget),
        Machine::Nvrtc(_) => Partition::fused(trace, outputs, cuda::COSTS, budget),
        Machine::BuiltIn => Partition::stepwise(trace, outputs),
    };
    let (mut destinations, joined) = (Vec::from_iter(0..outputs.len() as Buffer), 2 * budget + 8);
    loop {
        let scheduler = Scheduler::new(trace, &partition, &destinations);
        let mut passes = match machine {
            Machine::Cpu => scheduler.programs(joined, |_| true)?,
            Machine::Nvrtc(card) => scheduler.programs(joined, |it| card.can_sweep_again(it))?,
            Machine::BuiltIn => scheduler.calls(),
        };
        let arrays = &mut partition.arrays;
        let spoiling =
            trace.overlaps.iter().filter(|it| spoils(it, &passes, arrays, outputs.len()));
        let spoiling = BTreeSet::from_iter(spoiling.map(|it| it.output as usize));
        if spoiling.is_empty() {
            let deferred = destinations.into_iter().zip(0..).filter(|(to, output)| to != output);
            passes.extend(deferred.map(|(from, to)| Pass::of_call(Call::copy(arrays, to, from))));
            return Some((partition.arrays, passes));
        }
        for output in spoiling {
            destinations[output] = arrays.len() as Buffer;
            arrays.push(Array::scratch(outputs[output].element, &outputs[output].layout.shape));
        }
    }
}

/// Whether an output is written while other elements of an input in its memory are still to be read.
/// Outputs that overlap each other must be written in their order.
fn spoils(overlap: &Overlap, passes: &[Pass], arrays: &[Array], outputs: usize) -> bool {
    let Overlap { input, output, bytes } = *overlap;
    let Some(writer) = passes.iter().position(|pass| pass.writes.contains(&output)) else {
        return false;
    };
    let size = arrays[output as usize].element.size();
    let is_elsewhere = |program: &Program| {
        let written =
            program.stores.iter().find(|store| store.buffer == output).map(|store| &store.index);
        program.steps.iter().any(|step| match &step.op {
            Op::Load { buffer, index } if *buffer == input => written.is_none_or(|it| {
                it.terms != index.terms || (it.offset - index.offset) * size as i64 != bytes
            }),
            _ => false,
        })
    };
    let within_pass = match &passes[writer].work {
        Work::Program(program) => is_elsewhere(program),
        Work::Call(call) => call.reads().filter(|read| read.buffer == input).any(|read| {
            let is_same = (&read.layout.shape, &read.layout.strides)
                == (&call.out.layout.shape, &call.out.layout.strides);
            !(matches!(call.kind, Kind::Formula(_))
                && is_same
                && read.layout.start.wrapping_add_signed(bytes) == 0)
        }),
    };
    (input as usize) < outputs
        || arrays[input as usize].element.size() != size
        || within_pass
        || passes[writer + 1..].iter().any(|pass| pass.reads.contains(&input))
}

/// The bytes of each block, and the block of each array after the first `given`.
fn share_scratch(
    arrays: &[Array],
    given: usize,
    passes: &[Pass],
) -> (Vec<usize>, Vec<Option<usize>>) {
    let scratch = |buffers: &[Buffer]| {
        Vec::from_iter(buffers.iter().filter_map(|&it| (it as usize).checked_sub(given)))
    };
    let mut last_read = vec![0; arrays.len() - given];
    for (number, pass) in passes.iter().enumerate() {
        scratch(&pass.reads).into_iter().for_each(|array| last_read[array] = number);
    }
    let (mut blocks, mut block_of, mut free) =
        (Vec::<usize>::new(), vec![None; last_read.len()], Vec::<usize>::new());
    for (number, pass) in passes.iter().enumerate() {
        for array in scratch(&pass.writes) {
            let bytes = arrays[given + array].layout.bytes();
            // A small array would hold a large block that the next large one needs.
            let fits = |&block: &usize| (bytes / 2..=2 * bytes).contains(&blocks[block]);
            let block = free.iter().rposition(fits).map_or(blocks.len(), |at| free.swap_remove(at));
            blocks.resize(blocks.len().max(block + 1), 0);
            (blocks[block], block_of[array]) = (blocks[block].max(bytes), Some(block));
        }
        for array in scratch(&pass.reads) {
            if last_read[array] == number {
                last_read[array] = usize::MAX;
                free.extend(block_of[array]);
            }
        }
    }
    (blocks, block_of)
}
