//! The caching allocator behind every queue, on both back ends.
//!
//! A freed block can be leased again at once, because work on one queue runs in order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use crate::error::{Bytes, Result, ensure, error};

/// Every block starts on, and is a multiple of, this many bytes.
pub(crate) const ALIGNMENT: usize = 256;

/// A pool holds at most twice the most bytes that were ever wanted at once, and this many more.
const SPARE_BYTES: usize = 256 << 20;

/// What fills each new array and scratch block in tests, so that a read before any write shows in the
/// result. It is a NaN as an `f32` and as an `f64`, and no byte of it is zero.
pub(crate) const POISON: u32 = 0x7ffd_a5a5;

/// Whether new memory is filled with [`POISON`].
pub(crate) fn poisons() -> bool {
    static IS_SET: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("WARPLINE_TEST_POISON").is_some_and(|it| it == "1"));
    *IS_SET
}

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

    /// Is told that a block's lease has ended, before the block is used again.
    fn end_lease(&self, _address: u64) {}

    /// Waits for the work that has been enqueued on its blocks.
    fn wait(&self) -> Result<()> {
        Ok(())
    }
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
    /// The address of each cached block, by its size and then by when it was freed.
    free: BTreeMap<(usize, Reverse<u64>), u64>,
    /// The size of each of those, by when it was freed.
    by_age: BTreeMap<u64, usize>,
    /// How many leases have ended.
    clock: u64,
    /// The bytes that live leases asked for, which their blocks may exceed, and the peak of that.
    wanted: usize,
    most_wanted: usize,
    limit: Option<usize>,
    stats: MemoryStats,
}

/// A block that returns to its pool when dropped. It holds whatever its last user left.
pub(crate) struct Lease {
    pool: Arc<Pool>,
    address: u64,
    bytes: usize,
    wanted: usize,
    bypasses_cache: AtomicBool,
}

impl State {
    /// The smallest cached block within these sizes; of equals, the last that was freed.
    fn smallest(&self, least: usize, most: usize) -> Option<(usize, Reverse<u64>)> {
        Some(*self.free.range((least, Reverse(u64::MAX))..=(most, Reverse(0))).next()?.0)
    }

    fn take(&mut self, least: usize, most: usize) -> Option<(usize, u64)> {
        let key = self.smallest(least, most)?;
        self.stats.cached -= key.0;
        self.by_age.remove(&key.1.0);
        Some((key.0, self.free.remove(&key)?))
    }

    /// The cached bytes that may stay beside a new block of this size.
    fn room_beside(&self, bytes: usize) -> usize {
        let most_wanted = self.most_wanted.max(self.wanted.saturating_add(bytes));
        let most_held = most_wanted.saturating_mul(2).saturating_add(SPARE_BYTES);
        most_held.saturating_sub(self.stats.in_use).saturating_sub(bytes)
    }
}

impl Pool {
    pub fn new(source: impl Source + 'static, cache_capacity: usize) -> Arc<Self> {
        Arc::new(Self { source: Box::new(source), cache_capacity, state: Mutex::default() })
    }

    pub fn lease(self: &Arc<Self>, wanted: usize) -> Result<Lease> {
        let rounded = wanted.max(1).checked_next_multiple_of(ALIGNMENT);
        let wanted =
            rounded.ok_or_else(|| error!(OutOfMemory, "cannot allocate {}", Bytes(wanted)))?;
        let mut state = lock(&self.state);
        // A larger block serves too, if it wastes at most an eighth. Where a new one would evict
        // others, it may waste half, or a loop over several sizes would never stop allocating.
        let is_full = state.limit.is_none() && state.stats.cached > state.room_beside(wanted);
        let waste = if is_full { wanted } else { wanted / 8 };
        let (bytes, address) = match state.take(wanted, wanted.saturating_add(waste)) {
            Some(block) => block,
            None => (wanted, self.allocate(&mut state, wanted)?),
        };
        state.wanted += wanted;
        state.most_wanted = state.most_wanted.max(state.wanted);
        let stats = &mut state.stats;
        stats.in_use += bytes;
        stats.peak = stats.peak.max(stats.in_use + stats.cached);
        let pool = Arc::clone(self);
        Ok(Lease { pool, address, bytes, wanted, bypasses_cache: false.into() })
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
        self.shrink_cache(state, state.room_beside(bytes));
        let address = self.source.allocate(bytes).or_else(|_| {
            self.shrink_cache(state, 0);
            self.source.allocate(bytes)
        })?;
        state.stats.allocations += 1;
        Ok(address)
    }

