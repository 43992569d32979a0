//! Your own CUDA C, compiled at run time by NVRTC and cached on disk.
//!
//! - A [`Module`] is a compiled [`Source`]. Its [`Kernel`]s are checked against their Rust
//!   signature once, and each [`Launch`] against the card's limits.
//! - [`Elementwise`], [`Reduction`] and [`Scan`] make tuned kernels from snippets of C.
//!   [`IndexedElementwise`] and [`IndexedReduction`] take PyCUDA's snippets as they are.
//! - Arguments are device arrays, values, [`Texture`]s, or host arrays by [`host_in`] and its like.
//! - [`c_struct!`](crate::c_struct) lets your structs cross between the two languages.
//!
//! All of it needs a GPU or `warpline-emulate`, except [`Source::check`]. On the CPU it is an
//! [`Unsupported`](crate::ErrorKind::Unsupported) error.
//!
//! ```no_run
//! use warpline::Device;
//! use warpline::kernel::{In, Launch, Module, Out};
//!
//! let device = Device::cuda(0)?;
//! let code = "__global__ void scale(float* y, const float* x, float a, int n) {
//!     int i = blockIdx.x * blockDim.x + threadIdx.x;
//!     if (i < n) y[i] = a * x[i];
//! }";
//! let scale = Module::compile(&device, code)?.kernel::<(Out<f32>, In<f32>, f32, i32)>("scale")?;
//!
//! let (x, mut y) = (device.upload_slice(&[1.0, 2.0, 3.0])?, device.zeros(3)?);
//! // SAFETY: the kernel touches the first `n` elements of each array.
//! unsafe { scale.launch(&device, &Launch::elements(3), (&mut y, &x, 20.0, 3)) }?;
//! assert_eq!(y.to_vec()?, [20.0, 40.0, 60.0]);
//! # Ok::<(), warpline::Error>(())
//! ```

mod c_type;
mod description;
mod function;
mod global;
mod host;
mod launch;
mod module;
#[cfg(test)]
mod nvcc_tests;
mod prelude;
mod probe;
mod signature;
mod snippet;
mod source;
mod supplements;
#[cfg(test)]
mod tests;
mod texture;

pub use c_type::{CType, Opaque};
#[doc(hidden)]
pub use description::{Description, Field};
pub use function::Kernel;
pub use global::Global;
pub use host::{HostIn, HostOut, host_in, host_in_out, host_out};
pub use launch::{Extent, Launch};
pub use module::Module;
pub use signature::{Arg, Args, In, Null, Out, Parameter, ReadOnly, Signature, Whole};
pub use snippet::{Elementwise, IndexedElementwise, IndexedReduction, Reduction, Scan};
pub use source::Source;
pub use texture::{Texture, TextureOptions};

use crate::Device;
use crate::device::Backend;
pub use crate::driver::AddressMode;
use crate::driver::{Gpu, Stream};
use crate::error::{Result, ensure, error};

fn stream_of(device: &Device) -> Result<&Stream> {
    match device.backend() {
        Backend::Cuda(stream) => Ok(stream),
        Backend::Cpu(_) => Err(match device.fallback_reason() {
            Some(reason) => error!(Unsupported, "CUDA C cannot run on the CPU, and {reason}"),
            None => error!(Unsupported, "CUDA C cannot run on the CPU; use Device::cuda"),
        }),
    }
}

/// The queue of `device`, which must be of the card that holds the code.
fn stream_on<'a>(gpu: &Gpu, device: &'a Device) -> Result<&'a Stream> {
    let stream = stream_of(device)?;
    ensure!(
        std::ptr::eq(stream.gpu, gpu),
        DeviceMismatch,
        "the code is on cuda:{}, but the work is on {device}; compile it for each card",
        gpu.card.ordinal
    );
    Ok(stream)
}
