//! Tiles on the CPU. A row counts samples, so a sample's neighbours lie `channels` apart.

use std::ops::Range;
use std::slice;

use super::{Image, Window};
use crate::{Real, host};

/// Some rows and columns of the target, neither empty.
pub(in crate::ops) struct Tile {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// Cuts an area into tiles, and shares them between threads in runs of about `part` cells. Each run
/// goes to `work` together, so that it can keep its buffers.
pub(in crate::ops) fn for_tiles(
    (height, width): (usize, usize),
    (rows, columns): (usize, usize),
    part: usize,
    work: impl Fn(&mut dyn Iterator<Item = Tile>) + Sync,
) {
    let across = width.div_ceil(columns);
    let tile = |index: usize| {
        let (y, x) = (index / across * rows, index % across * columns);
        Tile { rows: y..height.min(y + rows), columns: x..width.min(x + columns) }
    };
    let per_part = part.div_ceil(rows * columns);
    host::for_parts(height.div_ceil(rows) * across, per_part, |run| work(&mut run.map(tile)));
}

impl Window {
    /// Fills `cells` with the source samples from where the window of this target sample starts.
    ///
    /// # Safety
    /// The source is readable `T`s on the host.
    #[inline(always)]
    pub unsafe fn read_row<T: Real, Cell: Copy>(
        &self,
        (y, sample): (usize, usize),
        cells: &mut [Cell],
        convert: impl Fn(T) -> Cell,
    ) {
        let (source, constant) = (&self.source, convert(self.constant()));
        let Some(y) = self.rule.resolve(y as i64 + self.top, source.height) else {
            return cells.fill(constant);
        };
        let first = sample as i64 + self.left * source.channels;
        let cell_of = |sample: i64| (sample - first).clamp(0, cells.len() as i64) as usize;
        let adjacent = match source.has_packed_rows() {
            true => cell_of(0)..cell_of(source.samples_per_row() as i64),
            false => 0..0,
        };
        for index in (0..adjacent.start).chain(adjacent.end..cells.len()) {
            let sample = first + index as i64;
            let x = self.rule.resolve(sample.div_euclid(source.channels), source.width);
            let channel = sample.rem_euclid(source.channels);
            // SAFETY: resolved indices lie within the source.
            cells[index] = x.map_or(constant, |x| convert(unsafe { *source.at(y, x, channel) }));
        }
        if !adjacent.is_empty() {
            let start = source.at::<T>(y, 0, first + adjacent.start as i64);
            // SAFETY: these samples are adjacent, and lie within row `y`.
            let samples = unsafe { slice::from_raw_parts(start, adjacent.len()) };
            for (cell, &sample) in cells[adjacent].iter_mut().zip(samples) {
                *cell = convert(sample);
            }
        }
    }
}

impl Image {
    /// Asks for these pixels of a packed row in the cache. They need not exist.
    #[inline(always)]
    pub fn prefetch<T>(&self, y: i64, columns: Range<i64>) {
        let bytes = (columns.end - columns.start) * self.channels * size_of::<T>() as i64;
        host::prefetch(self.at::<T>(y, columns.start, 0).cast(), bytes as usize);
    }

    /// Writes `cells` from this sample on.
    ///
    /// # Safety
    /// Those samples are `T`s within the image, on the host, which nothing else uses meanwhile.
    #[inline(always)]
    pub unsafe fn write_row<T, Cell: Copy>(
        &self,
        (y, first): (usize, usize),
        cells: &[Cell],
        convert: impl Fn(Cell) -> T,
    ) {
        let (y, first) = (y as i64, first as i64);
        // SAFETY: the caller vouches for the samples, and only adjacent ones become a slice.
        unsafe {
            if self.has_packed_rows() {
                let samples = slice::from_raw_parts_mut(self.at(y, 0, first), cells.len());
                for (sample, &cell) in samples.iter_mut().zip(cells) {
                    *sample = convert(cell);
                }
            } else {
                for (sample, &cell) in (first..).zip(cells) {
                    *self.at(y, sample / self.channels, sample % self.channels) = convert(cell);
                }
            }
        }
    }
}
