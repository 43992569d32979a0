//! The CPU's memory, threads and SIMD dispatch. Work is synchronous, on the caller's rayon pool.

mod cache;
mod limits;
mod memory;
pub(crate) mod workers;

use std::ops::Range;

use rayon::prelude::*;

pub(crate) use cache::{copy_past_cache, prefetch};
pub(crate) use limits::{expect_room_for, expect_room_for_infallible, free_memory, total_memory};
pub(crate) use memory::{mapped_room, mapped_zeroed_vec, new_pool, zeroed_vec};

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

/// Rows for columns. From plain Rust, the compiler moves each element alone.
#[inline(always)]
pub(crate) fn transposed(rows: [[f32; 4]; 4]) -> [[f32; 4]; 4] {
    #[cfg(target_arch = "x86_64")]
    {
        let [mut a, mut b, mut c, mut d] = bytemuck::cast(rows);
        // SAFETY: every x86-64 has these instructions.
        unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
        bytemuck::cast([a, b, c, d])
    }
    #[cfg(not(target_arch = "x86_64"))]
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
        parts => (0..parts)
            .into_par_iter()
            .map(|part| work(part * part_size..count.min((part + 1) * part_size)))
            .reduce(R::default, &merge),
    }
}

/// [`map_parts`] for work with no result.
pub(crate) fn for_parts(count: usize, part_size: usize, work: impl Fn(Range<usize>) + Sync) {
    map_parts(count, part_size, work, |(), ()| ());
}
