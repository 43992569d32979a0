// The arithmetic on indices in generated kernels; src/plan/cuda. Their type I is i32 where that holds
// them all, and else i64.
#pragma once
#include "block/shuffle.cuh"
#include "compute/border.cuh"
#include "layout/divisor.cuh"
#include "numbers.cuh"

// Unlike ==, this tells the two zeros apart, and holds for a NaN.
template <class T>
DEVICE bool same_bits(T a, T b) {
  if constexpr (Kind<T>::IS_COMPLEX) return same_bits(a.re, b.re) & same_bits(a.im, b.im);
  else if constexpr (Kind<T>::IS_INTEGER) return a == b;
  else return bit_cast<If<sizeof(T) == 4, u32, u64>>(a) == bit_cast<If<sizeof(T) == 4, u32, u64>>(b);
}
