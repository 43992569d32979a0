//! The one map, the one reduction and the one scan, and the formulas that they apply.
//!
//! Built-in operations and users' snippets run on these, and expressions share their formulas and
//! reducers. Each brings a [`Functor`]
//! and its arrays, broadcast to one shape. The engine orders the axes and shares out the work.

mod border;
mod cpu;
mod engine;
pub(crate) mod extremes;
mod formula;
pub(crate) mod formulas;
mod guarded;
mod lines;
mod look_back;
mod map;
mod maths;
mod moments;
pub(crate) mod philox;
pub(crate) mod random;
pub(crate) mod ranges;
mod reduce;
mod reducers;
mod reduction;
mod scalars;
mod scan;
mod sites;

pub use border::Border;
pub(crate) use border::{Rule, level};
pub(crate) use cpu::Tile as Terms;
pub use engine::Engine;
pub(crate) use formula::{Family, Formula, Input};
pub(crate) use lines::Scope;
pub(crate) use look_back::LookBack;
pub(crate) use map::map;
pub(crate) use reduce::{Output, reduce_once, to_host};
pub(crate) use reducers::{Goal, Merge, Second};
pub(crate) use reduction::{Reduction, Statistic};
pub(crate) use scan::{cumsum, scan};
pub(crate) use sites::{Form, Kernel};

use crate::driver::Stream;
use crate::layout::Layout;

/// Arrays of one shape, in the order in which a functor knows them.
pub(crate) type Arrays = smallvec::SmallVec<[Layout; 4]>;

/// What is computed for each element.
#[derive(Clone, Copy)]
pub(crate) enum Functor<'a> {
    Cpu(cpu::HostFunctor),
    Cuda(&'a Stream, &'a dyn Kernel),
}

/// The array whose order in memory is worth following: the first that is not broadcast.
fn leading(arrays: &[Layout]) -> Option<usize> {
    arrays
        .iter()
        .position(|it| it.shape.iter().zip(&it.strides).all(|axis| *axis.0 == 1 || *axis.1 != 0))
}
