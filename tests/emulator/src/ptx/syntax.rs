//! A module, as it is written.

use std::collections::HashMap;

#[derive(Default)]
pub struct Module {
    pub version: (u32, u32),
    pub target: u32,
    pub variables: Vec<Variable>,
    pub functions: HashMap<String, Function>,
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

pub struct Variable {
    pub name: String,
    pub space: Space,
    pub alignment: usize,
    /// Zero for the shared memory that a launch adds.
    pub bytes: usize,
    pub initial: Vec<u8>,
}

pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
    pub most_threads: Option<usize>,
    pub body: Vec<Statement>,
}

pub enum Statement {
    Scope(Vec<Statement>),
    Label(String),
    Register(String),
    Variable(Variable),
    Instruction(Instruction),
}

pub struct Instruction {
    pub line: usize,
    /// A predicate, and the value that it must have.
    pub guard: Option<(String, bool)>,
    /// With its modifiers, as in `ld.global.v2.f32`.
    pub opcode: String,
    pub operands: Vec<Operand>,
}

pub enum Operand {
    Name(String),
    /// The bits of an integer or a float.
    Number(u64),
    /// `[base+offset]`
    Address(Box<Operand>, u64),
    /// `{a, b}`, `(a, b)` or `a|b`
    List(Vec<Operand>),
}

/// Of a type such as `u32`.
pub fn size_of_type(word: &str) -> Option<usize> {
    Some(word.strip_prefix(['b', 'u', 's', 'f'])?.parse::<usize>().ok()? / 8)
}
