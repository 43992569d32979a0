//! Compiling and loading: built-in kernels, generated ones and users' own.

mod built_in;
mod cache;
mod compiler;
pub(crate) mod embedded;
mod entries;
mod generated;
mod gpu;
mod mirrored;
mod module;
mod nvrtc;
mod route;
mod variables;

pub(crate) use built_in::kernel_source;
pub(crate) use compiler::UserCompiler;
pub(super) use embedded::Embedded;
pub(crate) use entries::{Entry, demangled, entries, fatbin, variables_in_use};
pub(crate) use generated::Generated;
pub(crate) use gpu::Gpu;
#[cfg(test)]
pub(crate) use mirrored::Claims;
pub(crate) use mirrored::mirrored;
pub(super) use module::{ArgumentSizes, MOST_ARGUMENTS};
pub(crate) use module::{Function, Module, Resources};
pub(crate) use nvrtc::{Compiled, Unit, decoded, find_nvrtc};
pub use route::KernelSource;
