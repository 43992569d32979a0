//! The sampler, which gives each pixel of a target the value at some place in a source. Rotations,
//! warps and remaps differ only in how they find those places.

mod cpu;
mod cuda;
mod job;
mod levels;
mod options;
mod per_frame;
mod spline;

use bytemuck::Zeroable;
use ndarray::Dimension;

use self::job::{Edge, Job, turn};
pub(super) use self::job::{Mapping, Matrix, sin_cos, widened};
pub(super) use self::levels::{ALPHA_SCALE, mean_of, rounded};
pub use self::options::Interpolation;
pub(super) use self::options::{Sampling, channel_axis, sampling_options, stored_as};
pub(super) use self::per_frame::PerFrame;
use self::spline::Coefficients;
use super::stack::{for_each_frame, frames_of, images};
use super::{Image, checked_constant};
use crate::compute::Rule;
use crate::device::Backend;
use crate::dtype::{DType, Scalar, with_type};
use crate::error::{Result, ensure};
use crate::layout::{self, Axes, Layout, Scratch};
use crate::{Border, Device, DeviceArray, Real, Storage, StorageMut};

/// Places saturate here, where an `f64` still has a fraction.
const FARTHEST: f64 = (1_u64 << 50) as f64;

/// Where in the source the target's pixels lie.
pub(super) enum Places<'a> {
    /// The last is what is added to the target's indices first.
    Matrix(Mapping, Matrix, f64),
    Turn(f64),
    /// Angles, if the mapping is a turn, or else matrices.
    PerFrame(Mapping, &'a PerFrame),
    /// For each axis an array with the target's lengths along them all, perhaps after the frames'.
    Maps(&'a [Layout], DType),
}

/// The arrays of one call, which differ in shape only along `axes`.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub device: &'a Device,
    pub dtype: DType,
    pub source: &'a Layout,
    pub target: &'a Layout,
    pub axes: &'a [usize],
}

impl<'a> Operands<'a> {
    /// Fails unless the output has this shape and the input's device.
    pub fn checked<T: Real, D: Dimension>(
        input: &'a DeviceArray<T, D, impl Storage>,
        output: &'a mut DeviceArray<T, D, impl StorageMut>,
        shape: &[usize],
        axes: &'a [usize],
    ) -> Result<Self> {
        let (device, dtype) = (input.device(), DType::of::<T>());
        output.expect("the output", device, shape)?;
        Ok(Self { device, dtype, source: input.layout(), target: output.layout(), axes })
    }
}

