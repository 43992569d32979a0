//! Copying a file with some parts replaced.

use std::io::{self, Write};
use std::ops::Range;

pub struct Splicer<'a, W> {
    /// What is left to copy is `source[copied..]`.
    source: &'a [u8],
    copied: usize,
    out: W,
}

impl<'a, W: Write> Splicer<'a, W> {
    /// Copies `source` from `start` on.
    pub fn new(source: &'a [u8], start: usize, out: W) -> Self {
        Self { source, copied: start, out }
    }

    /// Parts must come in the order of the source. An empty one inserts.
    pub fn replace(&mut self, part: Range<usize>, with: impl AsRef<[u8]>) -> io::Result<()> {
        self.out.write_all(&self.source[self.copied..part.start])?;
        self.copied = part.end;
        self.out.write_all(with.as_ref())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.write_all(&self.source[self.copied..])
    }
}

/// Whether a number can stay as the file has it.
pub fn is_unchanged(old: f64, new: f64) -> bool {
    old == new || (old.is_nan() && new.is_nan())
}
