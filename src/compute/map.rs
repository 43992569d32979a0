//! The map: a functor for each element, in the order in which they lie in memory.

use std::sync::atomic::Ordering::Relaxed;

use super::sites::Sites;
use super::{Arrays, Functor, cpu, leading};
use crate::Result;
use crate::driver::Stream;
use crate::layout::{Layout, merge_axes, put_in_memory_order};

/// Smaller arrays stay in a cache whichever way they are read.
const FEWEST_TO_TILE: usize = 1 << 18;

/// The rows of a narrow tile, and its most columns.
const NARROW: [usize; 2] = [1024, 8];

/// # Safety
/// The arrays are those that the functor takes, on its device. An output
/// may be written. It overlaps no other array, except one that is the same.
pub(crate) unsafe fn map(functor: Functor<'_>, arrays: &mut [Layout]) -> Result<()> {
    if arrays[0].len() == 0 {
        return Ok(());
    }
    if let Some(lead) = leading(arrays) {
        put_in_memory_order(arrays, lead);
    }
    merge_axes(arrays);
    let (vector, sides) = match functor {
        Functor::Cpu(_) => (1, [64, 64]),
        Functor::Cuda(_, kernel) => {
            // A block of threads has one tile.
            let vector = kernel.vector();
            (vector, [32, 8 * vector])
        }
    };
    // SAFETY: the arrays have been turned and cut alike, and the caller vouches for the rest.
    let run = |arrays: &[Layout]| unsafe {
        match functor {
            Functor::Cpu(functor) => cpu::map(&functor, arrays),
            Functor::Cuda(stream, kernel) => {
                let mut sites = Sites::new(stream, arrays, vector)?;
                sites.is_backwards = goes_backwards(stream, arrays);
                sites.launch(kernel, None, &[])?;
            }
        }
        Ok(())
    };
    let (shape, last) = (&arrays[0].shape, arrays[0].shape.len() - 1);
    // The CPU pays for each row, so it goes down the columns of narrow ones.
    let is_narrow = matches!(functor, Functor::Cpu(_))
        && last > 0
        && shape[last] <= NARROW[1]
        && shape[last - 1] >= NARROW[0];
    let (axis, sides) = match crossing_axis(arrays, sides) {
        _ if is_narrow => (last - 1, [NARROW[0], shape[last]]),
        Some(axis) => (axis, sides),
        None => return run(arrays),
    };
    let cut = |part: usize| Arrays::from_iter(arrays.iter().map(|it| tiled(it, axis, sides, part)));
    let mut parts = [0, 1, 2].map(cut);
    for Layout { shape, strides, .. } in parts[0].iter_mut().filter(|_| is_narrow) {
        shape.swap(last + 1, last + 2);
        strides.swap(last + 1, last + 2);
    }
    parts.iter().filter(|part| part[0].len() > 0).try_for_each(|part| run(part))
}

/// A map that reads what the last one wrote starts where that ended, which is still in the card's L2.
fn goes_backwards(stream: &Stream, arrays: &[Layout]) -> bool {
    let last = stream.written_forwards.load(Relaxed);
    let is_backwards = last != 0 && arrays[1..].iter().any(|array| array.start == last);
    stream.written_forwards.store(if is_backwards { 0 } else { arrays[0].start }, Relaxed);
    is_backwards
}

/// The axis along which some array is dense, if that is not the last and both hold a tile's side.
fn crossing_axis(arrays: &[Layout], [rows, columns]: [usize; 2]) -> Option<usize> {
    let (shape, last) = (&arrays[0].shape, arrays[0].shape.len() - 1);
    if last == 0 || shape[last] < 2 * columns || arrays[0].len() < FEWEST_TO_TILE {
        return None;
    }
    arrays.iter().find_map(|Layout { strides, .. }| {
        let is_denser = |&axis: &usize| (1..strides[last].abs() / 8).contains(&strides[axis].abs());
        (0..last).filter(|&axis| shape[axis] >= rows).find(is_denser)
    })
}

/// Part 0 has the whole tiles over `axis` and the last, one after another. Part 1 has the columns
/// beside them, and part 2 the rows below both.
fn tiled(array: &Layout, axis: usize, [rows, columns]: [usize; 2], part: usize) -> Layout {
    let last = array.shape.len() - 1;
    let (height, width) = (array.shape[axis], array.shape[last]);
    let (down, across) = (height / rows, width / columns);
    match part {
        0 => {
            let (mut corners, steps) = (array.clone(), [axis, last].map(|at| array.strides[at]));
            (corners.shape[axis], corners.strides[axis]) = (down, steps[0] * rows as isize);
            (corners.shape[last], corners.strides[last]) = (across, steps[1] * columns as isize);
            corners.with_axis(last + 1, rows, steps[0]).with_axis(last + 2, columns, steps[1])
        }
        1 => array.narrowed(axis, 0, down * rows).narrowed(last, across * columns, width % columns),
        _ => array.narrowed(axis, down * rows, height % rows),
    }
}
