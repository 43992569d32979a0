//! Remarks that wait for success, so that a failure stays one line.
//!
//! Readers also tell here of what they leave out, which stops an output from replacing that file.

use std::cell::RefCell;
use std::error::Error;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use same_file::is_same_file;

use crate::console::Console;
use crate::outputs::Destination;

pub struct Notes {
    remarks: RefCell<Vec<String>>,
    /// The outputs that would replace a file.
    replacing: Vec<PathBuf>,
}

impl Notes {
    pub fn new<'a>(outputs: impl IntoIterator<Item = &'a Destination>) -> Self {
        let existing = outputs.into_iter().map(Destination::name).filter(|name| name.exists());
        Self { remarks: RefCell::default(), replacing: existing.map(Path::to_owned).collect() }
    }

    pub fn about<'a>(&'a self, file: &'a Path) -> Note<'a> {
        Note { notes: self, file }
    }

    pub fn print(&self, console: &Console) {
        let mut notes = self.remarks.take();
        // A tile's picture is read once for each pose.
        notes.dedup();
        notes.iter().for_each(|note| console.note(note));
    }

    pub fn discard(&self) {
        self.remarks.take();
    }
}

/// Hears about one file.
pub struct Note<'a> {
    notes: &'a Notes,
    file: &'a Path,
}

impl Note<'_> {
    pub fn say(&self, text: &str) {
        self.notes.remarks.borrow_mut().push(format!("{}: {text}", self.file.display()));
    }

    /// Says what was left out of this input. It fails if an output would replace the input.
    pub fn omit(&self, text: &str) -> Result<()> {
        self.ensure_kept(text)?;
        self.say(text);
        Ok(())
    }

    /// [`Self::omit`], for the bytes that follow what was read, unless they are padding.
    pub fn omit_rest(&self, rest: &[u8], after: &str) -> Result<()> {
        if rest.iter().all(|byte| matches!(byte, 0 | 0x1A | 0xFF) || byte.is_ascii_whitespace()) {
            return Ok(());
        }
        self.omit(&format!("the {} bytes after the first {after} were not read", rest.len()))
    }

    /// Fails if an output would replace this input, which holds more than any result for this reason.
    pub fn ensure_kept(&self, reason: &str) -> Result<()> {
        // The comparison opens the file again, which a named pipe would wait on.
        let mut outputs = self.notes.replacing.iter().filter(|_| self.file.is_file());
        match outputs.find(|output| is_same_file(output, self.file).unwrap_or(false)) {
            Some(output) => Err(WouldLose { reason: reason.into(), output: output.clone() }.into()),
            None => Ok(()),
        }
    }
}

/// The refusal to replace an input with less than it held.
#[derive(Debug)]
pub struct WouldLose {
    reason: String,
    output: PathBuf,
}

impl fmt::Display for WouldLose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (reason, output) = (&self.reason, self.output.display());
        write!(f, "{reason}, so {output} would replace it with less; write to another file")
    }
}

impl Error for WouldLose {}
