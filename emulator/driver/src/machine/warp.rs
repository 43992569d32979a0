//! A warp, whose lanes part at branches and join again where their paths meet.

use std::mem;

use super::doubts::{Doubts, UNWRITTEN};
use super::windows::{LOCAL, Region};
use super::{Action, Mask, Program, Slots, State, WARP, lanes_of};
use crate::settings::SETTINGS;
use crate::status::{Code, Result};

/// After this many reads of an unchanged flag, a loop lets other lanes and warps run.
const PATIENCE: u32 = 64;

/// After this many rounds in which every warp only did that, they would do it for ever.
const MOST_IDLE_ROUNDS: u32 = 20_000;

pub struct Warp {
    /// Within its block.
    pub number: usize,
    pub slots: Slots,
    pub doubts: Doubts,
    local: Vec<u8>,
    /// By rising step.
    pub paths: Vec<Path>,
    /// Whether some lanes have stopped only to let others run.
    pub is_polling: bool,
}

/// Lanes that are at the same step.
pub struct Path {
    pub step: usize,
    pub lanes: Mask,
    /// At a barrier, for other lanes, or for a flag.
    is_waiting: bool,
}

#[derive(PartialEq)]
pub enum Stop {
    Exited,
    Waiting,
}

impl Warp {
    pub fn new(program: &Program) -> Self {
        let mut slots = Slots(vec![[0; WARP]; program.slots]);
        program.constants.iter().for_each(|&(slot, value)| slots[slot] = [value; WARP]);
        Self {
            number: 0,
            slots,
            doubts: Doubts::new(program.slots),
            local: vec![0; 2 * WARP * program.frame_bytes()],
            paths: Vec::new(),
            is_polling: false,
        }
    }

    pub fn start(&mut self, program: &Program, number: usize, lanes: Mask) {
        self.number = number;
        Region::local(&mut self.local).clear();
        self.doubts.clear();
        for &(slot, step) in &program.unset {
            self.slots[slot] = [u64::from_ne_bytes([UNWRITTEN; 8]); WARP];
            if SETTINGS.is_checked {
                self.doubts.start_unset(slot, step);
            }
        }
        join(&mut self.paths, 0, lanes);
    }

    /// Runs until all its lanes have exited or are waiting.
    pub fn run(&mut self, state: &mut State<'_>) -> Result<Stop> {
        state.regions[LOCAL] = Region::local(&mut self.local);
        (state.warp, self.is_polling) = (self.number, false);
        self.exchange(state);
        self.paths.iter_mut().for_each(|path| path.is_waiting = false);
        while let Some(index) = self.paths.iter().position(|path| !path.is_waiting) {
            if state.clock > state.deadline {
                return Ok(Stop::Waiting);
            }
            self.follow(index, state)?;
            if self.paths.iter().all(|path| path.is_waiting) && !self.is_polling {
                self.pass_warp_barriers(state)?;
            }
        }
        self.exchange(state);
        Ok(if self.paths.is_empty() { Stop::Exited } else { Stop::Waiting })
    }

    fn exchange(&mut self, state: &mut State<'_>) {
        mem::swap(&mut self.slots, &mut state.slots);
        mem::swap(&mut self.doubts, &mut state.doubts);
    }

