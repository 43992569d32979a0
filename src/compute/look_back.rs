//! The memory through which the tiles of one launch pass on their totals.

use crate::Result;
use crate::driver::{Argument, BLOCK, Stream};
use crate::pool::Lease;

/// `COUNTER_WORDS` in cuda/block/look_back.cuh.
const COUNTER_WORDS: usize = 16;

/// The bytes of L2 for each block of a scan's lead. A longer lead would wait less, but more of its
/// 32 KiB tiles would be evicted before they are read again.
const CACHE_PER_LEAD: usize = 16 * (32 << 10);

/// `LookBack` in cuda/block/look_back.cuh.
#[derive(Clone, Copy, Default, bytemuck::NoUninit)]
#[repr(C)]
struct Tree {
    words: u64,
    tiles: u64,
    lead: u64,
}

/// It serves one pass over the tiles, in any number of launches. The default has no memory, for a
/// kernel that will not look back.
#[derive(Default)]
pub(crate) struct LookBack {
    tree: Tree,
    _memory: Option<Lease>,
}

impl LookBack {
    /// The scan needs [`lead`](Self::lead) more blocks than there are tiles.
    pub fn new(stream: &Stream, lines: usize, tiles: usize, total_size: usize) -> Result<Self> {
        let lead = stream.gpu.card.cache / CACHE_PER_LEAD;
        // Few tiles run all at once, so none waits long.
        let lead = if lines * tiles > 2 * lead { lead } else { 0 };
        let of_warps = if lead > 0 { tiles * BLOCK / 32 } else { 0 };
        let nodes = lines * (of_warps + tiles + tiles / 16);
        let bytes = size_of::<u64>() * (COUNTER_WORDS + nodes * total_size.div_ceil(4));
        let memory = stream.lease(bytes)?;
        // SAFETY: the block is this queue's, and has that many bytes.
        unsafe { stream.set(memory.address(), 0, bytes) }?;
        let tree = Tree { words: memory.address(), tiles: tiles as u64, lead: lead as u64 };
        Ok(Self { tree, _memory: Some(memory) })
    }

    pub fn lead(&self) -> usize {
        self.tree.lead as usize
    }
}

impl Argument for LookBack {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.tree)
    }
}

crate::driver::mirrored! {
    "block/look_back.cuh" {
        Tree as "LookBack" { words, tiles, lead },
        COUNTER_WORDS as "LookBack::COUNTER_WORDS",
    }
}
