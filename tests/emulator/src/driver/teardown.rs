//! NVIDIA's libraries tear themselves down as the process exits, and crash a thread that is in them.

use std::sync::{Once, OnceLock};
use std::thread;
use std::time::Duration;

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> i32;
    safe fn pthread_self() -> usize;
}

static EXITING_THREAD: OnceLock<usize> = OnceLock::new();

extern "C" fn tear_down() {
    EXITING_THREAD.get_or_init(|| pthread_self());
    // The real ones take a while, in which other threads go on.
    thread::sleep(Duration::from_millis(20));
}

/// The handler comes late, as that of a library which is loaded on demand does.
pub fn arm() {
    static ARMED: Once = Once::new();
    ARMED.call_once(|| assert_eq!(atexit(tear_down), 0));
}

pub fn expect_intact() {
    let is_intact = EXITING_THREAD.get().is_none_or(|&exiting| exiting == pthread_self());
    assert!(is_intact, "another thread called the driver after its exit handler");
}
