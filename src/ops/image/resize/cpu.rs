//! Resampling down the columns is a plain loop along rows. Resampling across is slower, so it goes
//! over whichever of the source's and the target's rows are fewer, with a row in each lane of a vector.

use std::array;
use std::ops::Range;

use rayon::prelude::*;

use super::Job;
use super::scale::Scale;
use crate::compute::Rule;
use crate::ops::image::Window;
use crate::ops::image::cpu::{STRETCH, Tile, for_tiles, weigh_stretch};
use crate::ops::image::sampler::rounded;
use crate::{Real, Result, host};

/// The rows that are resampled across together.
const LANES: usize = 16;

/// The rows of a tile's source, and the most samples in a row of either.
const TILE_ROWS: usize = 64;
const TILE_SAMPLES: usize = 1024;

/// About how many samples of the larger image one thread takes at a time.
const PART: usize = 1 << 17;

/// The same for weights.
const WEIGHTS_PART: usize = 1 << 10;

/// The windows of all outputs along an axis, each padded with zeros to `taps` weights.
struct Table {
    starts: Vec<usize>,
    weights: Vec<f32>,
    taps: usize,
    source_length: usize,
}

impl Table {
    fn new(scale: &Scale) -> Result<Self> {
        let (length, taps) = (scale.length as usize, scale.taps as usize);
        host::expect_room_for_infallible(length * (size_of::<usize>() + taps * size_of::<f32>()))?;
        let starts = Vec::from_iter((0..length).map(|output| scale.window(output).start));
        let mut weights = vec![0.0; length * taps];
        let each =
            weights.par_chunks_mut(taps).with_min_len(WEIGHTS_PART.div_ceil(taps)).enumerate();
        host::parallel(|| each.for_each(|(output, weights)| scale.weigh(output, weights)));
        Ok(Self { starts, weights, taps, source_length: scale.source_length as usize })
    }

    /// The source samples and weights of an output. Those without weight would only let a NaN in.
    #[inline(always)]
    fn taps(&self, output: usize) -> impl Iterator<Item = (usize, f32)> + Clone {
        let weights = &self.weights[output * self.taps..][..self.taps];
        (self.starts[output]..).zip(weights.iter().copied()).filter(|&(_, weight)| weight != 0.0)
    }

    fn sources(&self, outputs: &Range<usize>) -> Range<usize> {
        self.starts[outputs.start]..self.source_length.min(self.starts[outputs.end - 1] + self.taps)
    }
}

/// # Safety
/// The job's source is readable samples of that many `bytes`, and its target is writable ones that
/// overlap nothing. Both have the same 1 to 4 channels, and neither is empty.
pub(super) unsafe fn run(job: &Job, bytes: usize) -> Result<()> {
    let (down, across) = (Table::new(&job.down)?, Table::new(&job.across)?);
    let (read, write): (Read, Write) = match bytes {
        1 => (read::<u8>, write::<u8>),
        2 => (read::<u16>, write::<u16>),
        _ => (read::<f32>, write::<f32>),
    };
    let (area, channels) =
        ((job.target.height as usize, job.target.width as usize), job.target.channels as usize);
    let [tall, wide] = [job.down.step, job.across.step].map(|step| step.max(1.0));
    let rows = match job.down.step {
        // Its source's rows then fill the lanes.
        step @ ..1.0 => (((TILE_ROWS - down.taps) as f64 / step) as usize).min(4 * TILE_ROWS),
        step => ((TILE_ROWS as f64 / step) as usize).max(1).next_multiple_of(LANES),
    };
    let columns = (((TILE_SAMPLES / channels) as f64 / wide) as usize).max(1);
    let part = ((PART / channels) as f64 / (tall * wide)) as usize;
    for_tiles(area, (rows, columns), part.max(1), |tiles| {
        let mut worker = Worker {
            job,
            down: &down,
            across: &across,
            read,
            write,
            buffers: Default::default(),
            lanes: Default::default(),
        };
        host::vectorised(
            #[inline(always)]
            || {
                for tile in tiles {
                    // SAFETY: the caller vouches for the job, and no two tiles overlap.
                    unsafe {
                        if job.down.step < 1.0 { worker.grow(&tile) } else { worker.shrink(&tile) }
                    }
                }
            },
        );
    });
    Ok(())
}

/// Fills or writes a row of cells from this row and pixel on.
type Read = unsafe fn(&Job, (usize, usize), &mut [f32]);
type Write = Read;

