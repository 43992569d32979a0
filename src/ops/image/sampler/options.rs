//! The options that every operation on the sampler has.

use super::spline::checked_order;
use crate::Border;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::{Axes, Layout};
use crate::ops::image::stack::{NamedAxes, frames_of, interleaved_axis};

/// How a value between pixels is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// A blend of the two pixels around it along each axis. Integers round to the nearest level.
    #[default]
    #[doc(alias = "Linear")]
    Bilinear,
    /// A copy of the nearest pixel, which suits labels and masks, and takes every real type.
    Nearest,
    /// The B-spline of this order, from 0 to 5, that goes through the pixels. SciPy's default is 3.
    /// Orders 0 and 1 are the two above. The others take scratch for their coefficients, can
    /// overshoot, and spread a NaN over a dozen pixels or more.
    #[doc(alias("Cubic", "Bicubic"))]
    Spline(u8),
}

impl Interpolation {
    pub(super) fn order(self) -> Result<u32> {
        checked_order(match self {
            Self::Nearest => 0,
            Self::Bilinear => 1,
            Self::Spline(order) => order,
        })
    }
}

#[derive(Clone, Debug)]
pub(in crate::ops::image) struct Sampling {
    pub axes: NamedAxes,
    pub interpolation: Interpolation,
    pub border: Border,
    pub is_within_edges: bool,
    pub prefilters: bool,
    pub weights_by_alpha: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            axes: NamedAxes::default(),
            interpolation: Interpolation::default(),
            border: Border::Constant(0.0),
            is_within_edges: false,
            prefilters: true,
            weights_by_alpha: false,
        }
    }
}

impl Sampling {
    /// Whether an axis whose places are its own indices can be carried along instead.
    pub fn keeps_whole_places(&self) -> bool {
        let blurs = !self.prefilters && matches!(self.interpolation, Interpolation::Spline(2..));
        // With alpha, that could change which axis holds the channels.
        !blurs && !self.weights_by_alpha
    }

    /// That many axes of this shape. Unless named they are its first, before any channels.
    pub fn checked_axes(&self, shape: &[usize], count: usize) -> Result<Axes<usize>> {
        ensure!(count > 0, InvalidArgument, "there is no axis to work along");
        if let Some(axes) = self.axes.checked(shape, count..=count)? {
            return Ok(axes);
        }
        ensure!(
            (count..=count + 1).contains(&shape.len()),
            ShapeMismatch,
            "shape {shape:?} is not {count} axes with or without channels: name them with `axes`"
        );
        Ok((0..count).collect())
    }
}

/// The type as which the back ends take samples. Where they only copy, any of the same size will do.
pub(in crate::ops::image) fn stored_as(dtype: DType, blends: bool) -> Result<DType> {
    let of_size = [DType::U8, DType::U16, DType::F32, DType::F64][dtype.size().ilog2() as usize];
    ensure!(
        !blends || dtype == of_size || dtype == DType::I16,
        Unsupported,
        "a blend takes u8, u16, i16, f32 or f64, not {dtype}; use `Nearest`, or `cast` the array"
    );
    Ok(if blends { dtype } else { of_size })
}

/// The carried axis whose samples are taken together. With alpha it is the last, and is checked.
pub(in crate::ops::image) fn channel_axis(
    image: &Layout,
    axes: &[usize],
    weights_by_alpha: bool,
) -> Result<Option<usize>> {
    if !weights_by_alpha {
        // The count of channels chooses the kernel, which that of frames must not.
        let is_channels = |axis: &usize| *axis >= frames_of(&image.shape, axes).len();
        return Ok(interleaved_axis(image, axes, usize::MAX).filter(is_channels));
    }
    let last = (0..image.shape.len()).rfind(|axis| !axes.contains(axis));
    let channels = last.map_or(1, |axis| image.shape[axis]);
    ensure!(
        matches!(channels, 2 | 4),
        ShapeMismatch,
        "weighting by alpha needs 2 or 4 channels, but the image has {channels}"
    );
    Ok(last)
}

/// The methods that set them, for an operation with a field `sampling`.
macro_rules! sampling_options {
    () => {
        /// The axes to work along, such as those of the rows and the columns. The others are carried
        /// along: those before the first named one are the frames, and the rest the channels. By
        /// default it works along an array's first axes, which one of channels may follow.
        pub fn axes(mut self, axes: impl IntoIterator<Item = ndarray::Axis>) -> Self {
            self.sampling.axes = $crate::ops::image::stack::NamedAxes::new(axes);
            self
        }

        /// How values between pixels are found. The default is bilinear.
        pub fn interpolation(mut self, interpolation: $crate::Interpolation) -> Self {
            self.sampling.interpolation = interpolation;
            self
        }

        /// What lies beyond the image: any [`Border`](crate::Border) but `Keep`. The default is
        /// `Constant(0.0)`. `Constant` and `Wrap` are SciPy's `grid-constant` and `grid-wrap`.
        pub fn border(mut self, border: $crate::Border) -> Self {
            self.sampling.border = border;
            self
        }

        /// Whether the image ends at the centres of its outermost pixels, so that none is blended
        /// with a `Constant` border or across a `Wrap`. These are then SciPy's `constant` and `wrap`.
        /// By default it does not.
        pub fn within_edges(mut self, is_within_edges: bool) -> Self {
            self.sampling.is_within_edges = is_within_edges;
            self
        }

        /// Whether a spline's coefficients are found first, as they are by default. If not, the image
        /// is taken to hold those that [`Filter::spline`](crate::Filter::spline) gives.
        pub fn prefilter(mut self, prefilters: bool) -> Self {
            self.sampling.prefilters = prefilters;
            self
        }

        /// Whether the last carried axis has 2 or 4 channels that end with alpha, by which the others
        /// are weighted, so that the colour of transparent pixels never bleeds into visible ones. By
        /// default it has not. A spline above order 1 does not take this. In `f64`, an alpha
        /// above 2⁶⁴ can overflow with a huge colour.
        pub fn weight_by_alpha(mut self, weights_by_alpha: bool) -> Self {
            self.sampling.weights_by_alpha = weights_by_alpha;
            self
        }
    };
}
pub(in crate::ops::image) use sampling_options;
