//! Converts a tile of samples once, and sums a stretch of outputs in registers.

use bytemuck::Zeroable;

use super::{Convolvable, Taps};
use crate::host;
use crate::ops::image::Window;
use crate::ops::image::cpu::{NARROWEST, STRETCH, for_tiles, weigh_stretch};

/// The rows and samples of a tile.
const TILE: (usize, usize) = (32, 4 * STRETCH);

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
    let offset = |at: usize| at % taps.height * steps.0 + at / taps.height * steps.1;
    // Even a weight of zero would let a NaN or an infinity in.
    let taps = (0..).map(offset).zip(taps.values.iter().copied());
    let taps = Vec::from_iter(taps.filter(|&(_, weight)| weight != Zeroable::zeroed()));
    for_tiles(area, TILE, PART / taps.len().max(16), |tiles| {
        let mut sums = [T::Convolved::zeroed(); STRETCH];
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
                            weigh_stretch(corner, &taps, &mut sums);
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
