//! Small windows run a sorting network over a brick, with a lane of a vector for each column of
//! samples. Large ones slide a set of the brick's sorted samples.

use std::array;

use super::footprint::Footprint;
use super::network::{Column, Exchange, Network, Place};
use crate::ops::image::Window;
use crate::ops::image::order::{Key, by_key};
use crate::{Result, host};

/// The most windows in a column of a network, if they share their rows and if they do not.
const MOST_WINDOWS: [usize; 2] = [16, 4];

/// The most samples in a window of a network, likewise. Beyond them, sliding is faster.
const LARGEST_NETWORK: [usize; 2] = [1024, 160];

/// About how many exchanges of single samples one thread takes at a time.
const PART: usize = 1 << 21;

/// # Safety
/// The window's source is readable, and its target is writable samples of the same type that overlap
/// nothing. The footprint has the window's sides, and more samples than `rank`.
pub(super) unsafe fn run(window: &Window, footprint: Footprint<'_>, rank: usize) -> Result<()> {
    // SAFETY: the caller's promise is the same.
    unsafe { by_key!(window.source_bytes, choose(window, footprint, rank)) }
}

/// # Safety
/// As for [`run`], with samples of this width.
unsafe fn choose<K: Key, const N: usize>(
    window: &Window,
    footprint: Footprint<'_>,
    rank: usize,
) -> Result<()> {
    // Only the rows of a box are alike. Any other footprint is a single row to a network.
    let height = if footprint.is_box() { footprint.sides()[1] } else { 1 };
    let (kind, rows) = (usize::from(height == 1), window.target.height as usize);
    let windows = rows.min(MOST_WINDOWS[kind]).next_power_of_two();
    let column = Column { height, width: footprint.count / height, rank, windows };
    // SAFETY: the caller's promise is the same.
    unsafe {
        match footprint.count <= LARGEST_NETWORK[kind] {
            true => by_network::<K, N>(window, footprint, column),
            false => by_sliding::<K>(window, footprint, rank),
        }
    }
}

/// A brick is N keys wide. More would push a large network out of the cache.
///
/// # Safety
/// As for [`choose`].
unsafe fn by_network<K: Key, const N: usize>(
    window: &Window,
    footprint: Footprint<'_>,
    column: Column,
) -> Result<()> {
    let (network, lengths) = (Network::of(column), window.fitted([N, column.windows, 1]));
    // The network has all its windows, even where the target has fewer rows.
    let pitches = &window.pitches([lengths[0], column.windows, 1, lengths[3]]);
    let in_row = footprint.places().filter(|place| column.height == 1 || place[1] == 0);
    let in_row = Vec::from_iter(in_row.map(|place| pitches.offset(place)));
    // The keys of a brick are its slots, and then its cells.
    let first_cell = network.slots * N;
    let offset = |place| match place {
        Place::Slot(slot) => slot * N,
        Place::Sample { row, column } => first_cell + row * pitches.steps[1] + in_row[column],
    };
    let exchanges = network.exchanges.iter();
    let exchanges = Vec::from_iter(
        exchanges.map(|it| Exchange { from: it.from.map(offset), to: it.to.map(offset) }),
    );
    let (results, order) =
        (Vec::from_iter(network.results.iter().copied().map(offset)), window.order);

    window.for_bricks(lengths, PART * column.windows / exchanges.len().max(1), &|bricks| {
        let mut buffer = host::zeroed_vec::<K>(first_cell + pitches.cells + 2 * N)?;
        let misalignment = buffer.as_ptr().align_offset(size_of::<[K; N]>()).min(N);
        let keys = &mut buffer[misalignment..];
        for brick in bricks {
            // SAFETY: the caller vouches for the source.
            unsafe { window.read_keys(&brick, pitches, &mut keys[first_cell..]) };
            host::vectorised(
                #[inline(always)]
                || {
                    // SAFETY: every place is a slot or a cell, with N keys after it.
                    unsafe { exchange::<K, N>(keys, &exchanges) };
                    for (row, &result) in brick.row_starts().zip(&results) {
                        let sample = move |key: K| key.sample_in(order);
                        // SAFETY: the caller vouches for the target.
                        unsafe { window.write_row(&brick, pitches, row, &keys[result..], sample) };
                    }
                },
            );
        }
        Ok(())
    })
}

