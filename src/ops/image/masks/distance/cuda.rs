use bytemuck::{Pod, Zeroable};

use super::job::{Job, Metric, Stretch};
use crate::Result;
use crate::driver::embedded::DISTANCE;
use crate::driver::{BLOCK, Grid, Stream, WARP};
use crate::ops::image::cuda::Blocks;
use crate::ops::image::masks::bits::WORD;

/// Short lines share a block, up to this many elements.
const GROUP: usize = 4096;

/// Of a multiprocessor, for one stretch, and for one element of a later axis.
const CYCLES_PER_STRETCH: usize = 1024;
const CYCLES_PER_ELEMENT: usize = 2048;

/// Stretches of one size; `Level` in cuda/ops/image/masks/distance.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Level {
    stretches: u64,
    /// Along the first axis.
    length: u64,
}

/// The lines along one of the later axes; `Lines` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Lines {
    count: u64,
    /// Room for the blocks of one launch, or null if each has it in shared memory.
    room: u64,
    axis: u32,
    /// The elements that a block has room for.
    capacity: u32,
    /// Powers of two: the lines of a block, and its threads along one line as it reads and writes them.
    group_shift: u32,
    along_shift: u32,
}

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run(stream: &Stream, job: &Job) -> Result<()> {
    let (along, lines) = job.stretch_counts();
    let level = Level { stretches: job.stretches, length: along as u64 };
    // SAFETY: the caller vouches for the job, and each kernel reads what those before it have written.
    unsafe {
        for_stretches(along * lines).launch(stream, &DISTANCE, "find_zeros", &[job])?;
        link(stream, job, level)?;
        if job.shape()[1] > 1 {
            settle(stream, job, 1)?;
        }
        settle(stream, job, 2)
    }
}

fn for_stretches(count: usize) -> Blocks {
    Blocks::new(count.div_ceil(BLOCK), CYCLES_PER_STRETCH)
}

/// Turns each stretch's own last and first zeros into those before and after it. A thread takes 32
/// neighbouring stretches, and these groups are the stretches of the next level.
///
/// # Safety
/// The level's stretches are writable on this queue, and are those of the job's lines.
unsafe fn link(stream: &Stream, job: &Job, level: Level) -> Result<()> {
    let length = (level.length as usize).div_ceil(WORD);
    let count = length * job.stretch_counts().1;
    let lease = (length > 1).then(|| stream.lease(size_of::<Stretch>() * count)).transpose()?;
    let groups =
        Level { stretches: lease.as_ref().map_or(0, |it| it.address()), length: length as u64 };
    // SAFETY: the caller vouches for the level, and the groups are new or null.
    unsafe {
        if length > 1 {
            for_stretches(count).launch(
                stream,
                &DISTANCE,
                "merge_stretches",
                &[job, &level, &groups],
            )?;
            link(stream, job, groups)?;
        }
        for_stretches(count).launch(stream, &DISTANCE, "link_stretches", &[job, &level, &groups])
    }
}

/// # Safety
/// As for [`run`], and the earlier axes are done.
unsafe fn settle(stream: &Stream, job: &Job, axis: usize) -> Result<()> {
    let (shape, card) = (job.shape(), &stream.gpu.card);
    let (length, count) = (shape[axis], job.mask.stack.volume_count() * shape[0] * shape[3 - axis]);
    let power = if job.metric == Metric::Euclidean as u32 { 2 } else { 1 };
    let greatest_cost: usize = shape.iter().map(|length| (length - 1).pow(power)).sum();
    // Most cards are slow at `f64`.
    let (name, cost_size) = match job.spacings == [1.0; 3] && greatest_cost < 1 << 31 {
        true => ("settle_u32", size_of::<u32>()),
        false => ("settle_f64", size_of::<f64>()),
    };
    let group_shift = (GROUP / length).min(count).max(1).ilog2();
    // Neighbouring threads take neighbouring columns.
    let least_along = if axis == 2 { length.next_power_of_two().min(WARP) } else { 1 };
    let along_shift = (BLOCK >> group_shift).max(least_along).ilog2();
    let elements = length << group_shift;
    let capacity = (elements + elements / WARP).next_multiple_of(4);
    let (blocks, bytes) =
        (count.div_ceil(1 << group_shift), capacity * (cost_size + size_of::<u16>()));

    let fits = bytes <= card.limits.shared_memory_per_block();
    let most = match fits {
        true => blocks,
        false => Grid::of(blocks.div_ceil(4)).capped(stream, 1).blocks,
    };
    let room = (!fits).then(|| stream.lease(most * bytes)).transpose()?;
    let lines = Lines {
        count: count as u64,
        room: room.as_ref().map_or(0, |it| it.address()),
        axis: axis as u32,
        capacity: capacity as u32,
        group_shift,
        along_shift,
    };
    for first in (0..blocks).step_by(most) {
        for part in card.launches(most.min(blocks - first), CYCLES_PER_ELEMENT * elements / WARP) {
            let grid = Grid { shared_memory: if fits { bytes } else { 0 }, ..Grid::of(part.len()) };
            // SAFETY: the caller vouches for the job, and each block of a launch has room of its own.
            unsafe {
                stream.launch(&DISTANCE, name, grid, [job, &lines, &((first + part.start) as u64)])
            }?;
        }
    }
    Ok(())
}

crate::driver::mirrored! {
    "ops/image/masks/distance.cu" {
        Level { stretches, length },
        Lines { count, room, axis, capacity, group_shift, along_shift },
    }
}
