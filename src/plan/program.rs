//! What one pass computes: a nest of loops around a list of steps. The CPU interprets it, and a
//! GPU's kernel is generated from it.
//!
//! Views leave no steps, because they are composed into the indices of loads. Equal steps stand once.

use std::ops::{Add, Mul, Range};

use smallvec::SmallVec;

use crate::compute::{Family, Formula, Reduction, Rule};
use crate::dtype::{DType, Scalar};
use crate::layout::Axes;

/// The place of a step in its program.
pub(super) type Id = u32;

/// The place of an array among a plan's outputs, inputs and scratch.
pub(super) type Buffer = u32;

/// An offset, plus multiples of integer steps.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Index {
    pub offset: i64,
    /// In the order of the steps, with no factor of zero.
    pub terms: SmallVec<[(Id, i64); 3]>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// The counter of a loop, whose place among the loops is its own among the steps.
    Counter,
    /// The place within the length that a border's rule takes the index to.
    Fold {
        index: Index,
        rule: Rule,
        length: i64,
    },
    /// Of an index that is not negative.
    Quotient {
        index: Index,
        divisor: i64,
    },
    /// An index that is known to lie within the length, though its terms do not show that.
    Bounded {
        index: Index,
        length: i64,
    },
    /// An integer value, as a term of indices.
    Subscript(Id),

    /// An index, as an `i64`.
    Position(Index),
    /// Whether an index lies within the length, as a `u8`.
    Inside {
        index: Index,
        length: i64,
    },
    /// One of those that the plan is run with.
    Scalar(u32),
    Constant(Scalar),
    /// The index counts elements.
    Load {
        buffer: Buffer,
        index: Index,
    },
    Apply {
        formula: &'static Formula,
        inputs: SmallVec<[Id; 3]>,
    },
    /// A field's value before a stencil's step, or a stage's within it, that far from the cell along each loop.
    Cell {
        field: u32,
        at: Axes<i64>,
    },
    /// Of `count` terms, over all the reduced loops.
    Reduce {
        reduction: Reduction,
        count: usize,
        terms: Vec<Term>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Term {
    /// A value, and its index where the reducer needs that.
    pub operands: [Id; 2],
    /// A `u8` that must not be zero for the term to count.
    pub guard: Option<Id>,
}

#[derive(Clone)]
pub(super) struct Step {
    pub op: Op,
    pub element: DType,
    /// The least and the greatest value of a step that indices can have as a term.
    pub bounds: [i64; 2],
    /// A bit for each loop that it changes with.
    pub loops: u64,
    /// The most reductions that must end, one after another, before it is known.
    pub stage: u32,
    /// Whether it follows from the counters alone.
    pub is_static: bool,
}

#[derive(Clone)]
pub(super) struct Store {
    pub buffer: Buffer,
    pub index: Index,
    pub value: Id,
    pub guard: Option<Id>,
}

#[derive(Clone)]
pub(super) struct Loop {
    pub length: i64,
    /// The part of it for which the program holds.
    pub range: Range<i64>,
    pub is_reduced: bool,
}

#[derive(Clone, Default)]
pub(super) struct Program {
    /// At most 64.
    pub loops: Vec<Loop>,
    /// Each follows its inputs.
    pub steps: Vec<Step>,
    pub stores: Vec<Store>,
}

/// A load or a store whose index follows from the counters alone.
pub(super) struct Access<'a> {
    pub buffer: Buffer,
    pub index: &'a Index,
    pub size: usize,
    pub is_store: bool,
}

impl Index {
    pub fn constant(offset: i64) -> Self {
        Self { offset, terms: SmallVec::new() }
    }

    pub fn of(step: Id) -> Self {
        Self { offset: 0, terms: SmallVec::from_slice(&[(step, 1)]) }
    }

    pub fn factor(&self, step: Id) -> i64 {
        self.terms.iter().find(|term| term.0 == step).map_or(0, |term| term.1)
    }

    /// The sum of the coordinates, each times its stride.
    pub fn of_element(coordinates: &[Self], strides: &[isize]) -> Self {
        let terms = coordinates.iter().zip(strides);
        terms.fold(Self::default(), |sum, (at, &stride)| sum + at.clone() * stride as i64)
    }
}

