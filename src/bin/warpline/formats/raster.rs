//! Images in host memory, and the rules by which stored numbers become one.

use std::cell::Cell;
use std::ops::Range;

use anyhow::{Result, bail};
use bytemuck::Pod;
use warpline::ndarray::{Array3, ArrayView3, CowArray, Ix3, ShapeBuilder, s};

use super::npy;
use super::scalar::{Number, Scalar, Stored, fits_f32};
use crate::memory;
use crate::notes::Note;

/// An H×W×C image of any layout. Its channels are grey or RGB, and then perhaps alpha.
#[derive(PartialEq)]
pub enum Raster<'a> {
    U8(CowArray<'a, u8, Ix3>),
    U16(CowArray<'a, u16, Ix3>),
    F32(CowArray<'a, f32, Ix3>),
}

impl<'a> Raster<'a> {
    /// Height, width and channels.
    pub fn sides(&self) -> [usize; 3] {
        match self {
            Self::U8(image) => image.dim().into(),
            Self::U16(image) => image.dim().into(),
            Self::F32(image) => image.dim().into(),
        }
    }

    /// Has `fill` write the samples as native-endian bytes, in C order.
    pub fn decoded(
        sides: [usize; 3],
        scalar: Scalar,
        note: &Note<'_>,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        match scalar {
            Scalar::U8 => filled(sides, fill).map(Self::U8),
            Scalar::U16 => filled(sides, fill).map(Self::U16),
            Scalar::F32 => filled(sides, fill).map(Self::F32),
            _ => {
                let [height, width, channels] = sides;
                let mut bytes = memory::zeroed(&[height, width, channels, scalar.size()])?;
                fill(&mut bytes)?;
                let values = Stored { scalar, swapped: false, bytes: &bytes };
                let stored = StoredImage::new(sides, false, values)?;
                let raster = stored.converted(0..height)?;
                stored.note_losses(note)?;
                Ok(raster)
            }
        }
    }
}

/// An image that still lies in its file's bytes, from which any rows can be had.
pub struct StoredImage<'a> {
    /// Height, width and channels.
    pub sides: [usize; 3],
    /// Whether the shape is H×W×C, even if C is 1.
    pub has_channel_axis: bool,
    /// What the values become: floats f32, and integers the narrowest type that holds them all.
    pub depth: Scalar,
    fortran_order: bool,
    values: Stored<'a>,
    rounded: Cell<bool>,
}

impl<'a> StoredImage<'a> {
    /// The height, width and channels of the image that an array stands for.
    pub fn sides_of(array: &npy::Array<'_>) -> Result<[usize; 3]> {
        match array.shape[..] {
            [height, width] => Ok([height, width, 1]),
            [height, width, channels @ 1..=4] => Ok([height, width, channels]),
            ref other => {
                bail!("an image is HxW, or HxWxC with 1 to 4 channels, but the shape is {other:?}")
            }
        }
    }

    pub fn from_npy(array: &npy::Array<'a>) -> Result<Self> {
        let sides = Self::sides_of(array)?;
        let has_channel_axis = array.shape.len() == 3;
        Ok(Self { has_channel_axis, ..Self::new(sides, array.fortran_order, array.values)? })
    }

    fn new(sides: [usize; 3], fortran_order: bool, values: Stored<'a>) -> Result<Self> {
        let depth = match values.scalar {
            Scalar::Bool | Scalar::U8 => Scalar::U8,
            Scalar::U16 => Scalar::U16,
            scalar if scalar.is_float() => Scalar::F32,
            _ => narrowest_exact_type(values)?,
        };
        let rounded = Cell::new(false);
        Ok(Self { sides, has_channel_axis: true, depth, fortran_order, values, rounded })
    }

