//! One ordered queue on a GPU, with its pool and its plain copies.

use std::any::Any;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use cudarc::driver::sys;

use super::event::Event;
use super::pinned::PinnedBlock;
use super::result_buffer::ResultBuffer;
use super::slot::Slab;
use super::staging::Rings;
use crate::driver::card::{Handle, card_count, emulator, wait};
use crate::driver::code::Gpu;
use crate::error::Bytes;
use crate::pool::{Lease, POISON, Pool, Source, lock, poisons};
use crate::{Result, host};

/// Uploads up to this size are copied and kept, so that they need no wait.
const LARGEST_KEPT_UPLOAD: usize = 256 << 10;
const KEPT_UPLOAD_BYTES: usize = 8 * LARGEST_KEPT_UPLOAD;

/// Asking what is free takes as long as allocating a smaller block does.
const SMALLEST_CHECKED_BLOCK: usize = 1 << 20;

/// A stream that other threads keep busy is never idle, so a wait this long goes on with an event.
const WAIT_FOR_IDLE: Duration = Duration::from_micros(500);

/// What all the queues of a card share, and keep for reuse.
pub(super) struct Spares {
    pub rings: Rings,
    pub result_buffers: Mutex<Vec<PinnedBlock>>,
    pub events: Mutex<Vec<Event>>,
}

pub(crate) struct Stream {
    pub gpu: &'static Gpu,
    pub(super) spares: &'static Spares,
    /// What cuBLAS and cuFFT keep for it. This comes before the pool, so that it is dropped before
    /// the pool's stream.
    pub(in crate::driver) libraries: OnceLock<Box<dyn Any + Send + Sync>>,
    pub pool: Arc<Pool>,
    /// The pool owns it, so that it outlives every block.
    pub(super) raw: RawStream,
    pub(super) slab: Mutex<Option<Slab>>,
    /// The sources of short uploads that may be pending. It is never moved by growing.
    kept_uploads: Mutex<Vec<u8>>,
    /// The address of the last map's output if that was written from its start, else zero.
    pub written_forwards: AtomicU64,
}

/// The driver's stream, while something else keeps it alive.
#[derive(Clone, Copy)]
pub(super) struct RawStream {
    gpu: &'static Gpu,
    handle: Handle<sys::CUstream_st>,
}

impl RawStream {
    pub fn handle(self) -> sys::CUstream {
        self.handle.0
    }

    /// Waits for the work enqueued so far. It fails only once the context is lost.
    pub fn wait(self) -> Result<()> {
        // SAFETY: the stream is alive.
        let query = || unsafe { sys::cuStreamQuery(self.handle()) };
        if wait::poll(WAIT_FOR_IDLE, || wait::is_done(self.gpu.in_context(query)?))? {
            return Ok(());
        }
        match Event::for_ordering(self.gpu).and_then(|end| end.move_to_end_of(self).map(|()| end)) {
            Ok(end) => end.synchronize(),
            Err(_) => self.wait_in_driver(),
        }
    }

    fn wait_in_driver(self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.gpu.call_once(wait::ACTION, || unsafe { sys::cuStreamSynchronize(self.handle()) })
    }
}

/// A pool's source of blocks, and the owner of its stream.
struct StreamMemory(RawStream);

impl Source for StreamMemory {
    fn allocate(&self, bytes: usize) -> Result<u64> {
        self.0.gpu.allocate(bytes)
    }

    unsafe fn release(&self, address: u64, _: usize) {
        // These only fail once the context is lost, and its memory with it.
        let _ = self.0.wait();
        // SAFETY: the block is the driver's, and after the wait no work is left that uses it.
        let _ = self.0.gpu.in_context(|| unsafe { sys::cuMemFree_v2(address) });
    }

    fn end_lease(&self, address: u64) {
        if let Some(emulator) = emulator() {
            // SAFETY: the stream is alive.
            unsafe { (emulator.end_lease)(self.0.handle(), address) }
        }
    }

    fn wait(&self) -> Result<()> {
        self.0.wait()
    }
}

impl Drop for StreamMemory {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again.
        let _ = self.0.gpu.in_context(|| unsafe { sys::cuStreamDestroy_v2(self.0.handle()) });
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Its work may still need the kept uploads.
        let _ = self.raw.wait();
    }
}

