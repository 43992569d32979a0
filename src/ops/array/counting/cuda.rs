use bytemuck::NoUninit;

use crate::Result;
use crate::driver::embedded::COUNTING;
use crate::driver::{Argument, Grid, Stream, WARP};
use crate::dtype::DType;
use crate::layout::Layout;

/// `THREADS` in cuda/ops/array/counting.cu.
const THREADS: usize = 512;

/// Blocks for each multiprocessor, which stay resident on a newer card. Each adds its counts to the
/// result once.
const BLOCKS: usize = 3;

/// What a block reads in one step.
const STEP_BYTES: usize = 64 * THREADS;

/// The counts that fit in a block's shared memory on every card, beside a spare one for each lane.
const SHARED_COUNTS: usize = (12 << 10) - WARP;

/// `PLACES` in cuda/block/hot_bins.cuh. Each takes two words.
const PLACES: usize = 4094;

/// Of a value that needs a search, as a card with a watchdog counts them.
const CYCLES: usize = 1024;

/// `Tally` in cuda/ops/array/counting.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Tally {
    values: u64,
    counts: u64,
    length: u32,
    bins: u32,
    copies_log2: u32,
    is_shared: u32,
}

/// # Safety
/// As for [`super::tally`], with a kernel for these values.
pub(super) unsafe fn tally(
    stream: &Stream,
    values: &Layout,
    counts: &Layout,
    (family, element, argument): (&str, DType, &dyn Argument),
) -> Result<()> {
    let (card, name, size) = (&stream.gpu.card, format!("{family}_{element}"), element.size());
    let slots = if size == 1 { 256 } else { counts.len() };
    let copies_log2 = (SHARED_COUNTS / slots).min(WARP).checked_ilog2();
    let shared_memory =
        size_of::<u32>() * copies_log2.map_or(2 * PLACES, |log2| (slots << log2) + WARP);
    // A block counts in 32 bits.
    let most = card.items_per_launch(CYCLES).min(1 << 31);
    (0..values.len()).step_by(most).try_for_each(|first| {
        let length = most.min(values.len() - first);
        let tally = Tally {
            values: values.start + (first * size) as u64,
            counts: counts.start,
            length: length as u32,
            bins: counts.len() as u32,
            copies_log2: copies_log2.unwrap_or(0),
            is_shared: copies_log2.is_some().into(),
        };
        let blocks = (length * size).div_ceil(STEP_BYTES).min(BLOCKS * card.multiprocessors);
        let grid = Grid { blocks, block: (THREADS, 1), shared_memory };
        // SAFETY: the caller vouches for the arrays, and these are some of the values.
        unsafe { stream.launch(&COUNTING, &name, grid, [&tally, argument]) }
    })
}

crate::driver::mirrored! {
    "ops/array/counting.cu" {
        Tally { values, counts, length, bins, copies_log2, is_shared },
        THREADS, PLACES,
    }
}
