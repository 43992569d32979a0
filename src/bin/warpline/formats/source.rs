//! The bytes of an input file.

use std::fs::File;
use std::io::Read;
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;

/// A file's content: mapped where the system allows, so that it may be larger than memory.
pub enum Source {
    Mapped(Mmap),
    Buffered(Vec<u8>),
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(!path.is_dir(), "this is a folder, not a file");
        let mut file = File::open(path).context("cannot open the file")?;
        if file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            // SAFETY: the map is sound while nobody rewrites the file. This program replaces files
            // and never writes into them; the manual asks the same of other programs.
            if let Ok(map) = unsafe { Mmap::map(&file) } {
                return Ok(Self::Mapped(map));
            }
        }
        // Pipes and some network file systems cannot be mapped.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).context("cannot read the file")?;
        Ok(Self::Buffered(bytes))
    }
}

impl Deref for Source {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Buffered(bytes) => bytes,
        }
    }
}
