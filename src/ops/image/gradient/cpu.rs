//! Each thread takes a rectangle of positions and computes Dx and Dy row by row, so that Dy finds
//! its pixels in cache.

use std::ops::Range;
use std::slice;

use bytemuck::Zeroable;

use super::job::{Job, LAG};
use crate::compute::extremes::Extremes;
use crate::layout::Plane;
use crate::{Sample, host};

/// Positions for one thread at a time.
const PART: usize = 1 << 17;

/// Of a rectangle whose pixels or results are not adjacent.
const PACKED_COLUMNS: usize = 1024;

/// Rows shorter than this cost more to start than to compute.
const SHORTEST_ROW: i64 = 16;

type Ranges<T> = [Extremes<<T as Sample>::Difference>; 2];

/// Whether the job is done faster transposed.
pub(super) fn goes_down_columns(job: &Job) -> bool {
    match job.x.count.min(job.y.count) < SHORTEST_ROW {
        true => job.x.count < job.y.count,
        false => job.is_column_major(),
    }
}

/// # Safety
/// As for [`super::dispatch`].
pub(super) unsafe fn run<T: Sample>(job: &Job) -> Ranges<T> {
    let (height, width) = (job.y.count as usize, job.x.count as usize);
    let is_adjacent = job.image.column_stride == 1 && job.dx.column_stride.abs() <= 1;
    let columns = width.min(if is_adjacent { PART } else { PACKED_COLUMNS });
    let (rows, across) = (PART.div_ceil(columns), width.div_ceil(columns));
    let merge = |a: Ranges<T>, b: Ranges<T>| [a[0].merge(b[0]), a[1].merge(b[1])];
    let of_rectangles = |indices: Range<usize>| {
        let of_each = indices.map(|index| {
            let (top, left) = (index / across * rows, index % across * columns);
            let y = job.y.first + top as i64..job.y.first + height.min(top + rows) as i64;
            let x = job.x.first + left as i64..job.x.first + width.min(left + columns) as i64;
            // SAFETY: the caller vouches for the job, and no two rectangles share a position.
            unsafe { run_rectangle(&Pixels::<T>::new(job, &y, &x), y, &x) }
        });
        of_each.fold(Default::default(), merge)
    };
    let together = PART.div_ceil(rows.min(height) * columns);
    host::map_parts(across * height.div_ceil(rows), together, of_rectangles, merge)
}

/// The image with its border, as one rectangle of positions reads it.
struct Pixels<'a, T> {
    job: &'a Job,
    /// As long as any line of it.
    fill: Vec<T>,
    /// A row-major copy of these rows and columns, if the image's pixels are not adjacent.
    packed: Vec<T>,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl<'a, T: Sample> Pixels<'a, T> {
    /// # Safety
    /// As for [`run`].
    unsafe fn new(job: &'a Job, y: &Range<i64>, x: &Range<i64>) -> Self {
        let needed = |positions: &Range<i64>, length: i64| {
            let [start, end] = [positions.start, positions.end + LAG as i64]
                .map(|at| (at - job.back()).clamp(0, length) as usize);
            if job.image.column_stride == 1 { 0..0 } else { start..end }
        };
        let (rows, columns) = (needed(y, job.y.length), needed(x, job.x.length));
        let start = host::address_of(job.image.at::<T>(rows.start, columns.start));
        // SAFETY: those rows and columns are in the image.
        let packed =
            unsafe { Plane { start, ..job.image }.packed_on_host([rows.len(), columns.len()]) };
        let fill = bytemuck::pod_read_unaligned(&job.fill[..size_of::<T>()]);
        let is_at_edge = y.start < LAG as i64 || y.end >= job.y.length;
        let fill = vec![fill; LAG + if is_at_edge { (x.end - x.start) as usize } else { 0 }];
        Self { job, fill, packed, rows, columns }
    }

    /// The pixels from here on, as far as they stay within the image. Beyond it, one is repeated.
    fn line(&self, y: i64, x: i64) -> Line<T> {
        let (Some(row), Some(column)) = (self.job.y.source(y), self.job.x.source(x)) else {
            return Line { first: self.fill.as_ptr().cast_mut(), step: 1 };
        };
        let mut line = Line::of(&self.job.image, row, column);
        if self.rows.contains(&row) && self.columns.contains(&column) {
            let at = (row - self.rows.start) * self.columns.len() + column - self.columns.start;
            line = Line { first: self.packed[at..].as_ptr().cast_mut(), step: 1 };
        }
        Line { step: if column as i64 == x { line.step } else { 0 }, ..line }
    }
}

/// Elements a fixed step apart.
#[derive(Clone, Copy)]
struct Line<T> {
    first: *mut T,
    step: isize,
}

impl<T> Line<T> {
    fn of(plane: &Plane, row: usize, column: usize) -> Self {
        Self { first: plane.at(row, column), step: plane.column_stride as isize }
    }

    /// The line `times` rows on, where `next` is one row on.
    fn advanced(self, next: Self, times: usize) -> Self {
        let bytes = next.first.addr().wrapping_sub(self.first.addr()).wrapping_mul(times);
        Self { first: self.first.wrapping_byte_add(bytes), ..self }
    }
}