    /// Runs a path until it branches, waits or meets the next. The earliest path runs first, which
    /// lets it catch up with the others.
    fn follow(&mut self, index: usize, state: &mut State<'_>) -> Result {
        let (paths, program) = (&mut self.paths, state.program);
        let Path { step: mut now, lanes, .. } = paths.remove(index);
        let meeting = paths.get(index).map_or(usize::MAX, |path| path.step);
        while now < meeting {
            let step = &program.steps[now];
            (state.step, state.clock) = (now, state.clock + 1);
            let mut active = lanes;
            if let Some((predicate, wanted)) = step.guard {
                state.expect_certain(predicate, lanes, 1, "branches on")?;
                let holds = state.slots.lanes_where(predicate);
                active &= if wanted { holds } else { !holds };
                if let Action::Branch(target) = step.action {
                    state.trail.add((now, target), self.number, active);
                    state.trail.add((now, now + 1), self.number, lanes & !active);
                }
            }
            let mut action = &step.action;
            if let Action::Converged { members, action: inner } = action {
                let named = lanes_of(active).fold(0, |all, at| all | state.slots[*members][at]);
                if paths.iter().all(|path| path.lanes & named as Mask == 0) {
                    action = inner;
                }
            }
            match action {
                _ if active == 0 => {}
                Action::Compute(function) if !state.doubts.any => {
                    function(&mut state.slots, active)
                }
                Action::Compute(function) => {
                    state.doubts.compute(&mut state.slots, step, function, active)
                }
                Action::Access(operation) => operation(state, active)?,
                Action::Run(operation) => {
                    for &input in &step.inputs {
                        state.expect_certain(input, active, u32::MAX.into(), "uses")?;
                    }
                    operation(state, active)?;
                    state.doubts.settle(&step.outputs, active);
                }
                Action::Converged { .. } | Action::Barrier(_) => {
                    join(paths, now + 1, lanes & !active);
                    paths.insert(index, Path { step: now, lanes: active, is_waiting: true });
                    return Ok(());
                }
                &Action::Branch(target) => {
                    let looping = join(paths, target, active);
                    if target <= now && state.idle_polls > PATIENCE {
                        (paths[looping].is_waiting, self.is_polling) = (true, true);
                        state.idle_polls = 0;
                    }
                    join(paths, now + 1, lanes & !active);
                    return Ok(());
                }
                Action::Exit => {
                    join(paths, now + 1, lanes & !active);
                    // Those that were waiting for these lanes may now go on.
                    paths.iter_mut().for_each(|path| path.is_waiting = false);
                    return Ok(());
                }
            }
            now += 1;
        }
        join(paths, now, lanes);
        Ok(())
    }

    /// For a warp whose lanes all wait. They may be at different calls of `__syncwarp`.
    fn pass_warp_barriers(&mut self, state: &mut State<'_>) -> Result {
        let steps = &state.program.steps;
        let members = |path: &Path| match steps[path.step].action {
            Action::Converged { members, .. } => Some(members),
            _ => None,
        };
        let Some((stuck, slot)) = self.paths.iter().find_map(|it| Some((it, members(it)?))) else {
            return Ok(());
        };
        let lane = stuck.lanes.trailing_zeros() as usize;
        let named = state.slots[slot][lane] as Mask | stuck.lanes;
        let is_named = |path: &Path| path.lanes & named != 0;
        let is_sync = |path: &Path| members(path).is_some() && steps[path.step].outputs.is_empty();
        if !self.paths.iter().filter(|it| is_named(it)).all(is_sync) {
            state.step = stuck.step;
            let text = format!("waits for lanes of the mask {named:#x} that never come");
            return Err(state.fault(Code::LaunchFailed, lane, text));
        }
        state.races.sync_warp(self.number);
        self.advance(is_named);
        Ok(())
    }

    /// Moves these paths past the step at which they wait.
    pub fn advance(&mut self, is_moved: impl Fn(&Path) -> bool) {
        if let [only] = &mut self.paths[..] {
            (only.step, only.is_waiting) = (only.step + usize::from(is_moved(only)), false);
            return;
        }
        for path in mem::take(&mut self.paths) {
            join(&mut self.paths, path.step + usize::from(is_moved(&path)), path.lanes);
        }
    }
}

impl State<'_> {
    /// Counts a round of the block's warps that this one ended by polling.
    pub(super) fn expect_progress(&mut self, warp: &Warp) -> Result {
        self.idle_rounds += 1;
        if self.idle_rounds < MOST_IDLE_ROUNDS || SETTINGS.has_watchdog {
            return Ok(());
        }
        let Path { step, lanes, .. } = warp.paths[0];
        (self.warp, self.step) = (warp.number, step);
        let text = "waits for a value that no thread of its block will write. The emulator runs one \
                    block at a time, and a card too may leave the others waiting";
        Err(self.fault(Code::LaunchFailed, lanes.trailing_zeros() as usize, text))
    }
}

/// Gives the index of the path at that step.
fn join(paths: &mut Vec<Path>, step: usize, lanes: Mask) -> usize {
    match paths.binary_search_by_key(&step, |path| path.step) {
        Ok(index) | Err(index) if lanes == 0 => index,
        Ok(index) => {
            paths[index] = Path { step, lanes: lanes | paths[index].lanes, is_waiting: false };
            index
        }
        Err(index) => {
            paths.insert(index, Path { step, lanes, is_waiting: false });
            index
        }
    }
}
