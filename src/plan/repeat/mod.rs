//! Runs one step many times, from the state into a copy of it and back.
//!
//! A stencil takes several steps in a pass.

mod running;

use std::hash::Hash;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use self::running::Running;
use super::evaluate::{Target, machine_for, plan_of};
use super::graph::Node;
use super::stencil::Stencil;
use super::symbols::{Binding, Role, Symbols};
use super::trace::{Trace, VECTOR};
use super::{Explanation, Machine, Plan, Work, cpu, cuda};
use crate::Device;
use crate::compute::to_host;
use crate::driver::Replay;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, ensure};
use crate::layout::Layout;

/// The bytes of an entry in the table, which has a row for each step of a round.
const ENTRY: usize = VECTOR as usize;

/// A step that is being written down.
pub(crate) struct Repetition {
    device: Device,
    symbols: Symbols,
    state: Vec<Layout>,
    /// The row of the first step, and what each later step adds to its words.
    entries: Vec<[[u64; 2]; 2]>,
    /// Each with an array that has a row for every step.
    records: Vec<Target>,
    test: Option<Rc<Node>>,
}

/// Several steps in a pass.
pub(super) enum Tiled {
    Cpu(Box<cpu::Tiles>),
    Cuda(cuda::Kernel),
}

/// What a plan keeps for the next loop.
#[derive(Default)]
pub(super) struct Kept {
    /// With its most steps.
    tiled: std::sync::OnceLock<Option<(Tiled, usize)>>,
    /// The addresses and the scalars of the last loop, and any graph of a round with them.
    last: Mutex<(Vec<u64>, Option<Arc<Replay>>)>,
}

/// A plan, and where its arrays are.
struct Bound {
    plan: Arc<Plan>,
    addresses: Vec<u64>,
    scalars: Vec<Scalar>,
    bindings: Vec<Binding>,
}

