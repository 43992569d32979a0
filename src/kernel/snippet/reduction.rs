use std::fmt;
use std::marker::PhantomData;

use ndarray::Dimension;

use super::parameters::Parameters;
use super::{Kernels, Program, plan_parameters, vector_for};
use crate::compute::to_host;
use crate::error::{Result, during, ensure, error};
use crate::kernel::description::Description;
use crate::kernel::host::with_device_copies;
use crate::kernel::signature::Operands;
use crate::kernel::{Args, CType, Signature, Source};
use crate::layout::{Axes, Layout};
use crate::{Device, DeviceArray, StorageMut};

/// With no array to load, a longer vector only saves shuffles, for longer code.
const INDEX_VECTOR: usize = 8;

/// Maps each element to an `R` and combines them all. For PyCUDA's form of this, see
/// [`IndexedReduction`](super::IndexedReduction).
///
/// `map` is an expression in the parameters, `i` and `n`, as in [`Elementwise`](super::Elementwise).
/// `combine` is an associative expression in `a` and `b`. It need not commute, since `a` always
/// comes earlier. `neutral` leaves any value as it is, and is the result of no elements. The same
/// arguments give the same bits in every run.
///
/// ```no_run
/// use warpline::kernel::{In, Reduction};
///
/// let device = warpline::Device::cuda(0)?;
/// // SAFETY: the snippets touch only their own elements.
/// let dot = unsafe {
///     Reduction::<(In<f32>, In<f32>), f32>::new(&device, "x, y", "x * y", "a + b", "0")
/// }?;
/// let x = device.upload_slice(&[3.0, 4.0])?;
/// assert_eq!(dot.run((&x, &x))?, 25.0);
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct Reduction<P, R> {
    kernels: Kernels,
    parameters: Parameters,
    marker: PhantomData<fn() -> (P, R)>,
}

pub(super) fn program(
    preamble: Source,
    parameters: &Parameters,
    result: Description,
    [map, combine, neutral]: [&str; 3],
) -> Program {
    let (value, of_totals) = (result.c_name(), vector_for(result.size));
    let vector = parameters.vector().unwrap_or(INDEX_VECTOR.min(4 * of_totals));
    let mut program = Program::new(preamble, parameters.types.iter().cloned().chain([result]));
    let head = format!("{value} warpline_snippet({})", parameters.of_snippet());
    program.function(&head, "map", &format!("return {map}"));
    program.operator(&value, combine, neutral);
    let ([arrays, visitor], count) = (parameters.arrays_and_visitor(), parameters.arrays() + 1);
    let types = format!("{arrays}, {value}, warpline_combine");
    let (own, arguments) = (
        plan_parameters(count) + &parameters.of_kernel(),
        format!("warpline_plan, warpline_goal, {visitor}"),
    );
    program.kernel("reduce", (count, vector), &own, [&types, &arguments]);
    program.totals_kernel(&value, of_totals);
    program
}

impl<P: Signature, R: CType> Reduction<P, R> {
    /// Compiles the snippets for this device's card. `names` names the parameters, between commas.
    ///
    /// # Safety
    /// As for [`Elementwise::new`](super::Elementwise::new).
    pub unsafe fn new(
        device: &Device,
        names: &str,
        map: &str,
        combine: &str,
        neutral: &str,
    ) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::with_preamble(device, "", names, map, combine, neutral) }
    }

    /// [`new`](Self::new), after a source with helper functions, headers, defines or flags.
    ///
    /// # Safety
    /// As for `new`.
    pub unsafe fn with_preamble(
        device: &Device,
        preamble: impl Into<Source>,
        names: &str,
        map: &str,
        combine: &str,
        neutral: &str,
    ) -> Result<Self> {
        during("reduction", || {
            let parameters = Parameters::new(names, P::parameters())?;
            let program =
                program(preamble.into(), &parameters, R::description(), [map, combine, neutral]);
            let kernels = program.compile(device, format!("Reduction: {map} by {combine}"));
            let kernels = kernels.map_err(|error| parameters.explained(error, map))?;
            Ok(Self { kernels, parameters, marker: PhantomData })
        })
    }

    /// The result for arrays that broadcast together, on the host. It waits for their queue.
    ///
    /// # Errors
    /// If the arrays do not broadcast or differ in device, or there is none.
    pub fn run(&self, args: impl Args<P>) -> Result<R> {
        during("reduction", || {
            let operands = args.operands();
            with_device_copies(&operands, &*self.kernels.device_of(&operands)?, |operands| {
                let (device, shape) = self.extent(operands)?;
                self.to_host(device, &shape, operands)
            })
        })
    }

    /// [`run`](Self::run), into an array or view of one element. It does not wait.
    pub fn run_into<D: Dimension>(
        &self,
        args: impl Args<P>,
        result: &mut DeviceArray<R, D, impl StorageMut>,
    ) -> Result<()> {
        during("reduction", || {
            with_device_copies(&args.operands(), result.device(), |operands| {
                let (device, shape) = self.extent(operands)?;
                device.expect_same("the result", result.device())?;
                ensure!(
                    result.len() == 1,
                    ShapeMismatch,
                    "the result has shape {:?}, but needs one element",
                    result.shape()
                );
                let result = Layout::row_major(result.layout().start, size_of::<R>(), &[]);
                self.enqueue(device, &shape, operands, &result)
            })
        })
    }

    /// The result for each `i` below `count`, which needs no array. Any [`In`](crate::kernel::In)
    /// or [`Out`](crate::kernel::Out) must fit that length. It waits for the queue.
    pub fn run_over(&self, on: &Device, count: usize, args: impl Args<P>) -> Result<R> {
        during("reduction", || {
            ensure!(
                isize::try_from(count).is_ok(),
                InvalidArgument,
                "a count of {count} overflows `i`"
            );
            with_device_copies(&args.operands(), on, |operands| {
                self.to_host(on, &[count], operands)
            })
        })
    }

    fn extent<'a>(&self, operands: &Operands<'a>) -> Result<(&'a Device, Axes<usize>)> {
        let no_array = || error!(InvalidArgument, "no In or Out gives the count; use run_over");
        self.parameters.extent(operands)?.ok_or_else(no_array)
    }

    fn to_host(&self, device: &Device, shape: &[usize], operands: &Operands<'_>) -> Result<R> {
        to_host(device, |result| self.enqueue(device, shape, operands, result))
    }

    /// `result` is one `R` of `device` that may be written.
    fn enqueue(
        &self,
        device: &Device,
        shape: &[usize],
        operands: &Operands<'_>,
        result: &Layout,
    ) -> Result<()> {
        let call = self.parameters.bind(operands, device, shape)?;
        // SAFETY: the kernels were written for these arguments, and their maker vouched for them.
        unsafe { self.kernels.reduce(device, call.arrays.clone(), &call.values(), result) }
    }
}

impl<P, R> fmt::Debug for Reduction<P, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kernels.label)
    }
}
