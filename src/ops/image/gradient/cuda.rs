//! Chooses among the kernels of cuda/ops/image/gradient, and cuts the work for each.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::job::{Job, LAG, Span};
use super::results::Found;
use crate::driver::embedded::{GRADIENT, GRADIENT_RANGES, GRADIENT_TILES};
use crate::driver::{Grid, Slot, Stream};
use crate::{Result, Sample};

/// The widest load or store, in bytes.
const VECTOR: usize = 16;

/// # Safety
/// As for [`super::dispatch`].
pub(super) unsafe fn run<T: Sample>(stream: &Arc<Stream>, job: &Job) -> Result<Found> {
    let slot = Slot::new(stream)?;
    let (width, rows) = (job.x.length as usize, job.y.count.min(job.y.length - job.y.first));
    let has_plain_rows = job.x.count == job.x.length + 2 * (job.back() - 1)
        && [job.image, job.dx, job.dy].iter().all(|it| !it.is_present() || it.column_stride == 1)
        && [job.y.length, job.x.length, job.y.length * job.x.length / 64]
            .iter()
            .all(|&n| n < 1 << 30);
    let takes_strips = has_plain_rows
        && !job.dy.is_present()
        && rows >= 4 * (DEPTH + LAG) as i64
        && width * size_of::<T>() >= 8 * VECTOR;
    // SAFETY: the caller vouches for the job, which meets the chosen kernel's conditions.
    unsafe {
        if takes_strips {
            by_strip::<T>(stream, job, rows as usize, &slot)
        } else if has_plain_rows && width * size_of::<T::Difference>() >= SIDE * VECTOR {
            by_segment::<T>(stream, job, &slot)
        } else {
            by_tile::<T>(stream, job, &slot)
        }
    }?;
    let is_negated = takes_strips && job.is_centred == 1;
    Ok(Found::OnDevice { slot, stream: stream.clone(), is_negated })
}

fn kernel_name<T: Sample>(job: &Job) -> String {
    format!("{}_{}", if job.is_centred == 1 { "centred" } else { "full" }, T::NAME)
}

/// Every block that writes Dx and Dy is this many lanes by this many warps.
const SIDE: usize = 32;

/// Vectors that each lane stores for a segment; `STEPS` in gradient.cu.
const STEPS: usize = 4;

/// A warp starts up to this many vectors early, to reach the start of a cache line.
const MOST_EARLY: usize = 7;

/// Blocks this short keep all of the card's stores close together in memory, which is worth a tenth
/// over one long-lived block per multiprocessor.
const SEGMENTS_PER_BLOCK: usize = 2 * SIDE;

/// With fewer blocks than this per multiprocessor, a part-filled last wave costs more than that.
const FEWEST_WAVES: usize = 3;

/// `Plan` in gradient.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Plan {
    per_row: u32,
    per_block: u32,
    halves: u32,
}

/// # Safety
/// As for [`run`], and the rows are whole, adjacent and at least [`SIDE`] long.
unsafe fn by_segment<T: Sample>(stream: &Stream, job: &Job, slot: &Slot) -> Result<()> {
    let vectors = job.x.length as usize * size_of::<T::Difference>() / VECTOR;
    let per_row = (vectors + MOST_EARLY).div_ceil(SIDE * STEPS);
    let segments = job.y.count as usize * per_row;
    let share = segments.div_ceil(stream.gpu.card.multiprocessors);
    let is_one_wave = share <= FEWEST_WAVES * SEGMENTS_PER_BLOCK;
    let per_block = if is_one_wave { share } else { SEGMENTS_PER_BLOCK };
    // With one wave, warps that run out of segments leave the card idle. Giving Dx and Dy to
    // different warps halves that wait.
    let plan =
        Plan { per_row: per_row as u32, per_block: per_block as u32, halves: is_one_wave.into() };
    let name = kernel_name::<T>(job);
    let grid = Grid { blocks: segments.div_ceil(per_block), block: (SIDE, SIDE), shared_memory: 0 };
    // SAFETY: the caller vouches for the job, and the plan covers it. The kernel waits.
    unsafe { stream.launch_early(&GRADIENT, &name, grid, [job, &plan, &slot.address()]) }
}

/// `THREADS` and `DEPTH` in gradient_ranges.cu.
const THREADS: usize = 128;
const DEPTH: usize = 6;

/// `Strips` in gradient_ranges.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strips {
    left: u64,
    frame: u64,
    rows: u32,
    across: u32,
    down: u32,
    rounds: u32,
    blocks: u32,
    unused: u32,
}

