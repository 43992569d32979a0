//! The size that a picture's header claims, and the checks on it ahead of decoding.

use anyhow::{Result, ensure};
use image::ImageDecoder;

use super::raster::Raster;
use super::scalar::Scalar;
use super::source::TRUNCATED;

pub const CMYK: &str = "CMYK is not supported; convert the picture to RGB";

/// A size that is known to be within the limit.
#[derive(Clone, Copy)]
pub struct Extent {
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
        let depth = if deep { Scalar::U16 } else { Scalar::U8 };
        Raster::decoded([1, self.height, self.width, channels], depth, fill)
    }

    pub fn decode_with<'a>(self, decoder: impl ImageDecoder) -> Result<Raster<'a>> {
        let colour = decoder.color_type();
        let deep = colour.bytes_per_pixel() > colour.channel_count();
        self.decode(colour.channel_count().into(), deep, |samples| Ok(decoder.read_image(samples)?))
    }
}
