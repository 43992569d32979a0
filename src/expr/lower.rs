//! From a graph to a program. Shifts move down to the leaves, and shared nodes become one step.

use std::rc::Rc;

use smallvec::SmallVec;

use super::evaluate::Target;
use super::node::{Argument, Kind, Node};
use crate::compute::{Action, Family, Place, Program, Second, Shift};
use crate::dtype::{DType, Scalar};
use crate::layout::Layout;

/// Limits on what one pass reads and computes.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// Steps and places, with a long formula counting several times. It bounds the time to compile.
    steps: usize,
    arrays: usize,
    /// Of a kernel's arguments, beside its arrays.
    words: usize,
}

/// The most outputs of one pass.
pub(super) const MOST_TARGETS: usize = 8;

impl Budget {
    /// With the outputs, that is within a kernel's 32 arrays and 4 KiB of parameters.
    pub const WHOLE: Self = Self { steps: 240, arrays: 24, words: 224 };

    /// Any node whose inputs are within this is within the whole, with room for an output's needs.
    pub const PART: Self = Self { steps: 60, arrays: 7, words: 56 };
}

struct Lowering<'a> {
    program: Program,
    shape: &'a [usize],
    /// The outputs that are stored come first among the arrays.
    first_input: usize,
    left: Budget,
    /// Shared nodes, each with a place and its step there.
    known: SmallVec<[(*const Node, u8, u8); 16]>,
}

