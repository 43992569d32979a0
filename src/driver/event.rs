//! Marks in a stream.

use std::ptr;
use std::time::Duration;

use cudarc::driver::{result, sys};

use super::gpu::{Gpu, Handle};
use super::probe::check;
use super::stream::Stream;
use crate::Result;

pub(crate) struct Event {
    gpu: &'static Gpu,
    handle: Handle<sys::CUevent_st>,
}

impl Event {
    fn new(gpu: &'static Gpu, flags: sys::CUevent_flags) -> Result<Self> {
        gpu.bind()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the context is current, and the pointer is to a local.
        check(unsafe { sys::cuEventCreate(&mut raw, flags as u32) }, "create an event")?;
        Ok(Self { gpu, handle: Handle(raw) })
    }

    /// One that keeps no time, which is cheaper. It counts as done until it is moved.
    pub(super) fn for_ordering(gpu: &'static Gpu) -> Result<Self> {
        Self::new(gpu, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    /// Marks the present end of the stream.
    pub fn record(stream: &Stream) -> Result<Self> {
        let event = Self::new(stream.gpu, sys::CUevent_flags::CU_EVENT_DEFAULT)?;
        event.move_to_end_of(stream).map(|()| event)
    }

    /// The stream is one of this event's card.
    pub(super) fn move_to_end_of(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive.
        check(unsafe { sys::cuEventRecord(self.handle.0, stream.bind()?) }, "record an event")
    }

    pub fn same_gpu(&self, other: &Self) -> bool {
        ptr::eq(self.gpu, other.gpu)
    }

    fn bind(&self) -> Result<sys::CUevent> {
        self.gpu.bind().map(|()| self.handle.0)
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive.
        check(unsafe { sys::cuEventSynchronize(self.bind()?) }, "finish the queued work")
    }

    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        match unsafe { sys::cuEventQuery(self.bind()?) } {
            sys::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check(status, "finish the queued work").map(|()| true),
        }
    }

    /// Waits for both. Zero if `earlier` was not.
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        earlier.synchronize()?;
        self.synchronize()?;
        // SAFETY: both are alive and done. cudarc picks the symbol, which differs by version.
        match unsafe { result::event::elapsed(earlier.handle.0, self.handle.0) } {
            Ok(ms) => Ok(Duration::try_from_secs_f64(f64::from(ms) / 1e3).unwrap_or_default()),
            Err(error) => check(error.0, "compare events").map(|()| Duration::ZERO),
        }
    }

    /// Holds back the stream's later work until this event is done.
    pub fn hold(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive; they may be of different contexts.
        check(
            unsafe { sys::cuStreamWaitEvent(stream.bind()?, self.handle.0, 0) },
            "wait for an event",
        )
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Ok(raw) = self.bind() {
            // SAFETY: the event is not used again, and the driver keeps it for pending waits.
            let _ = unsafe { sys::cuEventDestroy_v2(raw) };
        }
    }
}
