//! The job of an operation in which each output comes from a window of the input.

use bytemuck::NoUninit;
use ndarray::{ArrayView3, ArrayViewD, Axis};

use super::Image;
use super::order::Order;
use super::spans::Span;
use super::stack::{images, interleaved_axis};
use crate::compute::{Border, Input, Rule, formulas};
use crate::device::Backend;
use crate::dtype::{DType, Scalar};
use crate::layout::{Axes, Layout, Scratch, merge_axes, put_in_memory_order};
use crate::{Device, Real, Result};

/// The axes of an [`Image`], the densest first. The last two are its frames. Windows lie along the
/// middle three.
pub(super) const CHANNELS: usize = 0;
pub(super) const ACROSS: usize = 1;
pub(super) const DOWN: usize = 2;
pub(super) const DEEP: usize = 3;
pub(super) const AXES: usize = 5;

/// An array and the type of its elements.
pub(crate) type Typed<'a> = (&'a Layout, DType);

/// `Window` in cuda/ops/image/window.cuh. Along each axis, the window of output i starts at source
/// sample i + offset.
#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub(in crate::ops) struct Window {
    pub source: Image,
    pub target: Image,
    pub offsets: [i64; AXES],
    pub sizes: [i64; AXES],
    pub order: Order,
    pub(super) rule: Rule,
    pub source_bytes: u32,
    pub target_bytes: u32,
    /// The sign bit, if the target holds signed integers of one or two bytes.
    pub target_sign: u32,
    /// The bytes of a source sample, then zeros.
    pub(super) constant_bytes: [u8; 8],
}

impl Image {
    pub fn lengths(&self) -> [usize; AXES] {
        [self.channels, self.width, self.height, self.frames[1], self.frames[0]]
            .map(|length| length as usize)
    }
}

impl Window {
    /// Windows of one sample.
    pub(super) fn new(images: [Image; 2], target: DType, rule: Rule, constant: Scalar) -> Self {
        Self {
            source: images[0],
            target: images[1],
            offsets: [0; AXES],
            sizes: [1; AXES],
            order: Order::rising(constant.element),
            rule,
            source_bytes: constant.element.size() as u32,
            target_bytes: target.size() as u32,
            target_sign: if target.size() < 4 { Order::rising(target).flip as u32 } else { 0 },
            constant_bytes: constant.words()[0].to_ne_bytes(),
        }
    }

    /// The same, which start that many rows and columns from their outputs.
    pub(super) fn between<T: Real>(
        source: Image,
        target: Image,
        (top, left): (i64, i64),
        rule: Rule,
        constant: T,
    ) -> Self {
        let window = Self::new([source, target], T::DTYPE, rule, Scalar::new(constant));
        Self { offsets: [0, left, top, 0, 0], ..window }
    }

    /// The part of each window with this corner and these sides, across, down and deep.
    pub fn part(mut self, corner: [usize; 3], sides: [usize; 3]) -> Self {
        for axis in 0..3 {
            self.offsets[ACROSS + axis] += corner[axis] as i64;
            self.sizes[ACROSS + axis] = sides[axis] as i64;
        }
        self
    }

    /// `Pass` in cuda/ops/image/window.cuh.
    pub fn in_bytes(self) -> Self {
        let source = self.source.in_bytes(self.source_bytes as usize);
        Self { source, target: self.target.in_bytes(self.target_bytes as usize), ..self }
    }

    pub(super) fn constant<T: Real>(&self) -> T {
        bytemuck::pod_read_unaligned(&self.constant_bytes[..size_of::<T>()])
    }
}

/// How a back end likes the axes of its arrays. Threads and vector lanes run along the rows.
#[derive(Clone, Copy)]
pub(super) struct Preference {
    /// Whether rows follow the source's memory, and not the target's.
    pub follows_source: bool,
    /// More channels than this become the rows themselves.
    pub most_channels: usize,
    /// Rows of fewer pixels in all frames together give way to longer columns.
    pub narrowest: usize,
}

impl Preference {
    pub fn of(device: &Device) -> Self {
        let (most_channels, narrowest) = match device.backend() {
            Backend::Cpu(_) => (32, 48),
            Backend::Cuda(_) => (8, 6),
        };
        Self { follows_source: false, most_channels, narrowest }
    }
}

/// Two arrays and up to three spans, with each axis in its place in a [`Window`].
pub(super) struct Arrangement {
    arrays: [Layout; 2],
    /// As [`images`] takes them.
    axes: Axes<usize>,
    channels: Option<usize>,
    /// Where each span lies: 0 across, 1 down or 2 deep. The places that are left follow.
    pub places: [usize; 3],
    /// The first of the windows. They differ only in their addresses.
    pub window: Window,
}

