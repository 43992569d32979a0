//! Cuts a filter into passes over memory, each along one axis or along the two densest.

use std::cmp::Reverse;

use super::line::{Line, Operation, SHORT};
use super::{cpu, cuda};
use crate::device::Backend;
use crate::dtype::DType;
use crate::layout::{self, Axes, Layout, Scratch};
use crate::ops::image::order::Order;
use crate::ops::image::window::{Arrangement, Preference, Typed, in_types};
use crate::ops::image::{Window, spans};
use crate::{Border, Device, Result};

/// One pass over memory.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub window: Window,
    pub operation: Operation,
    pub across: Option<&'a Line>,
    pub down: Option<&'a Line>,
}

/// The type in which lines with this operation work, between samples of these types.
pub(super) fn cell_type(operation: Operation, types: [DType; 2]) -> DType {
    match types.iter().all(|it| it.size() < 4 || *it == DType::F32) {
        _ if !operation.is_sum() => types[0],
        true => DType::F32,
        false => DType::F64,
    }
}

/// Filters one axis after another. The lines are all sums, or all have one operation.
///
/// # Safety
/// The source is readable on this device, and the target is writable and overlaps nothing. Neither
/// is empty. The target stands for the rows from `first` on, and but for those and the lines' axes it
/// has the source's shape.
pub(crate) unsafe fn run(
    device: &Device,
    mut lines: Vec<Line>,
    [source, target]: [Typed<'_>; 2],
    first: usize,
) -> Result<()> {
    let is_longer = |axis: usize| target.0.shape[axis] > source.0.shape[axis];
    lines.retain(|line| !line.is_alone() || is_longer(line.span.axis));
    let rows =
        &spans::from_row(first, [source.0, target.0], lines.iter_mut().map(|it| &mut it.span));
    // The order matters only where an axis finds a constant that an earlier one would have changed.
    let is_ordered = lines.iter().any(|line| {
        let has_constant = matches!(line.border, Border::Constant(value) if value != 0.0);
        has_constant
            && lines.iter().any(|it| it.operation == Operation::Sum || it.border != line.border)
    });
    if !is_ordered {
        let order = memory_order(rows);
        lines.sort_by_key(|line| order.iter().position(|&axis| axis == line.span.axis));
    }

    let operation = lines.first().map_or(Operation::Least, |line| line.operation);
    let cell = cell_type(operation, [source.1, target.1]);
    let types =
        if operation.is_sum() && cell == DType::F32 { [source.1, target.1] } else { [cell; 2] };
    let job = Job { device, lines: &lines, cell, is_ordered };
    // SAFETY: the caller vouches for the arrays, and passes take these types.
    unsafe { in_types(device, [(rows, source.1), target], types, &|arrays| job.run(arrays)) }
}

struct Job<'a> {
    device: &'a Device,
    lines: &'a [Line],
    /// The type of what lies between two passes.
    cell: DType,
    is_ordered: bool,
}

