//! Passes NVRTC's functions on to the real one, in `WARPLINE_EMULATOR_NVRTC`.
//!
//! Driver 470 refuses the PTX of NVRTC 11.8, so a K80 is given cubins. The emulator cannot run
//! those, and so each cubin gets the PTX that it was assembled from as a trailer.

use std::ffi::{CStr, c_char, c_int};
use std::path::PathBuf;
use std::slice;
use std::sync::LazyLock;

use libloading::Library;
use object::LittleEndian;
use object::elf::FileHeader64;

/// A byte of the ELF header's padding, which is set where there is a trailer.
const HAS_TRAILER: usize = 15;

static REAL: LazyLock<[Library; 2]> = LazyLock::new(|| {
    let folder = PathBuf::from(std::env::var_os("WARPLINE_EMULATOR_NVRTC").expect("it is set"));
    // SAFETY: the initialisers of NVIDIA's libraries have no preconditions.
    let open = |file| unsafe { Library::new(folder.join(file)) }.expect("NVRTC 11.8 loads");
    ["libnvrtc-builtins.so.11.8", "libnvrtc.so.11.2"].map(open)
});

/// Calls the real function. Its arguments are words: pointers, or `int`s.
macro_rules! real {
    ($name:ident($($argument:expr => $type:ty),*)) => {
        // SAFETY: the types have the sizes of nvrtc.h's, and the caller follows that header.
        unsafe {
            let function = REAL[1].get::<unsafe extern "C" fn($($type),*) -> u32>(stringify!($name));
            function.expect("NVRTC 11.8 has it")($($argument),*)
        }
    };
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        // SAFETY: the real NVRTC is opened apart from the process's symbols.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            real!($name($($argument => $type),*))
        }
    )*};
}

type Pointer = *mut u8;

forward! {
    nvrtcVersion(major: Pointer, minor: Pointer);
    nvrtcGetNumSupportedArchs(count: Pointer);
    nvrtcGetSupportedArchs(list: Pointer);
    nvrtcCreateProgram(
        program: Pointer, text: Pointer, name: Pointer, count: c_int, headers: Pointer, names: Pointer
    );
    nvrtcDestroyProgram(program: Pointer);
    nvrtcAddNameExpression(program: Pointer, expression: Pointer);
    nvrtcGetLoweredName(program: Pointer, expression: Pointer, symbol: Pointer);
    nvrtcCompileProgram(program: Pointer, count: c_int, options: Pointer);
    nvrtcGetProgramLogSize(program: Pointer, bytes: Pointer);
    nvrtcGetProgramLog(program: Pointer, log: Pointer);
    nvrtcGetPTXSize(program: Pointer, bytes: Pointer);
    nvrtcGetPTX(program: Pointer, code: Pointer);
}

/// Of the cubin alone, and of the PTX.
fn sizes(program: Pointer) -> [usize; 2] {
    let [mut cubin, mut ptx] = [0; 2];
    real!(nvrtcGetCUBINSize(program => Pointer, &raw mut cubin => *mut usize));
    real!(nvrtcGetPTXSize(program => Pointer, &raw mut ptx => *mut usize));
    [cubin, ptx]
}

// SAFETY: as in `forward`.
#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBINSize(program: Pointer, bytes: &mut usize) -> u32 {
    *bytes = sizes(program).iter().sum();
    0
}

// SAFETY: as in `forward`.
#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBIN(program: Pointer, code: Pointer) -> u32 {
    let status = real!(nvrtcGetCUBIN(program => Pointer, code => Pointer));
    if status != 0 {
        return status;
    }
    // SAFETY: the buffer holds a whole cubin, and has room for the PTX after it.
    let trailer = unsafe {
        code.add(HAS_TRAILER).write(1);
        code.add(cubin_length(code))
    };
    real!(nvrtcGetPTX(program => Pointer, trailer => Pointer))
}

/// # Safety
/// `code` starts a cubin, which ends with one of its two tables of headers.
unsafe fn cubin_length(code: *const u8) -> usize {
    // SAFETY: the caller vouches for the header.
    let header = unsafe { code.cast::<FileHeader64<LittleEndian>>().read_unaligned() };
    let tables = [
        (header.e_shoff, header.e_shnum, header.e_shentsize),
        (header.e_phoff, header.e_phnum, header.e_phentsize),
    ];
    let ends = tables.map(|(start, count, size)| {
        start.get(LittleEndian) as usize
            + usize::from(count.get(LittleEndian)) * usize::from(size.get(LittleEndian))
    });
    ends[0].max(ends[1])
}

/// The cubin if there is one, and the PTX if there is any.
///
/// # Safety
/// `image` starts a cubin, or text that ends in a NUL.
pub unsafe fn split_image<'a>(image: *const c_char) -> (Option<&'a [u8]>, Option<&'a CStr>) {
    // SAFETY: the caller vouches for the image, and `nvrtcGetCUBIN` for any trailer.
    unsafe {
        if *image != 0x7f {
            return (None, Some(CStr::from_ptr(image)));
        }
        let cubin = slice::from_raw_parts(image.cast(), cubin_length(image.cast()));
        let trailer = (cubin[HAS_TRAILER] == 1).then(|| CStr::from_ptr(image.add(cubin.len())));
        (Some(cubin), trailer)
    }
}
