//! Updates a few neighbouring pixels together, until the last of them escapes.

use std::array;

use super::job::Job;
use crate::host;
use crate::ops::image::cpu::for_tiles;

const LANES: usize = 8;

/// Pixels for one thread at a time. They are few, because their costs differ widely.
const PART: usize = 1 << 11;

/// # Safety
/// The job's counts are writable.
pub(super) unsafe fn run(job: &Job) {
    let ([x0, y0], [dx, dy]) = (job.origin, job.step);
    for_tiles((job.height as usize, job.width as usize), (1, LANES), PART, |tiles| {
        host::vectorised(
            #[inline(always)]
            || {
                for tile in tiles {
                    let (y, last) = (tile.rows.start, tile.columns.end - 1);
                    let cr =
                        array::from_fn(|lane| x0 + last.min(tile.columns.start + lane) as f64 * dx);
                    for (x, count) in tile.columns.zip(counts(cr, y0 - y as f64 * dy, job.limit)) {
                        // SAFETY: the caller vouches for the counts, and no two tiles overlap.
                        unsafe { *job.counts.at(y, x) = count as u32 };
                    }
                }
            },
        );
    });
}

/// The main cardioid and the largest bulb, less a margin far wider than any rounding.
#[inline(always)]
fn is_deep_inside(cr: f64, ci: f64) -> bool {
    let (shifted, height) = (cr - 0.25, ci * ci);
    let q = shifted * shifted + height;
    q * (q + shifted) < 0.25 * height - 1e-9 || (cr + 1.0) * (cr + 1.0) + height < 0.0625 - 1e-9
}

#[inline(always)]
fn counts(cr: [f64; LANES], ci: f64, limit: u64) -> [u64; LANES] {
    let (mut re, mut im) = ([0.0; LANES], [0.0; LANES]);
    let (mut counts, mut alive) = ([0; LANES], [1; LANES]);
    for lane in 0..LANES {
        if is_deep_inside(cr[lane], ci) {
            (counts[lane], alive[lane]) = (limit, 0);
        }
    }
    for _ in 0..limit {
        let mut any = 0;
        for lane in 0..LANES {
            let (a, b) = (re[lane], im[lane]);
            (re[lane], im[lane]) = ((a * a - b * b) + cr[lane], (2.0 * a) * b + ci);
            alive[lane] &= u64::from(re[lane] * re[lane] + im[lane] * im[lane] <= 4.0);
            counts[lane] += alive[lane];
            any |= alive[lane];
        }
        if any == 0 {
            break;
        }
    }
    counts
}
