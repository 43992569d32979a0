//! From a graph to a program. A node is lowered at some coordinates, which views, shifts and gathers
//! change on the way down to the loads.

use std::rc::Rc;

use foldhash::HashMap;

use super::builder::Builder;
use super::graph::{Kind, Span};
use super::program::{Buffer, Id, Index, Loop, Op, Term};
use super::short;
use super::trace::{Operand, Trace};
use crate::compute::{Reduction, Rule, Second, formulas};
use crate::dtype::DType;
use crate::layout::{Axes, Layout};

/// One for each axis of a node, and zero where that has one element.
pub(super) type Coordinates = Rc<[Index]>;

/// Where a pass finds an item's values.
#[derive(Clone)]
pub(super) enum Source {
    /// It computes them wherever it needs them.
    Computed,
    /// In memory that is still to be written, perhaps by this pass.
    Pending,
    Array(Buffer, Axes<isize>),
}

pub(super) struct Lowering<'a> {
    trace: &'a Trace<'a>,
    sources: &'a [Source],
    pub builder: Builder,
    known: HashMap<(usize, Coordinates), Id>,
    /// How many more nodes it may lower. That bounds the recursion, and the time to compile.
    pub left: usize,
}

impl<'a> Lowering<'a> {
    /// With a loop for each axis of the shape that has several elements.
    pub fn new(
        trace: &'a Trace<'a>,
        sources: &'a [Source],
        shape: &[usize],
        budget: usize,
    ) -> Self {
        let long = shape.iter().filter(|&&length| length > 1);
        let builder = Builder::new(long.map(|&length| Loop::new(length as i64, false)).collect());
        Self { trace, sources, builder, known: HashMap::default(), left: budget }
    }

    /// The coordinates that go through a shape as these loops run, if it has their lengths.
    pub fn coordinates(&self, shape: &[usize], loops: u64) -> Option<Coordinates> {
        let all = self.builder.program.loops.iter().zip(0..);
        let mut loops = all.filter(|(_, at)| loops >> at & 1 == 1);
        let coordinate = |&length: &usize| match length {
            0 | 1 => Some(Index::default()),
            _ => loops.next().filter(|it| it.0.length == length as i64).map(|it| Index::of(it.1)),
        };
        let coordinates = shape.iter().map(coordinate).collect::<Option<_>>()?;
        loops.next().is_none().then_some(coordinates)
    }

    /// The step of an item's values there. There is none beyond the budget, or for a pending item that
    /// this pass has not computed at just those coordinates.
    pub fn value(&mut self, item: usize, at: &Coordinates) -> Option<Id> {
        if let Some(&step) = self.known.get(&(item, at.clone())) {
            return Some(step);
        }
        match &self.sources[item] {
            Source::Computed => self.compute(item, at),
            Source::Pending => None,
            Source::Array(buffer, strides) => {
                self.left = self.left.checked_sub(1)?;
                let load = Op::Load { buffer: *buffer, index: Index::of_element(at, strides) };
                let step = self.builder.push(load, self.trace.items[item].node.element);
                self.known.insert((item, at.clone()), step);
                Some(step)
            }
        }
    }

    /// Likewise, from the item's inputs, whatever its own source is.
    pub fn compute(&mut self, item: usize, at: &Coordinates) -> Option<Id> {
        self.left = self.left.checked_sub(1)?;
        let traced = &self.trace.items[item];
        let step = if let Kind::Formula(formula) = traced.node.kind {
            let (mut inputs, mut count) = ([0; 3], 0);
            while count < 3 && traced.inputs[count] != Operand::None {
                inputs[count] = self.operand(traced.inputs[count], at)?;
                count += 1;
            }
            self.builder.apply(formula, &inputs[..count])
        } else {
            self.movement(item, at)?
        };
        self.known.insert((item, at.clone()), step);
        Some(step)
    }

    /// It is broadcast to the coordinates.
    pub fn operand(&mut self, operand: Operand, at: &Coordinates) -> Option<Id> {
        match operand {
            Operand::Item(item) => self.value(item as usize, &self.broadcast(item as usize, at)),
            Operand::Scalar(number) => Some(
                self.builder.push(Op::Scalar(number), self.trace.scalars[number as usize].element),
            ),
            Operand::None => None,
        }
    }

