//! The files that the commands read and write.

mod bmp;
pub mod encode;
mod extent;
mod grey;
mod jpeg;
mod layout;
pub mod matrix;
pub mod mesh;
pub mod npy;
mod orientation;
pub mod picture;
mod png;
mod pnm;
mod raster;
mod scalar;
mod source;
mod text;
mod tiff;
pub mod tiles;
mod webp;

use std::path::Path;

use anyhow::{Result, bail};

pub use self::grey::Grey;
pub use self::layout::Layout;
use self::picture::PictureFormat;
pub use self::raster::{Raster, StoredImage};
pub use self::scalar::{Native, Number, Scalar};
pub use self::source::Source;
use crate::notes::Note;

/// A format in which an image can be stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Npy,
    Picture(PictureFormat),
}

impl Format {
    /// The format that a file's extension stands for, in any letter case.
    pub fn from_extension(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        match extension.as_str() {
            "npy" => Some(Self::Npy),
            other => PictureFormat::from_extension(other).map(Self::Picture),
        }
    }
}

/// What an image file holds.
pub enum ImageFile<'a> {
    Npy(StoredImage<'a>),
    Picture(Raster<'a>),
}

impl<'a> ImageFile<'a> {
    /// H×W or H×W×C, as a .npy of the image has it.
    pub fn shape(&self) -> Vec<usize> {
        let (sides, has_channel_axis) = match self {
            Self::Npy(stored) => (stored.sides, stored.has_channel_axis),
            Self::Picture(raster) => (raster.sides(), raster.sides()[2] > 1),
        };
        sides[..2 + usize::from(has_channel_axis)].to_vec()
    }

    /// The whole image. `note` hears of what it loses.
    pub fn into_raster(self, note: &Note<'_>) -> Result<Raster<'a>> {
        match self {
            Self::Npy(stored) => {
                let raster = stored.rows(0..stored.sides[0])?;
                stored.note_losses(note)?;
                Ok(raster)
            }
            Self::Picture(raster) => Ok(raster),
        }
    }
}

/// Reads a picture or a .npy, whichever the content is. `note` hears of what a picture loses.
pub fn read_image<'a>(bytes: &'a [u8], note: &Note<'_>) -> Result<ImageFile<'a>> {
    if bytes.starts_with(npy::MAGIC) {
        StoredImage::from_npy(&npy::parse(bytes)?).map(ImageFile::Npy)
    } else if let Some(format) = PictureFormat::from_content(bytes) {
        picture::read(format, bytes, note).map(ImageFile::Picture)
    } else {
        bail!("the content is not PNG, JPEG, TIFF, BMP, WebP, PNM or .npy")
    }
}
