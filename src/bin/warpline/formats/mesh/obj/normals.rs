//! Normals that several vertices share, and that a deformation can turn differently at each.

use std::ops::Range;

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::formats::mesh::points::Vector;
use crate::memory;

/// A normal at a vertex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub normal: u32,
    pub vertex: u32,
}

/// The distinct uses in a file, sorted.
pub struct Uses {
    pub all: Vec<Use>,
    /// Where each normal's uses start, and then where the last end.
    starts: Vec<usize>,
}

impl Uses {
    pub fn new(parts: Vec<Vec<Use>>, normals: usize) -> Result<Self> {
        // In a smooth mesh each use comes about six times. Dropping those repeats shortens the sort.
        let mut latest_vertex = memory::collect(std::iter::repeat_n(u32::MAX, normals))?;
        let mut all = Vec::new();
        for pair in parts.into_iter().flatten() {
            let latest = &mut latest_vertex[pair.normal as usize];
            if std::mem::replace(latest, pair.vertex) != pair.vertex {
                memory::push(&mut all, pair)?;
            }
        }
        all.par_sort_unstable();
        all.dedup();

        let mut starts = memory::zeroed::<usize>(&[normals + 1])?;
        for pair in &all {
            starts[pair.normal as usize + 1] += 1;
        }
        for normal in 0..normals {
            starts[normal + 1] += starts[normal];
        }
        Ok(Self { all, starts })
    }

    fn of(&self, normal: usize) -> Range<usize> {
        self.starts[normal]..self.starts[normal + 1]
    }
}

/// The normals to write. Each old one becomes a run of its distinct results.
pub struct Split<'a> {
    uses: &'a Uses,
    values: Vec<Vector>,
    /// Where each old normal's run starts, and then where the last ends.
    run_starts: Vec<usize>,
    /// The new normal of each use.
    of_use: Vec<usize>,
}

impl<'a> Split<'a> {
    /// `results` has a normal for each use. An old normal with no use stays as it is.
    pub fn new(uses: &'a Uses, old: &[Vector], results: &[Vector]) -> Result<Self> {
        // Adding zero makes -0 and 0 one key.
        let key = |&pair: &usize| results[pair].map(|number| (number + 0.0).to_bits());
        let mut order = memory::collect(0..results.len())?;
        let mut of_use = memory::zeroed(&[results.len()])?;
        let mut run_starts = memory::zeroed(&[old.len() + 1])?;
        let mut values = Vec::new();
        for (normal, &unturned) in old.iter().enumerate() {
            let order = &mut order[uses.of(normal)];
            if order.is_empty() {
                memory::push(&mut values, unturned)?;
            }
            order.sort_unstable_by_key(key);
            for alike in order.chunk_by(|a, b| key(a) == key(b)) {
                alike.iter().for_each(|&pair| of_use[pair] = values.len());
                memory::push(&mut values, results[alike[0]])?;
            }
            run_starts[normal + 1] = values.len();
        }
        Ok(Self { uses, values, run_starts, of_use })
    }

    /// Whether there are more normals than before, so that indices change.
    pub fn renumbers(&self) -> bool {
        self.values.len() >= self.run_starts.len()
    }

    /// How many normals the first `old` have become.
    pub fn count_for(&self, old: usize) -> usize {
        self.run_starts[old]
    }

    /// What an old normal has become. It is never empty.
    pub fn run(&self, old: usize) -> &[Vector] {
        &self.values[self.run_starts[old]..self.run_starts[old + 1]]
    }

    pub fn index_of(&self, pair: Use) -> Result<usize> {
        let range = self.uses.of(pair.normal as usize);
        let found = self.uses.all[range.clone()].binary_search(&pair).ok();
        Ok(self.of_use[range.start + found.context("the input changed while it was read")?])
    }
}
