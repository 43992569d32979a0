//! What the commands that do one job on one device, and print one result, have in common.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice;

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};
use serde_json::Value;
use warpline::Device;

use crate::console::{Console, one_line};
use crate::formats::{Contents, Native, Source, Stored};
use crate::notes::Notes;
use crate::options::Options;
use crate::outputs::{self, Destination, ImagePlan, ImageWriter, Staged};
use crate::timings::{Phase, Stopwatch};

/// Takes only a name with this extension, in any letter case.
pub fn path_ending_in(extension: &'static str) -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(move |path| match path.extension() {
        Some(found) if found.eq_ignore_ascii_case(extension) => Ok(path),
        _ => Err(format!("the name must end in .{extension}")),
    })
}

/// Where a command computes, and where it writes.
pub struct Job<'a> {
    pub device: &'a Device,
    pub notes: &'a Notes,
    destinations: &'a [Destination],
    staged: Vec<Staged>,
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

    pub fn open(&mut self, file: &Path) -> Result<Source> {
        let notes = self.notes;
        self.step(file, Phase::Read, || Source::open(file, notes))
    }

    /// Writes the next output, but does not yet put it in place.
    pub fn stage(&mut self, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<()> {
        let destination = &self.destinations[self.staged.len()];
        self.staged.push(self.stopwatch.time(Phase::Write, || destination.stage(write))?);
        Ok(())
    }

    /// [`Self::stage`], for an image that `write` hands over in parts.
    pub fn stage_image(
        &mut self,
        plan: &ImagePlan,
        write: impl FnOnce(&mut Self, &ImageWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        let (destination, notes) = (&self.destinations[self.staged.len()], self.notes);
        let writer = self.writing(|| plan.begin(destination))?;
        write(self, &writer)?;
        let staged = self.writing(|| writer.finish(notes))?;
        self.staged.push(staged);
        Ok(())
    }

    /// [`Self::stage`], for a picture that `draw` makes whole.
    pub fn stage_picture<T: Native>(
        &mut self,
        plan: &ImagePlan,
        draw: impl FnOnce() -> Result<Vec<T>>,
    ) -> Result<()> {
        let destination = &self.destinations[self.staged.len()];
        let samples = self.writing(draw).with_context(|| destination.cannot_write())?;
        self.stage_image(plan, |job, it| job.writing(|| it.write_rows(0, 0, Stored::of(&samples))))
    }

    /// Times a step whose failure names the output itself.
    pub fn writing<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.stopwatch.time(Phase::Write, work)
    }
}

/// What a command reports of its finished work.
pub struct Outcome {
    /// The result for people.
    pub summary: String,
    /// Further lines of that.
    pub details: Vec<String>,
    /// The result as JSON keys and their values.
    pub fields: Vec<(&'static str, Value)>,
}

impl Outcome {
    pub fn new(summary: String, fields: Vec<(&'static str, Value)>) -> Self {
        Self { summary, details: Vec::new(), fields }
    }

    /// For a command whose result is an image.
    pub fn of_size((height, width): (usize, usize)) -> Self {
        let fields = vec![("width", width.into()), ("height", height.into())];
        Self::new(format!("{width}x{height} pixels"), fields)
    }

    /// The same, with the count of the input's pages if it is a stack.
    pub fn counting_pages_of(mut self, contents: &Contents) -> Self {
        if contents.is_stack() {
            self.summary = contents.counted(&self.summary);
            self.fields.push(("pages", contents.pages().into()));
        }
        self
    }
}

/// Runs a command that writes one file.
pub fn run(
    output: &Path,
    options: &Options,
    console: &Console,
    work: impl FnOnce(&mut Job<'_>) -> Result<Outcome>,
) -> Result<ExitCode> {
    run_about(output, &[output], options, console, work)
}

/// Runs a command that writes any number of files, and whose report starts with `subject`.
///
/// `work` closes its inputs before the outputs move into place, as Windows needs to replace one.
pub fn run_about(
    subject: &Path,
    outputs: &[impl AsRef<Path>],
    options: &Options,
    console: &Console,
    work: impl FnOnce(&mut Job<'_>) -> Result<Outcome>,
) -> Result<ExitCode> {
    let choice = options.device_choice()?;
    let destinations: Vec<_> =
        outputs.iter().map(|output| Destination::new(output.as_ref())).collect::<Result<_>>()?;
    let device = choice.open(console)?;
    let name = subject.display().to_string();
    console.start_progress(1)?;

    let notes = Notes::new(&destinations);
    let mut job = Job {
        device: &device,
        notes: &notes,
        destinations: &destinations,
        staged: Vec::new(),
        stopwatch: Stopwatch::new(&name, slice::from_ref(&device), console),
    };
    let Outcome { summary, details, fields } = work(&mut job)?;
    let report = if options.json {
        let device = ("device", device.to_string().into());
        Value::from_iter([device].into_iter().chain(fields)).to_string()
    } else {
        let first = one_line(format_args!("{name}: {summary} on {device}"));
        details.iter().fold(first, |text, line| text + "\n  " + line)
    };
    outputs::commit(job.staged, || console.print(report))?;
    notes.print(console);
    if options.timings {
        console.remark("timings", job.stopwatch);
    }
    Ok(ExitCode::SUCCESS)
}
