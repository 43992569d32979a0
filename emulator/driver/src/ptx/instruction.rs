//! An instruction whose operands have slots, and the choice of what it does.

use std::ops::Range;

use super::halves::Halves;
use super::syntax::{Space, size_of_type};
use crate::machine::{self, Action, Origins, Slot, WARP};
use crate::status::Code;

#[derive(Default)]
pub struct Resolved<'a> {
    /// In the PTX, and in the CUDA C.
    pub line: usize,
    pub location: Option<usize>,
    /// A predicate, and the value that it must have.
    pub guard: Option<(Slot, bool)>,
    /// The opcode, and then its modifiers and types.
    pub words: Vec<&'a str>,
    /// A vector has several slots, and an address has that of its base.
    pub operands: Vec<Vec<Slot>>,
    /// Of the address, if there is one.
    pub offset: u64,
    /// The index and the bytes of the kernel's parameter that an operand names, if one does.
    pub parameter: Option<(usize, Range<usize>)>,
    /// Of a branch: its label, and later that label's step.
    pub target: Option<usize>,
    /// Of a call to the driver: the addresses of its result and its parameters.
    pub passed: Vec<u64>,
    /// Its number among the instructions that touch memory, and where its address comes from.
    pub site: usize,
    pub origins: Origins,
    /// Whether it is the load or the store of `if (!flag) flag = 1`.
    pub is_of_flag: bool,
}

/// The slot of the carry flag.
pub const CARRY: Slot = 0;

impl<'a> Resolved<'a> {
    /// Nothing if the emulator lacks it.
    pub fn action(&self) -> Option<Action> {
        let has_halves = self.words.iter().any(|word| Halves::named(word).is_some());
        match self.opcode() {
            "bra" => self.target.map(Action::Branch),
            "exit" => Some(Action::Exit),
            "trap" => Some(Action::run(|state, active| {
                Err(state.fault(Code::LaunchFailed, active.trailing_zeros() as usize, "traps"))
            })),
            "vprintf" => {
                let passed = self.passed[..].try_into().ok()?;
                Some(Action::run(move |state, active| machine::printf(state, active, passed)))
            }
            "__assertfail" => {
                let text = *self.passed.first()?;
                Some(Action::run(move |state, active| {
                    machine::failed_assertion(state, active, text)
                }))
            }
            "clock" => {
                let [to] = self.slots()?;
                Some(Action::run(move |state, active| {
                    state.slots.write(to, active, &[state.clock; WARP]);
                    Ok(())
                }))
            }
            // These change only the timing.
            "prefetch" | "prefetchu" | "nanosleep" | "griddepcontrol" => {
                Some(Action::compute(|_, _| {}))
            }
            "bar" | "barrier" | "shfl" | "vote" | "match" | "redux" | "activemask" => {
                self.collective()
            }
            "isspacep" | "membar" | "fence" => self.access(),
            _ if self.touches_memory() => self.access(),
            "mov" | "cvta" | "selp" | "prmt" => self.data_movement(),
            "tex" => self.texture_read(),
            "cvt" if has_halves => self.half_conversion(),
            "cvt" => self.conversion(),
            _ if has_halves => self.half_arithmetic(Halves::named(self.last_type())?),
            _ if self.last_type().starts_with('f') => self.float_arithmetic(),
            _ => self.integer_arithmetic(),
        }
    }

    pub fn touches_memory(&self) -> bool {
        ["ld", "ldu", "st", "atom", "red"].contains(&self.opcode())
    }

    /// The slots that it writes and those that it reads, without its guard and the carry flag.
    pub fn outputs_and_inputs(&self) -> (&[Slot], impl Iterator<Item = Slot> + Clone) {
        let has_result = match self.opcode() {
            "st" | "red" | "prefetch" | "prefetchu" | "nanosleep" => false,
            "bar" | "barrier" => self.has("red"),
            _ => !self.operands.is_empty(),
        };
        let (results, others) = self.operands.split_at(has_result.into());
        (results.first().map_or(&[], Vec::as_slice), others.iter().flatten().copied())
    }

    pub fn uses_carry(&self) -> bool {
        self.has("cc") || ["addc", "subc", "madc"].contains(&self.opcode())
    }

    pub fn opcode(&self) -> &'a str {
        self.words[0]
    }

    pub fn word(&self, index: usize) -> &'a str {
        self.words.get(index).copied().unwrap_or_default()
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.words[1..].contains(&modifier)
    }

    pub fn last_type(&self) -> &'a str {
        self.words[self.words.len() - 1]
    }

    /// The last type but one, which `cvt` converts to.
    pub fn target_type(&self) -> &'a str {
        self.words[self.words.len().saturating_sub(2)]
    }

    pub fn size(&self) -> Option<usize> {
        size_of_type(self.last_type())
    }

    pub fn space(&self) -> Space {
        self.words
            .iter()
            .find_map(|word| Space::named(word.split(':').next()?))
            .unwrap_or(Space::Generic)
    }

    /// All its slots, if it has exactly that many.
    pub fn slots<const N: usize>(&self) -> Option<[Slot; N]> {
        self.operands.concat().try_into().ok()
    }
}
