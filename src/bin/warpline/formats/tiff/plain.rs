//! Shows the decoder a TIFF as plain bands of numbers.
//!
//! The `tiff` crate refuses palettes, and min-is-white with alpha, although it can decompress both.
//! Told that every picture is min-is-black, it hands over all samples untouched.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail};
use tiff::tags::{PhotometricInterpretation, Tag, Type};

use crate::formats::picture::TRUNCATED;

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
        let big_endian = bytes.starts_with(b"MM");
        let number = |at: u64, size: u64| {
            let digits = usize::try_from(at)
                .ok()
                .and_then(|at| bytes.get(at..)?.get(..size as usize))
                .context(TRUNCATED)?;
            let append = |number: u64, &digit: &u8| number << 8 | u64::from(digit);
            anyhow::Ok(match big_endian {
                true => digits.iter().fold(0, append),
                false => digits.iter().rfold(0, append),
            })
        };

        const BIG_TIFF: u64 = 43;
        let (offset_size, count_size) = match number(2, 2)? {
            BIG_TIFF => (8, 8),
            _ => (4, 2),
        };
        let directory = number(offset_size, offset_size)?;
        for index in 0..number(directory, count_size)? {
            // An entry is a tag, a type, a count and a value.
            let entry = directory + count_size + index * (4 + 2 * offset_size);
            if number(entry, 2)? != u64::from(Tag::PhotometricInterpretation.to_u16()) {
                continue;
            }
            let value_at = entry + 4 + offset_size;
            let size = match Type::from_u16(number(entry + 2, 2)? as u16) {
                Some(Type::LONG) => 4,
                _ => 2,
            };
            let code = number(value_at, size)?;
            let photometric = u8::try_from(code)
                .ok()
                .and_then(|code| PhotometricInterpretation::from_u16(code.into()))
                .with_context(|| format!("photometric interpretation {code} is not supported"))?;
            let plain = Self {
                file: Cursor::new(bytes),
                photometric_at: value_at + if big_endian { size - 1 } else { 0 },
                reverse_bits: false,
            };
            return Ok((plain, photometric));
        }
        bail!("it has no photometric interpretation")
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
