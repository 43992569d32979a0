//! Resampling down the columns is a plain loop along rows. Resampling across is slower, so it goes
//! over whichever of the source's and the target's rows are fewer, with a row in each lane of a vector.

use std::ops::Range;

use super::lanes::{LANES, add_window, interleave, separate};
use super::{PART, Pass};
use crate::ops::image::cpu::{STRETCH, Tile, for_frame_tiles, weigh_stretch};
use crate::{Float, host};

/// The rows of a tile's source, and the most samples in a row of either.
const TILE_ROWS: usize = 64;
const TILE_SAMPLES: usize = 1024;

/// A tile whose source has more samples in a row than this goes through it in chunks.
const CHUNK: usize = 8 * TILE_SAMPLES;

impl<Cell: Float> Pass<'_, Cell> {
    /// The rows and columns of the target that suit a tile.
    pub(super) fn tile(&self) -> (usize, usize) {
        let rows = match self.down.step {
            // Its source's rows then fill the lanes.
            step @ ..1.0 => {
                (((TILE_ROWS - self.down.taps) as f64 / step) as usize).min(4 * TILE_ROWS)
            }
            step => ((TILE_ROWS as f64 / step) as usize).max(1).next_multiple_of(LANES),
        };
        let pixels = TILE_SAMPLES / self.target.image.channels as usize;
        (rows, ((pixels as f64 / self.across.step.max(1.0)) as usize).max(1))
    }

    /// # Safety
    /// As for [`super::run`].
    pub(super) unsafe fn run_by_tiles(&self, tile: (usize, usize)) {
        let shrinkage = self.down.step.max(1.0) * self.across.step.max(1.0);
        let part = ((PART / self.target.image.channels as usize) as f64 / shrinkage) as usize;
        for_frame_tiles(&self.target.image, tile, part.max(1), &|tiles| {
            let mut worker =
                Worker { pass: *self, buffers: Default::default(), lanes: Default::default() };
            host::vectorised(
                #[inline(always)]
                || {
                    for (frame, tile) in tiles {
                        worker.pass.source = self.source.frame(frame);
                        worker.pass.target = self.target.frame(frame);
                        // SAFETY: the caller vouches for the images, and no two tiles overlap.
                        unsafe {
                            if self.down.step < 1.0 {
                                worker.grow(&tile)
                            } else {
                                worker.shrink(&tile)
                            }
                        }
                    }
                },
            );
        });
    }
}

struct Worker<'a, Cell> {
    /// That of the tile's frame.
    pass: Pass<'a, Cell>,
    /// Rows before and after they are resampled across, and a single row or some short ones.
    buffers: [Vec<Cell>; 3],
    /// The first two, with a row in each lane. Taps without weight read zeros after the samples.
    lanes: [Vec<[Cell; LANES]>; 2],
}

