//! The phases of a job, and how long each takes.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use warpline::Device;

use crate::console::Console;

#[derive(Clone, Copy)]
pub enum Phase {
    Read,
    Compile,
    Upload,
    Run,
    Download,
    Write,
}

/// In the order of [`Phase`].
const PHASE_NAMES: [&str; 6] = ["read", "compile", "upload", "run", "download", "write"];

/// Times the phases of one job, and names the current one in the progress display.
pub struct Stopwatch<'a> {
    job: &'a str,
    device: &'a Device,
    console: &'a Console,
    spent: [Duration; PHASE_NAMES.len()],
}

impl<'a> Stopwatch<'a> {
    pub fn new(job: &'a str, device: &'a Device, console: &'a Console) -> Self {
        Self { job, device, console, spent: Default::default() }
    }

    pub fn time<T>(&mut self, phase: Phase, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let name = PHASE_NAMES[phase as usize];
        self.console.show_activity(format_args!("{name} {}", self.job));
        let (start, compiled_before) = (Instant::now(), self.device.compile_time());
        let value = work()?;
        // Calls to a GPU only queue their work.
        self.device.synchronize()?;
        // A kernel is loaded in whichever phase first needs it.
        let compiling = self.device.compile_time().saturating_sub(compiled_before);
        self.spent[Phase::Compile as usize] += compiling;
        self.spent[phase as usize] += start.elapsed().saturating_sub(compiling);
        Ok(value)
    }
}

impl fmt::Display for Stopwatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phases: Vec<_> = PHASE_NAMES
            .iter()
            .zip(self.spent)
            .map(|(name, spent)| format!("{name} {:.3} ms", spent.as_secs_f64() * 1e3))
            .collect();
        write!(f, "{}: {}", self.job, phases.join(", "))
    }
}