impl Repetition {
    pub fn new(device: &Device) -> Self {
        let (symbols, state, entries, records) = Default::default();
        Self { device: device.clone(), symbols, state, entries, records, test: None }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The values of one more array of the state, before each step.
    pub fn state(&mut self, (device, array): (&Device, &Layout), element: DType) -> Rc<Node> {
        self.state.extend((array.len() > 0).then(|| array.clone()));
        self.symbols.add(
            device,
            element,
            &array.shape,
            Role::State(self.state.len().saturating_sub(1)),
            0,
        )
    }

    /// A value with no axes, whose words start as `first`. Also gives its place, for [`advance`](Self::advance).
    pub fn entry(&mut self, element: DType, first: [u64; 2]) -> (Rc<Node>, usize) {
        self.entries.push([first, [0; 2]]);
        let place = self.entries.len() - 1;
        (self.symbols.add(&self.device, element, &[], Role::Table, (place * ENTRY) as u64), place)
    }

    /// Says what each step adds to an entry's words.
    pub fn advance(&mut self, entry: usize, by: [u64; 2]) {
        self.entries[entry][1] = by;
    }

    /// # Errors
    /// Unless the output has a row for each step, with room for just these values.
    pub fn record(
        &mut self,
        node: Rc<Node>,
        (device, out): (&Device, &Layout),
        steps: usize,
    ) -> Result<()> {
        self.device.expect_same("the record", node.device())?;
        self.device.expect_same("the record's output", device)?;
        let long =
            |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&length| length != 1));
        let (shape, wanted) = (&out.shape[..], [&[steps], &long(node.shape())[..]].concat());
        ensure!(
            shape.first() == Some(&steps) && long(&shape[1..]) == wanted[1..],
            ShapeMismatch,
            "the record's output has shape {shape:?}, but {steps} steps of shape {:?} need {wanted:?}",
            node.shape()
        );
        self.records.extend((out.len() > 0).then(|| Target { node, out: out.clone() }));
        Ok(())
    }

    /// The loop stops once this one `u8` is not zero.
    pub fn stop_when(&mut self, test: Rc<Node>) -> Result<()> {
        ensure!(self.test.is_none(), InvalidArgument, "a step has one test; join them with `|`");
        self.device.expect_same("the test", test.device()).map(|()| self.test = Some(test))
    }

    /// The outputs of a plan are row-major, and have no addresses yet.
    fn bind(&self, nodes: impl Iterator<Item = Rc<Node>>, may_tile: bool) -> Result<Bound> {
        let targets = Vec::from_iter(nodes.map(|node| Target {
            out: Layout::row_major(0, node.element.size(), node.shape()),
            node,
        }));
        let (mut trace, machine) = (Trace::new(&targets, false), machine_for(&self.device, None)?);
        let bindings = self.symbols.bind(&trace)?;
        (&bindings, self.state.len(), self.entries.len(), may_tile).hash(&mut trace.key);
        let plan = plan_of(&mut trace, &targets, machine);
        plan.kept.tiled.get_or_init(|| {
            let passes = Vec::from_iter(plan.passes.iter().filter_map(|it| match &it.0.work {
                Work::Program(program) => Some(program),
                Work::Call(_) => None,
            }));
            // A stencil would write a long reduction out, and so sum it in another order.
            if !may_tile || passes.iter().any(|it| it.reduced() != 0) {
                return None;
            }
            let (state, row) = (self.state.len(), self.entries.len() * ENTRY);
            let ways = || Stencil::ways(&trace, &plan.arrays, &bindings, [state, row]);
            match machine {
                Machine::Cpu => ways()
                    .find_map(cpu::Tiles::new)
                    .map(|it| (it.depth, it))
                    .map(|(depth, it)| (Tiled::Cpu(it.into()), depth)),
                Machine::Nvrtc(card) => ways()
                    .find_map(|it| cuda::Kernel::of_stencil(&it, card, &passes))
                    .map(|it| (Tiled::Cuda(it.0), it.1)),
                Machine::BuiltIn => None,
            }
        });
        Ok(Bound { plan, addresses: trace.addresses.to_vec(), scalars: trace.scalars, bindings })
    }

    /// `new` has a node for each array of the state that is not empty, on this device.
    fn bind_step(&self, new: &[Rc<Node>]) -> Result<Bound> {
        self.bind(
            new.iter().chain(self.records.iter().map(|it| &it.node)).cloned(),
            !new.is_empty(),
        )
    }

    pub fn explain(&self, new: &[Rc<Node>]) -> Result<Explanation> {
        if new.is_empty() {
            return Ok(Explanation::default());
        }
        let plan = self.bind_step(new)?.plan;
        Ok(Explanation::of(&plan)
            .repeated(plan.kept.tiled.get().and_then(|it| Some(it.as_ref()?.1))))
    }

    /// Takes the steps, and gives how many that were. After each `every`, it makes the test and tells the
    /// observer.
    ///
    /// # Safety
    /// The state and the records may be written, and overlap nothing. Each new node has its array's type,
    /// shape and device.
    pub unsafe fn run(
        &self,
        new: &[Rc<Node>],
        steps: usize,
        every: usize,
        mut observer: Option<&mut dyn FnMut(usize) -> ControlFlow<()>>,
    ) -> Result<usize> {
        if new.is_empty() && self.records.is_empty() {
            return Ok(steps);
        }
        let (step, test) = (
            self.bind_step(new)?,
            self.test
                .iter()
                .map(|it| self.bind([it.clone()].into_iter(), false))
                .next()
                .transpose()?,
        );
        if steps == 0 {
            return Ok(0);
        }
        let test = test
            .map(|it| it.plan.prepare(&self.device, true).map(|workspace| (it, workspace)))
            .transpose()?;
        // SAFETY: the caller vouches for the arrays, and the plans are those of this step.
        unsafe {
            let mut running = Running::new(self, &step, steps)?;
            let (every, mut is_stopped) =
                (if test.is_some() || observer.is_some() { every } else { steps }, false);
            while running.done < steps && !is_stopped {
                let count = every.min(steps - running.done);
                if let Some((test, workspace)) = test.as_ref().filter(|_| count == every) {
                    running.advance(count - 1)?;
                    running.fill_table(test, 1)?;
                    let addresses = |out: &Layout| {
                        running.addresses(test, running.side, 0, [out.start].into_iter())
                    };
                    is_stopped = 0
                        != to_host::<u8>(&self.device, |out| {
                            test.plan.enqueue(
                                &self.device,
                                None,
                                workspace,
                                &addresses(out),
                                &test.scalars,
                            )
                        })?;
                    running.advance(1)?;
                } else {
                    running.advance(count)?;
                }
                if let Some(observer) = &mut observer {
                    self.device.synchronize()?;
                    is_stopped |= observer(running.done).is_break();
                }
            }
            running.sides[running.side]
                .iter()
                .zip(&self.state)
                .try_for_each(|(now, array)| now.deliver(&self.device, array))?;
            Ok(running.done)
        }
    }
}
