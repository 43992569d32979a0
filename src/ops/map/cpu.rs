//! A formula only ever sees blocks of adjacent elements. Any others pass through a buffer, so that
//! each formula is compiled as one plain loop.

use std::mem::MaybeUninit;
use std::slice;

use super::formulas::Formula;
use crate::host;
use crate::layout::{Layout, Walk};

/// Four buffers of this size stay in the first or second cache.
const BLOCK_BYTES: usize = 8 << 10;

/// Blocks for one thread at a time.
const PART: usize = 16;

/// The addresses of a block in the output and in each input, and its length.
pub(super) type Block = ([u64; 4], usize);

/// # Safety
/// As for [`Formula::apply`]. The output comes first, and the arrays have one shape.
pub(super) unsafe fn run(formula: &Formula, arrays: &[Layout]) {
    let walks = Vec::from_iter(arrays.iter().map(|array| Walk::by_element([array])));
    let length = BLOCK_BYTES / arrays.iter().fold(1, |most, array| array.element_size.max(most));
    host::for_parts(arrays[0].len(), PART * length, |part| {
        let mut buffers = [[MaybeUninit::<u128>::uninit(); BLOCK_BYTES / 16]; 4];
        let buffers = buffers.each_mut().map(|buffer| host::address_of(buffer.as_mut_ptr()));
        for first in part.clone().step_by(length) {
            let (block, mut addresses) = (first..part.end.min(first + length), buffers);
            let out = walks[0].adjacent(block.clone());
            addresses[0] = out.unwrap_or(buffers[0]);
            // SAFETY: a buffer holds a block, and no input that the formula sees is its output.
            unsafe {
                for (index, walk) in walks.iter().enumerate().skip(1) {
                    match walk.adjacent(block.clone()) {
                        Some(address) if Some(address) != out => addresses[index] = address,
                        _ => walk.gather(block.clone(), buffers[index]),
                    }
                }
                (formula.on_host)((addresses, block.len()));
                if out.is_none() {
                    walks[0].scatter(block, buffers[0]);
                }
            }
        }
    });
}

/// # Safety
/// The block's output is of `O`s, and overlaps no input. Inputs that have a size are of these types.
#[inline(always)]
pub(super) unsafe fn for_block<O, A: Copy, B: Copy, C: Copy>(
    ([out, a, b, c], length): Block,
    formula: impl Fn(A, B, C) -> O,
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
