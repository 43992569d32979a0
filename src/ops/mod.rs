//! The operations, a folder each: `mod.rs` documents, validates and dispatches to `cpu.rs` and
//! `cuda.rs`.

mod extremes;
pub(crate) mod gradient;
mod min_max;
pub(crate) mod sparse;
pub(crate) mod twist;
