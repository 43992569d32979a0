//! The bits of a mask as they go from step to step.

use ndarray::Ix1;

use super::rule::{Pass, Rule};
use super::{cpu, cuda};
use crate::DeviceArray;
use crate::device::Backend;
use crate::error::{Result, ensure};
use crate::ops::image::masks::bits::Bits;
use crate::ops::image::masks::label::flood;

/// The steps between two looks at whether the mask still changes, each of which waits for the device.
const BATCH: usize = 64;

type Words = DeviceArray<u32, Ix1>;

pub(super) struct State {
    pub bits: Bits,
    /// The words before the last pass.
    earlier: Words,
    area: Option<Bits>,
    border: u32,
}

impl State {
    /// The area has the same packing, with no bits set but those of elements.
    pub fn new(bits: Bits, area: Option<Bits>, border: u32) -> Result<Self> {
        let earlier = bits.words.device().unwritten(bits.words.len())?;
        Ok(Self { bits, earlier, area, border })
    }

    /// That many times, or else until nothing changes.
    pub fn repeat(&mut self, rule: &Rule, times: Option<usize>) -> Result<()> {
        let (mut left, mut batches) = (times.unwrap_or(usize::MAX), 0_usize);
        // A mask can go round a cycle. Brent's method finds that, from a copy at each power of two.
        let mut copy: Option<(Words, usize)> = None;
        while left > BATCH {
            if let (None, Some(offsets)) = (times, &rule.adjacency) {
                // One step brings in what spreads from beyond the edges, and from outside the area.
                self.advance(rule, 1)?;
                if let Some(area) = &self.area {
                    flood(&mut self.bits, !rule.flip, area, rule.shape, offsets)?;
                    if rule.only_floods {
                        return Ok(());
                    }
                }
            }
            self.advance(rule, BATCH - 1)?;
            self.advance(rule, 1)?;
            (left, batches) = (left - BATCH, batches + 1);
            if self.equals(&self.earlier)? {
                return Ok(());
            }
            if let Some((words, batch)) = &copy
                && self.equals(words)?
            {
                ensure!(
                    times.is_some(),
                    InvalidArgument,
                    "the mask never becomes stable under this structure; give a count of iterations"
                );
                left %= (batches - batch) * BATCH;
            }
            if batches.is_power_of_two() {
                copy = Some((self.bits.words.try_clone()?, batches));
            }
        }
        self.advance(rule, left)
    }

    fn equals(&self, words: &Words) -> Result<bool> {
        Ok(self.bits.words.not_equal(words)?.max()? == 0)
    }

    fn advance(&mut self, rule: &Rule, mut times: usize) -> Result<()> {
        while times > 0 {
            let pass = Pass {
                source: self.bits.address(),
                target: self.earlier.layout().start,
                area: self.area.as_ref().map_or(0, Bits::address),
                spans: rule.spans.layout().start,
                packing: self.bits.packing,
                span_count: rule.spans.len() as u32,
                flip: rule.flip,
                border: self.border,
            };
            // SAFETY: the arrays are distinct, of one packing, and on this device.
            times -= unsafe {
                match self.earlier.device().backend() {
                    Backend::Cpu(_) => cpu::step(&pass),
                    Backend::Cuda(stream) => cuda::steps(stream, &pass, rule.reach, times)?,
                }
            };
            std::mem::swap(&mut self.bits.words, &mut self.earlier);
        }
        Ok(())
    }
}
