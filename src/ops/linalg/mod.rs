//! Matrix products, dense and sparse, and Fourier transforms.

pub(crate) mod fft;
pub(crate) mod matmul;
pub(crate) mod sparse;
