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
    /// Whether rows and columns have been exchanged, as those of the operation's filter must be.
    pub is_transposed: u32,
    /// The bytes of a sample, then zeros.
    constant_bytes: [u8; 8],
}

impl Window {
    /// For source samples of type `T`.
    pub fn new<T: Real>(
        source: &Layout,
        target: &Layout,
        corner: (i64, i64),
        border: Border,
    ) -> Result<Self> {
        let (rule, constant) = (Rule::of(border), border.checked_constant::<T>()?);
        Ok(Self::between(Image::of(source), Image::of(target), corner, rule, constant))
    }

    pub(super) fn between<T: Real>(
        source: Image,
        target: Image,
        (top, left): (i64, i64),
        rule: Rule,
        constant: T,
    ) -> Self {
        let mut constant_bytes = [0; 8];
        constant_bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&constant));
        Self { source, target, top, left, rule, is_transposed: 0, constant_bytes }
    }

    /// The same work, turned so that the target's rows are its dense axis, or its long one if the
    /// dense one has under `narrowest` pixels. Threads and vector lanes run along the rows.
    pub fn along_rows(self, narrowest: usize) -> Self {
        let Image { height, width, .. } = self.target;
        let turns = match height.min(width) < narrowest as i64 {
            true => height > width,
            false => self.target.is_column_major(),
        };
        if !turns {
            return self;
        }
        let (source, target) = (self.source.transposed(), self.target.transposed());
        Self { source, target, top: self.left, left: self.top, is_transposed: 1, ..self }
    }

    /// A filter's rows and columns, or steps along them, as this window's images have them.
    pub fn turned<T>(&self, (rows, columns): (T, T)) -> (T, T) {
        if self.is_transposed == 0 { (rows, columns) } else { (columns, rows) }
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
        bytemuck::pod_read_unaligned(&self.constant_bytes[..size_of::<T>()])
    }
}

crate::driver::mirrored! {
    "ops/image/image.cuh" {
        Window as "Window<f32, f32>" {
            source, target, top, left, rule, is_transposed, constant_bytes as "constant_bits",
        },
    }
}
