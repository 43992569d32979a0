//! Resampling down the columns is a plain loop along rows. Resampling across is slower, so it goes
//! over whichever of the source's and the target's rows are fewer, with a row in each lane of a vector.

use std::array;
use std::ops::Range;

use rayon::prelude::*;

use super::Job;
use super::scale::Scale;
use crate::compute::Rule;
use crate::ops::image::Window;
use crate::ops::image::cpu::{STRETCH, Tile, for_tiles, saturated, weigh_stretch};
use crate::ops::image::sampler::rounded;
use crate::{Float, Real, Result, host};

/// The rows that are resampled across together.
const LANES: usize = 16;

/// The rows of a tile's source, and the most samples in a row of either.
const TILE_ROWS: usize = 64;
const TILE_SAMPLES: usize = 1024;

/// A tile whose source has more columns than this goes through it in chunks. Only long windows do.
const CHUNK: usize = 2 * TILE_SAMPLES;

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
        let starts = host::collected(length, (0..).map(|output| scale.window(output).start))?;
        let mut weights = host::zeroed_vec(length * taps)?;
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
            wide_row: Vec::new(),
            wide_lanes: Vec::new(),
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
    let (channels, gain) = (job.target.channels as usize, job.gain());
    if job.weights_by_alpha {
        for_colours(cells, channels, |colour, alpha| match alpha {
            0.0 => 0.0,
            _ => saturated(colour / (alpha * gain), colour),
        });
    }
    host::vectorised(
        #[inline(always)]
        // SAFETY: the caller vouches for the pixels.
        || unsafe {
            let first = (y, x * channels);
            match size_of::<T>() == 4 && gain != 1.0 {
                true => job.target.write_row(first, cells, |it| saturated(it * gain, it)),
                false => job.target.write_row(first, cells, rounded::<T>),
            }
        },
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
    /// The sums of long windows down and across.
    wide_row: Vec<f64>,
    wide_lanes: Vec<[f64; LANES]>,
}

impl Worker<'_> {
    /// Makes room for that many rows after resampling across. Returns the samples in each.
    #[inline(always)]
    fn prepare(&mut self, tile: &Tile, rows: usize) -> usize {
        let [from, to] = [self.across.sources(&tile.columns).len().min(CHUNK), tile.columns.len()]
            .map(|it| it * self.job.target.channels as usize);
        for (buffer, length) in self.buffers.iter_mut().zip([LANES * from, rows * to, from.max(to)])
        {
            buffer.resize(buffer.len().max(length + STRETCH), 0.0);
        }
        self.lanes[1].resize(to, [0.0; LANES]);
        to
    }

    /// # Safety
    /// As for [`run`], and nothing else uses the tile meanwhile.
    #[inline(always)]
    unsafe fn grow(&mut self, tile: &Tile) {
        let rows = self.down.sources(&tile.rows);
        let to = self.prepare(tile, rows.len().next_multiple_of(LANES));
        for first in rows.clone().step_by(LANES) {
            self.resample_across(
                tile,
                first - rows.start,
                #[inline(always)]
                |this, left, from| {
                    let lines = this.buffers[0][..LANES * from].chunks_mut(from);
                    for (y, cells) in (first..rows.end).zip(lines) {
                        // SAFETY: the caller vouches for the source.
                        unsafe { (this.read)(this.job, (y, left), cells) };
                    }
                },
            );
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
            for (y, cells) in rows.zip(self.buffers[1].chunks_mut(to)) {
                // SAFETY: the caller vouches for the tile.
                unsafe { (self.write)(self.job, (y, tile.columns.start), cells) };
            }
        }
    }

    /// Fills the first buffer with these rows of the target, each of `from` source samples from
    /// column `left` on.
    ///
    /// # Safety
    /// The source is readable.
    #[inline(always)]
    unsafe fn resample_down(&mut self, rows: Range<usize>, left: usize, from: usize) {
        let ([sums, _, cells], is_long) = (&mut self.buffers, self.job.down.is_long());
        self.wide_row.resize(if is_long { from } else { 0 }, 0.0);
        for (y, sums) in rows.zip(sums.chunks_mut(from)) {
            for (index, (row, weight)) in self.down.taps(y).enumerate() {
                // SAFETY: the caller vouches for the source.
                unsafe { (self.read)(self.job, (row, left), &mut cells[..from]) };
                match is_long {
                    true => add(&mut self.wide_row, cells, weight, index == 0),
                    false => add(sums, cells, weight, index == 0),
                }
            }
            sums.iter_mut().zip(&self.wide_row).for_each(|(sum, &wide)| *sum = wide as f32);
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
        let (channels, table) = (self.job.target.channels as usize, self.across);
        let (columns, is_long) = (table.sources(&tile.columns), self.job.across.is_long());
        let to = self.lanes[1].len();
        self.wide_lanes.clear();
        self.wide_lanes.resize(if is_long { to } else { 0 }, [-0.0; LANES]);
        let windows = table.starts[tile.columns.clone()]
            .iter()
            .zip(table.weights[tile.columns.start * table.taps..].chunks_exact(table.taps));
        for left in columns.clone().step_by(CHUNK) {
            let right = columns.end.min(left + CHUNK);
            let from = (right - left) * channels;
            fill(self, left, from);
            let [samples, sums] = &mut self.lanes;
            samples.resize(from + 1, [0.0; LANES]);
            samples[from] = [0.0; LANES];
            interleave(&self.buffers[0], &mut samples[..from]);
            let (samples, sums) = (&samples[..], &mut sums[..]);
            for channel in 0..channels {
                if !is_long {
                    for (x, (start, weights)) in windows.clone().enumerate() {
                        let first = (start - left) * channels + channel;
                        sums[x * channels + channel] =
                            add_window([-0.0; LANES], weights, samples, (first, channels));
                    }
                    continue;
                }
                for (x, (&start, weights)) in windows.clone().enumerate() {
                    let [skipped, end] =
                        [left, right].map(|at| at.saturating_sub(start).min(table.taps));
                    let first = start.saturating_sub(left) * channels + channel;
                    let wide = &mut self.wide_lanes[x * channels + channel];
                    *wide = add_window(*wide, &weights[skipped..end], samples, (first, channels));
                    sums[x * channels + channel] = wide.map(|sum| sum as f32);
                }
            }
        }
        separate(&self.lanes[1], &mut self.buffers[1][first_row * to..]);
    }
}

/// Adds each weight times its sample, of those that are `step` apart from the first. The last sample
/// is the zeros for taps without weight.
#[inline(always)]
fn add_window<Sum: Float>(
    mut sums: [Sum; LANES],
    weights: &[f32],
    samples: &[[f32; LANES]],
    (first, step): (usize, usize),
) -> [Sum; LANES] {
    let zeros = samples.len() - 1;
    for (tap, &weight) in weights.iter().enumerate() {
        let cells = samples[if weight.to_bits() << 1 == 0 { zeros } else { first + tap * step }];
        let weight = Sum::nearest(weight.into());
        sums = array::from_fn(|lane| sums[lane] + weight * Sum::nearest(cells[lane].into()));
    }
    sums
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
fn add<Sum: Float>(sums: &mut [Sum], cells: &[f32], weight: f32, is_first: bool) {
    for (sum, &cell) in sums.iter_mut().zip(cells) {
        let term = Sum::nearest(weight.into()) * Sum::nearest(cell.into());
        *sum = if is_first { term } else { *sum + term };
    }
}
