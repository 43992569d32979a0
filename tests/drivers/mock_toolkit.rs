//! Enough of NVRTC, cuBLAS and cuFFT to be chosen. `TOOLKIT` is their release when this is compiled.
//!
//! Its NVRTC makes a module without kernels, in which mock.rs can read the architecture.

use std::ffi::{CStr, c_char};

struct Toolkit {
    nvrtc: [u32; 2],
    cublas: [u32; 3],
    cufft: [u32; 3],
    archs: &'static [u32],
}

fn toolkit() -> Toolkit {
    match env!("TOOLKIT") {
        "11.7" => Toolkit {
            nvrtc: [11, 7],
            cublas: [11, 10, 3],
            cufft: [10, 7, 2],
            archs: &[35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87],
        },
        _ => Toolkit {
            nvrtc: [12, 8],
            cublas: [12, 8, 3],
            cufft: [11, 3, 3],
            archs: &[50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 120],
        },
    }
}

macro_rules! succeed {
    ($($name:ident($($parameter:ident: $type:ty),*) => $effect:expr;)*) => {$(
        // SAFETY: nothing else in this library has the name.
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $type),*) -> i32 {
            $effect;
            0
        }
    )*};
}

/// # Safety
/// `to` has room for the values.
unsafe fn write<T>(values: &[T], to: *mut T) {
    // SAFETY: the caller vouches for the room.
    unsafe { to.copy_from(values.as_ptr(), values.len()) }
}

succeed! {
    cublasGetProperty(part: u32, value: &mut u32) => *value = toolkit().cublas[part as usize];
    cufftGetProperty(part: u32, value: &mut u32) => *value = toolkit().cufft[part as usize];
    nvrtcVersion(major: &mut u32, minor: &mut u32) => [*major, *minor] = toolkit().nvrtc;
    nvrtcGetNumSupportedArchs(count: &mut u32) => *count = toolkit().archs.len() as u32;
    nvrtcCreateProgram(code: &mut *mut String) => *code = Box::into_raw(Box::default());
    nvrtcCompileProgram(code: &mut String, _count: i32, options: &*const c_char) => {
        // SAFETY: the options are C strings. warpline puts the architecture first.
        *code = format!(".version 7.0 // {}", unsafe { CStr::from_ptr(*options) }.to_string_lossy())
    };
    nvrtcGetProgramLogSize(_code: &String, size: &mut usize) => *size = 0;
    nvrtcGetProgramLog() => {};
    nvrtcAddNameExpression() => {};
    nvrtcGetLoweredName(_code: &String, name: *const c_char, symbol: &mut *const c_char) => {
        *symbol = name
    };
    nvrtcGetCUBINSize(code: &String, size: &mut usize) => *size = code.len();
    nvrtcGetPTXSize(code: &String, size: &mut usize) => *size = code.len();
    // SAFETY: the callers of these three have asked for the size.
    nvrtcGetSupportedArchs(archs: *mut u32) => unsafe { write(toolkit().archs, archs) };
    nvrtcGetCUBIN(code: &String, bytes: *mut u8) => unsafe { write(code.as_bytes(), bytes) };
    nvrtcGetPTX(code: &String, bytes: *mut u8) => unsafe { write(code.as_bytes(), bytes) };
}
