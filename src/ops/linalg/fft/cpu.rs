use std::any::{Any, TypeId};
use std::slice;
use std::sync::{Arc, LazyLock, Mutex};

use lru::LruCache;
use num_complex::Complex;
use realfft::RealFftPlanner;
use rustfft::{FftDirection, FftNum, FftPlanner};

use crate::driver::{Direction, KEPT_PLANS, Transforms};
use crate::error::{Result, error};
use crate::pool::lock;
use crate::{Element, host};

/// Values for one thread at a time.
const PART: usize = 1 << 14;

/// A plan's tables grow with its length, so longer ones are not kept.
const LONGEST_KEPT: usize = 1 << 20;

/// The most values that making a plan takes for each of its length, which is where that is prime.
const TABLES: usize = 12;

type Plans = LruCache<(TypeId, Direction, usize), Arc<dyn Any + Send + Sync>>;

/// rustfft's planners keep every plan for good, so each is used once and this keeps the last few.
fn plan<T, P: Clone + Send + Sync + 'static>(
    direction: Direction,
    length: usize,
    make: impl FnOnce() -> P,
) -> Result<P> {
    static PLANS: LazyLock<Mutex<Plans>> = LazyLock::new(|| Mutex::new(LruCache::new(KEPT_PLANS)));
    let key = (TypeId::of::<P>(), direction, length);
    if let Some(plan) = lock(&PLANS).get(&key).and_then(|plan| plan.downcast_ref::<P>()) {
        return Ok(plan.clone());
    }
    host::expect_room_for_infallible(length.saturating_mul(TABLES * size_of::<Complex<T>>()))?;
    let plan = make();
    if length <= LONGEST_KEPT {
        lock(&PLANS).put(key, Arc::new(plan.clone()));
    }
    Ok(plan)
}

/// # Safety
/// As for [`Stream::transform`](crate::driver::Stream::transform), in host memory and with one
/// length.
pub(super) unsafe fn run(transforms: &Transforms, from: u64, to: u64) -> Result<()> {
    // SAFETY: the caller vouches for the rows, which have that precision.
    unsafe {
        if transforms.is_double {
            rows::<f64>(transforms, from, to)
        } else {
            rows::<f32>(transforms, from, to)
        }
    }
}

/// # Safety
/// `start` begins more than `index` rows of `length` values, and nothing else uses that row.
unsafe fn row<'a, T>(start: u64, index: usize, length: usize) -> &'a mut [T] {
    // SAFETY: the caller vouches for the row.
    unsafe { slice::from_raw_parts_mut(host::pointer_to::<T>(start).add(index * length), length) }
}

/// # Safety
/// As for [`run`].
unsafe fn rows<T: FftNum + Element>(transforms: &Transforms, from: u64, to: u64) -> Result<()> {
    let (direction, length) = (transforms.direction, transforms.lengths[0]);
    let half = length / 2 + 1;
    let refused = |cause| error!(InvalidArgument, "{cause}");
    // SAFETY: the caller vouches for the rows, and each is given to one call.
    unsafe {
        match direction {
            Direction::Forward | Direction::Inverse => {
                let sign = match direction {
                    Direction::Forward => FftDirection::Forward,
                    _ => FftDirection::Inverse,
                };
                let plan = plan::<T, _>(direction, length, || {
                    FftPlanner::<T>::new().plan_fft(length, sign)
                })?;
                for_rows(transforms, plan.get_inplace_scratch_len(), |index, scratch| {
                    let values = row::<Complex<T>>(to, index, length);
                    if from != to {
                        let source = host::pointer_to::<Complex<T>>(from).add(index * length);
                        values.copy_from_slice(slice::from_raw_parts(source, length));
                    }
                    plan.process_with_scratch(values, scratch);
                    Ok(())
                })
            }
            Direction::FromReal => {
                let plan = plan::<T, _>(direction, length, || {
                    RealFftPlanner::<T>::new().plan_fft_forward(length)
                })?;
                for_rows(transforms, half + plan.get_scratch_len(), |index, scratch| {
                    // realfft overwrites its input.
                    let (copy, scratch) = scratch.split_at_mut(half);
                    let copy = &mut bytemuck::cast_slice_mut::<_, T>(copy)[..length];
                    let source = host::pointer_to::<T>(from).add(index * length);
                    copy.copy_from_slice(slice::from_raw_parts(source, length));
                    plan.process_with_scratch(copy, row(to, index, half), scratch).map_err(refused)
                })
            }
            Direction::ToReal => {
                let plan = plan::<T, _>(direction, length, || {
                    RealFftPlanner::<T>::new().plan_fft_inverse(length)
                })?;
                for_rows(transforms, plan.get_scratch_len(), |index, scratch| {
                    let (spectrum, signal) =
                        (row::<Complex<T>>(from, index, half), row(to, index, length));
                    // No real signal gives these an imaginary part, and realfft refuses one.
                    for at in [0, if length % 2 == 0 { half - 1 } else { 0 }] {
                        spectrum[at].im = T::zero();
                    }
                    plan.process_with_scratch(spectrum, signal, scratch).map_err(refused)
                })
            }
        }
    }
}

fn for_rows<T: Element>(
    transforms: &Transforms,
    scratch_length: usize,
    work: impl Fn(usize, &mut [Complex<T>]) -> Result<()> + Sync,
) -> Result<()> {
    let of_part = |mut rows: std::ops::Range<usize>| {
        let mut scratch = host::zeroed_vec(scratch_length)?;
        rows.try_for_each(|index| work(index, &mut scratch))
    };
    let rows_in_part = PART.div_ceil(transforms.lengths[0]);
    host::try_for_parts(transforms.batch, rows_in_part, &of_part)
}
