//! An output whose rows arrive in any order, and need not fit in memory.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use memmap2::Mmap;
use warpline::Real;

use super::output::{Direction, Output};
use crate::formats::{Format, npy};
use crate::notes::Notes;
use crate::options::Size;
use crate::outputs::{Draft, Staged};

/// A .npy is written in place. A picture's shades depend on all of its values, so those wait in a
/// scratch file.
pub struct RowFile<'a, D> {
    output: &'a Output,
    image: Size,
    /// It is written, not mapped: a map would report a full disk by killing the process.
    file: Mutex<File>,
    /// The .npy that the file is.
    draft: Option<Draft>,
    values_start: u64,
    element: PhantomData<D>,
}

impl<'a, D: Real + npy::Element> RowFile<'a, D> {
    pub fn create(output: &'a Output, image: Size) -> Result<Self> {
        let Size { width, height } = output.direction.result_size(image);
        let mut header = Vec::new();
        let (file, draft) = match output.format {
            Format::Npy => {
                npy::write_header::<D>(&mut header, &[height, width])?;
                output.destination.begin().map(|(file, draft)| (file, Some(draft)))?
            }
            Format::Picture(_) => (output.destination.scratch_file()?, None),
        };
        let (file, values_start) = (Mutex::new(file), header.len() as u64);
        let created = Self { output, image, file, draft, values_start, element: PhantomData };
        created.write_at(0, &header)?;
        Ok(created)
    }

    pub fn direction(&self) -> Direction {
        self.output.direction
    }

    pub fn write_rows(&self, first_row: usize, values: &[D]) -> Result<()> {
        let row_bytes =
            self.direction().result_size(self.image).width as u64 * size_of::<D>() as u64;
        self.write_at(
            self.values_start + first_row as u64 * row_bytes,
            bytemuck::cast_slice(values),
        )
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.write_all(bytes))
            .with_context(|| self.output.destination.cannot_write())
    }

    /// Every row has been written.
    pub fn finish(self, notes: &Notes) -> Result<Staged> {
        let file = self.file.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(draft) = self.draft {
            return draft.finish(file);
        }
        // SAFETY: no other program can open the scratch file, and this one writes to it no more.
        let map = unsafe { Mmap::map(&file) };
        let map = map.with_context(|| self.output.destination.cannot_write())?;
        self.output.stage::<D>(self.image, bytemuck::cast_slice(&map), notes)
    }
}
