//! A few zeroed words on the card, for kernels that merge their results with atomics.
//!
//! Zeroing them on every call would double the launches, so a whole slab is zeroed at once.

use std::sync::Arc;

use super::stream::Stream;
use crate::Result;
use crate::pool::{Lease, lock};

type Words = [u64; 8];

const SLAB_BYTES: usize = 512 * size_of::<Words>();

pub(super) struct Slab {
    block: Arc<Lease>,
    used: usize,
}

pub(crate) struct Slot {
    address: u64,
    _block: Arc<Lease>,
}

impl Slot {
    pub fn new(stream: &Stream) -> Result<Self> {
        Self::with_bytes(stream, size_of::<Words>())
    }

    /// One of more words, up to a whole slab.
    pub fn with_bytes(stream: &Stream, bytes: usize) -> Result<Self> {
        let bytes = bytes.next_multiple_of(size_of::<Words>());
        let mut current = lock(&stream.slab);
        let slab = current.take().filter(|slab| slab.used + bytes <= SLAB_BYTES);
        let slab = current.insert(match slab {
            Some(slab) => slab,
            None => {
                let block = Arc::new(stream.lease(SLAB_BYTES)?);
                // SAFETY: the block is this queue's, and at least that long.
                unsafe { stream.set(block.address(), 0, SLAB_BYTES) }?;
                Slab { block, used: 0 }
            }
        });
        let address = slab.block.address() + slab.used as u64;
        slab.used += bytes;
        Ok(Self { address, _block: Arc::clone(&slab.block) })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// Waits for the queue, which must be the one that made this slot.
    pub fn read(&self, stream: &Stream) -> Result<Words> {
        let mut words = Words::default();
        // SAFETY: the slot keeps its block alive, and is as long as `words`.
        unsafe { stream.read(bytemuck::bytes_of_mut(&mut words), self.address) }?;
        Ok(words)
    }
}
