//! One node by the embedded kernels, for a GPU without NVRTC and for work that has nothing to fuse.

use std::sync::Arc;

use super::Array;
use super::graph::{Kind, view_of};
use super::lower::Source;
use super::program::Buffer;
use super::shift::{Shift, Stretch};
use super::trace::{Operand, Trace};
use crate::compute::{Formula, Input, Reduction, Rule, formulas, random};
use crate::dtype::{DType, Scalar};
use crate::layout::{self, Axes, Layout, Scratch};
use crate::{Device, Result};

/// An array within a buffer. Its layout starts at an offset, and not an address.
#[derive(Clone)]
pub(super) struct Place {
    pub buffer: Buffer,
    pub layout: Layout,
}

enum Argument {
    Place(Place),
    Indices(Layout),
    Scalar(u32),
}

pub(super) struct Call {
    /// `Array` stands for a copy.
    pub kind: Kind,
    element: DType,
    /// Each with its type. Those of a gather are its operand, any constant, and its indices.
    arguments: Vec<(Argument, DType)>,
    pub out: Place,
}

impl Place {
    fn whole(arrays: &[Array], buffer: Buffer) -> Self {
        Self { buffer, layout: Layout { start: 0, ..arrays[buffer as usize].layout.clone() } }
    }

    fn at(&self, addresses: &[u64]) -> Layout {
        Layout {
            start: addresses[self.buffer as usize].wrapping_add(self.layout.start),
            ..self.layout.clone()
        }
    }
}

impl Call {
    pub fn copy(arrays: &[Array], to: Buffer, from: Buffer) -> Self {
        let element = arrays[to as usize].element;
        let arguments = vec![(Argument::Place(Place::whole(arrays, from)), element)];
        Self { kind: Kind::Array, element, arguments, out: Place::whole(arrays, to) }
    }

    /// The item's inputs are in memory, or are views of what is.
    pub fn new(
        trace: &Trace<'_>,
        sources: &[Source],
        arrays: &[Array],
        item: usize,
        to: Buffer,
    ) -> Self {
        let argument = |operand| match operand {
            Operand::Scalar(number) => {
                Some((Argument::Scalar(number), trace.scalars[number as usize].element))
            }
            Operand::Item(item) => {
                let (mut item, mut views) = (item as usize, Vec::new());
                let node = trace.items[item].node;
                while let Kind::View(spans) = &trace.items[item].node.kind {
                    views.push((spans, trace.items[item].node.shape()));
                    item = trace.inputs(item).next()?;
                }
                let argument = match sources[item] {
                    Source::Array(buffer, _) => {
                        let whole = Place::whole(arrays, buffer).layout;
                        let layout = views
                            .iter()
                            .rev()
                            .fold(whole, |it, (spans, shape)| view_of(&it, spans, shape));
                        Argument::Place(Place { buffer, layout })
                    }
                    _ if node.kind == Kind::List => return None,
                    _ => Argument::Indices(Layout::of_indices(node.shape(), None)),
                };
                Some((argument, node.element))
            }
            Operand::None => None,
        };
        let (node, as_operand) = (trace.items[item].node, |item| Operand::Item(item as u32));
        let (kind, operands) = match (&node.kind, &sources[item]) {
            (Kind::View(_), _) | (_, Source::Array(..)) => (Kind::Array, vec![as_operand(item)]),
            (kind @ Kind::Gather(_), _) => (
                kind.clone(),
                trace.items[item]
                    .inputs
                    .into_iter()
                    .chain(trace.indices(item).map(as_operand))
                    .collect(),
            ),
            (kind, _) => (kind.clone(), trace.items[item].inputs.into()),
        };
        let arguments = operands.into_iter().filter_map(argument).collect();
        Self { kind, element: node.element, arguments, out: Place::whole(arrays, to) }
    }

    pub fn reads(&self) -> impl Iterator<Item = &Place> {
        self.arguments
            .iter()
            .filter_map(|it| if let Argument::Place(place) = &it.0 { Some(place) } else { None })
    }

