//! Threads that help with copies of a few microseconds, which is less than a sleeping thread takes
//! to wake. Rayon's sleep as soon as they are idle; these watch for more work for a moment first.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

use crate::pool::lock;

/// More threads than this only wait for memory.
const MOST_HELPERS: usize = 15;

/// How long an idle helper watches: about what the bus takes for the largest chunk.
const LINGER: Duration = Duration::from_micros(500);

/// Spins between two offers of the core to other threads.
const SPINS: usize = 256;

type Work<'a> = dyn Fn(usize) + Sync + 'a;

struct Task {
    /// It is only called for a claimed piece, and [`share`] outlasts those.
    work: *const Work<'static>,
    pieces: usize,
    claimed: AtomicUsize,
    finished: AtomicUsize,
}

// SAFETY: the work is `Sync`, and the other fields are plain or atomic.
unsafe impl Send for Task {}
// SAFETY: as for `Send`.
unsafe impl Sync for Task {}

impl Task {
    fn help(&self) {
        loop {
            let piece = self.claimed.fetch_add(1, Relaxed);
            if piece >= self.pieces {
                return;
            }
            // SAFETY: `share` does not return before this piece is counted as finished.
            unsafe { (*self.work)(piece) };
            self.finished.fetch_add(1, Release);
        }
    }
}

static TASKS: Mutex<Vec<Arc<Task>>> = Mutex::new(Vec::new());
/// How many tasks there have been.
static POSTED: AtomicUsize = AtomicUsize::new(0);
static HIRED: AtomicUsize = AtomicUsize::new(0);
static ASLEEP: AtomicUsize = AtomicUsize::new(0);
static ALARM: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());

/// Calls `work` for each of the pieces, on this thread and on whichever helpers come in time.
///
/// # Safety
/// `work` must not unwind.
pub(crate) unsafe fn share(pieces: usize, work: &Work<'_>) {
    // The caller's rayon pool says whether the program may use more threads.
    let helpers = MOST_HELPERS.min(super::thread_count() - 1);
    if helpers == 0 {
        return (0..pieces).for_each(work);
    }
    hire(helpers);
    // SAFETY: only the lifetime changes, and the last wait here outlasts every call.
    let work = unsafe { mem::transmute::<*const Work<'_>, *const Work<'static>>(work) };
    let task = Arc::new(Task { work, pieces, claimed: 0.into(), finished: 0.into() });
    promptly(&TASKS).push(Arc::clone(&task));
    POSTED.fetch_add(1, SeqCst);
    wake(Condvar::notify_one);
    task.help();
    promptly(&TASKS).retain(|other| !Arc::ptr_eq(other, &task));
    watch(|| (task.finished.load(Acquire) == pieces).then_some(()));
}

/// Locks without sleeping, for a mutex that is only ever held for a moment.
fn promptly<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    watch(|| match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    })
}

/// Spins until `look` finds something, giving way now and then to threads that have no core.
fn watch<T>(look: impl Fn() -> Option<T>) -> T {
    loop {
        for _ in 0..SPINS {
            match look() {
                Some(found) => return found,
                None => hint::spin_loop(),
            }
        }
        thread::yield_now();
    }
}

fn hire(wanted: usize) {
    while HIRED.try_update(Relaxed, Relaxed, |hired| (hired < wanted).then_some(hired + 1)).is_ok()
    {
        // Without a helper, the others do its share.
        let _ = thread::Builder::new().name("warpline-copy".into()).spawn(serve);
    }
}

fn wake(notify: fn(&Condvar)) {
    if ASLEEP.load(SeqCst) > 0 {
        drop(promptly(&ALARM.0));
        notify(&ALARM.1);
    }
}

fn serve() {
    loop {
        let seen = POSTED.load(SeqCst);
        let is_open = |task: &&Arc<Task>| task.claimed.load(Relaxed) < task.pieces;
        let oldest = promptly(&TASKS).iter().find(is_open).cloned();
        if let Some(task) = oldest {
            task.help();
            continue;
        }
        let (is_posted, idle_since) = (|| POSTED.load(SeqCst) != seen, Instant::now());
        watch(|| (is_posted() || idle_since.elapsed() > LINGER).then_some(()));
        if !is_posted() {
            ASLEEP.fetch_add(1, SeqCst);
            let woken = ALARM.1.wait_while(lock(&ALARM.0), |()| !is_posted());
            drop(woken.unwrap_or_else(PoisonError::into_inner));
            ASLEEP.fetch_sub(1, SeqCst);
            // The caller wakes only one, so that it can start on its pieces.
            wake(Condvar::notify_all);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_piece_is_done_once_whoever_else_shares() {
        let share_many = || {
            for pieces in (0..300).map(|round| round % 40) {
                let calls = Vec::from_iter((0..pieces).map(|_| AtomicUsize::new(0)));
                // SAFETY: every index is within the vector.
                unsafe { share(pieces, &|piece| _ = calls[piece].fetch_add(1, Relaxed)) };
                assert!(calls.into_iter().all(|count| count.into_inner() == 1));
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(share_many)));
    }
}
