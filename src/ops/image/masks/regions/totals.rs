//! What the CPU makes of a region's totals. cuda/ops/image/masks/regions.cuh has the card's side.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{array, slice};

use super::job::{DIGIT_BITS, DIGITS, Job, Middles, result, total};
use crate::dtype::{DType, with_type};
use crate::ops::array::keys::value_of;
use crate::{Real, host};

/// Regions for one thread at a time.
const PART: usize = 1 << 11;

/// The totals of a job.
#[derive(Clone, Copy)]
pub(super) struct Totals<'a> {
    pub job: &'a Job,
    entries: &'a [AtomicU64],
    /// From a key to its value, as a number and as the bits of its type.
    value: fn(u64) -> (f64, u64),
}

impl<'a> Totals<'a> {
    /// # Safety
    /// The job's table is writable, and is changed only through such values meanwhile.
    pub unsafe fn new(job: &'a Job, element: DType) -> Self {
        let entries = match job.entries() * job.fields as usize {
            0 => &[],
            // SAFETY: the caller vouches for the table, which has this length.
            length => unsafe { slice::from_raw_parts(host::pointer_to(job.table), length) },
        };
        let value = with_type!(element, |T: Real| (|key| {
            let (value, mut bytes) = (value_of::<T>(key), [0; 8]);
            bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
            (value.to_f64(), u64::from_ne_bytes(bytes))
        }) as fn(u64) -> (f64, u64));
        Self { job, entries, value }
    }

    #[inline(always)]
    pub fn at(&self, field: usize, entry: usize) -> &AtomicU64 {
        &self.entries[field * self.job.entries() + entry]
    }

    #[inline(always)]
    fn get(&self, field: usize, entry: usize) -> u64 {
        self.at(field, entry).load(Relaxed)
    }

    /// It needs the totals of the first sweep.
    pub fn scale(&self, region: usize) -> Scale {
        let keys = [!self.get(total::LEAST, region), self.get(total::GREATEST, region)];
        let [least, greatest] = keys.map(|key| (self.value)(key).0);
        let (area, factor) =
            (self.get(total::AREA, region), below_four(least.abs().max(greatest.abs())));
        let area_bits = (u64::BITS - area.leading_zeros()) as i32;
        let units = [56, 62].map(|bits| power_of_two(bits - area_bits));
        let spread = below_four(greatest * factor - least * factor);
        Scale { keys, least, greatest, area: area as f64, factor, spread, units }
    }

    /// That of two fields, before it is scaled back.
    fn sum(&self, scale: &Scale, field: usize, region: usize) -> f64 {
        let [high, low] = [field, field + 1].map(|field| self.get(field, region) as i64 as f64);
        (high + low / scale.units[1]) / scale.units[0]
    }

    /// Likewise. Rounding must not take it out of the region's range.
    pub fn mean(&self, scale: &Scale, region: usize) -> f64 {
        let mean = self.sum(scale, total::SUMS, region) / scale.area;
        mean.max(scale.least * scale.factor).min(scale.greatest * scale.factor)
    }
}

/// How a region's values become integers.
#[derive(Clone, Copy, Default)]
pub(super) struct Scale {
    /// Those of the least and the greatest.
    pub keys: [u64; 2],
    least: f64,
    greatest: f64,
    area: f64,
    /// Powers of two: one takes the values below 4, and the other then their deviations.
    pub factor: f64,
    pub spread: f64,
    /// The high field counts in parts of 1, and the low one in parts of those. Neither can overflow.
    units: [f64; 2],
}

