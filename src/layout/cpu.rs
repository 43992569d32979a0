//! Strided copy and fill in host memory.

use std::ops::Range;
use std::ptr;

use super::walk::Run;
use super::{Layout, Walk, repeated};
use crate::host;

/// Bytes for one thread at a time.
const PART: usize = 1 << 18;

/// # Safety
/// As for [`super::copy`].
pub(super) unsafe fn copy(to: &Layout, from: &Layout) {
    let walk = Walk::by_unit([to, from]);
    // SAFETY: the caller vouches for both arrays, and the parts are disjoint.
    host::for_parts(walk.len(), PART / walk.unit, |part| unsafe { copy_part(&walk, part) });
}

/// # Safety
/// As for [`super::fill`].
pub(super) unsafe fn fill(to: &Layout, value: &[u8]) {
    let pattern = repeated(host::address_of(value.as_ptr()), to);
    // SAFETY: the caller vouches for `to`, and every element of the pattern is `value`.
    unsafe { copy(to, &pattern) }
}

/// Copies some positions of the walk's second array to its first.
///
/// # Safety
/// Those positions may be read in the one and written in the other, and do not overlap.
pub(super) unsafe fn copy_part(walk: &Walk<2>, positions: Range<usize>) {
    let copy_run = copier(walk.unit);
    // SAFETY: the caller vouches for the positions, and `by_unit` gives no other width.
    walk.runs(positions).for_each(|run| unsafe { copy_run(&run) });
}

fn copier(unit: usize) -> unsafe fn(&Run<2>) {
    match unit {
        1 => copy_run::<1>,
        2 => copy_run::<2>,
        4 => copy_run::<4>,
        8 => copy_run::<8>,
        24 => copy_run::<24>,
        _ => copy_run::<16>,
    }
}

/// Copies a run of elements from its second array to its first.
///
/// # Safety
/// As for [`copy_part`], and the size is a power of two up to sixteen, or the 24 of a variance's total.
pub(crate) unsafe fn copy_elements(size: usize, run: &Run<2>) {
    // SAFETY: the caller vouches for the run and the size.
    unsafe { copier(size)(run) }
}

/// # Safety
/// As for [`copy_part`].
unsafe fn copy_run<const UNIT: usize>(run: &Run<2>) {
    let [to, from] = run.starts.map(host::pointer_to::<[u8; UNIT]>);
    let [to_stride, from_stride] = run.byte_strides;
    // SAFETY: every pointer formed is to a position of the run, and byte arrays need no alignment.
    unsafe {
        if run.byte_strides == [UNIT as isize; 2] {
            ptr::copy_nonoverlapping(from, to, run.length);
        } else if run.byte_strides == [UNIT as isize, 0] {
            std::slice::from_raw_parts_mut(to, run.length).fill(*from);
        } else {
            for index in 0..run.length as isize {
                *to.byte_offset(index * to_stride) = *from.byte_offset(index * from_stride);
            }
        }
    }
}
