//! The untyped graph of an expression. Each constructor checks its operands.

use std::cell::Cell;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use ndarray::Axis;

use super::rewrite::SHORT;
use super::shift::Shift;
use super::short;
use crate::Device;
use crate::compute::{Family, Formula, Reduction, Rule, Statistic, formulas};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, during, ensure};
use crate::layout::{Axes, Layout, common_shape};

/// Nodes below this depth are dropped by recursion.
const SHALLOW: u32 = 64;

/// How many nodes a reduction looks through for an earlier one.
const NEARBY: usize = 128;

/// A loop makes and drops hundreds for each launch, so it is kept small.
pub(crate) struct Node {
    pub(super) kind: Kind,
    pub(super) inputs: [Argument; 3],
    pub element: DType,
    /// Nodes of one shape share it.
    extent: Rc<Extent>,
    /// The longest path to a leaf. It saturates.
    pub(super) depth: u32,
    /// Its place in the last [`Trace`](super::trace::Trace) that reached it.
    pub(super) mark: Cell<u32>,
}

/// The layout of an array. For any other node only its shape counts.
struct Extent {
    device: Device,
    layout: Layout,
}

#[derive(Clone, PartialEq, Hash)]
pub(super) enum Kind {
    Array,
    /// Each element's index along an axis, or else in row-major order.
    Indices(Option<u32>),
    /// Its scalar, in every element.
    Fill,
    Formula(&'static Formula),
    /// Says where each axis of the operand is read.
    View(Arc<Axes<Span>>),
    Reshape,
    /// Its inputs are the operand and the border's constant, if it has one.
    Shift {
        axis: u16,
        rule: Rule,
        distance: i64,
    },
    /// Its inputs are the operand, a list of an index for each of its axes, and any constant.
    Gather(Rule),
    /// Its inputs are an index and the rest of the list. It has no values of its own.
    List,
    /// The first input, with the second in place of that view of it.
    With(Arc<Axes<Span>>),
    /// Along the axes that are flagged.
    Reduce(Arc<(Reduction, Axes<bool>)>),
}

/// The evenly spaced places along one axis of an operand that a view reads.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) struct Span {
    pub first: i64,
    /// The axis of the view that moves along it, and the step. Without one it stays at `first`.
    pub along: Option<(usize, i64)>,
}

#[derive(Clone, Default)]
pub(crate) enum Argument {
    #[default]
    None,
    Scalar(Scalar),
    Node(Rc<Node>),
}

impl Argument {
    pub(super) fn node(&self) -> Option<&Rc<Node>> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }
}

/// Another way to see any array of some shape, such as a slice or a transposition.
pub(crate) type Viewer<'a> = &'a dyn Fn(Layout) -> Result<Layout>;

impl Node {
    #[inline]
    fn new(kind: Kind, inputs: [Argument; 3], element: DType, extent: Rc<Extent>) -> Rc<Self> {
        let deepest = inputs.iter().filter_map(Argument::node).map(|input| input.depth).max();
        let depth = deepest.map_or(0, |depth| depth.saturating_add(1));
        Rc::new(Self { kind, inputs, element, extent, depth, mark: Cell::new(0) })
    }

    pub fn array(device: &Device, layout: Layout, element: DType) -> Rc<Self> {
        let extent = Rc::new(Extent { device: device.clone(), layout });
        Self::new(Kind::Array, Default::default(), element, extent)
    }

    pub fn indices(device: &Device, shape: &[usize], axis: Option<Axis>) -> Result<Rc<Self>> {
        let extent = Extent::of_shape(device, shape)?;
        let axis = axis.map(|axis| extent.layout.expect_axis(axis)).transpose()?;
        let kind = Kind::Indices(axis.map(|axis| axis as u32));
        Ok(Self::new(kind, Default::default(), DType::I64, extent))
    }

