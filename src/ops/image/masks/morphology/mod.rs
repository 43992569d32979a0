//! Binary morphology. A mask is packed into bits once, takes all its steps there, and is unpacked.

mod cpu;
mod cuda;
mod rule;
mod state;

use ndarray::{Axis, Dimension};

use self::rule::Rule;
use self::state::State;
use super::bits::{Bits, Source};
use super::structure::{Offset, Structure};
use super::volumes::VolumeAxes;
use crate::dtype::DType;
use crate::error::{Result, during, ensure};
use crate::layout::Layout;
use crate::ops::image::stack::NamedAxes;
use crate::{Device, DeviceArray, Real, Storage, StorageMut};

#[derive(Clone, Debug)]
enum Kind {
    Erosion,
    Dilation,
    Opening,
    Closing,
    HitOrMiss { misses: Structure },
    FillHoles,
}

/// Binary morphology of a mask of up to three axes, in which an element that is not zero is set.
///
/// Each operation is the `binary_` function of `scipy.ndimage` with its name, and gives 0 or 1. The
/// default structure is an element and those that share a face with it.
///
/// ```
/// use warpline::{Connectivity, Device, Morphology, ndarray::array};
///
/// let mask = Device::best().upload(&array![[1_u8, 0, 0], [0, 0, 0], [0, 0, 0]])?;
/// let grown = Morphology::dilation().structure(Connectivity::Full).run(&mask)?;
/// assert_eq!(grown.to_host()?, array![[1, 1, 0], [1, 1, 0], [0, 0, 0]]);
/// assert_eq!(Morphology::opening().run(&grown)?.max()?, 0);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Morphology {
    kind: Kind,
    structure: Structure,
    /// None repeats until nothing changes.
    iterations: Option<usize>,
    border_value: bool,
    axes: NamedAxes,
}

/// An array, and the type of its elements.
type Operand<'a> = (&'a Layout, DType);

impl Morphology {
    fn of(kind: Kind) -> Self {
        let (structure, axes) = Default::default();
        Self { kind, structure, iterations: Some(1), border_value: false, axes }
    }

    /// Keeps an element if all those under the structure are set.
    pub fn erosion() -> Self {
        Self::of(Kind::Erosion)
    }

    /// Sets all the elements under the structure, wherever that is centred on a set one.
    pub fn dilation() -> Self {
        Self::of(Kind::Dilation)
    }

    /// Erodes and then dilates, which removes what is smaller than the structure.
    pub fn opening() -> Self {
        Self::of(Kind::Opening)
    }

    /// Dilates and then erodes, which closes the gaps that are smaller than the structure.
    pub fn closing() -> Self {
        Self::of(Kind::Closing)
    }

    /// Finds the elements around which all of `hits` are set, and none of `misses`.
    pub fn hit_or_miss(hits: Structure, misses: Structure) -> Self {
        Self::of(Kind::HitOrMiss { misses }).structure(hits)
    }

    /// Sets the elements that the background cannot reach from outside, by steps of the structure.
    /// Its time is as for [`until_stable`](Self::until_stable), and it takes no other option but `axes`.
    pub fn fill_holes() -> Self {
        Self::of(Kind::FillHoles).until_stable()
    }

    /// A [`Structure`] of any size, or a [`Connectivity`](super::Connectivity).
    pub fn structure(self, structure: impl Into<Structure>) -> Self {
        Self { structure: structure.into(), ..self }
    }

    /// Repeats each erosion or dilation this many times. The default is 1.
    pub fn iterations(self, count: usize) -> Self {
        Self { iterations: Some(count), ..self }
    }

    /// Repeats each erosion or dilation until nothing changes. Such a dilation
    /// [within an area](Self::run_within) is a propagation, or reconstruction.
    ///
    /// A symmetric structure that holds its centre floods whole regions at once, as [`Label`](super::Label)
    /// finds them. What it reaches beyond one element goes step by step and waits for the device, as does
    /// all of any other structure.
    #[doc(alias = "binary_propagation")]
    pub fn until_stable(self) -> Self {
        Self { iterations: None, ..self }
    }

    /// Whether the elements beyond the edges are set. By default they are not.
    pub fn border_value(self, is_set: bool) -> Self {
        Self { border_value: is_set, ..self }
    }

