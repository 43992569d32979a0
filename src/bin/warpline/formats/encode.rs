//! Writing pictures, and what each format can hold.

use std::io::Write;

use anyhow::{Result, anyhow, bail, ensure};

use super::layout::Layout;
use super::metadata::Metadata;
use super::picture::PictureFormat;
use super::pnm::Kind;
use super::{bmp, container, jpeg, png, pnm, webp};
use crate::memory;

impl PictureFormat {
    /// Refuses a picture that the format cannot store, or that its usual readers cannot open.
    pub fn ensure_holds(self, layout: Layout) -> Result<()> {
        let Layout { width, height, .. } = layout;
        let longest = match self {
            Self::WebP => 16_383,
            Self::Jpeg => 65_500,
            Self::Bmp => 65_535,
            Self::Png | Self::Tiff | Self::Pnm(_) => i32::MAX as usize,
        };
        ensure!(width.min(height) > 0, "a {width}x{height} picture has no pixels; write a .npy");
        ensure!(
            width.max(height) <= longest,
            "{self} holds at most {longest} pixels a side, not {width}x{height}; write a .npy"
        );
        ensure!(
            self != Self::Bmp || bmp::size_of_file(layout) <= u32::MAX.into(),
            "BMP holds at most 4 GiB, too little for {width}x{height}; write a TIFF or a .npy"
        );

        let Layout { channels, are_bands, .. } = layout;
        ensure!(
            !are_bands || self == Self::Tiff,
            "{self} cannot hold {channels} bands; write a TIFF or a .npy"
        );
        ensure!(channels <= u16::MAX.into(), "{self} cannot hold {channels} bands; write a .npy");

        let is_shallow = matches!(self, Self::Jpeg | Self::Bmp | Self::WebP);
        let is_opaque = matches!(self, Self::Jpeg | Self::Pnm(Kind::Pgm | Kind::Ppm | Kind::Any));
        for (lacks, what) in [
            (is_shallow && layout.is_deep(), "16 bits"),
            (is_opaque && layout.has_alpha(), "alpha"),
            (self == Self::Pnm(Kind::Pgm) && layout.has_colour(), "colour"),
        ] {
            ensure!(!lacks, "{self} cannot hold {what}; write a PNG, a TIFF or a .npy");
        }
        Ok(())
    }
}

/// Writes a picture other than a TIFF, which [`PictureFormat::ensure_holds`] has accepted.
pub fn write(
    format: PictureFormat,
    out: &mut impl Write,
    layout: Layout,
    samples: &[u8],
    metadata: &Metadata,
) -> Result<()> {
    let written = if metadata.is_empty() {
        encode(format, out, layout, samples)
    } else {
        let mut encoded = memory::Buffer::default();
        encode(format, &mut encoded, layout, samples)
            .and_then(|()| container::write((format, layout), encoded.0, metadata, out))
    };
    // The encoders' errors repeat their sources, and the source is what the user can act on.
    written.map_err(|error| match memory::ran_out(&error) {
        true => error,
        false => anyhow!("{}", error.root_cause()),
    })
}

fn encode(
    format: PictureFormat,
    out: &mut dyn Write,
    layout: Layout,
    samples: &[u8],
) -> Result<()> {
    match format {
        PictureFormat::Png => png::write(out, layout, samples),
        PictureFormat::Jpeg => jpeg::write(out, layout, samples),
        PictureFormat::Bmp => bmp::write(out, layout, samples),
        PictureFormat::WebP => webp::write(out, layout, samples),
        PictureFormat::Pnm(kind) => pnm::write(kind, out, layout, samples),
        PictureFormat::Tiff => bail!("a TIFF's samples are not encoded"),
    }
}
