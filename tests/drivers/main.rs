//! What warpline does on other machines, played by mocks of the NVIDIA driver and of its toolkits.

#![cfg(target_os = "linux")]

mod kernels;
mod libraries;
mod machine;
mod troubles;
