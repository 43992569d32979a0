//! NVIDIA's libraries tear themselves down as the process exits, and crash a thread that is in them.

use std::sync::{Once, OnceLock};
use std::thread;
use std::time::Duration;

use crate::faults::Thread;

static EXITING_THREAD: OnceLock<Thread> = OnceLock::new();

extern "C" fn tear_down() {
    EXITING_THREAD.get_or_init(Thread::current);
    // The real ones take a while, in which other threads go on.
    thread::sleep(Duration::from_millis(20));
}

/// The handler comes late, as that of a library which is loaded on demand does.
pub fn arm() {
    static ARMED: Once = Once::new();
    // SAFETY: the library is never unloaded.
    ARMED.call_once(|| assert_eq!(unsafe { libc::atexit(tear_down) }, 0));
}

pub fn expect_intact() {
    let is_intact = EXITING_THREAD.get().is_none_or(|&exiting| exiting == Thread::current());
    assert!(is_intact, "another thread called the driver after its exit handler");
}
