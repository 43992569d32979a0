//! PNG.

use std::io::{Cursor, Write};

use anyhow::Result;
use png::{BitDepth, ColorType, Compression, Decoder, Encoder, Info, Limits, Transformations};

use super::extent::Extent;
use super::layout::Layout;
use super::raster::Raster;
use super::source::DEFLATE_RATIO;
use crate::memory;
use crate::notes::Note;

pub fn read<'a>(bytes: &[u8], note: &Note<'_>) -> Result<Raster<'a>> {
    let mut file = Cursor::new(bytes);
    let mut decoder = Decoder::new_with_limits(&mut file, Limits { bytes: usize::MAX });
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);

    let header = decoder.read_header_info()?;
    let extent = Extent::new(header.size())?;
    let stored_bytes = extent.pixels() * header.bits_per_pixel() as u64 / 8;
    extent.ensure_backed(bytes.len(), stored_bytes / DEFLATE_RATIO)?;

    let mut reader = decoder.read_info()?;
    // The picture that comes first is one of the frames only if it has a frame's header.
    let Info { animation_control, frame_control, .. } = reader.info();
    if animation_control.is_some_and(|it| it.num_frames > u32::from(frame_control.is_some())) {
        note.omit("only the first frame was read")?;
    }
    let (colour, depth) = reader.output_color_type();
    let deep = depth == BitDepth::Sixteen;
    let raster = extent.decode(colour.samples(), deep, |samples| {
        // The decoder keeps a few rows of its own, which count when a picture is one long row.
        memory::ensure_available(&[extent.height.min(4) * 2, samples.len() / extent.height])?;
        reader.next_frame(samples)?;
        if deep {
            for sample in samples.as_chunks_mut().0 {
                *sample = u16::from_be_bytes(*sample).to_ne_bytes();
            }
        }
        // The decoder heeds the bits of a transparent grey that are beyond the picture's depth.
        let Info { color_type, bit_depth, trns, .. } = reader.info();
        if let (ColorType::Grayscale, Some(&[key])) = (color_type, trns.as_deref()) {
            let top = u8::MAX >> (8 - *bit_depth as u8);
            let pixels = samples.as_chunks_mut().0.iter_mut();
            pixels.filter(|[grey, _]| *grey == (key & top) * (255 / top)).for_each(|it| it[1] = 0);
        }
        Ok(())
    })?;
    reader.finish()?;
    drop(reader);
    note.omit_rest(&bytes[file.position() as usize..], "picture")?;
    Ok(raster)
}

pub fn write(out: impl Write, layout: Layout, samples: &[u8]) -> Result<()> {
    /// Up to this many bytes, good compression takes no time that anyone would notice.
    const SMALL: usize = 4 << 20;
    use ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};

    let (width, height) = layout.size()?;
    let mut encoder = Encoder::new(out, width, height);
    encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][layout.channels - 1]);
    encoder.set_depth(if layout.is_deep() { BitDepth::Sixteen } else { BitDepth::Eight });
    encoder.set_compression(match samples.len() {
        ..=SMALL => Compression::Balanced,
        _ => Compression::Fast,
    });
    let mut writer = encoder.write_header()?;
    let samples = layout.big_endian(samples)?;
    // The encoder gathers its output in a growing buffer.
    memory::ensure_available(&[3, samples.len()])?;
    writer.write_image_data(&samples)?;
    Ok(writer.finish()?)
}
