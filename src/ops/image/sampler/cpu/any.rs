//! One to three axes, every order and any channels, a pixel at a time and in `f64`.

use std::array;

use crate::compute::Rule;
use crate::dtype::{DType, with_type};
use crate::ops::image::cpu::{Tile, for_frame_tiles};
use crate::ops::image::sampler::job::{Edge, Job, Mapping};
use crate::ops::image::sampler::{ALPHA_SCALE, FARTHEST, mean_of, rounded};
use crate::{Real, host};

/// The pixels of a tile, whose source stays in the cache under most maps, and the most in its rows.
const TILE_AREA: usize = 4096;
const TILE_WIDTH: usize = 128;

/// Terms for one thread at a time.
const PART: usize = 1 << 16;

/// The samples along one axis that a place lies among.
#[derive(Clone, Copy)]
struct Taps<const N: usize> {
    offsets: [isize; N],
    weights: [f64; N],
    /// What the border's constant adds, in place of the samples that do not exist.
    beyond: f64,
}

impl<const N: usize> Taps<N> {
    const UNSET: Self = Self { offsets: [0; N], weights: [0.0; N], beyond: -0.0 };

    /// The B-spline of an order is that of the order before, smeared over one more sample.
    #[inline(always)]
    fn weigh(&mut self, order: usize, fraction: f64) {
        let (mut weights, mut scale) = ([0.0; N], 1.0);
        weights[0] = 1.0;
        for degree in (1..N).filter(|&degree| degree + 1 < N || degree <= order) {
            weights[degree] = fraction * weights[degree - 1];
            for k in (1..degree).rev() {
                weights[k] = (fraction + (degree - k) as f64) * weights[k - 1]
                    + ((k + 1) as f64 - fraction) * weights[k];
            }
            weights[0] *= 1.0 - fraction;
            scale *= 1.0 / degree as f64;
        }
        (self.weights, self.beyond) = (array::from_fn(|k| weights[k] * scale), -0.0);
    }

    /// False if the result is the constant alone.
    #[inline(always)]
    fn find(&mut self, job: &Job, mut place: f64, (length, stride): (i64, i64)) -> bool {
        let last = (length - 1) as f64;
        if !(place >= 0.0 && place <= last) {
            place = match job.edge {
                _ if !place.is_finite() => return false,
                Edge::Filled => return false,
                Edge::Extended => place,
                Edge::Wrapped if length == 1 => 0.0,
                Edge::Wrapped => place % last + if place < 0.0 { last } else { 0.0 },
            }
            .clamp(-FARTHEST, FARTHEST);
        }
        let order = if N <= 2 { N - 1 } else { job.order as usize };
        let place = if order % 2 == 0 { place + 0.5 } else { place };
        let whole = place.floor();
        self.weigh(order, place - whole);
        // SAFETY: the place is finite, and within the source or else clamped.
        let first = unsafe { whole.to_int_unchecked::<i64>() } + job.pad - order as i64 / 2;
        if first >= 0 && first + N as i64 <= length {
            self.offsets = array::from_fn(|k| ((first + k as i64) * stride) as isize);
            return true;
        }
        if job.rule == Rule::Constant && (first + N as i64 <= 0 || first >= length) {
            return false;
        }
        let mut outside = 0.0;
        for (k, at) in (first..).take(N).enumerate() {
            let index = job.rule.resolve(at, length).unwrap_or_else(|| {
                outside += std::mem::take(&mut self.weights[k]);
                at.clamp(0, length - 1)
            });
            self.offsets[k] = (index * stride) as isize;
        }
        if outside != 0.0 {
            self.beyond = outside * job.constant;
        }
        true
    }

    /// The weighted sum, with `gain` as a factor on the constant. In a linear blend, a sample without
    /// weight is left out, since even so it would let a NaN in.
    #[inline(always)]
    fn sum(&self, gain: f64, term: impl Fn(isize) -> f64) -> f64 {
        let mut sum = self.beyond * gain;
        for k in 0..N {
            if N > 2 || self.weights[k] != 0.0 {
                sum += self.weights[k] * term(self.offsets[k]);
            }
        }
        sum
    }
}

