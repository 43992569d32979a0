//! Views and slices. None of them copies or waits.

use std::marker::PhantomData;

use ndarray::{Dimension, SliceArg};

use super::storage::{Mut, Ref, Storage, StorageMut};
use super::{DeviceArray, View, ViewMut};
use crate::Element;
use crate::error::{Result, during};

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// A read-only view of all of it.
    pub fn view(&self) -> View<'_, T, D> {
        self.borrowed_as(Ref(PhantomData))
    }

    /// A writable view of all of it.
    pub fn view_mut(&mut self) -> ViewMut<'_, T, D>
    where
        S: StorageMut,
    {
        self.borrowed_as(Mut(PhantomData))
    }

    /// A read-only view of a part, chosen with ndarray's `s![]`.
    ///
    /// ```
    /// use warpline::{Device, ndarray::s};
    ///
    /// let digits = Device::best().upload_slice(&[0, 1, 2, 3, 4, 5])?;
    /// assert_eq!(digits.slice(s![1..;-2])?.to_vec()?, [5, 3, 1]);
    /// assert!(digits.slice(s![..7]).is_err());
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an index or a range lies outside its axis.
    pub fn slice<I: SliceArg<D>>(&self, at: I) -> Result<View<'_, T, I::OutDim>> {
        self.view().slice_move(at)
    }

    /// A writable view of a part; see [`slice`](Self::slice).
    pub fn slice_mut<I: SliceArg<D>>(&mut self, at: I) -> Result<ViewMut<'_, T, I::OutDim>>
    where
        S: StorageMut,
    {
        self.view_mut().slice_move(at)
    }

    /// Narrows this array or view to a part; see [`slice`](Self::slice). An owned array keeps all
    /// its memory.
    pub fn slice_move<I: SliceArg<D>>(self, at: I) -> Result<DeviceArray<T, I::OutDim, S>> {
        let layout = during("slice", || self.layout.slice(at.as_ref()))?;
        Ok(self.with_layout(layout))
    }

    /// These rows, which must exist, of an array of any dimension.
    pub(crate) fn rows_mut(&mut self, rows: std::ops::Range<usize>) -> ViewMut<'_, T, D>
    where
        S: StorageMut,
    {
        let layout = self.layout.narrowed(0, rows.start, rows.len());
        self.view_mut().with_layout(layout)
    }

    /// A read-only view with the axes in reverse order: the transpose.
    pub fn t(&self) -> View<'_, T, D> {
        self.view().reversed_axes()
    }

    /// This array or view with its axes in reverse order.
    #[must_use]
    pub fn reversed_axes(mut self) -> Self {
        self.layout.reverse_axes();
        self
    }

    /// The caller ties the lifetime of `storage` to a borrow of `self`.
    fn borrowed_as<B>(&self, storage: B) -> DeviceArray<T, D, B> {
        let (layout, device) = (self.layout.clone(), self.device.clone());
        DeviceArray { layout, device, storage, marker: PhantomData }
    }
}

impl<T: Element, D: Dimension> Clone for View<'_, T, D> {
    fn clone(&self) -> Self {
        self.borrowed_as(self.storage.clone())
    }
}
