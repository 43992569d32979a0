//! A block's barriers, and the check that every thread comes to the same one.
//!
//! A thread that has returned counts as having come, as on a card. One that went around the barrier
//! and carried on is a fault. The two differ in whether it has run code that lies after the barrier.

use std::collections::HashMap;

use super::warp::Warp;
use super::{Action, Barrier, Mask, Program, State, WARP, lanes_of};
use crate::settings::SETTINGS;
use crate::status::{Code, Result};

/// For each step that has been asked about, the steps that can follow it.
#[derive(Default)]
pub struct Reach(HashMap<usize, Vec<bool>>);

impl Reach {
    fn leads(&mut self, program: &Program, from: usize, to: usize) -> bool {
        self.0.entry(from).or_insert_with(|| {
            let (mut is_reached, mut due) = (vec![false; program.steps.len()], vec![from]);
            while let Some(at) = due.pop() {
                if std::mem::replace(&mut is_reached[at], true) {
                    continue;
                }
                let step = &program.steps[at];
                if let Action::Branch(target) = step.action {
                    due.push(target);
                }
                if step.guard.is_some() || !matches!(step.action, Action::Branch(_) | Action::Exit)
                {
                    due.push(at + 1);
                }
            }
            is_reached
        })[to]
    }
}

impl State<'_> {
    pub(super) fn note_store(&mut self, lanes: Mask) {
        let (step, earlier) = self.last_store;
        if self.step >= step {
            self.last_store = (self.step, lanes | if self.step == step { earlier } else { 0 });
        }
    }

    pub(super) fn note_exit(&mut self, lanes: Mask) {
        let (step, stored) = self.last_store;
        if let Some(lane) = lanes_of(lanes & stored).next()
            && SETTINGS.is_checked
            && self.exits.iter().all(|exit| exit.0 != step)
        {
            self.exits.push((step, self.thread(lane)));
        }
    }

    fn barrier_at(&self, step: usize) -> Barrier {
        match self.program.steps[step].action {
            Action::Barrier(barrier) => barrier,
            _ => unreachable!("a warp that waits for anything else is polling, or has faulted"),
        }
    }

    /// For the block's remaining warps, all of which wait at a barrier.
    pub(super) fn pass_barrier(&mut self, warps: &mut [Warp], reach: &mut Reach) -> Result {
        let (steps, first) = (&self.program.steps, &warps[0].paths[0]);
        (self.warp, self.step) = (warps[0].number, first.step);
        if SETTINGS.is_checked && self.barrier_at(self.step).is_aligned {
            self.expect_everyone(first.lanes.trailing_zeros() as usize, warps, reach)?;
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
            warp.last_store = (0, 0);
        }
        self.exits.clear();
        self.races.pass_barrier();
        Ok(())
    }

    fn expect_everyone(&self, lane: usize, warps: &[Warp], reach: &mut Reach) -> Result {
        let (program, barrier) = (self.program, self.step);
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
        for &(store, thread) in &self.exits {
            if reach.leads(program, barrier, store) && !reach.leads(program, store, barrier) {
                return absent(thread, "went past it, to", store);
            }
        }
        Ok(())
    }
}
