//! Brings one block of a functor's operands after another into adjacent elements.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::{HostFunctor, Source, Work};
use crate::host;
use crate::layout::{Layout, Run, copy_elements, copy_rows};

/// A few buffers of this size stay in the first cache.
pub(super) const BLOCK_BYTES: usize = 8 << 10;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is reached by address")] MaybeUninit<[u8; 64]>);

/// The most elements of a block.
pub(super) fn block_length(functor: &HostFunctor, arrays: &[Layout]) -> usize {
    BLOCK_BYTES / widest(functor, arrays)
}

fn widest(functor: &HostFunctor, arrays: &[Layout]) -> usize {
    let sizes = functor.sources.iter().flatten().map(|source| match source {
        Source::Scalar(scalar) => scalar.element.size(),
        Source::Array(array) => arrays[*array].element_size,
        Source::Indices(_) => size_of::<u64>(),
    });
    sizes.fold(arrays[0].element_size, usize::max)
}

pub(super) struct Blocks<'a> {
    functor: &'a HostFunctor,
    arrays: &'a [Layout],
    row_length: usize,
    length: usize,
    /// One for each operand, and one for a formula's results.
    buffers: [u64; 4],
    /// Where each operand's values for the last block are: in its buffer, or in an array.
    pub values: [u64; 3],
    _memory: Vec<CacheLine>,
}

/// Copies `count` elements between two addresses, each with its step in bytes.
///
/// # Safety
/// Those may be written and read, and do not overlap.
unsafe fn copy(size: usize, to: (u64, isize), from: (u64, isize), count: usize) {
    let run = Run { starts: [to.0, from.0], byte_strides: [to.1, from.1], length: count };
    // SAFETY: the caller vouches for the run, and every number has such a size.
    unsafe { copy_elements(size, &run) }
}

/// # Safety
/// `to` has room for `count` of them.
unsafe fn write_indices(to: *mut u64, mut index: u64, step: isize, count: usize) {
    host::vectorised(
        #[inline(always)]
        move || {
            for offset in 0..count {
                // SAFETY: the caller vouches for the room.
                unsafe { to.add(offset).write(index) };
                index = index.wrapping_add_signed(step as i64);
            }
        },
    );
}

impl<'a> Blocks<'a> {
    pub fn new(functor: &'a HostFunctor, arrays: &'a [Layout]) -> Self {
        let length = block_length(functor, arrays).min(arrays[0].len());
        // One more line keeps equal places in two buffers from being a page apart, which is slow.
        let lines = (length * widest(functor, arrays)).div_ceil(size_of::<CacheLine>()) + 1;
        let mut memory = Vec::<CacheLine>::with_capacity(4 * lines);
        let buffers =
            [0, 1, 2, 3].map(|it| host::address_of(memory.as_mut_ptr().wrapping_add(it * lines)));
        for (source, buffer) in functor.sources.iter().zip(buffers) {
            if let Some(Source::Scalar(scalar)) = source {
                let (size, value) = (scalar.element.size(), host::address_of(&scalar.bytes));
                // SAFETY: the buffer has room for a block of any operand.
                unsafe { copy(size, (buffer, size as isize), (value, 0), length) };
            }
        }
        let (row_length, [values @ .., _]) = (arrays[0].shape[arrays[0].shape.len() - 1], buffers);
        Self { functor, arrays, row_length, length, buffers, values, _memory: memory }
    }

    /// The blocks of some positions. They end with long rows, and so can be read in place.
    pub fn cut(&self, positions: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let (length, row, mut first) = (self.length, self.row_length, positions.start);
        std::iter::from_fn(move || {
            let room = if 4 * row >= length { length.min(row - first % row) } else { length };
            let block = first..positions.end.min(first + room);
            first = block.end;
            (!block.is_empty()).then_some(block)
        })
    }

    /// Whether a reducer reads every operand in place. Then no buffer limits a block's length.
    pub fn is_unbuffered(&self) -> bool {
        let is_in_place =
            |it: &Source| matches!(*it, Source::Array(at) if self.arrays[at].is_contiguous());
        self.functor.sources.iter().flatten().all(is_in_place)
    }

    /// Finds the operands' values, and applies the formula if there is one.
    ///
    /// # Safety
    /// The arrays are the functor's, and nothing else uses these positions of its output. The block is
    /// not longer than [`block_length`], unless [`is_unbuffered`](Self::is_unbuffered).
    pub unsafe fn evaluate(&mut self, block: Range<usize>) {
        // SAFETY: a buffer holds a block, and an array that is written is never read in place.
        unsafe {
            for (at, source) in self.functor.sources.iter().enumerate() {
                let buffer = self.buffers[at];
                match *source {
                    Some(Source::Array(array)) => {
                        self.values[at] = self.read(array, &block, buffer)
                    }
                    Some(Source::Indices(array)) => {
                        self.for_stretches(array, &block, |offset, first, step, count| {
                            write_indices(
                                host::pointer_to::<u64>(buffer).add(offset),
                                first,
                                step,
                                count,
                            );
                        })
                    }
                    _ => {}
                }
            }
            if let Work::Formula(formula) = self.functor.work {
                let ([a, b, c], out) =
                    (self.values, self.adjacent(0, &block).unwrap_or(self.buffers[3]));
                (formula.on_host)(([out, a, b, c], block.len()));
                self.store(out, 0, &block);
            }
        }
    }