/// # Safety
/// `keys` has N elements from each offset on.
#[inline(always)]
unsafe fn exchange<K: Key, const N: usize>(keys: &mut [K], exchanges: &[Exchange<usize>]) {
    let keys = keys.as_mut_ptr();
    for &Exchange { from, to } in exchanges {
        // SAFETY: the caller vouches for the offsets, and an array is aligned as its elements.
        unsafe {
            let at = |offset| keys.add(offset).cast::<[K; N]>();
            let (a, b) = (*at(from[0]), *at(from[1]));
            *at(to[0]) = array::from_fn(|lane| a[lane].min(b[lane]));
            *at(to[1]) = array::from_fn(|lane| a[lane].max(b[lane]));
        }
    }
}

/// Some of a brick's cells, by their places in its sorted order. Neighbouring windows have nearly the
/// same result, so a search starts at the word where the last one ended.
struct Members {
    bits: Vec<u64>,
    word: usize,
    /// The members before that word.
    before: usize,
}

impl Members {
    #[inline(always)]
    fn toggle(&mut self, place: usize, change: isize) {
        self.bits[place / 64] ^= 1 << (place % 64);
        self.before = self.before.wrapping_add_signed(change * isize::from(place / 64 < self.word));
    }

    #[inline(always)]
    fn nth(&mut self, rank: usize) -> usize {
        while self.before > rank {
            self.word -= 1;
            self.before -= self.bits[self.word].count_ones() as usize;
        }
        while self.before + self.bits[self.word].count_ones() as usize <= rank {
            self.before += self.bits[self.word].count_ones() as usize;
            self.word += 1;
        }
        let rest = (self.before..rank).fold(self.bits[self.word], |bits, _| bits & (bits - 1));
        64 * self.word + rest.trailing_zeros() as usize
    }
}

/// A step along a line changes only the ends of the footprint's stretches.
///
/// # Safety
/// As for [`choose`].
unsafe fn by_sliding<K: Key>(window: &Window, footprint: Footprint<'_>, rank: usize) -> Result<()> {
    let (axis, channels) = (footprint.longest_axis(), window.target.channels as usize);
    let mut wanted = window.halos().map(|halo| halo.max(4));
    wanted[axis] = (2 * wanted[axis]).max(64);
    let [columns, rows, planes, _] =
        window.fitted([wanted[0].next_multiple_of(channels), wanted[1], wanted[2]]);
    let (lengths, order) = ([columns, rows, planes, 1], window.order);
    let stretches = footprint.stretches(axis)?;
    window.for_bricks(lengths, PART / (64 * stretches.len()), &|bricks| {
        let most = window.pitches(lengths).cells;
        let (mut cells, mut places) =
            (host::zeroed_vec::<K>(most)?, host::zeroed_vec::<usize>(most)?);
        let mut sorted = host::collected(most, [])?;
        let mut members =
            Members { bits: host::zeroed_vec(most.div_ceil(64))?, word: 0, before: 0 };
        for brick in bricks {
            let pitches = &window.pitches(brick.lengths());
            // SAFETY: the caller vouches for the source.
            unsafe { window.read_keys(&brick, pitches, &mut cells) };
            sorted.clear();
            sorted.extend(cells[..pitches.cells].iter().copied().zip(0_usize..));
            sorted.sort_unstable_by_key(|it| it.0);
            sorted.iter().enumerate().for_each(|(place, it)| places[it.1] = place);

            let step = pitches.steps[axis];
            let ends = stretches
                .iter()
                .map(|it| [0, it.length].map(|at| pitches.offset(it.place(axis, at))));
            let ends = host::collected(stretches.len(), ends)?;
            let (mut lines, interleaved) = (brick.lengths(), if axis == 0 { channels } else { 1 });
            let length = std::mem::replace(&mut lines[axis], interleaved) / interleaved;
            host::vectorised(
                #[inline(always)]
                || {
                    for (plane, row, column) in ndarray::indices((lines[2], lines[1], lines[0])) {
                        let start = pitches.offset([0, row, plane]) + column;
                        members.bits.fill(0);
                        members.before = 0;
                        for &[first, end] in &ends {
                            (first..end)
                                .step_by(step)
                                .for_each(|at| members.toggle(places[start + at], 1));
                        }
                        cells[start] = sorted[members.nth(rank)].0;
                        for corner in (start..).step_by(step).take(length - 1) {
                            for &[first, end] in &ends {
                                members.toggle(places[corner + first], -1);
                                members.toggle(places[corner + end], 1);
                            }
                            cells[corner + step] = sorted[members.nth(rank)].0;
                        }
                    }
                },
            );
            for row in brick.row_starts() {
                let results = &cells[pitches.offset(row)..];
                // SAFETY: the caller vouches for the target.
                unsafe {
                    window.write_row(&brick, pitches, row, results, move |key: K| {
                        key.sample_in(order)
                    })
                };
            }
        }
        Ok(())
    })
}