    /// The one that it goes through.
    pub fn shape(&self) -> &[usize] {
        let operand = self.reads().next().filter(|_| matches!(self.kind, Kind::Reduce(_)));
        &operand.unwrap_or(&self.out).layout.shape
    }

    /// # Safety
    /// The addresses and the scalars are those of a trace with this plan's key, on `device`. The output
    /// may be written, and overlaps no input unless that is the same array and this is a formula.
    pub unsafe fn run(&self, device: &Device, addresses: &[u64], scalars: &[Scalar]) -> Result<()> {
        let layouts = Axes::from_iter(self.arguments.iter().map(|(argument, _)| match argument {
            Argument::Place(place) => Some(place.at(addresses)),
            Argument::Indices(layout) => Some(layout.clone()),
            Argument::Scalar(_) => None,
        }));
        let inputs =
            Axes::from_iter(self.arguments.iter().zip(&layouts).filter_map(|it| match it {
                ((Argument::Scalar(number), _), _) => {
                    Some(Input::Scalar(scalars[*number as usize]))
                }
                (_, layout) => Some(Input::Array(device, layout.as_ref()?)),
            }));
        let out = &self.out.at(addresses);
        // SAFETY: the caller vouches for the arrays, whose shapes and types the graph has checked.
        unsafe {
            match (&self.kind, &inputs[..]) {
                (Kind::Formula(formula), inputs) => formula.apply(device, out, inputs),
                (Kind::Array, [Input::Array(_, from)]) => layout::copy(device, out, from),
                (Kind::Fill, [Input::Scalar(value)]) => {
                    layout::fill(device, out, &value.bytes[..out.element_size])
                }
                (&Kind::Indices(axis), []) => {
                    let indices = Layout::of_indices(&out.shape, axis.map(|it| it as usize));
                    let inputs =
                        [Input::Array(device, &indices), Input::Scalar(Scalar::pair([0, 1]))];
                    random::ramp(DType::I64).apply(device, out, &inputs)
                }
                (Kind::Reshape, [Input::Array(_, from)]) => {
                    let packed = Scratch::for_input(device, from, from.is_contiguous())?;
                    layout::copy(device, out, &out.packed_at(packed.layout.start))
                }
                (&Kind::Shift { axis, rule, distance }, inputs) => {
                    let shift =
                        Shift { rule, distance, length: out.shape[usize::from(axis)] as i64 };
                    copy_shifted(device, out, inputs, axis.into(), shift)
                }
                (Kind::With(spans), [Input::Array(_, base), Input::Array(_, part)]) => {
                    layout::copy(device, out, base)?;
                    layout::copy(device, &view_of(out, spans, &part.shape), part)
                }
                (Kind::Reduce(it), [Input::Array(_, from)]) => reduce(device, out, from, it),
                (&Kind::Gather(rule), inputs) => self.gather(device, out, inputs, rule),
                _ => unreachable!("a node has the inputs of its kind"),
            }
        }
    }

