//! The size, channels and type of a page.

use std::borrow::Cow;

use anyhow::Result;
use image::metadata::Orientation;
use image::{ExtendedColorType, ImageEncoder};

use super::scalar::Scalar;
use crate::memory;

/// The form of a page's samples, which lie row after row in this machine's byte order.
#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    /// Whether each channel is a measurement of its own. Otherwise they are grey or RGB, and then
    /// perhaps alpha.
    pub are_bands: bool,
    pub depth: Scalar,
}

impl Layout {
    pub fn new([height, width, channels]: [usize; 3], depth: Scalar) -> Self {
        Self { width, height, channels, are_bands: channels > 4, depth }
    }

    pub fn with_size(self, (height, width): (usize, usize)) -> Self {
        Self { height, width, ..self }
    }

    pub fn upright(self, orientation: Orientation) -> Self {
        if orientation.to_exif() > 4 { self.with_size((self.width, self.height)) } else { self }
    }

    pub fn has_colour(self) -> bool {
        !self.are_bands && self.channels >= 3
    }

    pub fn has_alpha(self) -> bool {
        !self.are_bands && self.channels.is_multiple_of(2)
    }

    /// How many grey images it stands for: one, or one for each band.
    pub fn greys(self) -> usize {
        if self.are_bands { self.channels } else { 1 }
    }

    /// It saturates.
    pub fn pixels(self) -> usize {
        self.width.saturating_mul(self.height)
    }

    /// It saturates.
    pub fn bytes(self) -> usize {
        self.pixels().saturating_mul(self.channels * self.depth.size())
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
