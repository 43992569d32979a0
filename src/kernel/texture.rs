//! Arrays that kernels read through the texture unit.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{Axis, Dimension, Ix1};

use super::description::{Description, Form, Kind};
use super::signature::{Passed, sealed};
use super::{Arg, CType, Parameter};
use crate::device::Backend;
use crate::driver::{self, AddressMode, Channel, Sampling, Texel};
use crate::error::{Result, during, ensure, error};
use crate::layout::read_packed;
use crate::{Device, DeviceArray, Storage};

/// How a [`Texture`] is read. By default that is the nearest element as it is stored, at
/// coordinates that count elements and are clamped to the bounds.
#[derive(Clone, Debug, Default)]
pub struct TextureOptions {
    sampling: Sampling,
    address_mode: AddressMode,
    /// The modes of single axes. A later one overrides an earlier.
    along: Vec<(Axis, AddressMode)>,
}

impl TextureOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether reads interpolate between neighbours, with weights in steps of 1/256. Element `k`
    /// has its centre at `k + 0.5`. The values must be floats, or be normalised.
    #[must_use]
    pub fn linear_filter(mut self, is_on: bool) -> Self {
        self.sampling.is_filtered = is_on;
        self
    }

    /// What lies outside the bounds, along every axis.
    #[must_use]
    pub fn address_mode(self, mode: AddressMode) -> Self {
        Self { address_mode: mode, along: Vec::new(), ..self }
    }

    /// What lies outside the bounds along one of the array's axes.
    #[must_use]
    pub fn address_mode_along(mut self, axis: Axis, mode: AddressMode) -> Self {
        self.along.push((axis, mode));
        self
    }

    /// Whether coordinates run from 0 to 1 across each axis.
    #[must_use]
    pub fn normalised_coordinates(mut self, is_on: bool) -> Self {
        self.sampling.has_normalised_coordinates = is_on;
        self
    }

    /// Whether 8- and 16-bit integers are read as floats: from 0 to 1, or if signed from -1 to 1.
    #[must_use]
    pub fn normalised_values(mut self, is_on: bool) -> Self {
        self.sampling.has_normalised_values = is_on;
        self
    }

    /// Copies an array of one to three axes into a texture for `tex1D`, `tex2D` or `tex3D`.
    ///
    /// # Errors
    /// On the CPU, if the array is empty or beyond the card's limits, or if the options do not fit
    /// it or each other.
    pub fn build<T: CType, D: Dimension>(
        &self,
        array: &DeviceArray<T, D, impl Storage>,
    ) -> Result<Texture<T, D>> {
        during("texture", || Texture::new(array, self.sampling(array.ndim())?))
    }

    /// Copies an array into a texture for `tex1Dfetch`, which takes an integer index. It can be far
    /// longer than one for `tex1D`.
    ///
    /// # Errors
    /// As for [`build`](Self::build). Of the options, only normalised values apply.
    pub fn build_for_fetch<T: CType>(
        &self,
        array: &DeviceArray<T, Ix1, impl Storage>,
    ) -> Result<Texture<T, Ix1>> {
        during("texture", || {
            let sampling = Sampling { is_fetched: true, ..self.sampling(1)? };
            ensure!(
                !sampling.is_filtered
                    && !sampling.has_normalised_coordinates
                    && sampling.address_modes[0] == AddressMode::Clamp,
                InvalidArgument,
                "tex1Dfetch has no filter, coordinates or address mode; use build, and tex1D"
            );
            Texture::new(array, sampling)
        })
    }

    fn sampling(&self, axes: usize) -> Result<Sampling> {
        ensure!((1..=3).contains(&axes), ShapeMismatch, "the array has {axes} axes, not 1 to 3");
        let mut sampling = self.sampling;
        sampling.address_modes[..axes].fill(self.address_mode);
        for &(Axis(axis), mode) in &self.along {
            ensure!(axis < axes, InvalidArgument, "there is no axis {axis} among {axes}");
            sampling.address_modes[axes - 1 - axis] = mode;
        }
        for mode in sampling.address_modes {
            ensure!(
                sampling.has_normalised_coordinates
                    || matches!(mode, AddressMode::Clamp | AddressMode::Border),
                InvalidArgument,
                "{mode:?} needs normalised_coordinates"
            );
        }
        Ok(sampling)
    }
}

