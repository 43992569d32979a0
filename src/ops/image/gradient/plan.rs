//! What a gradient computes of an array of some shape, and the jobs that do it.

use std::ops::Range;

use super::cpu;
use super::cuda::{self, Types};
use super::job::{Job, LAG, Span, UNWANTED};
use crate::compute::Rule;
use crate::compute::ranges::{Ranges, Ranks};
use crate::device::Backend;
use crate::dtype::{DType, Scalar, with_type};
use crate::layout::{Axes, Layout, Scratch};
use crate::ops::image::stack::{images, interleaved_axis};
use crate::{Device, Result};

/// A validated gradient. Results count from Dx, whose axis is the last that the user named.
#[derive(Clone)]
pub(crate) struct Plan {
    pub shape: Axes<usize>,
    /// That of each result.
    pub axes: Axes<usize>,
    /// For every axis of the array, the positions to compute. A result's own axis may have more
    /// than the array does.
    pub positions: Axes<Range<usize>>,
    pub rule: Rule,
    pub(super) fill: Scalar,
    pub(super) difference: DType,
    pub(super) is_centred: bool,
}

impl Plan {
    /// The pixels before and after a position that its difference comes from, along this axis.
    pub fn halo(&self, axis: usize) -> (usize, usize) {
        match (self.axes.contains(&axis), self.is_centred) {
            (false, _) => (0, 0),
            (true, true) => (1, 1),
            (true, false) => (LAG, 0),
        }
    }

    pub fn shape_of(&self, result: usize) -> Axes<usize> {
        let length = |axis: usize| match axis == self.axes[result] {
            true => self.positions[axis].len(),
            false => self.within(axis).len(),
        };
        (0..self.shape.len()).map(length).collect()
    }

    /// That of the array, with a length of one along the results' axes.
    pub fn shape_of_ranges(&self) -> Axes<usize> {
        let mut shape = self.shape.clone();
        self.axes.iter().for_each(|&axis| shape[axis] = 1);
        shape
    }

    /// The positions along an axis that the array has too.
    fn within(&self, axis: usize) -> Range<usize> {
        let (Range { start, end }, length) = (&self.positions[axis], self.shape[axis]);
        length.min(*start)..length.min(*end)
    }

    /// The ranges: for each frame and channel, one for each result.
    ///
    /// # Safety
    /// The image has the plan's shape and type on `device`. The outputs are none, or one for each
    /// result, which has its shape there and may be written.
    pub unsafe fn run(
        &self,
        device: &Device,
        image: &Layout,
        outputs: &[&Layout],
    ) -> Result<Ranges> {
        let (count, shape) = (self.axes.len(), self.shape_of_ranges());
        let ranges = Ranges::new(device, shape.iter().product::<usize>() * count)?;
        let words = Layout::row_major(ranges.layout.start, count * size_of::<Ranks>(), &shape);
        let words = words.in_parts(2 * count).without_axis(shape.len()).broadcast(&self.shape)?;

        // A kernel turns an image as it reads it, but not a stack or a volume.
        let densest = |array: &Layout| interleaved_axis(array, &[], usize::MAX);
        let is_turned = outputs.first().is_some_and(|out| {
            let both = [densest(image), densest(out)];
            let is_plane = both.iter().flatten().all(|it| count == 2 && self.axes.contains(it));
            out.is_contiguous() && both[0] != both[1] && !is_plane
        });
        // SAFETY: the caller vouches for the image.
        let image = unsafe { Scratch::for_input(device, image, !is_turned) }?;

        let output = |result: usize| outputs.get(result).copied().unwrap_or(&image.layout);
        let mut arrays = [output(1), output(0), &image.layout, &words].map(Layout::clone);
        let (x, y) = (self.axes[0], self.axes[1]);
        let spans = [y, x].map(|axis| self.positions[axis].clone());
        let stores = !outputs.is_empty();
        if let Some(&z) = self.axes.get(2) {
            let mut deep = [output(2), output(2), &image.layout, &words].map(Layout::clone);
            [y, x].into_iter().for_each(|axis| self.narrow(&mut deep, axis, stores));
            let columns = join(&mut deep, [y, x]);
            let growth = if self.is_centred { 0 } else { LAG };
            let spans = [self.positions[z].clone(), 0..deep[0].shape[columns] + growth];
            // SAFETY: the caller vouches for the arrays, and Dz is the Dy of the planes along z.
            unsafe { self.run_planes(device, &deep, [z, columns], spans, [UNWANTED, 4], stores) }?;
            self.narrow(&mut arrays, z, stores);
        }
        // SAFETY: the caller vouches for the arrays.
        unsafe { self.run_planes(device, &arrays, [y, x], spans, [0, 2], stores) }?;
        Ok(ranges)
    }

    /// Makes an axis a carried one, of which the inputs keep only what the outputs have.
    fn narrow(&self, arrays: &mut [Layout; 4], axis: usize, stores: bool) {
        let kept = self.within(axis);
        for array in &mut arrays[if stores { 2 } else { 0 }..] {
            *array = array.narrowed(axis, kept.start, kept.len());
        }
    }

    /// # Safety
    /// The arrays are Dy, Dx, the image and the ranges' words, as [`run`](Self::run) has them. Where
    /// a result is not stored, any array of the same frames stands in for it.
    unsafe fn run_planes(
        &self,
        device: &Device,
        arrays: &[Layout; 4],
        axes: [usize; 2],
        [rows, columns]: [Range<usize>; 2],
        [dx_range, dy_range]: [u32; 2],
        stores: bool,
    ) -> Result<()> {
        let (pixel, channels) =
            (self.fill.element, interleaved_axis(&arrays[0], &axes, usize::MAX));
        for [dy, dx, image, ranges] in images(arrays.each_ref(), &axes, channels) {
            if image.is_empty() {
                break;
            }
            let job = Job {
                image,
                dx,
                dy,
                ranges,
                y: Span::new(rows.clone(), image.height as usize, self.rule),
                x: Span::new(columns.clone(), image.width as usize, self.rule),
                fill: std::array::from_fn(|at| self.fill.bytes[at % pixel.size()]),
                dx_range,
                dy_range,
                is_centred: self.is_centred.into(),
                stores: stores.into(),
            };
            let turned = |turns| if turns { job.transposed() } else { job };
            // SAFETY: the caller's promise is the back end's, whichever axis is called x.
            unsafe {
                match device.backend() {
                    Backend::Cpu(_) => {
                        let job = turned(cpu::goes_down_columns(&job)).with_unstored_outputs();
                        with_type!(pixel, |T: Sample| cpu::run::<T>(&job, self.rule));
                    }
                    Backend::Cuda(stream) => {
                        let types = Types { pixel, difference: self.difference };
                        cuda::run(stream, &turned(job.is_column_major()), types)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// The denser of two axes, which takes up the other where every array allows it.
fn join(arrays: &mut [Layout; 4], mut axes: [usize; 2]) -> usize {
    let lead = &arrays[0];
    axes.sort_by_key(|&axis| (lead.shape[axis] <= 1, lead.strides[axis].unsigned_abs()));
    let [inner, outer] = axes;
    let follows =
        |it: &Layout| it.strides[outer] == it.strides[inner].wrapping_mul(it.shape[inner] as isize);
    if arrays.iter().all(follows) {
        for Layout { shape, .. } in arrays {
            (shape[inner], shape[outer]) = (shape[inner] * shape[outer], 1);
        }
    }
    inner
}
