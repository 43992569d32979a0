//! Tabulates the weights on the card, and launches the kernel that suits the windows' length.

use bytemuck::{Pod, Zeroable};

use super::scale::Scale;
use super::sums;
use crate::Result;
use crate::driver::embedded::{RESIZE_LONG, RESIZE_SHORT, RESIZE_WEIGHTS};
use crate::driver::{BLOCK, Grid, Stream};
use crate::dtype::DType;
use crate::ops::image::Image;
use crate::ops::image::cuda::{Blocks, reciprocal};
use crate::pool::Lease;

/// The most taps in cuda/ops/image/resize/resize_short.cu, and its `SOURCE_ROWS` and `TARGET_ROWS`.
const SHORT_TAPS: u32 = 6;
const SOURCE_ROWS: usize = 32;
const TARGET_ROWS: usize = 64;

/// A tall target with fewer samples in a row would leave too many of its threads idle.
const SHORT_NARROWEST: usize = BLOCK / 2;

/// `ROWS` in cuda/ops/image/resize/resize_long.cu.
const LONG_ROWS: usize = 16;

/// The most chunks in the source of a tile there, so that strong shrinking still has many blocks.
const LONG_CHUNKS: usize = 3;

/// The most channels of a tile there.
const LONG_CHANNELS: usize = 32;

/// From this step on, its tiles would be too few for a card.
const STRONG_STEP: f64 = 16.0;

/// Of a multiprocessor, for a tap of one sample.
const CYCLES_PER_TAP: usize = 8;

/// `Table` in cuda/ops/image/resize/job.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Table {
    starts: u64,
    weights: u64,
    pitch: u64,
    taps: u64,
}

/// `Job` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    source: Image,
    target: Image,
    down: Table,
    across: Table,
    gain: f32,
    padding: u32,
}

/// `Tiles` in cuda/ops/image/resize/resize_short.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ShortTiles {
    across: u64,
    down: u64,
    height: u64,
    together: u64,
    frames: u64,
}

/// `Tiles` in cuda/ops/image/resize/resize_long.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LongTiles {
    groups: u64,
    across: u64,
    down: u64,
    span: u32,
    together: u32,
    channels: u32,
    reciprocal: u32,
}

impl Table {
    /// Unwritten, and padded to a multiple of that many outputs.
    fn new(stream: &Stream, scale: &Scale, cell: DType, step: usize) -> Result<(Self, Lease)> {
        let (pitch, taps) =
            ((scale.length as u64).next_multiple_of(step as u64), u64::from(scale.taps));
        let lease = stream.lease((pitch * (8 + cell.size() as u64 * taps)) as usize)?;
        Ok((
            Self { starts: lease.address(), weights: lease.address() + 8 * pitch, pitch, taps },
            lease,
        ))
    }
}

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run(stream: &Stream, job: &super::Job) -> Result<()> {
    let (target, taps) = (job.target, job.down.taps.max(job.across.taps));
    if taps > super::LONGEST_IN_F32
        || (taps > 1 && job.down.step.max(job.across.step) >= STRONG_STEP)
    {
        // SAFETY: the caller vouches for the job.
        return unsafe { sums::run(stream, job) };
    }
    let (down, _down) = Table::new(stream, &job.down, job.cell, LONG_ROWS)?;
    let (across, _across) = Table::new(stream, &job.across, job.cell, 1)?;
    let grid = Grid::of(((down.pitch + across.pitch) as usize).div_ceil(BLOCK));
    let name = format!("tabulate_{}", job.cell);
    // SAFETY: each table has room for its scale.
    unsafe {
        stream.launch(&RESIZE_WEIGHTS, &name, grid, [&job.down, &job.across, &down, &across])
    }?;

    let tabulated = Job { source: job.source, target, down, across, gain: job.gain(), padding: 0 };
    let is_plain = !job.weights_by_alpha && job.cell == DType::F32;
    // Only that kernel skips the columns between windows, as a strong `Nearest` has them.
    let is_strong = job.across.step >= STRONG_STEP;
    let is_narrow =
        target.samples_per_row() < SHORT_NARROWEST && target.height as usize > 2 * TARGET_ROWS;
    if taps <= SHORT_TAPS && is_plain && (is_strong || !is_narrow) {
        let (tiles, blocks) = ShortTiles::of(job);
        let name = format!("resize_{}_{}", taps.next_multiple_of(2), job.dtype);
        // SAFETY: the caller vouches for the images, and the tables are queued.
        return unsafe { blocks.launch(stream, &RESIZE_SHORT, &name, &[&tabulated, &tiles]) };
    }
    let (tiles, blocks) = LongTiles::of(job);
    let width = if tiles.together > 1 { "narrow" } else { "wide" };
    let alpha = if job.weights_by_alpha { "by_alpha_" } else { "" };
    let name = format!("resize_{width}_{alpha}{}", job.dtype);
    // SAFETY: the caller vouches for the images, and the tables are queued.
    unsafe { blocks.launch(stream, &RESIZE_LONG, &name, &[&tabulated, &tiles]) }
}

