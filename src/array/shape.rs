//! Changes of shape. Only `reshape` ever copies.

use std::marker::PhantomData;

use ndarray::{Axis, Dimension, IntoDimension, IxDyn};
use num_complex::Complex;

use super::storage::{Cow, Storage, StorageMut};
use super::{DeviceArray, View, ViewMut};
use crate::error::{Result, during, ensure, error};
use crate::layout::Layout;
use crate::{Element, Float};

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// Its elements in row-major order, in another shape. The result is read-only: a view where
    /// strides allow it, and else a copy.
    ///
    /// ```
    /// let values = warpline::Device::best().arange(0, 6, 1)?;
    /// assert_eq!(values.reshape((2, 3))?.t().reshape(6)?.to_vec()?, [0, 3, 1, 4, 2, 5]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shape has another number of elements.
    pub fn reshape<Sh: IntoDimension>(
        &self,
        shape: Sh,
    ) -> Result<DeviceArray<T, Sh::Dim, Cow<'_>>> {
        during("reshape", || self.view().into_reshaped(shape.into_dimension()))
    }

    /// These axes as one, in row-major order, and its number. The others keep their order before it.
    pub(crate) fn with_axes_merged(
        &self,
        axes: impl IntoIterator<Item = Axis>,
    ) -> Result<(DeviceArray<T, IxDyn, Cow<'_>>, Axis)> {
        let is_merged = self.layout.flag_axes(axes)?;
        let (merged, kept): (Vec<_>, Vec<_>) = (0..self.ndim()).partition(|&axis| is_merged[axis]);
        let turned = self.layout.permuted(&[&kept[..], &merged].concat());
        let (others, line) = turned.shape.split_at(kept.len());
        let shape = IxDyn(&[others, &[line.iter().product()]].concat());
        Ok((self.view().with_layout::<T, IxDyn>(turned).into_reshaped(shape)?, Axis(kept.len())))
    }

    /// Gives this array or view another shape, as [`reshape`](Self::reshape) does, with no copy.
    ///
    /// # Errors
    /// Also if its strides do not allow that. Those of a contiguous array always do.
    pub fn into_shape<Sh: IntoDimension>(self, shape: Sh) -> Result<DeviceArray<T, Sh::Dim, S>> {
        during("into_shape", || {
            let shape = shape.into_dimension();
            let layout = self.reshaped(shape.slice())?.ok_or_else(|| {
                let (strides, shape) = (self.strides(), shape.slice());
                error!(InvalidArgument, "strides {strides:?} cannot give {shape:?}; use reshape")
            })?;
            Ok(self.with_layout(layout))
        })
    }

    fn reshaped(&self, shape: &[usize]) -> Result<Option<Layout>> {
        self.layout.checked_reshape(&Layout::new::<T>(shape)?.shape)
    }

    /// This array or view, with its axis `order[n]` as axis `n`.
    ///
    /// ```
    /// let image = warpline::Device::best().zeros::<u8, _>((480, 640, 3))?;
    /// assert_eq!(image.view().permuted_axes((2, 0, 1))?.dim(), (3, 480, 640));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless `order` names each axis once.
    pub fn permuted_axes(self, order: impl IntoDimension<Dim = D>) -> Result<Self> {
        let order = order.into_dimension();
        let layout = during("permuted_axes", || self.layout.checked_permutation(order.slice()))?;
        Ok(self.with_layout(layout))
    }

    /// A read-only view in which `axis` runs backwards.
    pub fn flip(&self, axis: Axis) -> Result<View<'_, T, D>> {
        self.view().flipped(axis)
    }

    /// This array or view, with `axis` running backwards.
    pub fn flipped(mut self, axis: Axis) -> Result<Self> {
        self.layout.flip(during("flip", || self.layout.expect_axis(axis))?);
        Ok(self)
    }

    /// This array or view, with a new axis of length 1 at `axis`.
    pub fn insert_axis(self, axis: Axis) -> Result<DeviceArray<T, D::Larger, S>> {
        let layout = during("insert_axis", || self.layout.clone().with_new_axis(axis))?;
        Ok(self.with_layout(layout))
    }

    /// A read-only view that repeats elements to fill `shape`, by NumPy's rules. Arithmetic does
    /// this by itself.
    ///
    /// ```
    /// let row = warpline::Device::best().upload_slice(&[1, 2])?;
    /// assert_eq!(row.broadcast((2, 2))?.to_vec()?, [1, 2, 1, 2]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn broadcast<Sh: IntoDimension>(&self, shape: Sh) -> Result<View<'_, T, Sh::Dim>> {
        during("broadcast", || {
            let shape = Layout::new::<T>(shape.into_dimension().slice())?.shape;
            Ok(self.view().with_layout(self.layout.broadcast(&shape)?))
        })
    }

    /// This array or view, with the number of its axes left to run time.
    pub fn into_dyn(self) -> DeviceArray<T, IxDyn, S> {
        let layout = self.layout.clone();
        self.with_layout(layout)
    }

    /// This array or view with another dimension type, such as `Ix2` for an `IxDyn` of two axes.
    pub fn into_dimensionality<E: Dimension>(self) -> Result<DeviceArray<T, E, S>> {
        let (layout, shape) = (self.layout.clone(), self.shape());
        let axes = E::NDIM.unwrap_or(shape.len());
        ensure!(
            axes == shape.len(),
            ShapeMismatch,
            "into_dimensionality: shape {shape:?} does not have {axes} axes"
        );
        Ok(self.with_layout(layout))
    }

    /// `layout` is of `U`s within this array's elements, and has as many axes as `E` takes. It
    /// repeats none unless `S` is read-only.
    pub(super) fn with_layout<U, E>(self, layout: Layout) -> DeviceArray<U, E, S> {
        DeviceArray { layout, device: self.device, storage: self.storage, marker: PhantomData }
    }
}

