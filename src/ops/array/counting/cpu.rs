use std::ops::Range;
use std::sync::Mutex;

use super::Binner;
use crate::pool::lock;
use crate::{Real, Result, host};

/// The fewest values that are worth a thread.
const PART: usize = 1 << 16;

/// Neighbouring values go to different copies of the counts, so that equal ones need not wait for
/// each other.
const COPIES: usize = 4;

pub(super) fn tally<T: Real>(
    values: &[T],
    counts: &mut [u64],
    binner: &impl Binner<T>,
) -> Result<()> {
    let bins = counts.len();
    let part = values.len().div_ceil(host::thread_count()).max(PART);
    // Copies would cost more than the counting.
    if part.min(values.len()) < COPIES * bins {
        for &value in values {
            counts.get_mut(binner.bin_of(value)).into_iter().for_each(|count| *count += 1);
        }
        return Ok(());
    }
    let counts = Mutex::new(counts);
    let count_part = |part: Range<usize>| {
        let mut own = host::zeroed_vec::<[u64; COPIES]>(bins + 1)?;
        for (index, &value) in values[part].iter().enumerate() {
            own[binner.bin_of(value).min(bins)][index % COPIES] += 1;
        }
        lock(&counts).iter_mut().zip(own).for_each(|(sum, own)| *sum += own.iter().sum::<u64>());
        Ok(())
    };
    host::try_for_parts(values.len(), part, &count_part)
}
