//! What the emulator is told beyond the driver's calls, so that it knows each array's bounds.
//! emulator/driver/src/hooks.rs is the other side.

use std::ffi::{CString, c_char};
use std::sync::LazyLock;

use cudarc::driver::sys::CUstream;

use super::start_up::symbol;
use crate::Error;

/// An argument of a user's kernel.
#[derive(Default)]
pub(crate) struct Described {
    /// Its type in the signature, or nothing if it is not an array.
    pub label: CString,
    pub bounds: Bounds,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Bounds {
    pub address: u64,
    pub length: usize,
    pub element_size: usize,
    pub is_writable: bool,
    pub may_have_padding: bool,
}

#[repr(C)]
struct RawArgument(*const c_char, Bounds);

#[repr(C)]
pub(crate) struct Emulator {
    /// Whether a fault ends all work of the process, as on a card.
    pub(super) has_late_faults: bool,
    /// From this point of the stream, the block at an address is a new array of so many bytes.
    pub(in crate::driver) lease: unsafe extern "C" fn(CUstream, u64, usize),
    pub(in crate::driver) end_lease: unsafe extern "C" fn(CUstream, u64),
    describe: unsafe extern "C" fn(*const RawArgument, usize),
    give_up: unsafe extern "C" fn(*const c_char) -> !,
}

/// The emulator, if `warpline-emulate` has put it in the driver's place.
pub(crate) fn emulator() -> Option<&'static Emulator> {
    static FOUND: LazyLock<Option<Emulator>> = LazyLock::new(|| {
        // Without the command's variable, this must not be what loads a driver.
        std::env::var_os("WARPLINE_EMULATOR")?;
        // SAFETY: that is its type, and its name changes with the structs above.
        let hooks = unsafe { symbol::<extern "C" fn() -> Emulator>("warpline_emulator_hooks_1") };
        hooks.ok().map(|hooks| hooks())
    });
    FOUND.as_ref()
}

impl Emulator {
    /// Describes the last parameters of the kernels that `launch` enqueues.
    pub fn with_arguments<R>(&self, arguments: &[Described], launch: impl FnOnce() -> R) -> R {
        let raw =
            Vec::from_iter(arguments.iter().map(|it| RawArgument(it.label.as_ptr(), it.bounds)));
        // SAFETY: there are that many, and the emulator copies them.
        let describe = |count| unsafe { (self.describe)(raw.as_ptr(), count) };
        describe(raw.len());
        let outcome = launch();
        describe(0);
        outcome
    }

    /// Ends the process. A run that went on with the CPU would pass with no kernel checked.
    pub fn refuse_fallback(&self, reason: &Error) -> ! {
        let reason = CString::new(reason.to_string()).unwrap_or_default();
        // SAFETY: it is a C string.
        unsafe { (self.give_up)(reason.as_ptr()) }
    }
}
