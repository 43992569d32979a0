//! A kernel, as the steps that the machine runs.

use std::ops::Range;
use std::sync::Arc;

use super::{Mask, Slot, Slots, Special, State};
use crate::memory::Access;
use crate::ptx::{Sources, Space};
use crate::status::Result;

#[derive(Default)]
pub struct Program {
    /// As in its source.
    pub name: String,
    pub steps: Vec<Step>,
    pub sources: Arc<Sources>,
    pub slots: usize,
    pub constants: Vec<(Slot, u64)>,
    pub specials: Vec<(Slot, Special)>,
    /// The registers that may be read before they are written, each with its first reader's step.
    pub unset: Vec<(Slot, usize)>,
    /// How many steps touch memory.
    pub sites: usize,
    /// The bytes of each, within those of all.
    pub parameters: Vec<Range<usize>>,
    pub most_threads: Option<usize>,
    pub shared_arrays: Vec<SharedArray>,
    /// Without those that a launch adds.
    pub shared_bytes: usize,
    /// Of the local memory that the kernel declares.
    pub local_bytes: usize,
    /// Of the parameters of its calls, which the emulator keeps after that.
    pub call_bytes: usize,
}

pub struct SharedArray {
    pub name: String,
    /// Within the block's shared memory.
    pub offset: usize,
    /// Nothing for the one whose size a launch gives.
    pub bytes: Option<usize>,
}

pub struct Step {
    /// In the PTX.
    pub line: usize,
    /// In the CUDA C, as an index into the [`Sources`].
    pub location: Option<usize>,
    /// A predicate, and the value that it must have.
    pub guard: Option<(Slot, bool)>,
    pub inputs: Box<[Slot]>,
    pub outputs: Box<[Slot]>,
    pub action: Action,
}

/// Each is given the active lanes.
pub type Function = dyn Fn(&mut Slots, Mask) + Send + Sync;
type Operation = dyn Fn(&mut State<'_>, Mask) -> Result + Send + Sync;

pub enum Action {
    /// It sets its outputs from its inputs, and does nothing else.
    Compute(Box<Function>),
    /// A load, a store, an atomic or a shuffle. These follow unwritten values themselves.
    Access(Box<Operation>),
    /// Anything else. No input may depend on unwritten memory.
    Run(Box<Operation>),
    /// Waits until all the lanes that the slot `members` names have come to this step.
    Converged {
        members: Slot,
        action: Box<Action>,
    },
    Branch(usize),
    Barrier(Barrier),
    Exit,
}

impl Action {
    pub fn compute(function: impl Fn(&mut Slots, Mask) + Send + Sync + 'static) -> Self {
        Self::Compute(Box::new(function))
    }

    pub fn access(work: impl Fn(&mut State<'_>, Mask) -> Result + Send + Sync + 'static) -> Self {
        Self::Access(Box::new(work))
    }

    pub fn run(work: impl Fn(&mut State<'_>, Mask) -> Result + Send + Sync + 'static) -> Self {
        Self::Run(Box::new(work))
    }
}

#[derive(Clone, Copy)]
pub struct Barrier {
    /// Whether all threads must wait at this very instruction, as for `__syncthreads`.
    pub is_aligned: bool,
    /// If it counts, its result from the threads whose predicate holds and from all that came.
    pub tally: Option<fn(u32, u32) -> u32>,
}

/// An instruction that touches memory.
#[derive(Clone, Copy)]
pub struct Site {
    /// Among the kernel's.
    pub number: usize,
    pub kind: Access,
    pub space: Space,
    pub base: Slot,
    pub offset: u64,
    pub bytes: usize,
    /// Whether it is atomic or volatile. By PTX's memory model, two such never race.
    pub is_strong: bool,
    /// Whether it is strong and no sum. An early read of a flag or a bound is a common idiom, but one
    /// of a sum is a mistake.
    pub allows_peeks: bool,
    pub origins: Origins,
}

/// The parameters that an address may have been computed from, a bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Origins(pub u128);

impl Origins {
    /// Some other source, such as a pointer in memory.
    pub const UNKNOWN: Self = Self(1 << 127);

    pub fn parameter(index: usize) -> Self {
        Self(1 << index.min(127))
    }

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}
