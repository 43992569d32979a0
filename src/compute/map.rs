//! The map: a functor for each element, in the order in which they lie in memory.

use super::sites::Sites;
use super::{Arrays, Functor, cpu, leading};
use crate::Result;
use crate::layout::{merge_axes, put_in_memory_order};

/// # Safety
/// The arrays are those that the functor takes, on its device. An output
/// may be written. It overlaps no other array, except one that is the same and is not shifted.
pub(crate) unsafe fn map(functor: Functor<'_>, mut arrays: Arrays) -> Result<()> {
    if arrays[0].len() == 0 {
        return Ok(());
    }
    if let Some(lead) = leading(&arrays) {
        put_in_memory_order(&mut arrays, lead);
    }
    merge_axes(&mut arrays);
    // SAFETY: the arrays have been turned alike, and the caller vouches for the rest.
    unsafe {
        match functor {
            Functor::Cpu(program) => cpu::map(program, &arrays),
            Functor::Cuda(stream, kernel) => {
                Sites::new(stream, &arrays, kernel.vector())?.launch(kernel, None, &[])?;
            }
        }
    }
    Ok(())
}
