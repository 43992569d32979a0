//! Small frames, whose rows would not fill a vector. Each lane takes a frame of its own.

use super::lanes::{LANES, add_window, interleave, separate};
use super::{PART, Pass};
use crate::{Float, host};

/// The most samples of such a frame, before, between and after the two axes.
const MOST_SAMPLES: usize = 1024;

impl<Cell: Float> Pass<'_, Cell> {
    fn sizes(&self) -> [usize; 3] {
        let (source, target) = (&self.source.image, &self.target.image);
        [(source, source), (target, source), (target, target)]
            .map(|(tall, wide)| (tall.height as usize).saturating_mul(wide.samples_per_row()))
    }

    pub(super) fn has_small_frames(&self) -> bool {
        self.sizes().iter().all(|&samples| samples <= MOST_SAMPLES)
    }

    /// # Safety
    /// As for [`super::run`].
    pub(super) unsafe fn run_by_frames(&self) {
        let (sizes @ [from, between, to], source) = (self.sizes(), &self.source.image);
        let (pitch, channels) = (source.samples_per_row(), source.channels as usize);
        let row_length = self.target.image.samples_per_row();
        let part = (PART / from.max(to)).next_multiple_of(LANES);
        host::for_parts(source.frame_count(), part, |frames| {
            let none = [Cell::nearest(-0.0); LANES];
            let mut cells = vec![Cell::zeroed(); LANES * from.max(to)];
            // Each ends with the zeros that taps without weight read.
            let [mut samples, mut halfway, mut sums] = sizes.map(|size| vec![none; size + 1]);
            for first in frames.clone().step_by(LANES) {
                let together = first..frames.end.min(first + LANES);
                for (frame, cells) in together.clone().zip(cells.chunks_mut(from)) {
                    // SAFETY: the caller vouches for the source.
                    unsafe { self.source.frame(frame).transfer_rows((0, 0), pitch, cells) };
                }
                host::vectorised(
                    #[inline(always)]
                    || {
                        interleave(&cells, &mut samples[..from]);
                        let rows = halfway[..between].chunks_mut(pitch);
                        for (row, (start, weights)) in rows.zip(self.down.windows(0)) {
                            for (at, sum) in (start * pitch..).zip(row) {
                                *sum = add_window(none, weights, &samples, (at, pitch));
                            }
                        }
                        let mut pixels = sums[..to].chunks_mut(channels);
                        for top in (0..between).step_by(pitch) {
                            for ((start, weights), pixel) in self.across.windows(0).zip(&mut pixels)
                            {
                                for (at, sum) in (top + start * channels..).zip(pixel) {
                                    *sum = add_window(none, weights, &halfway, (at, channels));
                                }
                            }
                        }
                        separate(&sums[..to], &mut cells[..LANES * to]);
                    },
                );
                for (frame, cells) in together.zip(cells.chunks_mut(to)) {
                    // SAFETY: the caller vouches for the target, and no two parts share a frame.
                    unsafe { self.target.frame(frame).transfer_rows((0, 0), row_length, cells) };
                }
            }
        });
    }
}
