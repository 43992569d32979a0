//! The handles by which cuBLAS and cuSOLVER keep their state, one of each for a queue.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::{Mutex, Once};

use cudarc::driver::sys;

use super::Libraries;
use crate::driver::card::{Handle, exit};
use crate::driver::code::Gpu;
use crate::driver::library::Opened;
use crate::driver::queue::Stream;
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::pool::lock;

type Create = unsafe extern "system" fn(*mut *mut c_void) -> u32;
type SetStream = unsafe extern "system" fn(*mut c_void, sys::CUstream) -> u32;

/// A library whose functions take a handle first, and return a status.
pub(super) struct Api {
    pub title: &'static str,
    pub library: fn(&Gpu) -> Result<&Opened>,
    /// The names of the functions that make a handle, and give it a stream.
    pub set_up: [&'static str; 2],
    pub alloc_failed: u32,
    /// How a user can do without it.
    pub cure: &'static str,
    /// Its place among a queue's [`Libraries::sessions`].
    pub place: usize,
    pub first_call: Once,
}

/// A library's state for one queue.
pub(super) struct Session {
    gpu: &'static Gpu,
    api: &'static Api,
    handle: Handle<c_void>,
}

/// Handles that wait for another queue, by their cards' ordinals and their libraries. Destroying one
/// would wait for the whole context, and so end other libraries' captures.
static IDLE: Mutex<BTreeMap<[usize; 2], Vec<Handle<c_void>>>> = Mutex::new(BTreeMap::new());

impl Api {
    /// There are several statuses for a lack of memory, so a full card decides.
    pub fn check(&self, gpu: &Gpu, status: u32) -> Result<()> {
        let Self { title, cure, .. } = self;
        match status {
            0 => Ok(()),
            _ if status == self.alloc_failed || gpu.is_nearly_full()? => Err(error!(
                OutOfMemory,
                "{title} ran out of memory (status {status}); free some first"
            )),
            _ => Err(error!(Driver, "{title} failed with status {status}; {cure}")),
        }
    }

    /// Makes a call that takes this queue's handle.
    pub fn call(
        &'static self,
        stream: &Stream,
        call: &mut dyn FnMut(*mut c_void) -> u32,
    ) -> Result<()> {
        let mut kept = lock(&Libraries::of(stream).sessions[self.place]);
        let handle = match &mut *kept {
            Some(session) => session.handle,
            None => kept.insert(stream.gpu.with_all_memory(|| Session::new(stream, self))?).handle,
        };
        let status = stream.gpu.in_context(|| call(handle.0))?;
        exit::close_before_present_handlers(&self.first_call);
        self.check(stream.gpu, status).or_else(|error| stream.synchronize().and(Err(error)))
    }

    /// A count as the library takes it.
    pub fn int(&self, count: usize) -> Result<c_int> {
        let limit =
            |_| error!(Unsupported, "{count} is above {}'s limit of {}", self.title, c_int::MAX);
        c_int::try_from(count).map_err(limit)
    }
}

/// The letter by which BLAS and LAPACK name a type.
pub(super) fn letter(element: DType) -> char {
    match element {
        DType::F32 => 'S',
        DType::F64 => 'D',
        DType::C32 => 'C',
        _ => 'Z',
    }
}

/// Calls the function of that name with the queue's handle and then these arguments. It is unsafe: each
/// must have exactly the type of its parameter, for which a `u64` stands in where that is a device's
/// pointer.
macro_rules! call {
    ($api:expr, $stream:expr, $name:expr, $($argument:expr),* $(,)?) => {{
        type Handle = *mut std::ffi::c_void;
        let library = ($api.library)($stream.gpu)?;
        let function = library.symbol::<unsafe extern "system" fn(Handle, $(call!(@any $argument)),*) -> u32>(&$name)?;
        let function: unsafe extern "system" fn(Handle, $(call!(@any $argument)),*) -> u32 = *function;
        $api.call($stream, &mut |handle| function(handle, $($argument),*))
    }};
    (@any $argument:expr) => { _ };
}
pub(super) use call;

impl Session {
    fn new(stream: &Stream, api: &'static Api) -> Result<Self> {
        let gpu = stream.gpu;
        let idle = lock(&IDLE).get_mut(&[gpu.card.ordinal, api.place]).and_then(Vec::pop);
        let create = || {
            let mut handle = ptr::null_mut();
            // SAFETY: both libraries declare this type.
            let create = unsafe { (api.library)(gpu)?.symbol::<Create>(api.set_up[0]) }?;
            // SAFETY: the pointer is to a local.
            api.check(gpu, gpu.in_context(|| unsafe { create(&mut handle) })?)?;
            Ok(Self { gpu, api, handle: Handle(handle) })
        };
        let session = match idle {
            Some(handle) => Self { gpu, api, handle },
            None => gpu.on_default_stream(create)?,
        };
        session.set_stream(stream.raw().cast()).map(|()| session)
    }

    fn set_stream(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: both libraries declare this type, and the handle leaves a queue before that is destroyed.
        let status = unsafe {
            let set_stream =
                (self.api.library)(self.gpu)?.symbol::<SetStream>(self.api.set_up[1])?;
            self.gpu.in_context(|| set_stream(self.handle.0, stream))
        };
        self.api.check(self.gpu, status?)
    }
}

impl Drop for Session {
    /// Its queue has finished by now.
    fn drop(&mut self) {
        if self.set_stream(ptr::null_mut()).is_ok() {
            lock(&IDLE)
                .entry([self.gpu.card.ordinal, self.api.place])
                .or_default()
                .push(self.handle);
        }
    }
}
