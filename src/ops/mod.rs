//! The operations, a folder each: `mod.rs` documents, validates and dispatches to `cpu.rs` and
//! `cuda.rs`.

pub(crate) mod engine;
mod extremes;
pub(crate) mod fft;
pub(crate) mod generate;
pub(crate) mod gradient;
mod index;
pub(crate) mod map;
pub(crate) mod matmul;
mod min_max;
mod philox;
mod reduce;
pub(crate) mod sparse;
pub(crate) mod twist;
pub mod wfc;
