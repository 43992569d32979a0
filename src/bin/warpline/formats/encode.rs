//! Writing pictures, and what each format can hold.

use std::borrow::Cow;
use std::io::{Seek, Write};

use anyhow::{Result, anyhow, ensure};
use image::{ExtendedColorType, ImageEncoder};

use super::picture::PictureFormat;
use super::pnm::Kind;
use super::{Scalar, bmp, jpeg, png, pnm, tiff, webp};
use crate::memory;

/// The form of a picture's samples, which lie row after row in this machine's byte order.
#[derive(Clone, Copy)]
pub struct Layout {
    pub width: usize,
    pub height: usize,
    /// Grey or RGB, and then perhaps alpha.
    pub channels: usize,
    /// U8 or U16, or for TIFF a float.
    pub depth: Scalar,
}

impl Layout {
    pub fn has_colour(self) -> bool {
        self.channels >= 3
    }

    pub fn has_alpha(self) -> bool {
        self.channels.is_multiple_of(2)
    }

    pub(super) fn is_deep(self) -> bool {
        self.depth != Scalar::U8
    }

    pub(super) fn size(self) -> Result<(u32, u32)> {
        Ok((self.width.try_into()?, self.height.try_into()?))
    }

    pub(super) fn big_endian(self, samples: &[u8]) -> Result<Cow<'_, [u8]>> {
        if !self.is_deep() {
            return Ok(samples.into());
        }
        let swapped = samples.as_chunks().0.iter().map(|&it| u16::from_ne_bytes(it).to_be_bytes());
        Ok(memory::collect(swapped)?.into_flattened().into())
    }

    /// For 8-bit samples.
    pub(super) fn encode_with(self, encoder: impl ImageEncoder, samples: &[u8]) -> Result<()> {
        use ExtendedColorType::{L8, La8, Rgb8, Rgba8};
        let (width, height) = self.size()?;
        let colour = [L8, La8, Rgb8, Rgba8][self.channels - 1];
        Ok(encoder.write_image(samples, width, height, colour)?)
    }
}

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

/// Writes a picture that [`PictureFormat::ensure_holds`] has accepted.
pub fn write(
    format: PictureFormat,
    out: &mut (impl Write + Seek),
    layout: Layout,
    samples: &[u8],
) -> Result<()> {
    match format {
        PictureFormat::Png => png::write(out, layout, samples),
        PictureFormat::Jpeg => jpeg::write(out, layout, samples),
        PictureFormat::Tiff => tiff::write(out, layout, samples),
        PictureFormat::Bmp => bmp::write(out, layout, samples),
        PictureFormat::WebP => webp::write(out, layout, samples),
        PictureFormat::Pnm(kind) => pnm::write(kind, out, layout, samples),
    }
    .map_err(root_cause)
}

/// The encoders' errors repeat their sources, and the source is what the user can act on.
fn root_cause(error: anyhow::Error) -> anyhow::Error {
    if memory::ran_out(&error) {
        return error;
    }
    anyhow!("{}", error.root_cause())
}
