//! Converts a brick of samples once, and folds a stretch of outputs in registers.

use std::array;
use std::mem::swap;

use super::{Fold, Term};
use crate::ops::image::Window;
use crate::ops::image::cpu::{STRETCH, weigh_stretch};
use crate::ops::image::order::{Key, Order, by_key};
use crate::{Float, Result, host};

/// The bytes in a row of a brick, and its outputs, unless its halo asks for more.
const ROW_BYTES: usize = 1024;
const OUTPUTS: usize = 8192;

/// About how many terms of single outputs one thread takes at a time.
const PART: usize = 1 << 21;

/// # Safety
/// The window's source is readable, and its target is writable and overlaps nothing. Their types
/// suit the fold, and the terms lie within the window.
pub(in crate::ops::image) unsafe fn run(window: &Window, fold: Fold, terms: &[Term]) -> Result<()> {
    // SAFETY: the caller vouches for the window, whose samples have these widths.
    unsafe {
        match (fold, window.target_bytes) {
            (Fold::Sum { .. }, 4) => sum::<f32>(window, terms),
            (Fold::Sum { .. }, _) => sum::<f64>(window, terms),
            (Fold::Least { axis }, bytes) => by_key!(bytes, least_key(window, terms, axis)),
            (Fold::Raised, _) => {
                let order = window.order;
                let key = move |bits: u64, height: f64| {
                    (f64::from_bits(bits) + height).to_bits().key_in(order)
                };
                least::<u64, 16>(window, terms, (0, Order::default()), key)
            }
        }
    }
}

fn lengths_of_bricks(window: &Window) -> [usize; 4] {
    let ([across, down, deep], extents) = (window.halos(), window.extents());
    let columns = (ROW_BYTES / window.target_bytes as usize).max(2 * across);
    let rows = (if deep > 0 { 16 } else { 32 }).max(down).min(extents[1]);
    let columns = columns.max(OUTPUTS / rows.max(1) / if deep > 0 { 4 } else { 1 });
    window.fitted([columns.next_multiple_of(STRETCH), rows, deep.max(8)])
}

/// # Safety
/// As for [`run`], to `Cell`s.
unsafe fn sum<Cell: Float>(window: &Window, terms: &[Term]) -> Result<()> {
    let lengths = lengths_of_bricks(window);
    let pitches = &window.pitches(lengths);
    // Even a weight of zero would let a NaN or an infinity in.
    let taps = terms.iter().map(|term| (pitches.offset(term.place), Cell::nearest(term.value)));
    let taps = host::collected(terms.len(), taps.filter(|tap| tap.1 != Cell::zeroed()))?;
    window.for_bricks(lengths, PART / taps.len().max(16), &|bricks| {
        let mut cells = host::zeroed_vec::<Cell>(pitches.cells + STRETCH)?;
        let mut sums = host::zeroed_vec::<Cell>(pitches.steps[1] + STRETCH)?;
        for brick in bricks {
            // SAFETY: the caller vouches for the source.
            unsafe { window.read_numbers(&brick, pitches, &mut cells, Cell::nearest(1.0)) };
            let sums = &mut sums[..brick.width(pitches).next_multiple_of(STRETCH)];
            host::vectorised(
                #[inline(always)]
                || {
                    for row in brick.row_starts() {
                        let starts = (pitches.offset(row)..).step_by(STRETCH);
                        for (stretch, start) in sums.as_chunks_mut().0.iter_mut().zip(starts) {
                            weigh_stretch(&cells[start..], &taps, stretch);
                        }
                        // SAFETY: the caller vouches for the target.
                        unsafe { window.write_row(&brick, pitches, row, sums, |sum| sum) };
                    }
                },
            );
        }
        Ok(())
    })
}

/// # Safety
/// As for [`run`], with samples of this width.
unsafe fn least_key<K: Key, const N: usize>(
    window: &Window,
    terms: &[Term],
    axis: usize,
) -> Result<()> {
    // SAFETY: the caller's promise is the same.
    unsafe { least::<K, N>(window, terms, (axis, window.order), |key, _| key) }
}

/// The cells are the samples in the order `reading`, and `key_of` makes a key of one and a term's value.
///
/// # Safety
/// As for [`least_key`].
unsafe fn least<K: Key, const N: usize>(
    window: &Window,
    terms: &[Term],
    (axis, reading): (usize, Order),
    key_of: impl Fn(K, f64) -> K + Copy + Sync,
) -> Result<()> {
    let lengths = lengths_of_bricks(window);
    let (pitches, order, mut source) = (&window.pitches(lengths), window.order, *window);
    source.order = reading;
    let taps = terms.iter().map(|term| (term.level, pitches.offset(term.place), term.value));
    let taps = host::collected(terms.len(), taps)?;
    let (last_level, total_pitch) = (taps[taps.len() - 1].0, pitches.steps[1].next_multiple_of(N));
    window.for_bricks(lengths, PART / taps.len().max(16), &|bricks| {
        let mut cells = host::zeroed_vec::<K>(pitches.cells + N)?;
        let mut merged = host::zeroed_vec::<K>(if last_level > 0 { cells.len() } else { 0 })?;
        let mut totals = host::zeroed_vec::<K>(total_pitch * lengths[1] * lengths[2])?;
        for brick in bricks {
            // SAFETY: the caller vouches for the source.
            unsafe { source.read_keys(&brick, pitches, &mut cells) };
            let width = brick.width(pitches).next_multiple_of(N);
            host::vectorised(
                #[inline(always)]
                || {
                    let mut level = 0;
                    for taps_of_level in taps.chunk_by(|a, b| a.0 == b.0) {
                        let (wanted, is_first) =
                            (taps_of_level[0].0, taps_of_level[0].0 == taps[0].0);
                        while level < wanted {
                            let pairs = cells.iter().zip(&cells[pitches.steps[axis] << level..]);
                            for (to, (&a, &b)) in merged.iter_mut().zip(pairs) {
                                *to = a.min(b);
                            }
                            swap(&mut cells, &mut merged);
                            level += 1;
                        }
                        for (row, totals) in brick.row_starts().zip(totals.chunks_mut(total_pitch))
                        {
                            let stretches = totals[..width].as_chunks_mut::<N>().0;
                            for (stretch, start) in
                                stretches.iter_mut().zip((pitches.offset(row)..).step_by(N))
                            {
                                let mut least = if is_first { [K::GREATEST; N] } else { *stretch };
                                for &(_, offset, value) in taps_of_level {
                                    let cells = &cells[start + offset..][..N];
                                    least = array::from_fn(|at| {
                                        least[at].min(key_of(cells[at], value))
                                    });
                                }
                                *stretch = least;
                            }
                            if level == last_level {
                                let sample = move |key: K| key.sample_in(order);
                                // SAFETY: the caller vouches for the target.
                                unsafe { window.write_row(&brick, pitches, row, totals, sample) };
                            }
                        }
                    }
                },
            );
        }
        Ok(())
    })
}
