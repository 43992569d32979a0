//! The samples that are handed to a picture's encoder.

use std::borrow::Cow;

use anyhow::Result;
use image::{ExtendedColorType, ImageEncoder};

use super::scalar::Scalar;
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
