//! How values pass between a kernel's slots: where addresses come from, which are flags, which
//! registers may be read unset, and which can share a slot.

use super::instruction::{CARRY, Resolved};
use super::syntax::Space;
use crate::machine::{Origins, Program, Slot, Step};
use crate::status::{Result, failure};

/// The parameters that each slot's value may have been computed from, as a pointer is. A product or
/// a shift is taken for an offset, and so has none.
fn origins(program: &Program, code: &[Resolved<'_>]) -> Vec<Origins> {
    let mut origins = vec![Origins::default(); program.slots];
    for &(slot, value) in &program.constants {
        if i32::try_from(value as i64).is_err() || crate::machine::space_of(value) != Space::Global
        {
            origins[slot] = Origins::UNKNOWN;
        }
    }
    let may_give_pointer = |it: &&Resolved<'_>| it.size() == Some(8) || it.has("wide");
    let mut is_changing = true;
    while std::mem::take(&mut is_changing) {
        for instruction in code.iter().filter(may_give_pointer) {
            let (outputs, inputs) = instruction.outputs_and_inputs();
            let union =
                |skipped| Origins(inputs.skip(skipped).fold(0, |all, at| all | origins[at].0));
            let found = match (instruction.opcode(), &instruction.parameter) {
                ("ld", Some((index, _))) => Origins::parameter(*index),
                ("mul" | "shl" | "shr" | "div" | "rem" | "cvt" | "setp", _) => continue,
                ("mad", _) => union(2),
                ("mov", _) if instruction.slots::<2>().is_none() => Origins::UNKNOWN,
                ("mov" | "cvta" | "selp" | "add" | "sub" | "neg" | "not", _) => union(0),
                ("and" | "or" | "xor" | "min" | "max", _) => union(0),
                _ => Origins::UNKNOWN,
            };
            for &slot in outputs {
                is_changing |= found.0 & !origins[slot].0 != 0;
                origins[slot].0 |= found.0;
            }
        }
    }
    origins
}

/// Finds each store of a constant that a test of the same address guards. Threads that race there
/// all leave the same value, so the two count as volatile.
fn find_flags(program: &Program, code: &mut [Resolved<'_>]) {
    const FURTHEST_TEST: usize = 12;
    let mut is_constant = vec![false; program.slots];
    program.constants.iter().for_each(|&(slot, _)| is_constant[slot] = true);
    let address = |it: &Resolved<'_>| (it.outputs_and_inputs().1.next(), it.offset);
    for at in 0..code.len() {
        let (earlier, [own, ..]) = code.split_at_mut(at) else { break };
        let (outputs, inputs) = own.outputs_and_inputs();
        let is_of_constants = inputs.skip((own.opcode() == "st").into()).all(|it| is_constant[it]);
        outputs.iter().for_each(|&it| is_constant[it] = own.opcode() == "mov" && is_of_constants);
        if own.opcode() == "st" && is_of_constants {
            let before = earlier.iter_mut().rev().take(FURTHEST_TEST);
            let mut tests = before.skip_while(|it| it.guard.is_none());
            if let Some(test) = tests.find(|it| it.opcode() == "ld" && address(it) == address(own))
            {
                (test.is_of_flag, own.is_of_flag) = (true, true);
            }
        }
    }
}

/// The steps that name a slot.
#[derive(Clone, Copy)]
struct Life {
    first: usize,
    last: usize,
    starts_with_read: bool,
    /// Whether it is set and used up between one branch or label and the next.
    is_brief: bool,
}

fn lives(slots: usize, code: &[Resolved<'_>]) -> Vec<Option<Life>> {
    let (mut lives, mut is_target) = (vec![None; slots], vec![false; code.len()]);
    code.iter().filter_map(|it| it.target).for_each(|step| is_target[step] = true);
    // A branch away ends no stretch: what follows it can be reached only through it.
    let mut stretch_start = 0;
    for (step, instruction) in code.iter().enumerate() {
        if is_target[step] {
            stretch_start = step;
        }
        let (outputs, inputs) = instruction.outputs_and_inputs();
        let reads = inputs.chain(instruction.guard.map(|it| it.0)).map(|slot| (slot, true));
        for (slot, is_read) in reads.chain(outputs.iter().map(|&slot| (slot, false))) {
            let is_brief = !is_read && instruction.guard.is_none();
            let new = Life { first: step, last: step, starts_with_read: is_read, is_brief };
            let life: &mut Life = lives[slot].get_or_insert(new);
            (life.last, life.is_brief) = (step, life.is_brief && life.first >= stretch_start);
        }
    }
    lives
}

/// PTX has a register for nearly every result. Brief ones take turns in a few slots, so that a warp
/// stays in the host's cache.
fn renumber(program: &mut Program, code: &mut [Resolved<'_>]) {
    let lives = lives(program.slots, code);
    let (mut numbers, mut is_given) = (vec![None; program.slots], vec![false; program.slots]);
    (numbers[CARRY], program.slots) = (Some(CARRY), CARRY + 1);
    let given = program.constants.iter_mut().map(|it| &mut it.0);
    for slot in given.chain(program.specials.iter_mut().map(|it| &mut it.0)) {
        (numbers[*slot], is_given[*slot]) = (Some(program.slots), true);
        (*slot, program.slots) = (program.slots, program.slots + 1);
    }
    let (mut free, mut ended) = (Vec::new(), Vec::new());
    for (step, instruction) in code.iter_mut().enumerate() {
        let guard = instruction.guard.iter_mut().map(|it| &mut it.0);
        for slot in instruction.operands.iter_mut().flatten().chain(guard) {
            let life = lives[*slot].expect("a step names it");
            let is_brief = life.is_brief && !is_given[*slot];
            let number: Slot = *numbers[*slot].get_or_insert_with(|| {
                if life.starts_with_read {
                    program.unset.push((program.slots, step));
                }
                free.pop_if(|_| is_brief).unwrap_or_else(|| {
                    program.slots += 1;
                    program.slots - 1
                })
            });
            if is_brief && life.last == step && !ended.contains(&number) {
                ended.push(number);
            }
            *slot = number;
        }
        free.append(&mut ended);
    }
}

pub fn into_steps(mut program: Program, mut code: Vec<Resolved<'_>>) -> Result<Program> {
    let origins = origins(&program, &code);
    for instruction in code.iter_mut().filter(|it| it.touches_memory()) {
        let address = instruction.outputs_and_inputs().1.next();
        instruction.origins = address.map_or(Origins::UNKNOWN, |slot| origins[slot]);
        (instruction.site, program.sites) = (program.sites, program.sites + 1);
    }
    find_flags(&program, &mut code);
    renumber(&mut program, &mut code);
    for instruction in &code {
        let &Resolved { line, location, guard, .. } = instruction;
        let Some(action) = instruction.action() else {
            let opcode = instruction.words.join(".");
            let lack = failure!(InvalidPtx, "the emulator lacks the instruction `{opcode}`");
            return Err(program.refusal((line, location), lack));
        };
        let (outputs, inputs) = instruction.outputs_and_inputs();
        let carry = instruction.uses_carry().then_some(CARRY);
        let (outputs, inputs) = (outputs.iter().copied().chain(carry), inputs.chain(carry));
        let (outputs, inputs) = (outputs.collect(), inputs.collect());
        program.steps.push(Step { line, location, guard, inputs, outputs, action });
    }
    Ok(program)
}
