//! Cases that only the emulator can run.

pub mod bugs;
pub mod cards;
pub mod checks;
pub mod control;
pub mod failures;
pub mod language;
pub mod launches;

use warpline::Device;
use warpline::kernel::{In, Launch, Module, Out};

use crate::process::isolated;
use crate::support::*;

pub fn is_emulator(device: &Device) -> bool {
    device.info().name().starts_with("Emulator")
}

/// Runs `body`, which is all that its case does, on an emulator with these settings.
fn with_settings(settings: &str, body: impl FnOnce() -> Result<()>) -> Result<()> {
    isolated(&[("WARPLINE_EMULATOR", &crate::process::emulator_with(settings))], body)
}

/// Runs statements in two blocks of 64 threads. `y` has 128 zeros, `x` counts up to `n`, which is 100,
/// and `t` and `i` number the thread in its block and in the grid. The statements start on line 2.
fn run(device: &Device, statements: &str) -> warpline::Result<Vec<i32>> {
    run_after(device, "", statements)
}

/// [`run`], with code before the kernel.
fn run_after(device: &Device, preamble: &str, statements: &str) -> warpline::Result<Vec<i32>> {
    let code = format!(
        "{preamble}\n#line 1\n__global__ void planted(int* y, const int* x, int n) {{ \
         int t = threadIdx.x, i = 64 * blockIdx.x + t;\n{statements};\n}}"
    );
    let kernel = Module::compile(device, code)?.kernel::<(Out<i32>, In<i32>, i32)>("planted")?;
    let (mut y, x) = (device.zeros(128)?, device.upload_slice(&Vec::from_iter(0..100))?);
    // SAFETY: the emulator checks every access, and runs one warp at a time.
    unsafe { kernel.launch(device, &Launch::new(2, 64), (&mut y, &x, 100)) }?;
    y.to_vec()
}

/// What [`run`] gives if each thread stores this function of its `i`.
fn each(value: impl Fn(i32) -> i32) -> Vec<i32> {
    (0..128).map(value).collect()
}
