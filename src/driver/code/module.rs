//! Code that is loaded into a card's context, with its kernels and variables.

use std::ffi::{CString, c_int};
use std::ptr;

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};

use super::entries::{Entry, entries};
use super::gpu::Gpu;
use super::variables::VariableOrder;
use crate::ErrorKind;
use crate::driver::card::{Handle, check};
use crate::error::{Error, Result, ensure, error};

/// In the name of the device runtime's function behind `<<<…>>>`, in every version.
const CHILD_LAUNCH: &[u8] = b"LaunchDevice";

/// Enough for any built-in kernel. A user's may have more, and the compiler has checked those.
pub(in crate::driver) const MOST_ARGUMENTS: usize = 20;

/// The bytes of each of a launch's first arguments, or of a kernel's parameters, and then zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::driver) struct ArgumentSizes([u16; MOST_ARGUMENTS]);

impl FromIterator<usize> for ArgumentSizes {
    fn from_iter<I: IntoIterator<Item = usize>>(sizes: I) -> Self {
        let mut all = Self::default();
        all.0.iter_mut().zip(sizes).for_each(|(place, size)| *place = size as u16);
        all
    }
}

pub(crate) struct Module {
    pub gpu: &'static Gpu,
    pub order: VariableOrder,
    handle: Handle<sys::CUmod_st>,
    /// Only a debug build reads them, to check its launches.
    entries: Vec<Entry>,
    launches_kernels: bool,
}

/// A kernel. It is valid for as long as its module is loaded.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    gpu: &'static Gpu,
    pub(in crate::driver) handle: Handle<sys::CUfunc_st>,
    pub(in crate::driver) parameter_sizes: Option<ArgumentSizes>,
    /// Whether it was compiled with `__CUDA_ARCH__ >= 900`, which older PTX on such a card was not.
    pub(in crate::driver) is_for_hopper: bool,
}

/// What the compiler made of a kernel.
#[derive(Clone, Debug)]
pub(crate) struct Resources {
    pub registers: usize,
    pub shared_memory: usize,
    pub local_memory: usize,
    pub most_threads: usize,
}

impl Module {
    /// # Safety
    /// `code` is text, or a whole cubin.
    pub unsafe fn load(gpu: &'static Gpu, code: &[u8], name: &str) -> Result<Self> {
        use sys::CUjit_option::*;
        // A cubin must be aligned, and PTX must end in a NUL.
        let mut image = vec![0_u64; code.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut image)[..code.len()].copy_from_slice(code);
        let launches_kernels = code.windows(CHILD_LAUNCH.len()).any(|it| it == CHILD_LAUNCH);
        let handle = gpu.with_all_memory(|| {
            let (mut handle, mut log) = (ptr::null_mut(), [0_u8; 2048]);
            let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
            let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
            // SAFETY: the caller vouches for the code, and the log has the size that is stated.
            let status = gpu.in_context(|| unsafe {
                let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
                sys::cuModuleLoadDataEx(&mut handle, image.as_ptr().cast(), 2, options, values)
            })?;
            let log = String::from_utf8_lossy(log.split(|&byte| byte == 0).next().unwrap_or(&[]));
            check(status, format_args!("load {name}")).map_err(|error| match log.trim() {
                "" => error,
                log => crate::Error::new(error.kind(), format!("{error}:\n{log}")),
            })?;
            Ok(Handle(handle))
        });
        let handle = handle.map_err(|error| explained(error, launches_kernels))?;
        let entries = if cfg!(debug_assertions) { entries(code).ok() } else { None };
        Ok(Self {
            gpu,
            order: VariableOrder::default(),
            handle,
            entries: entries.unwrap_or_default(),
            launches_kernels,
        })
    }

