//! TIFF and BigTIFF. Of several pages, the first is read.
//!
//! The `tiff` crate decompresses strips and tiles; what their samples mean is worked out here.

mod colour;
mod plain;
mod samples;

use std::io::{Seek, Write};

use anyhow::Result;
use image::metadata::Orientation;
use tiff::decoder::Limits;
use tiff::encoder::colortype::{ColorType, Gray8, Gray32Float};
use tiff::encoder::{TiffEncoder, TiffValue};
use tiff::tags::Tag;

use self::colour::Colours;
use self::plain::PlainSamples;
use self::samples::Layout;
use super::Raster;

type Decoder<'a> = tiff::decoder::Decoder<PlainSamples<'a>>;

pub fn read<'a>(bytes: &[u8], note: &dyn Fn(&str)) -> Result<Raster<'a>> {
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

pub fn write_grey(out: impl Write + Seek, width: u32, height: u32, pixels: &[u8]) -> Result<()> {
    write::<Gray8>(out, width, height, pixels)
}

pub fn write_floats(out: impl Write + Seek, width: u32, height: u32, values: &[f32]) -> Result<()> {
    write::<Gray32Float>(out, width, height, values)
}

fn write<C: ColorType>(
    out: impl Write + Seek,
    width: u32,
    height: u32,
    samples: &[C::Inner],
) -> Result<()>
where
    [C::Inner]: TiffValue,
{
    // Classic TIFF, which more programs read, has 32-bit offsets. This leaves room for its tags.
    const CLASSIC_LIMIT: usize = 4_000_000_000;
    if size_of_val(samples) < CLASSIC_LIMIT {
        TiffEncoder::new(out)?.write_image::<C>(width, height, samples)?;
    } else {
        TiffEncoder::new_big(out)?.write_image::<C>(width, height, samples)?;
    }
    Ok(())
}
