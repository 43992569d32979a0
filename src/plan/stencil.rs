//! A loop's step as a stencil: each new cell of a grid from the old cells near it.
//!
//! Every read of the state is at a fixed offset, so a tile with a rim around it can take several steps by
//! itself. A border becomes a choice among such offsets, except that a torus wraps the tile instead.

use std::ops::Range;

use foldhash::HashMap;

use super::builder::Builder;
use super::graph::{Kind, Span};
use super::lower::{Coordinates, Lowering, Source};
use super::program::{Buffer, Id, Index, Loop, Op, Program, Store};
use super::symbols::{Binding, Role};
use super::trace::{Operand, Trace};
use super::{Array, partition};
use crate::compute::{Rule, formulas};
use crate::layout::Axes;

/// The farthest that a step may read, and the most that the state's arrays may differ in length.
const REACH: i64 = 8;

/// The most nodes that a step may take.
const BUDGET: usize = 1000;

/// Beyond any coordinate of a rim.
const FAR: i64 = 1 << 40;

/// One array of the state.
pub(super) struct Field {
    /// Where its old values are, and where its new ones go.
    pub old: Buffer,
    pub new: Buffer,
    /// Along the loops.
    pub lengths: Axes<i64>,
    pub strides: Axes<isize>,
}

pub(super) struct Stencil {
    /// Its loops are the grid's axes from the last to the first, and then the time. Their counters may
    /// lie outside the grid. Store `n` gives field `n` from [cells](Op::Cell) of the old ones.
    pub program: Program,
    pub lengths: Axes<i64>,
    pub fields: Vec<Field>,
    /// How far a step reads along each loop, backwards and forwards.
    pub reach: Axes<[i64; 2]>,
    is_periodic: Axes<bool>,
    /// The outputs, the inputs, and then the old fields.
    pub arrays: Vec<Array>,
}

/// For each axis of the grid, a coordinate that is known to be that far from the cell's own, if one is.
type Pins = Axes<Option<i64>>;

struct Analysis<'a> {
    trace: &'a Trace<'a>,
    /// Lowers the parts that do not read the state.
    fixed: Lowering<'a>,
    /// For each item, whether it reads the state, and for an array of the state, which and where.
    reads_state: Vec<bool>,
    views: HashMap<usize, (u32, Axes<Span>)>,
    lengths: Axes<i64>,
    is_periodic: Axes<bool>,
    known: HashMap<(usize, Coordinates, Pins), Id>,
}

