//! Devices, and the CUDA context that we share with other libraries.

use std::path::PathBuf;
use std::sync::LazyLock;

use cudarc::driver::result::ctx;
use cudarc::driver::sys::{CUcontext, CUstreamCaptureMode, cuThreadExchangeStreamCaptureMode};
use pyo3::prelude::*;
use warpline::Device;

use crate::error::Result;

/// The card of that ordinal, or else the CPU.
pub fn open(ordinal: Option<usize>) -> Result<Device> {
    let Some(ordinal) = ordinal else { return Ok(Device::cpu()) };
    let _context = CallersContext::save();
    Ok(Device::cuda(ordinal)?)
}

/// The id, name, bytes and compute units of each card, then of the CPU.
#[pyfunction]
pub fn devices(py: Python<'_>) -> Vec<(String, String, usize, usize)> {
    let all = py.detach(Device::list).into_iter();
    all.map(|it| (it.to_string(), it.name().into(), it.memory(), it.compute_units())).collect()
}

/// Where this interpreter's packages are, among which pip puts NVRTC.
#[pyfunction]
pub fn add_python_folders(folders: Vec<PathBuf>) {
    warpline::diagnostics::add_python_folders(folders);
}

/// Our `CUstream` on that card.
#[pyfunction]
pub fn stream(py: Python<'_>, ordinal: usize) -> Result<Option<usize>> {
    py.detach(|| Ok(open(Some(ordinal))?.raw_stream().map(|stream| stream.expose_provenance())))
}

/// Until it is dropped, this thread's calls into CUDA do not end a graph capture.
pub struct RelaxedCapture(CUstreamCaptureMode);

impl RelaxedCapture {
    /// The driver has been loaded.
    pub fn enter() -> Self {
        let mut guard = Self(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED);
        guard.exchange();
        guard
    }

    fn exchange(&mut self) {
        // SAFETY: the pointer is to a field. A failure leaves the thread's mode as it was.
        let _ = unsafe { cuThreadExchangeStreamCaptureMode(&mut self.0) };
    }
}

impl Drop for RelaxedCapture {
    fn drop(&mut self) {
        self.exchange();
    }
}

/// Restores the thread's context when dropped. Other libraries take it for their current device, and
/// warpline leaves it on whichever card it used last.
pub struct CallersContext(CUcontext);

impl CallersContext {
    /// Gives none if there is no other card to be left on. This loads the driver.
    pub fn save() -> Option<Self> {
        static CARDS: LazyLock<usize> = LazyLock::new(|| Device::list().len() - 1);
        let current = (*CARDS > 1).then(ctx::get_current)?.ok()?;
        Some(Self(current.unwrap_or(std::ptr::null_mut())))
    }
}

impl Drop for CallersContext {
    fn drop(&mut self) {
        // SAFETY: it was this thread's context a moment ago. A failure leaves ours, which is valid.
        let _ = unsafe { ctx::set_current(self.0) };
    }
}
