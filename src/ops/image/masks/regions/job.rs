//! A sweep over the elements gathers totals in a table, with a row of `u64`s for each field. Each total
//! is a sum or a maximum of integers, so it does not depend on the order in which threads come.
//!
//! The first sweep finds each region's area and range. Those set the scale at which the next ones add up
//! floats in fixed point, with two fields for a sum. Values are compared as the keys of the sort.
//!
//! A median is found digit by digit of its key. Each sweep counts the next digit among the keys that
//! start as one of the two middle ones does.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::dtype::DType;
use crate::ops::image::Image;

/// The fields of the totals. A least value is kept as the greatest of its complement.
pub(super) mod total {
    pub const AREA: usize = 0;
    /// Each of these three has a field for each axis.
    pub const COORDINATES: usize = 1;
    pub const STARTS: usize = 4;
    pub const ENDS: usize = 7;
    pub const LEAST: usize = 10;
    pub const GREATEST: usize = 11;
    /// The row-major indices of the first of the least values, and of the greatest.
    pub const PLACES: usize = 12;
    /// The sum of the values, and then of their products with each coordinate.
    pub const SUMS: usize = 14;
    pub const DEVIATIONS: usize = 22;
    pub const FIELDS: usize = 24;
    /// A bit for each field that is a maximum.
    pub const MAXIMA: u32 = (1 << SUMS) - (1 << STARTS);
}

/// The fields of the results, where a place takes three.
pub(super) mod result {
    pub const AREAS: usize = 0;
    pub const STARTS: usize = 1;
    pub const ENDS: usize = 4;
    pub const CENTROIDS: usize = 7;
    pub const SUMS: usize = 10;
    pub const MEANS: usize = 11;
    pub const VARIANCES: usize = 12;
    pub const EXTREMES: usize = 13;
    pub const PLACES: usize = 15;
    pub const CENTRES: usize = 21;
    pub const FIELDS: usize = 24;
}

/// The bits of a digit. A region has a bin for each digit, for each of its two middle keys.
pub(super) const DIGIT_BITS: u32 = 4;
pub(super) const DIGITS: usize = 1 << DIGIT_BITS;

/// The entry of an element that is passed over.
pub(super) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sweep {
    Shapes,
    Sums,
    Deviations,
    /// Counts the elements in each bin of each region.
    Bins,
}

impl Sweep {
    pub const fn fields(self) -> Range<usize> {
        match self {
            Self::Shapes => total::AREA..total::PLACES,
            Self::Sums => total::PLACES..total::DEVIATIONS,
            Self::Deviations => total::DEVIATIONS..total::FIELDS,
            Self::Bins => 0..1,
        }
    }
}

/// A real type; `Type` in cuda/ops/image/masks/regions.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Type {
    /// The sign bit of a signed integer, or else 0.
    pub flip: u64,
    pub size: u32,
    pub is_float: u32,
}

impl From<DType> for Type {
    fn from(element: DType) -> Self {
        let flip = crate::ops::array::keys::kernel_type(element).1;
        Self { flip, size: element.size() as u32, is_float: element.is_float().into() }
    }
}

/// Where a region's two middle values are sought; `Middles` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Middles {
    /// The digits of their keys so far.
    pub prefixes: [u64; 2],
    /// Their ranks among the keys that start so.
    pub ranks: [u64; 2],
}

/// One call, for either back end; `Job` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    pub labels: Image,
    /// Their type has no size if there are none.
    pub values: Image,
    /// The address of each volume in this is its number.
    pub numbers: Image,
    pub label_type: Type,
    pub value_type: Type,
    pub first: i64,
    /// The regions of a volume, and of all.
    pub count: u32,
    pub regions: u32,
    /// Starts as zeros. A GPU spreads its atomics over several copies, and merges them into the first.
    pub table: u64,
    pub copies: u32,
    pub fields: u32,
    /// The entries of a field for each region.
    pub bins: u32,
    /// The bits below a median's next digit.
    pub shift: u32,
    /// One of these two sorts values into bins, and the other is null.
    pub middles: u64,
    pub edges: u64,
    pub results: u64,
    /// For each axis, a power of two that takes its coordinates below 1.
    pub shrinks: [f64; 3],
    /// For each axis, its place among those of the results.
    pub columns: [u64; 3],
}

impl Job {
    /// The length of a field.
    #[inline(always)]
    pub fn entries(&self) -> usize {
        self.regions as usize * self.bins as usize
    }
}

crate::driver::mirrored! {
    "ops/image/masks/regions.cuh" {
        Type { flip, size, is_float },
        Middles { prefixes, ranks },
        Job {
            labels, values, numbers, label_type, value_type, first, count, regions, table, copies,
            fields, bins, shift, middles, edges, results, shrinks, columns,
        },
        DIGIT_BITS, NONE, total::AREA, total::COORDINATES, total::STARTS, total::ENDS, total::LEAST,
        total::GREATEST, total::PLACES, total::SUMS, total::DEVIATIONS, total::FIELDS, total::MAXIMA,
        result::AREAS, result::STARTS, result::ENDS, result::CENTROIDS, result::SUMS, result::MEANS,
        result::VARIANCES, result::EXTREMES, result::PLACES, result::CENTRES,
    }
}
