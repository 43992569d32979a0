//! Takes a run of pixels through three loops. It finds their places and blends them in vectors, and
//! between those fetches the pixels around each place one by one.

use std::array;

use super::format::Format;
use crate::compute::Rule;
use crate::dtype::DType;
use crate::ops::image::Image;
use crate::ops::image::cpu::for_frame_tiles;
use crate::ops::image::sampler::FARTHEST;
use crate::ops::image::sampler::job::{Edge, Job, Mapping};
use crate::{Float, Real, host};

/// Pixels that go through the loops together.
const RUN: usize = 64;

/// The rows and columns of a tile, whose source stays in the cache under most maps.
const TILE: (usize, usize) = (64, 4 * RUN);

/// Pixels for one thread at a time.
const PART: usize = 1 << 16;

/// How many rows ahead memory is asked for, in the target and the maps, and in the source.
const LOOKAHEAD: i64 = 2;
const SOURCE_LOOKAHEAD: isize = 4;

/// The four pixels around each place of a run, row by row.
type Corners<const WORDS: usize> = [[[u32; WORDS]; RUN]; 4];

/// Where the pixels of a run come from. Rows come before columns.
struct Places {
    /// Zero where the next row or column has no weight. It is then not read, since even so it would
    /// let a NaN in.
    fractions: [[f32; RUN]; 2],
    /// Whether every pixel and its neighbours lie within the source.
    are_inside: bool,
    /// The row and the column at or before each place, if so.
    wholes: [[i32; RUN]; 2],
    /// The places as they were given, if not.
    given: [[f64; RUN]; 2],
}

impl Places {
    /// The same loops for either float, so that each fills whole vectors.
    #[inline(always)]
    fn set<C: Float>(&mut self, job: &Job, given: &[[C; RUN]; 2], floor: impl Fn(C) -> C) {
        // The nearest pixel is chosen before a fraction is rounded, as on every other path.
        let mut nearest;
        let given = if job.order == 0 && size_of::<C>() == 8 {
            nearest = *given;
            for place in nearest.as_flattened_mut() {
                *place = floor(C::nearest(place.to_f64() + 0.5));
            }
            &nearest
        } else {
            given
        };
        // Every whole number up to this one is a float of either type, and adding it to a smaller
        // one leaves that in the low bits of an `f32`.
        const LIMIT: i64 = 1 << 23;
        self.are_inside = job.source.has_packed_rows();
        for (axis, side) in [job.source.height, job.source.width].into_iter().enumerate() {
            let (last, mut are_inside) = (C::of_i64((side - 1).min(LIMIT - 1)), true);
            for (x, &place) in given[axis].iter().enumerate() {
                let whole = floor(place);
                are_inside &= (place >= C::zeroed()) & (place < last);
                self.fractions[axis][x] = (place - whole).converted();
                self.wholes[axis][x] =
                    ((whole.converted::<f32>() + LIMIT as f32).to_bits() % LIMIT as u32) as i32;
            }
            self.are_inside &= are_inside;
        }
        if !self.are_inside {
            self.given
                .as_flattened_mut()
                .iter_mut()
                .zip(given.as_flattened())
                .for_each(|(to, place)| *to = place.to_f64());
        } else if job.order == 0 {
            for (whole, fraction) in
                self.wholes.as_flattened_mut().iter_mut().zip(self.fractions.as_flattened_mut())
            {
                (*whole, *fraction) = (*whole + i32::from(*fraction >= 0.5), 0.0);
            }
        }
    }
}

/// Finds the places of `count` pixels from this one on.
///
/// # Safety
/// Those pixels lie within the target, and any maps are readable.
unsafe fn locate(job: &Job, (y, first): (i64, i64), count: usize, places: &mut Places) {
    host::vectorised(
        #[inline(always)]
        || match job.mapping {
            // SAFETY: the caller vouches for the pixels and the maps, which have this type.
            Mapping::Maps if job.operand_type == DType::F32 => unsafe {
                places.set(job, &look_up(job, (y, first), count), f32::floor)
            },
            // SAFETY: as above.
            Mapping::Maps => unsafe {
                places.set(job, &look_up(job, (y, first), count), f64::floor)
            },
            _ => {
                let (mut given, is_affine) = ([[0.0; RUN]; 2], job.mapping != Mapping::Perspective);
                for (axis, given) in given.iter_mut().enumerate() {
                    for (x, place) in (0..RUN as i32).zip(given) {
                        let at = [y as f64, first as f64 + f64::from(x)];
                        *place = product(job.matrix[1 + axis], at);
                        if !is_affine {
                            *place /= product(job.matrix[0], at);
                        }
                    }
                }
                places.set(job, &given, f64::floor);
            }
        },
    );
}

#[inline(always)]
fn product([_, by_row, by_column, constant]: [f64; 4], [y, x]: [f64; 2]) -> f64 {
    constant + by_column * x + by_row * y
}

/// # Safety
/// As for [`locate`], with maps of `C`s.
#[inline(always)]
unsafe fn look_up<C: Real>(job: &Job, (y, x): (i64, i64), count: usize) -> [[C; RUN]; 2] {
    let mut given = [[C::zeroed(); RUN]; 2];
    for (map, given) in job.operands[1..].iter().zip(&mut given) {
        let at = |y: i64, right: usize| map.at::<u8>(y, x + right as i64, 0).cast::<C>();
        host::prefetch(
            at((y + LOOKAHEAD).min(job.target.height - 1), 0).cast(),
            size_of_val(given),
        );
        // SAFETY: the caller vouches for these elements.
        unsafe {
            match (map.column_stride == size_of::<C>() as i64, count) {
                (true, RUN) => *given = *at(y, 0).cast(),
                _ => (0..count).for_each(|right| given[right] = *at(y, right)),
            }
        }
    }
    given
}

