//! Matrix products, dense and sparse, solvers, factorisations and Fourier transforms.

pub(crate) mod conjugate_gradient;
#[cfg(feature = "linalg")]
mod dense;
mod failure;
pub(crate) mod fft;
pub(crate) mod matmul;
pub(crate) mod sparse;
mod tridiagonal;
