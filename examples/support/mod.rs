//! What the examples share.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use warpline::Device;

/// The best device, announced.
pub fn choose_device() -> Device {
    let device = Device::best();
    println!("{device}: {}", device.info().name());
    if let Some(reason) = device.fallback_reason() {
        println!("no GPU, because {reason}");
    }
    device
}

/// The whole number at this position of the command line, counting from 1.
pub fn argument(position: usize, name: &str, default: usize) -> Result<usize> {
    std::env::args_os().nth(position).map_or(Ok(default), |word| {
        let number = word.to_str().and_then(|word| word.parse().ok());
        number.with_context(|| format!("{name} must be a whole number, not {word:?}"))
    })
}

/// Runs `work`, and waits for the device so that the time covers what it enqueued.
pub fn timed<T>(
    device: &Device,
    work: impl FnOnce() -> warpline::Result<T>,
) -> Result<(T, Duration)> {
    let start = Instant::now();
    let value = work()?;
    device.synchronize()?;
    Ok((value, start.elapsed()))
}
