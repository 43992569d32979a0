//! Adds steps to a program, simplified by the bounds of their indices and merged with their equals.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::program::{Id, Index, Loop, Op, Program, Step};
use crate::compute::{Family, Formula, Rule, formulas};
use crate::dtype::{DType, Scalar};

pub(super) struct Builder {
    pub program: Program,
    known: HashMap<Op, Id>,
    /// Whether loops give up their ends, where that spares the rest a border.
    pub may_narrow: bool,
}

impl Builder {
    pub fn new(loops: Vec<Loop>) -> Self {
        let counter = |(it, at): (&Loop, u32)| Step {
            op: Op::Counter,
            element: DType::I64,
            bounds: [it.range.start, it.range.end - 1],
            loops: 1 << at,
            stage: 0,
            is_static: true,
        };
        let steps = loops.iter().zip(0..).map(counter).collect();
        let program = Program { loops, steps, stores: Vec::new() };
        Self { program, known: HashMap::default(), may_narrow: false }
    }

    pub fn push(&mut self, op: Op, element: DType) -> Id {
        self.push_bounded(op, element, [0; 2])
    }

    fn push_bounded(&mut self, op: Op, element: DType, bounds: [i64; 2]) -> Id {
        let program = &mut self.program;
        *self.known.entry(op).or_insert_with_key(|op| {
            let is_static =
                !matches!(op, Op::Subscript(_) | Op::Scalar(_) | Op::Load { .. } | Op::Cell { .. });
            let mut step = Step { op: op.clone(), element, bounds, loops: 0, stage: 0, is_static };
            for input in op.inputs() {
                step.loops |= program[input].loops;
                step.stage = step.stage.max(program[input].stage);
                step.is_static &= program[input].is_static;
            }
            match op {
                Op::Reduce { .. } => {
                    (step.loops, step.stage) = (step.loops & !program.reduced(), step.stage + 1)
                }
                Op::Cell { .. } => step.loops = (1 << program.loops.len()) - 1,
                _ => {}
            }
            program.steps.push(step);
            program.steps.len() as Id - 1
        })
    }

    fn term(&mut self, op: Op, bounds: [i64; 2]) -> Index {
        Index::of(self.push_bounded(op, DType::I64, bounds))
    }

    pub fn constant(&mut self, value: Scalar) -> Id {
        self.push(Op::Constant(value), value.element)
    }

    /// The truth of a mask, if it is the same everywhere.
    pub fn truth(&self, mask: Id) -> Option<bool> {
        if let Op::Constant(value) = self.program[mask].op {
            Some(value.bytes[0] != 0)
        } else {
            None
        }
    }

    pub fn apply(&mut self, formula: &'static Formula, inputs: &[Id]) -> Id {
        match formula.family {
            Family::Cast if formula.element == formula.output => inputs[0],
            Family::IfElse if let Some(truth) = self.truth(inputs[0]) => {
                inputs[2 - usize::from(truth)]
            }
            _ => self
                .push(Op::Apply { formula, inputs: SmallVec::from_slice(inputs) }, formula.output),
        }
    }

    /// A mask that holds where both do.
    pub fn both(&mut self, a: Id, b: Id) -> Id {
        // As a choice, it is simplified again when a rewriting finds that the first is constant.
        if self.truth(b) == Some(true) {
            a
        } else {
            self.apply(formulas::if_else(DType::U8), &[a, b, a])
        }
    }

    /// An integer value as an index. One that is only a loop's counter keeps its loads evenly spaced.
    pub fn subscript(&mut self, value: Id) -> Index {
        let (step, program) = (&self.program[value], &self.program);
        let [least, greatest] = step.element.limits();
        let source = match &step.op {
            Op::Apply { formula, inputs } if formula.family == Family::Cast => {
                &program[inputs[0]].op
            }
            op => op,
        };
        match source {
            Op::Position(index)
                if program.bounds(index).iter().all(|it| (least..=greatest).contains(it)) =>
            {
                index.clone()
            }
            _ => self.term(Op::Subscript(value), [least, greatest]),
        }
    }

