//! The memory through which the tiles of one launch pass on their totals.

use crate::Result;
use crate::driver::{Argument, Stream};
use crate::pool::Lease;

/// `COUNTER_WORDS` in cuda/block/look_back.cuh.
const COUNTER_WORDS: usize = 16;

/// L2 is this many times the distance of a prefetch. From much further, data is evicted before its use.
const CACHE_OVER_PREFETCH: usize = 40;

/// `LookBack` in cuda/block/look_back.cuh. It serves one pass over the tiles, in any number of
/// launches. The default has no memory, for a kernel that will not look back.
#[derive(Default)]
pub(crate) struct LookBack {
    words: [u64; 3],
    _memory: Option<Lease>,
}

impl LookBack {
    pub fn new(stream: &Stream, lines: usize, tiles: usize, total_size: usize) -> Result<Self> {
        let nodes = lines * (tiles + tiles / 16);
        let bytes = size_of::<u64>() * (COUNTER_WORDS + nodes * total_size.div_ceil(4));
        let memory = stream.lease(bytes)?;
        // SAFETY: the block is this queue's, and has that many bytes.
        unsafe { stream.set(memory.address(), 0, bytes) }?;
        let ahead = stream.gpu.card.cache / CACHE_OVER_PREFETCH;
        Ok(Self { words: [memory.address(), tiles as u64, ahead as u64], _memory: Some(memory) })
    }
}

impl Argument for LookBack {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.words)
    }
}