/// # Safety
/// The source is readable `T`s.
unsafe fn read<T: Real>(job: &Job, (y, x): (usize, usize), cells: &mut [f32]) {
    let window = Window::between(job.source, job.target, (0, 0), Rule::Nearest, T::zeroed());
    let (channels, length) = (job.source.channels as usize, cells.len());
    job.source
        .prefetch::<T>(y as i64 + 2, x as i64..(x + length.min(TILE_SAMPLES) / channels) as i64);
    host::vectorised(
        #[inline(always)]
        // SAFETY: the caller vouches for the source.
        || unsafe {
            window.read_tile((y, x * channels), (1, length), (cells, length), T::converted)
        },
    );
    if job.weights_by_alpha {
        for_colours(cells, channels, |colour, alpha| colour * alpha);
    }
}

/// # Safety
/// Those pixels are `T`s within the target, which nothing else uses meanwhile.
unsafe fn write<T: Real>(job: &Job, (y, x): (usize, usize), cells: &mut [f32]) {
    let channels = job.target.channels as usize;
    if job.weights_by_alpha {
        for_colours(
            cells,
            channels,
            |colour, alpha| if alpha == 0.0 { 0.0 } else { colour / alpha },
        );
    }
    host::vectorised(
        #[inline(always)]
        // SAFETY: the caller vouches for the pixels.
        || unsafe { job.target.write_row((y, x * channels), cells, rounded::<T>) },
    );
}

fn for_colours(cells: &mut [f32], channels: usize, change: impl Fn(f32, f32) -> f32) {
    for (alpha, colours) in cells.chunks_exact_mut(channels).filter_map(<[_]>::split_last_mut) {
        colours.iter_mut().for_each(|colour| *colour = change(*colour, *alpha));
    }
}

struct Worker<'a> {
    job: &'a Job,
    down: &'a Table,
    across: &'a Table,
    read: Read,
    write: Write,
    /// Rows before and after they are resampled across, and a single row.
    buffers: [Vec<f32>; 3],
    /// The first two, with a row in each lane. Taps without weight read zeros after the samples.
    lanes: [Vec<[f32; LANES]>; 2],
}

