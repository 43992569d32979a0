//! Tells the picture formats apart, and hands each to its reader.

use std::error::Error;
use std::{fmt, io, panic};

use anyhow::{Result, anyhow};

use super::raster::Raster;
use super::source::TRUNCATED;
use super::{bmp, jpeg, png, pnm, text, tiff, webp};
use crate::notes::{Note, WouldLose};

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
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::WebP,
            [b'P', b'1'..=b'7', ..] => Self::Pnm(pnm::Kind::Any),
            _ => return None,
        })
    }

    /// The format that is written for a lower-case extension.
    pub fn from_extension(extension: &str) -> Option<Self> {
        NAMES.iter().find(|(_, _, extensions)| extensions.contains(&extension)).map(|row| row.0)
    }
}

/// Each format, with its name and its extensions.
const NAMES: [(PictureFormat, &str, &[&str]); 9] = [
    (PictureFormat::Png, "PNG", &["png"]),
    (PictureFormat::Jpeg, "JPEG", &["jpg", "jpeg"]),
    (PictureFormat::Tiff, "TIFF", &["tif", "tiff"]),
    (PictureFormat::Bmp, "BMP", &["bmp"]),
    (PictureFormat::WebP, "WebP", &["webp"]),
    (PictureFormat::Pnm(pnm::Kind::Pgm), "PGM", &["pgm"]),
    (PictureFormat::Pnm(pnm::Kind::Ppm), "PPM", &["ppm"]),
    (PictureFormat::Pnm(pnm::Kind::Pam), "PAM", &["pam"]),
    (PictureFormat::Pnm(pnm::Kind::Any), "PNM", &["pnm"]),
];

impl fmt::Display for PictureFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.iter().find(|row| row.0 == *self).ok_or(fmt::Error)?.1)
    }
}

/// Decodes a picture and turns it upright, keeping its depth and channels.
pub fn read<'a>(format: PictureFormat, bytes: &[u8], note: &Note<'_>) -> Result<Raster<'a>> {
    let decode = || match format {
        PictureFormat::Png => png::read(bytes, note),
        PictureFormat::Jpeg => jpeg::read(bytes, note),
        PictureFormat::Tiff => tiff::read(bytes, note),
        PictureFormat::Bmp => bmp::read(bytes),
        PictureFormat::WebP => webp::read(bytes, note),
        PictureFormat::Pnm(_) => pnm::read(bytes, note),
    };
    without_panics(decode).map_err(|error| {
        let cause = match error.chain().any(is_early_end) {
            _ if error.is::<WouldLose>() => return error,
            true => anyhow!(TRUNCATED),
            // The codecs' errors repeat their sources in their own text, and quote values whole.
            false => anyhow!(text::shortened(error.to_string().as_bytes(), 200)),
        };
        cause.context(format!("cannot read this {format}"))
    })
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
