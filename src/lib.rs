//! Device arrays and tuned kernels for NVIDIA GPUs, with a CPU back end for everything.
//!
//! ```
//! use warpline::{Device, Gradient, ndarray::array};
//!
//! let device = Device::best(); // the first usable GPU, else the CPU
//! let image = device.upload(&array![[10_u8, 20, 40], [0, 90, 5]])?;
//! let edges = Gradient::new().run(&image)?; // Dx, Dy and their ranges, in one pass
//! assert_eq!(edges.dx_range()?, (-90, 90)); // only the range crosses the bus
//! assert_eq!(edges.dy().to_host()?.dim(), (4, 3));
//! # Ok::<(), warpline::Error>(())
//! ```
//!
//! - A [`Device`] is a processor and one ordered queue of work. Calls enqueue and return; reads to
//!   the host wait.
//! - A [`DeviceArray`] lives on one device. It slices like an ndarray, and every operation takes
//!   arrays and views alike.
//! - An operation with parameters is a value, such as [`Gradient`] or [`Fft`]. NumPy's own are
//!   operators and array methods, such as [`DeviceArray::sum`] and [`DeviceArray::matmul`].
//! - [`lazy`](DeviceArray::lazy) starts an [`Expr`], whose arithmetic, stencils, gathers and
//!   reductions are fused into generated kernels.
//! - [`iterate`] repeats such a step on the device, and takes several steps of a stencil in one pass.
//! - The [`kernel`] module compiles and launches your own CUDA C.
//! - A [`Pipeline`] streams host arrays of any size through one or several devices.
//! - Nothing panics on a bad argument: every [`Error`] names the value and the cure.
//!
//! The crate links to no CUDA library, so one binary runs with any supported driver or with none.
//! [`diagnostics`] says what a machine has.

#![expect(
    private_bounds,
    reason = "users could call the methods of a sealing trait that was `pub`"
)]

mod array;
mod complex;
mod compute;
mod device;
mod driver;
mod dtype;
mod element;
mod error;
mod expr;
mod host;
pub mod kernel;
mod layout;
mod number;
mod ops;
mod pipeline;
mod plan;
mod pool;
mod version;

pub use array::storage::{Storage, StorageMut};
pub use array::{DeviceArray, Pinned, View, ViewMut, storage};
pub use array::{concatenate, concatenate_into, stack, stack_into};
pub use compute::random::Random;
pub use compute::{Border, Engine};
pub use device::{Device, DeviceInfo, DeviceKind, Event, Preference, diagnostics};
pub use driver::{KernelSource, LaunchLimits};
pub use element::{Element, Float, Real, Sample};
pub use error::{Error, ErrorKind, Result};
pub use expr::{Along, Expr, Exprs, Fused, Loop, State, Step, Term, eval_all, iterate, update_all};
pub use number::{CastTo, Inexact, Integer, Number};
pub use ops::array::{Broadcast, Operand, Side};
pub use ops::image::ImageDim;
pub use ops::image::box_count::{BoxCount, BoxCounts};
pub use ops::image::convolve::{Convolvable, Convolve, ConvolveMode};
pub use ops::image::filter::Filter;
pub use ops::image::gradient::{Gradient, GradientRanges, Gradients};
pub use ops::image::masks::{
    Connectivity, Distance, Label, Morphology, RegionShapes, RegionValues, Regions, Structure,
};
pub use ops::image::rank::{Median, Rank};
pub use ops::image::remap::Remap;
pub use ops::image::resize::{Resampling, Resize};
pub use ops::image::rotate::Rotate;
pub use ops::image::sampler::Interpolation;
pub use ops::image::warp::Warp;
pub use ops::image::windowed::Windowed;
pub use ops::linalg::conjugate_gradient::{ConjugateGradient, SolveOutcome, SolveReport};
pub use ops::linalg::fft::{Fft, FftNorm};
pub use ops::linalg::matmul::{Matmul, MatmulDim, Times};
pub use ops::linalg::sparse::{SparseIndex, SparseMatrix};
pub use ops::mandelbrot::Mandelbrot;
pub use ops::twist::{Poses, Twist, TwistAxis, TwistWeights};
pub use ops::wfc;
pub use pipeline::{Band, Banding, Pipeline, Progress};
pub use plan::Explanation;
pub use pool::MemoryStats;
pub use version::Version;
pub use {bytemuck, ndarray, num_complex};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/operations.md")]
#[doc = include_str!("../docs/images.md")]
#[doc = include_str!("../docs/array-maths.md")]
#[doc = include_str!("../docs/counting.md")]
#[doc = include_str!("../docs/expressions.md")]
#[doc = include_str!("../docs/loops.md")]
#[doc = include_str!("../docs/transfers.md")]
#[doc = include_str!("../docs/kernels.md")]
#[doc = include_str!("../docs/from-pycuda.md")]
#[doc = include_str!("../docs/wfc.md")]
#[cfg_attr(feature = "linalg", doc = include_str!("../docs/algebra.md"))]
struct ManualExamples;
