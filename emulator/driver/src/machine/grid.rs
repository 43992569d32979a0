//! A launch: its blocks, the turns of their warps, and the watchdog.

use std::{array, mem};

use super::barriers::Trail;
use super::races::Races;
use super::warp::{Stop, Warp};
use super::windows::{Region, SHARED, Window};
use super::{Argument, Mask, Program, State, WARP};
use crate::card::{MULTIPROCESSORS, WATCHDOG_CYCLES};
use crate::settings::{SETTINGS, at_turn};
use crate::status::{Result, ensure};

pub struct Launch {
    pub card: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    pub parameters: Vec<u8>,
    /// For each parameter that is known to be an array.
    pub arguments: Vec<Option<Argument>>,
    pub author: Author,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Warpline,
    /// The part of warpline that writes kernels for expressions. Their idle threads load an array's
    /// last elements again and discard them, even during an update in place, so those loads may race.
    Planner,
    User,
}

/// A register that says where a thread is. Most have an axis.
#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    BlockSide(usize),
    Block(usize),
    GridSide(usize),
    OfLane(fn(u64) -> u64),
    Warp,
    Multiprocessor,
    DynamicSharedBytes,
}

impl Special {
    pub fn named(name: &str) -> Option<Self> {
        let (name, axis) = name.split_once('.').unwrap_or((name, "x"));
        let axis = ["x", "y", "z"].iter().position(|&it| it == axis)?;
        Some(match name {
            "%tid" => Self::Thread(axis),
            "%ntid" => Self::BlockSide(axis),
            "%ctaid" => Self::Block(axis),
            "%nctaid" => Self::GridSide(axis),
            "%laneid" => Self::OfLane(|lane| lane),
            "%lanemask_eq" => Self::OfLane(|lane| 1 << lane),
            "%lanemask_lt" => Self::OfLane(|lane| (1 << lane) - 1),
            "%lanemask_le" => Self::OfLane(|lane| (2 << lane) - 1),
            "%lanemask_gt" => Self::OfLane(|lane| !1 << lane),
            "%lanemask_ge" => Self::OfLane(|lane| !0 << lane),
            "WARP_SZ" => Self::OfLane(|_| WARP as u64),
            "%nsmid" => Self::OfLane(|_| MULTIPROCESSORS as u64),
            "%warpid" => Self::Warp,
            "%smid" => Self::Multiprocessor,
            "%dynamic_smem_size" => Self::DynamicSharedBytes,
            _ => return None,
        })
    }
}

fn volume(sides: [u32; 3]) -> usize {
    sides.iter().map(|&side| side as usize).product()
}

pub fn coordinates(index: usize, sides: [u32; 3]) -> [u64; 3] {
    let ([width, height, _], index) = (sides.map(u64::from), index as u64);
    [index % width, index / width % height, index / width / height]
}

/// What a launch keeps from one block to the next.
struct Runner<'a> {
    state: State<'a>,
    /// The coordinates of each lane of each warp.
    threads: Vec<[[u64; 3]; WARP]>,
    /// A warp that has exited serves again, so that a kernel with no barrier stays in the cache.
    spare: Vec<Warp>,
}

impl Launch {
    pub fn threads(&self) -> usize {
        volume(self.block)
    }

    pub fn blocks(&self) -> usize {
        volume(self.grid)
    }

    pub fn run(&self, program: &Program) -> Result {
        let (mut parameters, mut shared) =
            (self.parameters.clone(), vec![0; 2 * self.shared_bytes]);
        let (slots, doubts) = Default::default();
        let state = State {
            launch: self,
            program,
            block: 0,
            warp: 0,
            step: 0,
            slots,
            doubts,
            clock: 0,
            deadline: 0,
            regions: Region::of_launch(&mut parameters, &mut shared),
            windows: vec![Window::default(); program.sites],
            races: Races::new(self.author),
            idle_polls: 0,
            idle_rounds: 0,
            trail: Trail::new(program),
        };
        let of_warp = |first| array::from_fn(|lane| coordinates(first + lane, self.block));
        let threads = (0..self.threads()).step_by(WARP).map(of_warp).collect();
        let mut runner = Runner { state, threads, spare: Vec::new() };
        let limit = if SETTINGS.has_watchdog { WATCHDOG_CYCLES } else { u64::MAX / 2 };
        let mut cycles_left = [limit; MULTIPROCESSORS];
        for turn in 0..self.blocks() {
            let idlest = cycles_left.iter_mut().max().expect("there are multiprocessors");
            runner.state.deadline = runner.state.clock + *idlest;
            runner.run_block(at_turn(turn, self.blocks()))?;
            *idlest = runner.state.deadline - runner.state.clock;
        }
        Ok(())
    }
}

impl Runner<'_> {
    fn run_block(&mut self, block: usize) -> Result {
        let state = &mut self.state;
        (state.block, state.idle_rounds) = (block, 0);
        state.regions[SHARED].clear();
        state.races.start_block();
        state.trail.clear();
        let (place, mut stopped) = (coordinates(block, state.launch.grid), Vec::new());
        for turn in 0..self.threads.len() {
            let warp = self.start_warp(place, at_turn(turn, self.threads.len()));
            stopped.extend(self.run_warp(warp)?);
        }
        while !stopped.is_empty() {
            match stopped.iter().find(|warp| warp.is_polling) {
                Some(warp) => self.state.expect_progress(warp)?,
                None => self.state.pass_barrier(&mut stopped)?,
            }
            for warp in mem::take(&mut stopped) {
                stopped.extend(self.run_warp(warp)?);
            }
        }
        Ok(())
    }

    fn start_warp(&mut self, block: [u64; 3], number: usize) -> Warp {
        let State { launch, program, .. } = self.state;
        let mut warp = self.spare.pop().unwrap_or_else(|| Warp::new(program));
        for &(slot, special) in &program.specials {
            let all = |value| [value as u64; WARP];
            warp.slots[slot] = match special {
                Special::Thread(axis) => self.threads[number].map(|thread| thread[axis]),
                Special::BlockSide(axis) => all(launch.block[axis] as usize),
                Special::Block(axis) => all(block[axis] as usize),
                Special::GridSide(axis) => all(launch.grid[axis] as usize),
                Special::OfLane(value) => array::from_fn(|lane| value(lane as u64)),
                Special::Warp => all(number),
                Special::Multiprocessor => all(self.state.block % MULTIPROCESSORS),
                Special::DynamicSharedBytes => all(launch.shared_bytes - program.shared_bytes),
            };
        }
        let lanes = Mask::MAX >> ((number + 1) * WARP).saturating_sub(launch.threads());
        warp.start(program, number, lanes);
        warp
    }

    /// Gives the warp back unless it has exited.
    fn run_warp(&mut self, mut warp: Warp) -> Result<Option<Warp>> {
        let stop = warp.run(&mut self.state)?;
        ensure!(self.state.clock <= self.state.deadline, LaunchTimeout, "the watchdog ended it");
        if stop == Stop::Waiting {
            return Ok(Some(warp));
        }
        self.spare.push(warp);
        Ok(None)
    }
}