impl<'a, T: Element, D: Dimension> View<'a, T, D> {
    fn into_reshaped<E: Dimension>(self, shape: E) -> Result<DeviceArray<T, E, Cow<'a>>> {
        let (layout, copy) = match self.reshaped(shape.slice())? {
            Some(layout) => (layout, None),
            None => {
                let DeviceArray { layout, storage, .. } = self.try_clone()?;
                (Layout::row_major(layout.start, size_of::<T>(), shape.slice()), Some(storage))
            }
        };
        let storage = Cow { _copy: copy, _borrow: PhantomData };
        Ok(DeviceArray { layout, device: self.device, storage, marker: PhantomData })
    }
}

impl<T: Float, D: Dimension, S: Storage> DeviceArray<Complex<T>, D, S> {
    /// A view of the real parts.
    ///
    /// ```
    /// use warpline::{Device, num_complex::Complex};
    ///
    /// let mut z = Device::best().full(2, Complex::new(3.0, 4.0))?;
    /// z.imag_mut().fill(-1.0)?;
    /// assert_eq!((z.real().sum()?, z.imag().sum()?), (6.0, -2.0));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn real(&self) -> View<'_, T, D> {
        self.view().into_part(0)
    }

    /// A view of the imaginary parts.
    pub fn imag(&self) -> View<'_, T, D> {
        self.view().into_part(1)
    }

    /// A writable view of the real parts.
    pub fn real_mut(&mut self) -> ViewMut<'_, T, D>
    where
        S: StorageMut,
    {
        self.view_mut().into_part(0)
    }

    /// A writable view of the imaginary parts.
    pub fn imag_mut(&mut self) -> ViewMut<'_, T, D>
    where
        S: StorageMut,
    {
        self.view_mut().into_part(1)
    }

    fn into_part(self, part: usize) -> DeviceArray<T, D, S> {
        let axis = self.ndim();
        let layout = self.layout.in_parts(2).narrowed(axis, part, 1).without_axis(axis);
        self.with_layout(layout)
    }
}
