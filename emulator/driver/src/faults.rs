//! Who is told of a fault in queued work.
//!
//! Tests run as threads that share one queue, and any of them may be the one that runs a command.
//! So a fault goes to the thread that enqueued the work, once, and the queue carries on.

use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once, OnceLock};

use crate::settings::SETTINGS;
use crate::status::{Failure, Result};

/// With `late-faults`, the first fault. Every later call returns it.
static LOST: OnceLock<Box<Failure>> = OnceLock::new();

/// The faults that their threads have yet to hear of.
static UNHEARD: Mutex<Vec<(Thread, Box<Failure>)>> = Mutex::new(Vec::new());

/// Unlike the standard library's, it can be had while a thread is ending.
#[derive(Clone, Copy, PartialEq)]
pub struct Thread(u64);

impl Thread {
    pub fn current() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        thread_local! {
            static NUMBER: Cell<u64> = const { Cell::new(0) };
        }
        if NUMBER.get() == 0 {
            NUMBER.set(COUNT.fetch_add(1, Relaxed) + 1);
        }
        Self(NUMBER.get())
    }
}

pub fn expect_context() -> Result {
    LOST.get().cloned().map_or(Ok(()), Err)
}

/// Takes note of a fault in the work of `owner`, and fails if that ends the context.
pub fn raise(owner: Thread, fault: Box<Failure>) -> Result {
    if SETTINGS.has_late_faults {
        return Err(LOST.get_or_init(|| fault).clone());
    }
    let mut unheard = UNHEARD.lock().unwrap();
    // A thread's later faults are likely to follow from its first.
    if unheard.iter().all(|it| it.0 != owner) {
        // The wait that hears of it may be in a destructor, which has nobody to tell.
        say(&fault.text);
        unheard.push((owner, fault));
    }
    static AT_EXIT: Once = Once::new();
    // SAFETY: the library is never unloaded.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(expect_all_heard) });
    Ok(())
}

/// This thread's unheard fault, if it has one.
pub fn take() -> Option<Box<Failure>> {
    let (thread, mut unheard) = (Thread::current(), UNHEARD.lock().unwrap());
    unheard.extract_if(.., |it| it.0 == thread).next().map(|it| it.1)
}

extern "C" fn expect_all_heard() {
    if !UNHEARD.lock().unwrap().is_empty() {
        give_up("the program never waited for the work that faulted");
    }
}

fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "warpline-emulate: {text}");
}

/// Ends the process, for a failure that would otherwise let it pass.
pub fn give_up(reason: &str) -> ! {
    say(reason);
    // SAFETY: it has no precondition, and unlike `exit` it may be called by a handler of that.
    unsafe { libc::_exit(1) }
}
