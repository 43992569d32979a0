//! A plan, as users see it.

use std::fmt;

use super::passes::Work;
use super::program::{Buffer, Op};
use super::{Kind, Plan};
use crate::error::Bytes;

/// How expressions would be evaluated, from [`Expr::explain`](crate::Expr::explain) or
/// [`Fused::explain`](crate::Fused::explain). It prints the passes over memory, and what each reads and
/// writes. That text is for people, and may change.
#[derive(Clone, Default)]
pub struct Explanation {
    passes: Vec<String>,
    scratch: usize,
    /// The most steps of a loop that go in one pass instead, if several do.
    depth: Option<usize>,
}

impl Explanation {
    pub(super) fn of(plan: &Plan) -> Self {
        let (inputs, scratch) = (plan.outputs, plan.arrays.len() - plan.block_of.len());
        let list = |buffers: &[Buffer]| {
            let names = buffers.iter().map(|&buffer| {
                let (number, array) = (buffer as usize, &plan.arrays[buffer as usize]);
                let (role, number) = match number.checked_sub(scratch) {
                    Some(number) => ("scratch", plan.block_of[number].unwrap_or(0)),
                    None if number >= inputs => ("input", number - inputs),
                    None => ("output", number),
                };
                format!("{role} {number} ({} {:?})", array.element, &array.layout.shape[..])
            });
            if buffers.is_empty() { "nothing".to_owned() } else { Vec::from_iter(names).join(", ") }
        };
        let passes = plan.passes.iter().map(|(pass, _)| {
            let work = match &pass.work {
                Work::Program(program) => {
                    let count = |is_it: fn(&Op) -> bool| {
                        program.steps.iter().filter(|step| is_it(&step.op)).count()
                    };
                    let (loads, formulas) = (
                        count(|it| matches!(it, Op::Load { .. })),
                        count(|it| matches!(it, Op::Apply { .. })),
                    );
                    let reductions =
                        (0..program.sweeps()).flat_map(|stage| program.reductions(stage));
                    let reductions =
                        reductions.map(|(_, it, terms, _)| format!(", {} of {terms}", it.name));
                    format!("loads {loads}, formulas {formulas}{}", String::from_iter(reductions))
                }
                Work::Call(call) => match &call.kind {
                    Kind::Formula(formula) => formula.name,
                    Kind::Reduce(it) => it.0.name,
                    Kind::Gather(_) => "gather",
                    Kind::Fill | Kind::Indices(_) => "fill",
                    _ => "copy",
                }
                .to_owned(),
            };
            format!(
                "over {:?}: {work}\n  reads  {}\n  writes {}",
                &pass.shape[..],
                list(&pass.reads),
                list(&pass.writes)
            )
        });
        Self {
            passes: passes.collect(),
            scratch: plan.blocks.iter().sum::<usize>() + plan.totals,
            depth: None,
        }
    }

    pub(super) fn repeated(self, depth: Option<usize>) -> Self {
        Self { depth, ..self }
    }

    /// The most steps that a loop takes in one pass over memory. It is 1 unless the step is a stencil for
    /// which more pay.
    pub fn steps_per_pass(&self) -> usize {
        self.depth.unwrap_or(1)
    }

    /// How many passes there are. With NVRTC, each is one kernel.
    pub fn passes(&self) -> usize {
        self.passes.len()
    }

    /// The bytes that the plan holds between its passes.
    pub fn scratch(&self) -> usize {
        self.scratch
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (pass, number) in self.passes.iter().zip(1..) {
            writeln!(f, "pass {number} {pass}")?;
        }
        if let Some(depth) = self.depth {
            writeln!(f, "the loop makes all this one pass; steps in a pass: up to {depth}")?;
        }
        write!(f, "scratch: {}", Bytes(self.scratch))
    }
}

impl fmt::Debug for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
