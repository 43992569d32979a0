//! A thread takes each run of one label at once. It gathers their totals in a small cache, so that even
//! one giant region needs few atomics.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::{array, slice};

use super::job::{DIGIT_BITS, DIGITS, Job, Middles, NONE, Sweep, total};
use super::totals::{Scale, Totals};
use crate::dtype::{DType, with_type};
use crate::ops::array::keys::key_of;
use crate::ops::image::Image;
use crate::{Integer, Real, host};

/// Elements for one thread at a time.
const PART: usize = 1 << 16;

/// The most elements of a row that are read at once.
const PIECE: usize = 256;

/// The entries of a thread's cache.
const CACHE: usize = 256;

/// Neighbouring elements of a row.
struct Piece {
    volume: usize,
    first: [usize; 3],
    length: usize,
    /// Where each is counted in the table.
    entries: [u32; PIECE],
    keys: [u64; PIECE],
    numbers: [f64; PIECE],
}

impl Piece {
    /// # Safety
    /// The stack is readable `T`s.
    #[inline(always)]
    unsafe fn for_each<T: Copy>(
        stack: &Image,
        first: *const T,
        length: usize,
        mut work: impl FnMut(usize, T),
    ) {
        // SAFETY: the caller vouches for the elements.
        host::vectorised(
            #[inline(always)]
            || unsafe {
                match stack.column_stride as isize {
                    1 => (0..length.min(PIECE)).for_each(|at| work(at, *first.add(at))),
                    step => (0..length).for_each(|at| work(at, *first.offset(at as isize * step))),
                }
            },
        );
    }

    /// # Safety
    /// The job's labels are readable `L`s.
    unsafe fn read_labels<L: Integer>(&mut self, job: &Job) {
        let number = job
            .numbers
            .start
            .wrapping_add_signed(job.numbers.offset_in(self.volume, [0; 3]) as i64);
        let (before, lowest, count) = (number as u32 * job.count, job.first, u64::from(job.count));
        let first = job.labels.at_in::<L>(self.volume, self.first);
        // SAFETY: the caller vouches for them.
        unsafe {
            Self::for_each(&job.labels, first, self.length, |at, label| {
                let region = (label.into() as i64).wrapping_sub(lowest) as u64;
                self.entries[at] = if region < count { before + region as u32 } else { NONE };
            });
        }
    }

    /// # Safety
    /// The job's values are readable `T`s.
    unsafe fn read_values<T: Real>(&mut self, job: &Job) {
        let first = job.values.at_in::<T>(self.volume, self.first);
        // SAFETY: the caller vouches for them.
        unsafe {
            Self::for_each(&job.values, first, self.length, |at, value| {
                (self.keys[at], self.numbers[at]) = (key_of(value), value.to_f64());
            });
        }
    }

    /// Turns each entry from a region into one of its bins.
    ///
    /// # Safety
    /// The job's middles or edges are readable.
    #[inline(always)]
    unsafe fn sort_into_bins(&mut self, job: &Job) {
        for at in 0..self.length {
            let (region, key, number) =
                (self.entries[at], self.keys[at] >> job.shift, self.numbers[at]);
            if region == NONE {
                continue;
            }
            let bin = if job.middles != 0 {
                // SAFETY: the caller vouches for the middles.
                let middles =
                    unsafe { &*host::pointer_to::<Middles>(job.middles).add(region as usize) };
                let side = middles.prefixes.iter().position(|&prefix| prefix == key >> DIGIT_BITS);
                side.map(|side| side * DIGITS + key as usize % DIGITS)
            } else {
                let bins = job.bins as usize;
                // SAFETY: the caller vouches for the edges.
                let edges: &[f64] =
                    unsafe { slice::from_raw_parts(host::pointer_to(job.edges), bins + 1) };
                let passed = edges[..bins].partition_point(|&edge| edge <= number);
                passed.checked_sub(1).filter(|_| number <= edges[bins])
            };
            self.entries[at] = bin.map_or(NONE, |bin| region * job.bins + bin as u32);
        }
    }
}

/// # Safety
/// The job has all that this sweep reads and writes, and its labels and values have these types.
pub(super) unsafe fn sweep(job: &Job, elements: [DType; 2], sweep: Sweep) {
    // SAFETY: the caller vouches for the job.
    unsafe {
        let totals = Totals::new(job, elements[1]);
        match sweep {
            Sweep::Shapes => gather(totals, elements, sweep, |_| (), shapes),
            Sweep::Sums => gather(
                totals,
                elements,
                sweep,
                |it| totals.scale(it),
                |scale, piece, run| sums(job, scale, piece, run),
            ),
            Sweep::Deviations => {
                let prepare =
                    |region| (totals.scale(region), totals.mean(&totals.scale(region), region));
                gather(totals, elements, sweep, prepare, deviations);
            }
            Sweep::Bins => gather(totals, elements, sweep, |_| (), |(), _, run| [run.len() as u64]),
        }
    }
}

