//! How a decompressed row of a TIFF holds its samples: their bits, byte order and predictor.

use std::num::Wrapping;
use std::ops::AddAssign;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use tiff::decoder::IfdDecoder;
use tiff::tags::{ByteOrder, PlanarConfiguration, Predictor, SampleFormat, Tag};

use crate::formats::scalar::Scalar;

#[derive(Clone, Copy)]
pub struct RowFormat {
    /// In pixels, with any that overhang the picture.
    pub width: usize,
    /// How many of a pixel's samples are in this row, and not in other planes.
    pub samples: usize,
    pub bits: usize,
    /// The type of a restored sample.
    pub scalar: Scalar,
    predictor: Predictor,
    swapped: bool,
}

impl RowFormat {
    /// For rows of this `width`, in a page with this many `samples` to a pixel.
    pub fn read(
        tags: &mut IfdDecoder<'_>,
        width: usize,
        samples: usize,
        order: ByteOrder,
    ) -> Result<Self> {
        let swapped = order != ByteOrder::native();
        // Each of these tags is 1 when absent.
        let mut value_of = |tag| {
            let values = tags.find_tag_unsigned_vec::<u16>(tag)?.unwrap_or_default();
            ensure!(values.windows(2).all(|it| it[0] == it[1]), "its bands differ in {tag:?}");
            Ok(values.first().copied().unwrap_or(1))
        };
        let planar = value_of(Tag::PlanarConfiguration)? == PlanarConfiguration::Planar.to_u16();
        let samples = if planar { 1 } else { samples };
        let bits = usize::from(value_of(Tag::BitsPerSample)?);
        let format = SampleFormat::from_u16_exhaustive(value_of(Tag::SampleFormat)?);
        let scalar = match (format, bits) {
            (SampleFormat::Uint, ..=16 | 32 | 64) => Scalar::of_kind('u', bits.div_ceil(8)),
            (SampleFormat::Int, 8 | 16 | 32 | 64) => Scalar::of_kind('i', bits / 8),
            (SampleFormat::IEEEFP, 16 | 32 | 64) => Scalar::of_kind('f', bits / 8),
            _ => None,
        }
        .with_context(|| format!("{bits}-bit {format:?} samples are not supported"))?;
        let predictor =
            Predictor::from_u16(value_of(Tag::Predictor)?).context("its predictor is unknown")?;
        let is_apt = bits % 8 == 0 && (predictor == Predictor::Horizontal || scalar.is_float());
        ensure!(predictor == Predictor::None || is_apt, "its predictor does not suit its samples");
        Ok(Self { width, samples, bits, scalar, predictor, swapped })
    }

    /// In bytes, as stored.
    pub fn size(self) -> usize {
        (self.width * self.samples * self.bits).div_ceil(8)
    }

    /// Whether the stored bytes are the samples', in one order or the other.
    pub fn is_plain(self) -> bool {
        self.bits.is_multiple_of(8) && self.predictor == Predictor::None
    }

    pub fn make_native(self, samples: &mut [u8]) {
        fn reverse_each<const SIZE: usize>(samples: &mut [u8]) {
            samples.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|sample| sample.reverse());
        }
        match self.scalar.size() {
            2 if self.swapped => reverse_each::<2>(samples),
            4 if self.swapped => reverse_each::<4>(samples),
            8 if self.swapped => reverse_each::<8>(samples),
            _ => {}
        }
    }

    /// Fills `row`, which is aligned for them, with native-endian samples.
    pub fn restore(self, stored: &mut [u8], row: &mut [u8]) {
        let size = self.scalar.size();
        if !self.bits.is_multiple_of(8) {
            // The first sample is in the highest bits, whatever the byte order.
            let byte = |at: usize| stored.get(at).copied().unwrap_or(0);
            for (start, sample) in (0..).step_by(self.bits).zip(row.chunks_exact_mut(size)) {
                let window = u32::from_be_bytes([0, 1, 2, 3].map(|next| byte(start / 8 + next)));
                match (sample, window << (start % 8) >> (32 - self.bits)) {
                    ([sample], level) => *sample = level as u8,
                    (sample, level) => sample.copy_from_slice(&(level as u16).to_ne_bytes()),
                }
            }
        } else if self.predictor == Predictor::FloatingPoint {
            // The most significant bytes of all samples come first, then the next, and so on.
            accumulate::<u8>(stored, self.samples);
            for (rank, bytes) in stored.chunks_exact(stored.len() / size).enumerate() {
                let at = if cfg!(target_endian = "big") { rank } else { size - 1 - rank };
                row.chunks_exact_mut(size).zip(bytes).for_each(|(to, &byte)| to[at] = byte);
            }
        } else {
            row.copy_from_slice(stored);
            self.make_native(row);
            if self.predictor == Predictor::Horizontal {
                let sums =
                    [accumulate::<u8>, accumulate::<u16>, accumulate::<u32>, accumulate::<u64>];
                sums[size.ilog2() as usize](row, self.samples);
            }
        }
    }
}

/// Adds to each number the one that is `step` before it.
fn accumulate<T: Pod>(bytes: &mut [u8], step: usize)
where
    Wrapping<T>: AddAssign,
{
    let numbers: &mut [Wrapping<T>] = bytemuck::cast_slice_mut(bytes);
    for at in step..numbers.len() {
        let before = numbers[at - step];
        numbers[at] += before;
    }
}
