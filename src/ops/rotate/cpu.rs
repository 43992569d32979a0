//! Each row of a tile takes three loops: its positions, the pixels around them, and their blends.
//! The first and the last are vectorised across pixels, which are held as whole words for that.

use std::marker::PhantomData;
use std::{array, ptr};

use super::job::{FRACTION, Job, fixed};
use crate::ops::image::cpu::for_tiles;
use crate::{Real, host};

/// The side of a tile, whose slanted source then stays in the nearest cache.
const SIDE: usize = 64;

/// Pixels for one thread at a time.
const PART: usize = 1 << 16;

/// Adding this to a float leaves its nearest integer in the low bits, which is faster than `as`.
const ROUNDER: f32 = (1 << 23) as f32;

/// # Safety
/// The job's source is readable samples of that many `bytes`, and its target is writable ones that
/// overlap nothing. Both have the same 1 to 4 channels.
pub(super) unsafe fn run(job: &Job, bytes: usize) {
    let rotate = match (bytes, job.source.channels) {
        (1, 1) => Format::<u8, 1, 1>::rotate,
        (1, 2) => Format::<u8, 2, 1>::rotate,
        (1, 3) => Format::<u8, 3, 1>::rotate,
        (1, _) => Format::<u8, 4, 1>::rotate,
        (2, 1) => Format::<u16, 1, 1>::rotate,
        (2, 2) => Format::<u16, 2, 1>::rotate,
        (2, 3) => Format::<u16, 3, 2>::rotate,
        (2, _) => Format::<u16, 4, 2>::rotate,
        (_, 1) => Format::<f32, 1, 1>::rotate,
        (_, 2) => Format::<f32, 2, 2>::rotate,
        (_, 3) => Format::<f32, 3, 3>::rotate,
        (_, _) => Format::<f32, 4, 4>::rotate,
    };
    // SAFETY: the caller vouches for the job, whose pixels have this format.
    unsafe { rotate(job) }
}

/// Pixels of `CHANNELS` samples, whose bytes are held at the start of `WORDS` words.
struct Format<T, const CHANNELS: usize, const WORDS: usize>(PhantomData<T>);

/// Where a row of a tile comes from: a source pixel, and fixed-point offsets from it.
struct Positions {
    top: i64,
    left: i64,
    down: [i32; SIDE],
    right: [i32; SIDE],
}

/// For each position, the pair of pixels above it or below it.
type Pairs<const WORDS: usize> = [[[u32; WORDS]; 2]; SIDE];

impl<T: Real, const CHANNELS: usize, const WORDS: usize> Format<T, CHANNELS, WORDS> {
    const BITS: usize = 8 * size_of::<T>();

    /// # Safety
    /// As for [`run`].
    unsafe fn rotate(job: &Job) {
        let along = |step: f64| -> [i32; SIDE] { array::from_fn(|x| fixed(x as f64 * step)) };
        let (down, right) = (along(job.sin), along(job.cos));
        let area = (job.target.height as usize, job.target.width as usize);
        for_tiles(area, (SIDE, SIDE), PART, |tiles| {
            let mut around = [[[[0; WORDS]; 2]; SIDE]; 2];
            let mut pixels = [[0; WORDS]; SIDE];
            host::vectorised(
                #[inline(always)]
                || {
                    for tile in tiles {
                        for row in tile.rows {
                            let (x, y) = (tile.columns.start as f64, row as f64);
                            let (top, down) = split(job.y0 + x * job.sin + y * job.cos, &down);
                            let (left, right) = split(job.x0 + x * job.cos - y * job.sin, &right);
                            let at = Positions { top, left, down, right };
                            // SAFETY: the caller vouches for the job, and no two tiles overlap.
                            unsafe {
                                Self::make_row(job, &at, &mut around, &mut pixels);
                                let pixels = &pixels[..tile.columns.len()];
                                Self::write(job, (row as i64, tile.columns.start as i64), pixels);
                            }
                        }
                    }
                },
            );
        });
    }

