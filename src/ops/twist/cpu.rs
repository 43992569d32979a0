//! Works a batch at a time, so that the sines can be vectorised. Angles and normals are in `f64`.

use std::ops::Range;

use super::job::{Job, Poses};
use super::sin_cos::sin_cos;
use crate::compute::extremes::Extremes;
use crate::compute::ranges::merge_into;
use crate::layout::Plane;
use crate::{Float, host};

/// Points for one thread at a time.
const PART: usize = 1 << 13;

const BATCH: usize = 128;

/// # Safety
/// The job's planes are `T`s of its shapes in host memory, and so are each pose's angle and outputs.
/// The outputs and the ranges may be written.
pub(super) unsafe fn run<T: Float>(job: &Job, poses: &Poses) {
    let count = job.count as usize;
    let parts = count.div_ceil(PART);
    host::for_parts(poses.count as usize * parts, PART.div_ceil(count.min(PART)), |indices| {
        for (pose, first) in indices.map(|index| (index / parts, index % parts * PART)) {
            let mut job = *job;
            let advance = |plane: &mut Plane, stride: i64| {
                let offset = pose as i64 * stride * size_of::<T>() as i64;
                plane.start = plane.start.wrapping_add_signed(offset);
            };
            advance(&mut job.new_points, poses.point_stride);
            advance(&mut job.new_normals, poses.normal_stride);
            let rows = first..count.min(first + PART);
            // SAFETY: the caller vouches for the pose, and no two parts share a point of it.
            unsafe {
                if poses.angles.is_present() {
                    job.rate *= (*poses.angles.at::<T>(pose, 0)).to_f64();
                }
                run_part::<T>(&job, rows.clone());
                if poses.ranges != 0 {
                    let ranges = host::pointer_to::<u64>(poses.ranges).add(6 * pose);
                    widen::<T>(ranges, job.new_points, rows);
                }
            }
        }
    });
}

/// # Safety
/// As for [`run_batch`].
unsafe fn run_part<T: Float>(job: &Job, part: Range<usize>) {
    let is_packed = |plane: Plane| (plane.row_stride, plane.column_stride) == (job.width.into(), 1);
    let is_plain = is_packed(job.points) && is_packed(job.new_points) && !job.normals.is_present();
    let run_packed = match job.width {
        3 => [run_packed::<T, 3, 0>, run_packed::<T, 3, 1>, run_packed::<T, 3, 2>],
        _ => [run_packed::<T, 4, 0>, run_packed::<T, 4, 1>, run_packed::<T, 4, 2>],
    }[job.axis as usize];
    for first in part.clone().step_by(BATCH) {
        let rows = first..part.end.min(first + BATCH);
        // SAFETY: the caller vouches for the job, and for these rows among others.
        unsafe {
            match is_plain && rows.len() == BATCH {
                true => run_packed(job, first),
                false => run_batch::<T>(*job, rows),
            }
        }
    }
}

/// Widens three ranges by the coordinates of these points, which are still in the cache.
///
/// # Safety
/// The points are readable `T`s, and the ranges are as [`merge_into`] needs them.
unsafe fn widen<T: Float>(ranges: *mut u64, points: Plane, rows: Range<usize>) {
    let mut found = [Extremes::<T>::default(); 3];
    for row in rows {
        // SAFETY: each point has three coordinates.
        found = std::array::from_fn(|at| found[at].with(unsafe { *points.at(row, at) }));
    }
    // SAFETY: the caller vouches for the ranges.
    (0..3).for_each(|at| unsafe { merge_into(ranges.add(2 * at), found[at]) });
}

