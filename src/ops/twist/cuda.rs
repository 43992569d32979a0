use bytemuck::{Pod, Zeroable};

use super::job::{Job, Poses};
use crate::driver::embedded::{TWIST, TWIST_POSES};
use crate::driver::{BLOCK, Grid, Stream, WARP};
use crate::layout::Plane;
use crate::ops::image::cuda::Blocks;
use crate::{Float, Result};

/// # Safety
/// The job's planes are `T`s of its shapes on this queue, and its outputs may be written.
pub(super) unsafe fn run<T: Float>(stream: &Stream, job: &Job) -> Result<()> {
    let Job { width, normal_width, .. } = *job;
    let is_packed = |plane: &Plane| {
        let strides = (plane.row_stride, plane.column_stride);
        !plane.is_present() || (strides == (width.into(), 1) && plane.start.is_multiple_of(16))
    };
    let packed = [job.points, job.normals, job.new_points, job.new_normals].iter().all(is_packed);
    let tile = BLOCK * 8 / size_of::<T>();

    let (name, points_per_block) = if !packed || ![0, width].contains(&normal_width) {
        (format!("strided_{}", T::NAME), BLOCK)
    } else if (size_of::<T>(), width, normal_width) == (4, 4, 0) {
        ("vectors_f32".to_owned(), BLOCK)
    } else {
        (format!("tiled_{}_{width}_{normal_width}", T::NAME), tile)
    };
    let grid = Grid::of((job.count as usize).div_ceil(points_per_block));
    // SAFETY: the caller vouches for the job, which meets the chosen kernel's conditions.
    unsafe { stream.launch(&TWIST, &name, grid, [job]) }
}

/// The most tiles that a warp writes. They bear the cost of reading the points, or of merging a box.
const TILES_EACH: usize = 16;

/// Of a point in `f64` with its normal, as a card with a watchdog counts them.
const POINT_CYCLES: usize = 4096;

/// `Shares` in cuda/ops/twist/twist_poses.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Shares {
    across: u64,
    lanes_log2: u32,
    tiles: u32,
    poses: u32,
    unused: u32,
}

/// # Safety
/// As for [`run`], with each pose's outputs, angle and ranges. The mesh has points.
pub(super) unsafe fn run_poses<T: Float>(stream: &Stream, job: &Job, poses: &Poses) -> Result<()> {
    let (points, points_each) = (job.count as usize, 16 / size_of::<T>());
    let lanes = points.div_ceil(points_each).min(WARP).next_power_of_two();
    let all_tiles = points.div_ceil(lanes * points_each);
    let all_turns = (poses.count as usize).div_ceil(WARP / lanes);
    let warps = 4 * WARP * stream.gpu.card.multiprocessors;
    let each = (all_tiles * all_turns / warps).clamp(1, TILES_EACH);
    let (tiles, turns) = if all_turns < each { (each, 1) } else { (1, each) };
    let across = all_tiles.div_ceil(tiles);
    let shares = Shares {
        across: across as u64,
        lanes_log2: lanes.ilog2(),
        tiles: tiles as u32,
        poses: turns as u32,
        unused: 0,
    };
    let blocks = (across * all_turns.div_ceil(turns)).div_ceil(BLOCK / WARP);
    let blocks = Blocks::new(blocks, each * points_each * POINT_CYCLES);
    let is_packed =
        (job.new_points.row_stride, job.new_points.column_stride) == (job.width.into(), 1);
    let is_plain = is_packed && size_of::<T>() == 4 && lanes == WARP && !job.normals.is_present();
    let name = format!("poses_{}_{}", T::NAME, if is_plain { job.width } else { 0 });
    // SAFETY: the caller vouches for the job, and the shares cover each point of each pose once.
    unsafe { blocks.launch(stream, &TWIST_POSES, &name, &[job, poses, &shares]) }
}

crate::driver::mirrored! {
    "ops/twist/twist_poses.cu" { Shares { across, lanes_log2, tiles, poses, unused } }
}
