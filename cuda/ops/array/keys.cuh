// The order of the sort: NaN of either sign comes last, and the two zeros are equal.
//
// Signed integers go by the kernels of the unsigned ones, with their sign bit as `flip`.
#pragma once
#include "block/extremes.cuh"
#include "numbers.cuh"
#include "pack.cuh"

#define FOR_KEYS(M) M(u8) M(u16) M(u32) M(u64) M(f32) M(f64)

template <class T>
using Key = If<sizeof(T) == 8, u64, u32>;

// An unsigned integer of no more bits than T, in that order; `key_of` in src/ops/array/keys.rs.
template <class T>
DEVICE Key<T> key_of(T value, u64 flip) {
  if constexpr (Kind<T>::IS_INTEGER) {
    return value ^ T(flip);
  } else if constexpr (sizeof(T) == 4) {
    // An f32 sum that is NaN has every bit set but the sign, and so the greatest key.
    const i32 bits = __float_as_int(value + T(0));
    return bits ^ (bits >> 31 | 1u << 31);
  } else {
    return value != value ? ~Key<T>(0) : rank_of(value + T(0));
  }
}

// The inverse, for any key but that of NaN.
template <class T>
DEVICE T element_of(u64 key, u64 flip) {
  if constexpr (Kind<T>::IS_INTEGER) return key ^ flip;
  else return bit_cast<T>(Ordering<T>::key(Key<T>(key) ^ Extremes<T>::BIAS));
}

// Integers have been flipped.
template <class T>
DEVICE bool precedes(T a, T b) {
  if constexpr (Kind<T>::IS_INTEGER) return a < b;
  else return !(a >= b) & (a == a);
}

template <class T>
DEVICE T flipped(T value, u64 flip) {
  if constexpr (Kind<T>::IS_INTEGER) return value ^ T(flip);
  else return value;
}

// A value that no other follows, as it is before the flip.
template <class T>
DEVICE T last_value(u64 flip) {
  return bit_cast<T>(~flip);
}
