//! Snippets in PyCUDA's form, which take pointers and index them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Kernels, Program, plan_parameters, vector_for};
use crate::Device;
use crate::compute::{Arrays, Functor, map, to_host};
use crate::error::{Result, during, ensure, error};
use crate::kernel::description::Description;
use crate::kernel::function::{described, plain_arguments};
use crate::kernel::host::with_device_copies;
use crate::kernel::signature::{Operands, Passed};
use crate::kernel::supplements::words;
use crate::kernel::{Args, CType, Signature, Source};
use crate::layout::Layout;

/// The snippet loads one element at a time, so a longer vector would spread a warp's loads further.
const LONGEST_VECTOR: usize = 4;

/// C statements that run for each `i`: PyCUDA's `ElementwiseKernel`, with its text unchanged.
///
/// The parameters are declared in C, and checked against `P` as a kernel's are. Arrays are
/// contiguous, of any shapes, and may be read and written at any index. `i` counts up to `n`, the
/// length of the first array; both are `long long`.
///
/// ```no_run
/// use warpline::kernel::{IndexedElementwise, Out, ReadOnly};
///
/// let device = warpline::Device::cuda(0)?;
/// let differences = IndexedElementwise::<(Out<f32>, ReadOnly<f32>)>::new(
///     &device,
///     "float *d, float *x",
///     "d[i] = x[i + 1] - x[i]",
/// )?;
/// let (x, mut d) = (device.upload_slice(&[1.0, 4.0, 9.0])?, device.zeros(2)?);
/// // SAFETY: `x` is one longer than `d`, and is only read.
/// unsafe { differences.run((&mut d, &x)) }?;
/// assert_eq!(d.to_vec()?, [3.0, 5.0]);
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct IndexedElementwise<P> {
    kernels: Kernels,
    marker: PhantomData<fn() -> P>,
}

/// Maps each `i` to an `R` and combines them all: PyCUDA's `ReductionKernel`, with its text
/// unchanged.
///
/// `map` is an expression in the terms of [`IndexedElementwise`]. `combine` and `neutral` are as in
/// [`Reduction`](super::Reduction), and results repeat bit for bit as there.
///
/// ```no_run
/// use warpline::kernel::{IndexedReduction, ReadOnly};
///
/// let device = warpline::Device::cuda(0)?;
/// let dot = IndexedReduction::<(ReadOnly<f32>, ReadOnly<f32>), f32>::new(
///     &device,
///     "float *x, float *y",
///     "x[i] * y[i]",
///     "a + b",
///     "0",
/// )?;
/// let x = device.upload_slice(&[3.0, 4.0])?;
/// // SAFETY: the arrays have one length, and are only read.
/// assert_eq!(unsafe { dot.run((&x, &x)) }?, 25.0);
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct IndexedReduction<P, R> {
    kernels: Kernels,
    marker: PhantomData<fn() -> (P, R)>,
}

/// The start of a program, and the parameters that follow those of the engine.
fn start(
    mut preamble: Source,
    (parameters, types): (&str, Vec<Description>),
    result: Option<Description>,
    snippets: &[&str],
) -> (Program, String) {
    // PyCUDA includes this in every snippet.
    if [&preamble.text, parameters].iter().chain(snippets).any(|it| it.contains("pycuda::")) {
        preamble.text.insert_str(0, "#include <pycuda-complex.hpp>\n#line 1\n");
    }
    let mut program = Program::new(preamble, types.iter().cloned().chain(result));
    let count = if words(parameters).any(|word| word == "n") { "" } else { "n" };
    let comma = if parameters.trim().is_empty() { "" } else { "," };
    let parameters = quoted("parameters", parameters);
    program.expect_signature(&parameters, types);
    (program, format!(", long long warpline_first, long long {count}{comma}{parameters}"))
}

/// A user's text within ours. Errors in it show `label` as their file.
fn quoted(label: &str, text: &str) -> String {
    format!("\n#line 1 \"{label}\"\n{text}\n#line 1 \"warpline\"\n")
}

