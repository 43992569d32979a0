//! Stacks of small real matrices, a thread for each, with no scratch.

mod cpu;
mod cuda;

use super::job::{Job, Task};
use crate::Result;
use crate::device::Backend;
use crate::layout::Walk;
use crate::ops::linalg::failure::{Failure, pivot_tolerance};

/// Far more than Jacobi's method ever needs, as it converges quadratically.
const SWEEPS: usize = 12;

/// The most columns of a right-hand side. One thread takes them all.
const MOST_COLUMNS: usize = 64;

/// The longest side that a thread eliminates in its registers.
pub(super) const LARGEST: usize = 8;

pub(super) fn takes(job: &Job) -> bool {
    let side = job.a.sides()[0];
    job.element.is_float()
        && match job.task {
            Task::Solve | Task::Det => side <= LARGEST && job.outs[0].sides()[1] <= MOST_COLUMNS,
            Task::Eigh => matches!(side, 2 | 3),
            _ => false,
        }
}

/// What both back ends need of a job.
struct Small<'a> {
    job: &'a Job<'a>,
    /// The start of each matrix, and of its right-hand side.
    walk: Walk<2>,
    a_strides: [isize; 2],
    b_strides: [isize; 2],
    side: usize,
    /// The side that there is code for.
    padded: usize,
    /// Of a solution; none for a determinant.
    columns: usize,
}

impl Small<'_> {
    /// Below this share of its neighbours, a pivot is lost or an element off the diagonal negligible.
    fn tolerance(&self, epsilon: f64) -> f64 {
        if self.job.task == Task::Eigh {
            epsilon / 4.0
        } else {
            pivot_tolerance(self.side, f64::EPSILON)
        }
    }
}

/// # Safety
/// As for [`Job::run`], with a job that it [`takes`]. No array is empty.
pub(super) unsafe fn run(job: &Job) -> Result<Option<Failure>> {
    let (inputs, axis, side) =
        ([&job.a, job.b.as_ref().unwrap_or(&job.a)], job.stack().len(), job.a.sides()[0]);
    let [a_strides, b_strides] = inputs.map(|it| [it.byte_stride(axis), it.byte_stride(axis + 1)]);
    let small = Small {
        job,
        walk: Walk::by_element(
            inputs.map(|it| it.without_axis(axis).without_axis(axis)).each_ref(),
        ),
        a_strides,
        b_strides,
        side,
        padded: if side == 3 { 3 } else { side.next_multiple_of(2) },
        columns: if job.task == Task::Solve { job.outs[0].sides()[1] } else { 0 },
    };
    // SAFETY: the caller's promise is the back end's.
    unsafe {
        match job.device.backend() {
            Backend::Cpu(_) => Ok(cpu::run(&small)),
            Backend::Cuda(stream) => cuda::run(stream, &small),
        }
    }
}
