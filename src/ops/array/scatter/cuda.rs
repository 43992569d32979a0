//! A short target is summed in shared memory. For wide rows or few values, the indices are sorted first.

use bytemuck::NoUninit;
use ndarray::{Axis, Ix1};

use super::{Job, Merge};
use crate::driver::embedded::SCATTER;
use crate::driver::{BLOCK, Grid, ResultBuffer, Stream, WARP};
use crate::layout::{KernelWalk, Layout, Scratch, Walk};
use crate::ops::array::keys::kernel_type;
use crate::{Integer, Result, View, host};

/// For the sums of one warp: what every card has, and what leaves room for enough blocks.
const MOST_BYTES: usize = (48 << 10) / (BLOCK / WARP);
const COPIES_BYTES: usize = (32 << 10) / (BLOCK / WARP);

/// A block reads one column, which is slow if its values are further apart than this.
const WIDEST_ROW_BYTES: usize = 64;

/// Blocks for each multiprocessor, which all stay resident on a newer card.
const BLOCKS: usize = 5;

/// The least and the most values of a block. Fewer are not worth their sums, and more would cost
/// accuracy.
const CHUNK: (usize, usize) = (1 << 11, 1 << 17);

/// Values for one thread; `PIECE` in cuda/ops/array/scatter.cu.
const PIECE: usize = 32;

/// Of a block for each of its values, as a card with a watchdog counts them.
const CYCLES: usize = 16;

/// `Merge` in cuda/ops/array/scatter.cuh.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct KernelMerge {
    how: u64,
    flip: u64,
}

/// `Source` in cuda/ops/array/scatter.cuh.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct Source {
    indices: u64,
    length: u64,
    index_size: u64,
    index_stride: i64,
    value_stride: i64,
}

/// `Bins` in cuda/ops/array/scatter.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Bins {
    sums: u64,
    has_bad_index: u64,
    chunk_length: u64,
    chunks: u64,
    first_block: u64,
    target_stride: i64,
    count: u32,
    copies_log2: u32,
}

/// `Runs` in cuda/ops/array/scatter.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Runs {
    order: u64,
    open: [u64; 2],
    target_stride: i64,
    first_block: u64,
    merge: KernelMerge,
}

impl Job {
    pub(super) fn for_kernel(&self) -> KernelMerge {
        KernelMerge { how: self.merge as u64, flip: kernel_type(self.element).1 }
    }

    /// The first two arguments of a kernel that adds these values.
    pub(super) fn arguments(
        &self,
        stream: &Stream,
        [indices, values]: [&Layout; 2],
    ) -> Result<(KernelWalk, Source)> {
        let source = Source {
            indices: indices.start,
            length: indices.len() as u64,
            index_size: indices.element_size as u64,
            index_stride: indices.byte_stride(0) as i64,
            value_stride: values.byte_stride(0) as i64,
        };
        let columns = [&self.target, values].map(|it| it.without_axis(0));
        Ok((Walk::by_element(columns.each_ref()).for_kernel(stream)?, source))
    }
}

/// Whether a block can read one column of the values at full speed.
pub(super) fn is_narrow(job: &Job) -> bool {
    job.target.len() == job.target.shape[0]
        || job.values.byte_stride(0).unsigned_abs() <= WIDEST_ROW_BYTES
}

pub(super) fn suits_bins(job: &Job) -> bool {
    job.merge == Merge::Add
        && job.target.shape[0] * job.element.size() <= MOST_BYTES
        && is_narrow(job)
}

