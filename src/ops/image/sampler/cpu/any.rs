//! One to three axes, every order and any channels, in `f64`. A run of pixels has its places and taps
//! found in vectors, and is then blended pixel by pixel. Where rows are short, a run has several.

use std::array;

use super::taps::{RUN, Taps};
use crate::dtype::with_type;
use crate::ops::image::cpu::for_frame_tiles;
use crate::ops::image::sampler::job::{Job, Mapping};
use crate::ops::image::sampler::{ALPHA_SCALE, mean_of, rounded};
use crate::{Real, host};

/// The runs of a tile, whose source stays in the cache under most maps.
const TILE_RUNS: usize = 32;

/// How many rows ahead memory is asked for.
const LOOKAHEAD: i64 = 4;

/// Terms for one thread at a time.
const PART: usize = 1 << 17;

/// Writes a run from this row and column on, given the offset of each pixel from that one.
type Write<const N: usize> = unsafe fn(&Job, &[Taps<N>; 3], [i64; 2], &[i64]);

/// # Safety
/// As for [`super::run`].
pub(super) unsafe fn run(job: &Job) {
    fn writer<T: Real, const N: usize>(job: &Job) -> Write<N> {
        [write::<T, N, 1>, write::<T, N, 2>, write::<T, N, 3>][job.axes as usize - 1]
    }
    let dtype = job.source_type;
    // SAFETY: the caller vouches for the job, and each function is that for its type and axes.
    unsafe {
        match job.order {
            0 => sample(job, with_type!(dtype, |T: Sample| writer::<T, 1>(job))),
            1 => sample(job, with_type!(dtype, |T: Sample| writer::<T, 2>(job))),
            2 | 3 => sample(job, with_type!(dtype, |T: Float| writer::<T, 4>(job))),
            _ => sample(job, with_type!(dtype, |T: Float| writer::<T, 6>(job))),
        }
    }
}

/// # Safety
/// As for [`run`], with the function for the job's type and axes.
unsafe fn sample<const N: usize>(stack: &Job, write: Write<N>) {
    let (sides, target) = (stack.source_axes(), &stack.target);
    let (channels, columns) = (target.channels as usize, RUN.min(target.width as usize));
    // The row and the column of each pixel of a run, from its first.
    let steps: [[i64; RUN]; 2] =
        [array::from_fn(|at| (at / columns) as i64), array::from_fn(|at| (at % columns) as i64)];
    let real_steps = steps.map(|steps| steps.map(|step| step as f64 + stack.half));
    let [offsets, deep, down, across] =
        [target, &stack.operands[0], &stack.operands[1], &stack.operands[2]].map(
            |it| -> [i64; RUN] {
                array::from_fn(|at| {
                    steps[0][at]
                        .wrapping_mul(it.row_stride)
                        .wrapping_add(steps[1][at] * it.column_stride)
                })
            },
        );
    let (in_maps, rows) = ([deep, down, across], RUN / columns);
    let tile = (TILE_RUNS.div_ceil(channels) * rows, columns);
    for_frame_tiles(target, tile, PART.div_ceil(N.pow(stack.axes) * channels), &|tiles| {
        let (mut taps, mut places) = ([const { Taps::<N>::UNSET }; 3], [[0.0; RUN]; 3]);
        let mut above = 0;
        host::vectorised(
            #[inline(always)]
            || {
                for (frame, tile) in tiles {
                    // SAFETY: the caller vouches for the operands.
                    let job = &unsafe { stack.frame(frame) };
                    for top in tile.rows.clone().step_by(rows) {
                        let count = rows.min(tile.rows.end - top) * tile.columns.len();
                        let first @ [y, x] = [top as i64, tile.columns.start as i64];
                        if job.mapping != Mapping::Maps {
                            multiply(job, first, &real_steps, &mut places);
                        }
                        for axis in 3 - job.axes as usize..3 {
                            if job.mapping == Mapping::Maps {
                                let map = job.operands[axis].at::<u8>(y, x, 0);
                                for (place, &offset) in
                                    places[axis].iter_mut().zip(&in_maps[axis][..count])
                                {
                                    // SAFETY: the caller vouches for the map, which has the tile's pixels.
                                    *place = unsafe { job.operand_at(map.offset(offset as isize)) };
                                }
                            }
                            taps[axis].find(job, &mut places[axis], sides[axis]);
                        }
                        if columns == RUN {
                            look_ahead(job, &taps, first, &mut above);
                        }
                        // SAFETY: the caller vouches for the target, and no two tiles overlap.
                        unsafe { write(job, &taps, first, &offsets[..count]) };
                    }
                }
            },
        );
    });
}

/// Products are rounded on their own, so that a zoom breaks its ties as SciPy's does.
#[inline(always)]
fn multiply(job: &Job, [y, x]: [i64; 2], steps: &[[f64; RUN]; 2], places: &mut [[f64; RUN]; 3]) {
    let is_divided = job.mapping == Mapping::Perspective;
    let first = if is_divided { 0 } else { 3 - job.axes as usize };
    for (places, [_, by_row, by_column, constant]) in places.iter_mut().zip(job.matrix).skip(first)
    {
        for (at, place) in places.iter_mut().enumerate() {
            let (y, x) = (y as f64 + steps[0][at], x as f64 + steps[1][at]);
            *place = constant + by_column * x + by_row * y;
        }
    }
    if is_divided {
        let [divisors, rows, columns] = places;
        for ((row, column), divisor) in rows.iter_mut().zip(columns).zip(&*divisors) {
            (*row, *column) = (*row / divisor, *column / divisor);
        }
    }
}

