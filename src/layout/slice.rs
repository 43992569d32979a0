//! ndarray's slicing rules, with errors where it panics.

use ndarray::{Axis, SliceInfoElem};

use super::{Axes, Layout};
use crate::error::{Result, ensure, error};

impl Layout {
    pub fn slice(&self, parts: &[SliceInfoElem]) -> Result<Self> {
        let indexed = parts.iter().filter(|part| !part.is_new_axis()).count();
        ensure!(
            indexed == self.shape.len(),
            InvalidArgument,
            "{indexed} axes are indexed, but the array has shape {:?}",
            self.shape
        );
        let mut source = self.clone();
        let (mut shape, mut strides, mut axis) = (Axes::new(), Axes::new(), 0);
        for &part in parts {
            if part.is_new_axis() {
                shape.push(1);
                strides.push(0);
                continue;
            }
            let is_still = matches!(part, SliceInfoElem::Slice { step: 0, .. });
            ensure!(!is_still, InvalidArgument, "the step along axis {axis} is 0");
            let length = self.shape[axis];
            let (first, count, step) = resolve(part, length).ok_or_else(|| {
                error!(InvalidArgument, "{part} does not fit axis {axis}, of length {length}")
            })?;
            source.advance(axis, first);
            if part.is_slice() {
                shape.push(count);
                // A step that is never taken may be too large to multiply.
                strides.push(self.strides[axis] * if count > 1 { step } else { 1 });
            }
            axis += 1;
        }
        Ok(Self { shape, strides, ..source })
    }

    /// That part of one axis, and all of the others.
    pub fn slice_axis(&self, axis: Axis, part: SliceInfoElem) -> Result<Self> {
        let axis = self.expect_axis(axis)?;
        self.slice(&Vec::from_iter(
            (0..self.shape.len()).map(|at| if at == axis { part } else { (..).into() }),
        ))
    }
}

/// The first index, the count and the step that `part` takes from an axis.
fn resolve(part: SliceInfoElem, length: usize) -> Option<(usize, usize, isize)> {
    let position = |index: isize| match index {
        ..0 => length.checked_add_signed(index),
        _ => Some(index as usize).filter(|&index| index <= length),
    };
    match part {
        SliceInfoElem::Index(index) => Some((position(index).filter(|&at| at < length)?, 1, 1)),
        SliceInfoElem::Slice { start, end, step } if step != 0 => {
            let (start, end) = (position(start)?, end.map_or(Some(length), position)?);
            let count = end.saturating_sub(start).div_ceil(step.unsigned_abs());
            let first = match (count, step) {
                (0, _) => 0,
                (_, ..0) => end - 1,
                _ => start,
            };
            Some((first, count, step))
        }
        _ => None,
    }
}

/// Whether two slices of this shape share no element, as they have no index in common along some axis.
pub(crate) fn are_apart(shape: &[usize], parts: [&[SliceInfoElem]; 2]) -> bool {
    let [first, second] = parts.map(|it| it.iter().filter(|part| !part.is_new_axis()));
    shape.iter().zip(first.zip(second)).any(|(&length, (&first, &second))| {
        let (Some(first), Some(second)) = (resolve(first, length), resolve(second, length)) else {
            return false;
        };
        let rising = |(start, count, step): (usize, usize, isize)| {
            let span = count.saturating_sub(1) * step.unsigned_abs();
            (if step < 0 { start - span } else { start }, span, step.unsigned_abs())
        };
        let ((start, span, step), (other_start, other_span, other_step)) =
            (rising(first), rising(second));
        let (low, high) = (start.max(other_start), (start + span).min(other_start + other_span));
        // Their pattern repeats after as many of the one's indices as the other's step.
        let mut own =
            (start + (low - start).div_ceil(step) * step..=high).step_by(step).take(other_step);
        first.1 == 0
            || second.1 == 0
            || !own.any(|index| (index - other_start).is_multiple_of(other_step))
    })
}
