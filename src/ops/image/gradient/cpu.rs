//! Each thread takes a stretch of the result and computes Dx and Dy row by row, so that Dy finds
//! its pixels in cache.

use std::ops::Range;
use std::slice;

use super::job::{Job, LAG};
use crate::compute::extremes::Extremes;
use crate::layout::Plane;
use crate::{Sample, host};

/// Positions for one thread at a time.
const PART: usize = 1 << 17;

type Ranges<T> = [Extremes<<T as Sample>::Difference>; 2];

/// # Safety
/// As for [`super::dispatch`].
pub(super) unsafe fn run<T: Sample>(job: &Job) -> Ranges<T> {
    let columns = job.width as usize + LAG;
    let merge = |a: Ranges<T>, b: Ranges<T>| [a[0].merge(b[0]), a[1].merge(b[1])];
    let of_part = |part: Range<usize>| {
        let of_rows = (part.start / columns..part.end.div_ceil(columns)).map(|row| {
            let span =
                part.start.saturating_sub(row * columns)..columns.min(part.end - row * columns);
            // SAFETY: the caller vouches for the job, and no two parts share a position.
            unsafe { run_row::<T>(job, row, span) }
        });
        of_rows.fold(Default::default(), merge)
    };
    host::map_parts(job.rows as usize * columns, PART, of_part, merge)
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
}

/// # Safety
/// As for [`run`], and no other thread writes these columns of this row of the outputs.
unsafe fn run_row<T: Sample>(job: &Job, row: usize, span: Range<usize>) -> Ranges<T> {
    let (height, width) = (job.height as usize, job.width as usize);
    let y = job.first_row as usize + row;
    let zero = T::zeroed();
    // Coordinates before the image wrap around, and so lie outside it too.
    let pixels = |y: usize, x: usize| match y < height && x < width {
        true => Line::of(&job.image, y, x),
        false => Line { first: (&raw const zero).cast_mut(), step: 0 },
    };
    // Within `columns`, each operand must be wholly inside the image or wholly outside.
    let piece = |out: &Plane, (down, right): (usize, usize), columns: Range<usize>| {
        let (x, end) = (columns.start.max(span.start), columns.end.min(span.end));
        if x >= end {
            return Extremes::default();
        }
        let behind = pixels(y.wrapping_sub(down), x.wrapping_sub(right));
        let out = out.is_present().then(|| Line::of(out, row, x));
        // SAFETY: each line is `zero`, or lies within its row for this many columns.
        unsafe { subtract(behind, pixels(y, x), out, end - x) }
    };
    let mut dx = Extremes::default();
    if y < height {
        for columns in [0..width.min(LAG), LAG..width, width..LAG, width.max(LAG)..width + LAG] {
            dx = dx.merge(piece(&job.dx, (0, LAG), columns));
        }
    }
    [dx, piece(&job.dy, (LAG, 0), 0..width)]
}

/// # Safety
/// Each line has `count` elements. Those of `out` may be written, and overlap no other.
unsafe fn subtract<T: Sample>(
    behind: Line<T>,
    here: Line<T>,
    out: Option<Line<T::Difference>>,
    count: usize,
) -> Extremes<T::Difference> {
    // SAFETY: the caller vouches for the lines, and slices are only made of adjacent elements.
    unsafe {
        if behind.step == 1 && here.step == 1 && out.is_none_or(|out| out.step == 1) {
            let [behind, here] =
                [behind, here].map(|line| slice::from_raw_parts(line.first, count));
            return subtract_slices(
                behind,
                here,
                out.map(|out| slice::from_raw_parts_mut(out.first, count)),
            );
        }
        let mut found = Extremes::default();
        for index in 0..count as isize {
            let value = T::minus(
                *behind.first.offset(index * behind.step),
                *here.first.offset(index * here.step),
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
    behind: &[T],
    here: &[T],
    out: Option<&mut [T::Difference]>,
) -> Extremes<T::Difference> {
    host::vectorised(
        #[inline(always)]
        || {
            let mut found = Extremes::default();
            match out {
                Some(out) => {
                    for ((out, behind), here) in out.iter_mut().zip(behind).zip(here) {
                        *out = behind.minus(*here);
                        found = found.with(*out);
                    }
                }
                None => {
                    for (behind, here) in behind.iter().zip(here) {
                        found = found.with(behind.minus(*here));
                    }
                }
            }
            found
        },
    )
}
