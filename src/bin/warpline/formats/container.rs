//! Takes metadata out of the pictures other than TIFF, and puts it into newly encoded ones.

use std::io::Write;

use anyhow::{Context, Result};
use img_parts::jpeg::{Jpeg, JpegSegment, markers};
use img_parts::png::{Png, PngChunk};
use img_parts::riff::{RiffChunk, RiffContent};
use img_parts::{Bytes, DynImage, ImageEXIF, ImageICC};

use super::layout::Layout;
use super::metadata::{Density, Metadata};
use super::picture::PictureFormat;
use super::text::Cursor;
use super::{bmp, pnm};
use crate::memory;
use crate::notes::Note;

const PNG_DENSITY: [u8; 4] = *b"pHYs";
/// The chunks that PNG does not mark as safe to copy, but that hold for a result too.
const PNG_CHUNKS: [&[u8]; 9] =
    [b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI", b"tIME", b"sCAL", b"pCAL"];
const JFIF: &[u8] = b"JFIF\0";
/// The starts of the JPEG segments that describe the old encoding, or that are carried apart.
const JPEG_LABELS: [&[u8]; 6] = [JFIF, b"JFXX\0", b"Adobe", b"MPF\0", b"Exif\0", b"ICC_PROFILE\0"];
const WEBP_XMP: [u8; 4] = *b"XMP ";

/// `note` hears of metadata that cannot be carried over.
pub fn read(format: PictureFormat, bytes: &[u8], note: &Note<'_>) -> Result<Metadata> {
    let mut metadata = Metadata { format: Some(format), ..Metadata::default() };
    match format {
        PictureFormat::Bmp => metadata.density = bmp::read_density(bytes, note)?,
        PictureFormat::Pnm(_) => {
            metadata.blocks.extend(pnm::comments(bytes)?.iter().map(|it| ([0; 4], it.to_vec())));
        }
        _ => match DynImage::from_bytes(memory::collect(bytes.iter().copied())?.into()) {
            Ok(Some(file)) => read_parts(&file, &mut metadata),
            // The decoder says what is wrong, if it harms the pixels.
            _ => note.ensure_kept("its metadata is damaged")?,
        },
    }
    Ok(metadata)
}

fn read_parts(file: &DynImage, metadata: &mut Metadata) {
    // Some writers carry JPEG's label over into PNG.
    metadata.exif = file.exif().map(|it| it.strip_prefix(b"Exif\0\0").unwrap_or(&it).to_vec());
    metadata.profile = file.icc_profile().map(|profile| profile.to_vec());
    match file {
        DynImage::Png(png) => {
            metadata.density = png_density(png);
            let is_copied = |name: [u8; 4]| match &name {
                b"eXIf" | &PNG_DENSITY => false,
                _ => name[3].is_ascii_lowercase() || PNG_CHUNKS.contains(&&name[..]),
            };
            let chunks = png.chunks().iter().filter(|chunk| is_copied(chunk.kind()));
            metadata.blocks.extend(chunks.map(|it| (it.kind(), it.contents().to_vec())));
        }
        DynImage::Jpeg(jpeg) => {
            metadata.density = jpeg_density(jpeg);
            let segments = jpeg.segments().iter().filter(|it| match it.marker() {
                markers::APP0..=markers::APP15 => {
                    !JPEG_LABELS.iter().any(|label| it.contents().starts_with(label))
                }
                other => other == markers::COM,
            });
            metadata.blocks.extend(segments.map(|it| ([it.marker(); 4], it.contents().to_vec())));
        }
        DynImage::WebP(webp) => {
            let packets = webp.chunks_by_id(WEBP_XMP).filter_map(|chunk| chunk.content().data());
            metadata.blocks.extend(packets.map(|packet| (WEBP_XMP, packet.to_vec())));
        }
    }
}

fn png_density(png: &Png) -> Option<Density> {
    let (&[x, y], &[unit]) = png.chunk_by_type(PNG_DENSITY)?.contents().as_chunks() else {
        return None;
    };
    Density::new([x, y].map(|it| u32::from_be_bytes(it).into()), (unit == 1).then_some(1.0))
}

fn jpeg_density(jpeg: &Jpeg) -> Option<Density> {
    let header = jpeg.segments().iter().find_map(|it| it.contents().strip_prefix(JFIF))?;
    let &[_, _, unit, a, b, c, d] = header.first_chunk()?;
    let unit = *[None, Some(Density::INCH), Some(Density::CENTIMETRE)].get(usize::from(unit))?;
    Density::new([[a, b], [c, d]].map(|it| u16::from_be_bytes(it).into()), unit)
}

/// Writes an `encoded` picture with as much of the metadata as its format holds.
pub fn write(
    (format, layout): (PictureFormat, Layout),
    mut encoded: Vec<u8>,
    metadata: &Metadata,
    out: &mut impl Write,
) -> Result<()> {
    let is_own = metadata.format.is_some_and(|it| it.is_like(format));
    let blocks = metadata.blocks.iter().filter(|_| is_own);
    if format == PictureFormat::Bmp {
        metadata.density.inspect(|&density| bmp::set_density(&mut encoded, density));
    }
    if let PictureFormat::Bmp | PictureFormat::Pnm(_) = format {
        // Comments follow the first line of a PNM, and a BMP has none.
        let mut rest = Cursor::new(&encoded);
        rest.next_line();
        out.write_all(&encoded[..rest.at])?;
        for (_, line) in blocks {
            out.write_all(&[line, &b"\n"[..]].concat())?;
        }
        return Ok(out.write_all(rest.rest())?);
    }

    let mut file = DynImage::from_bytes(encoded.into())?.context("the encoder wrote no picture")?;
    let blocks = blocks.map(|(name, block)| (*name, Bytes::from(block.clone())));
    match &mut file {
        DynImage::Png(png) => {
            let chunks = metadata.density.and_then(png_density_chunk).into_iter().chain(blocks);
            png.chunks_mut().splice(1..1, chunks.map(|(name, it)| PngChunk::new(name, it)));
        }
        DynImage::Jpeg(jpeg) => {
            // The encoder's first segment is its JFIF header.
            let header = metadata.density.and_then(jfif_header);
            let replaced = usize::from(header.is_none())..1;
            let segments = header.into_iter().chain(blocks);
            let segments = segments.map(|(name, it)| JpegSegment::new_with_contents(name[0], it));
            jpeg.segments_mut().splice(replaced, segments);
        }
        DynImage::WebP(webp) => {
            let chunks = blocks.map(|(name, it)| RiffChunk::new(name, RiffContent::Data(it)));
            webp.chunks_mut().extend(chunks);
        }
    }
    // WebP stores grey as RGB.
    let channels = if format == PictureFormat::WebP { 3 } else { layout.channels };
    file.set_exif(metadata.exif.clone().map(Bytes::from));
    let profile = metadata.profile_for(Layout { channels, ..layout });
    file.set_icc_profile(profile.map(Bytes::copy_from_slice));
    file.encoder().write_to(out)?;
    Ok(())
}

fn png_density_chunk(density: Density) -> Option<([u8; 4], Bytes)> {
    let [x, y] = density.whole(1.0, i32::MAX as u32)?.map(u32::to_be_bytes);
    Some((PNG_DENSITY, [&x[..], &y, &[density.unit.is_some().into()]].concat().into()))
}

fn jfif_header(density: Density) -> Option<([u8; 4], Bytes)> {
    let (code, unit) = match density.unit {
        Some(Density::CENTIMETRE) => (2, Density::CENTIMETRE),
        other => (other.is_some().into(), Density::INCH),
    };
    let [x, y] = density.whole(unit, u16::MAX.into())?.map(|count| (count as u16).to_be_bytes());
    Some(([markers::APP0; 4], [JFIF, &[1, 2, code], &x, &y, &[0, 0]].concat().into()))
}
