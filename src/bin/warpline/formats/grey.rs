//! Colour to grey, by the weights of Rec. 601.

use anyhow::Result;
use rayon::prelude::*;
use warpline::Real;
use warpline::ndarray::{Array4, ArrayView4, Zip, aview_mut1, s};

use super::layout::Layout;
use super::raster::{Block, is_by_column};
use super::scalar::{Native, Number, Scalar};
use crate::memory;

/// Makes one channel of a picture's, at its own depth, and ignores alpha. Bands stay as they are.
pub fn into_grey<T: Real + Native>(block: Block<'_, T>, layout: Layout) -> Result<Block<'_, T>> {
    if !layout.has_colour() {
        return Ok(block.slice_move(s![.., .., .., ..layout.greys()]));
    }
    let (view, is_whole) = (block.view(), !layout.depth.is_float());
    let mixed = match is_by_column(&view) {
        true => mix_rows(view.permuted_axes([0, 2, 1, 3]), is_whole)?.permuted_axes([0, 2, 1, 3]),
        false => mix_rows(view, is_whole)?,
    };
    Ok(mixed.into())
}

fn luma<T: Real + Native>(rgb: [T; 3], is_whole: bool) -> T {
    let [red, green, blue] = rgb.map(T::to_f64);
    if let Scalar::U8 | Scalar::U16 = T::SCALAR {
        // The weights in 65,536ths. They sum to one, so grey stays as it is, and round as Pillow's do.
        let sum = 19_595 * red as u32 + 38_470 * green as u32 + 7_471 * blue as u32;
        return T::from_number(Number::Integer(((sum + 32_768) >> 16).into()));
    }
    let luma = 0.299 * red + 0.587 * green + 0.114 * blue;
    T::from_number(Number::Float(if is_whole { luma.round() } else { luma }))
}

fn mix_rows<T: Real + Native>(block: ArrayView4<'_, T>, is_whole: bool) -> Result<Array4<T>> {
    let (pages, height, width, _) = block.dim();
    let mut mixed = memory::zeroed(&[pages, height, width])?;
    mixed.par_chunks_mut(width.max(1)).enumerate().for_each(|(at, row)| {
        let channel = |channel: usize| block.slice(s![at / height, at % height, .., channel]);
        Zip::from(aview_mut1(row))
            .and(channel(0))
            .and(channel(1))
            .and(channel(2))
            .for_each(|grey, &red, &green, &blue| *grey = luma([red, green, blue], is_whole));
    });
    Ok(Array4::from_shape_vec((pages, height, width, 1), mixed)?)
}