    pub fn fill(device: &Device, shape: &[usize], value: Scalar) -> Result<Rc<Self>> {
        let inputs = [Argument::Scalar(value), Argument::None, Argument::None];
        Ok(Self::new(Kind::Fill, inputs, value.element, Extent::of_shape(device, shape)?))
    }

    /// One input at least is a node.
    pub fn formula(formula: &'static Formula, inputs: [Argument; 3]) -> Result<Rc<Self>> {
        if let (Family::Cast, [Argument::Node(same), Argument::None, _]) = (formula.family, &inputs)
            && formula.element == formula.output
        {
            return Ok(same.clone());
        }
        let extent = during(formula.name, || common_extent(&inputs))?;
        Ok(Self::new(Kind::Formula(formula), inputs, formula.output, extent))
    }

    /// A node of this one's type and device, with this one as its only input.
    fn wrapped(self: Rc<Self>, kind: Kind, shape: &[usize]) -> Result<Rc<Self>> {
        let (element, extent) = (self.element, Extent::of_shape(self.device(), shape)?);
        Ok(Self::new(kind, [Argument::Node(self), Argument::None, Argument::None], element, extent))
    }

    pub fn viewed(self: Rc<Self>, viewer: Viewer<'_>) -> Result<Rc<Self>> {
        let (own, view) = (self.layout(), viewer(self.layout().clone())?);
        // A small part becomes an array of its own, so that one plan serves wherever it starts.
        // Large ones stay views, which can share their loads.
        let spanned = |it: &Layout| it.addresses().end - it.addresses().start;
        if self.kind == Kind::Array
            && (view.len() == 0
                || view.len() < own.len() / 16
                || spanned(&view) <= spanned(own) / 2)
        {
            return Ok(Self::array(self.device(), view, self.element));
        }
        let spans = spans(self.shape(), viewer)?;
        self.wrapped(Kind::View(spans), &view.shape)
    }

    pub fn reshaped(self: Rc<Self>, shape: &[usize]) -> Result<Rc<Self>> {
        match self.layout().checked_reshape(shape)? {
            Some(view) if self.kind == Kind::Array => {
                Ok(Self::array(self.device(), view, self.element))
            }
            _ => self.wrapped(Kind::Reshape, shape),
        }
    }

    /// `constant` is the border's, if it has one.
    pub fn shifted(
        self: Rc<Self>,
        axis: Axis,
        by: isize,
        rule: Rule,
        constant: Argument,
    ) -> Result<Rc<Self>> {
        let axis = self.layout().expect_axis(axis)?;
        let distance = Shift::new(rule, by, self.shape()[axis].max(1)).distance;
        let (kind, extent) =
            (Kind::Shift { axis: axis as u16, rule, distance }, self.extent.clone());
        let element = self.element;
        Ok(Self::new(kind, [Argument::Node(self), constant, Argument::None], element, extent))
    }

    /// The elements at these integer indices, one for each axis, which broadcast together.
    pub fn gathered(
        self: Rc<Self>,
        indices: Vec<Rc<Self>>,
        rule: Rule,
        constant: Argument,
    ) -> Result<Rc<Self>> {
        let (shape, count) = (self.shape(), indices.len());
        ensure!(
            count == shape.len(),
            InvalidArgument,
            "there are {count} indices, but shape {shape:?} needs one for each axis"
        );
        let mut list = Argument::None;
        for (index, &length) in indices.into_iter().zip(shape).rev() {
            self.device().expect_same("an index", index.device())?;
            let inputs = [Argument::Node(index.within_i64(rule, length)?), list, Argument::None];
            let extent = common_extent(&inputs)?;
            list = Argument::Node(Self::new(Kind::List, inputs, DType::I64, extent));
        }
        let Some(extent) = list.node().map(|list| list.extent.clone()) else { return Ok(self) };
        match constant {
            Argument::Scalar(value) if self.len() == 0 => {
                return Self::fill(self.device(), &extent.layout.shape, value);
            }
            _ => ensure!(
                self.len() > 0 || extent.layout.len() == 0,
                Empty,
                "shape {shape:?} has no elements to read"
            ),
        }
        let element = self.element;
        Ok(Self::new(Kind::Gather(rule), [Argument::Node(self), list, constant], element, extent))
    }

