//! The functions of the driver that warpline and its tests call, with cuda.h's signatures.
//!
//! A handle is the address of a boxed object.

mod capture;
mod cards;
mod copies;
mod graphs;
mod launches;
mod modules;
mod streams;
mod teardown;
mod textures;

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};

pub use self::streams::Stream;
use crate::status::{Result, failure};

thread_local! {
    /// One more than the number of the card whose context is current.
    static CONTEXT: Cell<usize> = const { Cell::new(0) };
    static LAST_FAILURE: RefCell<CString> = RefCell::default();
}

fn current_card() -> Result<usize> {
    CONTEXT.get().checked_sub(1).ok_or_else(|| failure!(InvalidContext, "no context is current"))
}

fn status_of(call: impl FnOnce() -> Result) -> u32 {
    teardown::expect_intact();
    let Err(failure) = call() else { return 0 };
    let text = CString::new(failure.text).unwrap_or_default();
    // A thread that is ending has no use for the text.
    let _ = LAST_FAILURE.try_with(|last| last.replace(text));
    failure.code as u32
}

/// Exports functions whose bodies give a `Result`. A test can fail a `fallible` one. A `reliable`
/// one is a wait or a release, which the real driver fails only once the context is lost.
macro_rules! export {
    ($($kind:ident fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        // SAFETY: the process has no other driver.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            $crate::driver::status_of(|| {
                $crate::driver::capture::expect_allowed(stringify!($name))?;
                $crate::driver::export!(@$kind);
                $body
            })
        }
    )*};
    (@fallible) => {
        $crate::faults::expect_context()?;
        $crate::control::count_call()?;
    };
    (@reliable) => {};
}
use export;

fn set<T>(out: &mut T, value: T) -> Result {
    *out = value;
    Ok(())
}

export! {
    reliable fn cuGetErrorString(_code: u32, text: &mut *const c_char) {
        set(text, LAST_FAILURE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr()))
    }

    reliable fn cuGetErrorName(_code: u32, name: &mut *const c_char) {
        set(name, c"CUDA_ERROR_OF_THE_EMULATOR".as_ptr())
    }
}
