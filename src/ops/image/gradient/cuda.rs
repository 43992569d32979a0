//! Chooses among the kernels of cuda/ops/image/gradient, and cuts the work for each.

use bytemuck::{Pod, Zeroable};

use super::columns;
use super::job::{FrameBlocks, Job, LAG, Span};
use crate::Result;
use crate::driver::embedded::{GRADIENT, GRADIENT_RANGES, GRADIENT_TILES};
use crate::driver::{Grid, Stream};
use crate::dtype::DType;
use crate::ops::image::Image;

/// The widest load or store, in bytes.
pub(super) const VECTOR: usize = 16;

/// A frame with fewer positions than this would leave a block of its own mostly idle.
const SMALL_FRAME: i64 = 1 << 14;

/// The types of the pixels and of their differences.
#[derive(Clone, Copy)]
pub(super) struct Types {
    pub pixel: DType,
    pub difference: DType,
}

/// # Safety
/// The job's arrays are of these types on this queue, and its outputs and ranges may be written.
pub(super) unsafe fn run(stream: &Stream, job: &Job, types: Types) -> Result<()> {
    let channels = job.image.channels as usize;
    let most = if columns::can_index(job) { columns::MOST_CHANNELS } else { 1 };
    (0..channels).step_by(most).try_for_each(|first| {
        let some = |image: Image, bytes: usize| {
            let offset = (first * bytes) as i64 * image.channel_stride;
            let start = image.start.wrapping_add_signed(offset);
            Image { start, channels: most.min(channels - first) as i64, ..image }
        };
        let [dx, dy] = [job.dx, job.dy].map(|out| some(out, types.difference.size()));
        let (image, ranges) = (some(job.image, types.pixel.size()), some(job.ranges, 8));
        let job = Job { image, dx, dy, ranges, ..*job }.with_unstored_outputs();
        // SAFETY: the caller vouches for the job, and these are some of its channels.
        unsafe { launch(stream, &job, types) }
    })
}

/// # Safety
/// As for [`run`], with no more channels than one launch takes.
unsafe fn launch(stream: &Stream, job: &Job, types: Types) -> Result<()> {
    let (width, rows) = (job.x.length as usize, job.y.within());
    let (bytes, vectors) = (width * types.pixel.size(), width * types.difference.size() / VECTOR);
    let is_stack = job.image.frame_count() > 1;
    let is_small = is_stack && columns::can_index(job) && job.y.count * job.x.count < SMALL_FRAME;
    let has_plain_rows = job.has_whole_rows()
        && matches!(types.pixel, DType::U8 | DType::U16 | DType::F32)
        && job.image.channels == 1
        && !is_small
        && [job.image, job.dx, job.dy].iter().all(|it| it.column_stride == 1)
        && [job.y.length, job.x.length, job.y.length * job.x.length / 64]
            .iter()
            .all(|&n| n < 1 << 30);
    let has_vectors = columns::can_index(job) && columns::has_vectors(job) && vectors >= 4;
    // A stack's narrow strips would be mostly rim, and a short row fills little of a segment.
    let fewest_strips = if is_stack && has_vectors { 32 } else { 8 };
    let fewest_vectors = if has_vectors { 3 * SIDE } else { SIDE };
    let has_strips = rows >= 4 * (DEPTH + LAG) as i64 && bytes >= fewest_strips * VECTOR;
    // SAFETY: the caller vouches for the job, which meets the chosen kernel's conditions.
    unsafe {
        if has_plain_rows && has_strips && job.stores == 0 {
            by_strip(stream, job, types.pixel)
        } else if has_plain_rows && vectors >= fewest_vectors {
            by_segment(stream, job, types.pixel, vectors)
        } else if has_vectors || is_small || job.image.channels > 1 {
            columns::run(stream, job, types)
        } else {
            by_tile(stream, job, types.pixel)
        }
    }
}

fn kernel_name(job: &Job, pixel: DType) -> String {
    format!("{}_{pixel}", if job.is_centred == 1 { "centred" } else { "full" })
}

/// Every block that writes Dx and Dy is this many lanes by this many warps.
pub(super) const SIDE: usize = 32;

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
/// As for [`run`], and the rows are whole and adjacent. They give `vectors`, at least [`SIDE`].
unsafe fn by_segment(stream: &Stream, job: &Job, pixel: DType, vectors: usize) -> Result<()> {
    let per_row = (vectors + MOST_EARLY).div_ceil(SIDE * STEPS);
    let (segments, frames) = (job.y.count as usize * per_row, job.image.frame_count());
    let share = segments.div_ceil((stream.gpu.card.multiprocessors / frames).max(1));
    let is_one_wave =
        frames <= stream.gpu.card.multiprocessors && share <= FEWEST_WAVES * SEGMENTS_PER_BLOCK;
    let per_block = if is_one_wave { share } else { SEGMENTS_PER_BLOCK };
    let per_frame = segments.div_ceil(per_block);
    let plan = Plan {
        per_row: per_row as u32,
        per_block: per_block as u32,
        // With one wave, warps that run out of segments leave the card idle. Giving Dx and Dy to
        // different warps halves that wait.
        halves: is_one_wave.into(),
    };
    let grid = Grid { blocks: frames * per_frame, block: (SIDE, SIDE), shared_memory: 0 };
    let blocks = FrameBlocks::new(job, per_frame);
    // SAFETY: the caller vouches for the job, and the plan covers it. The kernel waits.
    unsafe { stream.launch_early(&GRADIENT, &kernel_name(job, pixel), grid, [job, &blocks, &plan]) }
}

