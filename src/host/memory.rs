//! Host allocations that fail with an error.

use std::alloc::{self, Layout};
use std::sync::Arc;

use rayon::prelude::*;

use super::limits::{expect_room_for, out_of_memory};
use super::{address_of, pointer_to};
use crate::Element;
use crate::error::Result;
use crate::pool::{ALIGNMENT, Pool, Source};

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

/// [`zeroed_vec`], with its pages already mapped. Threads that go on to fill neighbouring parts
/// would otherwise meet in the faults of one huge page, and each clear a page of their own for it.
pub(crate) fn mapped_zeroed_vec<T: Element>(len: usize) -> Result<Vec<T>> {
    const PAGE: usize = 4 << 10;
    let mut vec = zeroed_vec::<T>(len)?;
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut vec);
    if bytes.len() >= 8 * HUGE_PAGE {
        let skipped = bytes.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        bytes[skipped..].par_chunks_mut(HUGE_PAGE).for_each(|huge_page| {
            for byte in huge_page.iter_mut().step_by(PAGE) {
                // SAFETY: it is a reference. The write is volatile because the byte is zero already.
                unsafe { std::ptr::write_volatile(byte, 0) };
            }
        });
    }
    Ok(vec)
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
