//! What tests can ask of the emulator beyond the driver's functions: failures, and a count of what
//! is held. tests/suite/emulated/control.rs is the other side.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::status::{Result, ensure};

#[derive(Clone, Copy)]
pub enum Resource {
    Block,
    Stream,
    Event,
    Module,
    Graph,
}

static HELD: [AtomicUsize; 5] = [const { AtomicUsize::new(0) }; 5];
pub static LAUNCHES: AtomicUsize = AtomicUsize::new(0);
pub static LAST_BLOCK: Mutex<[u32; 3]> = Mutex::new([0; 3]);

impl Resource {
    pub fn created(self) {
        HELD[self as usize].fetch_add(1, Relaxed);
    }

    pub fn destroyed(self) {
        HELD[self as usize].fetch_sub(1, Relaxed);
    }
}

/// How many allocations, and how many calls, have been made, and the number of the one to fail.
static ALLOCATIONS: Mutex<(usize, usize)> = Mutex::new((0, usize::MAX));
static CALLS: Mutex<(usize, usize)> = Mutex::new((0, usize::MAX));

/// Later allocations fail too, or a retry would hide the failure.
pub fn count_allocation() -> Result {
    let (made, doomed) = &mut *ALLOCATIONS.lock().unwrap();
    *made += 1;
    ensure!(*made < *doomed, OutOfMemory, "a test failed this allocation");
    Ok(())
}

pub fn count_call() -> Result {
    let (made, doomed) = &mut *CALLS.lock().unwrap();
    *made += 1;
    ensure!(*made != *doomed, Unknown, "a test failed this call");
    Ok(())
}

/// Starts a new count, and says whether the last one reached its failure.
fn arm(counter: &Mutex<(usize, usize)>, doomed: usize) -> bool {
    let (made, doomed) = std::mem::replace(&mut *counter.lock().unwrap(), (0, doomed));
    made >= doomed
}

// SAFETY: no other library has the name.
#[unsafe(no_mangle)]
extern "C" fn emulator_fail_allocation(number: usize) -> bool {
    arm(&ALLOCATIONS, number)
}

// SAFETY: no other library has the name.
#[unsafe(no_mangle)]
extern "C" fn emulator_fail_call(number: usize) -> bool {
    arm(&CALLS, number)
}

// SAFETY: no other library has the name.
#[unsafe(no_mangle)]
extern "C" fn emulator_held(counts: &mut [usize; 5]) {
    *counts = HELD.each_ref().map(|count| count.load(Relaxed));
}

// SAFETY: no other library has the name.
#[unsafe(no_mangle)]
extern "C" fn emulator_launches() -> usize {
    LAUNCHES.load(Relaxed)
}

// SAFETY: no other library has the name.
#[unsafe(no_mangle)]
extern "C" fn emulator_last_block(block: &mut [u32; 3]) {
    *block = *LAST_BLOCK.lock().unwrap();
}
