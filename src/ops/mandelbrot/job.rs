use bytemuck::{Pod, Zeroable};

use crate::layout::Plane;

/// One validated call, for either back end; `Job` in cuda/ops/mandelbrot.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    pub counts: Plane,
    pub height: u64,
    pub width: u64,
    pub origin: [f64; 2],
    pub step: [f64; 2],
    /// At least 1, and it fits in a count.
    pub limit: u64,
}

crate::driver::mirrored! {
    "ops/mandelbrot.cu" {
        Job { counts, height, width, origin as "x0..y0", step as "dx..dy", limit },
    }
}
