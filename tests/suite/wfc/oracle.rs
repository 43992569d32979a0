//! Tile sets for the wave function collapse cases, and the naive code that judges their grids.

use ndarray::{ArrayD, ArrayRef, Dimension, IxDyn, indices};
use warpline::wfc::TileSet;

/// `allowed[axis][first][second]`, with x as axis 0.
#[derive(Clone, Debug)]
pub struct Rules {
    pub allowed: Vec<Vec<Vec<bool>>>,
    pub weights: Vec<f64>,
}

impl Rules {
    pub fn new(
        axes: usize,
        tiles: usize,
        mut fit: impl FnMut(usize, usize, usize) -> bool,
    ) -> Self {
        let mut table =
            |axis| (0..tiles).map(|a| (0..tiles).map(|b| fit(axis, a, b)).collect()).collect();
        Self { allowed: (0..axes).map(&mut table).collect(), weights: vec![1.0; tiles] }
    }

    pub fn of_edges(edges: &[Vec<usize>]) -> Self {
        Self::new(edges[0].len() / 2, edges.len(), |axis, a, b| {
            edges[a][2 * axis + 1] == edges[b][2 * axis]
        })
    }

    /// Each pair is allowed with that chance.
    pub fn random(axes: usize, tiles: usize, chance: f64, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::new(axes, tiles, |_, _, _| random.f64() < chance)
    }

    /// Pipes that join any of these numbers of a tile's sides.
    pub fn pipes(axes: usize, joined: &[u32]) -> Self {
        let masks = (0..1_usize << (2 * axes)).filter(|mask| joined.contains(&mask.count_ones()));
        let edges: Vec<_> =
            masks.map(|mask| (0..2 * axes).map(|side| mask >> side & 1).collect()).collect();
        Self::of_edges(&edges)
    }

    /// Half dominoes. They often leave a hole that no choice near it can fill.
    pub fn dominoes(axes: usize) -> Self {
        Self::pipes(axes, &[1])
    }

    /// Neighbours differ.
    pub fn colours(axes: usize, count: usize) -> Self {
        Self::new(axes, count, |_, a, b| a != b)
    }

    /// This many tiles, each a copy of one of these, and each round of copies with its own weight.
    pub fn repeated(&self, tiles: usize) -> Self {
        let kinds = self.tiles();
        let copies = Self::new(self.allowed.len(), tiles, |axis, a, b| {
            self.allowed[axis][a % kinds][b % kinds]
        });
        Self {
            weights: (0..tiles).map(|tile| (1 + tile / kinds * 5 % 7) as f64).collect(),
            ..copies
        }
    }

    pub fn tiles(&self) -> usize {
        self.weights.len()
    }

    pub fn tile_set(&self) -> TileSet {
        let all = || (0..self.tiles()).flat_map(|a| (0..self.tiles()).map(move |b| (a, b)));
        let pairs: Vec<Vec<_>> = self
            .allowed
            .iter()
            .map(|table| all().filter(|&(a, b)| table[a][b]).collect())
            .collect();
        TileSet::from_pairs(self.tiles(), &pairs).unwrap().with_weights(&self.weights).unwrap()
    }

    #[track_caller]
    pub fn assert_obeyed(&self, grid: &ArrayRef<u16, impl Dimension>, periodic: bool) {
        let tiles: Vec<usize> = grid.iter().map(|&tile| tile.into()).collect();
        assert!(tiles.iter().all(|&tile| tile < self.tiles()), "a cell has no tile");
        for (axis, a, b) in adjacencies(grid.shape(), periodic) {
            assert!(self.allowed[axis][tiles[a]][tiles[b]], "cells {a} and {b} do not fit");
        }
    }

    /// By trying every tile in every cell, in order.
    pub fn has_solution(&self, shape: &[usize], periodic: bool, fixed: &[(usize, usize)]) -> bool {
        let (cells, pairs) = (shape.iter().product(), adjacencies(shape, periodic));
        let mut partial = vec![Vec::new()];
        while let Some(grid) = partial.pop() {
            if grid.len() == cells {
                return true;
            }
            let longer = (0..self.tiles()).map(|tile| [&grid[..], &[tile]].concat());
            partial.extend(longer.filter(|grid| {
                let mut filled = pairs.iter().filter(|&&(_, a, b)| a.max(b) < grid.len());
                filled.all(|&(axis, a, b)| self.allowed[axis][grid[a]][grid[b]])
                    && fixed.iter().all(|&(cell, tile)| grid.get(cell).is_none_or(|&it| it == tile))
            }));
        }
        false
    }

    /// Sweeps over the grid, dropping the tiles that fit none next door, until there are none.
    pub fn fixed_point(
        &self,
        shape: &[usize],
        periodic: bool,
        mut sets: Vec<Vec<usize>>,
    ) -> Vec<Vec<usize>> {
        let pairs = adjacencies(shape, periodic);
        loop {
            let before = sets.clone();
            for &(axis, a, b) in &pairs {
                let table = &self.allowed[axis];
                sets[a].retain(|&first| before[b].iter().any(|&second| table[first][second]));
                sets[b].retain(|&second| before[a].iter().any(|&first| table[first][second]));
            }
            if sets == before {
                return sets;
            }
        }
    }
}

/// Each (axis, cell, next cell along it), with cells in row-major order.
fn adjacencies(shape: &[usize], periodic: bool) -> Vec<(usize, usize, usize)> {
    let cells = shape.iter().product();
    let numbers = ArrayD::from_shape_vec(shape, (0..cells).collect()).unwrap();
    let mut pairs = Vec::new();
    for index in indices(IxDyn(shape)) {
        for (axis, along) in (0..shape.len()).rev().enumerate() {
            let mut next = index.clone();
            next[along] = (index[along] + 1) % shape[along];
            if periodic || next[along] > 0 {
                pairs.push((axis, numbers[&index], numbers[next]));
            }
        }
    }
    pairs
}
