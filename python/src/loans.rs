//! Memory that a card may still be using after Python has let go of it.
//!
//! Each call frees what it can, and a thread does so when the calls have stopped.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use pyo3::Python;
use warpline::{Device, Event};

use crate::array::Memory;
use crate::card::{CallersContext, synchronize_all};

/// Operands, and the end of our work on them.
static BORROWED: Mutex<VecDeque<(Event, Vec<Arc<Memory>>)>> = Mutex::new(VecDeque::new());
/// Arrays of ours that another library has given back, and their cards.
static RETURNED: Mutex<Vec<(Device, Arc<Memory>)>> = Mutex::new(Vec::new());

static SWEEPER: LazyLock<Thread> = LazyLock::new(|| thread::spawn(sweep).thread().clone());
const SWEEP_INTERVAL: Duration = Duration::from_millis(20);

/// Keeps the memory alive until the card reaches `end`.
pub fn keep_until(end: Event, memory: Vec<Arc<Memory>>) {
    lock(&BORROWED).push_back((end, memory));
    SWEEPER.unpark();
}

/// What a DLPack capsule of ours holds.
pub struct Lent {
    pub device: Device,
    pub memory: Arc<Memory>,
}

impl Drop for Lent {
    /// This may run in a stream's callback, where CUDA must not be called.
    fn drop(&mut self) {
        if self.device.raw_stream().is_some() {
            lock(&RETURNED).push((self.device.clone(), self.memory.clone()));
            SWEEPER.unpark();
        }
    }
}

/// Frees what the cards have finished with.
pub fn settle(py: Python<'_>) {
    if is_settled() {
        return;
    }
    let _context = CallersContext::save();
    // A deleter can run any Python code, so each is called with the GIL and without our locks.
    loop {
        let finished = lock(&BORROWED).pop_front_if(|(end, _)| end.is_done().unwrap_or(true));
        if finished.is_none() {
            break;
        }
    }
    let returned = std::mem::take(&mut *lock(&RETURNED));
    for (card, _memory) in returned {
        // DLPack does not say which streams have work left on it, so do as `cudaFree` does. That
        // only fails once the context is lost, and its work with it.
        let _ = py.detach(|| synchronize_all(&card));
    }
}

fn is_settled() -> bool {
    lock(&BORROWED).is_empty() && lock(&RETURNED).is_empty()
}

fn sweep() {
    loop {
        thread::park();
        while !is_settled() {
            thread::sleep(SWEEP_INTERVAL);
            Python::try_attach(settle);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
