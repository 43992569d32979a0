//! Evaluates a program's steps for one block of elements after another.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::compute::{Action, Program, Step, Stretch};
use crate::host;
use crate::layout::{Layout, Run, copy_elements, copy_rows};

/// A dozen buffers of this size stay in the first cache.
pub(super) const BLOCK_BYTES: usize = 4 << 10;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is reached by address")] MaybeUninit<[u8; 64]>);

/// The most elements of a block.
pub(super) fn block_length(program: &Program) -> usize {
    // A short program has few buffers, and less work to hide the cost of a block behind.
    let bytes = if program.steps.len() <= 3 { 2 * BLOCK_BYTES } else { BLOCK_BYTES };
    bytes / widest(program)
}

fn widest(program: &Program) -> usize {
    program.steps.iter().fold(1, |most, step| most.max(step.element.size()))
}

pub(super) struct Blocks<'a> {
    program: &'a Program,
    arrays: &'a [Layout],
    row_length: usize,
    length: usize,
    /// For each step, the buffer that it may fill.
    buffers: Vec<u64>,
    /// For each step, where its values for the last block are: in a buffer, or in an array.
    pub values: Vec<u64>,
    _memory: Vec<CacheLine>,
}

/// The number of each step's buffer, and how many there are. A buffer serves again once its last
/// reader has run.
fn assign_buffers(program: &Program) -> (Vec<usize>, usize) {
    let mut last_use = Vec::from_iter(0..program.steps.len());
    let results =
        program.stores.iter().map(|store| store.0).chain(program.terms.iter().flat_map(|it| it.1));
    results.for_each(|step| last_use[usize::from(step)] = usize::MAX);
    for (number, step) in program.steps.iter().enumerate().rev() {
        // Away from the border, such a step only passes on the address of its input.
        let until =
            if let Action::Bordered { .. } = step.action { last_use[number] } else { number };
        step.action
            .inputs()
            .map(usize::from)
            .for_each(|input| last_use[input] = last_use[input].max(until));
    }
    let mut busy_until = Vec::new();
    let assign = |(number, step): (usize, &Step)| {
        // A scalar's buffer is filled once, for all blocks.
        let is_scalar = matches!(step.action, Action::Scalar(_));
        let free = busy_until.iter().position(|&until| until < number).filter(|_| !is_scalar);
        let buffer = free.unwrap_or(busy_until.len());
        busy_until.resize(busy_until.len().max(buffer + 1), 0);
        busy_until[buffer] = if is_scalar { usize::MAX } else { last_use[number] };
        buffer
    };
    (program.steps.iter().enumerate().map(assign).collect(), busy_until.len())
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
    pub fn new(program: &'a Program, arrays: &'a [Layout]) -> Self {
        let (length, (numbers, count)) =
            (block_length(program).min(arrays[0].len()), assign_buffers(program));
        // One more line keeps equal places in two buffers from being a page apart, which is slow.
        let lines = (length * widest(program)).div_ceil(size_of::<CacheLine>()) + 1;
        let mut memory = Vec::<CacheLine>::with_capacity(count * lines);
        let start = memory.as_mut_ptr();
        let buffers = Vec::from_iter(
            numbers.iter().map(|it| host::address_of(start.wrapping_add(it * lines))),
        );
        for (step, &buffer) in program.steps.iter().zip(&buffers) {
            if let Action::Scalar(scalar) = &step.action {
                let (size, value) = (step.element.size(), host::address_of(&scalar.bytes));
                // SAFETY: the buffer has room for a block of any step.
                unsafe { copy(size, (buffer, size as isize), (value, 0), length) };
            }
        }
        let row_length = arrays[0].shape[arrays[0].shape.len() - 1];
        Self {
            program,
            arrays,
            row_length,
            length,
            values: buffers.clone(),
            buffers,
            _memory: memory,
        }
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

    /// Whether every step reads its array in place. Then no buffer limits a block's length.
    pub fn is_unbuffered(&self) -> bool {
        let is_in_place = |step: &Step| match step.action {
            Action::Read { array, place: 0 } => self.arrays[usize::from(array)].is_contiguous(),
            _ => false,
        };
        self.program.stores.is_empty() && self.program.steps.iter().all(is_in_place)
    }

    /// Runs the steps and the stores.
    ///
    /// # Safety
    /// The arrays are the program's, and nothing else uses these positions of its outputs. The block
    /// is not longer than [`block_length`], unless [`is_unbuffered`](Self::is_unbuffered).
    pub unsafe fn evaluate(&mut self, block: Range<usize>) {
        let program = self.program;
        for (number, step) in program.steps.iter().enumerate() {
            let (buffer, value_of) =
                (self.buffers[number], |step: u8| self.values[usize::from(step)]);
            // SAFETY: a buffer holds a block, no step's is that of one of its inputs, and an array
            // that is written is never read in place.
            self.values[number] = unsafe {
                match step.action {
                    Action::Scalar(_) => buffer,
                    Action::Read { array, place } => self.read(array, place, &block, buffer),
                    Action::Index { array, place } => {
                        self.for_stretches(array, place, &block, |offset, first, step, count| {
                            let indices = host::pointer_to::<u64>(buffer).add(offset);
                            write_indices(indices, first, step, count);
                        });
                        buffer
                    }
                    Action::Bordered { value, constant, place } => self.bordered(
                        [value, constant].map(value_of),
                        step.element.size(),
                        place,
                        &block,
                        buffer,
                    ),
                    Action::Apply { formula, inputs, count } => {
                        let store =
                            program.stores.iter().find(|store| usize::from(store.0) == number);
                        let out = store
                            .and_then(|store| self.adjacent(store.1, &block))
                            .unwrap_or(buffer);
                        let [a, b, c] = [0, 1, 2].map(|k| {
                            if k < count { value_of(inputs[usize::from(k)]) } else { buffer }
                        });
                        (formula.on_host)(([out, a, b, c], block.len()));
                        out
                    }
                }
            };
        }
        for &(step, array) in &program.stores {
            // SAFETY: the caller vouches for the output, and the step has a value for each position.
            unsafe { self.store(self.values[usize::from(step)], array, &block) };
        }
    }

    /// Writes a block to an array, unless it is there already.
    ///
    /// # Safety
    /// As for [`evaluate`](Self::evaluate), and `values` starts a block of that array's type.
    pub unsafe fn store(&self, values: u64, array: u8, block: &Range<usize>) {
        let size = self.arrays[usize::from(array)].element_size;
        if self.adjacent(array, block) != Some(values) {
            // SAFETY: the caller vouches for both.
            self.for_stretches(array, 0, block, |offset, to, step, count| unsafe {
                copy(size, (to, step), (values + (offset * size) as u64, size as isize), count);
            });
        }
    }

    /// The address of a block in an array, if its elements are adjacent there.
    fn adjacent(&self, array: u8, block: &Range<usize>) -> Option<u64> {
        let layout = &self.arrays[usize::from(array)];
        let (row, column) = (block.start / self.row_length, block.start % self.row_length);
        let is_in_row =
            column + block.len() <= self.row_length && layout.strides.last() == Some(&1);
        (is_in_row || layout.is_contiguous()).then(|| locate(layout, row, column).0)
    }

    /// # Safety
    /// The array is readable, and the buffer holds a block of it.
    unsafe fn read(&self, array: u8, place: u8, block: &Range<usize>, buffer: u64) -> u64 {
        let Layout { start, element_size: size, .. } = self.arrays[usize::from(array)];
        let is_written =
            self.program.stores.iter().any(|it| self.arrays[usize::from(it.1)].start == start);
        if let Some(address) = self.adjacent(array, block).filter(|_| place == 0 && !is_written) {
            return address;
        }
        let layout = &self.arrays[usize::from(array)];
        if place == 0 && layout.shape.len() > 1 && layout.strides.last() != Some(&1) {
            // SAFETY: the caller vouches for both.
            unsafe { self.gather_rows(layout, block, buffer) };
            return buffer;
        }
        let mut values = buffer;
        self.for_stretches(array, place, block, |offset, from, step, count| {
            if count == block.len() && step == size as isize && !is_written {
                values = from;
            } else {
                // SAFETY: the caller vouches for both, and a shift stays within the array.
                unsafe {
                    copy(
                        size,
                        (buffer + (offset * size) as u64, size as isize),
                        (from, step),
                        count,
                    )
                };
            }
        });
        values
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

    /// # Safety
    /// The three addresses start blocks of that size of element.
    unsafe fn bordered(
        &self,
        [value, constant]: [u64; 2],
        size: usize,
        place: u8,
        block: &Range<usize>,
        buffer: u64,
    ) -> u64 {
        let (own, mut values) = (&self.program.places[usize::from(place - 1)], buffer);
        self.for_rows(block, |offset, row, column, count| {
            let (moved, is_inside) =
                own.shift.apply(self.coordinates(own.parent, own.coordinates, row, column, count));
            if is_inside && moved.count == block.len() {
                values = value;
            } else {
                let [to, from] = [buffer, if is_inside { value } else { constant }]
                    .map(|start| (start + (offset * size) as u64, size as isize));
                // SAFETY: the caller vouches for the blocks, within which this lies.
                unsafe { copy(size, to, from, moved.count) };
            }
            moved.count
        });
        values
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

    /// Gives `visit` each evenly spaced stretch of an array at a place: its offset in the block,
    /// its address, its step in bytes and its length.
    fn for_stretches(
        &self,
        array: u8,
        place: u8,
        block: &Range<usize>,
        mut visit: impl FnMut(usize, u64, isize, usize),
    ) {
        self.for_rows(block, |offset, row, column, mut count| {
            let (mut address, mut step) = locate(&self.arrays[usize::from(array)], row, column);
            for (_, own) in self.program.path(place) {
                let from = self.coordinates(own.parent, own.coordinates, row, column, count);
                let to = own.shift.apply(from).0;
                let stride = self.program.arrays[usize::from(array)].byte_stride(own.axis) as i64;
                address = address.wrapping_add_signed((to.first - from.first) * stride);
                (step, count) = (step + ((to.step - from.step) * stride) as isize, to.count);
            }
            visit(offset, address, step, count);
            count
        });
    }

    /// The values of an array of coordinates at a place, for as many positions as are evenly spaced.
    fn coordinates(
        &self,
        place: u8,
        array: u8,
        row: usize,
        column: usize,
        count: usize,
    ) -> Stretch {
        match self.program.path(place).find(|(_, it)| it.coordinates == array) {
            Some((_, own)) => {
                own.shift.apply(self.coordinates(own.parent, array, row, column, count)).0
            }
            None => {
                let (first, step) = locate(&self.arrays[usize::from(array)], row, column);
                Stretch { first: first as i64, step: step as i64, count }
            }
        }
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
