//! Quantiles, by radix selection.
//!
//! The key of the element of some rank is found a digit at a time, from the top. Each pass counts the
//! next digit of the keys that start with the digits found so far. So the array is only read.

use std::iter::repeat;

use bytemuck::NoUninit;
use ndarray::Dimension;

use super::{Binner, packed, tally};
use crate::driver::Argument;
use crate::dtype::{DType, with_type};
use crate::error::{Result, during, ensure};
use crate::layout::Layout;
use crate::number::sealed::Number as _;
use crate::ops::array::keys::{kernel_type, key_of, value_of};
use crate::{Device, DeviceArray, Real, Storage, host};

/// Three digits make 32 bits, and the counts of a few prefixes fit in shared memory.
const DIGIT_BITS: u32 = 11;

/// The ranks that one pass follows, which bounds its counts at 8 MiB.
const MOST_RANKS: usize = 512;

/// `Digits` in cuda/ops/array/counting.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Digits {
    prefixes: u64,
    least: u64,
    greatest: u64,
    flip: u64,
    shift: u32,
    bits: u32,
}

struct Pass<'a> {
    digits: Digits,
    /// Rising.
    prefixes: &'a [u64],
}

impl<T: Real> Binner<T> for Pass<'_> {
    #[inline(always)]
    fn bin_of(&self, value: T) -> usize {
        let (key, bits) = (key_of(value) >> self.digits.shift, self.digits.bits);
        let found = self.prefixes.binary_search(&(key >> bits));
        found.map_or(usize::MAX, |index| index << bits | key as usize & ((1 << bits) - 1))
    }

    fn kernel(&self) -> (&'static str, DType, &dyn Argument) {
        ("next_digits", kernel_type(DType::of::<T>()).0, &self.digits)
    }
}

impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The value that the share `q` of the elements lies below, by NumPy's linear rule: 0.5 gives the
    /// median. A NaN anywhere gives NaN. It reads the array a few times without sorting or copying
    /// it, and waits for the queue.
    ///
    /// ```
    /// let times = warpline::Device::best().upload_slice(&[40_u16, 10, 30, 20])?;
    /// assert_eq!((times.quantile(0.5)?, times.quantiles(&[0.0, 0.75])?), (25.0, vec![10.0, 32.5]));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `q` is outside 0 to 1, or the array is empty.
    pub fn quantile(&self, q: f64) -> Result<T::Mean> {
        Ok(self.quantiles(&[q])?[0])
    }

    /// [`quantile`](Self::quantile) for several shares, in the same passes.
    pub fn quantiles(&self, qs: &[f64]) -> Result<Vec<T::Mean>> {
        during("quantile", || {
            let has_nan = || Ok(self.max()?.to_f64().is_nan());
            // SAFETY: the values are this array's.
            let found = unsafe { quantiles(self.erased(), T::DTYPE, qs, &has_nan) }?;
            host::collected(found.len(), found.into_iter().map(f64::converted))
        })
    }
}

/// # Safety
/// The values are readable on the device, and have this type.
unsafe fn quantiles(
    (device, values): (&Device, &Layout),
    element: DType,
    qs: &[f64],
    has_nan: &dyn Fn() -> Result<bool>,
) -> Result<Vec<f64>> {
    for q in qs {
        ensure!((0.0..=1.0).contains(q), InvalidArgument, "q is {q:?}, outside 0 to 1");
    }
    let count = values.len();
    ensure!(count > 0, Empty, "shape {:?} has no elements", &values.shape[..]);
    let places = qs.iter().map(|q| q * (count - 1) as f64);
    let around = |place: f64| [place.floor() as u64, place.ceil() as u64];
    let mut ranks = host::collected(2 * qs.len(), places.clone().flat_map(around))?;
    ranks.sort_unstable();
    ranks.dedup();

    // SAFETY: the caller vouches for the values.
    let values = unsafe { packed(device, values) }?;
    let mut found = host::collected(ranks.len(), [])?;
    for ranks in ranks.chunks(MOST_RANKS) {
        // SAFETY: as above, and every rank is below their number.
        let (keys, may_have_nan) = unsafe { select(device, &values.layout, element, ranks) }?;
        if may_have_nan && has_nan()? {
            return host::collected(qs.len(), repeat(f64::NAN));
        }
        found.extend(
            keys.into_iter().map(|key| with_type!(element, |T: Real| value_of::<T>(key).to_f64())),
        );
    }
    let value = |rank| found[ranks.partition_point(|&other| other < rank)];
    host::collected(qs.len(), places.map(|it| between(around(it).map(value), it.fract())))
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

/// The keys that a sort would put at these rising ranks, and whether any key starts as NaN's does.
///
/// # Safety
/// The values are contiguous and of this type on `device`, and more than any rank.
unsafe fn select(
    device: &Device,
    values: &Layout,
    element: DType,
    ranks: &[u64],
) -> Result<(Vec<u64>, bool)> {
    // For each rank, the digits so far, and its rank among the keys that start with them.
    let (mut keys, mut ranks) = (vec![0; ranks.len()], ranks.to_vec());
    let (mut shift, mut may_have_nan) = (8 * element.size() as u32, None);
    while shift > 0 {
        let (bits, mut prefixes) = (shift.min(DIGIT_BITS), keys.clone());
        shift -= bits;
        prefixes.dedup();
        let list = (prefixes.len() > 1).then(|| device.upload_slice(&prefixes)).transpose()?;
        let digits = Digits {
            prefixes: list.as_ref().map_or(0, DeviceArray::raw_address),
            least: prefixes[0],
            greatest: prefixes[prefixes.len() - 1],
            flip: kernel_type(element).1,
            shift,
            bits,
        };
        let counts = device.zeros::<u64, _>(prefixes.len() << bits)?;
        // SAFETY: the caller vouches for the values, and the counts are new.
        unsafe {
            let pass = Pass { digits, prefixes: &prefixes };
            with_type!(element, |T: Real| tally::<T>(device, values, counts.layout(), &pass))
        }?;
        let counts = counts.to_vec()?;
        may_have_nan.get_or_insert(element.is_float() && counts[counts.len() - 1] > 0);
        for (key, rank) in keys.iter_mut().zip(&mut ranks) {
            let own = &counts[prefixes.partition_point(|other| other < key) << bits..][..1 << bits];
            let passed =
                own.iter().map_while(|&count| rank.checked_sub(count).map(|it| *rank = it));
            *key = *key << bits | passed.count() as u64;
        }
    }
    Ok((keys, may_have_nan == Some(true)))
}

crate::driver::mirrored! {
    "ops/array/counting.cu" { Digits { prefixes, least, greatest, flip, shift, bits } }
}
