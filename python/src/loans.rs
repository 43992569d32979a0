//! Memory that a card may still be using after Python has let go of it.
//!
//! Each call frees what it can, and a thread does so when the calls have stopped. That thread then
//! gives the pools' scratch back too, because other libraries cannot make us free it.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{iter, process};

use pyo3::prelude::*;
use warpline::{Device, Event};

use crate::array::Memory;
use crate::card::{CallersContext, RelaxedCapture};
use crate::error::Result;

/// Operands, and the end of our work on them.
static BORROWED: Mutex<VecDeque<(Event, Vec<Arc<Memory>>)>> = Mutex::new(VecDeque::new());
/// Arrays of ours that another library has given back.
static RETURNED: Mutex<Vec<Arc<Memory>>> = Mutex::new(Vec::new());

/// Each card that we have used, and when it was last given work.
static USED: Mutex<Vec<(Device, Instant)>> = Mutex::new(Vec::new());

/// The thread, and its process: a forked child has neither it nor the cards.
static SWEEPER: LazyLock<(Thread, u32)> =
    LazyLock::new(|| (thread::spawn(sweep).thread().clone(), process::id()));
const SWEEP_INTERVAL: Duration = Duration::from_millis(20);

/// Calls that follow each other more closely than this reuse their scratch.
const IDLE: Duration = Duration::from_millis(100);
/// A free waits for every library's work, so this much is not worth one.
const KEPT_BYTES: usize = 64 << 20;

/// Keeps the memory alive until the card reaches `end`.
pub fn keep_until(end: Event, memory: Vec<Arc<Memory>>) {
    lock(&BORROWED).push_back((end, memory));
}

/// Has the sweeper see to this card, whose pool or loans have changed.
pub fn watch(card: &Device) {
    let mut used = lock(&USED);
    used.retain(|(other, _)| other != card);
    used.push((card.clone(), Instant::now()));
    SWEEPER.0.unpark();
}

/// Waits for our work, and empties every pool.
#[pyfunction]
pub fn trim(py: Python<'_>) -> Result<()> {
    py.detach(|| Device::cpu().trim());
    if LazyLock::get(&SWEEPER).is_none_or(|&(_, owner)| owner != process::id()) {
        return Ok(());
    }
    let (_context, cards) = (CallersContext::save(), lock(&USED).clone());
    py.detach(|| cards.iter().try_for_each(|(card, _)| card.synchronize()))?;
    settle(py);
    py.detach(|| cards.iter().for_each(|(card, _)| card.trim()));
    Ok(())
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
            SWEEPER.0.unpark();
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
        while !trim_idle_cards() {
            thread::sleep(SWEEP_INTERVAL);
            if !is_settled() {
                Python::try_attach(settle);
            }
        }
    }
}

/// Gives whether every card was idle.
fn trim_idle_cards() -> bool {
    let (used, mut are_idle) = (lock(&USED).clone(), true);
    for (card, since) in used {
        if since.elapsed() < IDLE || !is_settled() {
            are_idle = false;
        } else if card.memory_stats().cached() > KEPT_BYTES {
            card.trim();
        }
    }
    are_idle
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
