//! Lowers a step to the cells that it reads, and finds out on the way whether it is a stencil.

use foldhash::HashMap;

use super::{Field, Grid, REACH};
use crate::compute::{Rule, formulas};
use crate::layout::Axes;
use crate::plan::builder::Builder;
use crate::plan::graph::{Kind, Span};
use crate::plan::lower::{Coordinates, Lowering, Source};
use crate::plan::partition::{evaluations, is_movement};
use crate::plan::program::{Id, Index, Loop, Op};
use crate::plan::symbols::{Binding, Role};
use crate::plan::trace::{Operand, Trace};
use crate::plan::{Array, short};

/// The most nodes that a step may take.
const BUDGET: usize = 1000;

/// Beyond any coordinate of a rim.
const FAR: i64 = 1 << 40;

/// For each axis of the grid, a coordinate that is known to be that far from the cell's own, if one is.
type Pins = Axes<Option<i64>>;

pub(super) struct Analysis<'a> {
    grid: Grid,
    trace: &'a Trace<'a>,
    fields: &'a [Field],
    lengths: &'a [i64],
    /// Lowers the parts that do not read the state.
    pub fixed: Lowering<'a>,
    /// For each item, whether it reads the state, and for an array of the state, which and where.
    reads_state: Vec<bool>,
    views: HashMap<usize, (usize, Axes<Span>)>,
    pub is_periodic: Axes<bool>,
    known: HashMap<(usize, Coordinates, Pins), Id>,
    /// For each item, whether several cells need it, and it may be a stage.
    is_shared: Vec<bool>,
    /// The values that cells get from their neighbours within a step. Each follows those that it reads.
    pub stages: Vec<Id>,
}

impl<'a> Analysis<'a> {
    /// There is none if the step reads the state through other views than slices.
    pub fn new(
        grid: Grid,
        trace: &'a Trace<'a>,
        outputs: &[Array],
        fields: &'a [Field],
        lengths: &'a [i64],
        bindings: &[Binding],
        sources: &'a [Source],
    ) -> Option<Self> {
        let (mut reads_state, mut views, mut is_periodic) =
            (Vec::<bool>::new(), HashMap::default(), Axes::from_elem(false, lengths.len()));
        for (number, item) in trace.items.iter().enumerate() {
            let binding = bindings.iter().find(|it| item.node.is_array() && it.input == item.array);
            if let Some(&Binding { role: Role::State(array), offset, .. }) = binding {
                let spans = spans_in(&outputs[array], item.node.layout(), offset)?;
                views.insert(number, (array, spans));
            }
            reads_state.push(
                views.contains_key(&number) || trace.inputs(number).any(|input| reads_state[input]),
            );
            if let (true, &Kind::Shift { axis, rule: Rule::Wrap, .. }) =
                (reads_state[number], &item.node.kind)
                && let Some(along) = grid.loops(item.node.shape())[usize::from(axis)]
            {
                *is_periodic.get_mut(along)? = true;
            }
        }
        let (mut fixed, known) = (Lowering::new(trace, sources, &[], BUDGET), HashMap::default());
        let endless = Loop { length: FAR, range: -FAR..FAR, is_reduced: false };
        fixed.builder = Builder::new(vec![endless; lengths.len() + 1]);
        let (is_shared, stages) = (vec![false; trace.items.len()], Vec::new());
        Some(Self {
            grid,
            trace,
            fields,
            lengths,
            fixed,
            reads_state,
            views,
            is_periodic,
            known,
            is_shared,
            stages,
        })
    }

    /// Otherwise each cell computes all that it needs from the old fields.
    pub fn allow_stages(&mut self) {
        let [evaluations, _] = evaluations(self.trace);
        let items = self.trace.items.iter().zip(evaluations);
        self.is_shared =
            items.map(|(it, times)| times > 1.0 && !is_movement(&it.node.kind)).collect();
    }

