use super::{Job, Merge};
use crate::dtype::with_type;
use crate::layout::{Layout, Walk};
use crate::{Real, Result, host};

/// The fewest columns for one thread, so that two seldom write one cache line.
const COLUMNS: usize = 32;

/// The fewest values that are worth a thread.
const PART: usize = 1 << 16;

/// Where the target is this many times as long as the indices, only what they name gets a compensation.
const SPARSE: usize = 16;

/// Merges in the order of the indices, so only columns are shared among threads. Floats take Kahan's
/// compensation, as one element may get any number of terms.
///
/// # Safety
/// The job is in host memory, with a value for each index. Those are integers along one axis, and are
/// within the target, which may be written.
pub(super) unsafe fn run(job: &Job, indices: &Layout) -> Result<()> {
    // SAFETY: the caller vouches for the arrays, and the job has that type.
    unsafe { with_type!(job.element, |T: Real| run_as::<T>(job, indices)) }
}

/// # Safety
/// As for [`run`], with a job of `T`s.
unsafe fn run_as<T: Real>(job: &Job, indices: &Layout) -> Result<()> {
    let (arrays, is_float) =
        ([&job.target, &job.values], T::DTYPE.is_float() && job.merge == Merge::Add);
    let columns = Walk::by_element(arrays.map(|it| it.without_axis(0)).each_ref());
    let [target_stride, value_stride] = arrays.map(|it| it.byte_stride(0));
    let (first_index, index_stride) = (indices.start, indices.byte_stride(0));
    let index_size = indices.element_size;
    let (count, width) = (indices.len(), columns.len());
    // SAFETY: the caller vouches for the indices.
    let index = |at: isize| unsafe {
        index_at(host::pointer_to::<u8>(first_index).offset(at * index_stride), index_size)
    };
    // For each index, the position of one that equals it.
    let mut rows = Vec::new();
    if is_float && count < job.target.shape[0] / SPARSE {
        let mut order = host::collected(count, (0..count).map(|at| (index(at as isize), at)))?;
        order.sort_unstable();
        rows = host::zeroed_vec::<usize>(count)?;
        order
            .chunk_by(|a, b| a.0 == b.0)
            .for_each(|equal| equal.iter().for_each(|it| rows[it.1] = equal[0].1));
    }
    let excess_rows = if rows.is_empty() { job.target.shape[0] } else { count };
    let mut excesses = host::zeroed_vec::<T>(if is_float { excess_rows * width } else { 0 })?;
    let excesses = host::address_of(excesses.as_mut_ptr());
    let share = width.div_ceil(host::thread_count());
    host::for_parts(width, share.max(COLUMNS).max(PART / count), |part| {
        let mut first = part.start;
        for run in columns.runs(part) {
            let [target, values] = run.starts.map(host::pointer_to::<T>);
            for at in 0..count as isize {
                // SAFETY: the caller vouches for the arrays and the index, and the parts are disjoint.
                unsafe {
                    let index = index(at);
                    let row = rows.get(at as usize).copied().unwrap_or(index);
                    let to = target.byte_offset(index as isize * target_stride);
                    let from = values.byte_offset(at * value_stride);
                    for column in 0..run.length {
                        let sum = &mut *to.byte_offset(column as isize * run.byte_strides[0]);
                        let term = *from.byte_offset(column as isize * run.byte_strides[1]);
                        let excess = host::pointer_to::<T>(excesses)
                            .wrapping_add(row * width + first + column);
                        let is_nan = T::nan_among([term; 2]).is_some();
                        *sum = match job.merge {
                            Merge::Add if is_float => compensated(*sum, term, &mut *excess),
                            Merge::Add => sum.plus(term),
                            Merge::Least if term < *sum || is_nan => term,
                            Merge::Greatest if term > *sum || is_nan => term,
                            _ => *sum,
                        };
                    }
                }
            }
            first += run.length;
        }
    });
    Ok(())
}

/// # Safety
/// It points to an integer of that many bytes, which is not negative.
#[inline(always)]
unsafe fn index_at(at: *const u8, size: usize) -> usize {
    // SAFETY: the caller vouches for it.
    unsafe {
        match size {
            1 => usize::from(*at),
            2 => usize::from(*at.cast::<u16>()),
            4 => *at.cast::<u32>() as usize,
            _ => *at.cast::<u64>() as usize,
        }
    }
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