impl Scale {
    /// A sum of scaled terms as the two fields.
    #[inline(always)]
    pub fn fixed(&self, sum: f64) -> [u64; 2] {
        let (exact, high) = (sum * self.units[0], (sum * self.units[0]).round_ties_even());
        [high, (exact - high) * self.units[1]].map(|part| part as i64 as u64)
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The power of two that takes a number to between 1 and 2, as far as one can.
fn below_four(number: f64) -> f64 {
    power_of_two((1023 - (number.to_bits() >> 52 & 0x7ff) as i32).clamp(-1022, 1022))
}

/// # Safety
/// The job's sweeps are done, and its results are writable.
pub(super) unsafe fn finish(job: &Job, element: DType) {
    // SAFETY: the caller vouches for the table.
    let totals = unsafe { Totals::new(job, element) };
    let [_, rows, columns] = job.labels.volume_shape().map(|length| length as u64);
    let finish = |region: usize| {
        let put = |field: usize, bits: u64| {
            let entry = field * job.regions as usize + region;
            // SAFETY: the caller vouches for the results, and each region comes once.
            unsafe { *host::pointer_to::<u64>(job.results).add(entry) = bits };
        };
        let (get, column) =
            (|field| totals.get(field, region), |axis: usize| job.columns[axis] as usize);
        let area = get(total::AREA);
        let if_present = |value: u64| if area > 0 { value } else { 0 };
        put(result::AREAS, area);
        for axis in 0..3 {
            let centroid = get(total::COORDINATES + axis) as f64 / area as f64;
            put(result::STARTS + column(axis), if_present(!get(total::STARTS + axis)));
            put(result::ENDS + column(axis), get(total::ENDS + axis));
            put(result::CENTROIDS + column(axis), centroid.to_bits());
        }
        if job.value_type.size == 0 {
            return;
        }
        let scale = totals.scale(region);
        let Scale { least, greatest, factor, spread, .. } = scale;
        let [sum, z, y, x, deviations] =
            array::from_fn(|at| totals.sum(&scale, total::SUMS + 2 * at, region));
        let is_finite = least.is_finite() && greatest.is_finite();
        let variance = deviations / scale.area / spread / factor / spread / factor;
        let statistics = match area {
            0 => [0.0, f64::NAN, f64::NAN],
            _ if !is_finite => [least + greatest, least + greatest, f64::NAN],
            _ => [sum / factor, totals.mean(&scale, region) / factor, variance],
        };
        for (field, value) in (result::SUMS..).zip(statistics) {
            put(field, value.to_bits());
        }
        for axis in 0..3 {
            let centre =
                if is_finite { [z, y, x][axis] / job.shrinks[axis] / sum } else { f64::NAN };
            put(result::CENTRES + column(axis), centre.to_bits());
        }
        for end in 0..2 {
            put(result::EXTREMES + end, if_present((totals.value)(scale.keys[end]).1));
            let index = if_present(!get(total::PLACES + end));
            let place = [index / columns / rows, index / columns % rows, index % columns];
            (0..3).for_each(|axis| put(result::PLACES + 3 * end + column(axis), place[axis]));
        }
    };
    host::for_parts(job.regions as usize, PART, |part| part.for_each(finish));
}

/// Adds a digit to each middle key, and after the last writes the medians.
///
/// # Safety
/// The job's table has the counts of that digit. Its middles and results are writable.
pub(super) unsafe fn pick_digits(job: &Job, element: DType) {
    // SAFETY: the caller vouches for the table.
    let totals = unsafe { Totals::new(job, element) };
    let pick = |region: usize| {
        // SAFETY: the caller vouches for the middles, and each region comes once.
        let Middles { prefixes, ranks } =
            unsafe { &mut *host::pointer_to::<Middles>(job.middles).add(region) };
        let count = |side: usize, digit: usize| totals.get(0, (2 * region + side) * DIGITS + digit);
        let (all, sides): (u64, _) = (
            (0..DIGITS).map(|it| count(0, it)).sum(),
            [0, usize::from(prefixes[0] != prefixes[1])],
        );
        if job.shift + DIGIT_BITS == 8 * job.value_type.size {
            *ranks = [all.saturating_sub(1) / 2, all / 2];
        }
        for ((prefix, rank), side) in prefixes.iter_mut().zip(ranks).zip(sides) {
            let mut digit = 0;
            while digit + 1 < DIGITS && *rank >= count(side, digit) {
                (*rank, digit) = (*rank - count(side, digit), digit + 1);
            }
            *prefix = *prefix << DIGIT_BITS | digit as u64;
        }
        if job.shift == 0 {
            let [low, high] = prefixes.map(|key| (totals.value)(key).0);
            let median = if all > 0 { low.midpoint(high) } else { f64::NAN };
            // SAFETY: as above, for the results.
            unsafe { *host::pointer_to::<f64>(job.results).add(region) = median };
        }
    };
    host::for_parts(job.regions as usize, PART, |part| part.for_each(pick));
}