/// A copy of an array that kernels read as a `cudaTextureObject_t`, from [`TextureOptions`]. It
/// stands in a signature as itself. Pass `&texture`.
///
/// `T` is `f32` or an integer of up to 32 bits, an array of two or four of them, or
/// `Complex<f32>`. The coordinate x runs along the array's last axis. The kernel's own choice of
/// `tex2D<float>` or the like is not checked; a wrong one gives wrong values.
///
/// It belongs to the array's queue. Dropping it waits for that queue.
///
/// ```no_run
/// use warpline::kernel::{Launch, Module, Out, Texture, TextureOptions};
/// use warpline::ndarray::{Ix2, array};
///
/// let device = warpline::Device::cuda(0)?;
/// let code = "__global__ void centre(float* out, cudaTextureObject_t image) {
///     *out = tex2D<float>(image, 1, 1);
/// }";
/// let centre = Module::compile(&device, code)?.kernel::<(Out<f32>, Texture<f32, Ix2>)>("centre")?;
/// let image = device.upload(&array![[1.0, 2.0], [3.0, 4.0]])?;
/// let image = TextureOptions::new().linear_filter(true).build(&image)?;
/// let mut out = device.zeros(1)?;
/// // SAFETY: one thread writes the one element.
/// unsafe { centre.launch(&device, &Launch::new(1, 1), (&mut out, &image)) }?;
/// assert_eq!(out.to_vec()?, [2.5]);
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct Texture<T, D> {
    texture: driver::Texture,
    device: Device,
    dim: D,
    marker: PhantomData<T>,
}

impl<T: CType, D: Dimension> Texture<T, D> {
    fn new(array: &DeviceArray<T, D, impl Storage>, sampling: Sampling) -> Result<Self> {
        let (device, element) = (array.device().clone(), T::description());
        let texel = texel(&element).ok_or_else(|| {
            error!(
                Unsupported,
                "`{element}` cannot be in a texture; use one, two or four `f32`s or integers of up \
                 to 32 bits"
            )
        })?;
        let is_float = texel.channel == Channel::Float;
        ensure!(
            !sampling.has_normalised_values || texel.channel_size <= 2,
            InvalidArgument,
            "normalised_values is for 8- and 16-bit integers, not `{element}`"
        );
        ensure!(
            !sampling.is_filtered || is_float || sampling.has_normalised_values,
            InvalidArgument,
            "linear_filter gives floats; cast the `{element}`s, or use normalised_values"
        );
        ensure!(!array.is_empty(), Empty, "the array has shape {:?}", array.shape());
        let Backend::Cuda(stream) = device.backend() else {
            return Err(error!(Unsupported, "the CPU has no textures; use Device::cuda"));
        };
        let texture = driver::Texture::new(stream.clone(), array.shape(), texel, sampling)?;
        let mut texture = Self { texture, device, dim: array.raw_dim(), marker: PhantomData };
        texture.write(array).map(|()| texture)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.dim.slice()
    }

    /// Takes new values from an array of the same shape on the same queue. It does not wait.
    pub fn copy_from(&mut self, array: &DeviceArray<T, D, impl Storage>) -> Result<()> {
        during("texture", || self.write(array))
    }

    fn write(&mut self, array: &DeviceArray<T, D, impl Storage>) -> Result<()> {
        array.expect("the source", &self.device, self.shape())?;
        let stream = super::stream_of(&self.device)?;
        // SAFETY: the array has the texture's queue, shape and element, and is passed row-major.
        unsafe { read_packed(stream, array.layout(), |from| self.texture.write(from)) }
    }
}

fn texel(element: &Description) -> Option<Texel> {
    let (part, channels) = match &element.form {
        Form::Array(part, len @ (1 | 2 | 4)) => (&**part, *len),
        Form::Complex(part) => (&**part, 2),
        _ => (element, 1),
    };
    let channel = match part.form {
        Form::Scalar { kind: Kind::Unsigned, .. } => Channel::Unsigned,
        Form::Scalar { kind: Kind::Signed, .. } => Channel::Signed,
        Form::Scalar { kind: Kind::Float, .. } => Channel::Float,
        _ => return None,
    };
    (part.size <= 4).then_some(Texel { channel, channel_size: part.size, channels })
}

impl<T: CType, D: Dimension + 'static> Parameter for Texture<T, D> {}

impl<T: CType, D: Dimension + 'static> sealed::Parameter for Texture<T, D> {
    fn parameter() -> Description {
        Description::new::<u64>(Form::Texture(T::description().into()))
    }
}

impl<T: CType, D: Dimension> Arg<Texture<T, D>> for &Texture<T, D> {}

impl<T: CType, D: Dimension> sealed::Arg<Texture<T, D>> for &Texture<T, D> {
    fn operand(&self) -> Passed<'_> {
        Passed::Texture(self.texture.argument(), &self.device)
    }
}

impl<T, D: Dimension> fmt::Debug for Texture<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Texture")
            .field("element", &format_args!("{}", std::any::type_name::<T>()))
            .field("shape", &self.dim.slice())
            .field("device", &self.device)
            .finish()
    }
}