impl Worker<'_> {
    /// Makes room for that many rows after resampling across. Returns the first source column of
    /// the tile, and the samples in its source's rows and its own.
    #[inline(always)]
    fn prepare(&mut self, tile: &Tile, rows: usize) -> (usize, [usize; 2]) {
        let columns = self.across.sources(&tile.columns);
        let [from, to] =
            [columns.len(), tile.columns.len()].map(|it| it * self.job.target.channels as usize);
        for (buffer, length) in self.buffers.iter_mut().zip([LANES * from, rows * to, from.max(to)])
        {
            buffer.resize(buffer.len().max(length + STRETCH), 0.0);
        }
        self.lanes[0].resize(from + 1, [0.0; LANES]);
        self.lanes[0][from] = [0.0; LANES];
        self.lanes[1].resize(to, [0.0; LANES]);
        (columns.start, [from, to])
    }

    /// # Safety
    /// As for [`run`], and nothing else uses the tile meanwhile.
    #[inline(always)]
    unsafe fn grow(&mut self, tile: &Tile) {
        let rows = self.down.sources(&tile.rows);
        let (left, [from, to]) = self.prepare(tile, rows.len().next_multiple_of(LANES));
        for first in rows.clone().step_by(LANES) {
            for (y, cells) in
                (first..rows.end).zip(self.buffers[0][..LANES * from].chunks_mut(from))
            {
                // SAFETY: the caller vouches for the source.
                unsafe { (self.read)(self.job, (y, left), cells) };
            }
            self.resample_across(tile, left, first - rows.start);
        }
        let ([_, resampled, sums], mut taps) = (&mut self.buffers, Vec::new());
        for y in tile.rows.clone() {
            taps.clear();
            taps.extend(self.down.taps(y).map(|(row, weight)| ((row - rows.start) * to, weight)));
            for (first, sums) in (0..to).step_by(STRETCH).zip(sums.as_chunks_mut().0) {
                weigh_stretch(&resampled[first..], &taps, sums);
            }
            // SAFETY: the caller vouches for the tile.
            unsafe { (self.write)(self.job, (y, tile.columns.start), &mut sums[..to]) };
        }
    }

    /// # Safety
    /// As for [`grow`](Self::grow).
    #[inline(always)]
    unsafe fn shrink(&mut self, tile: &Tile) {
        let (left, [from, to]) = self.prepare(tile, LANES);
        for first in tile.rows.clone().step_by(LANES) {
            let ([sums, _, cells], rows) =
                (&mut self.buffers, first..tile.rows.end.min(first + LANES));
            for (y, sums) in rows.clone().zip(sums.chunks_mut(from)) {
                for (index, (row, weight)) in self.down.taps(y).enumerate() {
                    // SAFETY: the caller vouches for the source.
                    unsafe { (self.read)(self.job, (row, left), &mut cells[..from]) };
                    add(sums, cells, weight, index == 0);
                }
            }
            self.resample_across(tile, left, 0);
            for (y, cells) in rows.zip(self.buffers[1].chunks_mut(to)) {
                // SAFETY: the caller vouches for the tile.
                unsafe { (self.write)(self.job, (y, tile.columns.start), cells) };
            }
        }
    }

    /// From the first buffer, which starts at column `left`, to the second from this row on.
    #[inline(always)]
    fn resample_across(&mut self, tile: &Tile, left: usize, first_row: usize) {
        let ([before, after, _], [samples, sums]) = (&mut self.buffers, &mut self.lanes);
        let (channels, table) = (self.job.target.channels as usize, self.across);
        let (from, to) = (samples.len() - 1, sums.len());
        interleave(before, &mut samples[..from]);
        let windows = table.starts[tile.columns.clone()]
            .iter()
            .zip(table.weights[tile.columns.start * table.taps..].chunks_exact(table.taps));
        let (samples, sums, zeros) = (&samples[..], &mut sums[..], from);
        for channel in 0..channels {
            for (x, (start, weights)) in windows.clone().enumerate() {
                let (first, mut lanes) = ((start - left) * channels + channel, [-0.0; LANES]);
                for (tap, &weight) in weights.iter().enumerate() {
                    let cells = samples
                        [if weight.to_bits() << 1 == 0 { zeros } else { first + tap * channels }];
                    lanes = array::from_fn(|lane| lanes[lane] + weight * cells[lane]);
                }
                sums[x * channels + channel] = lanes;
            }
        }
        separate(sums, &mut after[first_row * to..]);
    }
}

/// Gives each lane one of the rows, which are as long as `lanes`.
#[inline(always)]
fn interleave(rows: &[f32], lanes: &mut [[f32; LANES]]) {
    let length = lanes.len();
    let rows: [&[f32]; LANES] = array::from_fn(|lane| &rows[lane * length..][..length]);
    let (squares, rest) = lanes.as_chunks_mut::<4>();
    for (at, square) in (0..).step_by(4).zip(squares) {
        for lane in (0..LANES).step_by(4) {
            let turned = host::transposed(array::from_fn(|row| four(rows[lane + row], at)));
            (0..4).for_each(|cell| square[cell][lane..][..4].copy_from_slice(&turned[cell]));
        }
    }
    for (at, lanes) in (length / 4 * 4..).zip(rest) {
        *lanes = array::from_fn(|lane| rows[lane][at]);
    }
}

/// The inverse of [`interleave`].
#[inline(always)]
fn separate(lanes: &[[f32; LANES]], rows: &mut [f32]) {
    let (length, (squares, rest)) = (lanes.len(), lanes.as_chunks::<4>());
    for (lane, rows) in (0..LANES).step_by(4).zip(rows.chunks_exact_mut(4 * length)) {
        for (at, square) in (0..).step_by(4).zip(squares) {
            let turned = host::transposed(array::from_fn(|cell| four(&square[cell], lane)));
            (0..4).for_each(|row| rows[row * length + at..][..4].copy_from_slice(&turned[row]));
        }
        for (at, lanes) in (length / 4 * 4..).zip(rest) {
            (0..4).for_each(|row| rows[row * length + at] = lanes[lane + row]);
        }
    }
}

#[inline(always)]
fn four(cells: &[f32], first: usize) -> [f32; 4] {
    cells[first..][..4].as_chunks().0[0]
}

#[inline(always)]
fn add(sums: &mut [f32], cells: &[f32], weight: f32, is_first: bool) {
    for (sum, cell) in sums.iter_mut().zip(cells) {
        *sum = if is_first { weight * cell } else { *sum + weight * cell };
    }
}
