//! The README's program, as a process of its own: with the caches of kernels empty, and warm.

use std::process::Command;

use anyhow::{Result, ensure};
use ndarray::array;
use warpline::{Device, Gradient};

use crate::support::{Bench, Clock};

/// The argument that makes the benchmarks' executable run [`program`].
pub const ARGUMENT: &str = "first-call";

/// This one adds the README's expression, which NVRTC compiles in every kind of build.
const EXPRESSION: &str = "expression";

pub fn program() -> Result<()> {
    let image = Device::cuda(0)?.upload(&array![[10_u8, 20, 40], [0, 90, 5]])?;
    ensure!(Gradient::new().run(&image)?.dx_range()? == (-90, 90));
    if std::env::args_os().any(|argument| argument == EXPRESSION) {
        let x = image.lazy().cast::<f32>() / 255.0;
        ensure!(((0.8 * x.pow(2.2) + 0.1).sqrt().mean()? - 0.339).abs() < 0.001);
    }
    Ok(())
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if !bench.is_gpu() {
        return Ok(());
    }
    for (case, is_cold) in [("warm", false), ("cold", true), (EXPRESSION, true)] {
        bench.measure(("first_call", case), 0, Clock::Wall, |_| {
            let mut caches = tempfile::tempdir()?;
            let mut call = move || {
                if is_cold {
                    caches = tempfile::tempdir()?;
                }
                let mut process = Command::new(std::env::current_exe()?);
                process
                    .args([ARGUMENT, case])
                    .env("WARPLINE_CACHE_DIR", caches.path().join("warpline"));
                let status =
                    process.env("CUDA_CACHE_PATH", caches.path().join("driver")).status()?;
                ensure!(status.success(), "the program ended with {status}");
                Ok(())
            };
            call()?;
            Ok(Box::new(call))
        })?;
    }
    Ok(())
}
