//! Converts a tile of samples once, and sums a stretch of outputs in registers.

use bytemuck::Zeroable;

use super::{Convolvable, Taps};
use crate::ops::image::Window;
use crate::ops::image::cpu::{NARROWEST, for_tiles};
use crate::{Float, host};

/// The rows and samples of a tile.
const TILE: (usize, usize) = (32, 8 * STRETCH);

/// Enough separate sums to hide the latency of an addition.
const STRETCH: usize = 32;

/// About how many products one thread takes at a time.
const PART: usize = 1 << 21;

/// # Safety
/// The window's source is readable `T`s, and its target is writable outputs that overlap nothing.
pub(super) unsafe fn run<T: Convolvable>(window: &Window, taps: &Taps<T::Convolved>) {
    let window = window.along_rows(NARROWEST);
    let (height, width) = window.turned((taps.height, taps.width));
    let (target, channels) = (&window.target, window.target.channels as usize);
    let area = (target.height as usize, target.samples_per_row());
    let halo = (width - 1) * channels;
    let pitch = area.1.min(TILE.1).next_multiple_of(STRETCH) + halo;
    let steps = window.turned((pitch, channels));
    for_tiles(area, TILE, PART / taps.values.len().max(16), |tiles| {
        let mut samples = vec![T::Convolved::zeroed(); (area.0.min(TILE.0) + height - 1) * pitch];
        host::vectorised(
            #[inline(always)]
            || {
                for tile in tiles {
                    let (top, left) = (tile.rows.start, tile.columns.start);
                    let read = (tile.rows.len() + height - 1, tile.columns.len() + halo);
                    // SAFETY: the caller vouches for the source.
                    unsafe {
                        window.read_tile((top, left), read, (&mut samples, pitch), T::converted)
                    };
                    for y in tile.rows {
                        for x in tile.columns.clone().step_by(STRETCH) {
                            let corner = &samples[(y - top) * pitch + x - left..];
                            let sums = stretch(corner, steps, taps);
                            let sums = &sums[..STRETCH.min(tile.columns.end - x)];
                            // SAFETY: the caller vouches for the target, and no two tiles overlap.
                            unsafe { target.write_row((y, x), sums, |sum| sum) };
                        }
                    }
                }
            },
        );
    });
}

/// Each column of taps is summed apart, which bounds the rounding. `steps` are the distances
/// between the samples of a column of taps, and of a row.
#[inline(always)]
fn stretch<T: Float>(samples: &[T], steps: (usize, usize), taps: &Taps<T>) -> [T; STRETCH] {
    let mut totals = [T::zeroed(); STRETCH];
    for (right, column) in taps.values.chunks_exact(taps.height).enumerate() {
        let mut sums = [T::zeroed(); STRETCH];
        for (down, &tap) in column.iter().enumerate() {
            let row = &samples[down * steps.0 + right * steps.1..][..STRETCH];
            for (sum, &sample) in sums.iter_mut().zip(row) {
                *sum = *sum + tap * sample;
            }
        }
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = *total + sum;
        }
    }
    totals
}
