//! Cuts a filter into passes over memory, each along one axis or along the two densest.

use std::cmp::Reverse;

use bytemuck::{NoUninit, Pod, Zeroable};

use super::line::{Line, Operation};
use super::{cpu, cuda};
use crate::compute::Rule;
use crate::device::Backend;
use crate::layout::{self, Axes, Layout, Scratch};
use crate::ops::image::MOST_CHANNELS;
use crate::{Device, Result};

/// The largest window of a pass that goes by tiles; `LARGEST` in cuda/ops/image/filter/filter_tiles.cu.
pub(super) const LARGEST_FUSED: usize = 65;

/// The rows and samples that a tile on a GPU has at least.
const TILE: [i64; 2] = [24, 192];

/// An array with no more elements than this is quick in tiles, however little of each it fills.
const FEW: i64 = 1 << 16;

/// One validated call.
pub(super) struct Job {
    pub operation: Operation,
    /// One for each axis.
    pub lines: Vec<Line>,
    /// The source row that the target starts with.
    pub first: usize,
    pub rule: Rule,
    pub constant: f64,
}

/// An axis of a pass; `Extent` in cuda/ops/image/filter/pass.cuh. Strides count bytes. The window of
/// output i starts at source sample i + offset.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Extent {
    pub source_stride: i64,
    pub target_stride: i64,
    pub source_length: i64,
    pub length: i64,
    pub offset: i64,
    pub size: i64,
}

const UNIT: Extent =
    Extent { source_stride: 0, target_stride: 0, source_length: 1, length: 1, offset: 0, size: 1 };

/// The places of the axes that may have windows. The channels come before them, and two outer axes after.
pub(super) const ACROSS: usize = 1;
pub(super) const DOWN: usize = 2;

/// `Pass` in cuda/ops/image/filter/pass.cuh. The size of a sample tells its type: `u8`, `u16`, `f32` or `f64`.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct Pass {
    pub source: u64,
    pub target: u64,
    pub axes: [Extent; 5],
    pub rule: Rule,
    pub source_bytes: u32,
    pub target_bytes: u32,
    padding: u32,
}

/// A pass, and what it computes.
pub(super) struct Step<'a> {
    pub pass: Pass,
    pub operation: Operation,
    /// For `DOWN` and `ACROSS`, where it is weighted. An axis without a window has a single one.
    pub weights: [&'a [f64]; 2],
    pub constant: f64,
}

impl Pass {
    /// Whether the windows fit a tile, and the array fills a quarter of one.
    pub fn suits_tiles(&self) -> bool {
        let [channels, across, down, ..] = self.axes;
        let filled = down.length.min(TILE[0]) * (across.length * channels.length).min(TILE[1]);
        let elements: i64 = self.axes.iter().map(|axis| axis.length).product();
        across.size > 1
            && across.size.max(down.size) <= LARGEST_FUSED as i64
            && (4 * filled >= TILE[0] * TILE[1] || elements <= FEW)
    }

    /// The samples in a window.
    pub fn area(&self) -> f64 {
        (self.axes[ACROSS].size * self.axes[DOWN].size) as f64
    }
}

impl Job {
    /// # Safety
    /// The source is readable samples on this device, and the target writable ones of the same type
    /// that overlap nothing. It is not empty, and has the shape of the source's rows from `first` on.
    pub unsafe fn run(&self, device: &Device, source: &Layout, target: &Layout) -> Result<()> {
        let source = match self.lines[0].size {
            1 => source.narrowed(0, self.first, target.shape[0]),
            _ => source.clone(),
        };
        let order = memory_order(&source);
        let axes = Axes::from_iter(order.iter().copied().filter(|&axis| self.lines[axis].size > 1));
        if axes.is_empty() {
            // SAFETY: the caller vouches for both, which now have one shape.
            return unsafe { layout::copy(device, target, &source) };
        }

        let mut earlier: Option<Scratch> = None;
        for (done, &axis) in axes.iter().enumerate() {
            let (from, left) = (earlier.as_ref().map_or(&source, |it| &it.layout), &axes[done..]);
            let last =
                self.step(from, target, left).filter(|it| left.len() == 1 || it.pass.suits_tiles());
            if let Some(step) = last {
                // SAFETY: the caller vouches for the target, and the source is the caller's or written scratch.
                return unsafe { step.run(device) };
            }
            let mut shape = from.shape.clone();
            shape[axis] = target.shape[axis];
            let next = self.intermediate(device, (&shape, target.element_size), &order, left[1])?;
            if let Some(step) = self.step(from, &next.layout, &[axis]) {
                // SAFETY: as above, and the new scratch has the shape of this pass's result.
                unsafe { step.run(device) }?;
            }
            earlier = Some(next);
        }
        Ok(())
    }

