//! Host allocations that fail with an error.

use std::alloc::{self, Layout};
use std::sync::Arc;

use super::limits::{expect_room_for, out_of_memory};
use super::{address_of, for_parts, pointer_to};
use crate::Element;
use crate::error::Result;
use crate::pool::{ALIGNMENT, POISON, Pool, Source, poisons};

/// Freed arrays are kept up to this size, which spares their next user the page faults. It is
/// bounded because the rest of the program shares this memory.
const CACHE_CAPACITY: usize = 1 << 30;

const HUGE_PAGE: usize = 2 << 20;

pub(crate) fn zeroed_vec<T: Element>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    expect_room_for(bytes)?;
    let mut vec: Vec<T> = bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory(bytes))?;
    prefer_huge_pages(vec.as_mut_ptr().cast(), bytes);
    Ok(vec)
}

/// The first `len` items, or as many as there are.
pub(crate) fn collected<T>(len: usize, items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let (bytes, mut vec) = (len.saturating_mul(size_of::<T>()), Vec::new());
    expect_room_for(bytes)?;
    vec.try_reserve_exact(len).map_err(|_| out_of_memory(bytes))?;
    vec.extend(items.into_iter().take(len));
    Ok(vec)
}

/// [`zeroed_vec`], with its pages already mapped.
pub(crate) fn mapped_zeroed_vec<T: Element>(len: usize) -> Result<Vec<T>> {
    let mut vec = zeroed_vec::<T>(len)?;
    // SAFETY: the bytes are the vector's, and are zeros already.
    unsafe { map_pages(address_of(vec.as_mut_ptr()), size_of_val(&vec[..])) };
    Ok(vec)
}

/// An empty vector with mapped room for `len` elements. Zeros would stay in this core's cache, and
/// a card's copy over them takes three times as long.
pub(crate) fn mapped_room<T: Element>(len: usize) -> Result<Vec<T>> {
    let (bytes, mut vec) = (len.saturating_mul(size_of::<T>()), Vec::<T>::new());
    expect_room_for(bytes)?;
    vec.try_reserve_exact(len).map_err(|_| out_of_memory(bytes))?;
    prefer_huge_pages(vec.as_mut_ptr().cast(), bytes);
    // SAFETY: the vector has room for these bytes.
    unsafe { map_pages(address_of(vec.as_mut_ptr()), bytes) };
    Ok(vec)
}

/// In tests, fills a block with [`POISON`].
///
/// # Safety
/// Those bytes are whole, aligned words that nothing else uses.
pub(crate) unsafe fn poison(start: u64, bytes: usize) {
    if !poisons() {
        return;
    }
    // Copies are fast even in a debug build, where a loop over words is not.
    let pattern = [POISON; 1024];
    // SAFETY: the caller vouches for them.
    let words = unsafe { std::slice::from_raw_parts_mut(pointer_to::<u32>(start), bytes / 4) };
    words.chunks_mut(pattern.len()).for_each(|part| part.copy_from_slice(&pattern[..part.len()]));
}

/// Writes a zero to each page of a large block. Threads that go on to fill neighbouring parts would
/// otherwise meet in the faults of one huge page, and each clear a page of their own for it.
///
/// # Safety
/// Those bytes may be written.
unsafe fn map_pages(start: u64, bytes: usize) {
    const PAGE: usize = 4 << 10;
    if bytes < 8 * HUGE_PAGE {
        return;
    }
    let skipped = (start as usize).wrapping_neg() % HUGE_PAGE;
    for_parts(bytes - skipped, HUGE_PAGE, |huge_page| {
        for offset in huge_page.step_by(PAGE) {
            // SAFETY: the caller vouches for it. The write is volatile because it may change nothing.
            unsafe { pointer_to::<u8>(start).add(skipped + offset).write_volatile(0) };
        }
    });
}

/// Page faults are most of the cost of filling a new array, and a huge page saves 511 of them.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let length = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: this advice changes no contents, and a system that lacks it just refuses.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: *mut u8, _: usize) {}

pub(crate) fn new_pool() -> Arc<Pool> {
    Pool::new(Heap, CACHE_CAPACITY)
}

/// Zeroed blocks, so that no byte of an array is ever uninitialised.
///
/// Asked for a wide alignment, the system allocator writes the zeros itself, on one thread. So a
/// block is cut from a larger, byte-aligned one, and the byte before it records by how much.
struct Heap;

impl Source for Heap {
    fn allocate(&self, bytes: usize) -> Result<u64> {
        expect_room_for(bytes)?;
        let layout = Layout::array::<u8>(bytes.saturating_add(ALIGNMENT))
            .map_err(|_| out_of_memory(bytes))?;
        // SAFETY: the size is not zero.
        let whole = unsafe { alloc::alloc_zeroed(layout) };
        if whole.is_null() {
            return Err(out_of_memory(bytes));
        }
        prefer_huge_pages(whole, layout.size());
        let skipped = ALIGNMENT - whole.addr() % ALIGNMENT;
        // SAFETY: `skipped` is 1 to ALIGNMENT, the number of spare bytes.
        unsafe { whole.add(skipped - 1).write((skipped - 1) as u8) };
        Ok(address_of(whole) + skipped as u64)
    }

    unsafe fn release(&self, address: u64, bytes: usize) {
        // SAFETY: this recovers the pointer and the layout of `allocate`, which made the block.
        unsafe {
            let record = pointer_to::<u8>(address - 1);
            let layout = Layout::from_size_align_unchecked(bytes + ALIGNMENT, 1);
            alloc::dealloc(record.sub(record.read().into()), layout);
        }
    }
}
