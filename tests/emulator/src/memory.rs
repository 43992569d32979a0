//! The cards' memory and pinned host memory, as blocks whose bounds every access is checked against.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::card::SETTINGS;
use crate::control::{self, Resource};
use crate::status::{Result, ensure, failure};

/// What new memory holds, so that a read before any write shows in the result.
pub const POISON: u8 = 0xa5;

/// A fill with this word is warpline's way to spoil a block that it reuses; `POISON` in src/pool.rs.
pub const POOL_POISON: u32 = 0x7ffd_a5a5;

/// Only this much of a block is poisoned, so that a test can fill a card without filling the host.
const MOST_POISONED: usize = 4 << 20;

/// The host cannot map such addresses, so it faults if it follows one.
const FIRST_ADDRESS: u64 = 1 << 57;

const PAGE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Load,
    Store,
    Atomic,
}

pub struct Block {
    pub address: u64,
    pub bytes: usize,
    /// None for pinned host memory, which every card can reach.
    pub card: Option<usize>,
    _storage: Vec<u8>,
    /// Where the block starts in its storage.
    pub host: *mut u8,
    /// For each byte of a card's block, when sanitizing.
    is_written: Option<Mutex<Vec<bool>>>,
    _reserved: Option<Reservation>,
}

// SAFETY: it is plain memory. As on a card, the program orders its own accesses.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

struct Heap {
    blocks: BTreeMap<u64, Arc<Block>>,
    /// Addresses are never reused, so that any use of freed memory faults.
    next_address: u64,
}

static HEAP: Mutex<Heap> =
    Mutex::new(Heap { blocks: BTreeMap::new(), next_address: FIRST_ADDRESS });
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

/// On a card, or else pinned on the host.
pub fn allocate(card: Option<usize>, bytes: usize) -> Result<Arc<Block>> {
    ensure!(bytes > 0, InvalidValue, "an allocation of no bytes");
    let _reserved = match card {
        Some(card) => Some(Reservation::new(card, bytes)?),
        None => control::count_allocation().map(|()| None)?,
    };
    let mut storage = vec![0; bytes + PAGE];
    storage[..bytes.min(MOST_POISONED) + PAGE].fill(POISON);
    let host = storage.as_mut_ptr().map_addr(|start| start.next_multiple_of(PAGE));
    let mut heap = HEAP.lock().unwrap();
    let address = if card.is_some() { heap.next_address } else { host.addr() as u64 };
    // The gap keeps an overrun from landing in the next block.
    heap.next_address += (2 * bytes + PAGE).next_multiple_of(PAGE) as u64;
    let is_written = (SETTINGS.is_sanitizing && card.is_some()).then(|| vec![false; bytes].into());
    let block =
        Arc::new(Block { address, bytes, card, _storage: storage, host, is_written, _reserved });
    heap.blocks.insert(address, block.clone());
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

/// The block that holds all these bytes.
pub fn find(address: u64, bytes: usize) -> Result<Arc<Block>> {
    let heap = HEAP.lock().unwrap();
    let (_, block) = heap.blocks.range(..=address).next_back().ok_or_else(|| {
        failure!(IllegalAddress, "{bytes} bytes at {address:#x} are in no allocation")
    })?;
    let offset = address - block.address;
    ensure!(
        offset.saturating_add(bytes as u64) <= block.bytes as u64,
        IllegalAddress,
        "{bytes} bytes at {address:#x} are out of bounds: at {offset} in a block of {}",
        block.bytes
    );
    Ok(block.clone())
}

impl Block {
    /// Where the host finds an address of this block.
    pub fn pointer_to(&self, address: u64) -> *mut u8 {
        self.host.wrapping_add((address - self.address) as usize)
    }

    /// Where these bytes lie within the block.
    pub fn range(&self, address: u64, bytes: usize) -> Range<usize> {
        let start = (address - self.address) as usize;
        start..start + bytes
    }

    /// Fills these words with [`POOL_POISON`], after which they count as never written.
    pub fn poison(&self, address: u64, bytes: usize) {
        let (start, words) = (self.pointer_to(address).cast(), bytes.min(MOST_POISONED) / 4);
        // SAFETY: `find` has checked the range, and the driver's caller vouches for the alignment.
        unsafe { std::slice::from_raw_parts_mut(start, words) }.fill(POOL_POISON);
        if let Some(is_written) = &self.is_written {
            let is_written = &mut is_written.lock().unwrap()[self.range(address, bytes)];
            // Pages that nothing has touched stay unmapped on the host.
            is_written.iter_mut().filter(|it| **it).for_each(|it| *it = false);
        }
    }

    /// When sanitizing, notes a store, and fails any other access to bytes that no store has reached.
    pub fn record(&self, kind: Access, bytes: Range<usize>) -> Result {
        let Some(is_written) = &self.is_written else { return Ok(()) };
        let is_written = &mut is_written.lock().unwrap()[bytes.clone()];
        if kind == Access::Store {
            is_written.fill(true);
        }
        ensure!(
            !is_written.contains(&false),
            LaunchFailed,
            "a read of unwritten memory: bytes {bytes:?} in a block of {}",
            self.bytes
        );
        Ok(())
    }
}