    #[inline(never)]
    pub fn broadcast(&self, item: usize, at: &Coordinates) -> Coordinates {
        let shape = self.trace.items[item].node.shape();
        if shape.len() == at.len() && !shape.contains(&1) {
            return at.clone();
        }
        let own = at[at.len() - shape.len()..].iter().zip(shape);
        own.map(|(at, &length)| if length == 1 { Index::default() } else { at.clone() }).collect()
    }

    /// Any node but a formula or an array.
    #[inline(never)]
    fn movement(&mut self, item: usize, at: &Coordinates) -> Option<Id> {
        let trace = self.trace;
        let (node, [first, second, _]) = (trace.items[item].node, trace.items[item].inputs);
        match &node.kind {
            Kind::Indices(axis) => {
                let strides = Layout::of_indices(node.shape(), axis.map(|it| it as usize)).strides;
                Some(self.builder.push(Op::Position(Index::of_element(at, &strides)), DType::I64))
            }
            Kind::View(spans) => {
                let place = |span: &Span| match span.along {
                    Some((axis, step)) => at[axis].clone() * step + span.first,
                    None => Index::constant(span.first),
                };
                self.operand(first, &spans.iter().map(place).collect())
            }
            Kind::Reshape => self.reshape(item, at),
            &Kind::Shift { axis, rule, distance } => {
                let mut places = at.to_vec();
                places[usize::from(axis)].offset += distance;
                self.bordered(item, places, Some(axis.into()), rule, second)
            }
            &Kind::Gather(rule) => {
                let value = |index| self.operand(Operand::Item(index as u32), at);
                let indices = trace.indices(item).map(value).collect::<Option<_>>()?;
                self.gather(item, rule, indices)
            }
            Kind::With(spans) => self.with(item, spans, at),
            Kind::Reduce(it) => self.short_reduction(item, &it.0, &it.1, at),
            _ => self.operand(first, at),
        }
    }

    /// A gather's value, from those of its indices.
    pub fn gather(&mut self, item: usize, rule: Rule, indices: Vec<Id>) -> Option<Id> {
        let places = indices.into_iter().map(|value| self.builder.subscript(value)).collect();
        self.bordered(item, places, None, rule, self.trace.items[item].inputs[2])
    }

    fn first_input(&self, item: usize) -> Option<(usize, &'a [usize])> {
        let trace = self.trace;
        trace.inputs(item).next().map(|input| (input, trace.items[input].node.shape()))
    }

    fn reshape(&mut self, item: usize, at: &Coordinates) -> Option<Id> {
        let (operand, shape) = self.first_input(item)?;
        let place = Index::of_element(
            at,
            &Layout::of_indices(self.trace.items[item].node.shape(), None).strides,
        );
        let lengths = Vec::from_iter(shape.iter().rev().map(|&length| length as i64));
        let at = self.builder.digits(place, &lengths).into_iter().rev().collect();
        self.operand(Operand::Item(operand as u32), &at)
    }

    /// The item's first input, at places that may lie beyond its ends along one axis, or else any.
    fn bordered(
        &mut self,
        item: usize,
        mut places: Vec<Index>,
        axis: Option<usize>,
        rule: Rule,
        constant: Operand,
    ) -> Option<Id> {
        let ((operand, shape), mut masks) = (self.first_input(item)?, Vec::new());
        for axis in axis.map_or(0..shape.len(), |axis| axis..axis + 1) {
            let (place, length) = (std::mem::take(&mut places[axis]), shape[axis] as i64);
            if rule == Rule::Constant {
                masks.push(self.builder.inside(place.clone(), length));
            }
            places[axis] = self.builder.fold(place, rule, length);
        }
        let at = places.into();
        self.choose(masks, |it| it.value(operand, &at), |it| it.operand(constant, &at))
    }

