//! From a kernel's syntax to its steps: names become slots and addresses, and calls are inlined.

use std::collections::HashMap;

use super::instruction::Resolved;
use super::syntax::{Function, Instruction, Module, Operand, Space, Statement, Variable};
use crate::machine::{Action, Program, Slot, Special, Step};
use crate::status::{Result, at, ensure, failure};

/// Deeper calls are taken for recursion, which cannot be inlined.
const DEEPEST_SCOPE: usize = 64;

#[derive(Clone, Copy)]
enum Meaning {
    Register(Slot),
    Address(Space, u64),
    /// An index into `Lowering::labels`.
    Label(usize),
}

struct Lowering<'a> {
    module: &'a Module,
    global_address: &'a dyn Fn(&str) -> Option<u64>,
    program: Program,
    /// The first holds the module's own names.
    scopes: Vec<HashMap<&'a str, Meaning>>,
    constants: HashMap<u64, Slot>,
    /// The step that each label stands before.
    labels: Vec<usize>,
    /// Stands for the address of the shared memory that a launch adds, which follows all other.
    dynamic_shared: Option<(Slot, usize)>,
    carry: Slot,
}

pub fn lower(
    module: &Module,
    name: &str,
    global_address: &dyn Fn(&str) -> Option<u64>,
) -> Result<Program> {
    let kernel = module.functions.get(name).filter(|function| function.is_kernel);
    let kernel = kernel.ok_or_else(|| failure!(NotFound, "the module has no kernel {name}"))?;
    let mut lowering = Lowering {
        module,
        global_address,
        program: Program { name: name.into(), slots: 1, ..Program::default() },
        scopes: vec![HashMap::new(); 2],
        constants: HashMap::new(),
        labels: Vec::new(),
        dynamic_shared: None,
        carry: 0,
    };
    let mut end = 0;
    for parameter in &kernel.parameters {
        let start = place(&mut end, parameter);
        lowering.program.parameters.push(start as usize..end);
        lowering.define(&parameter.name, Meaning::Address(Space::Parameter, start));
    }
    lowering.scope(&kernel.body, None).map_err(|failure| at(name, failure))?;
    Ok(Program { most_threads: kernel.most_threads, ..lowering.finish() })
}

/// The address of a variable that is put after `end`, which moves past it.
fn place(end: &mut usize, variable: &Variable) -> u64 {
    let start = end.next_multiple_of(variable.alignment);
    *end = start + variable.bytes;
    start as u64
}

impl<'a> Lowering<'a> {
    fn finish(mut self) -> Program {
        self.program.steps.push(Step { line: 0, guard: None, action: Action::Exit });
        for step in &mut self.program.steps {
            if let Action::Branch(target) = &mut step.action {
                *target = self.labels[*target];
            }
        }
        if let Some((slot, alignment)) = self.dynamic_shared {
            self.program.shared_bytes = self.program.shared_bytes.next_multiple_of(alignment);
            self.program.constants.push((slot, self.program.shared_bytes as u64));
        }
        self.program
    }

    fn define(&mut self, name: &'a str, meaning: Meaning) {
        self.scopes.last_mut().expect("a scope is open").insert(name, meaning);
    }

    fn new_slot(&mut self) -> Slot {
        self.program.slots += 1;
        self.program.slots - 1
    }

    fn new_label(&mut self) -> usize {
        self.labels.push(0);
        self.labels.len() - 1
    }

    fn constant(&mut self, value: u64) -> Slot {
        self.constants.get(&value).copied().unwrap_or_else(|| {
            let slot = self.new_slot();
            self.program.constants.push((slot, value));
            *self.constants.entry(value).or_insert(slot)
        })
    }

    fn allocate(&mut self, variable: &Variable) -> Meaning {
        match variable.space {
            Space::Shared if variable.bytes == 0 => {
                let shared = self.dynamic_shared.unwrap_or_else(|| (self.new_slot(), 1));
                self.dynamic_shared = Some((shared.0, shared.1.max(variable.alignment)));
                Meaning::Register(shared.0)
            }
            Space::Shared => {
                Meaning::Address(Space::Shared, place(&mut self.program.shared_bytes, variable))
            }
            // The parameters of a call live in local memory too, but the card has no need of that.
            space => {
                self.program.local_bytes += if space == Space::Local { variable.bytes } else { 0 };
                Meaning::Address(Space::Local, place(&mut self.program.frame_bytes, variable))
            }
        }
    }

