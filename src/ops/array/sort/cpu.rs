use bytemuck::bytes_of;
use rayon::prelude::*;

use super::Writes;
use crate::layout::{self, Layout, Scratch};
use crate::ops::array::keys::{key_of, value_of};
use crate::{Device, Real, Result, host};

/// Elements for one thread at a time.
const PART: usize = 1 << 14;

/// # Safety
/// As for [`super::sort`], along the last axis of contiguous arrays that are not empty.
pub(super) unsafe fn sort<T: Real>(
    device: &Device,
    [input, out]: [&Layout; 2],
    writes: Writes,
) -> Result<()> {
    let length = input.shape[input.shape.len() - 1];
    // SAFETY: the caller vouches for the arrays, and the scratch has their shape.
    unsafe {
        if writes == Writes::Values {
            // The merge sort takes a buffer as long as each line that it works on.
            let lines_at_once = host::thread_count().min(input.len() / length);
            host::expect_room_for_infallible(lines_at_once * length * size_of::<T>())?;
            if input.start != out.start {
                layout::copy(device, out, input)?;
            }
            let lines = out.host_slice_mut::<T>().par_chunks_mut(length);
            host::parallel(|| lines.with_min_len(PART / length).for_each(sort_values));
            return Ok(());
        }
        // With its index, each key is different from all others, so an unstable sort will do.
        let (values, indices) = (input.host_slice::<T>(), out.host_slice_mut::<u64>());
        if size_of::<T>() <= 4 && length as u64 <= 1 << 32 {
            sort_pairs(values, indices, length, |key, index| key << 32 | index);
            let each = indices.par_iter_mut().with_min_len(PART);
            host::parallel(|| each.for_each(|it| *it &= u64::from(u32::MAX)));
        } else {
            let scratch = Scratch::new(device, size_of::<(u64, u64)>(), &input.shape)?;
            let pairs = scratch.layout.host_slice_mut();
            sort_pairs(values, pairs, length, |key, index| (key, index));
            let both = indices.par_iter_mut().zip(pairs).with_min_len(PART);
            host::parallel(|| both.for_each(|(index, pair)| *index = pair.1));
        }
    }
    Ok(())
}

/// The unstable sort is several times as fast. Only -0 and NaNs, which share keys, can show the difference.
fn sort_values<T: Real>(line: &mut [T]) {
    let owns_its_key = |it: &T| bytes_of(&value_of::<T>(key_of(*it))) == bytes_of(it);
    if const { T::DTYPE.is_integer() } || line.iter().all(owns_its_key) {
        line.par_sort_unstable_by_key(|it| it.rank());
    } else {
        line.par_sort_by_key(|&it| key_of(it));
    }
}

/// Fills each line of `pairs` from the keys and the indices of that line of values, and sorts it.
fn sort_pairs<T: Real, P: Ord + Send>(
    values: &[T],
    pairs: &mut [P],
    length: usize,
    paired: impl Fn(u64, u64) -> P + Sync,
) {
    let lines = pairs.par_chunks_mut(length).zip(values.par_chunks(length));
    host::parallel(|| {
        lines.with_min_len(PART / length).for_each(|(pairs, values)| {
            for ((pair, &value), index) in pairs.iter_mut().zip(values).zip(0..) {
                *pair = paired(key_of(value), index);
            }
            pairs.par_sort_unstable();
        })
    });
}
