//! The image operations, and what they share: channels, windows and tiles.

pub(crate) mod box_count;
pub(crate) mod convolve;
pub(super) mod cpu;
mod cuda;
pub(crate) mod gradient;
pub(crate) mod median;
pub(crate) mod rotate;
mod window;

use bytemuck::{Pod, Zeroable};
use ndarray::{Dimension, Ix2, Ix3};

pub(super) use self::window::Window;
use crate::error::{Result, ensure};
use crate::host;
use crate::layout::Layout;

pub(super) const MOST_CHANNELS: usize = 4;

/// The axes of an image: `Ix2` for H×W, or `Ix3` for H×W×C with 1 to 4 channels. Sealed.
#[diagnostic::on_unimplemented(
    message = "an image has the axes `Ix2` or `Ix3`, not `{Self}`",
    note = "convert the array with `into_dimensionality`"
)]
pub trait ImageDim: Dimension + Sealed {}

trait Sealed {}

impl Sealed for Ix2 {}
impl Sealed for Ix3 {}
impl ImageDim for Ix2 {}
impl ImageDim for Ix3 {}

/// The rows and columns of an image of this shape, whose channels are checked.
pub(crate) fn size_of_image(shape: &[usize]) -> Result<(usize, usize)> {
    ensure!(
        shape.get(2).is_none_or(|channels| (1..=MOST_CHANNELS).contains(channels)),
        ShapeMismatch,
        "shape {shape:?} is no image: the last of three axes holds 1 to {MOST_CHANNELS} channels"
    );
    Ok((shape[0], shape[1]))
}

/// The same channels, with other rows and columns.
pub(crate) fn resized<D: ImageDim>(mut dim: D, size: (usize, usize)) -> D {
    (dim[0], dim[1]) = size;
    dim
}

/// The form in which both back ends take an image; `Image` in cuda/ops/image/image.cuh. Strides count samples.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Image {
    pub start: u64,
    pub row_stride: i64,
    pub column_stride: i64,
    pub channel_stride: i64,
    pub height: i64,
    pub width: i64,
    pub channels: i64,
}

impl Image {
    pub fn of(layout: &Layout) -> Self {
        let length = |axis| layout.shape.get(axis).map_or(1, |&length| length as i64);
        // An axis of one element may have any stride, and gets that of adjacent samples.
        let stride = |axis: usize, adjacent| match length(axis) {
            1 => adjacent,
            _ => layout.strides[axis] as i64,
        };
        Self {
            start: layout.start,
            row_stride: stride(0, 0),
            column_stride: stride(1, length(2)),
            channel_stride: stride(2, 1),
            height: length(0),
            width: length(1),
            channels: length(2),
        }
    }

    pub fn samples_per_row(&self) -> usize {
        (self.width * self.channels) as usize
    }

    /// The same samples, with rows for columns.
    pub fn transposed(self) -> Self {
        let Self { row_stride, column_stride, height, width, channels, .. } = self;
        let (row_stride, column_stride) =
            (column_stride, if height == 1 { channels } else { row_stride });
        Self { row_stride, column_stride, height: width, width: height, ..self }
    }

    /// Whether the pixels of a column lie closer together than those of a row.
    pub fn is_column_major(&self) -> bool {
        self.height.min(self.width) > 1 && self.row_stride.abs() < self.column_stride.abs()
    }

    /// Whether the samples of a row are adjacent and in order.
    pub fn has_packed_rows(&self) -> bool {
        self.channel_stride == 1 && self.column_stride == self.channels
    }

    /// Where a sample of a host image is.
    #[inline(always)]
    pub fn at<T>(&self, y: i64, x: i64, channel: i64) -> *mut T {
        let offset = y * self.row_stride + x * self.column_stride + channel * self.channel_stride;
        host::pointer_to::<T>(self.start).wrapping_offset(offset as isize)
    }
}
