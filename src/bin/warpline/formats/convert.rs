//! Computed values as the samples of an output.

use std::borrow::Cow;

use anyhow::Result;
use rayon::prelude::*;

use super::scalar::{Native, Scalar, Stored};
use crate::memory;

/// How many values a thread converts at once, in its cache.
const BATCH: usize = 4096;

/// The values rounded and clamped to a type, and how many were clamped.
///
/// NaN becomes `no_data`. Without that, it becomes an integer's 0 and counts as clamped.
pub fn convert(
    values: Stored<'_>,
    to: Scalar,
    no_data: Option<f64>,
) -> Result<(Cow<'_, [u8]>, usize)> {
    let from = values.scalar;
    if from == to && (no_data.is_none() || !from.is_float()) {
        return Ok((values.bytes.into(), 0));
    }
    let mut samples = memory::zeroed(&[values.bytes.len() / from.size(), to.size()])?;
    let batches = values.bytes.par_chunks(BATCH * from.size());
    let clamped = batches.zip(samples.par_chunks_mut(BATCH * to.size())).map(|(bytes, samples)| {
        let mut numbers = Vec::with_capacity(BATCH);
        Stored { bytes, ..values }.for_each(|number| numbers.push(f64::from_number(number)));
        convert_batch(&mut numbers, to, no_data, samples)
    });
    let clamped = clamped.sum();
    Ok((samples.into(), clamped))
}

fn convert_batch(numbers: &mut [f64], to: Scalar, no_data: Option<f64>, out: &mut [u8]) -> usize {
    let ((least, greatest), mut clamped) = (to.limits(), 0);
    for number in numbers.iter_mut() {
        if !to.is_float() {
            let rounded = number.round();
            *number = rounded.clamp(least, greatest);
            clamped += usize::from(*number != rounded && !(number.is_nan() && no_data.is_some()));
        } else if no_data.is_some() {
            // This turns -0 into 0, so that equal values have equal bytes below.
            *number += 0.0;
        }
    }
    to.store(numbers, out);
    if let Some(blank) = no_data.map(|value| to.bytes_of(value)) {
        let lowest = if cfg!(target_endian = "big") { to.size() - 1 } else { 0 };
        for (sample, number) in out.chunks_exact_mut(to.size()).zip(numbers) {
            if number.is_nan() {
                sample.copy_from_slice(&blank);
            } else if *sample == *blank {
                // A true result must not pass for no data, so it moves to the type's next value.
                sample[lowest] ^= 1;
            }
        }
    }
    clamped
}
