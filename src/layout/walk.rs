//! Steps through several arrays of one shape together, in row-major order.

use std::ops::Range;

use super::{Axes, Layout};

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

    fn addresses(&self, mut position: usize) -> [u64; N] {
        let mut addresses = self.starts;
        for axis in &self.axes {
            let index = (position % axis.length) as isize;
            position /= axis.length;
            for (address, stride) in addresses.iter_mut().zip(axis.byte_strides) {
                *address = address.wrapping_add_signed((index * stride) as i64);
            }
        }
        addresses
    }

    /// Covers a range of positions, in order.
    pub fn runs(&self, positions: Range<usize>) -> impl Iterator<Item = Run<N>> {
        let Axis { length: row, byte_strides } = self.axes[0];
        let mut next = positions.start;
        std::iter::from_fn(move || {
            (next < positions.end).then(|| {
                let length = (row - next % row).min(positions.end - next);
                let starts = self.addresses(next);
                next += length;
                Run { starts, byte_strides, length }
            })
        })
    }
}

impl<const N: usize> Axis<N> {
    pub fn stepped_by(self, step: usize) -> Self {
        let byte_strides = self.byte_strides.map(|stride| stride.wrapping_mul(step as isize));
        Self { length: self.length.div_ceil(step), byte_strides }
    }

    fn is_continued_by(&self, outer: &Self) -> bool {
        self.byte_strides.map(|stride| stride.wrapping_mul(self.length as isize))
            == outer.byte_strides
    }
}
