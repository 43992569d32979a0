//! An instruction whose operands have slots, and the choice of what it does.

use super::syntax::{Space, size_of_type};
use crate::machine::{Action, Slot};
use crate::status::{Result, failure};

pub struct Resolved<'a> {
    /// The opcode, and then its modifiers and types.
    words: Vec<&'a str>,
    /// A vector has several slots, and an address has that of its base.
    pub operands: Vec<Vec<Slot>>,
    /// Of the address, if there is one.
    pub offset: u64,
    /// Of the variable that an operand names, if one does.
    pub symbol_space: Option<Space>,
    /// Holds the carry flag.
    pub carry: Slot,
}

impl<'a> Resolved<'a> {
    pub fn new(words: Vec<&'a str>, carry: Slot) -> Self {
        Self { words, operands: Vec::new(), offset: 0, symbol_space: None, carry }
    }

    pub fn action(&self) -> Result<Action> {
        let action = match self.opcode() {
            "exit" => Some(Action::Exit),
            "trap" => Some(Action::of(|_, _| Err(failure!(LaunchFailed, "it trapped")))),
            // One warp runs at a time, so memory is always in order.
            "membar" | "prefetch" => Some(Action::of(|_, _| Ok(()))),
            "bar" | "shfl" | "vote" | "activemask" => self.collective(),
            "ld" | "st" | "atom" | "red" | "cvta" => self.access(),
            "mov" | "selp" | "prmt" => self.data_movement(),
            "tex" => self.texture_read(),
            "cvt" => self.conversion(),
            _ if self.last_type().starts_with('f') => self.float_arithmetic(),
            _ => self.integer_arithmetic(),
        };
        action.ok_or_else(|| failure!(InvalidPtx, "the emulator lacks this instruction"))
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
        self.words.iter().find_map(|word| Space::named(word)).unwrap_or(Space::Generic)
    }

    /// All its slots, if it has exactly that many.
    pub fn slots<const N: usize>(&self) -> Option<[Slot; N]> {
        self.operands.concat().try_into().ok()
    }
}
