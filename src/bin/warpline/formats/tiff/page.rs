//! Gathers a TIFF's strips or tiles, planar or interleaved, into one array of samples.

use std::io::Cursor;
use std::ops::Range;

use anyhow::{Context, Result};
use tiff::decoder::{Decoder, IfdDecoder};
use tiff::tags::{CompressionMethod, Tag};

use super::codec::Codec;
use super::row::RowFormat;
use crate::formats::extent::Extent;
use crate::formats::source::TRUNCATED;
use crate::memory;

pub struct Page<'a> {
    pub extent: Extent,
    /// How many each pixel has.
    pub samples: usize,
    pub row: RowFormat,
    pub codec: Codec,
    file: &'a [u8],
    /// Where each strip or tile lies in the file.
    chunks: Vec<Range<usize>>,
    chunk_height: usize,
}

impl<'a> Page<'a> {
    /// Reads the tags, and checks that the file is large enough for what they promise.
    pub fn first(decoder: &mut Decoder<Cursor<&[u8]>>, file: &'a [u8]) -> Result<Self> {
        ensure_whole(decoder, file)?;
        let extent = Extent::new(decoder.dimensions()?)?;
        let (row, chunk_height) =
            (RowFormat::read(decoder)?, decoder.chunk_dimensions().1 as usize);
        let mut tags = decoder.image_ifd();
        let samples = tags.find_tag_unsigned(Tag::SamplesPerPixel)?.unwrap_or(1);
        let (codec, chunks) = (Codec::read(&mut tags, row)?, chunks(&mut tags, file)?);
        let page = Self { extent, samples, row, codec, file, chunks, chunk_height };
        let pixels: u64 = page.present().map(|(_, _, ys, xs)| (ys.len() * xs.len()) as u64).sum();
        let stored_bytes = pixels * (row.samples * row.bits) as u64 / 8;
        extent.ensure_backed(file.len(), stored_bytes / page.codec.best_ratio)?;
        Ok(page)
    }

    pub fn is_sparse(&self) -> bool {
        self.present().count() < self.chunks.len()
    }

    /// The span in the file, the plane, the rows and the columns of each chunk that is stored.
    fn present(&self) -> impl Iterator<Item = (&Range<usize>, usize, Range<usize>, Range<usize>)> {
        let (Extent { width, height }, wide, high) =
            (self.extent, self.row.width, self.chunk_height);
        let (across, down) = (width.div_ceil(wide), height.div_ceil(high));
        // Some writers give no size to uncompressed data, which needs none.
        let is_plain = self.codec.method == CompressionMethod::None;
        self.chunks.iter().enumerate().filter_map(move |(at, span)| {
            let (top, left) = (at / across % down * high, at % across * wide);
            let (ys, xs) = (top..height.min(top + high), left..width.min(left + wide));
            let is_stored = !span.is_empty() || (is_plain && span.start > 0);
            is_stored.then_some((span, at / across / down, ys, xs))
        })
    }

    /// Fills `image` with the first `channels` samples of every pixel, interleaved.
    pub fn decode(&self, channels: usize, image: &mut [u8]) -> Result<()> {
        let Self { extent, row: format, .. } = *self;
        let size = format.scalar.size();
        let (pixel_size, stored_size) = (channels * size, format.samples * size);
        let mut chunk = memory::zeroed(&[self.chunk_height.min(extent.height), format.size()])?;
        // Words keep every type of sample aligned.
        let mut words = memory::zeroed::<u64>(&[(format.width * stored_size).div_ceil(8)])?;
        let row = &mut bytemuck::cast_slice_mut(&mut words)[..format.width * stored_size];

        for (span, plane, ys, xs) in self.present().filter(|&(_, plane, ..)| plane < channels) {
            let chunk = &mut chunk[..ys.len() * format.size()];
            self.codec.expand(&self.file[span.start..], span.len(), format, chunk)?;
            for (y, stored) in ys.zip(chunk.chunks_exact_mut(format.size())) {
                format.restore(stored, row);
                let start = (y * extent.width + xs.start) * pixel_size;
                let pixels = &mut image[start..][..xs.len() * pixel_size];
                if stored_size == pixel_size {
                    pixels.copy_from_slice(&row[..pixels.len()]);
                    continue;
                }
                let kept = stored_size.min(pixel_size);
                for (pixel, source) in pixels.chunks_mut(pixel_size).zip(row.chunks(stored_size)) {
                    pixel[plane * size..][..kept].copy_from_slice(&source[..kept]);
                }
            }
        }
        Ok(())
    }
}

/// Checks that the file reaches the end of each page, which decoding the first would not.
fn ensure_whole(decoder: &mut Decoder<Cursor<&[u8]>>, file: &[u8]) -> Result<()> {
    let (mut next, mut block) = (decoder.ifd_pointer(), [0; 4096]);
    while let Some(place) = next {
        let directory = decoder.read_directory(place)?;
        let mut tags = decoder.read_directory_tags(&directory);
        for (tag, _) in directory.iter() {
            let mut at = 0;
            while let Some(length @ 1..) = tags.find_tag_bytes(tag, &mut block, at)? {
                at += length as u64;
            }
        }
        chunks(&mut tags, file)?;
        // A link that leads back may form a loop, so the pages after it go unchecked.
        next = directory.next().filter(|next| next.0 > place.0);
    }
    Ok(())
}

fn chunks(tags: &mut IfdDecoder<'_>, file: &[u8]) -> Result<Vec<Range<usize>>> {
    let mut list = |names: [Tag; 2]| {
        let name = names[usize::from(tags.find_entry(names[0]).is_none())];
        tags.find_tag_unsigned_vec::<usize>(name).map(Option::unwrap_or_default)
    };
    let offsets = list([Tag::StripOffsets, Tag::TileOffsets])?;
    let sizes = list([Tag::StripByteCounts, Tag::TileByteCounts])?;
    let span = |(start, size): (usize, usize)| {
        Some(start..start.checked_add(size).filter(|&end| end <= file.len())?)
    };
    offsets.into_iter().zip(sizes).map(span).collect::<Option<_>>().context(TRUNCATED)
}
