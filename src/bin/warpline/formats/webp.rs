//! WebP. Of an animation, the first frame is read.

use std::io::{Cursor, Write};

use anyhow::{Context, Result};
use image::ImageDecoder;
use image::codecs::webp::{WebPDecoder, WebPEncoder};

use super::extent::Extent;
use super::layout::Layout;
use super::raster::Raster;
use super::source::TRUNCATED;
use crate::memory;
use crate::notes::Note;

/// The most that the codec takes for itself: a frame and a canvas, both RGBA, and their planes.
const SCRATCH_PER_PIXEL: usize = 10;

pub fn read<'a>(bytes: &[u8], note: &Note<'_>) -> Result<Raster<'a>> {
    let (frames, rest) = walk_chunks(bytes)?;
    if frames > 1 {
        note.omit("only the first frame was read")?;
    }
    note.omit_rest(rest, "picture")?;
    let decoder = WebPDecoder::new(Cursor::new(bytes))?;
    let extent = Extent::new(decoder.dimensions())?;
    memory::ensure_available(&[extent.height, extent.width, 4 + SCRATCH_PER_PIXEL])?;
    extent.decode_with(decoder)
}

/// The frames of an animation, and what follows the file's chunks.
///
/// A flat picture of any size takes a few dozen bytes, so only the stated lengths can be checked.
/// The decoder allocates by them without looking.
fn walk_chunks(bytes: &[u8]) -> Result<(usize, &[u8])> {
    let (riff, rest) = split_chunk(bytes).context(TRUNCATED)?;
    let (mut chunks, mut frames) = (riff.strip_prefix(b"WEBP").context(TRUNCATED)?, 0);
    while !chunks.is_empty() {
        frames += usize::from(chunks.starts_with(b"ANMF"));
        (_, chunks) = split_chunk(chunks).context(TRUNCATED)?;
    }
    Ok((frames, rest))
}

/// The content of the first chunk, and what follows its padding.
fn split_chunk(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&[.., a, b, c, d], rest) = bytes.split_first_chunk::<8>()?;
    let (content, rest) = rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)?;
    Some((content, rest.get(content.len() % 2..).unwrap_or_default()))
}

pub fn write(out: impl Write, layout: Layout, samples: &[u8]) -> Result<()> {
    memory::ensure_available(&[layout.height, layout.width, SCRATCH_PER_PIXEL])?;
    layout.encode_with(WebPEncoder::new_lossless(out), samples)
}
