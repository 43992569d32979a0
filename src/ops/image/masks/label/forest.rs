//! A run is a stretch of set bits within a word, and is one node of a union-find forest. Each word has
//! `slots` nodes, which its runs take in order, so nodes are numbered in the order of their elements. A
//! later root is always joined to an earlier one. The root of a region is then its first run, however
//! the threads interleave.

use std::array;

use bytemuck::{Pod, Zeroable};

use crate::error::{Result, ensure};
use crate::ops::image::masks::bits::{Bits, Packing, Step};
use crate::ops::image::masks::structure::Offset;
use crate::pool::Lease;

/// Marks a root's entry once it holds the region's number, or a flood has reached it. Every node is
/// below it.
pub(super) const NUMBERED: u32 = 1 << 31;

/// The 3×3×3 neighbours are numbered in row-major order, so the earlier ones are below the centre.
pub(super) const CENTRE: usize = 13;

/// Those of the next plane play no part.
pub(super) const NEIGHBOURS: usize = 18;

/// The neighbour that is one column back.
const LEFT: usize = CENTRE - 1;

/// When to join an element to one earlier neighbour; `Contact` in cuda/ops/image/masks/label.cu. Most
/// joins follow from others, and are left out.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Contact {
    /// The bits that touch that neighbour, and are not in one run with it anyway.
    pub apart: u32,
    /// A bit for each neighbour that touches both, by contacts that come before this one.
    pub bridges: u32,
    /// A bit for each earlier neighbour from which the same contact runs alongside this one.
    pub parallels: u32,
}

/// The forest of one stack, for either back end; `Forest` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Forest {
    pub words: u64,
    /// Scratch, with a `u32` for each node.
    pub parents: u64,
    pub packing: Packing,
    pub slots: u32,
    /// The bits that are in one run with the bit below, if both are set.
    pub continuing: u32,
    /// A bit for each earlier neighbour that touches, and for each that the contacts look at.
    pub touching: u32,
    pub needed: u32,
    pub contacts: [Contact; CENTRE],
    /// To each of the neighbours.
    pub steps: [Step; NEIGHBOURS],
}

impl Forest {
    /// For the volumes of this shape that `bits` holds, whose elements touch at these offsets of at
    /// most one. The lease holds the parents.
    pub fn new(bits: &Bits, shape: [usize; 3], offsets: &[Offset]) -> Result<(Self, Lease)> {
        let packing = bits.packing;
        let steps = array::from_fn(|neighbour| packing.step(shape, offset_of(neighbour)));
        let mut forest = Self {
            words: bits.address(),
            packing,
            slots: packing.present[0].count_ones(),
            steps: steps.map(|step| step.unwrap_or(Step::zeroed())),
            ..Self::zeroed()
        };
        // Faces come first, and the nearer in memory the sooner.
        let touches = |&it: &usize| steps[it].is_some() && offsets.contains(&offset_of(it));
        let mut earlier = Vec::from_iter((0..CENTRE).rev().filter(touches));
        earlier.sort_by_key(|&neighbour| axes_crossed(neighbour));
        for (rank, &neighbour) in earlier.iter().enumerate() {
            let contact = Contact::new(neighbour, &earlier[..rank]);
            let alongside = contact.parallels >> (CENTRE - neighbour);
            forest.contacts[neighbour] = contact;
            forest.touching |= 1 << neighbour;
            forest.needed |= 1 << neighbour | contact.bridges | alongside;
        }
        if earlier.contains(&LEFT) {
            forest.continuing = !packing.row_starts();
            forest.contacts[LEFT].apart = packing.row_starts();
            forest.slots = (packing.present[0] & 0x5555_5555).count_ones();
        }
        let nodes = packing.count as usize * forest.slots as usize;
        ensure!(
            nodes < NUMBERED as usize,
            Unsupported,
            "masks of shape {shape:?} could have 2³¹ runs or more; label them in parts"
        );
        let parents = bits.words.device().lease(size_of::<u32>() * nodes)?;
        Ok((Self { parents: parents.address(), ..forest }, parents))
    }
}

fn offset_of(neighbour: usize) -> Offset {
    [9, 3, 1].map(|weight| (neighbour / weight % 3) as isize - 1)
}

fn axes_crossed(neighbour: usize) -> usize {
    offset_of(neighbour).iter().filter(|&&by| by != 0).count()
}

impl Contact {
    /// It relies only on the contacts `before` it, or on itself at an earlier element. So no two rely on
    /// each other.
    fn new(neighbour: usize, before: &[usize]) -> Self {
        let to = offset_of(neighbour);
        let is_before = |offset: Offset| {
            before.iter().any(|&it| offset == offset_of(it) || offset == offset_of(2 * CENTRE - it))
        };
        let is_bridge =
            |via: Offset| is_before(via) && is_before([0, 1, 2].map(|at| to[at] - via[at]));
        let is_parallel = |&&via: &&usize| {
            axes_crossed(via) == 1 && (0..3).all(|axis| offset_of(via)[axis] * to[axis] == 0)
        };
        let bridges = (0..NEIGHBOURS).filter(|&via| is_bridge(offset_of(via)));
        Self {
            apart: u32::MAX,
            bridges: bridges.map(|via| 1 << via).sum(),
            parallels: before.iter().filter(is_parallel).map(|via| 1 << via).sum(),
        }
    }
}

crate::driver::mirrored! {
    "ops/image/masks/label.cu" {
        Contact { apart, bridges, parallels },
        Forest { words, parents, packing, slots, continuing, touching, needed, contacts, steps },
        NUMBERED, CENTRE, NEIGHBOURS,
    }
}