    /// A constant border gives the nearest place, so that a load there is sound.
    pub fn fold(&mut self, mut index: Index, rule: Rule, length: i64) -> Index {
        if length == 1 {
            return Index::default();
        }
        // Wrapping twice is wrapping once, by the net distance.
        if let (Rule::Wrap, &[(step, factor @ (1 | -1))]) = (rule, &index.terms[..])
            && let Op::Fold { index: inner, rule: Rule::Wrap, length: period } =
                &self.program[step].op
            && *period == length
            && self.program[step].is_static
        {
            index = inner.clone() * factor + index.offset;
        }
        self.narrow(&index, length);
        let [low, high] = self.program.bounds(&index);
        if rule.period(length).is_none() {
            return match [low, high].map(|end| end.clamp(0, length - 1)) {
                bounds if bounds == [low, high] => index,
                [low, high] if low == high => Index::constant(low),
                bounds => self.term(Op::Fold { index, rule: Rule::Nearest, length }, bounds),
            };
        }
        // Each copy of the array is the array itself, or its reverse.
        let side = length - i64::from(rule == Rule::Mirror);
        let copy = if low >= 0 && high < length { 0 } else { low.div_euclid(side) };
        if high.saturating_sub(copy.saturating_mul(side)) >= length {
            // Whole vectors wrap together, and so stay vectors.
            let unit = 1
                << index
                    .terms
                    .iter()
                    .fold(length | 16, |bits, term| bits | term.1)
                    .trailing_zeros();
            if rule == Rule::Wrap && unit > 1 {
                let [vectors, place] = self.divide(index, unit);
                return self.fold(vectors, rule, length / unit) * unit + place;
            }
            return self.term(Op::Fold { index, rule, length }, [0, length - 1]);
        }
        let within = index + -copy * side;
        if rule == Rule::Wrap || copy % 2 == 0 { within } else { within * -1 + (length - 1) }
    }

    pub fn inside(&mut self, mut index: Index, mut length: i64) -> Id {
        // Counted in steps of its one term, the masks of neighbouring elements are often equal.
        if let [(step, factor @ 2..)] = index.terms[..] {
            let [first, end] = [0, length].map(|end| -(index.offset - end).div_euclid(factor));
            (index, length) = (Index::of(step) + -first, end - first);
        }
        self.narrow(&index, length);
        match self.program.bounds(&index) {
            [low, high] if low >= 0 && high < length => self.constant(Scalar::new(1_u8)),
            [low, high] if high < 0 || low >= length || length == 0 => {
                self.constant(Scalar::new(0_u8))
            }
            _ => self.push(Op::Inside { index, length }, DType::U8),
        }
    }

    /// The quotient and the remainder of an index that is not negative.
    pub fn divide(&mut self, index: Index, divisor: i64) -> [Index; 2] {
        let (mut whole, mut rest) = (Index::default(), Index::constant(index.offset));
        for (step, factor) in index.terms {
            match factor % divisor {
                0 => whole.terms.push((step, factor / divisor)),
                _ => rest.terms.push((step, factor)),
            }
        }
        let [low, high] = self.program.bounds(&rest).map(|end| end.div_euclid(divisor));
        let (whole, rest) = (whole + low, rest + -low * divisor);
        if low == high {
            return [whole, rest];
        }
        let quotient = self.term(Op::Quotient { index: rest.clone(), divisor }, [0, high - low]);
        [whole + quotient.clone(), self.bounded(rest + quotient * -divisor, divisor)]
    }

    pub fn bounded(&mut self, index: Index, length: i64) -> Index {
        match self.program.bounds(&index) {
            [low, high] if low >= 0 && high < length => index,
            _ => self.term(Op::Bounded { index, length }, [0, length - 1]),
        }
    }

    /// The coordinates of a place in these lengths, of which the first changes fastest.
    pub fn digits(&mut self, mut place: Index, lengths: &[i64]) -> Vec<Index> {
        let mut digits = Vec::with_capacity(lengths.len());
        for (at, &length) in lengths.iter().enumerate() {
            let [rest, digit] = match at + 1 == lengths.len() {
                true => [Index::default(), self.bounded(place, length)],
                false => self.divide(place, length),
            };
            digits.push(digit);
            place = rest;
        }
        digits
    }

    /// Keeps the part of a loop in which an index of its counter is before, within or beyond the
    /// length: whichever is most of it.
    fn narrow(&mut self, index: &Index, length: i64) {
        let (true, &[(counter, factor)]) = (self.may_narrow, &index.terms[..]) else { return };
        let Some(Loop { length: whole, range, .. }) = self.program.loops.get_mut(counter as usize)
        else {
            return;
        };
        let offset = if factor > 0 { index.offset } else { length - 1 - index.offset };
        let reaching =
            |end: i64| (-(offset - end).div_euclid(factor.abs())).clamp(range.start, range.end);
        let cuts = [range.start, reaching(0), reaching(length), range.end];
        if let Some(part) = cuts.windows(2).find(|part| 2 * (part[1] - part[0]) > *whole) {
            *range = part[0]..part[1];
            self.program.steps[counter as usize].bounds = [part[0], part[1] - 1];
        }
    }
}
