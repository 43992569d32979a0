//! Leaves other libraries' CUDA graph captures alone.
//!
//! While any thread captures a stream, three things end that capture with an error:
//!
//! - A "potentially unsafe" call, such as an allocation or an event's query, unless its thread is in
//!   the relaxed mode. So all our calls are made in that mode.
//! - A wait for the whole context, in any mode. So we only ever wait for streams.
//! - A use of the captured stream, or of the default stream if the captured one is blocking.

use cudarc::driver::sys::{self, CUstreamCaptureMode, CUstreamCaptureStatus};

use super::start_up::check;
use crate::error::{Result, ensure};

/// Makes a call into the driver or a library, with this thread in the relaxed mode.
pub(super) fn relaxed<R>(call: impl FnOnce() -> R) -> R {
    let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the pointer is to a local. It only fails where `call` will too.
    let mut exchange = || _ = unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
    exchange();
    let outcome = call();
    exchange();
    outcome
}

/// Fails if a use of this stream would end a capture, or draw one of our queues into it.
///
/// # Safety
/// It is a live stream of the current context, or a default stream's handle.
pub(in crate::driver) unsafe fn expect_uncaptured(stream: sys::CUstream) -> Result<()> {
    let none = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    let mut capture = none;
    // SAFETY: the caller vouches for the stream, and the pointer is to a local.
    let status = unsafe { sys::cuStreamIsCapturing(stream, &mut capture) };
    ensure!(
        capture == none && status != sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
        Unsupported,
        "it needs a stream that is being captured in a CUDA graph; make the call before or after \
         the capture"
    );
    check(status, "ask about a stream")
}
