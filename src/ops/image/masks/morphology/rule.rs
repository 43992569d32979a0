//! Every step is one test: some neighbours must be set, and some must not. An erosion has only the
//! first kind. A dilation has only the second, and flips the result.

use bytemuck::{Pod, Zeroable};
use ndarray::Ix1;

use crate::ops::image::masks::bits::{Bits, Packing, Step, WORD};
use crate::ops::image::masks::structure::Offset;
use crate::{DeviceArray, Result};

/// Neighbours in a row, from the one that the step leads to; `Span` in
/// cuda/ops/image/masks/morphology.cu. They are tested together, in time that grows as the logarithm.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Span {
    pub step: Step,
    /// At most a word.
    pub length: u32,
    /// All ones where they must not be set.
    pub flip: u32,
}

pub(super) struct Rule {
    pub spans: DeviceArray<Span, Ix1>,
    pub flip: u32,
    /// The most planes, lines and bits between an element and a neighbour.
    pub reach: [u32; 3],
    /// Of a volume.
    pub shape: [usize; 3],
    /// If the rule never draws back, those of its neighbours that connect regions, through which it spreads.
    pub adjacency: Option<Vec<Offset>>,
    /// Whether it has no other neighbours.
    pub only_floods: bool,
}

impl Rule {
    /// From the rising offsets of the neighbours that must be set, and of those that must not be.
    pub fn new(
        bits: &Bits,
        shape: [usize; 3],
        neighbours: &[Vec<Offset>; 2],
        flip: u32,
    ) -> Result<Self> {
        let (packing, mut spans) = (&bits.packing, Vec::<Span>::new());
        for (offsets, flip) in neighbours.iter().zip([0, u32::MAX]) {
            let steps = offsets.iter().map(|&offset| packing.step(shape, offset));
            // One span with no valid bit stands for all the neighbours that are always beyond the edges.
            if steps.clone().any(|step| step.is_none()) {
                spans.push(Span { step: Step::zeroed(), length: 1, flip });
            }
            for step in steps.flatten() {
                let follows = |last: &&mut Span| {
                    let next = Step { bits: last.step.bits + last.length as i32, ..last.step };
                    (next, last.flip) == (step, flip)
                        && last.length < WORD as u32
                        && !packing.is_narrow()
                };
                match spans.last_mut().filter(follows) {
                    Some(last) => last.length += 1,
                    None => spans.push(Span { step, length: 1, flip }),
                }
            }
        }
        let reach = spans.iter().fold([0; 3], |most: [u32; 3], &Span { step, length, .. }| {
            let bits = step.bits.abs().max(step.bits + length as i32 - 1);
            [0, 1, 2]
                .map(|axis| most[axis].max([step.planes, step.lines, bits][axis].unsigned_abs()))
        });
        let (own, other) =
            (&neighbours[usize::from(flip != 0)], &neighbours[usize::from(flip == 0)]);
        let spreads = other.is_empty() && own.contains(&[0; 3]);
        let is_adjacent = |offset: &Offset| {
            offset.iter().all(|by| by.abs() <= 1) && own.contains(&offset.map(|by| -by))
        };
        let adjacent = Vec::from_iter(own.iter().copied().filter(is_adjacent));
        let only_floods = adjacent.len() == own.len();
        let spans = bits.words.device().upload_slice(&spans)?;
        Ok(Self { spans, flip, reach, shape, adjacency: spreads.then_some(adjacent), only_floods })
    }
}

/// One trip over the words, for either back end; `Pass` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Pass {
    pub source: u64,
    pub target: u64,
    /// The bits that may change, or null for all that stand for elements.
    pub area: u64,
    pub spans: u64,
    pub packing: Packing,
    pub span_count: u32,
    pub flip: u32,
    /// The word beyond the edges, whose bits are also those that stand for no element.
    pub border: u32,
}

crate::driver::mirrored! {
    "ops/image/masks/morphology.cu" {
        Span { step, length, flip },
        Pass { source, target, area, spans, packing, span_count, flip, border },
    }
}
