//! Strong shrinking on a GPU: passes of cuda/ops/image/resize/resize_sums.cu, along one axis and then
//! the other. A pass cuts long windows into parts, and the next is a box over those.

use bytemuck::NoUninit;

use super::scale::Scale;
use super::{Job, Resampling};
use crate::Result;
use crate::driver::embedded::RESIZE_SUMS;
use crate::driver::{BLOCK, Stream, WARP};
use crate::dtype::DType;
use crate::ops::image::Image;
use crate::ops::image::cuda::Blocks;

/// The samples of a row that a thread takes.
const SAMPLES: usize = 8;

/// The most rows that it takes in the first pass, where more parts would take more scratch, and in the
/// others, whose few threads wait for each row.
const TERMS: [usize; 2] = [128, 16];

/// Of a multiprocessor, for a thread's row.
const CYCLES_PER_TERM: usize = 1024;

/// A sum, and the sum of its weights.
const PAIR_BYTES: usize = 2 * size_of::<f64>();

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Pass {
    /// The first pass reads samples, and the last writes them. All else is pairs.
    source: Image,
    target: Image,
    scale: Scale,
    /// The threads along a row.
    groups: u64,
    /// The target has this many rows for each output of the scale.
    parts: u64,
    dtype: DType,
    /// The neighbouring threads that share a part, and then add up their sums.
    lanes: u32,
    is_first: u32,
    is_last: u32,
    weights_by_alpha: u32,
    padding: u32,
}

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run(stream: &Stream, job: &Job) -> Result<()> {
    // The axis that shrinks more goes first, so that the scratch is small.
    let (mut source, last, scales) = match job.down.step >= job.across.step {
        true => (job.source, job.target.transposed(), [job.down, job.across]),
        false => (job.source.transposed(), job.target, [job.across, job.down]),
    };
    let mut earlier = None;
    for (axis, mut scale) in scales.into_iter().enumerate() {
        loop {
            let (is_first, taps) = (earlier.is_none(), scale.taps as usize);
            let is_dense =
                source.width == 1 || source.row_stride.abs() < source.column_stride.abs();
            let lanes = if is_dense { 1 << (taps / 8).clamp(1, WARP).ilog2() } else { 1 };
            let terms = TERMS[usize::from(!is_first)];
            let parts = taps.div_ceil(lanes * terms);
            let (is_last, height) = (axis == 1 && parts == 1, scale.length * parts as i64);

            let (samples, frames) = (source.samples_per_row(), source.frame_count());
            let pairs = if is_last { 0 } else { frames * height as usize * samples };
            let lease = stream.lease(pairs * PAIR_BYTES)?;
            let target = if is_last { last } else { source.packed_at(lease.address(), height) };
            let bytes = |are_samples| if are_samples { job.dtype.size() } else { PAIR_BYTES };
            let weights_by_alpha = job.weights_by_alpha && is_first;
            let together = if weights_by_alpha { source.channels as usize } else { 1 };
            let groups = samples.div_ceil(SAMPLES).next_multiple_of(together);
            let pass = Pass {
                source: source.in_bytes(bytes(is_first)),
                target: target.in_bytes(bytes(is_last)),
                scale,
                groups: groups as u64,
                parts: parts as u64,
                dtype: job.dtype,
                lanes: lanes as u32,
                is_first: is_first.into(),
                is_last: is_last.into(),
                weights_by_alpha: weights_by_alpha.into(),
                padding: 0,
            };
            let threads = lanes * groups * height as usize * frames;
            let blocks = Blocks::new(threads.div_ceil(BLOCK), terms.min(taps) * CYCLES_PER_TERM);
            // SAFETY: the source is the caller's or written scratch, and the target is the caller's or
            // scratch of its shape.
            unsafe { blocks.launch(stream, &RESIZE_SUMS, "resize_sums", &[&pass]) }?;
            (source, earlier) = (target, Some(lease));
            if parts == 1 {
                break;
            }
            scale = Scale::new(Resampling::Box, height, scale.length, job.dtype);
        }
        source = source.transposed();
    }
    Ok(())
}

crate::driver::mirrored! {
    "ops/image/resize/resize_sums.cu" {
        Pass {
            source, target, scale, groups, parts, dtype as "type", lanes, is_first, is_last,
            weights_by_alpha, padding,
        },
        SAMPLES,
    }
}
