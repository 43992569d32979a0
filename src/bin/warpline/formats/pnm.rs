//! Netpbm's PBM, PGM, PPM and PAM. The header's greatest value is white, so it becomes 255 or 65,535.

use std::io::{Read, Write};

use anyhow::Result;
use image::ImageDecoder;
use image::codecs::pnm::{PnmDecoder, PnmSubtype, SampleEncoding};

use super::Raster;
use super::picture::Extent;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Grey,
    Colour,
}

pub fn read<'a>(bytes: &[u8]) -> Result<Raster<'a>> {
    let (start, rest) = with_tuple_type(bytes)?;
    let decoder = PnmDecoder::new(start.as_bytes().chain(rest))?;
    let extent = Extent::new(decoder.dimensions())?;
    let colour = decoder.color_type();
    let least_needed = match decoder.subtype() {
        PnmSubtype::Bitmap(SampleEncoding::Binary) => extent.pixels() / 8,
        _ => extent.pixels() * u64::from(colour.bytes_per_pixel()),
    };
    extent.ensure_backed(bytes.len(), least_needed)?;
    extent.decode_with(decoder)
}

/// The file in two parts, with a TUPLTYPE line added if it is a PAM without one. OpenCV writes
/// those, and the decoder would take their samples for single bytes whatever their size.
fn with_tuple_type(bytes: &[u8]) -> Result<(String, &[u8])> {
    let (_, header) = PnmDecoder::new(bytes)?.into_inner();
    let untyped = header.as_arbitrary().filter(|pam| pam.tupltype.is_none());
    let name = match untyped.map(|pam| pam.depth) {
        Some(1) => "GRAYSCALE",
        Some(2) => "GRAYSCALE_ALPHA",
        Some(3) => "RGB",
        Some(4) => "RGB_ALPHA",
        _ => return Ok((String::new(), bytes)),
    };
    Ok((format!("P7\nTUPLTYPE {name}"), &bytes[2..]))
}

pub fn write_grey(
    kind: Kind,
    mut out: impl Write,
    width: u32,
    height: u32,
    pixels: &[u8],
) -> Result<()> {
    match kind {
        Kind::Grey => {
            writeln!(out, "P5\n{width} {height}\n255")?;
            out.write_all(pixels)?;
        }
        Kind::Colour => {
            writeln!(out, "P6\n{width} {height}\n255")?;
            for &level in pixels {
                out.write_all(&[level; 3])?;
            }
        }
    }
    Ok(())
}
