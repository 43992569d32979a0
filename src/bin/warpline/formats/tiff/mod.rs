//! TIFF and BigTIFF. Of several pages, the first is read.
//!
//! The `tiff` crate decompresses strips and tiles; what their samples mean is worked out here.

mod colour;
mod directory;
mod plain;
mod samples;

use std::io::{Seek, Write};

use anyhow::{Result, bail};
use bytemuck::Pod;
use image::metadata::Orientation;
use tiff::decoder::Limits;
use tiff::encoder::colortype::{self, ColorType};
use tiff::encoder::{ImageEncoder, TiffEncoder, TiffKind, TiffValue};
use tiff::tags::{ExtraSamples, Tag};

use self::colour::Colours;
use self::directory::Directory;
use self::plain::PlainSamples;
use self::samples::Layout;
use super::{Raster, Scalar, encode};

type Decoder<'a> = tiff::decoder::Decoder<PlainSamples<'a>>;

pub fn read<'a>(bytes: &[u8], note: &dyn Fn(&str)) -> Result<Raster<'a>> {
    if Directory::first(bytes)?.count_pages()? > 1 {
        note("only the first page was read");
    }
    let (file, photometric) = PlainSamples::new(bytes)?;
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = bytes.len();
    let mut decoder = Decoder::new(file)?.with_limits(limits);

    let layout = Layout::read(&mut decoder, bytes.len())?;
    let colours = Colours::read(&mut decoder, photometric, &layout)?;
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).unwrap_or(None);
    if colours.channels() < layout.samples {
        note("extra channels were left out");
    }

    let extent = layout.extent;
    let sides = [extent.height, extent.width, colours.channels()];
    let stored = Raster::decoded(sides, layout.scalar, note, |samples| {
        layout.decode(&mut decoder, colours.channels(), samples)
    })?;
    Ok(colours.apply(stored)?.upright(orientation.and_then(Orientation::from_exif)))
}

pub fn write(out: impl Write + Seek, layout: encode::Layout, samples: &[u8]) -> Result<()> {
    let write = match (layout.depth, layout.has_colour()) {
        (Scalar::U8, false) => write_as::<colortype::Gray8, _>,
        (Scalar::U8, true) => write_as::<colortype::RGB8, _>,
        (Scalar::U16, false) => write_as::<colortype::Gray16, _>,
        (Scalar::U16, true) => write_as::<colortype::RGB16, _>,
        (Scalar::F32, false) => write_as::<colortype::Gray32Float, _>,
        (Scalar::F32, true) => write_as::<colortype::RGB32Float, _>,
        (Scalar::F64, false) => write_as::<colortype::Gray64Float, _>,
        (Scalar::F64, true) => write_as::<colortype::RGB64Float, _>,
        (other, _) => bail!("{other:?} samples cannot be written as TIFF"),
    };
    write(out, layout, samples)
}

fn write_as<C: ColorType<Inner: Pod>, W: Write + Seek>(
    out: W,
    layout: encode::Layout,
    samples: &[u8],
) -> Result<()>
where
    [C::Inner]: TiffValue,
{
    // Classic TIFF, which more programs read, has 32-bit offsets. This leaves room for its tags.
    const CLASSIC_LIMIT: usize = 4_000_000_000;
    let (width, height) = layout.size()?;
    if samples.len() < CLASSIC_LIMIT {
        write_page(TiffEncoder::new(out)?.new_image::<C>(width, height)?, layout, samples)
    } else {
        write_page(TiffEncoder::new_big(out)?.new_image::<C>(width, height)?, layout, samples)
    }
}

fn write_page<C: ColorType<Inner: Pod>>(
    mut page: ImageEncoder<'_, impl Write + Seek, C, impl TiffKind>,
    layout: encode::Layout,
    samples: &[u8],
) -> Result<()>
where
    [C::Inner]: TiffValue,
{
    if layout.has_alpha() {
        page.extra_samples(&[ExtraSamples::UnassociatedAlpha])?;
    }
    Ok(page.write_data(bytemuck::cast_slice(samples))?)
}
