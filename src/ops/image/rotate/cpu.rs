//! A slanted row of reads would miss the cache at almost every pixel. So the source of a tile is
//! first copied, row by row and fill included, into a square of whole words.

use std::array;
use std::marker::PhantomData;
use std::ops::Range;

use super::job::{FRACTION, Job, MARGIN, fixed};
use crate::ops::image::Image;
use crate::ops::image::cpu::{Tile, for_tiles};
use crate::{Real, host};

/// The side of a tile, and that of the square that holds its source at any angle.
const SIDE: usize = 128;
const SQUARE: usize = 184;

/// Pixels that are interpolated together.
const RUN: usize = 64;

/// Pixels for one thread at a time.
const PART: usize = 1 << 17;

/// How many rows ahead memory is asked for.
const LOOKAHEAD: i64 = 4;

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

/// Where a tile's square lies in the source.
struct Place {
    top: i64,
    left: i64,
    /// The position of the tile's first pixel in the square.
    y: f64,
    x: f64,
}

impl Place {
    fn of(job: &Job, tile: &Tile) -> Self {
        let (x, y) = (tile.columns.start as f64, tile.rows.start as f64);
        let (x, y) = (job.x0 + x * job.cos - y * job.sin, job.y0 + x * job.sin + y * job.cos);
        let [least_x, least_y] = job.least_offsets(SIDE);
        let (left, top) = ((x + least_x).floor(), (y + least_y).floor());
        Self { top: top as i64, left: left as i64, y: y - top, x: x - left }
    }

    /// The y and x in the square of a pixel of the tile.
    #[inline(always)]
    fn position(&self, job: &Job, down: usize, right: usize) -> [f64; 2] {
        let (down, right) = (down as f64, right as f64);
        [self.y + right * job.sin + down * job.cos, self.x + right * job.cos - down * job.sin]
    }

    /// The columns of a row of the square that the tile may read.
    #[inline(always)]
    fn chord(&self, job: &Job, tile: &Tile, row: usize) -> Range<i64> {
        let (mut first, mut last, down) = (0.0_f64, SQUARE as f64 - 1.0, row as f64 - self.y);
        let sides = [(job.cos, job.sin, &tile.columns), (-job.sin, job.cos, &tile.rows)];
        for (by_x, by_y, side) in sides {
            // Along each side of the tile, a pixel that is read lies at most this far outside.
            let reach = by_x.abs() + by_y.abs() + MARGIN;
            let at = |along: f64| self.x + (along - by_y * down) / by_x;
            let (a, b) = (at(-reach), at((side.len() - 1) as f64 + reach));
            (first, last) = (first.max(a.min(b)), last.min(a.max(b)));
        }
        if first <= last { first as i64..last as i64 + 1 } else { 0..0 }
    }
}

/// Pixels of `CHANNELS` samples, whose bytes are held at the start of `WORDS` words. Whole words
/// let the blend be vectorised across pixels.
struct Format<T, const CHANNELS: usize, const WORDS: usize>(PhantomData<T>);

impl<T: Real, const CHANNELS: usize, const WORDS: usize> Format<T, CHANNELS, WORDS> {
    const BITS: usize = 8 * size_of::<T>();

    /// # Safety
    /// As for [`run`].
    unsafe fn rotate(job: &Job) {
        let steps = [job.sin, job.cos].map(|step| array::from_fn(|x| fixed(x as f64 * step)));
        let area = (job.target.height as usize, job.target.width as usize);
        for_tiles(area, (SIDE, SIDE), PART, |tiles| {
            let mut square = vec![[0; WORDS]; SQUARE * SQUARE];
            host::vectorised(
                #[inline(always)]
                || {
                    for tile in tiles {
                        let (place, left) = (Place::of(job, &tile), tile.columns.start as i64);
                        let (mut pixels, count) = ([Self::fill(job); SIDE], tile.columns.len());
                        // SAFETY: the caller vouches for the source.
                        let meets_source = unsafe { Self::load(job, &tile, &place, &mut square) };
                        let runs = if meets_source { count.div_ceil(RUN) } else { 0 };
                        for (down, y) in tile.rows.map(|y| y as i64).enumerate() {
                            job.target.prefetch::<T>(y + LOOKAHEAD, left..left + SIDE as i64);
                            for (run, pixels) in
                                pixels.as_chunks_mut().0[..runs].iter_mut().enumerate()
                            {
                                let first = place.position(job, down, run * RUN);
                                Self::interpolate(job, &square, first, &steps, pixels);
                            }
                            // SAFETY: the caller vouches for the target, and no two tiles overlap.
                            unsafe { Self::write(job, (y, left), &pixels[..count]) };
                        }
                    }
                },
            );
        });
    }

    #[inline(always)]
    fn fill(job: &Job) -> [u32; WORDS] {
        array::from_fn(|word| job.fill[word])
    }

    /// How many of a run of pixels can be moved as whole words, which overlap the next pixels.
    #[inline(always)]
    fn moved_as_words(image: &Image, pixels: usize) -> usize {
        let overlapped = (4 * WORDS).div_ceil(CHANNELS * size_of::<T>()) - 1;
        if image.has_packed_rows() { pixels.saturating_sub(overlapped) } else { 0 }
    }

