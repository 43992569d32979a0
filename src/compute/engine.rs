//! What computes a matrix product, an FFT or an expression.

use std::fmt;

/// What computes a [`Matmul`](crate::Matmul), an [`Fft`](crate::Fft) or a [`Fused`](crate::Fused).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// NVIDIA's cuBLAS.
    Cublas,
    /// NVIDIA's cuFFT.
    Cufft,
    /// warpline's own kernels, which need only the driver.
    BuiltIn,
    /// The CPU. For the arrays of a GPU, that means a round trip through the host.
    Cpu,
    /// A kernel that NVRTC compiles for the expression.
    Nvrtc,
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cublas => "cuBLAS",
            Self::Cufft => "cuFFT",
            Self::BuiltIn => "the built-in kernel",
            Self::Cpu => "the CPU",
            Self::Nvrtc => "NVRTC",
        })
    }
}
