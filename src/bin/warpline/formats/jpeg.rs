//! JPEG. The decoder is called directly, because `image` paints over whatever is missing.

use std::io::Write;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use image::codecs::jpeg::JpegEncoder;
use memchr::memmem;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::extent::{CMYK, Extent};
use super::layout::Layout;
use super::raster::Raster;
use super::source::TRUNCATED;
use crate::memory::{self, Buffer};
use crate::notes::Note;

const QUALITY: u8 = 95;
const START_OF_SCAN: &[u8] = b"\xFF\xDA";
/// Bits that are all ones, which no code is, on both sides of a restart marker.
const PADDING: &[u8] = b"\xFF\0\xFF\0\xFF\0\xFF\xD0\xFF\0\xFF\0\xFF\0";
const END_OF_IMAGE: &[u8] = b"\xFF\xD9";

pub fn read<'a>(bytes: &[u8], note: &Note<'_>) -> Result<Raster<'a>> {
    // A stereo pair, a gain map and a motion photo's video each follow the first picture.
    note.omit_rest(after_first_picture(bytes).unwrap_or_default(), "picture")?;
    decode(bytes).or_else(|error| {
        let raster = decode_unended(bytes).ok_or(error)?;
        note.say("the JPEG lacks its end marker, but none of its pixels");
        Ok(raster)
    })
}

fn after_first_picture(bytes: &[u8]) -> Option<&[u8]> {
    // The headers may hold a thumbnail, which has an end marker of its own.
    let scans = bytes.get(open(bytes).ok()?.0.inner_reader().position().ok()? as usize..)?;
    Some(&scans[memmem::find(scans, END_OF_IMAGE)? + END_OF_IMAGE.len()..])
}

fn decode_unended<'a>(bytes: &[u8]) -> Option<Raster<'a>> {
    let (mut decoder, _) = open(bytes).ok().filter(|_| !bytes.ends_with(END_OF_IMAGE))?;
    let (header, data_start) = (decoder.info()?, decoder.inner_reader().position().ok()?);
    // A thumbnail ahead of the first scan has scans of its own.
    let scans = &bytes[memmem::rfind(bytes.get(..data_start as usize)?, START_OF_SCAN)?..];
    if finished_coefficients(scans)? < 64 * usize::from(header.components) {
        return None;
    }
    let ended = |padding| -> Option<Raster<'a>> {
        let (data, mut file) = (bytes.strip_suffix(b"\xFF").unwrap_or(bytes), Buffer::default());
        [data, padding, END_OF_IMAGE].iter().try_for_each(|part| file.write_all(part)).ok()?;
        decode(&file.0).ok()
    };
    // The decoder misses a cut in a progressive scan, but a whole one ignores what follows it.
    let is_whole = |bare: &Raster<'_>| ended(PADDING).is_some_and(|it| it.bytes() == bare.bytes());
    ended(&[]).filter(|bare| !header.sof.is_progressive() || is_whole(bare))
}

/// How many coefficients the scans bring to their last bit. A file that is cut between two scans
/// would otherwise pass for a whole, blurred one.
fn finished_coefficients(scans: &[u8]) -> Option<usize> {
    let finished = memmem::find_iter(scans, START_OF_SCAN).map(|start| {
        let (&channels, rest) = scans.get(start + 4..)?.split_first()?;
        let &[from, to, precision] = rest.get(2 * usize::from(channels)..)?.first_chunk()?;
        Some(usize::from(channels) * (from..=to).len() * usize::from(precision & 15 == 0))
    });
    finished.sum()
}

fn open(bytes: &[u8]) -> Result<(JpegDecoder<ZCursor<&[u8]>>, DecoderOptions)> {
    // Stray bytes between header segments are common and harmless; faults in the pixels are not.
    let lenient = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), lenient);
    decoder.decode_headers().map_err(describe)?;
    Ok((decoder, lenient))
}

/// Fills the rows of a TIFF's strip or tile, whose colours the TIFF's tags explain.
pub fn read_stored_rows(bytes: &[u8], row_size: usize, rows: &mut [u8]) -> Result<()> {
    let (mut decoder, options) = open(bytes)?;
    let (header, colour) = decoder.info().zip(decoder.input_colorspace()).context(TRUNCATED)?;
    let sides = [usize::from(header.height), usize::from(header.width) * colour.num_components()];
    let fits = sides[1] == row_size && sides[0] * row_size >= rows.len();
    ensure!(fits, "the JPEG of a strip or tile has the wrong size");
    // The decoder may keep every coefficient, at two bytes each.
    memory::ensure_available(&[3, sides[0], sides[1]])?;
    let mut samples = memory::zeroed(&sides)?;
    decoder.set_options(options.jpeg_set_out_colorspace(colour));
    decoder.decode_into(&mut samples).map_err(describe)?;
    rows.copy_from_slice(&samples[..rows.len()]);
    Ok(())
}

fn decode<'a>(bytes: &[u8]) -> Result<Raster<'a>> {
    let (mut decoder, lenient) = open(bytes)?;
    let header = decoder.info().context("the header is missing")?;
    let extent = Extent::new((header.width.into(), header.height.into()))?;
    // Each block of 8×8 pixels takes at least one bit.
    extent.ensure_backed(bytes.len(), extent.pixels() / (64 * 8))?;

    let colour = match decoder.input_colorspace() {
        Some(ColorSpace::CMYK | ColorSpace::YCCK) => bail!(CMYK),
        Some(ColorSpace::Luma) => ColorSpace::Luma,
        _ => ColorSpace::RGB,
    };
    decoder.set_options(lenient.set_strict_mode(true).jpeg_set_out_colorspace(colour));
    extent.decode(colour.num_components(), false, |samples| {
        decoder.decode_into(samples).map_err(describe)
    })
}

fn describe(error: DecodeErrors) -> Error {
    match error {
        DecodeErrors::ExhaustedData | DecodeErrors::IoErrors(_) => anyhow!(TRUNCATED),
        other => anyhow!("{}", other.to_string().trim().trim_matches('"')),
    }
}

pub fn write(out: impl Write, layout: Layout, samples: &[u8]) -> Result<()> {
    layout.encode_with(JpegEncoder::new_with_quality(out, QUALITY), samples)
}
