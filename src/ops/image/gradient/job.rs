use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::compute::Rule;
use crate::layout::Divisor;
use crate::ops::image::Image;

/// The two pixels of a difference are this far apart.
pub(crate) const LAG: usize = 2;

/// In place of a range's word, for a gradient that is neither stored nor measured.
pub(super) const UNWANTED: u32 = u32::MAX;

/// One validated call, for either back end; `Job` in cuda/ops/image/gradient/job.cuh.
///
/// Dx has the positions whose y is within the image, and Dy those whose x is. Each output starts at
/// the first position.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    pub image: Image,
    pub dx: Image,
    pub dy: Image,
    /// Words: for each frame and channel, the first of its ranges.
    pub ranges: Image,
    pub y: Span,
    pub x: Span,
    /// The constant border's pixel, repeated.
    pub fill: [u8; 8],
    /// How many words after that first one each range starts, or [`UNWANTED`].
    pub dx_range: u32,
    pub dy_range: u32,
    /// 1 for the pixel after a position less the one before it; 0 for the one [`LAG`] before it
    /// less its own.
    pub is_centred: u32,
    /// 0 if only the ranges are wanted.
    pub stores: u32,
}

impl Job {
    /// How far before a position the first pixel of its difference is.
    pub fn back(&self) -> i64 {
        LAG as i64 - i64::from(self.is_centred)
    }

    /// Whether it has all the positions along x.
    pub fn has_whole_rows(&self) -> bool {
        self.x.count == self.x.length + 2 * (self.back() - 1)
    }

    /// The same work with its axes exchanged, and so Dx with Dy.
    pub fn transposed(&self) -> Self {
        let [image, dy, dx] = [self.image, self.dx, self.dy].map(Image::transposed);
        let (dx_range, dy_range) = (self.dy_range, self.dx_range);
        Self { image, dx, dy, dx_range, dy_range, y: self.x, x: self.y, ..*self }
    }

    /// Whether memory is walked faster along y than along x. Stores matter more than loads.
    pub fn is_column_major(&self) -> bool {
        let lead = if self.stores == 1 { self.dy } else { self.image };
        // Dx of the full form has three columns where the image has one.
        let is_one_column = self.x.length == 1 && (self.is_centred == 1 || self.stores == 0);
        self.y.count > 1 && (lead.is_column_major() || is_one_column)
    }

    /// Gives each output that is not stored the shape of a packed one, which is what kernels go by.
    pub fn with_unstored_outputs(mut self) -> Self {
        let channels = self.image.channels;
        let packed = |height, width| {
            Image::new(0, [(height, width * channels), (width, channels), (channels, 1)])
        };
        if self.stores == 0 || self.dx_range == UNWANTED {
            self.dx = packed(self.y.within(), self.x.count);
        }
        if self.stores == 0 || self.dy_range == UNWANTED {
            self.dy = packed(self.y.count, self.x.within());
        }
        self
    }
}

/// For a kernel in which each frame has blocks of its own; `FrameBlocks` in job.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct FrameBlocks {
    per_frame: Divisor,
    inner_frames: Divisor,
}

impl FrameBlocks {
    pub fn new(job: &Job, per_frame: usize) -> Self {
        let inner_frames = Divisor::new(job.image.frames[1] as usize);
        Self { per_frame: Divisor::new(per_frame), inner_frames }
    }
}

/// The positions to compute along one axis.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Span {
    pub first: i64,
    pub count: i64,
    /// Of the image.
    pub length: i64,
    /// The pixels that stand for those beyond its ends, or -1 for the fill.
    before: i64,
    after: i64,
}

impl Span {
    pub fn new(positions: Range<usize>, length: usize, rule: Rule) -> Self {
        let length = length as i64;
        let [before, after] = [-1, length].map(|at| rule.resolve(at, length).unwrap_or(-1));
        Self { first: positions.start as i64, count: positions.len() as i64, length, before, after }
    }

    /// How many of the positions are within the image.
    pub fn within(&self) -> i64 {
        (self.length - self.first).clamp(0, self.count)
    }
}

crate::driver::mirrored! {
    "ops/image/gradient/job.cuh" {
        Job as "Job<f32>" {
            image, dx, dy, ranges, y, x, fill, dx_range, dy_range, is_centred, stores,
        },
        FrameBlocks { per_frame, inner_frames },
        Span { first, count, length, before, after },
        LAG, UNWANTED,
    }
}