impl ShortTiles {
    fn of(super::Job { target, down: scale, .. }: &super::Job) -> (Self, Blocks) {
        // One source row is spare, for the rounding of the windows' starts.
        let steps = (SOURCE_ROWS - 1 - scale.taps as usize) as f64 / scale.step;
        let rows = (steps as usize).min(TARGET_ROWS - 1) + 1;
        let across = target.samples_per_row().div_ceil(BLOCK);
        let down = (target.height as usize).div_ceil(rows);
        let cycles_per_thread = (SOURCE_ROWS + rows) * SHORT_TAPS as usize * CYCLES_PER_TAP;
        let (together, frames) = ((BLOCK / target.samples_per_row()).max(1), target.frame_count());
        let blocks = Blocks::new(across * down * frames.div_ceil(together), cycles_per_thread);
        let [across, down, height, together, frames] =
            [across, down, rows, together, frames].map(|it| it as u64);
        (Self { across, down, height, together, frames }, blocks)
    }
}

impl LongTiles {
    fn of(job: &super::Job) -> (Self, Blocks) {
        let (width, all_channels) = (job.target.width as usize, job.target.channels as usize);
        let groups = all_channels.div_ceil(LONG_CHANNELS);
        let channels = all_channels.div_ceil(groups);
        let chunk = BLOCK / channels;
        let together = (chunk / width.max(job.source.width as usize)).max(1);
        let room = (LONG_CHUNKS * chunk).saturating_sub(job.across.taps as usize) as f64;
        let span = ((room / job.across.step) as usize).clamp(1, chunk);
        let across = if together > 1 { 1 } else { width.div_ceil(span) };
        let down = (job.target.height as usize).div_ceil(LONG_ROWS);
        let tiles = Self {
            groups: groups as u64,
            across: across as u64,
            down: down as u64,
            span: span as u32,
            together: together as u32,
            channels: channels as u32,
            reciprocal: reciprocal(channels),
        };
        let chunks = LONG_CHUNKS.max(job.across.taps as usize / chunk);
        let taps = chunks * job.down.taps as usize + job.across.taps as usize;
        let cycles = CYCLES_PER_TAP * if job.cell == DType::F64 { 4 } else { 1 };
        let count = groups * across * (down * job.target.frame_count()).div_ceil(together);
        (tiles, Blocks::new(count, LONG_ROWS * taps * cycles))
    }
}

crate::driver::mirrored! {
    "ops/image/resize/job.cuh" {
        Table as "Table<f32>" { starts, weights, pitch, taps },
        Job as "Job<f32>" { source, target, down, across, gain, padding },
    }
    "ops/image/resize/resize_short.cu" {
        ShortTiles as "Tiles" { across, down, height, together, frames },
        SOURCE_ROWS, TARGET_ROWS,
    }
    "ops/image/resize/resize_long.cu" {
        LongTiles as "Tiles" { groups, across, down, span, together, channels, reciprocal },
        LONG_ROWS as "ROWS",
    }
}
