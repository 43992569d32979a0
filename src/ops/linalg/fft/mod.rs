//! Fast Fourier transforms.

mod cpu;
mod cuda;
mod passes;

use std::sync::Once;

use ndarray::{Axis, Dimension};
use num_complex::Complex;

use self::passes::Job;
use crate::device::Backend;
use crate::driver::Direction;
use crate::dtype::DType;
use crate::error::{Result, during, ensure, error};
use crate::layout::{Layout, dimension};
use crate::{Device, DeviceArray, Element, Engine, Float, Storage, StorageMut};

/// Which direction of an [`Fft`] of n values is scaled: NumPy's `norm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FftNorm {
    /// The inverse, by 1/n.
    #[default]
    Backward,
    /// Both, by 1/√n.
    Ortho,
    /// The forward transform, by 1/n.
    Forward,
}

/// Discrete Fourier transforms of any length, as `numpy.fft` defines them.
///
/// It transforms along the last axis, or along those that you choose, for each index of the others.
/// By default an inverse is scaled by 1/n. Only the forms that take their input as `&mut` change it.
///
/// A GPU uses cuFFT. Without it, the data makes a round trip through the CPU, and a warning is
/// logged. The plan of each shape is made on first use, which waits for the default stream, and
/// the last sixteen are kept.
///
/// ```
/// use warpline::{Device, Fft, num_complex::Complex};
///
/// let signal = Device::best().upload_slice(&[3.0, 1.0, -1.0, 1.0])?;
/// let spectrum = Fft::new().forward_real(&signal)?;
/// assert_eq!(spectrum.to_vec()?, [4.0, 4.0, 0.0].map(Complex::from));
/// assert_eq!(Fft::new().inverse_real(&spectrum, 4)?.to_vec()?, [3.0, 1.0, -1.0, 1.0]);
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// # Errors
/// Every form fails, with nothing written, if an axis is missing or repeated, if the output has the
/// wrong shape or device, or if the required engine is not there.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Fft {
    axes: Option<Vec<Axis>>,
    norm: FftNorm,
    required: Option<Engine>,
}

impl Fft {
    /// A transform along the last axis.
    pub fn new() -> Self {
        Self::default()
    }

    /// Transforms along this axis instead.
    pub fn axis(self, axis: Axis) -> Self {
        self.axes([axis])
    }

