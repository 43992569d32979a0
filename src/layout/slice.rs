//! ndarray's slicing rules, with errors where it panics.

use ndarray::SliceInfoElem;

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
