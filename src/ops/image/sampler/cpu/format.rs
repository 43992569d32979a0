//! Whole pixels in words, and the values between them.

use std::marker::PhantomData;

use crate::Real;
use crate::ops::image::Image;
use crate::ops::image::sampler::job::Job;

/// Adding this to a float leaves its nearest integer in the low bits, which is faster than `as`.
const ROUNDER: f32 = (1 << 23) as f32;

#[inline(always)]
fn between(a: f32, b: f32, fraction: f32) -> f32 {
    fraction.mul_add(b, (1.0 - fraction) * a)
}

/// The function of that name in the [`Format`] of samples of that many bytes, and that many channels.
macro_rules! by_format {
    ($bytes:expr, $channels:expr, $function:ident) => {
        match ($bytes, $channels) {
            (1, 1) => Format::<u8, 1, 1>::$function,
            (1, 2) => Format::<u8, 2, 1>::$function,
            (1, 3) => Format::<u8, 3, 1>::$function,
            (1, _) => Format::<u8, 4, 1>::$function,
            (2, 1) => Format::<u16, 1, 1>::$function,
            (2, 2) => Format::<u16, 2, 1>::$function,
            (2, 3) => Format::<u16, 3, 2>::$function,
            (2, _) => Format::<u16, 4, 2>::$function,
            (_, 1) => Format::<f32, 1, 1>::$function,
            (_, 2) => Format::<f32, 2, 2>::$function,
            (_, 3) => Format::<f32, 3, 3>::$function,
            (_, _) => Format::<f32, 4, 4>::$function,
        }
    };
}
pub(super) use by_format;

/// Pixels of `CHANNELS` samples, whose bytes are held at the start of `WORDS` words.
/// Whole words let the blend be vectorised across pixels.
pub(super) struct Format<T, const CHANNELS: usize, const WORDS: usize>(PhantomData<T>);

impl<T: Real, const CHANNELS: usize, const WORDS: usize> Format<T, CHANNELS, WORDS> {
    const BITS: usize = 8 * size_of::<T>();

    #[inline(always)]
    pub fn fill(job: &Job) -> [u32; WORDS] {
        std::array::from_fn(|word| job.fill[word])
    }

    /// How many of a run of pixels can be moved as whole words, which overlap the next pixels.
    #[inline(always)]
    pub fn moved_as_words(image: &Image, pixels: usize) -> usize {
        let overlapped = (4 * WORDS).div_ceil(CHANNELS * size_of::<T>()) - 1;
        if image.has_packed_rows() { pixels.saturating_sub(overlapped) } else { 0 }
    }

    #[inline(always)]
    pub fn words(samples: &[T; CHANNELS]) -> [u32; WORDS] {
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
        (pixel[word] >> shift & u32::MAX >> (32 - Self::BITS)) as i32 as f32
    }

    /// The corners go row by row. `down` and `right` are fractions of a pixel from the first.
    #[inline(always)]
    pub fn blend(
        corners: [[u32; WORDS]; 4],
        down: f32,
        right: f32,
        by_alpha: bool,
    ) -> [u32; WORDS] {
        if Self::BITS == 32 {
            return Self::blend_floats(corners, down, right, by_alpha);
        }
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
            pixel[word] |= ((level + ROUNDER).to_bits() & u32::MAX >> (32 - Self::BITS)) << shift;
        }
        pixel
    }

    /// Along one axis at a time. Four weights would not add up to 1 once they were rounded, so ones
    /// would not give 1, and the greatest numbers would overflow.
    #[inline(always)]
    fn blend_floats(
        corners: [[u32; WORDS]; 4],
        down: f32,
        right: f32,
        by_alpha: bool,
    ) -> [u32; WORDS] {
        // The fraction along the upper row, along the lower, and between the two.
        let (mut fractions, mut pixel) = ([right, right, down], [0; WORDS]);
        for channel in (0..WORDS).rev() {
            let level = |corner: usize| f32::from_bits(corners[corner][channel]);
            let upper = between(level(0), level(1), fractions[0]);
            let lower = between(level(2), level(3), fractions[1]);
            let both = between(upper, lower, fractions[2]);
            pixel[channel] = both.to_bits();
            if by_alpha && channel + 1 == WORDS {
                // For the colours, each fraction becomes the second side's share of the alpha.
                let share = |fraction: f32, second: f32, all: f32| {
                    if (all == 0.0) | (both == 0.0) { fraction } else { fraction * second / all }
                };
                fractions = [
                    share(right, level(1), upper),
                    share(right, level(3), lower),
                    share(down, lower, both),
                ];
            }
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
    pub unsafe fn write(target: &Image, (y, x): (i64, i64), pixels: &[[u32; WORDS]]) {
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