impl Stencil {
    /// There is none unless the outputs are just the state, and the step is of this kind. `row` is the
    /// bytes from one step's entries in the table to the next's.
    pub fn new(
        trace: &Trace<'_>,
        arrays: &[Array],
        bindings: &[Binding],
        row: usize,
    ) -> Option<Self> {
        let (outputs, mut arrays) =
            (&arrays[..trace.roots.len()], arrays[..trace.addresses.len()].to_vec());
        let axes = outputs[0].layout.shape.len();
        let along = |array: &Array| {
            Axes::from_iter(array.layout.shape.iter().rev().map(|&length| length as i64))
        };
        let lengths = Axes::from_iter((0..axes).map(|at| {
            outputs.iter().filter_map(|it| along(it).get(at).copied()).max().unwrap_or(1)
        }));
        let fits = |it: &Array| {
            it.layout.shape.len() == axes
                && along(it).iter().zip(&lengths).all(|(own, all)| all - own <= REACH)
        };
        if !(1..=4).contains(&axes)
            || !outputs.iter().all(fits)
            || partition::long_reductions(trace).contains(&true)
        {
            return None;
        }

        let (mut reads_state, mut views, mut is_periodic) =
            (Vec::<bool>::new(), HashMap::default(), Axes::from_elem(false, axes));
        for (number, item) in trace.items.iter().enumerate() {
            let binding = bindings.iter().find(|it| item.node.is_array() && it.input == item.array);
            if let Some(&Binding { role: Role::State(field), offset, .. }) = binding {
                views.insert(
                    number,
                    (field as u32, spans_in(&outputs[field], item.node.layout(), offset)?),
                );
            }
            reads_state.push(
                views.contains_key(&number) || trace.inputs(number).any(|input| reads_state[input]),
            );
            if let (true, &Kind::Shift { axis, rule: Rule::Wrap, .. }) =
                (reads_state[number], &item.node.kind)
            {
                *is_periodic.get_mut(item.node.shape().len() - 1 - usize::from(axis))? = true;
            }
        }
        let source = |item: &super::trace::Item<'_>| match item.node.kind {
            Kind::Array => Source::Array(item.array, item.node.layout().strides.clone()),
            _ => Source::Computed,
        };
        let sources = Vec::from_iter(trace.items.iter().map(source));
        let mut fixed = Lowering::new(trace, &sources, &[], BUDGET);
        fixed.builder =
            Builder::new(vec![Loop { length: FAR, range: -FAR..FAR, is_reduced: false }; axes + 1]);
        let mut analysis = Analysis {
            trace,
            fixed,
            reads_state,
            views,
            lengths,
            is_periodic,
            known: HashMap::default(),
        };
        let (mut stores, mut fields) = (Vec::new(), Vec::new());
        for ((&root, output), new) in trace.roots.iter().zip(outputs).zip(0..) {
            let at = (0..axes as Id).rev().map(Index::of).collect();
            let value =
                analysis.operand(Operand::Item(root as u32), &at, &Pins::from_elem(None, axes))?;
            stores.push(Store { buffer: new, index: Index::default(), value, guard: None });
            let strides = output.layout.strides.iter().rev().copied().collect();
            fields.push(Field {
                old: arrays.len() as Buffer,
                new,
                lengths: along(output),
                strides,
            });
            arrays.push(output.clone());
        }

        let Analysis { fixed, lengths, is_periodic, .. } = analysis;
        let mut program = Program { stores, ..fixed.builder.program };
        for step in &mut program.steps {
            if let Op::Load { buffer, index } = &mut step.op
                && bindings.iter().any(|it| it.input == *buffer && it.role == Role::Table)
            {
                *index = Index::of(axes as Id) * (row / step.element.size()) as i64;
            }
        }
        let (program, mut reach) = (program.rebuilt(false), Axes::from_elem([0; 2], axes));
        for (_, at) in program.cells() {
            reach
                .iter_mut()
                .zip(at)
                .for_each(|(reach, &by)| *reach = [reach[0].max(-by), reach[1].max(by)]);
        }
        Some(Self { program, lengths, fields, reach, is_periodic, arrays })
    }

    /// A field's old value at the coordinates of any cell. Off the grid it is some other cell's, unless
    /// the grid wraps there.
    pub fn load(&self, builder: &mut Builder, field: usize, at: &[Index]) -> Id {
        let Field { old, lengths, strides, .. } = &self.fields[field];
        let place = |along: usize| {
            let at = at[along].clone();
            let at = if self.is_periodic[along] {
                builder.fold(at, Rule::Wrap, self.lengths[along])
            } else {
                at
            };
            builder.fold(at, Rule::Nearest, lengths[along])
        };
        let index = Index::of_element(&Vec::from_iter((0..lengths.len()).map(place)), strides);
        builder.push(Op::Load { buffer: *old, index }, self.arrays[*old as usize].element)
    }

    /// The cells whose old values a tile needs, to take these steps for `range` of a loop.
    pub fn with_rim(&self, along: usize, range: &Range<i64>, steps: i64) -> Range<i64> {
        range.start - steps * self.reach[along][0]..range.end + steps * self.reach[along][1]
    }
}