    /// Room for the result of a pass, from samples of that many bytes, before the pass along `next`.
    fn intermediate(
        &self,
        device: &Device,
        (shape, bytes): (&[usize], usize),
        order: &[usize],
        next: usize,
    ) -> Result<Scratch> {
        let mut order = Axes::from(order);
        // A GPU reads long windows fastest where neighbouring threads can take neighbouring lines.
        if matches!(device.backend(), Backend::Cuda(_)) && self.lines[next].size > LARGEST_FUSED {
            order.sort_by_key(|&axis| axis != next);
        }
        let is_rounded = matches!(self.operation, Operation::Weighted | Operation::Mean);
        let bytes = if is_rounded { bytes.max(size_of::<f32>()) } else { bytes };
        let lengths = Axes::from_iter(order.iter().map(|&axis| shape[axis]));
        let mut scratch = Scratch::new(device, bytes, &lengths)?;
        let mut back = Axes::from_iter(0..order.len());
        back.sort_by_key(|&place| order[place]);
        scratch.layout = scratch.layout.permuted(&back);
        Ok(scratch)
    }

    /// The pass along these axes, if they can go together. A single one always can.
    fn step(&self, source: &Layout, target: &Layout, axes: &[usize]) -> Option<Step<'_>> {
        const ALONE: (Extent, &[f64]) = (UNIT, &[1.0]);
        let mut all: Vec<(Extent, &[f64])> = Vec::new();
        for axis in memory_order(source).into_iter().rev() {
            let extent = Extent {
                source_stride: source.byte_stride(axis) as i64,
                target_stride: target.byte_stride(axis) as i64,
                source_length: source.shape[axis] as i64,
                length: target.shape[axis] as i64,
                ..UNIT
            };
            match all.last_mut() {
                _ if axes.contains(&axis) => {
                    let Line { before, size, ref weights } = self.lines[axis];
                    let offset = if axis == 0 { self.first as i64 } else { 0 } - before as i64;
                    // An axis of one element may have any stride.
                    let source_stride = extent.source_stride * i64::from(extent.source_length > 1);
                    let target_stride = extent.target_stride * i64::from(extent.length > 1);
                    let size = size as i64;
                    all.push((
                        Extent { source_stride, target_stride, offset, size, ..extent },
                        weights,
                    ));
                }
                _ if extent.length == 1 => {}
                Some((inner, _)) if inner.continues_as(&extent) => {
                    inner.length *= extent.length;
                    inner.source_length = inner.length;
                }
                _ => all.push((extent, ALONE.1)),
            }
        }

        let has_channels = all[0].0.size == 1 && all[0].0.length <= MOST_CHANNELS as i64;
        let channels = if has_channels { all.remove(0) } else { ALONE };
        let across = all.remove(0);
        let with_window = all.iter().position(|(extent, _)| extent.size > 1);
        let down = if all.is_empty() { ALONE } else { all.remove(with_window.unwrap_or(0)) };
        if all.iter().any(|(extent, _)| extent.size > 1) {
            return None;
        }
        all.resize(2, ALONE);
        let pass = Pass {
            source: source.start,
            target: target.start,
            axes: [channels.0, across.0, down.0, all[0].0, all[1].0],
            rule: self.rule,
            source_bytes: source.element_size as u32,
            target_bytes: target.element_size as u32,
            padding: 0,
        };
        Some(Step {
            pass,
            operation: self.operation,
            weights: [down.1, across.1],
            constant: self.constant,
        })
    }
}

impl Extent {
    /// Whether this and the next axis out, which has no window, can be taken as one.
    fn continues_as(&self, outer: &Self) -> bool {
        self.size == 1
            && self.source_stride * self.length == outer.source_stride
            && self.target_stride * self.length == outer.target_stride
    }
}

impl Step<'_> {
    /// The power of two by which a sum of floats is scaled down until its end, so that it cannot
    /// overflow on the way.
    pub fn headroom(&self) -> f64 {
        match self.operation {
            _ if self.pass.source_bytes.min(self.pass.target_bytes) < 4 => 1.0,
            Operation::Weighted => 0.5,
            Operation::Mean => 1.0 / (self.pass.area() as u64).next_power_of_two() as f64,
            Operation::Least | Operation::Greatest => 1.0,
        }
    }

    /// # Safety
    /// On this device the pass's source is readable, and its target is writable and overlaps nothing.
    unsafe fn run(&self, device: &Device) -> Result<()> {
        // SAFETY: the caller's promise is the back end's.
        unsafe {
            match device.backend() {
                Backend::Cpu(_) => cpu::run(self),
                Backend::Cuda(stream) => cuda::run(stream, self),
            }
        }
    }
}

/// The axes from the outermost to the densest.
fn memory_order(layout: &Layout) -> Axes<usize> {
    let mut order = Axes::from_iter(0..layout.shape.len());
    order.sort_by_key(|&axis| {
        (layout.shape[axis] > 1, Reverse(layout.strides[axis].unsigned_abs()))
    });
    order
}

crate::driver::mirrored! {
    "ops/image/filter/pass.cuh" {
        Extent { source_stride, target_stride, source_length, length, offset, size },
        Pass { source, target, axes, rule, source_bytes, target_bytes, padding },
        ACROSS, DOWN,
    }
    "ops/image/filter/filter_tiles.cu" { LARGEST_FUSED as "LARGEST" }
}
