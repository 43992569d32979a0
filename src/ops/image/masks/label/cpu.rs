//! Each step goes over all words in parallel: planting their runs, joining them, counting the roots,
//! numbering those, and writing the labels.

use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::forest::{CENTRE, Forest, NEIGHBOURS, NUMBERED};
use crate::host;
use crate::ops::image::Image;
use crate::ops::image::masks::bits::{Elements, Packing, Place, Step, WORD};

/// Other threads change the parents meanwhile. Whichever value a read sees is an ancestor.
struct Trees<'a> {
    forest: &'a Forest,
    words: &'a [u32],
    parents: &'a [AtomicU32],
}

/// A word, the first bit of each of its runs, and its first node.
#[derive(Clone, Copy)]
struct Word {
    bits: u32,
    starts: u32,
    first_node: u32,
}

impl Word {
    #[inline(always)]
    fn nodes(self) -> Range<u32> {
        self.first_node..self.first_node + self.starts.count_ones()
    }

    /// The node of the run that holds this bit.
    #[inline(always)]
    fn node_at(self, bit: u32) -> u32 {
        self.first_node + (self.starts << (31 - bit)).count_ones() - 1
    }

    /// The node and the bits of each run.
    #[inline(always)]
    fn runs(self) -> impl Iterator<Item = (u32, u32)> {
        let from_first = |starts: u32| starts | starts.wrapping_neg();
        self.nodes().scan(self.starts, move |starts, node| {
            let from_own = from_first(*starts);
            *starts &= *starts - 1;
            Some((node, self.bits & from_own & !from_first(*starts)))
        })
    }
}

#[inline(always)]
fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// The roots in a part of the words.
#[derive(Clone, Copy, Default)]
struct Roots {
    all: u32,
    /// Those before the last volume that starts in the part, if one does.
    before_last_volume: Option<u32>,
}

/// Gives the count of all regions.
///
/// # Safety
/// The forest's words are readable. Its parents, the labels and the counts are writable, and overlap
/// nothing.
pub(super) unsafe fn label(forest: &Forest, labels: &Image, counts: Option<&Image>) -> usize {
    // SAFETY: the caller vouches for the forest.
    let trees = unsafe { Trees::joined(forest) };
    let mut number = 0;
    let parts = trees.count_roots();
    let numbers_before = Vec::from_iter(parts.iter().map(|roots| {
        let next = roots.before_last_volume.map_or(number + roots.all, |it| roots.all - it);
        std::mem::replace(&mut number, next)
    }));
    // SAFETY: the caller vouches for the counts and the labels, and no two parts overlap.
    unsafe {
        host::for_parts(trees.words.len(), Packing::PART, |part| {
            trees.number_roots(numbers_before[part.start / Packing::PART], part, counts);
        });
        trees.write(labels);
    }
    parts.iter().map(|roots| roots.all as usize).sum()
}

/// # Safety
/// The forest's words are readable. Its parents and as many words at `state` are writable, and overlap
/// nothing.
pub(super) unsafe fn flood(forest: &Forest, state: u64, flip: u32) {
    // SAFETY: the caller vouches for the forest.
    let trees = unsafe { Trees::joined(forest) };
    trees.count_roots();
    let word_at = |place: Place| host::pointer_to::<u32>(state).wrapping_add(place.index);
    trees.for_words(
        #[inline(always)]
        |place| {
            // SAFETY: the caller vouches for the state.
            let seeds = unsafe { *word_at(place) } ^ flip;
            let seeded = trees.word(place.index).runs().filter(|(_, run)| run & seeds != 0);
            for root in seeded.filter_map(|(node, _)| trees.unmarked_root(node)) {
                trees.set_parent(root, NUMBERED);
            }
        },
    );
    trees.for_words(
        #[inline(always)]
        |place| {
            let runs = trees.word(place.index).runs();
            let marked = runs.filter(|&(node, _)| trees.unmarked_root(node).is_none());
            let reached = marked.fold(0, |bits, (_, run)| bits | run);
            // SAFETY: as above, and each word comes once.
            unsafe { *word_at(place) = (*word_at(place) ^ flip | reached) ^ flip };
        },
    );
}

impl<'a> Trees<'a> {
    /// # Safety
    /// The forest's words are readable, and nothing else uses its parents meanwhile.
    unsafe fn joined(forest: &'a Forest) -> Self {
        let count = forest.packing.count as usize;
        let nodes = count * forest.slots as usize;
        // SAFETY: the caller vouches for both, which have these lengths.
        let (words, parents) = unsafe {
            let words = slice::from_raw_parts(host::pointer_to(forest.words), count);
            (words, slice::from_raw_parts(host::pointer_to(forest.parents), nodes))
        };
        let trees = Self { forest, words, parents };
        trees.for_words(
            #[inline(always)]
            |place| trees.word(place.index).nodes().for_each(|node| trees.set_parent(node, node)),
        );
        trees.for_words(
            #[inline(always)]
            |place| trees.join_to_earlier(place),
        );
        trees
    }

    #[inline(always)]
    fn for_words(&self, work: impl Fn(Place) + Sync + Copy) {
        let packing = &self.forest.packing;
        host::for_parts(self.words.len(), Packing::PART, |part| packing.for_words(part, work));
    }

