//! An emulator with a Tesla K80's limits, for tests on machines with no GPU.
//!
//! One library stands in for both `libcuda.so.1` and NVRTC. The real NVRTC 11.8 compiles every
//! kernel for sm_37, and [`machine`] interprets the PTX. docs/development.md says what that proves.

#![allow(clippy::unnecessary_cast, reason = "one macro serves every type of PTX")]
#![allow(non_snake_case, reason = "the exported functions have NVIDIA's names")]

mod card;
mod control;
mod driver;
mod machine;
mod memory;
mod nvrtc;
mod ptx;
mod queue;
mod status;
mod texture;
