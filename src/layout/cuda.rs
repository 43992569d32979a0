//! Strided copy and fill on a GPU.

use bytemuck::{Pod, Zeroable};

use super::{Layout, Walk, repeated};
use crate::Result;
use crate::driver::{BLOCK, Grid, Stream, embedded};

/// `MAX_AXES` in cuda/walk.cuh.
const MAX_AXES: usize = 6;

/// Short blocks keep the card's accesses close together, so the grid is long.
const WAVES: usize = 64;

/// `TILE` and `TILE_WARPS` in cuda/layout.cu.
const TILE: usize = 32;
const TILE_WARPS: usize = 4;

/// `Tile` in cuda/layout.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tile {
    lengths: [u64; 2],
    byte_strides: [[i64; 2]; 2],
}

/// `Walk` in cuda/walk.cuh.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct KernelWalk<const N: usize> {
    count: u64,
    axes: u64,
    shape: [u64; MAX_AXES],
    starts: [u64; N],
    byte_strides: [[i64; MAX_AXES]; N],
}

// SAFETY: it holds only 64-bit integers, so it has no padding and no invalid value.
unsafe impl<const N: usize> Zeroable for KernelWalk<N> {}
// SAFETY: as for `Zeroable`.
unsafe impl<const N: usize> Pod for KernelWalk<N> {}

impl<const N: usize> KernelWalk<N> {
    /// The walk's innermost axes, as many as a kernel takes.
    fn of_inner_axes(walk: &Walk<N>) -> Self {
        let inner = &walk.axes[..walk.axes.len().min(MAX_AXES)];
        let mut part =
            Self { count: 1, axes: inner.len() as u64, starts: walk.starts, ..Self::zeroed() };
        for (index, axis) in inner.iter().enumerate() {
            part.count *= axis.length as u64;
            part.shape[index] = axis.length as u64;
            for (strides, stride) in part.byte_strides.iter_mut().zip(axis.byte_strides) {
                strides[index] = stride as i64;
            }
        }
        part
    }

    pub fn len(&self) -> usize {
        self.count as usize
    }
}

/// Calls `launch` with a thread for each position, once unless the walk has more axes than a
/// kernel takes.
pub(crate) fn for_kernel_walks<const N: usize>(
    walk: &Walk<N>,
    mut launch: impl FnMut(&KernelWalk<N>, Grid) -> Result<()>,
) -> Result<()> {
    let mut part = KernelWalk::of_inner_axes(walk);
    (0..walk.len()).step_by(part.len().max(1)).try_for_each(|first| {
        part.starts = walk.addresses(first);
        launch(&part, Grid::of(part.len().div_ceil(BLOCK)))
    })
}

/// Calls `launch` once, with all the elements in row-major order. Where that would take more axes
/// than a kernel has, packed copies stand in, and those that are `written` are copied back.
///
/// # Safety
/// The layouts have one shape. Those that are not contiguous are this queue's, and may be written
/// if `written` says so.
pub(crate) unsafe fn with_kernel_walk<const N: usize>(
    stream: &Stream,
    layouts: [&Layout; N],
    written: [bool; N],
    launch: impl FnOnce(&KernelWalk<N>) -> Result<()>,
) -> Result<()> {
    let walk = Walk::by_element(layouts);
    if walk.axes.len() <= MAX_AXES || walk.len() == 0 {
        let count = walk.len() as u64;
        return launch(&KernelWalk { count, ..KernelWalk::of_inner_axes(&walk) });
    }
    let (mut packed, mut copies) = (layouts.map(Layout::clone), Vec::new());
    for (index, layout) in layouts.iter().enumerate().filter(|(_, it)| !it.is_contiguous()) {
        let scratch = stream.lease(layout.bytes())?;
        packed[index] = layout.packed_at(scratch.address());
        // SAFETY: the caller vouches for the layout, and the scratch has its size.
        unsafe { copy(stream, &packed[index], layout) }?;
        copies.push((index, scratch));
    }
    launch(&KernelWalk::of_inner_axes(&Walk::by_element(packed.each_ref())))?;
    let mut outputs = copies.iter().map(|copy| copy.0).filter(|&index| written[index]);
    // SAFETY: as above.
    outputs.try_for_each(|index| unsafe { copy(stream, layouts[index], &packed[index]) })
}

/// # Safety
/// As for [`super::copy`].
pub(super) unsafe fn copy(stream: &Stream, to: &Layout, from: &Layout) -> Result<()> {
    let walk = Walk::by_unit([to, from]);
    if walk.is_contiguous() && walk.len() > 0 {
        // SAFETY: the caller vouches for both, and each is one stretch of that many bytes.
        return unsafe { stream.copy(to.start, from.start, to.bytes()) };
    }
    if let Some((corners, tile)) = tiles_of(&walk) {
        let name = format!("transpose_{}", walk.unit);
        return for_kernel_walks(&corners, |part, _| {
            let grid = Grid { blocks: part.len(), block: (TILE, TILE_WARPS), shared_memory: 0 };
            // SAFETY: the tiles cover the walk's positions, which are aligned to its unit.
            unsafe { stream.launch(&embedded::LAYOUT, &name, grid, [part, &tile]) }
        });
    }
    let name = format!("copy_{}", walk.unit);
    // SAFETY: the kernel touches only the walk's positions, which are aligned to its unit.
    for_kernel_walks(&walk, |part, grid| unsafe {
        stream.launch(&embedded::LAYOUT, &name, grid.capped(stream, WAVES), [part])
    })
}

/// Where the target and the source are dense along different axes, the corners of tiles over both.
fn tiles_of(walk: &Walk<2>) -> Option<(Walk<2>, Tile)> {
    let dense_in = |array: usize| {
        walk.axes.iter().position(|axis| {
            axis.byte_strides[array].unsigned_abs() == walk.unit && axis.length >= TILE / 4
        })
    };
    let (first, second) = (dense_in(0)?, dense_in(1)?);
    let sides = (first != second).then(|| [first, second].map(|at| walk.axes[at]))?;
    let others = (0..walk.axes.len()).filter(|at| ![first, second].contains(at));
    let axes =
        sides.map(|side| side.stepped_by(TILE)).into_iter().chain(others.map(|at| walk.axes[at]));
    let tile = Tile {
        lengths: sides.map(|side| side.length as u64),
        byte_strides: sides.map(|side| side.byte_strides.map(|stride| stride as i64)),
    };
    Some((Walk { axes: axes.collect(), ..*walk }, tile))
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
    let name = format!("fill_{}", walk.unit);
    // SAFETY: as in `copy`; the kernel takes one unit from the front of the pattern.
    for_kernel_walks(&walk, |part, grid| unsafe {
        stream.launch(&embedded::LAYOUT, &name, grid.capped(stream, WAVES), [part, &pattern])
    })
}