impl<T: Real, const CHANNELS: usize, const WORDS: usize> Format<T, CHANNELS, WORDS> {
    /// # Safety
    /// As for [`super::run`], with pixels of this format.
    pub unsafe fn warp(stack: &Job) {
        for_frame_tiles(&stack.target, TILE, PART, &|tiles| {
            let (mut corners, mut pixels) = ([[[0; WORDS]; RUN]; 4], [[0; WORDS]; RUN]);
            let mut row_above = [0; TILE.1 / RUN];
            let mut places = Places {
                fractions: [[0.0; RUN]; 2],
                are_inside: false,
                wholes: [[0; RUN]; 2],
                given: [[0.0; RUN]; 2],
            };
            host::vectorised(
                #[inline(always)]
                || {
                    for (frame, tile) in tiles {
                        // SAFETY: the caller vouches for the operands.
                        let job = &unsafe { stack.frame(frame) };
                        for y in tile.rows.map(|y| y as i64) {
                            for (first, above) in
                                tile.columns.clone().step_by(RUN).zip(&mut row_above)
                            {
                                let (count, x) = (RUN.min(tile.columns.end - first), first as i64);
                                job.target.prefetch::<T>(y + LOOKAHEAD, x..x + RUN as i64);
                                // SAFETY: the caller vouches for the job, and no two tiles overlap.
                                unsafe {
                                    locate(job, (y, x), count, &mut places);
                                    match places.are_inside {
                                        true => Self::fetch_inside(
                                            &job.source,
                                            &places,
                                            above,
                                            &mut corners,
                                        ),
                                        false => Self::fetch_anywhere(
                                            job,
                                            &mut places,
                                            count,
                                            &mut corners,
                                        ),
                                    }
                                    match CHANNELS.is_multiple_of(2) && job.weights_by_alpha != 0 {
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

    /// `above` is where the run above this one started in the source. A smooth map moves on as it
    /// has since then, which tells what to ask for in the cache.
    ///
    /// # Safety
    /// The source is readable, and the places are inside it.
    #[inline(always)]
    unsafe fn fetch_inside(
        source: &Image,
        places: &Places,
        above: &mut isize,
        corners: &mut Corners<WORDS>,
    ) {
        let Places { fractions: [down, right], wholes: [rows, columns], .. } = places;
        let (start, stride) = (host::pointer_to::<T>(source.start), source.row_stride as isize);
        let offset_of =
            |x: usize| rows[x] as isize * stride + columns[x] as isize * CHANNELS as isize;
        let ahead = (offset_of(0) - std::mem::replace(above, offset_of(0))) * SOURCE_LOOKAHEAD;
        for x in (0..RUN).step_by(2) {
            host::prefetch(
                start.wrapping_offset(offset_of(x) + ahead).map_addr(|at| at & !63).cast(),
                1,
            );
        }
        for x in 0..RUN {
            let first = offset_of(x);
            let (down, right) = (
                isize::from(down[x].to_bits() != 0) * stride,
                isize::from(right[x].to_bits() != 0) * CHANNELS as isize,
            );
            for (pixels, offset) in corners.iter_mut().zip([0, right, down, down + right]) {
                // SAFETY: the pixel lies within the source, and its samples are adjacent.
                pixels[x] = Self::words(unsafe { &*start.offset(first + offset).cast() });
            }
        }
    }

    /// # Safety
    /// The source is readable.
    #[inline(always)]
    unsafe fn fetch_anywhere(
        job: &Job,
        places: &mut Places,
        count: usize,
        corners: &mut Corners<WORDS>,
    ) {
        let (source, fill) = (&job.source, Self::fill(job));
        let sides = [source.height, source.width];
        let is_filled = |place: f64, side: i64| match job.rule {
            _ if job.edge == Edge::Filled => !(0.0..=(side - 1) as f64).contains(&place),
            Rule::Constant => !(-1.0..side as f64).contains(&place),
            _ => !place.is_finite(),
        };
        for x in 0..count.min(RUN) {
            if is_filled(places.given[0][x], sides[0]) || is_filled(places.given[1][x], sides[1]) {
                (corners[0][x], places.fractions[0][x], places.fractions[1][x]) = (fill, 0.0, 0.0);
                continue;
            }
            let mut around = [[None; 2]; 2];
            for axis in 0..2 {
                let mut whole = places.given[axis][x].floor().clamp(-FARTHEST, FARTHEST) as i64;
                let fraction = &mut places.fractions[axis][x];
                if job.order == 0 {
                    (whole, *fraction) = (whole + i64::from(*fraction >= 0.5), 0.0);
                }
                let next = whole + i64::from(*fraction > 0.0);
                around[axis] =
                    [job.rule.resolve(whole, sides[axis]), job.rule.resolve(next, sides[axis])];
            }
            for (corner, pixels) in corners.iter_mut().enumerate() {
                pixels[x] =
                    around[0][corner / 2].zip(around[1][corner % 2]).map_or(fill, |(y, x)| {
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
        corners: &Corners<WORDS>,
        places: &Places,
        by_alpha: bool,
        pixels: &mut [[u32; WORDS]; RUN],
    ) {
        for (x, pixel) in pixels.iter_mut().enumerate() {
            let (down, right) = (places.fractions[0][x], places.fractions[1][x]);
            let around = [corners[0][x], corners[1][x], corners[2][x], corners[3][x]];
            let blended = Self::blend(around, down, right, by_alpha);
            *pixel =
                array::from_fn(
                    |word| if down + right > 0.0 { blended[word] } else { around[0][word] },
                );
        }
    }
}
