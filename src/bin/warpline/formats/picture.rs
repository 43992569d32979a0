//! Tells the picture formats apart, and hands each to its reader.

use std::error::Error;
use std::{fmt, io, mem, panic};

use anyhow::{Result, anyhow, bail};
use image::metadata::Orientation;

use super::contents::Contents;
use super::image_file::{ImageFile, Pixels, Purpose};
use super::source::TRUNCATED;
use super::{bmp, container, jpeg, png, pnm, text, tiff, webp};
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
    pub fn from_content(bytes: &[u8]) -> Result<Self> {
        Ok(match bytes {
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [0xFF, 0xD8, 0xFF, ..] => Self::Jpeg,
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Self::Tiff,
            [b'B', b'M', ..] => Self::Bmp,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::WebP,
            [b'P', b'1'..=b'7', ..] => Self::Pnm(pnm::Kind::Any),
            _ => match FOREIGN
                .iter()
                .find(|(_, at, mark)| bytes.get(*at..at + mark.len()) == Some(mark))
            {
                Some((name, ..)) => bail!("{name} is not supported; convert it to PNG or TIFF"),
                None => bail!("the content is not PNG, JPEG, TIFF, BMP, WebP, PNM or .npy"),
            },
        })
    }

    /// Whether they differ at most as PGM and PPM do.
    pub fn is_like(self, other: Self) -> bool {
        mem::discriminant(&self) == mem::discriminant(&other)
    }

    /// The format that is written for a lower-case extension.
    pub fn from_extension(extension: &str) -> Option<Self> {
        NAMES.iter().find(|(_, _, extensions)| extensions.contains(&extension)).map(|row| row.0)
    }
}

/// Formats that are not read, each with the place and the bytes of its signature.
const FOREIGN: [(&str, usize, &[u8]); 10] = [
    ("GIF", 0, b"GIF8"),
    ("AVIF", 4, b"ftypavi"),
    ("HEIC", 4, b"ftyphei"),
    ("JPEG 2000", 4, b"jP  "),
    ("JPEG 2000", 0, b"\xFF\x4F\xFF\x51"),
    ("JPEG XL", 4, b"JXL "),
    ("JPEG XL", 0, b"\xFF\x0A"),
    ("OpenEXR", 0, b"v/1\x01"),
    ("DICOM", 128, b"DICM"),
    ("FITS", 0, b"SIMPLE  ="),
];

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

/// Reads a picture's headers and, unless it is a TIFF, its pixels.
pub fn open<'a>(
    format: PictureFormat,
    bytes: &'a [u8],
    purpose: Purpose,
    note: &Note<'_>,
) -> Result<ImageFile<'a>> {
    let decode: fn(&[u8], &Note<'_>) -> _ = match format {
        PictureFormat::Tiff => return guarded(format, || tiff::open(bytes, purpose, note)),
        PictureFormat::Png => png::read,
        PictureFormat::Jpeg => jpeg::read,
        PictureFormat::Bmp => |bytes, _| bmp::read(bytes),
        PictureFormat::WebP => webp::read,
        PictureFormat::Pnm(_) => pnm::read,
    };
    guarded(format, || {
        let raster = decode(bytes, note)?;
        let mut metadata = container::read(format, bytes, note)?;
        // A damaged EXIF block says nothing.
        let stated = metadata.exif.as_deref().and_then(Orientation::from_exif_chunk);
        let orientation = stated.unwrap_or(Orientation::NoTransforms);
        metadata.set_upright(orientation);
        let raster = raster.oriented(orientation);
        let contents = Contents::of_image(raster.layout(), metadata);
        Ok(ImageFile { contents, pixels: Pixels::Decoded(Some(raster)) })
    })
}

/// Runs a step in reading a picture, and puts any failure of its codec in one short line.
pub fn guarded<T>(format: PictureFormat, decode: impl FnOnce() -> Result<T>) -> Result<T> {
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
