//! The graph of an expression.

use std::mem;
use std::rc::Rc;

use crate::Device;
use crate::compute::{Formula, Rule};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, Scratch, common_shape};

/// Nodes below this depth are dropped by recursion.
const SHALLOW: u16 = 64;

/// A loop makes and drops dozens for each launch, so it is kept small enough for an allocator's
/// fastest path, which in glibc ends at 120 bytes.
pub(crate) struct Node {
    pub(super) kind: Kind,
    pub(super) inputs: [Argument; 3],
    pub(super) element: DType,
    /// Nodes of one shape share it.
    extent: Rc<Extent>,
    /// The longest path to a leaf. It saturates.
    pub(super) depth: u16,
    pub(super) updated: Use,
}

/// What a node does with an array that is being updated.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Use {
    None,
    Read,
    Shifted,
}

/// The layout of a leaf. For any other node only its shape counts.
struct Extent {
    device: Device,
    layout: Layout,
    /// The memory of a leaf that is part of a long expression's result.
    _scratch: Option<Scratch>,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Array,
    Indices,
    /// Its inputs are the operand and the border's constant, if it has one.
    Shift {
        axis: u32,
        by: isize,
        rule: Rule,
    },
    Formula(&'static Formula),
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

impl Node {
    fn new(kind: Kind, inputs: [Argument; 3], element: DType, extent: Rc<Extent>) -> Self {
        let (mut depth, mut updated) = (0, Use::None);
        for input in inputs.iter().filter_map(Argument::node) {
            depth = depth.max(input.depth.saturating_add(1));
            updated = updated.max(input.updated);
        }
        if updated == Use::Read && matches!(kind, Kind::Shift { .. }) {
            updated = Use::Shifted;
        }
        Self { kind, inputs, element, extent, depth, updated }
    }

    fn leaf(
        kind: Kind,
        element: DType,
        device: &Device,
        layout: Layout,
        _scratch: Option<Scratch>,
    ) -> Self {
        Self::new(
            kind,
            Default::default(),
            element,
            Rc::new(Extent { device: device.clone(), layout, _scratch }),
        )
    }

    pub(super) fn of_array(
        device: &Device,
        layout: &Layout,
        element: DType,
        updated: Use,
    ) -> Rc<Self> {
        let mut node = Self::leaf(Kind::Array, element, device, layout.clone(), None);
        node.updated = updated;
        Rc::new(node)
    }

    pub(super) fn of_scratch(device: &Device, scratch: Scratch, element: DType) -> Rc<Self> {
        Rc::new(Self::leaf(Kind::Array, element, device, scratch.layout.clone(), Some(scratch)))
    }

    pub(super) fn of_indices(device: &Device, layout: Layout) -> Rc<Self> {
        Rc::new(Self::leaf(Kind::Indices, DType::of::<u64>(), device, layout, None))
    }

    pub(super) fn shifted(
        node: Rc<Self>,
        axis: usize,
        by: isize,
        rule: Rule,
        constant: Argument,
    ) -> Rc<Self> {
        let (element, extent) = (node.element, node.extent.clone());
        let inputs = [Argument::Node(node), constant, Argument::None];
        Rc::new(Self::new(Kind::Shift { axis: axis as u32, by, rule }, inputs, element, extent))
    }

    #[inline]
    pub(super) fn of_formula<const N: usize>(
        formula: &'static Formula,
        operands: [Result<Argument>; N],
    ) -> Result<Rc<Self>> {
        let mut inputs = <[Argument; 3]>::default();
        for (input, operand) in inputs.iter_mut().zip(operands) {
            *input = operand?;
        }
        Self::of_inputs(formula, inputs)
    }

    fn of_inputs(formula: &'static Formula, inputs: [Argument; 3]) -> Result<Rc<Self>> {
        let mut extents = inputs.iter().filter_map(Argument::node).map(|node| &node.extent);
        let first = extents.next().expect("every caller passes an expression").clone();
        let extent = during(formula.name, || extents.try_fold(first, common_extent))?;
        Ok(Rc::new(Self::new(Kind::Formula(formula), inputs, formula.output, extent)))
    }

    /// The same operation on other nodes, of the same shapes.
    pub(super) fn with_inputs(&self, inputs: [Argument; 3]) -> Rc<Self> {
        Rc::new(Self::new(self.kind, inputs, self.element, self.extent.clone()))
    }

    pub(super) fn device(&self) -> &Device {
        &self.extent.device
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.extent.layout
    }

    pub(super) fn children(&self) -> impl Iterator<Item = &Rc<Self>> {
        self.inputs.iter().filter_map(Argument::node)
    }
}

fn common_extent(a: Rc<Extent>, b: &Rc<Extent>) -> Result<Rc<Extent>> {
    if Rc::ptr_eq(&a, b) {
        return Ok(a);
    }
    let (first, second) = (&a.layout.shape[..], &b.layout.shape[..]);
    ensure!(
        a.device == b.device,
        DeviceMismatch,
        "an operand of shape {first:?} is on {:?}, but one of shape {second:?} is on {:?}; move one with to_device",
        a.device,
        b.device
    );
    if first == second {
        return Ok(a);
    }
    let layout = Layout::new::<u8>(&common_shape(first, second)?)?;
    Ok(Rc::new(Extent { device: a.device.clone(), layout, _scratch: None }))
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
