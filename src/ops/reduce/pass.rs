//! One pass over the lines of an array along an axis, and the chain of passes that reduces them.
//!
//! A pass cuts each line into chunks and gives a total for each. While a line has several, their
//! totals are a shorter line for the next pass. That keeps every sum short, and so accurate.

use bytemuck::{Pod, Zeroable};

use super::reducers::{Program, Reducer};
use super::{cpu, cuda};
use crate::device::Backend;
use crate::layout::{Layout, Scratch, Walk, in_memory_order, merged};
use crate::{Device, Result};

/// The fewest neighbouring lines that are worth reading side by side.
const SIDE_BY_SIDE: usize = 16;

/// What a pass writes for a total; `Finish` in cuda/reduce.cuh.
#[derive(Clone, Copy)]
pub(super) enum Finish {
    Total,
    /// The total over the count.
    Divided,
    /// The same, in single precision.
    Narrowed,
    Any,
    All,
    Place,
    /// The element whose address is the place.
    Value,
}

/// `Steps` in cuda/reduce.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Steps {
    /// Along a line, in the walk's first two arrays.
    pub byte_strides: [i64; 2],
    /// From the total of one chunk to the next, in its third.
    pub chunk_byte_stride: i64,
    /// From the total of one line to the next, where a thread takes a vector of lines; else 0.
    pub line_byte_stride: i64,
    pub length: u64,
    pub chunk: u64,
    pub chunks: u64,
    /// What a mean divides by, and what `all` must reach.
    pub count: u64,
    pub team_log2: u32,
    pub finish: u32,
    pub value_size: u32,
    pub seeks_least: u16,
    pub merges_zeros: u16,
}

#[derive(Clone)]
pub(super) struct Pass {
    /// The start of each line in two arrays, and the place of its first total.
    pub lines: Walk<3>,
    pub steps: Steps,
    /// Whether neighbouring lines are closer than the elements of one.
    pub is_across: bool,
}

impl Pass {
    /// Plans the chunks. The last of `starts` stands in for the totals.
    fn new(device: &Device, program: &Program, starts: &[Layout; 3], mut steps: Steps) -> Self {
        let lines = Walk::by_element(starts.each_ref());
        let (neighbours, [apart, ..]) = lines.inner_axis();
        let is_across = neighbours >= SIDE_BY_SIDE
            && (apart.unsigned_abs() as u64) < steps.byte_strides[0].unsigned_abs();
        let length = steps.length as usize;
        let (team, chunk) = match device.backend() {
            Backend::Cpu(_) => (1, cpu::chunk(is_across)),
            Backend::Cuda(_) => cuda::team_and_chunk(program, &lines, &steps, is_across),
        };
        (steps.team_log2, steps.chunk) = (team.ilog2(), chunk as u64);
        steps.chunks = length.div_ceil(chunk).max(1) as u64;
        Self { lines, steps, is_across }
    }

    /// # Safety
    /// The pass is of arrays on `device` that have the program's types, and may write its totals.
    unsafe fn run(&self, device: &Device, program: &Program) -> Result<()> {
        // SAFETY: the caller's promise is the back end's.
        unsafe {
            match device.backend() {
                Backend::Cpu(_) => (program.on_host)(self),
                Backend::Cuda(stream) => cuda::run(stream, program, self)?,
            }
        }
        Ok(())
    }

    /// Writes each chunk's total to scratch, whose first axis counts the chunks.
    ///
    /// # Safety
    /// As for `run`, with the first two of `starts` as the inputs.
    unsafe fn total_chunks(
        &mut self,
        device: &Device,
        reducer: &Reducer,
        starts: [&Layout; 2],
    ) -> Result<Scratch> {
        let shape = [&[self.steps.chunks as usize], &starts[0].shape[..]].concat();
        let scratch = Scratch::new(device, reducer.total_size, &shape)?;
        let totals = &scratch.layout;
        self.lines = Walk::by_element([starts[0], starts[1], &totals.without_axis(0)]);
        self.steps.chunk_byte_stride = byte_stride(totals, 0);
        self.steps.finish = Finish::Total as u32;
        // SAFETY: the caller vouches for the inputs, and the scratch has room for every total.
        unsafe { self.run(device, &reducer.program) }?;
        Ok(scratch)
    }
}

