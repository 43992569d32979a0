//! An opened card: its context, its modules and its memory.

use std::fmt::Display;
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use cudarc::driver::sys;

use super::built_in::BuiltIn;
use super::capture;
use super::card::Card;
use super::compiler::UserCompiler;
use super::cublas::IdleBlas;
use super::event::Event;
use super::exit::unless_exiting;
use super::generated::GeneratedKernels;
use super::library::{CUBLAS, CUFFT, Opened};
use super::pinned::PinnedBlock;
use super::staging::Rings;
use super::start_up::{card_count, card_handle, check, retain_context};
use super::stream::RawStream;
use super::wait;
use crate::error::{Bytes, Result, error};
use crate::pool::{Pool, lock};
use crate::{ErrorKind, host};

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
    pub(super) generated: GeneratedKernels,
    compiler: OnceLock<Result<UserCompiler>>,
    cublas: OnceLock<Result<Opened>>,
    cufft: OnceLock<Result<Opened>>,
    pub(super) rings: Rings,
    pub(super) idle_result_buffers: Mutex<Vec<PinnedBlock>>,
    pub(super) idle_events: Mutex<Vec<Event>>,
    pub(super) idle_blas: IdleBlas,
    /// A pool keeps its stream alive.
    queues: Mutex<Vec<(Weak<Pool>, RawStream)>>,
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
            generated: GeneratedKernels::default(),
            compiler: OnceLock::new(),
            cublas: OnceLock::new(),
            cufft: OnceLock::new(),
            rings,
            idle_result_buffers: Mutex::default(),
            idle_events: Mutex::default(),
            idle_blas: Mutex::default(),
            queues: Mutex::default(),
        })))
    }

    /// Every call into the driver or a library goes through this. It makes the context current,
    /// since other code may have changed that. `call` must not take a lock of ours.
    pub(super) fn in_context<R>(&self, call: impl FnOnce() -> R) -> Result<R> {
        // SAFETY: the context is retained for good.
        let bind = || check(unsafe { sys::cuCtxSetCurrent(self.context.0) }, "use the card");
        unless_exiting(|| bind().map(|()| capture::relaxed(call)))?
    }

    /// Calls the driver. Nearly any call can need memory, so one that finds none is tried again.
    pub(super) fn call(
        &self,
        action: impl Display,
        mut call: impl FnMut() -> sys::CUresult,
    ) -> Result<()> {
        self.with_all_memory(|| self.call_once(&action, &mut call))
    }

    /// [`call`](Self::call) with no second try, which would need the lock of every pool.
    pub(super) fn call_once(
        &self,
        action: impl Display,
        call: impl FnOnce() -> sys::CUresult,
    ) -> Result<()> {
        check(self.in_context(call)?, action)
    }

    /// Waits for all our queues. A wait for the context would end other libraries' captures.
    pub(super) fn synchronize(&self) -> Result<()> {
        self.live_queues().iter().try_for_each(|(_, stream)| stream.wait())
    }

    /// Runs a library's set-up, which works on the default stream, and waits for that stream. Our
    /// queues would not.
    pub(super) fn on_default_stream<T>(&self, set_up: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: null is the default stream's handle.
        self.in_context(|| unsafe { capture::expect_uncaptured(ptr::null_mut()) })??;
        let made = set_up()?;
        // SAFETY: as above.
        self.call_once(wait::ACTION, || unsafe { sys::cuStreamSynchronize(ptr::null_mut()) })?;
        Ok(made)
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
    pub(super) fn make_room(&self, bytes: usize) -> bool {
        let is_short = || self.free_memory().is_ok_and(|free| free < bytes);
        if bytes > self.card.memory || !is_short() {
            return bytes > self.card.memory;
        }
        self.trim();
        is_short()
    }

    /// Whether a library may have failed for want of room for its kernels and tables.
    pub(super) fn is_nearly_full(&self) -> Result<bool> {
        Ok(self.free_memory()? < 512 << 20)
    }

    /// The bytes that all its queues keep for reuse, and would give up if memory ran out.
    pub fn cached_memory(&self) -> usize {
        self.live_queues().iter().map(|(pool, _)| pool.stats().cached()).sum()
    }

    pub(super) fn allocate(&self, bytes: usize) -> Result<u64> {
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

    pub(super) fn register(&self, pool: &Arc<Pool>, stream: RawStream) {
        let mut queues = lock(&self.queues);
        queues.retain(|(pool, _)| pool.strong_count() > 0);
        queues.push((Arc::downgrade(pool), stream));
    }

    fn live_queues(&self) -> Vec<(Arc<Pool>, RawStream)> {
        let queues = lock(&self.queues);
        queues.iter().filter_map(|(pool, stream)| Some((pool.upgrade()?, *stream))).collect()
    }

    /// Empties every queue's cache.
    pub(super) fn trim(&self) {
        self.live_queues().iter().for_each(|(pool, _)| pool.trim());
    }

    /// Runs `attempt`, and if it runs out of memory, empties every queue's cache and runs it again.
    pub(super) fn with_all_memory<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        attempt().or_else(|error| {
            if error.kind() != ErrorKind::OutOfMemory {
                return Err(error);
            }
            self.trim();
            attempt()
        })
    }
}
