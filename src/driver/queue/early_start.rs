//! Programmatic dependent launch; see cuda/early_start.cuh. It is newer than the oldest driver, and so
//! than our bindings.

use crate::driver::card::symbol;

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use cudarc::driver::sys;

/// `CUlaunchConfig`.
#[repr(C)]
struct Config {
    /// The grid's three, the block's three, and the bytes of shared memory.
    sizes: [u32; 7],
    stream: sys::CUstream,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C)]
struct Attribute {
    id: u64,
    value: [u64; 8],
}

/// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`, turned on.
static MAY_START_EARLY: Attribute = Attribute { id: 6, value: [1, 0, 0, 0, 0, 0, 0, 0] };

type Arguments = *mut *mut c_void;

#[derive(Clone, Copy)]
pub(super) struct EarlyLauncher(
    unsafe extern "system" fn(
        *const Config,
        sys::CUfunction,
        Arguments,
        Arguments,
    ) -> sys::CUresult,
);

impl EarlyLauncher {
    pub fn of_driver() -> Option<Self> {
        // SAFETY: the type is that of cuda.h.
        static FOUND: LazyLock<Option<EarlyLauncher>> =
            LazyLock::new(|| unsafe { symbol("cuLaunchKernelEx") }.ok().map(EarlyLauncher));
        *FOUND
    }

    /// # Safety
    /// As for `cuLaunchKernel`, and the kernel waits for the earlier ones itself.
    pub unsafe fn launch(
        self,
        function: sys::CUfunction,
        sizes: [u32; 7],
        stream: sys::CUstream,
        arguments: Arguments,
    ) -> sys::CUresult {
        let config = Config { sizes, stream, attributes: &MAY_START_EARLY, attribute_count: 1 };
        // SAFETY: the caller vouches for the launch, and the driver copies the configuration.
        unsafe { (self.0)(&config, function, arguments, ptr::null_mut()) }
    }
}
