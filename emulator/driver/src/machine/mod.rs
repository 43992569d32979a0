//! Runs a kernel: one block at a time, one warp at a time, and a warp's 32 lanes in step.
//!
//! [`grid`] and [`warp`] choose what runs next, and [`access`] does loads and stores. The checks are
//! in [`windows`] (bounds), [`races`], [`doubts`] (unwritten memory) and [`barriers`], and [`report`]
//! words what they find.

mod access;
mod barriers;
mod calls;
mod doubts;
mod grid;
mod program;
mod races;
mod report;
mod warp;
mod windows;

use std::iter;
use std::ops::{Deref, DerefMut};

use self::barriers::Trail;
pub use self::calls::{failed_assertion, printf};
use self::doubts::Doubts;
pub use self::grid::{Author, Launch, Special};
pub use self::program::{Action, Barrier, Origins, Program, SharedArray, Site, Step};
use self::races::Races;
pub use self::windows::{Area, Argument, space_of};
use self::windows::{Region, Window};

pub const WARP: usize = 32;

/// A register or a constant.
pub type Slot = usize;

/// The contents of a slot.
pub type Lanes = [u64; WARP];

/// A bit for each lane.
pub type Mask = u32;

/// The lanes of a mask, from the lowest.
#[inline(always)]
pub fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// A warp's registers, and the constants that its instructions name.
#[derive(Default)]
pub struct Slots(Vec<Lanes>);

impl Deref for Slots {
    type Target = [Lanes];

    fn deref(&self) -> &[Lanes] {
        &self.0
    }
}

impl DerefMut for Slots {
    fn deref_mut(&mut self) -> &mut [Lanes] {
        &mut self.0
    }
}

impl Slots {
    #[inline(always)]
    pub fn write(&mut self, slot: Slot, active: Mask, values: &Lanes) {
        let lanes = &mut self[slot];
        if active == Mask::MAX {
            *lanes = *values;
            return;
        }
        for lane in 0..WARP {
            let kept = (u64::from(active) >> lane & 1).wrapping_sub(1);
            lanes[lane] = lanes[lane] & kept | values[lane] & !kept;
        }
    }

    #[inline(always)]
    pub fn lanes_where(&self, predicate: Slot) -> Mask {
        let lanes = &self[predicate];
        (0..WARP).fold(0, |all, lane| all | (lanes[lane] & 1) << lane) as Mask
    }
}

/// A running launch: all that an instruction can reach.
pub struct State<'a> {
    pub launch: &'a Launch,
    program: &'a Program,
    /// The numbers of the block, the warp and the step that are running.
    block: usize,
    warp: usize,
    step: usize,
    /// These two are the running warp's.
    pub slots: Slots,
    doubts: Doubts,
    /// The steps that all warps have taken, and the count at which the watchdog ends the launch.
    pub clock: u64,
    deadline: u64,
    regions: Vec<Region>,
    /// The one that each [`Site`] used last.
    windows: Vec<Window>,
    races: Races,
    /// How often in a row a warp has read a flag again, with no other use of memory.
    idle_polls: u32,
    /// How many rounds of the block's warps have done nothing else.
    idle_rounds: u32,
    trail: Trail,
}

impl State<'_> {
    fn thread(&self, lane: usize) -> usize {
        self.warp * WARP + lane
    }
}
