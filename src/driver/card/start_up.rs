//! Finds and starts the driver, and turns its status codes into errors.
//!
//! cudarc panics on a missing library, and its status enum lacks newer codes. So the calls that
//! can meet either are made here, through symbols that return plain integers.

use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::sync::{LazyLock, Once};

use cudarc::driver::sys;
use libloading::Library;

use super::exit::{self, unless_exiting};
use super::{capture, emulator};
use crate::Version;
use crate::error::{Error, Result, ensure, error};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

const STUB_LIBRARY: u32 = 34;
const DEVICE_UNAVAILABLE: u32 = 46;
const NO_DEVICE: u32 = 100;
const OUT_OF_MEMORY: u32 = 2;
const DRIVER_MISMATCH: u32 = 803;
const NO_CODE_FOR_CARD: u32 = 209;
const LAUNCH_TIMEOUT: u32 = 702;

/// After one of these, every call of the process gives the same.
const FAULTS: [u32; 13] = [214, 226, 700, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];

static DRIVER: LazyLock<Result<Library>> = LazyLock::new(|| {
    // SAFETY: the driver's initialisers have no preconditions.
    unsafe { Library::new(LIBRARY) }.map_err(|_| {
        error!(
            NoDriver,
            "no NVIDIA driver was found ({LIBRARY} does not load); install driver 470 or newer, \
             or start the container with --gpus all"
        )
    })
});

/// # Safety
/// `F` is the type of the driver's function `name`.
pub(in crate::driver) unsafe fn symbol<F: Copy>(name: &str) -> Result<F> {
    let driver = DRIVER.as_ref().map_err(Error::clone)?;
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    let found = unsafe { driver.get::<F>(name) };
    found.map(|function| *function).map_err(|_| {
        error!(NoDriver, "the NVIDIA driver lacks {name}; install driver 470 or newer")
    })
}

fn describe(status: u32) -> String {
    type GetErrorString = unsafe extern "system" fn(u32, *mut *const c_char) -> u32;
    let mut text = std::ptr::null();
    // SAFETY: the type is cuda.h's, and on success `text` points to a static C string.
    unsafe {
        let describe = symbol::<GetErrorString>("cuGetErrorString");
        if describe.is_ok_and(|describe| describe(status, &mut text) == 0) && !text.is_null() {
            return format!("{} (CUDA error {status})", CStr::from_ptr(text).to_string_lossy());
        }
    }
    format!("CUDA error {status}")
}

/// Checks the status of a call made through cudarc.
pub(in crate::driver) fn check(status: sys::CUresult, action: impl Display) -> Result<()> {
    check_code(status as u32, &action)
}

fn check_code(status: u32, action: &dyn Display) -> Result<()> {
    Err(match status {
        0 => return Ok(()),
        OUT_OF_MEMORY => error!(OutOfMemory, "cannot {action}: out of memory; free some first"),
        STUB_LIBRARY => error!(
            NoDriver,
            "the CUDA toolkit's stub library was loaded in place of the driver; take its `stubs` \
             folder off the library path, and install the NVIDIA driver"
        ),
        NO_DEVICE => error!(
            NoDevice,
            "the NVIDIA driver sees no card; check nvidia-smi and CUDA_VISIBLE_DEVICES"
        ),
        DRIVER_MISMATCH => error!(
            NoDriver,
            "the NVIDIA driver's library and kernel module differ in version; reboot"
        ),
        DEVICE_UNAVAILABLE => error!(
            Driver,
            "cannot {action}: it is reserved; end the process that holds it, or see its compute \
             mode in nvidia-smi"
        ),
        LAUNCH_TIMEOUT => error!(
            ContextLost,
            "cannot {action}: the context is lost, because this card drives a display and its \
             watchdog ended a launch that took too long; restart the process, and launch less \
             work at a time or use a card with no display"
        ),
        _ if FAULTS.contains(&status) && emulator().is_some_and(|it| !it.has_late_faults) => {
            error!(ContextLost, "the emulator found a fault: {}", describe(status))
        }
        _ if FAULTS.contains(&status) => error!(
            ContextLost,
            "cannot {action}: the context is lost, after a kernel's fault: {}; restart the \
             process, with WARPLINE_SYNC_LAUNCHES=1 to name that kernel",
            describe(status)
        ),
        NO_CODE_FOR_CARD => error!(
            Driver,
            "cannot {action}: it was compiled for another architecture; rebuild it for this card"
        ),
        _ => error!(Driver, "cannot {action}: {}", describe(status)),
    })
}