/// The program of these targets, unless it is beyond the budget.
pub(super) fn lower(
    targets: &[Target<'_>],
    axis: Option<usize>,
    budget: Budget,
) -> Option<Program> {
    let stored = targets.iter().filter(|target| target.reduction.is_none());
    let mut lowering = Lowering::new(&targets[0].node, stored.map(|it| it.out.clone()), budget);
    for target in (targets.len() <= MOST_TARGETS).then_some(targets)? {
        let value = lowering.shared(&target.node, 0)?;
        let Some(reduction) = target.reduction else {
            let array = lowering.program.stores.len() as u8;
            lowering.program.stores.push((value, array));
            continue;
        };
        let mut second = value;
        if reduction.reducer.second == Second::Index {
            let array = lowering.array(&Layout::of_indices(lowering.shape, axis))?;
            second = lowering.step(Action::Index { array, place: 0 }, DType::of::<u64>(), 1)?;
        }
        lowering.program.terms.push((reduction.reducer, [value, second]));
    }
    // The engines take the shape from the arrays, and a border may have hidden them all.
    if lowering.program.arrays.is_empty() {
        lowering.array(&Layout::of_indices(lowering.shape, None))?;
    }
    Some(lowering.program)
}

pub(super) fn fits(node: &Rc<Node>, budget: Budget) -> bool {
    Lowering::new(node, [], budget).node(node, 0).is_some()
}

fn spend(left: &mut usize, amount: usize) -> Option<()> {
    left.checked_sub(amount).map(|rest| *left = rest)
}

impl<'a> Lowering<'a> {
    fn new(root: &'a Node, outputs: impl IntoIterator<Item = Layout>, left: Budget) -> Self {
        let program = Program {
            arrays: outputs.into_iter().collect(),
            steps: Vec::with_capacity(64),
            ..Program::default()
        };
        Self {
            first_input: program.arrays.len(),
            program,
            shape: &root.layout().shape,
            left,
            known: SmallVec::new(),
        }
    }

    fn step(&mut self, action: Action, element: DType, cost: usize) -> Option<u8> {
        spend(&mut self.left.steps, cost).map(|()| self.program.push(action, element))
    }

    fn scalar(&mut self, scalar: Scalar) -> Option<u8> {
        spend(&mut self.left.words, scalar.element.size().div_ceil(8))?;
        self.step(Action::Scalar(scalar), scalar.element, 1)
    }

    fn array(&mut self, layout: &Layout) -> Option<u8> {
        let broadcast;
        let layout = match layout.shape[..] == *self.shape {
            true => layout,
            false => {
                broadcast = layout.broadcast(self.shape).ok()?;
                &broadcast
            }
        };
        let is_same = |it: &Layout| {
            (it.start, it.element_size, &it.strides)
                == (layout.start, layout.element_size, &layout.strides)
        };
        let arrays = &mut self.program.arrays;
        if let Some(position) = arrays[self.first_input..].iter().position(is_same) {
            return Some((self.first_input + position) as u8);
        }
        spend(&mut self.left.arrays, 1)?;
        arrays.push(layout.clone());
        Some((arrays.len() - 1) as u8)
    }

    fn argument(&mut self, argument: &Argument, place: u8) -> Option<u8> {
        match argument {
            Argument::Node(node) => self.shared(node, place),
            Argument::Scalar(scalar) => self.scalar(*scalar),
            Argument::None => None,
        }
    }

    /// [`node`](Self::node), once for each place.
    fn shared(&mut self, node: &Rc<Node>, place: u8) -> Option<u8> {
        if Rc::strong_count(node) == 1 || node.depth == 0 {
            return self.node(node, place);
        }
        let key = (Rc::as_ptr(node), place);
        if let Some(known) = self.known.iter().find(|known| (known.0, known.1) == key) {
            return Some(known.2);
        }
        self.node(node, place).inspect(|&step| self.known.push((key.0, place, step)))
    }

    /// The step that gives a node's values at a place. It spends before it descends, so the budget
    /// bounds the recursion.
    fn node(&mut self, node: &Node, place: u8) -> Option<u8> {
        match node.kind {
            Kind::Array | Kind::Indices => self.leaf(node, place),
            Kind::Formula(formula) => {
                let is_long = matches!(formula.family, Family::Functions | Family::Generate);
                spend(&mut self.left.steps, if is_long { 4 } else { 1 })?;
                let (mut inputs, mut count) = ([0; 3], 0);
                for input in node.inputs.iter().take_while(|it| !matches!(it, Argument::None)) {
                    inputs[usize::from(count)] = self.argument(input, place)?;
                    count += 1;
                }
                self.step(Action::Apply { formula, inputs, count }, node.element, 0)
            }
            Kind::Shift { axis, by, rule } => {
                spend(&mut self.left.steps, 1)?;
                let ([operand, border, _], shape) = (&node.inputs, &node.layout().shape);
                let axis = axis as usize;
                let has_constant = matches!(border, Argument::Scalar(_));
                // Such an axis may have been broadcast, and then the coordinates are not its own.
                if shape[axis] <= 1 {
                    return self
                        .argument(if has_constant && by != 0 { border } else { operand }, place);
                }
                let shift = Shift::new(rule, by, shape[axis]);
                let place = self.place(place, axis + self.shape.len() - shape.len(), shift)?;
                let value = self.argument(operand, place)?;
                if !has_constant {
                    return Some(value);
                }
                let constant = self.argument(border, place)?;
                self.step(Action::Bordered { value, constant, place }, node.element, 0)
            }
        }
    }

    fn leaf(&mut self, node: &Node, place: u8) -> Option<u8> {
        let array = self.array(node.layout())?;
        let is_same = |step: &crate::compute::Step| match step.action {
            Action::Read { array: own, place: at } | Action::Index { array: own, place: at } => {
                (own, at, step.element) == (array, place, node.element)
            }
            _ => false,
        };
        if let Some(step) = self.program.steps.iter().position(is_same) {
            return Some(step as u8);
        }
        // It needs its stride along the axis of each shift.
        spend(&mut self.left.words, self.program.path(place).count())?;
        let action = match node.kind {
            Kind::Indices => Action::Index { array, place },
            _ => Action::Read { array, place },
        };
        self.step(action, node.element, 1)
    }

    fn place(&mut self, parent: u8, axis: usize, shift: Shift) -> Option<u8> {
        let places = &self.program.places;
        if let Some(position) =
            places.iter().position(|it| (it.parent, it.axis, it.shift) == (parent, axis, shift))
        {
            return Some(position as u8 + 1);
        }
        let coordinates = match places.iter().find(|it| it.axis == axis) {
            Some(other) => other.coordinates,
            None => self.array(&Layout::of_indices(self.shape, Some(axis)))?,
        };
        spend(&mut self.left.words, 2)?;
        self.program.places.push(Place { parent, axis, coordinates, shift });
        Some(self.program.places.len() as u8)
    }
}
