//! Marks in a stream.

use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use cudarc::driver::{result, sys};

use super::stream::{RawStream, Stream};
use crate::Result;
use crate::driver::card::{Handle, capture, check, wait};
use crate::driver::code::Gpu;
use crate::pool::lock;

pub(crate) struct Event {
    gpu: &'static Gpu,
    handle: Handle<sys::CUevent_st>,
}

impl Event {
    fn new(gpu: &'static Gpu, flags: sys::CUevent_flags) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        gpu.call_once("create an event", || unsafe { sys::cuEventCreate(&mut raw, flags as u32) })?;
        Ok(Self { gpu, handle: Handle(raw) })
    }

    /// One that keeps no time, which is cheaper. It counts as done until it is moved.
    pub(super) fn for_ordering(gpu: &'static Gpu) -> Result<Self> {
        Self::new(gpu, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    /// Marks the present end of the stream.
    pub fn record(stream: &Stream) -> Result<Self> {
        stream.gpu.with_all_memory(|| {
            let event = Self::new(stream.gpu, sys::CUevent_flags::CU_EVENT_DEFAULT)?;
            event.move_to_end_of(stream.raw).map(|()| event)
        })
    }

    /// The stream is one of this event's card.
    pub(super) fn move_to_end_of(&self, stream: RawStream) -> Result<()> {
        // SAFETY: both are alive.
        let record = || unsafe { sys::cuEventRecord(self.handle.0, stream.handle()) };
        self.gpu.call_once("record an event", record)
    }

    /// Holds back the later work of `second` until the present work of `first` is done.
    ///
    /// # Safety
    /// Each is a live stream of the card of `ours`, or a default stream's handle.
    pub unsafe fn order(ours: &Stream, first: *mut c_void, second: *mut c_void) -> Result<()> {
        let Stream { gpu, spares, .. } = *ours;
        // SAFETY: the caller vouches for the streams.
        let expect_uncaptured =
            |stream: *mut c_void| unsafe { capture::expect_uncaptured(stream.cast()) };
        gpu.in_context(|| [first, second].into_iter().try_for_each(expect_uncaptured))??;
        let idle = lock(&spares.events).pop();
        let event = idle.map_or_else(|| gpu.with_all_memory(|| Self::for_ordering(gpu)), Ok)?;
        let handle = event.handle.0;
        // SAFETY: the event is alive, and the caller vouches for the stream.
        gpu.call("record an event", || unsafe { sys::cuEventRecord(handle, first.cast()) })?;
        // SAFETY: as above.
        gpu.call("wait for an event", || unsafe {
            sys::cuStreamWaitEvent(second.cast(), handle, 0)
        })?;
        // A wait is for where the event stood at the time, so it can move on at once.
        lock(&spares.events).push(event);
        Ok(())
    }

    pub fn same_gpu(&self, other: &Self) -> bool {
        ptr::eq(self.gpu, other.gpu)
    }

    pub fn synchronize(&self) -> Result<()> {
        wait::poll(Duration::MAX, || self.is_done())?;
        // SAFETY: the event is alive. Unlike a query, this writes out what kernels have printed.
        self.gpu.call_once(wait::ACTION, || unsafe { sys::cuEventSynchronize(self.handle.0) })
    }

    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        wait::is_done(self.gpu.in_context(|| unsafe { sys::cuEventQuery(self.handle.0) })?)
    }

    /// Waits for both. Zero if `earlier` was not.
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        earlier.synchronize()?;
        self.synchronize()?;
        // SAFETY: both are alive and done. cudarc picks the symbol, which differs by version.
        let elapsed = || unsafe { result::event::elapsed(earlier.handle.0, self.handle.0) };
        match self.gpu.in_context(elapsed)? {
            Ok(ms) => Ok(Duration::try_from_secs_f64(f64::from(ms) / 1e3).unwrap_or_default()),
            Err(error) => check(error.0, "compare events").map(|()| Duration::ZERO),
        }
    }

    /// Holds back the stream's later work until this event is done.
    pub fn hold(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive; they may be of different contexts.
        stream.call("wait for an event", |raw| unsafe {
            sys::cuStreamWaitEvent(raw, self.handle.0, 0)
        })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is not used again, and the driver keeps it for pending waits.
        let _ = self.gpu.in_context(|| unsafe { sys::cuEventDestroy_v2(self.handle.0) });
    }
}