    /// Formulas fold the indices and make addresses of them, and another reads what is there.
    ///
    /// # Safety
    /// As for [`run`](Self::run), and these are the call's inputs.
    unsafe fn gather(
        &self,
        device: &Device,
        out: &Layout,
        inputs: &[Input<'_>],
        rule: Rule,
    ) -> Result<()> {
        let Input::Array(_, source) = inputs[0] else { unreachable!("a gather has an operand") };
        let [addresses, place, spare] = [(); 3].map(|()| Scratch::new(device, 8, &out.shape));
        let (addresses, place, spare) = (addresses?, place?, spare?);
        let is_inside =
            Scratch::new(device, 1, if rule == Rule::Constant { &out.shape } else { &[] })?;
        let [sum, at, other, mask] =
            [&addresses, &place, &spare, &is_inside].map(|it| Input::Array(device, &it.layout));
        let number = |value: i64| Input::Scalar(Scalar::new(value));
        let apply = |formula: fn(DType) -> &'static Formula, to: &Scratch, inputs: &[Input<'_>]| {
            // SAFETY: all are `i64`s of one shape, and an input that is the output is just that.
            unsafe { formula(DType::I64).apply(device, &to.layout, inputs) }
        };
        let first_index = inputs.len() - source.shape.len();
        // SAFETY: the caller vouches for the arrays, and every address is of an element of the source.
        unsafe {
            layout::fill(device, &addresses.layout, &source.start.to_ne_bytes())?;
            layout::fill(device, &is_inside.layout, &[1])?;
            for (axis, &index) in inputs[first_index..].iter().enumerate() {
                let length = source.shape[axis] as i64;
                formulas::cast(self.arguments[first_index + axis].1, DType::I64).apply(
                    device,
                    &spare.layout,
                    &[index],
                )?;
                match rule.period(length) {
                    Some(period) => apply(formulas::remainder, &place, &[other, number(period)])?,
                    None => {
                        apply(formulas::clamp, &place, &[other, number(0), number(length - 1)])?
                    }
                }
                if let (Some(period), Rule::Reflect | Rule::Mirror) = (rule.period(length), rule) {
                    apply(
                        formulas::sub,
                        &spare,
                        &[number(period - i64::from(rule == Rule::Reflect)), at],
                    )?;
                    apply(formulas::minimum, &place, &[at, other])?;
                } else if rule == Rule::Constant {
                    let is_same = Scratch::new(device, 1, &out.shape)?;
                    apply(formulas::equal, &is_same, &[at, other])?;
                    formulas::bitwise_and(DType::U8).apply(
                        device,
                        &is_inside.layout,
                        &[mask, Input::Array(device, &is_same.layout)],
                    )?;
                }
                apply(
                    formulas::mul_add,
                    &addresses,
                    &[at, number(source.byte_stride(axis) as i64), sum],
                )?;
            }
            formulas::fetch(self.element).apply(device, out, &[sum])?;
            match rule {
                Rule::Constant => formulas::if_else(self.element).apply(
                    device,
                    out,
                    &[mask, Input::Array(device, out), inputs[1]],
                ),
                _ => Ok(()),
            }
        }
    }
}

/// # Safety
/// As for [`Reduction::apply`], with an output that has a length of 1 along the flagged axes.
unsafe fn reduce(
    device: &Device,
    out: &Layout,
    from: &Layout,
    it: &Arc<(Reduction, Axes<bool>)>,
) -> Result<()> {
    let (reduction, axes) = &**it;
    let (reduced, kept): (Axes<usize>, Axes<usize>) = (0..axes.len()).partition(|&axis| axes[axis]);
    let (turned, out) = (from.permuted(&[&kept[..], &reduced].concat()), &out.permuted(&kept));
    let shape = [&out.shape[..], &[from.len() / out.len()]].concat();
    // SAFETY: the caller vouches for the arrays, and the lines are the same elements in the same order.
    unsafe {
        if kept.is_empty() {
            return reduction.apply(device, [from; 2], None, out);
        }
        let packed = Scratch::for_input(device, &turned, turned.reshaped(&shape).is_some())?;
        let lines = packed.layout.reshaped(&shape).expect("it is packed unless it fits as it was");
        reduction.apply(device, [&lines; 2], Some(kept.len()), out)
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
    mut shift: Shift,
) -> Result<()> {
    // An axis of one element has no room to fold in.
    if shift.length == 1 && shift.rule != Rule::Constant {
        shift.rule = Rule::Nearest;
    }
    let mut done = 0;
    while done < out.shape[axis] {
        let (Stretch { first, step, count }, is_inside) = shift.stretch_from(done);
        let to = out.narrowed(axis, done, count);
        // SAFETY: the caller vouches for the arrays, within which both stretches lie.
        unsafe {
            match *inputs {
                [_, Input::Scalar(constant)] if !is_inside => {
                    layout::fill(device, &to, &constant.bytes[..to.element_size])?
                }
                [Input::Array(_, source), ..] => {
                    let mut source = source.narrowed(axis, first, count);
                    source.strides[axis] = source.strides[axis].wrapping_mul(step);
                    layout::copy(device, &to, &source)?;
                }
                _ => unreachable!("a shift has an operand"),
            }
        }
        done += count;
    }
    Ok(())
}
