//! Converts a tile of samples once, and sums a stretch of outputs in registers.

use bytemuck::Zeroable;

use super::{Convolvable, Taps};
use crate::ops::image::Window;
use crate::ops::image::cpu::for_tiles;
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
    let (target, channels) = (&window.target, window.target.channels as usize);
    let area = (target.height as usize, target.samples_per_row());
    let halo = (taps.width - 1) * channels;
    let pitch = area.1.min(TILE.1).next_multiple_of(STRETCH) + halo;
    for_tiles(area, TILE, PART / taps.values.len().max(16), |tiles| {
        let mut samples =
            vec![T::Convolved::zeroed(); (area.0.min(TILE.0) + taps.height - 1) * pitch];
        host::vectorised(
            #[inline(always)]
            || {
                for tile in tiles {
                    let (top, left) = (tile.rows.start, tile.columns.start);
                    let rows = top..tile.rows.end + taps.height - 1;
                    for (y, row) in rows.zip(samples.chunks_exact_mut(pitch)) {
                        let cells = &mut row[..tile.columns.len() + halo];
                        // SAFETY: the caller vouches for the source.
                        unsafe { window.read_row((y, left), cells, T::converted) };
                    }
                    for y in tile.rows {
                        for x in tile.columns.clone().step_by(STRETCH) {
                            let corner = &samples[(y - top) * pitch + x - left..];
                            let sums = stretch(corner, pitch, channels, taps);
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

/// Each column of taps is summed apart, which bounds the rounding.
#[inline(always)]
fn stretch<T: Float>(samples: &[T], pitch: usize, channels: usize, taps: &Taps<T>) -> [T; STRETCH] {
    let mut totals = [T::zeroed(); STRETCH];
    for (right, column) in taps.values.chunks_exact(taps.height).enumerate() {
        let mut sums = [T::zeroed(); STRETCH];
        for (down, &tap) in column.iter().enumerate() {
            let row = &samples[down * pitch + right * channels..][..STRETCH];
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
