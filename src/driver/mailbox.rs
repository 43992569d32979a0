//! A little host memory that a kernel writes, which spares a small result its own copy.

use bytemuck::Pod;

use super::gpu::Gpu;
use super::pinned::PinnedBlock;
use super::stream::Stream;
use crate::pool::lock;
use crate::{Result, host};

const BYTES: usize = 8192;

/// The card has it at the same address as the host. One that is dropped unread is freed.
pub(crate) struct Mailbox(PinnedBlock);

impl Mailbox {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let idle = lock(&gpu.idle_mailboxes).pop();
        idle.map_or_else(|| PinnedBlock::new(gpu, BYTES).map(Self), Ok)
    }

    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// Waits for the queue, which must be the only one that writes it.
    pub fn read<T: Pod>(self, stream: &Stream) -> Result<T> {
        const { assert!(size_of::<T>() <= BYTES) };
        stream.synchronize()?;
        // SAFETY: the block is aligned and initialised, and the queue has finished with it.
        let contents = unsafe { host::pointer_to::<T>(self.address()).read() };
        lock(&stream.gpu.idle_mailboxes).push(self);
        Ok(contents)
    }
}