impl Arrangement {
    /// The arrays are not empty, and differ in shape only along the spans.
    pub fn new(
        [source, target]: [Typed<'_>; 2],
        spans: &[Span],
        border: Border,
        preference: Preference,
    ) -> Self {
        let is_carried = |axis: &usize| spans.iter().all(|span| span.axis != *axis);
        let carried = Axes::from_iter((0..source.0.shape.len()).filter(is_carried));
        let mut arrays = [source.0, target.0].map(|array| array.permuted(&carried));
        let lead = usize::from(!preference.follows_source);
        put_in_memory_order(&mut arrays, lead);
        merge_axes(&mut arrays);
        // Two more axes of one element can stand in for rows and columns.
        let first_span = arrays[0].shape.len() + 2;
        for (array, whole) in arrays.iter_mut().zip([source.0, target.0]) {
            let spanned = spans.iter().map(|it| (whole.shape[it.axis], whole.strides[it.axis]));
            for (length, stride) in [(1, 0); 2].into_iter().chain(spanned) {
                array.shape.push(length);
                array.strides.push(stride);
            }
        }

        let (channels, mut axes) = choose_axes(&arrays[lead], first_span, preference);
        let mut places = [0, 1, 2];
        places.sort_by_key(|&place| {
            axes.get(place).and_then(|axis| axis.checked_sub(first_span)).unwrap_or(3)
        });
        axes.reverse();
        let first = images(arrays.each_ref(), &axes, channels).next().expect("there are samples");
        let constant = if let Border::Constant(value) = border { value } else { 0.0 };
        let constant = Scalar::of_f64(source.1, constant);
        let mut window = Window::new(first, target.1, Rule::of(border), constant);
        for (span, place) in spans.iter().zip(places) {
            window.offsets[ACROSS + place] = span.offset;
            window.sizes[ACROSS + place] = span.size as i64;
        }
        Self { arrays, axes, channels, places, window }
    }

    /// There is one, unless the carried axes are too scattered to merge.
    pub fn windows(&self) -> impl Iterator<Item = Window> {
        images(self.arrays.each_ref(), &self.axes, self.channels).map(|[source, target]| Window {
            source,
            target,
            ..self.window
        })
    }

    /// [`in_three_axes`], turned to be indexed across, down and deep.
    pub fn turned<'a, A>(&self, values: ArrayViewD<'a, A>) -> ArrayView3<'a, A> {
        let mut order = [0, 1, 2];
        order.sort_by_key(|&span| self.places[span]);
        in_three_axes(values).permuted_axes(order)
    }
}

/// The channels, and the axes across, down and perhaps deep. Those from `first_span` on have windows.
fn choose_axes(
    array: &Layout,
    first_span: usize,
    Preference { most_channels, narrowest, .. }: Preference,
) -> (Option<usize>, Axes<usize>) {
    let (shape, strides) = (&array.shape, &array.strides);
    let spanned = Axes::from_iter(first_span..shape.len());
    let most_channels = if spanned.len() == 3 { usize::MAX } else { most_channels };
    let channels = interleaved_axis(array, &spanned, most_channels);
    let mut all = Axes::from_iter((0..shape.len()).filter(|&axis| Some(axis) != channels));
    all.sort_by_key(|&axis| (shape[axis] == 1, strides[axis] == 0, strides[axis].unsigned_abs()));

    let is_taken = |&axis: &usize| axis >= first_span || (axis == all[0] && spanned.len() < 3);
    let mut axes = Axes::from_iter(all.iter().copied().filter(is_taken));
    let mut frames = all.iter().copied().filter(|axis| !is_taken(axis));
    if axes.len() < 2 {
        axes.extend(frames.next());
    }
    let side_by_side = shape[axes[0]] * frames.map(|axis| shape[axis]).product::<usize>();
    let can_turn = axes.len() == 2 || axes[0] >= first_span;
    if can_turn && side_by_side < narrowest && shape[axes[1]] > shape[axes[0]] {
        axes.swap(0, 1);
    }
    (channels, axes)
}

/// The values of a window along its long sides, of which there are at most three, and then sides of 1.
pub(super) fn in_three_axes<A>(mut values: ArrayViewD<'_, A>) -> ArrayView3<'_, A> {
    while let Some(axis) = values.shape().iter().position(|&side| side == 1) {
        values.index_axis_inplace(Axis(axis), 0);
    }
    (values.ndim()..3).for_each(|axis| values.insert_axis_inplace(Axis(axis)));
    values.into_dimensionality().expect("there are three axes")
}

/// Runs `work` from and to arrays of these types, which are the given ones or else scratch. An
/// integer result is rounded and clamped.
///
/// # Safety
/// On this device the source is readable, and the target is writable and overlaps nothing. `work`
/// writes all of its target.
pub(super) unsafe fn in_types(
    device: &Device,
    [source, target]: [Typed<'_>; 2],
    types: [DType; 2],
    work: &dyn Fn([Typed<'_>; 2]) -> Result<()>,
) -> Result<()> {
    let room = |(array, given): Typed<'_>, wanted: DType| match given == wanted {
        true => Scratch::for_output(device, array, true),
        false => Scratch::new(device, wanted.size(), &array.shape),
    };
    let convert = |from: Typed<'_>, to: Typed<'_>| {
        let input = Input::Array(device, from.0);
        // SAFETY: one is the caller's array, and the other is scratch of its shape.
        unsafe {
            if from.1 == to.1 {
                Ok(())
            } else if to.1.is_float() {
                formulas::cast(from.1, to.1).apply(device, to.0, &[input])
            } else {
                let (formula, [low, high]) = formulas::saturating_cast(from.1, to.1);
                formula.apply(device, to.0, &[input, Input::Scalar(low), Input::Scalar(high)])
            }
        }
    };
    let (from, to) = (room(source, types[0])?, room(target, types[1])?);
    convert(source, (&from.layout, types[0]))?;
    work([(&from.layout, types[0]), (&to.layout, types[1])])?;
    convert((&to.layout, types[1]), target)
}

crate::driver::mirrored! {
    "ops/image/window.cuh" {
        Window as "Window<f32, f32>" {
            source, target, offsets, sizes, order, rule, source_bytes, target_bytes, target_sign,
            constant_bytes as "constant_bits",
        },
        CHANNELS, ACROSS, DOWN, DEEP, AXES,
    }
}
