use bytemuck::{Pod, Zeroable};

use super::job::Job;
use crate::driver::embedded::GRADIENT;
use crate::driver::{Grid, Slot, Stream};
use crate::{Result, Sample};

/// Blocks are this many lanes by this many warps.
const SIDE: usize = 32;

/// Vectors that each lane stores for a segment; `STEPS` in cuda/ops/image/gradient.cu.
const STEPS: usize = 4;

/// A warp starts up to this many vectors early, to reach the start of a cache line.
const MOST_EARLY: usize = 7;

/// Blocks this short keep all of the card's stores close together in memory, which is worth a tenth
/// over one long-lived block per multiprocessor.
const SEGMENTS_PER_BLOCK: usize = 2 * SIDE;

/// With fewer blocks than this per multiprocessor, a part-filled last wave costs more than that.
const FEWEST_WAVES: usize = 3;

/// `Plan` in cuda/ops/image/gradient.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Plan {
    per_row: u32,
    per_block: u32,
    halves: u32,
}

/// # Safety
/// As for [`super::dispatch`].
pub(super) unsafe fn run<T: Sample>(stream: &Stream, job: &Job) -> Result<Slot> {
    let slot = Slot::new(stream)?;
    let ranges = slot.address();
    let grid = |blocks| Grid { blocks, block: (SIDE, SIDE), shared_memory: 0 };
    let (rows, width) = (job.rows as usize, job.width as usize);

    let vectors = width * size_of::<T::Difference>() / 16;
    let per_row = (vectors + MOST_EARLY).div_ceil(SIDE * STEPS);
    let segments = rows * per_row;
    let adjacent = [job.image, job.dx, job.dy]
        .iter()
        .all(|plane| !plane.is_present() || plane.column_stride == 1);
    let counts_fit = [segments, width, job.height as usize].iter().all(|&count| count < 1 << 30);

    if adjacent && width >= SIDE && counts_fit {
        let share = segments.div_ceil(stream.gpu.card.multiprocessors);
        let is_one_wave = share <= FEWEST_WAVES * SEGMENTS_PER_BLOCK;
        let per_block = if is_one_wave { share } else { SEGMENTS_PER_BLOCK };
        // With one wave, warps that run out of segments leave the card idle. Giving Dx and Dy to
        // different warps halves that wait.
        let plan = Plan {
            per_row: per_row as u32,
            per_block: per_block as u32,
            halves: is_one_wave.into(),
        };
        let (name, grid) = (format!("by_segment_{}", T::NAME), grid(segments.div_ceil(per_block)));
        // SAFETY: the caller vouches for the job, which meets this kernel's conditions.
        unsafe { stream.launch(&GRADIENT, &name, grid, [job, &plan, &ranges]) }?;
    } else {
        let grid = grid((rows * width).div_ceil(SIDE * SIDE)).capped(stream, 4);
        // SAFETY: the caller vouches for the job, and this kernel takes any.
        unsafe {
            stream.launch(&GRADIENT, &format!("by_pixel_{}", T::NAME), grid, [job, &ranges])
        }?;
    }
    Ok(slot)
}
