//! Cases that only the emulator of tests/emulator can run.

pub mod cards;
pub mod checks;
pub mod control;
pub mod failures;
pub mod launches;

use warpline::Device;

use crate::process::isolated;
use crate::support::*;

pub fn is_emulator(device: &Device) -> bool {
    device.info().name().starts_with("Emulator")
}

/// Runs `body`, which is all that its case does, on an emulator with these settings.
fn with_settings(settings: &str, body: impl FnOnce() -> Result<()>) -> Result<()> {
    isolated(&[("WARPLINE_EMULATOR", settings)], body)
}
