//! Gives a program's steps their registers.

use crate::plan::program::{Buffer, Op, Program};

/// A store to this buffer writes nothing, and only keeps its value for the caller.
pub const KEPT: Buffer = Buffer::MAX;

/// A program, and a register for each step: room for its values in one tile.
pub struct Routine {
    pub program: Program,
    /// The steps but for the scalars, whose registers are filled once.
    pub each_tile: Vec<usize>,
    pub register_of: Vec<usize>,
    pub registers: usize,
    /// The store that each formula can write to directly.
    pub store_of: Vec<Option<usize>>,
    /// The inputs that outputs overwrite.
    pub overwritten: Vec<Buffer>,
}

impl Routine {
    /// A register serves again once its last reader has run.
    pub fn new(program: Program, overwritten: &[Buffer]) -> Self {
        let mut last_use = Vec::from_iter(0..program.steps.len());
        for (number, step) in program.steps.iter().enumerate() {
            step.op.inputs().into_iter().for_each(|input| last_use[input as usize] = number);
        }
        program
            .stores
            .iter()
            .flat_map(|store| store.inputs())
            .for_each(|it| last_use[it as usize] = usize::MAX);
        let (mut busy_until, mut each_tile) = (Vec::new(), Vec::new());
        let register_of = Vec::from_iter(program.steps.iter().enumerate().map(|(number, step)| {
            let is_scalar = matches!(step.op, Op::Scalar(_) | Op::Constant(_));
            each_tile.extend((!is_scalar).then_some(number));
            let free = busy_until.iter().rposition(|&until| until < number).filter(|_| !is_scalar);
            let register = free.unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(register + 1), 0);
            busy_until[register] = if is_scalar { usize::MAX } else { last_use[number] };
            register
        }));
        let mut store_of = vec![None; program.steps.len()];
        for (number, store) in program
            .stores
            .iter()
            .enumerate()
            .filter(|it| it.1.buffer != KEPT && overwritten.is_empty())
        {
            store_of[store.value as usize] = Some(number);
        }
        Self {
            program,
            each_tile,
            register_of,
            registers: busy_until.len(),
            store_of,
            overwritten: overwritten.into(),
        }
    }

    pub fn widest(&self) -> usize {
        let values = self
            .program
            .steps
            .iter()
            .filter(|step| matches!(step.op, Op::Load { .. } | Op::Apply { .. }));
        values.fold(1, |widest, step| widest.max(step.element.size()))
    }
}
