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
    devices: &'a [Device],
    console: &'a Console,
    spent: [Duration; PHASE_NAMES.len()],
    streamed: bool,
}

impl<'a> Stopwatch<'a> {
    pub fn new(job: &'a str, devices: &'a [Device], console: &'a Console) -> Self {
        Self { job, devices, console, spent: Default::default(), streamed: false }
    }

    pub fn time<T>(&mut self, phase: Phase, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let name = PHASE_NAMES[phase as usize];
        self.console.show_activity(format_args!("{name} {}", self.job));
        let (start, compiled_before) = (Instant::now(), self.compile_time());
        let value = work()?;
        // Calls to a GPU only queue their work.
        self.devices.iter().try_for_each(Device::synchronize)?;
        // A kernel is loaded in whichever phase first needs it.
        let compiling = self.compile_time().saturating_sub(compiled_before);
        self.spent[Phase::Compile as usize] += compiling;
        self.spent[phase as usize] += start.elapsed().saturating_sub(compiling);
        Ok(value)
    }

    /// Says that the runs so far were in bands, and spent this long writing them.
    pub fn note_streaming(&mut self, writing: Duration) {
        self.streamed = true;
        self.spent[Phase::Run as usize] = self.spent[Phase::Run as usize].saturating_sub(writing);
        self.spent[Phase::Write as usize] += writing;
    }

    /// Devices compile side by side, so the wait is that for the slowest.
    fn compile_time(&self) -> Duration {
        self.devices.iter().map(Device::compile_time).max().unwrap_or_default()
    }
}

impl fmt::Display for Stopwatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phases: Vec<_> = PHASE_NAMES
            .iter()
            .zip(self.spent)
            .map(|(name, spent)| format!("{name} {:.3} ms", spent.as_secs_f64() * 1e3))
            .collect();
        let caveat = if self.streamed { " (in bands, transfers count as run)" } else { "" };
        write!(f, "{}: {}{caveat}", self.job, phases.join(", "))
    }
}
