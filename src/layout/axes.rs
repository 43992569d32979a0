//! Other ways to see the same elements.

use std::ops::Range;
use std::slice;

use ndarray::Axis;

use super::{Axes, Layout};
use crate::error::{Result, ensure, error};

impl Layout {
    /// The number of an axis that this has.
    pub fn expect_axis(&self, Axis(axis): Axis) -> Result<usize> {
        let shape = &self.shape[..];
        ensure!(axis < shape.len(), InvalidArgument, "shape {shape:?} has no axis {axis}");
        Ok(axis)
    }

    /// For each axis, whether it is one of these, which it has and which differ.
    pub fn flag_axes(&self, axes: impl IntoIterator<Item = Axis>) -> Result<Axes<bool>> {
        let mut flags = Axes::from_elem(false, self.shape.len());
        for axis in axes {
            let axis = self.expect_axis(axis)?;
            let is_repeat = std::mem::replace(&mut flags[axis], true);
            ensure!(!is_repeat, InvalidArgument, "axis {axis} is named twice");
        }
        Ok(flags)
    }

    /// [`permuted`](Self::permuted), for an order that a user gave.
    pub fn checked_permutation(&self, order: &[usize]) -> Result<Self> {
        let shape = &self.shape[..];
        ensure!(
            order.len() == shape.len() && (0..shape.len()).all(|axis| order.contains(&axis)),
            InvalidArgument,
            "{order:?} does not name each axis of shape {shape:?} once"
        );
        Ok(self.permuted(order))
    }

    /// With an axis of length 1 where a user asked for it.
    pub fn with_new_axis(self, Axis(axis): Axis) -> Result<Self> {
        let shape = &self.shape[..];
        ensure!(
            axis <= shape.len(),
            InvalidArgument,
            "axis {axis} is beyond the end of shape {shape:?}"
        );
        Ok(self.with_axis(axis, 1, 0))
    }

    /// [`reshaped`](Self::reshaped), for a shape that a user gave.
    pub fn checked_reshape(&self, shape: &[usize]) -> Result<Option<Self>> {
        let (own, count) = (&self.shape[..], Self::new::<u8>(shape)?.len());
        ensure!(
            count == self.len(),
            ShapeMismatch,
            "shape {own:?} has {} elements, but {shape:?} has {count}",
            self.len()
        );
        Ok(self.reshaped(shape))
    }

    /// From its lowest byte to beyond its highest.
    pub fn addresses(&self) -> Range<u64> {
        let reaches = (0..self.shape.len())
            .map(|axis| (self.shape[axis] as i64 - 1).wrapping_mul(self.byte_stride(axis) as i64));
        let (first, end) = (self.start, self.start + self.element_size as u64);
        let whole = reaches.fold(first..end, |it, reach| {
            it.start.wrapping_add_signed(reach.min(0))..it.end.wrapping_add_signed(reach.max(0))
        });
        if self.len() == 0 { 0..0 } else { whole }
    }

    pub fn reverse_axes(&mut self) {
        self.shape.reverse();
        self.strides.reverse();
    }

    /// Axis `n` of the result is axis `order[n]` of this.
    pub fn permuted(&self, order: &[usize]) -> Self {
        let (shape, strides) = order.iter().map(|&at| (self.shape[at], self.strides[at])).unzip();
        Self { shape, strides, ..*self }
    }

    /// The rows and the columns of the matrices in its last two axes.
    pub fn sides(&self) -> [usize; 2] {
        [2, 1].map(|back| self.shape[self.shape.len() - back])
    }

    /// With those two axes exchanged.
    pub fn transposed(&self) -> Self {
        self.with_axis_last(self.shape.len() - 2)
    }

    /// With the diagonal of those two axes in their place.
    pub fn diagonal(&self) -> Self {
        let (axis, [rows, columns]) = (self.shape.len() - 2, self.sides());
        let stride = self.strides[axis].wrapping_add(self.strides[axis + 1]);
        self.first_axes(axis).with_axis(axis, rows.min(columns), stride)
    }

    /// The first element of each part that the later axes make.
    pub fn first_axes(&self, count: usize) -> Self {
        Self { shape: self.shape[..count].into(), strides: self.strides[..count].into(), ..*self }
    }

    pub fn with_axis_last(&self, axis: usize) -> Self {
        let last = self.shape.len() - 1;
        self.without_axis(axis).with_axis(last, self.shape[axis], self.strides[axis])
    }

    pub fn flip(&mut self, axis: usize) {
        self.advance(axis, self.shape[axis].saturating_sub(1));
        self.strides[axis] = self.strides[axis].wrapping_neg();
    }

    pub fn with_axis(mut self, axis: usize, length: usize, stride: isize) -> Self {
        self.shape.insert(axis, length);
        self.strides.insert(axis, stride);
        self
    }

