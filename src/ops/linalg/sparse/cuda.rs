use bytemuck::{Pod, Zeroable};

use super::pass::Job;
use crate::driver::embedded::{SPARSE, SPARSE_BANKS, SPARSE_VECTOR};
use crate::driver::{BLOCK, Grid, Stream, WARP};
use crate::layout::Plane;
use crate::{Float, Result};

/// `THREADS` in cuda/ops/linalg/sparse.cu.
const THREADS: usize = 1024;

/// Whole groups of rows keep each block's loads and stores on sector boundaries; `GROUP` in
/// cuda/ops/linalg/sparse_banks.cu.
const ROW_GROUP: usize = 16;

/// The lanes that split one long row's entries, where such rows are enough to fill the card.
const LANES_PER_ROW: usize = 8;

/// A tile narrower than a memory sector would store parts of sectors.
const NARROWEST_TILE_BYTES: usize = 32;

/// Copying the dense side to shared memory pays if a block gathers each row this often.
const REUSE: usize = 2;

/// Of two gathers from a slow card's memory, as a card with a watchdog counts them.
const PAIR_CYCLES: usize = 64;

/// How threads share a job; `Tiling` in cuda/ops/linalg/sparse.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiling {
    /// Groups of columns, each with its own blocks.
    tiles: u32,
    /// Lanes across one tile of one row, a vector each.
    across: u32,
    /// Lanes along one row's entries.
    along: u32,
    /// Of one row of a tile. Given, because the compiler would multiply it out for every gather.
    row_bytes: u32,
    rows_per_block: u32,
    stores_vectors: u32,
}

/// The most values that every row of the plane divides into as aligned vectors.
fn natural_vector<T>(plane: &Plane, frame_stride: i64, width: usize) -> usize {
    if plane.column_stride != 1 {
        return 1;
    }
    let sizes = (plane.start as usize / size_of::<T>())
        | (plane.row_stride | frame_stride) as usize
        | width;
    1 << (sizes | (16 / size_of::<T>())).trailing_zeros()
}

/// The vectors of a row in all frames, which lie side by side as if they were of one wide matrix.
fn vectors_across(job: &Job, vector: usize) -> usize {
    job.frames as usize * (job.width as usize).div_ceil(vector)
}

/// Lanes across a tile: at most `most`, and as even as can be between the tiles.
fn lanes_across<T>(job: &Job, vector: usize, most: usize) -> usize {
    let (vectors, per_frame) = (vectors_across(job, vector), (job.width as usize).div_ceil(vector));
    // A warp keeps enough rows of each frame to store whole sectors, unless a block then lacks rows.
    let rows = NARROWEST_TILE_BYTES.div_ceil(job.width as usize * size_of::<T>());
    let most = most.min((WARP / rows).max(per_frame).max(THREADS / job.rows as usize));
    match job.has_long_rows {
        0 => vectors.div_ceil(vectors.div_ceil(most)),
        // A row's lanes add up by shuffles, which need a power of two.
        _ => vectors.next_power_of_two().min(1 << most.ilog2()),
    }
}

fn reuses_dense_rows(stream: &Stream, job: &Job, pairs: usize) -> bool {
    let blocks = stream.gpu.card.multiprocessors.div_ceil(job.frames.max(1) as usize);
    let gathers = REUSE * (job.dense_rows as usize + 1) * blocks;
    job.has_narrow_indices() && 2 * pairs >= gathers
}

/// Reorders the entries within each row, where products will gather from shared memory.
///
/// # Safety
/// The job is a pass of short rows of `T`s on this queue, which may be written.
pub(super) unsafe fn spread_over_banks<T: Float>(
    stream: &Stream,
    job: &Job,
    pairs: usize,
) -> Result<()> {
    let fits = job.dense_rows as usize * size_of::<T>() < stream.gpu.card.shared_memory_on_request;
    if job.starts != 0 || !fits || !reuses_dense_rows(stream, job, pairs) {
        return Ok(());
    }
    let grid = Grid::of((job.rows as usize).div_ceil(ROW_GROUP * BLOCK));
    let arguments: [&dyn crate::driver::Argument; 4] =
        [&job.values, &job.indices, &job.rows, &job.pairs];
    // SAFETY: the caller vouches for the pass, which has a fixed width and narrow indices.
    unsafe { stream.launch(&SPARSE_BANKS, &format!("spread_{}", T::NAME), grid, arguments) }
}

