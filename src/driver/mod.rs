//! The only code that names cudarc or a CUDA library.

mod cache;
mod card;
pub(crate) mod embedded;
mod event;
mod gpu;
mod launch;
mod library;
mod modules;
mod nvrtc;
mod pinned;
mod probe;
mod route;
mod slot;
mod staging;
mod stream;

pub(crate) use card::Card;
pub use card::LaunchLimits;
pub(crate) use event::Event;
pub(crate) use gpu::Gpu;
pub(crate) use launch::{BLOCK, Grid};
pub use library::LibraryInfo;
pub(crate) use library::{find_cublas, find_cufft};
pub(crate) use modules::kernel_source;
pub(crate) use nvrtc::find_nvrtc;
pub(crate) use pinned::PinnedBlock;
pub(crate) use probe::{card_count, driver_version};
pub use route::KernelSource;
pub(crate) use slot::Slot;
pub(crate) use stream::Stream;
