use bytemuck::{NoUninit, Zeroable};

use super::Writes;
use crate::compute::cumsum;
use crate::driver::embedded::{MERGE_SORT, RADIX_SORT};
use crate::driver::{BLOCK, Grid, Stream};
use crate::dtype::DType;
use crate::layout::{Layout, Scratch, Walk};
use crate::ops::array::keys::kernel_type;
use crate::{Device, Result};

/// Elements for one thread; `SHARE` in cuda/ops/array/merge_sort.cu.
const SHARE: usize = 17;

/// The longest line that one block sorts.
pub(crate) const SHORT: usize = BLOCK * SHARE;

/// Of keys, or of one word of their indices, for one block; `SHARE_OF` in cuda/ops/array/radix_sort.cu.
/// Blocks that run together then store side by side, so sectors fill before L2 evicts them. With
/// fewer, the tables of counts would exceed a tenth of the data.
const CHUNK_BYTES: usize = 32 << 10;

const DIGITS: usize = 256;

/// Of a block for each of its elements, as a card with a watchdog counts them.
const CYCLES: usize = 32;

/// `Lines` in cuda/ops/array/merge_sort.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Lines {
    flip: u64,
    first_block: u64,
    byte_strides: [i64; 2],
    length: u32,
    group_log2: u32,
    output: Output,
    out_length: u64,
}

/// `Quantiles` in cuda/ops/array/quantile.cuh.
#[derive(Clone, Copy, NoUninit, Zeroable)]
#[repr(C)]
pub(crate) struct Quantiles {
    pub qs: u64,
    pub skips_nan: u64,
}

/// What a block writes of its sorted lines.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(crate) struct Output {
    quantiles: Quantiles,
    writes_indices: u32,
    skipped: u32,
}

impl Output {
    /// Without that many at the start of each sorted line.
    pub fn skipping(self, count: usize) -> Self {
        Self { skipped: count as u32, ..self }
    }
}

impl From<Writes> for Output {
    fn from(writes: Writes) -> Self {
        Self {
            quantiles: Quantiles::zeroed(),
            writes_indices: (writes == Writes::Indices).into(),
            skipped: 0,
        }
    }
}

impl From<Quantiles> for Output {
    fn from(quantiles: Quantiles) -> Self {
        Self { quantiles, writes_indices: 0, skipped: 0 }
    }
}

/// `Pass` in cuda/ops/array/radix_sort.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Pass {
    length: u64,
    chunks: u64,
    flip: u64,
    first_block: u64,
    keys: u64,
    moved_keys: u64,
    indices: u64,
    moved_indices: u64,
    counts: u64,
    ends: u64,
    index_words: u32,
    moved_index_words: u32,
    shift: u32,
    chunk_length: u32,
}

/// An output with a shorter last axis gets a part of each sorted line. One of quantiles has an element
/// for each q.
///
/// # Safety
/// Otherwise as for [`super::sort`], along a last axis of at most [`SHORT`]. The arrays are not empty.
pub(crate) unsafe fn merge_sort(
    stream: &Stream,
    element: DType,
    arrays: [&Layout; 2],
    output: Output,
) -> Result<()> {
    let ((element, flip), last) = (kernel_type(element), arrays[0].shape.len() - 1);
    let (length, starts) = (arrays[0].shape[last], arrays.map(|it| it.without_axis(last)));
    let (walk, name) =
        (Walk::by_element(starts.each_ref()).for_kernel(stream)?, format!("merge_sort_{element}"));
    let group = length.div_ceil(SHARE).next_power_of_two();
    let count = walk.len().div_ceil(BLOCK / group);
    stream.gpu.card.launches(count, SHORT * CYCLES).try_for_each(|blocks| {
        let lines = Lines {
            flip,
            first_block: blocks.start as u64,
            byte_strides: arrays.map(|it| it.byte_stride(last) as i64),
            length: length as u32,
            group_log2: group.ilog2(),
            output,
            out_length: arrays[1].shape[last] as u64,
        };
        // SAFETY: the caller vouches for the arrays, and a group has room for a line.
        unsafe { stream.launch(&MERGE_SORT, &name, Grid::of(blocks.len()), [&walk, &lines]) }
    })
}

