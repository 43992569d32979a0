//! A program's steps as statements of CUDA C. Loads and stores of neighbours become vectors here.

use std::collections::BTreeMap;
use std::fmt::Write;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::arguments::{Arguments, Late};
use crate::compute::{Family, Formula, Rule};
use crate::dtype::DType;
use crate::plan::Array;
use crate::plan::program::{Buffer, Id, Index, Op, Program, Store};
use crate::plan::trace::VECTOR;

/// Accesses within this many elements of each other share a pointer.
const NEAR: i64 = 32;

/// The most registers that are loaded before anything is computed.
const LOADED_FIRST: usize = 96;

type Terms = SmallVec<[(Id, i64); 3]>;

/// The accesses of one buffer whose indices differ only in their offsets, each with its step.
type Neighbours = BTreeMap<(Buffer, Terms, Option<Id>), BTreeMap<i64, Id>>;

/// A kernel's body so far.
pub(super) struct Source<'a> {
    pub arrays: &'a [Array],
    pub arguments: Arguments,
    pub text: String,
    /// How many variables there are that are not a step's.
    pub variables: usize,
    /// Of the array `shared`.
    pub shared_bytes: usize,
}

/// Adds a line to a [`Source`].
macro_rules! put {
    ($source:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $source.text.extend([&line, "\n"]);
    }};
}

pub(super) use put;

/// What a block of statements can see. An inner block has a clone.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    program: &'a Program,
    names: Vec<Option<String>>,
    sums: HashMap<Terms, String>,
    /// The floats of a counter of the random generator.
    draws: HashMap<(&'static Formula, Id, Index), String>,
}

impl Source<'_> {
    pub fn variable(&mut self, type_name: &str, value: &str) -> String {
        self.variables += 1;
        put!(self, "const {type_name} t{} = {value};", self.variables);
        format!("t{}", self.variables)
    }

    /// Cuts rising offsets into the widest aligned vectors. Each has its pointer, and its first offset.
    fn vectors(
        &mut self,
        buffer: Buffer,
        terms: &Terms,
        offsets: &[i64],
        sum: &str,
    ) -> Vec<(String, usize, usize)> {
        let Array { element, layout } = &self.arrays[buffer as usize];
        let size = element.size() as i64;
        let (mut vectors, mut at, mut base) = (Vec::new(), 0, offsets[0]);
        while let Some(&first) = offsets.get(at) {
            let start = layout.start as i64 + first * size;
            let alignment = 1
                << terms
                    .iter()
                    .fold(start | VECTOR as i64, |bits, term| bits | (term.1 * size))
                    .trailing_zeros();
            let is_whole = |&count: &usize| {
                count as i64 * size <= alignment
                    && offsets.get(at + count - 1) == Some(&(first + count as i64 - 1))
            };
            // A lone complex number is a vector of its parts.
            let count = [16, 8, 4, 2, 1].into_iter().find(is_whole).unwrap_or(0);
            if first - base > NEAR {
                base = first;
            }
            let pointer =
                self.arguments.late(format_args!("{element}*"), Late::Address(buffer, base * size));
            vectors.push((format!("{pointer} + {sum} + {}", first - base), at, count));
            at += count.max(1);
        }
        vectors
    }
}

impl<'a> Scope<'a> {
    /// The counters are `i0`, `i1` and so on.
    pub fn new(program: &'a Program) -> Self {
        let name = |id| (id < program.loops.len()).then(|| format!("i{id}"));
        let names = (0..program.steps.len()).map(name).collect();
        Self { program, names, sums: HashMap::default(), draws: HashMap::default() }
    }

    pub fn name(&self, id: Id) -> &str {
        self.names[id as usize].as_deref().expect("a step is written before it is read")
    }

    pub fn define(&mut self, source: &mut Source<'_>, id: Id, value: &str) {
        let type_name = match self.program[id].op {
            Op::Fold { .. } | Op::Quotient { .. } | Op::Bounded { .. } => "I",
            Op::Subscript(_) => "auto",
            _ => self.program[id].element.name(),
        };
        put!(source, "const {type_name} v{id} = {value};");
        self.names[id as usize] = Some(format!("v{id}"));
    }

