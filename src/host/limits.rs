//! How much memory the machine, the container and the process's own limits leave.

use std::sync::LazyLock;

use sysinfo::{CGroupLimits, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::error::{Bytes, Error, Result, error};

/// Allocations up to this size skip the comparison with the machine's memory.
const SURELY_FITS: usize = 1 << 26;

/// Nothing where the system does not say.
fn measure(figure: impl FnOnce(&mut System) -> u64) -> Option<usize> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    figure(&mut system).try_into().ok().filter(|&bytes| bytes > 0)
}

/// Of the group that this process is in, which need not be the one at the root.
fn control_group(system: &mut System) -> Option<CGroupLimits> {
    let own = sysinfo::get_current_pid().ok()?;
    let (which, nothing) = (ProcessesToUpdate::Some(&[own]), ProcessRefreshKind::nothing());
    system.refresh_processes_specifics(which, false, nothing.without_tasks());
    system.process(own)?.cgroup_limits().or_else(|| system.cgroup_limits())
}

/// What `ulimit -v` and `ulimit -d` leave.
#[cfg(target_os = "linux")]
fn room_within_rlimits() -> usize {
    // Each resource comes with the column of /proc/self/statm that counts its pages.
    let room = |(resource, column)| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the pointer is to a local.
        unsafe { libc::getrlimit(resource, &mut limit) };
        let limit = (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)?;
        let counts = std::fs::read_to_string("/proc/self/statm").ok()?;
        let pages: usize = counts.split(' ').nth(column)?.parse().ok()?;
        // SAFETY: it has no preconditions.
        Some(limit.saturating_sub(pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize))
    };
    [(libc::RLIMIT_AS, 0), (libc::RLIMIT_DATA, 5)]
        .into_iter()
        .filter_map(room)
        .min()
        .unwrap_or(usize::MAX)
}

#[cfg(not(target_os = "linux"))]
fn room_within_rlimits() -> usize {
    usize::MAX
}

pub(crate) fn total_memory() -> usize {
    measure(|system| system.total_memory()).unwrap_or(0)
}

/// Unbounded where the system does not say.
pub(crate) fn free_memory() -> usize {
    let free = measure(|system| {
        // A group's own count of free memory takes the file cache for used.
        let in_group = control_group(system).map(|it| it.total_memory.saturating_sub(it.rss));
        system.available_memory().min(in_group.unwrap_or(u64::MAX))
    });
    free.unwrap_or(usize::MAX).min(room_within_rlimits())
}

/// Systems that overcommit grant any size, and kill the process when it is touched.
pub(crate) fn expect_room_for(bytes: usize) -> Result<()> {
    static CAPACITY: LazyLock<usize> = LazyLock::new(|| {
        let capacity = measure(|system| {
            let in_group = control_group(system).map(|group| group.total_memory);
            in_group.unwrap_or(system.total_memory()) + system.total_swap()
        });
        capacity.unwrap_or(usize::MAX)
    });
    if bytes <= SURELY_FITS || bytes <= *CAPACITY { Ok(()) } else { Err(out_of_memory(bytes)) }
}

/// For code that aborts where an allocation is refused, as most of Rust's does.
pub(crate) fn expect_room_for_infallible(bytes: usize) -> Result<()> {
    expect_room_for(bytes)?;
    if bytes <= room_within_rlimits() { Ok(()) } else { Err(out_of_memory(bytes)) }
}

pub(super) fn out_of_memory(bytes: usize) -> Error {
    error!(
        OutOfMemory,
        "wanted {} of host memory, which has {} free; work in smaller parts, or raise any \
         limit on this process",
        Bytes(bytes),
        Bytes(free_memory())
    )
}