#[inline(always)]
fn shapes(_: &(), piece: &Piece, run: Range<usize>) -> [u64; 12] {
    let ([z, y, x], count) = (piece.first.map(|at| at as u64), run.len() as u64);
    let x = x + run.start as u64;
    let extremes = |[least, greatest]: [u64; 2], &key: &u64| [least.max(!key), greatest.max(key)];
    let [least, greatest] = piece.keys[run].iter().fold([0; 2], extremes);
    let across = count * x + count * (count - 1) / 2;
    [count, count * z, count * y, across, !z, !y, !x, z + 1, y + 1, x + count, least, greatest]
}

#[inline(always)]
fn sums(job: &Job, scale: &Scale, piece: &Piece, run: Range<usize>) -> [u64; 10] {
    let ([z, y, x], [_, rows, columns]) = (piece.first, job.labels.volume_shape());
    let (mut sum, mut moment, mut places) = (0.0, 0.0, [0; 2]);
    for at in run.rev() {
        let value = piece.numbers[at] * scale.factor;
        (sum, moment) = (sum + value, moment + value * (x + at) as i64 as f64);
        let index = !(((z * rows + y) * columns + x + at) as u64);
        places =
            [0, 1].map(|end| if piece.keys[at] == scale.keys[end] { index } else { places[end] });
    }
    let [deep, down, across] = job.shrinks;
    let [a, b, c, d] = [sum, sum * z as f64 * deep, sum * y as f64 * down, moment * across];
    bytemuck::cast([places, scale.fixed(a), scale.fixed(b), scale.fixed(c), scale.fixed(d)])
}

#[inline(always)]
fn deviations((scale, mean): &(Scale, f64), piece: &Piece, run: Range<usize>) -> [u64; 2] {
    let deviations =
        piece.numbers[run].iter().map(|value| (value * scale.factor - mean) * scale.spread);
    scale.fixed(deviations.map(|it| it * it).sum())
}

/// Merges the totals `of_run` of each run of one entry into the table. `prepare` gives what that needs
/// to know of the entry.
///
/// # Safety
/// As for [`sweep`].
#[inline(always)]
unsafe fn gather<K: Copy + Default, const N: usize>(
    totals: Totals<'_>,
    [label_type, value_type]: [DType; 2],
    sweep: Sweep,
    prepare: impl Fn(usize) -> K + Sync,
    of_run: impl Fn(&K, &Piece, Range<usize>) -> [u64; N] + Sync,
) {
    type Read = unsafe fn(&mut Piece, &Job);
    let read_labels = with_type!(label_type, |L: Integer| Piece::read_labels::<L> as Read);
    let read_values = with_type!(value_type, |T: Real| Piece::read_values::<T> as Read);
    let (job, first_field) = (totals.job, sweep.fields().start);
    let is_maximum: [bool; N] = array::from_fn(|at| total::MAXIMA >> (first_field + at) & 1 != 0);
    let flush = |entry: u32, gathered: &[u64; N]| {
        for (at, &value) in gathered.iter().enumerate().filter(|(_, value)| **value != 0) {
            let total = totals.at(first_field + at, entry as usize);
            if is_maximum[at] {
                total.fetch_max(value, Relaxed)
            } else {
                total.fetch_add(value, Relaxed)
            };
        }
    };
    let [planes, rows, columns] = job.labels.volume_shape();
    let across = columns.div_ceil(PIECE);
    let pieces = job.labels.volume_count() * planes * rows * across;
    host::for_parts(pieces, PART / columns.min(PIECE), |part| {
        let mut cache = [(NONE, K::default(), [0_u64; N]); CACHE];
        let (entries, keys, numbers) = ([0; PIECE], [0; PIECE], [0.0; PIECE]);
        let mut piece = Piece { volume: 0, first: [0; 3], length: 0, entries, keys, numbers };
        host::vectorised(
            #[inline(always)]
            || {
                for index in part {
                    let (row, x) = (index / across, index % across * PIECE);
                    (piece.volume, piece.first) =
                        (row / rows / planes, [row / rows % planes, row % rows, x]);
                    piece.length = PIECE.min(columns - x);
                    // SAFETY: the caller vouches for the job, which has these types.
                    unsafe {
                        read_labels(&mut piece, job);
                        if job.value_type.size > 0 {
                            read_values(&mut piece, job);
                        }
                        if sweep == Sweep::Bins {
                            piece.sort_into_bins(job);
                        }
                    }
                    let mut end = 0;
                    for run in piece.entries[..piece.length].chunk_by(|a, b| a == b) {
                        let (entry, start) = (run[0], end);
                        end += run.len();
                        if entry == NONE {
                            continue;
                        }
                        let (held, known, gathered) = &mut cache[entry as usize % CACHE];
                        if *held != entry {
                            flush(*held, gathered);
                            (*held, *known, *gathered) = (entry, prepare(entry as usize), [0; N]);
                        }
                        for (at, new) in of_run(known, &piece, start..end).into_iter().enumerate() {
                            let old = gathered[at];
                            gathered[at] =
                                if is_maximum[at] { old.max(new) } else { old.wrapping_add(new) };
                        }
                    }
                }
            },
        );
        cache.iter().for_each(|(entry, _, gathered)| flush(*entry, gathered));
    });
}
