//! Reads PTX, and turns a kernel into steps that [`machine`](crate::machine) runs.
//!
//! [`parse`] makes the [`syntax`], [`flatten`] inlines calls and gives names their slots, [`flow`]
//! studies how values pass between slots, and [`instruction`] chooses what each step does. An
//! instruction that it lacks is an error that names it.

mod access;
mod collectives;
mod flatten;
mod floats;
mod flow;
mod halves;
mod instruction;
mod integers;
mod lanes;
mod moves;
mod packed;
mod parse;
mod sources;
mod syntax;
mod textures;

pub use flatten::lower;
pub use lanes::Scalar;
pub use parse::parse;
pub use sources::{Sources, demangled};
pub use syntax::{Module, Space, Variable};
