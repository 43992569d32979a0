//! A loop's step as a stencil: each new cell of a grid from the old cells near it.
//!
//! Every read of the state is at a fixed offset, so a tile with a rim around it can take several steps by
//! itself. A border becomes a choice among such offsets, except that a torus wraps the tile instead.
//! Where a stencil is applied to another's result, as in Runge-Kutta, that result can be a stage: each cell
//! computes it once, and its neighbours read it as they do a field.

mod analysis;

use std::ops::Range;

use self::analysis::Analysis;
use super::Array;
use super::builder::Builder;
use super::partition::Partition;
use super::program::{Buffer, Id, Index, Op, Program, Store};
use super::rewrite::{SHORT, combinations};
use super::symbols::{Binding, Role};
use super::trace::{Trace, VECTOR};
use crate::compute::Rule;
use crate::dtype::DType;
use crate::layout::Axes;

/// The farthest that a step may read, and the most that the state's arrays may differ in length.
const REACH: i64 = 8;

/// A thread keeps a cell of each in its registers.
const MOST_COMPONENTS: usize = 48;

/// A pass takes as many steps as have this many bytes of records, and at least 16.
const RECORDED_BYTES: usize = 16 << 20;

/// Which of the state's axes make the grid.
#[derive(Clone, Copy, PartialEq)]
enum Grid {
    Every,
    /// The others count components, such as coordinates or species, and each is a field of its own.
    Long,
}

/// One array of the state, or one component of it.
pub(super) struct Field {
    /// Where its old values are, and where its new ones go.
    pub old: Buffer,
    pub new: Buffer,
    pub element: DType,
    /// Along the loops.
    pub lengths: Axes<i64>,
    /// For each axis of its array, a loop's counter or the number of the component.
    coordinates: Axes<Index>,
    /// Of its elements, from those counters.
    index: Index,
}

pub(super) struct Stencil {
    /// Its loops are the grid's axes from the last to the first, and then the time. Their counters may
    /// lie outside the grid. Store `n` gives field `n` from [cells](Op::Cell) of the old ones, and the
    /// stores after those give the records and then the stages, whose cells go by the numbers of their stores.
    pub program: Program,
    pub lengths: Axes<i64>,
    pub fields: Vec<Field>,
    /// These have only new values, and a row of them for each step.
    pub records: Vec<Field>,
    /// For each store, how many stages must reach the neighbours, one after another, before it is known.
    pub phases: Vec<usize>,
    pub most_steps: i64,
    /// How far a step reads along each loop, backwards and forwards.
    pub reach: Axes<[i64; 2]>,
    is_periodic: Axes<bool>,
    /// The outputs, the inputs, and then the old state.
    pub arrays: Vec<Array>,
}

/// The elements from one step's record to the next's, which starts as aligned as a new array does.
pub(super) fn record_row(shape: &[usize], element: DType) -> usize {
    shape.iter().product::<usize>().next_multiple_of(VECTOR as usize / element.size())
}

impl Grid {
    /// The loop of each axis that lies along it.
    fn loops(self, shape: &[usize]) -> Axes<Option<usize>> {
        let is_along = |length: &&usize| self == Self::Every || **length > SHORT as usize;
        let later = |axis: usize| shape[axis + 1..].iter().filter(is_along).count();
        (0..shape.len()).map(|axis| is_along(&&shape[axis]).then(|| later(axis))).collect()
    }

    /// Those of an array of the state.
    fn fields(self, array: &Array, old: Buffer, new: Buffer) -> impl Iterator<Item = Field> {
        let (shape, loops) = (&array.layout.shape, self.loops(&array.layout.shape));
        let axes = || shape.iter().map(|&length| length as i64).zip(loops.iter().copied());
        let counts = Vec::from_iter(axes().map(|(length, along)| along.map_or(length, |_| 1)));
        let lengths = Axes::from_iter(axes().rev().filter_map(|it| it.1.and(Some(it.0))));
        combinations(counts).map(move |component| {
            let coordinate = |(along, place): (&Option<usize>, i64)| {
                along.map_or(Index::constant(place), |along| Index::of(along as Id))
            };
            let coordinates = Axes::from_iter(loops.iter().zip(component).map(coordinate));
            let index = Index::of_element(&coordinates, &array.layout.strides);
            Field { old, new, element: array.element, lengths: lengths.clone(), coordinates, index }
        })
    }
}

