//! Transforms by cuFFT, and each queue's plans.

use std::ffi::c_int;
use std::num::NonZero;
use std::ptr;
use std::sync::{Mutex, Once};

use cudarc::driver::sys;
use lru::LruCache;

use super::Libraries;
use crate::driver::card::exit;
use crate::driver::code::Gpu;
use crate::driver::queue::Stream;
use crate::error::{Result, error};
use crate::pool::lock;

type Create = unsafe extern "system" fn(*mut c_int) -> u32;
type Destroy = unsafe extern "system" fn(c_int) -> u32;
type SetFlag = unsafe extern "system" fn(c_int, c_int) -> u32;
type SetStream = unsafe extern "system" fn(c_int, sys::CUstream) -> u32;
type SetWorkArea = unsafe extern "system" fn(c_int, u64) -> u32;
type RunReal = unsafe extern "system" fn(c_int, u64, u64) -> u32;
type RunComplex = unsafe extern "system" fn(c_int, u64, u64, c_int) -> u32;
#[rustfmt::skip]
type MakePlan = unsafe extern "system" fn(
    c_int, c_int, *mut i64, *mut i64, i64, i64, *mut i64, i64, i64, u32, i64, *mut usize,
) -> u32;

const ALLOC_FAILED: u32 = 2;
const INVALID_SIZE: u32 = 8;

/// The plans that a queue, or the CPU, keeps.
pub(crate) const KEPT_PLANS: NonZero<usize> = NonZero::new(16).unwrap();

/// None of them scales its result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    Forward,
    Inverse,
    FromReal,
    ToReal,
}

/// Transforms of `batch` adjacent, row-major blocks of these lengths.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Transforms {
    pub direction: Direction,
    pub is_double: bool,
    /// One to three. That of a real transform counts its real values.
    pub lengths: Vec<usize>,
    pub batch: usize,
}

impl Transforms {
    /// cuFFT's `cufftType`, and the function that runs it.
    fn kind(&self) -> (u32, &'static str) {
        match (self.direction, self.is_double) {
            (Direction::FromReal, false) => (0x2a, "cufftExecR2C"),
            (Direction::FromReal, true) => (0x6a, "cufftExecD2Z"),
            (Direction::ToReal, false) => (0x2c, "cufftExecC2R"),
            (Direction::ToReal, true) => (0x6c, "cufftExecZ2D"),
            (_, false) => (0x29, "cufftExecC2C"),
            (_, true) => (0x69, "cufftExecZ2Z"),
        }
    }
}

pub(super) type Plans = Option<LruCache<Transforms, Plan>>;

/// Its work area comes from the pool for each run, so a kept plan holds little memory.
pub(super) struct Plan {
    gpu: &'static Gpu,
    handle: c_int,
    work_bytes: usize,
}

/// Plans share cuFFT's modules and tables, so its calls take turns. Dropping a plan also waits
/// for its card within the turn.
static TURN: Mutex<()> = Mutex::new(());

/// cuFFT has several statuses for a lack of memory, so a full card decides.
fn call(gpu: &Gpu, call: impl FnOnce() -> u32) -> Result<()> {
    match gpu.in_context(call)? {
        0 => Ok(()),
        INVALID_SIZE => Err(error!(
            Unsupported,
            "the size is beyond cuFFT, which above 2^32 elements takes only prime factors up to \
             127; work in smaller parts"
        )),
        status if status == ALLOC_FAILED || gpu.is_nearly_full()? => {
            Err(error!(OutOfMemory, "cuFFT ran out of memory (status {status}); free some first"))
        }
        status => Err(error!(Driver, "cuFFT failed with status {status}; require Engine::Cpu")),
    }
}

impl Plan {
    fn new(stream: &Stream, transforms: &Transforms) -> Result<Self> {
        let (gpu, library, mut handle) = (stream.gpu, stream.gpu.cufft()?, 0);
        let mut lengths = Vec::from_iter(transforms.lengths.iter().map(|&length| length as i64));
        let (rank, batch, packed) =
            (lengths.len() as c_int, transforms.batch as i64, ptr::null_mut());
        // SAFETY: the types are cufft.h's, the pointers are to locals, and the queue outlives this.
        unsafe {
            let create = library.symbol::<Create>("cufftCreate")?;
            let set_allocation = library.symbol::<SetFlag>("cufftSetAutoAllocation")?;
            let make_plan = library.symbol::<MakePlan>("cufftMakePlanMany64")?;
            let set_stream = library.symbol::<SetStream>("cufftSetStream")?;
            {
                let _turn = lock(&TURN);
                call(gpu, || create(&mut handle))?;
            }
            let mut plan = Self { gpu, handle, work_bytes: 0 };
            let _turn = lock(&TURN);
            call(gpu, || set_allocation(handle, 0))?;
            #[rustfmt::skip]
            call(gpu, || make_plan(
                handle, rank, lengths.as_mut_ptr(), packed, 1, 0, packed, 1, 0,
                transforms.kind().0, batch, &mut plan.work_bytes,
            ))?;
            call(gpu, || set_stream(handle, stream.raw().cast()))?;
            Ok(plan)
        }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        let _turn = lock(&TURN);
        // After a fault nothing is running either.
        let _ = self.gpu.synchronize();
        // SAFETY: the type is cufft.h's. The plan is not used again, and its work has ended.
        let _ = self.gpu.cufft().and_then(|library| unsafe {
            let destroy = library.symbol::<Destroy>("cufftDestroy")?;
            self.gpu.in_context(|| destroy(self.handle))
        });
    }
}

impl Stream {
    /// # Safety
    /// `from` and `to` start the transforms' inputs and outputs on this queue, aligned for a
    /// complex value. They do not overlap, unless they are equal and complex. `to` may be written,
    /// and for a transform to real values so may `from`.
    pub unsafe fn transform(&self, transforms: &Transforms, from: u64, to: u64) -> Result<()> {
        let (library, mut plans) = (self.gpu.cufft()?, lock(&Libraries::of(self).plans));
        let plans = plans.get_or_insert_with(|| LruCache::new(KEPT_PLANS));
        let make = || {
            // A plan's first run may load kernels, and a failed run cannot be repeated.
            if self.gpu.is_nearly_full()? {
                self.gpu.trim();
            }
            self.gpu.with_all_memory(|| self.gpu.on_default_stream(|| Plan::new(self, transforms)))
        };
        let plan = plans.try_get_or_insert(transforms.clone(), make)?;
        let (work_area, handle, name) =
            (self.lease(plan.work_bytes)?, plan.handle, transforms.kind().1);
        let _turn = lock(&TURN);
        // SAFETY: the types are cufft.h's, the caller vouches for the arrays, and the pool orders
        // any later use of the work area after this.
        let run = || unsafe {
            if plan.work_bytes > 0 {
                let set_work_area = library.symbol::<SetWorkArea>("cufftSetWorkArea")?;
                call(self.gpu, || set_work_area(handle, work_area.address()))?;
            }
            let sign = match transforms.direction {
                Direction::Forward => -1,
                Direction::Inverse => 1,
                _ => {
                    let run = library.symbol::<RunReal>(name)?;
                    return call(self.gpu, || run(handle, from, to));
                }
            };
            let run = library.symbol::<RunComplex>(name)?;
            call(self.gpu, || run(handle, from, to, sign))
        };
        let outcome = run();
        static FIRST_TRANSFORM: Once = Once::new();
        exit::close_before_present_handlers(&FIRST_TRANSFORM);
        outcome.or_else(|error| self.synchronize().and(Err(error)))
    }
}
