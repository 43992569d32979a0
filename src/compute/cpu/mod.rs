//! The engines on the CPU. They take a block of elements at a time, which stays in the first cache, in
//! one plain loop that vectorises.

mod blocks;
mod folds;
mod lines;

use std::mem::MaybeUninit;
use std::slice;

use self::blocks::{Blocks, block_length};
pub(crate) use self::folds::Tile;
pub(super) use self::folds::{Folds, ScanTile, Terms, Total, running_sums};
pub(super) use self::lines::{reduce, reduce_short, scan};
use super::Formula;
use super::reducers::Reducer;
use crate::dtype::Scalar;
use crate::host;
use crate::layout::Layout;

/// Elements for one thread at a time.
pub(super) const PART: usize = 1 << 16;

/// The addresses of a block in the output and in each input, and its length.
pub(crate) type Block = ([u64; 4], usize);

/// Where an operand's values come from. Arrays are named by their places.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Scalar(Scalar),
    Array(usize),
    /// The addresses of an array of indices; see [`Layout::of_indices`].
    Indices(usize),
}

#[derive(Clone, Copy)]
pub(crate) enum Work {
    /// Its results go to the first array.
    Formula(&'static Formula),
    Reducer(&'static Reducer),
}

#[derive(Clone, Copy)]
pub(crate) struct HostFunctor {
    pub sources: [Option<Source>; 3],
    pub work: Work,
}

/// # Safety
/// As for [`super::map`], in host memory.
pub(super) unsafe fn map(functor: &HostFunctor, arrays: &[Layout]) {
    host::for_parts(arrays[0].len(), PART, |part| {
        let mut blocks = Blocks::new(functor, arrays);
        for block in blocks.cut(part) {
            // SAFETY: the caller vouches for the arrays, and the parts are disjoint.
            unsafe { blocks.evaluate(block) };
        }
    });
}

/// # Safety
/// The block's output is of `O`s, and overlaps no input. Inputs that have a size are of these types.
#[inline(always)]
pub(super) unsafe fn for_block<O, A: Copy, B: Copy, C: Copy>(
    ([out, a, b, c], length): Block,
    mut formula: impl FnMut(A, B, C) -> O,
) {
    // SAFETY: the caller vouches for the block, and an unused input has a buffer's address.
    let (out, a, b, c) = unsafe {
        (
            slice::from_raw_parts_mut(host::pointer_to::<MaybeUninit<O>>(out), length),
            slice::from_raw_parts(host::pointer_to::<A>(a), length),
            slice::from_raw_parts(host::pointer_to::<B>(b), length),
            slice::from_raw_parts(host::pointer_to::<C>(c), length),
        )
    };
    host::vectorised(
        #[inline(always)]
        || {
            for (((out, &a), &b), &c) in out.iter_mut().zip(a).zip(b).zip(c) {
                out.write(formula(a, b, c));
            }
        },
    );
}
