//! Gathers a TIFF's strips or tiles, planar or interleaved, into one array of samples.

use anyhow::{Context, Result, bail, ensure};
use tiff::decoder::ChunkType;
use tiff::tags::{CompressionMethod, PlanarConfiguration, SampleFormat, Tag};

use super::Decoder;
use crate::formats::picture::{DEFLATE_RATIO, Extent, TRUNCATED};
use crate::formats::scalar::Scalar;
use crate::memory;

/// How a page's samples are stored.
pub struct Layout {
    pub extent: Extent,
    /// How many each pixel has.
    pub samples: usize,
    pub bits: usize,
    /// The type of a decoded sample; those of under 8 bits take a byte each.
    pub scalar: Scalar,
    pub compression: CompressionMethod,
    planar: bool,
    low_bit_first: bool,
}

impl Layout {
    /// Reads the tags, and checks that the file is large enough for what they promise.
    pub fn read(decoder: &mut Decoder<'_>, file_size: usize) -> Result<Self> {
        let extent = Extent::new(decoder.dimensions()?)?;
        // Each of these tags is 1 when absent, and has one value for all samples.
        let mut value_of = |tag| {
            let values = decoder.find_tag_unsigned_vec::<u16>(tag)?;
            anyhow::Ok(values.and_then(|all| all.first().copied()).unwrap_or(1))
        };
        let bits = value_of(Tag::BitsPerSample)?.into();
        let format = SampleFormat::from_u16_exhaustive(value_of(Tag::SampleFormat)?);
        let layout = Self {
            extent,
            samples: value_of(Tag::SamplesPerPixel)?.into(),
            bits,
            scalar: scalar(format, bits)
                .with_context(|| format!("{bits}-bit {format:?} samples are not supported"))?,
            compression: CompressionMethod::from_u16_exhaustive(value_of(Tag::Compression)?),
            planar: value_of(Tag::PlanarConfiguration)? == PlanarConfiguration::Planar.to_u16(),
            low_bit_first: value_of(Tag::FillOrder)? == 2,
        };
        layout.ensure_backed(decoder, file_size)?;
        Ok(layout)
    }

    fn ensure_backed(&self, decoder: &mut Decoder<'_>, file_size: usize) -> Result<()> {
        let (offsets, sizes) = match decoder.get_chunk_type() {
            ChunkType::Strip => (Tag::StripOffsets, Tag::StripByteCounts),
            ChunkType::Tile => (Tag::TileOffsets, Tag::TileByteCounts),
        };
        let offsets = decoder.get_tag_u64_vec(offsets)?;
        for (offset, size) in offsets.into_iter().zip(decoder.get_tag_u64_vec(sizes)?) {
            ensure!(offset.saturating_add(size) <= file_size as u64, TRUNCATED);
        }

        let best_ratio = match self.compression {
            CompressionMethod::None => 1,
            CompressionMethod::PackBits => 64,
            CompressionMethod::Deflate | CompressionMethod::OldDeflate => DEFLATE_RATIO,
            // A code of 12 bits stands for under 4,096 bytes.
            CompressionMethod::LZW => 2731,
            // A bit for each 8×8 block of three channels.
            CompressionMethod::ModernJPEG => 8 * 64 * 3,
            // A bit for each row.
            CompressionMethod::Fax4 => self.extent.width as u64,
            other => bail!("{other:?} compression is not supported; use LZW or Deflate"),
        };
        let stored_bytes = self.extent.pixels() * (self.samples * self.bits) as u64 / 8;
        self.extent.ensure_backed(file_size, stored_bytes / best_ratio)
    }

    /// Fills `image` with the first `channels` samples of every pixel, interleaved.
    pub fn decode(
        &self,
        decoder: &mut Decoder<'_>,
        channels: usize,
        image: &mut [u8],
    ) -> Result<()> {
        decoder.inner().reverse_bits = self.low_bit_first;
        let Extent { width, height } = self.extent;
        let (chunk_width, chunk_height) = decoder.chunk_dimensions();
        let (chunk_width, chunk_height) = (chunk_width as usize, chunk_height as usize);
        let across = width.div_ceil(chunk_width);
        let per_plane = across * height.div_ceil(chunk_height);
        let (planes, stored, kept) = match self.planar {
            true => (channels, 1, 1),
            false => (1, self.samples, channels),
        };
        let size = self.scalar.size();
        let pixel_size = channels * size;
        let row_size = |columns: usize| (columns * stored * self.bits).div_ceil(8);

        // Past the first plane the decoder also returns the padding below the last tiles.
        let most_rows = match decoder.get_chunk_type() {
            ChunkType::Strip => chunk_height.min(height),
            ChunkType::Tile => chunk_height,
        };
        let mut chunk = memory::zeroed(&[most_rows, row_size(chunk_width)])?;
        let mut unpacked = memory::zeroed(&[chunk_width.min(width), stored])?;
        if self.compression == CompressionMethod::ModernJPEG {
            memory::ensure_available(&[chunk.len()])?;
        }

        for index in 0..planes * per_plane {
            decoder.read_chunk_bytes(u32::try_from(index)?, &mut chunk)?;
            let (plane, place) = (index / per_plane, index % per_plane);
            let (left, top) = (place % across * chunk_width, place / across * chunk_height);
            let columns = chunk_width.min(width - left);
            let rows = chunk.chunks_exact(row_size(columns));
            for (y, mut row) in (top..height).take(chunk_height).zip(rows) {
                if self.bits < 8 {
                    unpack(row, self.bits, &mut unpacked[..columns * stored]);
                    row = &unpacked[..columns * stored];
                }
                let pixels = &mut image[(y * width + left) * pixel_size..][..columns * pixel_size];
                if stored == channels {
                    pixels.copy_from_slice(row);
                    continue;
                }
                let sources = row.chunks_exact(stored * size);
                for (pixel, source) in pixels.chunks_exact_mut(pixel_size).zip(sources) {
                    pixel[plane * size..][..kept * size].copy_from_slice(&source[..kept * size]);
                }
            }
        }
        Ok(())
    }
}

fn scalar(format: SampleFormat, bits: usize) -> Option<Scalar> {
    let kind = match format {
        SampleFormat::Uint if matches!(bits, 1 | 2 | 4) => return Some(Scalar::U8),
        _ if !bits.is_multiple_of(8) => return None,
        SampleFormat::Uint => 'u',
        SampleFormat::Int => 'i',
        SampleFormat::IEEEFP => 'f',
        _ => return None,
    };
    Scalar::from_code(&format!("{kind}{}", bits / 8))
}

/// Spreads samples of 1, 2 or 4 bits, the first in the highest bits, over a byte each.
fn unpack(packed: &[u8], bits: usize, samples: &mut [u8]) {
    for (index, sample) in samples.iter_mut().enumerate() {
        let start = index * bits;
        *sample = packed[start / 8] << (start % 8) >> (8 - bits);
    }
}
