//! A module, as it is written.

use std::collections::HashMap;
use std::sync::Arc;

use super::Sources;

#[derive(Default)]
pub struct Module<'a> {
    pub version: (u32, u32),
    pub target: u32,
    pub variables: Vec<Variable<'a>>,
    pub functions: HashMap<&'a str, Function<'a>>,
    pub sources: Arc<Sources>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    /// Constant memory is treated as global.
    Global,
    Shared,
    Local,
    Parameter,
    /// Whichever the address lies in.
    Generic,
}

impl Space {
    pub fn named(word: &str) -> Option<Self> {
        match word {
            "global" | "const" => Some(Self::Global),
            "shared" => Some(Self::Shared),
            "local" => Some(Self::Local),
            "param" => Some(Self::Parameter),
            _ => None,
        }
    }
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub space: Space,
    pub alignment: usize,
    /// Zero for the shared memory that a launch adds.
    pub bytes: usize,
    pub element_size: usize,
    /// Each element is a number, which is added to a variable's address if it names one.
    pub initial: Vec<(Option<&'a str>, u64)>,
}

impl Variable<'_> {
    /// A function has no address. Nothing can call it through one, so zero serves.
    pub fn initial_bytes(
        &self,
        address_of: impl Fn(&str) -> Option<u64>,
    ) -> impl Iterator<Item = u8> {
        self.initial.iter().flat_map(move |&(name, number)| {
            let value = name.and_then(&address_of).unwrap_or(0).wrapping_add(number);
            value.to_le_bytes().into_iter().take(self.element_size)
        })
    }
}

pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub most_threads: Option<usize>,
    pub body: Vec<Statement<'a>>,
}

pub enum Statement<'a> {
    Scope(Vec<Statement<'a>>),
    Label(&'a str),
    /// The name of a list of labels for `brx.idx`, and those.
    Targets(&'a str, Vec<&'a str>),
    Register(&'a str),
    /// `%r<3>` stands for `%r0` to `%r2`.
    Registers(&'a str, u64),
    Variable(Variable<'a>),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    pub line: usize,
    /// An index into the module's sources.
    pub location: Option<usize>,
    /// A predicate, and the value that it must have.
    pub guard: Option<(&'a str, bool)>,
    /// With its modifiers, as in `ld.global.v2.f32`.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

pub enum Operand<'a> {
    Name(&'a str),
    /// `!predicate`
    Not(&'a str),
    /// The bits of an integer or a float.
    Number(u64),
    /// `[base+offset]`
    Address(Box<Operand<'a>>, u64),
    /// `{a, b}`, `(a, b)` or `a|b`
    List(Vec<Operand<'a>>),
}

/// Of a type such as `u32`.
pub fn size_of_type(word: &str) -> Option<usize> {
    Some(word.strip_prefix(['b', 'u', 's', 'f'])?.parse::<usize>().ok()? / 8)
}
