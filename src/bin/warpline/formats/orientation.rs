//! EXIF orientation, applied by changing strides rather than by moving pixels.

use image::metadata::Orientation;
use warpline::ndarray::{Axis, CowArray, Ix3};

use super::Raster;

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
    let (transposed, flipped_axes): (bool, &[usize]) = match orientation {
        Orientation::NoTransforms => (false, &[]),
        Orientation::FlipHorizontal => (false, &[1]),
        Orientation::FlipVertical => (false, &[0]),
        Orientation::Rotate180 => (false, &[0, 1]),
        Orientation::Rotate90FlipH => (true, &[]),
        Orientation::Rotate90 => (true, &[1]),
        Orientation::Rotate270 => (true, &[0]),
        Orientation::Rotate270FlipH => (true, &[0, 1]),
    };
    if transposed {
        image.swap_axes(0, 1);
    }
    for &axis in flipped_axes {
        image.invert_axis(Axis(axis));
    }
}