    /// Borrows the file's bytes where their type, byte order and alignment allow.
    pub fn rows(&self, rows: Range<usize>) -> Result<Raster<'a>> {
        self.borrowed(rows.clone()).map_or_else(|| self.converted(rows), Ok)
    }

    pub fn has_doubles(&self) -> bool {
        self.values.scalar == Scalar::F64
    }

    /// The whole image at full precision.
    pub fn doubles(&self) -> Result<CowArray<'a, f64, Ix3>> {
        let Self { sides, fortran_order, values, .. } = *self;
        let array = npy::Array { shape: sides.to_vec(), fortran_order, values };
        Ok(array.to_native()?.into_dimensionality()?)
    }

    /// Whether [`Self::rows`] takes memory.
    pub fn needs_conversion(&self) -> bool {
        self.borrowed(0..0).is_none()
    }

    /// Tells of anything that the rows read so far have lost.
    pub fn note_losses(&self, note: &Note<'_>) -> Result<()> {
        if self.rounded.get() {
            note.omit("64-bit floats were rounded to 32 bits, which lost precision")?;
        }
        Ok(())
    }

    fn borrowed(&self, rows: Range<usize>) -> Option<Raster<'a>> {
        match self.values.scalar {
            _ if self.values.swapped => None,
            Scalar::U8 => self.view(rows).map(Raster::U8),
            Scalar::U16 => self.view(rows).map(Raster::U16),
            Scalar::F32 => self.view(rows).map(Raster::F32),
            _ => None,
        }
    }

    fn view<T: Pod>(&self, rows: Range<usize>) -> Option<CowArray<'a, T, Ix3>> {
        let aligned = bytemuck::try_cast_slice(self.values.bytes).ok()?;
        let whole = ArrayView3::from_shape(self.sides.set_f(self.fortran_order), aligned).ok()?;
        Some(whole.slice_move(s![rows, .., ..]).into())
    }

    fn converted<'any>(&self, rows: Range<usize>) -> Result<Raster<'any>> {
        let to_f32 = |number| match number {
            Number::Integer(n) => n as f32,
            Number::Float(x) => {
                self.rounded.update(|rounded| rounded || (f64::from(x as f32) != x && !x.is_nan()));
                x as f32
            }
        };
        Ok(match self.depth {
            Scalar::U8 => Raster::U8(self.collect(rows, |n| to_f32(n) as u8)?),
            Scalar::U16 => Raster::U16(self.collect(rows, |n| to_f32(n) as u16)?),
            _ => Raster::F32(self.collect(rows, to_f32)?),
        })
    }

    fn collect<'any, T: Pod>(
        &self,
        rows: Range<usize>,
        convert: impl Fn(Number) -> T,
    ) -> Result<CowArray<'any, T, Ix3>> {
        let [height, width, channels] = self.sides;
        let sides = [rows.len(), width, channels];
        let (mut samples, mut index) = (memory::zeroed(&sides)?, 0);
        // The rows are one run of the file or, in Fortran order, a run in each column.
        let step =
            self.values.scalar.size() * if self.fortran_order { 1 } else { width * channels };
        for all_rows in self.values.bytes.chunks_exact((height * step).max(1)) {
            let bytes = &all_rows[rows.start * step..rows.end * step];
            Stored { bytes, ..self.values }.for_each(|number| {
                samples[index] = convert(number);
                index += 1;
            });
        }
        Ok(Array3::from_shape_vec(sides.set_f(self.fortran_order), samples)?.into())
    }
}

fn narrowest_exact_type(values: Stored<'_>) -> Result<Scalar> {
    let (mut least, mut greatest, mut inexact) = (0, 0, None);
    values.for_each(|number| {
        if let Number::Integer(n) = number {
            (least, greatest) = (n.min(least), n.max(greatest));
            if !fits_f32(n) {
                inexact.get_or_insert(n);
            }
        }
    });
    if let Some(n) = inexact {
        bail!("none of u8, u16 and f32 holds {n} exactly; save the values as floats to round them");
    }
    Ok(match (least, greatest) {
        (0, ..=0xFF) => Scalar::U8,
        (0, ..=0xFFFF) => Scalar::U16,
        _ => Scalar::F32,
    })
}

pub(super) fn filled<'a, T: Pod>(
    sides: [usize; 3],
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<CowArray<'a, T, Ix3>> {
    let mut samples = memory::zeroed::<T>(&sides)?;
    fill(bytemuck::cast_slice_mut(&mut samples))?;
    Ok(Array3::from_shape_vec(sides, samples)?.into())
}