/// The vector length, lanes and bytes of a tile in shared memory, if one fits and pays.
fn shared_tile<T>(stream: &Stream, job: &Job, pairs: usize) -> Option<(usize, usize, usize)> {
    let (card, width) = (&stream.gpu.card, job.width as usize);
    let dense_rows = job.dense_rows as usize + 1;
    if !reuses_dense_rows(stream, job, pairs) {
        return None;
    }
    // A tile is padded with zeros, so even an odd width can be gathered as vectors.
    let vector = match natural_vector::<T>(&job.out, job.out_stride, width) {
        1 => width.next_power_of_two().min(16 / size_of::<T>()),
        natural => natural,
    };
    let lane_bytes = vector * size_of::<T>();
    let most = (card.shared_memory_on_request / (dense_rows * lane_bytes)).min(WARP);
    let across = (most > 0).then(|| lanes_across::<T>(job, vector, most))?;
    let wide_enough = across * vector >= width || across * lane_bytes >= NARROWEST_TILE_BYTES;
    wide_enough.then_some((vector, across, dense_rows * across * lane_bytes))
}

/// # Safety
/// The job is a pass of `T`s on this queue, with the planes that it was built for.
pub(super) unsafe fn run<T: Float>(stream: &Stream, job: &Job, pairs: usize) -> Result<()> {
    let shape = [job.frames as usize, job.width as usize];
    let (tile, cycles) =
        ([1, NARROWEST_TILE_BYTES / size_of::<T>()], (pairs + job.rows as usize) * PAIR_CYCLES);
    stream.gpu.card.pieces(shape, tile, cycles).try_for_each(|[frames, columns]| {
        // SAFETY: the caller vouches for the job, and these are some of its frames and columns.
        unsafe { launch::<T>(stream, &job.part::<T>(frames, columns), pairs) }
    })
}

/// # Safety
/// As for [`run`].
unsafe fn launch<T: Float>(stream: &Stream, job: &Job, pairs: usize) -> Result<()> {
    let (width, is_long) = (job.width as usize, job.has_long_rows != 0);
    let (vector, across, shared_memory) =
        shared_tile::<T>(stream, job, pairs).unwrap_or_else(|| {
            let vector = natural_vector::<T>(&job.dense, job.dense_stride, width);
            (vector, lanes_across::<T>(job, vector, WARP), 0)
        });
    let index = if job.has_narrow_indices() { "u16" } else { "u32" };
    if width == 1 && job.frames == 1 && job.starts == 0 && shared_memory == 0 {
        let name = format!("times_vector_{}_{index}", T::NAME);
        let grid = Grid::of((job.rows as usize).div_ceil(BLOCK));
        // SAFETY: the caller vouches for the job, whose rows have a fixed width. The kernel waits.
        return unsafe { stream.launch_early(&SPARSE_VECTOR, &name, grid, [job]) };
    }
    let filling = (stream.gpu.card.multiprocessors * THREADS).div_ceil(job.rows as usize * across);
    let lanes = filling.next_power_of_two().max(LANES_PER_ROW);
    let along = if is_long { lanes.min(WARP / across) } else { 1 };
    let rows_per_block = THREADS / (across * along) / ROW_GROUP * ROW_GROUP;
    let tiles = vectors_across(job, vector).div_ceil(across);
    let tiling = Tiling {
        tiles: tiles as u32,
        across: across as u32,
        along: along as u32,
        row_bytes: (across * vector * size_of::<T>()) as u32,
        rows_per_block: rows_per_block as u32,
        stores_vectors: (natural_vector::<T>(&job.out, job.out_stride, width) >= vector).into(),
    };
    let name = format!(
        "{}_{}_{}x{vector}_{index}",
        if is_long { "long" } else { "short" },
        if shared_memory > 0 { "shared" } else { "global" },
        T::NAME,
    );
    let grid = Grid { blocks: 0, block: (THREADS, 1), shared_memory };
    let resident = stream.resident_blocks(&SPARSE, &name, grid)?;
    let per_tile = (resident / tiles).clamp(1, (job.rows as usize).div_ceil(rows_per_block));
    // SAFETY: the caller vouches for the job, and vectors are only used where they are aligned.
    unsafe {
        stream.launch(&SPARSE, &name, Grid { blocks: tiles * per_tile, ..grid }, [job, &tiling])
    }
}

crate::driver::mirrored! {
    "ops/linalg/sparse.cu" {
        Tiling { tiles, across, along, row_bytes, rows_per_block, stores_vectors },
        THREADS,
    }
    "ops/linalg/sparse_banks.cu" { ROW_GROUP as "GROUP" }
}
