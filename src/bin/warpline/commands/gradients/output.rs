//! Dx or Dy as a .npy or a picture.

use std::any::TypeId;

use anyhow::{Context, Result, ensure};
use warpline::ndarray::Ix2;
use warpline::{Device, DeviceArray, Gradients, Real};

use crate::formats::picture::PictureFormat;
use crate::formats::{Format, Layout, Scalar, encode, npy};
use crate::memory::{self, Shortage};
use crate::notes::Notes;
use crate::options::Size;
use crate::outputs::{Destination, Staged};

/// How far apart the two pixels of a difference are.
pub const LAG: usize = 2;

#[derive(Clone, Copy)]
pub enum Direction {
    X,
    Y,
}

impl Direction {
    pub fn result_size(self, Size { width, height }: Size) -> Size {
        match self {
            Self::X => Size { width: width + LAG, height },
            Self::Y => Size { width, height: height + LAG },
        }
    }

    pub fn of<D: Real>(self, edges: &Gradients<D>) -> &DeviceArray<D, Ix2> {
        match self {
            Self::X => edges.dx(),
            Self::Y => edges.dy(),
        }
    }
}

pub struct Output {
    pub direction: Direction,
    pub destination: Destination,
    pub format: Format,
}

impl Output {
    /// Refuses a picture that its format or the host's memory has no room for.
    pub fn ensure_holds(&self, image: Size) -> Result<()> {
        let Format::Picture(format) = self.format else {
            return Ok(());
        };
        let Size { width, height } = self.direction.result_size(image);
        let check = || {
            format.ensure_holds(Layout { width, height, channels: 1, depth: Scalar::U8 })?;
            let levels = width as u64 * height as u64;
            ensure!(
                levels <= Device::cpu().free_memory()? as u64,
                "{}, as a picture is made whole; write a .npy",
                Shortage(levels)
            );
            Ok(())
        };
        check().with_context(|| self.destination.cannot_write())
    }

    /// About how much memory [`Self::stage`] takes: the levels, and the encoder's own buffers.
    pub fn encoding_bytes_per_pixel(&self) -> usize {
        match self.format {
            Format::Npy => 0,
            Format::Picture(_) => 4,
        }
    }

    /// Writes all the values, given row after row.
    pub fn stage<D: Real + npy::Element>(
        &self,
        image: Size,
        values: &[D],
        notes: &Notes,
    ) -> Result<Staged> {
        let Size { width, height } = self.direction.result_size(image);
        let Format::Picture(format) = self.format else {
            return self.destination.stage(|out| npy::write(out, &[height, width], values));
        };
        let grey = |depth| Layout { width, height, channels: 1, depth };
        let are_floats = TypeId::of::<D>() == TypeId::of::<f32>();
        if are_floats && format == PictureFormat::Tiff {
            let floats = bytemuck::cast_slice(values);
            return self
                .destination
                .stage(|out| encode::write(format, out, grey(Scalar::F32), floats));
        }
        let staged = self
            .destination
            .stage(|out| encode::write(format, out, grey(Scalar::U8), &shade(values)?))?;
        if are_floats {
            let note = notes.about(self.destination.name());
            note.say("floats were scaled and rounded to 8 bits; .npy and TIFF keep them");
        }
        Ok(staged)
    }
}

/// Grey levels in which zero is 128, and the largest finite magnitude is 1 or 255.
fn shade<D: Real>(values: &[D]) -> Result<Vec<u8>> {
    let peak = values
        .iter()
        .map(|value| value.to_f64().abs())
        .filter(|magnitude| magnitude.is_finite())
        .fold(f64::MIN_POSITIVE, f64::max);
    let mut levels = memory::zeroed(&[values.len()])?;
    for (level, value) in levels.iter_mut().zip(values) {
        // The cast takes NaN to zero.
        let step = (value.to_f64() / peak * 127.0).round() as i8;
        *level = 128_u8.wrapping_add_signed(step.max(-127));
    }
    Ok(levels)
}
