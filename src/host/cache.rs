//! Hints to the processor's caches. Stable Rust has them only for x86-64; elsewhere they do nothing.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_MM_HINT_T0, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128};

const LINE: usize = 64;

/// Asks for these bytes in the cache. They need not exist.
#[inline(always)]
pub(crate) fn prefetch(start: *const u8, bytes: usize) {
    for offset in (0..bytes + start.addr() % LINE).step_by(LINE) {
        let _line = start.wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has this instruction, and it never faults.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(_line.cast());
        }
    }
}

/// Copies straight to memory, leaving `to` out of the caches.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`], and `to` starts a cache line.
pub(crate) unsafe fn copy_past_cache(to: *mut u8, from: *const u8, bytes: usize) {
    let streamed = if cfg!(target_arch = "x86_64") { bytes / LINE * LINE } else { 0 };
    // SAFETY: every access lies within the caller's bytes. Every x86-64 has these instructions, and
    // their stores are aligned, and fenced before anything else can see them.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            for line in (0..streamed).step_by(LINE) {
                for at in [line, line + 16, line + 32, line + 48] {
                    _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
                }
            }
            _mm_sfence();
        }
        to.add(streamed).copy_from_nonoverlapping(from.add(streamed), bytes - streamed);
    }
}