    fn look_up(&mut self, name: &'a str) -> Result<Meaning> {
        if let Some(meaning) = self.scopes.iter().rev().find_map(|scope| scope.get(name)) {
            return Ok(*meaning);
        }
        let variables = &self.module.variables;
        let meaning = if let Some(address) = (self.global_address)(name) {
            Meaning::Address(Space::Global, address)
        } else if let Some(variable) = variables.iter().find(|it| it.name == name) {
            self.allocate(variable)
        } else if let Some(special) = Special::named(name) {
            let slot = self.new_slot();
            self.program.specials.push((slot, special));
            Meaning::Register(slot)
        } else if name == "WARP_SZ" {
            Meaning::Register(self.constant(32))
        } else {
            return Err(failure!(InvalidPtx, "{name} is not defined"));
        };
        Ok(*self.scopes[0].entry(name).or_insert(meaning))
    }

    /// `on_return` is the label that `ret` goes to, except in the kernel itself.
    fn scope(&mut self, body: &'a [Statement], on_return: Option<usize>) -> Result {
        ensure!(self.scopes.len() < DEEPEST_SCOPE, InvalidPtx, "the emulator lacks recursion");
        self.scopes.push(HashMap::new());
        for statement in body {
            let (name, meaning) = match statement {
                Statement::Label(name) => (name, Meaning::Label(self.new_label())),
                Statement::Register(name) => (name, Meaning::Register(self.new_slot())),
                Statement::Variable(variable) => (&variable.name, self.allocate(variable)),
                _ => continue,
            };
            self.define(name, meaning);
        }
        for statement in body {
            match statement {
                Statement::Scope(inner) => self.scope(inner, on_return)?,
                Statement::Label(name) => {
                    let label = self.label(name)?;
                    self.labels[label] = self.program.steps.len();
                }
                Statement::Instruction(it) => {
                    self.instruction(it, on_return).map_err(|failure| {
                        at(format_args!("line {}: {}", it.line, it.opcode), failure)
                    })?
                }
                _ => {}
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn label(&mut self, name: &'a str) -> Result<usize> {
        match self.look_up(name)? {
            Meaning::Label(label) => Ok(label),
            _ => Err(failure!(InvalidPtx, "{name} is not a label")),
        }
    }

    fn instruction(&mut self, instruction: &'a Instruction, on_return: Option<usize>) -> Result {
        let words = Vec::from_iter(instruction.opcode.split('.'));
        let action = match (words[0], &instruction.operands[..]) {
            ("call", operands) if instruction.guard.is_none() => return self.call(operands),
            ("bra", [Operand::Name(label)]) => Action::Branch(self.label(label)?),
            ("ret", []) => on_return.map_or(Action::Exit, Action::Branch),
            (_, operands) => {
                let mut resolved = Resolved::new(words, self.carry);
                for operand in operands {
                    let slots = self.slots(operand, &mut resolved)?;
                    resolved.operands.push(slots);
                }
                resolved.action()?
            }
        };
        let guard = match &instruction.guard {
            Some((name, wanted)) => Some((self.slot_of(name, &mut None)?, *wanted)),
            None => None,
        };
        self.program.steps.push(Step { line: instruction.line, guard, action });
        Ok(())
    }

    fn slots(&mut self, operand: &'a Operand, resolved: &mut Resolved) -> Result<Vec<Slot>> {
        Ok(match operand {
            Operand::Number(value) => vec![self.constant(*value)],
            Operand::Name(name) => vec![self.slot_of(name, &mut resolved.symbol_space)?],
            Operand::Address(base, offset) => {
                resolved.offset = *offset;
                self.slots(base, resolved)?
            }
            Operand::List(items) => {
                let slots = items.iter().map(|item| self.slots(item, resolved));
                slots.collect::<Result<Vec<_>>>()?.concat()
            }
        })
    }

    /// For a variable, the slot holds its address, and `space` is set.
    fn slot_of(&mut self, name: &'a str, space: &mut Option<Space>) -> Result<Slot> {
        match if name == "_" { Meaning::Register(self.new_slot()) } else { self.look_up(name)? } {
            Meaning::Register(slot) => Ok(slot),
            Meaning::Address(its_space, address) => {
                *space = Some(its_space);
                Ok(self.constant(address))
            }
            Meaning::Label(_) => Err(failure!(InvalidPtx, "{name} is a label")),
        }
    }

    fn call(&mut self, operands: &'a [Operand]) -> Result {
        let (mut callee, mut passed): (Option<&Function>, _) = (None, Vec::new());
        for operand in operands {
            match operand {
                Operand::Name(name) => callee = self.module.functions.get(name),
                Operand::List(items) => passed.extend(items),
                _ => {}
            }
        }
        let callee = callee.ok_or_else(|| failure!(InvalidPtx, "the callee has no body here"))?;
        let mut bound = HashMap::new();
        for (variable, operand) in callee.results.iter().chain(&callee.parameters).zip(passed) {
            if let Operand::Name(name) = operand {
                bound.insert(variable.name.as_str(), self.look_up(name)?);
            }
        }
        self.scopes.push(bound);
        let end = self.new_label();
        self.scope(&callee.body, Some(end))?;
        self.labels[end] = self.program.steps.len();
        self.scopes.pop();
        Ok(())
    }
}