    /// An index that an `i64` holds, and that the rule takes to the same place.
    fn within_i64(self: Rc<Self>, rule: Rule, length: usize) -> Result<Rc<Self>> {
        if self.element != DType::U64 {
            return Ok(self);
        }
        let (formula, operand) = match rule.period(length as i64) {
            Some(period) => (formulas::fmod(DType::U64), period as u64),
            None => (formulas::minimum(DType::U64), length as u64),
        };
        let operand = Argument::Scalar(Scalar::new(operand));
        Self::formula(formula, [Argument::Node(self), operand, Argument::None])
    }

    /// This, with `value` broadcast into a slice of it.
    pub fn with(self: Rc<Self>, slice: Viewer<'_>, value: Argument) -> Result<Rc<Self>> {
        let part = slice(self.layout().clone())?;
        let value = match value {
            Argument::Node(value) if value.shape() == &part.shape[..] => value,
            Argument::Node(value) => value.viewed(&|it| it.broadcast(&part.shape))?,
            Argument::Scalar(value) => Self::fill(self.device(), &part.shape, value)?,
            Argument::None => return Ok(self),
        };
        self.device().expect_same("the new part", value.device())?;
        if part.len() == 0 {
            return Ok(self);
        }
        let (kind, extent) = (Kind::With(spans(self.shape(), slice)?), self.extent.clone());
        let element = self.element;
        Ok(Self::new(
            kind,
            [Argument::Node(self), Argument::Node(value), Argument::None],
            element,
            extent,
        ))
    }

    /// Reduced along the axes that are flagged, which stay with a length of 1.
    pub fn reduced(self: Rc<Self>, reduction: Reduction, axes: Axes<bool>) -> Result<Rc<Self>> {
        let lengths = || self.shape().iter().zip(&axes);
        let count = lengths().filter(|axis| *axis.1).map(|axis| axis.0).product();
        let only = axes.iter().position(|&it| it).filter(|&at| !axes[at + 1..].contains(&true));
        reduction.expect_length(self.shape(), count, only)?;
        let shape =
            Axes::from_iter(lengths().map(|(&length, &is_in)| if is_in { 1 } else { length }));
        if count == 0 {
            return Self::fill(self.device(), &shape, reduction.of_nothing());
        }
        // One term has no loop to be reduced in. Its deviation is 0, or NaN if it is not finite.
        if count == 1 && !short::can_write_out(&reduction) {
            let (formula, own) = (formulas::sub(self.element), Argument::Node(self.clone()));
            return if self.element.is_complex() {
                Ok(self)
            } else {
                Self::formula(formula, [own.clone(), own, Argument::None])
            };
        }
        // Taken line by line first, it can share the pass that reduces those lines already.
        if let Some(lines) = self.lines_within(&axes).filter(|_| can_nest(&reduction, self.element))
        {
            return self.reduced(reduction, lines)?.reduced(reduction, axes);
        }
        let (kind, extent) =
            (Kind::Reduce(Arc::new((reduction, axes))), Extent::of_shape(self.device(), &shape)?);
        Ok(Self::new(
            kind,
            [Argument::Node(self), Argument::None, Argument::None],
            reduction.output,
            extent,
        ))
    }

    /// The axes of a long reduction of this shape that this is computed from, if they are some of these.
    fn lines_within(&self, axes: &[bool]) -> Option<Axes<bool>> {
        let count = |axes: &[bool]| -> usize {
            self.shape().iter().zip(axes).filter(|it| *it.1).map(|it| it.0).product()
        };
        let mut unseen = vec![self];
        for _ in 0..NEARBY {
            let node = unseen.pop()?;
            let inputs = node.inputs.iter().filter_map(Argument::node).map(|it| &**it);
            match &node.kind {
                Kind::Formula(_) => unseen.extend(inputs),
                Kind::Reduce(it)
                    if node.inputs[0].node()?.shape() == self.shape()
                        && it.1.iter().zip(axes).all(|(&own, &wider)| wider || !own)
                        && (SHORT as usize + 1..count(axes)).contains(&count(&it.1)) =>
                {
                    return Some(it.1.clone());
                }
                _ => {}
            }
        }
        None
    }