    /// Those of these steps and of their inputs that are still to be written, in order.
    pub fn missing(&self, roots: impl IntoIterator<Item = Id>) -> Vec<Id> {
        self.program.needed_unless(roots, |id| self.names[id as usize].is_some()).collect()
    }

    /// Writes these steps, and whatever they need. Reductions have been defined.
    pub fn compute(&mut self, source: &mut Source<'_>, roots: impl IntoIterator<Item = Id>) {
        let (program, missing, mut loads) = (self.program, self.missing(roots), Neighbours::new());
        for &id in &missing {
            if let Op::Load { buffer, index } = &program[id].op {
                loads
                    .entry((*buffer, index.terms.clone(), None))
                    .or_default()
                    .insert(index.offset, id);
            }
        }
        // A branch, such as a division has, would keep the compiler from starting later loads early.
        let is_evenly_read = |id: &&Id| matches!(&program[**id].op, Op::Load { index, .. } if index.terms.iter().all(|it| program[it.0].is_static));
        let indices = missing
            .iter()
            .filter(|&&id| program[id].is_static && !matches!(program[id].op, Op::Apply { .. }));
        let mut registers = 0;
        let first = missing.iter().filter(is_evenly_read).take_while(|&&id| {
            registers += program[id].element.size();
            registers <= 4 * LOADED_FIRST
        });
        for &id in indices.chain(first).chain(&missing) {
            match &program[id].op {
                _ if self.names[id as usize].is_some() => {}
                Op::Load { buffer, index } => self.load(
                    source,
                    *buffer,
                    &index.terms,
                    &loads[&(*buffer, index.terms.clone(), None)],
                ),
                _ => self.step(source, id),
            }
        }
    }

    fn load(
        &mut self,
        source: &mut Source<'_>,
        buffer: Buffer,
        terms: &Terms,
        steps: &BTreeMap<i64, Id>,
    ) {
        let (offsets, steps): (Vec<_>, Vec<Id>) = steps.iter().unzip();
        let (sum, element) = (self.sum(source, terms), self.program[steps[0]].element);
        for (pointer, first, count) in source.vectors(buffer, terms, &offsets, &sum) {
            if count == 0 || (count == 1 && !element.is_complex()) {
                self.define(source, steps[first], &format!("*({pointer})"));
                continue;
            }
            let vector = source
                .variable("auto", &format!("load((const Pack<{element}, {count}>*)({pointer}))"));
            (0..count).for_each(|at| {
                self.names[steps[first + at] as usize] = Some(format!("{vector}.part[{at}]"))
            });
        }
    }

