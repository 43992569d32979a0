//! The only code that names cudarc or a CUDA library.

mod built_in;
mod cache;
mod card;
mod compiler;
pub(crate) mod embedded;
mod entries;
mod event;
mod gpu;
mod launch;
mod library;
mod module;
mod nvrtc;
mod pinned;
mod probe;
mod route;
mod slot;
mod staging;
mod stream;

pub(crate) use built_in::kernel_source;
pub(crate) use card::Card;
pub use card::LaunchLimits;
pub(crate) use compiler::UserCompiler;
pub(crate) use entries::{Entry, demangled, entries, variables_in_use};
pub(crate) use event::Event;
pub(crate) use gpu::Gpu;
pub(crate) use launch::{BLOCK, Geometry, Grid, pointer_to_argument};
pub use library::LibraryInfo;
pub(crate) use library::{find_cublas, find_cufft};
pub(crate) use module::{Function, Module, Resources};
pub(crate) use nvrtc::{Compiled, Unit, decoded, find_nvrtc};
pub(crate) use pinned::PinnedBlock;
pub(crate) use probe::{card_count, driver_version};
pub use route::KernelSource;
pub(crate) use slot::Slot;
pub(crate) use stream::Stream;