    pub fn device(&self) -> &Device {
        &self.extent.device
    }

    pub fn layout(&self) -> &Layout {
        &self.extent.layout
    }

    pub fn shape(&self) -> &[usize] {
        &self.extent.layout.shape
    }

    pub fn len(&self) -> usize {
        self.layout().len()
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, Kind::Array)
    }
}

impl Extent {
    fn of_shape(device: &Device, shape: &[usize]) -> Result<Rc<Self>> {
        // Room for the widest element keeps every later product of lengths from overflowing.
        Ok(Rc::new(Self { device: device.clone(), layout: Layout::new::<[u64; 2]>(shape)? }))
    }
}

/// Whether its result is that of its results for equal parts. A sum of floats could overflow in a part.
fn can_nest(reduction: &Reduction, element: DType) -> bool {
    reduction.output == element
        && match reduction.statistic {
            Statistic::Mean | Statistic::Min | Statistic::Max => true,
            Statistic::Sum => !element.is_float() && !element.is_complex(),
            _ => false,
        }
}

/// Finds what a view reads, by taking it of the indices along each axis.
fn spans(shape: &[usize], viewer: Viewer<'_>) -> Result<Arc<Axes<Span>>> {
    let span = |axis| {
        let view = viewer(Layout::of_indices(shape, Some(axis)))?;
        let moving = (0..view.shape.len()).find(|&at| view.shape[at] > 1 && view.strides[at] != 0);
        Ok(Span { first: view.start as i64, along: moving.map(|at| (at, view.strides[at] as i64)) })
    };
    (0..shape.len()).map(span).collect::<Result<_>>().map(Arc::new)
}

/// That view, of shape `shape`, of an array.
pub(super) fn view_of(array: &Layout, spans: &[Span], shape: &[usize]) -> Layout {
    let mut view =
        Layout { shape: shape.into(), strides: Axes::from_elem(0, shape.len()), ..*array };
    for (axis, span) in spans.iter().enumerate() {
        view.start = view.start.wrapping_add_signed(span.first * array.byte_stride(axis) as i64);
        if let Some((along, step)) = span.along {
            view.strides[along] = array.strides[axis] * step as isize;
        }
    }
    view
}

#[inline]
fn common_extent(inputs: &[Argument; 3]) -> Result<Rc<Extent>> {
    let mut extents = inputs.iter().filter_map(Argument::node).map(|node| &node.extent);
    let mut common = extents.next().expect("every caller passes an expression").clone();
    for other in extents {
        let (first, second) = (&common.layout.shape[..], &other.layout.shape[..]);
        ensure!(
            common.device == other.device,
            DeviceMismatch,
            "an operand of shape {first:?} is on {:?}, but one of shape {second:?} is on {:?}; move one with to_device",
            common.device,
            other.device
        );
        if !Rc::ptr_eq(&common, other) && first != second {
            common = Extent::of_shape(&common.device, &common_shape(first, second)?)?;
        }
    }
    Ok(common)
}

/// An expression that has grown in a loop is too deep for the stack.
impl Drop for Node {
    fn drop(&mut self) {
        if self.depth < SHALLOW {
            return;
        }
        let mut orphans = Vec::from(mem::take(&mut self.inputs));
        while let Some(input) = orphans.pop() {
            if let Argument::Node(node) = input
                && let Some(mut node) = Rc::into_inner(node)
            {
                orphans.extend(mem::take(&mut node.inputs));
                node.depth = 0;
            }
        }
    }
}