fn visitor(result: &str, body: &str) -> String {
    format!(
        "[&](unsigned long long warpline_index) -> {result} \
         {{ [[maybe_unused]] long long i = warpline_first + warpline_index; {body} }}"
    )
}

pub(super) fn elementwise(
    preamble: Source,
    signature: (&str, Vec<Description>),
    body: &str,
) -> Program {
    let (mut program, parameters) = start(preamble, signature, None, &[body]);
    // PyCUDA's snippets are the body of a loop, and leave it with `continue`.
    let body = format!("do {{ {}; }} while (false);", quoted("body", body));
    program.kernel(
        "for_each",
        (1, 1),
        &parameters,
        ["warpline::Arrays<>", &visitor("void", &body)],
    );
    program
}

pub(super) fn reduction(
    preamble: Source,
    signature: (&str, Vec<Description>),
    result: Description,
    snippets @ [map, combine, neutral]: [&str; 3],
) -> Program {
    let (value, vector) = (result.c_name(), vector_for(result.size));
    let (mut program, parameters) = start(preamble, signature, Some(result), &snippets);
    program.operator(&value, combine, neutral);
    let visitor = visitor(&value, &format!("return {};", quoted("map", map)));
    let call = [
        &format!("warpline::Arrays<>, {value}, warpline_combine")[..],
        &format!("warpline_plan, warpline_goal, {visitor}"),
    ];
    program.kernel(
        "reduce",
        (2, vector.min(LONGEST_VECTOR)),
        &(plan_parameters(2) + &parameters),
        call,
    );
    program.totals_kernel(&value, vector);
    program
}

