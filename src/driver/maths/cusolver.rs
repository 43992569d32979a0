//! LAPACK's routines by cuSOLVER, and their forms for stacks, of which two are cuBLAS's.
//!
//! Every matrix is packed by columns, and each `infos` has room for an `i32` for each matrix.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Once;

use super::cublas::CUBLAS;
use super::handle::{Api, call, letter};
use crate::driver::code::Gpu;
use crate::driver::queue::Stream;
use crate::dtype::DType;
use crate::pool::Lease;
use crate::{Result, host};

static CUSOLVER: Api = Api {
    title: "cuSOLVER",
    library: Gpu::cusolver,
    set_up: ["cusolverDnCreate", "cusolverDnSetStream"],
    alloc_failed: 2,
    cure: "set WARPLINE_CUSOLVER=absent to work on the CPU",
    place: 1,
    first_call: Once::new(),
};

/// `CUBLAS_OP_N` and `CUBLAS_FILL_MODE_LOWER`.
const AS_IT_IS: c_int = 0;
const LOWER: c_int = 0;

/// The routines for matrices of one type and shape.
///
/// # Safety
/// Each takes addresses on the queue that have room for what LAPACK's routine of that name uses.
#[derive(Clone, Copy)]
pub(crate) struct Lapack<'a> {
    stream: &'a Stream,
    element: DType,
    m: c_int,
    n: c_int,
}

impl<'a> Lapack<'a> {
    /// The longest side that [`gesvd_stack`](Self::gesvd_stack) takes.
    pub const JACOBI_SIDE: usize = 32;

    pub fn new(stream: &'a Stream, element: DType, [rows, columns]: [usize; 2]) -> Result<Self> {
        CUSOLVER.int(rows * columns)?;
        Ok(Self { stream, element, m: rows as c_int, n: columns as c_int })
    }

    /// A routine's name, and that for complex elements where it differs.
    fn name(&self, names: &[&str]) -> String {
        let name = names[if self.element.is_complex() { names.len() - 1 } else { 0 }];
        format!("cusolverDn{}{name}", letter(self.element))
    }

    /// The work area that `ask` gives the length of, and that length. It gets the function's name.
    fn work(
        &self,
        name: &str,
        ask: impl FnOnce(String, *mut c_int) -> Result<()>,
    ) -> Result<(Lease, c_int)> {
        let mut length = 0;
        ask(format!("{name}_bufferSize"), &raw mut length)?;
        CUSOLVER.int(length as u32 as usize)?;
        Ok((self.stream.lease(length.max(1) as usize * self.element.size())?, length))
    }

    pub unsafe fn getrf(&self, a: u64, pivots: u64, info: u64) -> Result<()> {
        let (Self { stream, n, .. }, name) = (*self, self.name(&["getrf"]));
        // SAFETY: the types are cusolverDn.h's, and the caller vouches for the addresses.
        unsafe {
            let (work, _) =
                self.work(&name, |name, length| call!(CUSOLVER, stream, name, n, n, a, n, length))?;
            call!(CUSOLVER, stream, name, n, n, a, n, work.address(), pivots, info)
        }
    }

    pub unsafe fn getrs(
        &self,
        a: u64,
        pivots: u64,
        (b, columns): (u64, usize),
        info: u64,
    ) -> Result<()> {
        let (Self { stream, n, .. }, columns) = (*self, CUSOLVER.int(columns)?);
        // SAFETY: as for `getrf`.
        unsafe {
            call!(
                CUSOLVER,
                stream,
                self.name(&["getrs"]),
                AS_IT_IS,
                n,
                columns,
                a,
                n,
                pivots,
                b,
                n,
                info
            )
        }
    }

    /// `each_a` has the address of each matrix.
    pub unsafe fn getrf_stack(
        &self,
        count: usize,
        each_a: u64,
        pivots: u64,
        infos: u64,
    ) -> Result<()> {
        let (Self { stream, n, .. }, count) = (*self, CUBLAS.int(count)?);
        let name = format!("cublas{}getrfBatched", letter(self.element));
        // SAFETY: the types are cublas_api.h's, and the caller vouches for the addresses.
        unsafe { call!(CUBLAS, stream, name, n, each_a, n, pivots, infos, count) }
    }

