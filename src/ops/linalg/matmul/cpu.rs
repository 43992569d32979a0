use super::product::Product;
use crate::dtype::{DType, with_type};
use crate::{Inexact, host};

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
