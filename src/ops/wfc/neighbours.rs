//! Which cells touch, by look-up and without a branch.

use super::lattice::{Lattice, SIDES};
use crate::{Result, host};

/// A step that leaves any grid.
const OUT: u32 = 1 << 30;

pub(super) struct Neighbours {
    /// For each cell, a bit for each side that lies on a border.
    pub borders: Vec<u8>,
    /// For each value of those, what to add to the cell to cross each side, modulo 2³².
    pub steps: Box<[[u32; SIDES]; 1 << SIDES]>,
}

impl Neighbours {
    pub fn new(lattice: &Lattice) -> Result<Self> {
        let [width, height, _] = lattice.lengths;
        let step = |borders: usize, side: usize| {
            let (axis, stride) = (side / 2, [1, width, width * height][side / 2]);
            let forwards = match borders >> side & 1 {
                0 => stride,
                _ if lattice.wraps(axis) => stride.wrapping_sub(stride * lattice.lengths[axis]),
                _ => return OUT,
            };
            if side % 2 == 1 { forwards } else { forwards.wrapping_neg() }
        };
        let steps = std::array::from_fn(|borders| std::array::from_fn(|side| step(borders, side)));

        let ends = |axis: usize, at: u32| {
            (u8::from(at == 0) | u8::from(at + 1 == lattice.lengths[axis]) << 1) << (2 * axis)
        };
        let mut borders = host::zeroed_vec(lattice.cells())?;
        for (row, cells) in (0..).zip(borders.chunks_mut(width.max(1) as usize)) {
            let of_row = ends(1, row % height) | ends(2, row / height);
            (0..).zip(cells).for_each(|(x, cell)| *cell = of_row | ends(0, x));
        }
        Ok(Self { borders, steps: Box::new(steps) })
    }

    /// The cell beyond each side. Outside the grid lies the cell after the last, which holds no
    /// tiles and so never loses one.
    #[inline(always)]
    pub fn of(&self, cell: u32) -> [u32; SIDES] {
        let steps = &self.steps[usize::from(self.borders[cell as usize]) % self.steps.len()];
        std::array::from_fn(|side| cell.wrapping_add(steps[side]).min(self.borders.len() as u32))
    }
}
