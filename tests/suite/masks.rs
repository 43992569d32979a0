//! What the cases of the operations on masks share.

use ndarray::{Array3, ArrayD, Axis};
use warpline::Connectivity;

use crate::images::Shape;
use crate::support::*;

pub fn noise(shape: Shape, density: f64, seed: u64) -> Array3<u8> {
    uniform::<f64, _>(shape, (0.0, 1.0), seed).mapv(|draw| u8::from(draw < density))
}

pub fn entries_of(connectivity: Connectivity) -> Array3<bool> {
    Array3::from_shape_fn((3, 3, 3), |(z, y, x)| {
        connectivity == Connectivity::Full || z.abs_diff(1) + y.abs_diff(1) + x.abs_diff(1) <= 1
    })
}

/// From a structure's centre to each of its true entries.
pub fn offsets_of(entries: &Array3<bool>, origin: [isize; 3]) -> Vec<[isize; 3]> {
    let centre = |axis: usize| entries.shape()[axis] as isize / 2 + origin[axis];
    let held = entries.indexed_iter().filter(|(_, is_held)| **is_held);
    held.map(|((z, y, x), _)| [0, 1, 2].map(|axis| [z, y, x][axis] as isize - centre(axis)))
        .collect()
}

/// Shapes, and the axes to work along: small frames, channels, both, volumes, and scattered frames.
pub fn stacks() -> [(&'static [usize], &'static [usize]); 7] {
    [
        (&[150, 8, 8], &[1, 2]),
        (&[9, 40, 3], &[0, 1]),
        (&[3, 5, 33, 6], &[1, 2]),
        (&[3, 4, 5, 18], &[1, 2, 3]),
        (&[2, 7, 3, 9, 2], &[1, 3]),
        (&[70, 5], &[0]),
        (&[4, 6, 1], &[1, 2]),
    ]
}

/// Takes arrays of one shape apart into their frames.
pub struct Stack<'a> {
    shape: &'a [usize],
    axes: &'a [usize],
}

impl<'a> Stack<'a> {
    pub fn new(shape: &'a [usize], axes: &'a [usize]) -> Self {
        Self { shape, axes }
    }

    pub fn axes(&self) -> Vec<Axis> {
        self.axes.iter().copied().map(Axis).collect()
    }

    fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.len()).filter(|axis| !self.axes.contains(axis))
    }

    pub fn carried(&self) -> Vec<usize> {
        self.others().map(|axis| self.shape[axis]).collect()
    }

    pub fn noise(&self, density: f64, seed: u64) -> ArrayD<u8> {
        let count = self.shape.iter().product();
        noise((1, 1, count), density, seed).into_shape_with_order(self.shape).unwrap()
    }

    /// Each as a volume, in row-major order.
    pub fn frames<T: Copy>(&self, array: &ArrayD<T>) -> Vec<Array3<T>> {
        let order = Vec::from_iter(self.others().chain(self.axes.iter().copied()));
        let values = Vec::from_iter(array.view().permuted_axes(order).iter().copied());
        let length =
            |back| self.axes.len().checked_sub(back).map_or(1, |at| self.shape[self.axes[at]]);
        let shape = [3, 2, 1].map(length);
        let frames = values.chunks(shape.iter().product());
        frames.map(|frame| Array3::from_shape_vec(shape, frame.to_vec()).unwrap()).collect()
    }
}
