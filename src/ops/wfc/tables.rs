//! Rules and weights, in the form that both back ends look them up in.

use super::report::NO_TILE;

/// Tiles in a word of a set.
pub(super) const WORD: usize = u64::BITS as usize;

pub(super) const MAX_TILES: usize = 1024;

/// The sizes that shape the inner loops. Those are compiled apart for the common ones.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    /// In a set of tiles.
    pub words: usize,
    /// That a set is looked up in.
    pub groups: usize,
    /// Of a cell: -x, +x, -y, +y, -z and +z, as far as there are axes.
    pub sides: usize,
}

impl Sizes {
    fn new(tiles: usize, axes: usize) -> Self {
        let words = tiles.div_ceil(WORD);
        // Empty groups are added, so that there are few sizes to compile for.
        let groups = match (tiles, axes) {
            (..=32, ..=2) => 4,
            (..=48, ..=2) => 6,
            (..=WORD, _) => 8,
            _ => tiles.div_ceil(4),
        };
        Self { words, groups, sides: 2 * axes }
    }

    #[inline(always)]
    pub fn rows(self) -> usize {
        self.groups << self.group()
    }

    /// A set is looked up this many tiles at a time. Whole bytes would take 25 MB for 1,024 tiles.
    #[inline(always)]
    pub fn group(self) -> usize {
        if self.words == 1 { 8 } else { 4 }
    }
}

/// For each group of consecutive tiles, a row for every subset of it.
pub(super) struct Tables {
    pub sizes: Sizes,
    pub tiles: usize,
    /// A row has a set for each side: the tiles that may lie there, next to any of the subset.
    pub supports: Vec<u64>,
    /// A row is the subset's weight.
    pub weights: Vec<u32>,
}

impl Tables {
    /// `pairs` has each allowed (axis, tile, tile after it). All weights together fit in 31 bits.
    pub fn new(
        axes: usize,
        weights: &[u32],
        pairs: impl IntoIterator<Item = (usize, usize, usize)>,
    ) -> Self {
        let tiles = weights.len();
        let sizes = Sizes::new(tiles, axes);
        let (rows, width) = (sizes.rows(), sizes.sides * sizes.words);
        let mut tables =
            Self { sizes, tiles, supports: vec![0; rows * width], weights: Vec::new() };
        for (axis, first, second) in pairs {
            for (tile, side, other) in [(first, 2 * axis + 1, second), (second, 2 * axis, first)] {
                let at = tables.support_word(tile, side, other);
                tables.supports[at] |= 1 << (other % WORD);
            }
        }
        for (row, lowest, rest) in tables.unions() {
            for at in 0..width {
                tables.supports[row * width + at] =
                    tables.supports[lowest * width + at] | tables.supports[rest * width + at];
            }
        }
        tables.weights = tables.weight_rows(weights);
        tables
    }

    /// The same rules with other weights.
    pub fn reweighted(&self, weights: &[u32]) -> Self {
        Self { supports: self.supports.clone(), weights: self.weight_rows(weights), ..*self }
    }

    fn weight_rows(&self, weights: &[u32]) -> Vec<u32> {
        let mut rows = vec![0; self.sizes.rows()];
        for (tile, &weight) in weights.iter().enumerate() {
            rows[row_of_tile(self.sizes, tile)] = weight;
        }
        for (row, lowest, rest) in self.unions() {
            rows[row] = rows[lowest] + rows[rest];
        }
        rows
    }

    /// Each row with a tile in it, then two rows no later than it that it is the union of.
    fn unions(&self) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
        let subsets = 1 << self.sizes.group();
        (0..self.sizes.rows()).filter(move |row| row % subsets != 0).map(move |row| {
            let lowest = 1 << row.trailing_zeros();
            (row, row - row % subsets + lowest, row - lowest)
        })
    }

    fn support_word(&self, tile: usize, side: usize, other: usize) -> usize {
        (row_of_tile(self.sizes, tile) * self.sizes.sides + side) * self.sizes.words + other / WORD
    }

    /// Whether `second` may follow `first` along the axis.
    pub fn allows(&self, axis: usize, first: usize, second: usize) -> bool {
        self.supports[self.support_word(first, 2 * axis + 1, second)] >> (second % WORD) & 1 == 1
    }

    /// Calls `visit` with rows whose subsets make up `set`.
    #[inline(always)]
    pub fn for_rows(&self, sizes: Sizes, set: &[u64], mut visit: impl FnMut(usize)) {
        let (group, subsets) = (sizes.group(), 1 << sizes.group());
        if sizes.words == 1 {
            // Skipping the empty groups would cost more in missed branches.
            for index in 0..sizes.groups {
                visit(index * subsets + (set[0] >> (index * group)) as usize % subsets);
            }
            return;
        }
        for (word, mut bits) in set.iter().copied().enumerate() {
            while bits != 0 {
                let shift = bits.trailing_zeros() as usize / group * group;
                let subset = (bits >> shift) as usize % subsets;
                visit((word * WORD + shift) / group * subsets + subset);
                bits ^= (subset as u64) << shift;
            }
        }
    }

    #[inline(always)]
    pub fn weight(&self, sizes: Sizes, set: &[u64]) -> u32 {
        let (weights, mut sum) = (&self.weights[..sizes.rows()], 0);
        self.for_rows(
            sizes,
            set,
            #[inline(always)]
            |row| sum += weights[row],
        );
        sum
    }

    /// The tile of `set` at which the running sum of weights passes `target`, which is below the
    /// set's weight.
    #[inline(always)]
    pub fn tile_at(&self, sizes: Sizes, set: &[u64], mut target: u32) -> usize {
        for (word, mut bits) in set.iter().copied().enumerate() {
            while bits != 0 {
                let tile = word * WORD + bits.trailing_zeros() as usize;
                match target.checked_sub(self.weights[row_of_tile(sizes, tile)]) {
                    Some(rest) => target = rest,
                    None => return tile,
                }
                bits &= bits - 1;
            }
        }
        unreachable!("the target is below the sum")
    }
}

#[inline(always)]
fn row_of_tile(sizes: Sizes, tile: usize) -> usize {
    ((tile / sizes.group()) << sizes.group()) + (1 << (tile % sizes.group()))
}

/// The tiles of a set, in order.
pub(super) fn members(set: &[u64]) -> impl Iterator<Item = usize> {
    set.iter().enumerate().flat_map(|(word, &bits)| {
        let lowest_cleared = |bits: &u64| Some(bits & (bits - 1)).filter(|&rest| rest != 0);
        std::iter::successors(Some(bits).filter(|&bits| bits != 0), lowest_cleared)
            .map(move |bits| word * WORD + bits.trailing_zeros() as usize)
    })
}

#[inline(always)]
pub(super) fn count(set: &[u64]) -> u32 {
    set.iter().map(|word| word.count_ones()).sum()
}

/// The one tile of a set, or [`NO_TILE`] if it has none or several.
#[inline(always)]
pub(super) fn only_member(set: &[u64]) -> u16 {
    let word = set.iter().position(|&word| word != 0).filter(|_| count(set) == 1);
    word.map_or(NO_TILE, |word| (word * WORD) as u16 + set[word].trailing_zeros() as u16)
}

crate::driver::mirrored! {
    "ops/wfc/wave.cuh" { WORD }
}
