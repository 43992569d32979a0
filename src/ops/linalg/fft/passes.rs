//! Brings a transform along any axes down to passes over packed blocks, which both engines take.

use super::cpu;
use crate::compute::{Input, formulas};
use crate::device::Backend;
use crate::driver::{Direction, Transforms};
use crate::layout::{self, Layout, Scratch, copy_across};
use crate::{Device, Float, Result};

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub device: &'a Device,
    pub direction: Direction,
    /// At least one, and all different. The last is the real one.
    pub axes: &'a [usize],
}

impl Job<'_> {
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn through_host<T: Float>(self, input: &Layout, out: &Layout) -> Result<()> {
        let cpu = &Device::cpu();
        let from = Scratch::for_output(cpu, input, false)?;
        let to = Scratch::for_output(cpu, out, false)?;
        // SAFETY: the caller vouches for the arrays, and the scratch has their shapes.
        unsafe {
            copy_across((cpu, &from.layout), (self.device, input))?;
            Job { device: cpu, ..self }.run::<T>(&from.layout, &to.layout)?;
            copy_across((self.device, out), (cpu, &to.layout))
        }
    }

    /// # Safety
    /// The arrays are on the device, not empty, and of the direction's types and shapes in `T`'s
    /// precision. `out` may be written, and either is the input or does not overlap it.
    pub unsafe fn run<T: Float>(self, input: &Layout, out: &Layout) -> Result<()> {
        let (others, real) = self.axes.split_at(self.axes.len() - 1);
        let along = |direction, axes| Self { direction, axes, ..self };
        // SAFETY: the caller vouches for the arrays, and the scratch has the input's shape.
        unsafe {
            match self.direction {
                Direction::Forward => return self.complex::<T>(input, out),
                Direction::FromReal => {
                    along(Direction::FromReal, real).pass::<T>(input, out)?;
                    return along(Direction::Forward, others).complex::<T>(out, out);
                }
                Direction::Inverse => self.complex::<T>(input, out)?,
                Direction::ToReal => {
                    // Both engines overwrite the spectrum, so they get a copy.
                    let spectrum = Scratch::for_output(self.device, input, false)?;
                    along(Direction::Inverse, others).complex::<T>(input, &spectrum.layout)?;
                    self.clear_impossible_parts(&spectrum.layout, real[0], out.shape[real[0]])?;
                    along(Direction::ToReal, real).pass::<T>(&spectrum.layout, out)?;
                }
            }
            let count: usize = self.axes.iter().map(|&axis| out.shape[axis]).product();
            let (parts, scale) =
                (out.in_parts(out.element_size / size_of::<T>()), T::nearest(1.0 / count as f64));
            let inputs = [Input::Array(self.device, &parts), Input::of(&scale)];
            formulas::mul(T::DTYPE).apply(self.device, &parts, &inputs)
        }
    }

    /// The first value of a real signal's spectrum is real, and for an even length so is the last.
    ///
    /// # Safety
    /// `spectrum` is complex, and may be written on the device.
    unsafe fn clear_impossible_parts(
        self,
        spectrum: &Layout,
        axis: usize,
        length: usize,
    ) -> Result<()> {
        let imaginary = spectrum.in_parts(2).narrowed(spectrum.shape.len(), 1, 1);
        let zero = &[0; size_of::<f64>()][..imaginary.element_size];
        let mut places = [0].into_iter().chain(length.is_multiple_of(2).then_some(length / 2));
        // SAFETY: the caller vouches for the spectrum, which has both places.
        places.try_for_each(|at| unsafe {
            layout::fill(self.device, &imaginary.narrowed(axis, at, 1), zero)
        })
    }

    /// Transforms along any number of axes, as many at once as the engine takes.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn complex<T: Float>(self, input: &Layout, out: &Layout) -> Result<()> {
        let mut axes =
            Vec::from_iter(self.axes.iter().copied().filter(|&axis| out.shape[axis] > 1));
        axes.sort_unstable();
        let at_once = match self.device.backend() {
            Backend::Cpu(_) => 1,
            Backend::Cuda(_) => 3,
        };
        let mut from = input;
        // SAFETY: the caller vouches for both.
        unsafe {
            for axes in axes.rchunks(at_once) {
                Job { axes, ..self }.pass::<T>(from, out)?;
                from = out;
            }
            if from.start == out.start { Ok(()) } else { layout::copy(self.device, out, from) }
        }
    }

    /// One call of the engine, on copies wherever the axes are not the last of a packed array.
    ///
    /// # Safety
    /// As for [`run`](Self::run), and a transform to real values may also write its input.
    unsafe fn pass<T: Float>(self, input: &Layout, out: &Layout) -> Result<()> {
        let others = (0..out.shape.len()).filter(|axis| !self.axes.contains(axis));
        let order = Vec::from_iter(others.chain(self.axes.iter().copied()));
        let (input, out) = (&input.permuted(&order), &out.permuted(&order));
        let fits =
            |it: &Layout| it.is_contiguous() && it.start.is_multiple_of(2 * size_of::<T>() as u64);
        let signal = if self.direction == Direction::FromReal { input } else { out };
        let (batch, lengths) = signal.shape.split_at(order.len() - self.axes.len());
        let transforms = Transforms {
            direction: self.direction,
            is_double: size_of::<T>() == 8,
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
                Backend::Cpu(_) => cpu::run::<T>(&transforms, source, target)?,
                Backend::Cuda(stream) => stream.transform(&transforms, source, target)?,
            }
            to.deliver(self.device, out)
        }
    }
}