    pub fn function(&self, symbol: &str) -> Result<Function> {
        let (name, mut handle) = (CString::new(symbol).unwrap_or_default(), ptr::null_mut());
        // SAFETY: the module is loaded, the name is a C string and the pointer is to a local.
        let found = self.gpu.call(format_args!("load the kernel {symbol}"), || unsafe {
            sys::cuModuleGetFunction(&mut handle, self.handle.0, name.as_ptr())
        });
        found.map_err(|error| explained(error, self.launches_kernels))?;
        let entry = self.entries.iter().find(|entry| entry.symbol == symbol);
        let parameter_sizes = entry.map(|entry| entry.parameter_sizes.iter().copied().collect());
        let (gpu, card) = (self.gpu, &self.gpu.card);
        let mut function =
            Function { gpu, handle: Handle(handle), parameter_sizes, is_for_hopper: false };
        if card.capability.major() >= 9 {
            function.is_for_hopper =
                function.attribute(Attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION)? >= 90;
        }
        // Opting in costs nothing until a launch asks for the memory. Older cards cannot.
        if card.capability.major() >= 7 {
            let fixed = function.attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let room = card.shared_memory_on_request.saturating_sub(fixed) as c_int;
            let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is loaded.
            let allow = || unsafe { sys::cuFuncSetAttribute(handle, attribute, room) };
            self.gpu.call("allow more shared memory", allow)?;
        }
        Ok(function)
    }

    /// The address and the bytes of a `__device__` or `__constant__` variable.
    pub fn variable(&self, symbol: &str) -> Result<(u64, usize)> {
        let (name, mut address, mut bytes) = (CString::new(symbol).unwrap_or_default(), 0, 0);
        let mut status = sys::CUresult::CUDA_SUCCESS;
        // SAFETY: the module is loaded, the name is a C string and the pointers are to locals.
        let outcome = self.gpu.call("find a variable", || unsafe {
            status =
                sys::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.handle.0, name.as_ptr());
            status
        });
        ensure!(
            status != sys::CUresult::CUDA_ERROR_NOT_FOUND && !name.is_empty(),
            NotFound,
            "the module has no such variable; declare it `__device__` or `__constant__`, and not \
             `static`"
        );
        outcome.map(|()| (address, bytes))
    }
}

/// The driver says only that a symbol is missing: at the load, or when a kernel is first asked for.
fn explained(error: Error, launches_kernels: bool) -> Error {
    if !launches_kernels || error.kind() != ErrorKind::Driver {
        return error;
    }
    error!(
        Unsupported,
        "a kernel that launches another needs linking, which is not supported; launch both from \
         the host ({error})"
    )
}

impl Drop for Module {
    fn drop(&mut self) {
        // These only fail once the context is lost, and the module with it.
        let _ = self.gpu.synchronize();
        // SAFETY: after the wait, none of its kernels is running on any stream.
        let _ = self.gpu.in_context(|| unsafe { sys::cuModuleUnload(self.handle.0) });
    }
}

impl Function {
    fn attribute(&self, attribute: Attribute) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the function is loaded, and the pointer is to a local.
        let read = || unsafe { sys::cuFuncGetAttribute(&mut value, attribute, self.handle.0) };
        self.gpu.call("read a kernel's needs", read).map(|()| value as usize)
    }

    pub fn resources(&self) -> Result<Resources> {
        Ok(Resources {
            registers: self.attribute(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            shared_memory: self.attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            local_memory: self.attribute(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            most_threads: self.attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        })
    }

    /// How many such blocks one multiprocessor runs at once.
    pub fn resident_blocks(&self, threads: usize, shared_memory: usize) -> Result<usize> {
        let (mut blocks, threads) = (0, threads as c_int);
        // SAFETY: the function is loaded, and the pointer is to a local.
        let read = || unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                self.handle.0,
                threads,
                shared_memory,
            )
        };
        self.gpu.call("size a launch", read).map(|()| blocks as usize)
    }

    /// The driver's `CUfunction`.
    pub fn raw(&self) -> *mut std::ffi::c_void {
        self.handle.0.cast()
    }
}
