//! The same bytes as another type of element.

use std::any::type_name;

use ndarray::Dimension;

use super::storage::{Storage, StorageMut};
use super::{DeviceArray, View, ViewMut};
use crate::Element;
use crate::error::{Result, during, ensure};
use crate::layout::Layout;

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// A read-only view of the same bytes as `U`s: NumPy's `view`. If the two types differ in size,
    /// the last axis changes its length.
    ///
    /// ```
    /// let points = warpline::Device::best().upload_slice(&[[1.0_f32, 2.0], [3.0, 4.0]])?;
    /// assert_eq!(points.view_as::<f32>()?.to_vec()?, [1.0, 2.0, 3.0, 4.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the first element is not aligned for `U`. Where the sizes differ, also unless the last axis
    /// is contiguous, and it and every other stride are a whole number of `U`s.
    pub fn view_as<U: Element>(&self) -> Result<View<'_, U, D>> {
        Ok(self.view().with_layout(self.layout_as::<U>()?))
    }

    /// A writable [`view_as`](Self::view_as).
    pub fn view_as_mut<U: Element>(&mut self) -> Result<ViewMut<'_, U, D>>
    where
        S: StorageMut,
    {
        let layout = self.layout_as::<U>()?;
        Ok(self.view_mut().with_layout(layout))
    }

    fn layout_as<U>(&self) -> Result<Layout> {
        during("view_as", || {
            let (name, size) = (type_name::<U>(), Layout::new::<U>(&[])?.element_size);
            let (own, shape, strides) = (&self.layout, self.shape(), self.strides());
            ensure!(
                self.is_empty() || own.start.is_multiple_of(align_of::<U>() as u64),
                InvalidArgument,
                "the first element is not aligned to the {} bytes that {name} needs; copy the array",
                align_of::<U>()
            );
            if size == size_of::<T>() {
                return Ok(own.clone());
            }
            let row_bytes = shape.last().map(|length| length * size_of::<T>());
            ensure!(
                row_bytes.is_some_and(|bytes| bytes.is_multiple_of(size)),
                ShapeMismatch,
                "shape {shape:?} has no last axis that is a whole number of {name}, of {size} bytes"
            );
            let (last, mut new_shape) = (shape.len() - 1, own.shape.clone());
            new_shape[last] = row_bytes.unwrap_or(0) / size;
            let mut layout = Layout { start: own.start, ..Layout::new::<U>(&new_shape)? };
            for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1 && !self.is_empty()) {
                let stride = own.byte_stride(axis);
                ensure!(
                    if axis == last { strides[axis] == 1 } else { stride % size as isize == 0 },
                    InvalidArgument,
                    "strides {strides:?} do not allow a view as {name}; copy the array"
                );
                layout.strides[axis] = if axis == last { 1 } else { stride / size as isize };
            }
            Ok(layout)
        })
    }
}
