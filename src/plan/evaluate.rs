//! Finds the plan of some expressions, or makes it, and runs it.

use std::hash::Hash;
use std::num::NonZero;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, Mutex};

use foldhash::fast::RandomState;
use lru::LruCache;
use smallvec::SmallVec;

use super::graph::{Kind, Node, view_of};
use super::rewrite::SHORT;
use super::symbols::Symbols;
use super::trace::Trace;
use super::{Array, Explanation, Machine, Plan, cuda};
use crate::device::Backend;
use crate::error::{Result, error};
use crate::layout::Layout;
use crate::pool::lock;
use crate::{Device, Engine};

type Plans = LruCache<Vec<u64>, Arc<Plan>, RandomState>;

/// Those that were used last, on any device.
static PLANS: LazyLock<Mutex<Plans>> = LazyLock::new(|| {
    Mutex::new(LruCache::with_hasher(NonZero::new(512).unwrap(), RandomState::default()))
});

/// From this many elements on, a few more launches cost less than a pass over the whole array.
const WORTH_LAUNCHES: usize = 1 << 21;

/// An expression, and the array of its shape and type that its values go to.
pub(crate) struct Target {
    pub node: Rc<Node>,
    pub out: Layout,
}

/// Some results that are computed together.
#[derive(Default)]
pub(crate) struct Evaluation {
    targets: SmallVec<[Target; 2]>,
    device: Option<Device>,
    pub required: Option<Engine>,
    /// Whether the expressions may read the outputs.
    is_in_place: bool,
}

pub(crate) fn choose_engine(device: &Device, required: Option<Engine>) -> Result<Engine> {
    match (device.backend(), required) {
        (Backend::Cpu(_), None | Some(Engine::Cpu)) => Ok(Engine::Cpu),
        (Backend::Cuda(_), Some(Engine::BuiltIn)) => Ok(Engine::BuiltIn),
        (Backend::Cuda(stream), Some(Engine::Nvrtc)) => {
            stream.gpu.compiler().map(|_| Engine::Nvrtc)
        }
        (Backend::Cuda(stream), None) => {
            Ok(stream.gpu.compiler().map_or(Engine::BuiltIn, |_| Engine::Nvrtc))
        }
        (_, Some(engine)) => Err(error!(Unsupported, "{engine} cannot evaluate on {device}")),
    }
}

impl Evaluation {
    /// # Errors
    /// If the output has another shape than the expression, or either is on another device.
    pub fn push(&mut self, node: Rc<Node>, (device, out): (&Device, &Layout)) -> Result<()> {
        self.check(&node, (device, out))?;
        // As one result, each element of a join would compute every part, and then choose one.
        let (parts, base) = replaced_parts(&node, out);
        let is_worth_it =
            parts.len() > SHORT as usize || (parts.len() > 1 && out.len() >= WORTH_LAUNCHES);
        if is_worth_it && base.kind == Kind::Fill && are_slabs_of(&parts, out) {
            parts.into_iter().for_each(|(part, out)| self.add(part, out));
        } else {
            self.add(node, out.clone());
        }
        Ok(())
    }

    /// [`push`](Self::push), for an output that any of the expressions may read.
    pub fn push_in_place(
        &mut self,
        node: Rc<Node>,
        (device, out): (&Device, &Layout),
    ) -> Result<()> {
        self.check(&node, (device, out))?;
        self.is_in_place = true;
        // Where parts of the output itself are replaced, only those need be written.
        let (parts, base) = replaced_parts(&node, out);
        let is_itself = base.is_array()
            && (base.layout().start, &base.layout().strides) == (out.start, &out.strides);
        let written: usize = parts.iter().map(|part| part.0.len()).sum();
        if is_itself
            && (parts.len() <= 1 || (out.len() >= WORTH_LAUNCHES && written < out.len() / 4))
        {
            parts.into_iter().for_each(|(part, out)| self.add(part, out));
        } else {
            self.add(node, out.clone());
        }
        Ok(())
    }

    fn check(&mut self, node: &Node, (device, out): (&Device, &Layout)) -> Result<()> {
        let common = self.device.get_or_insert_with(|| node.device().clone());
        common.expect_same("another expression", node.device())?;
        common.expect_same("the output", device)?;
        out.expect_shape("the output", node.shape())
    }

    fn add(&mut self, node: Rc<Node>, out: Layout) {
        if out.len() > 0 {
            self.targets.push(Target { node, out });
        }
    }

    pub fn len(&self) -> usize {
        self.targets.len()
    }

