//! For many values of few columns, whatever the length of the target.

use bytemuck::NoUninit;

use super::cuda::{KernelMerge, is_narrow};
use super::{Job, Merge};
use crate::Result;
use crate::driver::embedded::SCATTER_ATOMIC;
use crate::driver::{BLOCK, Grid, Stream};
use crate::layout::Layout;

/// `THREADS` in cuda/ops/array/scatter_atomic.cu.
const THREADS: usize = 512;

/// Blocks for each multiprocessor, which all stay resident.
const BLOCKS: usize = 2;

/// The least and the most values of a block.
const CHUNK: (usize, usize) = (1 << 12, 1 << 18);

/// The values that go into a table. With more, two words would not keep the digits of an `f64`.
const MOST_VALUES: usize = 1 << 28;

/// Of a block for each of its values, as a card with a watchdog counts them.
const CYCLES: usize = 64;

/// `Table` in cuda/ops/array/scatter_atomic.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Table {
    cells: u64,
    range: u64,
    chunk_length: u64,
    first_block: u64,
    target_stride: i64,
    merge: KernelMerge,
    count: u32,
    words: u32,
    word_bits: u32,
    finds_scales: u32,
}

/// With fewer values the table would cost more than sorting them.
pub(super) fn suits(job: &Job) -> bool {
    is_narrow(job) && job.target.shape[0] <= (4 * job.values.shape[0]).min(1 << 30)
}

/// # Safety
/// The job [`suits`] this, is on this queue and has a value for each index. Those are within the target,
/// which may be written, and no array is empty.
pub(super) unsafe fn run(stream: &Stream, job: &Job, indices: &Layout) -> Result<()> {
    let (card, sums_floats) = (&stream.gpu.card, job.merge == Merge::Add && job.element.is_float());
    let words = if sums_floats { 3 } else { 1 };
    let bytes = size_of::<u64>() * (2 + words * job.target.len());
    let cells = stream.lease(bytes)?;
    let [of_range, of_chunks, of_table] = ["range", "chunks", "table"]
        .map(|noun| format!("merge_{noun}_{}", job.element.without_sign()));
    let passes = [(&of_range, 0), (&of_chunks, 1), (&of_chunks, 0)];
    for first in (0..indices.len()).step_by(MOST_VALUES) {
        let count = MOST_VALUES.min(indices.len() - first);
        let (columns, source) = job.arguments(
            stream,
            [indices, &job.values].map(|it| it.narrowed(0, first, count)).each_ref(),
        )?;
        let wanted = (BLOCKS * card.multiprocessors / columns.len()).max(1);
        let chunk_length = count.div_ceil(wanted).next_multiple_of(THREADS).clamp(CHUNK.0, CHUNK.1);
        let table = Table {
            cells: cells.address() + 2 * size_of::<u64>() as u64,
            range: cells.address(),
            chunk_length: chunk_length as u64,
            first_block: 0,
            target_stride: job.target.byte_stride(0) as i64,
            merge: job.for_kernel(),
            count: job.target.shape[0] as u32,
            words: words as u32,
            word_bits: 62 - count.next_power_of_two().ilog2(),
            finds_scales: 0,
        };
        // SAFETY: the caller vouches for the arrays, and the table has those words for each element.
        unsafe {
            stream.set(cells.address(), 0, bytes)?;
            for &(kernel, finds_scales) in &passes[if sums_floats { 0 } else { 2 }..] {
                for blocks in card
                    .launches(count.div_ceil(chunk_length) * columns.len(), chunk_length * CYCLES)
                {
                    let table = Table { first_block: blocks.start as u64, finds_scales, ..table };
                    let grid = Grid { block: (THREADS, 1), ..Grid::of(blocks.len()) };
                    stream.launch(&SCATTER_ATOMIC, kernel, grid, [&columns, &source, &table])?;
                }
            }
            stream.launch(
                &SCATTER_ATOMIC,
                &of_table,
                Grid::of(job.target.len().div_ceil(BLOCK)),
                [&columns, &table],
            )?;
        }
    }
    Ok(())
}

crate::driver::mirrored! {
    "ops/array/scatter_atomic.cu" {
        Table {
            cells, range, chunk_length, first_block, target_stride, merge, count, words, word_bits,
            finds_scales,
        },
        THREADS,
    }
}
