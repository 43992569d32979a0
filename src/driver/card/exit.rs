//! Keeps other threads out of NVIDIA's libraries while the process exits.
//!
//! Those libraries tear themselves down in exit handlers, and a thread that is inside one then
//! crashes the process. So the exiting thread first closes a gate, and waits for calls in flight.
//! Only Linux needs this: Windows ends the other threads before it unloads a library.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, Once};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Result, error};

/// How long either side waits for the other. An exit handler may be waiting for a thread that is
/// held at the gate, and a call in flight may be behind a kernel that never ends.
static DEADLINE: LazyLock<Instant> = LazyLock::new(|| Instant::now() + Duration::from_secs(10));

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
}

/// Makes a call into one of the libraries. `call` must not take a lock of ours, since a thread
/// that is held at the gate may have it.
pub(in crate::driver) fn unless_exiting<R>(call: impl FnOnce() -> R) -> Result<R> {
    IN_FLIGHT.fetch_add(1, SeqCst);
    let outcome = (!IS_CLOSED.load(SeqCst) || IS_EXITING.get()).then(call);
    IN_FLIGHT.fetch_sub(1, SeqCst);
    outcome.ok_or_else(|| {
        // An error at once could make the caller panic, and so change how the process ends.
        thread::sleep(DEADLINE.saturating_duration_since(Instant::now()));
        error!(Driver, "the process is exiting")
    })
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
extern "C" fn close() {
    IS_EXITING.set(true);
    IS_CLOSED.store(true, SeqCst);
    while IN_FLIGHT.load(SeqCst) > 0 && Instant::now() < *DEADLINE {
        thread::sleep(Duration::from_micros(100));
    }
}

/// Has the gate close before the exit handlers that exist by now, which run in reverse order. Call
/// it after a library's first work; it covers an exit from any thread.
pub(in crate::driver) fn close_before_present_handlers(once: &Once) {
    once.call_once(|| {
        #[cfg(target_os = "linux")]
        // SAFETY: the handler is a function of this program, and does not unwind.
        unsafe {
            libc::atexit(close);
        }
    });
}

/// The libraries add handlers as they go, even while the process exits. Only the destructors of the
/// exiting thread's own variables run before them all, so the main thread gets one as it starts.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the section holds pointers to functions of this type, which the loader calls.
#[unsafe(link_section = ".init_array")]
static CLOSE_AFTER_MAIN: extern "C" fn() = {
    struct Closer;

    impl Drop for Closer {
        fn drop(&mut self) {
            close();
        }
    }

    thread_local! {
        static CLOSER: Closer = const { Closer };
    }

    extern "C" fn register() {
        // SAFETY: neither call has a precondition. Any thread may load a shared library.
        if unsafe { libc::syscall(libc::SYS_gettid) == libc::c_long::from(libc::getpid()) } {
            CLOSER.with(|_| ());
        }
    }
    register
};
