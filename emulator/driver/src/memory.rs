//! The cards' memory and pinned host memory, as blocks whose bounds every access is checked against.

use std::collections::BTreeMap;
use std::ops::Range;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use crate::control::{self, Resource};
use crate::settings::SETTINGS;
use crate::status::{Result, ensure, failure};

/// What new memory holds, so that a read before any write shows in the result. It is a NaN as an
/// `f32` and as an `f64`.
const POISON: [u8; 4] = 0x7ffd_a5a5_u32.to_ne_bytes();

/// Only this much of a block is poisoned, so that a test can fill a card without filling the host.
const MOST_POISONED: usize = 1 << 20;

/// The host cannot map such addresses, so it faults if it follows one.
const ADDRESSES: Range<u64> = 1 << 57..1 << 63;

/// Blocks start this far apart, so that no index of 32 bits leads from one to another.
const SPACING: u64 = 1 << 38;

const PAGE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Load,
    Store,
    Atomic,
}

/// Zeroed bytes that start on a page. They take none of the host's memory until they are touched.
pub struct Bytes {
    _storage: Vec<u8>,
    pub start: *mut u8,
}

impl Bytes {
    pub fn new(count: usize) -> Self {
        let mut _storage = vec![0; count + PAGE];
        let start = _storage.as_mut_ptr().map_addr(|start| start.next_multiple_of(PAGE));
        Self { _storage, start }
    }

    /// # Safety
    /// The range is within its bytes.
    pub unsafe fn fill(&self, mut range: Range<usize>, value: u8) {
        let pages = range.start.next_multiple_of(PAGE)..range.end / PAGE * PAGE;
        // SAFETY: the caller vouches for the range. The heap's pages read as zeros once discarded.
        unsafe {
            let discard = |at, bytes| libc::madvise(at, bytes, libc::MADV_DONTNEED) == 0;
            if value == 0
                && pages.len() > 16 << 20
                && discard(self.start.add(pages.start).cast(), pages.len())
            {
                self.start.add(pages.end).write_bytes(0, range.end - pages.end);
                range.end = pages.start;
            }
            self.start.add(range.start).write_bytes(value, range.len());
        }
    }
}

pub struct Block {
    pub address: u64,
    pub bytes: usize,
    /// None for pinned host memory, which every card can reach.
    pub card: Option<usize>,
    pub data: Bytes,
    /// Its name, if it is a module's variable.
    pub variable: Option<String>,
    /// The bytes of the array that warpline's pool has put here, which may be fewer than the block's.
    leased: AtomicUsize,
    is_retired: AtomicBool,
    /// For a card's block, when checking.
    pub written: Option<Written>,
    _reserved: Option<Reservation>,
}

// SAFETY: it is plain memory. As on a card, the program orders its own accesses.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

/// Which bits of a block hold a value that the program has given them.
pub struct Written {
    /// All bytes below this do, whatever the map says. Most arrays never need the map.
    prefix: AtomicUsize,
    /// A set bit for each that does.
    pub map: Bytes,
    /// The report of the first kernel that stored an unset value here.
    spoiler: Mutex<Option<String>>,
}

struct Heap {
    blocks: BTreeMap<u64, Arc<Block>>,
    /// Addresses are reused only once they run out, so that a use of freed memory faults.
    next_address: u64,
}

static HEAP: Mutex<Heap> =
    Mutex::new(Heap { blocks: BTreeMap::new(), next_address: ADDRESSES.start });
static USED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

pub fn free_bytes(card: usize) -> usize {
    let used = *USED.lock().unwrap().entry(card).or_default();
    if SETTINGS.is_integrated { 0 } else { SETTINGS.free_memory.saturating_sub(used) }
}

/// A share of a card's memory. Streams and modules take one too, as they do in the real driver.
pub struct Reservation {
    card: usize,
    bytes: usize,
}

impl Reservation {
    pub fn new(card: usize, bytes: usize) -> Result<Self> {
        control::count_allocation()?;
        let mut used = USED.lock().unwrap();
        let used = used.entry(card).or_default();
        let fits = SETTINGS.spills || bytes <= SETTINGS.free_memory - *used;
        ensure!(fits, OutOfMemory, "out of memory");
        *used += bytes;
        Ok(Self { card, bytes })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *USED.lock().unwrap().entry(self.card).or_default() -= self.bytes;
    }
}

impl Heap {
    fn free_address(&mut self) -> u64 {
        loop {
            let address = self.next_address;
            self.next_address += SPACING;
            if self.next_address == ADDRESSES.end {
                self.next_address = ADDRESSES.start;
            }
            if !self.blocks.contains_key(&address) {
                return address;
            }
        }
    }
}

/// On a card, or else pinned on the host.
pub fn allocate(card: Option<usize>, bytes: usize, variable: Option<String>) -> Result<Arc<Block>> {
    ensure!(bytes > 0, InvalidValue, "an allocation of no bytes");
    let _reserved = match card {
        Some(card) => Some(Reservation::new(card, bytes)?),
        None => control::count_allocation().map(|()| None)?,
    };
    let written = (SETTINGS.is_checked && card.is_some()).then(|| Written {
        prefix: 0.into(),
        map: Bytes::new(bytes),
        spoiler: Mutex::default(),
    });
    let (data, leased, is_retired) = (Bytes::new(bytes), bytes.into(), false.into());
    let mut heap = HEAP.lock().unwrap();
    let address = if card.is_some() { heap.free_address() } else { data.start.addr() as u64 };
    let block =
        Block { address, bytes, card, data, variable, leased, is_retired, written, _reserved };
    let block = heap.blocks.entry(address).or_insert(block.into()).clone();
    drop(heap);
    block.poison();
    Resource::Block.created();
    Ok(block)
}

