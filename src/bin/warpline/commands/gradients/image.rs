//! The grey image of an input, whose rows are made only when they are asked for.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use warpline::Sample;
use warpline::ndarray::{CowArray, Ix2, s};

use crate::formats::{self, Grey, ImageFile, Scalar, StoredImage, npy};
use crate::notes::Note;
use crate::options::Size;
use crate::random::RandomImage;

pub enum Image<'a> {
    Decoded(Grey<'a>),
    Stored(StoredImage<'a>),
    Random(RandomImage),
}

impl<'a> Image<'a> {
    pub fn read(bytes: &'a [u8], note: &Note<'_>) -> Result<Self> {
        let file = formats::read_image(bytes, note)?;
        if file.shape().get(2) > Some(&1) {
            note.ensure_kept("its channels are read as one grey")?;
        }
        Ok(match file {
            ImageFile::Picture(raster) => Self::Decoded(raster.into_grey()?),
            ImageFile::Npy(stored) => {
                let [height, width, _] = stored.sides;
                ensure!(height.min(width) > 0, "a {width}x{height} image has no pixels");
                Self::Stored(stored)
            }
        })
    }

    pub fn size(&self) -> Size {
        let (height, width) = match self {
            Self::Decoded(Grey::U8(image)) => image.dim(),
            Self::Decoded(Grey::U16(image)) => image.dim(),
            Self::Decoded(Grey::F32(image)) => image.dim(),
            Self::Stored(stored) => (stored.sides[0], stored.sides[1]),
            Self::Random(random) => return random.size,
        };
        Size { width, height }
    }

    /// U8, U16 or F32.
    pub fn depth(&self) -> Scalar {
        match self {
            Self::Decoded(Grey::U8(_)) | Self::Random(_) => Scalar::U8,
            Self::Decoded(Grey::U16(_)) => Scalar::U16,
            Self::Decoded(Grey::F32(_)) => Scalar::F32,
            Self::Stored(stored) => stored.depth,
        }
    }

    /// The host memory that [`Self::rows`] takes for each pixel. It is zero where they are borrowed.
    pub fn bytes_made_per_pixel(&self) -> usize {
        match self {
            Self::Decoded(_) => 0,
            Self::Stored(stored) => {
                let channels = stored.sides[2];
                let converted = if stored.needs_conversion() { channels } else { 0 };
                (converted + usize::from(channels >= 3)) * stored.depth.size()
            }
            Self::Random(_) => 1,
        }
    }

    /// `T` is the image's [depth](Self::depth).
    pub fn rows<T: Level>(&self, rows: Range<usize>) -> Result<CowArray<'_, T, Ix2>> {
        let grey = match self {
            Self::Decoded(Grey::U8(image)) => Grey::U8(image.slice(s![rows, ..]).into()),
            Self::Decoded(Grey::U16(image)) => Grey::U16(image.slice(s![rows, ..]).into()),
            Self::Decoded(Grey::F32(image)) => Grey::F32(image.slice(s![rows, ..]).into()),
            Self::Stored(stored) => stored.rows(rows)?.into_grey()?,
            Self::Random(random) => Grey::U8(random.rows(rows)?.into()),
        };
        T::select(grey).context("the image has another depth")
    }

    /// Tells of anything that the rows made so far have lost.
    pub fn note_losses(&self, note: &Note<'_>) -> Result<()> {
        match self {
            Self::Stored(stored) => stored.note_losses(note),
            _ => Ok(()),
        }
    }
}

/// The type of a grey pixel.
pub trait Level: Sample<Difference: npy::Element + Into<Value>> {
    fn select(grey: Grey<'_>) -> Option<CowArray<'_, Self, Ix2>>;
}

macro_rules! level {
    ($($type:ident is $variant:ident),*) => {$(
        impl Level for $type {
            fn select(grey: Grey<'_>) -> Option<CowArray<'_, Self, Ix2>> {
                if let Grey::$variant(image) = grey { Some(image) } else { None }
            }
        }
    )*};
}

level!(u8 is U8, u16 is U16, f32 is F32);
