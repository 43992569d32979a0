//! Makes Ctrl-C and `kill` wait while a folder is in a state that must not last.

/// Runs `work` to its end, and only then obeys a request to stop.
#[cfg(target_os = "linux")]
pub fn deferred<T>(work: impl FnOnce() -> T) -> T {
    use std::sync::atomic::{AtomicI32, Ordering};

    use libc::{SIGHUP, SIGINT, SIGTERM, c_int, sighandler_t};

    static PENDING: AtomicI32 = AtomicI32::new(0);

    extern "C" fn remember(signal: c_int) {
        PENDING.fetch_or(1 << signal, Ordering::SeqCst);
    }

    // A signal mask would not do: it holds for one thread, and any other would take the signal.
    let usual = [SIGHUP, SIGINT, SIGTERM].map(|signal| {
        // SAFETY: the handler touches nothing but an atomic.
        (signal, unsafe { libc::signal(signal, remember as *const () as sighandler_t) })
    });
    let outcome = work();
    for (signal, action) in usual {
        // SAFETY: the action is the one that the signal had, and raising it has no preconditions.
        unsafe {
            libc::signal(signal, action);
            if PENDING.fetch_and(!(1 << signal), Ordering::SeqCst) & 1 << signal != 0 {
                libc::raise(signal);
            }
        }
    }
    outcome
}

#[cfg(not(target_os = "linux"))]
pub fn deferred<T>(work: impl FnOnce() -> T) -> T {
    work()
}
