//! The caching allocator behind every queue, on both back ends.
//!
//! A freed block can be leased again at once, because work on one queue runs in order.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::{Bytes, Result, ensure, error};

/// Every block starts on, and is a multiple of, this many bytes.
pub(crate) const ALIGNMENT: usize = 256;

/// Locks a mutex whose data stays consistent even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Where a pool's blocks come from.
pub(crate) trait Source: Send + Sync {
    /// A block aligned to [`ALIGNMENT`], or an `OutOfMemory` error that says how much is free.
    fn allocate(&self, bytes: usize) -> Result<u64>;

    /// # Safety
    /// The block came from `allocate(bytes)`, and nothing will be enqueued on it again.
    unsafe fn release(&self, address: u64, bytes: usize);
}

/// What a device's pool holds, from [`Device::memory_stats`](crate::Device::memory_stats).
#[derive(Clone, Debug, Default)]
pub struct MemoryStats {
    in_use: usize,
    cached: usize,
    peak: usize,
    allocations: usize,
}

impl MemoryStats {
    /// Bytes that live arrays and scratch occupy.
    pub fn in_use(&self) -> usize {
        self.in_use
    }

    /// Bytes that were freed and are kept for reuse.
    pub fn cached(&self) -> usize {
        self.cached
    }

    /// The most bytes ever held at once, in use and cached together.
    pub fn peak(&self) -> usize {
        self.peak
    }

    /// How often the pool has had to ask the driver or the system for memory.
    pub fn allocations(&self) -> usize {
        self.allocations
    }
}

pub(crate) struct Pool {
    source: Box<dyn Source>,
    /// Freed blocks beyond this many bytes go straight back to the source.
    cache_capacity: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Size and address of each cached block.
    free: BTreeSet<(usize, u64)>,
    limit: Option<usize>,
    stats: MemoryStats,
}

/// A block that returns to its pool when dropped. It holds whatever its last user left.
pub(crate) struct Lease {
    pool: Arc<Pool>,
    address: u64,
    bytes: usize,
}

impl Pool {
    pub fn new(source: impl Source + 'static, cache_capacity: usize) -> Arc<Self> {
        Arc::new(Self { source: Box::new(source), cache_capacity, state: Mutex::default() })
    }

    pub fn lease(self: &Arc<Self>, wanted: usize) -> Result<Lease> {
        let bytes = wanted.max(1).checked_next_multiple_of(ALIGNMENT);
        let bytes =
            bytes.ok_or_else(|| error!(OutOfMemory, "cannot allocate {}", Bytes(wanted)))?;
        let mut state = lock(&self.state);
        // A larger block serves too, if it wastes at most an eighth.
        let fitting = (bytes, 0)..=(bytes.saturating_add(bytes / 8), u64::MAX);
        let (bytes, address) = match state.free.range(fitting).next().copied() {
            Some(block) => {
                state.free.remove(&block);
                state.stats.cached -= block.0;
                block
            }
            None => (bytes, self.allocate(&mut state, bytes)?),
        };
        let stats = &mut state.stats;
        stats.in_use += bytes;
        stats.peak = stats.peak.max(stats.in_use + stats.cached);
        let pool = Arc::clone(self);
        Ok(Lease { pool, address, bytes })
    }

    fn allocate(&self, state: &mut State, bytes: usize) -> Result<u64> {
        if let Some(limit) = state.limit {
            let room = limit.saturating_sub(state.stats.in_use);
            ensure!(
                bytes <= room,
                OutOfMemory,
                "wanted {}, but {} are free under the memory limit of {}; drop arrays or raise it",
                Bytes(bytes),
                Bytes(room),
                Bytes(limit)
            );
            self.shrink_cache(state, room - bytes);
        }
        let address = self.source.allocate(bytes).or_else(|_| {
            self.shrink_cache(state, 0);
            self.source.allocate(bytes)
        })?;
        state.stats.allocations += 1;
        Ok(address)
    }

    fn shrink_cache(&self, state: &mut State, at_most: usize) {
        while state.stats.cached > at_most
            && let Some((bytes, address)) = state.free.pop_last()
        {
            state.stats.cached -= bytes;
            // SAFETY: the block came from this source, and a cached block has no lease.
            unsafe { self.source.release(address, bytes) };
        }
    }

    pub fn trim(&self) {
        self.shrink_cache(&mut lock(&self.state), 0);
    }

    pub fn set_limit(&self, limit: Option<usize>) {
        let mut state = lock(&self.state);
        state.limit = limit;
        self.keep_within_bounds(&mut state);
    }

    pub fn limit(&self) -> Option<usize> {
        lock(&self.state).limit
    }

    fn keep_within_bounds(&self, state: &mut State) {
        let room = state.limit.unwrap_or(usize::MAX).saturating_sub(state.stats.in_use);
        self.shrink_cache(state, room.min(self.cache_capacity));
    }

    pub fn stats(&self) -> MemoryStats {
        lock(&self.state).stats.clone()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.trim();
    }
}

impl Lease {
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = lock(&self.pool.state);
        state.stats.in_use -= self.bytes;
        state.stats.cached += self.bytes;
        state.free.insert((self.bytes, self.address));
        self.pool.keep_within_bounds(&mut state);
    }
}