impl<Cell: Float> Worker<'_, Cell> {
    /// Makes room for that many rows after resampling across. Returns the samples in each.
    #[inline(always)]
    fn prepare(&mut self, tile: &Tile, rows: usize) -> usize {
        let channels = self.pass.target.image.channels as usize;
        let from = (self.pass.across.sources(&tile.columns).len() * channels).min(CHUNK);
        let to = tile.columns.len() * channels;
        let lengths = [LANES * from, rows * to, from.max(to).max(TILE_SAMPLES)];
        for (buffer, length) in self.buffers.iter_mut().zip(lengths) {
            buffer.resize(buffer.len().max(length + STRETCH), Cell::zeroed());
        }
        self.lanes[1].resize(to, [Cell::zeroed(); LANES]);
        to
    }

    /// # Safety
    /// As for [`super::run`], and nothing else uses the tile meanwhile.
    #[inline(always)]
    unsafe fn grow(&mut self, tile: &Tile) {
        let rows = self.pass.down.sources(&tile.rows);
        let to = self.prepare(tile, rows.len().next_multiple_of(LANES));
        for first in rows.clone().step_by(LANES) {
            self.resample_across(
                tile,
                first - rows.start,
                #[inline(always)]
                |this, left, from| {
                    let cells = &mut this.buffers[0][..LANES.min(rows.end - first) * from];
                    // SAFETY: the caller vouches for the source.
                    unsafe { this.pass.source.transfer_rows((first, left), from, cells) };
                },
            );
        }
        let ([_, resampled, sums], mut taps) = (&mut self.buffers, Vec::new());
        for y in tile.rows.clone() {
            taps.clear();
            taps.extend(
                self.pass.down.taps(y).map(|(row, weight)| ((row - rows.start) * to, weight)),
            );
            for (first, sums) in (0..to).step_by(STRETCH).zip(sums.as_chunks_mut().0) {
                weigh_stretch(&resampled[first..], &taps, sums);
            }
            // SAFETY: the caller vouches for the tile.
            unsafe { self.pass.target.transfer((y, tile.columns.start), &mut sums[..to]) };
        }
    }

    /// # Safety
    /// As for [`grow`](Self::grow).
    #[inline(always)]
    unsafe fn shrink(&mut self, tile: &Tile) {
        let to = self.prepare(tile, LANES);
        for first in tile.rows.clone().step_by(LANES) {
            let rows = first..tile.rows.end.min(first + LANES);
            self.resample_across(
                tile,
                0,
                #[inline(always)]
                // SAFETY: the caller vouches for the source.
                |this, left, from| unsafe { this.resample_down(rows.clone(), left, from) },
            );
            let cells = &mut self.buffers[1][..rows.len() * to];
            // SAFETY: the caller vouches for the tile.
            unsafe { self.pass.target.transfer_rows((first, tile.columns.start), to, cells) };
        }
    }

    /// Fills the first buffer with these rows of the target, each of `from` source samples from
    /// column `left` on.
    ///
    /// # Safety
    /// The source is readable.
    #[inline(always)]
    unsafe fn resample_down(&mut self, rows: Range<usize>, left: usize, from: usize) {
        let [sums, _, cells] = &mut self.buffers;
        // Short rows are read many at a time.
        let (together, end) = ((TILE_SAMPLES / from).max(1), self.pass.down.sources(&rows).end);
        let mut held = 0..0;
        for (y, sums) in rows.zip(sums.chunks_mut(from)) {
            for (index, (row, weight)) in self.pass.down.taps(y).enumerate() {
                if !held.contains(&row) {
                    held = row..end.min(row + together);
                    let cells = &mut cells[..held.len() * from];
                    // SAFETY: the caller vouches for the source.
                    unsafe { self.pass.source.transfer_rows((row, left), from, cells) };
                }
                for (sum, &cell) in sums.iter_mut().zip(&cells[(row - held.start) * from..]) {
                    *sum = if index == 0 { weight * cell } else { *sum + weight * cell };
                }
            }
        }
    }

    /// From the first buffer to the second from this row on. `fill` gets the first source column of
    /// each chunk and the samples in a row of it, and puts those rows in the first buffer.
    #[inline(always)]
    fn resample_across(
        &mut self,
        tile: &Tile,
        first_row: usize,
        fill: impl Fn(&mut Self, usize, usize),
    ) {
        let (channels, table) = (self.pass.target.image.channels as usize, self.pass.across);
        let (columns, chunk) = (table.sources(&tile.columns), CHUNK / channels);
        let (to, none) = (self.lanes[1].len(), [Cell::nearest(-0.0); LANES]);
        let windows = table.windows(tile.columns.start).take(tile.columns.len());
        for left in columns.clone().step_by(chunk) {
            let right = columns.end.min(left + chunk);
            let from = (right - left) * channels;
            fill(self, left, from);
            let [samples, sums] = &mut self.lanes;
            samples.resize(from + 1, [Cell::zeroed(); LANES]);
            samples[from] = [Cell::zeroed(); LANES];
            interleave(&self.buffers[0], &mut samples[..from]);
            let (samples, sums) = (&samples[..], &mut sums[..]);
            for channel in 0..channels {
                if columns.len() <= chunk {
                    for (x, (start, weights)) in windows.clone().enumerate() {
                        let first = (start - left) * channels + channel;
                        sums[x * channels + channel] =
                            add_window(none, weights, samples, (first, channels));
                    }
                    continue;
                }
                for (x, (start, weights)) in windows.clone().enumerate() {
                    let [skipped, end] =
                        [left, right].map(|at| at.saturating_sub(start).min(table.taps));
                    let first = start.saturating_sub(left) * channels + channel;
                    let sum = &mut sums[x * channels + channel];
                    let before = if left == columns.start { none } else { *sum };
                    *sum = add_window(before, &weights[skipped..end], samples, (first, channels));
                }
            }
        }
        separate(&self.lanes[1], &mut self.buffers[1][first_row * to..]);
    }
}
