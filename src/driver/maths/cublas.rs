//! Matrix products by cuBLAS.

use std::sync::Once;

use super::handle::{Api, call, letter};
use crate::Result;
use crate::driver::code::Gpu;
use crate::driver::queue::Stream;
use crate::dtype::{DType, Scalar};

pub(super) static CUBLAS: Api = Api {
    title: "cuBLAS",
    library: Gpu::cublas,
    set_up: ["cublasCreate_v2", "cublasSetStream_v2"],
    alloc_failed: 3,
    cure: "require Engine::BuiltIn",
    place: 0,
    first_call: Once::new(),
};

/// A matrix whose rows or whose columns are contiguous, and `distance` elements apart.
#[derive(Clone, Copy)]
pub(crate) struct BlasMatrix {
    pub start: u64,
    pub is_by_rows: bool,
    pub distance: usize,
    /// The elements from it to the next of its stack.
    pub step: i64,
}

/// cuBLAS loads a complex factor as one vector.
#[repr(C, align(16))]
struct Factor([u8; 16]);

impl Stream {
    /// Enqueues `count` products of an M×K matrix and a K×N one, where `sides` are M, N and K.
    ///
    /// # Safety
    /// The matrices are of such elements on this queue with those sides, and the last may be written.
    pub unsafe fn gemm(
        &self,
        element: DType,
        count: usize,
        sides: [usize; 3],
        matrices: [BlasMatrix; 3],
    ) -> Result<()> {
        let ([mut m, mut n, k], [mut a, mut b, out]) = (sides, matrices);
        // cuBLAS writes by columns, so for rows it is given the transposed product.
        if out.is_by_rows {
            (m, n, a, b) = (n, m, b, a);
        }
        let [turns_a, turns_b] = [a, b].map(|it| u32::from(it.is_by_rows != out.is_by_rows));
        let factors = [1.0, 0.0].map(|it| Factor(Scalar::of_f64(element, it).bytes));
        let [one, zero] = factors.each_ref().map(std::ptr::from_ref);
        let int = |count| CUBLAS.int(count);
        let (m, n, k, count) = (int(m)?, int(n)?, int(k)?, int(count)?);
        let distances = [int(a.distance)?, int(b.distance)?, int(out.distance)?];
        let name = |rest: &str| format!("cublas{}gemm{rest}", letter(element));
        // SAFETY: the types are cublas_api.h's, and the caller vouches for the matrices.
        self.gpu.with_all_memory(|| unsafe {
            match count {
                1 => call! {
                    CUBLAS, self, name("_v2"), turns_a, turns_b, m, n, k,
                    one, a.start, distances[0], b.start, distances[1],
                    zero, out.start, distances[2],
                },
                _ => call! {
                    CUBLAS, self, name("StridedBatched"), turns_a, turns_b, m, n, k,
                    one, a.start, distances[0], a.step, b.start, distances[1], b.step,
                    zero, out.start, distances[2], out.step, count,
                },
            }
        })
    }
}