impl Stream {
    /// Opens a card, and gives its first queue. Call this once for a card.
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let (gpu, (result_buffers, events)) = (Gpu::open(ordinal)?, Default::default());
        let spares = Spares { rings: Rings::new(card_count()?), result_buffers, events };
        Self::new(gpu, Box::leak(Box::new(spares)))
    }

    /// Another queue of its card.
    pub fn sibling(&self) -> Result<Arc<Self>> {
        Self::new(self.gpu, self.spares)
    }

    fn new(gpu: &'static Gpu, spares: &'static Spares) -> Result<Arc<Self>> {
        let (mut stream, flags) = (ptr::null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the pointer is to a local.
        gpu.call("create a stream", || unsafe { sys::cuStreamCreate(&mut stream, flags as u32) })?;
        let raw = RawStream { gpu, handle: Handle(stream) };
        let pool = Pool::new(StreamMemory(raw), usize::MAX);
        gpu.register(&pool);
        let (libraries, slab, kept_uploads, written_forwards) = Default::default();
        Ok(Arc::new(Self {
            gpu,
            spares,
            libraries,
            pool,
            raw,
            slab,
            kept_uploads,
            written_forwards,
        }))
    }

    /// [`Context::call`](crate::driver::card::Context::call), for a call that takes this stream.
    pub(super) fn call(
        &self,
        action: &str,
        mut call: impl FnMut(sys::CUstream) -> sys::CUresult,
    ) -> Result<()> {
        self.gpu.call(action, || call(self.raw.handle()))
    }

    /// The driver's `CUstream`.
    pub fn raw(&self) -> *mut std::ffi::c_void {
        self.raw.handle().cast()
    }

    pub fn lease(&self, bytes: usize) -> Result<Lease> {
        let spills = bytes >= SMALLEST_CHECKED_BLOCK
            && !self.pool.has_block_for(bytes)
            && self.gpu.make_room(bytes);
        let block = self.pool.lease(bytes).or_else(|error| {
            // Other queues keep their caches where those are not what stands in the way.
            let room = self.pool.limit().unwrap_or(usize::MAX).min(self.gpu.card.memory);
            match bytes <= room.saturating_sub(self.pool.stats().in_use()) {
                true => self.gpu.with_all_memory(|| self.pool.lease(bytes)),
                false => Err(error),
            }
        })?;
        if spills {
            let (bytes, card) = (Bytes(bytes), self.gpu.card.ordinal);
            log::warn!("cuda:{card} had no room for {bytes}, so its driver uses slower memory");
        }
        if let Some(emulator) = emulator() {
            // SAFETY: the stream is alive, and the block is its own.
            unsafe { (emulator.lease)(self.raw.handle(), block.address(), bytes) }
        } else if poisons() {
            // SAFETY: the block is this queue's, and is a whole number of aligned words.
            self.call("fill", |stream| unsafe {
                sys::cuMemsetD32Async(block.address(), POISON, block.bytes() / 4, stream)
            })?;
        }
        Ok(block)
    }

    pub fn synchronize(&self) -> Result<()> {
        self.raw.wait()?;
        // Unlike a query, this writes out what kernels have printed.
        self.raw.wait_in_driver()
    }

    /// Returns once `from` has been read.
    ///
    /// # Safety
    /// `to` starts `from.len()` writable bytes on this queue.
    pub unsafe fn write(&self, to: u64, from: &[u8]) -> Result<()> {
        // Even pageable memory may be read only when the copy runs, as on a GH200.
        if from.len() > LARGEST_KEPT_UPLOAD {
            // The driver would spin until the copy's turn.
            self.raw.wait()?;
            // SAFETY: the caller vouches for `to`, and `from` stays borrowed until the copy is done.
            unsafe { self.start_write(to, host::address_of(from.as_ptr()), from.len()) }?;
            return self.raw.wait();
        }
        let mut kept = lock(&self.kept_uploads);
        if kept.capacity() == 0 {
            kept.reserve_exact(KEPT_UPLOAD_BYTES);
        } else if kept.len() + from.len() > KEPT_UPLOAD_BYTES {
            self.raw.wait()?;
            kept.clear();
        }
        let start = host::address_of(kept.as_ptr_range().end);
        kept.extend_from_slice(from);
        // SAFETY: the caller vouches for `to`, and the kept bytes only change after a wait.
        unsafe { self.start_write(to, start, from.len()) }
    }

    /// Waits for the queue.
    ///
    /// # Safety
    /// `from` starts `to.len()` readable bytes on this queue, and `to` may be written.
    pub unsafe fn read(&self, to: *mut [u8], from: u64) -> Result<()> {
        // In a copy to pageable memory the driver spins until the queue has finished. So a short
        // one goes to pinned memory, and a long one starts after a wait.
        if to.len() <= ResultBuffer::BYTES {
            let result_buffer = ResultBuffer::new(self)?;
            // SAFETY: the caller vouches for `from`, and the result buffer waits for the copy.
            unsafe { self.start_read(result_buffer.address(), from, to.len()) }?;
            self.synchronize()?;
            // SAFETY: the caller vouches for `to`.
            return unsafe { result_buffer.read_into(to) };
        }
        self.raw.wait()?;
        // SAFETY: the caller vouches for `from`, and for `to`, and the copy ends within this call.
        unsafe { self.start_read(host::address_of(to.cast::<u8>()), from, to.len()) }?;
        self.synchronize()
    }

    /// # Safety
    /// `to` starts `bytes` writable bytes on this queue, and `from` as many of the host, which
    /// stay as they are until the copy is done.
    pub unsafe fn start_write(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.call("copy to the card", |stream| unsafe {
            sys::cuMemcpyHtoDAsync_v2(to, host::pointer_to(from), bytes, stream)
        })
    }

    /// # Safety
    /// `from` starts `bytes` readable bytes on this queue, and `to` as many of the host, which
    /// nothing else uses until the copy is done.
    pub unsafe fn start_read(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.call("copy from the card", |stream| unsafe {
            sys::cuMemcpyDtoHAsync_v2(host::pointer_to(to), from, bytes, stream)
        })
    }

    /// # Safety
    /// Both addresses start `bytes` bytes that this queue may use, and they do not overlap.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.call("copy", |stream| unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream) })
    }

    /// # Safety
    /// `to` starts `bytes` writable bytes on this queue.
    pub unsafe fn set(&self, to: u64, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for `to`.
        self.call("fill", |stream| unsafe { sys::cuMemsetD8Async(to, byte, bytes, stream) })
    }
}
