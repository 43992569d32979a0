//! NumPy's own operations, as operators and methods of arrays and of expressions.

mod arithmetic;
mod forms;
mod index;
mod operand;
mod operators;
mod ramps;
mod random;
mod reducible;
mod reductions;

pub use operand::{Broadcast, Operand};
pub use random::Random;
