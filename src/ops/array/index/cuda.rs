use super::Indices;
use crate::Result;
use crate::driver::embedded::INDEX;
use crate::driver::{BLOCK, Grid, Stream};
use crate::layout::Walk;

/// # Safety
/// As for [`super::Move::run`].
pub(super) unsafe fn run(
    stream: &Stream,
    walk: &Walk<3>,
    byte_stride: isize,
    puts: bool,
) -> Result<()> {
    let (name, byte_stride, puts) =
        (format!("move_{}", walk.unit), byte_stride as i64, u32::from(puts));
    let walk = walk.for_kernel(stream)?;
    // SAFETY: the caller vouches for every position and index.
    unsafe { stream.launch(&INDEX, &name, walk.grid(), [&walk, &byte_stride, &puts]) }
}

/// The indices, with [`SKIP`](super::SKIP) for each that comes again later.
pub(super) fn last_of_each(stream: &Stream, indices: &Indices) -> Result<Indices> {
    let (device, count) = (indices.device(), indices.len());
    // A table that is at most half full keeps every search short.
    let slots_log2 = (2 * count + 1).next_power_of_two().ilog2();
    let (table, kept): (Indices, Indices) =
        (device.zeros(1 << slots_log2)?, device.unwritten(count)?);
    let [from, table, to] = [indices, &table, &kept].map(Indices::raw_address);
    let (grid, count) = (Grid::of(count.div_ceil(BLOCK)), count as u64);
    // SAFETY: the three arrays are contiguous and have these lengths.
    unsafe {
        stream.launch(&INDEX, "find_last", grid, [&from, &count, &table, &slots_log2])?;
        stream.launch(&INDEX, "keep_last", grid, [&from, &count, &table, &slots_log2, &to])?;
    }
    Ok(kept)
}
