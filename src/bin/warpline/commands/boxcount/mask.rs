//! Which pixels of a file are occupied.

use anyhow::Result;
use warpline::Real;
use warpline::ndarray::{Array4, ArrayView4, Axis, Zip, s};

use crate::commands::pages::{Level, with_level};
use crate::formats::{Block, Layout, Raster, Series, into_grey, is_by_column};
use crate::memory;

/// Non-zero where a pixel is occupied. It has one channel, or one for each band.
type Mask<'a> = Block<'a, u8>;

#[derive(Clone, Copy)]
pub struct Occupancy {
    pub threshold: Option<f64>,
    pub light: bool,
    /// Whether the file is a .npy.
    pub is_array: bool,
}

impl Occupancy {
    pub fn mask<'a>(self, raster: &'a Raster<'_>, series: &Series) -> Result<Mask<'a>> {
        if self.threshold.is_none() && self.is_array {
            return non_zero(raster.flags()?, series.layout);
        }
        with_level!(series, |T| self.ink::<T>(raster.samples()?, series))
    }

    fn ink<'any, T: Level>(self, samples: Block<'_, T>, series: &Series) -> Result<Mask<'any>> {
        let Series { layout, white, .. } = *series;
        let half_scale = if layout.depth.is_float() { white / 2.0 } else { (white + 1.0) / 2.0 };
        let threshold = self.threshold.unwrap_or(half_scale);
        let mut mask = visible(samples.view(), layout)?;
        Zip::from(&mut mask).and(&into_grey(samples, layout)?).for_each(|occupied, level| {
            // NaN, which no-data is too, is neither dark nor light.
            let level = level.to_f64();
            *occupied &= u8::from(if self.light { level >= threshold } else { level < threshold });
        });
        Ok(mask.into())
    }
}

fn non_zero(flags: Mask<'_>, layout: Layout) -> Result<Mask<'_>> {
    if layout.channels == layout.greys() {
        return Ok(flags);
    }
    let colours = if layout.has_colour() { 3 } else { 1 };
    let mut mask = visible(flags.view(), layout)?;
    Zip::from(mask.index_axis_mut(Axis(3), 0)).and(flags.rows()).for_each(|occupied, pixel| {
        *occupied &= u8::from(pixel.iter().take(colours).any(|&flag| flag != 0));
    });
    Ok(mask.into())
}

/// Zero where alpha is, and one elsewhere.
fn visible(samples: ArrayView4<'_, impl Real>, layout: Layout) -> Result<Array4<u8>> {
    let (pages, height, width, channels) = samples.dim();
    // Follow the order in memory.
    let order = if is_by_column(&samples) { [0, 2, 1, 3] } else { [0, 1, 2, 3] };
    let shape = order.map(|axis| [pages, height, width, layout.greys()][axis]);
    let mut mask = Array4::from_shape_vec(shape, memory::zeroed(&shape)?)?.permuted_axes(order);
    if layout.has_alpha() {
        let alpha = samples.slice(s![.., .., .., channels - 1..]);
        mask.zip_mut_with(&alpha, |seen, alpha| *seen = u8::from(alpha.to_f64() != 0.0));
    } else {
        mask.fill(1);
    }
    Ok(mask)
}
