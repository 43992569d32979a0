//! Operations that count values by bin.

mod bincount;
mod cpu;
mod cuda;
mod histogram;

use ndarray::Ix1;

use crate::device::Backend;
use crate::driver::Argument;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::{Layout, Scratch};
use crate::{Device, DeviceArray, Real};

type Counts = DeviceArray<u64, Ix1>;

/// A kernel numbers its bins in 32 bits.
const MOST_BINS: usize = 1 << 31;

/// Gives each value a bin.
trait Binner<T>: Sync {
    /// A value whose bin lies beyond the counts is not counted.
    fn bin_of(&self, value: T) -> usize;

    /// The family and the type of the kernel that does the same, and its second argument.
    fn kernel(&self) -> (&'static str, DType, &dyn Argument);
}

fn expect_few_bins(bins: usize) -> Result<()> {
    ensure!(bins <= MOST_BINS, InvalidArgument, "{bins} bins are more than the limit of 2³¹");
    Ok(())
}

/// The elements in one stretch of memory, in any order.
///
/// # Safety
/// They are readable on `device`.
unsafe fn packed(device: &Device, values: &Layout) -> Result<Scratch> {
    let values = values.in_memory_order();
    // SAFETY: the caller vouches for the array.
    unsafe { Scratch::for_input(device, &values, values.is_contiguous()) }
}

/// Adds to the counts, which have one axis of at most one more than [`MOST_BINS`].
///
/// # Safety
/// Both are contiguous and on `device`. The values are `T`s, and the counts `u64`s that may be written.
unsafe fn tally<T: Real>(
    device: &Device,
    values: &Layout,
    counts: &Layout,
    binner: &impl Binner<T>,
) -> Result<()> {
    // SAFETY: the caller's promise is the back end's.
    unsafe {
        match device.backend() {
            _ if values.len() == 0 => Ok(()),
            Backend::Cpu(_) => cpu::tally(values.host_slice(), counts.host_slice_mut(), binner),
            Backend::Cuda(stream) => cuda::tally(stream, values, counts, binner.kernel()),
        }
    }
}
