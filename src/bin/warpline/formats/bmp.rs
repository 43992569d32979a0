//! Windows bitmaps.

use std::io::{Cursor, Write};

use anyhow::{Context, Result};
use image::ImageDecoder;
use image::codecs::bmp::{BmpDecoder, BmpEncoder};

use super::extent::Extent;
use super::layout::Layout;
use super::raster::Raster;
use super::source::TRUNCATED;
use crate::memory;

pub fn read<'a>(bytes: &[u8]) -> Result<Raster<'a>> {
    let decoder = BmpDecoder::new(Cursor::new(bytes))?;
    let extent = Extent::new(decoder.dimensions())?;
    extent.ensure_backed(bytes.len(), least_size(bytes, extent).context(TRUNCATED)?)?;
    extent.decode_with(decoder)
}

/// The smallest that the file can be, from header fields that the decoder keeps to itself.
fn least_size(bytes: &[u8], extent: Extent) -> Option<u64> {
    const OS2_HEADER_SIZE: u32 = 12;
    const RUN_LENGTH_CODINGS: [u32; 2] = [1, 2];
    let short = |at: usize| Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let long = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));

    let (bits_per_pixel, run_lengths) = match long(14)? {
        OS2_HEADER_SIZE => (short(24)?, false),
        _ => (short(28)?, RUN_LENGTH_CODINGS.contains(&long(30)?)),
    };
    let data = if run_lengths {
        // The stated size, but no less than a byte for each row.
        u64::from(long(34)?).max(extent.height as u64)
    } else {
        extent.pixels() * u64::from(bits_per_pixel) / 8
    };
    Some(u64::from(long(10)?) + data)
}

pub fn write(mut out: impl Write, layout: Layout, samples: &[u8]) -> Result<()> {
    let encoder = BmpEncoder::new(&mut out);
    if layout.channels != 2 {
        return layout.encode_with(encoder, samples);
    }
    // BMP has alpha only beside colour, and the encoder would drop it.
    let pixels = samples.as_chunks().0.iter().map(|&[grey, alpha]| [grey, grey, grey, alpha]);
    Layout { channels: 4, ..layout }.encode_with(encoder, memory::collect(pixels)?.as_flattened())
}

/// The size of the file that [`write`] makes, or a little more.
pub fn size_of_file(layout: Layout) -> u64 {
    const HEADERS_AND_PALETTE: u64 = 2048;
    let channels = if layout.has_alpha() { 4 } else { layout.channels };
    let row = (layout.width * channels).next_multiple_of(4);
    HEADERS_AND_PALETTE + row as u64 * layout.height as u64
}
