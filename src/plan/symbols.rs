//! Arrays that stand for a loop's state while its step is written down. They have addresses that no
//! memory has, so their views are found again by arithmetic, and no evaluation can mistake them.

use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::graph::Node;
use super::program::Buffer;
use super::trace::Trace;
use crate::Device;
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::layout::Layout;
use crate::pool::ALIGNMENT;

/// No card or host maps the upper half of the address space for a program.
const SYMBOLIC: u64 = 1 << 63;

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) enum Role {
    State(usize),
    /// An entry in the step's row of a table that the host fills.
    Table,
}

/// Where an input of a plan lies.
#[derive(Clone, Copy, Hash)]
pub(super) struct Binding {
    pub input: Buffer,
    pub role: Role,
    /// In bytes, from the start of the array or of the row.
    pub offset: u64,
}

/// Each with its role, its addresses, and its offset there.
#[derive(Default)]
pub(super) struct Symbols(Vec<(Role, Range<u64>, u64)>);

impl Symbols {
    /// A row-major array that no other symbol overlaps.
    pub fn add(
        &mut self,
        device: &Device,
        element: DType,
        shape: &[usize],
        role: Role,
        offset: u64,
    ) -> Rc<Node> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let layout = Layout::row_major(0, element.size(), shape);
        let bytes = (layout.bytes() + 1).next_multiple_of(ALIGNMENT) as u64;
        let start = SYMBOLIC | (NEXT.fetch_add(bytes, Relaxed) % (SYMBOLIC / 2));
        self.0.push((role, start..start + bytes, offset));
        Node::array(device, layout.packed_at(start), element)
    }

    /// # Errors
    /// If the trace has a symbol that is not one of these.
    pub fn bind(&self, trace: &Trace<'_>) -> Result<Vec<Binding>> {
        let inputs = trace.addresses.iter().zip(0..).skip(trace.roots.len());
        let bind = |(address, input): (&u64, Buffer)| {
            let (role, range, offset) = self.0.iter().find(|it| it.1.contains(address)).ok_or_else(|| {
                error!(InvalidArgument, "a loop's state has values only while that loop runs; within its step, reduce with `sum_along` and the like")
            })?;
            Ok(Binding { input, role: *role, offset: offset + address - range.start })
        };
        let is_read = |input: Buffer| {
            trace
                .items
                .iter()
                .any(|it| it.node.is_array() && it.array == input && it.node.len() > 0)
        };
        inputs
            .filter(|&(address, input)| address & SYMBOLIC != 0 && is_read(input))
            .map(bind)
            .collect()
    }
}
