//! Writing pictures, and what each format can hold.

use std::io::{Seek, Write};

use anyhow::{Result, anyhow, ensure};

use super::layout::Layout;
use super::picture::PictureFormat;
use super::pnm::Kind;
use super::{bmp, jpeg, png, pnm, tiff, webp};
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
    // The encoders' errors repeat their sources, and the source is what the user can act on.
    .map_err(
        |error| if memory::ran_out(&error) { error } else { anyhow!("{}", error.root_cause()) },
    )
}
