use ndarray::Ix1;

use super::Job;
use crate::layout::Walk;
use crate::{Integer, Real, Result, View, host};

/// The fewest columns for one thread, so that two seldom write one cache line.
const COLUMNS: usize = 32;

/// The fewest values that are worth a thread.
const PART: usize = 1 << 16;

/// Adds in the order of the indices, so only columns are shared among threads. Floats take Kahan's
/// compensation, as one element may get any number of terms.
///
/// # Safety
/// The job is of `T`s in host memory, with a value for each index. Those are within the target, which
/// may be written.
pub(super) unsafe fn add<T: Real, I: Integer>(job: &Job, indices: View<'_, I, Ix1>) -> Result<()> {
    let (arrays, is_float) = ([&job.target, &job.values], T::DTYPE.is_float());
    let columns = Walk::by_element(arrays.map(|it| it.without_axis(0)).each_ref());
    let [target_stride, value_stride] = arrays.map(|it| it.byte_stride(0));
    let (first_index, index_stride) = (indices.raw_address(), indices.strides()[0]);
    let (count, width) = (indices.len(), columns.len());
    // Only the pages that an index leads to are ever mapped.
    let mut excesses = host::zeroed_vec::<T>(if is_float { job.target.len() } else { 0 })?;
    let excesses = host::address_of(excesses.as_mut_ptr());
    let share = width.div_ceil(host::thread_count());
    host::for_parts(width, share.max(COLUMNS).max(PART / count), |part| {
        let mut first = part.start;
        for run in columns.runs(part) {
            let [target, values] = run.starts.map(host::pointer_to::<T>);
            for at in 0..count as isize {
                // SAFETY: the caller vouches for the arrays and the index, and the parts are disjoint.
                unsafe {
                    let index = (*host::pointer_to::<I>(first_index).offset(at * index_stride))
                        .into() as usize;
                    let to = target.byte_offset(index as isize * target_stride);
                    let from = values.byte_offset(at * value_stride);
                    for column in 0..run.length {
                        let sum = &mut *to.byte_offset(column as isize * run.byte_strides[0]);
                        let term = *from.byte_offset(column as isize * run.byte_strides[1]);
                        let excess = host::pointer_to::<T>(excesses)
                            .wrapping_add(index * width + first + column);
                        *sum = if is_float {
                            compensated(*sum, term, &mut *excess)
                        } else {
                            sum.plus(term)
                        };
                    }
                }
            }
            first += run.length;
        }
    });
    Ok(())
}

/// `excess` is what rounding has added to the sum so far.
#[inline(always)]
fn compensated<T: Real>(sum: T, term: T, excess: &mut T) -> T {
    let term = term.reduced_by(*excess);
    let next = sum.plus(term);
    let rounding = next.reduced_by(sum).reduced_by(term);
    *excess = if rounding.to_f64().is_finite() { rounding } else { T::zeroed() };
    next
}
