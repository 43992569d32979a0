//! Queues, and what goes into them: launches, copies and events.

mod early_start;
mod event;
mod graph;
mod launch;
mod pinned;
mod result_buffer;
mod slot;
mod staging;
mod stream;
mod texture;

pub(crate) use event::Event;
pub(crate) use graph::{Graph, Replay};
pub(crate) use launch::{Argument, BLOCK, Geometry, Grid, WARP};
pub(crate) use pinned::PinnedBlock;
pub(crate) use result_buffer::ResultBuffer;
pub(crate) use slot::Slot;
pub(crate) use stream::Stream;
pub use texture::AddressMode;
pub(crate) use texture::{Channel, Sampling, Texel, Texture};