/// Asks for later rows in the cache. `above` is where the run above this one started in the source,
/// and a smooth map moves on as it has since then.
#[inline(always)]
fn look_ahead<const N: usize>(job: &Job, taps: &[Taps<N>; 3], [y, x]: [i64; 2], above: &mut i64) {
    let last_tap = |at: usize| taps.iter().map(|axis| axis.offsets[N - 1][at]).sum::<i64>();
    let ahead = (last_tap(0) - std::mem::replace(above, last_tap(0))) * LOOKAHEAD;
    let target = job.target.in_bytes(job.target_type.size());
    for at in (0..RUN).step_by(16) {
        let offset = (last_tap(at) + ahead) * i64::from(job.source_bytes);
        host::prefetch(host::pointer_to(job.source.start.wrapping_add_signed(offset)), 1);
        host::prefetch(target.at(y + LOOKAHEAD, x + at as i64, 0), 1);
    }
}

/// The sum of the terms at the offsets around place `at`, along the last `AXES` of the three.
#[inline(always)]
#[rustfmt::skip]
fn blend<const N: usize, const AXES: usize>(
    [deep, down, across]: &[Taps<N>; 3],
    (at, gain): (usize, f64),
    term: impl Fn(i64) -> f64,
) -> f64 {
    match AXES {
        1 => across.sum(at, gain, term),
        2 => down.sum(at, gain, #[inline(always)] |y| across.sum(at, gain, #[inline(always)] |x| term(y + x))),
        _ => deep.sum(at, gain, #[inline(always)] |z| {
            down.sum(at, gain, #[inline(always)] |y| across.sum(at, gain, #[inline(always)] |x| term(z + y + x)))
        }),
    }
}

/// # Safety
/// Those pixels of the target are writable, and the taps lie within a source of `T`s.
unsafe fn write<T: Real, const N: usize, const AXES: usize>(
    job: &Job,
    taps: &[Taps<N>; 3],
    [y, x]: [i64; 2],
    offsets: &[i64],
) {
    let (source, constant, [deep, down, across]) = (&job.source, job.constant, taps);
    let is_filled = |at: usize| deep.is_filled[at] | down.is_filled[at] | across.is_filled[at];
    let colours = if N == 2 && job.weights_by_alpha != 0 { source.channels - 1 } else { 0 };
    let mut values = [0.0; RUN];
    for channel in 0..source.channels {
        let (from, first) = (source.at::<T>(0, 0, channel), [y, x, channel]);
        // SAFETY: the caller vouches for the taps, and alpha is the last channel of the same pixel.
        let read = move |offset: i64| unsafe { *from.offset(offset as isize) };
        if N == 1 {
            let fill =
                bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&job.fill)[..size_of::<T>()]);
            let nearest =
                |at: usize| read(deep.offsets[0][at] + down.offsets[0][at] + across.offsets[0][at]);
            // SAFETY: the caller vouches for the target, whose samples have this size.
            unsafe {
                store(job, first, offsets, |at| if is_filled(at) { fill } else { nearest(at) })
            };
            continue;
        }
        let level = move |offset| read(offset).to_f64();
        let wanted = values.iter_mut().enumerate().take(offsets.len());
        if channel < colours {
            let to_alpha = (colours - channel) * source.channel_stride;
            wanted.for_each(|(at, it)| {
                *it = by_alpha::<N, AXES>((taps, at), constant, to_alpha, &level)
            });
        } else {
            for (at, value) in wanted.filter(|&(at, _)| N == 2 || !is_filled(at)) {
                *value = blend::<N, AXES>(taps, (at, 1.0), level);
            }
        }
        let value = |at: usize| if is_filled(at) { constant } else { values[at] };
        // SAFETY: the caller vouches for the target, which has this type.
        with_type!(job.target_type, |U: Sample| unsafe {
            store(job, first, offsets, |at| rounded::<U>(value(at)));
        });
    }
}

/// # Safety
/// The target has writable `T`s at these offsets from this row, column and channel.
#[inline(always)]
unsafe fn store<T>(
    job: &Job,
    [y, x, channel]: [i64; 3],
    offsets: &[i64],
    sample: impl Fn(usize) -> T,
) {
    let first = job.target.at::<T>(y, x, channel);
    for (at, &offset) in (0..RUN).zip(offsets) {
        // SAFETY: the caller vouches for the sample.
        unsafe { *first.offset(offset as isize) = sample(at) };
    }
}

/// A colour, of which each sample counts as much as the alpha that lies `to_alpha` after it.
fn by_alpha<const N: usize, const AXES: usize>(
    (taps, at): (&[Taps<N>; 3], usize),
    constant: f64,
    to_alpha: i64,
    level: &dyn Fn(i64) -> f64,
) -> f64 {
    let blended = |gain, term: &dyn Fn(i64) -> f64| blend::<N, AXES>(taps, (at, gain), term);
    let alpha = |offset| level(offset + to_alpha) * ALPHA_SCALE;
    let gain = if constant.is_finite() { constant * ALPHA_SCALE } else { 1.0 };
    match blended(ALPHA_SCALE, &alpha) {
        0.0 => blended(1.0, level),
        weight => mean_of(blended(gain, &|offset| level(offset) * alpha(offset)), weight),
    }
}
