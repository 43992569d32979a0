//! Netpbm's PBM, PGM, PPM and PAM. The header's greatest value is white, so it becomes 255 or 65,535.

use std::io::{Read, Write};

use anyhow::Result;
use image::ImageDecoder;
use image::codecs::pnm::{PnmDecoder, PnmSubtype, SampleEncoding};

use super::Raster;
use super::encode::Layout;
use super::picture::Extent;

/// PAM's names for 1 to 4 channels.
const TUPLE_TYPES: [&str; 4] = ["GRAYSCALE", "GRAYSCALE_ALPHA", "RGB", "RGB_ALPHA"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Pgm,
    Ppm,
    Pam,
    /// Written as PGM or PPM, whichever suits the channels.
    Any,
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
    Ok(match untyped.map(|pam| pam.depth as usize) {
        Some(depth @ 1..=4) => (format!("P7\nTUPLTYPE {}", TUPLE_TYPES[depth - 1]), &bytes[2..]),
        _ => (String::new(), bytes),
    })
}

pub fn write(kind: Kind, mut out: impl Write, layout: Layout, samples: &[u8]) -> Result<()> {
    let Layout { width, height, channels, depth } = layout;
    let white = if layout.is_deep() { u16::MAX } else { u8::MAX.into() };
    match (kind, channels) {
        (Kind::Pam, _) => {
            writeln!(out, "P7\nWIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\nMAXVAL {white}")?;
            writeln!(out, "TUPLTYPE {}\nENDHDR", TUPLE_TYPES[channels - 1])?;
        }
        (Kind::Pgm | Kind::Any, 1) => writeln!(out, "P5\n{width} {height}\n{white}")?,
        _ => writeln!(out, "P6\n{width} {height}\n{white}")?,
    }
    let samples = layout.big_endian(samples)?;
    if (kind, channels) == (Kind::Ppm, 1) {
        let mut tripled = samples.chunks_exact(depth.size()).flat_map(|grey| [grey; 3]);
        return Ok(tripled.try_for_each(|level| out.write_all(level))?);
    }
    Ok(out.write_all(&samples)?)
}