    /// That of a field's cell after the step.
    pub fn new_value(&mut self, field: &Field) -> Option<Id> {
        let (root, pins) =
            (self.trace.roots[field.new as usize], Pins::from_elem(None, self.lengths.len()));
        self.operand(Operand::Item(root as u32), &field.coordinates[..].into(), &pins)
    }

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
        let step = self.staged(item, &key.1, pins).or_else(|| self.compute(item, &key.1, pins))?;
        self.known.insert(key, step);
        Some(step)
    }

    /// A shared item that is a stencil itself, as the neighbour there has computed it. Computing it again
    /// would multiply the work by each stencil that follows.
    fn staged(&mut self, item: usize, at: &Coordinates, pins: &Pins) -> Option<Id> {
        let (mut own, mut by) = (at.to_vec(), Axes::from_elem(0, self.lengths.len()));
        for place in &mut own {
            if let Some(along) = self.loop_of(place) {
                by[along] = std::mem::take(&mut place.offset);
            }
        }
        let is_moved = by.iter().any(|&it| it != 0);
        let is_own = !is_moved && pins.iter().all(Option::is_none);
        if !self.is_shared[item] || is_own || by.iter().any(|it| it.abs() > REACH) {
            return None;
        }
        let free = Pins::from_elem(None, by.len());
        let value = self.operand(Operand::Item(item as u32), &own.into(), &free)?;
        if !is_moved {
            return Some(value);
        }
        let program = &self.fixed.builder.program;
        let cells = Vec::from_iter(program.cells([value]));
        if cells.iter().all(|it| it.1 == cells[0].1) {
            return None;
        }
        if !self.stages.contains(&value) {
            self.stages.push(value);
        }
        let field = self.fields.len() + self.stages.iter().position(|&it| it == value)?;
        let (cell, element) = (Op::Cell { field: field as u32, at: by }, program[value].element);
        Some(self.fixed.builder.push(cell, element))
    }

    fn compute(&mut self, item: usize, at: &Coordinates, pins: &Pins) -> Option<Id> {
        let (node, inputs) = (self.trace.items[item].node, self.trace.items[item].inputs);
        match &node.kind {
            Kind::Array => self.cell(item, at, pins),
            Kind::Formula(formula) => {
                let operands = inputs.into_iter().take_while(|&it| it != Operand::None);
                let values: Vec<_> =
                    operands.map(|it| self.operand(it, at, pins)).collect::<Option<_>>()?;
                Some(self.fixed.builder.apply(formula, &values))
            }
            Kind::View(spans) => {
                let places = self.viewed(self.operand_shape(item)?, spans, at, pins)?;
                self.operand(inputs[0], &places, pins)
            }
            Kind::Reshape => {
                // Only axes of one element may come or go.
                let mut own = node.shape().iter().zip(at.iter()).filter(|it| *it.0 != 1);
                let place = |length: &usize| match length {
                    1 => Some(Index::default()),
                    _ => own.next().filter(|it| it.0 == length).map(|it| it.1.clone()),
                };
                let places = self.operand_shape(item)?.iter().map(place).collect::<Option<_>>()?;
                self.operand(inputs[0], &places, pins)
            }
            Kind::Reduce(it) => {
                let places = short::places(self.operand_shape(item)?, &it.1, at);
                let terms = places.map(|at| self.operand(inputs[0], &at, pins));
                let terms = terms.collect::<Option<_>>()?;
                Some(short::reduce(&mut self.fixed.builder, &it.0, terms))
            }
            &Kind::Shift { axis, rule, distance } => {
                self.shift(item, axis.into(), rule, distance, at, pins)
            }
            Kind::With(spans) => self.with(item, spans, at, pins),
            &Kind::Gather(rule) if !self.reads_state[self.trace.inputs(item).next()?] => {
                let trace = self.trace;
                let value = |index| self.operand(Operand::Item(index as u32), at, pins);
                let indices = trace.indices(item).map(value).collect::<Option<_>>()?;
                self.fixed.gather(item, rule, indices)
            }
            _ => None,
        }
    }

    fn operand_shape(&self, item: usize) -> Option<&'a [usize]> {
        self.trace.inputs(item).next().map(|input| self.trace.items[input].node.shape())
    }

    /// The old value that a view of the state has there.
    fn cell(&mut self, item: usize, at: &Coordinates, pins: &Pins) -> Option<Id> {
        let &(array, ref spans) = &self.views[&item];
        let shape = self.trace.items[self.trace.roots[array]].node.shape();
        let mut places = self.viewed(shape, spans, at, pins)?.to_vec();
        let mut at = Axes::from_elem(0, self.lengths.len());
        for (place, along) in places.iter_mut().zip(self.grid.loops(shape)) {
            let Some(along) = along else { continue };
            at[along] = match self.loop_of(place) {
                Some(own) => (own == along && place.offset.abs() <= REACH).then_some(place.offset),
                None => (self.lengths[along] == 1).then_some(0),
            }?;
            *place = Index::of(along as Id);
        }
        let is_it = |it: &Field| it.new as usize == array && it.coordinates[..] == places;
        let field = self.fields.iter().position(is_it)?;
        let cell = Op::Cell { field: field as u32, at };
        Some(self.fixed.builder.push(cell, self.fields[field].element))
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
            return moved(self, from(at[axis].offset));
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

    /// The coordinates that a view reads in this shape, unless it skips or reverses along the grid. A
    /// fixed one that is pinned becomes an offset from the cell's own.
    fn viewed(
        &self,
        shape: &[usize],
        spans: &[Span],
        at: &Coordinates,
        pins: &Pins,
    ) -> Option<Coordinates> {
        let place = |(span, along): (&Span, Option<usize>)| match (
            span.along,
            along.and_then(|along| Some((along, (*pins.get(along)?)?))),
        ) {
            (Some((axis, step)), _) => (step == 1 || at[axis].terms.is_empty())
                .then(|| at[axis].clone() * step + span.first),
            (None, Some((along, pin))) => Some(Index::of(along as Id) + (span.first + pin)),
            (None, None) => Some(Index::constant(span.first)),
        };
        spans.iter().zip(self.grid.loops(shape)).map(place).collect()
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
