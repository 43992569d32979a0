//! Arrays as lines to reduce or to scan, and the chunks that each line is cut into.
//!
//! A pass gives a total for each chunk. While a line has several, their totals are a shorter line
//! for the next pass. That keeps every sum short, and so accurate.

use smallvec::SmallVec;

use super::{Arrays, Functor, leading};
use crate::driver::{BLOCK, WARP};
use crate::layout::{Layout, Scratch, merge_axes, put_in_memory_order, repeated};
use crate::{Device, Result};

/// The fewest neighbouring lines that are worth reading side by side.
const SIDE_BY_SIDE: usize = 16;

/// The sites that a lane has in flight; `BATCH` in cuda/compute/reduce_kernels.cuh.
const BATCH: usize = 4;

/// The sites that a lane has of a scan's chunk; `SCAN_SITES` in cuda/compute/scan.cuh.
const SCAN_SITES: usize = 8;

/// The least and the most elements of one thread's line. Fewer are not worth their totals, and more
/// would cost accuracy.
const SHARE: (usize, usize) = (32, 4096);

/// Shares that keep any card busy to the end of a pass.
const SHARES: usize = 1 << 20;

/// One block takes this many elements sooner than a second launch would start.
const ONE_BLOCK: usize = 1 << 15;

/// What makes one line.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    /// All the elements, in any order.
    All,
    /// All the elements in row-major order, for an operator that does not commute.
    AllInOrder,
    Axis(usize),
}

pub(super) struct Lines {
    /// Their lines lie one after another, in row-major order. If the work goes across, the first
    /// axis runs along the lines instead.
    pub arrays: Arrays,
    /// Each has an element for each line, in that order.
    pub outputs: Arrays,
    pub scope: Scope,
    pub is_across: bool,
    pub count: usize,
    pub length: usize,
    /// The positions of a chunk: elements on the CPU, and sites on a GPU.
    pub chunk_length: usize,
    pub chunks: usize,
    /// The threads that share a chunk.
    group: usize,
    vector: usize,
}

impl Lines {
    /// The outputs lack the axes that the scope takes in, and are not empty.
    pub fn new(mut arrays: Arrays, outputs: Arrays, scope: Scope) -> Self {
        let lead = leading(&arrays);
        let Scope::Axis(axis) = scope else {
            let length = arrays[0].len();
            match lead.filter(|_| scope == Scope::All) {
                _ if length == 0 => arrays.iter_mut().for_each(|it| it.shape.fill(1)),
                Some(lead) => put_in_memory_order(&mut arrays, lead),
                None => {}
            }
            merge_axes(&mut arrays);
            return Self::uncut(arrays, outputs, scope, (1, length), false);
        };
        // The last of these decides the order, which is row-major where every array is broadcast.
        let guide = lead.map_or_else(|| arrays[0].packed_at(0), |lead| arrays[lead].clone());
        let (length, inputs) = (guide.shape[axis], arrays.len());
        let mut starts: Arrays =
            arrays.iter().map(|it| it.without_axis(axis)).chain(outputs).collect();
        starts.push(guide.without_axis(axis));
        let last = starts.len() - 1;
        put_in_memory_order(&mut starts, last);
        merge_axes(&mut starts);
        let (count, inner) = (starts[last].len(), starts[last].shape.len() - 1);
        let is_across = length <= 1
            || starts[last].shape[inner] >= SIDE_BY_SIDE
                && starts[last].strides[inner].unsigned_abs() < guide.strides[axis].unsigned_abs();
        for (array, starts) in arrays.iter_mut().zip(&starts) {
            let at = if is_across { 0 } else { inner + 1 };
            *array = starts.clone().with_axis(at, length.max(1), array.strides[axis]);
        }
        Self::uncut(arrays, starts[inputs..last].into(), scope, (count, length), is_across)
    }

    fn uncut(
        arrays: Arrays,
        outputs: Arrays,
        scope: Scope,
        (count, length): (usize, usize),
        is_across: bool,
    ) -> Self {
        Self {
            arrays,
            outputs,
            scope,
            is_across,
            count,
            length,
            chunk_length: 1,
            chunks: 1,
            group: 1,
            vector: 1,
        }
    }

    /// Chooses the chunks for this functor.
    pub fn cut(mut self, functor: Functor<'_>, is_scan: bool) -> Self {
        let positions = match functor {
            Functor::Cpu(_) => {
                self.chunk_length = if self.is_across { 1 << 10 } else { 1 << 15 };
                self.length
            }
            Functor::Cuda(_, kernel) => {
                // Across, a thread keeps a total for each element of its vector.
                self.vector = if self.is_across { kernel.vector().min(4) } else { kernel.vector() };
                (self.group, self.chunk_length) = self.group_and_chunk_length(is_scan);
                self.positions()
            }
        };
        Self { chunks: positions.div_ceil(self.chunk_length).max(1), ..self }
    }

