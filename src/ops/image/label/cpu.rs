//! Each step goes over all words in parallel: packing, joining, counting the roots, numbering them,
//! and writing the labels.

use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::job::{Job, NUMBERED, Volume, WORD};
use crate::{Integer, host};

/// Words for one thread at a time.
const PART: usize = 1 << 12;

/// The planes and rows from a row to the earlier ones that it touches. The first two share faces.
const EARLIER_ROWS: [(usize, isize); 4] = [(0, -1), (1, 0), (1, -1), (1, 1)];

/// Other threads change the parents meanwhile. Whichever value a read sees is an ancestor.
struct Forest<'a> {
    job: &'a Job,
    words: &'a [AtomicU32],
    parents: &'a [AtomicU32],
}

/// A word and its first node.
#[derive(Clone, Copy)]
struct Word {
    bits: u32,
    first_node: u32,
}

impl Word {
    #[inline(always)]
    fn nodes(self) -> Range<u32> {
        self.first_node..self.first_node + run_starts(self.bits).count_ones()
    }

    /// The node of the run that holds this bit.
    #[inline(always)]
    fn node_at(self, bit: u32) -> u32 {
        self.first_node + (run_starts(self.bits) << (31 - bit)).count_ones() - 1
    }
}

#[inline(always)]
fn run_starts(bits: u32) -> u32 {
    bits & !(bits << 1)
}

/// # Safety
/// The job's mask is readable, and its labels and scratch are writable and overlap nothing.
pub(super) unsafe fn run(job: &Job) -> usize {
    let count = job.word_count();
    // SAFETY: the caller vouches for the scratch, which has these lengths.
    let [words, parents] = [(job.words, count), (job.parents, count * job.slots as usize)]
        .map(|(start, length)| unsafe { slice::from_raw_parts(host::pointer_to(start), length) });
    let forest = Forest { job, words, parents };
    // SAFETY: the caller vouches for the mask, whose elements have this size.
    host::for_parts(count, PART, |part| unsafe {
        match job.element_size {
            1 => forest.pack::<u8>(part),
            2 => forest.pack::<u16>(part),
            4 => forest.pack::<u32>(part),
            _ => forest.pack::<u64>(part),
        }
    });
    host::for_parts(count, PART, |part| forest.join_to_earlier(part));
    let mut counts =
        host::map_parts(count, PART, |part| vec![forest.count_roots(part)], |a, b| [a, b].concat());
    let total =
        counts.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
    host::for_parts(count, PART, |part| forest.number_roots(counts[part.start / PART], part));
    // SAFETY: the caller vouches for the labels, and no two parts overlap.
    host::for_parts(count, PART, |part| unsafe { forest.write(part) });
    total as usize
}

