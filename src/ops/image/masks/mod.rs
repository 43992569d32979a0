//! Operations on masks and labels of one to three axes, and on stacks of those.

mod bits;
mod label;
mod structure;
mod volumes;

pub use self::label::Label;
pub use self::structure::{Connectivity, Structure};
