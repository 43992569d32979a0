//! Standard output for results; standard error for notes, failures and progress.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Error, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A job's length on the progress bar.
const STEPS_PER_JOB: u64 = 10_000;

/// All printing goes through here, because `println!` panics when its reader has gone.
pub struct Console {
    progress: ProgressBar,
    jobs: Cell<u64>,
    jobs_done: Cell<u64>,
    output_closed: Cell<bool>,
}

impl Console {
    pub fn new() -> Self {
        Self {
            progress: ProgressBar::hidden(),
            jobs: Cell::new(0),
            jobs_done: Cell::new(0),
            output_closed: Cell::new(false),
        }
    }

    /// Prints a result. A reader that has seen enough, such as `head`, is no failure.
    pub fn print(&self, text: impl Display) -> Result<()> {
        match self.progress.suspend(|| writeln!(io::stdout(), "{text}")) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.output_closed.set(true);
                Ok(())
            }
            outcome => outcome.context("cannot write to standard output"),
        }
    }

    /// Whether nobody reads the results any more.
    pub fn output_closed(&self) -> bool {
        self.output_closed.get()
    }

    pub fn note(&self, text: impl Display) {
        self.remark("note", text);
    }

    pub fn failure(&self, error: &Error) {
        self.remark("error", format_args!("{error:#}"));
    }

    /// Prints one line on standard error.
    pub fn remark(&self, label: &str, text: impl Display) {
        let line = one_line(text);
        // If standard error fails, there is nowhere left to say so.
        let _ = self.progress.suspend(|| writeln!(io::stderr(), "{label}: {line}"));
    }

    /// Shows progress through this many jobs, if standard error is a terminal.
    pub fn start_progress(&self, jobs: usize) -> Result<()> {
        self.progress.set_style(ProgressStyle::with_template(match jobs {
            1 => "{spinner} {elapsed} {wide_msg}",
            _ => "{spinner} {elapsed} [{bar:24}] {prefix} {wide_msg}",
        })?);
        self.jobs.set(jobs as u64);
        self.progress.set_length(jobs as u64 * STEPS_PER_JOB);
        self.show_jobs_done();
        self.progress.set_draw_target(ProgressDrawTarget::stderr());
        if !self.progress.is_hidden() {
            self.progress.enable_steady_tick(Duration::from_millis(100));
        }
        Ok(())
    }

    pub fn show_activity(&self, text: impl Display) {
        self.progress.set_message(one_line(text));
    }

    /// A way to show, from any thread, what share of the current job is done.
    pub fn meter(&self) -> Result<impl Fn(f64) + Clone + Send + Sync + use<>> {
        if self.jobs.get() == 1 {
            self.progress.set_style(ProgressStyle::with_template(
                "{spinner} {elapsed} [{bar:24}] {percent}%, {eta} left, {wide_msg}",
            )?);
        }
        let (progress, start) = (self.progress.clone(), self.jobs_done.get() * STEPS_PER_JOB);
        Ok(move |share: f64| progress.set_position(start + (share * STEPS_PER_JOB as f64) as u64))
    }

    /// Shows that this many of the current job's pages are done, once any are.
    pub fn show_pages(&self, done: usize, all: usize) -> Result<()> {
        if done > 0 {
            self.meter()?(done as f64 / all as f64);
        }
        Ok(())
    }

    pub fn finish_job(&self) {
        self.jobs_done.update(|done| done + 1);
        self.show_jobs_done();
    }

    fn show_jobs_done(&self) {
        let (done, jobs) = (self.jobs_done.get(), self.jobs.get());
        self.progress.set_position(done * STEPS_PER_JOB);
        self.progress.set_prefix(format!("{done}/{jobs}"));
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.progress.finish_and_clear();
    }
}

/// Escapes control characters, which file names and damaged headers can hold.
pub fn one_line(text: impl Display) -> String {
    let mut line = String::new();
    for character in text.to_string().trim_end().chars() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}
