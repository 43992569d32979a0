//! Shares out the work of cuda/ops/image/gradient/gradient_columns.cu.

use bytemuck::{Pod, Zeroable};

use super::cuda::{SIDE, Types, VECTOR};
use super::job::{Job, LAG, UNWANTED};
use crate::Result;
use crate::driver::embedded::GRADIENT_COLUMNS;
use crate::driver::{Grid, Stream, WARP};
use crate::dtype::DType;
use crate::layout::Divisor;
use crate::ops::image::Image;

const THREADS: usize = SIDE * SIDE;

/// A block keeps a range for each channel of each of its frames, as many as it has threads.
pub(super) const MOST_CHANNELS: usize = THREADS;

/// The steps of a walk, which bear the cost of its start and of its range. With more, the card's
/// stores lie further apart in memory, which is slower.
const STEPS: usize = 8;

/// The walks of a warp. With fewer, its block would wait long for the slowest warp.
const WALKS: usize = 32;

/// A chunk has about this many vectors of each result, so that its last warps are little waste.
const CHUNK: usize = 512;

/// A step moves at least this many vectors of a frame, so that it stores whole sectors.
const FEWEST_VECTORS: usize = 4;

/// Places count in 32 bits, and a step may have eight rows.
const LONGEST: i64 = 1 << 27;

/// `Places` in gradient_columns.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Places {
    per_frame: Divisor,
    per_row: Divisor,
    end: u32,
    margin: u32,
    gap_start: u32,
    gap: u32,
}

/// `Walks` in gradient_columns.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Walks {
    dy_vectors: Places,
    dy_singles: Places,
    dx_singles: Places,
    dx_vectors: Places,
    channels: Divisor,
    per_chunk: Divisor,
    bands: Divisor,
    source_step: i64,
    dx_step: i64,
    dy_step: i64,
    step: u32,
    band_rows: u32,
    chunk_frames: u32,
    group_frames: u32,
    group_blocks: u32,
    unused: u32,
}

/// Whether its frames are small enough for this kernel.
pub(super) fn can_index(job: &Job) -> bool {
    let channels = job.image.channels.min(MOST_CHANNELS as i64);
    job.y.length < 8 * LONGEST && (job.x.length + LAG as i64) * channels < LONGEST
}

/// Whether it can load and store vectors.
pub(super) fn has_vectors(job: &Job) -> bool {
    let is_packed = |out: &Image| {
        out.has_packed_rows() && (out.height <= 1 || out.row_stride == out.width * out.channels)
    };
    job.has_whole_rows() && job.image.has_packed_rows() && is_packed(&job.dx) && is_packed(&job.dy)
}

/// How a row of one result divides into vectors and single values.
struct Row {
    /// The values that may be in vectors: all or none.
    length: usize,
    margin: usize,
    /// The pixels at its start that may have single values, and those at both ends together.
    head: usize,
    singles: usize,
    width: usize,
}

impl Row {
    /// `border` is the pixels at each end that come from beyond the image.
    fn new(job: &Job, out: &Image, range: u32, border: usize, types: Types) -> Self {
        let (bytes, lanes) = (types.pixel.size(), VECTOR / types.difference.size());
        let (channels, length) = (out.channels as usize, out.samples_per_row());
        // No word that a vector is loaded from may reach outside its row.
        let has_whole_words = job.image.row_alignment(bytes) >= 4
            && (job.image.samples_per_row() * bytes).is_multiple_of(4);
        let margin = border * channels + if has_whole_words { 0 } else { 4 / bytes - 1 };
        let is_aligned =
            out.row_alignment(types.difference.size()) >= VECTOR && length.is_multiple_of(lanes);
        let ends = if is_aligned { margin.next_multiple_of(lanes) } else { margin + lanes - 1 };
        let width = if range == UNWANTED { 0 } else { out.width as usize };
        let head = ends.div_ceil(channels);
        match has_vectors(job) && 2 * head < width {
            true => Self { length, margin, head, singles: 2 * head, width },
            false => Self { length: 0, margin: LONGEST as usize, head, singles: width, width },
        }
    }
}