    /// The first element of each line along `axis`.
    pub fn without_axis(&self, axis: usize) -> Self {
        let mut layout = self.clone();
        layout.shape.remove(axis);
        layout.strides.remove(axis);
        layout
    }

    pub fn narrowed(&self, axis: usize, first: usize, length: usize) -> Self {
        let mut layout = self.clone();
        layout.advance(axis, first);
        layout.shape[axis] = length;
        layout
    }

    /// Each element as a last axis of `count` equal parts.
    pub fn in_parts(&self, count: usize) -> Self {
        let strides = self.strides.iter().map(|stride| stride.wrapping_mul(count as isize));
        let element_size = self.element_size / count;
        Self { element_size, strides: strides.collect(), ..self.clone() }.with_axis(
            self.shape.len(),
            count,
            1,
        )
    }

    /// Repeats elements to fill `shape`, by NumPy's rules.
    #[inline]
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let own = &self.shape[..];
        let misfit = || error!(ShapeMismatch, "shape {own:?} does not broadcast to {shape:?}");
        let added = shape.len().checked_sub(own.len()).ok_or_else(misfit)?;
        let mut strides = Axes::from_elem(0, shape.len());
        for (axis, &length) in own.iter().enumerate() {
            match length {
                _ if length == shape[added + axis] => strides[added + axis] = self.strides[axis],
                1 => {}
                _ => return Err(misfit()),
            }
        }
        Ok(Self { shape: Axes::from_slice(shape), strides, ..*self })
    }

    /// The same row-major order in another shape of as many elements, if strides can give it.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut layout = Self::row_major(self.start, self.element_size, shape);
        if self.is_contiguous() {
            return Some(layout);
        }
        let mut merged = self.clone();
        merge_axes(slice::from_mut(&mut merged));
        let mut stretches = merged.shape.into_iter().zip(merged.strides).rev();
        let (mut left, mut stride) = (1, 0);
        for (axis, &length) in shape.iter().enumerate().rev().filter(|axis| *axis.1 > 1) {
            if left == 1 {
                (left, stride) = stretches.next()?;
            }
            layout.strides[axis] = left.is_multiple_of(length).then_some(stride)?;
            (left, stride) = (left / length, stride.wrapping_mul(length as isize));
        }
        Some(layout)
    }

    /// The same elements by rising address, for work whose order does not matter.
    pub fn in_memory_order(&self) -> Self {
        let mut layout = self.clone();
        put_in_memory_order(slice::from_mut(&mut layout), 0);
        layout
    }
}

/// Turns the axes of arrays of one shape alike, so that array number `lead` goes by rising address.
pub(crate) fn put_in_memory_order(layouts: &mut [Layout], lead: usize) {
    if layouts[lead].is_contiguous() {
        return;
    }
    let strides = layouts[lead].strides.clone();
    let mut order = Axes::from_iter(0..strides.len());
    order.sort_by_key(|&axis| std::cmp::Reverse(strides[axis].unsigned_abs()));
    for layout in layouts {
        (0..strides.len()).filter(|&axis| strides[axis] < 0).for_each(|axis| layout.flip(axis));
        *layout = layout.permuted(&order);
    }
}

/// Gives arrays of one shape the fewest axes that keep their order. That is at least one.
pub(crate) fn merge_axes(layouts: &mut [Layout]) {
    if matches!(layouts[0].shape[..], [length] if length > 1) {
        return;
    }
    let mut merged = 0;
    for axis in 0..layouts[0].shape.len() {
        let length = layouts[0].shape[axis];
        if length == 1 {
            continue;
        }
        let follows =
            |it: &Layout| it.strides[merged - 1] == it.strides[axis].wrapping_mul(length as isize);
        let is_joined = merged > 0 && layouts.iter().all(follows);
        merged += usize::from(!is_joined);
        for Layout { shape, strides, .. } in &mut *layouts {
            shape[merged - 1] = if is_joined { shape[merged - 1] * length } else { length };
            strides[merged - 1] = strides[axis];
        }
    }
    for Layout { shape, strides, .. } in layouts {
        shape.truncate(merged);
        strides.truncate(merged);
        if merged == 0 {
            shape.push(1);
            strides.push(1);
        }
    }
}

/// The shape to which both of these broadcast.
#[inline]
pub(crate) fn common_shape(a: &[usize], b: &[usize]) -> Result<Axes<usize>> {
    let (longer, shorter) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut shape = Axes::from_slice(longer);
    for (length, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        ensure!(
            *length == other || *length == 1 || other == 1,
            ShapeMismatch,
            "shapes {a:?} and {b:?} do not broadcast together"
        );
        *length = if other == 1 { *length } else { other };
    }
    Ok(shape)
}

/// A shape as one of ndarray's dimensions, which must take that many axes.
pub(crate) fn dimension<D: ndarray::Dimension>(shape: &[usize]) -> D {
    let mut dim = D::zeros(shape.len());
    dim.slice_mut().copy_from_slice(shape);
    dim
}
