//! The reduction: one pass over the lines.

use smallvec::smallvec;

use super::lines::{Lines, Scope};
use super::reducers::Finish;
use super::sites::Sites;
use super::{Arrays, Functor, Goal, cpu};
use crate::device::Backend;
use crate::driver::ResultBuffer;
use crate::layout::{Layout, Scratch};
use crate::{Device, Element, Result, host};

/// Where a functor's reducer writes.
pub(crate) struct Output<'a> {
    pub array: &'a Layout,
    pub goal: Goal,
    pub total_size: usize,
}

/// Totals that are still to be reduced in that scope, into `array`.
pub(crate) struct Unfinished {
    pub totals: Scratch,
    pub scope: Scope,
    pub array: Layout,
}

/// Writes the output, unless its lines are long. Then it gives what is left to do.
///
/// # Safety
/// As for [`map`](super::map), on `device`. The output has the shape that the scope leaves and the
/// type of the functor's reducer, and may be written.
pub(crate) unsafe fn reduce_once(
    device: &Device,
    functor: Functor<'_>,
    arrays: Arrays,
    scope: Scope,
    output: &Output<'_>,
) -> Result<Option<Unfinished>> {
    if output.array.len() == 0 {
        return Ok(None);
    }
    let lines = Lines::new(arrays, smallvec![output.array.clone()], scope).cut(functor, false);
    let array = lines.outputs[0].clone();
    if lines.chunks == 1 {
        // SAFETY: the caller vouches for the arrays.
        return unsafe { write_totals(functor, &lines, &(array, output.goal)) }.map(|()| None);
    }
    let totals = lines.scratch(device, output.total_size)?;
    // SAFETY: the caller vouches for the arrays, and the scratch has room for every total.
    unsafe { write_totals(functor, &lines, &for_totals(&totals.layout, output.goal)) }?;
    let scope = if let Scope::Axis(_) = scope { Scope::Axis(0) } else { scope };
    Ok(Some(Unfinished { totals, scope, array }))
}

/// The first chunk's totals in some scratch, and the goal that writes every chunk's there.
pub(super) fn for_totals(totals: &Layout, goal: Goal) -> (Layout, Goal) {
    let chunk_byte_stride = totals.byte_stride(0) as i64;
    (totals.without_axis(0), Goal { finish: Finish::Total as u32, chunk_byte_stride, ..goal })
}

/// # Safety
/// As for [`reduce_once`], with a target that has room for each chunk's result.
pub(super) unsafe fn write_totals(
    functor: Functor<'_>,
    lines: &Lines,
    target: &(Layout, Goal),
) -> Result<()> {
    // SAFETY: the caller's promise is the back end's.
    unsafe {
        match functor {
            Functor::Cpu(functor) => cpu::reduce(&functor, lines, target),
            Functor::Cuda(stream, kernel) => {
                let totals = [lines.broadcast(&target.0)];
                let arrays: Arrays = lines.arrays.iter().cloned().chain(totals).collect();
                Sites::new(stream, &arrays, lines.vector())?.launch(
                    kernel,
                    Some(&lines.plan(&arrays)),
                    &[bytemuck::bytes_of(&target.1)],
                )?;
            }
        }
    }
    Ok(())
}

/// Has `reduce` write one value straight to the host, as an array of no axes, and waits for it.
pub(crate) fn to_host<T: Element>(
    device: &Device,
    reduce: impl FnOnce(&Layout) -> Result<()>,
) -> Result<T> {
    let (mut value, at) = (T::zeroed(), |address| Layout::row_major(address, size_of::<T>(), &[]));
    match device.backend() {
        Backend::Cpu(_) => reduce(&at(host::address_of(&raw mut value)))?,
        Backend::Cuda(stream) => {
            // A total that a block can keep for each warp in shared memory fits in here too.
            let buffer = ResultBuffer::new(stream)?;
            reduce(&at(buffer.address()))?;
            // SAFETY: the bytes are a local's.
            unsafe { buffer.read_into(bytemuck::bytes_of_mut(&mut value)) }?;
        }
    }
    Ok(value)
}