/// # Safety
/// As for [`super::cuda::run`], of a job that this [can index](can_index), with at most
/// [`MOST_CHANNELS`].
pub(super) unsafe fn run(stream: &Stream, job: &Job, types: Types) -> Result<()> {
    let (channels, frames) = (job.image.channels as usize, job.image.frame_count());
    let (rows, lanes) = (job.y.count as usize, VECTOR / types.difference.size());
    let dx = Row::new(job, &job.dx, job.dx_range, job.back() as usize, types);
    let dy = Row::new(job, &job.dy, job.dy_range, 0, types);
    let (length, multiprocessors) =
        (job.x.count as usize * channels, stream.gpu.card.multiprocessors);

    let steps = (frames * rows * length / lanes / (THREADS * multiprocessors)).clamp(4, STEPS);
    let rows_of = |vectors: usize| (vectors * lanes).div_ceil(length);
    // After a step, vectors must lie as before in the outputs, and so must words in the image.
    let words = if dx.length + dy.length == 0 { 0 } else { job.image.row_stride as usize };
    let period = (lanes >> (dx.length | dy.length | lanes).trailing_zeros())
        .max(4 >> (words.wrapping_mul(types.pixel.size()) | 4).trailing_zeros());
    let step = (rows / steps).min(rows_of(CHUNK)).max(rows_of(FEWEST_VECTORS).min(rows));
    let step = step.next_multiple_of(period);
    let bands = ((rows + step * steps / 2) / (step * steps)).max(1);

    let most_frames = THREADS / channels;
    let chunk_frames = rows_of(CHUNK).div_ceil(step).min(most_frames).min(frames);
    let mut warps = 0;
    let mut places = |row: &Row, per_row: usize, per_frame: usize| {
        warps += (chunk_frames * per_frame).div_ceil(WARP);
        Places {
            per_frame: Divisor::new(per_frame),
            per_row: Divisor::new(per_row),
            end: warps as u32,
            margin: row.margin as u32,
            gap_start: row.head as u32,
            gap: (row.width - row.singles) as u32,
        }
    };
    let dy_vectors = places(&dy, dy.length, step * dy.length / lanes);
    let [dy_singles, dx_singles] =
        [&dy, &dx].map(|row| places(row, row.singles * channels, step * row.singles * channels));
    let dx_vectors = places(&dx, dx.length, step * dx.length / lanes);

    // Groups are alike, and their blocks fill whole waves.
    let chunks = frames.div_ceil(chunk_frames);
    let waves = (chunks * bands * warps).div_ceil(WALKS * WARP * multiprocessors);
    let group_chunks = chunks.div_ceil(chunks.div_ceil(most_frames / chunk_frames));
    let groups = chunks.div_ceil(group_chunks);
    let group_blocks = (waves * multiprocessors / groups)
        .min((group_chunks * bands * warps).div_ceil(WARP))
        .max(1);
    let in_bytes =
        |image: &Image, element: DType| image.row_stride * (step * element.size()) as i64;
    let walks = Walks {
        dy_vectors,
        dy_singles,
        dx_singles,
        dx_vectors,
        channels: Divisor::new(channels),
        per_chunk: Divisor::new(warps),
        bands: Divisor::new(bands),
        source_step: in_bytes(&job.image, types.pixel),
        dx_step: in_bytes(&job.dx, types.difference),
        dy_step: in_bytes(&job.dy, types.difference),
        step: step as u32,
        band_rows: rows.div_ceil(bands).next_multiple_of(step) as u32,
        chunk_frames: chunk_frames as u32,
        group_frames: (group_chunks * chunk_frames) as u32,
        group_blocks: group_blocks as u32,
        unused: 0,
    };
    let blocks = if warps == 0 { 0 } else { groups * group_blocks };
    let grid = Grid { blocks, block: (SIDE, SIDE), shared_memory: 0 };
    let name = format!("columns_{}", types.pixel);
    // SAFETY: the caller vouches for the job, and the walks have each value of its outputs once.
    unsafe { stream.launch(&GRADIENT_COLUMNS, &name, grid, [job, &walks]) }
}

crate::driver::mirrored! {
    "ops/image/gradient/gradient_columns.cu" {
        Places { per_frame, per_row, end, margin, gap_start, gap },
        Walks {
            dy_vectors, dy_singles, dx_singles, dx_vectors, channels, per_chunk, bands, source_step, dx_step, dy_step, step,
            band_rows, chunk_frames, group_frames, group_blocks, unused,
        },
        THREADS,
    }
}