impl Field {
    /// Of the cell with these coordinates along the loops.
    pub fn index(&self, at: &[Index]) -> Index {
        let terms = self.index.terms.iter().map(|&(along, by)| at[along as usize].clone() * by);
        terms.fold(Index::constant(self.index.offset), |sum, term| sum + term)
    }
}

impl Stencil {
    /// The ways to see a step as one, with the most promising first. The first `state` outputs are the state,
    /// and the others are records. `row` is the bytes from one step's entries in the table to the next's.
    pub fn ways(
        trace: &Trace<'_>,
        arrays: &[Array],
        bindings: &[Binding],
        [state, row]: [usize; 2],
    ) -> impl Iterator<Item = Self> {
        let [every, long] = [Grid::Every, Grid::Long].map(|grid| {
            let new = |may_stage| Self::new(grid, may_stage, trace, arrays, bindings, [state, row]);
            let staged = new(true)?;
            // A little is better computed again: that takes no barrier, and a thread's cells share most of it.
            let is_cheap = |it: &Self| it.program.cost() <= 2 * staged.program.cost();
            let direct = (!staged.stages().is_empty()).then(|| new(false)).flatten();
            Some(direct.filter(is_cheap).unwrap_or(staged))
        });
        let long = long
            .filter(|it| every.as_ref().is_none_or(|every| it.lengths.len() < every.lengths.len()));
        // A rim would be most of a short axis.
        let mixes_components = every.as_ref().is_some_and(|it| {
            it.lengths.iter().zip(&it.reach).any(|(&length, &by)| length <= SHORT && by != [0; 2])
        });
        if mixes_components { [long, every] } else { [every, long] }.into_iter().flatten()
    }

    fn new(
        grid: Grid,
        may_stage: bool,
        trace: &Trace<'_>,
        arrays: &[Array],
        bindings: &[Binding],
        [state, row]: [usize; 2],
    ) -> Option<Self> {
        let (outputs, given) = (&arrays[..trace.roots.len()], &arrays[..trace.addresses.len()]);
        let of_output = |(array, new)| grid.fields(array, given.len() as Buffer + new, new);
        let mut all = outputs.iter().zip(0..).flat_map(of_output);
        let mut fields = Vec::from_iter(all.by_ref().take(MOST_COMPONENTS.max(outputs.len())));
        let axes = fields[0].lengths.len();
        let longest = |at| fields.iter().filter_map(|it| it.lengths.get(at).copied()).max();
        let lengths: Axes<i64> = (0..axes).filter_map(longest).collect();
        let fits = |it: &Field| {
            it.lengths.len() == axes
                && it.lengths.iter().zip(&lengths).all(|(own, all)| all - own <= REACH)
        };
        if !(1..=4).contains(&axes) || all.next().is_some() || !fields.iter().all(fits) {
            return None;
        }

        let sources = Partition::of_inputs(trace, outputs).sources;
        let mut analysis =
            Analysis::new(grid, trace, outputs, &fields, &lengths, bindings, &sources)?;
        if may_stage {
            analysis.allow_stages();
        }
        let store = |field: &Field| {
            let row = record_row(&outputs[field.new as usize].layout.shape, field.element) as i64;
            let index = match field.new as usize >= state {
                true => field.index.clone() + Index::of(axes as Id) * row,
                false => Index::default(),
            };
            Some(Store { buffer: field.new, index, value: analysis.new_value(field)?, guard: None })
        };
        let mut stores: Vec<_> = fields.iter().map(store).collect::<Option<_>>()?;
        let Analysis { fixed, is_periodic, stages, .. } = analysis;
        stores.extend(stages.into_iter().map(Store::of_value));
        let mut program = Program { stores, ..fixed.builder.program };
        for step in &mut program.steps {
            if let Op::Load { buffer, index } = &mut step.op
                && bindings.iter().any(|it| it.input == *buffer && it.role == Role::Table)
            {
                *index = Index::of(axes as Id) * (row / step.element.size()) as i64;
            }
        }
        let program = program.rebuilt(false);
        let (phases, reach) = (phases(&program, fields.len()), reach(&program, fields.len(), axes));
        let arrays = [given, outputs].concat();
        let records = fields.split_off(fields.partition_point(|it| (it.new as usize) < state));
        let recorded: usize = outputs[state..].iter().map(|it| it.layout.bytes()).sum();
        let most_steps = (RECORDED_BYTES / recorded.max(1)).max(16) as i64;
        Some(Self {
            program,
            lengths,
            fields,
            records,
            phases,
            most_steps,
            reach,
            is_periodic,
            arrays,
        })
    }

