//! What all the seeds of one call share.

use std::sync::Arc;

use super::lattice::{Lattice, SIDES};
use super::neighbours::Neighbours;
use super::tables::{Sizes, Tables, WORD, count};
use super::wave::Wave;
use crate::{Result, host};

/// One validated call, for either back end.
pub(super) struct Problem {
    pub tables: Arc<Tables>,
    pub lattice: Lattice,
    pub neighbours: Neighbours,
    /// The sets at the fixed point before the first choice, as a [`Wave`] holds them.
    pub start: Vec<u64>,
    /// Whether there is no such point. The sets are then all empty.
    pub is_refuted: bool,
    /// A bit for each border that a line can run out of: it neither wraps nor is mostly decided.
    pub exits: u8,
    pub budget: u64,
}

/// Evaluates `$work` with SIMD, and with `$sizes` as a constant where it is a common one.
macro_rules! specialised {
    ($problem:expr, |$sizes:ident| $work:expr) => {
        $crate::ops::wfc::problem::specialised!($problem, |$sizes| $work, (4, 4), (6, 4), (8, 4), (8, 6))
    };
    ($problem:expr, |$sizes:ident| $work:expr, $(($groups:literal, $sides:literal)),*) => {{
        use $crate::ops::wfc::tables::Sizes;
        match $problem.tables.sizes {
            $(Sizes { words: 1, groups: $groups, sides: $sides } => $crate::host::vectorised(
                #[inline(always)]
                || {
                    let $sizes = Sizes { words: 1, groups: $groups, sides: $sides };
                    $work
                },
            ),)*
            $sizes => $crate::host::vectorised(
                #[inline(always)]
                || $work,
            ),
        }
    }};
}
pub(super) use specialised;

impl Problem {
    /// `fixed` holds cells and their tiles.
    pub fn new(
        tables: Arc<Tables>,
        lattice: Lattice,
        fixed: &[(usize, usize)],
        budget: u64,
    ) -> Result<Self> {
        let (cells, sizes) = (lattice.cells(), tables.sizes);
        host::expect_room_for_infallible(cells * (16 * sizes.words + 10))?;
        let neighbours = Neighbours::new(&lattice)?;
        let mut problem = Self {
            tables,
            lattice,
            neighbours,
            start: Vec::new(),
            is_refuted: false,
            exits: 0,
            budget,
        };
        let mut wave = Wave::new(cells, sizes)?;
        if !specialised!(problem, |sizes| problem.settle(sizes, &mut wave, fixed))? {
            problem.is_refuted = true;
            wave.sets.fill(0);
        }
        Ok(Self { exits: problem.exits_of(&wave), start: wave.sets, ..problem })
    }

    /// Brings an empty wave to the first fixed point, if there is one.
    #[inline(always)]
    fn settle(&self, sizes: Sizes, wave: &mut Wave, fixed: &[(usize, usize)]) -> Result<bool> {
        let (cells, usable) = (self.lattice.cells(), self.usable_tiles());
        for set in wave.sets.chunks_exact_mut(sizes.words).take(cells) {
            set.copy_from_slice(&usable);
        }
        for &(cell, tile) in fixed {
            wave.decide(sizes, cell, tile, true)?;
        }
        for cell in 0..cells {
            wave.forget_trail();
            wave.visit(cell)?;
            if !wave.propagate(sizes, &self.tables, &self.neighbours, 0)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn exits_of(&self, wave: &Wave) -> u8 {
        let mut leads = [0_i64; SIDES];
        let sets = wave.sets.chunks_exact(self.tables.sizes.words);
        for (set, borders) in sets.zip(&self.neighbours.borders) {
            let vote = if count(set) > 1 { 1 } else { -1 };
            for (side, lead) in leads.iter_mut().enumerate() {
                *lead += vote * i64::from(borders >> side & 1);
            }
        }
        let exits = (0..SIDES).filter(|&side| !self.lattice.wraps(side / 2) && leads[side] > 0);
        exits.map(|side| 1 << side).sum()
    }

    /// Along a wrapping axis of length 1, a tile is its own neighbour.
    fn usable_tiles(&self) -> Vec<u64> {
        let loops = |&axis: &usize| self.lattice.wraps(axis) && self.lattice.lengths[axis] == 1;
        let mut set = vec![0; self.tables.sizes.words];
        for tile in 0..self.tables.tiles {
            let fits = (0..3).filter(loops).all(|axis| self.tables.allows(axis, tile, tile));
            set[tile / WORD] |= u64::from(fits) << (tile % WORD);
        }
        set
    }
}
