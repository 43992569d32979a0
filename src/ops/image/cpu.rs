//! Tiles on the CPU. A row counts samples, so a sample's neighbours lie `channels` apart.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{array, iter, slice};

use super::window::{ACROSS, DOWN};
use super::{Image, Window};
use crate::layout::Plane;
use crate::{Float, Real, Result, host};

/// Columns of fewer rows are not worth a loop each.
const SHORTEST_COLUMN: usize = 8;

/// The most samples of a tile that is turned in a buffer of its own, whose allocation cannot fail.
const MOST_TURNED: usize = 1 << 20;

/// Some rows and columns of the target, neither empty.
pub(in crate::ops) struct Tile {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

pub(in crate::ops) type Tiles<'a> = dyn Iterator<Item = Tile> + 'a;

/// Cuts an area into tiles, which threads claim in runs of about `part` cells. All of a thread's go to
/// one call of `work`, so that it keeps its buffers.
pub(in crate::ops) fn for_tiles(
    area: (usize, usize),
    tile: (usize, usize),
    part: usize,
    work: impl Fn(&mut Tiles<'_>) + Sync,
) {
    let _ = try_for_tiles(area, tile, part, &|tiles| {
        work(tiles);
        Ok(())
    });
}

/// [`for_tiles`], for work that can fail.
pub(super) fn try_for_tiles(
    (height, width): (usize, usize),
    (rows, columns): (usize, usize),
    part: usize,
    work: &(dyn Fn(&mut Tiles<'_>) -> Result<()> + Sync),
) -> Result<()> {
    let across = width.div_ceil(columns);
    let tile = |index: usize| {
        let (y, x) = (index / across * rows, index % across * columns);
        Tile { rows: y..height.min(y + rows), columns: x..width.min(x + columns) }
    };
    let per_part = part.div_ceil((rows.min(height) * columns.min(width)).max(1));
    let (count, claimed) = (height.div_ceil(rows) * across, AtomicUsize::new(0));
    let claim = || {
        let first = claimed.fetch_add(per_part, Relaxed);
        (first < count).then(|| first..count.min(first + per_part))
    };
    // Asking for the count of threads would start them.
    let threads = if count > per_part { host::thread_count() } else { 1 };
    host::try_for_parts(count.div_ceil(per_part).min(threads), 1, &|_| {
        work(&mut iter::from_fn(claim).flatten().map(tile))
    })
}

impl Window {
    /// Fills rows of `cells`, `pitch` apart, with that many rows and samples of the source, from
    /// where the window of this target sample starts.
    ///
    /// # Safety
    /// The source is readable `T`s on the host.
    #[inline(always)]
    pub unsafe fn read_tile<T: Real, Cell: Copy>(
        &self,
        (y, sample): (usize, usize),
        (rows, length): (usize, usize),
        (cells, pitch): (&mut [Cell], usize),
        convert: impl Fn(T) -> Cell,
    ) {
        let (source, constant) = (&self.source, convert(self.constant()));
        let top = y as i64 + self.offsets[DOWN];
        let first = sample as i64 + self.offsets[ACROSS] * source.channels;
        let within = |start: i64, end: i64, count: usize| {
            let [from, to] = [0, end].map(|at| (at - start).clamp(0, count as i64) as usize);
            from..to
        };
        let inner_rows = within(top, source.height, rows);
        let inner_samples = within(first, source.samples_per_row() as i64, length);
        let is_turned = source.is_column_major()
            && inner_rows.len() >= SHORTEST_COLUMN
            && rows * length <= MOST_TURNED;
        let by_rows = if is_turned && source.channels > 1 { 0..0 } else { inner_samples };
        let (mut turned_rows, mut turned) = (0..0, Vec::new());
        if is_turned && source.channels == 1 {
            let (y, x) = (top + inner_rows.start as i64, first + by_rows.start as i64);
            let Image { row_stride, column_stride, .. } = *source;
            let start = host::address_of(source.at::<T>(y, x, 0));
            let inner = Plane { start, row_stride, column_stride };
            // SAFETY: those pixels are within the source.
            turned = unsafe { inner.packed_on_host::<T>([inner_rows.len(), by_rows.len()]) };
            turned_rows = inner_rows.clone();
        }

        for row in (0..rows).filter(|_| !by_rows.is_empty()) {
            let cells = &mut cells[row * pitch..][by_rows.clone()];
            if turned_rows.contains(&row) {
                let samples = &turned[(row - turned_rows.start) * cells.len()..];
                cells.iter_mut().zip(samples).for_each(|(cell, &sample)| *cell = convert(sample));
                continue;
            }
            let Some(y) = self.rule.resolve(top + row as i64, source.height) else {
                cells.fill(constant);
                continue;
            };
            let first = first + by_rows.start as i64;
            // SAFETY: these samples lie within row `y`, and only adjacent ones become a slice.
            unsafe {
                if source.has_packed_rows() {
                    let samples = slice::from_raw_parts(source.at::<T>(y, 0, first), cells.len());
                    for (cell, &sample) in cells.iter_mut().zip(samples) {
                        *cell = convert(sample);
                    }
                } else {
                    source.for_samples((y, first), cells.len(), |at, from| {
                        *cells.get_unchecked_mut(at) = convert(*from);
                    });
                }
            }
        }

        for index in (0..by_rows.start).chain(by_rows.end..length) {
            let (x, channel) = source.pixel_of(first + index as i64);
            let Some(x) = self.rule.resolve(x, source.width) else {
                (0..rows).for_each(|row| cells[row * pitch + index] = constant);
                continue;
            };
            // SAFETY: it is given only rows within the source.
            let cell = |y| convert(unsafe { *source.at(y, x, channel) });
            for row in inner_rows.clone() {
                cells[row * pitch + index] = cell(top + row as i64);
            }
            for row in (0..inner_rows.start).chain(inner_rows.end..rows) {
                let y = self.rule.resolve(top + row as i64, source.height);
                cells[row * pitch + index] = y.map_or(constant, cell);
            }
        }
    }
}

impl Image {
    /// The column and the channel of a sample of a row. Division by a constant is much faster.
    #[inline(always)]
    fn pixel_of(&self, sample: i64) -> (i64, i64) {
        let x = match self.channels {
            1 => sample,
            3 => sample.div_euclid(3),
            channels => sample.div_euclid(channels),
        };
        (x, sample - x * self.channels)
    }

    /// Gives `visit` the number and the address of `count` samples of a row, channel by channel.
    #[inline(always)]
    fn for_samples<T>(
        &self,
        (y, first): (i64, i64),
        count: usize,
        mut visit: impl FnMut(usize, *mut T),
    ) {
        let channels = self.channels as usize;
        for start in 0..channels.min(count) {
            let (x, channel) = self.pixel_of(first + start as i64);
            let (mut index, mut address) = (start, self.at::<T>(y, x, channel));
            while index < count {
                visit(index, address);
                (index, address) =
                    (index + channels, address.wrapping_offset(self.column_stride as isize));
            }
        }
    }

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
                self.for_samples((y, first), cells.len(), |at, to| {
                    *to = convert(*cells.get_unchecked(at));
                });
            }
        }
    }
}

/// `result`, or the nearest finite number if it has overflowed although `sum` had not.
#[inline(always)]
pub(super) fn saturated<T: Float>(result: T, sum: T) -> T {
    let most = T::nearest(if size_of::<T>() == 4 { f32::MAX.into() } else { f64::MAX });
    // Each of these is one instruction, and lets a NaN in `result` through.
    let high = if sum > most { sum } else { most };
    let low = if sum < -most { sum } else { -most };
    let result = if result > high { high } else { result };
    if result < low { low } else { result }
}

/// Enough separate sums to hide the latency of an addition, in vectors of eight.
pub(super) const STRETCH: usize = 64;

/// Taps are summed this many at a time, and those sums in `f64`, which bounds the rounding.
const TAPS_TOGETHER: usize = 96;

/// The sums of each tap's weight times the cells from its offset on. Call it in [`host::vectorised`].
#[inline(always)]
pub(super) fn weigh_stretch<T: Float>(cells: &[T], taps: &[(usize, T)], totals: &mut [T; STRETCH]) {
    match host::has_fused_multiply_add() {
        true => weigh_in_groups(cells, taps, totals, T::times_plus),
        false => weigh_in_groups(cells, taps, totals, |a, b, c| a * b + c),
    }
}

#[inline(always)]
fn weigh_in_groups<T: Float>(
    cells: &[T],
    taps: &[(usize, T)],
    totals: &mut [T; STRETCH],
    times_plus: impl Fn(T, T, T) -> T,
) {
    let (first, rest) = taps.split_at(taps.len().min(TAPS_TOGETHER));
    totals.copy_from_slice(weighted_sums(cells, first, &times_plus).as_flattened());
    if rest.is_empty() {
        return;
    }
    let mut wide = totals.map(T::to_f64);
    for group in rest.chunks(TAPS_TOGETHER) {
        let sums = weighted_sums(cells, group, &times_plus);
        wide.iter_mut().zip(sums.as_flattened()).for_each(|(total, sum)| *total += sum.to_f64());
    }
    *totals = wide.map(T::nearest);
}

/// The sums stay in registers.
#[inline(always)]
fn weighted_sums<T: Float>(
    cells: &[T],
    taps: &[(usize, T)],
    times_plus: impl Fn(T, T, T) -> T,
) -> [[T; 8]; 8] {
    let mut sums = [[T::nearest(-0.0); 8]; 8];
    for &(offset, weight) in taps {
        let vectors = cells[offset..][..STRETCH].as_chunks::<8>().0;
        for vector in 0..8 {
            let (cells, sum) = (vectors[vector], sums[vector]);
            sums[vector] = array::from_fn(|lane| times_plus(weight, cells[lane], sum[lane]));
        }
    }
    sums
}

pub(super) type FrameTiles<'a> = dyn Iterator<Item = (usize, Tile)> + 'a;

/// [`for_tiles`] over every frame of a stack that is not empty. Each tile comes with its frame's number.
pub(super) fn for_frame_tiles(
    stack: &Image,
    (rows, columns): (usize, usize),
    part: usize,
    work: &(dyn Fn(&mut FrameTiles<'_>) + Sync),
) {
    // The frames lie one below another, each padded to whole tiles.
    let (height, rows) = (stack.height as usize, rows.min(stack.height as usize));
    let pitch = height.next_multiple_of(rows);
    for_tiles(
        (stack.frame_count() * pitch, stack.width as usize),
        (rows, columns),
        part,
        |tiles| {
            work(&mut tiles.map(|tile| {
                let (frame, top) = (tile.rows.start / pitch, tile.rows.start % pitch);
                (frame, Tile { rows: top..height.min(top + rows), ..tile })
            }));
        },
    );
}
