use std::slice;

use super::rule::{Pass, Span};
use crate::host;
use crate::ops::image::masks::bits::{Packing, WORD};

/// Takes one step, and gives that count.
///
/// # Safety
/// The pass's source, area and spans are readable. Its target is writable, and overlaps none of them.
pub(super) unsafe fn step(pass: &Pass) -> usize {
    let (packing, count) = (&pass.packing, pass.packing.count as usize);
    // SAFETY: the caller vouches for them, and they have these lengths.
    let (source, area, spans): (&[u32], Option<&[u32]>, &[Span]) = unsafe {
        let words = |start| slice::from_raw_parts(host::pointer_to(start), count);
        let spans = match pass.span_count {
            0 => &[],
            length => slice::from_raw_parts(host::pointer_to(pass.spans), length as usize),
        };
        (words(pass.source), (pass.area != 0).then(|| words(pass.area)), spans)
    };
    host::for_parts(count, Packing::PART, |part| {
        packing.for_words(
            part,
            #[inline(always)]
            |place| {
                let mut passed = u32::MAX;
                for Span { step, length, flip } in spans {
                    let (shift, mut row) = ((step.bits & 31) as u32, 0_u128);
                    for right in 0..(shift + length + 30) / 32 + 1 {
                        let index = packing.neighbour(place, step, (step.bits >> 5) + right as i32);
                        let word = index.map_or(pass.border, |index| source[index]) ^ flip;
                        row |= u128::from(word) << (WORD as u32 * right);
                    }
                    let (mut all, mut covered) = ((row >> shift) as u64, 1);
                    while covered < *length {
                        all &= all >> covered.min(length - covered);
                        covered *= 2;
                    }
                    passed &= all as u32 & step.valid | (pass.border ^ flip) & !step.valid;
                    if passed == 0 {
                        break;
                    }
                }
                let free = area.map_or(packing.present_at(place), |area| area[place.index]);
                let word = (passed ^ pass.flip) & free | source[place.index] & !free;
                // SAFETY: the caller vouches for the target, and each word comes once.
                unsafe { *host::pointer_to::<u32>(pass.target).add(place.index) = word };
            },
        );
    });
    1
}
