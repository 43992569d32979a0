//! From a kernel's syntax to a list of instructions: names become slots and addresses, and calls are
//! inlined.

use std::collections::HashMap;

use super::instruction::{CARRY, Resolved};
use super::syntax::{Function, Instruction, Module, Operand, Space, Statement, Variable};
use super::{demangled, flow};
use crate::machine::{Area, Program, SharedArray, Slot, Special};
use crate::status::{Failure, Result, at, ensure, failure};

/// Inlining can multiply a kernel's length at every level of calls.
const MOST_STEPS: usize = 1 << 21;

/// No card gives a thread more, and an [`Area`] has room for it.
const MOST_LOCAL_BYTES: usize = 512 << 10;

const CLOCKS: [&str; 3] = ["%clock", "%clock64", "%globaltimer"];

#[derive(Clone, Copy)]
enum Meaning<'a> {
    Register(Slot),
    Address(u64),
    /// The kernel's parameter of this index.
    Parameter(usize),
    /// An index into `Flattening::labels`.
    Label(usize),
    Targets(&'a [&'a str]),
}

#[derive(Default)]
struct Scope<'a> {
    names: HashMap<&'a str, Meaning<'a>>,
    /// The prefixes of numbered registers, which get their slots when first used, and their counts.
    families: Vec<(&'a str, u64)>,
}

struct Flattening<'a> {
    module: &'a Module<'a>,
    global_address: &'a dyn Fn(&str) -> Option<u64>,
    program: Program,
    code: Vec<Resolved<'a>>,
    /// The first holds the module's own names.
    scopes: Vec<Scope<'a>>,
    constants: HashMap<u64, Slot>,
    /// The step that each label stands before.
    labels: Vec<usize>,
    /// The shared memory that a launch adds follows all other, so its address is known last. This is
    /// the slot for that, its index among the arrays, and its alignment.
    dynamic_shared: Option<(Slot, usize, usize)>,
    /// The ends of the local variables and of the calls' parameters that are in scope.
    frame: [usize; 2],
    /// The functions that are being inlined, each with the label that its `ret` goes to.
    calls: Vec<(&'a str, usize)>,
    /// Of the last instruction, in the PTX and in the CUDA C.
    place: (usize, Option<usize>),
}

pub fn lower<'a>(
    module: &'a Module<'a>,
    kernel: &'a Function<'a>,
    global_address: &'a dyn Fn(&str) -> Option<u64>,
) -> Result<Program> {
    let (name, sources) = (demangled(kernel.name), module.sources.clone());
    let most_threads = kernel.most_threads;
    let (code, constants, labels, dynamic_shared, frame, calls, place) = Default::default();
    let mut it = Flattening {
        module,
        global_address,
        program: Program { name, sources, most_threads, slots: CARRY + 1, ..Program::default() },
        code,
        scopes: vec![Scope::default(), Scope::default()],
        constants,
        labels,
        dynamic_shared,
        frame,
        calls,
        place,
    };
    let mut end = 0;
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let start = put(&mut end, parameter);
        it.program.parameters.push(start..end);
        it.define(parameter.name, Meaning::Parameter(index));
    }
    it.scope(&kernel.body).map_err(|failure| it.program.refusal(it.place, failure))?;
    it.finish()
}

impl Program {
    /// Says where an instruction is that cannot be lowered.
    pub(super) fn refusal(
        &self,
        (line, location): (usize, Option<usize>),
        failure: Box<Failure>,
    ) -> Box<Failure> {
        let source = location.map(|it| format!(" at {}", self.sources.describe(it)));
        let place = source.unwrap_or_else(|| format!(" at line {line} of its PTX"));
        at(format_args!("kernel `{}`{place}", self.name), failure)
    }
}

/// The offset of a variable that is put after `end`, which moves past it.
fn put(end: &mut usize, variable: &Variable<'_>) -> usize {
    let start = end.next_multiple_of(variable.alignment.max(1));
    *end = start + variable.bytes;
    start
}

fn lack(what: impl std::fmt::Display) -> Box<Failure> {
    failure!(InvalidPtx, "the emulator lacks {what}")
}

impl<'a> Flattening<'a> {
    fn finish(mut self) -> Result<Program> {
        self.code.push(self.blank("exit"));
        for instruction in &mut self.code {
            instruction.target = instruction.target.map(|label| self.labels[label]);
        }
        let program = &mut self.program;
        if let Some((slot, index, alignment)) = self.dynamic_shared {
            program.shared_bytes = program.shared_bytes.next_multiple_of(alignment);
            program.shared_arrays[index].offset = program.shared_bytes;
            program.constants.push((slot, Area::Shared(index).address(program.shared_bytes)));
        }
        flow::into_steps(self.program, self.code)
    }

