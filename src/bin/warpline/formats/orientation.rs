//! EXIF orientation, applied by changing strides rather than by moving pixels.

use image::metadata::Orientation;
use warpline::ndarray::{Axis, CowArray, Ix3};

use super::raster::Raster;

impl Raster<'_> {
    /// Turns the image upright as an EXIF block says. A damaged block says nothing.
    pub fn upright_by_exif(self, exif: Option<&[u8]>) -> Self {
        // Some writers carry JPEG's label over into PNG and WebP.
        let exif = exif.map(|exif| exif.strip_prefix(b"Exif\0\0").unwrap_or(exif));
        self.upright(exif.and_then(Orientation::from_exif_chunk))
    }

    pub fn upright(mut self, orientation: Option<Orientation>) -> Self {
        let orientation = orientation.unwrap_or(Orientation::NoTransforms);
        match &mut self {
            Self::U8(image) => turn(image, orientation),
            Self::U16(image) => turn(image, orientation),
            Self::F32(image) => turn(image, orientation),
        }
        self
    }
}

fn turn<T>(image: &mut CowArray<'_, T, Ix3>, orientation: Orientation) {
    // EXIF counts from 1 through four ways to flip, and then the same four of the transpose.
    let code = orientation.to_exif() - 1;
    if code >= 4 {
        image.swap_axes(0, 1);
    }
    for &axis in [&[][..], &[1], &[0, 1], &[0]][usize::from(code % 4)] {
        image.invert_axis(Axis(axis));
    }
}
