//! Images in host memory, and the rules by which stored numbers become one.

use std::cell::Cell;

use anyhow::{Result, bail, ensure};
use bytemuck::Pod;
use warpline::ndarray::{Array3, ArrayView3, CowArray, Ix3, Shape, ShapeBuilder};

use super::npy;
use super::scalar::{Number, Scalar, Stored, fits_f32};
use crate::memory;

/// An H×W×C image of any layout. Its channels are grey or RGB, and then perhaps alpha.
pub enum Raster<'a> {
    U8(CowArray<'a, u8, Ix3>),
    U16(CowArray<'a, u16, Ix3>),
    F32(CowArray<'a, f32, Ix3>),
}

impl<'a> Raster<'a> {
    /// Borrows the array's bytes where its type and byte order allow.
    pub fn from_npy(array: &npy::Array<'a>, note: &dyn Fn(&str)) -> Result<Self> {
        let sides = match array.shape[..] {
            [height, width] => [height, width, 1],
            [height, width, channels @ 1..=4] => [height, width, channels],
            ref other => {
                bail!("an image is HxW, or HxWxC with 1 to 4 channels, but the shape is {other:?}")
            }
        };
        ensure!(!sides.contains(&0), "the image has no pixels: its shape is {:?}", array.shape);
        let (shape, values) = (sides.set_f(array.fortran_order), array.values);
        let borrowed = match values.scalar {
            Scalar::U8 => view(shape, values).map(Self::U8),
            Scalar::U16 => view(shape, values).map(Self::U16),
            Scalar::F32 => view(shape, values).map(Self::F32),
            _ => None,
        };
        borrowed.map_or_else(|| Self::converted(shape, values, note), Ok)
    }

    /// Has `fill` write the samples as native-endian bytes, in C order.
    pub fn decoded(
        sides: [usize; 3],
        scalar: Scalar,
        note: &dyn Fn(&str),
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
                Self::converted(sides.set_f(false), values, note)
            }
        }
    }

    /// Floats become f32. Integers become the narrowest type that holds them all exactly.
    fn converted(shape: Shape<Ix3>, values: Stored<'_>, note: &dyn Fn(&str)) -> Result<Self> {
        let target = match values.scalar {
            Scalar::U8 | Scalar::U16 => values.scalar,
            scalar if scalar.is_float() => Scalar::F32,
            _ => narrowest_exact_type(values)?,
        };
        let rounded = Cell::new(false);
        let to_f32 = |number| match number {
            Number::Integer(n) => n as f32,
            Number::Float(x) => {
                rounded.set(rounded.get() || (f64::from(x as f32) != x && !x.is_nan()));
                x as f32
            }
        };
        let raster = match target {
            Scalar::U8 => Self::U8(collect(shape, values, |n| to_f32(n) as u8)?),
            Scalar::U16 => Self::U16(collect(shape, values, |n| to_f32(n) as u16)?),
            _ => Self::F32(collect(shape, values, to_f32)?),
        };
        if rounded.get() {
            note("64-bit floats were rounded to 32 bits, which lost precision");
        }
        Ok(raster)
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

fn view<T: Pod>(shape: Shape<Ix3>, values: Stored<'_>) -> Option<CowArray<'_, T, Ix3>> {
    if values.swapped {
        return None;
    }
    let aligned = bytemuck::try_cast_slice(values.bytes).ok()?;
    ArrayView3::from_shape(shape, aligned).ok().map(Into::into)
}

fn filled<'a, T: Pod>(
    sides: [usize; 3],
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<CowArray<'a, T, Ix3>> {
    let mut samples = memory::zeroed::<T>(&sides)?;
    fill(bytemuck::cast_slice_mut(&mut samples))?;
    Ok(Array3::from_shape_vec(sides, samples)?.into())
}

fn collect<'a, T: Pod>(
    shape: Shape<Ix3>,
    values: Stored<'_>,
    convert: impl Fn(Number) -> T,
) -> Result<CowArray<'a, T, Ix3>> {
    let mut samples = memory::zeroed(&[shape.size()])?;
    let mut index = 0;
    values.for_each(|number| {
        samples[index] = convert(number);
        index += 1;
    });
    Ok(Array3::from_shape_vec(shape, samples)?.into())
}
