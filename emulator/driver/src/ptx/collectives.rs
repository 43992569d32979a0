//! Instructions that a warp or a block takes together.

use std::array;

use super::instruction::Resolved;
use super::lanes::{Scalar, with_type};
use crate::machine::{Action, Barrier, Lanes, Mask, Slots, WARP, lanes_of};

/// What a shuffle reads from a lane that takes no part in it.
const UNDEFINED: u64 = 0xdead_beef;

impl Resolved<'_> {
    pub fn collective(&self) -> Option<Action> {
        let action = match (self.opcode(), self.word(1)) {
            ("activemask", _) => {
                let [to] = self.slots()?;
                let write = move |slots: &mut Slots, active: Mask| {
                    slots.write(to, active, &[active.into(); WARP])
                };
                return Some(Action::compute(write));
            }
            ("bar", "warp") => Action::run(|state, _| {
                state.sync_warp();
                Ok(())
            }),
            ("bar" | "barrier", _) => return self.barrier().map(Action::Barrier),
            ("vote", "sync") => self.vote()?,
            ("shfl", "sync") => self.shuffle()?,
            ("match", "any" | "all") => self.matching()?,
            ("redux", "sync") => self.reduction()?,
            _ => return None,
        };
        Some(Action::Converged { members: *self.operands.last()?.first()?, action: action.into() })
    }

    /// A barrier for only some of the warps has one more operand.
    fn barrier(&self) -> Option<Barrier> {
        let tally: Option<fn(u32, u32) -> u32> = match self.operands.len() {
            1 if self.has("sync") => None,
            3 if self.has("popc") => Some(|ayes, _| ayes),
            3 if self.has("and") => Some(|ayes, all| (ayes == all).into()),
            3 if self.has("or") => Some(|ayes, _| (ayes > 0).into()),
            _ => return None,
        };
        Some(Barrier { is_aligned: self.opcode() == "bar" || self.has("aligned"), tally })
    }

    fn vote(&self) -> Option<Action> {
        let [to, predicate, members] = self.slots()?;
        let outcome: fn(Mask, Mask) -> u64 = match self.word(2) {
            "ballot" => |ayes, _| ayes.into(),
            "any" => |ayes, _| (ayes != 0).into(),
            "all" => |ayes, voters| (ayes == voters).into(),
            "uni" => |ayes, voters| (ayes == voters || ayes == 0).into(),
            _ => return None,
        };
        Some(Action::compute(move |slots, active| {
            let ayes = slots.lanes_where(predicate);
            let voters = slots[members].map(|members| members as Mask & active);
            slots.write(to, active, &voters.map(|voters| outcome(ayes & voters, voters)));
        }))
    }

    fn matching(&self) -> Option<Action> {
        let [results, value, members] = &self.operands[..] else { return None };
        let (results, value, members) = (results.clone(), *value.first()?, *members.first()?);
        let (spare, wants_all) = (64 - 8 * self.size()?.min(8), self.word(1) == "all");
        Some(Action::compute(move |slots, active| {
            let values = slots[value].map(|it| it << spare);
            let equals: Lanes = array::from_fn(|lane| {
                let voters = slots[members][lane] as Mask & active;
                let equal = lanes_of(voters).filter(|&other| values[other] == values[lane]);
                let equal = equal.fold(0, |all, other| all | 1 << other);
                if wants_all && equal != voters { 0 } else { equal.into() }
            });
            for (&slot, lanes) in results.iter().zip([equals, equals.map(|it| (it != 0).into())]) {
                slots.write(slot, active, &lanes);
            }
        }))
    }

    fn reduction(&self) -> Option<Action> {
        let [to, value, members] = self.slots()?;
        with_type!(self.last_type(), T => {
            let combine: fn(T, T) -> T = match self.word(2) {
                "add" => T::wrapping_add,
                "min" => T::min,
                "max" => T::max,
                "and" => |a, b| a & b,
                "or" => |a, b| a | b,
                "xor" => |a, b| a ^ b,
                _ => return None,
            };
            Some(Action::compute(move |slots, active| {
                let totals = slots[members].map(|members| {
                    let values = lanes_of(members as Mask & active).map(|at| T::from_slot(slots[value][at]));
                    values.reduce(combine).map_or(UNDEFINED, T::to_slot)
                });
                slots.write(to, active, &totals);
            }))
        }; "u32" | "b32" => u32, "s32" => i32)
    }

    fn shuffle(&self) -> Option<Action> {
        let [results, value, selector, limits, _] = &self.operands[..] else { return None };
        let (results, value, selector, limits) =
            (results.clone(), *value.first()?, *selector.first()?, *limits.first()?);
        let mode = ["up", "down", "bfly", "idx"].into_iter().position(|mode| self.has(mode))?;
        // The lane that a lane reads from, and whether the one that it asked for is in range.
        let source = move |slots: &Slots, lane: usize| {
            let [selector, limits] = [selector, limits].map(|it| slots[it][lane] as i32);
            let (own, selector, segment) = (lane as i32, selector & 31, limits >> 8 & 31);
            let (first, limit) = (own & segment, own & segment | limits & 31 & !segment);
            let wanted =
                [own - selector, own + selector, own ^ selector, first | selector & !segment];
            let is_in_range = if mode == 0 { wanted[0] >= limit } else { wanted[mode] <= limit };
            (if is_in_range { wanted[mode] as usize % WARP } else { lane }, is_in_range)
        };
        let function = move |slots: &mut Slots, active: Mask| {
            let (mut values, mut are_in_range): (Lanes, Lanes) = Default::default();
            for lane in 0..WARP {
                let (source, is_in_range) = source(slots, lane);
                let is_active = active >> source & 1 == 1;
                values[lane] = if is_active { slots[value][source] } else { UNDEFINED };
                are_in_range[lane] = is_in_range.into();
            }
            for (&slot, lanes) in results.iter().zip([&values, &are_in_range]) {
                slots.write(slot, active, lanes);
            }
        };
        Some(Action::access(move |state, active| {
            let lanes = lanes_of(if active == Mask::MAX { 0 } else { active });
            let absent =
                lanes.fold(0, |all, at| all | (!active >> source(&state.slots, at).0 & 1) << at);
            state.shuffle(&function, active, absent);
            Ok(())
        }))
    }
}
