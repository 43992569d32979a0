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
