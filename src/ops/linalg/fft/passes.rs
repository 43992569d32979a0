//! Brings a transform along any axes down to passes over packed blocks, which both engines take.

use std::mem::replace;

use super::{cpu, cuda};
use crate::compute::{Input, formulas};
use crate::device::Backend;
use crate::driver::{Direction, Transforms};
use crate::dtype::{DType, Scalar};
use crate::layout::{self, Layout, Scratch, copy_across};
use crate::{Device, Result};

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub device: &'a Device,
    pub direction: Direction,
    /// The type of a real value, and of each part of a complex one.
    pub part: DType,
    /// At least one, and all different. The last is the real one.
    pub axes: &'a [usize],
    /// The factor on the result.
    pub scale: f64,
    /// Whether a transform to real values may work in its input.
    pub may_overwrite: bool,
}

impl Job<'_> {
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn through_host(self, input: &Layout, out: &Layout) -> Result<()> {
        let cpu = &Device::cpu();
        let from = Scratch::for_output(cpu, input, false)?;
        let to = Scratch::for_output(cpu, out, false)?;
        // SAFETY: the caller vouches for the arrays, and the scratch has their shapes.
        unsafe {
            copy_across((cpu, &from.layout), (self.device, input))?;
            Job { device: cpu, may_overwrite: true, ..self }.run(&from.layout, &to.layout)?;
            copy_across((self.device, out), (cpu, &to.layout))
        }
    }

    /// # Safety
    /// The arrays are on the device, not empty, and of the direction's types and shapes in the job's
    /// precision. `out` may be written, and either is the input or does not overlap it. So may the input
    /// be, if the job says so.
    pub unsafe fn run(self, input: &Layout, out: &Layout) -> Result<()> {
        // The engine takes the real axis together with as many others as it can, which spares the
        // copies that would bring each of them to the end.
        let (others, real) = self.axes.split_at(self.axes.len() - 1);
        let is_long = input.shape[real[0]].max(out.shape[real[0]]) > 1;
        let (others, room) =
            (long_axes(others, out), if is_long { self.axes_at_once() - 1 } else { 0 });
        let (others, joined) = others.split_at(others.len().saturating_sub(room));
        let with_real = &[joined, real].concat()[..];
        let along = |direction, axes| Job { direction, axes, ..self };
        let mut scale = self.scale;
        // SAFETY: the caller vouches for the arrays, and the scratch has the input's shape.
        unsafe {
            match self.direction {
                Direction::Forward | Direction::Inverse => self.complex(input, out)?,
                Direction::FromReal => {
                    along(Direction::FromReal, with_real).pass(input, out)?;
                    along(Direction::Forward, others).complex(out, out)?;
                }
                Direction::ToReal => {
                    // Both engines overwrite the spectrum. Its copy is made by the transform along
                    // the other axes, or if there are none, by the scaling.
                    let scratch = Scratch::for_output(self.device, input, self.may_overwrite)?;
                    let spectrum = &scratch.layout;
                    if others.is_empty() {
                        self.scaled(input, replace(&mut scale, 1.0), spectrum)?;
                    } else {
                        along(Direction::Inverse, others).complex(input, spectrum)?;
                    }
                    along(Direction::ToReal, with_real).pass(spectrum, out)?;
                }
            }
            self.scaled(out, scale, out)
        }
    }

    fn axes_at_once(self) -> usize {
        match self.device.backend() {
            Backend::Cpu(_) => 1,
            Backend::Cuda(_) => 3,
        }
    }

    /// Makes `to` that many times `from`, with no pass over memory if it already is.
    ///
    /// # Safety
    /// Both have one shape and type on the device. `to` may be written, and either is `from` or does
    /// not overlap it.
    unsafe fn scaled(self, from: &Layout, scale: f64, to: &Layout) -> Result<()> {
        // SAFETY: the caller vouches for both, whose parts have the job's type.
        unsafe {
            match (scale == 1.0, from.start == to.start) {
                (true, true) => Ok(()),
                (true, false) => layout::copy(self.device, to, from),
                (false, _) => {
                    let [from, to] =
                        [from, to].map(|it| it.in_parts(it.element_size / self.part.size()));
                    let scale = Scalar::of_f64(self.part, scale);
                    let inputs = [Input::Array(self.device, &from), Input::Scalar(scale)];
                    formulas::mul(self.part).apply(self.device, &to, &inputs)
                }
            }
        }
    }

    /// Transforms along any number of axes, as many at once as the engine takes.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn complex(self, input: &Layout, out: &Layout) -> Result<()> {
        let mut from = input;
        // SAFETY: the caller vouches for both.
        unsafe {
            for axes in long_axes(self.axes, out).rchunks(self.axes_at_once()) {
                Job { axes, ..self }.pass(from, out)?;
                from = out;
            }
            self.scaled(from, 1.0, out)
        }
    }

    /// One call of the engine, on copies wherever the axes are not the last of a packed array.
    ///
    /// # Safety
    /// As for [`run`](Self::run), and a transform to real values may also write its input.
    unsafe fn pass(self, input: &Layout, out: &Layout) -> Result<()> {
        let others = (0..out.shape.len()).filter(|axis| !self.axes.contains(axis));
        let order = Vec::from_iter(others.chain(self.axes.iter().copied()));
        let (input, out) = (&input.permuted(&order), &out.permuted(&order));
        let fits = |it: &Layout| {
            it.is_contiguous() && it.start.is_multiple_of(2 * self.part.size() as u64)
        };
        let signal = if self.direction == Direction::FromReal { input } else { out };
        let (batch, lengths) = signal.shape.split_at(order.len() - self.axes.len());
        let transforms = Transforms {
            direction: self.direction,
            is_double: self.part.size() == 8,
            lengths: lengths.to_vec(),
            batch: batch.iter().product(),
        };
        let to = Scratch::for_output(self.device, out, fits(out))?;
        // A complex input that must be packed can be packed into the output, and transformed there.
        let borrows_output = !fits(input) && input.element_size == out.element_size;
        // SAFETY: the caller vouches for both arrays, and the engine gets packed, aligned ones.
        unsafe {
            let from = Scratch::for_input(self.device, input, fits(input) || borrows_output)?;
            if borrows_output {
                layout::copy(self.device, &to.layout, input)?;
            }
            let (source, target) =
                (if borrows_output { &to } else { &from }.layout.start, to.layout.start);
            match self.device.backend() {
                Backend::Cpu(_) => cpu::run(&transforms, source, target)?,
                Backend::Cuda(stream) => cuda::run(stream, &transforms, source, target)?,
            }
            to.deliver(self.device, out)
        }
    }
}

/// Those of the axes that have more than one element, rising.
fn long_axes(axes: &[usize], array: &Layout) -> Vec<usize> {
    Vec::from_iter(
        (0..array.shape.len()).filter(|axis| axes.contains(axis) && array.shape[*axis] > 1),
    )
}