    /// Writes a block to an array, unless it is there already.
    ///
    /// # Safety
    /// As for [`evaluate`](Self::evaluate), and `values` starts a block of that array's type.
    pub unsafe fn store(&self, values: u64, array: usize, block: &Range<usize>) {
        let size = self.arrays[array].element_size;
        if self.adjacent(array, block) != Some(values) {
            // SAFETY: the caller vouches for both.
            self.for_stretches(array, block, |offset, to, step, count| unsafe {
                copy(size, (to, step), (values + (offset * size) as u64, size as isize), count);
            });
        }
    }

    /// The address of a block in an array, if its elements are adjacent there.
    fn adjacent(&self, array: usize, block: &Range<usize>) -> Option<u64> {
        let layout = &self.arrays[array];
        let (row, column) = (block.start / self.row_length, block.start % self.row_length);
        let is_in_row =
            column + block.len() <= self.row_length && layout.strides.last() == Some(&1);
        (is_in_row || layout.is_contiguous()).then(|| locate(layout, row, column).0)
    }

    /// # Safety
    /// The array is readable, and the buffer holds a block of it.
    unsafe fn read(&self, array: usize, block: &Range<usize>, buffer: u64) -> u64 {
        let (layout, size) = (&self.arrays[array], self.arrays[array].element_size);
        let is_written =
            matches!(self.functor.work, Work::Formula(_)) && self.arrays[0].start == layout.start;
        // SAFETY: the caller vouches for both.
        unsafe {
            match self.adjacent(array, block) {
                Some(address) if !is_written => return address,
                _ if layout.shape.len() > 1 && layout.strides.last() != Some(&1) => {
                    self.gather_rows(layout, block, buffer)
                }
                _ => self.for_stretches(array, block, |offset, from, step, count| {
                    copy(
                        size,
                        (buffer + (offset * size) as u64, size as isize),
                        (from, step),
                        count,
                    );
                }),
            }
        }
        buffer
    }

    /// Reads whole rows together, because the array may be denser across them.
    ///
    /// # Safety
    /// As for [`read`](Self::read), and the array has at least two axes.
    unsafe fn gather_rows(&self, layout: &Layout, block: &Range<usize>, buffer: u64) {
        let (size, axis) = (layout.element_size, layout.shape.len() - 2);
        self.for_rows(block, |offset, row, column, length| {
            let (from, step) = locate(layout, row, column);
            let starts = [buffer + (offset * size) as u64, from];
            let run = Run { starts, byte_strides: [size as isize, step], length };
            let evenly_spaced = layout.shape[axis] - row % layout.shape[axis];
            let is_denser = layout.byte_stride(axis).unsigned_abs() < step.unsigned_abs();
            let rows = match is_denser && length == self.row_length {
                true => evenly_spaced.min((block.len() - offset) / length),
                false => 1,
            };
            let byte_strides = [(length * size) as isize, layout.byte_stride(axis)];
            // SAFETY: those rows lie within the block, which the buffer holds.
            length * unsafe { copy_rows(size, &run, byte_strides, rows) }
        });
    }

    /// Gives `visit` an offset in the block, its row and column, and how many positions of the block
    /// follow in that row. It says how many it has dealt with, which may be whole rows too.
    fn for_rows(
        &self,
        block: &Range<usize>,
        mut visit: impl FnMut(usize, usize, usize, usize) -> usize,
    ) {
        let (mut row, mut column, mut offset) =
            (block.start / self.row_length, block.start % self.row_length, 0);
        while offset < block.len() {
            let done =
                visit(offset, row, column, (self.row_length - column).min(block.len() - offset));
            (offset, column) = (offset + done, column + done);
            if column == self.row_length {
                (row, column) = (row + 1, 0);
            } else if column > self.row_length {
                (row, column) = (row + column / self.row_length, 0);
            }
        }
    }

    /// Gives `visit` each part of a block that lies in one row of an array: its offset in the block,
    /// its address, its step in bytes and its length.
    fn for_stretches(
        &self,
        array: usize,
        block: &Range<usize>,
        mut visit: impl FnMut(usize, u64, isize, usize),
    ) {
        self.for_rows(block, |offset, row, column, count| {
            let (address, step) = locate(&self.arrays[array], row, column);
            visit(offset, address, step, count);
            count
        });
    }
}

/// The address of an element, and the bytes to the next in its row.
#[inline]
fn locate(layout: &Layout, mut row: usize, column: usize) -> (u64, isize) {
    let last = layout.shape.len() - 1;
    let mut offset = (column as isize).wrapping_mul(layout.strides[last]);
    for axis in (0..last).rev() {
        let index = if axis == 0 { row } else { row % layout.shape[axis] };
        row = if axis == 0 { 0 } else { row / layout.shape[axis] };
        offset = offset.wrapping_add((index as isize).wrapping_mul(layout.strides[axis]));
    }
    (
        layout.start.wrapping_add_signed((offset * layout.element_size as isize) as i64),
        layout.byte_stride(last),
    )
}
