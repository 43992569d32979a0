//! A thread copies the keys of a short line and selects among them. A long line is first counted in
//! bins by all threads, so that only the bins that hold a wanted rank are copied.

use std::ops::Range;
use std::sync::Mutex;

use super::Lines;
use crate::dtype::{DType, with_type};
use crate::layout::Walk;
use crate::ops::array::keys::{KeyLine, greatest_key, value_of};
use crate::pool::lock;
use crate::{Device, Real, Result, host};

/// The longest line whose keys a thread copies.
const SHORT: usize = 1 << 18;

/// Elements for one thread at a time.
const PART: usize = 1 << 14;

const BINS_LOG2: u32 = 16;

/// A bin with more than this share of a line is counted again, in finer bins.
const CROWDED: usize = 64;

/// # Safety
/// As for [`Lines::run`].
pub(super) unsafe fn run(device: &Device, lines: &Lines<'_>) -> Result<()> {
    let (length, last) = (lines.length(), lines.values.shape.len() - 1);
    // SAFETY: the caller vouches for the values.
    let sorted = (length > SHORT && lines.sorts()).then(|| unsafe { lines.sorted(device) });
    let sorted = sorted.transpose()?;
    let values = sorted.as_ref().map_or(&lines.values, |it| &it.layout);
    let walk = Walk::by_element([&values.without_axis(last), &lines.out.without_axis(last)]);
    let greatest = greatest_key(lines.element);
    let is_number = |key: &u64| *key <= greatest;
    host::try_for_parts(walk.len(), PART.div_ceil(length), &|part| {
        let mut keys = host::zeroed_vec::<u64>(if length > SHORT { 0 } else { length })?;
        let (mut ranks, mut found) = (Vec::new(), Vec::new());
        for [start, out] in walk.positions(part) {
            // SAFETY: the caller vouches for the line.
            let line = unsafe { KeyLine::new(lines.element, start, values.byte_stride(last)) };
            let write = |numbers: usize, key_at: &dyn Fn(usize) -> u64| {
                for (&q, at) in lines.qs.iter().zip(0..) {
                    let place = lines.place(q, numbers);
                    let value = place.map_or(f64::NAN, |place| {
                        let number = |rank| {
                            with_type!(lines.element, |T: Real| value_of::<T>(key_at(rank))
                                .to_f64())
                        };
                        between(around(place).map(number), place.fract())
                    });
                    let to = out.wrapping_add_signed(at * lines.out.byte_stride(last) as i64);
                    // SAFETY: the caller vouches for the results, and this one is this thread's.
                    unsafe {
                        match lines.element {
                            DType::F32 => *host::pointer_to(to) = value as f32,
                            _ => *host::pointer_to(to) = value,
                        }
                    }
                }
            };
            let mut want = |numbers: usize| {
                ranks.clear();
                ranks.extend(
                    lines.qs.iter().filter_map(|&q| lines.place(q, numbers)).flat_map(around),
                );
                ranks.sort_unstable();
                ranks.dedup();
            };
            if sorted.is_some() {
                write(partition_point(length, |at| is_number(&line.key(at))), &|rank| {
                    line.key(rank)
                });
            } else if length <= SHORT {
                line.read(0, &mut keys);
                let numbers = keys.iter().filter(|key| is_number(key)).count();
                if lines.sorts() || length <= 20 {
                    keys.sort_unstable();
                } else {
                    want(numbers);
                    select(&mut keys, 0, &ranks);
                }
                write(numbers, &|rank| keys[rank]);
            } else {
                let bins = Bins::count(line, length, 0, greatest)?;
                let numbers = bins.counts.iter().sum();
                want(numbers);
                found.resize(ranks.len(), 0);
                bins.resolve(&ranks, &mut found)?;
                write(numbers, &|rank| found[ranks.partition_point(|&other| other < rank)]);
            }
        }
        Ok(())
    })
}

fn around(place: f64) -> [usize; 2] {
    [place as usize, place as usize + usize::from(place > place as usize as f64)]
}

/// NumPy's interpolation, except that an infinity is not turned into NaN.
fn between([low, high]: [f64; 2], share: f64) -> f64 {
    match high - low {
        _ if low == high => low,
        span if !span.is_finite() => low * (1.0 - share) + high * share,
        span if share < 0.5 => low + span * share,
        span => high - span * (1.0 - share),
    }
}

