//! Gathers a TIFF's strips or tiles, planar or interleaved, into one array of samples.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use image::metadata::Orientation;
use tiff::decoder::IfdDecoder;
use tiff::tags::{ByteOrder, CompressionMethod, Tag};

use super::codec::Codec;
use super::colour::Colours;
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
    pub colours: Colours,
    /// How it is turned upright.
    pub orientation: Orientation,
    file: &'a [u8],
    /// Where each strip or tile lies in the file.
    chunks: Vec<Range<usize>>,
    chunk_height: usize,
}

impl<'a> Page<'a> {
    /// Reads how the samples are stored, but not yet what they mean.
    pub fn read(tags: &mut IfdDecoder<'_>, file: &'a [u8], order: ByteOrder) -> Result<Self> {
        let size =
            (tags.get_tag_unsigned(Tag::ImageWidth)?, tags.get_tag_unsigned(Tag::ImageLength)?);
        let extent @ Extent { width, height } = Extent::new(size)?;
        let samples = usize::from(tags.find_tag_unsigned(Tag::SamplesPerPixel)?.unwrap_or(1_u16));
        let is_tiled = tags.find_entry(Tag::TileOffsets).is_some();
        let mut side = |tag, whole| {
            anyhow::Ok(tags.find_tag_unsigned::<u32>(tag)?.map_or(whole, |side| side as usize))
        };
        let (wide, high) = match is_tiled {
            true => (side(Tag::TileWidth, 0)?, side(Tag::TileLength, 0)?),
            false => (width, side(Tag::RowsPerStrip, height)?),
        };
        ensure!(samples.min(wide).min(high) > 0, "its strips or tiles have no samples");

        let row = RowFormat::read(tags, wide, samples, order)?;
        let (codec, chunks) = (Codec::read(tags, row)?, chunks(tags, file)?);
        let needed = width.div_ceil(wide) * height.div_ceil(high) * (samples / row.samples);
        ensure!(chunks.len() == needed, "it has {} of {needed} strips or tiles", chunks.len());
        let (colours, orientation) = (Colours::default(), Orientation::NoTransforms);
        Ok(Self {
            extent,
            samples,
            row,
            codec,
            colours,
            orientation,
            file,
            chunks,
            chunk_height: high,
        })
    }

    pub fn sample_count(&self) -> usize {
        self.extent.pixels() as usize * self.samples
    }

    /// The fewest bytes that the stored strips or tiles can take.
    pub fn least_size(&self) -> u64 {
        let pixels: u64 = self.present().map(|(_, _, ys, xs)| (ys.len() * xs.len()) as u64).sum();
        pixels * (self.row.samples * self.row.bits) as u64 / 8 / self.codec.best_ratio
    }

    pub fn is_sparse(&self) -> bool {
        self.present().count() < self.chunks.len()
    }

    /// The bytes from a page's start to that of the next, where one directory stands for them all.
    fn stride(&self) -> usize {
        self.row.size() * self.extent.height * (self.samples / self.row.samples)
    }

    /// Whether so many pages can lie one after another from this one on, beside their `directory`.
    /// If they can, but the file ends too soon, that is an error.
    pub fn can_repeat(&self, pages: usize, directory: usize) -> Result<bool> {
        let start = self.chunks[0].start;
        let end = start.saturating_add(pages.saturating_mul(self.stride()));
        let is_plain = self.codec.method == CompressionMethod::None && !self.is_sparse();
        if !is_plain || self.row.width != self.extent.width || (start..end).contains(&directory) {
            return Ok(false);
        }
        let held = (self.file.len() - start) / self.stride();
        ensure!(held >= pages, "{TRUNCATED}: it holds {held} of {pages} pages");
        Ok(true)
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

    /// Fills `image`, which is aligned for them, with the levels of one of the directory's pages.
    pub fn decode(&self, number: usize, image: &mut [u8]) -> Result<()> {
        let size = self.row.scalar.size();
        // A palette's colours take more room than their indices.
        let stored = &mut image[..self.sample_count() * size];
        if self.is_sparse() {
            let blank = self.colours.blank_pixel();
            stored.chunks_exact_mut(blank.len()).for_each(|pixel| pixel.copy_from_slice(&blank));
        }
        self.gather(&self.file[number * self.stride()..], stored)?;
        self.colours.apply(image);
        Ok(())
    }

    fn gather(&self, file: &[u8], image: &mut [u8]) -> Result<()> {
        let Self { extent, row: format, .. } = *self;
        let size = format.scalar.size();
        let (pixel_size, stored_size) = (self.samples * size, format.samples * size);
        let expand = |span: &Range<usize>, rows: &mut [u8]| {
            self.codec.expand(file.get(span.start..).context(TRUNCATED)?, span.len(), format, rows)
        };
        if format.is_plain() && format.width == extent.width && stored_size == pixel_size {
            return self.present().try_for_each(|(span, _, ys, _)| {
                let rows = &mut image[ys.start * format.size()..ys.end * format.size()];
                expand(span, rows).map(|()| format.make_native(rows))
            });
        }

        let mut chunk = memory::zeroed(&[self.chunk_height.min(extent.height), format.size()])?;
        // Words keep every type of sample aligned.
        let mut words = memory::zeroed::<u64>(&[(format.width * stored_size).div_ceil(8)])?;
        let row = &mut bytemuck::cast_slice_mut(&mut words)[..format.width * stored_size];
        for (span, plane, ys, xs) in self.present() {
            let chunk = &mut chunk[..ys.len() * format.size()];
            expand(span, chunk)?;
            for (y, stored) in ys.zip(chunk.chunks_exact_mut(format.size())) {
                format.restore(stored, row);
                let start = (y * extent.width + xs.start) * pixel_size;
                let pixels = &mut image[start..][..xs.len() * pixel_size];
                if stored_size == pixel_size {
                    pixels.copy_from_slice(&row[..pixels.len()]);
                    continue;
                }
                for (pixel, sample) in pixels.chunks_mut(pixel_size).zip(row.chunks(size)) {
                    pixel[plane * size..][..size].copy_from_slice(sample);
                }
            }
        }
        Ok(())
    }
}

pub fn chunks(tags: &mut IfdDecoder<'_>, file: &[u8]) -> Result<Vec<Range<usize>>> {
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
