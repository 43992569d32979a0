//! Windows bitmaps.

use std::io::{Cursor, Write};

use anyhow::{Context, Result};
use image::codecs::bmp::{BmpDecoder, BmpEncoder};
use image::{ExtendedColorType, ImageDecoder};

use super::Raster;
use super::picture::{Extent, TRUNCATED};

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

pub fn write_grey(mut out: impl Write, width: u32, height: u32, pixels: &[u8]) -> Result<()> {
    Ok(BmpEncoder::new(&mut out).encode(pixels, width, height, ExtendedColorType::L8)?)
}
