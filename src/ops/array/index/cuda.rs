use super::Move;
use crate::Result;
use crate::driver::embedded::INDEX;
use crate::driver::{BLOCK, Grid, Stream};
use crate::layout::Walk;

/// `DEPTH` in cuda/ops/array/index.cu.
const DEPTH: usize = 4;

/// `Indices` in cuda/ops/array/index.cu.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Indices {
    start: u64,
    size: u64,
    table: u64,
    slots_log2: u64,
    length: u64,
    has_bad_index: u64,
}

/// `check` has a length, and the address of a word to set if an index is not below it.
///
/// # Safety
/// As for [`Move::run`], whose arrays the walk has. With a check, the indices may be any.
pub(super) unsafe fn run(
    stream: &Stream,
    walk: &Walk<3>,
    job: &Move,
    check: Option<(u64, u64)>,
) -> Result<()> {
    // A table that is at most half full keeps every search short.
    let slots = (2 * job.repeats).next_power_of_two();
    let table_bytes = 4 * (slots + 1);
    let table = (job.repeats > 1).then(|| stream.lease(table_bytes)).transpose()?;
    let (list, table_start) = (&job.arrays[2], table.as_ref().map_or(0, |it| it.address()));
    let (length, has_bad_index) = check.unwrap_or((u64::MAX, 0));
    let indices = Indices {
        start: list.start,
        size: list.element_size as u64,
        table: table_start,
        slots_log2: slots.ilog2().into(),
        length,
        has_bad_index,
    };
    let (name, byte_stride, puts) =
        (format!("move_{}", walk.unit), job.byte_stride as i64, u32::from(job.puts));
    let walk = walk.for_kernel(stream)?;
    // SAFETY: the caller vouches for every position and index, and the table has those slots.
    unsafe {
        if table.is_some() {
            stream.set(table_start, 0, table_bytes)?;
            let (grid, count) = (Grid::of(job.repeats.div_ceil(DEPTH * BLOCK)), job.repeats as u32);
            stream.launch(&INDEX, "find_last", grid, [&indices, &count])?;
        }
        stream.launch(
            &INDEX,
            &name,
            Grid::of(walk.len().div_ceil(DEPTH * BLOCK)),
            [&walk, &indices, &byte_stride, &puts],
        )
    }
}

crate::driver::mirrored! {
    "ops/array/index.cu" { Indices { start, size, table, slots_log2, length, has_bad_index }, DEPTH }
}