    pub unsafe fn getrs_stack(
        &self,
        count: usize,
        each_a: u64,
        pivots: u64,
        (each_b, columns): (u64, usize),
    ) -> Result<()> {
        let (Self { stream, n, .. }, count, columns) =
            (*self, CUBLAS.int(count)?, CUBLAS.int(columns)?);
        let (name, mut info) = (format!("cublas{}getrsBatched", letter(self.element)), 0 as c_int);
        // SAFETY: as for `getrf_stack`. This routine's info is in host memory.
        unsafe {
            call!(
                CUBLAS,
                stream,
                name,
                AS_IT_IS,
                n,
                columns,
                each_a,
                n,
                pivots,
                each_b,
                n,
                &raw mut info,
                count
            )
        }
    }

    pub unsafe fn potrf(&self, a: u64, info: u64) -> Result<()> {
        let (Self { stream, n, .. }, name) = (*self, self.name(&["potrf"]));
        // SAFETY: as for `getrf`.
        unsafe {
            let (work, length) = self.work(&name, |name, length| {
                call!(CUSOLVER, stream, name, LOWER, n, a, n, length)
            })?;
            call!(CUSOLVER, stream, name, LOWER, n, a, n, work.address(), length, info)
        }
    }

    pub unsafe fn potrf_stack(&self, count: usize, each_a: u64, infos: u64) -> Result<()> {
        let (Self { stream, n, .. }, count) = (*self, CUSOLVER.int(count)?);
        // SAFETY: as for `getrf`.
        unsafe {
            call!(CUSOLVER, stream, self.name(&["potrfBatched"]), LOWER, n, each_a, n, infos, count)
        }
    }

    pub unsafe fn geqrf(&self, a: u64, tau: u64, info: u64) -> Result<()> {
        let (Self { stream, m, n, .. }, name) = (*self, self.name(&["geqrf"]));
        // SAFETY: as for `getrf`.
        unsafe {
            let (work, length) =
                self.work(&name, |name, length| call!(CUSOLVER, stream, name, m, n, a, m, length))?;
            call!(CUSOLVER, stream, name, m, n, a, m, tau, work.address(), length, info)
        }
    }

    /// The first columns become Q, as many as the shorter side.
    pub unsafe fn orgqr(&self, a: u64, tau: u64, info: u64) -> Result<()> {
        let (Self { stream, m, n, .. }, name) = (*self, self.name(&["orgqr", "ungqr"]));
        let k = m.min(n);
        // SAFETY: as for `getrf`.
        unsafe {
            let (work, length) = self.work(&name, |name, length| {
                call!(CUSOLVER, stream, name, m, k, k, a, m, tau, length)
            })?;
            call!(CUSOLVER, stream, name, m, k, k, a, m, tau, work.address(), length, info)
        }
    }

    pub unsafe fn syevd(&self, has_vectors: bool, a: u64, values: u64, info: u64) -> Result<()> {
        let (Self { stream, n, .. }, name) = (*self, self.name(&["syevd", "heevd"]));
        let mode = c_int::from(has_vectors);
        // SAFETY: as for `getrf`.
        unsafe {
            let (work, length) = self.work(&name, |name, length| {
                call!(CUSOLVER, stream, name, mode, LOWER, n, a, n, values, length)
            })?;
            call!(
                CUSOLVER,
                stream,
                name,
                mode,
                LOWER,
                n,
                a,
                n,
                values,
                work.address(),
                length,
                info
            )
        }
    }

    /// Whether there is a [`syev_stack`](Self::syev_stack), which came with CUDA 12.6.
    pub fn has_syev_stack(stream: &Stream) -> bool {
        // SAFETY: the function is not called.
        stream
            .gpu
            .cusolver()
            .is_ok_and(|it| unsafe { it.symbol::<*const c_void>("cusolverDnXsyevBatched") }.is_ok())
    }