/// Columns of one row, in which each operand is wholly inside the image or wholly outside.
#[derive(Clone, Copy)]
struct Piece<T: Sample> {
    minuend: Line<T>,
    subtrahend: Line<T>,
    out: Option<Line<T::Difference>>,
    count: usize,
}

/// Three of Dx, and then one of Dy.
fn pieces_of_row<T: Sample>(
    pixels: &Pixels<'_, T>,
    y: i64,
    span: &Range<i64>,
) -> [Option<Piece<T>>; 4] {
    let (job, lag) = (pixels.job, LAG as i64);
    let (back, width) = (job.back(), job.x.length);
    let piece = |out: &Plane, (down, right): (i64, i64), columns: Range<i64>| {
        let (x, end) = (columns.start.max(span.start), columns.end.min(span.end));
        (x < end).then(|| {
            let [early, late] =
                [-back, lag - back].map(|by| pixels.line(y + by * down, x + by * right));
            let (minuend, subtrahend) =
                if job.is_centred == 1 { (late, early) } else { (early, late) };
            let (row, column) = ((y - job.y.first) as usize, (x - job.x.first) as usize);
            let out = out.is_present().then(|| Line::of(out, row, column));
            Piece { minuend, subtrahend, out, count: (end - x) as usize }
        })
    };
    // Where the earlier pixel enters the image, and where the later one leaves it.
    let (enters, leaves) = (back, width + back - lag);
    let (low, high) = (enters.min(leaves), enters.max(leaves));
    let dx = |columns| if y < job.y.length { piece(&job.dx, (0, 1), columns) } else { None };
    [dx(0..low), dx(low..high), dx(high..width + lag), piece(&job.dy, (1, 0), 0..width)]
}

/// # Safety
/// As for [`run`], and no other thread writes these rows and columns of the outputs.
unsafe fn run_rectangle<T: Sample>(
    pixels: &Pixels<'_, T>,
    rows: Range<i64>,
    span: &Range<i64>,
) -> Ranges<T> {
    let (job, mut found) = (pixels.job, Ranges::<T>::default());
    // These rows meet no border above or below, so their lines are evenly spaced.
    let inner = job.back()..rows.end.min(job.y.length + job.back() - LAG as i64);
    let mut y = rows.start;
    while y < rows.end {
        let count = if inner.contains(&y) { inner.end - y } else { 1 };
        let [first, next] = [y, y + count.min(2) - 1].map(|y| pieces_of_row(pixels, y, span));
        for row in 0..count as usize {
            for (index, pair) in first.iter().zip(&next).enumerate() {
                let (Some(first), Some(next)) = pair else { continue };
                let minuend = first.minuend.advanced(next.minuend, row);
                let subtrahend = first.subtrahend.advanced(next.subtrahend, row);
                let out = first.out.zip(next.out).map(|(out, next)| out.advanced(next, row));
                // SAFETY: each line repeats one pixel, or lies within its row or the fill for this
                // many columns.
                let own = unsafe { subtract(minuend, subtrahend, out, first.count) };
                found[index / 3] = found[index / 3].merge(own);
            }
        }
        y += count;
    }
    found
}

/// # Safety
/// Each line has `count` elements. Those of `out` may be written, and overlap no other.
unsafe fn subtract<T: Sample>(
    minuend: Line<T>,
    subtrahend: Line<T>,
    out: Option<Line<T::Difference>>,
    count: usize,
) -> Extremes<T::Difference> {
    // SAFETY: the caller vouches for the lines, and slices are only made of adjacent elements.
    unsafe {
        if count > LAG && minuend.step == 1 && subtrahend.step == 1 {
            let [minuend, subtrahend] =
                [minuend, subtrahend].map(|line| slice::from_raw_parts(line.first, count));
            let Some(out) = out.filter(|out| out.step != 1) else {
                let out = out.map(|out| slice::from_raw_parts_mut(out.first, count));
                return subtract_slices(minuend, subtrahend, out);
            };
            let mut values = vec![Zeroable::zeroed(); count];
            let found = subtract_slices(minuend, subtrahend, Some(&mut values));
            values
                .iter()
                .zip(0..)
                .for_each(|(&value, at)| *out.first.offset(at * out.step) = value);
            return found;
        }
        let mut found = Extremes::default();
        for index in 0..count as isize {
            let value = T::minus(
                *minuend.first.offset(index * minuend.step),
                *subtrahend.first.offset(index * subtrahend.step),
            );
            if let Some(out) = out {
                *out.first.offset(index * out.step) = value;
            }
            found = found.with(value);
        }
        found
    }
}

fn subtract_slices<T: Sample>(
    minuend: &[T],
    subtrahend: &[T],
    out: Option<&mut [T::Difference]>,
) -> Extremes<T::Difference> {
    host::vectorised(
        #[inline(always)]
        || {
            let mut found = Extremes::default();
            match out {
                Some(out) => {
                    for ((out, minuend), subtrahend) in out.iter_mut().zip(minuend).zip(subtrahend)
                    {
                        *out = minuend.minus(*subtrahend);
                        found = found.with(*out);
                    }
                }
                None => {
                    for (minuend, subtrahend) in minuend.iter().zip(subtrahend) {
                        found = found.with(minuend.minus(*subtrahend));
                    }
                }
            }
            found
        },
    )
}
