//! An emulated CUDA card, in a library that stands in for `libcuda.so.1`.
//!
//! warpline finds [`hooks`] here, and then hands over PTX in place of machine code. [`ptx`] turns
//! that into steps, and [`machine`] runs and checks them. docs/emulator.md says what that proves.

#![allow(clippy::unnecessary_cast, reason = "one macro serves every type of PTX")]
#![allow(non_snake_case, reason = "the exported functions have NVIDIA's names")]

mod card;
mod control;
mod driver;
mod faults;
mod hooks;
mod machine;
mod memory;
mod ptx;
mod queue;
mod settings;
mod status;
mod texture;
