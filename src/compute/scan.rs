//! The scan. It combines values in a fixed order, so float results repeat.
//!
//! On a GPU it is one pass. On the CPU, and for lines that lie side by side, it totals each chunk,
//! scans those totals, and then scans within each chunk.

use bytemuck::Zeroable;

use super::lines::{Lines, Scope};
use super::reduce::{for_totals, write_totals};
use super::reducers::{self, Finish, Reducer};
use super::reduction::of_sum;
use super::sites::Sites;
use super::{Arrays, Form, Functor, Goal, Kernel, LookBack, cpu};
use crate::device::Backend;
use crate::driver::{Argument, Grid, Stream, embedded};
use crate::dtype::{DType, with_type};
use crate::layout::{Layout, Scratch};
use crate::{Device, Number, Result};

/// Scans all the elements as one line, in row-major order.
///
/// # Safety
/// The input and the output have one shape, and are the same or do not overlap. They are on this
/// queue and have the kernel's types, and the output may be written.
pub(crate) unsafe fn scan(
    stream: &Stream,
    kernel: &dyn Kernel,
    total_size: usize,
    arrays: [&Layout; 2],
) -> Result<()> {
    let Some(lines) = lines_of(Functor::Cuda(stream, kernel), arrays, Scope::AllInOrder) else {
        return Ok(());
    };
    // SAFETY: the caller vouches for the arrays, and a single line does not go across.
    unsafe { launch(stream, kernel, total_size, &lines, None) }
}

fn lines_of(functor: Functor<'_>, arrays: [&Layout; 2], scope: Scope) -> Option<Lines> {
    let lines = || Lines::new(arrays.into_iter().cloned().collect(), Arrays::new(), scope);
    (arrays[0].len() > 0).then(|| lines().cut(functor, true))
}

/// # Safety
/// As for [`scan`]. If the lines go across in several chunks, there are the chunks' running totals.
unsafe fn launch(
    stream: &Stream,
    kernel: &dyn Kernel,
    total_size: usize,
    lines: &Lines,
    carries: Option<(Layout, Goal)>,
) -> Result<()> {
    let look_back = match lines.is_by_blocks() {
        true => LookBack::new(stream, lines.count, lines.chunks, total_size)?,
        false => LookBack::default(),
    };
    let mut arrays = lines.arrays.clone();
    arrays.push(carries.as_ref().map_or(arrays[0].clone(), |it| lines.broadcast(&it.0)));
    let goal = carries.map_or(Goal::zeroed(), |carries| carries.1);
    let mut sites = Sites::new(stream, &arrays, lines.vector())?;
    let plan = lines.plan(&arrays).with_more_blocks(look_back.lead());
    // SAFETY: the caller vouches for the arrays, and the look-back has room for every chunk.
    unsafe { sites.launch(kernel, Some(&plan), &[goal.bytes(), look_back.bytes()]) }
}

/// Running sums of one type.
struct Cumsum<'a> {
    device: &'a Device,
    element: DType,
    sum: &'static Reducer,
    /// The size of a running total, and the finish that makes one of the sum's own totals.
    carry: (usize, Finish),
    on_host: cpu::ScanTile,
}

impl<'a> Cumsum<'a> {
    fn new<T: Number>(device: &'a Device) -> Self {
        let (sum, element) = (reducers::sum::<T>(), T::DTYPE);
        let carry = (size_of::<T::Wide>(), of_sum::<T::Wide>());
        Self { device, element, sum, carry, on_host: cpu::running_sums::<T> }
    }

    /// `of_totals` takes the totals of this one, and its own.
    ///
    /// # Safety
    /// As for [`cumsum`].
    unsafe fn run(&self, of_totals: &Self, arrays: [&Layout; 2], axis: usize) -> Result<()> {
        let totals = match self.device.backend() {
            Backend::Cpu(_) => Functor::Cpu(self.sum.on_cpu()),
            Backend::Cuda(stream) => Functor::Cuda(stream, self.sum),
        };
        let Some(lines) = lines_of(totals, arrays, Scope::Axis(axis)) else { return Ok(()) };
        let ((size, finish), has_carries) = (self.carry, lines.chunks > 1 && !lines.is_by_blocks());
        let scratch = has_carries.then(|| lines.scratch(self.device, size)).transpose()?;
        let carries = scratch.as_ref().map(|scratch| for_totals(&scratch.layout, Goal::zeroed()));
        let carries =
            carries.map(|(at, goal)| (at, Goal { finish: finish as u32, count: 1, ..goal }));
        // SAFETY: the caller vouches for the arrays, and the carries are read only if there are any.
        unsafe {
            if let (Some(scratch), Some(carries)) = (&scratch, &carries) {
                write_totals(totals, &lines, carries)?;
                of_totals.run(of_totals, [&scratch.layout; 2], 0)?;
            }
            match totals {
                Functor::Cuda(stream, _) => launch(stream, self, size, &lines, carries)?,
                Functor::Cpu(functor) => {
                    cpu::scan(&functor, &lines, carries.as_ref(), self.on_host)
                }
            }
        }
        Ok(())
    }
}

impl Kernel for Cumsum<'_> {
    fn vector(&self) -> usize {
        self.element.vector()
    }

    unsafe fn launch(
        &self,
        stream: &Stream,
        _: Form,
        grid: Grid,
        arguments: &[&[u8]],
    ) -> Result<()> {
        let name = format!("cumsum_{}", self.element);
        // SAFETY: the caller vouches for the arguments.
        unsafe { stream.launch_with_bytes(&embedded::CUMSUM, &name, grid, arguments) }
    }
}

/// Writes the running sums along an axis.
///
/// # Safety
/// As for [`scan`], on `device`, with an input of such elements and an output of their sums.
pub(crate) unsafe fn cumsum(
    device: &Device,
    element: DType,
    arrays: [&Layout; 2],
    axis: usize,
) -> Result<()> {
    fn both<T: Number>(device: &Device) -> [Cumsum<'_>; 2] {
        [Cumsum::new::<T>(device), Cumsum::new::<T::Wide>(device)]
    }
    let [own, of_totals] = with_type!(element, |T: Number| both::<T>(device));
    let [input, output] = arrays;
    let densest = |it: &Layout| {
        let long_axes = (0..it.shape.len()).filter(|&at| it.shape[at] >= 32 && it.strides[at] != 0);
        long_axes.min_by_key(|&at| it.strides[at].unsigned_abs())
    };
    // A scan follows its input. Turning that first costs far less than scattered stores do.
    let fits = !output.is_contiguous() || densest(input) == densest(output);
    // SAFETY: the caller vouches for the arrays, and the second scan takes the first one's totals.
    unsafe {
        let input = Scratch::for_input(device, input, fits)?;
        own.run(&of_totals, [&input.layout, output], axis)
    }
}
