//! What warpline tells the emulator beyond the driver's calls. src/driver/card/emulator.rs is the
//! other side.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::slice;

use crate::driver::Stream;
use crate::machine::Argument;
use crate::settings::SETTINGS;
use crate::{faults, memory};

#[repr(C)]
struct Described {
    /// Its type in the signature, such as `In<f32>`. It is empty for all but arrays.
    label: *const c_char,
    address: u64,
    length: usize,
    element_size: usize,
    is_writable: bool,
    may_have_padding: bool,
}

#[repr(C)]
struct Hooks {
    has_late_faults: bool,
    lease: extern "C" fn(&Stream, u64, usize),
    end_lease: extern "C" fn(&Stream, u64),
    describe: unsafe extern "C" fn(*const Described, usize),
    give_up: unsafe extern "C" fn(*const c_char) -> !,
}

// SAFETY: no other library has the name. Its number changes with the structs above.
#[unsafe(no_mangle)]
extern "C" fn warpline_emulator_hooks_1() -> Hooks {
    Hooks { has_late_faults: SETTINGS.has_late_faults, lease, end_lease, describe, give_up }
}

/// From this point of the stream, the pool's block at `address` is a new array of `bytes`.
extern "C" fn lease(stream: &Stream, address: u64, bytes: usize) {
    if let Ok(block) = memory::find(address, bytes) {
        stream.queue.note(move || block.renew(bytes));
    }
}

extern "C" fn end_lease(stream: &Stream, address: u64) {
    if let Ok(block) = memory::find(address, 0) {
        stream.queue.note(move || block.retire());
    }
}

thread_local! {
    static ARGUMENTS: RefCell<Vec<Option<Argument>>> = const { RefCell::new(Vec::new()) };
}

/// Describes the last parameters of the kernels that this thread launches from now on.
///
/// # Safety
/// There are `count` descriptions, and each label is a C string.
unsafe extern "C" fn describe(first: *const Described, count: usize) {
    // SAFETY: the caller vouches for it.
    let arguments =
        unsafe { slice::from_raw_parts(first, count) }.iter().zip(1..).map(|(it, n)| {
            // SAFETY: as above.
            let label = unsafe { CStr::from_ptr(it.label) }.to_string_lossy();
            (SETTINGS.is_checked && !label.is_empty()).then(|| Argument {
                name: format!("argument {n} ({label})"),
                address: it.address,
                length: it.length,
                element_size: it.element_size,
                is_writable: it.is_writable,
                may_have_padding: it.may_have_padding,
            })
        });
    let _ = ARGUMENTS.try_with(|all| all.replace(arguments.collect()));
}

pub fn described_arguments() -> Vec<Option<Argument>> {
    ARGUMENTS.try_with(|all| all.borrow().clone()).unwrap_or_default()
}

/// # Safety
/// `reason` is a C string.
unsafe extern "C" fn give_up(reason: *const c_char) -> ! {
    // SAFETY: the caller vouches for it.
    faults::give_up(&unsafe { CStr::from_ptr(reason) }.to_string_lossy())
}
