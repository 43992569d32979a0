//! The forms of a reduction: to a host value, to a new array and into the caller's.

use ndarray::{Axis, Dimension};

use crate::compute::{Reduction, Statistic, to_host};
use crate::error::{Result, during};
use crate::layout::{Layout, dimension};
use crate::plan::Evaluation;
use crate::{Device, DeviceArray, Element, Expr, Number, Storage, StorageMut};

/// What a reduction takes. Callers in this folder match its types and `O` to the reduction's.
pub(super) trait Reducible {
    /// Its device, and a layout that has its shape.
    fn extent(&self) -> Result<(&Device, &Layout)>;

    /// # Safety
    /// As for [`Reduction::apply`], with this as the input.
    unsafe fn reduce(&self, reduction: Reduction, axis: Option<usize>, out: &Layout) -> Result<()>;

    /// The result for everything, on the host.
    fn value<O: Element>(&self, reduction: Reduction) -> Result<O> {
        during(reduction.name, || {
            let (device, input) = self.extent()?;
            reduction.result_shape(input, None)?;
            // SAFETY: the output is one `O` that the device can write.
            to_host(device, |out| unsafe { self.reduce(reduction, None, out) })
        })
    }

    fn new_array<O: Element, E: Dimension>(
        &self,
        reduction: Reduction,
        axis: Option<Axis>,
    ) -> Result<DeviceArray<O, E>> {
        let mut out = during(reduction.name, || {
            let (device, input) = self.extent()?;
            device.unwritten(dimension::<E>(&reduction.result_shape(input, axis)?))
        })?;
        self.write_to(reduction, axis, &mut out).map(|()| out)
    }

    fn write_to<O: Element>(
        &self,
        reduction: Reduction,
        axis: Option<Axis>,
        out: &mut DeviceArray<O, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        during(reduction.name, || {
            let (device, input) = self.extent()?;
            out.expect("the output", device, &reduction.result_shape(input, axis)?)?;
            // SAFETY: shapes and devices agree, and the output is borrowed exclusively.
            unsafe { self.reduce(reduction, axis.map(Axis::index), out.layout()) }
        })
    }
}

/// One array, which stands twice, or the two of a dot product.
pub(super) struct Inputs<'a>([(&'a Device, &'a Layout); 2]);

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    pub(super) fn input(&self) -> Inputs<'_> {
        self.inputs(self)
    }

    pub(super) fn inputs<'a>(&'a self, other: &'a DeviceArray<T, D, impl Storage>) -> Inputs<'a> {
        Inputs([self.erased(), other.erased()])
    }
}

impl Reducible for Inputs<'_> {
    fn extent(&self) -> Result<(&Device, &Layout)> {
        let [(device, layout), (other_device, other)] = self.0;
        device.expect_same("the other array", other_device)?;
        other.expect_shape("the other array", &layout.shape).map(|()| (device, layout))
    }

    unsafe fn reduce(&self, reduction: Reduction, axis: Option<usize>, out: &Layout) -> Result<()> {
        // SAFETY: `extent` has compared the two, and the caller vouches for the output.
        unsafe { reduction.apply(self.0[0].0, self.0.map(|input| input.1), axis, out) }
    }
}

impl<T: Number, D: Dimension> Expr<'_, T, D> {
    pub(super) fn input(&self) -> &Self {
        self
    }
}

impl<T: Number, D: Dimension> Reducible for Expr<'_, T, D> {
    fn extent(&self) -> Result<(&Device, &Layout)> {
        self.extent()
    }

    unsafe fn reduce(&self, reduction: Reduction, axis: Option<usize>, out: &Layout) -> Result<()> {
        let (device, mut evaluation) = (self.extent()?.0, Evaluation::default());
        if reduction.statistic == Statistic::MinMax {
            for (end, at) in
                [Reduction::min(T::DTYPE), Reduction::max(T::DTYPE)].into_iter().zip(0..)
            {
                let half = out.in_parts(2).narrowed(0, at, 1).without_axis(0);
                self.push_reduced(&mut evaluation, end, axis, (device, &half))?;
            }
        } else {
            self.push_reduced(&mut evaluation, reduction, axis, (device, out))?;
        }
        // SAFETY: the caller vouches for the output.
        unsafe { evaluation.run() }
    }
}
