use ndarray::Ix1;

use super::Job;
use crate::layout::Walk;
use crate::{Integer, Real, View, host};

/// The fewest columns for one thread, so that two seldom write one cache line.
const COLUMNS: usize = 32;

/// The fewest values that are worth a thread.
const PART: usize = 1 << 16;

/// Adds in the order of the indices, as NumPy does. So only columns are shared among threads.
///
/// # Safety
/// The job is of `T`s in host memory, with a value for each index. Those are within the target, which
/// may be written.
pub(super) unsafe fn add<T: Real, I: Integer>(job: &Job, indices: View<'_, I, Ix1>) {
    let arrays = [&job.target, &job.values];
    let columns = Walk::by_element(arrays.map(|it| it.without_axis(0)).each_ref());
    let [target_stride, value_stride] = arrays.map(|it| it.byte_stride(0));
    let (first_index, index_stride) = (indices.raw_address(), indices.strides()[0]);
    let count = indices.len();
    let share = columns.len().div_ceil(rayon::current_num_threads());
    host::for_parts(columns.len(), share.max(COLUMNS).max(PART / count), |part| {
        for run in columns.runs(part) {
            let [target, values] = run.starts.map(host::pointer_to::<T>);
            for at in 0..count as isize {
                // SAFETY: the caller vouches for the arrays and the index, and the parts are disjoint.
                unsafe {
                    let index = *host::pointer_to::<I>(first_index).offset(at * index_stride);
                    let to = target.byte_offset(index.into() as isize * target_stride);
                    let from = values.byte_offset(at * value_stride);
                    for column in 0..run.length as isize {
                        let to = to.byte_offset(column * run.byte_strides[0]);
                        *to = (*to).plus(*from.byte_offset(column * run.byte_strides[1]));
                    }
                }
            }
        }
    });
}
