//! What this machine has of CUDA. Each error says what is missing and how to get it.
//!
//! ```
//! match warpline::diagnostics::nvrtc() {
//!     Ok(nvrtc) => println!("NVRTC {} at {}", nvrtc.version(), nvrtc.path().display()),
//!     Err(cure) => println!("{cure}"),
//! }
//! ```

pub use crate::driver::{LibraryInfo, add_python_folders};
use crate::{Result, Version, driver};

/// The newest CUDA version that the NVIDIA driver supports: 11.4 for driver 470.
pub fn driver() -> Result<Version> {
    driver::driver_version()
}

/// How many cards the driver sees, usable or not. None is an error that says why.
pub fn card_count() -> Result<usize> {
    driver::card_count()
}

/// The first NVRTC that loads. `WARPLINE_NVRTC` can name its file or folder.
pub fn nvrtc() -> Result<LibraryInfo> {
    driver::find_nvrtc()
}

/// The first cuBLAS that loads. `WARPLINE_CUBLAS` can name its file or folder.
pub fn cublas() -> Result<LibraryInfo> {
    driver::find_cublas()
}

/// The first cuFFT that loads. `WARPLINE_CUFFT` can name its file or folder.
pub fn cufft() -> Result<LibraryInfo> {
    driver::find_cufft()
}

/// The first cuSOLVER that loads. `WARPLINE_CUSOLVER` can name its file or folder.
pub fn cusolver() -> Result<LibraryInfo> {
    driver::find_cusolver()
}