    /// # Safety
    /// The job's source is readable.
    #[inline(always)]
    unsafe fn make_row(
        job: &Job,
        at: &Positions,
        around: &mut [Pairs<WORDS>; 2],
        pixels: &mut [[u32; WORDS]; SIDE],
    ) {
        let (source, fill) = (&job.source, array::from_fn(|word| job.fill[word]));
        // Positions run one way, so the ends of the row bound all that it reads.
        let reach = |first: i64, offsets: &[i32; SIDE]| {
            let (a, b) = (offsets[0] >> FRACTION, offsets[SIDE - 1] >> FRACTION);
            (first + i64::from(a.min(b)), first + i64::from(a.max(b)) + 1)
        };
        let ((top, bottom), (left, right)) = (reach(at.top, &at.down), reach(at.left, &at.right));
        if bottom < 0 || right < 0 || top >= source.height || left >= source.width {
            return pixels.fill(fill);
        }
        let is_inside = top >= 0 && left >= 0 && bottom < source.height && right < source.width;
        let offsets_fit = source.row_stride.unsigned_abs() < 1 << 24;
        if is_inside && source.has_packed_rows() && offsets_fit {
            let (first, stride) = (source.at::<T>(at.top, at.left, 0), source.row_stride as i32);
            let mut offsets = [0; SIDE];
            for (x, offset) in offsets.iter_mut().enumerate() {
                *offset =
                    (at.down[x] >> FRACTION) * stride + (at.right[x] >> FRACTION) * CHANNELS as i32;
            }
            for (x, &offset) in offsets.iter().enumerate() {
                for (pairs, below) in around.iter_mut().zip([0, stride as isize]) {
                    // SAFETY: both pixels lie within the source, whose rows are packed.
                    pairs[x] =
                        unsafe { Self::pair(first.wrapping_offset(offset as isize + below)) };
                }
            }
        } else {
            for (x, (down, right)) in at.down.iter().zip(at.right).enumerate() {
                for corner in 0..4 {
                    let row = at.top + i64::from(down >> FRACTION) + corner as i64 / 2;
                    let column = at.left + i64::from(right >> FRACTION) + corner as i64 % 2;
                    let has =
                        (0..source.height).contains(&row) && (0..source.width).contains(&column);
                    // SAFETY: it is only called for a pixel within the source.
                    let sample = |channel| unsafe { *source.at(row, column, channel as i64) };
                    around[corner / 2][x][corner % 2] =
                        if has { Self::words(array::from_fn(sample)) } else { fill };
                }
            }
        }

        if job.is_nearest != 0 {
            pixels.iter_mut().zip(&around[0]).for_each(|(pixel, pair)| *pixel = pair[0]);
        } else if CHANNELS.is_multiple_of(2) && job.weights_by_alpha != 0 {
            Self::blend::<true>(at, around, pixels);
        } else {
            Self::blend::<false>(at, around, pixels);
        }
    }

    #[inline(always)]
    fn words(samples: [T; CHANNELS]) -> [u32; WORDS] {
        let mut words = [0; WORDS];
        bytemuck::cast_slice_mut(&mut words)[..CHANNELS].copy_from_slice(&samples);
        words
    }

    /// # Safety
    /// Two adjacent pixels start at `first`.
    #[inline(always)]
    unsafe fn pair(first: *const T) -> [[u32; WORDS]; 2] {
        // SAFETY: the caller vouches for the pixels, and they are read as words only if they fill them.
        unsafe {
            if CHANNELS * size_of::<T>() == 4 * WORDS {
                return first.cast::<[[u32; WORDS]; 2]>().read_unaligned();
            }
            [Self::words(*first.cast()), Self::words(*first.add(CHANNELS).cast())]
        }
    }

