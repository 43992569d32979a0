//! Works in f64 for both types, a batch at a time so that the sines can be vectorised.

use std::ops::Range;

use super::job::Job;
use super::sin_cos::sin_cos;
use crate::layout::Plane;
use crate::{Float, host};

/// Points for one thread at a time.
const PART: usize = 1 << 13;

const BATCH: usize = 128;

/// # Safety
/// The job's planes are `T`s of its shapes in host memory, and its outputs may be written.
pub(super) unsafe fn run<T: Float>(job: &Job) {
    host::for_parts(job.count as usize, PART, |part| {
        for first in part.clone().step_by(BATCH) {
            // SAFETY: the caller vouches for the job, and no two batches share a point.
            unsafe { run_batch::<T>(*job, first..part.end.min(first + BATCH)) };
        }
    });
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

    let [mut angles, mut sines, mut cosines] = [[0.0; BATCH]; 3];
    for (angle, row) in angles.iter_mut().zip(rows.clone()) {
        let rate = rate_of(row);
        *angle = if rate == 0.0 { 0.0 } else { rate * get(&job.points, row, columns[1]).to_f64() };
    }
    sin_cos(&angles, &mut sines, &mut cosines);

    for (index, row) in rows.enumerate() {
        let (moves, sin, cos) = (angles[index] != 0.0, sines[index], cosines[index]);
        let turn = |x: f64, z: f64| (x * cos - z * sin, x * sin + z * cos);
        let mut point = read(&job.points, row);
        let (x, z) = (point[0].to_f64(), point[2].to_f64());
        if moves {
            let (x, z) = turn(x, z);
            (point[0], point[2]) = (T::nearest(x), T::nearest(z));
        }
        write((&job.new_points, &job.points), job.width, row, point);

        if job.normals.is_present() {
            let [nx, ny, nz] = read(&job.normals, row).map(T::to_f64);
            let rate = rate_of(row);
            let ny = if rate == 0.0 { ny } else { ny + rate * (z * nx - x * nz) };
            let (nx, nz) = if moves { turn(nx, nz) } else { (nx, nz) };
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
