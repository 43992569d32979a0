//! Chooses among the kernels of cuda/ops/image/gradient, and cuts the work for each.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::job::{Job, LAG};
use super::results::Found;
use crate::driver::embedded::{GRADIENT, GRADIENT_RANGES, GRADIENT_TILES};
use crate::driver::{BLOCK, Grid, Slot, Stream};
use crate::{Result, Sample};

/// The widest load or store, in bytes.
const VECTOR: usize = 16;

/// # Safety
/// As for [`super::dispatch`].
pub(super) unsafe fn run<T: Sample>(
    stream: &Arc<Stream>,
    job: &Job,
) -> Result<Found<T::Difference>> {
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

/// Blocks of segments are this many lanes by this many warps.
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
    let name = format!("{}_{}", if job.is_centred == 1 { "centred" } else { "full" }, T::NAME);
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

/// Pixels that a tile holds; `CAPACITY` in gradient_tiles.cu.
const CAPACITY: usize = 8448;

/// With its halo, a tile this wide is read by whole warps.
const TILE_COLUMNS: usize = 128 - LAG;

/// `Tiles` in gradient_tiles.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    count: u64,
    across: u64,
    rows: u32,
    columns: u32,
    pitch: u32,
    reads_down: u32,
}

/// # Safety
/// As for [`run`].
unsafe fn by_tile<T: Sample>(stream: &Stream, job: &Job, slot: &Slot) -> Result<()> {
    let (height, width) = (job.y.count as usize, job.x.count as usize);
    let across = width.div_ceil(if height < SIDE { BLOCK - LAG } else { TILE_COLUMNS });
    let (columns, per_word) = (width.div_ceil(across), 4 / size_of::<T>());
    let pitch = ((columns + LAG).div_ceil(per_word) | 1) * per_word;
    let rows = CAPACITY / pitch - LAG;
    let count = across * height.div_ceil(rows);
    let tiles = Tiles {
        count: count as u64,
        across: across as u64,
        rows: rows as u32,
        columns: columns as u32,
        pitch: pitch as u32,
        reads_down: (job.y.length > 1 && job.image.is_column_major()).into(),
    };
    let (name, grid) = (format!("tiles_{}", T::NAME), Grid::of(count).capped(stream, 8));
    // SAFETY: the caller vouches for the job, and a tile with its halo fits the capacity.
    unsafe { stream.launch(&GRADIENT_TILES, &name, grid, [job, &tiles, &slot.address()]) }
}
