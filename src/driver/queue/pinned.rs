//! Page-locked host memory, which a card reads and writes by itself.

use std::ptr;

use cudarc::driver::sys;

use crate::driver::code::Gpu;
use crate::error::{Bytes, Result};
use crate::host;

/// Pinned for every card. Its owner must let all copies finish before dropping it.
pub(crate) struct PinnedBlock {
    gpu: &'static Gpu,
    address: u64,
}

impl PinnedBlock {
    /// Page-aligned and zeroed.
    pub fn new(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        host::expect_room_for(bytes)?;
        let mut start = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        gpu.call(format_args!("pin {} of host memory", Bytes(bytes)), || unsafe {
            sys::cuMemHostAlloc(&mut start, bytes.max(1), sys::CU_MEMHOSTALLOC_PORTABLE)
        })?;
        // SAFETY: the block has that many bytes, and the driver does not promise to clear them.
        unsafe { start.cast::<u8>().write_bytes(0, bytes) };
        Ok(Self { gpu, address: host::address_of(start) })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for PinnedBlock {
    fn drop(&mut self) {
        // SAFETY: the block is the driver's, and its owner has waited for every copy.
        let _ =
            self.gpu.in_context(|| unsafe { sys::cuMemFreeHost(host::pointer_to(self.address)) });
    }
}
