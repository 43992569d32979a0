//! Strided copy and fill in host memory.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::{array, ptr};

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
    let turn = match UNIT {
        1 => turn_square::<UNIT, 16>,
        2 => turn_square::<UNIT, 8>,
        4 => turn_square::<UNIT, 4>,
        _ => turn_square::<UNIT, 1>,
    };
    let part = |axis: Axis<2>, first| Axis { length: SIDE.min(axis.length - first), ..axis };
    for across in (0..outer.length).step_by(SIDE) {
        for along in (0..inner.length).step_by(SIDE) {
            let corner = inner.advanced(outer.advanced(corner, across), along);
            // SAFETY: the caller vouches for the tile, of which this is a part.
            unsafe { turn(corner, [part(inner, along), part(outer, across)]) };
        }
    }
}

/// Reads lines along `outer` and writes them along `inner`, turning `N` by `N` units at a time. Lines a
/// power of two apart evict each other, so each is read whole and written whole, through buffers.
///
/// # Safety
/// As for [`copy_tile`], with sides of at most [`SIDE`].
unsafe fn turn_square<const UNIT: usize, const N: usize>(
    corner: [u64; 2],
    [inner, outer]: [Axis<2>; 2],
) {
    let unit = UNIT as isize;
    // No prefetcher follows so many lines.
    for (array, along, lines) in [(1, outer, inner), (0, inner, outer)] {
        let bytes = if along.byte_strides[array] == unit { along.length * UNIT } else { 1 };
        let start = |line| host::pointer_to(lines.advanced(corner, line)[array]);
        (0..lines.length).for_each(|line| host::prefetch(start(line), bytes));
    }
    let copy_line = |starts, byte_strides, length| {
        // SAFETY: the caller vouches for its line, and a buffer's has room. A constant length spares a call.
        unsafe {
            match length {
                SIDE => copy_run::<UNIT>(&Run { starts, byte_strides, length: SIDE }),
                _ => copy_run::<UNIT>(&Run { starts, byte_strides, length }),
            }
        }
    };
    let (mut square, mut lines) = ([[[0_u8; UNIT]; SIDE]; SIDE], [[[0_u8; UNIT]; SIDE]; N]);
    for (row, at) in square.iter_mut().zip(0..inner.length) {
        let starts = [host::address_of(row.as_mut_ptr()), inner.advanced(corner, at)[1]];
        copy_line(starts, [unit, outer.byte_strides[1]], outer.length);
    }
    for block in 0..outer.length.div_ceil(N) {
        for (rows, at) in square.as_chunks::<N>().0.iter().zip(0..inner.length.div_ceil(N)) {
            let turned =
                host::transposed::<_, N>(array::from_fn(|row| rows[row].as_chunks().0[block]));
            (0..N).for_each(|line| lines[line].as_chunks_mut().0[at] = turned[line]);
        }
        for (line, at) in lines.iter().zip(block * N..outer.length) {
            let starts = [outer.advanced(corner, at)[0], host::address_of(line.as_ptr())];
            copy_line(starts, [inner.byte_strides[0], unit], inner.length);
        }
    }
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
#[inline(always)]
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
