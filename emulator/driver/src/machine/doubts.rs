//! Follows values that come from unwritten memory, until one of them matters.
//!
//! Correct kernels read such memory too: a struct's padding, or a tile's rim whose results are thrown
//! away. So the read is no fault. Instead, whatever is computed from it is computed again for other
//! guesses at the memory's contents. Where a branch, an address or a result differs between the
//! guesses, it depends on those contents, and that is the fault.

use std::array;

use super::program::Function;
use super::{Lanes, Mask, Slot, Slots, State, Step, WARP, lanes_of};
use crate::settings::SETTINGS;
use crate::status::Result;

/// What unwritten shared and local memory hold: a NaN, or -1.
pub const UNWRITTEN: u8 = 0xff;

/// The other guesses: zero, and a number that wins any maximum.
pub const GUESSES: [u64; 2] = [0, 0x7f7f_7f7f_7f7f_7f7f];

/// The step that read unwritten memory, and the address, or one of the constants below.
#[derive(Clone, Copy, Default)]
pub struct Cause {
    pub step: usize,
    pub address: u64,
}

impl Cause {
    pub const REGISTER: u64 = 0;
    pub const ABSENT_LANE: u64 = 1;
}

/// A lane's value by each of the other guesses.
pub type Guessed = [u64; GUESSES.len()];

#[derive(Clone, Default)]
struct Guesses {
    values: [Lanes; GUESSES.len()],
    causes: [Cause; WARP],
}

#[derive(Default)]
pub struct Doubts {
    /// Whether the warp has had any. Most never do, and pay nothing.
    pub any: bool,
    /// For each slot, the lanes in which the guesses differ.
    lanes: Vec<Mask>,
    guesses: Vec<Option<Box<Guesses>>>,
    /// Room for a step's slots while a guess is in their place, and for that guess's results.
    saved: Vec<Lanes>,
    results: Vec<Lanes>,
}

