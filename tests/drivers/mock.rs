//! Enough of `libcuda.so.1` to open one card and load code, which never runs.
//!
//! `WARPLINE_MOCK_DRIVER` holds the status of `cuInit`, the driver's version, and the two parts of
//! the card's compute capability. `WARPLINE_MOCK_REFUSES_CUBINS` leaves it only PTX.

use std::ffi::{CStr, c_char};

const NO_CODE_FOR_CARD: i32 = 209;

/// Serves as every handle and address.
const HANDLE: usize = 1 << 20;

fn setting(index: usize) -> i32 {
    let settings = std::env::var("WARPLINE_MOCK_DRIVER").unwrap();
    settings.split(' ').nth(index).unwrap().parse().unwrap()
}

macro_rules! answer {
    ($($name:ident($out:ident: $type:ty $(, $other:ident)*) = $value:expr;)*) => {$(
        // SAFETY: nothing else in this library has the name.
        #[unsafe(no_mangle)]
        extern "C" fn $name($out: &mut $type $(, $other: i32)*) -> i32 {
            *$out = $value;
            0
        }
    )*};
}

answer! {
    cuDriverGetVersion(version: i32) = setting(1);
    cuDeviceGetCount(count: i32) = 1;
    cuDeviceGet(card: i32, ordinal) = ordinal;
    cuDeviceGetName(name: [u8; 5], _length, _card) = *b"Mock\0";
    cuDeviceTotalMem_v2(bytes: usize, _card) = 1 << 30;
    cuDeviceGetAttribute(value: i32, attribute, _card) = match attribute {
        18 => 0,
        75 => setting(2),
        76 => setting(3),
        _ => 1024,
    };
    cuDevicePrimaryCtxRetain(context: usize) = HANDLE;
    cuStreamCreate(stream: usize) = HANDLE;
    cuEventCreate(event: usize) = HANDLE;
    cuMemGetInfo_v2(free: usize) = 1 << 30;
    cuMemAlloc_v2(address: usize) = HANDLE;
    cuModuleGetFunction(function: usize) = HANDLE;
    cuFuncGetAttribute(value: i32) = 0;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: i32) = 1;
}

macro_rules! succeed {
    ($($name:ident)*) => {$(
        // SAFETY: nothing else in this library has the name.
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> i32 {
            0
        }
    )*};
}

succeed! {
    cuCtxSetCurrent cuThreadExchangeStreamCaptureMode cuStreamQuery cuStreamSynchronize cuStreamDestroy_v2
    cuEventRecord cuEventQuery cuEventSynchronize cuEventDestroy_v2 cuMemFree_v2 cuMemsetD8Async
    cuMemsetD32Async cuFuncSetAttribute cuLaunchKernel cuModuleUnload
}

// SAFETY: nothing else in this library has the name.
#[unsafe(no_mangle)]
extern "C" fn cuModuleLoadDataEx(module: &mut usize, image: *const c_char) -> i32 {
    // SAFETY: PTX ends in a NUL, and a cubin has one in its header.
    let text = unsafe { CStr::from_ptr(image) }.to_string_lossy();
    let code = match text.strip_prefix(".version 7.0 // -arch=") {
        Some(arch_of_the_mock_nvrtc) => arch_of_the_mock_nvrtc,
        None if text.starts_with("\x7fELF") => "nvcc's cubin",
        None => "nvcc's PTX",
    };
    eprintln!("load {code}");
    *module = HANDLE;
    let is_cubin = code.starts_with("sm_") || code.ends_with("cubin");
    match is_cubin && std::env::var_os("WARPLINE_MOCK_REFUSES_CUBINS").is_some() {
        true => NO_CODE_FOR_CARD,
        false => 0,
    }
}

// SAFETY: nothing else in this library has the name.
#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> i32 {
    setting(0)
}