/// How a view that starts `offset` bytes into a row-major array reads it, if it only leaves parts out.
fn spans_in(array: &Array, view: &crate::layout::Layout, offset: u64) -> Option<Axes<Span>> {
    let (whole, place) = (&array.layout, offset as usize / array.element.size());
    let moving = || (0..view.shape.len()).filter(|&at| view.shape[at] > 1);
    let spans =
        Axes::from_iter(whole.shape.iter().zip(&whole.strides).map(|(&length, &stride)| Span {
            first: (place / stride as usize % length) as i64,
            along: moving().find(|&at| length > 1 && view.strides[at] == stride).map(|at| (at, 1)),
        }));
    let is_within = |(span, &length): (&Span, &usize)| {
        span.along.is_none_or(|(at, _)| span.first as usize + view.shape[at] <= length)
    };
    let is_whole = moving().count() == spans.iter().filter(|span| span.along.is_some()).count();
    (is_whole && spans.iter().zip(&whole.shape).all(is_within)).then_some(spans)
}

impl Analysis<'_> {
    /// The loop that a coordinate moves with, if it is a counter plus an offset.
    fn loop_of(&self, at: &Index) -> Option<usize> {
        if let [(counter, 1)] = at.terms[..] { Some(counter as usize) } else { None }
    }

    /// The place in the grid that a coordinate stands for.
    fn actual(&mut self, at: &Index) -> Index {
        match self.loop_of(at) {
            Some(along) if self.is_periodic[along] => {
                self.fixed.builder.fold(at.clone(), Rule::Wrap, self.lengths[along])
            }
            _ => at.clone(),
        }
    }

    /// Its values at these coordinates, to which it is broadcast. They mean nothing off its own shape.
    fn operand(&mut self, operand: Operand, at: &Coordinates, pins: &Pins) -> Option<Id> {
        let Operand::Item(item) = operand else { return self.fixed.operand(operand, at) };
        let (item, shape) = (item as usize, self.trace.items[item as usize].node.shape());
        let at = self.fixed.broadcast(item, at);
        if !self.reads_state[item] {
            let within = at.iter().zip(shape).map(|(at, &length)| {
                let actual = self.actual(at);
                self.fixed.builder.fold(actual, Rule::Nearest, length as i64)
            });
            let within = within.collect();
            return self.fixed.value(item, &within);
        }
        // Places wrap at the length of a torus, and so could not reach the end of anything longer.
        let is_longer = |(at, &length): (&Index, &usize)| {
            self.loop_of(at)
                .is_some_and(|along| self.is_periodic[along] && length as i64 > self.lengths[along])
        };
        if at.iter().zip(shape).any(is_longer) {
            return None;
        }
        let key = (item, at, pins.clone());
        if let Some(&step) = self.known.get(&key) {
            return Some(step);
        }
        self.fixed.left = self.fixed.left.checked_sub(1)?;
        self.compute(item, &key.1, pins).inspect(|&step| _ = self.known.insert(key, step))
    }

    fn compute(&mut self, item: usize, at: &Coordinates, pins: &Pins) -> Option<Id> {
        let (node, inputs) = (self.trace.items[item].node, self.trace.items[item].inputs);
        match &node.kind {
            Kind::Array => {
                let (field, spans) = &self.views[&item];
                let places = viewed(spans, at, pins)?;
                let offset = |(place, along): (&Index, usize)| match self.loop_of(place) {
                    Some(own) => (own == along).then_some(place.offset),
                    None => (self.lengths[along] == 1).then_some(0),
                };
                let offsets = places.iter().rev().zip(0..).map(offset);
                let at =
                    offsets.map(|it| it.filter(|it| it.abs() <= REACH)).collect::<Option<_>>()?;
                Some(self.fixed.builder.push(Op::Cell { field: *field, at }, node.element))
            }
            Kind::Formula(formula) => {
                let operands = inputs.into_iter().take_while(|&it| it != Operand::None);
                let values: Vec<_> =
                    operands.map(|it| self.operand(it, at, pins)).collect::<Option<_>>()?;
                Some(self.fixed.builder.apply(formula, &values))
            }
            Kind::View(spans) => self.operand(inputs[0], &viewed(spans, at, pins)?, pins),
            &Kind::Shift { axis, rule, distance } => {
                self.shift(item, axis.into(), rule, distance, at, pins)
            }
            Kind::With(spans) => self.with(item, spans, at, pins),
            _ => None,
        }
    }

    fn shift(
        &mut self,
        item: usize,
        axis: usize,
        rule: Rule,
        distance: i64,
        at: &Coordinates,
        pins: &Pins,
    ) -> Option<Id> {
        let (node, [operand, constant, _]) =
            (self.trace.items[item].node, self.trace.items[item].inputs);
        let length = node.shape()[axis] as i64;
        let moved = |it: &mut Self, by: Option<i64>| match by {
            Some(by) => it.operand(
                operand,
                &at.iter()
                    .enumerate()
                    .map(|(own, at)| at.clone() + if own == axis { by } else { 0 })
                    .collect(),
                pins,
            ),
            None => it.operand(constant, at, pins),
        };
        let from = |place: i64| rule.resolve(place + distance, length).map(|it| it - place);
        let Some(along) = self.loop_of(&at[axis]) else {
            // A torus has no distance between its two ends that a rim could follow.
            return (rule != Rule::Wrap || length == 1)
                .then(|| moved(self, from(at[axis].offset)))?;
        };
        if distance.abs() > REACH
            || (rule == Rule::Wrap && !(self.is_periodic[along] && length == self.lengths[along]))
        {
            return None;
        }
        let (mut value, actual) = (moved(self, Some(distance))?, self.actual(&at[axis]));
        let leaving = if distance < 0 {
            0..length.min(-distance)
        } else {
            (length - distance).max(0)..length
        };
        let sides = match rule {
            Rule::Wrap => 0,
            Rule::Constant => 1,
            _ => usize::MAX,
        };
        for place in leaving.clone().take(sides) {
            let count = if rule == Rule::Constant { leaving.end - leaving.start } else { 1 };
            let (mask, other) = (
                self.fixed.builder.inside(actual.clone() + -place, count),
                moved(self, from(place))?,
            );
            value =
                self.fixed.builder.apply(formulas::if_else(node.element), &[mask, other, value]);
        }
        Some(value)
    }

    fn with(&mut self, item: usize, spans: &[Span], at: &Coordinates, pins: &Pins) -> Option<Id> {
        let (node, [base, part, _]) = (self.trace.items[item].node, self.trace.items[item].inputs);
        let shape = self.trace.items[self.trace.inputs(item).nth(1)?].node.shape();
        let (mut masks, mut places, mut pinned) =
            (Vec::new(), vec![Index::default(); shape.len()], pins.clone());
        for ((span, at), &length) in spans.iter().zip(at.iter()).zip(node.shape()) {
            let count = match (span.along, self.loop_of(at)) {
                (Some((axis, 1)), _) => {
                    places[axis] = at.clone() + -span.first;
                    shape[axis]
                }
                (Some(_), _) => return None,
                (None, along) => {
                    along
                        .into_iter()
                        .for_each(|along| pinned[along] = Some(at.offset - span.first));
                    1
                }
            };
            if count < length {
                let past = self.actual(at) + -span.first;
                masks.push(self.fixed.builder.inside(past, count as i64));
            }
        }
        if masks.iter().any(|&mask| self.fixed.builder.truth(mask) == Some(false)) {
            return self.operand(base, at, pins);
        }
        let (value, other) =
            (self.operand(part, &places.into(), &pinned)?, self.operand(base, at, pins)?);
        let choose = |value, mask| {
            self.fixed.builder.apply(formulas::if_else(node.element), &[mask, value, other])
        };
        Some(masks.into_iter().fold(value, choose))
    }
}

/// The coordinates that a view reads, unless it skips or reverses. A fixed one that is pinned becomes an
/// offset from the cell's own.
fn viewed(spans: &[Span], at: &Coordinates, pins: &Pins) -> Option<Coordinates> {
    let place =
        |(span, along): (&Span, usize)| match (span.along, pins.get(along).copied().flatten()) {
            (Some((axis, step)), _) => (step == 1).then(|| at[axis].clone() + span.first),
            (None, Some(pin)) => Some(Index::of(along as Id) + (span.first + pin)),
            (None, None) => Some(Index::constant(span.first)),
        };
    spans.iter().zip((0..spans.len()).rev()).map(place).collect()
}