/// # Safety
/// As for [`run`], with no outputs. The rows are whole and adjacent, `rows` of them are in the
/// image, and they have room for a strip.
unsafe fn by_strip<T: Sample>(stream: &Stream, job: &Job, rows: usize, slot: &Slot) -> Result<()> {
    let size = size_of::<T>();
    let row_starts = job.image.start | (job.image.row_stride * size as i64) as u64;
    let is_aligned = row_starts.is_multiple_of(VECTOR as u64);
    // No word that a strip loads may reach outside its row.
    let (name, before, after) = if is_aligned { ("aligned", 0, 8) } else { ("unaligned", 4, 12) };
    let name = format!("{name}_{}", T::NAME);
    let across = (job.x.length as usize * size - before - after) / VECTOR;

    let grid = Grid { blocks: 1, block: (THREADS, 1), shared_memory: 0 };
    // The strips are one wave, and the frame's short blocks fill what room it leaves.
    let threads = THREADS * stream.resident_blocks(&GRADIENT_RANGES, &name, grid)?;
    let all_rounds = (rows - LAG).div_ceil(DEPTH);
    let rounds = all_rounds.div_ceil((threads / across).max(1)).min((rows - LAG) / DEPTH);
    let down = all_rounds.div_ceil(rounds);

    let inner = (rows - 2 * LAG) * (across * VECTOR / size - LAG);
    let frame = (job.y.count * job.x.count) as usize - inner;
    let blocks = (across * down).div_ceil(THREADS);
    let strips = Strips {
        left: (before / size) as u64,
        frame: frame as u64,
        rows: rows as u32,
        across: across as u32,
        down: down as u32,
        rounds: rounds as u32,
        blocks: blocks as u32,
        unused: 0,
    };
    let grid = Grid { blocks: blocks + frame.div_ceil(THREADS * DEPTH), ..grid };
    // SAFETY: the caller vouches for the job, and the strips lie within its image.
    unsafe { stream.launch(&GRADIENT_RANGES, &name, grid, [job, &strips, &slot.address()]) }
}

/// A tile that is read down has this many threads along its sparse axis, which leaves 128 for the dense one.
const SPARSE_THREADS: usize = 8;

/// One that is read across has only this many rows, so that its loads and stores run far along memory.
const ROWS_READ_ACROSS: usize = 32;

/// `Side` in gradient_tiles.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Side {
    span: Span,
    stride: i64,
    threads: u32,
    pitch: u32,
}

/// `Tiles` in gradient_tiles.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    dense: Side,
    sparse: Side,
    count: u64,
    across: u64,
    rows: u32,
    columns: u32,
    reads_down: u32,
    run: u32,
}

/// # Safety
/// As for [`run`].
unsafe fn by_tile<T: Sample>(stream: &Stream, job: &Job, slot: &Slot) -> Result<()> {
    let (threads, depth) = (SIDE * SIDE, if size_of::<T>() == 4 { 8 } else { 16 });
    let reads_down = job.y.length > 1 && job.image.is_column_major();
    let (y, x) = ((job.y, job.image.row_stride), (job.x, job.image.column_stride));
    let (dense, sparse) = if reads_down { (y, x) } else { (x, y) };
    let [dense_count, sparse_count] = [dense.0.count, sparse.0.count].map(|count| count as usize);

    // Where one axis is short, the other gets its threads.
    let usual = if reads_down { SPARSE_THREADS } else { ROWS_READ_ACROSS / depth };
    let longest = threads / (sparse_count + LAG).div_ceil(depth).min(usual) - LAG;
    let along = dense_count.div_ceil(dense_count.div_ceil(longest));
    let (dense_threads, sparse_threads) = (along + LAG, threads / (along + LAG));
    let lines = (depth * sparse_threads - LAG).min(sparse_count);
    let (rows, columns, pitches) = match reads_down {
        true => (along, lines.min(threads), [depth * sparse_threads + 4 / size_of::<T>(), 1]),
        false => (lines, along, [1, dense_threads]),
    };
    let side = |(span, stride), threads: usize, pitch: usize| Side {
        span,
        stride,
        threads: threads as u32,
        pitch: pitch as u32,
    };
    let across = (job.x.count as usize).div_ceil(columns);
    let count = across * (job.y.count as usize).div_ceil(rows);
    let tiles = Tiles {
        dense: side(dense, dense_threads, pitches[0]),
        sparse: side(sparse, sparse_threads, pitches[1]),
        count: count as u64,
        across: across as u64,
        rows: rows as u32,
        columns: columns as u32,
        reads_down: reads_down.into(),
        run: rows.div_ceil(threads / columns) as u32,
    };
    let (name, grid) = (kernel_name::<T>(job), Grid { block: (SIDE, SIDE), ..Grid::of(1) });
    let blocks = count.min(stream.resident_blocks(&GRADIENT_TILES, &name, grid)?);
    let grid = Grid { blocks, ..grid };
    // SAFETY: the caller vouches for the job, and a tile with its halo fits the shared memory.
    unsafe { stream.launch(&GRADIENT_TILES, &name, grid, [job, &tiles, &slot.address()]) }
}

crate::driver::mirrored! {
    "ops/image/gradient/gradient.cu" {
        Plan { per_row, per_block, halves },
        STEPS, VECTOR, SIDE as "WARP",
    }
    "ops/image/gradient/gradient_ranges.cu" {
        Strips { left, frame, rows, across, down, rounds, blocks, unused },
        THREADS, DEPTH,
    }
    "ops/image/gradient/gradient_tiles.cu" {
        Side { span, stride, threads, pitch },
        Tiles { dense, sparse, count, across, rows, columns, reads_down, run },
    }
}
