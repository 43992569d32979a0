use super::job::Job;
use crate::driver::embedded::TWIST;
use crate::driver::{BLOCK, Grid, Stream};
use crate::layout::Plane;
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
