//! A functor as a list of steps. The CPU interprets it, and a kernel can be generated from it.

use super::reducers::Reducer;
use super::{Arrays, Formula, Shift};
use crate::dtype::{DType, Scalar};

/// Steps, arrays and places are named by their positions in these lists.
#[derive(Default)]
pub(crate) struct Program {
    /// Broadcast to one shape, with its axes in the user's order.
    pub arrays: Arrays,
    pub steps: Vec<Step>,
    /// Place 0 is the element's own, and place `n` is entry `n - 1`.
    pub places: Vec<Place>,
    /// A step, and the array that its values go to.
    pub stores: Vec<(u8, u8)>,
    /// A reducer, and the steps of its two operands.
    pub terms: Vec<(&'static Reducer, [u8; 2])>,
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub action: Action,
    pub element: DType,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Scalar(Scalar),
    Read {
        array: u8,
        place: u8,
    },
    /// The addresses of an array of indices; see [`Layout::of_indices`](crate::layout::Layout).
    Index {
        array: u8,
        place: u8,
    },
    /// The step `value` where that place's own shift stays within the array, else a scalar step.
    Bordered {
        value: u8,
        constant: u8,
        place: u8,
    },
    Apply {
        formula: &'static Formula,
        inputs: [u8; 3],
        count: u8,
    },
}

/// Another place, moved along one axis.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Place {
    pub parent: u8,
    pub axis: usize,
    /// The array of the indices along that axis.
    pub coordinates: u8,
    pub shift: Shift,
}

impl Program {
    pub fn push(&mut self, action: Action, element: DType) -> u8 {
        self.steps.push(Step { action, element });
        (self.steps.len() - 1) as u8
    }

    /// The places from this one back to the element's own, each with its number.
    pub fn path(&self, place: u8) -> impl Iterator<Item = (u8, &Place)> {
        let entry = |number: u8| Some((number, &self.places[usize::from(number.checked_sub(1)?)]));
        std::iter::successors(entry(place), move |(_, place)| entry(place.parent))
    }
}

impl Action {
    /// The steps that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = u8> + use<> {
        let (inputs, count) = match *self {
            Self::Apply { inputs, count, .. } => (inputs, count),
            Self::Bordered { value, constant, .. } => ([value, constant, 0], 2),
            _ => ([0; 3], 0),
        };
        inputs.into_iter().take(count.into())
    }
}

impl Step {
    /// Whether it is a formula of the indices, which on a GPU takes whole packs.
    pub fn is_generated(&self) -> bool {
        matches!(self.action, Action::Apply { formula, .. } if formula.family == super::Family::Generate)
    }
}
