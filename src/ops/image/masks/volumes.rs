//! Every mask as a stack of volumes: an image is one plane, and a line is one row.
//!
//! The [`Image`] of such a stack has the planes as its inner frames. Its volumes are numbered by
//! outer frame, and then by channel.

use crate::error::{Result, ensure};
use crate::layout::{Axes, Layout};
use crate::ops::image::Image;
use crate::ops::image::stack::{self, NamedAxes};

/// The planes, rows and columns of an array.
pub(super) struct VolumeAxes {
    /// The axes that the operation works along, in its user's order.
    pub named: Axes<usize>,
    /// Which of those the planes, the rows and the columns are.
    pub order: [Option<usize>; 3],
}

impl VolumeAxes {
    /// Unless some are named, they are all of the shape's.
    pub fn new(axes: &NamedAxes, shape: &[usize]) -> Result<Self> {
        let named = axes.checked(shape, 1..=3)?.unwrap_or_else(|| (0..shape.len()).collect());
        ensure!(
            (1..=3).contains(&named.len()),
            ShapeMismatch,
            "shape {shape:?} must have 1 to 3 axes, or as many named with `axes`"
        );
        // An axis of one element goes first, since that keeps the elements in order and rows long.
        let mut order = [2, 1, 0].map(|at| (at < named.len()).then_some(at));
        order.sort_by_key(|at| at.map(|at| (shape[named[at]] > 1, named[at])));
        Ok(Self { named, order })
    }

    /// From a value for each named axis to those of the planes, the rows and the columns.
    pub fn spread<T>(&self, value_of: impl Fn(usize) -> T, absent: T) -> [T; 3]
    where
        T: Copy,
    {
        self.order.map(|at| at.map_or(absent, &value_of))
    }

    /// The shape of a result with a value for each volume.
    pub fn carried(&self, shape: &[usize]) -> Axes<usize> {
        stack::carried(shape, &self.named)
    }

    /// Such a result with the named axes put back, so that [`stacks`](Self::stacks) takes it.
    pub fn for_each_volume(&self, values: &Layout) -> Layout {
        let axes = (0..values.shape.len() + self.named.len()).filter(|it| self.named.contains(it));
        axes.fold(values.clone(), |layout, axis| layout.with_axis(axis, 1, 0))
    }

    /// As [`stack::images`], of arrays that are not empty.
    pub fn stacks<const N: usize>(
        &self,
        arrays: [&Layout; N],
    ) -> impl Iterator<Item = [Image; N]> + use<N> {
        let end = arrays[0].shape.len();
        let channels = stack::interleaved_axis(arrays[0], &self.named, usize::MAX);
        // New axes of one element stand for those that are absent.
        let axes = [0, 1, 2].map(|axis| self.order[axis].map_or(end + axis, |at| self.named[at]));
        let arrays =
            arrays.map(|array| (0..3).fold(array.clone(), |array, _| array.with_axis(end, 1, 0)));
        stack::images(arrays.each_ref(), &axes, channels)
    }
}

impl Image {
    pub(super) fn volume_count(&self) -> usize {
        (self.frames[0] * self.channels) as usize
    }

    /// The planes, rows and columns of a volume.
    #[inline(always)]
    pub(super) fn volume_shape(&self) -> [usize; 3] {
        [self.frames[1], self.height, self.width].map(|length| length as usize)
    }

    /// From the first sample to this one; `offset_in` in cuda/ops/image/masks/volumes.cuh.
    #[inline(always)]
    pub(super) fn offset_in(&self, volume: usize, [z, y, x]: [usize; 3]) -> isize {
        let (frame, channel) = match self.channels {
            1 => (volume as i64, 0),
            channels => (volume as i64 / channels, volume as i64 % channels),
        };
        let [frame_stride, plane_stride] = self.frame_strides;
        let within =
            z as i64 * plane_stride + y as i64 * self.row_stride + x as i64 * self.column_stride;
        (frame * frame_stride + channel * self.channel_stride + within) as isize
    }

    /// Where that sample of a host stack is.
    #[inline(always)]
    pub(super) fn at_in<T>(&self, volume: usize, place: [usize; 3]) -> *mut T {
        self.at::<T>(0, 0, 0).wrapping_offset(self.offset_in(volume, place))
    }
}

/// Evaluates `$body` with `$T` as the unsigned type of this size; `with_size` in the same file.
macro_rules! with_size {
    ($size:expr, |$T:ident| $body:expr) => {{
        use $crate::dtype::{DType, with_type};
        let element = [DType::U8, DType::U16, DType::U32, DType::U64][$size.ilog2() as usize];
        with_type!(@ element, $T, $body, U8 u8, U16 u16, U32 u32, U64 u64)
    }};
}

pub(super) use with_size;
