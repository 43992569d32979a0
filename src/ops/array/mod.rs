//! NumPy's own operations, as operators and methods of arrays and of expressions.

mod arithmetic;
mod counting;
mod derived;
mod forms;
mod index;
pub(super) mod keys;
mod operand;
mod operators;
mod quantile;
mod ramps;
mod random;
mod reducible;
mod reductions;
mod scatter;
mod search;
mod select;
mod shaping;
mod sort;
mod top_k;
mod unique;
mod variance;

pub use operand::{Broadcast, Operand};
pub use search::Side;
