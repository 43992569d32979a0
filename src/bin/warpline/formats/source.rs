//! The bytes of an input file.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use memmap2::Mmap;

use super::npy;
use crate::memory;
use crate::notes::Notes;

pub const TRUNCATED: &str = "the file is truncated";
/// The most bytes that one byte of a deflate stream can stand for.
pub const DEFLATE_RATIO: u64 = 1032;

/// A file's content: mapped where the system allows, so that it may be larger than memory.
pub struct Source(Box<dyn AsRef<[u8]>>);

impl Source {
    /// A file that is compressed with gzip is unpacked.
    pub fn open(path: &Path, notes: &Notes) -> Result<Self> {
        let source = Self::unpacked(path)?;
        // Any input may be a .npy, and no command reads more than one array of it.
        notes
            .about(path)
            .omit_rest(npy::after_first_array(&source).unwrap_or_default(), "array")?;
        Ok(source)
    }

    fn unpacked(path: &Path) -> Result<Self> {
        let source = Self::as_stored(path)?;
        let packer = match &*source {
            [] => bail!("the file is empty"),
            [0x1F, 0x8B, ..] => return Self::gunzip(&source),
            [b'B', b'Z', b'h', _, 0x31, 0x41, 0x59, ..] => "bzip2",
            [0xFD, b'7', b'z', b'X', b'Z', ..] => "xz",
            [0x28, 0xB5, 0x2F, 0xFD, ..] => "Zstandard",
            _ => return Ok(source),
        };
        bail!("the file is compressed with {packer}; unpack it first")
    }

    fn gunzip(packed: &[u8]) -> Result<Self> {
        let mut unpacked = memory::Buffer::default();
        match io::copy(&mut MultiGzDecoder::new(packed), &mut unpacked) {
            Ok(_) => Ok(Self(Box::new(unpacked.0))),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => bail!(TRUNCATED),
            Err(error) => bail!("cannot unpack this gzip: {error}"),
        }
    }

    fn as_stored(path: &Path) -> Result<Self> {
        ensure!(!path.is_dir(), "this is a folder, not a file");
        let mut file = File::open(path).context("cannot open the file")?;
        if file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            // SAFETY: the map is sound while nobody rewrites the file. This program replaces files
            // and never writes into them; the manual asks the same of other programs.
            if let Ok(map) = unsafe { Mmap::map(&file) } {
                return Ok(Self(Box::new(map)));
            }
        }
        // Pipes and some network file systems cannot be mapped.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).context("cannot read the file")?;
        Ok(Self(Box::new(bytes)))
    }
}

impl Deref for Source {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}
