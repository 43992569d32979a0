//! Tabulates the weights on the card, and launches the kernel that suits the windows' length.

use bytemuck::{Pod, Zeroable};

use super::scale::Scale;
use crate::Result;
use crate::driver::embedded::{RESIZE_LONG, RESIZE_SHORT, RESIZE_WEIGHTS};
use crate::driver::{BLOCK, Grid, Stream};
use crate::ops::image::Image;
use crate::ops::image::cuda::{Blocks, reciprocal};
use crate::pool::Lease;

/// The most taps in cuda/ops/image/resize/resize_short.cu, and its `SOURCE_ROWS` and `TARGET_ROWS`.
const SHORT_TAPS: u32 = 6;
const SOURCE_ROWS: usize = 32;
const TARGET_ROWS: usize = 64;

/// `ROWS` in cuda/ops/image/resize/resize_long.cu.
const LONG_ROWS: usize = 16;

/// The most chunks in the source of a tile there, so that strong shrinking still has many blocks.
const LONG_CHUNKS: usize = 3;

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
    height: u64,
}

/// `Tiles` in cuda/ops/image/resize/resize_long.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LongTiles {
    across: u64,
    span: u32,
    reciprocal: u32,
}

impl Table {
    /// Unwritten, and padded to a multiple of that many outputs.
    fn new(stream: &Stream, scale: &Scale, step: usize) -> Result<(Self, Lease)> {
        let (pitch, taps) =
            ((scale.length as u64).next_multiple_of(step as u64), u64::from(scale.taps));
        let lease = stream.lease((pitch * (8 + 4 * taps)) as usize)?;
        Ok((
            Self { starts: lease.address(), weights: lease.address() + 8 * pitch, pitch, taps },
            lease,
        ))
    }
}

/// # Safety
/// As for [`super::cpu::run`], on this queue, with samples of the type that has this name.
pub(super) unsafe fn run(stream: &Stream, job: &super::Job, sample: &str) -> Result<()> {
    let ((down, _down), (across, _across)) =
        (Table::new(stream, &job.down, LONG_ROWS)?, Table::new(stream, &job.across, 1)?);
    let grid = Grid::of(((down.pitch + across.pitch) as usize).div_ceil(BLOCK));
    // SAFETY: each table has room for its scale.
    unsafe {
        stream.launch(
            &RESIZE_WEIGHTS,
            "tabulate_weights",
            grid,
            [&job.down, &job.across, &down, &across],
        )
    }?;

    let (target, taps) = (job.target, job.down.taps.max(job.across.taps));
    let (height, channels) = (target.height as usize, target.channels as usize);
    let tabulated = Job { source: job.source, target, down, across, gain: job.gain(), padding: 0 };
    if taps <= SHORT_TAPS && !job.weights_by_alpha {
        // One source row is spare, for the rounding of the windows' starts.
        let steps = (SOURCE_ROWS - 1 - job.down.taps as usize) as f64 / job.down.step;
        let rows = (steps as usize).min(TARGET_ROWS - 1) + 1;
        let across = target.samples_per_row().div_ceil(BLOCK);
        let tiles = ShortTiles { across: across as u64, height: rows as u64 };
        let cycles_per_thread = (SOURCE_ROWS + rows) * SHORT_TAPS as usize * CYCLES_PER_TAP;
        let blocks = Blocks::new(across * height.div_ceil(rows), cycles_per_thread);
        let name = format!("resize_{}_{sample}", taps.next_multiple_of(2));
        // SAFETY: the caller vouches for the images, and the tables are queued.
        return unsafe { blocks.launch(stream, &RESIZE_SHORT, &name, &[&tabulated, &tiles]) };
    }

    let chunk = BLOCK / channels;
    let room = (LONG_CHUNKS * chunk).saturating_sub(job.across.taps as usize) as f64;
    let span = ((room / job.across.step) as usize).clamp(1, chunk);
    let across = (target.width as usize).div_ceil(span);
    let tiles =
        LongTiles { across: across as u64, span: span as u32, reciprocal: reciprocal(channels) };
    let chunks = LONG_CHUNKS.max(job.across.taps as usize / chunk);
    let taps = chunks * job.down.taps as usize + job.across.taps as usize;
    let (sums, cycles) = match job.down.is_long() || job.across.is_long() {
        true => ("in_f64_", 4 * CYCLES_PER_TAP),
        false => ("", CYCLES_PER_TAP),
    };
    let blocks = Blocks::new(across * height.div_ceil(LONG_ROWS), LONG_ROWS * taps * cycles);
    let name =
        format!("resize_{sums}{}{sample}", if job.weights_by_alpha { "by_alpha_" } else { "" });
    // SAFETY: the caller vouches for the images, and the tables are queued.
    unsafe { blocks.launch(stream, &RESIZE_LONG, &name, &[&tabulated, &tiles]) }
}

crate::driver::mirrored! {
    "ops/image/resize/job.cuh" {
        Table { starts, weights, pitch, taps },
        Job as "Job<f32>" { source, target, down, across, gain, padding },
    }
    "ops/image/resize/resize_short.cu" {
        ShortTiles as "Tiles" { across, height },
        SOURCE_ROWS, TARGET_ROWS,
    }
    "ops/image/resize/resize_long.cu" {
        LongTiles as "Tiles" { across, span, reciprocal },
        LONG_ROWS as "ROWS",
    }
}
