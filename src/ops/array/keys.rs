//! The order of the sort: NaN of either sign comes last, and the two zeros are equal.
//! cuda/ops/array/keys.cuh has the card's side.

use std::ops::Range;

use crate::dtype::{DType, with_type};
use crate::{Real, host};

/// An unsigned integer of no more bits than `T`, in that order.
#[inline(always)]
pub(in crate::ops) fn key_of<T: Real>(value: T) -> u64 {
    let rank = match T::nan_among([value; 2]) {
        Some(_) => u64::MAX,
        None => value.plus(T::zeroed()).rank(),
    };
    rank >> (64 - 8 * size_of::<T>())
}

/// A value that has this key.
#[inline(always)]
pub(in crate::ops) fn value_of<T: Real>(key: u64) -> T {
    T::from_key(T::key_of_rank(key << (64 - 8 * size_of::<T>())))
}

/// The type that a kernel is named after, and the bit that it must flip to order an `element`.
pub(in crate::ops) fn kernel_type(element: DType) -> (DType, u64) {
    let is_signed = element != element.without_sign();
    (element.without_sign(), u64::from(is_signed) << (8 * element.size() - 1))
}

/// The greatest key of anything but NaN.
pub(in crate::ops) fn greatest_key(element: DType) -> u64 {
    match element {
        DType::F32 => key_of(f32::INFINITY),
        DType::F64 => key_of(f64::INFINITY),
        _ => u64::MAX >> (64 - 8 * element.size()),
    }
}

/// Evenly spaced elements in host memory, as keys. Code that works on those is compiled only once.
#[derive(Clone, Copy)]
pub(super) struct KeyLine {
    element: DType,
    start: u64,
    byte_stride: isize,
}

impl KeyLine {
    /// # Safety
    /// Every element that is asked for is readable, and of this real type.
    pub unsafe fn new(element: DType, start: u64, byte_stride: isize) -> Self {
        Self { element, start, byte_stride }
    }

    pub fn key(&self, at: usize) -> u64 {
        let mut key = [0];
        self.read(at, &mut key);
        key[0]
    }

    /// Fills `keys`, from the element `first` on.
    pub fn read(&self, first: usize, keys: &mut [u64]) {
        with_type!(self.element, |T: Real| {
            let start = host::pointer_to::<T>(self.start);
            let mut read = |stride: isize| {
                for (key, at) in keys.iter_mut().zip(first..) {
                    // SAFETY: the maker of the line vouches for the element.
                    *key = key_of(unsafe { *start.byte_offset(at as isize * stride) });
                }
            };
            // With a constant stride the loop is vectorised.
            match self.byte_stride == size_of::<T>() as isize {
                true => read(size_of::<T>() as isize),
                false => read(self.byte_stride),
            }
        });
    }

    /// Gives `visit` the keys of a range, a few at a time, with the index of the first.
    pub fn for_tiles(&self, range: Range<usize>, visit: &mut dyn FnMut(usize, &mut [u64])) {
        let mut tile = [0; 1024];
        for first in range.clone().step_by(tile.len()) {
            let keys = &mut tile[..(range.end - first).min(1024)];
            self.read(first, keys);
            visit(first, keys);
        }
    }
}