/// Starts the driver. cudarc may be called once this has succeeded.
fn start() -> Result<()> {
    static STARTED: LazyLock<Result<()>> = LazyLock::new(|| {
        let action = "start the NVIDIA driver (nvidia-smi may say why)";
        // SAFETY: the type is cuda.h's.
        let init = unsafe { symbol::<unsafe extern "system" fn(u32) -> u32>("cuInit") }?;
        // SAFETY: the flags must be zero.
        check_code(unless_exiting(|| unsafe { init(0) })?, &action)?;
        exit::close_before_present_handlers(&Once::new());
        // SAFETY: as above. cudarc prefers `libcuda.so`, which may be a stub where ours is not.
        check(unsafe { sys::cuInit(0) }, action)
    });
    STARTED.clone()
}

/// The newest CUDA version that the driver supports. It answers with no card too.
pub(crate) fn driver_version() -> Result<Version> {
    if let Err(error) = start()
        && error.kind() == crate::ErrorKind::NoDriver
    {
        return Err(error);
    }
    type GetVersion = unsafe extern "system" fn(*mut u32) -> u32;
    let mut version = 0;
    // SAFETY: the type is cuda.h's, and the pointer is to a local.
    let status = unsafe { symbol::<GetVersion>("cuDriverGetVersion")?(&mut version) };
    check_code(status, &"read the driver's version")?;
    Ok(Version::new(version / 1000, version % 1000 / 10))
}

/// How many cards the driver sees; an error if none.
pub(crate) fn card_count() -> Result<usize> {
    start()?;
    let mut count = 0;
    // SAFETY: the driver is started, and the pointer is to a local.
    check(unsafe { sys::cuDeviceGetCount(&mut count) }, "count the cards")?;
    if count <= 0 {
        check_code(NO_DEVICE, &"count the cards")?;
    }
    Ok(count as usize)
}

/// The driver's handle for a card.
pub(super) fn card_handle(ordinal: usize) -> Result<sys::CUdevice> {
    let count = card_count()?;
    ensure!(
        ordinal < count,
        NoDevice,
        "the driver sees {count} card(s), numbered from 0; check CUDA_VISIBLE_DEVICES"
    );
    let mut handle = 0;
    // SAFETY: the driver is started, and the pointer is to a local.
    check(unsafe { sys::cuDeviceGet(&mut handle, ordinal as c_int) }, "find the card")?;
    Ok(handle)
}

/// Retains the card's primary context, the one that other CUDA code in the process shares.
pub(super) fn retain_context(card: sys::CUdevice) -> Result<sys::CUcontext> {
    type Retain = unsafe extern "system" fn(*mut sys::CUcontext, sys::CUdevice) -> u32;
    let mut context = std::ptr::null_mut();
    // SAFETY: the type is cuda.h's.
    let retain = unsafe { symbol::<Retain>("cuDevicePrimaryCtxRetain") }?;
    // SAFETY: the pointer is to a local.
    let open = || unsafe { retain(&mut context, card) };
    check_code(unless_exiting(|| capture::relaxed(open))?, &"open the card")?;
    Ok(context)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn codes_that_end_the_process_lose_the_context() {
        let error = |code| check_code(code, &"work").unwrap_err();
        for code in [226, 700, 702, 719, 721, 810, 911] {
            assert_eq!(error(code).kind(), ErrorKind::ContextLost, "{code}");
        }
        assert_eq!(error(701).kind(), ErrorKind::Driver);
        let timeout = error(702).to_string();
        assert!(timeout.contains("watchdog") && !timeout.contains("fault"), "{timeout}");
    }
}