/// `THREADS` and `DEPTH` in gradient_ranges.cu.
const THREADS: usize = 128;
const DEPTH: usize = 6;

/// `Strips` in gradient_ranges.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strips {
    left: u64,
    rim: u64,
    rows: u32,
    across: u32,
    down: u32,
    rounds: u32,
    blocks: u32,
    unused: u32,
}

/// # Safety
/// As for [`run`], with no outputs. The rows are whole and adjacent, and have room for a strip.
unsafe fn by_strip(stream: &Stream, job: &Job, pixel: DType) -> Result<()> {
    let (size, rows, frames) = (pixel.size(), job.y.within() as usize, job.image.frame_count());
    let is_aligned = job.image.row_alignment(size) >= VECTOR;
    // No word that a strip loads may reach outside its row.
    let (name, before, after) = if is_aligned { ("aligned", 0, 8) } else { ("unaligned", 4, 12) };
    let name = format!("{name}_{pixel}");
    let across = (job.x.length as usize * size - before - after) / VECTOR;

    let grid = Grid { blocks: 1, block: (THREADS, 1), shared_memory: 0 };
    // The strips are one wave, and the rim's short blocks fill what room it leaves.
    let threads = THREADS * stream.resident_blocks(&GRADIENT_RANGES, &name, grid)? / frames;
    let all_rounds = (rows - LAG).div_ceil(DEPTH);
    let rounds = all_rounds.div_ceil((threads / across).max(1)).min((rows - LAG) / DEPTH);
    let down = all_rounds.div_ceil(rounds);

    let inner = (rows - 2 * LAG) * (across * VECTOR / size - LAG);
    let rim = (job.y.count * job.x.count) as usize - inner;
    let blocks = (across * down).div_ceil(THREADS);
    let per_frame = blocks + rim.div_ceil(THREADS * DEPTH);
    let strips = Strips {
        left: (before / size) as u64,
        rim: rim as u64,
        rows: rows as u32,
        across: across as u32,
        down: down as u32,
        rounds: rounds as u32,
        blocks: blocks as u32,
        unused: 0,
    };
    let grid = Grid { blocks: frames * per_frame, ..grid };
    let blocks = FrameBlocks::new(job, per_frame);
    // SAFETY: the caller vouches for the job, and the strips lie within its image.
    unsafe { stream.launch(&GRADIENT_RANGES, &name, grid, [job, &blocks, &strips]) }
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
/// As for [`run`], with one channel.
unsafe fn by_tile(stream: &Stream, job: &Job, pixel: DType) -> Result<()> {
    let (threads, depth) = (SIDE * SIDE, (32 / pixel.size()).min(16));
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
        true => (
            along,
            lines.min(threads),
            [depth * sparse_threads + 4_usize.div_ceil(pixel.size()), 1],
        ),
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
    let (name, grid) = (kernel_name(job, pixel), Grid { block: (SIDE, SIDE), ..Grid::of(1) });
    let (resident, frames) =
        (stream.resident_blocks(&GRADIENT_TILES, &name, grid)?, job.image.frame_count());
    // Frames seldom fill one wave evenly, so theirs are several.
    let per_frame = count.min(if frames == 1 { resident } else { (8 * resident).div_ceil(frames) });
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
    let grid = Grid { blocks: frames * per_frame, ..grid };
    let blocks = FrameBlocks::new(job, per_frame);
    // SAFETY: the caller vouches for the job, and a tile with its halo fits the shared memory.
    unsafe { stream.launch(&GRADIENT_TILES, &name, grid, [job, &blocks, &tiles]) }
}

crate::driver::mirrored! {
    "ops/image/gradient/gradient.cu" {
        Plan { per_row, per_block, halves },
        STEPS, VECTOR, SIDE as "WARP",
    }
    "ops/image/gradient/gradient_ranges.cu" {
        Strips { left, rim, rows, across, down, rounds, blocks, unused },
        THREADS, DEPTH,
    }
    "ops/image/gradient/gradient_tiles.cu" {
        Side { span, stride, threads, pitch },
        Tiles { dense, sparse, count, across, rows, columns, reads_down, run },
    }
}
