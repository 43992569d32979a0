//! One call of dense algebra, and the choice of what runs it.

use std::sync::Once;

use super::cpu::Faer;
use super::cuda::Cusolver;
use super::{packed, small};
use crate::device::Backend;
use crate::dtype::{DType, Scalar};
use crate::layout::{self, Layout, Scratch};
use crate::ops::linalg::failure::Failure;
use crate::{Device, Result};

/// Each says what its results are. A line of values is a column, and a determinant a 1×1 matrix.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Task {
    /// The solution, which without a right-hand side is the inverse.
    Solve,
    Det,
    Cholesky,
    /// Q and R.
    Qr,
    /// The values, and perhaps the vectors.
    Eigh,
    /// The values, and perhaps U and Vᴴ.
    Svd,
}

/// All its arrays are stacks of one shape, of matrices in their last two axes.
pub(super) struct Job<'a> {
    pub device: &'a Device,
    pub task: Task,
    pub element: DType,
    pub a: Layout,
    pub b: Option<Layout>,
    /// They are contiguous.
    pub outs: Vec<Layout>,
}

impl Job<'_> {
    pub fn stack(&self) -> &[usize] {
        &self.a.shape[..self.a.shape.len() - 2]
    }

    pub fn count(&self) -> usize {
        self.stack().iter().product()
    }

    /// # Safety
    /// The arrays are on the device, with the types and shapes that the task has. The results may be
    /// written.
    pub unsafe fn run(&self) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        let failure = unsafe { self.attempt() }?;
        failure.map_or(Ok(()), |it| Err(it.error("matrix", self.stack())))
    }

    /// # Safety
    /// As for `run`.
    unsafe fn attempt(&self) -> Result<Option<Failure>> {
        static WARNING: Once = Once::new();
        // SAFETY: the caller's promise is each engine's.
        unsafe {
            if self.a.len() == 0 || self.outs[0].len() == 0 {
                // Only the determinant of no rows has an element.
                let one = Scalar::of_f64(self.element, 1.0).bytes;
                return layout::fill(self.device, &self.outs[0], &one[..self.outs[0].element_size])
                    .map(|()| None);
            }
            if small::takes(self) {
                return small::run(self);
            }
            let wide = self.element.as_double();
            let Backend::Cuda(stream) = self.device.backend() else {
                return packed::run(self, wide, &Faer);
            };
            if let Err(reason) = stream.gpu.expect_cusolver() {
                WARNING.call_once(|| log::warn!("large matrices go through the CPU: {reason}"));
                return self.through_host();
            }
            if !Cusolver::suits(stream, self) {
                return self.through_host();
            }
            match packed::run(self, self.element, &Cusolver(stream))? {
                // Single precision cannot tell a singular matrix from one that is nearly so.
                Some(it) if wide != self.element && !it.is_of_input() => {
                    packed::run(self, wide, &Cusolver(stream))
                }
                outcome => Ok(outcome),
            }
        }
    }

    /// # Safety
    /// As for `run`.
    unsafe fn through_host(&self) -> Result<Option<Failure>> {
        let inputs = Vec::from_iter([&self.a].into_iter().chain(&self.b));
        // SAFETY: the caller vouches for the arrays, and the copies have their shapes.
        unsafe {
            Scratch::through_host(self.device, &inputs, &self.outs, &|device, inputs, outs| {
                let (a, b) = (inputs[0].clone(), inputs.get(1).cloned());
                Job { device, a, b, outs: outs.to_vec(), ..*self }.attempt()
            })
        }
    }
}
