//! Views and slices. None of them copies or waits.

use std::marker::PhantomData;

use ndarray::{Axis, Dimension, RemoveAxis, Slice, SliceArg, SliceInfoElem};

use super::storage::{Mut, Ref, Storage, StorageMut};
use super::{DeviceArray, View, ViewMut};
use crate::Element;
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, are_apart};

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

    /// Writable views of several parts at once, which share no element.
    ///
    /// ```
    /// use warpline::{Device, ndarray::s};
    ///
    /// let mut row = Device::best().upload_slice(&[1, 2, 3, 4])?;
    /// let [mut even, odd] = row.multi_slice_mut([s![..;2], s![1..;2]])?;
    /// even.add_in_place(&odd)?;
    /// assert_eq!(row.to_string(), "[3, 2, 7, 4]");
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`slice`](Self::slice), and if two parts overlap.
    pub fn multi_slice_mut<I: SliceArg<D>, const N: usize>(
        &mut self,
        parts: [I; N],
    ) -> Result<[ViewMut<'_, T, I::OutDim>; N]>
    where
        S: StorageMut,
    {
        during("multi_slice_mut", || {
            let layouts = parts
                .iter()
                .map(|it| self.layout.slice(it.as_ref()))
                .collect::<Result<Vec<_>>>()?;
            for (first, second) in
                (0..N).flat_map(|second| (0..second).map(move |first| (first, second)))
            {
                let both = [first, second].map(|at| parts[at].as_ref());
                ensure!(
                    are_apart(self.shape(), both),
                    InvalidArgument,
                    "parts {first} and {second} overlap"
                );
            }
            Ok(std::array::from_fn(|at| {
                self.borrowed_as(Mut(PhantomData)).with_layout(layouts[at].clone())
            }))
        })
    }

    /// Read-only views of what lies before `index` along `axis`, and of the rest.
    pub fn split_at(&self, axis: Axis, index: usize) -> Result<(View<'_, T, D>, View<'_, T, D>)> {
        Ok(self.halves(axis, index)?.map(|it| self.view().with_layout(it)).into())
    }

    /// [`split_at`](Self::split_at), with views that can be written.
    pub fn split_at_mut(
        &mut self,
        axis: Axis,
        index: usize,
    ) -> Result<(ViewMut<'_, T, D>, ViewMut<'_, T, D>)>
    where
        S: StorageMut,
    {
        Ok(self
            .halves(axis, index)?
            .map(|it| self.borrowed_as(Mut(PhantomData)).with_layout(it))
            .into())
    }

    fn halves(&self, axis: Axis, index: usize) -> Result<[Layout; 2]> {
        let index = index.try_into().unwrap_or(isize::MAX);
        let half = |part: Slice| self.layout.slice_axis(axis, part.into());
        during("split_at", || Ok([half((..index).into())?, half((index..).into())?]))
    }

    /// A read-only view of the elements at one index of an axis, without that axis.
    pub fn index_axis(&self, axis: Axis, index: usize) -> Result<View<'_, T, D::Smaller>>
    where
        D: RemoveAxis,
    {
        self.view().index_axis_move(axis, index)
    }

    /// [`index_axis`](Self::index_axis), as a view that can be written.
    pub fn index_axis_mut(&mut self, axis: Axis, index: usize) -> Result<ViewMut<'_, T, D::Smaller>>
    where
        D: RemoveAxis,
        S: StorageMut,
    {
        self.view_mut().index_axis_move(axis, index)
    }

    fn index_axis_move(self, axis: Axis, index: usize) -> Result<DeviceArray<T, D::Smaller, S>> {
        let index = SliceInfoElem::Index(index.try_into().unwrap_or(isize::MAX));
        let layout = during("index_axis", || self.layout.slice_axis(axis, index))?;
        Ok(self.with_layout(layout))
    }

    /// A read-only view of the diagonal of a matrix, or of each in a stack. Unlike NumPy's `diagonal`, it
    /// takes the last two axes.
    #[doc(alias = "diag")]
    pub fn diagonal(&self) -> Result<View<'_, T, D::Smaller>> {
        self.view().into_diagonal()
    }

    /// [`diagonal`](Self::diagonal), as a view that can be written.
    #[doc(alias = "fill_diagonal")]
    pub fn diagonal_mut(&mut self) -> Result<ViewMut<'_, T, D::Smaller>>
    where
        S: StorageMut,
    {
        self.view_mut().into_diagonal()
    }

    fn into_diagonal(self) -> Result<DeviceArray<T, D::Smaller, S>> {
        let shape = self.shape();
        ensure!(
            shape.len() >= 2,
            ShapeMismatch,
            "diagonal: shape {shape:?} has fewer than two axes"
        );
        let layout = self.layout.diagonal();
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
