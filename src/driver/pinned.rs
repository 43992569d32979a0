//! Page-locked host memory, which a card reads and writes by itself.

use std::ptr;

use cudarc::driver::sys;

use super::gpu::Gpu;
use super::probe::check;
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
        gpu.bind()?;
        let mut start = ptr::null_mut();
        // SAFETY: the context is current, and the pointer is to a local.
        let status =
            unsafe { sys::cuMemHostAlloc(&mut start, bytes.max(1), sys::CU_MEMHOSTALLOC_PORTABLE) };
        check(status, format_args!("pin {} of host memory", Bytes(bytes)))?;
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
        if self.gpu.bind().is_ok() {
            // SAFETY: the block is the driver's, and its owner has waited for every copy.
            let _ = unsafe { sys::cuMemFreeHost(host::pointer_to(self.address)) };
        }
    }
}

impl Gpu {
    /// Whether the driver knows this host address, which other CUDA code may have pinned too.
    pub(super) fn is_pinned(&self, address: u64) -> Result<bool> {
        self.bind()?;
        let (mut attribute, mut memory_type) =
            (sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0_u32);
        let mut answer = (&raw mut memory_type).cast();
        // SAFETY: the context is current, and this attribute is one unsigned integer.
        let status =
            unsafe { sys::cuPointerGetAttributes(1, &mut attribute, &mut answer, address) };
        check(status, "look up a host address").map(|()| memory_type != 0)
    }
}
