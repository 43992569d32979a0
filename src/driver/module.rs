//! Code that is loaded into a card's context, with its kernels and variables.

use std::ffi::{CString, c_int};
use std::ptr;

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};

use super::gpu::{Gpu, Handle};
use super::probe::check;
use crate::error::{Result, ensure, error};

pub(crate) struct Module {
    pub gpu: &'static Gpu,
    handle: Handle<sys::CUmod_st>,
}

/// A kernel. It is valid for as long as its module is loaded.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    gpu: &'static Gpu,
    pub(super) handle: Handle<sys::CUfunc_st>,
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
        gpu.bind()?;
        gpu.with_all_memory(|| {
            let (mut handle, mut log) = (ptr::null_mut(), [0_u8; 2048]);
            let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
            let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
            // SAFETY: the caller vouches for the code, and the log has the size that is stated.
            let status = unsafe {
                let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
                sys::cuModuleLoadDataEx(&mut handle, image.as_ptr().cast(), 2, options, values)
            };
            let log = String::from_utf8_lossy(log.split(|&byte| byte == 0).next().unwrap_or(&[]));
            check(status, format_args!("load {name}")).map_err(|error| match log.trim() {
                "" => error,
                log => error!(Driver, "{error}:\n{log}"),
            })?;
            Ok(Self { gpu, handle: Handle(handle) })
        })
    }

    pub fn function(&self, symbol: &str) -> Result<Function> {
        let (name, mut handle) = (CString::new(symbol).unwrap_or_default(), ptr::null_mut());
        self.gpu.bind()?;
        self.gpu.with_all_memory(|| {
            // SAFETY: the module is loaded, the name is a C string and the pointer is to a local.
            let status =
                unsafe { sys::cuModuleGetFunction(&mut handle, self.handle.0, name.as_ptr()) };
            check(status, format_args!("load the kernel {symbol}"))
        })?;
        let (function, card) = (Function { gpu: self.gpu, handle: Handle(handle) }, &self.gpu.card);
        // Opting in costs nothing until a launch asks for the memory. Older cards cannot.
        if card.capability.major() >= 7 {
            let fixed = function.attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let room = card.shared_memory_on_request.saturating_sub(fixed) as c_int;
            let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is loaded.
            let status = unsafe { sys::cuFuncSetAttribute(handle, attribute, room) };
            check(status, "allow more shared memory")?;
        }
        Ok(function)
    }

    /// The address and the bytes of a `__device__` or `__constant__` variable.
    pub fn variable(&self, symbol: &str) -> Result<(u64, usize)> {
        let (name, mut address, mut bytes) = (CString::new(symbol).unwrap_or_default(), 0, 0);
        self.gpu.bind()?;
        // SAFETY: the module is loaded, the name is a C string and the pointers are to locals.
        let status = unsafe {
            sys::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.handle.0, name.as_ptr())
        };
        ensure!(
            status != sys::CUresult::CUDA_ERROR_NOT_FOUND && !name.is_empty(),
            NotFound,
            "the module has no such variable; declare it `__device__` or `__constant__`, and not \
             `static`"
        );
        check(status, "find a variable").map(|()| (address, bytes))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // These only fail once the context is lost, and the module with it.
        if self.gpu.bind().is_ok() {
            // SAFETY: after the wait, none of its kernels is running on any stream.
            unsafe {
                let _ = sys::cuCtxSynchronize();
                let _ = sys::cuModuleUnload(self.handle.0);
            }
        }
    }
}

impl Function {
    fn attribute(&self, attribute: Attribute) -> Result<usize> {
        let mut value = 0;
        self.gpu.bind()?;
        // SAFETY: the function is loaded, and the pointer is to a local.
        let status = unsafe { sys::cuFuncGetAttribute(&mut value, attribute, self.handle.0) };
        check(status, "read a kernel's needs").map(|()| value as usize)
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
        self.gpu.bind()?;
        // SAFETY: the function is loaded, and the pointer is to a local.
        let status = unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                self.handle.0,
                threads,
                shared_memory,
            )
        };
        check(status, "size a launch").map(|()| blocks as usize)
    }

    /// The driver's `CUfunction`.
    pub fn raw(&self) -> *mut std::ffi::c_void {
        self.handle.0.cast()
    }
}
