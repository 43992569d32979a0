use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::compute::Rule;
use crate::layout::Plane;

/// The two pixels of a difference are this far apart.
pub(crate) const LAG: usize = 2;

/// One validated call, for either back end; `Job` in cuda/ops/image/gradient/job.cuh.
///
/// Dx has the positions whose y is within the image, and Dy those whose x is. Each output starts at
/// the first position. They are both present or both absent.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    pub image: Plane,
    pub dx: Plane,
    pub dy: Plane,
    pub y: Span,
    pub x: Span,
    /// The constant border's pixel, repeated.
    pub fill: [u8; 4],
    /// 1 for the pixel after a position less the one before it; 0 for the one [`LAG`] before it
    /// less its own.
    pub is_centred: u32,
}

impl Job {
    /// How far before a position the first pixel of its difference is.
    pub fn back(&self) -> i64 {
        LAG as i64 - i64::from(self.is_centred)
    }

    /// The same work with its axes exchanged, and so Dx with Dy.
    pub fn transposed(&self) -> Self {
        let [image, dy, dx] = [self.image, self.dx, self.dy].map(Plane::transposed);
        Self { image, dx, dy, y: self.x, x: self.y, ..*self }
    }

    /// Whether memory is walked faster along y than along x. Stores matter more than loads.
    pub fn is_column_major(&self) -> bool {
        let lead = if self.dy.is_present() { self.dy } else { self.image };
        // Dx of the full form has three columns where the image has one.
        let is_one_column = self.x.length == 1 && (self.is_centred == 1 || !self.dy.is_present());
        self.y.count > 1 && (lead.is_column_major() || is_one_column)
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

    /// The pixel that stands for `at`, unless the fill does.
    pub fn source(&self, at: i64) -> Option<usize> {
        let beyond = if at < 0 { self.before } else { self.after };
        usize::try_from(if (0..self.length).contains(&at) { at } else { beyond }).ok()
    }
}

crate::driver::mirrored! {
    "ops/image/gradient/job.cuh" {
        Job as "Job<f32>" { image, dx, dy, y, x, fill, is_centred },
        Span { first, count, length, before, after },
        LAG,
    }
}
