//! Copies arrays end to end into one.

use super::{Layout, copy, write_packed};
use crate::Result;
use crate::device::{Backend, Device};
use crate::driver::{BLOCK, Grid, Stream, embedded};

/// A copy of this many bytes takes about as long as it takes to enqueue.
const BYTES_OF_A_LAUNCH: usize = 2 << 20;

/// One launch for all needs an upload first, which costs as much as this many copies.
const FEWEST_TO_BATCH: usize = 4;

/// # Safety
/// The parts, end to end along `axis`, have the shape of `out`. All are in `device`'s memory, and
/// `out` may be written and overlaps none of them.
pub(crate) unsafe fn join<'a>(
    device: &Device,
    out: &Layout,
    axis: usize,
    mut parts: impl ExactSizeIterator<Item = &'a Layout> + Clone,
) -> Result<()> {
    if let Backend::Cuda(stream) = device.backend()
        && parts.len() > FEWEST_TO_BATCH
        && out.bytes() / parts.len() < BYTES_OF_A_LAUNCH
        && parts.clone().all(Layout::is_contiguous)
    {
        // SAFETY: the caller vouches for all, and `write_packed` gives room for `out`.
        return unsafe {
            write_packed(stream, out, |start| at_once(stream, &out.packed_at(start), axis, parts))
        };
    }
    let mut first = 0;
    parts.try_for_each(|part| {
        first += part.shape[axis];
        let place = out.narrowed(axis, first - part.shape[axis], part.shape[axis]);
        // SAFETY: the caller vouches for the part, and this place in `out` has its shape.
        unsafe { copy(device, &place, part) }
    })
}

/// `Piece` in cuda/layout/layout.cu.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Piece {
    start: u64,
    end: u64,
}

/// `Join` in cuda/layout/layout.cu.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Join {
    out: u64,
    units: u64,
    pieces: u64,
    count: u64,
}

/// # Safety
/// As for [`join`], and all are contiguous.
unsafe fn at_once<'a>(
    stream: &Stream,
    out: &Layout,
    axis: usize,
    parts: impl Iterator<Item = &'a Layout>,
) -> Result<()> {
    let (step, mut row_bytes, mut bits) = (out.byte_stride(axis) as u64, 0, out.start | 16);
    let pieces = Vec::from_iter(parts.filter(|part| part.shape[axis] > 0).map(|part| {
        row_bytes += step * part.shape[axis] as u64;
        bits |= row_bytes | part.start;
        Piece { start: part.start, end: row_bytes }
    }));
    let (bytes, unit) = (bytemuck::cast_slice(&pieces), 1 << bits.trailing_zeros());
    let (table, units) = (stream.lease(bytes.len())?, out.bytes() / unit);
    let arguments = Join {
        out: out.start,
        units: units as u64,
        pieces: table.address(),
        count: pieces.len() as u64,
    };
    let (name, grid) = (format!("join_{unit}"), Grid::of(units.div_ceil(BLOCK)));
    // SAFETY: the table has room for the pieces, which cover a row of `out` in aligned units.
    unsafe {
        stream.write(table.address(), bytes)?;
        stream.launch(&embedded::LAYOUT, &name, grid, [&arguments])
    }
}

crate::driver::mirrored! {
    "layout/layout.cu" { Piece { start, end }, Join { out, units, pieces, count } }
}
