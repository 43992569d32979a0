//! Takes a run of pixels through three loops. It finds their places and blends them in vectors, and
//! between those fetches the pixels around each place one by one.

use std::array;

use super::job::{Job, Mapping};
use crate::ops::image::cpu::for_tiles;
use crate::ops::image::sampler::{Format, by_format};
use crate::{Real, host};

/// Pixels that go through the loops together.
const RUN: usize = 64;

/// The rows and columns of a tile, whose source stays in the cache under most maps.
const TILE: (usize, usize) = (64, 4 * RUN);

/// Pixels for one thread at a time.
const PART: usize = 1 << 16;

/// How many rows ahead memory is asked for.
const LOOKAHEAD: i64 = 2;

/// Whole parts saturate here, as on a GPU. Adding three times this leaves one in the low bits of a float.
const FARTHEST: f64 = (1_u64 << 51) as f64;

/// The source rows or columns of a run. A fraction is NaN where the coordinate is not finite.
struct Coordinates {
    wholes: [i64; RUN],
    fractions: [f32; RUN],
}

impl Coordinates {
    #[inline(always)]
    fn new(values: &[f64; RUN], is_nearest: bool) -> Self {
        let (mut wholes, mut fractions) = ([0; RUN], [0.0; RUN]);
        for x in 0..RUN {
            let whole = values[x].floor();
            let fraction = (values[x] - whole) as f32;
            let shifted = whole.clamp(-FARTHEST, FARTHEST) + 3.0 * FARTHEST;
            let whole = shifted.to_bits().wrapping_sub((3.0 * FARTHEST).to_bits()) as i64;
            wholes[x] = whole.wrapping_add(i64::from(is_nearest & (fraction >= 0.5)));
            fractions[x] = if is_nearest { fraction * 0.0 } else { fraction };
        }
        Self { wholes, fractions }
    }

    /// The two rows or columns around one. The second is not read where it has no weight, since
    /// even so it would let a NaN in.
    #[inline(always)]
    fn around(&self, x: usize) -> [i64; 2] {
        [self.wholes[x], self.wholes[x].wrapping_add(i64::from(self.fractions[x] > 0.0))]
    }
}

/// # Safety
/// As for [`Job::run`], with samples of that many `bytes`.
pub(super) unsafe fn run(job: &Job, bytes: usize) {
    // SAFETY: the caller vouches for the job, whose pixels have this format.
    unsafe { by_format!(bytes, job.source.channels, warp)(job) }
}

/// The source rows and columns of `count` pixels from this one on.
///
/// # Safety
/// Those pixels lie within the target, and any maps are readable.
unsafe fn locate(job: &Job, (y, first): (i64, i64), count: usize) -> [Coordinates; 2] {
    host::vectorised(
        #[inline(always)]
        || {
            let mut values = [[0.0; RUN]; 2];
            let product = |axis: usize, x: usize| {
                let [by_row, by_column, constant] = job.matrix[axis];
                by_row.mul_add(
                    y as f64,
                    by_column.mul_add(first as f64 + f64::from(x as i32), constant),
                )
            };
            for (axis, values) in values.iter_mut().enumerate() {
                let places = values.iter_mut().enumerate();
                // SAFETY: the caller vouches for the pixels and the maps, which have this type.
                unsafe {
                    match job.mapping {
                        Mapping::Affine => places.for_each(|(x, at)| *at = product(axis, x)),
                        Mapping::Perspective => {
                            places.for_each(|(x, at)| *at = product(axis, x) / product(2, x))
                        }
                        Mapping::MapsF32 => {
                            look_up::<f32>(job, axis, (y, first), &mut values[..count])
                        }
                        Mapping::MapsF64 => {
                            look_up::<f64>(job, axis, (y, first), &mut values[..count])
                        }
                    }
                }
            }
            let is_nearest = job.sampler.is_nearest != 0;
            [Coordinates::new(&values[0], is_nearest), Coordinates::new(&values[1], is_nearest)]
        },
    )
}

/// # Safety
/// As for [`locate`], with maps of `C`s.
#[inline(always)]
unsafe fn look_up<C: Real>(job: &Job, axis: usize, (y, x): (i64, i64), values: &mut [f64]) {
    let map = job.maps[axis];
    let at = |y: i64| map.at::<C>(y as usize, x as usize);
    host::prefetch(at((y + LOOKAHEAD).min(job.target.height - 1)).cast(), RUN * size_of::<C>());
    let (first, values) = (at(y), values.iter_mut().zip(0..));
    // SAFETY: the caller vouches for these elements.
    unsafe {
        match map.column_stride as isize {
            1 => values.for_each(|(value, x)| *value = (*first.offset(x)).to_f64()),
            stride => values.for_each(|(value, x)| *value = (*first.offset(x * stride)).to_f64()),
        }
    }
}

