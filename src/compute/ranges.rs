//! Many ranges in a device's memory, into which its threads merge what they find.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::extremes::Extremes;
use crate::device::Backend;
use crate::driver::embedded::RANGES;
use crate::driver::{BLOCK, Grid, Slot};
use crate::dtype::{DType, with_type};
use crate::layout::{self, Layout, Scratch};
use crate::{Device, Real, Result, host};

/// One range, as [`Extremes::ranks`] gives it. Zeros are the range of no values, and the greater of
/// each word is that of both.
pub(crate) type Ranks = [u64; 2];

/// Up to this many come from memory that is zeroed already, which spares a launch.
const FEW: usize = 32;

/// Ranges for one thread at a time.
const PART: usize = 1 << 15;

pub(crate) struct Ranges {
    pub device: Device,
    /// One axis of [`Ranks`].
    pub layout: Layout,
    _memory: (Option<Slot>, Option<Scratch>),
}

/// Which ranges become values, and where those go; `Ends` in cuda/compute/ranges.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Ends {
    /// It takes `count` ranges, from the first on, that lie `step` apart.
    pub first: u64,
    pub step: u64,
    pub count: u64,
    /// The addresses of the two ends of the first.
    pub least: u64,
    pub greatest: u64,
    /// The ends of this many ranges are adjacent, and such groups lie `pitch` values apart.
    pub group: u64,
    pub pitch: u64,
}

impl Ranges {
    /// That many, of no values yet.
    pub fn new(device: &Device, count: usize) -> Result<Self> {
        let size = size_of::<Ranks>();
        let (start, memory) = match device.backend() {
            Backend::Cuda(stream) if count <= FEW => {
                let slot = Slot::with_bytes(stream, count * size)?;
                (slot.address(), (Some(slot), None))
            }
            _ => {
                let scratch = Scratch::new(device, size, &[count])?;
                // SAFETY: the scratch is new, and holds such elements.
                unsafe { layout::fill(device, &scratch.layout, &[0; size_of::<Ranks>()]) }?;
                (scratch.layout.start, (None, Some(scratch)))
            }
        };
        let layout = Layout::row_major(start, size, &[count]);
        Ok(Self { device: device.clone(), layout, _memory: memory })
    }

    /// These, on the CPU.
    pub fn on_host(ranks: &[Ranks]) -> Result<Self> {
        let ranges = Self::new(&Device::cpu(), ranks.len())?;
        // SAFETY: they are new, adjacent and in host memory.
        unsafe { ranges.layout.host_slice_mut() }.copy_from_slice(ranks);
        Ok(ranges)
    }

    /// Waits for the queue.
    pub fn read(&self) -> Result<Vec<Ranks>> {
        let mut ranks = host::zeroed_vec::<Ranks>(self.layout.len())?;
        let to = self.layout.packed_at(host::address_of(ranks.as_mut_ptr()));
        // SAFETY: the vector has room for them all.
        unsafe { layout::download(&self.device, &to, &self.layout) }?;
        Ok(ranks)
    }

    /// Writes the ends of some ranges of this type. A NaN in a range makes both of its ends NaN.
    ///
    /// # Safety
    /// Those ranges exist, and the places of their ends may be written, on the same device.
    pub unsafe fn write_ends(&self, element: DType, ends: Ends) -> Result<()> {
        let (start, count) = (self.layout.start, ends.count as usize);
        if let Backend::Cuda(stream) = self.device.backend() {
            let (name, grid) = (format!("ends_{element}"), Grid::of(count.div_ceil(BLOCK)));
            // SAFETY: the caller vouches for the memory.
            return unsafe { stream.launch(&RANGES, &name, grid, [&start, &ends]) };
        }
        with_type!(element, |T: Real| host::for_parts(count, PART, |part| {
            for index in part.map(|index| index as u64) {
                let from = (ends.first + index * ends.step) as usize;
                let to = (index / ends.group * ends.pitch + index % ends.group) as usize;
                // SAFETY: the caller vouches for the memory, and each index has places of its own.
                unsafe {
                    let [low, high] = *host::pointer_to::<Ranks>(start).add(from);
                    let range = Extremes::<T>::published(low, high).range();
                    let (least, greatest) = range.unwrap_or_default();
                    *host::pointer_to::<T>(ends.least).add(to) = least;
                    *host::pointer_to::<T>(ends.greatest).add(to) = greatest;
                }
            }
        }));
        Ok(())
    }
}

/// Widens a range on the host by what one thread has found.
///
/// # Safety
/// `range` is the first word of one of a [`Ranges`] on the CPU, which is only merged into meanwhile.
pub(crate) unsafe fn merge_into<T: Real>(range: *mut u64, found: Extremes<T>) {
    for (word, rank) in found.ranks().into_iter().enumerate() {
        // SAFETY: the word is aligned, and all other threads use it atomically too.
        unsafe { AtomicU64::from_ptr(range.add(word)) }.fetch_max(rank, Relaxed);
    }
}

crate::driver::mirrored! {
    "compute/ranges.cu" {
        Ends as "Ends<f32>" { first, step, count, least, greatest, group, pitch },
    }
}
