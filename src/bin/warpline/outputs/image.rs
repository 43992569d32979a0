//! An image as a .npy or a picture, whichever its name says.

use std::io::{Seek, Write};
use std::marker::PhantomData;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};
use warpline::Real;

use crate::formats::picture::PictureFormat;
use crate::formats::{Format, Layout, Native, Number, Scalar, encode, npy};
use crate::memory;
use crate::notes::Note;

#[derive(Clone)]
pub struct ImageName {
    pub path: PathBuf,
    pub format: Format,
}

impl ImageName {
    pub fn parser() -> impl TypedValueParser<Value = Self> {
        PathBufValueParser::new().try_map(|path| match Format::from_extension(&path) {
            Some(format) => Ok(Self { path, format }),
            None => {
                Err("the name must end in .npy, .png, .jpg, .tif, .bmp, .webp, .pgm, .ppm or .pam")
            }
        })
    }

    /// Refuses, ahead of the work, an H×W or H×W×C result that the format cannot hold.
    ///
    /// Floats that the format lacks take the `input`'s depth, or 8 bits if that is floats too.
    pub fn plan<T: Native>(&self, shape: &[usize], input: Scalar) -> Result<ImagePlan<T>> {
        let Format::Picture(format) = self.format else {
            return Ok(ImagePlan { target: Target::Npy(shape.to_vec()), samples: PhantomData });
        };
        let depth = match input {
            _ if !T::SCALAR.is_float() || format == PictureFormat::Tiff => T::SCALAR,
            Scalar::U16 => Scalar::U16,
            _ => Scalar::U8,
        };
        let channels = shape.get(2).copied().unwrap_or(1);
        let layout = Layout { height: shape[0], width: shape[1], channels, depth };
        format.ensure_holds(layout).with_context(|| super::cannot_write(&self.path))?;
        Ok(ImagePlan { target: Target::Picture(format, layout), samples: PhantomData })
    }
}

/// How a result with samples of type `T` will be stored.
pub struct ImagePlan<T> {
    target: Target,
    samples: PhantomData<T>,
}

enum Target {
    Npy(Vec<usize>),
    Picture(PictureFormat, Layout),
}

impl<T: Real + Native + npy::Element> ImagePlan<T> {
    pub fn holds_floats(&self) -> bool {
        !matches!(self.target, Target::Picture(_, layout) if !layout.depth.is_float())
    }

    /// Writes the samples, given in C order. `note` hears of what they lose.
    pub fn write(
        &self,
        out: &mut (impl Write + Seek),
        samples: &[T],
        note: &Note<'_>,
    ) -> Result<()> {
        let (format, layout) = match self.target {
            Target::Npy(ref shape) => return npy::write(out, shape, samples),
            Target::Picture(format, layout) => (format, layout),
        };
        let mut write = |bytes: &[u8]| encode::write(format, out, layout, bytes);
        match layout.depth {
            depth if depth == T::SCALAR => write(bytemuck::cast_slice(samples)),
            Scalar::U16 => write(bytemuck::cast_slice(&levels(samples, u16::MAX, note)?)),
            _ => write(&levels(samples, u8::MAX, note)?),
        }
    }
}

fn levels<L: Real + Native>(floats: &[impl Real], white: L, note: &Note<'_>) -> Result<Vec<L>> {
    let mut clamped = 0_usize;
    let levels = memory::collect(floats.iter().map(|float| {
        let rounded = float.to_f64().round();
        // The cast saturates, and takes NaN to zero.
        let level = L::from_number(Number::Float(rounded));
        clamped += usize::from(level.to_f64() != rounded);
        level
    }))?;
    let all = floats.len();
    note.say(&format!(
        "floats were rounded to 0..{white} without scaling, and {clamped} of {all} were clamped; \
         .npy and TIFF keep them"
    ));
    Ok(levels)
}