/// [`run_batch`] with the same results, in loops that vectorise.
///
/// # Safety
/// As for `run_batch`, of a whole batch of packed points, with this width and axis and no normals.
unsafe fn run_packed<T: Float, const WIDTH: usize, const AXIS: usize>(job: &Job, first: usize) {
    let mut angles = [job.rate; BATCH];
    if job.weights.is_present() {
        // SAFETY: each point has a weight.
        let weight = |row| unsafe { *job.weights.at::<T>(row, 0) }.to_f64();
        angles.iter_mut().zip(first..).for_each(|(rate, row)| *rate *= weight(row));
    }
    let [from, to] =
        [job.points, job.new_points].map(|it| it.at::<T>(first, 0).cast::<[[T; WIDTH]; BATCH]>());
    let bytes = size_of::<[[T; WIDTH]; BATCH]>();
    host::prefetch(from.wrapping_add(1).cast(), bytes);
    host::prefetch(to.cast(), bytes);
    host::vectorised(
        #[inline(always)]
        || {
            // SAFETY: the batch is readable, and this reference ends before it is written.
            let points = unsafe { &*from };
            let (x, z) = ((AXIS + 2) % 3, (AXIS + 1) % 3);
            let [mut xs, mut zs] = [[T::zeroed(); BATCH]; 2];
            for at in 0..BATCH {
                (xs[at], zs[at]) = (points[at][x], points[at][z]);
                angles[at] = angle_of(angles[at], points[at][AXIS]);
            }
            let [sines, cosines] = sin_cos::<T, _>(&angles);
            for at in 0..BATCH {
                (xs[at], zs[at]) = turned((xs[at], zs[at]), sines[at], cosines[at]);
            }
            // SAFETY: the batch may be written, and is its own input or overlaps nothing.
            let points = unsafe {
                to.copy_from(from, 1);
                &mut *to
            };
            for at in 0..BATCH {
                (points[at][x], points[at][z]) = (xs[at], zs[at]);
            }
        },
    );
}

/// Zero where the rate is, whatever the height.
#[inline(always)]
fn angle_of<T: Float>(rate: f64, height: T) -> f64 {
    let angle = rate * height.to_f64();
    if rate == 0.0 { 0.0 } else { angle }
}

/// With no angle, both keep their bits.
#[inline(always)]
fn turned<T: Float>((x, z): (T, T), sin: T, cos: T) -> (T, T) {
    let (new_x, new_z) = (x * cos - z * sin, x * sin + z * cos);
    let stays = (sin == T::zeroed()) & (cos > T::zeroed());
    (if stays { x } else { new_x }, if stays { z } else { new_z })
}

/// The job comes by value, so that the compiler knows that no store changes it.
///
/// # Safety
/// As for [`run`], and no other thread uses these rows.
unsafe fn run_batch<T: Float>(job: Job, rows: Range<usize>) {
    // The columns that play x, y and z.
    let columns = [2, 0, 1].map(|shift| (job.axis as usize + shift) % 3);
    // SAFETY: this is only called for a row of the batch and a column of a plane that is present.
    let get = |plane: &Plane, row, column| unsafe { *plane.at::<T>(row, column) };
    // SAFETY: as for `get`, and only for outputs.
    let set = |plane: &Plane, row, column, value: T| unsafe { *plane.at::<T>(row, column) = value };
    let read = |plane: &Plane, row| {
        [get(plane, row, columns[0]), get(plane, row, columns[1]), get(plane, row, columns[2])]
    };
    let write = |(to, from): (&Plane, &Plane), width, row, values: [T; 3]| {
        (0..3).for_each(|index| set(to, row, columns[index], values[index]));
        if width == 4 {
            set(to, row, 3, get(from, row, 3));
        }
    };
    let rate_of = |row| match job.weights.is_present() {
        true => job.rate * get(&job.weights, row, 0).to_f64(),
        false => job.rate,
    };

    let mut angles = [0.0; BATCH];
    for (angle, row) in angles.iter_mut().zip(rows.clone()) {
        *angle = angle_of(rate_of(row), get(&job.points, row, columns[1]));
    }
    let [sines, cosines] = sin_cos::<T, _>(&angles);

    for (index, row) in rows.enumerate() {
        let (sin, cos) = (sines[index], cosines[index]);
        let mut point = read(&job.points, row);
        let (x, z) = (point[0].to_f64(), point[2].to_f64());
        (point[0], point[2]) = turned((point[0], point[2]), sin, cos);
        write((&job.new_points, &job.points), job.width, row, point);

        if job.normals.is_present() {
            let [nx, ny, nz] = read(&job.normals, row).map(T::to_f64);
            let rate = rate_of(row);
            let ny = if rate == 0.0 { ny } else { ny + rate * (z * nx - x * nz) };
            let (nx, nz) = turned((nx, nz), sin.to_f64(), cos.to_f64());
            let normal = normalised([nx, ny, nz]).map(T::nearest);
            write((&job.new_normals, &job.normals), job.normal_width, row, normal);
        }
    }
}

fn normalised(vector: [f64; 3]) -> [f64; 3] {
    // Scaling by the largest part first keeps the squares from overflowing or vanishing.
    let largest = vector[0].abs().max(vector[1].abs()).max(vector[2].abs());
    if largest == 0.0 {
        return vector;
    }
    let [x, y, z] = vector.map(|part| part / largest);
    let scale = (x * x + y * y + z * z).sqrt().recip();
    [x * scale, y * scale, z * scale]
}