    /// Copies what the tile reads of its square, unless that lies wholly outside the source.
    ///
    /// # Safety
    /// The job's source is readable.
    #[inline(always)]
    unsafe fn load(job: &Job, tile: &Tile, place: &Place, square: &mut [[u32; WORDS]]) -> bool {
        let (source, &Place { top, left, .. }) = (&job.source, place);
        if top.min(left) <= -(SQUARE as i64) || top >= source.height || left >= source.width {
            return false;
        }
        let mut chords = [const { 0..0 }; SQUARE + LOOKAHEAD as usize];
        for (row, chord) in chords[..SQUARE].iter_mut().enumerate() {
            *chord = place.chord(job, tile, row);
        }
        for (row, cells) in square.as_chunks_mut::<SQUARE>().0.iter_mut().enumerate() {
            let (y, chord, later) =
                (top + row as i64, &chords[row], &chords[row + LOOKAHEAD as usize]);
            source.prefetch::<T>(y + LOOKAHEAD, left + later.start..left + later.end);
            let width = if (0..source.height).contains(&y) { source.width } else { 0 };
            let [first, end] =
                [0, width].map(|x| (x - left).clamp(chord.start, chord.end) as usize);
            cells[chord.start as usize..first].fill(Self::fill(job));
            cells[end..chord.end as usize].fill(Self::fill(job));
            let (cells, x) = (&mut cells[first..end], left + first as i64);
            let whole = Self::moved_as_words(source, cells.len());
            let (words, rest) = cells.split_at_mut(whole);
            // SAFETY: these pixels lie within the source, and no word reaches past the last.
            unsafe {
                let first = source.at::<T>(y, x, 0).cast::<[T; CHANNELS]>();
                for (index, cell) in words.iter_mut().enumerate() {
                    *cell = first.add(index).cast::<[u32; WORDS]>().read_unaligned();
                }
                for (x, cell) in (x + whole as i64..).zip(rest) {
                    *cell = Self::words(&array::from_fn(|it| *source.at(y, x, it as i64)));
                }
            }
        }
        true
    }

    /// Pixels along a row of the tile, of which the first lies at this y and x of the square.
    #[inline(always)]
    fn interpolate(
        job: &Job,
        square: &[[u32; WORDS]],
        first: [f64; 2],
        steps: &[[i32; RUN]; 2],
        pixels: &mut [[u32; WORDS]; RUN],
    ) {
        let [top, left] = first.map(fixed);
        let (mut corners, mut fractions) = ([0; RUN], [[0.0; RUN]; 2]);
        for x in 0..RUN {
            let at = [top + steps[0][x], left + steps[1][x]];
            let corner = (at[0] >> FRACTION) * SQUARE as i32 + (at[1] >> FRACTION);
            corners[x] = (corner as u32).min((SQUARE * (SQUARE - 1) - 2) as u32);
            for (fractions, at) in fractions.iter_mut().zip(at) {
                fractions[x] = (at & ((1 << FRACTION) - 1)) as f32 / (1 << FRACTION) as f32;
            }
        }
        assert_eq!(square.len(), SQUARE * SQUARE);
        let mut pairs = [[[[0; WORDS]; 2]; RUN]; 2];
        for (x, &corner) in corners.iter().enumerate() {
            for (pairs, below) in pairs.iter_mut().zip([0, SQUARE]) {
                // SAFETY: each corner has been limited to leave room for a pair in the next row.
                pairs[x] = unsafe { *square.as_ptr().add(corner as usize + below).cast() };
            }
        }
        let [upper, lower] = &pairs;
        let around = |x: usize| [upper[x][0], upper[x][1], lower[x][0], lower[x][1]];
        let pixels = pixels.iter_mut().enumerate();
        if job.is_nearest != 0 {
            pixels.for_each(|(x, pixel)| *pixel = upper[x][0]);
        } else if CHANNELS.is_multiple_of(2) && job.weights_by_alpha != 0 {
            for (x, pixel) in pixels {
                *pixel = Self::blend(around(x), fractions[0][x], fractions[1][x], true);
            }
        } else {
            for (x, pixel) in pixels {
                *pixel = Self::blend(around(x), fractions[0][x], fractions[1][x], false);
            }
        }
    }

    #[inline(always)]
    fn words(samples: &[T; CHANNELS]) -> [u32; WORDS] {
        let mut words = [0; WORDS];
        bytemuck::cast_slice_mut(&mut words)[..CHANNELS].copy_from_slice(samples);
        words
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
    fn blend(corners: [[u32; WORDS]; 4], down: f32, right: f32, by_alpha: bool) -> [u32; WORDS] {
        let (up, left) = (1.0 - down, 1.0 - right);
        let mut weights = [up * left, up * right, down * left, down * right];
        let last = Self::mix(&corners, &weights, CHANNELS - 1);
        if by_alpha {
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
        pixel
    }

    #[inline(always)]
    fn mix(corners: &[[u32; WORDS]; 4], weights: &[f32; 4], channel: usize) -> f32 {
        let mut sum = weights[0] * Self::level(&corners[0], channel);
        for corner in 1..4 {
            sum = weights[corner].mul_add(Self::level(&corners[corner], channel), sum);
        }
        sum
    }

    /// # Safety
    /// The pixels from this one on lie within the target, and nothing else uses them meanwhile.
    #[inline(always)]
    unsafe fn write(job: &Job, (y, x): (i64, i64), pixels: &[[u32; WORDS]]) {
        let target = &job.target;
        let (words, rest) = pixels.split_at(Self::moved_as_words(target, pixels.len()));
        // SAFETY: the caller vouches for the pixels, and no word reaches past the last. What a word
        // spills into the next pixels is overwritten by them.
        unsafe {
            let first = target.at::<T>(y, x, 0).cast::<[T; CHANNELS]>();
            for (index, &pixel) in words.iter().enumerate() {
                first.add(index).cast::<[u32; WORDS]>().write_unaligned(pixel);
            }
            for (x, pixel) in (x + words.len() as i64..).zip(rest) {
                let samples = &bytemuck::cast_slice::<_, T>(pixel)[..CHANNELS];
                (0..)
                    .zip(samples)
                    .for_each(|(channel, &sample)| *target.at(y, x, channel) = sample);
            }
        }
    }
}
