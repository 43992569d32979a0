//! The emulator catches faults that are planted in front of it.

use warpline::kernel::{Launch, Module, Out};
use warpline::{Device, ErrorKind};

use super::with_settings;
use crate::support::*;

cases![
    a_store_past_the_end_faults,
    a_load_past_shared_memory_faults,
    a_misaligned_load_faults,
    a_long_kernel_meets_the_watchdog,
    a_missing_barrier_gives_a_wrong_result,
    a_race_between_warps_faults,
    a_race_between_lanes_faults,
    ordered_accesses_are_no_race,
    a_load_of_unwritten_memory_faults,
    a_copy_of_unwritten_memory_faults,
    the_order_of_threads_can_be_reversed,
    a_missing_wait_gives_old_data,
    newer_ptx_is_refused,
];

/// Runs statements in two blocks of 64 threads, on 64 zeros at `x`. `t` is the thread's number.
fn run(device: &Device, statements: &str) -> warpline::Result<Vec<i32>> {
    let code = format!("__global__ void planted(int* x) {{ int t = threadIdx.x; {statements}; }}");
    let (kernel, mut x) =
        (Module::compile(device, code)?.kernel::<(Out<i32>,)>("planted")?, device.zeros(64)?);
    // SAFETY: the emulator checks every access, and runs one warp at a time.
    unsafe { kernel.launch(device, &Launch::new(2, 64), (&mut x,)) }?;
    x.to_vec()
}

fn faults(device: &Device, settings: &str, statements: &str, words: &[&str]) -> Result<()> {
    with_settings(settings, || {
        assert_error(run(device, statements), ErrorKind::ContextLost, words);
        Ok(())
    })
}

fn a_store_past_the_end_faults(device: &Device) -> Result<()> {
    faults(device, "", "x[t + 1] = 1", &["planted", "out of bounds", "at 256 in a block of 256"])
}

fn a_load_past_shared_memory_faults(device: &Device) -> Result<()> {
    faults(device, "", "__shared__ int s[64]; s[t] = t; x[t] = s[t + 1]", &["Shared"])
}

fn a_misaligned_load_faults(device: &Device) -> Result<()> {
    faults(device, "", "x[t] = *(long long*)(x + 1) / 3", &["misaligned", "716"])
}

fn a_long_kernel_meets_the_watchdog(device: &Device) -> Result<()> {
    faults(device, "watchdog", "while (*(volatile int*)x == 0) {}", &["display", "watchdog"])
}

fn a_missing_barrier_gives_a_wrong_result(device: &Device) -> Result<()> {
    let mirror = |barrier| format!("__shared__ int s[64]; s[t] = t; {barrier}; x[t] = s[63 - t]");
    let want = Vec::from_iter((0..64).rev());
    // Under `sanitize` it would fault.
    with_settings("", || {
        assert_eq!(run(device, &mirror("__syncthreads()"))?, want);
        assert_ne!(run(device, &mirror(""))?, want);
        Ok(())
    })
}

fn a_race_between_warps_faults(device: &Device) -> Result<()> {
    let code =
        "__shared__ volatile int s[64]; s[t] = t; __syncthreads(); x[t] = s[t ^ 32]; s[t] = 0";
    faults(device, "sanitize", code, &["planted", "race", "another warp"])
}

fn a_race_between_lanes_faults(device: &Device) -> Result<()> {
    let code = "__shared__ volatile int s[64]; s[t] = t; x[t] = s[t ^ 1]";
    faults(device, "sanitize", code, &["race", "Load after another lane's Store"])
}

fn ordered_accesses_are_no_race(device: &Device) -> Result<()> {
    let code = "__shared__ int s[64]; s[t] = t; __syncwarp(); int next = s[t ^ 1]; __syncthreads();
        atomicAdd(s, 1); __syncthreads(); x[t] = s[0] + next";
    with_settings("sanitize", || {
        assert_eq!(run(device, code)?, Vec::from_iter((0..64).map(|t| 64 + (t ^ 1))));
        Ok(())
    })
}

fn a_load_of_unwritten_memory_faults(device: &Device) -> Result<()> {
    // The pool rounds a block up, and nothing has written the rest.
    let code = "__global__ void planted(char* x) { x[0] = x[1]; }";
    with_settings("sanitize", || {
        let kernel = Module::compile(device, code)?.kernel::<(Out<u8>,)>("planted")?;
        let mut x = device.zeros(1)?;
        // SAFETY: the emulator checks every access.
        let launch = unsafe { kernel.launch(device, &Launch::new(1, 1), (&mut x,)) };
        let words = ["planted", "unwritten", "1..2"];
        assert_error(launch.and_then(|()| x.to_vec()), ErrorKind::ContextLost, &words);
        Ok(())
    })
}

fn a_copy_of_unwritten_memory_faults(device: &Device) -> Result<()> {
    with_settings("sanitize", || {
        // What a block's last user wrote does not count.
        drop(device.full(256, 1_u8)?);
        let x = device.zeros::<u8, _>(1)?;
        // SAFETY: the array outlives the view, and the pool rounds its block up.
        let view = unsafe { device.view_raw::<u8, _>(x.raw_address(), 2) }?;
        assert_error(view.to_vec(), ErrorKind::ContextLost, &["a copy", "unwritten", "0..2"]);
        Ok(())
    })
}

fn the_order_of_threads_can_be_reversed(device: &Device) -> Result<()> {
    with_settings("reverse", || {
        assert_eq!(run(device, "atomicCAS(x, 0, 100 * blockIdx.x + t + 1)")?[0], 164);
        Ok(())
    })
}

fn a_missing_wait_gives_old_data(device: &Device) -> Result<()> {
    // Another case's wait for the whole card would run the fill.
    with_settings("", || {
        let (other, mut array) = (device.new_stream()?, device.zeros::<u8, _>(1)?);
        device.synchronize()?;
        array.fill(1)?;
        // SAFETY: the array outlives the view, and the emulator runs one command at a time here.
        let view = unsafe { other.view_raw::<u8, _>(array.raw_address(), 1) }?;
        assert_eq!(view.to_vec()?, [0]);
        Ok(())
    })
}

fn newer_ptx_is_refused(device: &Device) -> Result<()> {
    let load =
        |version, target| Module::load(device, format!(".version {version}\n.target {target}"));
    load("7.4", "sm_37")?;
    assert_error(load("7.8", "sm_37"), ErrorKind::Driver, &["222"]);
    assert_error(load("7.4", "sm_50"), ErrorKind::Driver, &["another architecture"]);
    Ok(())
}
