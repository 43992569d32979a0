//! Resizing on the CPU. Samples become cells of `f32` or `f64` as they are read.

mod frames;
mod lanes;
mod rows;
mod tiles;

use std::ops::Range;

use rayon::prelude::*;

use self::rows::Port;
use super::scale::Scale;
use super::{Job, Resampling};
use crate::dtype::{DType, with_type};
use crate::{Float, Result, host};

/// About how many samples of the larger image one thread takes at a time.
const PART: usize = 1 << 17;

/// The same for weights.
const WEIGHTS_PART: usize = 1 << 10;

/// More channels than this go in several rounds, which bounds the buffers.
const MOST_CHANNELS: usize = 256;

/// With fewer tiles than this, and at least this step down, each axis gets a pass of its own.
const FEW_TILES: usize = 64;
const STRONG_STEP: f64 = 8.0;

/// The windows of all outputs along an axis, each padded with zeros to `taps` weights.
struct Table<Cell> {
    starts: Vec<usize>,
    weights: Vec<Cell>,
    taps: usize,
    source_length: usize,
    step: f64,
}

impl<Cell: Float> Table<Cell> {
    fn new(scale: &Scale) -> Result<Self> {
        let (length, taps) = (scale.length as usize, scale.taps as usize);
        let starts = host::collected(length, (0..).map(|output| scale.window(output).start))?;
        let mut weights = host::zeroed_vec(length * taps)?;
        let together = WEIGHTS_PART.div_ceil(taps);
        let weigh = |(part, weights): (usize, &mut [Cell])| {
            host::vectorised(
                #[inline(always)]
                || {
                    for (output, weights) in (part * together..).zip(weights.chunks_mut(taps)) {
                        scale.weigh(output, weights);
                    }
                },
            );
        };
        host::parallel(|| weights.par_chunks_mut(together * taps).enumerate().for_each(weigh));
        let (source_length, step) = (scale.source_length as usize, scale.step);
        Ok(Self { starts, weights, taps, source_length, step })
    }

    /// The first source sample and the weights of each output from this one on.
    #[inline(always)]
    fn windows(&self, first: usize) -> impl Iterator<Item = (usize, &[Cell])> + Clone {
        let weights = self.weights[first * self.taps..].chunks_exact(self.taps);
        self.starts[first..].iter().copied().zip(weights)
    }

    /// The source samples and weights of an output. Those without weight would only let a NaN in.
    #[inline(always)]
    fn taps(&self, output: usize) -> impl Iterator<Item = (usize, Cell)> + Clone {
        let weights = &self.weights[output * self.taps..][..self.taps];
        let all = (self.starts[output]..).zip(weights.iter().copied());
        all.filter(|&(_, weight)| weight != Cell::zeroed())
    }

    fn sources(&self, outputs: &Range<usize>) -> Range<usize> {
        self.starts[outputs.start]..self.source_length.min(self.starts[outputs.end - 1] + self.taps)
    }
}

/// One trip from a source to a target.
#[derive(Clone, Copy)]
struct Pass<'a, Cell> {
    source: Port<Cell>,
    target: Port<Cell>,
    down: &'a Table<Cell>,
    across: &'a Table<Cell>,
}

/// # Safety
/// The job's source is readable, and its target is writable and overlaps nothing. Both have the same
/// frames and channels, and neither is empty.
pub(super) unsafe fn run(job: &Job) -> Result<()> {
    // SAFETY: the caller vouches for the job.
    with_type!(job.cell, |Cell: Float| unsafe { run_in::<Cell>(job) })
}

/// # Safety
/// As for [`run`].
unsafe fn run_in<Cell: Float>(job: &Job) -> Result<()> {
    let (down, across) = (&Table::<Cell>::new(&job.down)?, &Table::new(&job.across)?);
    for first in (0..job.source.channels).step_by(MOST_CHANNELS) {
        let [source, target] = [job.source, job.target].map(|mut image| {
            let offset = first * image.channel_stride * job.dtype.size() as i64;
            image.start = image.start.wrapping_add_signed(offset);
            image.channels = (image.channels - first).min(MOST_CHANNELS as i64);
            image
        });
        let source = Port::reading(source, job.dtype, job.weights_by_alpha);
        let target = Port::writing(target, job.dtype, job.weights_by_alpha, job.gain());
        // SAFETY: the caller vouches for the images, of which these are some channels.
        unsafe { Pass { source, target, down, across }.run() }?;
    }
    Ok(())
}

impl<Cell: Float> Pass<'_, Cell> {
    /// # Safety
    /// As for [`run`].
    unsafe fn run(self) -> Result<()> {
        let (source, target) = (self.source.image, self.target.image);
        if self.has_small_frames() {
            // SAFETY: the caller vouches for the images.
            unsafe { self.run_by_frames() };
            return Ok(());
        }
        let (rows, columns) = self.tile();
        let (frames, height) = (target.frame_count(), target.height as usize);
        let tiles = frames * height.div_ceil(rows) * (target.width as usize).div_ceil(columns);
        if tiles >= FEW_TILES || self.down.step < STRONG_STEP {
            // SAFETY: the caller vouches for the images.
            unsafe { self.run_by_tiles((rows, columns)) };
            return Ok(());
        }

        // Threads can share out the source's columns only while they go down. The sums are the same.
        let mut cells = host::zeroed_vec::<Cell>(frames * height * source.samples_per_row())?;
        let between = source.packed_at(host::address_of(cells.as_mut_ptr()), target.height);
        let cell = DType::of::<Cell>();
        let same = |length| Table::new(&Scale::new(Resampling::Nearest, length, length, cell));
        let (target_rows, source_columns) = (same(target.height)?, same(source.width)?);
        let into_cells = Port::writing(between, cell, false, 1.0);
        let first = Pass { target: into_cells, across: &source_columns, ..self };
        let second =
            Pass { source: Port::reading(between, cell, false), down: &target_rows, ..self };
        // SAFETY: the caller vouches for the images, and the cells have the shape of what lies between.
        unsafe {
            first.run_by_tiles((rows, first.tile().1.div_ceil(4)));
            second.run_by_tiles(second.tile());
        }
        Ok(())
    }
}
