//! Shows the decoder a TIFF as plain bands of numbers.
//!
//! The `tiff` crate refuses palettes, and min-is-white with alpha, although it can decompress both.
//! Told that every picture is min-is-black, it hands over all samples untouched.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

use anyhow::{Context, Result};
use tiff::tags::{PhotometricInterpretation, Tag};

use super::directory::Directory;

/// A TIFF whose first page reads as min-is-black, whatever the file says.
pub struct PlainSamples<'a> {
    file: Cursor<&'a [u8]>,
    /// The position of the photometric value's low byte, which is its only one in use.
    photometric_at: u64,
    /// Undoes the fill order of fax machines. Set it once all tags have been read.
    pub reverse_bits: bool,
}

impl<'a> PlainSamples<'a> {
    /// Also returns the interpretation that the file really has.
    pub fn new(bytes: &'a [u8]) -> Result<(Self, PhotometricInterpretation)> {
        let page = Directory::first(bytes)?;
        let field = page.find(Tag::PhotometricInterpretation)?;
        let field = field.context("it has no photometric interpretation")?;
        let code = page.last_value(field)?;
        let photometric = u8::try_from(code)
            .ok()
            .and_then(|code| PhotometricInterpretation::from_u16(code.into()))
            .with_context(|| format!("photometric interpretation {code} is not supported"))?;
        let (file, photometric_at) = (Cursor::new(bytes), page.low_byte(field));
        Ok((Self { file, photometric_at, reverse_bits: false }, photometric))
    }
}

impl Read for PlainSamples<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.file.position();
        let count = self.file.read(buffer)?;
        if (start..self.file.position()).contains(&self.photometric_at) {
            buffer[(self.photometric_at - start) as usize] =
                PhotometricInterpretation::BlackIsZero.to_u16() as u8;
        }
        if self.reverse_bits {
            for byte in &mut buffer[..count] {
                *byte = byte.reverse_bits();
            }
        }
        Ok(count)
    }
}

impl Seek for PlainSamples<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
