//! Writing an uncompressed TIFF.

use std::io::{Seek, Write};

use anyhow::{Result, bail};
use tiff::encoder::{TiffEncoder, TiffKind, colortype};
use tiff::tags::ExtraSamples;

use crate::formats::layout::Layout;
use crate::formats::scalar::Scalar;

pub fn write(out: impl Write + Seek, layout: Layout, samples: &[u8]) -> Result<()> {
    // Classic TIFF, which more programs read, has 32-bit offsets. This leaves room for its tags.
    match samples.len() {
        ..4_000_000_000 => write_page(TiffEncoder::new(out)?, layout, samples),
        _ => write_page(TiffEncoder::new_big(out)?, layout, samples),
    }
}

fn write_page(
    mut file: TiffEncoder<impl Write + Seek, impl TiffKind>,
    layout: Layout,
    samples: &[u8],
) -> Result<()> {
    let (width, height) = layout.size()?;
    macro_rules! write_as {
        ($colour:ident) => {{
            let mut page = file.new_image::<colortype::$colour>(width, height)?;
            if layout.has_alpha() {
                page.extra_samples(&[ExtraSamples::UnassociatedAlpha])?;
            }
            Ok(page.write_data(bytemuck::cast_slice(samples))?)
        }};
    }
    match (layout.depth, layout.has_colour()) {
        (Scalar::U8, false) => write_as!(Gray8),
        (Scalar::U8, true) => write_as!(RGB8),
        (Scalar::U16, false) => write_as!(Gray16),
        (Scalar::U16, true) => write_as!(RGB16),
        (Scalar::F32, false) => write_as!(Gray32Float),
        (Scalar::F32, true) => write_as!(RGB32Float),
        (Scalar::F64, false) => write_as!(Gray64Float),
        (Scalar::F64, true) => write_as!(RGB64Float),
        (other, _) => bail!("{other:?} samples cannot be written as TIFF"),
    }
}