impl Sampling {
    /// Checks the options and the places against the arrays, and then writes the target.
    ///
    /// # Safety
    /// On their device the source and any maps are readable, and the target is writable and overlaps
    /// nothing. There are one to three axes.
    pub unsafe fn run(&self, arrays: Operands<'_>, places: Places<'_>) -> Result<()> {
        let Operands { device, dtype, source, target, axes } = arrays;
        let order = self.interpolation.order()?;
        let stored = stored_as(dtype, order > 0)?;
        let constant =
            with_type!(dtype, |T: Real| Scalar::new(checked_constant::<T>(self.border)?));
        let given = Given::of(&places, arrays)?;
        ensure!(
            order <= 1 || !self.weights_by_alpha,
            Unsupported,
            "a spline of order {order} cannot be weighted by alpha"
        );
        if target.len() == 0 {
            return Ok(());
        }
        if source.len() == 0 {
            ensure!(
                matches!(self.border, Border::Constant(_)),
                Empty,
                "an image of {:?} has no pixels for the border {:?}",
                Axes::from_iter(axes.iter().map(|&axis| source.shape[axis])),
                self.border
            );
            // SAFETY: the caller vouches for the target, and the constant has its type.
            return unsafe { layout::fill(device, target, &constant.bytes[..dtype.size()]) };
        }

        let (border, edge) = match self.border {
            Border::Constant(_) if self.is_within_edges => (Border::Mirror, Edge::Filled),
            Border::Wrap if self.is_within_edges => (Border::Mirror, Edge::Wrapped),
            border => (border, Edge::Extended),
        };
        let size = |array: &Layout| [0, 1].map(|axis| array.shape[axes[axis]] as i64);
        let (mapping, matrix, half) = match places {
            Places::Matrix(mapping, matrix, half) => (mapping, matrix, half),
            Places::Turn(degrees) => {
                (Mapping::Turn, turn(degrees, size(source), size(target)), 0.0)
            }
            Places::PerFrame(mapping, _) => (mapping, Matrix::zeroed(), 0.0),
            Places::Maps(..) => (Mapping::Maps, Matrix::zeroed(), 0.0),
        };
        let undone = if self.prefilters { order } else { 0 };
        // SAFETY: the caller vouches for the source, which is not empty.
        let spline =
            (order > 1).then(|| unsafe { Coefficients::of(arrays, undone, border) }).transpose()?;
        let (source, source_type, pad) =
            spline.as_ref().map_or((source, stored, 0), |it| (&it.array.layout, it.dtype, it.pad));
        // The channels of a pixel share its place, which the frames may not.
        let is_shared = |&axis: &usize| given.layouts.iter().all(|it| it.strides[axis] == 0);
        let channels = channel_axis(source, axes, self.weights_by_alpha)?.filter(is_shared);
        ensure!(
            channels.is_some() || !self.weights_by_alpha,
            ShapeMismatch,
            "weighting by alpha needs an axis of channels, but those of {:?} are frames",
            source.shape
        );

        let [first, second, third] = &given.layouts;
        for [target, source, operands @ ..] in
            images([target, source, first, second, third], axes, channels)
        {
            let mut fill = [0; 4];
            let samples = bytemuck::bytes_of_mut(&mut fill).chunks_mut(dtype.size());
            for sample in samples.take(target.channels as usize) {
                sample.copy_from_slice(&constant.bytes[..dtype.size()]);
            }
            let mut job = Job {
                source,
                target,
                operands: operands.map(|it| given.in_bytes(it)),
                matrix,
                half,
                constant: if let Border::Constant(value) = self.border { value } else { 0.0 },
                pad: pad as i64,
                fill,
                source_type,
                target_type: stored,
                operand_type: given.dtype,
                rule: Rule::of(border),
                edge,
                mapping,
                axes: axes.len() as u32,
                order,
                weights_by_alpha: (self.weights_by_alpha && order > 0).into(),
                is_per_frame: given.per_frame.is_some().into(),
                is_transposed: 0,
                source_bytes: source_type.size() as u32,
            };
            let path = job.choose_path(matches!(device.backend(), Backend::Cpu(_)));
            // SAFETY: the caller vouches for the arrays, which are not empty, and `given` for the rest.
            unsafe {
                match device.backend() {
                    Backend::Cpu(_) => cpu::run(&job, path),
                    Backend::Cuda(stream) => cuda::run(stream, &job, path)?,
                }
            }
        }
        Ok(())
    }
}

/// The arrays that give places, with the target's shape and in the order of [`Job::operands`].
struct Given {
    layouts: [Layout; 3],
    dtype: DType,
    per_frame: Option<Scratch>,
}

impl Given {
    fn of(
        places: &Places<'_>,
        Operands { device, target, axes, .. }: Operands<'_>,
    ) -> Result<Self> {
        let layouts = [(); 3].map(|()| layout::repeated(0, target));
        let mut given = Self { layouts, dtype: DType::F64, per_frame: None };
        match *places {
            Places::Matrix(..) | Places::Turn(_) => {}
            Places::PerFrame(mapping, values) => {
                let name = if mapping == Mapping::Turn { "angles" } else { "matrices" };
                let (values, dtype) = values.on(device, name)?;
                given.layouts[0] = for_each_frame(name, &values.layout, &target.shape, axes)?;
                (given.dtype, given.per_frame) = (dtype, Some(values));
            }
            Places::Maps(maps, dtype) => {
                given.dtype = dtype;
                for (layout, map) in given.layouts[3 - axes.len()..].iter_mut().zip(maps) {
                    let (frames, frame_axes) =
                        (frames_of(&target.shape, axes), map.shape.len() - axes.len());
                    if frame_axes == 1 {
                        *layout = for_each_frame("maps", map, &target.shape, axes)?;
                    } else {
                        let own = &map.shape[..frame_axes];
                        ensure!(
                            own.is_empty() || own == frames,
                            ShapeMismatch,
                            "there are {own:?} maps for {frames:?} frames"
                        );
                        (layout.start, layout.element_size) = (map.start, map.element_size);
                        layout.strides[..frame_axes].copy_from_slice(&map.strides[..frame_axes]);
                    }
                    for (&axis, &stride) in axes.iter().zip(&map.strides[frame_axes..]) {
                        layout.strides[axis] = stride;
                    }
                }
            }
        }
        Ok(given)
    }

    /// With strides that count bytes. A matrix's rows and columns take the place of the image's.
    fn in_bytes(&self, mut operand: Image) -> Image {
        if let Some([_, rows, columns]) = self.per_frame.as_ref().map(|it| &it.layout.strides[..]) {
            (operand.row_stride, operand.column_stride) = (*rows as i64, *columns as i64);
        }
        operand.in_bytes(self.dtype.size())
    }
}
