//! The operations, a folder each: `mod.rs` documents, validates and dispatches to `cpu.rs` and
//! `cuda.rs`.

pub(crate) mod box_count;
pub(crate) mod convolve;
pub(crate) mod engine;
mod extremes;
pub(crate) mod fft;
pub(crate) mod generate;
pub(crate) mod gradient;
pub(crate) mod image;
mod index;
pub(crate) mod mandelbrot;
pub(crate) mod map;
pub(crate) mod matmul;
pub(crate) mod median;
mod min_max;
mod philox;
mod reduce;
pub(crate) mod rotate;
pub(crate) mod sparse;
pub(crate) mod twist;
pub mod wfc;
