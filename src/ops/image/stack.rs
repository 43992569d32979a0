//! Stacks: an operation works along the axes that its user names, and carries the others along.
//!
//! The carried axes before the first named one are the frames, and the rest are the channels.

use std::array;
use std::ops::RangeInclusive;

use ndarray::Axis;

use super::Image;
use crate::error::{Result, ensure};
use crate::layout::{Axes, Layout, merge_axes, put_in_memory_order};

/// The axes that an operation works along, if its user has named them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NamedAxes(Option<Axes<Axis>>);

impl NamedAxes {
    pub fn new(axes: impl IntoIterator<Item = Axis>) -> Self {
        Self(Some(axes.into_iter().collect()))
    }

    /// Those of this shape, in the order given, if any are named. `counts` says how many may be.
    pub fn checked(
        &self,
        shape: &[usize],
        counts: RangeInclusive<usize>,
    ) -> Result<Option<Axes<usize>>> {
        let Some(named) = &self.0 else { return Ok(None) };
        Layout::of_indices(shape, None).flag_axes(named.iter().copied())?;
        let (axes, (least, most)) =
            (Axes::from_iter(named.iter().map(|axis| axis.0)), counts.into_inner());
        ensure!(
            (least..=most).contains(&axes.len()),
            InvalidArgument,
            "the axes are {axes:?}, but it works along {}",
            if least == most { least.to_string() } else { format!("{least} to {most}") }
        );
        Ok(Some(axes))
    }

    /// The axes of the rows and of the columns. Unless named, they are those of H×W or H×W×C.
    pub fn of_image(&self, shape: &[usize]) -> Result<[usize; 2]> {
        if let Some(axes) = self.checked(shape, 2..=2)? {
            return Ok([axes[0], axes[1]]);
        }
        ensure!(
            matches!(shape.len(), 2 | 3),
            ShapeMismatch,
            "shape {shape:?} is neither H×W nor H×W×C: name its rows and columns with `axes`"
        );
        Ok([0, 1])
    }
}

/// The lengths of the axes that number the frames.
pub(crate) fn frames_of<'a>(shape: &'a [usize], axes: &[usize]) -> &'a [usize] {
    &shape[..axes.iter().copied().min().unwrap_or(shape.len())]
}

/// The lengths of all the carried axes, which is the shape of a result with a value for each image.
pub(crate) fn carried(shape: &[usize], axes: &[usize]) -> Axes<usize> {
    (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect()
}

/// `values`, whose first axis has an entry for each frame in row-major order, as an array of the
/// stack's own shape that repeats each entry's first element. [`images`] takes it like any other.
pub(crate) fn for_each_frame(
    name: &str,
    values: &Layout,
    shape: &[usize],
    axes: &[usize],
) -> Result<Layout> {
    let (frames, given) = (frames_of(shape, axes), values.shape[0]);
    let count: usize = frames.iter().product();
    ensure!(given == count, ShapeMismatch, "there are {given} {name} for {count} frames");
    let mut layout = Layout::row_major(values.start, values.element_size, frames);
    layout.strides.iter_mut().for_each(|stride| *stride = stride.wrapping_mul(values.strides[0]));
    layout.strides.resize(shape.len(), 0);
    Ok(Layout { shape: shape.into(), ..layout })
}

/// The carried axis whose samples lie between those of neighbouring pixels, if there are at most
/// `most`. A kernel does well to take those together, as its channels.
pub(crate) fn interleaved_axis(array: &Layout, axes: &[usize], most: usize) -> Option<usize> {
    let long = (0..array.shape.len()).filter(|&it| array.shape[it] > 1 && array.strides[it] != 0);
    let densest = long.min_by_key(|&axis| array.strides[axis].unsigned_abs())?;
    (!axes.contains(&densest) && array.shape[densest] <= most).then_some(densest)
}

/// Arrays that differ in shape only along `axes`, as kernels take them. The last two of `axes` are
/// the rows and the columns. One alone is the columns, and a third is the inner axis of frames.
///
/// `channels` is one of the other axes. The rest merge into the two axes of frames, in the order of
/// the first array's memory. So there is one item, unless those are empty or too scattered to merge.
pub(in crate::ops) fn images<const N: usize>(
    arrays: [&Layout; N],
    axes: &[usize],
    channels: Option<usize>,
) -> impl Iterator<Item = [Image; N]> + use<N> {
    let named = |back: usize| axes.len().checked_sub(back).map(|at| axes[at]);
    let own = [named(3), named(2), named(1), channels];
    let others = Axes::from_iter((0..arrays[0].shape.len()).filter(|&it| !own.contains(&Some(it))));
    let mut rest = arrays.map(|array| array.permuted(&others));
    put_in_memory_order(&mut rest, 0);
    merge_axes(&mut rest);

    let extent = |array: &Layout, axis: Option<usize>| {
        axis.map_or((1, 0), |axis| (array.shape[axis] as i64, array.strides[axis] as i64))
    };
    let (merged, room) = (rest[0].shape.len(), if own[0].is_some() { 1 } else { 2 });
    let first: [Image; N] = array::from_fn(|at| {
        let [depth, rows, columns, channels] = own.map(|axis| extent(arrays[at], axis));
        let [outer, inner] = [2, 1].map(|back| extent(&rest[at], merged.checked_sub(back)));
        let frames = if room == 1 { [inner, depth] } else { [outer, inner] };
        Image::new(rest[at].start, [rows, columns, channels]).with_frames(frames)
    });
    let looped = merged.saturating_sub(room);
    let count = if rest[0].len() == 0 { 0 } else { rest[0].shape[..looped].iter().product() };
    let count = if first[0].channels == 0 { 0 } else { count };
    (0..count).map(move |mut index: usize| {
        let mut images = first;
        for axis in (0..looped).rev() {
            let length = rest[0].shape[axis];
            for (image, array) in images.iter_mut().zip(&rest) {
                let offset = (index % length) as i64 * array.byte_stride(axis) as i64;
                image.start = image.start.wrapping_add_signed(offset);
            }
            index /= length;
        }
        images
    })
}
