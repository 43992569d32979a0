//! Turns a strip of 16 rows into a word of bits for each column, and counts boxes in those.

use std::array;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::pass::{BOX, LEVELS, Pass};
use crate::{Result, host};

/// The columns of a strip.
const STRIP: usize = 64 * BOX;

/// Boxes for one thread at a time.
const PART: usize = 1024;

type Counts = [u64; LEVELS];

/// Makes that many passes.
///
/// # Safety
/// The first pass's mask is readable values of that many `bytes`, and is not empty. The counts of all
/// the passes may be written.
pub(super) unsafe fn run(mut pass: Pass, mut bytes: usize, passes: usize) -> Result<()> {
    let mut masks = Vec::new();
    for _ in 0..passes {
        let mut coarse = host::zeroed_vec::<u8>(pass.coarse_bytes())?;
        pass.coarse = host::address_of(coarse.as_mut_ptr());
        masks.push(coarse);
        let significant = pass.significant;
        // SAFETY: the mask is the caller's or the last pass's, and the coarse one is new.
        unsafe {
            match bytes {
                1 => count(&pass, |value: u8| value != 0),
                2 => count(&pass, |value: u16| value != 0),
                4 => count(&pass, |value: u32| value & significant as u32 != 0),
                _ => count(&pass, |value: u64| value & significant != 0),
            }
        }
        (pass, bytes) = (pass.next(), 1);
    }
    Ok(())
}

/// # Safety
/// The mask is readable `T`s, and the coarse mask and the counts are writable.
unsafe fn count<T: Copy>(pass: &Pass, is_occupied: impl Fn(T) -> bool + Sync) {
    let (height, width) = (pass.mask.height as usize, pass.mask.width as usize);
    let ((box_rows, box_columns), across) = (pass.boxes(), width.div_ceil(STRIP));
    let of_strip = |frame: usize, strip: usize, bits: &mut [u16; STRIP]| {
        let mask = pass.mask.frame(frame, size_of::<T>());
        let (top, left) = (strip / across * BOX, strip % across * STRIP);
        let columns = STRIP.min(width - left);
        let bits = &mut bits[..columns.next_multiple_of(BOX)];
        bits.fill(0);
        host::vectorised(
            #[inline(always)]
            || {
                for y in top..height.min(top + BOX) {
                    let (first, step) =
                        (mask.at::<T>(y as i64, left as i64, 0), mask.column_stride);
                    let mut add = |step: isize| {
                        for (x, bits) in bits[..columns].iter_mut().enumerate() {
                            // SAFETY: this row and column lie within the mask.
                            let value = unsafe { *first.offset(x as isize * step) };
                            *bits |= u16::from(is_occupied(value)) << (y - top);
                        }
                    };
                    // Only a constant step is vectorised.
                    if step == 1 { add(1) } else { add(step as isize) }
                }
                let coarse = host::pointer_to::<u8>(pass.coarse);
                let mut counts = Counts::default();
                for (x, bits) in bits.as_chunks().0.iter().enumerate() {
                    let found = count_in_box(bits);
                    counts = sum(counts, found);
                    let at = (frame * box_rows + top / BOX) * box_columns + left / BOX + x;
                    // SAFETY: each box has a byte of the coarse mask to itself.
                    unsafe { *coarse.add(at) = u8::from(found[0] > 0) };
                }
                counts
            },
        )
    };
    let strips = box_rows * across;
    let together = PART.div_ceil(box_columns.min(STRIP / BOX));
    host::for_parts(pass.mask.frame_count() * strips, together, |part| {
        let mut bits = [0; STRIP];
        for frame in part.start / strips..part.end.div_ceil(strips) {
            let own = part.start.max(frame * strips)..part.end.min((frame + 1) * strips);
            let found = own
                .map(|strip| of_strip(frame, strip - frame * strips, &mut bits))
                .fold([0; _], sum);
            let counts = pass.counts.frame(frame, size_of::<u64>()).at::<u64>(0, 0, 0);
            for (level, count) in found.into_iter().enumerate() {
                // SAFETY: the frame has these counts, which all threads only add to, atomically.
                unsafe { AtomicU64::from_ptr(counts.add(level)) }.fetch_add(count, Relaxed);
            }
        }
    });
}

#[inline(always)]
fn sum(a: Counts, b: Counts) -> Counts {
    array::from_fn(|level| a[level] + b[level])
}

/// Each smaller box gathers in its first bit, of its first column.
#[inline(always)]
fn count_in_box(columns: &[u16; BOX]) -> Counts {
    let mut counts = Counts::default();
    let mut halves = [0; 2];
    for (half, columns) in halves.iter_mut().zip(columns.as_chunks::<8>().0) {
        *half = columns.iter().rev().fold(0_u128, |bits, &column| bits << BOX | u128::from(column));
    }
    for mut bits in halves {
        for (level, count) in counts.iter_mut().enumerate() {
            let side = 1 << level;
            let first_rows = u128::from(u16::MAX) / ((1 << side) - 1);
            let first_columns = u128::MAX / (u128::MAX >> (128 - BOX * side));
            *count += u64::from((bits & (first_rows * first_columns)).count_ones());
            bits |= bits >> side;
            bits |= bits.unbounded_shr((BOX * side) as u32);
        }
    }
    counts
}