    fn define(&mut self, name: &'a str, meaning: Meaning<'a>) {
        self.scopes.last_mut().expect("a scope is open").names.insert(name, meaning);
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

    /// An instruction with no operands yet, at the place of the last one that was read.
    fn blank(&self, opcode: &'a str) -> Resolved<'a> {
        let ((line, location), words) = (self.place, opcode.split('.').collect());
        Resolved { line, location, words, ..Resolved::default() }
    }

    /// Adds an instruction with one result, and gives the slot of that.
    fn compute(&mut self, opcode: &'a str, inputs: &[Slot]) -> Slot {
        let result = self.new_slot();
        let operands = [result].iter().chain(inputs).map(|&slot| vec![slot]).collect();
        self.code.push(Resolved { operands, ..self.blank(opcode) });
        result
    }

    fn allocate_shared(&mut self, variable: &Variable<'a>) -> Result<Meaning<'a>> {
        let index = self.program.shared_arrays.len();
        ensure!(index < Area::MOST_SHARED, InvalidPtx, "the emulator lacks so many shared arrays");
        let name = demangled(variable.name).rsplit("::").next().unwrap_or_default().to_owned();
        if variable.bytes > 0 {
            let offset = put(&mut self.program.shared_bytes, variable);
            self.program.shared_arrays.push(SharedArray {
                name,
                offset,
                bytes: Some(variable.bytes),
            });
            return Ok(Meaning::Address(Area::Shared(index).address(offset)));
        }
        let (slot, index, alignment) = self.dynamic_shared.unwrap_or_else(|| {
            self.program.shared_arrays.push(SharedArray { name, offset: 0, bytes: None });
            (self.new_slot(), index, 1)
        });
        self.dynamic_shared = Some((slot, index, alignment.max(variable.alignment)));
        Ok(Meaning::Register(slot))
    }

    fn allocate(&mut self, variable: &Variable<'a>) -> Result<Meaning<'a>> {
        let (area, end, most) = match variable.space {
            // Every call of a function shares its shared arrays.
            Space::Shared => {
                let known = self.scopes[0].names.get(variable.name).copied();
                let meaning = known.map_or_else(|| self.allocate_shared(variable), Ok)?;
                return Ok(*self.scopes[0].names.entry(variable.name).or_insert(meaning));
            }
            Space::Local => (Area::Local, &mut self.frame[0], &mut self.program.local_bytes),
            Space::Parameter => (Area::Calls, &mut self.frame[1], &mut self.program.call_bytes),
            _ => return Err(lack("global variables within a function")),
        };
        let address = area.address(put(end, variable));
        *most = (*most).max(*end);
        ensure!(*most <= MOST_LOCAL_BYTES, InvalidPtx, "it has over 512 KiB of local memory");
        Ok(Meaning::Address(address))
    }

    fn look_up(&mut self, name: &'a str) -> Result<Meaning<'a>> {
        let is_member = |&(prefix, count): &(&str, u64)| {
            name.strip_prefix(prefix).is_some_and(|it| it.parse().is_ok_and(|it: u64| it < count))
        };
        for depth in (0..self.scopes.len()).rev() {
            if let Some(meaning) = self.scopes[depth].names.get(name) {
                return Ok(*meaning);
            } else if self.scopes[depth].families.iter().any(is_member) {
                let meaning = Meaning::Register(self.new_slot());
                return Ok(*self.scopes[depth].names.entry(name).or_insert(meaning));
            }
        }
        let meaning = if let Some(address) = (self.global_address)(name) {
            Meaning::Address(address)
        } else if let Some(variable) = self.module.variables.iter().find(|it| it.name == name) {
            self.allocate(variable)?
        } else if let Some(special) = Special::named(name) {
            let slot = self.new_slot();
            self.program.specials.push((slot, special));
            Meaning::Register(slot)
        } else if self.module.functions.contains_key(name) {
            return Err(lack(format_args!("pointers to functions, such as `{}`", demangled(name))));
        } else {
            return Err(lack(format_args!("`{name}`")));
        };
        Ok(*self.scopes[0].names.entry(name).or_insert(meaning))
    }

    fn scope(&mut self, body: &'a [Statement<'a>]) -> Result {
        let (mut scope, frame) = (Scope::default(), self.frame);
        for statement in body {
            let (name, meaning) = match statement {
                Statement::Label(name) => (name, Meaning::Label(self.new_label())),
                Statement::Targets(name, labels) => (name, Meaning::Targets(labels)),
                Statement::Register(name) => (name, Meaning::Register(self.new_slot())),
                Statement::Variable(variable) => (&variable.name, self.allocate(variable)?),
                &Statement::Registers(prefix, count) => {
                    scope.families.push((prefix, count));
                    continue;
                }
                _ => continue,
            };
            scope.names.insert(name, meaning);
        }
        self.scopes.push(scope);
        for statement in body {
            match statement {
                Statement::Scope(inner) => self.scope(inner)?,
                Statement::Label(name) => {
                    let label = self.label(name)?;
                    self.labels[label] = self.code.len();
                }
                Statement::Instruction(instruction) => self.instruction(instruction)?,
                _ => {}
            }
        }
        self.scopes.pop();
        self.frame = frame;
        Ok(())
    }

    fn label(&mut self, name: &'a str) -> Result<usize> {
        match self.look_up(name)? {
            Meaning::Label(label) => Ok(label),
            _ => Err(failure!(InvalidPtx, "{name} is not a label")),
        }
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Result {
        ensure!(self.code.len() < MOST_STEPS, InvalidPtx, "it is too long for the emulator");
        // The toolkit's own functions have no lines, so they keep that of their call.
        self.place = (instruction.line, instruction.location.or(self.place.1));
        let mut resolved = self.blank(instruction.opcode);
        if let Some((name, wanted)) = instruction.guard {
            resolved.guard = Some((self.slot_of(name, &mut Resolved::default())?, wanted));
        }
        match (resolved.opcode(), &instruction.operands[..]) {
            ("call", operands) if resolved.guard.is_none() => return self.call(operands),
            ("brx", [index, Operand::Name(list)]) if resolved.guard.is_none() => {
                return self.jump_table(index, list);
            }
            ("bra", [Operand::Name(label)]) => resolved.target = Some(self.label(label)?),
            ("ret", []) => {
                resolved.target = self.calls.last().map(|call| call.1);
                resolved.words = vec![if self.calls.is_empty() { "exit" } else { "bra" }];
            }
            ("mov", [to, Operand::Name(name)]) if CLOCKS.contains(name) => {
                resolved.operands = vec![self.slots(to, &mut resolved)?];
                resolved.words = vec!["clock"];
            }
            (_, operands) => {
                for operand in operands {
                    let slots = self.slots(operand, &mut resolved)?;
                    resolved.operands.push(slots);
                }
            }
        }
        self.code.push(resolved);
        Ok(())
    }

    fn slots(
        &mut self,
        operand: &'a Operand<'a>,
        resolved: &mut Resolved<'a>,
    ) -> Result<Vec<Slot>> {
        Ok(match operand {
            Operand::Number(value) => vec![self.constant(*value)],
            Operand::Name(name) => vec![self.slot_of(name, resolved)?],
            Operand::Not(name) => {
                let predicate = self.slot_of(name, resolved)?;
                vec![self.compute("not.pred", &[predicate])]
            }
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

    /// For a variable, the slot holds its address.
    fn slot_of(&mut self, name: &'a str, resolved: &mut Resolved<'a>) -> Result<Slot> {
        match if name == "_" { Meaning::Register(self.new_slot()) } else { self.look_up(name)? } {
            Meaning::Register(slot) => Ok(slot),
            Meaning::Address(address) => Ok(self.constant(address)),
            Meaning::Parameter(index) => {
                let bytes = self.program.parameters[index].clone();
                let address = Area::Parameters.address(bytes.start);
                resolved.parameter = Some((index, bytes));
                Ok(self.constant(address))
            }
            _ => Err(failure!(InvalidPtx, "{name} is a label")),
        }
    }

    /// It becomes a chain of branches.
    fn jump_table(&mut self, index: &'a Operand<'a>, list: &'a str) -> Result {
        let Meaning::Targets(labels) = self.look_up(list)? else { return Err(lack("`brx`")) };
        let index = self.slots(index, &mut Resolved::default())?;
        for (label, number) in labels.iter().zip(0..) {
            let inputs = [&index[..], &[self.constant(number)]].concat();
            let guard = Some((self.compute("setp.eq.u32", &inputs), true));
            let target = Some(self.label(label)?);
            self.code.push(Resolved { guard, target, ..self.blank("bra") });
        }
        self.code.push(self.blank("trap"));
        Ok(())
    }

    fn call(&mut self, operands: &'a [Operand<'a>]) -> Result {
        let (mut name, mut passed) = (None, Vec::new());
        for operand in operands {
            match operand {
                Operand::Name(callee) => name = name.or(Some(*callee)),
                Operand::List(items) => {
                    for item in items {
                        let Operand::Name(it) = item else { return Err(lack("such arguments")) };
                        passed.push(self.look_up(it)?);
                    }
                }
                _ => {}
            }
        }
        let name = name.filter(|name| !name.starts_with('%'));
        let name =
            name.ok_or_else(|| lack("virtual functions and other calls through pointers"))?;
        let Some(callee) = self.module.functions.get(name) else {
            if !["vprintf", "__assertfail"].contains(&name) {
                return Err(lack(format_args!("the function `{}`", demangled(name))));
            }
            let address =
                |it| if let Meaning::Address(address) = it { Some(address) } else { None };
            let passed = passed.into_iter().filter_map(address).collect();
            self.code.push(Resolved { passed, ..self.blank(name) });
            return Ok(());
        };
        if self.calls.iter().any(|call| call.0 == name) {
            return Err(lack(format_args!("recursion, as of `{}`", demangled(name))));
        }
        let formal = callee.results.iter().chain(&callee.parameters).map(|it| it.name);
        self.scopes.push(Scope { names: formal.zip(passed).collect(), families: Vec::new() });
        let (end, place) = (self.new_label(), self.place);
        self.calls.push((name, end));
        self.scope(&callee.body)?;
        (self.labels[end], self.place) = (self.code.len(), place);
        self.calls.pop();
        self.scopes.pop();
        Ok(())
    }
}
