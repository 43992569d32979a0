//! The job of an operation in which each output comes from a window of the input.

use bytemuck::NoUninit;

use super::Image;
use crate::compute::{Border, Rule};
use crate::driver::Card;
use crate::layout::Layout;
use crate::{Real, Result};

/// Pieces are multiples of these rows and columns, so that they cut few of a kernel's tiles.
const PIECE_STEP: [usize; 2] = [24, 32];

/// `Window` in cuda/ops/image/image.cuh. The window of target pixel (y, x) starts at source pixel
/// (y + top, x + left). Both images have the same channels.
#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub(in crate::ops) struct Window {
    pub source: Image,
    pub target: Image,
    pub top: i64,
    pub left: i64,
    pub(super) rule: Rule,
    pub(super) constant_bits: u32,
}

impl Window {
    /// For source samples of type `T`. A constant of `f64` samples must be zero.
    pub fn new<T: Real>(
        source: &Layout,
        target: &Layout,
        (top, left): (i64, i64),
        border: Border,
    ) -> Result<Self> {
        let (rule, constant) = (Rule::of(border), border.checked_constant::<T>()?);
        let constant_bits =
            constant.whole().map_or(constant.converted::<f32>().to_bits(), |whole| whole as u32);
        let (source, target) = (Image::of(source), Image::of(target));
        Ok(Self { source, target, top, left, rule, constant_bits })
    }

    /// The job of each launch, for target samples of `bytes` that cost `cycles`; see [`Card::pieces`].
    pub fn pieces(self, card: &Card, bytes: usize, cycles: usize) -> impl Iterator<Item = Self> {
        let Image { height, width, channels, row_stride, column_stride, .. } = self.target;
        let (size, cycles) = ([height as usize, width as usize], cycles * channels as usize);
        card.pieces(size, PIECE_STEP, cycles).map(move |[rows, columns]| {
            let (y, x) = (rows.start as i64, columns.start as i64);
            let offset = (y * row_stride + x * column_stride) * bytes as i64;
            let target = Image {
                start: self.target.start.wrapping_add_signed(offset),
                height: rows.len() as i64,
                width: columns.len() as i64,
                ..self.target
            };
            Self { target, top: self.top + y, left: self.left + x, ..self }
        })
    }

    pub(super) fn constant<T: Real>(&self) -> T {
        match T::zeroed().whole() {
            Some(_) => T::of_u64(self.constant_bits.into()),
            None => T::of_complex(f64::from(f32::from_bits(self.constant_bits)).into()),
        }
    }
}