/// The sum of the terms at the offsets around a place, along the last `axes` of the three.
#[inline(always)]
#[rustfmt::skip]
fn blend<const N: usize>(taps: &[Taps<N>; 3], axes: u32, gain: f64, term: impl Fn(isize) -> f64) -> f64 {
    let [deep, down, across] = taps;
    match axes {
        1 => across.sum(gain, term),
        2 => down.sum(gain, #[inline(always)] |y| across.sum(gain, #[inline(always)] |x| term(y + x))),
        _ => deep.sum(gain, #[inline(always)] |z| {
            down.sum(gain, #[inline(always)] |y| across.sum(gain, #[inline(always)] |x| term(z + y + x)))
        }),
    }
}

/// # Safety
/// As for [`super::run`].
pub(super) unsafe fn run(job: &Job) {
    let sample: unsafe fn(&Job, &Tile) = match job.order {
        0 => with_type!(job.source_type, |T: Sample| sample::<T, 1>),
        1 => with_type!(job.source_type, |T: Sample| sample::<T, 2>),
        2 | 3 => with_type!(job.source_type, |T: Float| sample::<T, 4>),
        _ => with_type!(job.source_type, |T: Float| sample::<T, 6>),
    };
    let (channels, columns) = (job.target.channels as usize, job.target.width as usize);
    let terms = (job.order as usize + 1).pow(job.axes) * channels;
    let columns = columns.min(TILE_WIDTH);
    let tile = (TILE_AREA.div_ceil(columns * channels), columns);
    for_frame_tiles(&job.target, tile, PART.div_ceil(terms), &|tiles| {
        // SAFETY: the caller vouches for the job, and no two tiles overlap.
        tiles.for_each(|(frame, tile)| unsafe { sample(&job.frame(frame), &tile) });
    });
}

/// # Safety
/// As for [`run`], for the job of one frame whose source is `T`s, and nothing else uses the tile.
unsafe fn sample<T: Real, const N: usize>(job: &Job, tile: &Tile) {
    host::vectorised(
        #[inline(always)]
        || {
            let (sides, absent) = (job.source_axes(), 3 - job.axes as usize);
            // Under a zoom or a turn of slices, most taps are those of the pixel before.
            let (mut taps, mut known, mut is_found) =
                ([Taps::<N>::UNSET; 3], [f64::NAN; 3], [true; 3]);
            for y in tile.rows.start as i64..tile.rows.end as i64 {
                for x in tile.columns.start as i64..tile.columns.end as i64 {
                    // SAFETY: the caller vouches for the maps, which have this pixel.
                    let places = unsafe { places_of(job, y, x) };
                    for axis in 0..3 {
                        if axis >= absent && places[axis] != known[axis] {
                            known[axis] = places[axis];
                            is_found[axis] = taps[axis].find(job, places[axis], sides[axis]);
                        }
                    }
                    let taps = (is_found[0] & is_found[1] & is_found[2]).then_some(&taps);
                    for channel in 0..job.target.channels {
                        // SAFETY: the caller vouches for the target, and taps lie within the source.
                        unsafe { write::<T, N>(job, taps, [y, x, channel]) };
                    }
                }
            }
        },
    );
}

/// # Safety
/// Any maps are readable at this pixel.
#[inline(always)]
unsafe fn places_of(job: &Job, y: i64, x: i64) -> [f64; 3] {
    let mut places = [0.0; 3];
    for (axis, place) in places.iter_mut().enumerate() {
        let [_, by_row, by_column, constant] = job.matrix[axis];
        *place = match job.mapping {
            Mapping::Maps if axis + (job.axes as usize) < 3 => 0.0,
            // SAFETY: the caller vouches for the map.
            Mapping::Maps => unsafe { job.operand_at(job.operands[axis].at(y, x, 0)) },
            _ => constant + by_column * (x as f64 + job.half) + by_row * (y as f64 + job.half),
        };
    }
    match job.mapping {
        Mapping::Perspective => [0.0, places[1] / places[0], places[2] / places[0]],
        _ => places,
    }
}

/// Writes one sample, which without taps is the constant.
///
/// # Safety
/// That sample of the target is writable, and the taps lie within a source of `T`s.
#[inline(always)]
unsafe fn write<T: Real, const N: usize>(
    job: &Job,
    taps: Option<&[Taps<N>; 3]>,
    [y, x, channel]: [i64; 3],
) {
    let (from, target) = (job.source.at::<T>(0, 0, channel), &job.target);
    // SAFETY: the caller vouches for both, and alpha is the last channel of the same pixel.
    unsafe {
        if N == 1 {
            *target.at::<T>(y, x, channel) = match taps {
                Some([z, y, x]) => *from.offset(z.offsets[0] + y.offsets[0] + x.offsets[0]),
                None => {
                    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&job.fill)[..size_of::<T>()])
                }
            };
            return;
        }
        let level = |offset: isize| (*from.offset(offset)).to_f64();
        let later_channels = job.source.channels - 1 - channel;
        let value = match taps {
            None => job.constant,
            Some(taps) if N == 2 && job.weights_by_alpha != 0 && later_channels > 0 => {
                by_alpha(job, taps, (later_channels * job.source.channel_stride) as isize, &level)
            }
            Some(taps) => blend(taps, job.axes, 1.0, level),
        };
        match job.target_type {
            _ if N == 2 => *target.at::<T>(y, x, channel) = rounded(value),
            DType::F32 => *target.at(y, x, channel) = value as f32,
            other => with_type!(other, |U: Sample| *target.at::<U>(y, x, channel) = rounded(value)),
        }
    }
}

/// A colour, of which each sample counts as much as the alpha that lies `to_alpha` after it.
fn by_alpha<const N: usize>(
    job: &Job,
    taps: &[Taps<N>; 3],
    to_alpha: isize,
    level: &dyn Fn(isize) -> f64,
) -> f64 {
    let blended = |gain, term: &dyn Fn(isize) -> f64| blend(taps, job.axes, gain, term);
    let alpha = |offset| level(offset + to_alpha) * ALPHA_SCALE;
    let gain = if job.constant.is_finite() { job.constant * ALPHA_SCALE } else { 1.0 };
    match blended(ALPHA_SCALE, &alpha) {
        0.0 => blended(1.0, level),
        weight => mean_of(blended(gain, &|offset| level(offset) * alpha(offset)), weight),
    }
}