/// It does not wait for queued work, which will fault if it uses the block.
pub fn release(address: u64) -> Result {
    let block = HEAP.lock().unwrap().blocks.remove(&address);
    ensure!(block.is_some(), InvalidValue, "{address:#x} starts no allocation");
    Resource::Block.destroyed();
    Ok(())
}

/// The block that an address was meant for, even if it has left that block's bounds.
pub fn nearest(address: u64) -> Option<Arc<Block>> {
    let heap = HEAP.lock().unwrap();
    if ADDRESSES.contains(&address.wrapping_add(SPACING / 2)) {
        return heap.blocks.get(&((address + SPACING / 2) / SPACING * SPACING)).cloned();
    }
    let (_, block) = heap.blocks.range(..=address).next_back()?;
    (address - block.address < (block.bytes + PAGE) as u64).then(|| block.clone())
}

/// The block that holds all these bytes.
pub fn find(address: u64, bytes: usize) -> Result<Arc<Block>> {
    let holds = |block: &Arc<Block>| {
        address.wrapping_sub(block.address).saturating_add(bytes as u64) <= block.bytes as u64
    };
    let missing = || failure!(IllegalAddress, "{bytes} bytes at {address:#x} are in no allocation");
    nearest(address).filter(holds).ok_or_else(missing)
}

impl Block {
    /// Where the host finds an address of this block.
    pub fn pointer_to(&self, address: u64) -> *mut u8 {
        self.data.start.wrapping_add((address - self.address) as usize)
    }

    /// Where these bytes lie within the block.
    pub fn range(&self, address: u64, bytes: usize) -> Range<usize> {
        let start = (address - self.address) as usize;
        start..start + bytes
    }

    /// The bytes that may be used, or nothing once its array has been dropped.
    pub fn leased(&self) -> Option<usize> {
        (!self.is_retired.load(Relaxed)).then(|| self.leased.load(Relaxed))
    }

    fn poison(&self) {
        let words = self.bytes.min(MOST_POISONED) / POISON.len();
        // SAFETY: the block has that many bytes, and no work is using them.
        unsafe { slice::from_raw_parts_mut(self.data.start.cast(), words) }.fill(POISON);
    }

    /// Makes it a new array of that many bytes, none of them written.
    pub fn renew(&self, bytes: usize) {
        self.poison();
        let Some(written) = &self.written else { return };
        // SAFETY: the map is as long as the block.
        unsafe { written.map.fill(0..bytes.min(self.bytes), 0) };
        written.prefix.store(0, Relaxed);
        *written.spoiler.lock().unwrap() = None;
        self.leased.store(bytes.min(self.bytes), Relaxed);
        self.is_retired.store(false, Relaxed);
    }

    pub fn retire(&self) {
        self.is_retired.store(SETTINGS.is_checked, Relaxed);
    }

    /// Gives the length of its array, if these bytes are part of that.
    pub fn expect_leased(&self, bytes: &Range<usize>) -> Result<usize> {
        let dropped = || failure!(IllegalAddress, "its array has been dropped");
        let length = self.leased().ok_or_else(dropped)?;
        let fits = bytes.end <= length;
        ensure!(fits, IllegalAddress, "bytes {bytes:?} are out of bounds of an array of {length}");
        Ok(length)
    }

    /// Checks a copy or a fill, and notes what it writes.
    pub fn record(&self, kind: Access, bytes: Range<usize>) -> Result {
        let length = self.expect_leased(&bytes)?;
        let Some(written) = &self.written else { return Ok(()) };
        let prefix = written.prefix();
        let rest = prefix.clamp(bytes.start, bytes.end)..bytes.end;
        if kind != Access::Store {
            // SAFETY: the map is as long as the block.
            let map =
                unsafe { slice::from_raw_parts(written.map.start.add(rest.start), rest.len()) };
            if map.iter().fold(!0, |all, bits| all & bits) != !0 {
                let at = rest.start + map.iter().take_while(|&&bits| bits == !0).count();
                let spoiler = written.spoiler.lock().unwrap();
                let cause = spoiler.as_ref().map_or(String::new(), |it| format!(", after {it}"));
                let place = format!("byte {at} of an array of {length}");
                return Err(failure!(LaunchFailed, "it reads unwritten memory at {place}{cause}"));
            }
        } else if bytes.start > prefix {
            // SAFETY: as above.
            unsafe { written.map.fill(rest, !0) };
        }
        if bytes.start <= prefix {
            written.prefix.fetch_max(bytes.end, Relaxed);
        }
        Ok(())
    }

    /// Copies which bits are written, for a copy within the cards that has been recorded as a store.
    pub fn inherit(&self, to: Range<usize>, source: &Self, from: Range<usize>) {
        let (Some(own), Some(theirs)) = (&self.written, &source.written) else { return };
        let skipped = theirs.prefix().clamp(from.start, from.end) - from.start;
        if skipped < from.len() {
            own.cut_prefix(to.start + skipped);
            // SAFETY: each map is as long as its block.
            unsafe {
                let from = theirs.map.start.add(from.start + skipped);
                from.copy_to(own.map.start.add(to.start + skipped), to.len() - skipped);
            }
        }
    }
}

impl Written {
    pub fn prefix(&self) -> usize {
        self.prefix.load(Relaxed)
    }

    /// Has the map speak for the bytes from `at` on.
    pub fn cut_prefix(&self, at: usize) {
        let prefix = self.prefix.fetch_min(at, Relaxed);
        // SAFETY: the prefix is within the block, and so within the map.
        unsafe { self.map.fill(at.min(prefix)..prefix, !0) };
    }

    pub fn blame(&self, report: impl FnOnce() -> String) {
        self.spoiler.lock().unwrap().get_or_insert_with(report);
    }
}
