use bytemuck::{Pod, Zeroable};

use crate::ops::image::Image;
use crate::ops::image::sampler::Sampler;

/// Bits after the point of a position within a tile; `FRACTION` in cuda/ops/image/rotate.cu. An `f32` would
/// be too coarse for positions in the whole image, so each tile finds its origin in `f64`.
pub(super) const FRACTION: u32 = 23;

/// Keeps rounding from taking a position outside the source that its tile has loaded.
pub(super) const MARGIN: f64 = 1.0 / 1024.0;

/// One validated call, for either back end; `Job` in cuda/ops/image/rotate.cu.
///
/// Target pixel (y, x) comes from (y0 + x·sin + y·cos, x0 + x·cos - y·sin). The nearest pixel is
/// the one at the floor of that.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    pub source: Image,
    pub target: Image,
    pub x0: f64,
    pub y0: f64,
    pub cos: f64,
    pub sin: f64,
    pub sampler: Sampler,
}

impl Job {
    /// How far the source of a square tile reaches before that of its first pixel, in x and y.
    pub fn least_offsets(&self, side: usize) -> [f64; 2] {
        [(self.cos, -self.sin), (self.sin, self.cos)]
            .map(|(a, b)| (side - 1) as f64 * (a.min(0.0) + b.min(0.0)) - MARGIN)
    }
}

#[inline(always)]
pub(super) fn fixed(pixels: f64) -> i32 {
    (pixels * f64::from(1 << FRACTION)).round_ties_even() as i32
}

crate::driver::mirrored! {
    "ops/image/rotate.cu" {
        Job as "Job<f32>" { source, target, x0, y0, cos, sin, sampler },
        FRACTION,
    }
}