impl Add<i64> for Index {
    type Output = Self;

    fn add(self, offset: i64) -> Self {
        Self { offset: self.offset + offset, ..self }
    }
}

impl Add for Index {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for (step, factor) in other.terms {
            match self.terms.binary_search_by_key(&step, |term| term.0) {
                Ok(at) => self.terms[at].1 += factor,
                Err(at) => self.terms.insert(at, (step, factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self + other.offset
    }
}

impl Mul<i64> for Index {
    type Output = Self;

    fn mul(mut self, factor: i64) -> Self {
        self.terms.retain(|_| factor != 0);
        self.terms.iter_mut().for_each(|term| term.1 *= factor);
        Self { offset: self.offset * factor, ..self }
    }
}

impl Op {
    pub fn index(&self) -> Option<&Index> {
        match self {
            Self::Fold { index, .. }
            | Self::Quotient { index, .. }
            | Self::Bounded { index, .. }
            | Self::Position(index)
            | Self::Inside { index, .. }
            | Self::Load { index, .. } => Some(index),
            _ => None,
        }
    }

    /// The steps that it reads.
    pub fn inputs(&self) -> SmallVec<[Id; 4]> {
        match self {
            Self::Subscript(value) => SmallVec::from_slice(&[*value]),
            Self::Apply { inputs, .. } => SmallVec::from_slice(inputs),
            Self::Reduce { terms, .. } => terms.iter().flat_map(Term::inputs).collect(),
            _ => self.index().iter().flat_map(|index| &index.terms).map(|term| term.0).collect(),
        }
    }

    /// About how many instructions it takes for one element.
    pub fn cost(&self) -> usize {
        match self {
            Self::Counter
            | Self::Cell { .. }
            | Self::Scalar(_)
            | Self::Constant(_)
            | Self::Subscript(_) => 0,
            Self::Apply { formula, .. } => match formula.family {
                Family::Generate => 32,
                Family::Functions if formula.element.is_complex() => 64,
                Family::Functions => 12,
                _ => 1,
            },
            _ => 1,
        }
    }
}

impl Term {
    pub fn inputs(&self) -> impl Iterator<Item = Id> + use<> {
        self.operands.into_iter().chain(self.guard)
    }
}

impl Store {
    /// One that goes nowhere, and only keeps a value through rewritings.
    pub fn of_value(value: Id) -> Self {
        Self { buffer: 0, index: Index::default(), value, guard: None }
    }

    pub fn inputs(&self) -> impl Iterator<Item = Id> {
        self.index.terms.iter().map(|term| term.0).chain([self.value]).chain(self.guard)
    }
}

impl Loop {
    pub fn new(length: i64, is_reduced: bool) -> Self {
        Self { length, range: 0..length, is_reduced }
    }
}

impl std::ops::Index<Id> for Program {
    type Output = Step;

    fn index(&self, id: Id) -> &Step {
        &self.steps[id as usize]
    }
}

impl Program {
    /// A bit for each reduced loop.
    pub fn reduced(&self) -> u64 {
        self.loops.iter().rev().fold(0, |bits, it| bits << 1 | u64::from(it.is_reduced))
    }

    /// The product of the lengths of these loops.
    pub fn count(&self, loops: u64) -> i64 {
        let chosen = self.loops.iter().zip(0..).filter(|(_, at)| loops >> at & 1 == 1);
        chosen.map(|(it, _)| it.length).product()
    }

    pub fn loops_of(&self, index: &Index) -> u64 {
        index.terms.iter().fold(0, |bits, term| bits | self[term.0].loops)
    }

    /// The least and the greatest value of an index. They saturate.
    pub fn bounds(&self, index: &Index) -> [i64; 2] {
        index.terms.iter().fold([index.offset; 2], |[low, high], &(step, factor)| {
            let [a, b] = self[step].bounds.map(|end| end.saturating_mul(factor));
            [low.saturating_add(a.min(b)), high.saturating_add(a.max(b))]
        })
    }

    /// How far an index moves with one step of a loop, away from the borders.
    pub fn stride(&self, index: &Index, along: usize) -> i64 {
        // It only guides choices, so it gives up on indices that are nested deeper.
        self.stride_within(6, index, along)
    }

    fn stride_within(&self, depth: u32, index: &Index, along: usize) -> i64 {
        let inner = |index| self.stride_within(depth - 1, index, along);
        let of_term = |&(step, factor): &(Id, i64)| match &self[step].op {
            _ if self[step].loops >> along & 1 == 0 || depth == 0 => 0,
            Op::Counter => factor,
            Op::Fold { index, .. } | Op::Bounded { index, .. } => factor * inner(index),
            Op::Quotient { index, divisor } => factor * (inner(index) / divisor),
            _ => 0,
        };
        index.terms.iter().map(of_term).sum()
    }

    pub fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        let loads = self.steps.iter().filter_map(|step| match &step.op {
            Op::Load { buffer, index } if index.terms.iter().all(|term| self[term.0].is_static) => {
                Some(Access { buffer: *buffer, index, size: step.element.size(), is_store: false })
            }
            _ => None,
        });
        loads.chain(self.stores.iter().map(|Store { buffer, index, value, .. }| Access {
            buffer: *buffer,
            index,
            size: self[*value].element.size(),
            is_store: true,
        }))
    }

    /// Whether it loads along each of two long loops but never along both, as for pairs from two sets of points.
    pub fn pairs(&self, first: usize, second: usize) -> bool {
        let loads = self.steps.iter().filter(|step| matches!(step.op, Op::Load { .. }));
        let has = |loops: u64| loads.clone().any(|step| step.loops & loops == loops);
        let is_set = |at: usize| self.loops[at].length >= 32 && has(1 << at);
        is_set(first) && is_set(second) && !has(1 << first | 1 << second)
    }

    /// These steps and all that they follow from, in order.
    pub fn needed(&self, roots: impl IntoIterator<Item = Id>) -> impl Iterator<Item = Id> {
        self.needed_unless(roots, |_| false)
    }

    /// Likewise, but for the steps that are known, and whatever only those need.
    pub fn needed_unless(
        &self,
        roots: impl IntoIterator<Item = Id>,
        is_known: impl Fn(Id) -> bool,
    ) -> impl Iterator<Item = Id> {
        let (mut is_needed, mut unseen) = (vec![false; self.steps.len()], Vec::from_iter(roots));
        while let Some(id) = unseen.pop() {
            if !is_known(id) && !std::mem::replace(&mut is_needed[id as usize], true) {
                unseen.extend(self[id].op.inputs());
            }
        }
        (0..self.steps.len() as Id).filter(move |&id| is_needed[id as usize])
    }

    /// The field and the place of each cell that these steps follow from.
    pub fn cells(
        &self,
        roots: impl IntoIterator<Item = Id>,
    ) -> impl Iterator<Item = (usize, &[i64])> {
        self.needed(roots).filter_map(|id| match &self[id].op {
            Op::Cell { field, at } => Some((*field as usize, &at[..])),
            _ => None,
        })
    }

    pub fn cost(&self) -> usize {
        self.steps.iter().map(|step| step.op.cost()).sum::<usize>() + self.stores.len()
    }

    /// The reductions whose terms are known once `stage` others have ended.
    pub fn reductions(&self, stage: u32) -> impl Iterator<Item = (Id, &Reduction, usize, &[Term])> {
        self.steps.iter().zip(0..).filter_map(move |(step, id)| match &step.op {
            Op::Reduce { reduction, count, terms } if step.stage == stage + 1 => {
                Some((id, reduction, *count, &terms[..]))
            }
            _ => None,
        })
    }

    /// Whether a store has an element for each term, and not one for each line of terms.
    pub fn is_along_lines(&self, store: &Store) -> bool {
        self.loops_of(&store.index) & self.reduced() != 0
    }

    /// How often the reduced loops are run. The last of those sweeps has all the stores along lines,
    /// so that none overwrites what another sweep reads.
    pub fn sweeps(&self) -> u32 {
        let along = self.stores.iter().filter(|store| self.is_along_lines(store));
        let stages = self.steps.iter().map(|step| step.stage);
        stages.chain(along.map(|store| self[store.value].stage + 1)).max().unwrap_or(0)
    }
}
