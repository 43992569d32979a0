//! Stream capture, as far as other calls can end it with an error. Nothing is ever captured.

use std::cell::Cell;
use std::ptr;
use std::sync::Mutex;
use std::thread::{self, ThreadId};

use super::streams::Stream;
use super::{export, set};
use crate::status::{Result, ensure, failure};

const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

/// NVIDIA gives no list of the "potentially unsafe" calls, so these are all that allocate, free or
/// wait, by a part of their names.
const UNSAFE_CALLS: [&str; 8] =
    ["Alloc", "Free", "Array", "Load", "Unload", "Query", "Synchronize", "Retain"];

struct Capture {
    stream: usize,
    mode: u32,
    thread: ThreadId,
    /// The call that invalidated it.
    culprit: Option<&'static str>,
}

/// One at a time is enough for the tests.
static CAPTURE: Mutex<Option<Capture>> = Mutex::new(None);

thread_local! {
    static MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

fn forbid(call: &'static str, conflicts: impl FnOnce(&Capture) -> bool) -> Result {
    let mut capture = CAPTURE.lock().unwrap();
    let Some(capture) = capture.as_mut().filter(|it| conflicts(it)) else { return Ok(()) };
    capture.culprit.get_or_insert(call);
    Err(failure!(CaptureUnsupported, "{call} during a capture"))
}

/// Applies the rules of `cuThreadExchangeStreamCaptureMode` to the function of this name.
pub fn expect_allowed(call: &'static str) -> Result {
    forbid(call, |capture| {
        let is_restricted = match capture.thread == thread::current().id() {
            true => MODE.get() != RELAXED && capture.mode != RELAXED,
            false => MODE.get() == GLOBAL && capture.mode == GLOBAL,
        };
        let is_unsafe = UNSAFE_CALLS.iter().any(|part| call.contains(part));
        call == "cuCtxSynchronize" || (is_restricted && is_unsafe)
    })
}

pub fn expect_uncaptured(stream: &Stream) -> Result {
    forbid("a use of the stream", |capture| capture.stream == ptr::from_ref(stream).addr())
}

export! {
    reliable fn cuThreadExchangeStreamCaptureMode(mode: &mut u32) {
        set(mode, MODE.replace(*mode))
    }

    reliable fn cuStreamBeginCapture_v2(stream: usize, mode: u32) {
        let capture = Capture { stream, mode, thread: thread::current().id(), culprit: None };
        ensure!(CAPTURE.lock().unwrap().replace(capture).is_none(), InvalidValue, "two captures");
        Ok(())
    }

    reliable fn cuStreamIsCapturing(stream: usize, status: &mut u32) {
        let capture = CAPTURE.lock().unwrap();
        let capture = capture.as_ref().filter(|it| it.stream == stream);
        set(status, capture.map_or(0, |it| 1 + u32::from(it.culprit.is_some())))
    }

    reliable fn cuStreamEndCapture(_stream: usize, graph: &mut usize) {
        let capture = CAPTURE.lock().unwrap().take();
        match capture.ok_or_else(|| failure!(InvalidValue, "no capture"))?.culprit {
            Some(call) => Err(failure!(CaptureInvalidated, "{call} ended the capture")),
            None => set(graph, 0),
        }
    }
}
