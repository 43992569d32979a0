use bytemuck::{Pod, Zeroable};

use super::job::{Job, Sweep};
use crate::Result;
use crate::driver::embedded::REGIONS;
use crate::driver::{BLOCK, Stream, WARP};
use crate::ops::image::cuda::Blocks;

/// The elements of one thread.
const STEPS: usize = 16;

/// Of a multiprocessor: for a thread whose elements all have different labels, and for one region.
const CYCLES_PER_THREAD: usize = 1 << 15;
const CYCLES_PER_REGION: usize = 4096;

/// The part of a plane that each warp takes; `Patches` in cuda/ops/image/masks/regions.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Patches {
    down: u64,
    across: u64,
    /// The lanes side by side, as a power of two. The others lie below them.
    row_shift: u32,
    /// Whether a thread steps along its row. Else it steps down, where regions are as likely to go on.
    steps_across: u32,
}

/// # Safety
/// As for [`super::cpu::sweep`], on this queue.
pub(super) unsafe fn sweep(stream: &Stream, job: &Job, sweep: Sweep) -> Result<()> {
    let [planes, rows, columns] = job.labels.volume_shape();
    let (width, steps_across) =
        (columns.next_power_of_two().min(WARP), rows < STEPS / 2 && columns > WARP);
    let (height, patch_width) =
        if steps_across { (1, STEPS * WARP) } else { (STEPS * WARP / width, width) };
    let (down, across) = (rows.div_ceil(height), columns.div_ceil(patch_width));
    let patches = Patches {
        down: down as u64,
        across: across as u64,
        row_shift: width.ilog2(),
        steps_across: steps_across.into(),
    };
    let threads = job.labels.volume_count() * planes * down * across * WARP;
    let name = ["gather_shapes", "gather_sums", "gather_deviations", "gather_bins"][sweep as usize];
    // SAFETY: the caller vouches for the job, and the patches cover each plane once.
    unsafe {
        Blocks::new(threads.div_ceil(BLOCK), CYCLES_PER_THREAD).launch(
            stream,
            &REGIONS,
            name,
            &[job, &patches],
        )
    }
}

/// Merges the fields of this sweep into the table's first copy.
///
/// # Safety
/// The job's table is writable on this queue, and has those fields.
pub(super) unsafe fn merge_copies(stream: &Stream, job: &Job, sweep: Sweep) -> Result<()> {
    let fields = sweep.fields();
    let count = if job.copies > 1 { fields.len() * job.entries() } else { 0 };
    let [first, end] = [fields.start, fields.end].map(|field| field as u32);
    let blocks = Blocks::new(count.div_ceil(BLOCK), CYCLES_PER_REGION);
    // SAFETY: the caller vouches for the table.
    unsafe { blocks.launch(stream, &REGIONS, "merge_copies", &[job, &first, &end]) }
}

/// Launches `finish` or `pick_digits`.
///
/// # Safety
/// As for the function of that name in [`super::totals`], on this queue.
pub(super) unsafe fn for_regions(stream: &Stream, job: &Job, name: &str) -> Result<()> {
    let blocks = Blocks::new((job.regions as usize).div_ceil(BLOCK), CYCLES_PER_REGION);
    // SAFETY: the caller vouches for the job.
    unsafe { blocks.launch(stream, &REGIONS, name, &[job]) }
}

crate::driver::mirrored! {
    "ops/image/masks/regions.cu" { Patches { down, across, row_shift, steps_across }, STEPS }
}
