//! What the picture formats share: telling them apart, and the checks ahead of decoding.

use std::error::Error;
use std::{fmt, io, panic};

use anyhow::{Context, Result, anyhow, ensure};
use image::ImageDecoder;

use super::scalar::Scalar;
use super::{Raster, bmp, jpeg, png, pnm, text, tiff, webp};

pub const TRUNCATED: &str = "the file is truncated";
pub const CMYK: &str = "CMYK is not supported; convert the picture to RGB";

/// The most bytes that one byte of a deflate stream can stand for.
pub const DEFLATE_RATIO: u64 = 1032;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PictureFormat {
    Png,
    Jpeg,
    Tiff,
    Bmp,
    WebP,
    Pnm(pnm::Kind),
}

impl PictureFormat {
    pub fn from_content(bytes: &[u8]) -> Option<Self> {
        Some(match bytes {
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [0xFF, 0xD8, 0xFF, ..] => Self::Jpeg,
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Self::Tiff,
            [b'B', b'M', ..] => Self::Bmp,
            [b'R', b'I', b'F', b'F', _, _, _, _, rest @ ..] if rest.starts_with(b"WEBP") => {
                Self::WebP
            }
            [b'P', b'1'..=b'7', ..] => Self::Pnm(pnm::Kind::Any),
            _ => return None,
        })
    }

    /// The format that is written for a lower-case extension.
    pub fn from_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "png" => Self::Png,
            "jpg" | "jpeg" => Self::Jpeg,
            "tif" | "tiff" => Self::Tiff,
            "bmp" => Self::Bmp,
            "webp" => Self::WebP,
            "pgm" => Self::Pnm(pnm::Kind::Pgm),
            "ppm" => Self::Pnm(pnm::Kind::Ppm),
            "pam" => Self::Pnm(pnm::Kind::Pam),
            "pnm" => Self::Pnm(pnm::Kind::Any),
            _ => return None,
        })
    }
}

impl fmt::Display for PictureFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Png => "PNG",
            Self::Jpeg => "JPEG",
            Self::Tiff => "TIFF",
            Self::Bmp => "BMP",
            Self::WebP => "WebP",
            Self::Pnm(pnm::Kind::Pgm) => "PGM",
            Self::Pnm(pnm::Kind::Ppm) => "PPM",
            Self::Pnm(pnm::Kind::Pam) => "PAM",
            Self::Pnm(pnm::Kind::Any) => "PNM",
        })
    }
}

/// Decodes a picture and turns it upright, keeping its depth and channels.
pub fn read<'a>(format: PictureFormat, bytes: &[u8], note: &dyn Fn(&str)) -> Result<Raster<'a>> {
    let decode = || match format {
        PictureFormat::Png => png::read(bytes),
        PictureFormat::Jpeg => jpeg::read(bytes),
        PictureFormat::Tiff => tiff::read(bytes, note),
        PictureFormat::Bmp => bmp::read(bytes),
        PictureFormat::WebP => webp::read(bytes),
        PictureFormat::Pnm(_) => pnm::read(bytes),
    };
    without_panics(decode)
        .map_err(|error| match error.chain().any(is_early_end) {
            true => anyhow!(TRUNCATED),
            // The codecs' errors repeat their sources in their own text, and quote values whole.
            false => anyhow!(text::shortened(error.to_string().as_bytes(), 200)),
        })
        .with_context(|| format!("cannot read this {format}"))
}

/// The size that a header claims, once it is known to be within the limit.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub width: usize,
    pub height: usize,
}

impl Extent {
    pub fn new((width, height): (u32, u32)) -> Result<Self> {
        let pixels = u64::from(width) * u64::from(height);
        ensure!(pixels > 0, "a {width}x{height} picture has no pixels");
        ensure!(
            pixels <= 1 << 32,
            "{width}x{height} is over a picture's limit of 2^32 pixels; a .npy may be larger"
        );
        Ok(Self { width: width as usize, height: height as usize })
    }

    pub fn pixels(self) -> u64 {
        self.width as u64 * self.height as u64
    }

    /// Refuses a header that promises more than the file can hold, before memory is taken for it.
    pub fn ensure_backed(self, held: usize, least_needed: u64) -> Result<()> {
        let Self { width, height } = self;
        ensure!(
            held as u64 >= least_needed,
            "{TRUNCATED}: {held} bytes are too few for {width}x{height} pixels"
        );
        Ok(())
    }

    /// Has `fill` write native-endian samples of 8 bits, or of 16 if they are `deep`.
    pub fn decode<'a>(
        self,
        channels: usize,
        deep: bool,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Raster<'a>> {
        let scalar = if deep { Scalar::U16 } else { Scalar::U8 };
        Raster::decoded([self.height, self.width, channels], scalar, &|_| (), fill)
    }

    pub fn decode_with<'a>(self, decoder: impl ImageDecoder) -> Result<Raster<'a>> {
        let colour = decoder.color_type();
        let deep = colour.bytes_per_pixel() > colour.channel_count();
        self.decode(colour.channel_count().into(), deep, |samples| Ok(decoder.read_image(samples)?))
    }
}

fn is_early_end(error: &(dyn Error + 'static)) -> bool {
    let io_error = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(image::ImageError::IoError(error)), _) => Some(error),
        (_, Some(::png::DecodingError::IoError(error))) => Some(error),
        _ => error.downcast_ref::<io::Error>(),
    };
    io_error.is_some_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
}

/// Codecs panic on some damaged files, which must not end a batch or print a crash report.
fn without_panics<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(decode));
    panic::set_hook(usual_hook);
    outcome.unwrap_or_else(|_| Err(anyhow!("the file is damaged")))
}
