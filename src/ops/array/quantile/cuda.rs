use bytemuck::{NoUninit, Zeroable};

use super::Lines;
use crate::driver::embedded::QUANTILE;
use crate::driver::{Grid, Stream, WARP};
use crate::dtype::DType;
use crate::layout::{KernelWalk, Layout, Scratch, Walk};
use crate::ops::array::keys::{greatest_key, kernel_type};
use crate::ops::array::sort::cuda::{Quantiles, SHORT, merge_sort};
use crate::{Device, Result};

/// Three passes then take 32 bits.
const MOST_BINS_LOG2: u32 = 11;

/// The counts of all a block's searches, which take 32 KiB.
const COUNTS_LOG2: u32 = 13;

/// The blocks that a multiprocessor runs at once.
const BLOCKS: usize = 4;

/// The elements for one block. Fewer are not worth adding its counts to others', and more would keep
/// it from a watchdog for too long.
const PART: [usize; 2] = [1 << 15, 1 << 22];

/// Of a block for each element of a pass, as a card with a watchdog counts them.
const CYCLES: usize = 4;

/// `Search` in cuda/ops/array/quantile.cu.
const SEARCH_BYTES: usize = 64;

/// `Selection` in cuda/ops/array/quantile.cu.
#[derive(Clone, Copy, NoUninit, Zeroable)]
#[repr(C)]
struct Selection {
    quantiles: Quantiles,
    rank: u64,
    searches: u64,
    counts: u64,
    length: u64,
    part_length: u64,
    groups: u64,
    first_block: u64,
    flip: u64,
    greatest_key: u64,
    byte_stride: i64,
    group_log2: u32,
    bins_log2: u32,
}

/// # Safety
/// As for [`Lines::run`].
pub(super) unsafe fn run(device: &Device, stream: &Stream, lines: &Lines<'_>) -> Result<()> {
    let qs = device.upload_slice(lines.qs)?;
    let quantiles = Quantiles { qs: qs.raw_address(), skips_nan: lines.skips_nan.into() };
    let ((element, flip), last) = (kernel_type(lines.element), lines.values.shape.len() - 1);
    if lines.length() <= SHORT {
        // SAFETY: the caller vouches for the arrays, and there is a q for each result of a line.
        return unsafe {
            merge_sort(stream, lines.element, [&lines.values, &lines.out], quantiles.into())
        };
    }
    let sorted = match lines.sorts() {
        // SAFETY: the caller vouches for the values.
        true => Some(unsafe { lines.sorted(device) }?),
        false => None,
    };
    let values = sorted.as_ref().map_or(&lines.values, |it| &it.layout);
    let starts = values.without_axis(last).with_axis(last, lines.qs.len(), 0);
    let each_q = qs.layout().broadcast(&starts.shape)?;
    let walk = Walk::by_element([&starts, &lines.out, &each_q]).for_kernel(stream)?;
    let job = Selection {
        quantiles,
        length: lines.length() as u64,
        flip,
        greatest_key: greatest_key(lines.element),
        byte_stride: values.byte_stride(last) as i64,
        ..Selection::zeroed()
    };
    // SAFETY: the walk has the start of a line, a result and a q at each position.
    unsafe {
        match sorted {
            Some(_) => {
                stream.launch(&QUANTILE, &format!("pick_{element}"), walk.grid(), [&walk, &job])
            }
            None => select(stream, (values, element.name()), &walk, job),
        }
    }
}

/// For each line along the last axis, the key that a sort would put at that rank, as a `u64`.
///
/// # Safety
/// The values are of this type on this queue, and the rank is within their lines.
pub(crate) unsafe fn keys_of_rank(
    device: &Device,
    stream: &Stream,
    (values, element): (&Layout, DType),
    rank: usize,
) -> Result<Scratch> {
    let ((element, flip), last) = (kernel_type(element), values.shape.len() - 1);
    let keys = Scratch::new(device, size_of::<u64>(), &values.shape[..last])?;
    let walk = Walk::by_element([&values.without_axis(last), &keys.layout, &keys.layout])
        .for_kernel(stream)?;
    let job = Selection {
        rank: rank as u64,
        length: values.shape[last] as u64,
        flip,
        greatest_key: greatest_key(element.as_bits()),
        byte_stride: values.byte_stride(last) as i64,
        ..Selection::zeroed()
    };
    // SAFETY: the walk has the start of each line, and its key.
    unsafe { select(stream, (values, element.name()), &walk, job) }.map(|()| keys)
}

/// # Safety
/// The walk and the job are of these values, whose kernels have that type.
unsafe fn select(
    stream: &Stream,
    (values, element): (&Layout, &str),
    walk: &KernelWalk,
    mut job: Selection,
) -> Result<()> {
    let (card, length, size) = (&stream.gpu.card, job.length as usize, values.element_size);
    let is_dense = job.byte_stride == size as i64;
    let group = if is_dense { 1 } else { (WARP / size).min(walk.len().next_power_of_two()) };
    let groups = walk.len().div_ceil(group);
    let [least, most] = PART.map(|elements| length.div_ceil(elements / group));
    let parts = (BLOCKS * card.multiprocessors / groups).min(least).max(most);
    let key_bits = 8 * size as u32;
    job.group_log2 = group.ilog2();
    job.bins_log2 = MOST_BINS_LOG2.min(COUNTS_LOG2 - job.group_log2).min(key_bits);
    (job.groups, job.part_length) = (groups as u64, length.div_ceil(parts) as u64);
    let (bins, passes) = (1 << job.bins_log2, key_bits.div_ceil(job.bins_log2) as usize);

    let count = |job: Selection| {
        let cycles = CYCLES * passes * group * job.part_length as usize;
        card.launches(groups * length.div_ceil(job.part_length as usize), cycles).try_for_each(
            |blocks| {
                let grid = Grid { shared_memory: 4 * group * (bins + 1), ..Grid::of(blocks.len()) };
                let job = Selection { first_block: blocks.start as u64, ..job };
                // SAFETY: the caller vouches for the lines, and each search has its counts.
                unsafe {
                    stream.launch(&QUANTILE, &format!("count_ranges_{element}"), grid, [walk, &job])
                }
            },
        )
    };
    if parts == 1 {
        return count(job);
    }
    let bytes = walk.len() * (SEARCH_BYTES + 8 * bins);
    let table = stream.lease(bytes)?;
    (job.searches, job.counts) =
        (table.address(), table.address() + (walk.len() * SEARCH_BYTES) as u64);
    let grid = Grid { shared_memory: 8 * bins, ..Grid::of(walk.len()) };
    // SAFETY: the table has that many bytes, and a search and its counts for each block.
    unsafe {
        stream.set(table.address(), 0, bytes)?;
        (0..passes).try_for_each(|_| {
            count(job)?;
            stream.launch(&QUANTILE, &format!("narrow_{element}"), grid, [walk, &job])
        })
    }
}

crate::driver::mirrored! {
    "ops/array/quantile.cu" {
        Selection {
            quantiles, rank, searches, counts, length, part_length, groups, first_block, flip,
            greatest_key, byte_stride, group_log2, bins_log2,
        },
        SEARCH_BYTES as "sizeof(Search)",
    }
}
