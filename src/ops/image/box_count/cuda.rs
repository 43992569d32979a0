use bytemuck::{Pod, Zeroable};

use super::cpu;
use super::pass::{BOX, LEVELS, MOST_PASSES, Pass};
use crate::driver::embedded::BOX_COUNT;
use crate::driver::{BLOCK, Grid, ResultBuffer, Slot, Stream, WARP};
use crate::{Result, host};

/// The bytes of a load.
const VECTOR: usize = 16;

/// The host finishes a coarse mask of this many bytes sooner than more launches would.
const FEW_BOXES: usize = 4096;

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
    lanes_across: u64,
    has_vectors: u64,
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
) -> Result<()> {
    let mut masks = Vec::new();
    for _ in 0..passes {
        pass.coarse = masks.push_mut(stream.lease(pass.coarse_bytes())?).address();
        // SAFETY: the caller vouches for the first mask, and each pass writes all of the next one.
        unsafe { launch(stream, &pass, bytes, None) }?;
        (pass, bytes) = (pass.next(), 1);
    }
    Ok(())
}

/// [`run`], for one frame whose counts are on the host. It waits for the queue.
///
/// # Safety
/// As for `run`.
pub(super) unsafe fn run_to_host(
    stream: &Stream,
    mut pass: Pass,
    mut bytes: usize,
    passes: usize,
) -> Result<()> {
    let (result_buffer, mut masks, mut done) = (ResultBuffer::new(stream)?, Vec::new(), 0);
    let on_host = host::pointer_to::<[u64; LEVELS]>(pass.counts.start);
    loop {
        let is_small = pass.coarse_bytes() <= FEW_BOXES;
        pass.coarse = match is_small {
            true => result_buffer.address() + std::mem::offset_of!(Posted, coarse) as u64,
            false => masks.push_mut(stream.lease(pass.coarse_bytes())?).address(),
        };
        let counts = result_buffer.address() + (done * size_of::<[u64; LEVELS]>()) as u64;
        // SAFETY: the caller vouches for the first mask, and each pass writes all of the next one,
        // in memory of its size.
        unsafe { launch(stream, &pass, bytes, Some((&Slot::new(stream)?, counts))) }?;
        done += 1;
        if is_small || done == passes {
            break;
        }
        (pass, bytes) = (pass.next(), 1);
    }
    let posted: Posted = result_buffer.read()?;
    pass.coarse = host::address_of(posted.coarse.as_ptr());
    // SAFETY: the caller vouches for the counts, and passes are only left where the last coarse mask
    // was posted.
    unsafe {
        on_host.copy_from_nonoverlapping(posted.counts.as_ptr(), done);
        cpu::run(pass.next(), 1, passes - done)
    }
}

/// With a slot to add up in and a place in a result buffer, the counts go there.
///
/// # Safety
/// The pass's masks may be used on this queue, and so may that place, or else the pass's counts.
unsafe fn launch(
    stream: &Stream,
    pass: &Pass,
    bytes: usize,
    post: Option<(&Slot, u64)>,
) -> Result<()> {
    let has_vectors = pass.mask.column_stride == 1 && pass.mask.width >= BOX as i64;
    let spare = usize::from(has_vectors && pass.mask.row_alignment(bytes) < VECTOR);
    let ((rows, columns), boxes_per_warp) = (pass.boxes(), WARP - spare);
    let lanes_across = columns + spare;
    let (slot, result_buffer) = post.map_or((0, 0), |(slot, place)| (slot.address(), place));
    let plan = Plan {
        boxes_per_warp: boxes_per_warp as u64,
        lanes_across: lanes_across as u64,
        has_vectors: has_vectors.into(),
        slot,
        result_buffer,
    };
    let warps = (pass.mask.frame_count() * rows * lanes_across).div_ceil(boxes_per_warp);
    let (name, grid) = (format!("count_boxes_{bytes}"), Grid::of(warps.div_ceil(BLOCK / WARP)));
    // SAFETY: the caller vouches for the memory, and the plan and the grid follow from the pass. The
    // kernel waits for earlier ones.
    unsafe { stream.launch_early(&BOX_COUNT, &name, grid, [pass, &plan]) }
}

crate::driver::mirrored! {
    "ops/image/box_count.cu" { Plan { boxes_per_warp, lanes_across, has_vectors, slot, result_buffer } }
}
