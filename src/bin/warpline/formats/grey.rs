//! Colour to grey, by the weights of Rec. 601.

use anyhow::Result;
use bytemuck::Pod;
use rayon::prelude::*;
use warpline::ndarray::{Array2, ArrayView3, Axis, CowArray, Ix2, Ix3, Zip, aview_mut1, s};

use super::raster::Raster;
use crate::memory;

/// An H×W image of any layout.
pub enum Grey<'a> {
    U8(CowArray<'a, u8, Ix2>),
    U16(CowArray<'a, u16, Ix2>),
    F32(CowArray<'a, f32, Ix2>),
}

impl<'a> Raster<'a> {
    /// Keeps the depth and ignores alpha. An image that is grey already is not copied.
    pub fn into_grey(self) -> Result<Grey<'a>> {
        match self {
            Self::U8(image) => {
                grey(image, |rgb| fixed_point_luma(rgb.map(u32::from)) as u8).map(Grey::U8)
            }
            Self::U16(image) => {
                grey(image, |rgb| fixed_point_luma(rgb.map(u32::from)) as u16).map(Grey::U16)
            }
            Self::F32(image) => grey(image, |rgb| luma(rgb.map(f64::from)) as f32).map(Grey::F32),
        }
    }
}

fn luma([red, green, blue]: [f64; 3]) -> f64 {
    0.299 * red + 0.587 * green + 0.114 * blue
}

/// The weights in 65,536ths. They sum to one, so grey stays as it is, and round as Pillow's do.
fn fixed_point_luma([red, green, blue]: [u32; 3]) -> u32 {
    (19_595 * red + 38_470 * green + 7_471 * blue + 32_768) >> 16
}

fn grey<T: Pod + Send + Sync>(
    image: CowArray<'_, T, Ix3>,
    mix: impl Fn([T; 3]) -> T + Sync,
) -> Result<CowArray<'_, T, Ix2>> {
    if image.len_of(Axis(2)) < 3 {
        return Ok(image.index_axis_move(Axis(2), 0));
    }
    // Follow the order in memory, which for a turned photo or a Fortran array is by column.
    let by_column = image.stride_of(Axis(0)).abs() < image.stride_of(Axis(1)).abs();
    let mixed = if by_column {
        mix_rows(image.view().permuted_axes([1, 0, 2]), mix)?.reversed_axes()
    } else {
        mix_rows(image.view(), mix)?
    };
    Ok(mixed.into())
}

fn mix_rows<T: Pod + Send + Sync>(
    image: ArrayView3<'_, T>,
    mix: impl Fn([T; 3]) -> T + Sync,
) -> Result<Array2<T>> {
    let (height, width, _) = image.dim();
    let mut mixed = memory::zeroed(&[height, width])?;
    mixed.par_chunks_mut(width.max(1)).enumerate().for_each(|(y, row)| {
        Zip::from(aview_mut1(row))
            .and(image.slice(s![y, .., 0]))
            .and(image.slice(s![y, .., 1]))
            .and(image.slice(s![y, .., 2]))
            .for_each(|grey, &red, &green, &blue| *grey = mix([red, green, blue]));
    });
    Ok(Array2::from_shape_vec((height, width), mixed)?)
}
