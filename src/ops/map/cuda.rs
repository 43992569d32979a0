use bytemuck::{Pod, Zeroable};

use super::Input;
use super::formulas::Formula;
use crate::Result;
use crate::driver::Stream;
use crate::layout::{KernelWalk, Layout, Walk, for_kernel_walks};

/// `Map` in cuda/map.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    vectors: KernelWalk<4>,
    row_length: u64,
    byte_steps: [i64; 4],
    scalars: [[u64; 2]; 4],
    code: u32,
    packed_mask: u32,
    scalar_mask: u32,
    unused: u32,
}

/// `VECTOR_OF` in cuda/map.cuh.
pub(super) const fn vector_length<T>() -> usize {
    if size_of::<T>() == 1 { 8 } else { 16 / size_of::<T>() }
}

/// # Safety
/// As for [`Formula::apply`]. The arrays are the output and then the inputs, in one shape.
pub(super) unsafe fn run(
    stream: &Stream,
    formula: &Formula,
    arrays: &[Layout; 4],
    inputs: &[Input<'_>],
) -> Result<()> {
    let (kernel, mut walk) = (&formula.kernel, Walk::by_element(arrays.each_ref()));
    let (row_length, byte_steps) = walk.inner_axis();
    let mut job = Job {
        row_length: row_length as u64,
        byte_steps: byte_steps.map(|step| step as i64),
        code: kernel.code,
        ..Job::zeroed()
    };
    for (index, array) in arrays.iter().enumerate() {
        let input = index.checked_sub(1).map(|input| inputs.get(input).unwrap_or(&Input::NONE));
        if let Some(Input::Scalar(bytes)) = input {
            bytemuck::bytes_of_mut(&mut job.scalars[index])[..bytes.len()].copy_from_slice(bytes);
            job.scalar_mask |= 1 << index;
        } else if byte_steps[index] == array.element_size as isize
            && walk.row_alignment(index) >= (kernel.vector * array.element_size).min(16)
        {
            job.packed_mask |= 1 << index;
        }
    }
    walk.step_inner_axis_by(kernel.vector);
    let name = [kernel.family, "_", kernel.element].concat();
    // SAFETY: the kernel touches only the arrays' elements, by vectors only where they are aligned.
    for_kernel_walks(&walk, |&vectors, grid| unsafe {
        stream.launch(kernel.module, &name, grid, [&Job { vectors, ..job }])
    })
}
