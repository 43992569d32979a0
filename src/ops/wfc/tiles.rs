//! Tiles, their weights and their rules.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use super::tables::{MAX_TILES, Tables};
use crate::error::{Result, during, ensure};

/// What the heaviest tile weighs once quantised. A sum over [`MAX_TILES`] stays below 2³¹.
const HEAVIEST: u32 = 1 << 20;

/// Tiles, numbered from 0, with their weights and the rules for which may touch.
///
/// Its axes are x, y and z, as many as it has. In a grid, x is the **last** axis and y the one
/// before, so a picture is H×W with y running down. Clones share their tables.
///
/// ```
/// use warpline::wfc::TileSet;
///
/// // Sea, a shore, land and the other shore, in a row.
/// let edges = [["wet", "wet"], ["wet", "dry"], ["dry", "dry"], ["dry", "wet"]];
/// let tiles = TileSet::from_edges(&edges)?.with_weights(&[8.0, 1.0, 4.0, 1.0])?;
/// assert!(tiles.allows(0, 1, 2) && !tiles.allows(0, 0, 2));
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone)]
pub struct TileSet {
    pub(super) tables: Arc<Tables>,
}

impl TileSet {
    /// The most tiles that a set can have.
    pub const MAX_TILES: usize = MAX_TILES;

    /// Tiles of equal weight that fit wherever their facing labels are equal.
    ///
    /// Each tile has a label for -x and +x, then for -y and +y, then for -z and +z: 2, 4 or 6.
    ///
    /// # Errors
    /// If there are no tiles or too many, or a tile has another number of labels than that.
    pub fn from_edges<L: Eq + Hash>(edges: &[impl AsRef<[L]>]) -> Result<Self> {
        during("tile set", || {
            expect_tile_count(edges.len())?;
            let edges: Vec<&[L]> = edges.iter().map(AsRef::as_ref).collect();
            let sides = edges[0].len();
            for (tile, labels) in edges.iter().enumerate() {
                let count = labels.len();
                ensure!(
                    matches!(count, 2 | 4 | 6),
                    InvalidArgument,
                    "tile {tile} has {count} edge labels; give 2, 4 or 6, for -x, +x, -y, +y, -z and +z"
                );
                ensure!(
                    count == sides,
                    InvalidArgument,
                    "tile {tile} has {count} edge labels, but tile 0 has {sides}; give all as many"
                );
            }
            let mut starting_with: HashMap<_, Vec<usize>> = HashMap::new();
            let faces =
                || (0..sides / 2).flat_map(|axis| (0..edges.len()).map(move |tile| (axis, tile)));
            for (axis, tile) in faces() {
                starting_with.entry((axis, &edges[tile][2 * axis])).or_default().push(tile);
            }
            let pairs = faces().flat_map(|(axis, first)| {
                let fitting = starting_with.get(&(axis, &edges[first][2 * axis + 1]));
                fitting.into_iter().flatten().map(move |&second| (axis, first, second))
            });
            Ok(Self::new(edges.len(), sides / 2, pairs))
        })
    }

    /// `count` tiles of equal weight, with a list of allowed pairs for each of 1 to 3 axes: x,
    /// then y, then z. The pair `(a, b)` lets `b` come straight after `a`, and not the reverse.
    ///
    /// ```
    /// use warpline::wfc::TileSet;
    ///
    /// let stripes = TileSet::from_pairs(2, &[vec![(0, 1), (1, 0)], vec![(0, 0), (1, 1)]])?;
    /// assert_eq!((stripes.tile_count(), stripes.axis_count()), (2, 2));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no tiles or axes, or too many, or a pair names a tile that is not below `count`.
    pub fn from_pairs(count: usize, pairs: &[impl AsRef<[(usize, usize)]>]) -> Result<Self> {
        during("tile set", || {
            expect_tile_count(count)?;
            let axes = pairs.len();
            ensure!(
                (1..=3).contains(&axes),
                InvalidArgument,
                "there are {axes} lists of pairs; give one for each of 1 to 3 axes"
            );
            let lists: Vec<&[(usize, usize)]> = pairs.iter().map(AsRef::as_ref).collect();
            let pairs = lists.iter().enumerate().flat_map(|(axis, list)| {
                list.iter().map(move |&(first, second)| (axis, first, second))
            });
            for (axis, first, second) in pairs.clone() {
                ensure!(
                    first.max(second) < count,
                    InvalidArgument,
                    "the pair ({first}, {second}) along {} names an unknown tile; they are 0..{count}",
                    ["x", "y", "z"][axis]
                );
            }
            Ok(Self::new(count, axes, pairs))
        })
    }

    fn new(count: usize, axes: usize, pairs: impl Iterator<Item = (usize, usize, usize)>) -> Self {
        Self { tables: Arc::new(Tables::new(axes, &vec![HEAVIEST; count], pairs)) }
    }

    /// Gives each tile a weight. Of the tiles left for a cell, each is drawn in proportion to it.
    ///
    /// Weights are rounded to multiples of 2⁻²⁰ of the greatest, but never to 0.
    ///
    /// # Errors
    /// Unless there is one for each tile, and each is positive and finite.
    pub fn with_weights(self, weights: &[f64]) -> Result<Self> {
        during("tile set", || {
            let (given, tiles) = (weights.len(), self.tile_count());
            ensure!(
                given == tiles,
                InvalidArgument,
                "there are {given} weights for {tiles} tiles; give one for each"
            );
            for (tile, &weight) in weights.iter().enumerate() {
                ensure!(
                    weight > 0.0 && weight.is_finite(),
                    InvalidArgument,
                    "tile {tile} has the weight {weight}; it must be positive and finite"
                );
            }
            let greatest = weights.iter().copied().fold(0.0, f64::max);
            let quantise =
                |weight: &f64| ((weight / greatest * f64::from(HEAVIEST)).round() as u32).max(1);
            let quantised: Vec<u32> = weights.iter().map(quantise).collect();
            Ok(Self { tables: Arc::new(self.tables.reweighted(&quantised)) })
        })
    }

    /// The number of tiles.
    pub fn tile_count(&self) -> usize {
        self.tables.tiles
    }

    /// The number of axes that it has rules for.
    pub fn axis_count(&self) -> usize {
        self.tables.sizes.sides / 2
    }

    /// Whether `second` may come straight after `first` along x (`xyz` is 0), y (1) or z (2). It
    /// is false for an axis or a tile that the set lacks.
    pub fn allows(&self, xyz: usize, first: usize, second: usize) -> bool {
        xyz < self.axis_count()
            && first.max(second) < self.tile_count()
            && self.tables.allows(xyz, first, second)
    }
}

fn expect_tile_count(count: usize) -> Result<()> {
    ensure!(
        (1..=MAX_TILES).contains(&count),
        InvalidArgument,
        "there are {count} tiles; give 1 to {MAX_TILES}"
    );
    Ok(())
}

impl fmt::Debug for TileSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TileSet")
            .field("tiles", &self.tile_count())
            .field("axes", &self.axis_count())
            .finish_non_exhaustive()
    }
}
