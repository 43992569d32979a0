use crate::driver::embedded::MIN_MAX;
use crate::driver::{BLOCK, Grid, Mailbox, Slot, Stream};
use crate::layout::{Layout, Walk, for_kernel_walks};
use crate::ops::extremes::Extremes;
use crate::{Real, Result};

/// 16-byte vectors that a thread has in flight; `LOADS` in cuda/min_max.cu.
const LOADS: usize = 4;

/// # Safety
/// The layout is of `T`s that this queue may read.
pub(super) unsafe fn extremes<T: Real>(stream: &Stream, layout: &Layout) -> Result<Extremes<T>> {
    if layout.len() == 0 {
        return Ok(Extremes::default());
    }
    let (slot, mailbox) = (Slot::new(stream)?, Mailbox::new(stream)?);
    let result = [slot.address(), mailbox.address()];
    if layout.is_contiguous() {
        let grid = Grid::of(layout.bytes().div_ceil(BLOCK * LOADS * 16)).capped(stream, 1);
        let (name, count) = (format!("contiguous_{}", T::NAME), layout.len() as u64);
        // SAFETY: the kernel reads `count` elements, and writes only the slot and the mailbox.
        unsafe { stream.launch(&MIN_MAX, &name, grid, [&layout.start, &count, &result]) }?;
    } else {
        let name = format!("strided_{}", T::NAME);
        // SAFETY: the kernel reads the walk's positions, and writes only the slot and the mailbox.
        for_kernel_walks(&Walk::by_element([layout]), |part, grid| unsafe {
            stream.launch(&MIN_MAX, &name, grid.capped(stream, 1), [part, &result])
        })?;
    }
    let [least, greatest] = mailbox.read()?;
    Ok(Extremes::published(least, greatest))
}