    /// Computes all the values before it writes any, so that an output may be an input.
    pub fn store<'s>(
        &mut self,
        source: &mut Source<'_>,
        stores: impl Iterator<Item = &'s Store> + Clone,
        condition: Option<&str>,
    ) {
        self.compute(source, stores.clone().flat_map(Store::inputs));
        let mut groups = Neighbours::new();
        for Store { buffer, index, value, guard } in stores {
            groups
                .entry((*buffer, index.terms.clone(), *guard))
                .or_default()
                .insert(index.offset, *value);
        }
        for ((buffer, terms, guard), values) in groups {
            let (offsets, values): (Vec<_>, Vec<Id>) = values.iter().unzip();
            let (sum, element) = (self.sum(source, &terms), self.program[values[0]].element);
            let conditions =
                Vec::from_iter(condition.into_iter().chain(guard.map(|guard| self.name(guard))));
            let only = if conditions.is_empty() {
                String::new()
            } else {
                format!("if ({}) ", conditions.join(" && "))
            };
            for (pointer, first, count) in source.vectors(buffer, &terms, &offsets, &sum) {
                let names =
                    Vec::from_iter(values[first..][..count.max(1)].iter().map(|&it| self.name(it)))
                        .join(", ");
                match count {
                    0 | 1 if count == 0 || !element.is_complex() => {
                        put!(source, "{only}*({pointer}) = {names};")
                    }
                    _ => put!(
                        source,
                        "{only}store_global(u64({pointer}), Pack<{element}, {count}>{{{{{names}}}}});"
                    ),
                }
            }
        }
    }

    /// Each product and each leading part of a sum is written once, since the compiler cannot see that
    /// two arguments are equal.
    fn sum(&mut self, source: &mut Source<'_>, terms: &[(Id, i64)]) -> String {
        if let Some(name) = self.sums.get(terms) {
            return name.clone();
        }
        let value = match *terms {
            [] => return "I(0)".to_owned(),
            [(step, 1)] => return self.name(step).to_owned(),
            [(step, -1)] => format!("-{}", self.name(step)),
            [(step, factor)] => format!("{} * {}", self.name(step), source.arguments.index(factor)),
            [ref leading @ .., last] => {
                format!("{} + {}", self.sum(source, leading), self.sum(source, &[last]))
            }
        };
        let name = source.variable("I", &value);
        self.sums.insert(terms.into(), name.clone());
        name
    }

    fn index(&mut self, source: &mut Source<'_>, index: &Index) -> String {
        match (self.sum(source, &index.terms), index.offset) {
            (sum, 0) => sum,
            (sum, offset) => format!("{sum} + {}", source.arguments.index(offset)),
        }
    }

    fn step(&mut self, source: &mut Source<'_>, id: Id) {
        let (op, element) = (&self.program[id].op, self.program[id].element);
        let at = op.index().map(|index| self.index(source, index)).unwrap_or_default();
        let value = match op {
            &Op::Fold { ref index, rule, length } => {
                let is_near = rule == Rule::Nearest
                    || self
                        .program
                        .bounds(index)
                        .iter()
                        .all(|end| (1 - length..2 * length - 1).contains(end));
                let rule = format!("{rule:?}").to_uppercase();
                format!("fold(Rule::{rule}, {is_near}, {at}, {})", source.arguments.index(length))
            }
            Op::Quotient { divisor, .. } => {
                format!("quotient({at}, {})", source.arguments.divisor(*divisor))
            }
            Op::Inside { length, .. } => {
                format!("inside({at}, {})", source.arguments.index(*length))
            }
            Op::Subscript(value) => {
                let fits = self.program[id].bounds[1] <= i32::MAX.into();
                format!("{}({})", if fits { "I" } else { "i64" }, self.name(*value))
            }
            Op::Scalar(number) => source.arguments.scalar(*number, element),
            Op::Constant(value) => format!(
                "bit_cast<{element}>(Pack<u64, 2>{{{{{:#x}ull, {:#x}ull}}}})",
                value.words()[0],
                value.words()[1]
            ),
            Op::Apply { formula, inputs } => self.apply(source, formula, inputs),
            _ => at,
        };
        self.define(source, id, &value);
    }

    fn apply(
        &mut self,
        source: &mut Source<'_>,
        formula: &'static Formula,
        inputs: &[Id],
    ) -> String {
        let (name, element) = (
            formula.name,
            if formula.family == Family::Cast { formula.output } else { formula.element },
        );
        let mut operands = String::new();
        inputs[1..].iter().for_each(|&input| _ = write!(operands, ", {}", self.name(input)));
        if formula.family != Family::Generate {
            return format!("formula::{name}<{element}>({}{operands})", self.name(inputs[0]));
        }
        // Neighbouring floats come from one counter of the generator.
        let (sharing, is_random) = (
            VECTOR as i64 / element.size() as i64,
            self.program[inputs[1]].element == DType::Pair && name != "ramp",
        );
        match &self.program[inputs[0]].op {
            Op::Position(index)
                if is_random
                    && element.is_float()
                    && index.terms.iter().all(|term| term.1 % sharing == 0) =>
            {
                let terms =
                    index.terms.iter().map(|&(step, factor)| (step, factor / sharing)).collect();
                let key =
                    (formula, inputs[1], Index { offset: index.offset.div_euclid(sharing), terms });
                if !self.draws.contains_key(&key) {
                    let counter = self.index(source, &key.2);
                    let floats = format!(
                        "formula::floats_of<{element}, {}>({counter}{operands})",
                        name == "normal"
                    );
                    self.draws.insert(key.clone(), source.variable("auto", &floats));
                }
                format!("{}.part[{}]", self.draws[&key], index.offset.rem_euclid(sharing))
            }
            _ => format!(
                "formula::{name}<{element}>(Pack<u64, 1>{{{{u64({})}}}}{operands}).part[0]",
                self.name(inputs[0])
            ),
        }
    }
}
