use bytemuck::{Pod, Zeroable};

use crate::layout::Plane;

/// One validated call, for either back end; `Job` in cuda/ops/twist/turn.cuh.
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

/// What makes a job one of many poses, or of their boxes; `Poses` in cuda/ops/twist/twist_poses.cu.
/// Its outputs then overlap nothing.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Poses {
    /// A column, which the job's rate multiplies. It may be absent.
    pub angles: Plane,
    pub count: u64,
    /// From one pose to the next, in the two outputs.
    pub point_stride: i64,
    pub normal_stride: i64,
    /// The address of three ranges for each pose, or zero.
    pub ranges: u64,
}

crate::driver::mirrored! {
    "ops/twist/twist_poses.cu" {
        Poses as "Poses<f32>" { angles, count, point_stride, normal_stride, ranges },
    }
    "ops/twist/turn.cuh" {
        Job as "Job<f32>" {
            points, normals, weights, new_points, new_normals, count, width, normal_width, axis,
            rate,
        },
    }
}
