use std::fmt;
use std::marker::PhantomData;

use ndarray::Dimension;

use super::{Kernels, Program, plan_parameters, vector_for};
use crate::compute::scan;
use crate::error::{Result, during};
use crate::kernel::description::Description;
use crate::kernel::{CType, Source};
use crate::layout::Layout;
use crate::{Device, DeviceArray, Storage, StorageMut};

/// Running totals by any associative operator: PyCUDA's `InclusiveScanKernel` and
/// `ExclusiveScanKernel`.
///
/// `combine` and `neutral` are as in [`Reduction`](super::Reduction). An array of several axes is
/// scanned as one row, in row-major order. The same arrays give the same bits in every run.
///
/// ```no_run
/// let device = warpline::Device::cuda(0)?;
/// // SAFETY: the snippets touch no memory.
/// let sums = unsafe { warpline::kernel::Scan::<i32>::new(&device, "a + b", "0") }?;
/// let counts = device.upload_slice(&[3, 1, 4])?;
/// assert_eq!(sums.run(&counts)?.to_vec()?, [3, 4, 8]);
/// assert_eq!(sums.exclusive(true).run(&counts)?.to_vec()?, [0, 3, 4]);
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct Scan<T> {
    kernels: Kernels,
    is_exclusive: bool,
    marker: PhantomData<fn() -> T>,
}

pub(super) fn program(
    preamble: Source,
    element: Description,
    combine: &str,
    neutral: &str,
) -> Program {
    let (value, vector) = (element.c_name(), vector_for(element.size));
    let mut program = Program::new(preamble, [element]);
    program.operator(&value, combine, neutral);
    let call = [
        &format!("{value}, warpline_combine")[..],
        "warpline_plan, warpline_goal, warpline_look_back, warpline_exclusive",
    ];
    let parameters = ", warpline::LookBack warpline_look_back, bool warpline_exclusive";
    program.kernel("scan", (3, vector), &(plan_parameters(3) + parameters), call);
    program
}

impl<T: CType> Scan<T> {
    /// Compiles an inclusive scan for this device's card.
    ///
    /// # Safety
    /// Whatever `a` and `b` are, the snippets touch no memory but their own variables.
    pub unsafe fn new(device: &Device, combine: &str, neutral: &str) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::with_preamble(device, "", combine, neutral) }
    }

    /// [`new`](Self::new), after a source with helper functions, headers, defines or flags.
    ///
    /// # Safety
    /// As for `new`.
    pub unsafe fn with_preamble(
        device: &Device,
        preamble: impl Into<Source>,
        combine: &str,
        neutral: &str,
    ) -> Result<Self> {
        during("scan", || {
            let program = program(preamble.into(), T::description(), combine, neutral);
            let kernels = program.compile(device, format!("Scan: {combine}"))?;
            Ok(Self { kernels, is_exclusive: false, marker: PhantomData })
        })
    }

    /// Whether each element is left out of its own total, so that the first total is the neutral
    /// value. By default it is not.
    #[must_use]
    pub fn exclusive(self, is_exclusive: bool) -> Self {
        Self { is_exclusive, ..self }
    }

    /// The totals, in a new array of the same shape.
    pub fn run<D: Dimension>(
        &self,
        values: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        let mut totals = during("scan", || values.device().unwritten(values.raw_dim()))?;
        self.run_into(values, &mut totals)?;
        Ok(totals)
    }

    /// [`run`](Self::run), into an array or view of yours.
    ///
    /// # Errors
    /// If `totals` has another shape or device. It is then not written.
    pub fn run_into<D: Dimension>(
        &self,
        values: &DeviceArray<T, D, impl Storage>,
        totals: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("scan", || {
            totals.expect("the output", values.device(), values.shape())?;
            self.enqueue(values.device(), [values.layout(), totals.layout()])
        })
    }

    /// Replaces each value with its total.
    pub fn run_in_place<D: Dimension>(
        &self,
        values: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("scan", || self.enqueue(values.device(), [values.layout(); 2]))
    }

    /// The input and the output are `T`s of one shape on `device`, and the output is borrowed
    /// exclusively.
    fn enqueue(&self, device: &Device, arrays: [&Layout; 2]) -> Result<()> {
        let (stream, flag) = (self.kernels.stream(device)?, [&[self.is_exclusive.into()][..]]);
        // SAFETY: the kernel was written for such arrays, and its maker vouched for it.
        unsafe { scan(stream, &self.kernels.functor(0, 2, &flag), size_of::<T>(), arrays) }
    }
}

impl<T> fmt::Debug for Scan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kernels.label)
    }
}