    /// The word that holds a channel, and how far up in it.
    #[inline(always)]
    fn place(channel: usize) -> (usize, usize) {
        let (word, shift) = (channel * Self::BITS / 32, channel * Self::BITS % 32);
        (word, if cfg!(target_endian = "big") { 32 - Self::BITS - shift } else { shift })
    }

    #[inline(always)]
    fn level(pixel: &[u32; WORDS], channel: usize) -> f32 {
        let (word, shift) = Self::place(channel);
        match Self::BITS {
            32 => f32::from_bits(pixel[word]),
            bits => (pixel[word] >> shift & u32::MAX >> (32 - bits)) as i32 as f32,
        }
    }

    #[inline(always)]
    fn blend<const BY_ALPHA: bool>(
        at: &Positions,
        [upper, lower]: &[Pairs<WORDS>; 2],
        pixels: &mut [[u32; WORDS]; SIDE],
    ) {
        for x in 0..SIDE {
            let fraction =
                |offset: i32| (offset & ((1 << FRACTION) - 1)) as f32 / (1 << FRACTION) as f32;
            let (down, right) = (fraction(at.down[x]), fraction(at.right[x]));
            let (up, left) = (1.0 - down, 1.0 - right);
            let corners = [upper[x][0], upper[x][1], lower[x][0], lower[x][1]];
            let mut weights = [up * left, up * right, down * left, down * right];

            let last = Self::mix(&corners, &weights, CHANNELS - 1);
            if BY_ALPHA {
                for (weight, corner) in weights.iter_mut().zip(&corners) {
                    let visible = *weight * Self::level(corner, CHANNELS - 1) / last;
                    *weight = if last == 0.0 { *weight } else { visible };
                }
            }
            let mut pixel = [0; WORDS];
            for channel in 0..CHANNELS {
                let is_last = channel + 1 == CHANNELS;
                let level = if is_last { last } else { Self::mix(&corners, &weights, channel) };
                let (word, shift) = Self::place(channel);
                pixel[word] |= match Self::BITS {
                    32 => level.to_bits(),
                    bits => ((level + ROUNDER).to_bits() & u32::MAX >> (32 - bits)) << shift,
                };
            }
            pixels[x] = pixel;
        }
    }

    #[inline(always)]
    fn mix(corners: &[[u32; WORDS]; 4], weights: &[f32; 4], channel: usize) -> f32 {
        let part = |corner: usize| weights[corner] * Self::level(&corners[corner], channel);
        (part(0) + part(1)) + (part(2) + part(3))
    }

    /// # Safety
    /// The pixels from this one on lie within the target, and nothing else uses them meanwhile.
    #[inline(always)]
    unsafe fn write(job: &Job, (y, x): (i64, i64), pixels: &[[u32; WORDS]]) {
        let target = &job.target;
        // SAFETY: the caller vouches for the pixels, which are copied whole only into packed rows.
        unsafe {
            if target.has_packed_rows() {
                let first = target.at::<T>(y, x, 0);
                for (index, pixel) in pixels.iter().enumerate() {
                    ptr::copy_nonoverlapping(
                        pixel.as_ptr().cast(),
                        first.add(index * CHANNELS),
                        CHANNELS,
                    );
                }
                return;
            }
            for (x, pixel) in (x..).zip(pixels) {
                for (channel, &sample) in
                    (0..).zip(&bytemuck::cast_slice::<_, T>(pixel)[..CHANNELS])
                {
                    *target.at(y, x, channel) = sample;
                }
            }
        }
    }
}

/// The whole part of `first`, and its fraction added to each of the `steps`.
#[inline(always)]
fn split(first: f64, steps: &[i32; SIDE]) -> (i64, [i32; SIDE]) {
    let (whole, mut offsets) = (first.floor(), *steps);
    let fraction = fixed(first - whole);
    offsets.iter_mut().for_each(|offset| *offset += fraction);
    (whole as i64, offsets)
}
