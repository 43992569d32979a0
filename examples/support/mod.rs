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

/// Prints the least, greatest and mean of some times.
#[allow(dead_code, reason = "not every example repeats its work")]
pub fn print_spread(label: &str, times: &[Duration]) {
    if let (Some(least), Some(greatest)) = (times.iter().min(), times.iter().max()) {
        let mean = times.iter().sum::<Duration>().div_f64(times.len() as f64);
        println!("{label}: least {least:.3?}, greatest {greatest:.3?}, mean {mean:.3?}");
    }
}