impl Job<'_> {
    /// # Safety
    /// As for [`run`], from the first row.
    unsafe fn run(&self, [source, target]: [Typed<'_>; 2]) -> Result<()> {
        if self.lines.is_empty() {
            // SAFETY: the caller vouches for both, which have one shape and type.
            return unsafe { layout::copy(self.device, target.0, source.0) };
        }
        let mut earlier: Option<Scratch> = None;
        for (done, line) in self.lines.iter().enumerate() {
            let from = earlier.as_ref().map_or(source, |it| (&it.layout, self.cell));
            let left = &self.lines[done..];
            // SAFETY: the caller vouches for the target, and the source is the caller's or written scratch.
            if let Some(outcome) = unsafe { self.pass([from, target], left) } {
                return outcome;
            }
            let mut shape = from.0.shape.clone();
            shape[line.span.axis] = target.0.shape[line.span.axis];
            let next = self.intermediate(&shape, memory_order(source.0), &left[1])?;
            // SAFETY: as above, and the new scratch has the shape of this pass's result.
            unsafe { self.pass([from, (&next.layout, self.cell)], &left[..1]) }.transpose()?;
            earlier = Some(next);
        }
        Ok(())
    }

    /// Room for the result of a pass, with its axes in this order, before the pass of `next`.
    fn intermediate(
        &self,
        shape: &[usize],
        mut order: Axes<usize>,
        next: &Line,
    ) -> Result<Scratch> {
        // A GPU reads many weights' samples fastest where neighbouring threads take neighbouring lines.
        if matches!(self.device.backend(), Backend::Cuda(_)) && next.weights.len() > SHORT {
            order.sort_by_key(|&axis| axis != next.span.axis);
        }
        let lengths = Axes::from_iter(order.iter().map(|&axis| shape[axis]));
        let mut scratch = Scratch::new(self.device, self.cell.size(), &lengths)?;
        let mut back = Axes::from_iter(0..order.len());
        back.sort_by_key(|&place| order[place]);
        scratch.layout = scratch.layout.permuted(&back);
        Ok(scratch)
    }

    /// Runs these lines in one pass, if they can go together. A single one always can.
    ///
    /// # Safety
    /// As for [`run`](Self::run), with arrays that differ in shape only along these lines.
    unsafe fn pass(&self, arrays: [Typed<'_>; 2], lines: &[Line]) -> Option<Result<()>> {
        let Line { operation, border, .. } = lines[0];
        let is_on_gpu = matches!(self.device.backend(), Backend::Cuda(_));
        let joins = |line: &Line| {
            (line.operation, line.border) == (operation, border)
                && (is_on_gpu || line.span.size <= SHORT)
                && line.repeats.is_empty()
        };
        let is_pair = lines.len() == 2 && !self.is_ordered && lines.iter().all(joins);
        if lines.len() > 1 && !is_pair {
            return None;
        }
        let preference = match self.device.backend() {
            Backend::Cpu(_) => Preference::of(self.device),
            Backend::Cuda(_) => {
                Preference { follows_source: true, narrowest: 0, ..Preference::of(self.device) }
            }
        };
        let spans = Axes::from_iter(lines.iter().map(|line| line.span));
        let mut arrangement = Arrangement::new(arrays, &spans, border, preference);
        match operation {
            Operation::Least => arrangement.window.order = Order::for_least(self.cell),
            Operation::Greatest => arrangement.window.order = Order::for_greatest(self.cell),
            _ => {}
        }
        let line_at =
            |place| lines.iter().zip(arrangement.places).find(|it| it.1 == place).map(|it| it.0);
        let pass =
            Pass { window: arrangement.window, operation, across: line_at(0), down: line_at(1) };
        if is_pair && (line_at(2).is_some() || (is_on_gpu && !cuda::takes_two_axes(&pass))) {
            return None;
        }
        // SAFETY: the caller's promise is the back end's.
        Some(arrangement.windows().try_for_each(|window| unsafe {
            match self.device.backend() {
                Backend::Cpu(_) => cpu::run(&Pass { window, ..pass }),
                Backend::Cuda(stream) => cuda::run(stream, &Pass { window, ..pass }),
            }
        }))
    }
}

impl Pass<'_> {
    /// In the order in which they are filtered.
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.down.into_iter().chain(self.across)
    }

    /// The samples in a window.
    pub fn area(&self) -> f64 {
        self.lines().map(|line| line.count as f64).product()
    }

    /// The power of two by which a sum of floats is scaled down until its end, so that it cannot
    /// overflow on the way.
    pub fn headroom(&self) -> f64 {
        match self.operation {
            _ if self.window.source_bytes.min(self.window.target_bytes) < 4 => 1.0,
            Operation::Weighted => 0.5,
            Operation::Mean => 1.0 / (self.area() as u64).next_power_of_two() as f64,
            Operation::Sum | Operation::Least | Operation::Greatest => 1.0,
        }
    }
}

/// The axes from the outermost to the densest.
fn memory_order(layout: &Layout) -> Axes<usize> {
    let mut order = Axes::from_iter(0..layout.shape.len());
    order.sort_by_key(|&axis| {
        (layout.shape[axis] > 1, Reverse(layout.strides[axis].unsigned_abs()))
    });
    order
}
