//! One compilation, in NVRTC's own calls.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::Once;

use super::{Nvrtc, Unit, check};
use crate::driver::card::exit::{self, unless_exiting};
use crate::error::{Result, error};

type Handle = *mut c_void;
type Strings = *const *const c_char;
type Create =
    unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Strings, Strings) -> u32;
type Compile = unsafe extern "C" fn(Handle, c_int, Strings) -> u32;
type Destroy = unsafe extern "C" fn(*mut Handle) -> u32;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> u32;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> u32;
type AddName = unsafe extern "C" fn(Handle, *const c_char) -> u32;
type GetName = unsafe extern "C" fn(Handle, *const c_char, *mut *const c_char) -> u32;

/// C strings, and the array of pointers to them that NVRTC takes.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let owners: Result<Vec<_>, _> = texts.into_iter().map(CString::new).collect();
        let owners = owners.map_err(|_| error!(InvalidArgument, "CUDA C cannot contain a NUL"))?;
        Ok(Self { pointers: owners.iter().map(|text| text.as_ptr()).collect(), _owners: owners })
    }
}

pub(super) struct Program<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl<'a> Program<'a> {
    pub fn new(nvrtc: &'a Nvrtc, unit: &Unit<'_>) -> Result<Self> {
        let main = CStrings::new([unit.text, unit.file])?;
        let names = CStrings::new(unit.headers.iter().map(|header| header.0))?;
        let texts = CStrings::new(unit.headers.iter().map(|header| header.1))?;
        let mut handle = ptr::null_mut();
        // SAFETY: the type is nvrtc.h's, and the strings outlive the call, which copies them.
        check(unsafe {
            nvrtc.symbol::<Create>("nvrtcCreateProgram")?(
                &mut handle,
                main.pointers[0],
                main.pointers[1],
                unit.headers.len() as c_int,
                texts.pointers.as_ptr(),
                names.pointers.as_ptr(),
            )
        })?;
        let program = Self { nvrtc, handle };
        for &expression in &CStrings::new(unit.expressions.iter().map(String::as_str))?.pointers {
            // SAFETY: the type is nvrtc.h's, and the string outlives the call, which copies it.
            check(unsafe {
                nvrtc.symbol::<AddName>("nvrtcAddNameExpression")?(handle, expression)
            })?;
        }
        Ok(program)
    }

    /// Of one of the unit's expressions, once it is compiled.
    pub fn symbol_of(&self, expression: &str) -> Result<CString> {
        let (expression, mut symbol) = (CStrings::new([expression])?, ptr::null());
        // SAFETY: the type is nvrtc.h's, and on success `symbol` is a C string of the program's.
        unsafe {
            let get = self.nvrtc.symbol::<GetName>("nvrtcGetLoweredName")?;
            check(get(self.handle, expression.pointers[0], &mut symbol))?;
            Ok(CStr::from_ptr(symbol).to_owned())
        }
    }

    /// Gives NVRTC's status.
    pub fn compile(&self, options: &[String]) -> Result<u32> {
        let strings = CStrings::new(options.iter().map(String::as_str))?;
        // SAFETY: the type is nvrtc.h's, the program is alive and the strings outlive the call.
        let status = unsafe {
            let compile = self.nvrtc.symbol::<Compile>("nvrtcCompileProgram")?;
            unless_exiting(|| {
                compile(self.handle, options.len() as c_int, strings.pointers.as_ptr())
            })?
        };
        static FIRST_COMPILATION: Once = Once::new();
        exit::close_before_present_handlers(&FIRST_COMPILATION);
        Ok(status)
    }

    /// Reads `CUBIN`, `PTX` or `ProgramLog`.
    pub fn read(&self, product: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: all three pairs have these types, and the buffer has the size that NVRTC gave.
        unsafe {
            let get_size = self.nvrtc.symbol::<GetSize>(&format!("nvrtcGet{product}Size"))?;
            let get_bytes = self.nvrtc.symbol::<GetBytes>(&format!("nvrtcGet{product}"))?;
            check(get_size(self.handle, &mut size))?;
            let mut bytes = vec![0; size];
            check(get_bytes(self.handle, bytes.as_mut_ptr()))?;
            Ok(bytes)
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the type is nvrtc.h's, and the program is not used again.
        unsafe {
            if let Ok(destroy) = self.nvrtc.symbol::<Destroy>("nvrtcDestroyProgram") {
                destroy(&mut self.handle);
            }
        }
    }
}
