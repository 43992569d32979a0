//! A file of bare samples, whose rows arrive in any order and need not fit in memory.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use crate::formats::{Layout, Series};
use crate::memory;

pub struct SampleFile {
    /// It is written, not mapped: a map would report a full disk by killing the process.
    file: File,
    /// Held from a seek until its write is done.
    position: Mutex<()>,
    /// Each series, after the offset of its first sample.
    places: Vec<(u64, Series)>,
}

impl SampleFile {
    /// The series follow the `head`, and each other, without gaps.
    pub fn new(mut file: File, head: &[u8], series: &[Series]) -> Result<Self> {
        file.write_all(head)?;
        let mut end = head.len() as u64;
        let places = memory::collect(series.iter().map(|&series| {
            let start = end;
            end += series.pages as u64 * series.layout.bytes() as u64;
            (start, series)
        }))?;
        Ok(Self { file, position: Mutex::new(()), places })
    }

    pub fn inner(&self) -> &File {
        &self.file
    }

    pub fn into_inner(self) -> File {
        self.file
    }

    /// Writes whole rows in C order, the first of which is counted through all of a series' pages.
    pub fn write_rows(&self, series: usize, mut first_row: usize, mut rows: &[u8]) -> Result<()> {
        let (start, Series { layout, is_planar, .. }) = self.places[series];
        let Layout { width, height, channels, depth, .. } = layout;
        let (size, plane_row) = (depth.size(), width * depth.size());
        if !is_planar {
            return self.write_at(start + first_row as u64 * (plane_row * channels) as u64, rows);
        }
        while !rows.is_empty() {
            let (page, y) = (first_row / height, first_row % height);
            let count = (height - y).min(rows.len() / (plane_row * channels));
            let (own, rest) = rows.split_at(count * plane_row * channels);
            let mut plane = memory::zeroed(&[count, plane_row])?;
            for channel in 0..channels {
                let pick = [pick::<1>, pick::<2>, pick::<4>, pick::<8>][size.ilog2() as usize];
                pick(&own[channel * size..], channels, &mut plane);
                let row = (page * channels + channel) * height + y;
                self.write_at(start + row as u64 * plane_row as u64, &plane)?;
            }
            (first_row, rows) = (first_row + count, rest);
        }
        Ok(())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (_held, mut file) =
            (self.position.lock().unwrap_or_else(PoisonError::into_inner), &self.file);
        file.seek(SeekFrom::Start(offset))?;
        Ok(file.write_all(bytes)?)
    }
}

/// Copies every `step`th sample of this size.
fn pick<const SIZE: usize>(samples: &[u8], step: usize, picked: &mut [u8]) {
    let samples = samples.as_chunks::<SIZE>().0.iter().step_by(step);
    picked.as_chunks_mut().0.iter_mut().zip(samples).for_each(|(to, from)| *to = *from);
}
