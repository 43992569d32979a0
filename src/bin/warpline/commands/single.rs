//! What the commands that write one file and print one result have in common.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice;

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};
use serde_json::{Value, json};
use warpline::Device;

use crate::console::{Console, one_line};
use crate::formats::Format;
use crate::options::Options;
use crate::outputs::{self, Destination, Staged};
use crate::timings::{Phase, Stopwatch};

/// Takes only the name of a .npy.
pub fn npy_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match Format::from_extension(&path) {
        Some(Format::Npy) => Ok(path),
        _ => Err("the name must end in .npy"),
    })
}

/// Where a command computes, and where it writes.
pub struct Job<'a> {
    pub device: &'a Device,
    destination: &'a Destination,
    stopwatch: Stopwatch<'a>,
}

impl Job<'_> {
    /// Times a step, and names the file that it concerns if it fails.
    pub fn step<T>(
        &mut self,
        file: &Path,
        phase: Phase,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.stopwatch.time(phase, work).with_context(|| file.display().to_string())
    }

    /// Writes the output under a temporary name.
    pub fn stage(
        &mut self,
        write: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
    ) -> Result<Staged> {
        self.stopwatch.time(Phase::Write, || self.destination.stage(write))
    }
}

/// Finished work, with its file not yet in place.
pub struct Outcome {
    pub file: Staged,
    /// The result for people.
    pub summary: String,
    /// The result as a JSON key and its value.
    pub field: (&'static str, Value),
}

/// `work` closes its inputs before the output moves into place, as Windows needs to replace one.
pub fn run(
    output: &Path,
    options: &Options,
    console: &Console,
    work: impl FnOnce(&mut Job<'_>) -> Result<Outcome>,
) -> Result<ExitCode> {
    let choice = options.device_choice()?;
    let destination = Destination::new(output)?;
    let device = choice.open(console)?;
    let name = output.display().to_string();
    console.start_progress(1)?;

    let stopwatch = Stopwatch::new(&name, slice::from_ref(&device), console);
    let mut job = Job { device: &device, destination: &destination, stopwatch };
    let Outcome { file, summary, field: (key, value) } = work(&mut job)?;
    let report = if options.json {
        json!({ "device": device.to_string(), key: value }).to_string()
    } else {
        one_line(format_args!("{name}: {summary} on {device}"))
    };
    outputs::commit(vec![file], || console.print(report))?;
    if options.timings {
        console.remark("timings", job.stopwatch);
    }
    Ok(ExitCode::SUCCESS)
}
