//! A card's context: the way into the driver, and the memory that all its queues share.

use std::fmt::Display;
use std::ptr;
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::sys;

use super::exit::unless_exiting;
use super::start_up::{card_handle, check, retain_context};
use super::{Card, capture, wait};
use crate::error::{Bytes, Result, error};
use crate::pool::{Pool, lock};
use crate::{ErrorKind, host};

/// A pointer that only the driver follows.
pub(in crate::driver) struct Handle<T>(pub *mut T);

// SAFETY: the driver's objects may be used from any thread, and it does its own locking.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Copy for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// The primary context, which is retained for good.
pub(crate) struct Context {
    pub card: Card,
    handle: Handle<sys::CUctx_st>,
    /// The pool of each queue, which keeps its stream alive.
    queues: Mutex<Vec<Weak<Pool>>>,
}

impl Context {
    pub(in crate::driver) fn open(card: Card) -> Result<Self> {
        let handle = Handle(retain_context(card_handle(card.ordinal)?)?);
        Ok(Self { card, handle, queues: Mutex::default() })
    }

    /// Every call into the driver or a library goes through this. It makes the context current,
    /// since other code may have changed that. `call` must not take a lock of ours.
    pub(in crate::driver) fn in_context<R>(&self, call: impl FnOnce() -> R) -> Result<R> {
        // SAFETY: the context is retained for good.
        let bind = || check(unsafe { sys::cuCtxSetCurrent(self.handle.0) }, "use the card");
        unless_exiting(|| bind().map(|()| capture::relaxed(call)))?
    }

    /// Calls the driver. Nearly any call can need memory, so one that finds none is tried again.
    pub(in crate::driver) fn call(
        &self,
        action: impl Display,
        mut call: impl FnMut() -> sys::CUresult,
    ) -> Result<()> {
        self.with_all_memory(|| self.call_once(&action, &mut call))
    }

    /// [`call`](Self::call) with no second try, which would need the lock of every pool.
    pub(in crate::driver) fn call_once(
        &self,
        action: impl Display,
        call: impl FnOnce() -> sys::CUresult,
    ) -> Result<()> {
        check(self.in_context(call)?, action)
    }

    /// Waits for all our queues. A wait for the context would end other libraries' captures.
    pub(in crate::driver) fn synchronize(&self) -> Result<()> {
        self.live_queues().iter().try_for_each(|pool| pool.wait())
    }

    /// Runs a library's set-up, which works on the default stream, and waits for that stream. Our
    /// queues would not.
    pub(in crate::driver) fn on_default_stream<T>(
        &self,
        set_up: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // SAFETY: null is the default stream's handle.
        self.in_context(|| unsafe { capture::expect_uncaptured(ptr::null_mut()) })??;
        let made = set_up()?;
        // SAFETY: as above.
        self.call_once(wait::ACTION, || unsafe { sys::cuStreamSynchronize(ptr::null_mut()) })?;
        Ok(made)
    }

    /// The driver's `CUcontext`.
    pub fn raw_context(&self) -> *mut std::ffi::c_void {
        self.handle.0.cast()
    }

    pub fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        let read = || unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) };
        self.call_once("read the free memory", read)?;
        // There the driver counts the file cache as used, although the system gives it up on demand.
        Ok(if self.card.is_integrated { host::free_memory().min(total) } else { free })
    }

    /// Empties every queue's cache if a new block would not fit beside them. A driver need not refuse
    /// such a block: on Windows and WSL it spills to host memory, and with an integrated card the
    /// system swaps. Says whether the block will still not fit.
    pub(in crate::driver) fn make_room(&self, bytes: usize) -> bool {
        let is_short = || self.free_memory().is_ok_and(|free| free < bytes);
        if bytes > self.card.memory || !is_short() {
            return bytes > self.card.memory;
        }
        self.trim();
        is_short()
    }

    /// Whether a library may have failed for want of room for its kernels and tables.
    pub(in crate::driver) fn is_nearly_full(&self) -> Result<bool> {
        Ok(self.free_memory()? < 512 << 20)
    }

    /// The bytes that all its queues keep for reuse, and would give up if memory ran out.
    pub fn cached_memory(&self) -> usize {
        self.live_queues().iter().map(|pool| pool.stats().cached()).sum()
    }

    pub(in crate::driver) fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        let outcome =
            self.call_once("allocate", || unsafe { sys::cuMemAlloc_v2(&mut address, bytes) });
        match outcome {
            Ok(()) => Ok(address),
            Err(error) if error.kind() != ErrorKind::OutOfMemory && bytes <= self.card.memory => {
                Err(error)
            }
            Err(_) => Err(error!(
                OutOfMemory,
                "wanted {} on cuda:{}, which has {} free{}; drop arrays or work in smaller parts",
                Bytes(bytes),
                self.card.ordinal,
                Bytes(self.free_memory()?),
                if self.card.is_integrated {
                    " of the memory that it shares with the host"
                } else {
                    ""
                }
            )),
        }
    }

    pub(in crate::driver) fn register(&self, pool: &Arc<Pool>) {
        let mut queues = lock(&self.queues);
        queues.retain(|pool| pool.strong_count() > 0);
        queues.push(Arc::downgrade(pool));
    }

    fn live_queues(&self) -> Vec<Arc<Pool>> {
        lock(&self.queues).iter().filter_map(Weak::upgrade).collect()
    }

    /// Empties every queue's cache.
    pub(in crate::driver) fn trim(&self) {
        self.live_queues().iter().for_each(|pool| pool.trim());
    }

    /// Runs `attempt`, and if it runs out of memory, empties every queue's cache and runs it again.
    pub(in crate::driver) fn with_all_memory<T>(
        &self,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        attempt().or_else(|error| {
            if error.kind() != ErrorKind::OutOfMemory {
                return Err(error);
            }
            self.trim();
            attempt()
        })
    }
}
