use std::fmt;
use std::marker::PhantomData;

use super::parameters::Parameters;
use super::{Kernels, Program};
use crate::Device;
use crate::compute::{Functor, map};
use crate::error::{Result, during, error};
use crate::kernel::host::with_device_copies;
use crate::kernel::{Args, Signature, Source};

/// C statements that run for each element of some arrays. For PyCUDA's form of them, see
/// [`IndexedElementwise`](super::IndexedElementwise).
///
/// In the snippet, an array's name stands for its element, so there is no `[i]`. `i` is the
/// element's row-major index and `n` their count, unless a parameter has that name. The arrays may
/// have any strides, and inputs broadcast to the outputs' shape. Structs in the signature are declared for you.
///
/// ```no_run
/// use warpline::kernel::{Elementwise, In, Out};
///
/// let device = warpline::Device::cuda(0)?;
/// // SAFETY: the snippet touches only its own elements.
/// let ramp = unsafe {
///     Elementwise::<(Out<f32>, f32, In<f32>)>::new(&device, "z, a, x", "z = a * x + i")
/// }?;
/// let (x, mut z) = (device.upload_slice(&[5.0, 5.0, 5.0])?, device.zeros(3)?);
/// ramp.run((&mut z, 2.0, &x))?;
/// assert_eq!(z.to_vec()?, [10.0, 11.0, 12.0]);
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct Elementwise<P> {
    kernels: Kernels,
    parameters: Parameters,
    marker: PhantomData<fn() -> P>,
}

pub(super) fn program(preamble: Source, parameters: &Parameters, body: &str) -> Result<Program> {
    let vector = parameters.vector().ok_or_else(no_array)?;
    let mut program = Program::new(preamble, parameters.types.clone());
    program.function(&format!("void warpline_snippet({})", parameters.of_snippet()), "body", body);
    let [arrays, visitor] = parameters.arrays_and_visitor();
    program.kernel(
        "for_each",
        (parameters.arrays(), vector),
        &parameters.of_kernel(),
        [&arrays, &visitor],
    );
    Ok(program)
}

fn no_array() -> crate::Error {
    error!(InvalidArgument, "the signature needs an In or an Out, which gives the shape")
}

impl<P: Signature> Elementwise<P> {
    /// Compiles `body` for this device's card. `names` names the parameters, between commas.
    ///
    /// # Safety
    /// Whatever its arguments, the snippet touches no memory but its elements, its own variables
    /// and what lies within a [`Whole`](crate::kernel::Whole).
    pub unsafe fn new(device: &Device, names: &str, body: &str) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::with_preamble(device, "", names, body) }
    }

    /// [`new`](Self::new), after a source with helper functions, headers, defines or flags.
    ///
    /// # Safety
    /// As for `new`.
    pub unsafe fn with_preamble(
        device: &Device,
        preamble: impl Into<Source>,
        names: &str,
        body: &str,
    ) -> Result<Self> {
        during("elementwise", || {
            let parameters = Parameters::new(names, P::parameters())?;
            let kernels = program(preamble.into(), &parameters, body)?
                .compile(device, format!("Elementwise: {body}"))
                .map_err(|error| parameters.explained(error, body))?;
            Ok(Self { kernels, parameters, marker: PhantomData })
        })
    }

    /// Enqueues it on the arrays' queue, which may be any of its card.
    ///
    /// # Errors
    /// If the outputs differ in shape, an input does not broadcast to it, or the devices differ. Nothing is written then.
    pub fn run(&self, args: impl Args<P>) -> Result<()> {
        during("elementwise", || {
            let operands = args.operands();
            with_device_copies(&operands, &*self.kernels.device_of(&operands)?, |operands| {
                let (device, shape) = self.parameters.extent(operands)?.ok_or_else(no_array)?;
                let (stream, call) =
                    (self.kernels.stream(device)?, self.parameters.bind(operands, device, &shape)?);
                let values = call.values();
                let kernel = self.kernels.functor(0, call.arrays.len(), &values);
                // SAFETY: the kernel was written for these arguments, and its maker vouched for it.
                unsafe { map(Functor::Cuda(stream, &kernel), &mut call.arrays.clone()) }
            })
        })
    }
}

impl<P> fmt::Debug for Elementwise<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kernels.label)
    }
}
