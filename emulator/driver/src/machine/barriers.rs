//! A block's barriers, and the check that every thread comes to the same one.
//!
//! A thread that has returned counts as having come, as on a card. One that branched around the
//! barrier, to code that the others will run after it, is a fault.

use std::collections::HashMap;

use super::warp::Warp;
use super::{Action, Barrier, Mask, Program, State, Step, WARP, lanes_of};
use crate::card::THREADS_PER_BLOCK;
use crate::settings::SETTINGS;
use crate::status::{Code, Result};

/// A conditional branch's step, and the step that some lanes went to from there.
type Edge = (usize, usize);

/// The branches that the block's threads have taken since its last barrier.
pub struct Trail {
    /// Each with a warp and its lanes.
    edges: Vec<(Edge, usize, Mask)>,
    /// For both ways of each step, where it was last put in `edges`. It is empty if nothing is checked.
    latest: Vec<u32>,
    /// What [`Program::goes_around`] has said.
    verdicts: HashMap<(Edge, usize), bool>,
}

impl Trail {
    pub fn new(program: &Program) -> Self {
        let is_barrier = |step: &Step| matches!(step.action, Action::Barrier(_));
        let is_needed = SETTINGS.is_checked && program.steps.iter().any(is_barrier);
        let latest = vec![0; if is_needed { 2 * program.steps.len() } else { 0 }];
        Self { edges: Vec::new(), latest, verdicts: HashMap::new() }
    }

    pub fn clear(&mut self) {
        self.edges.clear();
    }

    #[inline(always)]
    pub fn add(&mut self, edge @ (from, to): Edge, warp: usize, lanes: Mask) {
        let latest = self.latest.get_mut(2 * from + usize::from(to == from + 1));
        let Some(latest) = latest.filter(|_| lanes != 0) else { return };
        match self.edges.get_mut(*latest as usize) {
            Some(known) if (known.0, known.1) == (edge, warp) => known.2 |= lanes,
            _ => {
                *latest = self.edges.len() as u32;
                self.edges.push((edge, warp, lanes));
            }
        }
    }
}

impl Program {
    /// Whether a path from a step comes to one that is `wanted`, without passing `avoided`.
    fn leads(&self, from: usize, avoided: usize, wanted: impl Fn(usize) -> bool) -> bool {
        let (mut is_seen, mut due) = (vec![false; self.steps.len()], vec![from]);
        while let Some(at) = due.pop() {
            if at == avoided || std::mem::replace(&mut is_seen[at], true) {
                continue;
            } else if wanted(at) {
                return true;
            }
            let step = &self.steps[at];
            if let Action::Branch(target) = step.action {
                due.push(target);
            }
            if step.guard.is_some() || !matches!(step.action, Action::Branch(_) | Action::Exit) {
                due.push(at + 1);
            }
        }
        false
    }

    /// Whether the branch's other way leads to the barrier, and all ways on from that join this one.
    fn goes_around(&self, (from, to): Edge, barrier: usize) -> bool {
        let is_exit = |at: usize| matches!(self.steps[at].action, Action::Exit);
        let does_work =
            |at: usize| !is_exit(at) && !matches!(self.steps[at].action, Action::Branch(_));
        self.leads(to, usize::MAX, does_work)
            && self.leads(from, to, |at| at == barrier)
            && !self.leads(barrier, to, is_exit)
    }
}

impl State<'_> {
    fn barrier_at(&self, step: usize) -> Barrier {
        match self.program.steps[step].action {
            Action::Barrier(barrier) => barrier,
            _ => unreachable!("a warp that waits for anything else is polling, or has faulted"),
        }
    }

    /// For the block's remaining warps, all of which wait at a barrier.
    pub(super) fn pass_barrier(&mut self, warps: &mut [Warp]) -> Result {
        let (steps, first) = (&self.program.steps, &warps[0].paths[0]);
        (self.warp, self.step) = (warps[0].number, first.step);
        if SETTINGS.is_checked && self.barrier_at(self.step).is_aligned {
            self.expect_everyone(first.lanes.trailing_zeros() as usize, warps)?;
        }
        let (mut ayes, mut all) = (0, 0);
        for (warp, path) in warps.iter().flat_map(|it| it.paths.iter().map(move |path| (it, path)))
        {
            all += path.lanes.count_ones();
            if let (Some(_), Some(&vote)) =
                (self.barrier_at(path.step).tally, steps[path.step].inputs.last())
            {
                if let Some((lane, cause)) = warp.doubts.find(&warp.slots, vote, path.lanes, 1) {
                    (self.warp, self.step) = (warp.number, path.step);
                    return Err(self.unwritten(lane, "votes with", cause));
                }
                ayes += (warp.slots.lanes_where(vote) & path.lanes).count_ones();
            }
        }
        for warp in warps {
            for path in &warp.paths {
                if let Some(tally) = self.barrier_at(path.step).tally {
                    let outputs = &steps[path.step].outputs;
                    warp.slots.write(outputs[0], path.lanes, &[tally(ayes, all).into(); WARP]);
                    warp.doubts.settle(outputs, path.lanes);
                }
            }
            warp.advance(|_| true);
        }
        self.trail.clear();
        self.races.pass_barrier();
        Ok(())
    }

    fn expect_everyone(&mut self, lane: usize, warps: &[Warp]) -> Result {
        let (program, barrier, stray) = (self.program, self.step, self.find_stray(warps));
        let absent = |thread, deed: &str, step| {
            let (thread, place) = (self.name_thread(thread), self.place(step));
            let text =
                format!("waits at a barrier that only some threads reach: {thread} {deed} {place}");
            Err(self.fault(Code::LaunchFailed, lane, text))
        };
        for (warp, path) in warps.iter().flat_map(|it| it.paths.iter().map(move |path| (it, path)))
        {
            // Each call of a function has steps of its own, but on a card they are one instruction.
            if program.steps[path.step].line != program.steps[barrier].line {
                let thread = warp.number * WARP + path.lanes.trailing_zeros() as usize;
                return absent(thread, "waits at another, at", path.step);
            }
        }
        stray.map_or(Ok(()), |(thread, branch)| absent(thread, "went around it at", branch))
    }

    /// A thread that has exited after going around the present barrier, and the step where it did.
    fn find_stray(&mut self, warps: &[Warp]) -> Option<(usize, usize)> {
        let mut present = [0; THREADS_PER_BLOCK / WARP];
        for warp in warps {
            present[warp.number] = warp.paths.iter().fold(0, |all, path| all | path.lanes);
        }
        let (Trail { edges, verdicts, .. }, barrier) = (&mut self.trail, self.step);
        edges.iter().find_map(|&(edge, warp, lanes)| {
            let lane = lanes_of(lanes & !present[warp]).next()?;
            let verdict = verdicts.entry((edge, barrier));
            let is_stray = *verdict.or_insert_with(|| self.program.goes_around(edge, barrier));
            is_stray.then_some((warp * WARP + lane, edge.0))
        })
    }
}
