//! An index for each element, and masks in place of indices.

use ndarray::{Axis, Dimension, Ix1};

use super::{Move, Moving, expect_within, move_along};
use crate::device::Backend;
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, common_shape, dimension};
use crate::{Device, DeviceArray, Element, Expr, Integer, Number, Storage, StorageMut, ViewMut};

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// For each line along `axis`, its elements at that line's own indices, such as those of
    /// [`argsort`](Self::argsort). Along the other axes the two arrays broadcast. It waits for the queue.
    ///
    /// ```
    /// use warpline::ndarray::{Axis, array};
    ///
    /// let device = warpline::Device::best();
    /// let (mut grid, places) = (device.upload(&array![[1, 2], [3, 4]])?, device.upload(&array![[1], [0]])?);
    /// assert_eq!(grid.take_along_axis(Axis(1), &places)?.to_vec()?, [2, 3]);
    /// grid.put_along_axis(Axis(1), &places, &device.full((), 0)?)?;
    /// grid.masked_fill(&grid.greater(3)?, 9)?;
    /// assert_eq!(grid.to_host()?, array![[1, 0], [0, 9]]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an index is negative or beyond the axis.
    #[doc(alias = "gather")]
    pub fn take_along_axis<I: Integer>(
        &self,
        axis: Axis,
        indices: &DeviceArray<I, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        during("take_along_axis", || {
            let (device, shape) = (self.device(), self.shape_along(axis, indices)?);
            let (out, length) = (device.unwritten(shape.clone())?, self.shape()[axis.0]);
            let check = || expect_within(axis.0, length, indices);
            // SAFETY: the arrays have one device, and broadcast to the new output. The card checks each index itself.
            unsafe {
                match device.backend() {
                    _ if out.is_empty() || length == 0 => check()?,
                    Backend::Cpu(_) => {
                        check()?;
                        let wide =
                            (size_of::<I>() < 8).then(|| indices.cast::<u64>()).transpose()?;
                        take_along(
                            device,
                            axis.0,
                            [
                                out.layout(),
                                self.layout(),
                                wide.as_ref().map_or(indices.layout(), DeviceArray::layout),
                            ],
                        )?;
                    }
                    Backend::Cuda(stream) => {
                        // A kernel sees a negative index as one above the greatest.
                        let reach = (length as i128).min(I::from_key(I::GREATEST_KEY).into() + 1);
                        let job =
                            Move::of_each(axis.0, [out.layout(), self.layout(), indices.layout()])?;
                        if !job.run_checked(stream, reach as u64)? {
                            check()?;
                        }
                    }
                }
            }
            Ok(out)
        })
    }

    /// Writes `values`, which broadcast, to where [`take_along_axis`](Self::take_along_axis) would read.
    /// Of repeated indices the last wins. It waits for the queue.
    ///
    /// # Errors
    /// If an index is negative or beyond the axis. Nothing is written then.
    #[doc(alias = "scatter")]
    pub fn put_along_axis(
        &mut self,
        axis: Axis,
        indices: &DeviceArray<impl Integer, D, impl Storage>,
        values: &DeviceArray<T, impl Dimension, impl Storage>,
    ) -> Result<()>
    where
        S: StorageMut,
    {
        during("put_along_axis", || {
            self.shape_along(axis, indices)?;
            self.device().expect_same("the values", values.device())?;
            let shape = self.with_length(axis, indices.shape()[axis.0])?;
            let (values, each) =
                (values.broadcast(shape.clone())?, indices.broadcast(shape.clone())?);
            expect_within(axis.0, self.shape()[axis.0], indices)?;
            let places = self.shape().iter().enumerate().fold(
                Expr::full(self.device(), shape.clone(), 0),
                |place, (at, &length)| {
                    place * length as i64
                        + if at == axis.0 {
                            each.lazy().cast()
                        } else {
                            Expr::index(self.device(), shape.clone(), Axis(at))
                        }
                },
            );
            let (places, values) =
                (places.eval()?.into_shape(shape.size())?, values.reshape(shape.size())?);
            // SAFETY: the row-major places are within the array, and there is a value for each.
            self.as_one_line(|all| unsafe {
                move_along(0, values.layout(), all.layout(), &places, Moving::Put)
            })
        })
    }

    /// Writes one of `values` to each element where `mask`, which has this shape, is not zero, in
    /// row-major order: NumPy's `a[mask] = values`. It waits for the queue.
    ///
    /// # Errors
    /// Unless there is a value for each such element. Nothing is written then.
    #[doc(alias = "place", alias = "masked_scatter")]
    pub fn masked_assign(
        &mut self,
        mask: &DeviceArray<u8, D, impl Storage>,
        values: &DeviceArray<T, Ix1, impl Storage>,
    ) -> Result<()>
    where
        S: StorageMut,
    {
        during("masked_assign", || {
            mask.expect("the mask", self.device(), self.shape())?;
            let places = mask.nonzero()?;
            values.expect("the array of values", self.device(), places.shape())?;
            // SAFETY: the places are distinct and within the array, and there is a value for each.
            self.as_one_line(|all| unsafe {
                move_along(0, values.layout(), all.layout(), &places, Moving::PutDistinct)
            })
        })
    }

    /// The shape of the indices, once they and the other axes of this array have broadcast.
    fn shape_along(
        &self,
        axis: Axis,
        indices: &DeviceArray<impl Integer, D, impl Storage>,
    ) -> Result<D> {
        self.device().expect_same("the array of indices", indices.device())?;
        let (own, its) = (self.shape(), indices.shape());
        ensure!(
            own.len() == its.len(),
            ShapeMismatch,
            "the indices, of shape {its:?}, need as many axes as shape {own:?}"
        );
        Ok(dimension(&common_shape(self.with_length(axis, 1)?.slice(), its)?))
    }

    /// Has `write` change its elements in row-major order. Unless strides can give that, it gets a copy.
    fn as_one_line(&mut self, write: impl FnOnce(ViewMut<'_, T, Ix1>) -> Result<()>) -> Result<()>
    where
        S: StorageMut,
    {
        let count = self.len();
        if let Ok(all) = self.view_mut().into_shape(count) {
            return write(all);
        }
        let mut copy = self.try_clone()?;
        write(copy.view_mut().into_shape(count)?)?;
        self.copy_from(&copy)
    }
}

impl<T: Number, D: Dimension, S: StorageMut> DeviceArray<T, D, S> {
    /// Sets the elements where `mask`, which broadcasts, is not zero: NumPy's `a[mask] = value`.
    pub fn masked_fill(
        &mut self,
        mask: &DeviceArray<u8, impl Dimension, impl Storage>,
        value: T,
    ) -> Result<()> {
        let mask = during("masked_fill", || mask.broadcast(self.raw_dim()))?;
        during("masked_fill", || self.update(|old| mask.lazy().if_else(value, old)))
    }
}

impl DeviceArray<u64, Ix1> {
    /// Each element at its own index, in a new array. `order` is what an `argsort` of that length gave.
    pub(crate) fn scattered_by(&self, order: &Self) -> Result<Self> {
        let out = self.device().unwritten(self.len())?;
        // SAFETY: the indices are distinct, and name each element of the new array.
        unsafe { move_along(0, self.layout(), out.layout(), order, Moving::PutDistinct) }
            .map(|()| out)
    }
}

/// [`DeviceArray::take_along_axis`], where the arrays are the output, the source and the indices.
///
/// # Safety
/// They are on `device`, and the output may be written. The indices are `u64`s within the axis.
pub(in crate::ops::array) unsafe fn take_along(
    device: &Device,
    axis: usize,
    arrays: [&Layout; 3],
) -> Result<()> {
    // SAFETY: the caller's promise is the same.
    unsafe { Move::of_each(axis, arrays)?.run(device) }
}

impl Move {
    fn of_each(axis: usize, [out, source, indices]: [&Layout; 3]) -> Result<Self> {
        let arrays = [
            out.clone(),
            source.narrowed(axis, 0, 1).broadcast(&out.shape)?,
            indices.broadcast(&out.shape)?,
        ];
        let mut job =
            Self { arrays, byte_stride: source.byte_stride(axis), puts: false, repeats: 0 };
        job.arrays[1].strides[axis] = 0;
        Ok(job)
    }
}
