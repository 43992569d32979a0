//! Strided copy and fill on a GPU.

use bytemuck::{Pod, Zeroable};

use super::{Layout, Walk, repeated};
use crate::Result;
use crate::driver::{Grid, Stream, embedded};

/// Short blocks keep the card's accesses close together, so the grid is long.
const WAVES: usize = 64;

/// `TILE` and `TILE_WARPS` in cuda/layout/layout.cu.
const TILE: usize = 32;
const TILE_WARPS: usize = 4;

/// `Tile` in cuda/layout/layout.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tile {
    lengths: [u64; 2],
    byte_strides: [[i64; 2]; 2],
}

/// # Safety
/// As for [`super::copy`].
pub(super) unsafe fn copy(stream: &Stream, to: &Layout, from: &Layout) -> Result<()> {
    let walk = Walk::for_copy(to, from);
    if walk.is_contiguous() && walk.len() > 0 {
        // SAFETY: the caller vouches for both, and each is one stretch of that many bytes.
        return unsafe { stream.copy(walk.starts[0], walk.starts[1], to.bytes()) };
    }
    if let Some(other) = walk.crossing_axis(TILE / 4) {
        let (corners, sides) = (walk.corners(other, [TILE; 2]), [walk.axes[0], walk.axes[other]]);
        let tile = Tile {
            lengths: sides.map(|side| side.length as u64),
            byte_strides: sides.map(|side| side.byte_strides.map(|stride| stride as i64)),
        };
        let name = format!("transpose_{}", walk.unit);
        let grid = Grid { blocks: corners.len(), block: (TILE, TILE_WARPS), shared_memory: 0 };
        let corners = corners.for_kernel(stream)?;
        // SAFETY: the tiles cover the walk's positions, which are aligned to its unit.
        return unsafe { stream.launch(&embedded::LAYOUT, &name, grid, [&corners, &tile]) };
    }
    let (name, walk) = (format!("copy_{}", walk.unit), walk.for_kernel(stream)?);
    // SAFETY: the kernel touches only the walk's positions, which are aligned to its unit.
    unsafe { stream.launch(&embedded::LAYOUT, &name, walk.grid().capped(stream, WAVES), [&walk]) }
}

/// # Safety
/// As for [`super::fill`].
pub(super) unsafe fn fill(stream: &Stream, to: &Layout, value: &[u8]) -> Result<()> {
    if to.len() == 0 {
        return Ok(());
    }
    if to.is_contiguous() && value.iter().all(|&byte| byte == value[0]) {
        // SAFETY: the caller vouches for `to`, which is one stretch of that many bytes.
        return unsafe { stream.set(to.start, value[0], to.bytes()) };
    }
    let walk = Walk::by_unit([to]);
    if !walk.unit.is_multiple_of(value.len()) {
        let scratch = stream.lease(value.len())?;
        // SAFETY: the scratch holds one element, and the caller vouches for `to`.
        return unsafe {
            stream.write(scratch.address(), value)?;
            copy(stream, to, &repeated(scratch.address(), to))
        };
    }
    let pattern: [u8; 16] = std::array::from_fn(|index| value[index % value.len()]);
    let (name, walk) = (format!("fill_{}", walk.unit), walk.for_kernel(stream)?);
    let grid = walk.grid().capped(stream, WAVES);
    // SAFETY: as in `copy`; the kernel takes one unit from the front of the pattern.
    unsafe { stream.launch(&embedded::LAYOUT, &name, grid, [&walk, &pattern]) }
}

crate::driver::mirrored! {
    "layout/layout.cu" { Tile { lengths, byte_strides }, TILE, TILE_WARPS }
}
