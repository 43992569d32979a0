//! The planner, from a graph of nodes to passes over memory, and from those to commands.
//!
//! | Stage | Module |
//! |---|---|
//! | List the nodes, merge equal ones, and look the plan up | [`trace`] |
//! | Choose which nodes are stored | [`partition`] |
//! | Order those, and join them into passes | [`passes`] |
//! | Give each pass a [`program`] | [`lower`], [`rewrite`] |
//! | Make that a kernel, or ready it for the interpreter | [`cuda`], [`cpu`] |
//!
//! Without NVRTC every node is stored, and is a call of the embedded kernels; see [`stepwise`].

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
mod rewrite;
mod shift;
mod short;
mod stepwise;
mod trace;

use smallvec::SmallVec;

pub(crate) use self::evaluate::{Evaluation, Target, choose_engine};
pub use self::explain::Explanation;
use self::graph::Kind;
pub(crate) use self::graph::{Argument, Node};
use self::partition::Partition;
use self::passes::{Pass, Scheduler, Work};
use self::program::{Buffer, Op, Program};
use self::stepwise::Call;
use self::trace::{Overlap, Trace, VECTOR};
use crate::device::Backend;
use crate::dtype::{DType, Scalar};
use crate::layout::Layout;
use crate::pool::Lease;
use crate::{Device, Result};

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
        let mut partition = match machine {
            Machine::Cpu => Partition::fused(trace, outputs, cpu::COSTS, budget),
            Machine::Nvrtc(_) => Partition::fused(trace, outputs, cuda::COSTS, budget),
            Machine::BuiltIn => Partition::stepwise(trace, outputs),
        };
        let mut destinations = Vec::from_iter(0..outputs.len() as Buffer);
        let mut passes = loop {
            let scheduler = Scheduler::new(trace, &partition, &destinations);
            let passes = match machine {
                Machine::Cpu => scheduler.programs(2 * budget + 8, |_| true)?,
                Machine::Nvrtc(card) => {
                    scheduler.programs(2 * budget + 8, |it| card.can_sweep_again(it))?
                }
                Machine::BuiltIn => scheduler.calls(),
            };
            // An output that would spoil an input goes to scratch first, and is copied at the end.
            let (spoiling, known) = (
                trace
                    .overlaps
                    .iter()
                    .filter(|it| spoils(it, &passes, &partition.arrays, outputs.len())),
                partition.arrays.len(),
            );
            for output in
                std::collections::BTreeSet::from_iter(spoiling.map(|it| it.output as usize))
            {
                destinations[output] = partition.arrays.len() as Buffer;
                partition
                    .arrays
                    .push(Array::scratch(outputs[output].element, &outputs[output].layout.shape));
            }
            if partition.arrays.len() == known {
                break passes;
            }
        };
        let (arrays, deferred) = (
            partition.arrays,
            destinations.into_iter().zip(0..).filter(|(to, output)| to != output),
        );
        passes.extend(
            deferred.map(|(from, output)| Pass::of_call(Call::copy(&arrays, output, from))),
        );

        let (blocks, block_of) = share_scratch(&arrays, trace.addresses.len(), &passes);
        let command = |pass: &Pass| match (&pass.work, machine) {
            (Work::Program(program), Machine::Nvrtc(card)) => {
                cuda::Kernel::new(program, &arrays, card).map(Command::Launch)
            }
            (Work::Program(program), _) => Some(Command::Interpret(cpu::Interpreter::new(
                program,
                arrays.len(),
                &trace.overlaps,
            ))),
            (Work::Call(_), _) => Some(Command::Call),
        };
        let passes: Vec<_> = passes
            .into_iter()
            .map(|pass| command(&pass).map(|it| (pass, it)))
            .collect::<Option<_>>()?;
        let totals = passes
            .iter()
            .map(|it| if let Command::Launch(kernel) = &it.1 { kernel.totals_bytes } else { 0 });
        Some(Self {
            totals: totals.max().unwrap_or(0),
            arrays,
            outputs: outputs.len(),
            passes,
            blocks,
            block_of,
        })
    }

    /// Compiles the kernels and takes all the scratch before it writes anything.
    ///
    /// # Safety
    /// The addresses and the scalars are those of a trace with this plan's key, and the plan was made
    /// for this device. The outputs may be written, and the inputs read.
    unsafe fn run(&self, device: &Device, addresses: &[u64], scalars: &[Scalar]) -> Result<()> {
        let blocks: SmallVec<[Lease; 4]> =
            self.blocks.iter().map(|&bytes| device.lease(bytes)).collect::<Result<_>>()?;
        let totals = (self.totals > 0).then(|| device.lease(self.totals)).transpose()?;
        let mut addresses = SmallVec::<[u64; 32]>::from_slice(addresses);
        addresses.extend(
            self.block_of.iter().map(|block| block.map_or(0, |block| blocks[block].address())),
        );
        for (_, command) in &self.passes[1..] {
            if let (Command::Launch(kernel), Backend::Cuda(stream)) = (command, device.backend()) {
                kernel.compiled(stream)?;
            }
        }
        for (pass, command) in &self.passes {
            // SAFETY: the caller vouches for the arrays, and the scratch is as the passes were planned.
            unsafe {
                match (command, &pass.work, device.backend()) {
                    (Command::Launch(kernel), _, Backend::Cuda(stream)) => {
                        let totals = totals.as_ref().map_or(0, Lease::address);
                        kernel.launch(stream, pass, &addresses, scalars, totals)?;
                    }
                    (Command::Interpret(interpreter), ..) => interpreter.run(&addresses, scalars),
                    (_, Work::Call(call), _) => call.run(device, &addresses, scalars)?,
                    _ => unreachable!("a kernel is planned only for a GPU"),
                }
            }
        }
        Ok(())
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