    pub fn vector(&self) -> usize {
        self.vector
    }

    /// Whether a whole block takes each chunk.
    pub fn is_by_blocks(&self) -> bool {
        self.group == BLOCK
    }

    fn row_length(&self) -> usize {
        self.arrays[0].shape[self.arrays[0].shape.len() - 1]
    }

    /// The sites of a line.
    fn positions(&self) -> usize {
        let row = self.row_length();
        if self.is_across { self.length } else { self.length / row * row.div_ceil(self.vector) }
    }

    fn group_and_chunk_length(&self, is_scan: bool) -> (usize, usize) {
        let (positions, all) = (self.positions(), self.count * self.length);
        let share = |shares: usize| (all / shares).next_power_of_two().clamp(SHARE.0, SHARE.1);
        if self.is_across {
            // Here each share has a total of its own, so they are fewer.
            return (1, share(SHARES / 2));
        }
        let fitting = (self.length / SHARE.0).next_power_of_two();
        let least = if self.scope == Scope::AllInOrder { WARP } else { 1 };
        let in_warp = (2 * fitting).min(positions.next_power_of_two()).clamp(least, WARP);
        if is_scan {
            let is_long = positions > BLOCK * SCAN_SITES / 2;
            return if is_long { (BLOCK, BLOCK * SCAN_SITES) } else { (in_warp, positions) };
        }
        let (group, share) = match () {
            () if self.length >= BLOCK && all <= ONE_BLOCK => (BLOCK, ONE_BLOCK / BLOCK),
            // A block ends with a merge that its loads do not hide, so its shares are longer.
            () if fitting >= BLOCK => (BLOCK, share(SHARES / 2)),
            () => (in_warp, share(SHARES)),
        };
        (group, group * (share / self.vector).max(BATCH).min(positions.div_ceil(group).max(1)))
    }

    /// Room for a total of each chunk, which its first axis counts.
    pub fn scratch(&self, device: &Device, total_size: usize) -> Result<Scratch> {
        let lines = match (self.scope, &self.arrays[0].shape[..]) {
            (Scope::Axis(_), [_, lines @ ..]) if self.is_across => lines,
            (Scope::Axis(_), [lines @ .., _]) => lines,
            _ => &[],
        };
        Scratch::new(device, total_size, &[&[self.chunks], lines].concat())
    }

    /// An array with an element for each line, repeated along the lines.
    pub fn broadcast(&self, totals: &Layout) -> Layout {
        let Scope::Axis(_) = self.scope else {
            return Layout {
                element_size: totals.element_size,
                ..repeated(totals.start, &self.arrays[0])
            };
        };
        let axis = if self.is_across { 0 } else { totals.shape.len() };
        totals.clone().with_axis(axis, self.length.max(1), 0)
    }

    /// The plan for a kernel that takes these arrays.
    pub fn plan(&self, arrays: &[Layout]) -> Chunks {
        let (row, last) = (self.row_length(), arrays[0].shape.len() - 1);
        let (lines, even_positions, axis, step) = match self.is_across {
            true => {
                let even = if row.is_multiple_of(self.vector) { self.length } else { 0 };
                (self.count / row * row.div_ceil(self.vector), even, 0, 1)
            }
            false => (
                self.count,
                if row == self.length { row / self.vector } else { 0 },
                last,
                self.vector,
            ),
        };
        let sizes = [lines, self.positions(), self.chunk_length, self.chunks, even_positions];
        let mut words: SmallVec<_> = sizes.map(|size| size as u64).into_iter().collect();
        words.push(u64::from(self.is_across) << 32 | u64::from(self.group.ilog2()));
        words.extend(
            arrays.iter().map(|it| it.byte_stride(axis).wrapping_mul(step as isize) as u64),
        );
        let threads = (lines * self.chunks * self.group, self.chunk_length / self.group);
        Chunks { words, threads }
    }
}

/// `Chunks` in cuda/compute/chunks.cuh.
pub(super) struct Chunks {
    words: SmallVec<[u64; 16]>,
    threads: (usize, usize),
}

impl Chunks {
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    /// How many it takes, and the most sites that one has.
    pub fn threads(&self) -> (usize, usize) {
        self.threads
    }

    pub fn with_more_blocks(mut self, blocks: usize) -> Self {
        self.threads.0 += blocks * BLOCK;
        self
    }
}

crate::driver::mirrored! {
    "compute/reduce_kernels.cuh" { BATCH }
    "compute/scan.cuh" { SCAN_SITES }
}
