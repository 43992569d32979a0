use std::cell::Cell;

use super::product::Product;
use crate::dtype::{DType, with_type};
use crate::{Inexact, host};

/// Factors of up to this many bytes stay on one thread, and need little more than its slab.
const SMALL: usize = 1 << 15;

/// The most that gemm allocates for that many products at a time, whose two factors have these bytes. It
/// aborts if that is refused. It packs a panel of each factor, and each thread has a slab of its own.
pub(in crate::ops::linalg) fn room_for_panels(products: usize, factors: usize) -> usize {
    let [_, second, last] = gemm_common::cache::CACHE_INFO.map(|cache| cache.cache_bytes);
    products * factors.saturating_mul(2).min(last + 2 * second) + host::thread_count() * second
}

/// For that many products at a time, of the size of those in this stack.
pub(super) fn expect_room(stack: &Product<'_>, products: usize) -> crate::Result<()> {
    let ([rows, terms], columns) = (stack.left.sides(), stack.out.sides()[1]);
    let factors = (rows + columns).saturating_mul(terms).saturating_mul(stack.out.element_size);
    // Asking for the limits takes as long as a small product, and a thread keeps its slab.
    thread_local!(static HAS_ASKED: Cell<bool> = const { Cell::new(false) });
    if products > 1 || factors > SMALL || !HAS_ASKED.get() {
        host::expect_room_for_infallible(room_for_panels(products, factors))?;
        HAS_ASKED.set(true);
    }
    Ok(())
}

/// # Safety
/// The matrices are of such elements, in host memory.
pub(super) unsafe fn run(product: &Product<'_>, element: DType, is_parallel: bool) {
    let threads = if is_parallel { gemm::Parallelism::Rayon(0) } else { gemm::Parallelism::None };
    // SAFETY: the caller's promise is the same.
    unsafe { with_type!(element, |T: Inexact| multiply::<T>(product, threads)) }
}

/// # Safety
/// As for [`run`], with `T`s.
unsafe fn multiply<T: Inexact>(
    Product { left, right, out, .. }: &Product<'_>,
    threads: gemm::Parallelism,
) {
    let (adds_to_out, conjugates) = (false, false);
    // SAFETY: the caller vouches for the matrices, and `T` is one of gemm's four types.
    host::parallel(|| unsafe {
        gemm::gemm::<T>(
            out.shape[0],
            out.shape[1],
            left.shape[1],
            host::pointer_to(out.start),
            out.strides[1],
            out.strides[0],
            adds_to_out,
            host::pointer_to(left.start),
            left.strides[1],
            left.strides[0],
            host::pointer_to(right.start),
            right.strides[1],
            right.strides[0],
            T::zeroed(),
            T::of_u64(1),
            conjugates,
            conjugates,
            conjugates,
            threads,
        );
    });
}
