//! Chooses the shape of the bricks in cuda/ops/image/brick.cuh.

use std::array;

use bytemuck::{Pod, Zeroable};

use crate::driver::BLOCK;
use crate::layout::Divisor;
use crate::ops::image::Window;
use crate::ops::image::window::{ACROSS, AXES, CHANNELS, DOWN};

/// The outputs and the cells of a brick along each axis.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub lengths: [usize; AXES],
    pub sides: [usize; AXES],
}

/// How a brick grows. The axis with the greatest share of halo always goes next.
pub(crate) struct Growth {
    /// Each axis counts as having this much more halo, for the cost of starting a run along it.
    pub overheads: [f32; AXES],
    /// An axis grows by its length over this, and by at least 1.
    pub divisor: usize,
    pub most_rows: usize,
}

/// For kernels that are short enough to notice their loads: long rows, and whole warps in them.
pub(crate) const DOUBLING: Growth =
    Growth { overheads: [32.0, 8.0, 1.0, 0.25, 0.125], divisor: 1, most_rows: BLOCK };

impl Shape {
    /// A large one that `fits`, if the one with these lengths does. When doubling, its lengths are
    /// multiples of those.
    pub fn grown(
        window: &Window,
        least: [usize; AXES],
        growth: &Growth,
        fits: &dyn Fn(&Self) -> bool,
    ) -> Option<Self> {
        let shape_of = |lengths: [usize; AXES]| {
            let sides = array::from_fn(|axis| lengths[axis] + window.sizes[axis] as usize - 1);
            Some(Self { lengths, sides }).filter(|it| it.rows() <= growth.most_rows && fits(it))
        };
        let whole = window.target.lengths();
        let mut limits: [_; AXES] =
            array::from_fn(|axis| whole[axis].next_multiple_of(least[axis]));
        let mut shape = shape_of(least)?;
        loop {
            let mut lengths = shape.lengths;
            let share = |&axis: &usize| {
                ((window.sizes[axis] - 1) as f32 + growth.overheads[axis]) / lengths[axis] as f32
            };
            let open = (0..AXES).filter(|&axis| lengths[axis] < limits[axis]);
            let Some(axis) = open.max_by(|a, b| share(a).total_cmp(&share(b))) else {
                return Some(shape);
            };
            lengths[axis] =
                limits[axis].min(lengths[axis] + (lengths[axis] / growth.divisor).max(1));
            match shape_of(lengths) {
                Some(larger) => shape = larger,
                None => limits[axis] = 0,
            }
        }
    }

    pub fn columns(&self) -> usize {
        self.sides[CHANNELS] * self.sides[ACROSS]
    }

    pub fn rows(&self) -> usize {
        self.sides[DOWN..].iter().product()
    }

    pub fn cells(&self) -> usize {
        self.columns() * self.rows()
    }

    pub fn outputs(&self) -> usize {
        self.lengths.iter().product()
    }

    /// From the start of a window to this place in it, where rows have no gap between them.
    pub fn offset(&self, [across, down, deep]: [usize; 3]) -> usize {
        across * self.sides[CHANNELS] + (down + deep * self.sides[DOWN]) * self.columns()
    }

    /// The bricks of this window along each axis.
    pub fn counts(&self, window: &Window) -> [usize; AXES] {
        let whole = window.target.lengths();
        array::from_fn(|axis| whole[axis].div_ceil(self.lengths[axis]))
    }

    /// The bricks of this window with rows that many cells apart, and their count.
    pub fn bricks(&self, window: &Window, pitch: usize) -> (Bricks, usize) {
        let counts = self.counts(window);
        let output_columns = self.lengths[CHANNELS] * self.lengths[ACROSS];
        let bricks = Bricks {
            counts: counts.map(|count| count as u64),
            lengths: self.lengths.map(Divisor::new),
            sides: self.sides.map(Divisor::new),
            columns: Divisor::new(self.columns()),
            output_columns: Divisor::new(output_columns),
            pitch: pitch as u32,
            outputs: self.outputs() as u32,
            rows: self.rows() as u32,
            rows_together: (BLOCK / self.columns()).max(1) as u32,
            output_rows: (self.outputs() / output_columns) as u32,
            output_rows_together: (BLOCK / output_columns).max(1) as u32,
        };
        (bricks, counts.iter().product())
    }
}

/// `Bricks` in cuda/ops/image/brick.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bricks {
    counts: [u64; AXES],
    lengths: [Divisor; AXES],
    sides: [Divisor; AXES],
    columns: Divisor,
    output_columns: Divisor,
    pitch: u32,
    outputs: u32,
    rows: u32,
    rows_together: u32,
    output_rows: u32,
    output_rows_together: u32,
}

crate::driver::mirrored! {
    "ops/image/brick.cuh" {
        Bricks {
            counts, lengths, sides, columns, output_columns, pitch, outputs, rows, rows_together,
            output_rows, output_rows_together,
        },
    }
}
