//! The operations. Most have a folder: `mod.rs` documents, validates and dispatches to `cpu.rs` and
//! `cuda.rs`.

pub(crate) mod array;
pub(crate) mod image;
pub(crate) mod linalg;
pub(crate) mod mandelbrot;
pub(crate) mod twist;
pub mod wfc;
