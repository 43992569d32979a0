//! Tridiagonal systems, one along each line of an array.

mod cpu;
mod cuda;

use ndarray::{Axis, Dimension};

use super::failure::Failure;
use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, during};
use crate::layout::{Layout, Scratch, Walk};
use crate::{Device, DeviceArray, Inexact, Storage};

impl<T: Inexact, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// Solves a tridiagonal system for each line of this array along `axis`, so that
    /// `lower[i] x[i-1] + diagonal[i] x[i] + upper[i] x[i+1]` is its element `i`.
    ///
    /// The bands broadcast to this array's shape, except that one of a single axis runs along `axis`.
    /// The first of `lower` and the last of `upper` are ignored. Any regular system is solved, but a GPU
    /// is fastest where no row's diagonal is smaller than its other two together. It waits for the queue.
    ///
    /// ```
    /// use warpline::ndarray::{Axis, array};
    ///
    /// let device = warpline::Device::best();
    /// let (side, middle) = (device.full((), -1.0_f32)?, device.full((), 2.0)?);
    /// let loads = device.upload(&array![[0.0, 0.0, 4.0], [1.0, 0.0, 1.0]])?;
    /// let x = loads.solve_tridiagonal(Axis(1), &side, &middle, &side)?;
    /// assert_eq!(x.round()?.to_host()?, array![[1.0, 2.0, 3.0], [1.0, 1.0, 1.0]]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a band does not broadcast, or a system is singular or not finite. The error names its line.
    #[doc(alias = "gtsv", alias = "solve_banded", alias = "thomas")]
    pub fn solve_tridiagonal(
        &self,
        axis: Axis,
        lower: &DeviceArray<T, impl Dimension, impl Storage>,
        diagonal: &DeviceArray<T, impl Dimension, impl Storage>,
        upper: &DeviceArray<T, impl Dimension, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        during("solve_tridiagonal", || {
            let (device, axis) = (self.device(), self.layout().expect_axis(axis)?);
            let band = |name: &str, (its_device, band): (&Device, &Layout)| {
                device.expect_same(name, its_device)?;
                let later_axes = if band.shape.len() == 1 { self.ndim() - 1 - axis } else { 0 };
                let band = (0..later_axes).fold(band.clone(), |it, _| it.with_axis(1, 1, 0));
                during(name, || band.broadcast(self.shape()))
            };
            let (lower, upper) =
                (band("the lower band", lower.erased())?, band("the upper band", upper.erased())?);
            let (diagonal, x) =
                (band("the diagonal", diagonal.erased())?, device.unwritten(self.raw_dim())?);
            let arrays = [&lower, &diagonal, &upper, self.layout(), x.layout()]
                .map(|it| it.with_axis_last(axis));
            let systems = Systems { arrays, element: T::DTYPE };
            // SAFETY: the arrays have one shape, device and type, and the solution is new.
            match unsafe { systems.solve(device) }? {
                Some(failure) => {
                    Err(failure.error("system", &self.layout().without_axis(axis).shape))
                }
                None => Ok(x),
            }
        })
    }
}

/// A system along each line of the last axis.
struct Systems {
    /// The lower band, the diagonal, the upper band, the right-hand side and the solution.
    arrays: [Layout; 5],
    element: DType,
}

impl Systems {
    fn last_axis(&self) -> usize {
        self.arrays[0].shape.len() - 1
    }

    fn length(&self) -> usize {
        self.arrays[0].shape[self.last_axis()]
    }

    fn lines(&self) -> Walk<5> {
        Walk::by_element(
            self.arrays.each_ref().map(|it| it.without_axis(self.last_axis())).each_ref(),
        )
    }

    fn byte_strides(&self) -> [i64; 5] {
        self.arrays.each_ref().map(|it| it.byte_stride(self.last_axis()) as i64)
    }

    /// # Safety
    /// The arrays have one shape and this type, and are on `device`. The solution may be written.
    unsafe fn solve(&self, device: &Device) -> Result<Option<Failure>> {
        // SAFETY: the caller's promise is the back end's, and the host's copies have the same shapes.
        unsafe {
            match device.backend() {
                _ if self.arrays[0].len() == 0 => Ok(None),
                Backend::Cpu(_) => cpu::solve(self),
                Backend::Cuda(stream) if cuda::by_chunks(device, stream, self)? => Ok(None),
                Backend::Cuda(stream) if cuda::suits_pivoting(self) => {
                    cuda::by_pivoting(stream, self)
                }
                Backend::Cuda(_) => {
                    let inputs = &self.arrays.each_ref()[..4];
                    Scratch::through_host(device, inputs, &self.arrays[4..], &|_, inputs, outs| {
                        let arrays =
                            std::array::from_fn(|at| inputs.get(at).unwrap_or(&outs[0]).clone());
                        cpu::solve(&Self { arrays, ..*self })
                    })
                }
            }
        }
    }
}