    pub unsafe fn syev_stack(
        &self,
        has_vectors: bool,
        count: usize,
        a: u64,
        values: u64,
        infos: u64,
    ) -> Result<()> {
        let (stream, n, count, mode) =
            (self.stream, i64::from(self.n), count as i64, c_int::from(has_vectors));
        // These are `cudaDataType`s.
        let real = c_int::from(self.element.part() == DType::F64);
        let own = real + 4 * c_int::from(self.element.is_complex());
        let (defaults, mut on_card, mut on_host) = (ptr::null_mut::<c_void>(), 0_usize, 0_usize);
        // SAFETY: as for `getrf`, and the host's work area outlives the work.
        unsafe {
            call! {
                CUSOLVER, stream, "cusolverDnXsyevBatched_bufferSize", defaults, mode, LOWER, n, own, a, n,
                real, values, own, &raw mut on_card, &raw mut on_host, count,
            }?;
            let (work, mut host_work) =
                (stream.lease(on_card.max(1))?, host::zeroed_vec::<u128>(on_host.div_ceil(16))?);
            call! {
                CUSOLVER, stream, "cusolverDnXsyevBatched", defaults, mode, LOWER, n, own, a, n, real, values,
                own, work.address(), on_card, host_work.as_mut_ptr(), on_host, infos, count,
            }?;
            if on_host > 0 { stream.synchronize() } else { Ok(()) }
        }
    }

    /// For a matrix that is not wide. The vectors are the reduced U, and Vᴴ.
    pub unsafe fn gesvd(
        &self,
        a: u64,
        values: u64,
        vectors: Option<[u64; 2]>,
        info: u64,
    ) -> Result<()> {
        let (Self { stream, m, n, .. }, name) = (*self, self.name(&["gesvd"]));
        let (mode, [u, vt]) =
            (if vectors.is_some() { b'S' } else { b'N' } as i8, vectors.unwrap_or_default());
        let unconverged = stream.lease(size_of::<f64>() * n as usize)?;
        // SAFETY: as for `getrf`.
        unsafe {
            let (work, length) =
                self.work(&name, |name, length| call!(CUSOLVER, stream, name, m, n, length))?;
            call! {
                CUSOLVER, stream, name, mode, mode, m, n, a, m, values, u, m, vt, n, work.address(), length,
                unconverged.address(), info,
            }
        }
    }

    /// By Jacobi's method. The vectors are the full U, and V.
    pub unsafe fn gesvd_stack(
        &self,
        count: usize,
        a: u64,
        values: u64,
        [u, v]: [u64; 2],
        infos: u64,
    ) -> Result<()> {
        let (Self { stream, m, n, .. }, name) = (*self, self.name(&["gesvdjBatched"]));
        let (count, mode) = (CUSOLVER.int(count)?, 1 as c_int);
        // SAFETY: as for `getrf`.
        self.with_options("Gesvdj", |options| unsafe {
            let (work, length) = self.work(&name, |name, length| {
                call!(CUSOLVER, stream, name, mode, m, n, a, m, values, u, m, v, n, length, options, count)
            })?;
            call! {
                CUSOLVER, stream, name, mode, m, n, a, m, values, u, m, v, n, work.address(), length, infos,
                options, count,
            }
        })
    }

    /// By Jacobi's method.
    pub unsafe fn syevj(&self, has_vectors: bool, a: u64, values: u64, info: u64) -> Result<()> {
        let (Self { stream, n, .. }, name) = (*self, self.name(&["syevj", "heevj"]));
        let mode = c_int::from(has_vectors);
        // SAFETY: as for `getrf`.
        self.with_options("Syevj", |options| unsafe {
            let (work, length) = self.work(&name, |name, length| {
                call!(CUSOLVER, stream, name, mode, LOWER, n, a, n, values, length, options)
            })?;
            call!(
                CUSOLVER,
                stream,
                name,
                mode,
                LOWER,
                n,
                a,
                n,
                values,
                work.address(),
                length,
                info,
                options
            )
        })
    }

    /// Gives `work` the default options of one of the Jacobi methods.
    fn with_options(
        &self,
        method: &str,
        work: impl FnOnce(*mut c_void) -> Result<()>,
    ) -> Result<()> {
        type Create = unsafe extern "system" fn(*mut *mut c_void) -> u32;
        type Destroy = unsafe extern "system" fn(*mut c_void) -> u32;
        let (library, mut options) = (self.stream.gpu.cusolver()?, ptr::null_mut());
        // SAFETY: the types are cusolverDn.h's, and only the host reads the options, during a call.
        unsafe {
            let create = library.symbol::<Create>(&format!("cusolverDnCreate{method}Info"))?;
            let destroy = library.symbol::<Destroy>(&format!("cusolverDnDestroy{method}Info"))?;
            CUSOLVER.call(self.stream, &mut |_| create(&mut options))?;
            work(options).and(CUSOLVER.call(self.stream, &mut |_| destroy(options)))
        }
    }
}
