use bytemuck::{Pod, Zeroable};

use super::cpu;
use super::pass::{LEVELS, Pass};
use crate::Result;
use crate::driver::embedded::BOX_COUNT;
use crate::driver::{BLOCK, Grid, ResultBuffer, Slot, Stream, WARP};

/// The bytes of a load.
const VECTOR: u64 = 16;

/// The host finishes a coarse mask of this many bytes sooner than more launches would.
const FEW_BOXES: usize = 4096;

/// A mask has under 2⁶⁴ pixels, so a shorter side under 2³².
const MOST_PASSES: usize = 32 / LEVELS;

/// What the passes leave in the result buffer.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Posted {
    counts: [[u64; LEVELS]; MOST_PASSES],
    coarse: [u8; FEW_BOXES],
}

/// `Plan` in cuda/ops/image/box_count.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Plan {
    boxes_per_warp: u64,
    warps_across: u64,
    slot: u64,
    result_buffer: u64,
}

/// # Safety
/// As for [`cpu::run`], on this queue.
pub(super) unsafe fn run(
    stream: &Stream,
    mut pass: Pass,
    mut bytes: usize,
    passes: usize,
) -> Result<Vec<u64>> {
    let (result_buffer, mut masks, mut done) = (ResultBuffer::new(stream)?, Vec::new(), 0);
    loop {
        let is_small = pass.coarse_bytes() <= FEW_BOXES;
        pass.coarse = match is_small {
            true => result_buffer.address() + std::mem::offset_of!(Posted, coarse) as u64,
            false => masks.push_mut(stream.lease(pass.coarse_bytes())?).address(),
        };
        let counts = result_buffer.address() + (done * size_of::<[u64; LEVELS]>()) as u64;
        // SAFETY: the caller vouches for the first mask, and each pass writes all of the next one,
        // in memory of its size.
        unsafe { launch(stream, &pass, bytes, counts) }?;
        done += 1;
        if is_small || done == passes {
            break;
        }
        (pass, bytes) = (pass.next(), 1);
    }
    let posted: Posted = result_buffer.read()?;
    pass.coarse = crate::host::address_of(posted.coarse.as_ptr());
    // SAFETY: passes are only left where the last coarse mask was posted.
    let rest = unsafe { cpu::run(pass.next(), 1, passes - done) }?;
    Ok([posted.counts[..done].as_flattened(), &rest].concat())
}

/// # Safety
/// The pass's masks may be used on this queue, and `result_buffer` has room for its counts.
unsafe fn launch(stream: &Stream, pass: &Pass, bytes: usize, result_buffer: u64) -> Result<()> {
    let offsets = pass.mask.start | (pass.mask.row_stride.unsigned_abs() * bytes as u64);
    let boxes_per_warp = if offsets.is_multiple_of(VECTOR) { WARP } else { WARP - 1 };
    let ((rows, columns), slot) = (pass.boxes(), Slot::new(stream)?);
    let warps_across = columns.div_ceil(boxes_per_warp);
    let plan = Plan {
        boxes_per_warp: boxes_per_warp as u64,
        warps_across: warps_across as u64,
        slot: slot.address(),
        result_buffer,
    };
    let grid = Grid::of((rows * warps_across).div_ceil(BLOCK / WARP));
    let name = format!("count_boxes_{bytes}");
    // SAFETY: the caller vouches for the memory, and the plan and the grid follow from the pass. The
    // kernel waits for earlier ones.
    unsafe { stream.launch_early(&BOX_COUNT, &name, grid, [pass, &plan]) }
}

crate::driver::mirrored! {
    "ops/image/box_count.cu" { Plan { boxes_per_warp, warps_across, slot, result_buffer } }
}