fn byte_stride(layout: &Layout, axis: usize) -> i64 {
    layout.strides[axis].wrapping_mul(layout.element_size as isize) as i64
}

fn along(arrays: [&Layout; 2], axis: usize, goal: Steps) -> ([Layout; 2], Steps) {
    let (length, byte_strides) = (arrays[0].shape[axis], arrays.map(|it| byte_stride(it, axis)));
    let steps = Steps { length: length as u64, byte_strides, chunk_byte_stride: 0, ..goal };
    (arrays.map(|array| array.without_axis(axis)), steps)
}

/// Reduces each line along `axis` to its element of `out`. `goal` says how to finish.
///
/// # Safety
/// The inputs have one shape, and `out` has it without the axis. All are on `device` and have the
/// types that the reducer and the goal take, and `out` may be written.
pub(super) unsafe fn reduce_axis(
    device: &Device,
    reducer: &Reducer,
    goal: Steps,
    (inputs, axis): ([&Layout; 2], usize),
    out: &Layout,
) -> Result<()> {
    if out.len() == 0 {
        return Ok(());
    }
    let ([first, second], steps) = along(inputs, axis, goal);
    let starts = in_memory_order([&first, &second, out]);
    let mut pass = Pass::new(device, &reducer.program, &starts, steps);
    // SAFETY: the caller vouches for the arrays, and each pass reads the totals of the one before.
    unsafe {
        if pass.steps.chunks == 1 {
            return pass.run(device, &reducer.program);
        }
        let totals = pass.total_chunks(device, reducer, [&starts[0], &starts[1]])?;
        reduce_axis(device, &(reducer.of_totals)(), goal, ([&totals.layout; 2], 0), &starts[2])
    }
}

/// Reduces everything to the one element of `out`, which has no axis.
///
/// # Safety
/// As for [`reduce_axis`].
pub(super) unsafe fn reduce_all(
    device: &Device,
    reducer: &Reducer,
    goal: Steps,
    inputs: [&Layout; 2],
    out: &Layout,
) -> Result<()> {
    let inputs = match inputs[0].len() {
        0 => inputs.map(|input| Layout::row_major(input.start, input.element_size, &[0])),
        _ => merged(in_memory_order(inputs).each_ref()),
    };
    let (inputs, shape) = (inputs.each_ref(), &inputs[0].shape);
    // SAFETY: the caller vouches for the arrays, and the scratch has a total for each line.
    unsafe {
        if shape.len() == 1 {
            return reduce_axis(device, reducer, goal, (inputs, 0), out);
        }
        // The longest axis leaves the fewest totals.
        let axis = (0..shape.len()).max_by_key(|&axis| shape[axis]).unwrap_or(0);
        let totals = Scratch::new(device, reducer.total_size, &inputs[0].without_axis(axis).shape)?;
        let unfinished = Steps { finish: Finish::Total as u32, ..goal };
        reduce_axis(device, reducer, unfinished, (inputs, axis), &totals.layout)?;
        reduce_all(device, &(reducer.of_totals)(), goal, [&totals.layout; 2], out)
    }
}

/// Writes the running sums along `axis`: first of the chunks' totals, and then within each chunk.
///
/// # Safety
/// The input and the output have one shape, and are the same or do not overlap. They are on
/// `device` and have the types of the first program, and the second takes the reducer's totals.
pub(super) unsafe fn scan_axis(
    device: &Device,
    reducer: &Reducer,
    programs: [&Program; 2],
    (arrays, axis): ([&Layout; 2], usize),
) -> Result<()> {
    if arrays[0].len() == 0 {
        return Ok(());
    }
    let ([input, out], steps) = along(arrays, axis, Steps::zeroed());
    let starts = in_memory_order([&input, &out, &out]);
    let mut pass = Pass::new(device, programs[0], &starts, steps);
    // SAFETY: the caller vouches for the arrays, and the totals are read only if there are any.
    unsafe {
        if pass.steps.chunks == 1 {
            return pass.run(device, programs[0]);
        }
        let totals = pass.total_chunks(device, reducer, [&starts[0], &starts[1]])?;
        scan_axis(device, &(reducer.of_totals)(), [programs[1]; 2], ([&totals.layout; 2], 0))?;
        pass.run(device, programs[0])
    }
}
