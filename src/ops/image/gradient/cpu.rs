//! Each thread reads a tile with its border into its cache, and subtracts whole rows of that.

use std::ops::Range;
use std::slice;

use bytemuck::Zeroable;

use super::job::{Job, LAG, UNWANTED};
use crate::compute::Rule;
use crate::compute::extremes::Extremes;
use crate::compute::ranges::merge_into;
use crate::ops::image::{Image, Window};
use crate::{Real, Sample, host};

/// Samples for one thread at a time.
const PART: usize = 1 << 17;

/// The samples of a tile, and the most in one of its rows.
const TILE: usize = 1 << 16;
const TILE_ROW: usize = 1 << 11;

/// Rows shorter than this cost more to start than to compute.
const SHORTEST_ROW: i64 = 16;

/// Rows of up to this many bytes are joined into one, where their outputs adjoin.
const JOINED_ROW: usize = 48;

/// Ranges are kept for this many pixels of interleaved channels, so that whole vectors update them.
const PIXELS_TOGETHER: usize = 32;

/// Whether the job is done faster transposed.
pub(super) fn goes_down_columns(job: &Job) -> bool {
    let (short, long) = (job.x.count.min(job.y.count), job.x.count.max(job.y.count));
    match short * job.image.channels < SHORTEST_ROW && long >= SHORTEST_ROW {
        true => job.x.count < job.y.count,
        false => job.is_column_major(),
    }
}

/// # Safety
/// The job's arrays are of its types in host memory, and its outputs and ranges may be written.
pub(super) unsafe fn run<T: Sample>(job: &Job, rule: Rule) {
    let (height, width) = (job.y.count as usize, job.x.count as usize);
    let channels = job.image.channels as usize;
    let columns = width.div_ceil(width.div_ceil(TILE_ROW.div_ceil(channels)));
    let rows = height.min(TILE.div_ceil(columns * channels));
    let across = width.div_ceil(columns);
    let per_frame = across * height.div_ceil(rows);
    let corner = (job.y.first - job.back(), job.x.first - job.back());
    let fill: T = bytemuck::pod_read_unaligned(&job.fill[..size_of::<T>()]);
    let together = PART.div_ceil(rows * columns * channels);
    host::for_parts(job.image.frame_count() * per_frame, together, |indices| {
        let pitch = (columns + LAG) * channels;
        let mut cells = vec![T::zeroed(); (rows + LAG) * pitch + JOINED_ROW];
        let mut differences = Differences::<T>::new([rows, columns, channels]);
        let mut joined = [(); 2].map(|()| vec![T::zeroed(); differences.row.len() + JOINED_ROW]);
        for index in indices {
            let (frame, tile) = (index / per_frame, index % per_frame);
            let (top, left) = (tile / across * rows, tile % across * columns);
            let (y, x) = (top..height.min(top + rows), left..width.min(left + columns));
            let image = job.image.frame(frame, size_of::<T>());
            let window = Window::between(image, image, corner, rule, fill);
            let size = (y.len() + LAG, (x.len() + LAG) * channels);
            // SAFETY: the caller vouches for the job, and no two tiles share a position.
            unsafe {
                window.read_tile((top, left * channels), size, (&mut cells, pitch), |it: T| it);
                host::vectorised(
                    #[inline(always)]
                    || differences.of_tile(job, frame, (&cells, pitch), (y, x), &mut joined),
                );
            }
        }
    });
}

/// A thread's room for one row of a result, and for its ranges.
struct Differences<T: Sample> {
    row: Vec<T::Difference>,
    /// For each sample of some pixels.
    found: Vec<Extremes<T::Difference>>,
}

impl<T: Sample> Differences<T> {
    fn new([rows, columns, channels]: [usize; 3]) -> Self {
        let pixels = if channels == 1 { 1 } else { columns.min(PIXELS_TOGETHER) };
        let rows = if columns * channels * size_of::<T>() <= JOINED_ROW { rows } else { 1 };
        let row = vec![Zeroable::zeroed(); rows * columns * channels];
        Self { row, found: vec![Extremes::default(); pixels * channels] }
    }

