//! The files that the commands read and write.

mod bmp;
mod container;
mod contents;
mod convert;
pub mod encode;
mod extent;
mod grey;
mod image_file;
mod jpeg;
mod layout;
pub mod matrix;
pub mod mesh;
mod metadata;
pub mod npy;
pub mod picture;
mod png;
mod pnm;
mod raster;
mod scalar;
mod source;
mod splice;
mod text;
pub mod tiff;
pub mod tiles;
mod webp;

use std::path::Path;

pub use self::contents::{Change, Contents, Part, Series};
pub use self::convert::convert;
pub use self::grey::into_grey;
pub use self::image_file::{ImageFile, NpyAxes, Purpose};
pub use self::layout::Layout;
pub use self::metadata::Metadata;
use self::picture::PictureFormat;
pub use self::raster::{Block, PLANE, Raster, is_by_column};
pub use self::scalar::{Native, Number, Scalar, Stored};
pub use self::source::Source;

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