impl Forest<'_> {
    /// Gives `work` the index of each word with its plane, row and column, in code for this processor.
    #[inline(always)]
    fn for_words(&self, part: Range<usize>, mut work: impl FnMut(usize, [usize; 3])) {
        let (height, columns) = (self.job.height as usize, self.job.words_per_row as usize);
        host::vectorised(
            #[inline(always)]
            || {
                for row in part.start / columns..part.end.div_ceil(columns) {
                    let (plane, y, first) = (row / height, row % height, row * columns);
                    for index in part.start.max(first)..part.end.min(first + columns) {
                        work(index, [plane, y, index - first]);
                    }
                }
            },
        );
    }

    /// Where a word's elements start, the elements between them, and how many they are.
    #[inline(always)]
    fn elements<T>(
        &self,
        volume: &Volume,
        [plane, y, column]: [usize; 3],
    ) -> (*mut T, isize, usize) {
        let x = column * WORD;
        let offset = plane as i64 * volume.plane_stride
            + y as i64 * volume.row_stride
            + x as i64 * volume.column_stride;
        let step = volume.column_stride as isize / size_of::<T>() as isize;
        (
            host::pointer_to(volume.start.wrapping_add_signed(offset)),
            step,
            WORD.min(self.job.width as usize - x),
        )
    }

    #[inline(always)]
    fn word(&self, index: usize) -> Word {
        Word { bits: self.words[index].load(Relaxed), first_node: index as u32 * self.job.slots }
    }

    #[inline(always)]
    fn parent(&self, node: u32) -> u32 {
        self.parents[node as usize].load(Relaxed)
    }

    #[inline(always)]
    fn set_parent(&self, node: u32, parent: u32) {
        self.parents[node as usize].store(parent, Relaxed);
    }

    /// # Safety
    /// The mask is readable elements of `T`'s size.
    unsafe fn pack<T: Integer + std::ops::BitAnd<Output = T>>(&self, part: Range<usize>) {
        let value_bits = T::of_u64(self.job.value_bits);
        self.for_words(
            part,
            #[inline(always)]
            |index, place| {
                let (first, step, count) = self.elements::<T>(&self.job.mask, place);
                let mut bits = 0;
                // SAFETY: it is given only offsets of the word's elements.
                let element = |offset| unsafe { *first.offset(offset) };
                let is_set = |offset| u32::from(element(offset) & value_bits != T::zeroed());
                match (step, count) {
                    (1, WORD) => (0..WORD as isize).for_each(|bit| bits |= is_set(bit) << bit),
                    _ => (0..count as isize).for_each(|bit| bits |= is_set(bit * step) << bit),
                }
                self.words[index].store(bits, Relaxed);
                self.word(index).nodes().for_each(|node| self.set_parent(node, node));
            },
        );
    }

    /// It halves the path as it goes, which keeps a long snake from taking quadratic time.
    #[inline(always)]
    fn root_of(&self, mut node: u32) -> u32 {
        let mut parent = self.parent(node);
        while parent != node {
            let above = self.parent(parent);
            if above != parent {
                self.set_parent(node, above);
            }
            (node, parent) = (parent, above);
        }
        node
    }

    /// Joins the run at each of these bits of a word to the run `shift` bits further in the other.
    #[inline(always)]
    fn join(&self, word: Word, mut bits: u32, other: Word, shift: i32) {
        while bits != 0 {
            let bit = bits.trailing_zeros();
            let (a, b) = (word.node_at(bit), other.node_at(bit.wrapping_add_signed(shift) % 32));
            let (a, b) = (self.root_of(a), self.root_of(b));
            let (first, later) = (a.min(b), a.max(b));
            if a == b
                || self.parents[later as usize]
                    .compare_exchange(later, first, Relaxed, Relaxed)
                    .is_ok()
            {
                bits &= bits - 1;
            }
        }
    }

    fn join_to_earlier(&self, part: Range<usize>) {
        let (height, columns) = (self.job.height as usize, self.job.words_per_row as usize);
        let joins_diagonals = self.job.joins_diagonals != 0;
        self.for_words(
            part,
            #[inline(always)]
            |index, [plane, y, column]| {
                let word @ Word { bits: 1.., .. } = self.word(index) else { return };
                if column > 0 {
                    let left = self.word(index - 1);
                    self.join(word, word.bits & left.bits >> 31, left, -1);
                }
                for &(back, down) in &EARLIER_ROWS[..if joins_diagonals { 4 } else { 2 }] {
                    if back > plane || y.wrapping_add_signed(down) >= height {
                        continue;
                    }
                    let index =
                        ((plane - back) * height + y.wrapping_add_signed(down)) * columns + column;
                    let (bits, other) = (word.bits, self.word(index));
                    // A pair of runs that overlap is met once, where the overlap starts.
                    self.join(word, run_starts(bits & other.bits), other, 0);
                    if !joins_diagonals {
                        continue;
                    }
                    self.join(word, run_starts(bits) & other.bits << 1 & !other.bits, other, -1);
                    self.join(word, bits & !(bits >> 1) & other.bits >> 1 & !other.bits, other, 1);
                    if column > 0 {
                        let left = self.word(index - 1);
                        self.join(word, bits & left.bits >> 31, left, -1);
                    }
                    if column + 1 < columns {
                        let right = self.word(index + 1);
                        self.join(word, bits & right.bits << 31, right, 1);
                    }
                }
            },
        );
    }

    /// It also points each run at its root.
    fn count_roots(&self, part: Range<usize>) -> u32 {
        let mut roots = 0;
        self.for_words(
            part,
            #[inline(always)]
            |index, _| {
                for node in self.word(index).nodes() {
                    let root = self.root_of(self.parent(self.parent(node)));
                    self.set_parent(node, root);
                    roots += u32::from(root == node);
                }
            },
        );
        roots
    }

    fn number_roots(&self, mut number: u32, part: Range<usize>) {
        self.for_words(
            part,
            #[inline(always)]
            |index, _| {
                for node in self.word(index).nodes() {
                    let parent = self.parent(node);
                    number += u32::from(parent == node);
                    self.set_parent(node, if parent == node { NUMBERED | number } else { parent });
                }
            },
        );
    }

    /// # Safety
    /// The labels of these words are writable, and nothing else uses them meanwhile.
    unsafe fn write(&self, part: Range<usize>) {
        self.for_words(
            part,
            #[inline(always)]
            |index, place| {
                let (word, mut labels) = (self.word(index), [0_u32; WORD]);
                let mut rest = word.bits;
                for mut entry in word.nodes() {
                    while entry & NUMBERED == 0 {
                        entry = self.parent(entry);
                    }
                    // Adding a run's lowest bit carries through it and clears it.
                    let run = rest & !rest.wrapping_add(rest & rest.wrapping_neg());
                    rest ^= run;
                    for (bit, label) in labels.iter_mut().enumerate() {
                        *label |= if run & 1 << bit != 0 { entry ^ NUMBERED } else { 0 };
                    }
                }
                let (first, step, count) = self.elements::<u32>(&self.job.labels, place);
                // SAFETY: the caller vouches for the word's labels.
                unsafe {
                    match (step, count) {
                        (1, WORD) => first.cast::<[u32; WORD]>().write(labels),
                        _ => (0..count)
                            .for_each(|bit| *first.offset(bit as isize * step) = labels[bit]),
                    }
                }
            },
        );
    }
}
