use std::array;
use std::ops::Range;

use super::{Bits, Packing, Source, Step, WORD};
use crate::host;
use crate::ops::image::Image;
use crate::ops::image::masks::volumes::with_size;

/// Where a word is.
#[derive(Clone, Copy)]
pub(in crate::ops::image::masks) struct Place {
    pub index: usize,
    pub volume: usize,
    /// Its plane, line and column.
    pub at: [u32; 3],
}

impl Packing {
    /// Words for one thread at a time.
    pub const PART: usize = 1 << 12;

    /// Gives `work` each of these words in turn, in code for this processor.
    #[inline(always)]
    pub fn for_words(&self, part: Range<usize>, mut work: impl FnMut(Place)) {
        let [planes, lines, columns] = self.lengths;
        let (line, mut column) = (part.start as u32 / columns, part.start as u32 % columns);
        let (plane, mut line) = (line / lines, line % lines);
        let (mut volume, mut plane) = ((plane / planes) as usize, plane % planes);
        host::vectorised(
            #[inline(always)]
            || {
                for index in part {
                    work(Place { index, volume, at: [plane, line, column] });
                    column += 1;
                    if column == columns {
                        (line, column) = (line + 1, 0);
                        if line == lines {
                            (plane, line) = (plane + 1, 0);
                            if plane == planes {
                                (volume, plane) = (volume + 1, 0);
                            }
                        }
                    }
                }
            },
        );
    }

    /// The index of the word this many columns along the line that the step leads to, if there is one.
    #[inline(always)]
    pub fn neighbour(&self, place: Place, step: &Step, columns: i32) -> Option<usize> {
        let by = [step.planes, step.lines, columns];
        let reaches =
            |axis: usize| place.at[axis].wrapping_add_signed(by[axis]) < self.lengths[axis];
        (reaches(0) & reaches(1) & reaches(2)).then(|| {
            let lines = step.planes as isize * self.lengths[1] as isize + step.lines as isize;
            place.index.wrapping_add_signed(lines * self.lengths[2] as isize + columns as isize)
        })
    }

    #[inline(always)]
    pub fn present_at(&self, place: Place) -> u32 {
        self.present[usize::from(place.at[2] + 1 == self.lengths[2])]
    }
}

/// The elements of a host stack that the bits stand for.
pub(in crate::ops::image::masks) struct Elements<'a> {
    packing: &'a Packing,
    stack: &'a Image,
    /// From a word's first element to that of each bit.
    offsets: [isize; WORD],
    are_adjacent: bool,
}

impl<'a> Elements<'a> {
    pub fn new(packing: &'a Packing, stack: &'a Image) -> Self {
        let pitch = 1 << packing.row_shift;
        let offsets = array::from_fn(|bit| stack.offset_in(0, [0, bit / pitch, bit % pitch]));
        let are_adjacent = offsets == array::from_fn(|bit| bit as isize);
        Self { packing, stack, offsets, are_adjacent }
    }

    /// Gives `work` every word, in parallel. Those of interleaved channels come together, since their
    /// elements share cache lines.
    #[inline(always)]
    pub fn for_words(&self, work: impl Fn(Place) + Sync) {
        let (channels, words) = (self.stack.channels as usize, self.packing.volume_words());
        let count = self.packing.count as usize / channels;
        host::for_parts(count, Packing::PART.div_ceil(channels), |part| {
            self.packing.for_words(
                part,
                #[inline(always)]
                |Place { index, volume: frame, at }| {
                    for volume in frame * channels..(frame + 1) * channels {
                        work(Place { index: index + (volume - frame) * words, volume, at });
                    }
                },
            );
        });
    }

    #[inline(always)]
    fn first<T>(&self, place: Place) -> *mut T {
        let [plane, line, column] = place.at.map(|at| at as usize);
        let first = match self.packing.is_narrow() {
            true => [line, (column * WORD) >> self.packing.row_shift, 0],
            false => [plane, line, column * WORD],
        };
        self.stack.at_in(place.volume, first)
    }

    /// # Safety
    /// The stack is readable `T`s.
    #[inline(always)]
    unsafe fn read<T: Copy>(&self, place: Place, is_set: impl Fn(T) -> bool) -> u32 {
        let (first, mut rest, mut word) =
            (self.first::<T>(place), self.packing.present_at(place), 0);
        // SAFETY: it is given only offsets of the word's elements.
        let bit_at = |offset| u32::from(is_set(unsafe { *first.offset(offset) }));
        if self.are_adjacent && rest == u32::MAX {
            (0..WORD as isize).for_each(|bit| word |= bit_at(bit) << bit);
            return word;
        }
        while rest != 0 {
            let bit = rest.trailing_zeros() as usize;
            word |= bit_at(self.offsets[bit]) << bit;
            rest &= rest - 1;
        }
        word
    }

    /// # Safety
    /// The stack is writable `T`s, and nothing else uses those of this word meanwhile.
    #[inline(always)]
    pub unsafe fn write<T: Copy>(&self, place: Place, values: [T; WORD]) {
        let (first, mut rest) = (self.first::<T>(place), self.packing.present_at(place));
        // SAFETY: the caller vouches for the word's elements, and only those are written.
        unsafe {
            if self.are_adjacent && rest == u32::MAX {
                return first.cast::<[T; WORD]>().write(values);
            }
            while rest != 0 {
                let bit = rest.trailing_zeros() as usize;
                *first.offset(self.offsets[bit]) = values[bit];
                rest &= rest - 1;
            }
        }
    }
}

/// # Safety
/// The source is readable, and nothing else uses the words.
pub(super) unsafe fn pack(bits: &Bits, source: &Source, flip: u32, padding: u32) {
    let (elements, words) = (Elements::new(&bits.packing, &source.stack), bits.address());
    with_size!(source.element_size, |T| elements.for_words(
        #[inline(always)]
        // SAFETY: the caller vouches for both, and each word comes once.
        |place| unsafe {
            let word = elements.read(place, |value: T| value & source.value_bits as T != 0);
            let present = bits.packing.present_at(place);
            *host::pointer_to::<u32>(words).add(place.index) =
                (word ^ flip) & present | padding & !present;
        },
    ));
}

/// # Safety
/// The target is writable bytes, and has the shape that was packed.
pub(super) unsafe fn unpack(bits: &Bits, target: &Image) {
    let elements = Elements::new(&bits.packing, target);
    // SAFETY: the caller vouches for the target, the words are borrowed, and each comes once.
    unsafe {
        let words = bits.words.layout().host_slice::<u32>();
        elements.for_words(
            #[inline(always)]
            |place| {
                let word = words[place.index];
                elements.write(place, array::from_fn(|bit| u8::from(word & 1 << bit != 0)));
            },
        );
    }
}
