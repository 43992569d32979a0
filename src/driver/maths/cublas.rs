//! Matrix products by cuBLAS.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::{Mutex, Once};

use cudarc::driver::sys;

use super::Libraries;
use crate::Inexact;
use crate::driver::card::{Handle, exit};
use crate::driver::code::Gpu;
use crate::driver::queue::Stream;
use crate::error::{Result, error};
use crate::pool::lock;

type Create = unsafe extern "system" fn(*mut *mut c_void) -> u32;
type SetStream = unsafe extern "system" fn(*mut c_void, sys::CUstream) -> u32;
#[rustfmt::skip]
type Gemm<T> = unsafe extern "system" fn(
    *mut c_void, u32, u32, c_int, c_int, c_int,
    *const T, u64, c_int, u64, c_int, *const T, u64, c_int,
) -> u32;

const ALLOC_FAILED: u32 = 3;

/// A matrix whose rows or whose columns are contiguous, and `distance` elements apart.
#[derive(Clone, Copy)]
pub(crate) struct BlasMatrix {
    pub start: u64,
    pub is_by_rows: bool,
    pub distance: usize,
}

/// cuBLAS's state for one queue.
pub(super) struct Blas {
    gpu: &'static Gpu,
    handle: Handle<c_void>,
}

/// Handles that wait for another queue, by their cards' ordinals. `cublasDestroy` would wait for the
/// whole context, and so end other libraries' captures.
static IDLE: Mutex<BTreeMap<usize, Vec<Handle<c_void>>>> = Mutex::new(BTreeMap::new());

/// cuBLAS loads a complex factor as one vector.
#[repr(C, align(16))]
struct Factor<T>(T);

/// cuBLAS has several statuses for a lack of memory, so a full card decides.
fn check(gpu: &Gpu, status: u32) -> Result<()> {
    match status {
        0 => Ok(()),
        _ if status == ALLOC_FAILED || gpu.is_nearly_full()? => {
            Err(error!(OutOfMemory, "cuBLAS ran out of memory (status {status}); free some first"))
        }
        _ => Err(error!(Driver, "cuBLAS failed with status {status}; require Engine::BuiltIn")),
    }
}

impl Blas {
    fn new(stream: &Stream) -> Result<Self> {
        let gpu = stream.gpu;
        let idle = lock(&IDLE).get_mut(&gpu.card.ordinal).and_then(Vec::pop);
        let create = || {
            let mut handle = ptr::null_mut();
            // SAFETY: the type is cublas_api.h's.
            let create = unsafe { gpu.cublas()?.symbol::<Create>("cublasCreate_v2") }?;
            // SAFETY: the pointer is to a local.
            check(gpu, gpu.in_context(|| unsafe { create(&mut handle) })?)?;
            Ok(Self { gpu, handle: Handle(handle) })
        };
        let blas = match idle {
            Some(handle) => Self { gpu, handle },
            None => gpu.on_default_stream(create)?,
        };
        blas.set_stream(stream.raw().cast()).map(|()| blas)
    }

    fn set_stream(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the type is cublas_api.h's, and the handle leaves a queue before that is destroyed.
        let status = unsafe {
            let set_stream = self.gpu.cublas()?.symbol::<SetStream>("cublasSetStream_v2")?;
            self.gpu.in_context(|| set_stream(self.handle.0, stream))
        };
        check(self.gpu, status?)
    }
}

impl Drop for Blas {
    /// Its queue has finished by now.
    fn drop(&mut self) {
        if self.set_stream(ptr::null_mut()).is_ok() {
            lock(&IDLE).entry(self.gpu.card.ordinal).or_default().push(self.handle);
        }
    }
}

impl Stream {
    /// Enqueues an M×K matrix times a K×N one, where `sides` are M, N and K.
    ///
    /// # Safety
    /// The matrices are of `T`s on this queue with those sides, and the last may be written.
    pub unsafe fn gemm<T: Inexact>(
        &self,
        sides: [usize; 3],
        matrices: [BlasMatrix; 3],
    ) -> Result<()> {
        let ([mut m, mut n, k], [mut a, mut b, out]) = (sides, matrices);
        // cuBLAS writes by columns, so for rows it is given the transposed product.
        if out.is_by_rows {
            (m, n, a, b) = (n, m, b, a);
        }
        let [turns_a, turns_b] = [a, b].map(|it| u32::from(it.is_by_rows != out.is_by_rows));
        let int = |count: usize| {
            let limit =
                |_| error!(Unsupported, "{count} is above cuBLAS's limit of {}", c_int::MAX);
            c_int::try_from(count).map_err(limit)
        };
        let name = match T::NAME {
            "f32" => "cublasSgemm_v2",
            "f64" => "cublasDgemm_v2",
            "c32" => "cublasCgemm_v2",
            _ => "cublasZgemm_v2",
        };
        let (one, zero) = (Factor(T::of_u64(1)), Factor(T::zeroed()));
        let (m, n, k) = (int(m)?, int(n)?, int(k)?);
        let distances = [int(a.distance)?, int(b.distance)?, int(out.distance)?];
        // SAFETY: the type is cublas_api.h's.
        let gemm = unsafe { self.gpu.cublas()?.symbol::<Gemm<T>>(name) }?;
        let mut state = lock(&Libraries::of(self).blas);
        self.gpu.with_all_memory(|| {
            let blas = match &mut *state {
                Some(blas) => blas,
                None => state.insert(Blas::new(self)?),
            };
            // SAFETY: the caller vouches for the matrices.
            #[rustfmt::skip]
            let status = self.gpu.in_context(|| unsafe {
                gemm(
                    blas.handle.0, turns_a, turns_b, m, n, k,
                    &one.0, a.start, distances[0], b.start, distances[1],
                    &zero.0, out.start, distances[2],
                )
            })?;
            static FIRST_PRODUCT: Once = Once::new();
            exit::close_before_present_handlers(&FIRST_PRODUCT);
            check(self.gpu, status).or_else(|error| self.synchronize().and(Err(error)))
        })
    }
}
