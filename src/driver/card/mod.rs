//! The driver itself: starting it, what a card is, and the context through which every call goes.

mod attributes;
pub(super) mod capture;
mod context;
mod emulator;
pub(super) mod exit;
mod properties;
mod start_up;
pub(super) mod wait;
mod watchdog;

pub(crate) use context::Context;
pub(super) use context::Handle;
pub(crate) use emulator::{Bounds, Described, emulator};
pub(crate) use properties::Card;
pub use properties::LaunchLimits;
pub(super) use properties::RESIDENT_THREADS;
pub(crate) use start_up::{card_count, driver_version};
pub(super) use start_up::{check, symbol};