    /// The numbers of their stores.
    pub fn stages(&self) -> Range<usize> {
        self.fields.len() + self.records.len()..self.program.stores.len()
    }

    /// That of a field or a stage.
    pub fn element(&self, number: usize) -> DType {
        self.program[self.program.stores[number].value].element
    }

    /// Those of a cell of every field.
    pub fn cell_bytes(&self) -> usize {
        self.fields.iter().map(|it| it.element.size()).sum()
    }

    /// A field's old value at the coordinates of any cell. Off the grid it is some other cell's, unless
    /// the grid wraps there.
    pub fn load(&self, builder: &mut Builder, field: usize, at: &[Index]) -> Id {
        let Field { old, element, lengths, .. } = &self.fields[field];
        let place = |along: usize| {
            let at = at[along].clone();
            let at = if self.is_periodic[along] {
                builder.fold(at, Rule::Wrap, self.lengths[along])
            } else {
                at
            };
            builder.fold(at, Rule::Nearest, lengths[along])
        };
        let index = self.fields[field].index(&Vec::from_iter((0..lengths.len()).map(place)));
        builder.push(Op::Load { buffer: *old, index }, *element)
    }

    /// The cells whose old values a tile needs, to take these steps for `range` of a loop.
    pub fn with_rim(&self, along: usize, range: &Range<i64>, steps: i64) -> Range<i64> {
        range.start - steps * self.reach[along][0]..range.end + steps * self.reach[along][1]
    }
}

/// The phase of each store. Those before `first_stage` all come in the last.
fn phases(program: &Program, first_stage: usize) -> Vec<usize> {
    let mut phases = vec![0; first_stage];
    for store in &program.stores[first_stage..] {
        let stages = program.cells([store.value]).filter(|it| it.0 >= first_stage);
        phases.push(stages.map(|it| phases[it.0] + 1).max().unwrap_or(0));
    }
    let last = phases[first_stage..].iter().max().map_or(0, |it| it + 1);
    phases[..first_stage].fill(last);
    phases
}

/// How far a step reads, by way of its stages too.
fn reach(program: &Program, first_stage: usize, axes: usize) -> Axes<[i64; 2]> {
    // How far away each store is wanted. The old fields share the last entry.
    let count = program.stores.len();
    let mut wanted = vec![Axes::from_elem([0; 2], axes); count + 1];
    for reader in (0..first_stage).chain((first_stage..count).rev()) {
        for (field, at) in program.cells([program.stores[reader].value]) {
            for (along, by) in at.iter().enumerate() {
                let [back, on] = wanted[reader][along];
                for read in [field, count].into_iter().filter(|&it| it >= first_stage) {
                    let far = &mut wanted[read][along];
                    *far = [far[0].max(back - by), far[1].max(on + by)];
                }
            }
        }
    }
    wanted.swap_remove(count)
}
