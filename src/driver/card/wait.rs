//! Waits that start by spinning and go on to sleep. The driver's own spin for as long as they last.

use std::time::{Duration, Instant};
use std::{hint, thread};

use cudarc::driver::sys;

use super::start_up::check;
use crate::Result;

/// The shortest sleep is about 50 µs, which is a hundredth of this.
const SPINNING: Duration = Duration::from_millis(5);

const LONGEST_SLEEP: Duration = Duration::from_millis(2);

/// Between two queries, so that other threads can take the driver's lock.
const PAUSES: usize = 8;

pub(in crate::driver) const ACTION: &str = "finish the queued work";

/// What the status of `cuStreamQuery` or `cuEventQuery` says.
pub(in crate::driver) fn is_done(status: sys::CUresult) -> Result<bool> {
    match status {
        sys::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
        status => check(status, ACTION).map(|()| true),
    }
}

/// Says whether it was done within the limit. It is late by about a hundredth of the wait at most.
pub(in crate::driver) fn poll(limit: Duration, is_done: impl Fn() -> Result<bool>) -> Result<bool> {
    let start = Instant::now();
    while !is_done()? {
        match start.elapsed() {
            waited if waited > limit => return Ok(false),
            waited if waited > SPINNING => thread::sleep(LONGEST_SLEEP.min(waited / 100)),
            _ => (0..PAUSES).for_each(|_| hint::spin_loop()),
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// No load on the machine can make a sleep shorter, so the bound always holds.
    #[test]
    fn a_long_wait_sleeps_between_its_queries() {
        let (start, late_queries) = (std::cell::LazyCell::new(Instant::now), Cell::new(0));
        let query = || {
            late_queries.set(late_queries.get() + usize::from(start.elapsed() > 10 * SPINNING));
            Ok(start.elapsed() > 20 * SPINNING)
        };
        assert!(poll(Duration::MAX, query).unwrap());
        assert!(late_queries.get() < 2000, "{late_queries:?}");
        assert!(!poll(Duration::ZERO, || Ok(false)).unwrap());
    }
}
