use bytemuck::NoUninit;

use crate::Result;
use crate::compute::LookBack;
use crate::driver::embedded::SELECT;
use crate::driver::{BLOCK, Grid, Stream};
use crate::layout::{Layout, Walk};

/// Elements for one thread; `SHARE` in cuda/ops/array/select.cu.
const SHARE: usize = 32;

/// Of a block, for each unit of an element, as a card with a watchdog counts them.
const UNIT_CYCLES: usize = 4 * BLOCK * SHARE;

/// `Job` in cuda/ops/array/select.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Job {
    out: u64,
    out_byte_stride: i64,
    unit: u32,
    units: u32,
}

/// # Safety
/// As for [`super::select`].
pub(super) unsafe fn select(
    stream: &Stream,
    mask: &Layout,
    values: Option<&Layout>,
    out: &Layout,
) -> Result<()> {
    let sizes = out.element_size | out.start as usize | values.unwrap_or(out).start as usize | 16;
    let unit = 1 << sizes.trailing_zeros();
    let job = Job {
        out: out.start,
        out_byte_stride: out.byte_stride(0) as i64,
        unit: values.map_or(0, |_| unit as u32),
        units: (out.element_size / unit) as u32,
    };
    let (tiles, name) = (mask.len().div_ceil(BLOCK * SHARE), format!("select_{}", job.unit.max(1)));
    let [mask, values] =
        [mask, values.unwrap_or(mask)].map(|it| Walk::by_element([it]).for_kernel(stream));
    let (mask, values, look_back) =
        (mask?, values?, LookBack::new(stream, tiles, size_of::<u64>())?);
    let cycles = UNIT_CYCLES * job.units as usize;
    stream.gpu.card.launches(tiles, cycles).try_for_each(|blocks| {
        let grid = Grid::of(blocks.len());
        // SAFETY: the caller vouches for the arrays, and the launches have a block for each tile.
        unsafe { stream.launch(&SELECT, &name, grid, [&mask, &values, &job, &look_back]) }
    })
}