impl Doubts {
    pub fn new(slots: usize) -> Self {
        Self { lanes: vec![0; slots], guesses: vec![None; slots], ..Self::default() }
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.any) {
            self.lanes.fill(0);
        }
    }

    pub fn start_unset(&mut self, slot: Slot, step: usize) {
        let guesses = self.guesses[slot].get_or_insert_default();
        guesses.values = GUESSES.map(|guess| [guess; WARP]);
        guesses.causes = [Cause { step, address: Cause::REGISTER }; WARP];
        (self.any, self.lanes[slot]) = (true, Mask::MAX);
    }

    /// The lanes in which any of these slots is in doubt.
    #[inline(always)]
    pub fn among(&self, slots: &[Slot]) -> Mask {
        if self.any { slots.iter().fold(0, |all, &slot| all | self.lanes[slot]) } else { 0 }
    }

    /// Notes that these slots have been given certain values.
    #[inline(always)]
    pub fn settle(&mut self, slots: &[Slot], lanes: Mask) {
        if self.any {
            slots.iter().for_each(|&slot| self.lanes[slot] &= !lanes);
        }
    }

    pub fn get(&self, slots: &Slots, slot: Slot, lane: usize) -> (Guessed, Option<Cause>) {
        match &self.guesses[slot] {
            Some(it) if self.lanes[slot] >> lane & 1 == 1 => {
                (array::from_fn(|guess| it.values[guess][lane]), Some(it.causes[lane]))
            }
            _ => ([slots[slot][lane]; _], None),
        }
    }

    /// For a lane that has just been settled.
    pub fn set(&mut self, slots: &Slots, slot: Slot, lane: usize, values: Guessed, cause: Cause) {
        if values != [slots[slot][lane]; _] {
            let guesses = self.guesses[slot].get_or_insert_default();
            (0..GUESSES.len()).for_each(|guess| guesses.values[guess][lane] = values[guess]);
            (self.any, guesses.causes[lane]) = (true, cause);
            self.lanes[slot] |= 1 << lane;
        }
    }

    /// The first of these lanes in which the guesses differ within `bits`.
    pub fn find(
        &self,
        slots: &Slots,
        slot: Slot,
        lanes: Mask,
        bits: u64,
    ) -> Option<(usize, Cause)> {
        lanes_of(lanes & self.among(&[slot])).find_map(|lane| {
            let (values, cause) = self.get(slots, slot, lane);
            let differs = values.iter().any(|value| (value ^ slots[slot][lane]) & bits != 0);
            Some((lane, cause.filter(|_| differs)?))
        })
    }

    #[inline(always)]
    pub fn compute(&mut self, slots: &mut Slots, step: &Step, function: &Function, active: Mask) {
        if self.among(&step.inputs) & active != 0 {
            return self.compute_guesses(slots, step, function, active);
        }
        function(slots, active);
        self.settle(&step.outputs, active);
    }

    #[inline(never)]
    fn compute_guesses(
        &mut self,
        slots: &mut Slots,
        step: &Step,
        function: &Function,
        active: Mask,
    ) {
        let Step { inputs, outputs, .. } = step;
        let touched = || inputs.iter().chain(outputs);
        self.saved.clear();
        self.saved.extend(touched().map(|&slot| slots[slot]));
        self.results.clear();
        for guess in 0..GUESSES.len() {
            for &slot in inputs {
                if let Some(guesses) = self.guesses[slot].as_ref().filter(|_| self.lanes[slot] != 0)
                {
                    slots.write(slot, self.lanes[slot], &guesses.values[guess]);
                }
            }
            function(slots, active);
            self.results.extend(outputs.iter().map(|&slot| slots[slot]));
            touched().zip(&self.saved).for_each(|(&slot, saved)| slots[slot] = *saved);
        }
        function(slots, active);

        // A lane with no doubt of its own can get one only from another, as by a shuffle.
        let mut causes = None;
        for &slot in inputs.iter().rev() {
            for lane in lanes_of(self.lanes[slot] & active) {
                let cause = self.guesses[slot].as_ref().expect("it is in doubt").causes[lane];
                match &mut causes {
                    None => causes = Some([cause; WARP]),
                    Some(causes) => causes[lane] = cause,
                }
            }
        }
        let causes = causes.expect("an input is in doubt");
        self.settle(outputs, active);
        for (index, &slot) in outputs.iter().enumerate() {
            let results: [_; GUESSES.len()] =
                array::from_fn(|guess| &self.results[guess * outputs.len() + index]);
            let differs = |lane: usize| results.iter().any(|it| it[lane] != slots[slot][lane]);
            let lanes = active & (0..WARP).fold(0, |all, at| all | Mask::from(differs(at)) << at);
            if lanes != 0 {
                let guesses = self.guesses[slot].get_or_insert_default();
                for lane in lanes_of(lanes) {
                    (0..GUESSES.len()).for_each(|at| guesses.values[at][lane] = results[at][lane]);
                    guesses.causes[lane] = causes[lane];
                }
                self.lanes[slot] |= lanes;
            }
        }
    }
}

impl State<'_> {
    /// Runs a shuffle, and doubts its result in the lanes that read from an `absent` one.
    pub fn shuffle(&mut self, function: &Function, active: Mask, absent: Mask) {
        let step = &self.program.steps[self.step];
        self.doubts.compute(&mut self.slots, step, function, active);
        for lane in lanes_of(if SETTINGS.is_checked { absent } else { 0 }) {
            let cause = Cause { step: self.step, address: Cause::ABSENT_LANE };
            self.doubts.set(&self.slots, step.outputs[0], lane, GUESSES, cause);
        }
    }

    /// Fails if these bits of a slot depend on unwritten memory. `deed` is what is done with them.
    #[inline(always)]
    pub(super) fn expect_certain(&self, slot: Slot, lanes: Mask, bits: u64, deed: &str) -> Result {
        if self.doubts.among(&[slot]) & lanes == 0 {
            return Ok(());
        }
        let found = self.doubts.find(&self.slots, slot, lanes, bits);
        found.map_or(Ok(()), |(lane, cause)| Err(self.unwritten(lane, deed, cause)))
    }
}