    #[inline(always)]
    fn word(&self, index: usize) -> Word {
        let bits = self.words[index];
        let starts = bits & !(bits << 1 & self.forest.continuing);
        Word { bits, starts, first_node: index as u32 * self.forest.slots }
    }

    #[inline(always)]
    fn parent(&self, node: u32) -> u32 {
        self.parents[node as usize].load(Relaxed)
    }

    #[inline(always)]
    fn set_parent(&self, node: u32, parent: u32) {
        self.parents[node as usize].store(parent, Relaxed);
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

    #[inline(always)]
    fn unmarked_root(&self, mut node: u32) -> Option<u32> {
        loop {
            match self.parent(node) {
                NUMBERED => return None,
                parent if parent == node => return Some(node),
                parent => node = parent,
            }
        }
    }

    #[inline(always)]
    fn join(&self, mut a: u32, mut b: u32) {
        loop {
            (a, b) = (self.root_of(a), self.root_of(b));
            let (first, later) = (a.min(b), a.max(b));
            let entry = &self.parents[later as usize];
            if a == b || entry.compare_exchange(later, first, Relaxed, Relaxed).is_ok() {
                return;
            }
        }
    }

    /// The bits of a word whose neighbour of this number is set.
    #[inline(always)]
    fn touching(&self, place: Place, neighbour: usize) -> u32 {
        let step @ Step { bits, valid, .. } = &self.forest.steps[neighbour];
        let [low, high] = [0, 1].map(
            #[inline(always)]
            |right| {
                let index = self.forest.packing.neighbour(place, step, (bits >> 5) + right);
                index.map_or(0, |index| u64::from(self.words[index]))
            },
        );
        ((high << WORD | low) >> (bits & 31)) as u32 & valid
    }

    #[inline(always)]
    fn join_to_earlier(&self, place: Place) {
        let word @ Word { bits: 1.., .. } = self.word(place.index) else { return };
        let mut near = [0; NEIGHBOURS];
        for neighbour in set_bits(self.forest.needed) {
            near[neighbour] = self.touching(place, neighbour);
        }
        for neighbour in set_bits(self.forest.touching) {
            let (contact, step) = (&self.forest.contacts[neighbour], &self.forest.steps[neighbour]);
            let mut bits = word.bits & contact.apart & near[neighbour];
            set_bits(contact.bridges).for_each(|via| bits &= !near[via]);
            for via in set_bits(contact.parallels) {
                bits &= !(near[via] & near[via + neighbour - CENTRE]);
            }
            while bits != 0 {
                let bit = bits.trailing_zeros();
                let to = bit as i32 + step.bits;
                if let Some(other) = self.forest.packing.neighbour(place, step, to >> 5) {
                    self.join(word.node_at(bit), self.word(other).node_at(to as u32 & 31));
                }
                bits &= bits - 1;
            }
        }
    }

    /// It also points each run at its root.
    fn count_roots(&self) -> Vec<Roots> {
        let count_part = |part| {
            let mut roots = Roots::default();
            self.forest.packing.for_words(
                part,
                #[inline(always)]
                |place| {
                    if place.at == [0; 3] {
                        roots.before_last_volume = Some(roots.all);
                    }
                    for node in self.word(place.index).nodes() {
                        let root = self.root_of(self.parent(self.parent(node)));
                        self.set_parent(node, root);
                        roots.all += u32::from(root == node);
                    }
                },
            );
            vec![roots]
        };
        host::map_parts(self.words.len(), Packing::PART, count_part, |a, b| [a, b].concat())
    }

    /// # Safety
    /// The counts of the volumes that end in this part are writable.
    unsafe fn number_roots(&self, mut number: u32, part: Range<usize>, counts: Option<&Image>) {
        let last = self.forest.packing.lengths.map(|length| length - 1);
        self.forest.packing.for_words(
            part,
            #[inline(always)]
            |place| {
                if place.at == [0; 3] {
                    number = 0;
                }
                for node in self.word(place.index).nodes() {
                    let parent = self.parent(node);
                    number += u32::from(parent == node);
                    self.set_parent(node, if parent == node { NUMBERED | number } else { parent });
                }
                if let Some(counts) = counts.filter(|_| place.at == last) {
                    // SAFETY: the caller vouches for it.
                    unsafe { *counts.at_in(place.volume, [0; 3]) = number };
                }
            },
        );
    }

    /// # Safety
    /// The labels are writable, and nothing else uses them meanwhile.
    unsafe fn write(&self, labels: &Image) {
        let elements = Elements::new(&self.forest.packing, labels);
        elements.for_words(
            #[inline(always)]
            |place| {
                let mut labels = [0_u32; WORD];
                for (mut entry, run) in self.word(place.index).runs() {
                    while entry & NUMBERED == 0 {
                        entry = self.parent(entry);
                    }
                    for (bit, label) in labels.iter_mut().enumerate() {
                        *label |= if run & 1 << bit != 0 { entry ^ NUMBERED } else { 0 };
                    }
                }
                // SAFETY: the caller vouches for the labels, and each word comes once.
                unsafe { elements.write(place, labels) };
            },
        );
    }
}
