//! The distance is found one axis at a time: along the planes, the rows and then the columns.
//!
//! The first axis is cut into stretches of 32 elements. Each notes its own zeros and the nearest on
//! either side, from which any element finds its nearest zero along that axis.
//!
//! Along each later axis, an element picks the winner of its line: the element whose cost, with the way
//! there, is least. A cost is a distance, or its square. Winners never go backwards along a line. So the
//! middle element is settled first, then the middle of each half, and so on, and each searches only
//! between the winners on either side. Every round looks at the line once, whatever the distances.

use bytemuck::{Pod, Zeroable};

use crate::Device;
use crate::error::{Result, ensure};
use crate::ops::image::Image;
use crate::ops::image::masks::bits::{Source, WORD};
use crate::ops::image::masks::volumes::VolumeAxes;
use crate::pool::Lease;

/// The most elements along a later axis, since a winner is a `u16`.
const LONGEST_LINE: usize = 1 << 16;

/// The offset of an axis that the indices do not have.
pub(super) const ABSENT: i64 = i64::MIN;

/// `Metric` in cuda/ops/image/masks/distance.cu.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Metric {
    Euclidean,
    Taxicab,
    Chessboard,
}

/// `Stretch` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stretch {
    /// A bit for each element that is zero.
    pub zeros: u32,
    /// One more than the index of the last zero before the stretch, or 0.
    pub before: u32,
    /// The index of the first zero after it, or the greatest number.
    pub after: u32,
}

/// One stack, for either back end; `Job` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    pub mask: Source,
    pub distances: Image,
    /// The first component of the indices, or null. `components` leads from there to that of each axis.
    pub indices: Image,
    pub components: [i64; 3],
    /// Scratch: row-major stretches of each volume, and with several rows, their winners.
    pub stretches: u64,
    pub winners: u64,
    /// A distance is measured with these, and then scaled.
    pub spacings: [f64; 3],
    pub scale: f64,
    pub metric: u32,
    pub distance_size: u32,
}

/// Puts the first axis that has several elements first, and leaves an image with one row. SciPy takes
/// the axes in that order too, and so picks the same zero among equals. An axis that is too long for
/// a later place goes first instead.
pub(super) fn in_order_of_passes(mut axes: VolumeAxes, shape: &[usize]) -> Result<VolumeAxes> {
    let lengths = axes.spread(|at| shape[axes.named[at]], 1);
    let first = lengths.iter().position(|&length| length > LONGEST_LINE);
    let first = first.or(lengths.iter().position(|&length| length > 1)).unwrap_or(0);
    axes.order[..=first].rotate_right(1);
    let [planes, rows, columns] = axes.spread(|at| shape[axes.named[at]], 1);
    ensure!(
        planes < 1 << 31 && rows.max(columns) <= LONGEST_LINE,
        Unsupported,
        "shape {shape:?} is too large: one axis may have 2³¹ - 1 elements, and the others {LONGEST_LINE}"
    );
    Ok(axes)
}

impl Job {
    /// It has no outputs or scratch yet.
    pub fn new(mask: Source, metric: Metric, spacings: [f64; 3]) -> Self {
        // With equal spacings the costs are whole numbers.
        let scale = if spacings == [spacings[0]; 3] { spacings[0] } else { 1.0 };
        let spacings = spacings.map(|spacing| spacing / scale);
        Self { mask, spacings, scale, metric: metric as u32, ..Self::zeroed() }
    }

    #[inline(always)]
    pub fn shape(&self) -> [usize; 3] {
        self.mask.stack.volume_shape()
    }

    /// The stretches along the first axis, and the lines along it in all the volumes.
    pub fn stretch_counts(&self) -> (usize, usize) {
        let [planes, rows, columns] = self.shape();
        (planes.div_ceil(WORD), self.mask.stack.volume_count() * rows * columns)
    }

    /// Gives it scratch, which lasts as long as the result.
    pub fn lease(&mut self, device: &Device) -> Result<Lease> {
        let ([planes, rows, _], (along, lines)) = (self.shape(), self.stretch_counts());
        let stretches = size_of::<Stretch>() * along * lines;
        let lease = device
            .lease(stretches + if rows > 1 { size_of::<u16>() * planes * lines } else { 0 })?;
        (self.stretches, self.winners) = (lease.address(), lease.address() + stretches as u64);
        Ok(lease)
    }
}

crate::driver::mirrored! {
    "ops/image/masks/distance.cu" {
        Stretch { zeros, before, after },
        Job {
            mask, distances, indices, components, stretches, winners, spacings, scale, metric,
            distance_size,
        },
        ABSENT, Metric::Euclidean as "EUCLIDEAN", Metric::Taxicab as "TAXICAB",
        Metric::Chessboard as "CHESSBOARD",
    }
}