/// Checks the indices as it reads them. If one is outside the target, it says so and writes nothing.
///
/// # Safety
/// The job [suits bins](suits_bins), is on this queue and has a value for each index. Its target may
/// be written, and no array is empty.
pub(super) unsafe fn by_bins<I: Integer>(
    stream: &Stream,
    job: &Job,
    indices: View<'_, I, Ix1>,
) -> Result<bool> {
    // A kernel sees a negative index as one above the greatest.
    let reach = I::from_key(I::GREATEST_KEY).into() + 1;
    let (card, size) = (&stream.gpu.card, job.element.size());
    let count = (job.target.shape[0] as i128).min(reach) as usize;
    let (columns, source) = job.arguments(stream, [indices.layout(), &job.values])?;
    let wanted = (BLOCKS * card.multiprocessors / columns.len()).max(1);
    let chunk_length =
        indices.len().div_ceil(wanted).next_multiple_of(BLOCK).clamp(CHUNK.0, CHUNK.1);
    let (chunks, elements) = (indices.len().div_ceil(chunk_length), count * columns.len());
    let (sums, flag) = (stream.lease(8 * elements * chunks)?, ResultBuffer::new(stream)?);
    let flag_address = flag.address();
    let copies_log2 = (COPIES_BYTES / (count * size)).clamp(1, WARP).ilog2();
    let bins = |first_block: usize| Bins {
        sums: sums.address(),
        has_bad_index: flag_address,
        chunk_length: chunk_length as u64,
        chunks: chunks as u64,
        first_block: first_block as u64,
        target_stride: job.target.byte_stride(0) as i64,
        count: count as u32,
        copies_log2,
    };
    let shared_memory = BLOCK / WARP * ((count * size) << copies_log2);
    let [sum, add] =
        ["sum", "add"].map(|verb| format!("{verb}_chunks_{}", job.element.without_sign()));
    // SAFETY: the caller vouches for the arrays, and there is a sum for each chunk of each element.
    // The host can write the flag, and no kernel has it yet.
    unsafe {
        *host::pointer_to::<u32>(flag_address) = 0;
        for blocks in card.launches(chunks * columns.len(), chunk_length * CYCLES) {
            let grid = Grid { shared_memory, ..Grid::of(blocks.len()) };
            stream.launch(&SCATTER, &sum, grid, [&columns, &source, &bins(blocks.start)])?;
        }
        if flag.read::<u32>()? != 0 {
            return Ok(false);
        }
        for blocks in card.launches(elements.div_ceil(BLOCK / WARP), (BLOCK + chunks) * CYCLES) {
            stream.launch(
                &SCATTER,
                &add,
                Grid::of(blocks.len()),
                [&columns, &bins(blocks.start)],
            )?;
        }
    }
    Ok(true)
}

/// # Safety
/// As for [`by_bins`], with any job whose indices are within its target.
pub(super) unsafe fn by_runs(
    stream: &Stream,
    job: &Job,
    indices: View<'_, impl Integer, Ix1>,
) -> Result<()> {
    // The sort takes a pass for each byte.
    let order = match job.target.shape[0] as u64 {
        ..=0x1_0000 => indices.cast::<u16>()?.argsort(Axis(0))?,
        0x1_0001..=0x1_0000_0000 => indices.cast::<u32>()?.argsort(Axis(0))?,
        _ => indices.argsort(Axis(0))?,
    };
    // All scratch is taken first, so that running out leaves the target untouched.
    let (mut shape, mut open) = (job.values.shape.clone(), Vec::new());
    while shape[0] > PIECE {
        shape[0] = 2 * shape[0].div_ceil(PIECE);
        let sums = Scratch::new(indices.device(), job.element.size(), &shape)?;
        open.push([Scratch::new(indices.device(), size_of::<u64>(), &shape[..1])?, sums]);
    }
    let later = open.iter().map(|arrays| arrays.each_ref().map(|it| &it.layout));
    let passes = [[indices.layout(), &job.values]].into_iter().chain(later);
    let passes = passes.map(|it| job.arguments(stream, it)).collect::<Result<Vec<_>>>()?;

    let name = format!("add_runs_{}", job.element.without_sign());
    for (depth, (columns, source)) in passes.iter().enumerate() {
        let threads = columns.len() * (source.length as usize).div_ceil(PIECE);
        for blocks in stream.gpu.card.launches(threads.div_ceil(BLOCK), BLOCK * PIECE * CYCLES) {
            let runs = Runs {
                order: if depth == 0 { order.raw_address() } else { 0 },
                open: open.get(depth).map_or([0; 2], |it| it.each_ref().map(|it| it.layout.start)),
                target_stride: job.target.byte_stride(0) as i64,
                first_block: blocks.start as u64,
                merge: job.for_kernel(),
            };
            // SAFETY: the caller vouches for the arrays, and only one thread closes each run.
            unsafe {
                stream.launch(&SCATTER, &name, Grid::of(blocks.len()), [columns, source, &runs])
            }?;
        }
    }
    Ok(())
}

crate::driver::mirrored! {
    "ops/array/scatter.cu" {
        Source { indices, length, index_size, index_stride, value_stride },
        Bins {
            sums, has_bad_index, chunk_length, chunks, first_block, target_stride, count,
            copies_log2,
        },
        Runs { order, open as "open_indices..open_sums", target_stride, first_block, merge },
        KernelMerge as "Merge" { how, flip },
        PIECE, Merge::Least as "LEAST", Merge::Greatest as "GREATEST",
    }
}
