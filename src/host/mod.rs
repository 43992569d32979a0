//! The CPU's memory, threads and SIMD dispatch. Work is synchronous, on the caller's rayon pool.

mod cache;
mod limits;
mod memory;
mod threads;
pub(crate) mod workers;

use std::ops::Range;

use rayon::prelude::*;

pub(crate) use cache::{copy_past_cache, prefetch};
pub(crate) use limits::{expect_room_for, expect_room_for_infallible, free_memory, total_memory};
pub(crate) use memory::{collected, mapped_room, mapped_zeroed_vec, new_pool, poison, zeroed_vec};
pub(crate) use threads::{parallel, thread_count};

/// The processor's name, as its maker gives it.
pub(crate) fn processor_name() -> String {
    let brand = sysinfo::System::new().ok().and_then(|mut system| {
        system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
        Some(system.cpus().first()?.brand().trim().to_owned())
    });
    let brand = brand.filter(|brand| !brand.is_empty());
    brand.unwrap_or_else(|| format!("{} processor", std::env::consts::ARCH))
}

/// The address of host memory, in the form that layouts hold.
pub(crate) fn address_of<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

/// The inverse of [`address_of`].
#[inline(always)]
pub(crate) fn pointer_to<T>(address: u64) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

/// Runs `work` compiled for the widest SIMD that this processor has. Only code that is inlined
/// into it gains, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Whether `mul_add` is an instruction within [`vectorised`]. Otherwise it is a slow call.
#[inline(always)]
pub(crate) fn has_fused_multiply_add() -> bool {
    !matches!(pulp::Arch::new(), pulp::Arch::Scalar)
}

/// Rows for columns, where a row has 16 bytes. From plain Rust, the compiler moves each element alone.
#[inline(always)]
pub(crate) fn transposed<T: bytemuck::Pod, const N: usize>(rows: [[T; N]; N]) -> [[T; N]; N] {
    #[cfg(target_arch = "x86_64")]
    if size_of::<[T; N]>() == 16 && size_of::<T>() <= 4 {
        use std::arch::x86_64::*;
        use std::mem::transmute_copy;
        // SAFETY: every x86-64 has these instructions. A row is as large as a vector, and whole
        // elements only change places.
        unsafe {
            let mut rows: [__m128i; N] = transmute_copy(&rows);
            // Each round interleaves the upper half of the rows with the lower.
            for _ in 0..N.ilog2() {
                let before = rows;
                for at in 0..N / 2 {
                    let (a, b) = (before[at], before[at + N / 2]);
                    (rows[2 * at], rows[2 * at + 1]) = match size_of::<T>() {
                        1 => (_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)),
                        2 => (_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)),
                        _ => (_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)),
                    };
                }
            }
            return transmute_copy(&rows);
        }
    }
    std::array::from_fn(|column| rows.map(|row| row[column]))
}

/// Cuts `0..count` into parts of `part_size`, works on them in parallel and merges the results.
/// A single part stays on this thread.
pub(crate) fn map_parts<R: Default + Send>(
    count: usize,
    part_size: usize,
    work: impl Fn(Range<usize>) -> R + Sync,
    merge: impl Fn(R, R) -> R + Sync,
) -> R {
    match count.div_ceil(part_size) {
        0 => R::default(),
        1 => work(0..count),
        parts => parallel(|| {
            (0..parts)
                .into_par_iter()
                .map(|part| work(part * part_size..count.min((part + 1) * part_size)))
                .reduce(R::default, &merge)
        }),
    }
}

/// [`map_parts`] for work with no result.
pub(crate) fn for_parts(count: usize, part_size: usize, work: impl Fn(Range<usize>) + Sync) {
    let infallible = |part| {
        work(part);
        Ok(())
    };
    let _ = try_for_parts(count, part_size, &infallible);
}

/// [`for_parts`] for work that can fail. It is not generic, so that rayon is compiled once for all.
pub(crate) fn try_for_parts(
    count: usize,
    part_size: usize,
    work: &(dyn Fn(Range<usize>) -> crate::Result<()> + Sync),
) -> crate::Result<()> {
    map_parts(count, part_size, |part| work(part).err(), Option::or).map_or(Ok(()), Err)
}
