//! JPEG. The decoder is called directly, because `image` paints over whatever is missing.

use std::io::Write;

use anyhow::{Context, Error, Result, anyhow, bail};
use image::codecs::jpeg::JpegEncoder;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::Raster;
use super::encode::Layout;
use super::picture::{CMYK, Extent, TRUNCATED};

const QUALITY: u8 = 95;

pub fn read<'a>(bytes: &[u8]) -> Result<Raster<'a>> {
    // Stray bytes between header segments are common and harmless; faults in the pixels are not.
    let lenient = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), lenient);
    decoder.decode_headers().map_err(describe)?;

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
    let raster = extent.decode(colour.num_components(), false, |samples| {
        decoder.decode_into(samples).map_err(describe)
    })?;
    Ok(raster.upright_by_exif(decoder.exif().map(Vec::as_slice)))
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
