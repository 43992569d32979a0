//! Matrix products, dense and sparse, a solver, and Fourier transforms.

pub(crate) mod conjugate_gradient;
pub(crate) mod fft;
pub(crate) mod matmul;
pub(crate) mod sparse;
