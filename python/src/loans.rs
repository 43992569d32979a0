//! Memory that a card may still be using after Python has let go of it.
//!
//! Each call frees what it can, and a thread does so when the calls have stopped.

use std::collections::VecDeque;
use std::iter;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use pyo3::Python;
use warpline::{Device, Event};

use crate::array::Memory;
use crate::card::{CallersContext, RelaxedCapture};

/// Operands, and the end of our work on them.
static BORROWED: Mutex<VecDeque<(Event, Vec<Arc<Memory>>)>> = Mutex::new(VecDeque::new());
/// Arrays of ours that another library has given back.
static RETURNED: Mutex<Vec<Arc<Memory>>> = Mutex::new(Vec::new());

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
            lock(&RETURNED).push(self.memory.clone());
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
    // Another library's deleter may free memory, which would end a capture on any thread.
    let _mode = RelaxedCapture::enter();
    let mut unused = std::mem::take(&mut *lock(&RETURNED));
    let has_ended = |(end, _): &mut (Event, _)| end.is_done().unwrap_or(true);
    unused.extend(iter::from_fn(|| lock(&BORROWED).pop_front_if(has_ended)).flat_map(|it| it.1));
    for memory in unused {
        match *memory {
            // A deleter can run any Python code, so it is called with the GIL and without our locks.
            Memory::Theirs { .. } => drop(memory),
            // Freeing ours may wait for the card, whose work may be waiting for the GIL.
            Memory::Ours { .. } => py.detach(|| drop(memory)),
        }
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