    /// Transforms along each of these axes, as `fftn` does. A real transform halves the last.
    pub fn axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: Some(Vec::from_iter(axes)), ..self }
    }

    /// Which direction is scaled. Scaling can cost a pass over the result, which a loop avoids by
    /// taking each direction unscaled and putting the 1/n into a factor of its own.
    ///
    /// ```
    /// use warpline::{Device, Fft, FftNorm};
    ///
    /// let spectrum = Fft::new().forward_real(&Device::best().upload_slice(&[3.0, 1.0])?)?;
    /// let unscaled = Fft::new().norm(FftNorm::Forward);
    /// assert_eq!(unscaled.inverse_real(&spectrum, 2)?.to_vec()?, [6.0, 2.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn norm(self, norm: FftNorm) -> Self {
        Self { norm, ..self }
    }

    /// Makes it an error if `engine`, `Cufft` or `Cpu`, cannot do the work.
    pub fn require(self, engine: Engine) -> Self {
        Self { required: Some(engine), ..self }
    }

    /// The engine that it uses on `device`.
    pub fn engine(&self, device: &Device) -> Result<Engine> {
        during("fft", || self.choose(device))
    }

    /// The spectrum of complex values.
    pub fn forward<T: Float, D: Dimension>(
        &self,
        signal: &DeviceArray<Complex<T>, D, impl Storage>,
    ) -> Result<DeviceArray<Complex<T>, D>> {
        new_array(signal.device(), Ok(signal.raw_dim()), |out| self.forward_into(signal, out))
    }

    /// [`forward`](Self::forward), into an array or view of yours.
    pub fn forward_into<T: Float, D: Dimension>(
        &self,
        signal: &DeviceArray<Complex<T>, D, impl Storage>,
        spectrum: &mut DeviceArray<Complex<T>, D, impl StorageMut>,
    ) -> Result<()> {
        self.run(T::DTYPE, Direction::Forward, false, signal.erased(), spectrum.erased())
    }

    /// Replaces a signal with its spectrum.
    pub fn forward_in_place<T: Float>(
        &self,
        values: &mut DeviceArray<Complex<T>, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        self.run(T::DTYPE, Direction::Forward, false, values.erased(), values.erased())
    }

    /// The complex values that have this spectrum.
    pub fn inverse<T: Float, D: Dimension>(
        &self,
        spectrum: &DeviceArray<Complex<T>, D, impl Storage>,
    ) -> Result<DeviceArray<Complex<T>, D>> {
        new_array(spectrum.device(), Ok(spectrum.raw_dim()), |out| self.inverse_into(spectrum, out))
    }

    /// [`inverse`](Self::inverse), into an array or view of yours.
    pub fn inverse_into<T: Float, D: Dimension>(
        &self,
        spectrum: &DeviceArray<Complex<T>, D, impl Storage>,
        signal: &mut DeviceArray<Complex<T>, D, impl StorageMut>,
    ) -> Result<()> {
        self.run(T::DTYPE, Direction::Inverse, false, spectrum.erased(), signal.erased())
    }

    /// Replaces a spectrum with its signal.
    pub fn inverse_in_place<T: Float>(
        &self,
        values: &mut DeviceArray<Complex<T>, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        self.run(T::DTYPE, Direction::Inverse, false, values.erased(), values.erased())
    }

    /// The first n/2 + 1 values of the spectrum of n real ones, which decide the rest: `rfft`.
    pub fn forward_real<T: Float, D: Dimension>(
        &self,
        signal: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<Complex<T>, D>> {
        let shape = self.with_last_length(signal.layout(), halved);
        new_array(signal.device(), shape, |out| self.forward_real_into(signal, out))
    }

    /// [`forward_real`](Self::forward_real), into an array or view of yours.
    pub fn forward_real_into<T: Float, D: Dimension>(
        &self,
        signal: &DeviceArray<T, D, impl Storage>,
        spectrum: &mut DeviceArray<Complex<T>, D, impl StorageMut>,
    ) -> Result<()> {
        self.run(T::DTYPE, Direction::FromReal, false, signal.erased(), spectrum.erased())
    }

    /// The `length` real values whose [`forward_real`](Self::forward_real) this is: `irfft`.
    /// Imaginary parts that no real signal could give are ignored.
    pub fn inverse_real<T: Float, D: Dimension>(
        &self,
        spectrum: &DeviceArray<Complex<T>, D, impl Storage>,
        length: usize,
    ) -> Result<DeviceArray<T, D>> {
        let shape = self.with_last_length(spectrum.layout(), |_| length);
        new_array(spectrum.device(), shape, |out| self.inverse_real_into(spectrum, out))
    }

    /// [`inverse_real`](Self::inverse_real), into an array or view of yours, which gives the length.
    pub fn inverse_real_into<T: Float, D: Dimension>(
        &self,
        spectrum: &DeviceArray<Complex<T>, D, impl Storage>,
        signal: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        self.run(T::DTYPE, Direction::ToReal, false, spectrum.erased(), signal.erased())
    }

    /// [`inverse_real_into`](Self::inverse_real_into), which works in the spectrum and so needs no
    /// copy of it. The spectrum then holds nothing of use.
    #[doc(alias = "overwrite_x")]
    pub fn inverse_real_overwriting<T: Float, D: Dimension>(
        &self,
        spectrum: &mut DeviceArray<Complex<T>, D, impl StorageMut>,
        signal: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        self.run(T::DTYPE, Direction::ToReal, true, spectrum.erased(), signal.erased())
    }

    /// The arrays have the direction's types, in the precision of `part`. The output is borrowed
    /// exclusively, and may be the input. So is an input that it may overwrite.
    fn run(
        &self,
        part: DType,
        direction: Direction,
        may_overwrite: bool,
        (device, input): (&Device, &Layout),
        (out_device, out): (&Device, &Layout),
    ) -> Result<()> {
        during("fft", || {
            let axes = self.axes_of(input)?;
            device.expect_same("the output", out_device)?;
            let half = |real| self.with_last_length::<ndarray::IxDyn>(real, halved);
            match direction {
                Direction::FromReal => out.expect_shape("the output", half(input)?.slice())?,
                Direction::ToReal => input.expect_shape(
                    format_args!("for an output of {:?}, the spectrum", &out.shape[..]),
                    half(out)?.slice(),
                )?,
                _ => out.expect_shape("the output", &input.shape)?,
            }
            let signal = if direction == Direction::FromReal { input } else { out };
            let count: f64 = axes.iter().map(|&axis| signal.shape[axis] as f64).product();
            let is_inverse = matches!(direction, Direction::Inverse | Direction::ToReal);
            let scale = match (self.norm, is_inverse) {
                (FftNorm::Ortho, _) => count.sqrt().recip(),
                (FftNorm::Backward, true) | (FftNorm::Forward, false) => count.recip(),
                _ => 1.0,
            };
            let job = Job { device, direction, part, axes: &axes, scale, may_overwrite };
            // SAFETY: shapes and devices agree, and the caller vouches for the rest.
            unsafe {
                match (self.choose(device)?, device.backend()) {
                    _ if out.len() == 0 => Ok(()),
                    (Engine::Cpu, Backend::Cuda(_)) => job.through_host(input, out),
                    _ => job.run(input, out),
                }
            }
        })
    }

    fn choose(&self, device: &Device) -> Result<Engine> {
        static WARNING: Once = Once::new();
        match (device.backend(), self.required) {
            (Backend::Cpu(_), None) | (_, Some(Engine::Cpu)) => Ok(Engine::Cpu),
            (Backend::Cuda(stream), Some(Engine::Cufft)) => {
                stream.gpu.expect_cufft().map(|()| Engine::Cufft)
            }
            (Backend::Cuda(stream), None) => Ok(match stream.gpu.expect_cufft() {
                Ok(()) => Engine::Cufft,
                Err(reason) => {
                    WARNING.call_once(|| log::warn!("FFTs go through the CPU: {reason}"));
                    Engine::Cpu
                }
            }),
            (_, Some(engine)) => Err(error!(Unsupported, "{engine} cannot transform on {device}")),
        }
    }

    /// At least one, and all different.
    fn axes_of(&self, array: &Layout) -> Result<Vec<usize>> {
        let last = [Axis(array.shape.len().saturating_sub(1))];
        let mut axes = Vec::new();
        for &axis in self.axes.as_deref().unwrap_or(&last) {
            let axis = array.expect_axis(axis)?;
            ensure!(!axes.contains(&axis), InvalidArgument, "axis {axis} is named twice");
            axes.push(axis);
        }
        ensure!(!axes.is_empty(), InvalidArgument, "the list of axes is empty");
        Ok(axes)
    }

    fn with_last_length<D: Dimension>(
        &self,
        array: &Layout,
        length: impl Fn(usize) -> usize,
    ) -> Result<D> {
        let (axes, mut shape) = (self.axes_of(array)?, dimension::<D>(&array.shape));
        let last = axes[axes.len() - 1];
        shape[last] = length(shape[last]);
        Ok(shape)
    }
}

/// The length of the spectrum of that many real values.
fn halved(length: usize) -> usize {
    if length == 0 { 0 } else { length / 2 + 1 }
}

fn new_array<T: Element, D: Dimension>(
    device: &Device,
    shape: Result<D>,
    write: impl FnOnce(&mut DeviceArray<T, D>) -> Result<()>,
) -> Result<DeviceArray<T, D>> {
    let mut out = during("fft", || device.unwritten(shape?))?;
    write(&mut out).map(|()| out)
}