    /// Releases the blocks that have been unused for longest.
    fn shrink_cache(&self, state: &mut State, at_most: usize) {
        while state.stats.cached > at_most
            && let Some((freed, bytes)) = state.by_age.pop_first()
            && let Some(address) = state.free.remove(&(bytes, Reverse(freed)))
        {
            state.stats.cached -= bytes;
            // SAFETY: the block came from this source, and a cached block has no lease.
            unsafe { self.source.release(address, bytes) };
        }
    }

    /// Whether a cached block would surely serve a lease of this size.
    pub fn has_block_for(&self, bytes: usize) -> bool {
        lock(&self.state).smallest(bytes, bytes.saturating_add(bytes / 8)).is_some()
    }

    /// Waits for its queue.
    pub fn wait(&self) -> Result<()> {
        self.source.wait()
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

    /// Has the block go back to its source when the lease ends.
    pub fn bypass_cache(&self) {
        self.bypasses_cache.store(true, Relaxed);
    }

    /// The size of the block, which may be more than was asked for.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pool.source.end_lease(self.address);
        let mut state = lock(&self.pool.state);
        state.stats.in_use -= self.bytes;
        state.wanted -= self.wanted;
        // A block that is too large to keep would only evict the others.
        if *self.bypasses_cache.get_mut() || self.bytes > self.pool.cache_capacity {
            drop(state);
            // SAFETY: the block came from this source, and its lease has ended.
            return unsafe { self.pool.source.release(self.address, self.bytes) };
        }
        state.stats.cached += self.bytes;
        state.clock += 1;
        let freed = state.clock;
        state.by_age.insert(freed, self.bytes);
        state.free.insert((self.bytes, Reverse(freed)), self.address);
        self.pool.keep_within_bounds(&mut state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    /// Has any amount, since nothing uses it.
    struct Imaginary;

    impl Source for Imaginary {
        fn allocate(&self, _: usize) -> Result<u64> {
            Ok(0)
        }

        unsafe fn release(&self, _: u64, _: usize) {}
    }

    fn cycle(pool: &Arc<Pool>, sizes: impl IntoIterator<Item = usize>) -> usize {
        sizes.into_iter().for_each(|mib| drop(pool.lease(mib * MIB).unwrap()));
        pool.stats().allocations()
    }

    #[test]
    fn it_holds_at_most_twice_its_peak_use_and_256_mib() {
        let (pool, mut random) = (Pool::new(Imaginary, usize::MAX), fastrand::Rng::with_seed(1));
        cycle(&pool, 1..=530);
        assert!(pool.stats().peak() <= (2 * 530 + 256) * MIB);
        let (mut live, mut peak_use) = (Vec::new(), 530);
        for _ in 0..5000 {
            let mib = random.usize(1..2000) >> random.usize(..8) | 1;
            live.push((mib, pool.lease(mib * MIB).unwrap()));
            peak_use = peak_use.max(live.iter().map(|lease| lease.0).sum());
            live.retain(|_| random.usize(..3) > 0);
            assert!(pool.stats().peak() <= (2 * peak_use + 256) * MIB);
        }
    }

    #[test]
    fn a_steady_loop_stops_allocating() {
        for sizes in [&[1000, 1300, 1700, 2200][..], &[900, 40, 700, 500, 1100, 300, 1400]] {
            let pool = Pool::new(Imaginary, usize::MAX);
            let settled = cycle(&pool, sizes.repeat(3));
            assert_eq!(cycle(&pool, sizes.repeat(10)), settled, "{sizes:?}");
        }
    }

    /// If each eviction looked at every block, this would take hours.
    #[test]
    fn a_million_blocks_are_evicted_one_by_one() {
        let pool = Pool::new(Imaginary, 500_000 * ALIGNMENT);
        drop(Vec::from_iter((0..1_500_000).map(|_| pool.lease(1).unwrap())));
        assert_eq!(pool.stats().cached(), 500_000 * ALIGNMENT);
    }

    #[test]
    fn the_stalest_blocks_go_first() {
        let pool = Pool::new(Imaginary, 1024 * MIB);
        drop(Vec::from_iter((0..1100).map(|_| pool.lease(MIB).unwrap())));
        assert_eq!(cycle(&pool, [64; 10]), 1101);
        // One that is too large to keep evicts nothing.
        assert_eq!(cycle(&pool, [1025, 64, 1]), 1102);
    }
}