/// A pass for each byte of the keys. They go back and forth so that the last ends in the output.
///
/// # Safety
/// As for [`super::sort`], along the last axis of contiguous arrays that are not empty.
pub(super) unsafe fn radix_sort(
    device: &Device,
    stream: &Stream,
    element: DType,
    [input, out]: [&Layout; 2],
    writes: Writes,
) -> Result<()> {
    let ((element, flip), size) = (kernel_type(element), element.size());
    let length = input.shape[input.shape.len() - 1];
    let has_indices = writes == Writes::Indices;
    let chunk_length = CHUNK_BYTES / if has_indices { size.max(size_of::<u32>()) } else { size };
    let chunks = length.div_ceil(chunk_length);
    let (all_chunks, index_words) =
        (input.len() / length * chunks, 1 + usize::from(length >> 32 > 0));

    let room =
        |is_needed: bool, size: usize| device.lease(usize::from(is_needed) * size * input.len());
    let is_single_in_place = size == 1 && input.start == out.start;
    let keys = room(size > 1 || is_single_in_place, size)?;
    let indices = room(has_indices && size > 1, 4 * index_words)?;
    // Until the last pass, the output of indices has room for the other set of keys, or of indices.
    let spare = room(has_indices && size > 2, if index_words == 1 { 4 } else { size })?;
    let odd = [keys.address(), indices.address()];
    let (even, last) = match writes {
        Writes::Values => {
            ([out.start, 0], [if is_single_in_place { odd[0] } else { out.start }, 0])
        }
        Writes::Indices if index_words == 1 => ([out.start, spare.address()], [0, out.start]),
        Writes::Indices => ([spare.address(), out.start], [0, out.start]),
    };
    let table = |size| Scratch::new(device, size, &[all_chunks * DIGITS]);
    let (counts, ends) = (table(size_of::<u32>())?, table(size_of::<u64>())?);

    let mut from = [input.start, 0];
    for (byte, passes_left) in (0..size).rev().enumerate() {
        let to = if passes_left == 0 { last } else { [even, odd][passes_left % 2] };
        let launch = |kernel: &str| {
            stream.gpu.card.launches(all_chunks, chunk_length * CYCLES).try_for_each(|blocks| {
                let pass = Pass {
                    length: length as u64,
                    chunks: chunks as u64,
                    flip,
                    first_block: blocks.start as u64,
                    keys: from[0],
                    moved_keys: to[0],
                    indices: from[1],
                    moved_indices: to[1],
                    counts: counts.layout.start,
                    ends: ends.layout.start,
                    index_words: index_words as u32,
                    moved_index_words: if passes_left == 0 { 2 } else { index_words as u32 },
                    shift: 8 * byte as u32,
                    chunk_length: chunk_length as u32,
                };
                let (name, grid) = (format!("{kernel}_{element}"), Grid::of(blocks.len()));
                // SAFETY: each buffer has room for every element, and no pass writes what it reads.
                unsafe { stream.launch(&RADIX_SORT, &name, grid, [&pass]) }
            })
        };
        launch("count_digits")?;
        // SAFETY: the two tables have these types and one shape.
        unsafe { cumsum(device, DType::U32, [&counts.layout, &ends.layout], 0) }?;
        launch(if has_indices { "move_pairs" } else { "move_keys" })?;
        from = to;
    }
    if is_single_in_place {
        // SAFETY: both are contiguous, and have that many bytes.
        unsafe { stream.copy(out.start, from[0], out.bytes()) }?;
    }
    Ok(())
}

crate::driver::mirrored! {
    "ops/array/merge_sort.cu" {
        Lines {
            flip, first_block, byte_strides as "byte_stride..out_byte_stride", length, group_log2,
            output as "quantiles..skipped", out_length,
        },
        Quantiles { qs, skips_nan },
        SHARE,
    }
    "ops/array/radix_sort.cu" {
        Pass {
            length, chunks, flip, first_block, keys, moved_keys, indices, moved_indices, counts,
            ends, index_words, moved_index_words, shift, chunk_length,
        },
        DIGITS,
    }
}
