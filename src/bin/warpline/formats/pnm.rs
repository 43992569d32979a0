//! Netpbm's PBM, PGM, PPM and PAM. The header's greatest value is white, so it becomes 255 or 65,535.

use std::io::Write;

use anyhow::{Result, ensure};
use image::ImageDecoder;
use image::codecs::pnm::{PnmDecoder, PnmSubtype, SampleEncoding};

use super::extent::Extent;
use super::layout::Layout;
use super::raster::Raster;
use super::text::{Cursor, is_line_end};
use crate::notes::Note;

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

pub fn read<'a>(mut bytes: &[u8], note: &Note<'_>) -> Result<Raster<'a>> {
    let raster = read_first(&mut bytes)?;
    note.omit_rest(bytes, "picture")?;
    Ok(raster)
}

/// A file may hold several pictures, one after another. This moves `bytes` past the first.
fn read_first<'a>(bytes: &mut &[u8]) -> Result<Raster<'a>> {
    let (data, header) = PnmDecoder::new(*bytes)?.into_inner();
    let decoder = PnmDecoder::new(&mut *bytes)?;
    let (extent, colour) = (Extent::new(decoder.dimensions())?, decoder.color_type());
    let white = header.maximal_sample();
    let least_needed = match decoder.subtype() {
        PnmSubtype::Bitmap(SampleEncoding::Binary) => extent.pixels() / 8,
        _ => extent.pixels() * u64::from(colour.channel_count()) * (1 + u64::from(white > 255)),
    };
    extent.ensure_backed(data.len(), least_needed)?;
    if white <= 255 || colour.bytes_per_pixel() > colour.channel_count() {
        return extent.decode_with(decoder);
    }
    // OpenCV writes 16-bit PAM without a TUPLTYPE, whose samples the decoder takes for bytes.
    ensure!(white <= 65_535, "its MAXVAL is over 65535");
    *bytes = &data[least_needed as usize..];
    extent.decode(colour.channel_count().into(), true, |samples| {
        for (sample, &stored) in samples.as_chunks_mut().0.iter_mut().zip(data.as_chunks().0) {
            let level = f32::from(u16::from_be_bytes(stored)) * (65_535.0 / white as f32);
            *sample = (level.round() as u16).to_ne_bytes();
        }
        Ok(())
    })
}

/// The comments in a file's header, each from its `#` to the end of its line.
pub fn comments(bytes: &[u8]) -> Result<Vec<&[u8]>> {
    let data = PnmDecoder::new(bytes)?.into_inner().0;
    let (mut header, mut comments) = (Cursor::new(&bytes[..bytes.len() - data.len()]), Vec::new());
    loop {
        header.take_while(|byte| byte != b'#');
        if header.is_at_end() {
            return Ok(comments);
        }
        comments.push(&bytes[header.take_while(|byte| !is_line_end(byte))]);
    }
}

pub fn write(kind: Kind, mut out: impl Write, layout: Layout, samples: &[u8]) -> Result<()> {
    let Layout { width, height, channels, depth, .. } = layout;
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
