//! Works in f64 for both types, a batch at a time so that the sines can be vectorised.

use std::ops::Range;

use super::job::Job;
use super::sin_cos::{LARGEST_ANGLE, by_series, sin_cos};
use crate::layout::Plane;
use crate::{Float, host};

/// Points for one thread at a time.
const PART: usize = 1 << 13;

const BATCH: usize = 128;

/// # Safety
/// The job's planes are `T`s of its shapes in host memory, and its outputs may be written.
pub(super) unsafe fn run<T: Float>(job: &Job) {
    let is_packed = |plane: Plane| (plane.row_stride, plane.column_stride) == (job.width.into(), 1);
    let is_plain = is_packed(job.points) && is_packed(job.new_points) && !job.normals.is_present();
    let run_packed = match job.width {
        3 => [run_packed::<T, 3, 0>, run_packed::<T, 3, 1>, run_packed::<T, 3, 2>],
        _ => [run_packed::<T, 4, 0>, run_packed::<T, 4, 1>, run_packed::<T, 4, 2>],
    }[job.axis as usize];
    host::for_parts(job.count as usize, PART, |part| {
        for first in part.clone().step_by(BATCH) {
            let rows = first..part.end.min(first + BATCH);
            // SAFETY: the caller vouches for the job, and no two batches share a point.
            unsafe {
                if !(is_plain && rows.len() == BATCH && run_packed(job, first)) {
                    run_batch::<T>(*job, rows);
                }
            }
        }
    });
}

/// [`run_batch`] as one loop that vectorises. It declines a batch with too large an angle.
///
/// # Safety
/// As for `run_batch`, of a whole batch of packed points, with this width and axis and no normals.
unsafe fn run_packed<T: Float, const WIDTH: usize, const AXIS: usize>(
    job: &Job,
    first: usize,
) -> bool {
    let mut rates = [job.rate; BATCH];
    if job.weights.is_present() {
        // SAFETY: each point has a weight.
        let weight = |row| unsafe { *job.weights.at::<T>(row, 0) }.to_f64();
        rates.iter_mut().zip(first..).for_each(|(rate, row)| *rate *= weight(row));
    }
    let [from, to] =
        [job.points, job.new_points].map(|it| it.at::<T>(first, 0).cast::<[[T; WIDTH]; BATCH]>());
    host::vectorised(
        #[inline(always)]
        || {
            // SAFETY: the batch is readable, and this reference ends before it is written.
            let points = unsafe { &*from };
            let ([mut xs, mut zs], mut is_too_large) = ([[T::zeroed(); BATCH]; 2], false);
            for at in 0..BATCH {
                let (x, z) = (points[at][(AXIS + 2) % 3], points[at][(AXIS + 1) % 3]);
                let angle = rates[at] * points[at][AXIS].to_f64();
                let (sin, cos) = by_series::<T>(angle);
                let (new_x, new_z) =
                    (x.to_f64() * cos - z.to_f64() * sin, x.to_f64() * sin + z.to_f64() * cos);
                let moves = (rates[at] != 0.0) & (angle != 0.0);
                xs[at] = if moves { T::nearest(new_x) } else { x };
                zs[at] = if moves { T::nearest(new_z) } else { z };
                is_too_large |= angle.abs() > LARGEST_ANGLE;
            }
            if !is_too_large {
                // SAFETY: the batch may be written, and is its own input or overlaps nothing.
                let points = unsafe {
                    to.copy_from(from, 1);
                    &mut *to
                };
                for at in 0..BATCH {
                    (points[at][(AXIS + 2) % 3], points[at][(AXIS + 1) % 3]) = (xs[at], zs[at]);
                }
            }
            !is_too_large
        },
    )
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
    sin_cos::<T>(&angles, &mut sines, &mut cosines);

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
