//! Candidates are collected, and whenever there are twice as many as are wanted, the worse half goes.
//! Few elements beat the rest after that.

use std::ops::Range;
use std::sync::Mutex;

use super::Job;
use crate::layout::Walk;
use crate::ops::array::keys::KeyLine;
use crate::pool::lock;
use crate::{Result, host};

/// Elements for one thread at a time.
const PART: usize = 1 << 16;

/// A key, which is inverted where the greatest are sought, and its index. The least are the best.
type Candidate = (u64, u64);

/// # Safety
/// The job's arrays are in host memory and not empty, and its indices may be written.
pub(super) unsafe fn run(job: &Job) -> Result<()> {
    let (last, length, k) = (job.last_axis(), job.length(), job.k());
    let walk = Walk::by_element([&job.values.without_axis(last), &job.indices.without_axis(last)]);
    let part_length = length.div_ceil(host::thread_count().div_ceil(walk.len())).max(PART);
    host::try_for_parts(walk.len(), PART.div_ceil(length), &|lines| {
        let mut best = Vec::new();
        for [start, out] in walk.positions(lines) {
            // SAFETY: the caller vouches for the line.
            let line = unsafe { KeyLine::new(job.element, start, job.values.byte_stride(last)) };
            if part_length >= length {
                find_best(job, line, 0..length, &mut best)?;
            } else {
                let all =
                    Mutex::new(host::collected(length.min(k * length.div_ceil(part_length)), [])?);
                host::try_for_parts(length, part_length, &|part| {
                    let mut own = Vec::new();
                    find_best(job, line, part, &mut own).map(|()| lock(&all).extend(own))
                })?;
                best = std::mem::take(&mut lock(&all));
                keep_best(&mut best, k);
            }
            best.sort_unstable();
            for (&(_, index), at) in best.iter().zip(0..) {
                // SAFETY: there are k of them, and this line's indices are this thread's.
                unsafe {
                    *host::pointer_to::<u64>(out).offset(at * job.indices.strides[last]) = index
                };
            }
        }
        Ok(())
    })
}

/// Fills `best` with at most k, in any order.
fn find_best(
    job: &Job,
    line: KeyLine,
    range: Range<usize>,
    best: &mut Vec<Candidate>,
) -> Result<()> {
    let (k, turn) = (job.k(), if job.seeks_least { 0 } else { u64::MAX });
    let (room, mut worst) = (2 * k + 16, None);
    best.clear();
    if best.capacity() < room.min(range.len()) {
        *best = host::collected(room.min(range.len()), [])?;
    }
    line.for_tiles(range, &mut |first, keys| {
        for (key, index) in keys.iter().map(|key| key ^ turn).zip(first as u64..) {
            if worst.is_none_or(|worst| key < worst) {
                best.push((key, index));
                if best.len() == room {
                    keep_best(best, k);
                    worst = Some(best[k - 1].0);
                }
            }
        }
    });
    keep_best(best, k);
    Ok(())
}

/// If there were more, the worst that is kept comes last.
fn keep_best(candidates: &mut Vec<Candidate>, k: usize) {
    if candidates.len() > k {
        candidates.select_nth_unstable(k - 1);
        candidates.truncate(k);
    }
}
