//! Steps through several arrays of one shape together, in row-major order.

use std::ops::Range;

use super::{Axes, Layout, put_in_memory_order};

/// The widest unit that a copy moves at once.
const WIDEST_UNIT: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis<const N: usize> {
    pub length: usize,
    pub byte_strides: [isize; N],
}

/// The layouts of `N` arrays, reduced to the fewest axes that describe them all.
#[derive(Clone, Debug)]
pub(crate) struct Walk<const N: usize> {
    pub(super) starts: [u64; N],
    /// Innermost first, and at least one.
    pub(super) axes: Axes<Axis<N>>,
    /// The bytes at each position.
    pub unit: usize,
}

/// Positions that are evenly spaced in every array.
pub(crate) struct Run<const N: usize> {
    pub starts: [u64; N],
    pub byte_strides: [isize; N],
    pub length: usize,
}

impl<const N: usize> Walk<N> {
    /// A position for each element. The arrays' elements may differ in size.
    pub fn by_element(layouts: [&Layout; N]) -> Self {
        Self::in_units_of(layouts[0].element_size, layouts)
    }

    /// A position for each of the widest aligned units that the bytes divide into, whatever the
    /// element: three-byte pixels go by the byte, and adjacent bytes by up to sixteen.
    pub fn by_unit(layouts: [&Layout; N]) -> Self {
        let mut walk = Self::in_units_of(1, layouts);
        let inner = walk.axes[0];
        if inner.byte_strides != [1; N] {
            return walk;
        }
        let strides = walk.axes[1..].iter().flat_map(|axis| axis.byte_strides);
        let sizes = strides.map(isize::unsigned_abs).chain(walk.starts.map(|start| start as usize));
        walk.unit =
            1 << sizes.fold(inner.length | WIDEST_UNIT, |all, size| all | size).trailing_zeros();
        walk.axes[0] =
            Axis { length: inner.length / walk.unit, byte_strides: [walk.unit as isize; N] };
        if walk.axes[0].length == 1 && walk.axes.len() > 1 {
            walk.axes.remove(0);
        }
        walk
    }

    fn in_units_of(unit: usize, layouts: [&Layout; N]) -> Self {
        let Layout { shape, element_size, .. } = layouts[0];
        let within_element = Axis { length: element_size / unit, byte_strides: [unit as isize; N] };
        let outwards = (0..shape.len()).rev().map(|axis| Axis {
            length: shape[axis],
            // ndarray leaves the stride of an axis of one element arbitrary.
            byte_strides: layouts
                .map(|layout| layout.strides[axis].wrapping_mul(layout.element_size as isize)),
        });
        let mut axes = Axes::<Axis<N>>::new();
        for axis in [within_element].into_iter().chain(outwards).filter(|axis| axis.length != 1) {
            match axes.last_mut() {
                Some(inner) if inner.is_continued_by(&axis) => inner.length *= axis.length,
                _ => axes.push(axis),
            }
        }
        if axes.is_empty() {
            axes.push(within_element);
        }
        Self { starts: layouts.map(|layout| layout.start), axes, unit }
    }

    /// The number of positions.
    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.length).product()
    }

    /// Whether every array is one unbroken stretch of memory, in order.
    pub fn is_contiguous(&self) -> bool {
        self.axes.len() == 1 && self.axes[0].byte_strides == [self.unit as isize; N]
    }

    pub(super) fn addresses(&self, mut position: usize) -> [u64; N] {
        self.axes.iter().fold(self.starts, |addresses, axis| {
            let index = position % axis.length;
            position /= axis.length;
            axis.advanced(addresses, index)
        })
    }

    /// The addresses at each of a range of positions, in order.
    pub fn positions(&self, positions: Range<usize>) -> impl Iterator<Item = [u64; N]> {
        self.runs(positions).flat_map(|Run { starts, byte_strides, length }| {
            (0..length).map(move |at| Axis { length, byte_strides }.advanced(starts, at))
        })
    }

    /// Covers a range of positions, in order.
    pub fn runs(&self, positions: Range<usize>) -> impl Iterator<Item = Run<N>> {
        let Axis { length: row, byte_strides } = self.axes[0];
        let outer = self.axes.get(1).copied().unwrap_or(Axis { length: 1, byte_strides });
        let (mut next, mut starts, mut rows_left) = (positions.start, self.starts, 0);
        std::iter::from_fn(move || {
            let left = positions.end.checked_sub(next).filter(|&left| left > 0)?;
            let mut length = row;
            // Dividing costs more than a short row does, so most rows step from the one before.
            if rows_left > 0 {
                rows_left -= 1;
                starts = outer.advanced(starts, 1);
            } else {
                (starts, length) = (self.addresses(next), row - next % row);
                rows_left =
                    if length == row { outer.length - 1 - next / row % outer.length } else { 0 };
            }
            next += length;
            Some(Run { starts, byte_strides, length: length.min(left) })
        })
    }
}

impl Walk<2> {
    /// [`by_unit`](Self::by_unit), in the order of the target's memory.
    pub(super) fn for_copy(to: &Layout, from: &Layout) -> Self {
        if to.is_contiguous() {
            return Self::by_unit([to, from]);
        }
        let mut both = [to.clone(), from.clone()];
        put_in_memory_order(&mut both, 0);
        Self::by_unit(both.each_ref())
    }

    /// The axis along which the source is densest, if the target's is another and neither is
    /// shorter than `shortest`.
    pub(super) fn crossing_axis(&self, shortest: usize) -> Option<usize> {
        let gap = |at: &usize| self.axes[*at].byte_strides[1].unsigned_abs();
        let axis = (0..self.axes.len()).filter(|at| gap(at) > 0).min_by_key(gap)?;
        let is_long = |at: usize| self.axes[at].length >= shortest;
        (axis > 0 && gap(&0) > 0 && is_long(0) && is_long(axis)).then_some(axis)
    }

    /// The corners of tiles with these sides, along the innermost axis and along `other`. Those two
    /// are its innermost axes.
    pub(super) fn corners(&self, other: usize, sides: [usize; 2]) -> Self {
        let mut axes = self.axes.clone();
        axes[1..=other].rotate_right(1);
        axes.iter_mut().zip(sides).for_each(|(axis, side)| *axis = axis.stepped_by(side));
        Self { axes, ..*self }
    }
}

impl<const N: usize> Axis<N> {
    #[inline]
    pub fn advanced(&self, addresses: [u64; N], steps: usize) -> [u64; N] {
        std::array::from_fn(|array| {
            addresses[array].wrapping_add_signed((steps as isize * self.byte_strides[array]) as i64)
        })
    }

    fn stepped_by(self, step: usize) -> Self {
        let byte_strides = self.byte_strides.map(|stride| stride.wrapping_mul(step as isize));
        Self { length: self.length.div_ceil(step), byte_strides }
    }

    fn is_continued_by(&self, outer: &Self) -> bool {
        self.byte_strides.map(|stride| stride.wrapping_mul(self.length as isize))
            == outer.byte_strides
    }
}
