//! A little pinned memory, mapped into the card, that a kernel writes, which spares a small result its own copy.

use bytemuck::Pod;

use super::pinned::PinnedBlock;
use super::stream::Stream;
use crate::pool::lock;
use crate::{Result, host};

/// The card has it at the same address as the host. Only kernels of its queue may write it.
pub(crate) struct ResultBuffer<'a> {
    stream: &'a Stream,
    address: u64,
    /// Until it has been read.
    block: Option<PinnedBlock>,
}

impl<'a> ResultBuffer<'a> {
    pub const BYTES: usize = 32 << 10;

    pub fn new(stream: &'a Stream) -> Result<Self> {
        let idle = lock(&stream.spares.result_buffers).pop();
        let block = idle.map_or_else(|| PinnedBlock::new(stream.gpu, Self::BYTES), Ok)?;
        // SAFETY: the block is page-aligned, and no work is left that uses an idle one.
        unsafe { host::poison(block.address(), Self::BYTES) };
        Ok(Self { stream, address: block.address(), block: Some(block) })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// Waits for the queue.
    pub fn read<T: Pod>(self) -> Result<T> {
        const { assert!(size_of::<T>() <= Self::BYTES) };
        let mut contents = T::zeroed();
        // SAFETY: the bytes are a local's.
        unsafe { self.read_into(bytemuck::bytes_of_mut(&mut contents)) }.map(|()| contents)
    }

    /// Waits for the queue, and copies out its first bytes.
    ///
    /// # Safety
    /// `to` may be written.
    pub unsafe fn read_into(mut self, to: *mut [u8]) -> Result<()> {
        self.stream.raw.wait()?;
        // SAFETY: the block is initialised, and the queue has finished with it.
        let contents = unsafe { &*host::pointer_to::<[u8; ResultBuffer::BYTES]>(self.address) };
        // SAFETY: the caller vouches for `to`.
        unsafe {
            to.cast::<u8>().copy_from_nonoverlapping(contents[..to.len()].as_ptr(), to.len())
        };
        lock(&self.stream.spares.result_buffers).extend(self.block.take());
        Ok(())
    }
}

impl Drop for ResultBuffer<'_> {
    fn drop(&mut self) {
        // After a failure, a kernel that writes it may still be running.
        if self.block.is_some() {
            let _ = self.stream.synchronize();
        }
    }
}