impl<T: Real, const CHANNELS: usize, const WORDS: usize> Format<T, CHANNELS, WORDS> {
    /// # Safety
    /// As for [`run`].
    unsafe fn warp(job: &Job) {
        let area = (job.target.height as usize, job.target.width as usize);
        for_tiles(area, TILE, PART, |tiles| {
            let (mut corners, mut pixels) = ([[[0; WORDS]; RUN]; 4], [[0; WORDS]; RUN]);
            host::vectorised(
                #[inline(always)]
                || {
                    for tile in tiles {
                        for y in tile.rows.map(|y| y as i64) {
                            for first in tile.columns.clone().step_by(RUN) {
                                let (count, x) = (RUN.min(tile.columns.end - first), first as i64);
                                job.target.prefetch::<T>(y + LOOKAHEAD, x..x + RUN as i64);
                                // SAFETY: the caller vouches for the job, and no two tiles overlap.
                                unsafe {
                                    let places = locate(job, (y, x), count);
                                    Self::fetch(job, &places, count, &mut corners);
                                    match CHANNELS.is_multiple_of(2)
                                        && job.sampler.weights_by_alpha != 0
                                    {
                                        true => {
                                            Self::blend_run(&corners, &places, true, &mut pixels)
                                        }
                                        false => {
                                            Self::blend_run(&corners, &places, false, &mut pixels)
                                        }
                                    }
                                    Self::write(&job.target, (y, x), &pixels[..count]);
                                }
                            }
                        }
                    }
                },
            );
        });
    }

    /// # Safety
    /// The source is readable.
    #[inline(always)]
    unsafe fn fetch(
        job: &Job,
        [rows, columns]: &[Coordinates; 2],
        count: usize,
        corners: &mut [[[u32; WORDS]; RUN]; 4],
    ) {
        let (source, fill) = (&job.source, Self::fill(&job.sampler));
        let [last_row, last_column] =
            [source.height, source.width].map(|side| (side - 1).max(0) as u64);
        let is_packed = source.has_packed_rows();
        for x in 0..count.min(RUN) {
            let (down, right) = (rows.around(x), columns.around(x));
            let is_finite = !(rows.fractions[x] + columns.fractions[x]).is_nan();
            if is_packed
                && is_finite
                && (down[0] as u64) < last_row
                && (right[0] as u64) < last_column
            {
                for (corner, pixels) in corners.iter_mut().enumerate() {
                    let offset =
                        down[corner / 2] * source.row_stride + right[corner % 2] * CHANNELS as i64;
                    // SAFETY: the pixel lies within the source, and its samples are adjacent.
                    pixels[x] = Self::words(unsafe {
                        &*host::pointer_to::<T>(source.start).offset(offset as isize).cast()
                    });
                }
                continue;
            }
            let within = |at, length| if is_finite { job.rule.resolve(at, length) } else { None };
            let (down, right) = (
                down.map(|at| within(at, source.height)),
                right.map(|at| within(at, source.width)),
            );
            for (corner, pixels) in corners.iter_mut().enumerate() {
                pixels[x] = down[corner / 2].zip(right[corner % 2]).map_or(fill, |(y, x)| {
                    // SAFETY: the pixel lies within the source.
                    Self::words(&array::from_fn(|channel| unsafe {
                        *source.at(y, x, channel as i64)
                    }))
                });
            }
        }
    }

    #[inline(always)]
    fn blend_run(
        corners: &[[[u32; WORDS]; RUN]; 4],
        [rows, columns]: &[Coordinates; 2],
        by_alpha: bool,
        pixels: &mut [[u32; WORDS]; RUN],
    ) {
        for (x, pixel) in pixels.iter_mut().enumerate() {
            let (down, right) = (rows.fractions[x], columns.fractions[x]);
            let around = [corners[0][x], corners[1][x], corners[2][x], corners[3][x]];
            let blended = Self::blend(around, down, right, by_alpha);
            *pixel =
                array::from_fn(
                    |word| if down + right > 0.0 { blended[word] } else { around[0][word] },
                );
        }
    }
}
