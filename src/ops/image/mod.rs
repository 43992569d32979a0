//! The image operations, and what they share: stacks, windows, tiles and a sampler.

pub(crate) mod box_count;
mod brick;
pub(crate) mod convolve;
pub(super) mod cpu;
pub(super) mod cuda;
pub(crate) mod filter;
pub(crate) mod gradient;
pub(crate) mod masks;
mod order;
pub(crate) mod rank;
pub(crate) mod remap;
pub(crate) mod resize;
pub(crate) mod rotate;
pub(crate) mod sampler;
mod spans;
pub(crate) mod stack;
mod terms;
pub(crate) mod warp;
mod window;
pub(crate) mod windowed;

use bytemuck::{Pod, Zeroable};
use ndarray::{Dimension, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn};

pub(super) use self::window::Window;
use crate::error::{Result, ensure};
use crate::{Border, Real, host};

pub(super) const MOST_CHANNELS: usize = 4;

/// The axes of an image or of a stack of them: `Ix2` to `Ix6`, or `IxDyn`. Sealed.
#[diagnostic::on_unimplemented(message = "an image has at least two axes, which `{Self}` has not")]
pub trait ImageDim: Dimension + Sealed {}

trait Sealed {}

impl<D: Dimension> Sealed for D {}
impl ImageDim for Ix2 {}
impl ImageDim for Ix3 {}
impl ImageDim for Ix4 {}
impl ImageDim for Ix5 {}
impl ImageDim for Ix6 {}
impl ImageDim for IxDyn {}

/// The constant of a border that extends an image, as a sample, or zero if it has none.
fn checked_constant<T: Real>(border: Border) -> Result<T> {
    ensure!(
        border != Border::Keep,
        InvalidArgument,
        "the border is Keep, which only a median takes"
    );
    border.checked_constant()
}

/// The form in which both back ends take a stack of images; `Image` in cuda/ops/image/image.cuh.
/// Strides count samples. [`stack::images`] makes it.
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
    /// The outer and the inner axis along which there are more such images.
    pub frames: [i64; 2],
    pub frame_strides: [i64; 2],
}

impl Image {
    /// From the length and stride of its rows, columns and channels.
    pub fn new(start: u64, [rows, columns, channels]: [(i64, i64); 3]) -> Self {
        // An axis of one element may have any stride, and gets that of adjacent samples.
        let stride = |(length, stride), adjacent| if length == 1 { adjacent } else { stride };
        Self {
            start,
            row_stride: stride(rows, 0),
            column_stride: stride(columns, channels.0),
            channel_stride: stride(channels, 1),
            height: rows.0,
            width: columns.0,
            channels: channels.0,
            frames: [1; 2],
            frame_strides: [0; 2],
        }
    }

    /// With these lengths and strides for its outer and inner frames.
    pub fn with_frames(self, axes: [(i64, i64); 2]) -> Self {
        let frame_strides = axes.map(|(length, stride)| if length == 1 { 0 } else { stride });
        Self { frames: axes.map(|it| it.0), frame_strides, ..self }
    }

    pub fn frame_count(&self) -> usize {
        (self.frames[0] * self.frames[1]) as usize
    }

    /// One frame alone, of samples with this many bytes.
    #[inline]
    pub fn frame(self, index: usize, bytes: usize) -> Self {
        let (index, [outer, inner]) = (index as i64, self.frame_strides);
        let offset = match self.frames[0] {
            1 => index * inner,
            _ => index / self.frames[1] * outer + index % self.frames[1] * inner,
        };
        let start = self.start.wrapping_add_signed(offset * bytes as i64);
        Self { start, frames: [1; 2], frame_strides: [0; 2], ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.height == 0 || self.width == 0 || self.frame_count() == 0
    }

    pub fn samples_per_row(&self) -> usize {
        (self.width * self.channels) as usize
    }

    /// A row-major stack at this address with that many rows, and this one's frames, columns and channels.
    pub fn packed_at(&self, start: u64, height: i64) -> Self {
        let (width, channels) = (self.width, self.channels);
        let frames = (self.frame_count() as i64, height * width * channels);
        Self::new(start, [(height, width * channels), (width, channels), (channels, 1)])
            .with_frames([(1, 0), frames])
    }

    /// With strides that count bytes, for samples of that many.
    pub fn in_bytes(self, bytes: usize) -> Self {
        let scaled = |stride: i64| stride.wrapping_mul(bytes as i64);
        Self {
            row_stride: scaled(self.row_stride),
            column_stride: scaled(self.column_stride),
            channel_stride: scaled(self.channel_stride),
            frame_strides: self.frame_strides.map(scaled),
            ..self
        }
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

    /// Whether its rows are packed, and a GPU can move each pixel in the widest words that divide it.
    pub fn has_aligned_pixels<T>(&self) -> bool {
        let pixel_bytes = self.channels as usize * size_of::<T>();
        self.has_packed_rows()
            && self.row_alignment(size_of::<T>()) >= 1 << pixel_bytes.trailing_zeros()
    }

    /// The greatest power of two that divides the address of every row, of samples with these bytes.
    pub fn row_alignment(&self, bytes: usize) -> usize {
        let strides = self.row_stride | self.frame_strides[0] | self.frame_strides[1];
        1 << (self.start | (strides as u64).wrapping_mul(bytes as u64) | 1 << 30).trailing_zeros()
    }

    /// Where a sample of a host image is.
    #[inline(always)]
    pub fn at<T>(&self, y: i64, x: i64, channel: i64) -> *mut T {
        let offset = y * self.row_stride + x * self.column_stride + channel * self.channel_stride;
        host::pointer_to::<T>(self.start).wrapping_offset(offset as isize)
    }
}

crate::driver::mirrored! {
    "ops/image/image.cuh" {
        Image as "Image<f32>" {
            start, row_stride, column_stride, channel_stride, height, width, channels, frames,
            frame_strides,
        },
    }
}
