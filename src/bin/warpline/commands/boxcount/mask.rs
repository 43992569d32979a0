//! Which pixels of a file are occupied.

use anyhow::Result;
use warpline::Real;
use warpline::ndarray::{
    Array2, ArrayRef2, ArrayRef3, Axis, CowArray, Ix2, Ix3, ShapeBuilder, Zip,
};

use crate::formats::{self, Grey, Raster, StoredImage, npy};
use crate::memory;
use crate::notes::Note;

/// Non-zero where a pixel is occupied.
type Mask<'a> = CowArray<'a, u8, Ix2>;

#[derive(Clone, Copy)]
pub struct Occupancy {
    pub threshold: Option<f64>,
    pub light: bool,
}

impl Occupancy {
    pub fn read_mask<'a>(self, bytes: &'a [u8], note: &Note<'_>) -> Result<Mask<'a>> {
        if self.threshold.is_none() && bytes.starts_with(npy::MAGIC) {
            return non_zero(&npy::parse(bytes)?);
        }
        let raster = formats::read_image(bytes, note)?.into_raster(note)?;
        let mut mask = match &raster {
            Raster::U8(image) => visible(image),
            Raster::U16(image) => visible(image),
            Raster::F32(image) => visible(image),
        }?;
        match raster.into_grey()? {
            Grey::U8(grey) => self.keep_ink(&mut mask, &grey, 128.0),
            Grey::U16(grey) => self.keep_ink(&mut mask, &grey, 32_768.0),
            Grey::F32(grey) => self.keep_ink(&mut mask, &grey, 0.5),
        }
        Ok(mask.into())
    }

    fn keep_ink(self, mask: &mut Array2<u8>, grey: &ArrayRef2<impl Real>, half_scale: f64) {
        let threshold = self.threshold.unwrap_or(half_scale);
        Zip::from(mask).and(grey).for_each(|occupied, level| {
            // NaN is neither dark nor light.
            let level = level.to_f64();
            *occupied &= u8::from(if self.light { level >= threshold } else { level < threshold });
        });
    }
}

/// Tests the values in their own type, in which no tiny one has been rounded to zero.
fn non_zero<'a>(array: &npy::Array<'a>) -> Result<Mask<'a>> {
    let [_, _, channels] = StoredImage::sides_of(array)?;
    let flags = array.to_flags()?;
    let flags = match flags.ndim() {
        2 => flags.insert_axis(Axis(2)),
        _ => flags,
    };
    let flags = flags.into_dimensionality::<Ix3>()?;
    if channels == 1 {
        return Ok(flags.index_axis_move(Axis(2), 0));
    }
    let colours = if channels == 2 { 1 } else { 3 };
    let mut mask = visible(&flags)?;
    Zip::from(&mut mask).and(flags.rows()).for_each(|occupied, pixel| {
        *occupied &= u8::from(pixel.iter().take(colours).any(|&flag| flag != 0));
    });
    Ok(mask.into())
}

/// Zero where alpha is, and one elsewhere.
fn visible(image: &ArrayRef3<impl Real>) -> Result<Array2<u8>> {
    let (height, width, channels) = image.dim();
    // Follow the order in memory, which for a turned photo or a Fortran array is by column.
    let by_column = image.stride_of(Axis(0)).abs() < image.stride_of(Axis(1)).abs();
    let zeros = memory::zeroed(&[height, width])?;
    let mut mask = Array2::from_shape_vec((height, width).set_f(by_column), zeros)?;
    if let 2 | 4 = channels {
        let alpha = image.index_axis(Axis(2), channels - 1);
        mask.zip_mut_with(&alpha, |seen, alpha| *seen = u8::from(alpha.to_f64() != 0.0));
    } else {
        mask.fill(1);
    }
    Ok(mask)
}
