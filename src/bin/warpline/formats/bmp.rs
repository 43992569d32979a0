//! Windows bitmaps.

use std::io::{Cursor, Write};

use anyhow::{Context, Result};
use image::ImageDecoder;
use image::codecs::bmp::{BmpDecoder, BmpEncoder};

use super::extent::Extent;
use super::layout::Layout;
use super::metadata::Density;
use super::raster::Raster;
use super::source::TRUNCATED;
use crate::memory;
use crate::notes::Note;

const OS2_HEADER_SIZE: u32 = 12;
/// Where the other headers have the pixels to a metre, across and down.
const DENSITY: usize = 38;

fn long(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub fn read<'a>(bytes: &[u8]) -> Result<Raster<'a>> {
    let decoder = BmpDecoder::new(Cursor::new(bytes))?;
    let extent = Extent::new(decoder.dimensions())?;
    extent.ensure_backed(bytes.len(), least_size(bytes, extent).context(TRUNCATED)?)?;
    extent.decode_with(decoder)
}

/// The smallest that the file can be, from header fields that the decoder keeps to itself.
fn least_size(bytes: &[u8], extent: Extent) -> Option<u64> {
    const RUN_LENGTH_CODINGS: [u32; 2] = [1, 2];
    let short = |at: usize| Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let long = |at| long(bytes, at);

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

/// `note` hears of a colour profile, which the encoder cannot write.
pub fn read_density(bytes: &[u8], note: &Note<'_>) -> Result<Option<Density>> {
    const HEADER_SIZE_WITH_PROFILE: u32 = 124;
    let header = long(bytes, 14);
    if header == Some(HEADER_SIZE_WITH_PROFILE) && bytes.get(70..74) == Some(b"DEBM") {
        note.ensure_kept("its colour profile cannot be carried over")?;
    }
    let counts = [0, 4].map(|at| long(bytes, DENSITY + at).unwrap_or(0).into());
    Ok(Density::new(counts, Some(1.0)).filter(|_| header != Some(OS2_HEADER_SIZE)))
}

pub fn set_density(encoded: &mut [u8], density: Density) {
    if let Some(counts) = density.unit.and(density.whole(1.0, i32::MAX as u32)) {
        encoded[DENSITY..DENSITY + 8].copy_from_slice(counts.map(u32::to_le_bytes).as_flattened());
    }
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