/// Gives `work` the walk over the indices and the kernel's own arguments. With no range given, the
/// indices are those of the first array.
fn with_arguments<R>(
    on: &Device,
    range: Option<Range<usize>>,
    (parameters, operands): (fn() -> Vec<Description>, &Operands<'_>),
    work: impl FnOnce(Arrays, &[&[u8]]) -> Result<R>,
) -> Result<R> {
    with_device_copies(operands, on, |operands| {
        let first_array = operands.iter().find_map(|operand| match operand {
            Passed::Array(layout, _) => Some(0..layout.len()),
            _ => None,
        });
        let no_array = || error!(InvalidArgument, "no array gives the count; use run_over");
        let range = range.or(first_array).ok_or_else(no_array)?;
        ensure!(
            range.start <= range.end && isize::try_from(range.end).is_ok(),
            InvalidArgument,
            "the range {range:?} runs backwards, or overflows `i`"
        );
        let bounds = [range.start as u64, range.end as u64];
        let mut values: SmallVec<[_; 20]> = bounds.iter().map(bytemuck::bytes_of).collect();
        values.extend_from_slice(&plain_arguments(operands, on)?);
        let indices = smallvec::smallvec![Layout::of_indices(&[range.len()], None)];
        described(parameters, operands, || work(indices, &values))
    })
}

impl<P: Signature> IndexedElementwise<P> {
    /// Compiles `body` for this device's card. `parameters` is their declaration in C.
    pub fn new(device: &Device, parameters: &str, body: &str) -> Result<Self> {
        Self::with_preamble(device, "", parameters, body)
    }

    /// [`new`](Self::new), after a source with helper functions, headers, defines or flags.
    pub fn with_preamble(
        device: &Device,
        preamble: impl Into<Source>,
        parameters: &str,
        body: &str,
    ) -> Result<Self> {
        during("elementwise", || {
            let program = elementwise(preamble.into(), (parameters, P::parameters()), body);
            let kernels = program.compile(device, format!("IndexedElementwise: {body}"))?;
            Ok(Self { kernels, marker: PhantomData })
        })
    }

    /// Enqueues it on the arrays' queue, for each index of the first array.
    ///
    /// # Errors
    /// If there is no array, or one is on another queue or is not contiguous. Nothing has run then.
    ///
    /// # Safety
    /// With these arguments the snippet stays within its arrays, writes only to those passed as
    /// [`Out`](crate::kernel::Out), and has no data race between one `i` and another.
    pub unsafe fn run(&self, args: impl Args<P>) -> Result<()> {
        during("elementwise", || {
            let operands = args.operands();
            // SAFETY: the caller's promise is the same.
            unsafe { self.enqueue(&*self.kernels.device_of(&operands)?, None, &operands) }
        })
    }

    /// [`run`](Self::run), for each `i` in a range, whose end is `n`.
    ///
    /// # Safety
    /// As for `run`.
    pub unsafe fn run_over(
        &self,
        on: &Device,
        range: Range<usize>,
        args: impl Args<P>,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        during("elementwise", || unsafe { self.enqueue(on, Some(range), &args.operands()) })
    }

    /// # Safety
    /// As for `run`, and the operands fit `P`.
    unsafe fn enqueue(
        &self,
        on: &Device,
        range: Option<Range<usize>>,
        operands: &Operands<'_>,
    ) -> Result<()> {
        let stream = self.kernels.stream(on)?;
        with_arguments(on, range, (P::parameters, operands), |mut indices, values| {
            // SAFETY: the kernel was checked for these arguments, and the caller vouches for it.
            unsafe { map(Functor::Cuda(stream, &self.kernels.functor(0, 1, values)), &mut indices) }
        })
    }
}

impl<P: Signature, R: CType> IndexedReduction<P, R> {
    /// Compiles the snippets for this device's card. `parameters` is their declaration in C.
    pub fn new(
        device: &Device,
        parameters: &str,
        map: &str,
        combine: &str,
        neutral: &str,
    ) -> Result<Self> {
        Self::with_preamble(device, "", parameters, map, combine, neutral)
    }

    /// [`new`](Self::new), after a source with helper functions, headers, defines or flags.
    pub fn with_preamble(
        device: &Device,
        preamble: impl Into<Source>,
        parameters: &str,
        map: &str,
        combine: &str,
        neutral: &str,
    ) -> Result<Self> {
        during("reduction", || {
            let (signature, snippets) = ((parameters, P::parameters()), [map, combine, neutral]);
            let program = reduction(preamble.into(), signature, R::description(), snippets);
            let kernels =
                program.compile(device, format!("IndexedReduction: {map} by {combine}"))?;
            Ok(Self { kernels, marker: PhantomData })
        })
    }

    /// The result over the indices of the first array, on the host. It waits for the arrays' queue.
    ///
    /// # Safety
    /// As for [`IndexedElementwise::run`].
    pub unsafe fn run(&self, args: impl Args<P>) -> Result<R> {
        during("reduction", || {
            let operands = args.operands();
            // SAFETY: the caller's promise is the same.
            unsafe { self.to_host(&*self.kernels.device_of(&operands)?, None, &operands) }
        })
    }

    /// [`run`](Self::run), for each `i` in a range, whose end is `n`.
    ///
    /// # Safety
    /// As for `run`.
    pub unsafe fn run_over(
        &self,
        on: &Device,
        range: Range<usize>,
        args: impl Args<P>,
    ) -> Result<R> {
        // SAFETY: the caller's promise is the same.
        during("reduction", || unsafe { self.to_host(on, Some(range), &args.operands()) })
    }

    /// # Safety
    /// As for `run`, and the operands fit `P`.
    unsafe fn to_host(
        &self,
        on: &Device,
        range: Option<Range<usize>>,
        operands: &Operands<'_>,
    ) -> Result<R> {
        self.kernels.stream(on)?;
        with_arguments(on, range, (P::parameters, operands), |indices, values| {
            // SAFETY: the kernel was checked for these arguments, and the caller vouches for it.
            to_host(on, |result| unsafe { self.kernels.reduce(on, indices, values, result) })
        })
    }
}

impl<P> fmt::Debug for IndexedElementwise<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kernels.label)
    }
}

impl<P, R> fmt::Debug for IndexedReduction<P, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kernels.label)
    }
}