    /// Works along these one to three axes, and on each frame of the others alone.
    pub fn axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: NamedAxes::new(axes), ..self }
    }

    /// The new mask.
    ///
    /// # Errors
    /// If the axes are not one to three of the mask's, the structure does not suit them, or the mask
    /// is to become stable and goes round a cycle instead.
    pub fn run<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<u8, D>> {
        let mut out = during("morphology", || mask.device().unwritten(mask.raw_dim()))?;
        self.run_into(mask, &mut out).map(|()| out)
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory once warm.
    pub fn run_into<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
        out: &mut DeviceArray<u8, D, impl StorageMut>,
    ) -> Result<()> {
        during("morphology", || {
            out.expect("the output", mask.device(), mask.shape())?;
            // SAFETY: the mask is borrowed, and the output exclusively. It has been checked.
            unsafe { self.apply(mask.device(), (mask.layout(), T::DTYPE), None, out.layout()) }
        })
    }

    /// [`run`](Self::run), where each step changes only the elements at which `area` is not zero. That
    /// is SciPy's `mask`.
    ///
    /// ```
    /// use warpline::{Device, Morphology};
    ///
    /// let device = Device::best();
    /// let (seeds, area) = (device.upload_slice(&[1, 0, 0, 0])?, device.upload_slice(&[1, 1, 0, 1])?);
    /// let reached = Morphology::dilation().until_stable().run_within(&seeds, &area)?;
    /// assert_eq!(reached.to_vec()?, [1, 1, 0, 0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn run_within<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
        area: &DeviceArray<impl Real, D, impl Storage>,
    ) -> Result<DeviceArray<u8, D>> {
        let mut out = during("morphology", || mask.device().unwritten(mask.raw_dim()))?;
        self.run_within_into(mask, area, &mut out).map(|()| out)
    }

    /// [`run_within`](Self::run_within), into an array or view of yours.
    pub fn run_within_into<T: Real, A: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
        area: &DeviceArray<A, D, impl Storage>,
        out: &mut DeviceArray<u8, D, impl StorageMut>,
    ) -> Result<()> {
        during("morphology", || {
            area.expect("the area", mask.device(), mask.shape())?;
            out.expect("the output", mask.device(), mask.shape())?;
            let area = Some((area.layout(), A::DTYPE));
            // SAFETY: the inputs are borrowed, and the output exclusively. They have been checked.
            unsafe { self.apply(mask.device(), (mask.layout(), T::DTYPE), area, out.layout()) }
        })
    }

    /// For each stage, the neighbours that must be set, those that must not be, and the result's flip.
    fn stages(&self, axes: &VolumeAxes) -> Result<Vec<([Vec<Offset>; 2], u32)>> {
        let offsets = self.structure.offsets(axes)?;
        let reflected = Vec::from_iter(offsets.iter().rev().map(|offset| offset.map(|by| -by)));
        Ok(match &self.kind {
            Kind::Erosion => vec![([offsets, vec![]], 0)],
            Kind::Dilation => vec![([vec![], reflected], u32::MAX)],
            Kind::Opening => vec![([offsets, vec![]], 0), ([vec![], reflected], u32::MAX)],
            Kind::Closing => vec![([vec![], reflected], u32::MAX), ([offsets, vec![]], 0)],
            Kind::HitOrMiss { misses } => vec![([offsets, misses.offsets(axes)?], 0)],
            // The background eats into a full mask from the border, and spares the elements that are set.
            Kind::FillHoles => vec![([reflected, vec![]], 0)],
        })
    }

    /// # Safety
    /// The arrays have one shape and are on the device. The output is writable, and overlaps nothing.
    unsafe fn apply(
        &self,
        device: &Device,
        (mask, element): Operand<'_>,
        area: Option<Operand<'_>>,
        out: &Layout,
    ) -> Result<()> {
        let axes = VolumeAxes::new(&self.axes, &mask.shape)?;
        let (stages, fills) = (self.stages(&axes)?, matches!(self.kind, Kind::FillHoles));
        ensure!(
            !fills || area.is_none() && self.iterations.is_none() && !self.border_value,
            InvalidArgument,
            "holes are filled with no area, iterations or border value"
        );
        if mask.len() == 0 {
            return Ok(());
        }
        let border = if self.border_value { u32::MAX } else { 0 };
        for [stack, limits, out] in axes.stacks([mask, area.map_or(mask, |it| it.0), out]) {
            let (source, shape) = (Source::new(stack, element), stack.volume_shape());
            // SAFETY: the caller vouches for the inputs.
            let pack =
                |source, flip, padding| unsafe { Bits::pack(device, &source, flip, padding) };
            let full = || pack(Source { value_bits: 0, ..source }, u32::MAX, 0);
            let (bits, area) = if fills {
                (full()?, Some(pack(source, u32::MAX, 0)?))
            } else {
                let area = area.map(|(_, element)| pack(Source::new(limits, element), 0, 0));
                // A flood needs an area.
                let area = area.or_else(|| self.iterations.is_none().then(full));
                (pack(source, 0, border)?, area.transpose()?)
            };
            let mut state = State::new(bits, area, border)?;
            for (neighbours, flip) in &stages {
                let rule = Rule::new(&state.bits, shape, neighbours, *flip)?;
                state.repeat(&rule, self.iterations)?;
            }
            // SAFETY: the caller vouches for the output.
            unsafe { state.bits.unpack(&out) }?;
        }
        Ok(())
    }
}