    /// # Safety
    /// Each output has its expression's type, and may be written. It overlaps no other output, and no
    /// input unless it is in place.
    pub unsafe fn run(&self) -> Result<()> {
        self.with_plan((), |device, plan, trace| {
            Symbols::default().bind(trace)?;
            let workspace = plan.prepare(device, false)?;
            // SAFETY: the plan is that of the trace, and the caller vouches for the arrays.
            unsafe { plan.enqueue(device, None, &workspace, &trace.addresses, &trace.scalars) }
        })
    }

    pub fn explain(&self) -> Result<Explanation> {
        self.with_plan(Explanation::default(), |_, plan, _| Ok(Explanation::of(plan)))
    }

    fn with_plan<R>(
        &self,
        of_nothing: R,
        then: impl FnOnce(&Device, &Plan, &Trace<'_>) -> Result<R>,
    ) -> Result<R> {
        let Some(device) = &self.device else { return Ok(of_nothing) };
        let machine = match self.required {
            None if self.is_plain() => Machine::BuiltIn,
            required => machine_for(device, required)?,
        };
        if self.targets.is_empty() {
            return Ok(of_nothing);
        }
        let mut trace = Trace::new(&self.targets, self.is_in_place);
        then(device, &plan_of(&mut trace, &self.targets, machine), &trace)
    }

    /// Whether it is only a copy or a reduction of an array, which has a kernel already.
    fn is_plain(&self) -> bool {
        let [Target { node, .. }] = &self.targets[..] else { return false };
        let Kind::Reduce(it) = &node.kind else { return node.is_array() };
        let is_one_axis = node.len() == 1 || it.1.iter().filter(|&&is_in| is_in).count() == 1;
        is_one_axis && node.inputs[0].node().is_some_and(|it| it.is_array())
    }
}

/// The parts that a chain of `with` replaces, in their order and each with its place in the output, and
/// the node that the chain starts from.
fn replaced_parts<'a>(node: &'a Rc<Node>, out: &Layout) -> (Vec<(Rc<Node>, Layout)>, &'a Node) {
    let (mut parts, mut base) = (Vec::new(), node);
    while let (Kind::With(spans), [Some(before), Some(part), _]) =
        (&base.kind, base.inputs.each_ref().map(|it| it.node()))
    {
        parts.push((part.clone(), view_of(out, spans, part.shape())));
        base = before;
    }
    parts.reverse();
    (parts, base)
}

/// Whether the parts follow each other along one axis, and so fill the output. Parts that alternate
/// every few elements do not count, since only one result writes those as whole vectors.
fn are_slabs_of(parts: &[(Rc<Node>, Layout)], out: &Layout) -> bool {
    let mut lengths = parts[0].1.shape.iter().zip(&out.shape);
    let Some(axis) = lengths.position(|(own, whole)| own != whole) else { return false };
    let end = parts.iter().try_fold(0, |first, (_, part)| {
        let length = *part.shape.get(axis).filter(|&&it| first + it <= out.shape[axis])?;
        let slab = out.narrowed(axis, first, length);
        let moves_alike = |at: usize| slab.shape[at] == 1 || slab.strides[at] == part.strides[at];
        let is_next = (slab.start, &slab.shape) == (part.start, &part.shape)
            && (0..slab.shape.len()).all(moves_alike);
        is_next.then_some(first + length)
    });
    let spanned = out.strides[axis].unsigned_abs() * out.shape[axis];
    end == Some(out.shape[axis]) && spanned >= 32 * parts.len()
}

pub(super) fn machine_for(device: &Device, required: Option<Engine>) -> Result<Machine> {
    Ok(match (choose_engine(device, required)?, device.backend()) {
        (Engine::Nvrtc, Backend::Cuda(stream)) => Machine::Nvrtc(cuda::Card::of(stream)),
        (Engine::Cpu, _) => Machine::Cpu,
        _ => Machine::BuiltIn,
    })
}

pub(super) fn plan_of(trace: &mut Trace<'_>, targets: &[Target], machine: Machine) -> Arc<Plan> {
    machine.hash(&mut trace.key);
    let known = lock(&PLANS).get(&trace.key.0).cloned();
    known.unwrap_or_else(|| {
        let outputs = Vec::from_iter(targets.iter().map(|it| Array::new(it.node.element, &it.out)));
        let plan = Arc::new(Plan::new(trace, &outputs, machine));
        // Unloading a kernel waits for the card, so it happens after the lock is released.
        let _evicted = lock(&PLANS).push(trace.key.0.clone(), plan.clone());
        plan
    })
}
