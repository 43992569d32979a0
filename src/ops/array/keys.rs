//! The order of the sort: NaN of either sign comes last, and the two zeros are equal.
//! cuda/ops/array/keys.cuh has the card's side.

use crate::Real;
use crate::dtype::DType;

/// An unsigned integer of no more bits than `T`, in that order.
#[inline(always)]
pub(super) fn key_of<T: Real>(value: T) -> u64 {
    let rank = match T::nan_among([value; 2]) {
        Some(_) => u64::MAX,
        None => value.plus(T::zeroed()).rank(),
    };
    rank >> (64 - 8 * size_of::<T>())
}

/// A value that has this key.
pub(super) fn value_of<T: Real>(key: u64) -> T {
    T::from_key(T::key_of_rank(key << (64 - 8 * size_of::<T>())))
}

/// The type that a kernel is named after, and the bit that it must flip to order an `element`.
pub(super) fn kernel_type(element: DType) -> (DType, u64) {
    let is_signed = element != element.without_sign();
    (element.without_sign(), u64::from(is_signed) << (8 * element.size() - 1))
}
