//! Strided copy and fill in host memory.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::walk::{Axis, Run};
use super::{Layout, Walk, repeated};
use crate::host;

/// The instance of a function for units of this many bytes: a power of two up to sixteen, or the 24
/// of a variance's total.
macro_rules! for_unit {
    ($function:ident, $unit:expr) => {
        match $unit {
            1 => $function::<1>,
            2 => $function::<2>,
            4 => $function::<4>,
            8 => $function::<8>,
            16 => $function::<16>,
            _ => $function::<24>,
        }
    };
}

/// Bytes for one thread at a time.
const PART: usize = 1 << 18;

/// Of a tile that is turned in the first cache.
const SIDE: usize = 64;

/// Runs shorter than this cost more to start than to copy.
const SHORTEST_RUN: usize = 16;

/// # Safety
/// As for [`super::copy`], in host memory.
pub(crate) unsafe fn copy(to: &Layout, from: &Layout) {
    let walk = Walk::for_copy(to, from);
    let inner = walk.axes[0];
    let is_narrow =
        walk.axes.get(1).is_some_and(|outer| inner.length < outer.length.min(SHORTEST_RUN));
    let Some(other) = walk.crossing_axis(2).or(is_narrow.then_some(1)).filter(|_| walk.len() > 0)
    else {
        // SAFETY: the caller vouches for both arrays, and the parts are disjoint.
        return host::for_parts(walk.len(), PART / walk.unit, |part| unsafe {
            copy_part(&walk, part)
        });
    };
    let axes = [inner, walk.axes[other]];
    // A short side leaves room for a long one.
    let sides = [1, 0].map(|across| SIDE * SIDE / axes[across].length.min(SIDE));
    let (corners, copy_tile) = (walk.corners(other, sides), for_unit!(copy_tile, walk.unit));
    let area = sides[0].min(axes[0].length) * sides[1].min(axes[1].length);
    host::for_parts(corners.len(), (PART / walk.unit).div_ceil(area), |part| {
        for corner in part {
            let across = corners.axes[0].length;
            let place = [corner % across, corner / across % corners.axes[1].length];
            let length = |k: usize| sides[k].min(axes[k].length - place[k] * sides[k]);
            let tile = [0, 1].map(|k| Axis { length: length(k), ..axes[k] });
            // SAFETY: the caller vouches for both arrays, and the tiles are disjoint parts of them.
            unsafe { copy_tile(corners.addresses(corner), tile) };
        }
    });
}

/// # Safety
/// As for [`copy_part`], for the positions of the tile.
unsafe fn copy_tile<const UNIT: usize>(corner: [u64; 2], [inner, outer]: [Axis<2>; 2]) {
    let copy_lines = |corner: [u64; 2], along: Axis<2>, lines: Axis<2>| {
        for starts in (0..lines.length).map(|line| lines.advanced(corner, line)) {
            let Axis { length, byte_strides } = along;
            // SAFETY: the caller vouches for the tile, which the buffer has room for.
            unsafe { copy_run::<UNIT>(&Run { starts, byte_strides, length }) };
        }
    };
    if inner.length.min(outer.length) < SHORTEST_RUN {
        let (along, lines) =
            if inner.length < outer.length { (outer, inner) } else { (inner, outer) };
        return copy_lines(corner, along, lines);
    }
    // No prefetcher follows so many lines.
    for (array, along, lines) in [(1, outer, inner), (0, inner, outer)] {
        let bytes =
            if along.byte_strides[array] == UNIT as isize { along.length * UNIT } else { 1 };
        let start = |line| host::pointer_to(lines.advanced(corner, line)[array]);
        (0..lines.length).for_each(|line| host::prefetch(start(line), bytes));
    }
    // Lines a power of two apart evict each other, so each is read whole, into a buffer.
    let mut buffer = MaybeUninit::<[[[u8; UNIT]; SIDE]; SIDE]>::uninit();
    let (start, unit) = (host::address_of(buffer.as_mut_ptr()), UNIT as isize);
    let pitch = unit * outer.length as isize;
    let filling =
        |axis: Axis<2>, stride| Axis { byte_strides: [stride, axis.byte_strides[1]], ..axis };
    let emptying =
        |axis: Axis<2>, stride| Axis { byte_strides: [axis.byte_strides[0], stride], ..axis };
    copy_lines([start, corner[1]], filling(outer, unit), filling(inner, pitch));
    if (inner.length, outer.length, inner.byte_strides[0]) == (SIDE, SIDE, unit) {
        // SAFETY: the buffer is full, and each line of the target has this many adjacent units.
        unsafe {
            let buffer = &*host::pointer_to::<[[[u8; UNIT]; SIDE]; SIDE]>(start);
            for line in 0..SIDE {
                let to = host::pointer_to::<[u8; UNIT]>(outer.advanced(corner, line)[0]);
                buffer.iter().enumerate().for_each(|(at, from)| to.add(at).write(from[line]));
            }
        }
        return;
    }
    copy_lines([corner[0], start], emptying(inner, pitch), emptying(outer, unit));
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
    let copy_run = for_unit!(copy_run, walk.unit);
    // SAFETY: the caller vouches for the positions, and `by_unit` gives no other width.
    walk.runs(positions).for_each(|run| unsafe { copy_run(&run) });
}

/// Copies a run and those that follow it, each `byte_strides` after the one before. Gives how many
/// runs that were: `count`, or as many as make a tile.
///
/// # Safety
/// As for [`copy_elements`], for each.
pub(crate) unsafe fn copy_rows(
    size: usize,
    run: &Run<2>,
    byte_strides: [isize; 2],
    count: usize,
) -> usize {
    let inner = Axis { length: run.length, byte_strides: run.byte_strides };
    let outer = Axis { length: count.min(SIDE * SIDE / run.length).max(1), byte_strides };
    // SAFETY: the caller vouches for the runs and the size.
    unsafe { (for_unit!(copy_tile, size))(run.starts, [inner, outer]) };
    outer.length
}

/// Copies a run of elements from its second array to its first.
///
/// # Safety
/// As for [`copy_part`], and the size is that of a unit.
pub(crate) unsafe fn copy_elements(size: usize, run: &Run<2>) {
    let copy = for_unit!(copy_run, size);
    // SAFETY: the caller vouches for the run and the size.
    unsafe { copy(run) }
}

/// # Safety
/// As for [`copy_part`].
#[inline]
unsafe fn copy_run<const UNIT: usize>(run: &Run<2>) {
    let [to, from] = run.starts.map(host::pointer_to::<[u8; UNIT]>);
    let [to_stride, from_stride] = run.byte_strides;
    // SAFETY: every pointer formed is to a position of the run, and byte arrays need no alignment.
    unsafe {
        if run.byte_strides == [UNIT as isize; 2] {
            ptr::copy_nonoverlapping(from, to, run.length);
        } else if run.byte_strides == [UNIT as isize, 0] {
            std::slice::from_raw_parts_mut(to.cast(), run.length).fill(MaybeUninit::new(*from));
        } else {
            for index in 0..run.length as isize {
                *to.byte_offset(index * to_stride) = *from.byte_offset(index * from_stride);
            }
        }
    }
}
