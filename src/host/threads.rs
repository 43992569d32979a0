//! The rayon pool that the CPU's work runs on: the caller's, except in a child of `fork`.
//!
//! A child inherits rayon's global pool without its threads, and would wait for them for ever.
//! Rayon cannot replace that pool, so every use of rayon goes through [`parallel`].

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::pool::lock;

/// How many forks lie between the program's first process and this one.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// Runs `work`, which uses rayon, where the current pool has threads.
pub(crate) fn parallel<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    match childs_pool() {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// How many threads [`parallel`] has. Asking starts them.
pub(crate) fn thread_count() -> usize {
    childs_pool().map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
}

fn childs_pool() -> Option<&'static ThreadPool> {
    static NEWEST: Mutex<Option<(usize, &ThreadPool)>> = Mutex::new(None);
    let generation = GENERATION.load(Relaxed);
    if generation == 0 || rayon::current_thread_index().is_some() {
        return None;
    }
    let mut newest = lock(&NEWEST);
    newest.take_if(|(owner, _)| *owner != generation);
    // A pool is never dropped, because that would signal threads that a later child lacks.
    let start = || ThreadPoolBuilder::new().build().expect("the system starts threads");
    Some(newest.get_or_insert_with(|| (generation, Box::leak(Box::new(start())))).1)
}

/// This runs as the program loads, because other code may start the global pool and fork before our
/// first call.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the section holds pointers to functions of this type, which the loader calls.
#[unsafe(link_section = ".init_array")]
static COUNT_FORKS: extern "C" fn() = {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
    }

    extern "C" fn register() {
        // SAFETY: the handler only adds to an atomic, which a child may do.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
    register
};
