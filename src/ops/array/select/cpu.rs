use std::ops::Range;
use std::ptr;

use rayon::prelude::*;

use crate::host;
use crate::layout::{Layout, Run, Walk};

/// Elements for one thread at a time.
const PART: usize = 1 << 16;

/// A mask, and where the output of each of its parts starts.
pub(super) struct Selection<'a> {
    mask: &'a Layout,
    firsts: Vec<usize>,
    pub count: usize,
}

impl<'a> Selection<'a> {
    /// # Safety
    /// As for [`super::Selection::new`].
    pub unsafe fn new(mask: &'a Layout) -> Self {
        let walk = Walk::by_element([mask, mask]);
        let count_part = |part| -> usize {
            // SAFETY: the caller vouches for the mask.
            let words = walk.runs(part).flat_map(|run| unsafe { words(run) });
            words.map(|it| it.0.count_ones() as usize).sum()
        };
        let (mut firsts, mut count): (Vec<_>, _) =
            (host::parallel(|| parts(mask).map(count_part).collect()), 0);
        for first in &mut firsts {
            (*first, count) = (count, count + *first);
        }
        Self { mask, firsts, count }
    }

    /// # Safety
    /// As for [`super::Selection::write`].
    pub unsafe fn write(&self, values: Option<&Layout>, out: &Layout) {
        let (indices, size) = (Layout::of_indices(&self.mask.shape, None), out.element_size);
        let walk = Walk::by_element([self.mask, values.unwrap_or(&indices)]);
        let write_part = |(part, &first)| {
            let out = out.narrowed(0, first, 0);
            let copy = |to, from, size| {
                // SAFETY: `pack` gives an element of the values, and one of the output.
                unsafe { ptr::copy_nonoverlapping(host::pointer_to::<u8>(from), to, size) }
            };
            // SAFETY: the caller vouches for the arrays, and each part has its own stretch of the output.
            unsafe {
                // A size that is a constant makes the copy one instruction.
                match size {
                    _ if values.is_none() => {
                        pack(&walk, part, &out, |to, index| *to.cast() = index)
                    }
                    1 => pack(&walk, part, &out, |to, from| copy(to, from, 1)),
                    2 => pack(&walk, part, &out, |to, from| copy(to, from, 2)),
                    4 => pack(&walk, part, &out, |to, from| copy(to, from, 4)),
                    8 => pack(&walk, part, &out, |to, from| copy(to, from, 8)),
                    _ => pack(&walk, part, &out, |to, from| copy(to, from, size)),
                }
            }
        };
        host::parallel(|| parts(self.mask).zip(&self.firsts).for_each(write_part));
    }
}

fn parts(mask: &Layout) -> impl IndexedParallelIterator<Item = Range<usize>> {
    let length = mask.len();
    (0..length).into_par_iter().step_by(PART).map(move |at| at..length.min(at + PART))
}

/// Gives `write` the next element of the output and the address of a value, for each selected one.
///
/// # Safety
/// The walk's first array is a readable mask.
unsafe fn pack(walk: &Walk<2>, part: Range<usize>, out: &Layout, write: impl Fn(*mut u8, u64)) {
    let (mut to, to_stride) = (host::pointer_to::<u8>(out.start), out.byte_stride(0));
    for run in walk.runs(part) {
        let stride = run.byte_strides[1] as i64;
        // SAFETY: the caller vouches for the mask.
        for (mut bits, first) in unsafe { words(run) } {
            while bits != 0 {
                write(to, first.wrapping_add_signed(i64::from(bits.trailing_zeros()) * stride));
                (bits, to) = (bits & (bits - 1), to.wrapping_offset(to_stride));
            }
        }
    }
}

/// The mask as words of bits, each with the address of its first value. Following the set bits spares
/// a branch that a random mask would mispredict.
///
/// # Safety
/// The run's first array is a readable mask.
unsafe fn words(run: Run<2>) -> impl Iterator<Item = (u64, u64)> {
    (0..run.length).step_by(64).map(move |first| {
        let address = |array: usize, at: usize| {
            run.starts[array].wrapping_add_signed((at as isize * run.byte_strides[array]) as i64)
        };
        // SAFETY: the caller vouches for every position of the run.
        let is_set = |at| unsafe { *host::pointer_to::<u8>(address(0, first + at)) } != 0;
        let bits = (0..(run.length - first).min(64)).map(|at| u64::from(is_set(at)) << at);
        (bits.fold(0, |all, bit| all | bit), address(1, first))
    })
}
