//! Runs expressions: in one pass where it can, and else in parts.

use std::rc::Rc;

use smallvec::SmallVec;

use super::codegen::Generator;
use super::lower::{Budget, fits, lower};
use super::node::{Argument, Kind, Node};
use super::split::split;
use crate::compute::{
    Arrays, Functor, Input, Program, Reduction, Rule, Scope, Shift, Stretch, map, reduce_once,
};
use crate::device::Backend;
use crate::error::{Result, ensure, error};
use crate::layout::{self, Layout, Scratch};
use crate::{Device, Engine};

/// An expression, and the array that its values or their reduction go to.
#[derive(Clone)]
pub(super) struct Target<'a> {
    pub node: Rc<Node>,
    pub reduction: Option<Reduction>,
    pub device: &'a Device,
    pub out: &'a Layout,
}

impl<'a> Target<'a> {
    pub fn new(
        node: Rc<Node>,
        reduction: Option<Reduction>,
        (device, out): (&'a Device, &'a Layout),
    ) -> Self {
        Self { node, reduction, device, out }
    }
}

pub(super) fn choose_engine(device: &Device, required: Option<Engine>) -> Result<Engine> {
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

/// Checks every target, and then writes them. Reductions go along `axis`, which they have.
///
/// # Safety
/// There is a target. Each output is on its device, has the type of its result and may be written,
/// and overlaps nothing else, unless it is the only one and is a leaf that is not shifted.
pub(super) unsafe fn evaluate(
    targets: &[Target<'_>],
    axis: Option<usize>,
    required: Option<Engine>,
) -> Result<()> {
    let (device, shape) = (targets[0].node.device(), &targets[0].node.layout().shape[..]);
    for Target { node, reduction, device: its_device, out } in targets {
        device.expect_same("another expression", node.device())?;
        device.expect_same("the output", its_device)?;
        let own = &node.layout().shape[..];
        ensure!(
            own == shape,
            ShapeMismatch,
            "one pass cannot have both shapes {shape:?} and {own:?}"
        );
        let left = reduction
            .map(|it| it.result_shape(node.layout(), axis.map(ndarray::Axis)))
            .transpose()?;
        out.expect_shape("the output", left.as_deref().unwrap_or(shape))?;
    }
    let is_plain = matches!(targets, [Target { node, .. }] if node.depth == 0);
    // SAFETY: the targets have been checked, and the caller vouches for the rest.
    unsafe {
        if choose_engine(device, required)? == Engine::BuiltIn || is_plain {
            return node_by_node(targets, axis);
        }
        in_one_pass(targets, axis).unwrap_or_else(|| in_parts(targets, axis))
    }
}

/// Gives nothing if they are too much for one pass.
///
/// # Safety
/// As for [`evaluate`], and the targets have been checked.
unsafe fn in_one_pass(targets: &[Target<'_>], axis: Option<usize>) -> Option<Result<()>> {
    let program = lower(targets, axis, Budget::WHOLE)?;
    // SAFETY: the program is that of the targets, for which the caller vouches.
    Some(unsafe { run(&program, targets, axis) })
}

/// # Safety
/// As for [`in_one_pass`], and the program is the targets'.
unsafe fn run(program: &Program, targets: &[Target<'_>], axis: Option<usize>) -> Result<()> {
    let (device, shape, generator) =
        (targets[0].device, &targets[0].node.layout().shape, Generator(program));
    let functor = match device.backend() {
        Backend::Cpu(_) => Functor::Cpu(program),
        Backend::Cuda(stream) => Functor::Cuda(stream, &generator),
    };
    let reductions = || targets.iter().filter_map(|target| Some((target.reduction?, target.out)));
    let outputs: SmallVec<[_; 1]> =
        reductions().map(|(it, out)| it.output(shape, axis, out)).collect();
    let mut arrays: Arrays = program.arrays.iter().cloned().collect();
    // SAFETY: the caller vouches for the arrays, and each rest is that of its reduction.
    unsafe {
        if outputs.is_empty() {
            return map(functor, &mut arrays);
        }
        let rests =
            reduce_once(device, functor, arrays, axis.map_or(Scope::All, Scope::Axis), &outputs)?;
        let mut rests = reductions().zip(&rests).zip(&outputs);
        rests.try_for_each(|(((reduction, _), rest), output)| {
            reduction.finish(device, rest, output.goal)
        })
    }
}

/// Evaluates a node into memory of its own, and gives the leaf that stands for it.
fn stored(node: Rc<Node>, write: impl FnOnce(Target<'_>) -> Result<()>) -> Result<Rc<Node>> {
    let (device, element) = (node.device().clone(), node.element);
    let scratch = Scratch::new(&device, element.size(), &node.layout().shape)?;
    write(Target::new(node, None, (&device, &scratch.layout)))?;
    Ok(Node::of_scratch(&device, scratch, element))
}

/// Stores the parts of a long expression that would make it too much for one pass.
///
/// # Safety
/// As for [`in_one_pass`].
unsafe fn in_parts(targets: &[Target<'_>], axis: Option<usize>) -> Result<()> {
    // SAFETY: a target is the caller's or new, and `split` leaves each within the budget.
    let run = |target: Target<'_>, axis| unsafe {
        in_one_pass(&[target], axis).expect("its inputs are short")
    };
    let shortened =
        |node| if fits(&node, Budget::PART) { Ok(node) } else { stored(node, |it| run(it, None)) };
    let targets = split(targets, shortened)?;
    // SAFETY: these have the outputs and the values of the caller's.
    unsafe { in_one_pass(&targets, axis) }
        .unwrap_or_else(|| targets.into_iter().try_for_each(|it| run(it, axis)))
}

/// Stores every node, by the embedded kernels.
///
/// # Safety
/// As for [`in_one_pass`].
unsafe fn node_by_node(targets: &[Target<'_>], axis: Option<usize>) -> Result<()> {
    let leaf = |node: Rc<Node>| {
        // SAFETY: the target is new, and `split` has made its inputs leaves.
        let write = |target: Target<'_>| unsafe { write_node(&target) };
        if node.depth == 0 { Ok(node) } else { stored(node, write) }
    };
    for target in split(targets, leaf)? {
        // SAFETY: the caller vouches for the output, and `split` has made the inputs leaves.
        unsafe {
            match target.reduction {
                Some(it) => {
                    it.apply(target.device, [leaf(target.node)?.layout(); 2], axis, target.out)?
                }
                None => write_node(&target)?,
            }
        }
    }
    Ok(())
}

/// # Safety
/// As for [`in_one_pass`], with a target that is stored and whose inputs are leaves.
unsafe fn write_node(&Target { ref node, device, out, .. }: &Target<'_>) -> Result<()> {
    let inputs = node.inputs.iter().filter_map(|input| match input {
        Argument::Node(leaf) => Some(Input::Array(device, leaf.layout())),
        Argument::Scalar(scalar) => Some(Input::Scalar(*scalar)),
        Argument::None => None,
    });
    let inputs: SmallVec<[_; 3]> = inputs.collect();
    // SAFETY: the caller vouches for the arrays, and a node's inputs have its formula's types.
    unsafe {
        match node.kind {
            Kind::Formula(formula) => formula.apply(device, out, &inputs),
            Kind::Shift { axis, by, rule } => {
                copy_shifted(device, out, &inputs, axis as usize, by, rule)
            }
            _ if node.layout().start == out.start => Ok(()),
            _ => layout::copy(device, out, node.layout()),
        }
    }
}

/// A shift is at most three plain copies or fills.
///
/// # Safety
/// As for [`layout::copy`], from the first input. The second is the constant, if there is one.
unsafe fn copy_shifted(
    device: &Device,
    out: &Layout,
    inputs: &[Input<'_>],
    axis: usize,
    by: isize,
    rule: Rule,
) -> Result<()> {
    let (length, mut done) = (if out.len() == 0 { 0 } else { out.shape[axis] }, 0);
    while done < length {
        let rest = Stretch { first: done as i64, step: 1, count: length - done };
        // An axis of one element has no room to fold in.
        let rule = if length == 1 && rule != Rule::Constant { Rule::Nearest } else { rule };
        let (from, is_inside) = Shift::new(rule, by, length).apply(rest);
        let to = out.narrowed(axis, done, from.count);
        // SAFETY: the caller vouches for the arrays, within which both stretches lie.
        unsafe {
            match *inputs {
                [_, Input::Scalar(constant)] if !is_inside => {
                    layout::fill(device, &to, &constant.bytes[..to.element_size])?
                }
                [Input::Array(_, source), ..] => {
                    let mut source = source.narrowed(axis, from.first as usize, from.count);
                    source.strides[axis] = source.strides[axis].wrapping_mul(from.step as isize);
                    layout::copy(device, &to, &source)?;
                }
                _ => unreachable!("a shift has an operand"),
            }
        }
        done += from.count;
    }
    Ok(())
}
