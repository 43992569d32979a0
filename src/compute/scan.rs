//! The scan: it totals each chunk, scans those totals, and then scans within each chunk.
//!
//! That reads the input twice, but combines values in a fixed order, so float results repeat.

use bytemuck::Zeroable;

use super::lines::{Lines, Scope};
use super::reduce::{for_totals, write_totals};
use super::reducers::{self, Reducer};
use super::sites::Sites;
use super::{Arrays, Form, Functor, Goal, Kernel, Type, cpu};
use crate::device::Backend;
use crate::driver::{Grid, Stream, embedded};
use crate::layout::Layout;
use crate::{Device, Number, Result};

/// Scans one type of array.
pub(crate) trait Scanner {
    /// A reduction of the first of two arrays.
    fn totals(&self) -> Functor<'_>;

    fn total_size(&self) -> usize;

    /// On a GPU, it has the vector of `totals`.
    fn within_chunks(&self) -> WithinChunks<'_>;
}

pub(crate) enum WithinChunks<'a> {
    Cpu(cpu::ScanTile),
    Cuda(&'a dyn Kernel),
}

/// The second scanner is inclusive, and takes the totals of the first and its own.
///
/// # Safety
/// The input and the output have one shape, and are the same or do not overlap. They are on
/// `device` and have the first scanner's types, and the output may be written.
pub(crate) unsafe fn scan(
    device: &Device,
    [scanner, of_totals]: [&dyn Scanner; 2],
    arrays: [&Layout; 2],
    scope: Scope,
) -> Result<()> {
    if arrays[0].len() == 0 {
        return Ok(());
    }
    let lines = Lines::new(arrays.into_iter().cloned().collect(), Arrays::new(), scope);
    let lines = lines.cut(scanner.totals(), true);
    let scratch =
        (lines.chunks > 1).then(|| lines.scratch(device, scanner.total_size())).transpose()?;
    let carries = scratch.as_ref().map(|scratch| for_totals(&scratch.layout, Goal::zeroed()));
    // SAFETY: the caller vouches for the arrays, and the carries are read only if there are any.
    unsafe {
        if let Some(scratch) = &scratch {
            write_totals(scanner.totals(), &lines, carries.as_slice())?;
            let scope = if let Scope::Axis(_) = scope { Scope::Axis(0) } else { scope };
            scan(device, [of_totals; 2], [&scratch.layout; 2], scope)?;
        }
        match (scanner.totals(), scanner.within_chunks()) {
            (Functor::Cuda(stream, _), WithinChunks::Cuda(kernel)) => {
                let mut arrays = lines.arrays.clone();
                arrays
                    .push(carries.as_ref().map_or(arrays[0].clone(), |it| lines.broadcast(&it.0)));
                let goal = carries.map_or(Goal::zeroed(), |carries| carries.1);
                let sites = Sites::new(stream, &arrays, lines.vector())?;
                sites.launch(kernel, Some(&lines.plan(&arrays)), &[bytemuck::bytes_of(&goal)])?;
            }
            (Functor::Cpu(program), WithinChunks::Cpu(scan_tile)) => {
                cpu::scan(program, &lines, carries.as_ref(), scan_tile);
            }
            _ => unreachable!("a scanner is of one back end"),
        }
    }
    Ok(())
}

/// Running sums of one type.
struct Cumsum<'a> {
    device: &'a Device,
    element: Type,
    sum: &'static Reducer,
    program: super::Program,
    on_host: cpu::ScanTile,
}

impl<'a> Cumsum<'a> {
    fn new<T: Number>(device: &'a Device) -> Self {
        let (sum, element) = (reducers::sum::<T>(), Type::of::<T>());
        Self { device, element, sum, program: sum.program(), on_host: cpu::running_sums::<T> }
    }
}

impl Scanner for Cumsum<'_> {
    fn totals(&self) -> Functor<'_> {
        match self.device.backend() {
            Backend::Cpu(_) => Functor::Cpu(&self.program),
            Backend::Cuda(stream) => Functor::Cuda(stream, self.sum),
        }
    }

    fn total_size(&self) -> usize {
        self.sum.total_size
    }

    fn within_chunks(&self) -> WithinChunks<'_> {
        match self.device.backend() {
            Backend::Cpu(_) => WithinChunks::Cpu(self.on_host),
            Backend::Cuda(_) => WithinChunks::Cuda(self),
        }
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
/// As for [`scan`], with an input of `T`s and an output of their sums.
pub(crate) unsafe fn cumsum<T: Number>(
    device: &Device,
    arrays: [&Layout; 2],
    axis: usize,
) -> Result<()> {
    let (own, of_totals) = (Cumsum::new::<T>(device), Cumsum::new::<T::Wide>(device));
    // SAFETY: the caller vouches for the arrays, and sums of `T` are gathered in `T::Wide`.
    unsafe { scan(device, [&own, &of_totals], arrays, Scope::Axis(axis)) }
}