    /// `cells` start with the pixel that lies furthest up and left of the first position. They and
    /// `joined` end with [`JOINED_ROW`] spare samples.
    ///
    /// # Safety
    /// As for [`run`], and no other thread writes these rows and columns of the frame.
    #[inline(always)]
    unsafe fn of_tile(
        &mut self,
        job: &Job,
        frame: usize,
        (cells, pitch): (&[T], usize),
        (rows, columns): (Range<usize>, Range<usize>),
        joined: &mut [Vec<T>; 2],
    ) {
        let (channels, back) = (job.image.channels as usize, job.back() as usize);
        let outputs = [
            (&job.dx, job.dx_range, back * pitch, LAG * channels),
            (&job.dy, job.dy_range, back * channels, LAG * pitch),
        ];
        for (out, range, early, lag) in outputs.into_iter().filter(|it| it.1 != UNWANTED) {
            let out = out.frame(frame, size_of::<T::Difference>());
            let count =
                columns.end.min(out.width as usize).saturating_sub(columns.start) * channels;
            let (minuend, subtrahend) =
                if job.is_centred == 1 { (early + lag, early) } else { (early, early + lag) };
            let rows = rows.start..rows.end.min(out.height as usize);
            let to = |y| (job.stores == 1).then_some((&out, y, columns.start));
            let adjoin = job.stores == 0 || out.has_packed_rows() && out.row_stride == count as i64;
            let (all, longest) = (rows.len() * count, JOINED_ROW / size_of::<T>());
            if adjoin && count <= longest && all <= self.row.len() {
                for (joined, at) in joined.iter_mut().zip([minuend, subtrahend]) {
                    // A copy of constant length is a few instructions. The next row mends its excess.
                    for row in 0..rows.len() {
                        joined[row * count..][..longest]
                            .copy_from_slice(&cells[row * pitch + at..][..longest]);
                    }
                }
                // SAFETY: the caller vouches for these rows, which adjoin in the output.
                unsafe { self.of_row(&joined[0][..all], &joined[1][..all], to(rows.start)) };
            } else {
                for (row, y) in rows.enumerate() {
                    let [a, b] =
                        [minuend, subtrahend].map(|at| &cells[row * pitch + at..][..count]);
                    // SAFETY: the caller vouches for these positions, which the output has.
                    unsafe { self.of_row(a, b, to(y)) };
                }
            }
            let ranges = job.ranges.frame(frame, size_of::<u64>());
            for channel in 0..channels {
                let lanes = self.found[channel..].iter_mut().step_by(channels);
                let found = lanes.map(std::mem::take).fold(Extremes::default(), Extremes::merge);
                // SAFETY: each frame and channel has its ranges, which all threads only merge into.
                unsafe {
                    merge_into(ranges.at::<u64>(0, 0, channel as i64).add(range as usize), found)
                };
            }
        }
    }

    /// Stores the differences in a row of an image, from a column on, if it is given one.
    ///
    /// # Safety
    /// Those samples may be written, and nothing else uses them meanwhile.
    #[inline(always)]
    unsafe fn of_row(&mut self, a: &[T], b: &[T], to: Option<(&Image, usize, usize)>) {
        let values = match to.filter(|(out, ..)| out.has_packed_rows() && !a.is_empty()) {
            // SAFETY: the caller vouches for the samples, which are adjacent.
            Some((out, y, x)) => unsafe {
                slice::from_raw_parts_mut(out.at(y as i64, x as i64, 0), a.len())
            },
            None => &mut self.row[..a.len()],
        };
        let differences = values.iter_mut().zip(a).zip(b).map(|((value, a), b)| {
            *value = a.minus(*b);
            *value
        });
        match &mut self.found[..] {
            [found] => *found = differences.fold(*found, Extremes::with),
            lanes => {
                differences.for_each(drop);
                values.chunks(lanes.len()).for_each(|chunk| widen(lanes, chunk));
            }
        }
        if let Some((out, y, x)) = to.filter(|(out, ..)| !out.has_packed_rows()) {
            // SAFETY: the caller vouches for the samples.
            unsafe { out.write_row((y, x * out.channels as usize), values, |value| value) };
        }
    }
}

#[inline(always)]
fn widen<T: Real>(lanes: &mut [Extremes<T>], values: &[T]) {
    for (found, &value) in lanes.iter_mut().zip(values) {
        *found = found.with(value);
    }
}