    fn with(&mut self, item: usize, spans: &[Span], at: &Coordinates) -> Option<Id> {
        let (base, part) = (self.first_input(item)?.0, self.trace.inputs(item).nth(1)?);
        let shape = self.trace.items[part].node.shape();
        let (mut masks, mut places) = (Vec::new(), vec![Index::default(); shape.len()]);
        for (span, at) in spans.iter().zip(at.iter()) {
            let (count, step) =
                span.along.map_or((1, 1), |(axis, step)| (shape[axis] as i64, step));
            let (past, reach) =
                ((at.clone() + -span.first) * step.signum(), (count - 1) * step.abs() + 1);
            masks.push(self.builder.inside(past.clone(), reach));
            let past = self.builder.fold(past, Rule::Nearest, reach);
            let [place, between] = self.builder.divide(past, step.abs());
            masks.push(self.builder.inside(between, 1));
            if let Some((axis, _)) = span.along {
                places[axis] = place;
            }
        }
        let places = places.into();
        let is_missed = masks.iter().any(|&mask| self.builder.truth(mask) == Some(false));
        let value = self.choose(masks, |it| it.value(part, &places), |it| it.value(base, at))?;
        // A part that is passed over leaves no step, so a reduction along a stack costs only its parts.
        self.left += usize::from(is_missed);
        Some(value)
    }

    /// The first where all the masks hold, and else the second. Neither is lowered in vain.
    fn choose(
        &mut self,
        mut masks: Vec<Id>,
        inside: impl FnOnce(&mut Self) -> Option<Id>,
        outside: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<Id> {
        masks.retain(|&mask| self.builder.truth(mask) != Some(true));
        if masks.iter().any(|&mask| self.builder.truth(mask) == Some(false)) {
            return outside(self);
        }
        let value = inside(self)?;
        if masks.is_empty() {
            return Some(value);
        }
        let (other, formula) =
            (outside(self)?, formulas::if_else(self.builder.program[value].element));
        Some(
            masks
                .into_iter()
                .fold(value, |value, mask| self.builder.apply(formula, &[mask, value, other])),
        )
    }

    fn short_reduction(
        &mut self,
        item: usize,
        reduction: &Reduction,
        axes: &[bool],
        at: &Coordinates,
    ) -> Option<Id> {
        let (operand, shape) = self.first_input(item)?;
        let terms = short::places(shape, axes, at).map(|at| self.value(operand, &at));
        let terms: Vec<_> = terms.collect::<Option<_>>()?;
        self.left = self.left.checked_sub(terms.len())?;
        Some(short::reduce(&mut self.builder, reduction, terms))
    }

    /// A reduction whose operand spans all the loops, of which those along its axes become the reduced
    /// ones. Gives its step and its coordinates, unless other loops are reduced already.
    pub fn long_reduction(
        &mut self,
        item: usize,
        reduction: Reduction,
        axes: &[bool],
    ) -> Option<(Id, Coordinates)> {
        let (operand, shape) = self.first_input(item)?;
        let at = self.coordinates(shape, !0)?;
        let line =
            Axes::from_iter(shape.iter().zip(axes).map(|(&it, &is_in)| if is_in { it } else { 1 }));
        let strides = Layout::of_indices(&line, None).strides.into_iter().zip(axes);
        let place = Index::of_element(
            &at,
            &Axes::from_iter(strides.map(|(it, &is_in)| it * isize::from(is_in))),
        );
        let (reduced, so_far) =
            (self.builder.program.loops_of(&place), self.builder.program.reduced());
        if so_far != 0 && so_far != reduced {
            return None;
        }
        let value = self.value(operand, &at)?;
        for (it, at) in self.builder.program.loops.iter_mut().zip(0..) {
            it.is_reduced = reduced >> at & 1 == 1;
        }
        let second = match reduction.reducer.second {
            Second::Index => self.builder.push(Op::Position(place), DType::I64),
            _ => value,
        };
        let terms = vec![Term { operands: [value, second], guard: None }];
        let op = Op::Reduce { reduction, count: line.iter().product(), terms };
        let (step, at) = (self.builder.push(op, reduction.output), self.broadcast(item, &at));
        self.known.insert((item, at.clone()), step);
        Some((step, at))
    }

    /// Takes back an item that was computed for a pass, but is not to be part of it.
    pub fn forget(&mut self, item: usize, at: Coordinates) {
        self.known.remove(&(item, at));
    }
}
