//! The emulator catches faults in the use of the driver, and plays its settings.

use warpline::kernel::Module;
use warpline::{Device, ErrorKind};

use super::{each, run, with_settings};
use crate::process::{is_child, rerun};
use crate::support::*;

cases![
    a_long_kernel_meets_the_watchdog,
    unchecked_faults_only_where_a_card_would,
    a_fault_in_queued_work_goes_to_the_thread_that_queued_it,
    a_fault_that_nothing_waits_for_fails_the_process,
    the_order_of_threads_can_be_reversed,
    a_missing_wait_gives_old_data,
    newer_ptx_is_refused,
];

fn a_long_kernel_meets_the_watchdog(device: &Device) -> Result<()> {
    with_settings("watchdog", || {
        let outcome = run(device, "while (*(volatile int*)y == 0) {}");
        assert_error(outcome, ErrorKind::ContextLost, &["display", "watchdog"]);
        Ok(())
    })
}

fn unchecked_faults_only_where_a_card_would(device: &Device) -> Result<()> {
    with_settings("unchecked", || {
        let racy = run(device, "__shared__ int s[64]; s[t] = t; y[i] = s[63 - t] + x[i] % 1")?;
        assert_ne!(racy, each(|i| 63 - i % 64));
        assert_error(run(device, "y[i + 1] = 1"), ErrorKind::ContextLost, &["byte 512"]);
        Ok(())
    })
}

/// Enqueues a kernel of warpline's own that reads past an array.
fn enqueue_overrun(device: &Device) -> Result<()> {
    let x = device.zeros::<u8, _>(1)?;
    // SAFETY: the array outlives the view, and the emulator checks every access.
    let view = unsafe { device.view_raw::<u8, _>(x.raw_address(), 2) }?;
    Ok((&view + 1).map(drop)?)
}

fn a_fault_in_queued_work_goes_to_the_thread_that_queued_it(device: &Device) -> Result<()> {
    with_settings("", || {
        enqueue_overrun(device)?;
        std::thread::scope(|scope| scope.spawn(|| device.synchronize()).join().unwrap())?;
        assert_error(device.synchronize(), ErrorKind::ContextLost, &["byte 1", "it has 1 bytes"]);
        Ok(device.synchronize()?)
    })
}

fn a_fault_that_nothing_waits_for_fails_the_process(device: &Device) -> Result<()> {
    if is_child() {
        std::thread::scope(|scope| scope.spawn(|| enqueue_overrun(device)).join().unwrap())?;
        return Ok(device.synchronize()?);
    }
    let report = rerun(&[]).unwrap_err().to_string();
    let words = ["exit status: 1", "1 passed", "out of bounds", "never waited"];
    assert!(words.iter().all(|it| report.contains(it)), "{report}");
    Ok(())
}

fn the_order_of_threads_can_be_reversed(device: &Device) -> Result<()> {
    with_settings("reverse", || {
        assert_eq!(run(device, "atomicCAS(y, 0, 100 * blockIdx.x + t + 1)")?[0], 164);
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
    if device.info().compute_capability().is_some_and(|it| it.major() > 3) {
        assert_error(
            Module::load(device, ".version 8.7\n.target sm_100"),
            ErrorKind::Driver,
            &["another"],
        );
        return Ok(());
    }
    let load =
        |version, target| Module::load(device, format!(".version {version}\n.target {target}"));
    load("7.4", "sm_37")?;
    assert_error(load("7.8", "sm_37"), ErrorKind::Driver, &["222"]);
    assert_error(load("7.4", "sm_50"), ErrorKind::Driver, &["another architecture"]);
    Ok(())
}
