use bytemuck::{Pod, Zeroable};

use crate::layout::Plane;

/// One validated call, for either back end; `Job` in cuda/ops/twist.cu.
///
/// Weights may be absent, and so may both normals. An output is its own input or overlaps nothing.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    pub points: Plane,
    pub normals: Plane,
    pub weights: Plane,
    pub new_points: Plane,
    pub new_normals: Plane,
    pub count: u64,
    pub width: u32,
    /// Zero without normals.
    pub normal_width: u32,
    /// The column that gives the height.
    pub axis: u64,
    /// The angle times the envelope.
    pub rate: f64,
}

crate::driver::mirrored! {
    "ops/twist.cu" {
        Job as "Job<f32>" {
            points, normals, weights, new_points, new_normals, count, width, normal_width, axis,
            rate,
        },
    }
}
