//! An opened card: its context, its modules and its memory.

use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use cudarc::driver::sys;

use super::built_in::BuiltIn;
use super::card::Card;
use super::compiler::UserCompiler;
use super::library::{CUBLAS, CUFFT, Opened};
use super::pinned::PinnedBlock;
use super::probe::{card_count, card_handle, check, retain_context};
use super::staging::Rings;
use crate::ErrorKind;
use crate::error::{Bytes, Result, error};
use crate::pool::{Pool, lock};

/// A pointer that only the driver follows.
pub(super) struct Handle<T>(pub *mut T);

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

/// Lives as long as the process, because a context takes a large part of a second to make.
pub(crate) struct Gpu {
    pub card: Card,
    context: Handle<sys::CUctx_st>,
    pub(super) built_in: BuiltIn,
    compiler: OnceLock<Result<UserCompiler>>,
    cublas: OnceLock<Result<Opened>>,
    cufft: OnceLock<Result<Opened>>,
    pub(super) rings: Rings,
    pub(super) idle_mailboxes: Mutex<Vec<PinnedBlock>>,
    pools: Mutex<Vec<Weak<Pool>>>,
}

impl Gpu {
    /// Call this once for a card.
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        let card = Card::read(ordinal)?;
        let built_in = BuiltIn::new(&card).map_err(|error| error.during(&card.name))?;
        let rings = Rings::new(card_count()?);
        let context = Handle(retain_context(card_handle(ordinal)?)?);
        Ok(Box::leak(Box::new(Self {
            card,
            context,
            built_in,
            compiler: OnceLock::new(),
            cublas: OnceLock::new(),
            cufft: OnceLock::new(),
            rings,
            idle_mailboxes: Mutex::default(),
            pools: Mutex::default(),
        })))
    }

    /// Makes the context current on this thread. Every driver call needs that, and other code may
    /// have changed it since the last.
    pub(super) fn bind(&self) -> Result<()> {
        // SAFETY: the context is retained for good.
        check(unsafe { sys::cuCtxSetCurrent(self.context.0) }, "use the card")
    }

    /// Waits for every queue, and for the default stream.
    pub(super) fn synchronize(&self) -> Result<()> {
        self.bind()?;
        // SAFETY: the context is current.
        check(unsafe { sys::cuCtxSynchronize() }, "finish the queued work")
    }

    pub fn compile_time(&self) -> Duration {
        self.built_in.time_spent()
    }

    /// The NVRTC for users' code on this card.
    pub fn compiler(&self) -> Result<&UserCompiler> {
        let found = self.compiler.get_or_init(|| UserCompiler::for_card(&self.built_in.facts));
        found.as_ref().map_err(Clone::clone)
    }

    pub(super) fn cublas(&self) -> Result<&Opened> {
        let found = self.cublas.get_or_init(|| CUBLAS.first_serving(&self.built_in.facts));
        found.as_ref().map_err(Clone::clone)
    }

    pub(super) fn cufft(&self) -> Result<&Opened> {
        let found = self.cufft.get_or_init(|| CUFFT.first_serving(&self.built_in.facts));
        found.as_ref().map_err(Clone::clone)
    }

    /// Fails unless there is a cuBLAS that serves this card.
    pub fn expect_cublas(&self) -> Result<()> {
        self.cublas().map(drop)
    }

    /// Fails unless there is a cuFFT that serves this card.
    pub fn expect_cufft(&self) -> Result<()> {
        self.cufft().map(drop)
    }

    /// The driver's `CUcontext`.
    pub fn raw_context(&self) -> *mut std::ffi::c_void {
        self.context.0.cast()
    }

    pub fn free_memory(&self) -> Result<usize> {
        self.bind()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the context is current, and the pointers are to locals.
        check(unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) }, "read the free memory")?;
        Ok(free)
    }

    pub(super) fn allocate(&self, bytes: usize) -> Result<u64> {
        self.bind()?;
        let mut address = 0;
        // SAFETY: the context is current, and the pointer is to a local.
        let outcome = check(unsafe { sys::cuMemAlloc_v2(&mut address, bytes) }, "allocate");
        match outcome {
            Ok(()) => Ok(address),
            Err(error) if error.kind() != ErrorKind::OutOfMemory && bytes <= self.card.memory => {
                Err(error)
            }
            Err(_) => Err(error!(
                OutOfMemory,
                "wanted {} on cuda:{}, which has {} free; drop arrays or work in smaller parts",
                Bytes(bytes),
                self.card.ordinal,
                Bytes(self.free_memory()?)
            )),
        }
    }

    pub(super) fn register(&self, pool: &Arc<Pool>) {
        let mut pools = lock(&self.pools);
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(Arc::downgrade(pool));
    }

    /// Runs `attempt`, and if it runs out of memory, empties every queue's cache and runs it again.
    pub(super) fn with_all_memory<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        attempt().or_else(|error| {
            if error.kind() != ErrorKind::OutOfMemory {
                return Err(error);
            }
            let pools: Vec<_> = lock(&self.pools).iter().filter_map(Weak::upgrade).collect();
            pools.iter().for_each(|pool| pool.trim());
            attempt()
        })
    }
}
