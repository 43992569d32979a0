//! Reads PTX, and turns a kernel into steps that [`machine`](crate::machine) runs.
//!
//! It knows the instructions that NVRTC emits for a Kepler. Any other is an error that names it.

mod access;
mod floats;
mod instruction;
mod integers;
mod lanes;
mod lower;
mod moves;
mod parse;
mod syntax;
mod textures;

pub use lower::lower;
pub use parse::parse;
pub use syntax::{Module, Space};

pub use crate::machine::Program;