/// The first index that does not pass the test, of which the earlier all do.
fn partition_point(length: usize, passes: impl Fn(usize) -> bool) -> usize {
    let bits = (0..=length.ilog2()).rev().map(|bit| 1 << bit);
    bits.fold(0, |at, bit| if at + bit <= length && passes(at + bit - 1) { at + bit } else { at })
}

/// Moves the keys of these rising ranks to their sorted places. The first key has the rank `first`.
fn select(keys: &mut [u64], first: usize, ranks: &[usize]) {
    let middle = ranks.len().saturating_sub(1) / 2;
    if let Some(&rank) = ranks.get(middle) {
        let (below, _, above) = keys.select_nth_unstable(rank - first);
        select(below, first, &ranks[..middle]);
        select(above, rank + 1, &ranks[middle + 1..]);
    }
}

/// The counts of a line's keys in equal bins of a range.
struct Bins {
    line: KeyLine,
    length: usize,
    low: u64,
    span: u64,
    shift: u32,
    counts: Vec<usize>,
}

impl Bins {
    fn count(line: KeyLine, length: usize, low: u64, span: u64) -> Result<Self> {
        let shift = (u64::BITS - span.leading_zeros()).saturating_sub(BINS_LOG2);
        let mut bins = Self { line, length, low, span, shift, counts: Vec::new() };
        let count = (span >> shift) as usize + 1;
        let counts = Mutex::new(host::zeroed_vec::<usize>(count)?);
        bins.for_parts(&|part| {
            // Neighbours go to different copies, so that equal ones need not wait for each other.
            let mut own = host::zeroed_vec::<[u32; 2]>(count + 1)?;
            line.for_tiles(part, &mut |_, keys| {
                keys.iter().enumerate().for_each(|(at, &key)| own[bins.bin_of(key)][at % 2] += 1);
            });
            lock(&counts).iter_mut().zip(own).for_each(|(sum, [a, b])| *sum += (a + b) as usize);
            Ok(())
        })?;
        bins.counts = std::mem::take(&mut lock(&counts));
        Ok(bins)
    }

    fn for_parts(&self, work: &(dyn Fn(Range<usize>) -> Result<()> + Sync)) -> Result<()> {
        let part = self.length.div_ceil(host::thread_count()).clamp(SHORT, 1 << 31);
        host::try_for_parts(self.length, part, work)
    }

    /// A key outside the range has the bin after the last.
    #[inline(always)]
    fn bin_of(&self, key: u64) -> usize {
        let distance = key.wrapping_sub(self.low);
        (distance.min(self.span) >> self.shift) as usize + usize::from(distance > self.span)
    }

    /// Finds the keys of these rising ranks within the range.
    fn resolve(&self, ranks: &[usize], found: &mut [u64]) -> Result<()> {
        let mut is_copied = host::zeroed_vec::<u8>(self.counts.len() + 1)?;
        // For each rank that is left, its number and its rank among the copied keys.
        let (mut left, mut copied, mut before, mut next) = (Vec::new(), 0, 0, 0);
        for (bin, &count) in self.counts.iter().enumerate() {
            let own = next..next + ranks[next..].partition_point(|&rank| rank < before + count);
            let (low, within) = ((bin as u64) << self.shift, |at: usize| ranks[at] - before);
            next = own.end;
            if own.is_empty() || self.shift == 0 {
                found[own].fill(self.low + low);
            } else if count > self.length / CROWDED {
                let span = (self.span - low).min((1 << self.shift) - 1);
                let finer = Self::count(self.line, self.length, self.low + low, span)?;
                finer.resolve(&Vec::from_iter(own.clone().map(within)), &mut found[own])?;
            } else {
                left.extend(own.map(|at| (at, copied + within(at))));
                (is_copied[bin], copied) = (1, copied + count);
            }
            before += count;
        }
        if left.is_empty() {
            return Ok(());
        }
        let keys = Mutex::new(host::collected(copied, [])?);
        self.for_parts(&|part| {
            self.line.for_tiles(part, &mut |_, tile| {
                let mut kept = 0;
                for at in 0..tile.len() {
                    tile[kept] = tile[at];
                    kept += usize::from(is_copied[self.bin_of(tile[at])]);
                }
                if kept > 0 {
                    lock(&keys).extend_from_slice(&tile[..kept]);
                }
            });
            Ok(())
        })?;
        let mut keys = lock(&keys);
        select(&mut keys, 0, &Vec::from_iter(left.iter().map(|it| it.1)));
        left.into_iter().for_each(|(at, rank)| found[at] = keys[rank]);
        Ok(())
    }
}
