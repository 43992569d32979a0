//! The tiles still possible in each cell, and the record of how they were ruled out.

use bytemuck::{Pod, Zeroable};

use super::lattice::SIDES;
use super::neighbours::Neighbours;
use super::tables::{MAX_TILES, Sizes, Tables, WORD};
use crate::{Result, host};

/// Tiles ruled out of one word of a cell's set. With none, it only asks for the cell to be visited.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Removal {
    pub cell: u32,
    word: u32,
    tiles: u64,
}

/// The trail is both the queue of cells to propagate from and the means to undo that.
pub(super) struct Wave {
    /// A set for each cell, and an empty one for beyond the borders.
    pub sets: Vec<u64>,
    trail: Vec<Removal>,
    /// The trail's length. What lies beyond is room, which lets a push be made without a branch.
    end: usize,
}

impl Wave {
    /// Every set is empty.
    pub fn new(cells: usize, sizes: Sizes) -> Result<Self> {
        Ok(Self { sets: host::zeroed_vec((cells + 1) * sizes.words)?, trail: Vec::new(), end: 0 })
    }

    #[inline(always)]
    pub fn set(&self, sizes: Sizes, cell: usize) -> &[u64] {
        &self.sets[cell * sizes.words..][..sizes.words]
    }

    #[inline(always)]
    pub fn trail(&self) -> &[Removal] {
        &self.trail[..self.end]
    }

    /// Makes what has been ruled out final.
    pub fn forget_trail(&mut self) {
        self.end = 0;
    }

    #[inline(always)]
    fn reserve(&mut self, more: usize) -> Result<()> {
        if self.end + more > self.trail.len() { self.grow(more) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<()> {
        let mut longer = host::zeroed_vec(2 * (self.end + more))?;
        longer[..self.end].copy_from_slice(self.trail());
        self.trail = longer;
        Ok(())
    }

    /// Has the next propagation start from this cell too.
    #[inline(always)]
    pub fn visit(&mut self, cell: usize) -> Result<()> {
        self.reserve(1)?;
        self.trail[self.end] = Removal { cell: cell as u32, word: 0, tiles: 0 };
        self.end += 1;
        Ok(())
    }

    /// Leaves the cell only this tile if it `is_kept`, and else only the others.
    #[inline(always)]
    pub fn decide(&mut self, sizes: Sizes, cell: usize, tile: usize, is_kept: bool) -> Result<()> {
        self.reserve(sizes.words)?;
        for word in 0..sizes.words {
            let bit = u64::from(word == tile / WORD) << (tile % WORD);
            let set = &mut self.sets[cell * sizes.words + word];
            let tiles = *set & if is_kept { !bit } else { bit };
            *set ^= tiles;
            self.trail[self.end] = Removal { cell: cell as u32, word: word as u32, tiles };
            self.end += usize::from(tiles != 0);
        }
        Ok(())
    }

    /// Rules out all that follows from the trail after `start`. It is false if a cell is emptied.
    #[inline(always)]
    pub fn propagate(
        &mut self,
        sizes: Sizes,
        tables: &Tables,
        neighbours: &Neighbours,
        start: usize,
    ) -> Result<bool> {
        let (Sizes { words, sides, .. }, width) = (sizes, sizes.words * sizes.sides);
        let (rows, mut next) = (&tables.supports[..sizes.rows() * width], start);
        while next < self.end {
            let cell = self.trail[next].cell as usize;
            next += 1;
            if words > 1 && self.trail().get(next).is_some_and(|same| same.cell as usize == cell) {
                continue;
            }
            let set = self.set(sizes, cell);
            if set.iter().all(|&word| word == 0) {
                return Ok(false);
            }
            let mut supports = [0; SIDES * MAX_TILES / WORD];
            let supports = &mut supports[..width];
            tables.for_rows(
                sizes,
                set,
                #[inline(always)]
                |row| {
                    let row = &rows[row * width..(row + 1) * width];
                    supports.iter_mut().zip(row).for_each(|(all, more)| *all |= more);
                },
            );

            self.reserve(width)?;
            let (sets, room, mut pushed) =
                (&mut self.sets[..], &mut self.trail[self.end..][..width], 0);
            for (side, &cell) in neighbours.of(cell as u32)[..sides].iter().enumerate() {
                for (word, set) in sets[cell as usize * words..][..words].iter_mut().enumerate() {
                    let tiles = *set & !supports[side * words + word];
                    *set ^= tiles;
                    room[pushed] = Removal { cell, word: word as u32, tiles };
                    pushed += usize::from(tiles != 0);
                }
            }
            self.end += pushed;
        }
        Ok(true)
    }

    /// Puts back what the trail ruled out after `start`, and returns that part of it.
    #[inline(always)]
    pub fn undo(&mut self, sizes: Sizes, start: usize) -> (&[u64], &[Removal]) {
        let undone = &self.trail[start..self.end];
        for removal in undone {
            self.sets[removal.cell as usize * sizes.words + removal.word as usize] |= removal.tiles;
        }
        self.end = start;
        (&self.sets, undone)
    }
}
