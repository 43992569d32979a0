//! Connected regions of a mask.

mod cpu;
mod cuda;
mod forest;

use ndarray::{Axis, Dimension, IxDyn};

use self::forest::Forest;
use super::bits::{Bits, Source};
use super::structure::{Connectivity, Offset, Structure, is_adjacency};
use super::volumes::VolumeAxes;
use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, during, ensure};
use crate::layout::{self, Layout};
use crate::ops::image::stack::NamedAxes;
use crate::{Device, DeviceArray, Real, Storage, StorageMut};

/// Numbers the connected regions of a mask of up to three axes, in which an element that is not
/// zero is occupied.
///
/// It is `scipy.ndimage.label`. Regions count from 1 in the order of their first elements, on every
/// device, and the rest is 0.
///
/// ```
/// use warpline::{Connectivity, Device, Label, ndarray::array};
///
/// let mask = Device::best().upload(&array![[1_u8, 0, 1], [1, 0, 1], [0, 1, 0]])?;
/// let (labels, count) = Label::new().run(&mask)?;
/// assert_eq!((labels.to_host()?, count), (array![[1, 0, 2], [1, 0, 2], [0, 3, 0]], 3));
/// assert_eq!(Label::new().connectivity(Connectivity::Full).run(&mask)?.1, 1);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Label {
    structure: Structure,
    axes: NamedAxes,
}

impl Label {
    /// Regions whose elements share faces.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which elements touch.
    pub fn connectivity(self, connectivity: Connectivity) -> Self {
        self.structure(connectivity)
    }

    /// The same, as any structure that is symmetric about its centre and reaches one element at most.
    pub fn structure(self, structure: impl Into<Structure>) -> Self {
        Self { structure: structure.into(), ..self }
    }

    /// Labels along these one to three axes. Each frame of the others is a mask of its own, whose
    /// regions count from 1.
    ///
    /// ```
    /// use warpline::ndarray::{Axis, array};
    /// use warpline::{Device, Label};
    ///
    /// let frames = Device::best().upload(&array![[[1_u8, 0, 1]], [[0, 1, 1]]])?;
    /// let (labels, counts) = Label::new().axes([Axis(1), Axis(2)]).run_with_counts(&frames)?;
    /// assert_eq!((labels.to_vec()?, counts.to_vec()?), (vec![1, 0, 2, 0, 1, 1], vec![2, 1]));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn axes(self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: NamedAxes::new(axes), ..self }
    }

    /// The number of each element's region, and the count of regions in all frames. It waits for that
    /// count.
    ///
    /// # Errors
    /// If the axes are not one to three of the mask's, the structure does not suit them, or the mask
    /// has over about 2³² elements.
    pub fn run<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
    ) -> Result<(DeviceArray<u32, D>, usize)> {
        let mut labels = during("label", || mask.device().unwritten(mask.raw_dim()))?;
        let count = self.run_into(mask, &mut labels)?;
        Ok((labels, count))
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory once warm.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
        labels: &mut DeviceArray<u32, D, impl StorageMut>,
    ) -> Result<usize> {
        during("label", || {
            labels.expect("the output", mask.device(), mask.shape())?;
            // SAFETY: the mask is borrowed, and the labels exclusively. They have been checked.
            unsafe { self.label(mask.erased(), T::DTYPE, labels.layout(), None) }
        })
    }

    /// [`run`](Self::run) with no wait. The count of each frame stays on the device, in an array that
    /// has the mask's other axes.
    pub fn run_with_counts<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
    ) -> Result<(DeviceArray<u32, D>, DeviceArray<u32, IxDyn>)> {
        let (device, shape) = (mask.device(), mask.shape());
        let (mut labels, mut counts) = during("label", || {
            let frames = VolumeAxes::new(&self.axes, shape)?.carried(shape);
            Ok((device.unwritten(mask.raw_dim())?, device.unwritten(&frames[..])?))
        })?;
        self.run_with_counts_into(mask, &mut labels, &mut counts)?;
        Ok((labels, counts))
    }

    /// [`run_with_counts`](Self::run_with_counts), into arrays or views of yours.
    pub fn run_with_counts_into<T: Real, D: Dimension>(
        &self,
        mask: &DeviceArray<T, D, impl Storage>,
        labels: &mut DeviceArray<u32, D, impl StorageMut>,
        counts: &mut DeviceArray<u32, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        during("label", || {
            let (device, shape) = (mask.device(), mask.shape());
            labels.expect("the output", device, shape)?;
            let frames = VolumeAxes::new(&self.axes, shape)?.carried(shape);
            counts.expect("the array of counts", device, &frames)?;
            // SAFETY: the mask is borrowed, and the outputs exclusively. They have been checked.
            unsafe { self.label(mask.erased(), T::DTYPE, labels.layout(), Some(counts.layout())) }
                .map(drop)
        })
    }

    /// Gives the count of all regions, if there are no `counts`.
    ///
    /// # Safety
    /// The mask is readable on the device. The outputs fit it, are writable there and overlap nothing.
    unsafe fn label(
        &self,
        (device, mask): (&Device, &Layout),
        element: DType,
        labels: &Layout,
        counts: Option<&Layout>,
    ) -> Result<usize> {
        let axes = VolumeAxes::new(&self.axes, &mask.shape)?;
        let offsets = self.structure.offsets(&axes)?;
        ensure!(
            is_adjacency(&offsets),
            InvalidArgument,
            "the structure must be symmetric about its centre, and reach one element at most"
        );
        if mask.len() == 0 {
            // SAFETY: the caller vouches for the counts.
            counts.map(|counts| unsafe { layout::fill(device, counts, &[0; 4]) }).transpose()?;
            return Ok(0);
        }
        let for_each = counts.map_or_else(|| labels.clone(), |it| axes.for_each_volume(it));
        let mut total = 0;
        for [mask, labels, for_each] in axes.stacks([mask, labels, &for_each]) {
            let counts = counts.and(Some(&for_each));
            // SAFETY: the caller vouches for the arrays, and the scratch lasts until the work is queued.
            total += unsafe {
                let bits = Bits::pack(device, &Source::new(mask, element), 0, 0)?;
                let (forest, _parents) = Forest::new(&bits, mask.volume_shape(), &offsets)?;
                match device.backend() {
                    Backend::Cpu(_) => cpu::label(&forest, &labels, counts),
                    Backend::Cuda(stream) => cuda::label(device, stream, &forest, &labels, counts)?,
                }
            };
        }
        Ok(total)
    }
}

/// Sets every bit of each region of `area` in which `state` has a bit set; with `flip`, it clears
/// likewise. Both hold volumes of this shape, whose elements touch at these offsets of at most one.
pub(super) fn flood(
    state: &mut Bits,
    flip: u32,
    area: &Bits,
    shape: [usize; 3],
    offsets: &[Offset],
) -> Result<()> {
    let (device, (forest, _parents)) = (area.words.device(), Forest::new(area, shape, offsets)?);
    assert_eq!(state.words.len(), area.words.len());
    // SAFETY: the area is borrowed, and the state exclusively. The scratch lasts until the work is queued.
    unsafe {
        match device.backend() {
            Backend::Cpu(_) => cpu::flood(&forest, state.address(), flip),
            Backend::Cuda(stream) => cuda::flood(device, stream, &forest, state.address(), flip)?,
        }
    }
    Ok(())
}
