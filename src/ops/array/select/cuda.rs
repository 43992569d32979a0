use bytemuck::NoUninit;

use crate::compute::cumsum;
use crate::driver::embedded::SELECT;
use crate::driver::{BLOCK, Grid, Stream, WARP};
use crate::dtype::DType;
use crate::layout::{Layout, Scratch, Walk};
use crate::{Device, Result};

/// Elements for one thread; `SHARE` in cuda/ops/array/select.cu.
const SHARE: usize = 32;

/// Of a block, for each unit of an element, as a card with a watchdog counts them.
const UNIT_CYCLES: usize = 4 * BLOCK * SHARE;

/// `Marks` in cuda/ops/array/select.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Marks {
    bits: u64,
    counts: u64,
    ends: u64,
    first_block: u64,
}

/// `Job` in cuda/ops/array/select.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Job {
    out: u64,
    out_byte_stride: i64,
    unit: u32,
    units: u32,
}

/// A mask as bits, and where the output of each warp ends.
pub(super) struct Selection<'a> {
    stream: &'a Stream,
    mask: &'a Layout,
    bits: Scratch,
    counts: Scratch,
    ends: Scratch,
    pub count: usize,
}

impl<'a> Selection<'a> {
    /// # Safety
    /// As for [`super::Selection::new`]. The queue is the device's.
    pub unsafe fn new(device: &Device, stream: &'a Stream, mask: &'a Layout) -> Result<Self> {
        let threads = mask.len().div_ceil(SHARE).next_multiple_of(BLOCK);
        let mut selection = Self {
            stream,
            mask,
            bits: Scratch::new(device, size_of::<u32>(), &[threads])?,
            counts: Scratch::new(device, size_of::<u32>(), &[threads / WARP])?,
            ends: Scratch::new(device, size_of::<u64>(), &[threads / WARP])?,
            count: 0,
        };
        if threads == 0 {
            return Ok(selection);
        }
        let (walk, ends) = (Walk::by_element([mask]).for_kernel(stream)?, &selection.ends.layout);
        let mut count = [0; size_of::<u64>()];
        // SAFETY: the caller vouches for the mask, and the tables have these types, with an entry
        // for each thread or warp.
        unsafe {
            for (grid, marks) in selection.launches(UNIT_CYCLES) {
                stream.launch(&SELECT, "mark_selected", grid, [&walk, &marks])?;
            }
            cumsum(device, DType::U32, [&selection.counts.layout, ends], 0)?;
            stream.read(&raw mut count, ends.narrowed(0, ends.len() - 1, 1).start)?;
        }
        selection.count = u64::from_ne_bytes(count) as usize;
        Ok(selection)
    }

    /// # Safety
    /// As for [`super::Selection::write`].
    pub unsafe fn write(&self, values: Option<&Layout>, out: &Layout) -> Result<()> {
        let sizes =
            out.element_size | out.start as usize | values.unwrap_or(out).start as usize | 16;
        let unit = 1 << sizes.trailing_zeros();
        let job = Job {
            out: out.start,
            out_byte_stride: out.byte_stride(0) as i64,
            unit: values.map_or(0, |_| unit as u32),
            units: (out.element_size / unit) as u32,
        };
        let values = Walk::by_element([values.unwrap_or(self.mask)]).for_kernel(self.stream)?;
        let name = format!("select_{}", job.unit.max(1));
        self.launches(UNIT_CYCLES * job.units as usize).try_for_each(|(grid, marks)| {
            // SAFETY: the caller vouches for the arrays, and the marks are those that were counted.
            unsafe { self.stream.launch(&SELECT, &name, grid, [&values, &job, &marks]) }
        })
    }

    /// With a thread for each word of bits.
    fn launches(&self, cycles: usize) -> impl Iterator<Item = (Grid, Marks)> {
        let [bits, counts, ends] = [&self.bits, &self.counts, &self.ends].map(|it| it.layout.start);
        self.stream.gpu.card.launches(self.bits.layout.len() / BLOCK, cycles).map(move |blocks| {
            (Grid::of(blocks.len()), Marks { bits, counts, ends, first_block: blocks.start as u64 })
        })
    }
}

crate::driver::mirrored! {
    "ops/array/select.cu" {
        Marks { bits, counts, ends, first_block },
        Job { out, out_byte_stride, unit, units },
        SHARE,
    }
}
