//! Launches the kernels that are built on cuda/operands.cuh and cuda/fold.cuh, ours and users'.

use bytemuck::bytes_of;
use smallvec::SmallVec;

use crate::Result;
use crate::driver::{BLOCK, Function, Grid, Stream};
use crate::layout::{KernelWalk, Layout, with_kernel_walk};

/// `STEPS` in cuda/fold.cuh.
const STEPS: usize = 4;

/// `VECTOR` in cuda/common.cuh.
const VECTOR_BYTES: usize = 16;

/// Of a reduction's first stage. The second is one block, so it should have little to do.
const MOST_BLOCKS: usize = 8192;

/// A kernel, and the neighbouring elements that each of its threads takes at once.
#[derive(Clone, Copy)]
pub(crate) struct Stage<'a> {
    pub function: Function,
    pub name: &'a str,
    pub vector: usize,
}

/// The vector length for arrays whose widest element has this size.
pub(crate) fn vector_for(element_size: usize) -> usize {
    (VECTOR_BYTES / element_size.next_power_of_two()).max(1)
}

/// Whether a kernel can take these arrays as whole, aligned vectors.
pub(crate) fn are_packed(layouts: &[&Layout], vector: usize) -> bool {
    layouts.iter().all(|layout| {
        let word = 1 << ((vector * layout.element_size) | VECTOR_BYTES).trailing_zeros();
        layout.is_contiguous() && layout.start.is_multiple_of(word)
    })
}

impl Stage<'_> {
    /// The elements of a block in one round.
    fn tile(&self) -> usize {
        BLOCK * STEPS * self.vector
    }

    /// # Safety
    /// The kernel takes these arguments, and the memory that they name is this queue's.
    unsafe fn launch(
        &self,
        stream: &Stream,
        blocks: usize,
        arguments: [&[&[u8]]; 2],
    ) -> Result<()> {
        let arguments: SmallVec<[_; 20]> = arguments.into_iter().flatten().copied().collect();
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            stream.enqueue(self.function, self.name, &Grid::of(blocks).try_into()?, &arguments)
        }
    }

    /// # Safety
    /// The kernel calls `for_each`, and takes the walk and then `values`.
    pub unsafe fn for_each<const N: usize>(
        &self,
        stream: &Stream,
        walk: &KernelWalk<N>,
        values: &[&[u8]],
    ) -> Result<()> {
        let blocks = walk.len().div_ceil(BLOCK * self.vector);
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.launch(stream, blocks, [&[bytes_of(walk)], values]) }
    }

    /// Writes the total of each of `blocks` equal shares.
    ///
    /// # Safety
    /// The kernel calls `reduce`, and takes the walk, the rounds, `totals` and then `values`.
    unsafe fn totals<const N: usize>(
        &self,
        stream: &Stream,
        walk: &KernelWalk<N>,
        values: &[&[u8]],
        totals: &Layout,
    ) -> Result<()> {
        let rounds = walk.len().div_ceil(totals.len() * self.tile()) as u64;
        let own = [bytes_of(walk), bytes_of(&rounds), bytes_of(&totals.start)];
        // SAFETY: the caller vouches for the arguments, and each block writes one total.
        unsafe { self.launch(stream, totals.len(), [&own, values]) }
    }
}

/// Reduces a walk to the one element of `result`.
///
/// # Safety
/// Both kernels are as [`Stage::totals`] needs them. `first` takes this walk and `values`, and
/// `last` a packed array of results alone.
pub(crate) unsafe fn reduce<const N: usize>(
    stream: &Stream,
    [first, last]: [Stage<'_>; 2],
    walk: &KernelWalk<N>,
    values: &[&[u8]],
    result: &Layout,
) -> Result<()> {
    let tiles = walk.len().div_ceil(first.tile());
    if tiles <= 1 {
        // SAFETY: the caller vouches for all of it.
        return unsafe { first.totals(stream, walk, values, result) };
    }
    let blocks = tiles.div_ceil(tiles.div_ceil(MOST_BLOCKS));
    let scratch = stream.lease(blocks * result.element_size)?;
    let totals = Layout::row_major(scratch.address(), result.element_size, &[blocks]);
    // SAFETY: as above, and the first stage writes all the totals that the last reads.
    unsafe {
        first.totals(stream, walk, values, &totals)?;
        with_kernel_walk(stream, [&totals], [false], |walk| last.totals(stream, walk, &[], result))
    }
}

/// The two kernels that scan one kind of array. Each takes a walk of the input and the output.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    /// As [`Stage::totals`] needs it.
    pub totals: Stage<'a>,
    /// It calls `scan`, and takes the walk, the totals before each block and whether to exclude.
    pub scan: Stage<'a>,
}

/// Totals each tile, scans those totals, and then scans each tile. That reads the input twice, but
/// unlike a single pass with look-back it combines values in a fixed order.
///
/// # Safety
/// `first` takes these arrays, which are this queue's and are the same or do not overlap. `upper`
/// takes packed arrays of results.
pub(crate) unsafe fn scan(
    stream: &Stream,
    [first, upper]: [Scanner<'_>; 2],
    [input, output]: [&Layout; 2],
    exclusive: bool,
) -> Result<()> {
    let (tiles, exclusive) = (input.len().div_ceil(first.scan.tile()), u32::from(exclusive));
    let scratch = (tiles > 1).then(|| stream.lease(tiles * output.element_size)).transpose()?;
    let before = scratch.as_ref().map_or(0, |scratch| scratch.address());
    // SAFETY: the caller vouches for the arrays, and the scratch has a total for each tile.
    unsafe {
        with_kernel_walk(stream, [input, output], [false, true], |walk| {
            if tiles > 1 {
                let totals = Layout::row_major(before, output.element_size, &[tiles]);
                first.totals.totals(stream, walk, &[], &totals)?;
                scan(stream, [upper; 2], [&totals; 2], true)?;
            }
            let own = [bytes_of(walk), bytes_of(&before), bytes_of(&exclusive)];
            first.scan.launch(stream, tiles, [&own, &[]])
        })
    }
}
