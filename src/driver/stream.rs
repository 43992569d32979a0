//! One ordered queue on a GPU, with its pool and its plain copies.

use std::ptr;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys;

use super::cublas::Blas;
use super::cufft::Plans;
use super::gpu::{Gpu, Handle};
use super::probe::check;
use super::slot::Slab;
use crate::pool::{Lease, Pool, Source};
use crate::{Result, host};

pub(crate) struct Stream {
    pub gpu: &'static Gpu,
    /// These two come before the pool, so that they are dropped before its stream.
    pub(super) blas: Mutex<Option<Blas>>,
    pub(super) plans: Mutex<Plans>,
    pub pool: Arc<Pool>,
    /// The pool owns it, so that it outlives every block.
    handle: Handle<sys::CUstream_st>,
    pub(super) slab: Mutex<Option<Slab>>,
}

/// A pool's source of blocks, and the owner of its stream.
struct StreamMemory {
    gpu: &'static Gpu,
    handle: Handle<sys::CUstream_st>,
}

impl Source for StreamMemory {
    fn allocate(&self, bytes: usize) -> Result<u64> {
        self.gpu.allocate(bytes)
    }

    unsafe fn release(&self, address: u64, _: usize) {
        // These only fail once the context is lost, and its memory with it.
        if self.gpu.bind().is_ok() {
            // SAFETY: the block is the driver's, and after the wait no work is left that uses it.
            unsafe {
                let _ = sys::cuStreamSynchronize(self.handle.0);
                let _ = sys::cuMemFree_v2(address);
            }
        }
    }
}

impl Drop for StreamMemory {
    fn drop(&mut self) {
        if self.gpu.bind().is_ok() {
            // SAFETY: the stream is not used again, and the driver lets its work finish.
            let _ = unsafe { sys::cuStreamDestroy_v2(self.handle.0) };
        }
    }
}

impl Stream {
    pub fn new(gpu: &'static Gpu) -> Result<Arc<Self>> {
        gpu.bind()?;
        let (mut stream, flags) = (ptr::null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the context is current, and the pointer is to a local.
        check(unsafe { sys::cuStreamCreate(&mut stream, flags as u32) }, "create a stream")?;
        let handle = Handle(stream);
        let pool = Pool::new(StreamMemory { gpu, handle }, usize::MAX);
        gpu.register(&pool);
        let (blas, plans, slab) = Default::default();
        Ok(Arc::new(Self { gpu, blas, plans, pool, handle, slab }))
    }

    /// The driver's stream, with its context made current.
    pub(super) fn bind(&self) -> Result<sys::CUstream> {
        self.gpu.bind().map(|()| self.handle.0)
    }

    /// The driver's `CUstream`.
    pub fn raw(&self) -> *mut std::ffi::c_void {
        self.handle.0.cast()
    }

    pub fn lease(&self, bytes: usize) -> Result<Lease> {
        self.pool.lease(bytes).or_else(|error| {
            // Other queues keep their caches where those are not what stands in the way.
            let room = self.pool.limit().unwrap_or(usize::MAX).min(self.gpu.card.memory);
            match bytes <= room.saturating_sub(self.pool.stats().in_use()) {
                true => self.gpu.with_all_memory(|| self.pool.lease(bytes)),
                false => Err(error),
            }
        })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        check(unsafe { sys::cuStreamSynchronize(self.bind()?) }, "finish the queued work")
    }

    /// Returns once `from` has been read.
    ///
    /// # Safety
    /// `to` starts `from.len()` writable bytes on this queue.
    pub unsafe fn write(&self, to: u64, from: &[u8]) -> Result<()> {
        let start = host::address_of(from.as_ptr());
        // The driver reads ordinary memory before it returns, but pinned memory later.
        let is_read_later = self.gpu.is_pinned(start)?;
        // SAFETY: the caller vouches for `to`, and `from` stays borrowed until it has been read.
        unsafe { self.start_write(to, start, from.len()) }?;
        if is_read_later { self.synchronize() } else { Ok(()) }
    }

    /// Waits for the queue.
    ///
    /// # Safety
    /// `from` starts `to.len()` readable bytes on this queue.
    pub unsafe fn read(&self, to: &mut [u8], from: u64) -> Result<()> {
        // SAFETY: the caller vouches for `from`, and `to` stays borrowed until the copy is done.
        unsafe { self.start_read(host::address_of(to.as_mut_ptr()), from, to.len()) }?;
        self.synchronize()
    }

    /// # Safety
    /// `to` starts `bytes` writable bytes on this queue, and `from` as many of the host, which
    /// stay as they are until the copy is done.
    pub unsafe fn start_write(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both.
        let status =
            unsafe { sys::cuMemcpyHtoDAsync_v2(to, host::pointer_to(from), bytes, self.bind()?) };
        check(status, "copy to the card")
    }

    /// # Safety
    /// `from` starts `bytes` readable bytes on this queue, and `to` as many of the host, which
    /// nothing else uses until the copy is done.
    pub unsafe fn start_read(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both.
        let status =
            unsafe { sys::cuMemcpyDtoHAsync_v2(host::pointer_to(to), from, bytes, self.bind()?) };
        check(status, "copy from the card")
    }

    /// # Safety
    /// Both addresses start `bytes` bytes that this queue may use, and they do not overlap.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both.
        check(unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, bytes, self.bind()?) }, "copy")
    }

    /// # Safety
    /// `to` starts `bytes` writable bytes on this queue.
    pub unsafe fn set(&self, to: u64, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for `to`.
        check(unsafe { sys::cuMemsetD8Async(to, byte, bytes, self.bind()?) }, "fill")
    }
}
