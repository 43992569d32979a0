//! The undecided cell of least weight, without a scan of the grid.

use crate::{Result, host};

/// Children of a node: one for each lane of a warp.
const FAN: usize = 32;

/// The key of a decided cell, above any other.
const DECIDED: u64 = i64::MAX as u64;

/// Two odd factors that mix well, and their inverses modulo 2³².
const FACTORS: [u32; 2] = [0x7feb_352d, 0x846c_a68b];
const INVERSES: [u32; 2] = [0x1d69_e2a5, 0x4302_1123];

/// Where each level of the tree starts, from the leaves up, and where the last one ends. A level is
/// a whole number of nodes, and the last is one node.
pub(super) fn level_starts(cells: usize) -> Vec<usize> {
    let (mut starts, mut keys, mut end) = (vec![0], cells, 0);
    loop {
        keys = keys.div_ceil(FAN).max(1);
        end += keys * FAN;
        starts.push(end);
        if keys == 1 {
            return starts;
        }
    }
}

/// A tree of least keys. A cell's key is its weight and then its place in a seeded shuffle, which
/// both breaks ties and says which cell it is.
///
/// An inner key is only a lower bound: a rise goes unnoticed until the old key comes to the top.
pub(super) struct Ranking {
    keys: Vec<u64>,
    /// Of the levels above the leaves.
    starts: Vec<usize>,
    salts: [u32; 2],
}

impl Ranking {
    pub fn new(cells: usize) -> Result<Self> {
        let mut starts = level_starts(cells).split_off(1);
        Ok(Self { keys: host::zeroed_vec(starts.pop().unwrap_or(FAN))?, starts, salts: [0; 2] })
    }

    /// Takes every cell for decided, and shuffles them by these random bits.
    pub fn reset(&mut self, salt: u64) {
        self.keys.fill(DECIDED);
        self.salts = [salt as u32, (salt >> 32) as u32];
    }

    #[inline(always)]
    fn shuffle(&self, cell: u32) -> u32 {
        let round = |bits: u32, n: usize| {
            let product = (bits ^ self.salts[n]).wrapping_mul(FACTORS[n]);
            product ^ product >> 16
        };
        round(round(cell, 0), 1)
    }

    #[inline(always)]
    fn unshuffle(&self, place: u32) -> u32 {
        let round =
            |bits: u32, n: usize| (bits ^ bits >> 16).wrapping_mul(INVERSES[n]) ^ self.salts[n];
        round(round(place, 1), 0)
    }

    #[inline(always)]
    pub fn update(&mut self, cell: u32, weight: u32, is_decided: bool) {
        let key = u64::from(weight) << 32 | u64::from(self.shuffle(cell));
        let key = std::hint::select_unpredictable(is_decided, DECIDED, key);
        let (keys, mut index) = (&mut self.keys[..], cell as usize);
        keys[index] = key;
        for &start in &self.starts {
            index /= FAN;
            keys[start + index] = keys[start + index].min(key);
        }
    }

    /// The undecided cell with the least key, and its weight.
    #[inline(always)]
    pub fn least(&mut self) -> Option<(usize, u32)> {
        loop {
            let key = least_of(&self.keys[self.keys.len() - FAN..]);
            if key == DECIDED {
                return None;
            }
            let cell = self.unshuffle(key as u32) as usize;
            if self.keys[cell] == key {
                return Some((cell, (key >> 32) as u32));
            }
            self.tighten(cell);
        }
    }

    /// Recomputes the keys above a cell.
    #[inline(always)]
    pub fn tighten(&mut self, cell: usize) {
        let (keys, mut below, mut index) = (&mut self.keys[..], 0, cell);
        for &start in &self.starts {
            index /= FAN;
            keys[start + index] = least_of(&keys[below + index * FAN..]);
            below = start;
        }
    }
}

/// Of the node that `keys` starts with. AVX2 compares only signed words.
#[inline(always)]
fn least_of(keys: &[u64]) -> u64 {
    keys[..FAN].iter().fold(i64::MAX, |least, &key| least.min(key as i64)) as u64
}
